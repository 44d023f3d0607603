package lifecycle

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"fixpoint/internal/converge"
	"fixpoint/internal/wait"
)

// A guest that was left in the queue remembers which other one had not come back. Otherwise each new apply would take
// one more guest down: the CLI starts them all at once, and none would know of the last failure.

const (
	// arrivalTime is allowed for the CLI to come to the guest that is down, and returnTime for that one to boot.
	arrivalTime = 15 * time.Second
	returnTime  = 5 * time.Minute
)

// restartQueue lets guests go down in turns.
type restartQueue struct {
	turns *semaphore.Weighted
	// down is the first guest that has not come back in this run.
	down atomic.Pointer[converge.Absentee]
	// returning has the ids of the guests whose unfinished restart this run has taken up.
	returning sync.Map
}

// leave ends a turn. It is told of the guest if that is still down.
type leave func(down *converge.Absentee)

func (q *restartQueue) leaving(turns int64) leave {
	return func(down *converge.Absentee) {
		q.down.CompareAndSwap(nil, down)
		q.turns.Release(turns)
	}
}

// resume is for a guest that is down already. It waits for nobody, and takes a turn if there is one.
func (q *restartQueue) resume(id string) leave {
	if q.returning.Store(id, true); q.turns.TryAcquire(1) {
		return q.leaving(1)
	}
	return q.leaving(0)
}

// awaitTurn waits until a guest may be restarted. It updates which other one the guest is behind.
func (r *Run) awaitTurn(ctx context.Context, memory *converge.Memory) (leave, error) {
	q := &r.now().restarts
	err := r.awaitReturn(ctx, memory.Behind)
	if err != nil || q.turns.Acquire(ctx, 1) != nil {
		return nil, fmt.Errorf("it was left as it is, while it waited for its turn to restart: %w", context.Cause(ctx))
	}
	other := q.down.Load()
	if other == nil {
		memory.Behind = nil
		return q.leaving(1), nil
	}
	if q.turns.Release(1); memory.Behind == nil || memory.Behind.ID != other.ID {
		memory.Behind = other
	}
	return nil, fmt.Errorf("it was left as it is, because the restart of %s has failed. %s", other.Name, seeToIt)
}

const seeToIt = "No other guest is restarted until that one is back, or stopped by its configuration, or destroyed"

// awaitReturn stops the queue unless a guest that an earlier apply has left down comes back.
func (r *Run) awaitReturn(ctx context.Context, other *converge.Absentee) error {
	q, began := &r.now().restarts, time.Now()
	return wait.Poll(ctx, func() (bool, error) {
		if q.down.Load() != nil || !r.isAway(ctx, other) {
			return true, nil
		}
		if _, returning := q.returning.Load(other.ID); time.Since(began) > returnTime || !returning && time.Since(began) > arrivalTime {
			q.down.CompareAndSwap(nil, other)
		}
		return false, nil
	})
}

func (r *Run) isAway(ctx context.Context, other *converge.Absentee) bool {
	return other != nil && !r.now().unchecked && r.IsAway(ctx, *other)
}

func (r *Run) warnOfAbsentee(ctx context.Context, p *converge.Plan, other *converge.Absentee) {
	if p.Restarts() && r.isAway(ctx, other) {
		p.Warn(nil, "waits for "+other.Name+", which has not come back from its restart", seeToIt+".")
	}
}
