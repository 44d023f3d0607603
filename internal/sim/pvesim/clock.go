package pvesim

import (
	"context"
	"slices"
	"time"
)

// clock holds what is to happen later. Nothing runs in the background: whoever next enters the server first runs the
// events that have come due, each at its own time. Tests freeze the clock and move it by hand.
type clock struct {
	events    []event
	eventTime time.Time // set while an event runs
	frozenAt  time.Time
}

type event struct {
	due    time.Time
	uneven bool
	run    func()
}

func (k *clock) now() time.Time {
	switch {
	case !k.eventTime.IsZero():
		return k.eventTime
	case !k.frozenAt.IsZero():
		return k.frozenAt
	}
	return time.Now()
}

func (s *Server) after(delay time.Duration, run func()) {
	s.schedule(event{due: s.now().Add(delay), uneven: s.uneven, run: run})
}

func (k *clock) schedule(e event) {
	at := len(k.events)
	for at > 0 && k.events[at-1].due.After(e.due) {
		at--
	}
	k.events = slices.Insert(k.events, at, e)
}

// enter locks the server and brings it up to date. The caller defers the function it returns.
func (s *Server) enter() (leave func()) {
	s.mu.Lock()
	s.catchUp()
	return func() {
		defer s.mu.Unlock()
		s.catchUp()
	}
}

func (s *Server) catchUp() {
	defer func(uneven bool) { s.uneven = uneven }(s.uneven)
	for len(s.events) > 0 && !s.events[0].due.After(s.now()) {
		next := s.events[0]
		s.events = s.events[1:]
		s.eventTime, s.uneven = next.due, next.uneven
		s.reportStatusIfDue()
		next.run()
		s.eventTime = time.Time{}
	}
	s.reportStatusIfDue()
}

// sleep lets time pass and other requests in. It returns false if ctx ended first.
func (s *Server) sleep(ctx context.Context, duration time.Duration) bool {
	defer s.countCall()
	if !s.frozenAt.IsZero() {
		s.frozenAt = s.frozenAt.Add(duration)
		return true
	}
	defer func(uneven bool) { s.uneven = uneven }(s.uneven)
	s.uneven = false
	s.mu.Unlock()
	defer s.mu.Lock()
	return pause(ctx, duration)
}

func pause(ctx context.Context, duration time.Duration) bool {
	if duration <= 0 {
		return true
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}

// timeout is how long one of the server's own timeouts lasts: not at all where tasks are instant.
func (s *Server) timeout(seconds int) time.Duration {
	if s.options.TaskTime == 0 {
		return 0
	}
	return time.Duration(seconds) * time.Second
}
