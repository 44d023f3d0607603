package sim

import "time"

// clock holds what drivers and the scheduler will do after a call has returned.
// Every step takes the same time, so the queue is always in order.
type clock struct {
	stepTime time.Duration
	queue    []step
	// doomed makes the next driver action fail, if one comes before the queue is empty.
	doomed bool
}

type step struct {
	due time.Time
	run func()
}

func (c *clock) later(run func()) {
	c.queue = append(c.queue, step{time.Now().Add(c.stepTime), run})
}

func (c *clock) runNext() {
	next := c.queue[0]
	c.queue = c.queue[1:]
	next.run()
	c.doomed = c.doomed && len(c.queue) > 0
}

// runDue returns the time until the next step, if there is one.
func (c *clock) runDue() (time.Duration, bool) {
	for len(c.queue) > 0 {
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
