package converge

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// Slots ties each block of a list to the server's identity for the thing it describes.
type Slots struct {
	// Holds reports whether the list can describe that slot.
	Holds func(slot string) bool
	// Examples are slots that it holds, at least one, for descriptions and the field walk.
	Examples []string

	// A keyed list names the slot in an attribute.
	key      string
	fallback string
	parse    func(cty.Value) (string, error)
	spell    func(slot string) cty.Value

	// Other lists take numbered slots of one family: by position, by position in another list, or by matching.
	family   string
	sequence bool
	follows  *Block
	matchBy  [][]string
	similar  *similarity
	// fixed is the slot of a block that has only one.
	fixed string
}

// At is for a block that always describes the same slot.
func At(slot string) *Slots {
	return &Slots{fixed: slot, Examples: []string{slot}, Holds: func(other string) bool { return other == slot }}
}

// Families maps a slot family to the number of slots it has.
type Families map[string]int

// Holds reports whether slot is one of the families' slots.
func (f Families) Holds(slot string) bool {
	family := Family(slot)
	number, err := strconv.Atoi(slot[len(family):])
	return err == nil && number < f[family] && slot == family+strconv.Itoa(number)
}

func (f Families) String() string {
	var ranges []string
	for _, family := range sortedAddresses(f) {
		ranges = append(ranges, fmt.Sprintf("%s0 to %s%d", family, family, f[family]-1))
	}
	return strings.Join(ranges, ", ")
}

// Keyed is for blocks that name their slot in a string attribute. One that names none takes the fallback.
func Keyed(attribute, fallback string, families Families) *Slots {
	slots := KeyedBy(attribute, families.Holds, func(value cty.Value) (string, error) {
		slot := strings.ToLower(strings.TrimSpace(value.AsString()))
		if slot != "" && !families.Holds(slot) {
			return "", fmt.Errorf("%q is not a slot: the slots are %s", value.AsString(), families)
		}
		return slot, nil
	}, cty.StringVal)
	for _, family := range sortedAddresses(families) {
		slots.Examples = append(slots.Examples, family+"0")
	}
	slots.fallback = fallback
	return slots
}

// KeyedBy is Keyed with its own conversion between the attribute and the slot.
func KeyedBy(attribute string, holds func(slot string) bool, parse func(cty.Value) (string, error), spell func(slot string) cty.Value, examples ...string) *Slots {
	return &Slots{Holds: holds, Examples: examples, key: attribute, parse: parse, spell: spell}
}

// Or names the slot of a keyed block that names none.
func (s *Slots) Or(fallback string) *Slots { s.fallback = fallback; return s }

// Positional is for a dialect in which the n-th block is slot n. State fills a gap with a switched-off block.
func Positional(family string, count int) *Slots {
	return &Slots{Holds: Families{family: count}.Holds, Examples: []string{family + "0"}, family: family, sequence: true}
}

// Following is for blocks that add to the block at the same position in an earlier top-level list.
func Following(leader *Block) *Slots {
	return &Slots{Holds: leader.Slots.Holds, Examples: leader.Slots.Examples, family: leader.Slots.family, sequence: true, follows: leader}
}

// Matched is for blocks that do not name their slot. A block takes the first free device that agrees with it on all
// the attributes of one group, trying the groups in order. A block that is left over takes an empty slot, unless it is
// an edit of a device that the configuration no longer describes.
func Matched(family string, count int, groups ...[]string) *Slots {
	return &Slots{Holds: Families{family: count}.Holds, Examples: []string{family + "0"}, family: family, matchBy: groups}
}

// layout is the slot of each block of a list. It is not decided while an unknown value could alter it.
type layout struct {
	slots     []string
	elements  []cty.Value
	undecided bool
}

func (l layout) element(slot string) (cty.Value, bool) {
	if i := slices.Index(l.slots, slot); i >= 0 {
		return l.elements[i], true
	}
	return missing, false
}

// nth returns the slot at a position of a sequence that starts with leading.
func (s *Slots) nth(leading []string, position int) string {
	if position < len(leading) {
		return leading[position]
	}
	position -= len(leading)
	for number := 0; ; number++ {
		if slot := s.family + strconv.Itoa(number); !slices.Contains(leading, slot) {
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
	l.undecided = l.undecided || leader.undecided || slices.ContainsFunc(l.elements, b.gateUnknown) || b.standsForUnknown(l.elements)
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
			l.slots = append(l.slots, d.namedSlot(s, name, b.elementPath(path, i).GetAttr(s.key)))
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

// gateUnknown reports whether it is not known yet if the block describes a device. An unknown name counts as one.
func (b *Block) gateUnknown(element cty.Value) bool {
	return !element.IsKnown() || b.Classes != nil && b.classOf(element) == "" || slices.ContainsFunc(b.Attrs, func(a *Attr) bool {
		return a.IsGate && a.Type == cty.Bool && !member(element, a.Name).IsKnown()
	})
}

func (d *decoder) namedSlot(s *Slots, name cty.Value, path cty.Path) string {
	var slot string
	var err error
	if present(name) {
		slot, err = s.parse(name)
	}
	if slot == "" && err == nil && name.IsKnown() {
		if slot = s.fallback; slot == "" {
			err = errEmptySlot
		}
	}
	if err != nil {
		d.invalid(path, err)
	}
	return slot
}

func (d *decoder) match(b *Block, at place, elements []cty.Value) (slots []string, undecided bool) {
	free := slices.DeleteFunc(append(d.observed.Devices(b.Class), detachedDevices(d.observed, b.Class)...),
		func(slot string) bool { return !b.Slots.Holds(slot) })
	slots = make([]string, len(elements))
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
				take(i, slices.IndexFunc(free, func(slot string) bool { return d.names(b, element, slot) && d.agrees(b, element, group, slot) }))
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
			take(i, slices.IndexFunc(free, func(slot string) bool { return d.agrees(b, element, group, slot) }))
		}
	}
	next := 0
	for i, element := range elements {
		if slots[i] == "" && d.held != nil && !b.switchedOff(element) {
			order := d.held.layouts[at].slots
			if b.Guarded && !element.IsWhollyKnown() && slices.ContainsFunc(free, func(slot string) bool { return slices.Contains(order, slot) }) {
				return nil, true
			}
			take(i, slices.IndexFunc(free, func(slot string) bool {
				return slices.Index(order, slot) == i && (!b.Guarded || d.onlyRenames(b, element, slot))
			}))
		}
		for ; slots[i] == ""; next++ {
			if slot := b.Slots.nth(nil, next); d.observed[slot] == "" && d.observed[slot+"."+Detached] == "" {
				slots[i] = slot
			}
		}
	}
	return slots, false
}

func (s *Slots) lastGroup() []string { return s.matchBy[len(s.matchBy)-1] }

// names reports whether a block has the full form of a value that the server has completed for the device in slot.
func (d *decoder) names(b *Block, element cty.Value, slot string) bool {
	return slices.ContainsFunc(b.Attrs, func(a *Attr) bool {
		value := member(element, a.Name)
		return a.completed && !a.isPartial(value) && d.model.means(a, value, slot, d.observed)
	})
}

// onlyRenames reports whether all that a block states holds for the device in slot, but for the last group to match by.
// Data must not turn up under a block that was meant for something new.
func (d *decoder) onlyRenames(b *Block, element cty.Value, slot string) bool {
	return !slices.ContainsFunc(b.Attrs, func(a *Attr) bool {
		value := member(element, a.Name)
		stated := present(value) && !value.RawEquals(cty.StringVal("")) && !a.IsOutput
		return stated && !slices.Contains(b.Slots.lastGroup(), a.Name) && !d.model.means(a, value, slot, d.observed)
	})
}

// agrees reports whether a block states all the named attributes as the device in slot has them.
func (d *decoder) agrees(b *Block, element cty.Value, names []string, slot string) bool {
	return !slices.ContainsFunc(names, func(name string) bool {
		a, value := b.Attr(name), member(element, name)
		return !present(value) || value.RawEquals(cty.StringVal("")) || !d.model.means(a, value, slot, d.observed)
	})
}

func detachedDevices(settings Settings, class string) []string {
	var slots []string
	for address, value := range settings {
		if key, option := Split(address); option == Detached && value == class {
			slots = append(slots, key)
		}
	}
	slices.SortFunc(slots, NaturalOrder)
	return slots
}

// means reports whether an attribute's value describes the settings.
func (m *Model) means(a *Attr, value cty.Value, slot string, settings Settings) bool {
	if a.Decode == nil || !present(value) || !value.IsWhollyKnown() {
		return false
	}
	texts, err := a.decode(value)
	if err != nil {
		return false
	}
	for i, text := range texts {
		address := Resolve(a.Addresses[i], slot)
		field, have := m.Field(address), settings[address]
		if field.Secret && have == Masked && text != "" {
			continue
		}
		if text != Unstated && !m.Same(address, text, have, settings) && field.overridden(text, have, settings) == "" {
			return false
		}
	}
	return true
}
