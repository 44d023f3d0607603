package dialect

import (
	"strconv"

	"github.com/zclconf/go-cty/cty"
)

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

// Collection makes a list or a set of strings or numbers.
func Collection(t cty.Type, items []string) cty.Value {
	values := make([]cty.Value, len(items))
	for i, item := range items {
		values[i] = valueOf(t.ElementType(), item, "")
	}
	return Collect(t, values)
}

func StringList(items []string) cty.Value { return Collection(cty.List(cty.String), items) }

// Collect makes a list or a set, which may be empty.
func Collect(t cty.Type, elements []cty.Value) cty.Value {
	switch {
	case len(elements) == 0:
		return Zero(t)
	case t.IsSetType():
		return cty.SetVal(elements)
	}
	return cty.ListVal(elements)
}

func StringMap(entries map[string]string) cty.Value {
	values := make(map[string]cty.Value, len(entries))
	for key, value := range entries {
		values[key] = cty.StringVal(value)
	}
	return mapOf(values)
}

func mapOf(entries map[string]cty.Value) cty.Value {
	if len(entries) == 0 {
		return cty.MapValEmpty(cty.String)
	}
	return cty.MapVal(entries)
}

// Zero returns the empty value of a type, as SDKv2 providers write it to state.
func Zero(t cty.Type) cty.Value {
	switch {
	case t == cty.String:
		return cty.StringVal("")
	case t == cty.Number:
		return cty.Zero
	case t == cty.Bool:
		return cty.False
	case t.IsListType():
		return cty.ListValEmpty(t.ElementType())
	case t.IsSetType():
		return cty.SetValEmpty(t.ElementType())
	case t.IsMapType():
		return cty.MapValEmpty(t.ElementType())
	}
	return cty.NullVal(t)
}

// identical is RawEquals, which compares numbers by writing them out in decimal and takes long over it.
func identical(a, b cty.Value) bool {
	if a.Type() == cty.Number && b.Type() == cty.Number && present(a) && present(b) {
		return a.AsBigFloat().Cmp(b.AsBigFloat()) == 0
	}
	return a.RawEquals(b)
}

// present reports whether a value is known and not null.
func present(value cty.Value) bool { return value.IsKnown() && !value.IsNull() }

var (
	missing   = cty.NullVal(cty.DynamicPseudoType)
	undecided = cty.DynamicVal
)

// member returns an attribute of an object that may be null or unknown.
func member(object cty.Value, name string) cty.Value {
	switch {
	case !object.IsKnown():
		return undecided
	case object.IsNull():
		return missing
	}
	return object.GetAttr(name)
}
