package storage

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func silence(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

// The clock is synctest's, which moves only while everything waits.
func TestSilentServersHoldAPlanForLessThanAMinute(t *testing.T) {
	for _, parallelism := range []int{1, 10} {
		for _, servers := range []int{1, 500} {
			synctest.Test(t, func(t *testing.T) {
				var probes Probes
				var workers sync.WaitGroup
				var next, asked atomic.Int32
				began := time.Now()
				for range parallelism {
					workers.Go(func() {
						for i := int(next.Add(1)); i <= 500; i = int(next.Add(1)) {
							name := fmt.Sprint("web", i%servers)
							err := probes.Ask(t.Context(), name, func(ctx context.Context) error { asked.Add(1); return silence(ctx) })
							if err == nil || !strings.Contains(err.Error(), name) {
								t.Errorf("asking %s: %v", name, err)
							}
						}
					})
				}
				workers.Wait()
				if waited := time.Since(began); waited > 45*time.Second || int(asked.Load()) > servers {
					t.Errorf("%d servers, %d at a time, took %s and %d probes", servers, parallelism, waited, asked.Load())
				}
			})
		}
	}
}

func TestAServerThatAnswersIsStillAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var probes Probes
		answer := func(context.Context) error { return nil }
		_ = probes.Ask(t.Context(), "good", func(context.Context) error { return context.DeadlineExceeded })
		for i := range 2 * mostSilent {
			_ = probes.Ask(t.Context(), fmt.Sprint(i), silence)
		}
		if err := probes.Ask(t.Context(), "good", answer); err != nil {
			t.Error(err)
		}
	})
}
