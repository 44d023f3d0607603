// Package keyed has the locks and the cache that the resources of one provider share, each by a key.
package keyed

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Locks has a lock for each name. The zero value is ready for use.
type Locks struct{ byName sync.Map }

// Lock waits until nobody else holds the named lock, or ctx ends.
func (l *Locks) Lock(ctx context.Context, name string) (unlock func(), err error) {
	stored, _ := l.byName.LoadOrStore(name, semaphore.NewWeighted(1))
	lock := stored.(*semaphore.Weighted)
	if lock.Acquire(ctx, 1) != nil {
		return nil, fmt.Errorf("waiting for other changes to %s: %w", name, context.Cause(ctx))
	}
	return func() { lock.Release(1) }, nil
}

func (l *Locks) Do(ctx context.Context, name string, work func() error) error {
	unlock, err := l.Lock(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	return work()
}
