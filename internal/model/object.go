package model

import (
	"maps"
	"slices"
)

// Object describes one thing on a server. The zero Object is one of which nothing is known, and cannot be written to.
type Object struct {
	Settings `json:"settings,omitzero"`
	// Devices has the class of the device in each slot. The slot's options in Settings describe it.
	Devices Devices `json:"devices,omitempty"`
	// Detached has the devices that were unplugged outside and can be attached again. Their options stay in Settings.
	Detached Devices `json:"detached,omitempty"`
	Facts    Facts   `json:"facts,omitempty"`
	// Transient has the facts that private state never has, such as a secret on its way to public state.
	Transient Facts `json:"-"`
}

// Settings has an object's values. Absent and empty are the same.
type Settings map[Address]string

// Devices has the class of each slot that holds a device.
type Devices map[Key]Class

// Facts has an object's facts. Absent and empty are the same.
type Facts map[Fact]string

// Masked stands for a secret that is set, but that the server does not reveal.
const Masked = "**********"

// NewObject returns an object that has a copy of the settings, which may be nil.
func NewObject(settings Settings) Object { return Object{Settings: settings}.Clone() }

// IsZero reports whether nothing is known of the object.
func (o Object) IsZero() bool { return o.Settings == nil }

func (o Object) Clone() Object {
	return Object{copyOf(o.Settings), copyOf(o.Devices), copyOf(o.Detached), copyOf(o.Facts), copyOf(o.Transient)}
}

func copyOf[M ~map[K]V, K comparable, V any](m M) M {
	if m == nil {
		return M{}
	}
	return maps.Clone(m)
}

func (o Object) Merge(other Object) {
	maps.Copy(o.Settings, other.Settings)
	maps.Copy(o.Devices, other.Devices)
	maps.Copy(o.Detached, other.Detached)
	maps.Copy(o.Facts, other.Facts)
	maps.Copy(o.Transient, other.Transient)
}

// Remove deletes a key with its options and its device.
func (o Object) Remove(key Key) {
	maps.DeleteFunc(o.Settings, func(address Address, _ string) bool { return address.Key() == key })
	delete(o.Devices, key)
	delete(o.Detached, key)
}

// Only returns a key with its options and its device.
func (o Object) Only(key Key) Object {
	only := NewObject(o.Settings)
	maps.DeleteFunc(only.Settings, func(address Address, _ string) bool { return address.Key() != key })
	only.Devices.Set(key, o.Devices[key])
	only.Detached.Set(key, o.Detached[key])
	return only
}

// Configurable returns the part of the object that a configuration can speak of. It shares the object's maps.
func (o Object) Configurable() Object { return Object{Settings: o.Settings, Devices: o.Devices} }

// Equal reports whether two objects have the same settings and devices.
func (o Object) Equal(other Object) bool {
	return maps.Equal(o.Settings, other.Settings) && maps.Equal(o.Devices, other.Devices) && maps.Equal(o.Detached, other.Detached)
}

func (s Settings) Get(address Address) string { return s[address] }

// Set stores a value, or removes the address when the value is empty.
func (s Settings) Set(address Address, value string) { set(s, address, value) }

// Set puts a device into a slot, or empties the slot when the class is empty.
func (d Devices) Set(slot Key, class Class) { set(d, slot, class) }

// Set stores a fact, or removes it when the value is empty.
func (f Facts) Set(fact Fact, value string) { set(f, fact, value) }

func set[K comparable, V ~string](m map[K]V, key K, value V) {
	if value == "" {
		delete(m, key)
	} else {
		m[key] = value
	}
}

func (s Settings) Options(key Key) map[string]string {
	options := map[string]string{}
	for address, value := range s {
		if owner, option := address.Split(); owner == key && option != "" {
			options[option] = value
		}
	}
	return options
}

// Of returns the slots that hold a device of one of the classes, in natural order.
func (d Devices) Of(classes ...Class) []Key {
	var slots []Key
	for slot, class := range d {
		if class != "" && slices.Contains(classes, class) {
			slots = append(slots, slot)
		}
	}
	slices.SortFunc(slots, NaturalOrder)
	return slots
}
