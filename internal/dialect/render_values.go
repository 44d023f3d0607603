package dialect

import (
	"cmp"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/model"
)

// spell writes an object's settings as an attribute's value. It returns cty.NilVal to keep what state has.
func spell(schema model.Schema, v *Values, slot model.Key, object model.Object) cty.Value {
	values := make([]string, len(v.Addresses))
	for i, address := range v.in(slot) {
		field, value := schema.Field(address), object.Get(address)
		if v.unset == cty.NilVal {
			value = schema.Effective(address, value, object)
		}
		if values[i] = field.Kind.Canonical(value); field.Secret {
			values[i] = field.Mask(value)
		}
	}
	return v.Spell(values)
}

func (r *renderer) spell(a *Attr, at position) cty.Value {
	return orPrior(spell(r.schema, a.Values(), at.slot, r.object), a, at)
}

func orPrior(value cty.Value, a *Attr, at position) cty.Value {
	if value == cty.NilVal {
		return firstPresent(at.prior, Zero(a.Type))
	}
	return value
}

func (r *renderer) touchOf(addresses []model.Address) (result touch) {
	for _, address := range addresses {
		result = max(result, r.touched[address])
	}
	return result
}

// open reports whether only the server will know one of the addresses.
func (r *renderer) open(addresses []model.Address) bool {
	return slices.ContainsFunc(addresses, func(address model.Address) bool { return r.unknown[address] })
}

// states reports whether the configuration states one of the addresses.
func (r *renderer) states(addresses []model.Address) bool {
	return r.desired != nil && slices.ContainsFunc(addresses, func(address model.Address) bool {
		return r.desired.Wants[address].Stated && !r.desired.sources[address].attr.IsWriteOnly
	})
}

func (r *renderer) absent(addresses []model.Address) bool {
	return !slices.ContainsFunc(addresses, func(address model.Address) bool { return r.object.Get(address) != "" })
}

// isNew reports whether a place is in an object or a device that does not exist yet.
func (r *renderer) isNew(at position) bool {
	return at.isNew && (r.plan.Creating || r.plan.Adds(at.slot))
}

func (r *renderer) output(a *Attr, o *Output, at position) cty.Value {
	addresses := o.in(at.slot)
	switch {
	case r.plan == nil, r.plan.Known.Get(a.Address().In(at.slot)) != "":
		return r.spell(a, at)
	case r.isNew(at) || r.open(addresses):
		return undecided
	case at.isNew || r.touchOf(addresses) == surely:
		return r.spell(a, at)
	}
	return at.prior
}

func (r *renderer) fact(a *Attr, f *FactOutput, at position) cty.Value {
	switch {
	case r.plan == nil, r.plan.Known.Facts[f.Fact] != "":
	case r.isNew(at) || slices.Contains(r.unknownFacts, f.Fact) || r.open(f.Also):
		return undecided
	case !at.isNew && r.touchOf(f.Also) != surely:
		return at.prior
	}
	values := []string{cmp.Or(r.object.Transient[f.Fact], r.object.Facts[f.Fact])}
	for _, address := range f.Also {
		values = append(values, r.schema.Field(address).Kind.Canonical(r.schema.Effective(address, r.object.Get(address), r.object)))
	}
	return orPrior(f.Spell(values), a, at)
}

func (r *renderer) setting(a *Attr, s *Setting, at position) part {
	if s.device != nil {
		switch r.rewritten(s.device, s.device.Slots.fixed) {
		case surely:
			return part{value: at.config, touch: surely}
		case maybe:
			return part{value: undecided, touch: maybe}
		}
	}
	addresses := s.in(at.slot)
	p := part{touch: r.touchOf(addresses)}
	if hidden, hides := r.inherited(a, at, p.touch); hides {
		p.value = hidden
	} else if field := r.schema.Field(addresses[0]); !field.OnServer() {
		p.value = r.stateOnly(s, field.Role, at, p.touch)
	} else if r.leavesNull(a, at) {
		p.value = missing
	} else {
		p.value, p.notable = r.onServer(a, s, addresses, at, p.touch), r.notable(s, addresses)
	}
	return p
}

func (r *renderer) stateOnly(s *Setting, role model.Role, at position, touched touch) cty.Value {
	unrecorded := role == model.CreateOnly || role == model.DestroyTimeout
	switch {
	case r.plan == nil && at.prior.IsNull() && !unrecorded, r.plan != nil && (at.isNew || touched != untouched) && at.config.IsNull():
		if s.IsAlias {
			return missing
		}
		return s.spellDefault()
	case r.plan != nil && (at.isNew && (!unrecorded || r.plan.Creating) || touched != untouched):
		return at.config
	}
	return at.prior
}

func (r *renderer) onServer(a *Attr, s *Setting, addresses []model.Address, at position, touched touch) cty.Value {
	means := func(value cty.Value) bool { return s.means(r.schema, value, at.slot, r.object) }
	// A setting without a step of its own keeps its names: the plan during apply may have no step at all.
	settled := r.plan != nil && touched == untouched && !at.isNew
	inUse := !s.IsAlias || !at.config.IsNull() && !settled || present(at.prior) && !identical(at.prior, a.blank())
	switch {
	case !inUse:
		return at.prior
	case s.completed && (s.isPartial(at.config) || r.plan == nil && s.isPartial(at.prior)):
		return r.completed(a, addresses, at, settled)
	case !at.config.IsWhollyKnown() && (touched != untouched || at.isNew):
		return at.config
	case touched == maybe, r.open(addresses) && (at.config.IsNull() || !r.states(addresses) || r.plan.Partial && !r.plan.Creating):
		return undecided
	case touched == untouched && (means(at.prior) || present(at.prior) && r.delegated(addresses[0])):
		return at.prior
	case present(at.config) && settled && r.states(addresses) && r.plan.Uncertain() && means(at.config):
		// The second plan takes the configuration's value only if it still has a step nearby.
		return undecided
	case present(at.config) && (at.isNew || touched == surely || means(at.config)) && r.states(addresses):
		return at.config
	case at.prior.IsNull() && !at.isNew && touched == untouched && (settled || !r.fill && !a.IsComputed && r.absent(addresses)):
		return at.prior
	case slices.Contains(s.AlsoDefault, "0") && r.absent(addresses):
		// The incumbent takes an omission for 0, and would plan to replace the server's default with that.
		return missing
	case r.plan != nil && s.Defaults != nil && means(s.spellDefault()):
		return s.spellDefault()
	}
	return r.spell(a, at)
}

func (r *renderer) delegated(address model.Address) bool {
	field := r.schema.Field(address)
	return field.Delegated != nil && field.Delegated(r.object)
}

// completed is the full form of a value that is written in part.
func (r *renderer) completed(a *Attr, addresses []model.Address, at position, settled bool) cty.Value {
	switch {
	case r.open(addresses), r.plan != nil && r.plan.Creating:
		return undecided
	case settled:
		return at.prior
	}
	return r.spell(a, at)
}

func (r *renderer) notable(s *Setting, addresses []model.Address) bool {
	for i, address := range addresses {
		field, have := r.schema.Field(address), r.object.Get(address)
		if have != "" && s.Omission(field) != model.ServerChoice && !r.schema.Same(address, s.DefaultAt(i), have, r.object) &&
			!slices.Contains(s.AlsoDefault, field.Kind.Canonical(have)) && (s.IsAlias || !r.aliased(address)) {
			return true
		}
	}
	return false
}

// aliased reports whether state is to show an address under its second name.
func (r *renderer) aliased(address model.Address) bool {
	decoded := cmp.Or(r.desired, r.prior)
	want := decoded.Wants[address]
	return (want.Unknown || want.Stated && want.Value != "" && want.Value != "0") && decoded.sources[address].attr.isAlias()
}
