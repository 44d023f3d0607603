package plantest

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
)

// otherOwner applies a configuration to the same object from a copy of the state, if that is an update.
func (h *history) otherOwner(theirs cty.Value) (other *Instance, outcome Outcome) {
	other = h.instance.Fork()
	if outcome = other.Fork().plan(theirs); outcome.Action != Update {
		return nil, outcome
	}
	h.Writes()
	outcome = other.apply(theirs, theirs, nil)
	h.t.Logf("outside: %s", outcome)
	return other, outcome
}

// changeStated has a second owner change something that the configuration states.
func (h *history) changeStated() bool {
	stated := h.stated(h.config, feature.changesInPlace)
	if len(stated) == 0 {
		return true
	}
	f := pick(h.t, "changed outside", stated)
	other, outcome := h.otherOwner(edit(h.config, f.at.blocks, func(members map[string]cty.Value) { members[f.attr.Name] = pick(h.t, "value", f.samples) }))
	if other == nil || outcome.Diagnostics.Failed() {
		return other == nil
	}
	before, after := h.instance.Observed(), other.Observed()
	// An owner that has no record of a device or map entry leaves it alone, and adds another beside it.
	onlyAdded := slices.ContainsFunc(f.at.blocks, func(b *dialect.Block) bool { return len(after.Devices.Of(b.Class)) > len(before.Devices.Of(b.Class)) })
	if key := f.at.address(f.attr).Key(); f.attr.Entries() != nil {
		wants := h.decoded(h.config).Wants
		onlyAdded = len(after.Options(key)) > len(before.Options(key)) || !slices.ContainsFunc(model.Sorted(wants), func(address model.Address) bool {
			return wants[address].Stated && before.Get(address) != after.Get(address)
		})
	}
	// A block that names another device may have claimed that one, and have changed it instead.
	reached := slices.ContainsFunc(outcome.Changes, func(change string) bool { return related(f.String(), pathOf(change)) })
	if h.Writes() == 0 || !reached || onlyAdded || h.hasSpare(f, after) {
		return h.repair(f.String())
	}
	return h.repair(f.String(), f.attr.Name)
}

// hasSpare reports whether a feature's device was exchanged while one that no block describes may take its place.
func (h *history) hasSpare(f feature, after model.Object) bool {
	before := h.instance.Observed()
	stated := h.dialect.DecodeConfig(h.config, before, h.dialect.DecodeState(h.instance.Value, before)).Object()
	return slices.ContainsFunc(f.at.blocks, func(b *dialect.Block) bool {
		devices := before.Devices.Of(b.Class)
		return len(devices) > len(stated.Devices.Of(b.Class)) && !slices.Equal(devices, after.Devices.Of(b.Class))
	})
}

// changeOmitted has a second owner set something that the configuration omits. What that means is read from the
// declarations here, and not asked of the engine.
func (h *history) changeOmitted() bool {
	f := pick(h.t, "set outside", h.features)
	if value := valueAt(h.config, f.at.blocks, f.attr.Name); !f.changesInPlace() || f.attr.Setting() == nil || f.field.Secret || value != cty.NilVal && !value.IsNull() {
		return true
	}
	theirs := h.set(h.config, f, pick(h.t, "value", f.samples))
	if h.resource.Validate(theirs).Failed() || lacksRequired(h.dialect.Root, theirs) {
		return true
	}
	other, outcome := h.otherOwner(theirs)
	if other == nil || outcome.Diagnostics.Failed() {
		return other == nil
	}
	memory, after := h.instance.memory(), other.Observed()
	address, want := h.wantOf(f, theirs, other)
	ours := h.dialect.DecodeConfig(h.config, after, h.dialect.DecodeState(h.instance.Value, after))
	is := func(value string) bool { return h.dialect.Model.Same(address, value, after.Get(address), after) }
	_, statedEarlier := memory.LastApplied.Settings[address]
	if address == "" || is(memory.Observed.Get(address)) || ours.Wants[address].Stated || statedEarlier {
		return h.repair(f.String())
	}

	omission, slot := want.Omission(f.field), h.dialect.Model.SlotOf(address)
	isNew := slot != "" && memory.Observed.Devices[slot] == "" || slices.ContainsFunc(f.at.blocks, func(b *dialect.Block) bool {
		return len(after.Devices.Of(b.Class)) > len(memory.Baseline.Devices.Of(b.Class)) && !memory.Baseline.IsZero()
	})
	// A block for another sort of object speaks only where it is written.
	shared := slices.ContainsFunc(f.at.blocks, func(b *dialect.Block) bool {
		return b.IfOmitted != model.TheDefault || slot == "" && b.Fits != nil && !b.Fits(slot, after)
	})
	meetsOmission := after.Get(address) == "" || is(f.attr.Setting().DefaultAt(0)) || slices.ContainsFunc(want.AlsoDefault, is)
	var names []string
	switch inherited := memory.Cloned && omission != model.AlwaysTheDefault; {
	case shared, h.isUnwatched(f.String()), ours.Ignores(slot), !isNew && memory.Observed.Devices[slot] != after.Devices[slot]:
		return h.repair(f.String())
	case isNew, slot != "" && !ours.Devices[slot].Stated && memory.LastApplied.IsZero():
		names = []string{"is new", "does not describe", f.attr.Name}
	case omission == model.WhateverIsThere, omission.Keeps():
		return h.repair(f.String()) && (address.Option() != "" || h.stillHas(address, after))
	case inherited && !is(memory.Baseline.Get(address)):
		return h.repair(f.String(), h.attrNames(address, ours, f)...) && h.stillHas(address, after)
	case !inherited && !meetsOmission && (memory.Baseline.IsZero() || !is(memory.Baseline.Get(address))):
		if names = h.attrNames(address, ours, f); slot != "" && !ours.Devices[slot].Stated {
			names = append(names, "does not describe") // The warning is of the whole device.
		}
	}
	return h.repair(f.String(), names...)
}

// wantOf returns the first address that a feature states in a configuration.
func (h *history) wantOf(f feature, config cty.Value, instance *Instance) (model.Address, converge.Want) {
	observed := instance.Observed()
	wants := h.dialect.DecodeConfig(config, observed, h.dialect.DecodeState(instance.Value, observed)).Wants
	for _, address := range model.Sorted(wants) {
		if want := wants[address]; want.Stated && attributePath(want.Path) == f.String() && address.Option() == f.attr.Address().Option() && h.dialect.Model.Field(address).OnServer() {
			return address, want
		}
	}
	return "", converge.Want{}
}

// attrNames returns the names that a dialect has for a feature's address.
func (h *history) attrNames(address model.Address, config *dialect.Decoded, f feature) []string {
	names := []string{f.attr.Name, attributePath(config.Wants[address].Path)}
	for _, other := range h.features {
		if other.attr.Address().Option() == address.Option() && address.Option() != "" {
			names = append(names, other.attr.Name)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

func (h *history) stillHas(address model.Address, before model.Object) bool {
	now := h.instance.Observed()
	holds := func(at model.Address) bool {
		return h.dialect.Model.Same(address, before.Get(address), now.Get(at), now)
	}
	// Two owners may number a device differently.
	moved := slices.ContainsFunc(now.Devices.Of(before.Devices[address.Key()]), func(slot model.Key) bool { return holds(slot.At(address.Option())) })
	if !holds(address) && !moved {
		h.t.Fatalf("%s is not ours, and went from %q to %q", address, before.Get(address), now.Get(address))
	}
	return true
}

func (h *history) disturb() bool {
	if len(h.Disturbances) == 0 {
		return true
	}
	disturbance := pick(h.t, "disturbance", h.Disturbances)
	h.t.Logf("outside: %s", disturbance.Name)
	if !disturbance.Do(h.id()) {
		return h.repair(disturbance.Name)
	}
	return h.repair(disturbance.Name, append([]string{disturbance.Name}, disturbance.Warning...)...)
}

// repair applies after an outside change. With names the plan must notice it: by an update, or by a warning that has
// the object's name and one of these.
func (h *history) repair(what string, names ...string) bool {
	refreshed := h.instance.Fork()
	outcome := refreshed.plan(h.config)
	if outcome.Action == Replace || outcome.Action == Create {
		h.t.Fatalf("after an outside change (%s) the plan is %s", what, outcome)
	}
	warnsOf := func(name string) bool {
		return Says(outcome.Diagnostics, h.dialect.Model.Describe(refreshed.Observed()), name)
	}
	if outcome.Action == Nothing && names != nil && !slices.ContainsFunc(names, warnsOf) {
		h.t.Fatalf("the plan misses an outside change (%s): %s", what, outcome)
	}
	return h.apply(h.config, h.config)
}
