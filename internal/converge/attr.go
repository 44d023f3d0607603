package converge

import (
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// Attr is one attribute of a dialect. It is made by a constructor in binding.go and refined by the methods here.
type Attr struct {
	Name string
	Type cty.Type
	Binding
	// Text replaces the field's description.
	Text string

	IsRequired, IsComputed, IsOutput, IsSensitive, IsDeprecated, IsWriteOnly bool
	// LooksOptional is an output that the incumbent's schema lets a configuration set, to no effect.
	LooksOptional bool
	// IsSupplied is read-only for users, and gets its configured value from the provider.
	IsSupplied bool
	// Merges names the maps beside an output that it is the union of. A later one wins.
	Merges []string

	// Defaults has the dialect's default for each address, in the model's terms.
	Defaults []string
	// Tolerated values meet an omission too.
	Tolerated []string
	IsLoose   bool
	// IsAdoptable is IsLoose for an object that we did not create.
	IsAdoptable    bool
	IsAlias        bool
	IsGate         bool
	IsHiddenOnCopy bool
	// NoEffect gives the reason why the attribute is accepted and does nothing.
	NoEffect string
	// Entries makes a map attribute hold the options of the key in Addresses, each owned on its own.
	Entries *Entries
	// Form presents the attribute in the schema as a block of the same type. Its value is still one setting.
	Form *Block

	version, olderState     string
	namesClass, numbersSlot bool
	spares                  string
	classes                 []string
	device                  *Block

	namesSlot       bool
	closedByDefault bool
	completed       bool
	// unset is the number that stands for an absent value.
	unset cty.Value
}

// Entries maps the keys of a map attribute to options.
type Entries struct {
	// Option returns the option for a key, or says why there can be none.
	Option func(key string) (string, error)
	// Shared is for a key that others write to as well. State shows an entry only if it was stated or imported.
	Shared bool
	// Hidden reports the options that state shows only if they are stated, such as the server's own. It may be nil.
	Hidden func(option string) bool
}

// Doc describes the attribute where the field's own description does not fit.
func (a *Attr) Doc(text string) *Attr { a.Text = text; return a }

// Required makes the CLI insist on a value.
func (a *Attr) Required() *Attr { a.IsRequired = true; return a }

// Computed marks an optional attribute as computed in the schema.
func (a *Attr) Computed() *Attr { a.IsComputed = true; return a }

// Output makes the attribute read-only.
func (a *Attr) Output() *Attr { a.IsOutput = true; return a }

// OptionalOutput is Output for an attribute that the schema must call optional too.
func (a *Attr) OptionalOutput() *Attr { a.IsOutput, a.LooksOptional = true, true; return a }

// WriteOnly is for a secret that never reaches state. While the setting at version is stated, only a change of that
// sends the secret again, so that it may come from a source that gives a new one in every run.
// It is not marked sensitive: the CLI never shows it, and would plan an update to add the mark to an incumbent's state.
func (a *Attr) WriteOnly(version string) *Attr {
	a.IsWriteOnly, a.IsAlias, a.version = true, true, version
	return a
}

// Sensitive hides the value in the CLI's output.
func (a *Attr) Sensitive() *Attr { a.IsSensitive = true; return a }

// Deprecated marks the attribute so in the schema.
func (a *Attr) Deprecated() *Attr { a.IsDeprecated = true; return a }

// Default sets what omitting the attribute asks for, one value for each address.
func (a *Attr) Default(values ...string) *Attr { a.Defaults = values; return a }

// Tolerate lists values that the incumbent writes when the attribute is omitted, so that they are no drift.
func (a *Attr) Tolerate(values ...string) *Attr { a.Tolerated = values; return a }

// Loose leaves an omitted setting alone, unless an earlier apply stated it.
func (a *Attr) Loose() *Attr { a.IsLoose = true; return a }

// Adoptable is Loose for an object that we did not create. It is for what the incumbent leaves alone when omitted.
// Nor does a value replace such an object before an apply has stated it: the incumbent lives with that difference.
func (a *Attr) Adoptable() *Attr { a.IsAdoptable = true; return a }

// AdoptableFrom is Adoptable for a state with the top-level attribute marker, which only an older release writes.
func (a *Attr) AdoptableFrom(marker string) *Attr { a.olderState = marker; return a }

// Alias marks a second name for a setting. State fills it only while it is in use.
func (a *Attr) Alias() *Attr { a.IsAlias = true; return a }

// Gate makes an empty value mean that the block's device is absent. With several gates, all must be empty.
func (a *Attr) Gate() *Attr { a.IsGate = true; return a }

// Completed is for a value that may leave some of its addresses to the server. State has it in full, so that what
// refers to it gets the thing itself and not a request for another.
func (a *Attr) Completed() *Attr { a.completed = true; return a }

// Unset names the number that means "no value", such as 0 or -1.
func (a *Attr) Unset(number int64) *Attr { a.unset = cty.NumberIntVal(number); return a }

// DefaultAt returns the dialect's default for the attribute's i-th address.
func (a *Attr) DefaultAt(i int) string {
	if i < len(a.Defaults) {
		return a.Defaults[i]
	}
	return ""
}

// decode returns a present value's text for each address.
func (a *Attr) decode(value cty.Value) ([]string, error) {
	if a.unset != cty.NilVal && identical(value, a.unset) {
		return make([]string, len(a.Addresses)), nil
	}
	return a.Decode(value)
}

// isPartial reports whether a value is known, and leaves one of the addresses open.
func (a *Attr) isPartial(value cty.Value) bool {
	if !present(value) {
		return false
	}
	texts, _ := a.decode(value) // Validation reports an error.
	return slices.Contains(texts, Unstated)
}

// Spell returns the attribute's value for the given text at each address.
func (a *Attr) Spell(values []string) cty.Value {
	if a.unset != cty.NilVal && values[0] == "" {
		return a.unset
	}
	return a.Encode(values)
}

// blank is the value of an attribute of a device that is not there.
func (a *Attr) blank() cty.Value {
	if a.unset != cty.NilVal {
		return a.unset
	}
	return Zero(a.Type)
}
