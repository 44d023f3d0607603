package converge

import (
	"cmp"
	"strings"

	"fixpoint/internal/diag"
)

// Model declares one kind of object on a platform.
type Model struct {
	// Fields is keyed by address. "net#" stands for every numbered key of that family, and "env.*" for every option.
	// "*.*" is any other option that is not a device's.
	Fields map[string]*Field
	// Describe names an object for messages, from whatever is known of it: "VM 100 (web)".
	Describe func(Settings) string
	// HoldsData makes replacement the last resort: only an edit to a known value may cause one.
	HoldsData bool
	// RefusesBlanks makes an empty text invalid for a required setting, unless the server can choose that.
	RefusesBlanks bool
	// Check refuses combinations of stated values. It may be nil.
	Check func(*Desired) diag.List
	// Review adds what the platform knows to the steps: their effects, and those that cannot be taken. It runs at
	// plan, and again at apply against a fresh read. It may be nil.
	Review func(*Proposal)
	// Infer adds the addresses that say in other terms what one dialect's state has. It may be nil.
	Infer func(Settings)
}

// Role says what a field is for.
type Role int

const (
	// Setting is a value that the server keeps.
	Setting Role = iota
	// Device is the presence of a device. The key's options describe it.
	Device
	// Origin is an input to creation that the server forgets. Only a change between two recorded values replaces.
	Origin
	// Steering guides an apply and never makes a difference.
	Steering
	// DestroyTimeout is Steering that destroy needs too, so an edit of a recorded value updates state.
	DestroyTimeout
	// Stored lives only in state, which any change of it updates. Destroy sees nothing else.
	Stored
)

// Change says what it takes to alter a setting of a running object.
type Change int

const (
	// Live changes take effect at once.
	Live Change = iota
	// Restart changes take effect at the next start.
	Restart
	// Fixed values cannot change.
	Fixed
)

// Field is the one declaration of an address.
type Field struct {
	Kind   Kind
	Role   Role
	Change Change
	Doc    string

	// Default is what the server means by an absent value. DefaultFrom names an address whose value it means instead.
	Default, DefaultFrom string
	// Needs lists the addresses that Kind.Same looks at.
	Needs []string

	// Chosen is a value that the server picks when none is given. Omitting it leaves it alone.
	Chosen bool
	// Needed is a value that the server picks when none is given, and cannot do without. It is Chosen in a dialect
	// that has no default for it.
	Needed bool
	// Insists holds an omitted setting to the dialect's default, even where it is absent or inherited.
	Insists bool
	// Source marks the origin that makes an object a copy of another, whose omitted settings are inherited.
	Source bool
	// Spent is an origin whose change the incumbent ignores. It is a warning, and never replaces.
	Spent bool
	// Final refuses an edit that only a replacement could carry out.
	Final bool
	// Marks is an option that tells one device from another that has taken its slot.
	Marks bool
	// GrowOnly is a whole number that the server cannot lower, Unless a step changes one of these other options.
	GrowOnly bool
	Unless   []string
	// Fragile is an option that a step for another option of its device can undo.
	Fragile bool
	// Secret keeps a value out of messages and private state.
	Secret bool
	// Overridden says why the server has another value than the one it was sent, or returns "" if it would not.
	Overridden func(want, have string, context Settings) string

	// Samples are valid values of different meaning for the field walk. They replace the kind's.
	Samples []string
}

var undeclared = &Field{Kind: Text}

// Field returns the declaration of an address. Facts and what the model does not know are plain text.
func (m *Model) Field(address string) *Field {
	if field, ok := m.Fields[address]; ok {
		return field
	}
	key, option := Split(address)
	if family := Family(key); family != key {
		if field, ok := m.Fields[family+"#"+address[len(key):]]; ok {
			return field
		}
	}
	if field, ok := m.Fields[key+".*"]; ok && option != "" {
		return field
	}
	if field, ok := m.Fields["*.*"]; ok && option != "" && !strings.HasPrefix(key, "@") && m.Field(key).Role != Device {
		return field
	}
	return undeclared
}

// Declares reports whether the model knows an address.
func (m *Model) Declares(address string) bool {
	return strings.HasPrefix(address, "@") || m.Field(address) != undeclared
}

// Explain describes an attribute of a block that is about slot.
func (m *Model) Explain(a *Attr, slot string) string {
	switch {
	case a.NoEffect != "":
		return "Has no effect. " + a.NoEffect
	case a.Text != "" || len(a.Addresses) == 0:
		return a.Text
	case a.Entries != nil:
		return m.Field(a.Addresses[0] + ".*").Doc
	}
	return m.Field(Resolve(a.Addresses[0], slot)).Doc
}

// deviceOf returns the slot of the device that an address is an option of, or "".
func (m *Model) deviceOf(address string) string {
	if key, option := Split(address); option != "" && m.Field(key).Role == Device {
		return key
	}
	return ""
}

// Effective returns what value means at an address: itself, or the server's default if it is absent.
func (m *Model) Effective(address, value string, context Settings) string {
	field := m.Field(address)
	if value == "" && field.DefaultFrom != "" {
		return m.Effective(field.DefaultFrom, context[field.DefaultFrom], context)
	}
	return cmp.Or(value, field.Default)
}

// Same reports whether a server that has one value already is as a write of the other would leave it.
func (m *Model) Same(address, want, have string, context Settings) bool {
	if want == have {
		return true
	}
	want, have = m.Effective(address, want, context), m.Effective(address, have, context)
	return want == have || m.Field(address).Kind.same(want, have, context)
}

// Met reports whether have is the closest that the server can come to want.
func (m *Model) Met(address, want, have string, context Settings) bool {
	field := m.Field(address)
	switch {
	case field.Role == Device:
		return want == have
	case field.Role != Setting, field.Secret && have == Masked && want != "":
		return true
	}
	return m.Same(address, want, have, context) || field.GrowOnly && exceeds(have, want) || field.overridden(want, have, context) != ""
}

func (f *Field) overridden(want, have string, context Settings) string {
	if f.Overridden == nil {
		return ""
	}
	return f.Overridden(want, have, context)
}

// Show writes a value for a message.
func (f *Field) Show(value string) string {
	switch {
	case value == "":
		return "unset"
	case f.Secret:
		return "(sensitive)"
	case f.Kind.Show != nil:
		return f.Kind.Show(value)
	}
	return value
}

// inState reports whether state is the only place that holds the field's value.
func (f *Field) inState() bool {
	return f.Role != Setting && f.Role != Device
}

// exceeds compares two whole numbers without a sign or leading zeros.
func exceeds(a, b string) bool {
	return b != "" && cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) > 0
}
