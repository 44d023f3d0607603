package converge

import (
	"cmp"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/diag"
	"fixpoint/internal/model"
)

// Steps is what an apply has to do. Settings and Devices are in natural order, and are never edited in place.
type Steps struct {
	Settings []Step       `json:"settings,omitempty"`
	Devices  []DeviceStep `json:"devices,omitempty"`
	Work     []Work       `json:"work,omitempty"`
}

// Step changes one setting.
type Step struct {
	Address model.Address `json:"address"`
	From    string        `json:"from,omitempty"`
	To      string        `json:"to,omitempty"`
	// Stated is false when the step restores a default.
	Stated bool `json:"stated,omitempty"`
	// Unknown is set at plan when the value is not known yet, so that the step may turn out to be needless.
	Unknown bool     `json:"-"`
	Path    cty.Path `json:"-"`

	// predates is set for a difference that may be older than our first plan, and is then no edit.
	predates bool
}

// DeviceStep adds a device, removes one, or puts one of another class in its place.
type DeviceStep struct {
	Slot model.Key   `json:"slot"`
	From model.Class `json:"from,omitempty"`
	To   model.Class `json:"to,omitempty"`
	// Stated is false when the configuration merely lacks the device.
	Stated bool     `json:"stated,omitempty"`
	Path   cty.Path `json:"-"`
}

// Work names something that a driver has to do and that no setting shows, such as uploading a file again.
type Work string

// Name returns the attribute that asks for the step, or its address where none is known.
func (s Step) Name() string { return cmp.Or(diag.PathString(s.Path), string(s.Address)) }

// Name returns the block that asks for the step, or its slot where none is known.
func (s DeviceStep) Name() string { return cmp.Or(diag.PathString(s.Path), string(s.Slot)) }

func (s Steps) Empty() bool { return len(s.Settings)+len(s.Devices)+len(s.Work) == 0 }

func (s Steps) Find(address model.Address) (Step, bool) {
	return first(s.Settings, func(step Step) bool { return step.Address == address })
}

// Device returns the step for the device in a slot.
func (s Steps) Device(slot model.Key) (DeviceStep, bool) {
	return first(s.Devices, func(step DeviceStep) bool { return step.Slot == slot })
}

// Has reports whether there is a step for one of the settings.
func (s Steps) Has(addresses ...model.Address) bool {
	return s.Any(func(step Step) bool { return slices.Contains(addresses, step.Address) })
}

// Any reports whether a step for a setting passes the test.
func (s Steps) Any(test func(Step) bool) bool { return slices.ContainsFunc(s.Settings, test) }

// HasDevice reports whether a device comes into the slot or leaves it.
func (s Steps) HasDevice(slot model.Key) bool {
	_, found := s.Device(slot)
	return found
}

func (s Steps) HasWork(work Work) bool { return slices.Contains(s.Work, work) }

// HasUnknown reports whether a step has a value that is not known yet.
func (s Steps) HasUnknown() bool { return s.Any(func(step Step) bool { return step.Unknown }) }

// Touches reports whether there is a step for a key, one of its options or its device.
func (s Steps) Touches(key model.Key) bool {
	return s.HasDevice(key) || s.Any(func(step Step) bool { return step.Address.Key() == key })
}

// Of returns the steps for a key, its options and its device.
func (s Steps) Of(key model.Key) Steps {
	return s.Where(func(other model.Key) bool { return other == key })
}

// Where returns the steps for the keys that pass a test.
func (s Steps) Where(test func(model.Key) bool) Steps {
	return Steps{
		Settings: without(s.Settings, func(step Step) bool { return !test(step.Address.Key()) }),
		Devices:  without(s.Devices, func(step DeviceStep) bool { return !test(step.Slot) }),
	}
}

func (s Steps) except(others Steps) Steps {
	return Steps{
		Settings: without(s.Settings, func(step Step) bool { return others.Has(step.Address) || others.HasDevice(step.Address.Key()) }),
		Devices:  without(s.Devices, func(step DeviceStep) bool { return others.HasDevice(step.Slot) }),
	}
}

// Keys returns the keys that the steps touch, in natural order.
func (s Steps) Keys() []model.Key {
	keys := make([]model.Key, 0, len(s.Settings)+len(s.Devices))
	for _, step := range s.Settings {
		keys = append(keys, step.Address.Key())
	}
	for _, step := range s.Devices {
		keys = append(keys, step.Slot)
	}
	slices.SortFunc(keys, model.NaturalOrder)
	return slices.Compact(keys)
}

// All returns the steps for settings and, for each device, one without values at its slot's own address.
func (s Steps) All() []Step {
	all := slices.Clone(s.Settings)
	for _, step := range s.Devices {
		all = append(all, Step{Address: step.Slot.Own(), Stated: step.Stated, Path: step.Path})
	}
	slices.SortFunc(all, func(a, b Step) int { return model.NaturalOrder(a.Address, b.Address) })
	return all
}

// Filter returns the steps for the settings that pass a test.
func (s Steps) Filter(test func(Step) bool) Steps {
	return Steps{Settings: without(s.Settings, func(step Step) bool { return !test(step) })}
}

// Path returns the place in the configuration to point to for the steps of one key.
func (s Steps) Path() cty.Path {
	switch {
	case len(s.Devices) > 0:
		return s.Devices[0].Path
	case len(s.Settings) > 0:
		return s.Settings[0].Path
	}
	return nil
}

// Add puts in a step, in place of any other for its setting.
func (s *Steps) Add(step Step) {
	s.Settings = with(s.Settings, step, func(a, b Step) int { return model.NaturalOrder(a.Address, b.Address) })
}

// AddDevice puts in a step, in place of any other for its slot.
func (s *Steps) AddDevice(step DeviceStep) {
	s.Devices = with(s.Devices, step, func(a, b DeviceStep) int { return model.NaturalOrder(a.Slot, b.Slot) })
}

// AddWork makes sure that the apply reaches the driver. The CLI applies only a plan that shows something, so make an
// output unknown as well.
func (s *Steps) AddWork(work Work) { s.Work = with(s.Work, work, cmp.Compare) }

func (s *Steps) Drop(address model.Address) {
	s.DropIf(func(step Step) bool { return step.Address == address })
}

// DropIf takes out the steps for settings that pass the test.
func (s *Steps) DropIf(test func(Step) bool) { s.Settings = without(s.Settings, test) }

// DropKey takes out the steps for a key, its options and its device.
func (s *Steps) DropKey(key model.Key) {
	rest := s.Where(func(other model.Key) bool { return other != key })
	s.Settings, s.Devices = rest.Settings, rest.Devices
}

// Defer marks the steps for these settings as ones that may turn out to be needless.
func (s *Steps) Defer(addresses ...model.Address) {
	for _, address := range addresses {
		if step, ok := s.Find(address); ok {
			step.Unknown = true
			s.Add(step)
		}
	}
}

// Over returns an object with the steps' values and devices laid over it.
func (s Steps) Over(object model.Object) model.Object {
	result := object.Clone()
	for _, step := range s.Devices {
		result.Devices.Set(step.Slot, step.To)
	}
	for _, step := range s.Settings {
		result.Set(step.Address, step.To)
	}
	return result
}

func first[T any](list []T, test func(T) bool) (found T, ok bool) {
	if i := slices.IndexFunc(list, test); i >= 0 {
		return list[i], true
	}
	return found, false
}

func without[T any](list []T, test func(T) bool) (rest []T) {
	for _, item := range list {
		if !test(item) {
			rest = append(rest, item)
		}
	}
	return rest
}

func with[T any](sorted []T, item T, order func(a, b T) int) []T {
	start, found := slices.BinarySearchFunc(sorted, item, order)
	end := start
	if found {
		end++
	}
	return slices.Concat(sorted[:start], []T{item}, sorted[end:])
}
