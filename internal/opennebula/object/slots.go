package object

import (
	"math"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
)

// Slot stands for the slot of the device that an option is declared for.
const Slot model.Key = "%"

// Devices declares a family of devices, whose class has the family's name, and the block that describes one.
func Devices(family model.Family, block dialect.Block, members ...dialect.Member) dialect.Member {
	block.Class = model.Class(family)
	return dialect.Device(family.All(), block.With(members...))
}

// Numbered is the slots of blocks that name a family's member by its id.
func Numbered(family model.Family) *dialect.Slots {
	parse := func(value cty.Value) (model.Key, error) {
		id, err := ID.Parse(value.AsBigFloat().Text('f', -1))
		return family.Nth(api.Number(id)), err
	}
	spell := func(slot model.Key) cty.Value { return dialect.NumberValue(slot.Suffix()) }
	return dialect.KeyedBy("id", model.Families{family: math.MaxInt32}.Holds, parse, spell, family.Nth(0), family.Nth(1))
}

// Fill records that a slot holds a device.
func Fill(o model.Object, slot model.Key) { o.Devices[slot] = model.Class(slot.Family()) }

// Identify records a new device with the options by which the next read knows it.
func Identify(o model.Object, slot model.Key, vector *api.Node, options ...string) {
	Fill(o, slot)
	for _, option := range options {
		o.Set(slot.At(option), vector.Get(option))
	}
}

// Slots returns the slots of a family that hold a device.
func Slots(o model.Object, family model.Family) []model.Key { return o.Devices.Of(model.Class(family)) }

func ParseSlots(text string) (slots []model.Key) {
	for _, word := range model.Words(text) {
		slots = append(slots, model.Key(word))
	}
	return slots
}

// ForSlots returns a stage that visits the slots which Added, Removed or Altered selects.
func ForSlots(selected func(*converge.Plan, model.Family) []model.Key, family model.Family, visit func(*Job, model.Key) error) func(*Job) error {
	return func(j *Job) error {
		return Each(selected(j.Plan, family), func(slot model.Key) error { return visit(j, slot) })
	}
}

// Touched returns the slots of a family that have any step.
func Touched(p *converge.Plan, family model.Family) []model.Key {
	return slices.DeleteFunc(p.Steps.Keys(), func(key model.Key) bool { return key.Family() != family || !p.Model.IsSlot(key) })
}

// Added returns the slots of a family that the steps fill.
func Added(p *converge.Plan, family model.Family) []model.Key {
	return slices.DeleteFunc(Touched(p, family), func(slot model.Key) bool { return !p.Steps.HasDevice(slot) || p.ClassAfter(slot) == "" })
}

// Removed returns the slots of a family that the steps empty.
func Removed(p *converge.Plan, family model.Family) []model.Key {
	return slices.DeleteFunc(Touched(p, family), func(slot model.Key) bool { return !p.Steps.HasDevice(slot) || p.ClassAfter(slot) != "" })
}

// Altered returns the slots of a family whose device stays and has steps.
func Altered(p *converge.Plan, family model.Family) []model.Key {
	return slices.DeleteFunc(Touched(p, family), p.Steps.HasDevice)
}
