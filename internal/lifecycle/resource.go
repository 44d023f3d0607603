package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/plugin"
)

// Resource is a resource type.
type Resource struct {
	Dialect *converge.Dialect
	Driver  Driver
	// Deprecated marks the type so in the schema.
	Deprecated bool
	// Version is the incumbent's schema version.
	Version int64
	// Reshape rewrites, in place, a state whose shape is that of an older release. It may be nil.
	Reshape func(state StoredObject) error
	// Supply completes a configuration with what the provider block adds to it. It may be nil.
	Supply func(config cty.Value) cty.Value
	// Verbatim reports whether the incumbent's state has a value at an address only if the user stated it, so that
	// taking it out of the configuration resets it. It may be nil.
	Verbatim func(address string) bool
	// Claim sees one plan of each resource in a run, and may refuse one that fights another over the same object. It
	// does not see a replacement, and may be nil.
	Claim func(*converge.Proposal)
	// MovesFrom has the types that a moved block may lead here from. They must share the model.
	MovesFrom map[string]*Resource

	schemaOnce sync.Once
	schema     *plugin.Schema
}

// Validate implements plugin.Resource.
func (r *Resource) Validate(config cty.Value) diag.List { return r.Dialect.Validate(config) }

// Import implements plugin.Resource. The read that follows it finds the object.
func (r *Resource) Import(_ context.Context, id string) (plugin.State, diag.List) {
	if r.Dialect.ImportIDs == nil {
		return plugin.State{}, diag.Error("Cannot import this type", errors.New("the server keeps nothing that it could be read from"))
	}
	identity, err := r.Dialect.ParseID(strings.TrimSpace(id))
	if err != nil {
		return plugin.State{}, diag.Error("Invalid import id", fmt.Errorf("%q: %w. It takes the form %s", id, err, strings.Join(r.Dialect.ImportIDs, " or ")))
	}
	return r.adopt(converge.Memory{Observed: identity}), nil
}

// adopt returns a state that has only its id, and asks the next read to fill it.
func (r *Resource) adopt(memory converge.Memory) plugin.State {
	members := r.blankMembers()
	if _, hasID := members["id"]; hasID {
		members["id"] = r.Dialect.Refresh(cty.ObjectVal(r.blankMembers()), memory, true).GetAttr("id")
	}
	memory.Adopted = true
	state := cty.ObjectVal(members)
	return plugin.State{Value: state, Private: record{ID: idOf(state), Memory: memory, Importing: true}.encode()}
}

func (r *Resource) blankMembers() map[string]cty.Value {
	members := map[string]cty.Value{}
	for name, t := range r.Dialect.Root.ObjectType().AttributeTypes() {
		members[name] = cty.NullVal(t)
	}
	return members
}

func idOf(state cty.Value) string {
	if state.IsNull() || !state.Type().HasAttribute("id") {
		return ""
	}
	switch id := state.GetAttr("id"); {
	case id.IsNull() || !id.IsKnown():
		return ""
	case id.Type() == cty.Number:
		return id.AsBigFloat().Text('f', 0)
	default:
		return id.AsString()
	}
}

// recall returns the record for a state. One that another provider wrote starts with what the state itself says.
func (r *Resource) recall(state plugin.State) (record, diag.List) {
	found, err := parseRecord(state.Private)
	if err != nil {
		return record{}, diag.Error("Cannot read the state of "+r.describeState(state.Value), err)
	}
	if found != nil && found.ID == idOf(state.Value) {
		return *found, nil
	}
	held := r.Dialect.DecodeState(state.Value, nil)
	memory := converge.Memory{Adopted: true, Inherits: r.Dialect.Model.NamesSource(held)}
	if r.Verbatim != nil {
		memory.Intent = masked(r.Dialect.Model, held.Echoes())
		maps.DeleteFunc(memory.Intent, func(address, _ string) bool { return !r.Verbatim(address) })
	}
	return record{ID: idOf(state.Value), Memory: memory}, nil
}

func (r *Resource) supplied(config cty.Value) cty.Value {
	if r.Supply == nil || config.IsNull() {
		return config
	}
	return r.Supply(config)
}

func (r *Resource) describeState(state cty.Value) string {
	identity, _ := r.identify(state, r.Dialect.DecodeState(state, nil))
	return r.Dialect.Model.Describe(identity)
}

// identify returns what a state says of its object, without secrets.
func (r *Resource) identify(state cty.Value, held *converge.Desired) (converge.Settings, error) {
	settings := held.Settings()
	for address, value := range settings {
		if r.Dialect.Model.Field(address).Secret {
			// The mask in a state means that it does not have the secret.
			if settings[address] = converge.Masked; value == converge.Masked {
				delete(settings, address)
			}
		}
	}
	id := idOf(state)
	if id == "" || r.Dialect.ParseID == nil {
		return settings, nil
	}
	identity, err := r.Dialect.ParseID(id)
	if err != nil {
		return settings, fmt.Errorf("attribute id is %q: %w", id, err)
	}
	for address, value := range identity {
		settings.Set(address, value)
	}
	return settings, nil
}

// last returns what a driver is told when it reads: the previous read or else the state, and the steering.
func (r *Resource) last(state cty.Value, memory converge.Memory) (converge.Settings, error) {
	return r.lastDecoded(state, r.Dialect.DecodeState(state, memory.Observed), memory)
}

func (r *Resource) lastDecoded(state cty.Value, held *converge.Desired, memory converge.Memory) (converge.Settings, error) {
	last := memory.Observed.Clone()
	if memory.Observed == nil {
		var err error
		if last, err = r.identify(state, held); err != nil {
			return last, err
		}
	}
	r.steer(last, r.Dialect.Model.Intent(held), converge.Steering, converge.DestroyTimeout, converge.Stored)
	// An edit of steering alone does not reach public state.
	r.steer(last, memory.Intent, converge.Steering)
	return last, nil
}

// steer copies the values of the fields that have one of the roles.
func (r *Resource) steer(settings, from converge.Settings, roles ...converge.Role) {
	for address, value := range from {
		field := r.Dialect.Model.Field(address)
		for _, role := range roles {
			if field.Role == role && !field.Secret {
				settings.Set(address, value)
			}
		}
	}
}

// Read implements plugin.Resource.
func (r *Resource) Read(ctx context.Context, prior plugin.State) (plugin.State, diag.List) {
	if prior.Value.IsNull() {
		return prior, nil
	}
	known, problems := r.recall(prior)
	if problems.Failed() {
		return prior, problems
	}
	before, held := known.Observed, r.Dialect.DecodeState(prior.Value, known.Observed)
	last, err := r.lastDecoded(prior.Value, held, known.Memory)
	if err == nil {
		known.Observed, err = r.Driver.Read(ctx, last, Refresh)
	}
	switch {
	case errors.Is(err, ErrGone):
		return plugin.State{Value: cty.NullVal(prior.Value.Type())}, nil
	case err != nil:
		return prior, diag.Error("Cannot read "+r.Dialect.Model.Describe(last), err)
	}
	if !maps.Equal(before, known.Observed) {
		held = r.Dialect.DecodeState(prior.Value, known.Observed)
	}
	return stored(r.Dialect.RefreshDecoded(held, known.Memory, known.Importing), known.Memory), nil
}

func stored(state cty.Value, memory converge.Memory) plugin.State {
	maps.DeleteFunc(memory.Observed, func(address, _ string) bool { return strings.HasPrefix(address, converge.Once) })
	return plugin.State{Value: state, Private: record{ID: idOf(state), Memory: memory}.encode()}
}

// Plan implements plugin.Resource.
func (r *Resource) Plan(prior plugin.State, config cty.Value) (plugin.Plan, diag.List) {
	if config = r.supplied(config); config.IsNull() {
		return plugin.Plan{State: plugin.State{Value: config, Private: prior.Private}}, r.cautionDestroy(prior)
	}
	if prior.Value.IsNull() {
		// If this is the second half of a replacement, the private state is the predecessor's and its destruction needs it.
		plan := r.Dialect.Plan(prior.Value, config, converge.Memory{})
		if len(prior.Private) == 0 {
			r.claim(plan.Proposal)
		}
		return plugin.Plan{State: plugin.State{Value: plan.State, Private: prior.Private}}, plan.Diagnostics
	}
	known, problems := r.recall(prior)
	if problems.Failed() {
		return plugin.Plan{State: prior}, problems
	}
	plan := r.Dialect.Plan(prior.Value, config, known.Memory)
	r.claim(plan.Proposal)
	if driver, ok := r.Driver.(Cautious); ok && !plan.Diagnostics.Failed() {
		driver.Caution(plan.Proposal, plan.Replaces())
	}
	private := prior.Private
	if len(plan.Steps) > 0 || plan.Partial {
		known.Inherits, known.Planned = plan.Inherits, planWork(plan.Proposal)
		private = known.encode()
	}
	return plugin.Plan{State: plugin.State{Value: plan.State, Private: private}, Replace: plan.ReplacedBy, Unchanged: plan.Unchanged}, plan.Diagnostics
}

func (r *Resource) claim(p *converge.Proposal) {
	if r.Claim != nil && !p.Diagnostics.Failed() && !p.Replaces() {
		r.Claim(p)
	}
}

// cautionDestroy leaves a state that it cannot read to the apply, which says so.
func (r *Resource) cautionDestroy(prior plugin.State) diag.List {
	driver, ok := r.Driver.(Cautious)
	if !ok || prior.Value.IsNull() {
		return nil
	}
	known, problems := r.recall(prior)
	last, err := r.last(prior.Value, known.Memory)
	if problems.Failed() || err != nil {
		return nil
	}
	p := &converge.Proposal{Model: r.Dialect.Model, Observed: last, Earlier: known.Intent}
	driver.Caution(p, true)
	return p.Diagnostics
}

// MoveFrom implements plugin.Mover. Between dialects a move is an import that needs no id.
func (r *Resource) MoveFrom(sourceType string, version int64, stateJSON, private []byte) (plugin.State, diag.List) {
	source := r.MovesFrom[sourceType]
	if source == nil {
		return plugin.State{}, diag.Error("Cannot move from "+sourceType, errors.New("it describes another kind of object than this type does"))
	}
	value, problems := source.Upgrade(version, stateJSON)
	state := plugin.State{Value: value, Private: private}
	if problems.Failed() || source.Dialect.Root == r.Dialect.Root {
		return state, problems
	}
	known, problems := source.recall(state)
	if problems.Failed() {
		return state, problems
	}
	last, err := source.last(value, known.Memory)
	if err != nil {
		return state, diag.Error("Cannot move "+r.Dialect.Model.Describe(last), err)
	}
	// How one type steers its applies says nothing about the other.
	maps.DeleteFunc(last, func(address, _ string) bool {
		role := r.Dialect.Model.Field(address).Role
		return role != converge.Setting && role != converge.Device
	})
	if infer := r.Dialect.Model.Infer; infer != nil && known.Observed == nil {
		infer(last)
	}
	// The state is filled at once, and with what a copy inherited too, because a plan with -refresh=false has no read.
	moved := r.Dialect.Refresh(cty.ObjectVal(r.blankMembers()), converge.Memory{Observed: last}, true)
	memory := converge.Memory{Observed: last, Inherits: known.Inherits, Adopted: true}
	if known.Observed == nil {
		memory.Observed = nil
	}
	return plugin.State{Value: moved, Private: record{ID: idOf(moved), Memory: memory, Importing: true}.encode()}, nil
}
