package dialect

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/model"
)

// Attr is the one builder of a declaration: an attribute, the field behind it, or both.
//
//	String("comment", "comment").Of(model.Trimmed, "A comment.")  // both, where a model has one dialect
//	Field("acpi", model.Flag, "Whether the VM has ACPI.")          // a field that several dialects share,
//	Bool("acpi", "acpi")                                           // and one dialect's attribute for it
//
// A method that does not suit the attribute's binding panics, as soon as the provider is built.
type Attr struct {
	Name    string
	Type    cty.Type
	Binding Binding
	// Field is the field that is declared here. It is nil if the model has its own.
	Field *model.Field
	// Text replaces the field's description.
	Text string

	IsRequired, IsComputed, IsSensitive, IsDeprecated, IsWriteOnly bool
	// LooksOptional is an output that the incumbent's schema lets a configuration set, to no effect.
	LooksOptional bool
	// Form presents the attribute in the schema as a block of the same type. Its value is still one setting.
	Form *Block

	classes []model.Class
}

// With applies options that a platform defines.
func (a *Attr) With(options ...func(*Attr)) *Attr {
	for _, option := range options {
		option(a)
	}
	return a
}

// Named returns a copy under another name, which can be refined on its own.
func (a *Attr) Named(name string) *Attr {
	clone := copyOf(a)
	clone.Name, clone.Field = name, copyOf(a.Field)
	switch binding := a.Binding.(type) {
	case *Setting:
		clone.Binding = copyOf(binding)
	case *Output:
		clone.Binding = copyOf(binding)
	case *FactOutput:
		clone.Binding = copyOf(binding)
	case *Entries:
		clone.Binding = copyOf(binding)
	}
	return clone
}

func copyOf[T any](original *T) *T {
	if original == nil {
		return nil
	}
	return new(*original)
}

// Doc describes the attribute where the field's own description does not fit.
func (a *Attr) Doc(text string) *Attr { a.Text = text; return a }

func (a *Attr) Required() *Attr { a.IsRequired = true; return a }

// Computed marks an optional attribute as computed in the schema.
func (a *Attr) Computed() *Attr { a.IsComputed = true; return a }

func (a *Attr) Sensitive() *Attr { a.IsSensitive = true; return a }

// Deprecated marks the attribute so in the schema.
func (a *Attr) Deprecated() *Attr { a.IsDeprecated = true; return a }

func (a *Attr) Output() *Attr {
	if setting := a.Setting(); setting != nil {
		a.Binding = &Output{setting.Values}
	}
	return a
}

// OptionalOutput is Output for an attribute that the schema must call optional too.
func (a *Attr) OptionalOutput() *Attr { a.LooksOptional = true; return a.Output() }

// ID makes the attribute the id of SDKv2 providers, which their schemas call optional although it cannot be set.
func (a *Attr) ID() *Attr {
	a.Name, a.Codec().Decode = "id", nil
	return a.OptionalOutput().Doc("The id of the resource.")
}

// WriteOnly is for a secret that never reaches state. While the setting at version is stated, only a change of that
// sends the secret again, so that it may come from a source that gives a new one in every run.
// It is not marked sensitive: the CLI never shows it, and would plan an update to add the mark to an incumbent's state.
func (a *Attr) WriteOnly(version model.Address) *Attr {
	a.IsWriteOnly, a.Setting().Version = true, version
	return a.Alias()
}

// Default sets what omitting the attribute asks for, one value for each address.
func (a *Attr) Default(values ...string) *Attr { a.Setting().Defaults = values; return a }

// AlsoDefault lists values that the incumbent writes when the attribute is omitted, so that they are no drift.
func (a *Attr) AlsoDefault(values ...string) *Attr { a.Setting().AlsoDefault = values; return a }

// IfOmitted says what leaving the attribute out means. On a field without an attribute it holds in every dialect.
func (a *Attr) IfOmitted(omission model.Omission) *Attr {
	if entries := a.Entries(); entries != nil {
		entries.IfOmitted = omission
	} else if a.Name == "" {
		a.Field.IfOmitted = omission
	} else {
		a.Setting().IfOmitted = omission
	}
	return a
}

// KeptIfStateHas is DefaultUnlessAdopted for a state with the top-level attribute marker, which only an older release writes.
func (a *Attr) KeptIfStateHas(marker string) *Attr { a.Setting().olderState = marker; return a }

// Alias marks a second name for a setting. State fills it only while it is in use.
func (a *Attr) Alias() *Attr { a.Setting().IsAlias = true; return a }

// HiddenOnClone keeps what a clone inherited out of state, which then reads as if the attribute had its default.
// It is for a top-level attribute that the incumbent would reset once it saw another value there.
func (a *Attr) HiddenOnClone() *Attr { a.Setting().IsHiddenOnClone = true; return a }

// EnablesDevice makes an empty value mean that the block's device is absent. With several such, all must be empty.
func (a *Attr) EnablesDevice() *Attr { a.Setting().enablesDevice = true; return a }

// Completed is for a value that may leave some of its addresses to the server. State has it in full, so that what
// refers to it gets the thing itself and not a request for another.
func (a *Attr) Completed() *Attr { a.Setting().completed = true; return a }

// Unset names the number that means "no value", such as 0 or -1.
func (a *Attr) Unset(number int64) *Attr { a.Codec().unset = cty.NumberIntVal(number); return a }

// For limits an attribute of a block with Classes to some of them.
func (a *Attr) For(classes ...model.Class) *Attr { a.classes = classes; return a }

// IsFor reports whether the attribute says something about a device of the class.
func (a *Attr) IsFor(class model.Class) bool {
	return a.classes == nil || slices.Contains(a.classes, class)
}

// Setting returns the attribute's binding if it is one, or else nil.
func (a *Attr) Setting() *Setting {
	setting, _ := a.Binding.(*Setting)
	return setting
}

// Entries returns the attribute's binding if it is one, or else nil.
func (a *Attr) Entries() *Entries {
	entries, _ := a.Binding.(*Entries)
	return entries
}

// Values returns the addresses of a Setting or an Output, or else nil.
func (a *Attr) Values() *Values {
	switch binding := a.Binding.(type) {
	case *Setting:
		return &binding.Values
	case *Output:
		return &binding.Values
	}
	return nil
}

// Codec returns the conversion of a Setting, an Output or a FactOutput, or else nil.
func (a *Attr) Codec() *Codec {
	if fact, ok := a.Binding.(*FactOutput); ok {
		return &fact.Codec
	} else if values := a.Values(); values != nil {
		return &values.Codec
	}
	return nil
}

// Address returns the attribute's first address, which for a map is "KEY.*". It is empty if there is none.
func (a *Attr) Address() model.Address {
	if entries := a.Entries(); entries != nil {
		return entries.Key.At("*")
	} else if values := a.Values(); values != nil && len(values.Addresses) > 0 {
		return values.Addresses[0]
	}
	return ""
}

// IsOutput reports whether the attribute is read-only.
func (a *Attr) IsOutput() bool {
	switch a.Binding.(type) {
	case *Output, *FactOutput, union, slotNumber:
		return true
	}
	return false
}

// IsSupplied reports whether the provider, and not the user, configures the attribute.
func (a *Attr) IsSupplied() bool { return a.Entries() != nil && a.Entries().Supplied }

// NamesSlot reports whether the attribute is a SlotName.
func (a *Attr) NamesSlot() bool { return is[slotName](a) }

func is[B Binding](a *Attr) bool {
	_, ok := a.Binding.(B)
	return ok
}

func (a *Attr) isAlias() bool { return a.Setting() != nil && a.Setting().IsAlias }

func (a *Attr) hasNoEffect() bool {
	binding, _ := a.Binding.(unbound)
	return binding.noEffect
}

func (a *Attr) enablesDevice() bool {
	return is[enabled](a) || a.Setting() != nil && a.Setting().enablesDevice
}

// offByDefault reports whether the attribute, if it is omitted, says that there is no device.
func (a *Attr) offByDefault() bool {
	binding, ok := a.Binding.(enabled)
	return ok && !binding.byDefault
}

// blank is the value of an attribute of a device that is not there.
func (a *Attr) blank() cty.Value {
	if codec := a.Codec(); codec != nil && codec.unset != cty.NilVal {
		return codec.unset
	}
	return Zero(a.Type)
}

// Explain describes an attribute of a block that is about slot.
func (a *Attr) Explain(schema model.Schema, slot model.Key) string {
	switch {
	case a.Text != "":
		return a.Text
	case a.Field != nil:
		return a.Field.Doc
	}
	return schema.Field(a.Address().In(slot)).Doc
}
