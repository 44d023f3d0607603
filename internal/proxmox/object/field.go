package object

import (
	"cmp"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/secret"
)

// Field declares an attribute together with the setting behind it. What its methods do not cover can be set With a
// function.
type Field struct {
	Attr    *converge.Attr
	Setting converge.Field

	identity, resent, blanked, deleted, repeated, local, once, revealed, writeOnly, verbatim, topLevel bool
	onceIf                                                                                             func(*converge.Proposal) bool
}

// New joins an attribute that has its own conversion to a setting at its first address.
func New(attr *converge.Attr, kind converge.Kind, doc string) *Field {
	return &Field{Attr: attr, Setting: converge.Field{Kind: kind, Doc: doc}}
}

// String declares a string.
func String(name, address string, kind converge.Kind, doc string) *Field {
	return New(converge.String(name, address), kind, doc)
}

// Number declares a number.
func Number(name, address string, kind converge.Kind, doc string) *Field {
	return New(converge.Number(name, address), kind, doc)
}

// Bool declares a flag. Say what its absence means with Absent.
func Bool(name, address, doc string) *Field {
	return New(converge.Bool(name, address), converge.Flag, doc)
}

// Set declares a set of words of a kind, which the server keeps joined by commas.
func Set(name, address string, item converge.Kind, doc string) *Field {
	return New(converge.StringSet(name, address, ","), converge.SetOf(item, ",", listSamples(item)...), doc)
}

// List is Set for an attribute that is a list. Its order means nothing unless it is Ordered.
func List(name, address string, item converge.Kind, doc string) *Field {
	return New(converge.Strings(name, address, ","), converge.SetOf(item, ",", listSamples(item)...), doc)
}

func listSamples(item converge.Kind) []string {
	if len(item.Samples) < 2 {
		return item.Samples
	}
	return []string{item.Samples[1] + "," + item.Samples[0], item.Samples[0]}
}

// With changes whatever else there is to say.
func (f *Field) With(change func(*converge.Attr, *converge.Field)) *Field {
	change(f.Attr, &f.Setting)
	return f
}

// Named returns a copy of the field under another attribute name.
func (f *Field) Named(name string) *Field {
	field, attr := *f, *f.Attr
	field.Attr, attr.Name = &attr, name
	return &field
}

// Required makes the CLI insist on a value.
func (f *Field) Required() *Field { f.Attr.Required(); return f }

// Identity is a required, fixed part of the object's name. A read keeps it as it was asked for.
func (f *Field) Identity() *Field { f.identity = true; return f.Required().Fixed() }

// Fixed is a value that the server cannot change. No update carries it, unless it is Resent.
func (f *Field) Fixed() *Field { f.Setting.Change = converge.Fixed; return f }

// Computed marks an optional attribute as computed in the schema.
func (f *Field) Computed() *Field { f.Attr.Computed(); return f }

// Chosen is a computed value that the server picks if none is given. Omitting it leaves it alone.
func (f *Field) Chosen() *Field { f.Setting.Chosen = true; return f.Computed() }

// Output makes the attribute read-only.
func (f *Field) Output() *Field { f.Attr.Output(); return f }

// Default sets what omitting the attribute asks for.
func (f *Field) Default(value string) *Field { f.Attr.Default(value); return f }

// Absent sets what the server means by an absent key.
func (f *Field) Absent(value string) *Field { f.Setting.Default = value; return f }

// Loose leaves an omitted setting alone, unless an earlier apply stated it.
func (f *Field) Loose() *Field { f.Attr.Loose(); return f }

// Adoptable is Loose for an object that we did not create.
func (f *Field) Adoptable() *Field { f.Attr.Adoptable(); return f }

// Verbatim is for a Loose or Adoptable field that the incumbent resets when it is omitted. A value in the
// incumbent's state then counts as stated earlier.
func (f *Field) Verbatim() *Field { f.verbatim = true; return f }

// Ordered makes the order of a List count.
func (f *Field) Ordered() *Field { f.Setting.Kind.Same = nil; return f }

// Samples gives the field walk valid values of different meaning.
func (f *Field) Samples(samples ...string) *Field { f.Setting.Samples = samples; return f }

// Resent is a key that every write must carry.
func (f *Field) Resent() *Field { f.resent = true; return f }

// Blanked is a key that is unset ByBlank, whatever the type says.
func (f *Field) Blanked() *Field { f.blanked = true; return f }

// Deleted is a key that the server ignores when it is sent with its Absent value, so it is unset instead.
func (f *Field) Deleted() *Field { f.deleted = true; return f }

// Repeated is a key that the API takes and gives as an array. The setting has one item a line.
func (f *Field) Repeated() *Field { f.repeated = true; return f }

// Local is a setting that is no key of the API. Hooks read and write it.
func (f *Field) Local() *Field { f.local = true; return f }

// Role makes the field something else than a setting that the server keeps, such as steering. It is Local.
func (f *Field) Role(role converge.Role) *Field { f.Setting.Role = role; return f.Local() }

// Secret is a value that never reads back. It counts as set from the time that it is written, or found in state.
func (f *Field) Secret() *Field { f.Setting.Secret = true; f.Attr.Sensitive(); return f }

// RevealedSecret is a Secret that does read back. Only a salted digest is kept, and a change outside is seen.
func (f *Field) RevealedSecret() *Field {
	f.revealed = true
	f.Setting.Kind.Same = func(want, have string, _ converge.Settings) bool { return secret.Matches(have, want) }
	return f.Secret()
}

// Once is a sensitive output that only the reply to a write has. State keeps it.
func (f *Field) Once() *Field {
	encode := f.Attr.Encode
	f.once, f.Attr.Decode, f.Attr.Addresses[0] = true, nil, converge.Once+f.address()
	f.Attr.Sensitive().Encode = func(values []string) cty.Value {
		if values[0] == "" {
			return cty.NilVal
		}
		return encode(values)
	}
	return f.Output()
}

// OnceIf is Once for an output that only some writes ask for.
func (f *Field) OnceIf(asks func(*converge.Proposal) bool) *Field { f.onceIf = asks; return f.Once() }

func (f *Field) address() string { return f.Attr.Addresses[0] }

// sent reports whether writes carry the field.
func (f *Field) sent() bool { return !f.local && !f.Attr.IsOutput }

// Member is a part of a declaration: a Field, Members, or what Block and Plain return.
type Member interface {
	addTo(d *declaration, depth int) converge.Member
}

// Members lets a group of members be declared once and used in several types.
type Members []Member

func (m Members) addTo(d *declaration, depth int) converge.Member {
	members := make(converge.Members, len(m))
	for i, member := range m {
		members[i] = member.addTo(d, depth)
	}
	return members
}

func (f *Field) addTo(d *declaration, depth int) converge.Member {
	field := f.Named(f.Attr.Name)
	field.topLevel = depth == 0
	d.fields = append(d.fields, field)
	attr := *f.Attr
	if _, shared := d.model.Fields[f.address()]; shared {
		attr.Text = cmp.Or(attr.Text, f.Setting.Doc)
	} else if attr.Entries != nil {
		d.model.Fields[f.address()+".*"] = &field.Setting
	} else {
		d.model.Fields[f.address()] = &field.Setting
	}
	if encode := attr.Encode; !d.sdk && encode != nil && !f.once && !attr.IsRequired && (!attr.IsComputed && !attr.IsOutput || attr.Type.IsPrimitiveType()) {
		// A data source or a computed attribute reports what is in effect.
		hidesDefault := !d.source && !attr.IsComputed && !attr.IsOutput
		attr.Encode = func(values []string) cty.Value {
			if !slices.ContainsFunc(values, func(value string) bool { return value != "" }) || hidesDefault && values[0] == f.Setting.Default && len(values) == 1 {
				return cty.NullVal(attr.Type)
			}
			return encode(values)
		}
	}
	return &attr
}

type block struct {
	shape   converge.Block
	members Members
}

// Block declares a nested block or attribute.
func Block(shape converge.Block, members ...Member) Member { return block{shape, members} }

// Nested declares an optional attribute that holds one object.
func Nested(name, doc string, members ...Member) Member {
	return Block(converge.Block{Name: name, Doc: doc, Shape: converge.NestedObject, Max: 1}, members...)
}

func (b block) addTo(d *declaration, depth int) converge.Member {
	return b.shape.With(b.members.addTo(d, depth+1))
}

type plain struct {
	member converge.Member
	fields map[string]*converge.Field
}

// Plain adds a member as it is, with the settings that it needs, by address. They may be nil, and are Local.
func Plain(member converge.Member, fields map[string]*converge.Field) Member {
	return plain{member, fields}
}

// Inert declares an attribute that is accepted and does nothing, for the given reason.
func Inert(name string, t cty.Type, reason string) Member {
	return Plain(converge.Inert(name, t, reason), nil)
}

func (p plain) addTo(d *declaration, _ int) converge.Member {
	for address, field := range p.fields {
		d.model.Fields[address] = field
	}
	return p.member
}

// declaration is what members come to.
type declaration struct {
	sdk    bool
	source bool
	fields []*Field
	model  *converge.Model
	root   *converge.Block
}

// declare adds an id of the given form, if there is one and no member has that name.
func (d declaration) declare(id string, members Members) *declaration {
	d.model = &converge.Model{Fields: map[string]*converge.Field{}}
	body := members.addTo(&d, 0)
	if d.root = converge.Body(body); id != "" && d.root.Attr("id") == nil {
		d.root = converge.Body(idAttr(id, d.sdk), body)
	}
	return &d
}

// nameOf returns the attribute for an address.
func (d *declaration) nameOf(address string) string {
	if i := slices.IndexFunc(d.fields, func(f *Field) bool { return f.address() == address }); i >= 0 {
		return d.fields[i].Attr.Name
	}
	return address
}
