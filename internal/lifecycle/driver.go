// Package lifecycle is the one implementation of a managed resource. It joins a dialect, which knows the attributes,
// to a driver, which knows the server.
package lifecycle

import (
	"context"
	"errors"
	"maps"

	"fixpoint/internal/converge"
	"fixpoint/internal/notice"
)

// ErrGone is what a driver returns when it has proof that the object no longer exists.
var ErrGone = errors.New("it does not exist")

// Occasion says why an object is read.
type Occasion int

const (
	// Refresh may be served from listings that many objects share.
	Refresh Occasion = iota
	// BeforeWrite must be fresh, and may keep the last value of what is only an output.
	BeforeWrite
	// AfterWrite must be fresh.
	AfterWrite
)

// Driver does the I/O for one model.
type Driver interface {
	// Read returns the object that last identifies. last is the previous read, or what state or an import id says,
	// together with the steering settings. A secret that the server hides is reported as converge.Masked.
	Read(ctx context.Context, last converge.Settings, occasion Occasion) (converge.Settings, error)
	// Create makes the object and calls Change.Created as soon as it exists. It may leave steps undone: the
	// object is then read, and Update gets whatever still differs from the configuration.
	Create(ctx context.Context, change *Change) error
	// Update takes the steps, and returns when their effect can be read.
	Update(ctx context.Context, change *Change) error
	// Delete removes the object, which has just been read.
	Delete(ctx context.Context, change *Change) error
}

// Cautious is a driver that adds warnings to the plan of an update or a destruction. It does no I/O.
type Cautious interface {
	// Caution gets the last read as Observed. A replacement destroys, too.
	Caution(p *converge.Proposal, destroys bool)
}

// Change is the work that a driver is given. Its Intent has the steering settings.
type Change struct {
	*converge.Proposal
	// Completing is set for the Update that follows a Create.
	Completing bool

	// last is what the next Read gets.
	last   converge.Settings
	exists bool
	// bystanders must hold after the steps, as they do before.
	bystanders converge.Steps
}

func newChange(p *converge.Proposal) *Change {
	return &Change{Proposal: p, last: p.Observed.Clone()}
}

// heeding makes what the server warns of during the work a warning of the change.
func (c *Change) heeding(ctx context.Context) context.Context {
	return notice.To(ctx, func(predicate, detail string) { c.Warn(nil, predicate, detail) })
}

// Created records that the object exists, so that it reaches state even if the rest fails.
func (c *Change) Created(identity converge.Settings) {
	c.exists = true
	maps.Copy(c.last, identity)
}

// Remember alters what the next Read is told, such as a new identity or a fact that the server does not keep.
func (c *Change) Remember(address, value string) { c.last.Set(address, value) }

// Forget takes a key and its options out of what the next Read is told.
func (c *Change) Forget(key string) { c.last.Remove(key) }

// Target returns the values that the steps set.
func (c *Change) Target() converge.Settings {
	target := converge.Settings{}
	for _, step := range c.Steps {
		target.Set(step.Address, step.To)
	}
	return target
}
