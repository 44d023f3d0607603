package provider

import (
	"context"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/telmate"
)

// takeTurns has the types that pm_parallel limits: those whose changes load a node or a storage.
var takeTurns = []string{telmate.VMType, telmate.LXCType, telmate.LXCGuestType, telmate.LXCDiskType, telmate.CloudInitDiskType, telmate.StorageISOType}

// turnstile lets a number of changes go on at once. Until it is given one, it lets all through.
type turnstile struct{ inside chan struct{} }

func (t *turnstile) admit(count int) {
	if t.inside = nil; count > 0 {
		t.inside = make(chan struct{}, count)
	}
}

// pass waits for changes that each have their own deadline.
func (t *turnstile) pass(ctx context.Context, change *lifecycle.Change, work func(context.Context, *lifecycle.Change) error) error {
	if inside := t.inside; inside != nil {
		select {
		case inside <- struct{}{}:
			defer func() { <-inside }()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return work(ctx, change)
}

// limitedDriver reads as its driver does, and writes in turn.
type limitedDriver struct {
	lifecycle.Driver
	turns *turnstile
}

// Listing implements lifecycle.Finder.
func (d limitedDriver) Listing() *lifecycle.Listing {
	if finder, ok := d.Driver.(lifecycle.Finder); ok {
		return finder.Listing()
	}
	return nil
}

func (d limitedDriver) Create(ctx context.Context, change *lifecycle.Change) error {
	return d.turns.pass(ctx, change, d.Driver.Create)
}

func (d limitedDriver) Update(ctx context.Context, change *lifecycle.Change) error {
	return d.turns.pass(ctx, change, d.Driver.Update)
}

func (d limitedDriver) Delete(ctx context.Context, change *lifecycle.Change) error {
	return d.turns.pass(ctx, change, d.Driver.Delete)
}
