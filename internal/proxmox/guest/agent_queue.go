package guest

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// agentCalls leaves one of a node's three workers for everything else. A call to an agent keeps its worker until
	// the server gives up, whether or not we still wait.
	agentCalls = 2
	// pingTime is after how long the server gives up on an agent that is not running, with some slack.
	pingTime = 3500 * time.Millisecond
)

var errAgentsHang = errors.New("other agents on the node hang")

// agentQueue admits calls to the agents of one node.
type agentQueue struct {
	taken chan struct{}

	mu sync.Mutex
	// abandoned counts the turns that nobody waits for any more, and silences all there have been.
	abandoned, timeouts int
	// lastTimeout is when the latest of those began.
	lastTimeout time.Time
}

type agentsOf string

func (d *Driver) agentQueue(node string) *agentQueue {
	turns, _ := d.session.Notes.LoadOrStore(agentsOf(node), &agentQueue{taken: make(chan struct{}, agentCalls)})
	return turns.(*agentQueue)
}

// isStuck reports whether a plan should do without a turn. It sits out the first two silent agents, and no more.
func (t *agentQueue) isStuck() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.abandoned == agentCalls && (t.timeouts > agentCalls || time.Since(t.lastTimeout) > pingTime)
}

func (t *agentQueue) take(ctx context.Context, impatient bool) error {
	look := time.NewTicker(refreshTimeout / 10)
	defer look.Stop()
	for !impatient || !t.isStuck() {
		select {
		case t.taken <- struct{}{}:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-look.C:
		}
	}
	return errAgentsHang
}

// ask waits for a turn, and then up to limit for the answer. The turn lasts until the server has answered.
func (t *agentQueue) ask(ctx context.Context, limit time.Duration, impatient bool, call func(context.Context) ([]Interface, error)) ([]Interface, error) {
	if err := t.take(ctx, impatient); err != nil {
		return nil, err
	}
	var interfaces []Interface
	var err error
	began, answered, forever := time.Now(), make(chan struct{}), context.WithoutCancel(ctx)
	go func() {
		defer close(answered)
		interfaces, err = call(forever)
	}()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	select {
	case <-answered:
		<-t.taken
		return interfaces, err
	case <-ctx.Done():
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.abandoned, t.timeouts, t.lastTimeout = t.abandoned+1, t.timeouts+1, began
	go func() {
		<-answered
		t.mu.Lock()
		defer t.mu.Unlock()
		t.abandoned--
		<-t.taken
	}()
	return nil, ctx.Err()
}
