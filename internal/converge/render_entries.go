package converge

import (
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// entries renders a map attribute, whose entries are owned one by one like the blocks of a list.
func (r *renderer) entries(a *Attr, at sources, isNew bool) part {
	key := a.Addresses[0]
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
			undecidedKeys = undecidedKeys || touched == maybe && !isNew && (!inPrior || !at.prior.HasIndex(cty.StringVal(name)).True())
			result[name], done[address], p.touch = entry, true, max(p.touch, touched)
		}
	})
	each(at.prior, func(name, address string, entry cty.Value) {
		have := r.settings[address]
		done[address], p.touch = true, max(p.touch, r.touchAt(address))
		if present(entry) && r.model.Same(address, entry.AsString(), have, r.settings) || entry.IsNull() && have == "" {
			result[name] = entry
		} else if have != "" {
			result[name] = cty.StringVal(have)
		}
	})
	for option, value := range r.settings.Options(key) {
		address := key + "." + option
		if _, err := a.Entries.Option(option); err == nil && !done[address] && r.plan == nil && r.visible(address) {
			result[option] = cty.StringVal(value)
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
