package dialect

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/model"
)

// Decoded is a configuration or a state in the model's terms, with the place that each part of it came from.
type Decoded struct {
	converge.Desired
	// value is what was decoded.
	value   cty.Value
	sources map[model.Address]source
	// lists has the list that holds each device.
	lists   map[model.Key]place
	layouts map[place]layout
	// omittedFrom has the block that would describe each device that a configuration lacks.
	omittedFrom map[model.Key]*Block
	// kept are the slots that the configuration asks to have left alone.
	kept []model.Key
	// unconfigured are the slots of blocks that lack a required attribute, and so came from no configuration.
	unconfigured []model.Key
	// unknownMaps are the keys whose map attribute is unknown.
	unknownMaps []model.Key
	// lastApplied is the intent of the apply that led to a state.
	lastApplied model.Object
}

// source is the attribute that speaks for an address.
type source struct {
	attr *Attr
	// list is the list of the nearest block that has slots.
	list place
}

// place identifies a list of blocks: its type, and the slot of the block around it.
type place struct {
	block *Block
	slot  model.Key
}

// After returns a decoded state that knows what our last apply stated, so that blocks keep to those devices.
func (d *Decoded) After(lastApplied model.Object) *Decoded {
	d.lastApplied = lastApplied
	return d
}

// Inputs returns the values that are not empty and that a configuration could have stated.
func (d *Decoded) Inputs() model.Object {
	inputs := d.Object().Configurable().Clone()
	for address, source := range d.sources {
		if source.attr.IsOutput() {
			delete(inputs.Settings, address)
		}
	}
	for _, slot := range d.unconfigured {
		inputs.Remove(slot)
	}
	return inputs
}

// StatedInputs returns a state's inputs without those that it would have from the server even if nobody had stated them.
func (d *Decoded) StatedInputs() model.Object {
	inputs := d.Inputs()
	for address, source := range d.sources {
		if source.attr.IsComputed && d.Wants[address].IfOmitted == model.WhateverIsThere {
			delete(inputs.Settings, address)
		}
	}
	return inputs
}

// addOmitted adds to a configuration the devices, blocks and map entries that a state has and that it lacks.
func (d *Decoded) addOmitted(prior *Decoded, observed model.Object) {
	described := d.describedClasses()
	for slot, shown := range prior.Devices {
		if _, wanted := d.Devices[slot]; !wanted && shown.Class != "" && observed.Devices[slot] == shown.Class {
			d.Devices[slot] = converge.DeviceWant{Path: shown.Path[:1], IfOmitted: d.omission(slot, prior.lists[slot], observed, described)}
			d.omittedFrom[slot] = prior.lists[slot].block
		}
	}
	// A list that is written empty also speaks of what a clone has inherited and state does not show.
	for at, l := range d.layouts {
		if l.undecided || len(l.slots) > 0 {
			continue
		}
		for _, slot := range observed.Devices.Of(at.block.Class) {
			if _, shown := prior.Devices[slot]; !shown && !d.Devices[slot].Stated && at.block.Slots.Holds(slot) {
				d.Devices[slot] = converge.DeviceWant{Path: cty.GetAttrPath(at.block.Name), IfOmitted: model.AlwaysTheDefault}
			}
		}
	}
	for address, shown := range prior.Wants {
		from := prior.sources[address]
		if _, wanted := d.Wants[address]; wanted || from.attr.IsOutput() || from.list.block != nil && from.list.block.Class != "" ||
			d.layouts[from.list].undecided || slices.Contains(d.unknownMaps, address.Key()) {
			continue
		}
		want := converge.Want{Path: shown.Path[:1], OmissionRules: shown.OmissionRules, NoBlock: true}
		if outer, omitted := d.Devices[from.list.slot]; omitted && !outer.Stated {
			want.Within = from.list.slot
		}
		d.Wants[address], d.sources[address] = want, source{attr: from.attr}
	}
}

// Ignores reports whether a configuration asks to have a slot left alone.
func (d *Decoded) Ignores(slot model.Key) bool { return slices.Contains(d.kept, slot) }

// omission says what it means that a configuration has no block for a device which a list could hold.
func (d *Decoded) omission(slot model.Key, list place, observed model.Object, described map[model.Class]bool) model.Omission {
	b := list.block
	l, written := d.layouts[list]
	switch {
	case l.undecided, d.mayClaim(slot, ""), d.Ignores(slot), b.IfOmitted == model.ServerChoice:
		return model.ServerChoice
	case written && len(l.slots) == 0:
		return model.AlwaysTheDefault
	case b.IfOmitted == model.WhateverIsThere, b.Max == 1 && written && observed.Devices[l.slots[0]] == b.Class:
		return model.WhateverIsThere
	case !described[observed.Devices[slot]]:
		return model.DefaultUnlessAdopted
	}
	return model.TheDefault
}

// describedClasses returns the classes of device that the configuration has a block or an empty list for.
func (d *Decoded) describedClasses() map[model.Class]bool {
	described := map[model.Class]bool{}
	for at := range d.layouts {
		if at.block.Classes == nil {
			described[at.block.Class] = true
		}
	}
	for _, want := range d.Devices {
		described[want.Class] = true
	}
	delete(described, "")
	return described
}

// mayClaim reports whether a list that is not known yet could turn out to have the device in a slot. An empty class is any.
func (d *Decoded) mayClaim(slot model.Key, class model.Class) bool {
	if !d.Partial {
		return false
	}
	for at, l := range d.layouts {
		if l.undecided && (class == "" || at.block.takes(class)) && at.block.Slots.Holds(slot) {
			return true
		}
	}
	return false
}
