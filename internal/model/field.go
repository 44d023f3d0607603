package model

// Role says what a field is for.
type Role int

const (
	// Setting is a value that the server keeps.
	Setting Role = iota
	// CreateOnly is an input to creation that the server forgets. Only a change between two recorded values replaces.
	CreateOnly
	// ApplyOption guides an apply and never makes a difference.
	ApplyOption
	// DestroyTimeout is an ApplyOption that destroy needs too, so an edit of a recorded value updates state.
	DestroyTimeout
	// StateOnly lives only in state, which any change of it updates. Destroy sees nothing else.
	StateOnly
)

// Change says what it takes to alter a setting of a running object.
type Change int

const (
	// Live changes take effect at once.
	Live Change = iota
	// Restart changes take effect at the next start.
	Restart
	// ForceNew values cannot change.
	ForceNew
)

// Traits are a driver's own flags on a field, such as how its server takes the value.
type Traits uint16

// Field is the one declaration of an address.
type Field struct {
	Kind   Kind
	Role   Role
	Change Change
	Doc    string

	// Default is what the server means by an absent value. DefaultFrom names an address whose value it means instead.
	Default     string
	DefaultFrom Address
	// DependsOn lists the addresses that Kind.Same looks at.
	DependsOn []Address
	// IfOmitted, unless it is TheDefault, holds in every dialect.
	IfOmitted Omission

	// CloneSource names the object that this one is a clone of.
	CloneSource bool
	// WarnsOnChange is a CreateOnly value whose change the incumbent ignores, so that it never replaces.
	WarnsOnChange bool
	// NeverReplaces refuses an edit that only a replacement could carry out.
	NeverReplaces bool
	// FromSource is a value that a clone cannot be given, so that no edit of it is worth replacing one.
	FromSource bool
	// IdentifiesDevice is an option that tells one device from another that has taken its slot.
	IdentifiesDevice bool
	// GrowOnly is a whole number that the server cannot lower, Unless a step changes one of these other options.
	GrowOnly bool
	Unless   []string
	// CheckedAfterWrite is an option that a step for another option of its device can undo.
	CheckedAfterWrite bool
	// Secret keeps a value out of messages and private state.
	Secret bool
	// Overridden says why the server has another value than the one it was sent, or returns "" if it would not.
	Overridden func(want, have string, context Object) string

	// Delegated reports whether the server changes the value by itself. State then keeps what was last applied, so
	// that an edit to what the server has chosen shows in the plan.
	Delegated func(context Object) bool

	Traits Traits
}

// Has reports whether the field has one of the traits.
func (f *Field) Has(traits Traits) bool { return f.Traits&traits != 0 }

// OnServer reports whether the server keeps the value. Otherwise only state does.
func (f *Field) OnServer() bool { return f.Role == Setting }

// WhyOverridden is Overridden for any field.
func (f *Field) WhyOverridden(want, have string, context Object) string {
	if f.Overridden == nil {
		return ""
	}
	return f.Overridden(want, have, context)
}

// Shrinks reports whether going from one value to another would lower a size that can only grow. Both are whole
// numbers without a sign or leading zeros.
func (f *Field) Shrinks(from, to string) bool {
	return f.GrowOnly && to != "" && (len(from) > len(to) || len(from) == len(to) && from > to)
}

// Mask returns the value as private state may have it.
func (f *Field) Mask(value string) string {
	if f.Secret && value != "" {
		return Masked
	}
	return value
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
