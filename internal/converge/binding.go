package converge

import (
	"errors"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// Binding converts between an attribute's value and the text at one or more addresses.
type Binding struct {
	Addresses []string
	// Decode gets a known, non-null value. It returns Unstated for an address that this value says nothing about.
	// An output needs it only if its value in state helps to find the object or device.
	Decode func(cty.Value) ([]string, error)
	// Encode gets the effective values. It returns cty.NilVal to keep what state has.
	Encode func(values []string) cty.Value
}

// Unstated is what Decode returns for an address that the value leaves open.
const Unstated = "\x00unstated"

// Bound is an attribute with its own conversion.
func Bound(name string, t cty.Type, binding Binding) *Attr {
	return &Attr{Name: name, Type: t, Binding: binding}
}

// Converted is an attribute with its own conversion to one address.
func Converted(name string, t cty.Type, address string, decode func(cty.Value) (string, error), encode func(string) cty.Value) *Attr {
	binding := Binding{Addresses: []string{address}, Encode: func(values []string) cty.Value { return encode(values[0]) }}
	if decode != nil {
		binding.Decode = func(value cty.Value) ([]string, error) {
			text, err := decode(value)
			return []string{text}, err
		}
	}
	return Bound(name, t, binding)
}

// Derived is an output that follows from one address.
func Derived(name string, t cty.Type, address string, encode func(string) cty.Value) *Attr {
	return Converted(name, t, address, nil, encode).Output()
}

// String is an attribute that holds an address's text.
func String(name, address string) *Attr {
	return Converted(name, cty.String, address, func(v cty.Value) (string, error) { return v.AsString(), nil }, cty.StringVal)
}

// Number is an attribute that holds a number. The field's kind says whether it must be whole.
func Number(name, address string) *Attr {
	return Converted(name, cty.Number, address, func(v cty.Value) (string, error) {
		value, _ := v.AsBigFloat().Float64()
		return formatNumber(value), nil
	}, NumberValue)
}

// NumberValue parses a number, and gives zero for anything else.
func NumberValue(text string) cty.Value {
	// A parsed number has 512 bits, which makes everything that is done with it slow.
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return cty.NumberIntVal(whole)
	}
	if value, err := cty.ParseNumberVal(text); err == nil && !value.AsBigFloat().IsInf() {
		return value
	}
	return cty.Zero
}

// Bool is an attribute for a Flag.
func Bool(name, address string) *Attr { return Either(name, address, "1", "0") }

// Either is a boolean attribute for an address that holds one of two words.
func Either(name, address, yes, no string) *Attr {
	return Converted(name, cty.Bool, address, func(v cty.Value) (string, error) {
		if v.True() {
			return yes, nil
		}
		return no, nil
	}, func(text string) cty.Value { return cty.BoolVal(text == yes) })
}

// Strings is a list of strings for an address that holds them with a separator.
func Strings(name, address, separator string) *Attr {
	return Converted(name, cty.List(cty.String), address, joinWith(separator), func(text string) cty.Value {
		return StringList(splitAt(text, separator))
	})
}

// StringSet is Strings as a set.
func StringSet(name, address, separator string) *Attr {
	return Converted(name, cty.Set(cty.String), address, joinWith(separator), func(text string) cty.Value {
		if text == "" {
			return cty.SetValEmpty(cty.String)
		}
		return cty.SetVal(StringList(splitAt(text, separator)).AsValueSlice())
	})
}

// StringList converts a slice.
func StringList(items []string) cty.Value {
	if len(items) == 0 {
		return cty.ListValEmpty(cty.String)
	}
	values := make([]cty.Value, len(items))
	for i, item := range items {
		values[i] = cty.StringVal(item)
	}
	return cty.ListVal(values)
}

func joinWith(separator string) func(cty.Value) (string, error) {
	return func(list cty.Value) (string, error) {
		var items []string
		for _, item := range list.AsValueSlice() {
			if !item.IsNull() {
				items = append(items, item.AsString())
			}
		}
		return strings.Join(items, separator), nil
	}
}

func splitAt(text, separator string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(text, separator)
}

// Map is a map of strings that holds the options of a key.
func Map(name, key string, option func(mapKey string) (string, error)) *Attr {
	return &Attr{Name: name, Type: cty.Map(cty.String), Binding: Binding{Addresses: []string{key}}, Entries: &Entries{Option: option}}
}

// Merged is an output that has the entries of several maps declared before it.
func Merged(name string, maps ...string) *Attr {
	return &Attr{Name: name, Type: cty.Map(cty.String), IsOutput: true, Merges: maps}
}

// Enabled is a switch that says whether its block's device exists.
func Enabled(name string, byDefault bool) *Attr {
	return &Attr{Name: name, Type: cty.Bool, IsGate: true, closedByDefault: !byDefault, Text: "Whether the device exists."}
}

// SlotName is the attribute of a Keyed block that names its slot.
func SlotName(name string, t cty.Type) *Attr { return &Attr{Name: name, Type: t, namesSlot: true} }

// NamesSlot reports whether the attribute is a SlotName.
func (a *Attr) NamesSlot() bool { return a.namesSlot }

// Inert is an attribute that is accepted for compatibility and does nothing, for the given reason.
func Inert(name string, t cty.Type, reason string) *Attr {
	return &Attr{Name: name, Type: t, NoEffect: reason}
}

// ID is the id attribute of SDKv2 providers, which their schemas call optional although it cannot be set.
func ID(binding Binding) *Attr {
	binding.Decode = nil
	return Bound("id", cty.String, binding).OptionalOutput().Doc("The id of the resource.")
}

// IDFrom is an ID that holds one address's text.
func IDFrom(address string) *Attr { return ID(String("", address).Binding) }

var errEmptySlot = errors.New("must name a slot")
