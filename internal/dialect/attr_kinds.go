package dialect

import (
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/model"
)

// Bound is an attribute with its own conversion to several addresses.
func Bound(name string, t cty.Type, codec Codec, addresses ...model.Address) *Attr {
	return &Attr{Name: name, Type: t, Binding: &Setting{Values: Values{addresses, codec}}}
}

// Converted is an attribute with its own conversion to one address.
func Converted(name string, t cty.Type, address model.Address, decode func(cty.Value) (string, error), encode func(string) cty.Value) *Attr {
	return Bound(name, t, Single(decode, encode), address)
}

// Single is the conversion of one text. decode may be nil for an output.
func Single(decode func(cty.Value) (string, error), encode func(string) cty.Value) Codec {
	codec := Codec{Encode: func(values []string) cty.Value { return encode(values[0]) }}
	if decode != nil {
		codec.Decode = func(value cty.Value) ([]string, error) {
			text, err := decode(value)
			return []string{text}, err
		}
	}
	return codec
}

// Plain is the conversion of a string, a number, a Flag, or a list or set of strings or numbers that the model holds
// with a separator.
func Plain(t cty.Type, separator string) Codec {
	return Single(func(value cty.Value) (string, error) { return textOf(value, separator), nil },
		func(text string) cty.Value { return valueOf(t, text, separator) })
}

// String is an attribute that holds an address's text.
func String(name string, address model.Address) *Attr {
	return Bound(name, cty.String, Plain(cty.String, ""), address)
}

// Number is an attribute that holds a number. The field's kind says whether it must be whole.
func Number(name string, address model.Address) *Attr {
	return Bound(name, cty.Number, Plain(cty.Number, ""), address)
}

// Bool is an attribute for a Flag.
func Bool(name string, address model.Address) *Attr {
	return Bound(name, cty.Bool, Plain(cty.Bool, ""), address)
}

// Strings is a list of strings for an address that holds them with a separator.
func Strings(name string, address model.Address, separator string) *Attr {
	return Bound(name, cty.List(cty.String), Plain(cty.List(cty.String), separator), address)
}

// StringSet is Strings as a set.
func StringSet(name string, address model.Address, separator string) *Attr {
	return Bound(name, cty.Set(cty.String), Plain(cty.Set(cty.String), separator), address)
}

// Either is a boolean attribute for an address that holds one of two words.
func Either(name string, address model.Address, yes, no string) *Attr {
	return Converted(name, cty.Bool, address, func(v cty.Value) (string, error) {
		if v.True() {
			return yes, nil
		}
		return no, nil
	}, func(text string) cty.Value { return cty.BoolVal(text == yes) })
}

// Derived is an output that follows from one address.
func Derived(name string, t cty.Type, address model.Address, encode func(string) cty.Value) *Attr {
	return Converted(name, t, address, nil, encode).Output()
}

// Fact is an output that shows a fact, whose items are joined by commas if it has any.
func Fact(name string, t cty.Type, fact model.Fact) *Attr {
	return FactWith(name, t, fact, Plain(t, ","))
}

// DerivedFact is an output that follows from a fact.
func DerivedFact(name string, t cty.Type, fact model.Fact, encode func(string) cty.Value) *Attr {
	return FactWith(name, t, fact, Single(nil, encode))
}

// FactWith is Fact with its own conversion.
func FactWith(name string, t cty.Type, fact model.Fact, codec Codec, also ...model.Address) *Attr {
	return &Attr{Name: name, Type: t, Binding: &FactOutput{Codec: codec, Fact: fact, Also: also}}
}

// IDFrom is an ID that holds one address's text.
func IDFrom(address model.Address) *Attr { return String("id", address).ID() }

// Map is a map of strings that holds the options of a key.
func Map(name string, key model.Key, option func(mapKey string) (string, error)) *Attr {
	return &Attr{Name: name, Type: cty.Map(cty.String), Binding: &Entries{Key: key, Option: option}}
}

// Merged is an output that has the entries of several maps declared before it. A later one wins.
func Merged(name string, maps ...string) *Attr {
	return &Attr{Name: name, Type: cty.Map(cty.String), Binding: union(maps)}
}

// Enabled is a switch that says whether its block's device exists.
func Enabled(name string, byDefault bool) *Attr {
	return &Attr{Name: name, Type: cty.Bool, Binding: enabled{byDefault}, Text: "Whether the device exists."}
}

// KeepsDevice is a switch that leaves a slot's device alone although the configuration does not describe it.
func KeepsDevice(name string, slot model.Key) *Attr {
	return &Attr{Name: name, Type: cty.Bool, Binding: keepsDevice{slot}}
}

// SlotName is the attribute of a Keyed block that names its slot.
func SlotName(name string, t cty.Type) *Attr { return &Attr{Name: name, Type: t, Binding: slotName{}} }

// SlotNumber is an output that has the number of its block's slot.
func SlotNumber(name string) *Attr { return &Attr{Name: name, Type: cty.Number, Binding: slotNumber{}} }

// ClassName is the attribute of a block with Classes that names its device's class, or Ignore.
func ClassName(name string) *Attr { return &Attr{Name: name, Type: cty.String, Binding: className{}} }

// NoEffect is an attribute that is accepted for compatibility and does nothing, for the given reason.
func NoEffect(name string, t cty.Type, reason string) *Attr {
	return &Attr{Name: name, Type: t, Binding: unbound{noEffect: true}, Text: "Has no effect. " + reason}
}

// Normalized is an attribute that only the dialect's Normalize reads.
func Normalized(name string, t cty.Type) *Attr { return &Attr{Name: name, Type: t, Binding: unbound{}} }

// UnlessZero makes the type's zero value say nothing, as if the attribute were omitted.
func (a *Attr) UnlessZero() *Attr {
	values, decode := a.Values(), a.Codec().Decode
	values.Decode = func(value cty.Value) ([]string, error) {
		if identical(value, Zero(a.Type)) {
			return slices.Repeat([]string{Unstated}, len(values.Addresses)), nil
		}
		return decode(value)
	}
	return a
}

func textOf(value cty.Value, separator string) string {
	switch value.Type() {
	case cty.String:
		return value.AsString()
	case cty.Number:
		number, _ := value.AsBigFloat().Float64()
		return model.FormatNumber(number)
	case cty.Bool:
		if value.True() {
			return "1"
		}
		return "0"
	}
	var items []string
	for _, item := range value.AsValueSlice() {
		if !item.IsNull() {
			items = append(items, textOf(item, ""))
		}
	}
	return strings.Join(items, separator)
}

func valueOf(t cty.Type, text, separator string) cty.Value {
	switch {
	case t == cty.String:
		return cty.StringVal(text)
	case t == cty.Number:
		return NumberValue(text)
	case t == cty.Bool:
		return cty.BoolVal(text == "1")
	case text == "":
		return Zero(t)
	}
	return Collection(t, strings.Split(text, separator))
}
