package wait

import (
	"testing"
	"testing/synctest"
	"time"
)

// The clock here is synctest's, so nothing depends on the machine's speed.
func TestPollingLosesLittleTimeAndMakesFewRequests(t *testing.T) {
	for work := 10 * time.Millisecond; work <= 10*time.Minute; work += min(work/7, 10*time.Second) {
		synctest.Test(t, func(t *testing.T) {
			began, checks := time.Now(), 0
			err := Poll(t.Context(), func() (bool, error) {
				checks++
				return time.Since(began) >= work, nil
			})
			if idle := time.Since(began) - work; err != nil || idle > max(20*time.Millisecond, work/20) || checks > 200 {
				t.Errorf("work of %s took %d checks and %s more (%v)", work, checks, idle, err)
			}
		})
	}
}
