package dialect

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/model"
)

// renderer writes an object as a state. Refresh and plan share it, so they cannot disagree. It keeps the spelling of
// the prior state, and then of the configuration, wherever the meaning matches.
type renderer struct {
	schema model.Schema
	object model.Object
	prior  *Decoded
	// cloned hides what a clone got from its source, unless state shows it already or lastApplied has it.
	cloned      bool
	lastApplied model.Object
	// fill gives a value to attributes that are null in the prior state.
	fill bool
	// onlyStated is that of the dialect.
	onlyStated bool

	// plan and desired are nil outside a plan.
	plan    *converge.Plan
	desired *Decoded
	// touched has the settings that have a step, moved the slots that have one, and unknown what only the server will know.
	touched      map[model.Address]touch
	moved        map[model.Key]converge.DeviceStep
	unknown      map[model.Address]bool
	unknownFacts []model.Fact

	// placed has the devices that a list shows although neither state nor configuration has them.
	placed model.Devices
	orders map[*Block][]model.Key
}

// touch says how surely the plan changes a part of the state.
type touch int

const (
	untouched touch = iota
	// maybe depends on a value that is not known yet.
	maybe
	surely
)

// part is a rendered value with what its parent needs to know of it.
type part struct {
	value cty.Value
	touch touch
	// notable is set if omitting the part would ask for something else than the object has.
	notable bool
	// mayMove is set when it depends on a value that is not known yet whether a device comes into the part or leaves.
	mayMove bool
}

// position is one place in the prior state and in the configuration. Either may be null.
type position struct {
	prior, config cty.Value
	slot          model.Key
	// noDevice is set inside the block of a device that is not there.
	noDevice bool
	// isNew is set if the prior state lacks the block around the place.
	isNew bool
}

func (p position) member(name string) position {
	p.prior, p.config, p.isNew = member(p.prior, name), member(p.config, name), p.prior.IsNull()
	return p
}

// written is the value of an attribute that says nothing to the model.
func (p position) written() cty.Value {
	if p.isNew {
		return p.config
	}
	return p.prior
}

// Refresh returns the state for what was observed. With fill, attributes that are null in prior get a value too.
func (d *Dialect) Refresh(prior cty.Value, memory converge.Memory, fill bool) cty.Value {
	return d.RefreshDecoded(d.DecodeState(prior, memory.Observed), memory, fill)
}

// RefreshDecoded is Refresh for a prior state that has been decoded against what was observed.
func (d *Dialect) RefreshDecoded(prior *Decoded, memory converge.Memory, fill bool) cty.Value {
	r := d.renderer(memory.Observed, prior)
	r.cloned, r.lastApplied, r.fill = memory.Cloned, memory.LastApplied, fill
	return r.body(d.Root, position{prior: prior.value, config: missing}).value
}

// Finish returns a planned state with what was observed in place of its unknown values.
func (d *Dialect) Finish(planned cty.Value, memory converge.Memory) cty.Value {
	if planned.IsWhollyKnown() {
		return planned
	}
	return fillUnknown(planned, d.Refresh(cty.UnknownAsNull(planned), memory, true))
}

func fillUnknown(planned, actual cty.Value) cty.Value {
	t := planned.Type()
	switch {
	case planned.IsWhollyKnown():
		return planned
	case actual.IsNull():
		return cty.UnknownAsNull(planned)
	case planned.IsKnown() && t.IsObjectType():
		members := planned.AsValueMap()
		for name, value := range members {
			members[name] = fillUnknown(value, actual.GetAttr(name))
		}
		return cty.ObjectVal(members)
	case planned.IsKnown() && t.IsMapType() && t.ElementType().IsObjectType():
		entries, found := planned.AsValueMap(), actual.AsValueMap()
		for key, value := range entries {
			if other, ok := found[key]; ok {
				value = fillUnknown(value, other)
			}
			entries[key] = cty.UnknownAsNull(value)
		}
		return cty.MapVal(entries)
	case planned.IsKnown() && t.IsListType():
		elements, found := planned.AsValueSlice(), actual.AsValueSlice()
		for i := range elements {
			if i < len(found) {
				elements[i] = fillUnknown(elements[i], found[i])
			}
			elements[i] = cty.UnknownAsNull(elements[i])
		}
		return cty.ListVal(elements)
	}
	return actual
}

// render returns the state that a plan leads to.
func (d *Dialect) render(p *converge.Plan, desired, prior *Decoded) cty.Value {
	r := d.renderer(p.Predicted(), prior)
	r.plan, r.desired, r.touched, r.moved = p, desired, map[model.Address]touch{}, map[model.Key]converge.DeviceStep{}
	r.unknown, r.unknownFacts = p.Unknowns()
	for _, step := range p.Steps.Settings {
		if r.touched[step.Address] = surely; step.Unknown {
			r.touched[step.Address] = maybe
		}
	}
	for _, step := range p.Steps.Devices {
		r.moved[step.Slot] = step
	}
	return r.body(d.Root, position{prior: prior.value, config: desired.value}).value
}

func (d *Dialect) renderer(object model.Object, prior *Decoded) *renderer {
	return &renderer{schema: d.Model.Schema, object: object, prior: prior, onlyStated: d.OnlyStated, placed: model.Devices{}, orders: map[*Block][]model.Key{}}
}

func (r *renderer) body(b *Block, at position) part {
	var whole part
	members := make(map[string]cty.Value, len(b.Attrs)+len(b.Blocks))
	add := func(name string, t cty.Type, p part) {
		switch {
		case p.value.Type() != cty.DynamicPseudoType:
			members[name] = p.value
		case p.value.IsKnown():
			members[name] = cty.NullVal(t)
		default:
			members[name] = cty.UnknownVal(t)
		}
		whole.touch, whole.notable, whole.mayMove = max(whole.touch, p.touch), whole.notable || p.notable, whole.mayMove || p.mayMove
	}
	for _, a := range b.Attrs {
		if names, ok := a.Binding.(union); ok {
			members[a.Name] = merged(names, members)
		} else {
			add(a.Name, a.Type, r.attr(b, a, at))
		}
	}
	for _, nested := range b.Blocks {
		add(nested.Name, nested.Type(), r.list(nested, at.member(nested.Name)))
	}
	whole.value = cty.ObjectVal(members)
	return whole
}

func (r *renderer) attr(b *Block, a *Attr, in position) (p part) {
	at, class := in.member(a.Name), r.object.Devices[in.slot]
	switch a.Binding.(type) {
	case slotName:
		return part{value: firstPresent(at.prior, at.config, b.Slots.spell(at.slot))}
	case slotNumber:
		return part{value: NumberValue(at.slot.Suffix())}
	case className:
		if at.noDevice {
			class = Ignore
		}
		return part{value: cty.StringVal(string(class))}
	}
	switch {
	case a.IsWriteOnly:
		return part{value: missing}
	case b.Classes != nil && (at.noDevice || !a.IsFor(class)):
		return part{value: at.written()}
	case at.noDevice && a.Address().Relative():
		return part{value: withoutDevice(b, a, in)}
	}
	switch binding := a.Binding.(type) {
	case enabled:
		return part{value: cty.BoolVal(!at.noDevice)}
	case vacates:
		return r.vacated(at)
	case *Entries:
		return r.entries(binding, at)
	case *Setting:
		p = r.setting(a, binding, at)
	case *Output:
		p.value = r.output(a, binding, at)
	case *FactOutput:
		p.value = r.fact(a, binding, at)
	default:
		return part{value: at.written()}
	}
	if !p.value.IsWhollyKnown() {
		p.touch = max(p.touch, maybe)
	}
	return p
}

func firstPresent(values ...cty.Value) cty.Value {
	return values[slices.IndexFunc(values, func(value cty.Value) bool { return value != cty.NilVal && present(value) })]
}

// withoutDevice is the value of an attribute of a device that is not there: whatever a switched-off block says.
func withoutDevice(b *Block, a *Attr, in position) cty.Value {
	at := in.member(a.Name)
	switch {
	case b.switchedOff(in.prior):
		return at.prior
	case !at.config.IsNull():
		return at.config
	}
	return a.blank()
}
