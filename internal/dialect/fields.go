package dialect

import "fixpoint/internal/model"

// Field declares a field without an attribute.
func Field(address model.Address, kind model.Kind, doc string) *Attr {
	return String("", address).Of(kind, doc)
}

// Of declares the field at the attribute's first address, or for a map the field of every entry.
func (a *Attr) Of(kind model.Kind, doc string) *Attr {
	a.Field = &model.Field{Kind: kind, Doc: doc}
	return a
}

// Where sets what the field has beyond the methods here.
func (a *Attr) Where(change func(*model.Field)) *Attr { change(a.Field); return a }

// Absent sets what the server means by an absent value.
func (a *Attr) Absent(value string) *Attr { a.Field.Default = value; return a }

// ServerChosen is a value that the server picks if none is given, whichever attribute omits it.
func (a *Attr) ServerChosen() *Attr { a.Field.IfOmitted = model.ServerChoice; return a }

// Restart is a value whose change takes effect at the next start.
func (a *Attr) Restart() *Attr { a.Field.Change = model.Restart; return a }

// ForceNew is a value that the server cannot change.
func (a *Attr) ForceNew() *Attr { a.Field.Change = model.ForceNew; return a }

// Role makes the field something else than a setting that the server keeps.
func (a *Attr) Role(role model.Role) *Attr { a.Field.Role = role; return a }

// Secret keeps the value out of messages, private state and the CLI's output.
func (a *Attr) Secret() *Attr { a.Field.Secret = true; return a.Sensitive() }

// Overridden says why the server may have another value than the one it was sent.
func (a *Attr) Overridden(why func(want, have string, context model.Object) string) *Attr {
	a.Field.Overridden = why
	return a
}

// Samples gives the field walk valid values of different meaning, in place of the kind's.
func (a *Attr) Samples(samples ...string) *Attr { a.Field.Kind.Samples = samples; return a }

// Options gives the fields among the members the key that "%" stands for.
func Options(key model.Key, members ...Member) Member { return options{key, false, members} }

// Device is Options for a key that holds a device. A family's keys are declared as "net#".
func Device(slot model.Key, members ...Member) Member { return options{slot, true, members} }

type options struct {
	key     model.Key
	isSlot  bool
	members Members
}

func (o options) addTo(b *Block) {
	first := len(b.declared)
	o.members.addTo(b)
	for i := first; i < len(b.declared); i++ {
		b.declared[i].address = b.declared[i].address.In(o.key)
	}
	if o.isSlot {
		b.slots = append(b.slots, o.key)
	}
}

// declaration is a field with its address in the schema.
type declaration struct {
	address model.Address
	attr    *Attr
}

// Schema returns what the members of a block declare. Of two fields at one address the first counts.
func (b *Block) Schema() model.Schema {
	schema := model.Schema{Fields: make(map[model.Address]*model.Field, len(b.declared)), Slots: map[model.Key]bool{}}
	for _, declared := range b.declared {
		if schema.Fields[declared.address] == nil {
			schema.Fields[declared.address] = declared.attr.Field
		}
	}
	for _, slot := range b.slots {
		schema.Slots[slot] = true
	}
	return schema
}

// Declared returns the members, at any depth, that declare a field.
func (b *Block) Declared() []*Attr {
	attrs := make([]*Attr, len(b.declared))
	for i, declared := range b.declared {
		attrs[i] = declared.attr
	}
	return attrs
}
