package provider

import (
	"cmp"
	"context"
	"math"

	"golang.org/x/sync/semaphore"

	"fixpoint/internal/proxmox/telmate"
)

// takeTurns has the types that pm_parallel limits: those whose changes load a node or a storage.
var takeTurns = []string{telmate.VMType, telmate.LXCType, telmate.LXCGuestType, telmate.LXCDiskType, telmate.CloudInitDiskType, telmate.StorageISOType}

// turnstile lets a number of changes go on at once. Zero is any number.
type turnstile struct{ places *semaphore.Weighted }

func (t *turnstile) admit(count int) {
	t.places = semaphore.NewWeighted(cmp.Or(int64(count), math.MaxInt64))
}

// enter waits for changes that each have their own deadline.
func (t *turnstile) enter(ctx context.Context) (leave func()) {
	places := t.places
	if places.Acquire(ctx, 1) != nil {
		return func() {} // With its context ended, the apply fails before it writes.
	}
	return func() { places.Release(1) }
}
