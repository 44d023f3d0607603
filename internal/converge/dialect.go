package converge

import (
	"strings"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/diag"
)

// Dialect maps the attributes of one resource type to and from a model.
type Dialect struct {
	Model *Model
	Doc   string
	Root  *Block
	// ParseID turns an import id, or the id in state, into the settings that identify the object.
	ParseID func(id string) (Settings, error)
	// ImportIDs shows the forms that ParseID takes. A type without any cannot be imported.
	ImportIDs []string
	// Respell rewrites a configuration's older spellings, so that state has only the current ones. It gets known
	// objects, also those that it has returned before. It may be nil.
	Respell func(config cty.Value) cty.Value
	// Check refuses what only this dialect can get wrong, in a configuration as it was written. It may be nil.
	Check func(config cty.Value) diag.List
	// CheckTakeover refuses steps that may come from reading a configuration otherwise than the incumbent did. It gets
	// the configuration as it was written, until our first apply to an object that we did not create. It may be nil.
	CheckTakeover func(prior, config cty.Value, steps Steps) diag.List

	// written has each sighting that was validated.
	written sync.Map
}

// Shape is how a schema presents a block.
type Shape int

// SDKv2 providers have the first three shapes, and framework providers the others too.
const (
	BlockList Shape = iota
	BlockSet
	// ObjectList is an attribute that holds a list of objects. The CLI lets it be written as blocks.
	ObjectList
	NestedObject
	NestedList
	NestedSet
	// BlockSingle is a block that holds an object, as timeouts does.
	BlockSingle
)

// Block is a resource's body or a nested block type. In its members' addresses "%" stands for the slot of the
// nearest block that has Slots.
type Block struct {
	Name, Doc  string
	Shape      Shape
	Min, Max   int
	Computed   bool
	Deprecated bool
	Attrs      []*Attr
	Blocks     []*Block

	// Slots says which slot each block is about. Without it the block is a single group of settings.
	Slots *Slots
	// Class makes each block stand for a device of that class.
	Class string
	// Classes are those that a block may name instead, in its ClassName attribute.
	Classes []string
	// Fits tells apart blocks that are forms of the same thing. It may be nil.
	Fits func(slot string, settings Settings) bool
	// Implies has what writing the block states, beyond its attributes.
	Implies Settings
	// Always puts a block into a new state although the configuration lacks it, unless one of its settings goes by an alias.
	Always bool
	// Permanent is for a device that every object has. It is never removed, and state shows it once stated or imported.
	Permanent bool
	// Guarded refuses a change that ignore_changes may have copied from another block. It is for devices with data.
	Guarded bool
	// Alternate is a second way to write devices that a later block can hold too. It shows a device that the
	// configuration lacks only while it is in use, or none is.
	Alternate bool
	// Shared is for things that other resources make too. State shows one only if it was stated or imported, and
	// a plan removes one only if it was stated.
	Shared bool

	object cty.Type
}

// Member is an attribute or a nested block.
type Member interface{ addTo(*Block) }

func (a *Attr) addTo(b *Block)       { b.Attrs = append(b.Attrs, a) }
func (b *Block) addTo(parent *Block) { parent.Blocks = append(parent.Blocks, b) }

// Members lets a group of members be declared once and used in several blocks.
type Members []Member

func (m Members) addTo(b *Block) {
	for _, member := range m {
		member.addTo(b)
	}
}

// With returns the block with its members. Every block is finished this way.
func (b Block) With(members ...Member) *Block {
	Members(members).addTo(&b)
	types := make(map[string]cty.Type, len(members))
	for _, a := range b.Attrs {
		types[a.Name] = a.Type
	}
	for _, nested := range b.Blocks {
		types[nested.Name] = nested.Type()
	}
	b.object = cty.Object(types)
	return &b
}

// Body is a resource's top level.
func Body(members ...Member) *Block { return Block{}.With(members...) }

// Group is a single block that only gathers settings.
func Group(name, doc string, members ...Member) *Block {
	return Block{Name: name, Doc: doc, Max: 1}.With(members...)
}

// ObjectType returns the type of one block.
func (b *Block) ObjectType() cty.Type { return b.object }

// Type returns the type that holds all blocks of this name.
func (b *Block) Type() cty.Type {
	switch b.Shape {
	case NestedObject, BlockSingle:
		return b.object
	case BlockSet, NestedSet:
		return cty.Set(b.object)
	default:
		return cty.List(b.object)
	}
}

// Elements returns the blocks in a value. An unknown value has none.
func (b *Block) Elements(value cty.Value) []cty.Value {
	switch {
	case !present(value):
		return nil
	case b.Shape == NestedObject, b.Shape == BlockSingle:
		return []cty.Value{value}
	}
	return value.AsValueSlice()
}

// Collect is the inverse of Elements.
func (b *Block) Collect(elements []cty.Value) cty.Value {
	switch t := b.Type(); {
	case len(elements) == 0 && b.Shape >= NestedObject:
		return cty.NullVal(t)
	case len(elements) == 0:
		return Zero(t)
	case t.IsSetType():
		return cty.SetVal(elements)
	case t.IsListType():
		return cty.ListVal(elements)
	}
	return elements[0]
}

func (b *Block) elementPath(list cty.Path, index int) cty.Path {
	if b.Type().IsListType() {
		return list.IndexInt(index)
	}
	return list
}

// ExampleSlot returns a slot that the block can be about, given that of the block around it.
func (b *Block) ExampleSlot(outer string) string {
	if b.Slots == nil {
		return outer
	}
	return b.Slots.Examples[0]
}

// Attr returns the attribute of that name, or nil.
func (b *Block) Attr(name string) *Attr {
	for _, a := range b.Attrs {
		if a.Name == name {
			return a
		}
	}
	return nil
}

// switchedOff reports whether a device's block says that there is no device: all its gates are false or empty.
func (b *Block) switchedOff(element cty.Value) bool {
	gates := 0
	for _, a := range b.Attrs {
		if !a.IsGate {
			continue
		}
		gates++
		value := member(element, a.Name)
		closed := present(value) && identical(value, Zero(a.Type)) || value.IsNull() && a.closedByDefault
		if !closed {
			return false
		}
	}
	return gates > 0 && present(element)
}

// Resolve puts a slot into an address.
func Resolve(address, slot string) string {
	if rest, ok := strings.CutPrefix(address, "%"); ok {
		return slot + rest
	}
	return address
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
