package converge

import (
	"cmp"
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// renderer writes settings as a state. Refresh and plan share it, so they cannot disagree. It keeps the spelling of
// the prior state, and then of the configuration, wherever the meaning matches.
type renderer struct {
	model    *Model
	settings Settings
	held     *Desired
	// inherits hides what a copy got from its source, unless state shows it already or earlier was stated.
	inherits bool
	earlier  Settings
	// fill gives a value to attributes that are null in the prior state.
	fill bool

	// plan and desired are nil outside a plan.
	plan    *Proposal
	desired *Desired
	steps   map[string]Step

	// placed has the devices that a list shows although neither state nor configuration has them.
	placed map[string]bool
	orders map[*Block][]string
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
	// notable is set if omitting the part would ask for something else than the settings have.
	notable bool
	// mayMove is set when it depends on a value that is not known yet whether a device comes into the part or leaves.
	mayMove bool
}

func (p *part) absorb(child part) {
	p.touch, p.notable = max(p.touch, child.touch), p.notable || child.notable
	p.mayMove = p.mayMove || child.mayMove
}

// sources is one position in the prior state and in the configuration. Either may be null.
type sources struct {
	prior, config cty.Value
	slot          string
	// noDevice is set inside the block of a device that is not there.
	noDevice bool
}

func (s sources) member(name string) sources {
	s.prior, s.config = member(s.prior, name), member(s.config, name)
	return s
}

// Refresh returns the state for what was observed. With fill, attributes that are null in prior get a value too.
func (d *Dialect) Refresh(prior cty.Value, memory Memory, fill bool) cty.Value {
	return d.RefreshDecoded(d.DecodeState(prior, memory.Observed), memory, fill)
}

// RefreshDecoded is Refresh for a prior state that has been decoded against what was observed.
func (d *Dialect) RefreshDecoded(held *Desired, memory Memory, fill bool) cty.Value {
	r := d.renderer(memory.Observed, held)
	r.inherits, r.earlier, r.fill = memory.Inherits, memory.Intent, fill
	return r.body(d.Root, sources{prior: held.source, config: missing}).value
}

// Finish returns a planned state with what was observed in place of its unknown values.
func (d *Dialect) Finish(planned cty.Value, memory Memory) cty.Value {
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

func (d *Dialect) planned(p *Proposal, prior, config cty.Value, held, desired *Desired) cty.Value {
	r := d.renderer(p.Predicted(), held)
	r.plan, r.desired, r.steps = p, desired, make(map[string]Step, len(p.Steps))
	for _, step := range p.Steps {
		r.steps[step.Address] = step
	}
	return r.body(d.Root, sources{prior: prior, config: config}).value
}

func (d *Dialect) renderer(settings Settings, held *Desired) *renderer {
	return &renderer{model: d.Model, settings: settings, held: held, placed: map[string]bool{}, orders: map[*Block][]string{}}
}

func (r *renderer) body(b *Block, at sources) part {
	var whole part
	members := make(map[string]cty.Value, len(b.Attrs)+len(b.Blocks))
	add := func(name string, t cty.Type, p part) {
		if p.value.Type() == cty.DynamicPseudoType {
			if members[name] = cty.NullVal(t); !p.value.IsKnown() {
				members[name] = cty.UnknownVal(t)
			}
		} else {
			members[name] = p.value
		}
		whole.absorb(p)
	}
	for _, a := range b.Attrs {
		if a.Merges != nil {
			members[a.Name] = merged(a, members)
			continue
		}
		add(a.Name, a.Type, r.attr(b, a, at))
	}
	for _, nested := range b.Blocks {
		add(nested.Name, nested.Type(), r.list(nested, at))
	}
	whole.value = cty.ObjectVal(members)
	return whole
}

func (r *renderer) attr(b *Block, a *Attr, in sources) part {
	at := in.member(a.Name)
	isNew := in.prior.IsNull()
	switch {
	case a.IsWriteOnly:
		return part{value: missing}
	case a.namesSlot:
		return part{value: firstPresent(at.prior, at.config, b.Slots.spell(at.slot))}
	case a.numbersSlot:
		return part{value: NumberValue(at.slot[len(Family(at.slot)):])}
	case a.namesClass && at.noDevice:
		return part{value: cty.StringVal(Ignore)}
	case a.namesClass:
		return part{value: cty.StringVal(r.settings[at.slot])}
	case b.Classes != nil && (at.noDevice || !a.IsFor(r.settings[at.slot])):
		return part{value: ofOtherClass(at, isNew)}
	case len(a.Addresses) == 0 && a.IsGate:
		return part{value: cty.BoolVal(!at.noDevice)}
	case len(a.Addresses) == 0 && isNew:
		return part{value: at.config}
	case len(a.Addresses) == 0:
		return part{value: at.prior}
	case at.noDevice && a.ofSlot():
		return part{value: withoutDevice(b, a, in)}
	case a.Entries != nil:
		return r.entries(a, at, isNew)
	}

	if rewritten := r.shorthandRewritten(a); rewritten == surely {
		return part{value: at.config, touch: surely}
	} else if rewritten == maybe {
		return part{value: undecided, touch: maybe}
	}

	p := part{touch: r.touchOf(a, at.slot)}
	hidden, hides := r.inherited(a, at, p.touch)
	switch field := r.model.Field(Resolve(a.Addresses[0], at.slot)); {
	case hides:
		p.value = hidden
	case a.IsOutput:
		p.value, p.touch = r.output(a, at, p.touch, isNew)
	case field.inState():
		p.value = r.stateOnly(a, field, at, p.touch, isNew)
	default:
		p.value, p.notable = r.setting(a, at, p.touch, isNew), r.notable(a, at.slot)
	}
	if !p.value.IsWhollyKnown() {
		p.touch = max(p.touch, maybe)
	}
	return p
}

func firstPresent(values ...cty.Value) cty.Value {
	return values[slices.IndexFunc(values, present)]
}

// withoutDevice is the value of an attribute of a device that is not there: whatever a switched-off block says.
func withoutDevice(b *Block, a *Attr, in sources) cty.Value {
	at := in.member(a.Name)
	switch {
	case b.switchedOff(in.prior):
		return at.prior
	case !at.config.IsNull():
		return at.config
	}
	return a.blank()
}

func (r *renderer) touchOf(a *Attr, slot string) touch {
	result := untouched
	for _, pattern := range a.Addresses {
		result = max(result, r.touchAt(Resolve(pattern, slot)))
	}
	return result
}

func (r *renderer) touchAt(address string) touch {
	switch step, ok := r.steps[address]; {
	case !ok:
		return untouched
	case step.Unknown:
		return maybe
	}
	return surely
}

// open reports whether only the server will know one of the attribute's addresses.
func (r *renderer) open(a *Attr, slot string) bool {
	return r.plan != nil && slices.ContainsFunc(a.Addresses, func(pattern string) bool {
		address := Resolve(pattern, slot)
		return r.plan.unknown[address] || r.steps[address].Unknown
	})
}

// spell writes the settings as the attribute's value.
func (r *renderer) spell(a *Attr, at sources) cty.Value {
	values := make([]string, len(a.Addresses))
	for i, pattern := range a.Addresses {
		address := Resolve(pattern, at.slot)
		field, value := r.model.Field(address), r.settings[address]
		if a.unset == cty.NilVal {
			value = r.model.Effective(address, value, r.settings)
		}
		if values[i] = field.Kind.Canonical(value); field.Secret && value != "" {
			values[i] = Masked
		}
	}
	if value := a.Spell(values); value != cty.NilVal {
		return value
	}
	return firstPresent(at.prior, Zero(a.Type))
}

func (r *renderer) output(a *Attr, at sources, touched touch, isNew bool) (cty.Value, touch) {
	switch {
	case r.plan == nil, r.plan.foreseen[Resolve(a.Addresses[0], at.slot)] != "":
		return r.spell(a, at), untouched
	case isNew && (r.plan.Creating || r.plan.adds(at.slot)) || r.open(a, at.slot):
		return undecided, untouched
	case isNew || touched == surely:
		return r.spell(a, at), untouched
	}
	return at.prior, untouched
}

func (r *renderer) stateOnly(a *Attr, field *Field, at sources, touched touch, isNew bool) cty.Value {
	unrecorded := field.Role == Origin || field.Role == DestroyTimeout
	switch {
	case r.plan == nil && at.prior.IsNull() && !unrecorded, r.plan != nil && (isNew || touched != untouched) && at.config.IsNull():
		if a.IsAlias {
			return missing
		}
		return a.Spell(a.defaults())
	case r.plan != nil && (isNew && (!unrecorded || r.plan.Creating) || touched != untouched):
		return at.config
	}
	return at.prior
}

func (a *Attr) defaults() []string {
	values := make([]string, len(a.Addresses))
	copy(values, a.Defaults)
	return values
}

func (r *renderer) setting(a *Attr, at sources, touched touch, isNew bool) cty.Value {
	means := func(value cty.Value) bool { return r.model.means(a, value, at.slot, r.settings) }
	// A setting without a step of its own keeps its names: the plan during apply may have no step at all.
	settled := r.plan != nil && touched == untouched && !isNew
	inUse := !a.IsAlias || !at.config.IsNull() && !settled || present(at.prior) && !identical(at.prior, a.blank())
	switch {
	case !inUse:
		return at.prior
	case a.completed && (a.isPartial(at.config) || r.plan == nil && a.isPartial(at.prior)):
		return r.completed(a, at, settled)
	case !at.config.IsWhollyKnown() && (touched != untouched || isNew):
		return at.config
	case touched == maybe, r.open(a, at.slot) && (at.config.IsNull() || !r.states(a, at.slot) || r.plan.Partial && !r.plan.Creating):
		return undecided
	case means(at.prior) && touched == untouched:
		return at.prior
	case present(at.config) && !isNew && touched == untouched && r.states(a, at.slot) && r.plan.uncertain() && means(at.config):
		// The second plan takes the configuration's value only if it still has a step nearby.
		return undecided
	case present(at.config) && (isNew || touched == surely || means(at.config)) && r.states(a, at.slot):
		return at.config
	case at.prior.IsNull() && !isNew && touched == untouched && (settled || !r.fill && !a.IsComputed && r.absent(a, at.slot)):
		return at.prior
	case slices.Contains(a.Tolerated, "0") && r.absent(a, at.slot):
		// The incumbent takes an omission for 0, and would plan to replace the server's default with that.
		return missing
	case r.plan != nil && a.Defaults != nil && means(a.Spell(a.defaults())):
		return a.Spell(a.defaults())
	}
	return r.spell(a, at)
}

// completed is the full form of a value that is written in part.
func (r *renderer) completed(a *Attr, at sources, settled bool) cty.Value {
	switch {
	case r.open(a, at.slot), r.plan != nil && r.plan.Creating:
		return undecided
	case settled:
		return at.prior
	}
	return r.spell(a, at)
}

// states reports whether the configuration states one of the attribute's addresses.
func (r *renderer) states(a *Attr, slot string) bool {
	return r.desired != nil && slices.ContainsFunc(a.Addresses, func(pattern string) bool {
		want := r.desired.Wants[Resolve(pattern, slot)]
		return want.Stated && (want.attr == nil || !want.attr.IsWriteOnly)
	})
}

func (r *renderer) absent(a *Attr, slot string) bool {
	return !slices.ContainsFunc(a.Addresses, func(pattern string) bool { return r.settings[Resolve(pattern, slot)] != "" })
}

func (r *renderer) notable(a *Attr, slot string) bool {
	for i, pattern := range a.Addresses {
		address := Resolve(pattern, slot)
		field, have := r.model.Field(address), r.settings[address]
		if have != "" && !field.Chosen && !r.model.Same(address, a.DefaultAt(i), have, r.settings) &&
			!slices.Contains(a.Tolerated, field.Kind.Canonical(have)) && (a.IsAlias || !r.aliased(address)) {
			return true
		}
	}
	return false
}

// aliased reports whether state is to show an address under its second name.
func (r *renderer) aliased(address string) bool {
	want := cmp.Or(r.desired, r.held).Wants[address]
	return want.attr != nil && want.attr.IsAlias && (want.Unknown || want.Stated && want.Value != "" && want.Value != "0")
}
