package pvetest

import (
	"fmt"

	"fixpoint/internal/testkit/plantest"
)

// ObjectHistories completes histories of an object with the law that what a path answers stays as it is.
func (c *Cluster) ObjectHistories(h plantest.Histories, neighbour string) plantest.Histories {
	h.Workspace, h.Writes, h.Ended = c.Workspace, c.takeWrites, c.mirrored()
	h.Watch = func(string) func(plantest.Outcome) error {
		before := string(c.Do("GET " + neighbour))
		return func(plantest.Outcome) error {
			if after := string(c.Do("GET " + neighbour)); after != before {
				return fmt.Errorf("%s changed from %s to %s", neighbour, before, after)
			}
			return nil
		}
	}
	return h
}
