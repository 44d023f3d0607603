package object

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/secret"
)

// The traits say how the API takes a field. The options below set them.
const (
	identifying model.Traits = 1 << iota
	resent
	blanked
	deleted
	repeated
	local
	revealed
	hasWriteOnly
	statedInState
)

// Identity is a required, fixed part of the object's name. A read keeps it as it was asked for.
func Identity(a *dialect.Attr) { a.Required().ForceNew().Field.Traits |= identifying }

// Resent is a key that every write must carry, even if it is ForceNew.
func Resent(a *dialect.Attr) { a.Field.Traits |= resent }

// Blanked is a key that is unset ByBlank, whatever the type says.
func Blanked(a *dialect.Attr) { a.Field.Traits |= blanked }

// Deleted is a key that the server ignores when it is sent with its Absent value, so it is unset instead.
func Deleted(a *dialect.Attr) { a.Field.Traits |= deleted }

// Repeated is a key that the API takes and gives as an array. The setting has one item a line.
func Repeated(a *dialect.Attr) { a.Field.Traits |= repeated }

// Local is a setting that is no key of the API. Hooks read and write it.
func Local(a *dialect.Attr) { a.Field.Traits |= local }

// StatedInState is for a field that we may leave alone when it is omitted, and that the incumbent resets. A value in
// the incumbent's state then counts as stated earlier.
func StatedInState(a *dialect.Attr) { a.Field.Traits |= statedInState }

// RevealedSecret is a secret that reads back. Only a salted digest is kept, and a change outside is seen. Any other
// secret counts as set from the time that it is written, or found in state.
func RevealedSecret(a *dialect.Attr) {
	a.Secret().Field.Traits |= revealed
	a.Field.Kind.Same = func(want, have string, _ model.Object) bool { return secret.Matches(have, want) }
}

func inAPI(a *dialect.Attr) bool { return a.Field.OnServer() && !a.Field.Has(local) }

// isSent reports whether writes carry the field.
func isSent(a *dialect.Attr) bool { return inAPI(a) && !a.IsOutput() }

// Set declares a set of words of a kind, which the server keeps joined by commas.
func Set(name string, address model.Address, item model.Kind, doc string) *dialect.Attr {
	return dialect.StringSet(name, address, ",").Of(setOf(item), doc)
}

// List is Set for an attribute that is a list, although its order means nothing.
func List(name string, address model.Address, item model.Kind, doc string) *dialect.Attr {
	return dialect.Strings(name, address, ",").Of(setOf(item), doc)
}

func setOf(item model.Kind) model.Kind {
	if len(item.Samples) < 2 {
		return model.SetOf(item, ",", item.Samples...)
	}
	return model.SetOf(item, ",", item.Samples[1]+","+item.Samples[0], item.Samples[0])
}

// Nested declares an optional attribute that holds one object.
func Nested(name, doc string, members ...dialect.Member) *dialect.Block {
	return dialect.Block{Name: name, Doc: doc, Shape: dialect.NestedObject, Max: 1}.With(members...)
}

// nullIfAbsent returns a copy of a block that shows an absent setting as null, as framework providers do. Attributes are
// shared between types, so they are copied too.
func nullIfAbsent(original *dialect.Block, isSource bool) *dialect.Block {
	b := *original
	b.Attrs, b.Blocks = slices.Clone(b.Attrs), slices.Clone(b.Blocks)
	for i, nested := range b.Blocks {
		b.Blocks[i] = nullIfAbsent(nested, isSource)
	}
	for i, a := range b.Attrs {
		configured := !a.IsComputed && !a.IsOutput()
		if a.Field == nil || a.IsRequired || !configured && !a.Type.IsPrimitiveType() {
			continue
		}
		if b.Attrs[i] = a.Named(a.Name); a.Entries() != nil {
			b.Attrs[i].Entries().NullIfEmpty = true
			continue
		}
		b.Attrs[i].Codec().Encode = func(values []string) cty.Value {
			// A data source or a computed attribute reports what is in effect.
			isDefault := configured && !isSource && slices.Equal(values, []string{a.Field.Default})
			if isDefault || !slices.ContainsFunc(values, func(value string) bool { return value != "" }) {
				return cty.NullVal(a.Type)
			}
			return a.Codec().Encode(values)
		}
	}
	return &b
}

// rootOf adds an id of the given form, if there is one and no member has that name.
func rootOf(members dialect.Members, id string, sdk, isSource bool) *dialect.Block {
	root := dialect.Body(members)
	if id != "" && root.Attr("id") == nil {
		root = dialect.Body(idAttr(id, sdk), members)
	}
	if sdk {
		return root
	}
	return nullIfAbsent(root, isSource)
}

// FactOrNull is an output that is null while a fact is absent, or false.
func FactOrNull(name string, t cty.Type, fact model.Fact) *dialect.Attr {
	return dialect.DerivedFact(name, t, fact, func(text string) cty.Value {
		if value := dialect.Plain(t, "").Encode([]string{text}); !value.RawEquals(dialect.Zero(t)) {
			return value
		}
		return cty.NullVal(t)
	})
}
