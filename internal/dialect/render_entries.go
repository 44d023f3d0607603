package dialect

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/model"
)

// entries renders a map attribute, whose entries are owned one by one like the blocks of a list.
func (r *renderer) entries(e *Entries, at position) part {
	key := e.Key.Own().In(at.slot).Key()
	if r.plan != nil && slices.Contains(r.desired.unknownMaps, key) {
		return part{value: undecided, touch: maybe}
	}
	var p part
	result, done := map[string]cty.Value{}, map[model.Address]bool{}
	each := func(value cty.Value, visit func(name string, address model.Address, entry cty.Value)) {
		if !present(value) {
			return
		}
		for name, entry := range value.AsValueMap() {
			if option, err := e.Option(name); err == nil && !done[key.At(option)] {
				visit(name, key.At(option), entry)
			}
		}
	}
	observed := func(address model.Address) cty.Value {
		return cty.StringVal(r.schema.Field(address).Mask(r.object.Get(address)))
	}
	undecidedKeys := false
	each(at.config, func(name string, address model.Address, entry cty.Value) {
		if touched := r.touched[address]; touched != untouched || at.isNew {
			_, inPrior := r.prior.Wants[address]
			undecidedKeys = undecidedKeys || touched == maybe && !at.isNew && (!inPrior || !present(at.prior) || !at.prior.HasIndex(cty.StringVal(name)).True())
			result[name], done[address], p.touch = entry, true, max(p.touch, touched)
		}
	})
	each(at.prior, func(name string, address model.Address, entry cty.Value) {
		have := r.object.Get(address)
		done[address], p.touch = true, max(p.touch, r.touched[address])
		switch {
		case r.touched[address] != untouched:
			// The entry goes, or another attribute now states it.
		case entry.IsNull() && have == "",
			present(entry) && (r.schema.Same(address, entry.AsString(), have, r.object) || have == model.Masked && r.schema.Field(address).Secret):
			result[name] = entry
		case have != "":
			result[name] = observed(address)
		}
	})
	if imported := r.fill && at.prior.IsNull() && !at.isNew; r.plan == nil && (!e.Shared || imported) {
		for option := range r.object.Options(key) {
			_, statedEarlier := r.lastApplied.Settings[key.At(option)]
			if _, err := e.Option(option); err == nil && !done[key.At(option)] && (!r.cloned || statedEarlier) && (e.Hidden == nil || !e.Hidden(option)) {
				result[option] = observed(key.At(option))
			}
		}
	}
	switch p.notable = len(result) > 0; {
	case undecidedKeys:
		p.value = undecided
	case !p.notable && at.prior.IsNull() && !at.isNew && !r.fill:
		p.value = at.prior
	case !p.notable && e.NullIfEmpty && at.config.IsNull() && (r.plan != nil || !at.prior.RawEquals(mapOf(nil))):
		p.value = missing
	default:
		p.value = mapOf(result)
	}
	return p
}

func merged(names []string, members map[string]cty.Value) cty.Value {
	all := map[string]cty.Value{}
	for _, name := range names {
		if value := members[name]; !value.IsKnown() {
			return cty.UnknownVal(value.Type())
		} else if !value.IsNull() {
			maps.Copy(all, value.AsValueMap())
		}
	}
	return mapOf(all)
}
