package object

import (
	"context"
	"errors"
	"fmt"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/wait"
)

// Creation makes, in one call, an object whose name the configuration gives. If the reply is lost, an object that was
// absent just before and now equals what was sent is ours. Any other is left alone.
type Creation struct {
	Identity model.Settings
	// Exists is the error for an object that is in the way: see AlreadyThere.
	Exists error
	// Overwrites is for a call that would silently replace an object, and so needs proof that there is none.
	Overwrites bool
	Read       func(context.Context) (model.Object, error)
	Call       func(context.Context) error
	// Sent has the steps that the call takes and that a read shows.
	Sent converge.Steps
	// Unanswered, if not nil, runs when the object was made and the reply was lost. Its error taints the object.
	Unanswered func() error
}

// AlreadyThere says that an object which was to be created has to be imported instead.
func AlreadyThere(importID string) error {
	return lifecycle.Importable(errors.New("it exists already, and was left alone"), importID)
}

// Run makes the object, and tells the change as soon as it exists.
func (c Creation) Run(ctx context.Context, change *lifecycle.Change) error {
	_, err := c.Read(ctx)
	wasAbsent := errors.Is(err, lifecycle.ErrGone)
	if err == nil {
		return c.Exists
	} else if !wasAbsent && (c.Overwrites || api.Unanswered(err)) {
		return err
	}
	switch err = c.Call(ctx); {
	case err == nil:
		change.Created(c.Identity)
	case api.Unanswered(err):
		return c.afterLostReply(ctx, change, err, wasAbsent)
	case errors.Is(err, api.ErrExists):
		if _, readErr := c.Read(ctx); readErr == nil {
			return c.Exists
		}
	}
	return err
}

func (c Creation) afterLostReply(ctx context.Context, change *lifecycle.Change, lost error, wasAbsent bool) error {
	now, err := ReadEvenIfCancelled(ctx, c.Read)
	switch {
	case err != nil:
		return fmt.Errorf("%w. Apply again. If the server has made it all the same, that apply says how to import it", lost)
	case !wasAbsent || len(change.Model.Unmet(c.Sent, now)) > 0:
		return fmt.Errorf("%w. That call may not be what made it: %w", lost, c.Exists)
	}
	if change.Created(c.Identity); c.Unanswered == nil {
		return nil
	}
	if err := c.Unanswered(); err != nil {
		return fmt.Errorf("%w. %w", lost, err)
	}
	return nil
}

// ReadEvenIfCancelled reads what an unanswered call has left, even after Ctrl-C.
func ReadEvenIfCancelled(ctx context.Context, read func(context.Context) (model.Object, error)) (model.Object, error) {
	ctx, cancel := wait.Afterwards(ctx)
	defer cancel()
	return read(ctx)
}
