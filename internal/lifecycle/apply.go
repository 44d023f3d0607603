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
	"fixpoint/internal/model"
	"fixpoint/internal/plugin"
	"fixpoint/internal/wait"
)

func (r *Resource) Apply(ctx context.Context, prior cty.Value, planned plugin.State, config cty.Value) (plugin.State, diag.List) {
	if r.Admit != nil {
		defer r.Admit(ctx)()
	}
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
		return r.delete(ctx, stored(prior, known.Memory), last, known.LastApplied)
	}
	return r.update(ctx, prior, planned.Value, config, known, last)
}

func (r *Resource) create(ctx context.Context, planned, config cty.Value) (state plugin.State, report diag.List) {
	nothing, m := cty.NullVal(planned.Type()), r.Dialect.Model
	// ignore_changes does not apply to a creation, so the configuration is the whole target.
	p := r.Dialect.Creation(config)
	if p.Diagnostics.Failed() {
		return plugin.State{Value: nothing}, p.Diagnostics.Errors()
	}
	p.Diagnostics = nil
	change := NewChange(p)
	r.copyOptions(change.Next, p.Intent, optionRoles...)
	defer func() {
		// A fault of ours must not orphan what exists.
		if !change.exists {
			return
		}
		if cause := recover(); cause != nil {
			state, report = r.imported(change.Next), diag.Panic(cause)
		}
	}()
	err := r.Driver.Create(change.withWarnings(ctx), change)
	report = p.Diagnostics
	if !change.exists {
		if err == nil {
			err = errors.New("the server did not say what it made")
		}
		return plugin.State{Value: nothing}, append(report, diag.Error("Cannot create "+p.Name(), withImportBlock(ctx, err))...)
	}

	memory := converge.Memory{Cloned: p.Cloned}
	memory.Observed, err = r.readBack(ctx, change, err)
	if err == nil {
		rest := NewChange(r.Dialect.Complete(config, memory.Observed))
		if rest.Completing = true; !rest.Diagnostics.Failed() && m.Writes(rest.Steps) {
			memory.Observed, err = r.take(ctx, rest)
		}
		report = append(report, rest.Diagnostics...)
	}
	if err != nil {
		report = append(report, diag.Error("Cannot create "+m.Describe(memory.Observed), err)...)
	}
	if report.Failed() {
		return stored(r.Dialect.Refresh(cty.UnknownAsNull(planned), memory, true), memory), report
	}
	memory.Baseline = memory.Observed.Configurable()
	return r.finish(planned, config, memory), report
}

func (r *Resource) update(ctx context.Context, prior, planned, config cty.Value, known record, last model.Object) (plugin.State, diag.List) {
	m, memory, saved := r.Dialect.Model, known.Memory, known.Planned
	if saved == nil || !m.Writes(saved.Steps) && planned.IsWhollyKnown() {
		memory.Baseline = memory.Observed.Configurable()
		return r.finish(planned, config, memory), nil
	}
	target := r.Dialect.DecodeState(planned, memory.Observed)
	written := &r.Dialect.DecodeConfig(config, memory.Observed, target).Desired
	m.Unmask(saved, &target.Desired, written)
	r.copyOptions(last, saved.Intent, optionRoles...)

	fresh, err := r.Driver.Read(ctx, last, BeforeWrite)
	if err != nil {
		return stored(prior, memory), diag.Error("Cannot update "+m.Describe(last), err)
	}
	p, report := m.Resume(saved, fresh, memory)
	memory.Observed = fresh
	if !report.Failed() && m.Writes(p.Steps) {
		p.Diagnostics = nil // The plan has shown them.
		change := NewChange(p)
		change.invariants = p.Invariants(written)
		memory.Observed, err = r.take(ctx, change)
		if report = p.Diagnostics; err != nil {
			report = append(report, diag.Error("Cannot update "+p.Name(), err)...)
		}
	}
	if report.Failed() {
		return stored(r.Dialect.Refresh(prior, memory, false), memory), report
	}
	memory.Baseline = converge.NextBaseline(known.Observed, fresh, memory.Observed)
	return r.finish(planned, config, memory), report
}

// take has the driver take the steps, and checks that they had their effect.
func (r *Resource) take(ctx context.Context, change *Change) (model.Object, error) {
	r.copyOptions(change.Next, change.Intent, optionRoles...)
	observed, err := r.readBack(ctx, change, r.Driver.Update(change.withWarnings(ctx), change))
	if unmet := slices.Concat(change.Model.Unmet(change.Steps, observed), change.Model.Unmet(change.invariants, observed)); err == nil && len(unmet) > 0 {
		err = fmt.Errorf("the server accepted the change, but afterwards %s", strings.Join(unmet, "; "))
	}
	return observed, err
}

// readBack reads the object after a write, whether or not that failed. If it cannot, it returns what was last known.
func (r *Resource) readBack(ctx context.Context, change *Change, writeErr error) (model.Object, error) {
	observed, err := model.Object{}, ctx.Err()
	if err == nil {
		observed, err = r.Driver.Read(ctx, change.Next, AfterWrite)
	}
	if err != nil && ctx.Err() != nil {
		ctx, cancel := wait.Afterwards(ctx)
		defer cancel()
		observed, err = r.Driver.Read(ctx, change.Next, AfterWrite)
	}
	switch {
	case err == nil:
		return observed, writeErr
	case writeErr != nil:
		return change.Next, writeErr
	}
	return change.Next, fmt.Errorf("reading it back: %w", err)
}

// finish returns the state after a successful apply, and remembers what the configuration stated.
func (r *Resource) finish(planned, config cty.Value, memory converge.Memory) plugin.State {
	m, state := r.Dialect.Model, r.Dialect.Finish(planned, memory)
	applied := r.Dialect.DecodeState(state, memory.Observed).After(memory.LastApplied)
	// Here the configuration is as the user wrote it. What ignore_changes kept out of state was not applied.
	intent := m.Masked(m.Intent(&r.Dialect.DecodeConfig(config, memory.Observed, applied).Desired))
	maps.DeleteFunc(intent.Settings, func(address model.Address, _ string) bool {
		_, inState := applied.Wants[address]
		return !inState && m.Field(address).Role != model.ApplyOption
	})
	maps.DeleteFunc(intent.Devices, func(slot model.Key, _ model.Class) bool { return !applied.Devices[slot].Stated })
	memory.LastApplied = intent.Configurable()
	return stored(state, memory)
}

func (r *Resource) delete(ctx context.Context, before plugin.State, last, lastApplied model.Object) (plugin.State, diag.List) {
	p := &converge.Plan{Model: r.Dialect.Model, Intent: last, LastApplied: lastApplied}
	var err error
	if p.Observed, err = r.Driver.Read(ctx, last, BeforeWrite); err == nil {
		change := NewChange(p)
		err = r.Driver.Delete(change.withWarnings(ctx), change)
	}
	if err != nil && !errors.Is(err, ErrGone) {
		return before, append(p.Diagnostics, diag.Error("Cannot destroy "+r.Dialect.Model.Describe(last), err)...)
	}
	return plugin.State{Value: cty.NullVal(before.Value.Type())}, p.Diagnostics
}
