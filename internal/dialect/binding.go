package dialect

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/model"
)

// Binding says what an attribute stands for in the model. It is one of the types in this file.
type Binding interface{ isBinding() }

type (
	// Setting is an attribute that a configuration gives, for one or more addresses.
	Setting struct {
		Values
		converge.OmissionRules
		// Defaults has the dialect's default for each address, in the model's terms.
		Defaults                 []string
		IsAlias, IsHiddenOnClone bool

		enablesDevice, completed bool
		// olderState is the top-level attribute that marks the states of KeptIfStateHas.
		olderState string
		// device is the list that the attribute stands in for.
		device *Block
	}
	// Output is a read-only attribute that follows from settings.
	Output struct{ Values }
	// FactOutput is a read-only attribute that follows from a fact.
	FactOutput struct {
		Codec
		Fact model.Fact
		// Also has the settings whose values Encode gets after the fact.
		Also []model.Address
	}
	// Entries is a map that holds the options of a key, each owned on its own.
	Entries struct {
		Key model.Key
		converge.OmissionRules
		// Option returns the option for a map key, or says why there can be none.
		Option func(mapKey string) (string, error)
		// Hidden reports the options that state shows only if they are stated, such as the server's own. It may be nil.
		Hidden func(option string) bool
		// Shared hides every option that was neither stated nor imported, since others write to the key as well.
		Shared bool
		// Supplied is read-only for users, and gets its configured value from the provider.
		Supplied bool
		// NullIfEmpty shows no entries as null, unless the map is written empty.
		NullIfEmpty bool
	}

	// union is an output that has the entries of the maps of these names. A later one wins.
	union []string
	// enabled says whether its block's device exists.
	enabled struct{ byDefault bool }
	// keepsDevice leaves a slot's device alone although the configuration does not describe it.
	keepsDevice struct{ slot model.Key }
	slotName    struct{}
	slotNumber  struct{}
	className   struct{}
	// unbound says nothing to the model. State has it as it was written.
	unbound struct{ noEffect bool }
)

func (*Setting) isBinding()    {}
func (*Output) isBinding()     {}
func (*FactOutput) isBinding() {}
func (*Entries) isBinding()    {}
func (union) isBinding()       {}
func (enabled) isBinding()     {}
func (keepsDevice) isBinding() {}
func (slotName) isBinding()    {}
func (slotNumber) isBinding()  {}
func (className) isBinding()   {}
func (unbound) isBinding()     {}

// Values ties an attribute's value to the text at some addresses.
type Values struct {
	Addresses []model.Address
	Codec
}

// Codec converts between an attribute's value and its texts in the model.
type Codec struct {
	// Decode gets a known, non-null value. It returns Unstated for an address that this value says nothing about.
	// An output needs it only if its value in state helps to find the object or device.
	Decode func(cty.Value) ([]string, error)
	// Encode gets the effective values. It returns cty.NilVal to keep what state has.
	Encode func(values []string) cty.Value
	// unset is the number that stands for an absent value.
	unset cty.Value
}

// Unstated is what Decode returns for an address that the value leaves open. No text is equal to it, as it is not UTF-8.
const Unstated = "\xffunstated"

// Spell returns the attribute's value for the given text at each address.
func (c *Codec) Spell(values []string) cty.Value {
	if c.unset != cty.NilVal && values[0] == "" {
		return c.unset
	}
	return c.Encode(values)
}

// decode returns a present value's text for each address.
func (v *Values) decode(value cty.Value) ([]string, error) {
	if v.unset != cty.NilVal && identical(value, v.unset) {
		return make([]string, len(v.Addresses)), nil
	}
	return v.Decode(value)
}

// in returns the addresses for a slot.
func (v *Values) in(slot model.Key) []model.Address {
	if !slices.ContainsFunc(v.Addresses, model.Address.Relative) {
		return v.Addresses
	}
	addresses := make([]model.Address, len(v.Addresses))
	for i, address := range v.Addresses {
		addresses[i] = address.In(slot)
	}
	return addresses
}

// means reports whether a value describes the object.
func (v *Values) means(schema model.Schema, value cty.Value, slot model.Key, object model.Object) bool {
	if v == nil || v.Decode == nil || !present(value) || !value.IsWhollyKnown() {
		return false
	}
	texts, err := v.decode(value)
	for i, text := range texts {
		address := v.Addresses[i].In(slot)
		field, have := schema.Field(address), object.Get(address)
		unverifiable := field.Secret && have == model.Masked && text != ""
		if !unverifiable && text != Unstated && !schema.Same(address, text, have, object) && field.WhyOverridden(text, have, object) == "" {
			return false
		}
	}
	return err == nil
}

// isPartial reports whether a value is known, and leaves one of the addresses open.
func (v *Values) isPartial(value cty.Value) bool {
	if !present(value) {
		return false
	}
	texts, _ := v.decode(value) // Validation reports an error.
	return slices.Contains(texts, Unstated)
}

// DefaultAt returns the dialect's default for the i-th address.
func (s *Setting) DefaultAt(i int) string {
	if i < len(s.Defaults) {
		return s.Defaults[i]
	}
	return ""
}

func (s *Setting) spellDefault() cty.Value {
	values := make([]string, len(s.Addresses))
	copy(values, s.Defaults)
	return s.Spell(values)
}
