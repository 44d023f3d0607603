// Package converge compares what a configuration asks for with what a server has, by meaning, and turns the
// differences into steps and a planned state. It knows no platform and does no I/O.
//
// A Model declares a platform's fields. A Dialect maps one resource type's attributes onto them. Both sides of the
// comparison are Settings.
package converge

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Settings describes one object in its platform's terms. An address is a key ("cores") or an option of a key
// ("scsi0.ssd"). A device's own address ("scsi0") holds its class ("disk"). An address that starts with "@" is a
// fact: something that a driver observes or remembers, and no configuration sets. Absent and empty are the same.
type Settings map[string]string

// Masked stands for a secret that is set, but that the server does not reveal.
const Masked = "**********"

// Once starts the address of a fact that holds a secret on its way to public state. Private state never has it.
const Once = "@once."

// Detached is the option that marks a device which was unplugged outside and can be attached again. It holds the
// class, and the device's other options stay as they were last seen.
const Detached = "detached"

// Set stores a value, or removes the address when the value is empty.
func (s Settings) Set(address, value string) {
	if value == "" {
		delete(s, address)
	} else {
		s[address] = value
	}
}

// Clone returns a copy that is never nil.
func (s Settings) Clone() Settings {
	clone := make(Settings, len(s))
	maps.Copy(clone, s)
	return clone
}

// Options returns the options of a key, by name.
func (s Settings) Options(key string) map[string]string {
	options := map[string]string{}
	for address, value := range s {
		if owner, option := Split(address); owner == key && option != "" {
			options[option] = value
		}
	}
	return options
}

// Only returns a key with all its options.
func (s Settings) Only(key string) Settings {
	only := s.Clone()
	maps.DeleteFunc(only, func(address, _ string) bool { return Key(address) != key })
	return only
}

// Remove deletes a key with all its options.
func (s Settings) Remove(key string) {
	maps.DeleteFunc(s, func(address, _ string) bool { return Key(address) == key })
}

// Devices returns the slots that hold a device of the class, in natural order.
func (s Settings) Devices(class string) []string {
	var slots []string
	for address, value := range s {
		// A key such as a name may hold the same text. A device has a number or options.
		if value == class && !strings.ContainsAny(address, ".@") && (Family(address) != address || len(s.Options(address)) > 0) {
			slots = append(slots, address)
		}
	}
	slices.SortFunc(slots, NaturalOrder)
	return slots
}

// Split returns an address's key, and its option if it has one.
func Split(address string) (key, option string) {
	key, option, _ = strings.Cut(address, ".")
	return key, option
}

// Key returns an address without its option.
func Key(address string) string {
	key, _ := Split(address)
	return key
}

// Family returns a key without its number or its name: "scsi" for "scsi12", and "entry:" for "entry:office".
func Family(key string) string {
	if colon := strings.IndexByte(key, ':'); colon >= 0 {
		return key[:colon+1]
	}
	return strings.TrimRightFunc(key, func(r rune) bool { return '0' <= r && r <= '9' })
}

// NaturalOrder compares addresses so that scsi2 comes before scsi10, and a device before its options.
func NaturalOrder(a, b string) int {
	keyA, keyB := Key(a), Key(b)
	if keyA == keyB {
		return cmp.Compare(a, b)
	}
	return cmp.Or(cmp.Compare(Family(keyA), Family(keyB)), cmp.Compare(len(keyA), len(keyB)), cmp.Compare(keyA, keyB))
}

func sortedAddresses[V any](byAddress map[string]V) []string {
	return slices.SortedFunc(maps.Keys(byAddress), NaturalOrder)
}
