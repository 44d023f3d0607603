package onesim

import (
	"math/rand/v2"
	"time"
)

// clock holds what drivers and the scheduler will do after a call has returned. Steps end in the order they began.
type clock struct {
	stepTime time.Duration
	// dice, if not nil, has some steps outlast a call or two.
	dice  *rand.Rand
	queue []step
	// doomed makes the next driver action fail, if one comes before the queue is empty.
	doomed bool
}

type step struct {
	due time.Time
	// calls is how many more calls are answered before it ends.
	calls int
	run   func()
}

func newClock(options Options) clock {
	c := clock{stepTime: options.StepTime}
	if options.LagSeed != 0 {
		c.dice = rand.New(rand.NewPCG(options.LagSeed, 0))
	}
	return c
}

func (c *clock) later(run func()) {
	// Each call that finds a step unfinished costs a client a pause, so most steps are quick.
	const slowOneIn, mostCalls = 8, 2
	next := step{due: time.Now().Add(c.stepTime), run: run}
	if c.dice != nil && c.dice.IntN(slowOneIn) == 0 {
		next.calls = 1 + c.dice.IntN(mostCalls)
	}
	c.queue = append(c.queue, next)
}

// countCall comes before a call is answered.
func (c *clock) countCall() {
	if len(c.queue) > 0 && c.queue[0].calls > 0 {
		c.queue[0].calls--
	}
}

func (c *clock) runNext() {
	next := c.queue[0]
	c.queue = c.queue[1:]
	next.run()
	c.doomed = c.doomed && len(c.queue) > 0
}

// runDue returns the time until the next step, if there is one that waits for time alone.
func (c *clock) runDue() (time.Duration, bool) {
	for len(c.queue) > 0 && c.queue[0].calls == 0 {
		if wait := time.Until(c.queue[0].due); wait > 0 {
			return wait, true
		}
		c.runNext()
	}
	return 0, false
}

func (c *clock) finish() {
	for len(c.queue) > 0 {
		c.runNext()
	}
}
