package dialect

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/model"
)

// Slots ties each block of a list to the server's identity for the thing it describes.
type Slots struct {
	// Holds reports whether the list can describe that slot.
	Holds func(slot model.Key) bool
	// Examples are slots that it holds, at least one, for descriptions and the field walk.
	Examples []model.Key

	// A keyed list names the slot in an attribute.
	key      string
	fallback model.Key
	parse    func(cty.Value) (model.Key, error)
	spell    func(slot model.Key) cty.Value

	// Other lists take numbered slots of one family: by position, by position in another list, or by matching.
	family   model.Family
	sequence bool
	follows  *Block
	matchBy  [][]string
	similar  *similarity
	// fixed is the slot of a block that has only one.
	fixed model.Key
}

// At is for a block that always describes the same slot.
func At(slot model.Key) *Slots {
	return &Slots{fixed: slot, Examples: []model.Key{slot}, Holds: func(other model.Key) bool { return other == slot }}
}

// Keyed is for blocks that name their slot in a string attribute. One that names none takes the fallback.
func Keyed(attribute string, fallback model.Key, families model.Families) *Slots {
	slots := KeyedBy(attribute, families.Holds, func(value cty.Value) (model.Key, error) {
		slot := model.Key(strings.ToLower(strings.TrimSpace(value.AsString())))
		if slot != "" && !families.Holds(slot) {
			return "", fmt.Errorf("%q is not a slot: the slots are %s", value.AsString(), families)
		}
		return slot, nil
	}, SpellSlot)
	for _, family := range slices.Sorted(maps.Keys(families)) {
		slots.Examples = append(slots.Examples, family.Nth(0))
	}
	slots.fallback = fallback
	return slots
}

// KeyedBy is Keyed with its own conversion between the attribute and the slot.
func KeyedBy(attribute string, holds func(slot model.Key) bool, parse func(cty.Value) (model.Key, error), spell func(slot model.Key) cty.Value, examples ...model.Key) *Slots {
	return &Slots{Holds: holds, Examples: examples, key: attribute, parse: parse, spell: spell}
}

// SpellSlot is the spelling of a slot that goes by its own name.
func SpellSlot(slot model.Key) cty.Value { return cty.StringVal(string(slot)) }

// Or names the slot of a keyed block that names none.
func (s *Slots) Or(fallback model.Key) *Slots { s.fallback = fallback; return s }

// Positional is for a dialect in which the n-th block is slot n. State fills a gap with a switched-off block.
func Positional(family model.Family, count int) *Slots {
	return &Slots{Holds: model.Families{family: count}.Holds, Examples: []model.Key{family.Nth(0)}, family: family, sequence: true}
}

// Following is for blocks that add to the block at the same position in an earlier top-level list.
func Following(leader *Block) *Slots {
	return &Slots{Holds: leader.Slots.Holds, Examples: leader.Slots.Examples, family: leader.Slots.family, sequence: true, follows: leader}
}

// Matched is for blocks that do not name their slot. A block takes the first free device that agrees with it on all
// the attributes of one group, trying the groups in order. A block that is left over takes an empty slot, unless it is
// an edit of a device that the configuration no longer describes.
func Matched(family model.Family, count int, groups ...[]string) *Slots {
	return &Slots{Holds: model.Families{family: count}.Holds, Examples: []model.Key{family.Nth(0)}, family: family, matchBy: groups}
}

// layout is the slot of each block of a list. It is not decided while an unknown value could alter it.
type layout struct {
	slots     []model.Key
	elements  []cty.Value
	undecided bool
}

func (l layout) element(slot model.Key) (cty.Value, bool) {
	if i := slices.Index(l.slots, slot); i >= 0 {
		return l.elements[i], true
	}
	return missing, false
}

// nth returns the slot at a position of a sequence that starts with leading.
func (s *Slots) nth(leading []model.Key, position int) model.Key {
	if position < len(leading) {
		return leading[position]
	}
	position -= len(leading)
	for number := 0; ; number++ {
		if slot := s.family.Nth(number); !slices.Contains(leading, slot) {
			if position == 0 {
				return slot
			}
			position--
		}
	}
}

// lay assigns slots to the blocks of one list.
func (d *decoder) lay(b *Block, at place, value cty.Value, path cty.Path) layout {
	l := layout{elements: b.Elements(value), undecided: !value.IsKnown()}
	s := b.Slots
	leader := d.layouts[place{s.follows, ""}]
	l.undecided = l.undecided || leader.undecided || slices.ContainsFunc(l.elements, b.presenceUnknown) || b.standsForUnknown(l.elements)
	for i, element := range l.elements {
		switch {
		case l.undecided:
		case s.fixed != "":
			l.slots = append(l.slots, s.fixed)
		case s.sequence:
			l.slots = append(l.slots, s.nth(leader.slots, i))
		case s.key != "":
			name := member(element, s.key)
			l.undecided = !name.IsKnown()
			where := b.elementPath(path, l.elements, i)
			if b.Shape != NestedMap {
				where = where.GetAttr(s.key)
			}
			l.slots = append(l.slots, d.namedSlot(s, name, where))
		}
	}
	if s.matchBy != nil && !l.undecided {
		l.slots, l.undecided = d.match(b, at, l.elements)
	}
	if s.similar != nil && !l.undecided {
		l.slots, l.undecided = d.matchSimilar(b, at, l.elements)
	}
	if l.undecided {
		return layout{undecided: true}
	}
	return l
}

// standsForUnknown recognises what the CLI sends for an ObjectList that is written as a dynamic block over an unknown
// collection: one block in which everything that is stated is unknown.
func (b *Block) standsForUnknown(elements []cty.Value) bool {
	return b.Shape == ObjectList && len(elements) == 1 && !elements[0].IsWhollyKnown() &&
		!slices.ContainsFunc(b.Attrs, func(a *Attr) bool { return present(member(elements[0], a.Name)) })
}

// presenceUnknown reports whether it is not known yet if the block describes a device. An unknown name counts as one.
func (b *Block) presenceUnknown(element cty.Value) bool {
	return !element.IsKnown() || b.Classes != nil && b.classOf(element) == "" || slices.ContainsFunc(b.Attrs, func(a *Attr) bool {
		return a.enablesDevice() && a.Type == cty.Bool && !member(element, a.Name).IsKnown()
	})
}

func (d *decoder) namedSlot(s *Slots, name cty.Value, path cty.Path) model.Key {
	var slot model.Key
	var err error
	if present(name) {
		slot, err = s.parse(name)
	}
	if slot == "" && err == nil && name.IsKnown() {
		if slot = s.fallback; slot == "" {
			err = errors.New("must name a slot")
		}
	}
	if err != nil {
		d.invalid(path, err)
	}
	return slot
}

func (d *decoder) match(b *Block, at place, elements []cty.Value) (slots []model.Key, undecided bool) {
	free := slices.DeleteFunc(append(d.observed.Devices.Of(b.Class), d.observed.Detached.Of(b.Class)...),
		func(slot model.Key) bool { return !b.Slots.Holds(slot) })
	slots = make([]model.Key, len(elements))
	take := func(i, index int) {
		if index >= 0 {
			slots[i] = free[index]
			free = slices.Delete(free, index, index+1)
		}
	}
	// A block that names its device in full gets it, whatever else has changed.
	for _, group := range [][]string{b.Slots.lastGroup(), nil} {
		for i, element := range elements {
			if slots[i] == "" {
				take(i, slices.IndexFunc(free, func(slot model.Key) bool { return d.names(b, element, slot) && d.agrees(b, element, group, slot) }))
			}
		}
	}
	for _, group := range b.Slots.matchBy {
		for i, element := range elements {
			if slots[i] != "" || len(free) == 0 {
				continue
			}
			if slices.ContainsFunc(group, func(name string) bool { return !member(element, name).IsWhollyKnown() }) {
				return nil, true
			}
			take(i, slices.IndexFunc(free, func(slot model.Key) bool { return d.agrees(b, element, group, slot) }))
		}
	}
	next := 0
	for i, element := range elements {
		if slots[i] == "" && d.prior != nil && !b.switchedOff(element) {
			order := d.prior.layouts[at].slots
			if b.HoldsData && !element.IsWhollyKnown() && slices.ContainsFunc(free, func(slot model.Key) bool { return slices.Contains(order, slot) }) {
				return nil, true
			}
			take(i, slices.IndexFunc(free, func(slot model.Key) bool {
				return slices.Index(order, slot) == i && (!b.HoldsData || d.onlyRenames(b, element, slot))
			}))
		}
		for ; slots[i] == ""; next++ {
			if slot := b.Slots.nth(nil, next); d.observed.Devices[slot] == "" && d.observed.Detached[slot] == "" {
				slots[i] = slot
			}
		}
	}
	return slots, false
}

func (s *Slots) lastGroup() []string { return s.matchBy[len(s.matchBy)-1] }

// names reports whether a block has the full form of a value that the server has completed for the device in slot.
func (d *decoder) names(b *Block, element cty.Value, slot model.Key) bool {
	return slices.ContainsFunc(b.Attrs, func(a *Attr) bool {
		value := member(element, a.Name)
		return a.Setting() != nil && a.Setting().completed && !a.Setting().isPartial(value) && a.Values().means(d.model.Schema, value, slot, d.observed)
	})
}

// onlyRenames reports whether all that a block states holds for the device in slot, but for the last group to match by.
// Data must not turn up under a block that was meant for something new.
func (d *decoder) onlyRenames(b *Block, element cty.Value, slot model.Key) bool {
	return !slices.ContainsFunc(b.Attrs, func(a *Attr) bool {
		value := member(element, a.Name)
		stated := present(value) && !value.RawEquals(cty.StringVal("")) && !a.IsOutput()
		return stated && !slices.Contains(b.Slots.lastGroup(), a.Name) && !a.Values().means(d.model.Schema, value, slot, d.observed)
	})
}

// agrees reports whether a block states all the named attributes as the device in slot has them.
func (d *decoder) agrees(b *Block, element cty.Value, names []string, slot model.Key) bool {
	return !slices.ContainsFunc(names, func(name string) bool {
		a, value := b.Attr(name), member(element, name)
		return !present(value) || value.RawEquals(cty.StringVal("")) || !a.Values().means(d.model.Schema, value, slot, d.observed)
	})
}
