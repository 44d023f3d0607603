package wait

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"fixpoint/internal/keyed"
)

const (
	// fewestSharers is the number of waits from which a listing takes fewer requests than a look at each thing.
	fewestSharers = 2
	// Waits that share look less often the more they are: the server is busy, and others are served meanwhile.
	pausePerSharer, longestSharedPause = 32 * time.Millisecond, 256 * time.Millisecond
)

// Company lets the waits for things of one listing share their looks. The zero value is ready for use.
type Company[V any] struct {
	mu       sync.Mutex
	waiting  map[string]int
	listings keyed.Cache[map[string]V]
}

// Poll is the package's Poll for one thing, by its key. While enough others wait too, list is called once for all of
// them, and check gets the thing's entry. If it gets none, because there is no listing or that has failed or lacks the
// key, it has to look for itself.
func (c *Company[V]) Poll(ctx context.Context, key string, list func(keys []string) (map[string]V, error), check func(entry V, listed bool) (done bool, err error)) error {
	defer c.join(key)()
	for began, first := time.Now(), true; ; first = false {
		var listing map[string]V
		pause := pauseAfter(time.Since(began))
		if sharers := len(c.keys()); sharers >= fewestSharers {
			tick := nextTick(max(pause, min(pausePerSharer*time.Duration(sharers), longestSharedPause)))
			if err := Sleep(ctx, time.Until(tick)); err != nil {
				return err
			}
			listing, _ = c.listings.GetSince("", tick, func() (map[string]V, error) { return list(c.keys()) })
		} else if !first {
			if err := Sleep(ctx, pause); err != nil {
				return err
			}
		}
		entry, listed := listing[key]
		if done, err := check(entry, listed); done || err != nil {
			return err
		}
	}
}

var firstTick = time.Now()

// nextTick has waits wake together. Each period is a multiple of the shorter ones.
func nextTick(atMost time.Duration) time.Time {
	period := pausePerSharer
	for 2*period <= atMost {
		period *= 2
	}
	now := time.Now()
	return now.Add(period - (now.Sub(firstTick)%period+period)%period)
}

func (c *Company[V]) join(key string) (leave func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting == nil {
		c.waiting = map[string]int{}
	}
	c.waiting[key]++
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.waiting[key]--; c.waiting[key] == 0 {
			delete(c.waiting, key)
		}
	}
}

func (c *Company[V]) keys() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.waiting))
}
