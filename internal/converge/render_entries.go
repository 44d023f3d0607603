package converge

import (
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// entries renders a map attribute, whose entries are owned one by one like the blocks of a list.
func (r *renderer) entries(a *Attr, at sources, isNew bool) part {
	key := Resolve(a.Addresses[0], at.slot)
	if r.plan != nil && slices.Contains(r.desired.openMaps, key) {
		return part{value: undecided, touch: maybe}
	}
	var p part
	result, done := map[string]cty.Value{}, map[string]bool{}
	each := func(value cty.Value, visit func(name, address string, entry cty.Value)) {
		if !present(value) {
			return
		}
		for name, entry := range value.AsValueMap() {
			if option, err := a.Entries.Option(name); err == nil && !done[key+"."+option] {
				visit(name, key+"."+option, entry)
			}
		}
	}
	undecidedKeys := false
	each(at.config, func(name, address string, entry cty.Value) {
		if touched := r.touchAt(address); touched != untouched || isNew {
			_, inPrior := r.held.Wants[address]
			undecidedKeys = undecidedKeys || touched == maybe && !isNew && (!inPrior || !present(at.prior) || !at.prior.HasIndex(cty.StringVal(name)).True())
			result[name], done[address], p.touch = entry, true, max(p.touch, touched)
		}
	})
	each(at.prior, func(name, address string, entry cty.Value) {
		have := r.settings[address]
		done[address], p.touch = true, max(p.touch, r.touchAt(address))
		switch {
		case r.touchAt(address) != untouched:
			// The entry goes, or another attribute now states it.
		case entry.IsNull() && have == "",
			present(entry) && (r.model.Same(address, entry.AsString(), have, r.settings) || have == Masked && r.model.Field(address).Secret):
			result[name] = entry
		case have != "":
			result[name] = r.entry(address)
		}
	})
	imported := r.fill && at.prior.IsNull() && !isNew
	for option := range r.settings.Options(key) {
		if a.Entries.Shared && !imported || a.Entries.Hidden != nil && a.Entries.Hidden(option) {
			continue
		}
		address := key + "." + option
		if _, err := a.Entries.Option(option); err == nil && !done[address] && r.plan == nil && r.visible(address) {
			result[option] = r.entry(address)
		}
	}
	switch p.notable = len(result) > 0; {
	case undecidedKeys:
		p.value = undecided
	case p.notable:
		p.value = cty.MapVal(result)
	case at.prior.IsNull() && !isNew && !r.fill:
		p.value = at.prior
	default:
		p.value = Zero(a.Type)
	}
	return p
}

func (r *renderer) entry(address string) cty.Value {
	if r.model.Field(address).Secret {
		return cty.StringVal(Masked)
	}
	return cty.StringVal(r.settings[address])
}

func merged(a *Attr, members map[string]cty.Value) cty.Value {
	union := map[string]cty.Value{}
	for _, name := range a.Merges {
		switch value := members[name]; {
		case !value.IsKnown():
			return cty.UnknownVal(a.Type)
		case !value.IsNull():
			for key, entry := range value.AsValueMap() {
				union[key] = entry
			}
		}
	}
	if len(union) == 0 {
		return Zero(a.Type)
	}
	return cty.MapVal(union)
}
