package dialect

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/model"
)

// Draft is one block of a configuration that is being generated from a state.
type Draft struct {
	Block *Block
	// Nested has the drafts of each of Block.Blocks.
	Nested [][]*Draft

	values []*draftValue
	// ignored is set on a block that ignore_changes stands in for.
	ignored bool
}

// draftValue is an attribute that a configuration could state, or one entry of a map attribute.
type draftValue struct {
	attr      *Attr
	key       string
	value     cty.Value
	path      cty.Path
	addresses []model.Address
	// written puts the value in the configuration. ignored has ignore_changes supply it.
	written, ignored bool
	// whyDropped says why the value cannot be written.
	whyDropped string
	// input, if it is not nil, is written in the value's place.
	input *Input
}

// given returns what the configuration has for the value. With ignored, ignore_changes has had its effect.
func (v *draftValue) given(ignored bool) (_ cty.Value, ok bool) {
	switch {
	case v.input == nil || v.ignored && ignored:
		return v.value, v.written || v.ignored && ignored
	case v.input.Secret:
		return cty.NullVal(v.value.Type()), true
	}
	return v.attr.Codec().Spell([]string{v.input.Value}), true
}

// drafter lays out a state as drafts in which only what every configuration needs is written.
type drafter struct {
	*renderer
	values []*draftValue
	// covered has the addresses that the dialect has a word for, and KEY.* for each of its maps.
	covered      map[model.Address]bool
	coveredSlots map[model.Key]bool
	style        Style
}

// leavesOut reports whether a path is that of a member for which other types are written.
func (x *drafter) leavesOut(path cty.Path) bool {
	return slices.ContainsFunc(x.style.LeftToOthers, func(name string) bool { return path.HasPrefix(cty.GetAttrPath(name)) })
}

func (x *drafter) body(b *Block, object cty.Value, slot model.Key, path cty.Path) *Draft {
	draft, off := &Draft{Block: b}, b.switchedOff(object)
	if b.Class != "" {
		x.coveredSlots[slot] = true
	}
	for _, a := range b.Attrs {
		var addresses []model.Address
		if values := a.Values(); values != nil {
			addresses = values.in(slot)
		}
		for _, address := range addresses {
			x.covered[address] = true
		}
		if a.IsOutput() || a.IsSupplied() || a.IsWriteOnly || a.hasNoEffect() || a.IsDeprecated && a.isAlias() || x.leavesOut(path.GetAttr(a.Name)) {
			continue
		}
		v := &draftValue{attr: a, value: member(object, a.Name), path: path.GetAttr(a.Name), addresses: addresses}
		if a.Entries() != nil {
			draft.values = append(draft.values, x.entriesOf(v, a.Address().In(slot).Key())...)
			continue
		}
		if i := slices.IndexFunc(x.style.Inputs, func(input Input) bool { return slices.Contains(addresses, input.Address) }); i >= 0 {
			// A later value of a variable is for the next creation, and no reason for one.
			v.input, v.ignored = &x.style.Inputs[i], x.style.Inputs[i].Variable != ""
		}
		switch {
		case !v.value.IsNull():
		case v.input != nil:
			v.value = cty.NullVal(a.Type)
		case a.IsRequired:
			v.value = a.blank()
		case a.isAlias() && !x.absent(addresses):
			v.value = x.spell(a, position{prior: v.value, slot: slot})
		default:
			continue
		}
		v.written = a.IsRequired || a.NamesSlot() || a.enablesDevice() && (off || a.offByDefault())
		draft.values = append(draft.values, v)
	}
	x.values = append(x.values, draft.values...)
	for _, nested := range b.Blocks {
		var drafts []*Draft
		l := x.layoutOf(nested, x.prior, member(object, nested.Name), slot)
		for i, inner := range l.slots {
			drafts = append(drafts, x.body(nested, l.elements[i], inner, nested.elementPath(path.GetAttr(nested.Name), l.elements, i)))
		}
		if x.leavesOut(path.GetAttr(nested.Name)) {
			drafts = nil
		}
		draft.Nested = append(draft.Nested, drafts)
	}
	return draft
}

func (x *drafter) entriesOf(whole *draftValue, of model.Key) (values []*draftValue) {
	x.covered[of.At("*")] = true
	if !present(whole.value) {
		return nil
	}
	entries := whole.value.AsValueMap()
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if option, err := whole.attr.Entries().Option(key); err == nil && present(entries[key]) {
			values = append(values, &draftValue{
				attr: whole.attr, key: key, value: entries[key], path: whole.path.IndexString(key), addresses: []model.Address{of.At(option)},
			})
		}
	}
	return values
}

// Stated is an attribute with the value that a configuration gives it.
type Stated struct {
	Attr  *Attr
	Value cty.Value
	// Inputs has what stands for the value under the key "", or for the entries of a map under theirs.
	Inputs map[string]*Input
}

// Attributes returns what the block states, in the dialect's order.
func (d *Draft) Attributes() []Stated { return d.attributes(false) }

// attributes with ignored is what the provider gets from the CLI once ignore_changes has had its effect.
func (d *Draft) attributes(ignored bool) (stated []Stated) {
	var entries map[string]cty.Value
	for _, v := range d.values {
		value, given := v.given(ignored)
		if !given {
			continue
		}
		if len(stated) == 0 || stated[len(stated)-1].Attr != v.attr {
			stated, entries = append(stated, Stated{Attr: v.attr}), nil
		}
		last := &stated[len(stated)-1]
		if last.Value = value; v.attr.Entries() != nil {
			entries = with(entries, v.key, value)
			last.Value = cty.MapVal(entries)
		}
		if v.input != nil {
			last.Inputs = with(last.Inputs, v.key, v.input)
		}
	}
	return stated
}

func with[V any](entries map[string]V, key string, value V) map[string]V {
	if entries == nil {
		return map[string]V{key: value}
	}
	entries[key] = value
	return entries
}

// Blocks returns the blocks that the configuration has of the i-th nested type. One that says nothing stays if it is
// a device, or holds the place of a later one.
func (d *Draft) Blocks(i int) []*Draft {
	drafts := d.Nested[i]
	for len(drafts) > 0 && !drafts[len(drafts)-1].needed() {
		drafts = drafts[:len(drafts)-1]
	}
	return drafts
}

func (d *Draft) needed() bool {
	if d.ignored {
		return false
	}
	// A required attribute alone is no reason for a block that only gathers settings.
	says := func(v *draftValue) bool {
		return v.ignored || v.input != nil || v.written && !identical(v.value, v.attr.blank()) || v.written && !v.attr.IsRequired
	}
	return d.Block.Class != "" || d.Block.Min > 0 || slices.ContainsFunc(d.values, says) ||
		slices.ContainsFunc(slices.Concat(d.Nested...), (*Draft).needed)
}

// Value returns the block as the CLI would decode it.
func (d *Draft) Value() cty.Value { return d.value(false) }

func (d *Draft) value(ignored bool) cty.Value {
	members := make(map[string]cty.Value, len(d.Block.Attrs)+len(d.Block.Blocks))
	for _, a := range d.Block.Attrs {
		if members[a.Name] = cty.NullVal(a.Type); a.Form != nil {
			members[a.Name] = a.Form.Collect(nil)
		}
	}
	for _, stated := range d.attributes(ignored) {
		members[stated.Attr.Name] = stated.Value
	}
	for i, nested := range d.Block.Blocks {
		var elements []cty.Value
		for _, inner := range d.Blocks(i) {
			elements = append(elements, inner.value(ignored))
		}
		if members[nested.Name] = nested.Collect(elements); nested.Shape == ObjectList && elements == nil {
			members[nested.Name] = cty.NullVal(nested.Type())
		}
	}
	return cty.ObjectVal(members)
}
