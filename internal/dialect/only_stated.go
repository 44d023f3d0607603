package dialect

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/model"
)

// This file is for a dialect that manages only what is stated, and so needs a word for taking a device away.

// stillStated returns what the last apply stated and a configuration states too. The rest then counts as never stated.
func stillStated(lastApplied model.Object, desired *Decoded) model.Object {
	kept := lastApplied.Clone()
	maps.DeleteFunc(kept.Settings, func(address model.Address, _ string) bool { return !desired.Wants[address].Stated })
	maps.DeleteFunc(kept.Devices, func(slot model.Key, _ model.Class) bool { return !desired.Devices[slot].Stated })
	return kept
}

// leavesNull reports whether state is to stay without a value that nobody has stated.
func (r *renderer) leavesNull(a *Attr, at position) bool {
	return r.onlyStated && !a.IsRequired && !a.IsComputed && at.prior.IsNull() && at.config.IsNull()
}

// vacates lists slots that are to hold no device.
type vacates struct{ families model.Families }

func (vacates) isBinding() {}

// Vacates is a list of slots that are kept empty. It has to follow the blocks that could fill them.
func Vacates(name string, families model.Families, doc string) *Attr {
	return &Attr{Name: name, Type: cty.List(cty.String), Binding: vacates{families}, Text: doc}
}

func slotIn(name cty.Value) model.Key {
	if !present(name) {
		return ""
	}
	return model.Key(strings.ToLower(strings.TrimSpace(name.AsString())))
}

func (d *decoder) vacate(v vacates, names cty.Value, path cty.Path) {
	if d.Partial = d.Partial || !names.IsWhollyKnown(); d.isState || names.IsNull() || !names.IsWhollyKnown() {
		return
	}
	for i, name := range names.AsValueSlice() {
		switch slot := slotIn(name); {
		case !v.families.Holds(slot):
			d.invalid(path.IndexInt(i), fmt.Errorf("%q is not a slot: the slots are %s", slot, v.families))
		case d.Devices[slot].Class != "":
			d.invalid(path.IndexInt(i), fmt.Errorf("%s is also given by %s", slot, diag.PathString(d.Devices[slot].Path)))
		default:
			d.Devices[slot] = converge.DeviceWant{Stated: true, Path: path.IndexInt(i)}
		}
	}
}

// vacated takes a slot that has a device again out of state, so that a plan has something to show.
func (r *renderer) vacated(at position) part {
	switch {
	case r.plan == nil && !at.prior.IsNull():
		return part{value: Collect(at.prior.Type(), slices.DeleteFunc(at.prior.AsValueSlice(), func(name cty.Value) bool { return r.object.Devices[slotIn(name)] != "" }))}
	case !at.config.IsWhollyKnown():
		return part{value: at.config, touch: maybe}
	case !at.config.IsNull() && slices.ContainsFunc(at.config.AsValueSlice(), func(name cty.Value) bool { return r.plan.Steps.HasDevice(slotIn(name)) }):
		return part{value: at.config, touch: surely}
	}
	return part{value: at.written()}
}
