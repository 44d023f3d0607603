package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/plugin"
)

// Resource is a resource type. Its functions may be nil.
type Resource struct {
	Dialect *dialect.Dialect
	Driver  Driver
	// Run is the provider's.
	Run       *Run
	Foresight Foresight
	// Adoption is nil for a type that adopt does not write. Another dialect of its model may have one.
	Adoption *Adoption
	// Deprecated marks the type so in the schema.
	Deprecated bool
	// Version is the incumbent's schema version.
	Version int64
	// Reshape rewrites, in place, a state whose shape is that of an older release.
	Reshape func(state StoredObject) error
	// Supply completes a configuration with what the provider block adds to it.
	Supply func(config cty.Value) cty.Value
	// StatedInState reports whether the incumbent's state has a value only if the user stated it, so that taking it
	// out of the configuration resets it. An empty option is the key's own value, or its device.
	StatedInState func(key model.Key, option string) bool
	// Claim sees one plan of each resource in a run, and may refuse one that fights another over the same object. It
	// does not see a replacement.
	Claim func(*converge.Plan)
	// Admit waits until an apply may begin or the context ends, and returns what to call at its end.
	Admit func(context.Context) (leave func())
	// MovesFrom has the types that a moved block may lead here from. They must share the model.
	MovesFrom map[string]*Resource

	schemaOnce sync.Once
	schema     *plugin.Schema
}

func (r *Resource) Validate(config cty.Value) diag.List { return r.Dialect.Validate(config) }

func (r *Resource) Read(ctx context.Context, state plugin.State) (plugin.State, diag.List) {
	if state.Value.IsNull() {
		return state, nil
	}
	known, problems := r.recall(state)
	if problems.Failed() {
		return state, problems
	}
	before, prior := known.Observed, r.Dialect.DecodeState(state.Value, known.Observed)
	last, err := r.lastDecoded(state.Value, prior, known.Memory)
	if err == nil {
		known.Observed, err = r.Driver.Read(ctx, last, Refresh)
	}
	switch {
	case errors.Is(err, ErrGone):
		return plugin.State{Value: cty.NullVal(state.Value.Type())}, nil
	case r.isOutage(err) && !known.Importing:
		return state, r.leaveUnread(state.Value, last, err)
	case err != nil:
		return state, diag.Error("Cannot read "+r.Dialect.Model.Describe(last), err)
	}
	r.noteRefreshed(known.Memory)
	if !before.Equal(known.Observed) {
		prior = r.Dialect.DecodeState(state.Value, known.Observed)
	}
	if known.Baseline.IsZero() {
		known.Baseline = known.Observed.Configurable()
	}
	return stored(r.Dialect.RefreshDecoded(prior, known.Memory, known.Importing), known.Memory), nil
}

// Memory returns what is remembered beside a state.
func (r *Resource) Memory(state plugin.State) (converge.Memory, diag.List) {
	known, problems := r.recall(state)
	return known.Memory, problems
}

func stored(state cty.Value, memory converge.Memory) plugin.State {
	if memory.Origin() == model.Created {
		memory.Baseline = model.Object{} // Nothing of it is watched.
	}
	return plugin.State{Value: state, Private: record{ID: idOf(state), Memory: memory}.encode()}
}

func idOf(state cty.Value) string {
	if state.IsNull() || !state.Type().HasAttribute("id") {
		return ""
	}
	return plugin.Text(state.GetAttr("id"))
}

// recall returns the record for a state. One that another provider wrote starts with what the state itself says.
func (r *Resource) recall(state plugin.State) (record, diag.List) {
	m := r.Dialect.Model
	found, err := parseRecord(state.Private, m.Schema)
	if found != nil && found.ID == idOf(state.Value) {
		return *found, nil
	}
	prior := r.Dialect.DecodeState(state.Value, model.Object{})
	if err != nil {
		identity, _ := r.identify(state.Value, prior)
		return record{}, diag.Error("Cannot read the state of "+m.Describe(identity), err)
	}
	memory := converge.Memory{Adopted: true, Cloned: m.NamesSource(&prior.Desired)}
	if r.StatedInState != nil {
		stated := m.Masked(prior.StatedInputs())
		maps.DeleteFunc(stated.Settings, func(address model.Address, _ string) bool { return !r.StatedInState(address.Split()) })
		maps.DeleteFunc(stated.Devices, func(slot model.Key, _ model.Class) bool { return !r.StatedInState(slot, "") })
		if len(stated.Settings)+len(stated.Devices) > 0 {
			memory.LastApplied = stated
		}
	}
	return record{ID: idOf(state.Value), Memory: memory}, nil
}

// identify returns what a state says of its object, without secrets.
func (r *Resource) identify(state cty.Value, prior *dialect.Decoded) (model.Object, error) {
	object := r.Dialect.Model.Masked(prior.Object())
	// The mask in a state means that it does not have the secret.
	maps.DeleteFunc(object.Settings, func(address model.Address, _ string) bool {
		return prior.Get(address) == model.Masked && r.Dialect.Model.Field(address).Secret
	})
	id := idOf(state)
	if id == "" || r.Dialect.ParseID == nil {
		return object, nil
	}
	identity, err := r.Dialect.ParseID(id)
	if err != nil {
		return object, fmt.Errorf("attribute id is %q: %w", id, err)
	}
	for address, value := range identity {
		object.Set(address, value)
	}
	return object, nil
}

// last returns what a driver is told when it reads: the previous read or else the state, and the apply options.
func (r *Resource) last(state cty.Value, memory converge.Memory) (model.Object, error) {
	return r.lastDecoded(state, r.Dialect.DecodeState(state, memory.Observed), memory)
}

func (r *Resource) lastDecoded(state cty.Value, prior *dialect.Decoded, memory converge.Memory) (last model.Object, err error) {
	if last = memory.Observed.Clone(); memory.Observed.IsZero() {
		last, err = r.identify(state, prior)
	}
	r.copyOptions(last, r.Dialect.Model.Intent(&prior.Desired), optionRoles...)
	// An edit of an apply option alone does not reach public state.
	r.copyOptions(last, memory.LastApplied, model.ApplyOption)
	return last, err
}

// optionRoles are those of the fields that guide a driver.
var optionRoles = []model.Role{model.ApplyOption, model.DestroyTimeout, model.StateOnly}

// copyOptions copies the values of the fields that have one of the roles.
func (r *Resource) copyOptions(to, from model.Object, roles ...model.Role) {
	for address, value := range from.Settings {
		if field := r.Dialect.Model.Field(address); slices.Contains(roles, field.Role) && !field.Secret {
			to.Set(address, value)
		}
	}
}

func (r *Resource) supplied(config cty.Value) cty.Value {
	if r.Supply == nil || config.IsNull() {
		return config
	}
	return r.Supply(config)
}
