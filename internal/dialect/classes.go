package dialect

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/model"
)

// This file is for dialects that can write one device in several forms, or several classes of device in one.

// Ignore is the class that a block names to have its slot left alone.
const Ignore model.Class = "ignore"

// Device makes an attribute stand for the whole device that its address is an option of. It is an alias. State
// takes or drops this form together with those of the devices in the related slots.
func (a *Attr) Device(class model.Class, related ...model.Families) *Attr {
	slots := At(a.Address().Key())
	slots.Holds = func(slot model.Key) bool {
		return slot == slots.fixed || slices.ContainsFunc(related, func(f model.Families) bool { return f.Holds(slot) })
	}
	a.Setting().device = &Block{Name: string(class), Class: class, Slots: slots}
	return a.Alias()
}

func (b *Block) takes(class model.Class) bool {
	return class != "" && (class == b.Class || slices.Contains(b.Classes, class))
}

// classOf returns the class that a block names, or "" while that is not known.
func (b *Block) classOf(element cty.Value) model.Class {
	if b.Classes == nil {
		return b.Class
	}
	switch name := member(element, b.Attrs[slices.IndexFunc(b.Attrs, is[className])].Name); {
	case !name.IsKnown():
		return ""
	case name.IsNull() || name.AsString() == "":
		return b.Class
	default:
		return model.Class(name.AsString())
	}
}

// fits reports whether the block can describe what a slot holds.
func (b *Block) fits(slot model.Key, object model.Object) bool {
	return (b.Class == "" || b.takes(object.Devices[slot])) && (b.Fits == nil || b.Fits(slot, object))
}

// shorthand records the device that an attribute stands for, and reports whether the attribute is in use.
func (d *decoder) shorthand(a *Attr, value cty.Value, at *scope) bool {
	if value.IsNull() || value.RawEquals(a.blank()) {
		return false
	}
	device := a.Setting().device
	at.list = place{block: device}
	d.device(scope{path: at.path.GetAttr(a.Name), slot: device.Slots.fixed, list: at.list, class: device.Class})
	return true
}

// shows reports whether a block describes the device in a slot. In a plan the configuration has the last word.
func (r *renderer) shows(b *Block, slot model.Key) bool {
	if r.desired != nil && r.desired.lists[slot].block == b {
		return b.takes(r.object.Devices[slot])
	}
	return b.fits(slot, r.object)
}

// shownElsewhere reports whether another list has the device in a slot.
func (r *renderer) shownElsewhere(slot model.Key) bool {
	return r.placed[slot] != "" || r.prior.Devices[slot].Class != "" && r.prior.lists[slot].block.fits(slot, r.object)
}

// mirrors reports whether a refresh shows a device that is new to state in the usual form, and in the Alternate b too.
// Unless state has only alternates, it does not tell which form ignore_changes may name.
func (r *renderer) mirrors(b *Block, slot model.Key) bool {
	if !b.Alternate || r.plan != nil || r.fill || r.prior.Devices[slot].Class != "" {
		return false
	}
	usual, alternate := false, false
	for at, l := range r.prior.layouts {
		if len(l.slots) > 0 && at.block.takes(r.object.Devices[slot]) {
			usual, alternate = usual || !at.block.Alternate, alternate || at.block.Alternate
		}
	}
	return usual || !alternate
}

// rewritten says whether the plan takes a device into or out of b, because the configuration has it in another form
// than state. Any step for a slot of either form does that for all, so that state never has half of each.
func (r *renderer) rewritten(b *Block, slot model.Key) (result touch) {
	if r.desired == nil {
		return untouched
	}
	before, after := r.prior.Devices[slot].Class, r.desired.Devices[slot].Class
	from, to := r.prior.lists[slot].block, r.desired.lists[slot].block
	if before != "" && after == "" && b == from && r.desired.mayClaim(slot, before) {
		return maybe
	}
	if before == "" || before != after || from == to || b != from && b != to {
		return untouched
	}
	concerned := r.plan.Steps.Where(func(key model.Key) bool { return from.Slots.Holds(key) || to.Slots.Holds(key) })
	if len(concerned.Devices) > 0 {
		return surely
	}
	for _, step := range concerned.Settings {
		result = max(result, r.touched[step.Address])
	}
	return result
}
