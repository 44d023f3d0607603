package converge

import (
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// This file is for dialects that can write one device in several forms, or several classes of device in one.

// Ignore is the class that a block names to have its slot left alone.
const Ignore = "ignore"

// ClassName is the attribute of a block with Classes that names its device's class, or Ignore.
func ClassName(name string) *Attr { return &Attr{Name: name, Type: cty.String, namesClass: true} }

// SlotNumber is an output that has the number of its block's slot.
func SlotNumber(name string) *Attr {
	return &Attr{Name: name, Type: cty.Number, IsOutput: true, numbersSlot: true}
}

// Spares is a switch that keeps a slot's device although the configuration does not describe it.
func Spares(name, slot string) *Attr { return &Attr{Name: name, Type: cty.Bool, spares: slot} }

// For limits an attribute of a block with Classes to some of them.
func (a *Attr) For(classes ...string) *Attr { a.classes = classes; return a }

// IsFor reports whether the attribute says something about a device of the class.
func (a *Attr) IsFor(class string) bool { return a.classes == nil || slices.Contains(a.classes, class) }

// Device makes an attribute stand for the whole device that its address is an option of. It is an alias. State
// takes or drops this form together with those of the devices in the related slots.
func (a *Attr) Device(class string, related ...Families) *Attr {
	slots := At(Key(a.Addresses[0]))
	slots.Holds = func(slot string) bool {
		return slot == slots.fixed || slices.ContainsFunc(related, func(f Families) bool { return f.Holds(slot) })
	}
	a.device = &Block{Name: class, Class: class, Slots: slots}
	return a.Alias()
}

func (d *Dialect) respelled(config cty.Value) cty.Value {
	if d.Respell == nil || !present(config) {
		return config
	}
	return d.Respell(config)
}

func (b *Block) takes(class string) bool {
	return class != "" && (class == b.Class || slices.Contains(b.Classes, class))
}

// classOf returns the class that a block names, or "" while that is not known.
func (b *Block) classOf(element cty.Value) string {
	if b.Classes == nil {
		return b.Class
	}
	i := slices.IndexFunc(b.Attrs, func(a *Attr) bool { return a.namesClass })
	switch name := member(element, b.Attrs[i].Name); {
	case !name.IsKnown():
		return ""
	case name.IsNull() || name.AsString() == "":
		return b.Class
	default:
		return name.AsString()
	}
}

// fits reports whether the block can describe what a slot holds.
func (b *Block) fits(slot string, settings Settings) bool {
	return (b.Class == "" || b.takes(settings[slot])) && (b.Fits == nil || b.Fits(slot, settings))
}

// devices returns the slots whose class the block takes.
func (b *Block) devices(settings Settings) []string {
	slots := settings.Devices(b.Class)
	for _, class := range b.Classes {
		slots = append(slots, settings.Devices(class)...)
	}
	slices.SortFunc(slots, NaturalOrder)
	return slots
}

func (d *decoder) spare(slot string) { d.spared = append(d.spared, slot) }

func (d *decoder) implied(b *Block, at scope) {
	for pattern, value := range b.Implies {
		d.put(Resolve(pattern, at.slot), Want{Value: value, Stated: true, Path: at.path, attr: unnamed, list: at.list})
	}
}

// unnamed stands for the attribute of a value that a block implies.
var unnamed = &Attr{}

// shorthand records the device that an attribute stands for, and reports whether the attribute is in use.
func (d *decoder) shorthand(a *Attr, value cty.Value, at *scope) bool {
	if value.IsNull() || value.RawEquals(a.blank()) {
		return false
	}
	at.list = place{block: a.device}
	d.device(scope{path: at.path.GetAttr(a.Name), slot: a.device.Slots.fixed, list: at.list, class: a.device.Class})
	return true
}

// shows reports whether a block describes the device in a slot. In a plan the configuration has the last word.
func (r *renderer) shows(b *Block, slot string) bool {
	if r.desired != nil && r.desired.Wants[slot].list.block == b {
		return b.takes(r.settings[slot])
	}
	return b.fits(slot, r.settings)
}

// shownElsewhere reports whether another list has the device in a slot.
func (r *renderer) shownElsewhere(slot string) bool {
	held := r.held.Wants[slot]
	return r.placed[slot+"."+r.settings[slot]] || held.Value != "" && held.list.block.fits(slot, r.settings)
}

// mirrors reports whether a refresh shows a device that is new to state in the usual form, and in the Alternate b too.
// Unless state has only alternates, it does not tell which form ignore_changes may name.
func (r *renderer) mirrors(b *Block, slot string) bool {
	if !b.Alternate || r.plan != nil || r.fill || r.held.Wants[slot].Value != "" {
		return false
	}
	usual, alternate := false, false
	for at, l := range r.held.layouts {
		if len(l.slots) > 0 && at.block.takes(r.settings[slot]) {
			usual, alternate = usual || !at.block.Alternate, alternate || at.block.Alternate
		}
	}
	return usual || !alternate
}

// rewritten says whether the plan takes a device into or out of b, because the configuration has it in another form
// than state. Any step for a slot of either form does that for all, so that state never has half of each.
func (r *renderer) rewritten(b *Block, slot string) touch {
	if r.desired == nil {
		return untouched
	}
	before, after := r.held.Wants[slot], r.desired.Wants[slot]
	from, to := before.list.block, after.list.block
	if before.Value != "" && after.Value == "" && b == from && r.mayBeClaimed(slot, before.Value) {
		return maybe
	}
	if before.Value == "" || before.Value != after.Value || from == to || b != from && b != to {
		return untouched
	}
	result := untouched
	for address := range r.steps {
		if key := Key(address); from.Slots.Holds(key) || to.Slots.Holds(key) {
			result = max(result, r.touchAt(address))
		}
	}
	return result
}

// mayBeClaimed reports whether a list that is not known yet could turn out to have the device in a slot.
func (r *renderer) mayBeClaimed(slot, class string) bool {
	for at, l := range r.desired.layouts {
		if l.undecided && at.block.takes(class) && at.block.Slots.Holds(slot) {
			return true
		}
	}
	return false
}

// shorthandRewritten is rewritten for an attribute that stands for a whole device.
func (r *renderer) shorthandRewritten(a *Attr) touch {
	if a.device == nil {
		return untouched
	}
	return r.rewritten(a.device, a.device.Slots.fixed)
}

// ofOtherClass is the value of an attribute that says nothing about its block's device: whatever was written.
func ofOtherClass(at sources, isNew bool) cty.Value {
	if isNew {
		return at.config
	}
	return at.prior
}
