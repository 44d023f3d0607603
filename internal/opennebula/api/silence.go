package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// patience says how long the daemon may be silent.
type patience struct {
	// probeAfter is the silence of a call after which the daemon is asked for its version. It has probe to answer that.
	probeAfter, probe time.Duration
	// stall is the silence that ends the read of one object, or any answer that has begun, although the daemon is alive.
	stall time.Duration
	// recheckWait is how long a call waits to see whether a daemon that was found down is back.
	recheckWait time.Duration
}

var usualPatience = patience{probeAfter: 10 * time.Second, probe: 30 * time.Second, stall: 45 * time.Second, recheckWait: time.Second}

// outage is the finding that the endpoint does not answer. Calls share it, so that only the first ones wait.
type outage struct {
	error
	// probeCall is the read whose answer ends the outage.
	probeCall []byte
}

func (o *outage) Unwrap() error { return o.error }

// errNotSent marks a call that an outage has kept from being sent.
var errNotSent = errors.New("the call was not sent")

// probe is a read that shows whether the daemon is alive.
type probe struct {
	began time.Time
	done  chan struct{}
}

// watchdog tells a daemon that hangs from one that is busy with a long call.
type watchdog struct {
	patience
	endpoint string
	// ask sends a read on a connection of its own, and version is the cheapest one.
	ask     func(ctx context.Context, call []byte) error
	version []byte
	// heard is when any call last got a byte.
	heard moment

	mu      sync.Mutex
	outage  *outage
	probing *probe
}

type moment struct{ at atomic.Pointer[time.Time] }

func (m *moment) mark() { m.at.Store(new(time.Now())) }

func (m *moment) within(span time.Duration) bool {
	at := m.at.Load()
	return at != nil && time.Since(*at) < span
}

func (w *watchdog) current() *outage {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.outage
}

func (w *watchdog) declare(cause error, probeCall []byte) *outage {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.outage = &outage{cause, probeCall}
	return w.outage
}

func (w *watchdog) silentFor(span time.Duration) error {
	return fmt.Errorf("%s has not answered for %s. Check the endpoint, any proxy in front of it, and that oned is not hung", w.endpoint, span)
}

// check returns the probe that is under way, and starts one if there is none.
func (w *watchdog) check(ctx context.Context) *probe {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.probing != nil {
		return w.probing
	}
	p, known, call := &probe{time.Now(), make(chan struct{})}, w.outage, w.version
	if known != nil {
		call = known.probeCall
	}
	w.probing = p
	go func() {
		defer close(p.done)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), w.probe)
		defer cancel()
		err := w.ask(ctx, call)
		w.mu.Lock()
		defer w.mu.Unlock()
		switch w.probing = nil; {
		case err == nil:
			if w.heard.mark(); w.outage == known {
				w.outage = nil
			}
		case ctx.Err() != nil && w.outage == nil && !w.heard.within(w.probe):
			w.outage = &outage{w.silentFor(w.probeAfter + w.probe), w.version}
		}
	}()
	return p
}

// admit fails at once during an outage, and has a probe look out for its end.
func (w *watchdog) admit(ctx context.Context) error {
	if w.current() == nil {
		return nil
	}
	p := w.check(ctx)
	select {
	case <-p.done:
	case <-ctx.Done():
	case <-time.After(w.recheckWait - time.Since(p.began)):
	}
	if found := w.current(); found != nil {
		return fmt.Errorf("%w: %w", errNotSent, found)
	}
	return nil
}

// watched is a call under way.
type watched struct {
	watchdog *watchdog
	call     []byte
	// reads is set if the call changes nothing, and brief if the daemon has little to do for it.
	reads, brief bool
	heard        moment
	begun        atomic.Bool
}

// guard ends the call with an outage as its cause, unless ctx ends first.
func (c *watched) guard(ctx context.Context, end context.CancelCauseFunc) {
	const looks = 20
	w, ticker := c.watchdog, time.NewTicker(c.watchdog.probeAfter/looks)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		switch found := w.current(); {
		// A call that has its connection may yet be answered, and so may a write while only another call has stalled.
		case found != nil && !cannotConnect(found) && (c.reads || !w.heard.within(w.probe) && !c.heard.within(w.probeAfter)):
			end(found)
		case !c.heard.within(w.stall) && c.reads && (c.brief || c.begun.Load()):
			end(w.declare(w.silentFor(w.stall), c.call))
		case !c.heard.within(w.stall) && c.begun.Load():
			end(w.declare(w.silentFor(w.stall), w.version))
		case !c.heard.within(w.probeAfter) && !w.heard.within(w.probeAfter):
			w.check(ctx)
		}
	}
}

// answer is the body of a reply, whose every byte is a sign of life.
type answer struct {
	io.Reader
	to *watched
}

func (a answer) Read(buffer []byte) (int, error) {
	if !a.to.begun.Swap(true) {
		a.to.heard.mark()
	}
	n, err := a.Reader.Read(buffer)
	if n > 0 {
		a.to.heard.mark()
		a.to.watchdog.heard.mark()
	}
	return n, err
}
