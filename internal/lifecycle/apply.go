package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/plugin"
	"fixpoint/internal/wait"
)

// Apply implements plugin.Resource.
func (r *Resource) Apply(ctx context.Context, prior cty.Value, planned plugin.State, config cty.Value) (plugin.State, diag.List) {
	if config = r.supplied(config); prior.IsNull() {
		return r.create(ctx, planned.Value, config)
	}
	before := plugin.State{Value: prior, Private: planned.Private}
	known, problems := r.recall(before)
	if problems.Failed() {
		return before, problems
	}
	last, err := r.last(prior, known.Memory)
	switch {
	case err != nil:
		return before, diag.Error("Cannot change "+r.Dialect.Model.Describe(last), err)
	case planned.Value.IsNull():
		return r.delete(ctx, stored(prior, known.Memory), last, known.Intent)
	}
	return r.update(ctx, prior, planned.Value, config, known, last)
}

func (r *Resource) create(ctx context.Context, planned, config cty.Value) (state plugin.State, report diag.List) {
	nothing := cty.NullVal(planned.Type())
	// ignore_changes does not apply to a creation, so the configuration is the whole target.
	plan := r.Dialect.Plan(nothing, config, converge.Memory{})
	if plan.Diagnostics.Failed() {
		return plugin.State{Value: nothing}, plan.Diagnostics.Errors()
	}
	plan.Diagnostics = nil
	change := newChange(plan.Proposal)
	r.steer(change.last, plan.Intent, converge.Steering, converge.DestroyTimeout, converge.Stored)
	defer func(created *Change) {
		// A fault of ours must not orphan what exists.
		if !created.exists {
			return
		}
		if cause := recover(); cause != nil {
			state, report = r.adopt(converge.Memory{Observed: created.last}), diag.Panic(cause)
		}
	}(change)
	err := r.Driver.Create(change.heeding(ctx), change)
	report = plan.Diagnostics
	if !change.exists {
		if err == nil {
			err = errors.New("the server did not say what it made")
		}
		return plugin.State{Value: nothing}, append(report, diag.Error("Cannot create "+plan.Name(), withImportBlock(ctx, err))...)
	}

	memory := converge.Memory{Inherits: plan.Inherits}
	memory.Observed, err = r.readBack(ctx, change, err)
	if err == nil {
		rest := r.Dialect.Complete(config, memory.Observed)
		if !rest.Diagnostics.Failed() && r.Dialect.Model.Writes(rest.Steps) {
			change = newChange(rest)
			change.Completing = true
			memory.Observed, err = r.take(ctx, change)
		}
		report = append(report, rest.Diagnostics...)
	}
	if err != nil {
		report = append(report, diag.Error("Cannot create "+r.Dialect.Model.Describe(memory.Observed), err)...)
	}
	if report.Failed() {
		return stored(r.Dialect.Refresh(cty.UnknownAsNull(planned), memory, true), memory), report
	}
	return r.finish(planned, config, memory), report
}

func (r *Resource) update(ctx context.Context, prior, planned, config cty.Value, known record, last converge.Settings) (plugin.State, diag.List) {
	model, memory, work := r.Dialect.Model, known.Memory, known.Planned
	if work == nil || !model.Writes(work.Steps) && planned.IsWhollyKnown() {
		return r.finish(planned, config, memory), nil
	}
	held := r.Dialect.DecodeState(planned, memory.Observed)
	written := r.Dialect.DecodeConfig(config, memory.Observed, held)
	work.unmask(model, held, written)
	r.steer(last, work.Intent, converge.Steering, converge.DestroyTimeout, converge.Stored)

	fresh, err := r.Driver.Read(ctx, last, BeforeWrite)
	if err != nil {
		return stored(prior, memory), diag.Error("Cannot update "+model.Describe(last), err)
	}
	p, report := model.Resume(work.Steps, work.Intent, work.Effects, fresh, memory)
	memory.Observed = fresh
	if !report.Failed() && model.Writes(p.Steps) {
		p.Diagnostics = nil // The plan has shown them.
		change := newChange(p)
		change.bystanders = p.Bystanders(written)
		memory.Observed, err = r.take(ctx, change)
		if report = p.Diagnostics; err != nil {
			report = append(report, diag.Error("Cannot update "+p.Name(), err)...)
		}
	}
	if report.Failed() {
		return stored(r.Dialect.Refresh(prior, memory, false), memory), report
	}
	return r.finish(planned, config, memory), report
}

// take has the driver take the steps, and checks that they had their effect.
func (r *Resource) take(ctx context.Context, change *Change) (converge.Settings, error) {
	r.steer(change.last, change.Intent, converge.Steering, converge.DestroyTimeout, converge.Stored)
	observed, err := r.readBack(ctx, change, r.Driver.Update(change.heeding(ctx), change))
	if unmet := r.Dialect.Model.Unmet(slices.Concat(change.Steps, change.bystanders), observed); err == nil && len(unmet) > 0 {
		err = fmt.Errorf("the server accepted the change, but afterwards %s", strings.Join(unmet, "; "))
	}
	return observed, err
}

// readBack reads the object after a write, whether or not that failed. If it cannot, it returns what was last known.
func (r *Resource) readBack(ctx context.Context, change *Change, writeErr error) (converge.Settings, error) {
	observed, err := converge.Settings(nil), ctx.Err()
	if err == nil {
		observed, err = r.Driver.Read(ctx, change.last, AfterWrite)
	}
	if err != nil && ctx.Err() != nil {
		ctx, cancel := wait.Afterwards(ctx)
		defer cancel()
		observed, err = r.Driver.Read(ctx, change.last, AfterWrite)
	}
	switch {
	case err == nil:
		return observed, writeErr
	case writeErr != nil:
		return change.last, writeErr
	}
	return change.last, fmt.Errorf("reading it back: %w", err)
}

// finish returns the state after a successful apply, and remembers what the configuration stated.
func (r *Resource) finish(planned, config cty.Value, memory converge.Memory) plugin.State {
	model := r.Dialect.Model
	state := r.Dialect.Finish(planned, memory)
	held := r.Dialect.DecodeState(state, memory.Observed).After(memory.Intent)
	// Here the configuration is as the user wrote it. What ignore_changes kept out of state was not applied.
	memory.Intent = masked(model, model.Intent(r.Dialect.DecodeConfig(config, memory.Observed, held)))
	maps.DeleteFunc(memory.Intent, func(address, _ string) bool {
		_, inState := held.Wants[address]
		return !inState && model.Field(address).Role != converge.Steering
	})
	return stored(state, memory)
}

func (r *Resource) delete(ctx context.Context, before plugin.State, last, earlier converge.Settings) (plugin.State, diag.List) {
	p := &converge.Proposal{Model: r.Dialect.Model, Intent: last, Earlier: earlier}
	var err error
	if p.Observed, err = r.Driver.Read(ctx, last, BeforeWrite); err == nil {
		change := newChange(p)
		err = r.Driver.Delete(change.heeding(ctx), change)
	}
	if err != nil && !errors.Is(err, ErrGone) {
		return before, append(p.Diagnostics, diag.Error("Cannot destroy "+r.Dialect.Model.Describe(last), err)...)
	}
	return plugin.State{Value: cty.NullVal(before.Value.Type())}, p.Diagnostics
}
