// Package model says what an object on a server consists of: settings, devices and facts, the fields that declare
// them, and who owns a value. It knows no platform and no CLI, and does no I/O.
package model

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Key names one entry of an object in its platform's terms: a plain value such as "cores", a group of options such as
// "agent", or a slot for a device such as "scsi0".
type Key string

// Address names one setting: a key's own value ("cores") or one of its options ("scsi0.ssd").
type Address string

// Class is a kind of device, such as a disk or a CD drive.
type Class string

// Fact names something that a driver observes or remembers, and that no configuration sets.
type Fact string

// Family is the keys that differ only in their number or name: "scsi" has scsi12, and "entry:" has entry:office.
type Family string

func (k Key) Own() Address { return Address(k) }

// At returns the address of one of the key's options.
func (k Key) At(option string) Address { return Address(string(k) + "." + option) }

// Family returns the key without its number or name.
func (k Key) Family() Family {
	if colon := strings.IndexByte(string(k), ':'); colon >= 0 {
		return Family(k[:colon+1])
	}
	return Family(strings.TrimRightFunc(string(k), func(r rune) bool { return '0' <= r && r <= '9' }))
}

// Suffix returns the number or name that follows the family.
func (k Key) Suffix() string { return string(k[len(k.Family()):]) }

func (f Family) Nth(number int) Key { return Key(string(f) + strconv.Itoa(number)) }

// All returns the pattern with which a Schema declares every key of the family.
func (f Family) All() Key { return Key(f + "#") }

// Split returns the address's key, and its option if it has one.
func (a Address) Split() (Key, string) {
	key, option, _ := strings.Cut(string(a), ".")
	return Key(key), option
}

func (a Address) Key() Key {
	key, _ := a.Split()
	return key
}

func (a Address) Option() string {
	_, option := a.Split()
	return option
}

// Relative reports whether the address starts with "%", which stands for a slot that is given later.
func (a Address) Relative() bool { return strings.HasPrefix(string(a), "%") }

// In puts a slot into a relative address.
func (a Address) In(slot Key) Address {
	if a.Relative() {
		return Address(slot) + a[1:]
	}
	return a
}

// NaturalOrder compares keys or addresses so that scsi2 comes before scsi10.
func NaturalOrder[T ~string](a, b T) int {
	keyA, keyB := Address(a).Key(), Address(b).Key()
	if keyA == keyB {
		return cmp.Compare(a, b)
	}
	return cmp.Or(cmp.Compare(keyA.Family(), keyB.Family()), cmp.Compare(len(keyA), len(keyB)), cmp.Compare(keyA, keyB))
}

// Sorted returns a map's keys in natural order.
func Sorted[T ~string, V any](m map[T]V) []T {
	return slices.SortedFunc(maps.Keys(m), NaturalOrder[T])
}

// Join writes names of any type as a list.
func Join[T ~string](names []T, separator string) string {
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = string(name)
	}
	return strings.Join(texts, separator)
}

// Families has the number of slots in each of some families.
type Families map[Family]int

// Holds reports whether slot is one of the families' slots.
func (f Families) Holds(slot Key) bool {
	number, err := strconv.Atoi(slot.Suffix())
	return err == nil && number < f[slot.Family()] && slot == slot.Family().Nth(number)
}

func (f Families) String() string {
	var ranges []string
	for _, family := range slices.Sorted(maps.Keys(f)) {
		ranges = append(ranges, string(family.Nth(0)+" to "+family.Nth(f[family]-1)))
	}
	return strings.Join(ranges, ", ")
}
