package dialect

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/model"
)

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
	// NestedMap has Keyed slots, whose names are its keys.
	NestedMap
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
	Class model.Class
	// Classes are those that a block may name instead, in its ClassName attribute.
	Classes []model.Class
	// IfOmitted is WhateverIsThere for what other resources make too, and ServerChoice for a device that every object
	// has. With either, state shows a block only once it is stated or imported.
	IfOmitted model.Omission
	// Fits tells apart blocks that are forms of the same thing. It may be nil.
	Fits func(slot model.Key, object model.Object) bool
	// Implies has what writing the block states, beyond its attributes.
	Implies model.Settings
	// InEveryState puts a block into a new state although the configuration lacks it, unless one of its settings goes by an alias.
	InEveryState bool
	// HoldsData refuses a change that ignore_changes may have copied from another block.
	HoldsData bool
	// Alternate is a second way to write devices that a later block can hold too. It shows a device that the
	// configuration lacks only while it is in use, or none is.
	Alternate bool

	object   cty.Type
	declared []declaration
	slots    []model.Key
}

// Member is an attribute, a field, a nested block, or several of them.
type Member interface{ addTo(*Block) }

func (a *Attr) addTo(b *Block) {
	if a.Name != "" {
		b.Attrs = append(b.Attrs, a)
	}
	if a.Field != nil {
		b.declared = append(b.declared, declaration{a.Address(), a})
	}
}

func (b *Block) addTo(parent *Block) {
	parent.Blocks, parent.declared, parent.slots = append(parent.Blocks, b), append(parent.declared, b.declared...), append(parent.slots, b.slots...)
}

// Members lets a group of members be declared once and used in several blocks.
type Members []Member

func (m Members) addTo(b *Block) {
	for _, member := range m {
		member.addTo(b)
	}
}

// Attrs is Members for attributes that are refined as a group.
type Attrs []*Attr

func (attrs Attrs) addTo(b *Block) {
	for _, a := range attrs {
		a.addTo(b)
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

func (b *Block) ObjectType() cty.Type { return b.object }

// Type returns the type that holds all blocks of this name.
func (b *Block) Type() cty.Type {
	switch b.Shape {
	case NestedObject, BlockSingle:
		return b.object
	case BlockSet, NestedSet:
		return cty.Set(b.object)
	case NestedMap:
		return b.mapType()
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
	case b.Shape == NestedMap:
		return b.mapElements(value)
	}
	return value.AsValueSlice()
}

// Collect is the inverse of Elements.
func (b *Block) Collect(elements []cty.Value) cty.Value {
	switch t := b.Type(); {
	case len(elements) == 0 && b.Shape >= NestedObject:
		return cty.NullVal(t)
	case t.IsObjectType():
		return elements[0]
	case t.IsMapType():
		return b.collectMap(elements)
	default:
		return Collect(t, elements)
	}
}

func (b *Block) elementPath(list cty.Path, elements []cty.Value, index int) cty.Path {
	if b.Shape == NestedMap {
		return list.Index(elements[index].GetAttr(b.MapKey()))
	} else if b.Type().IsListType() {
		return list.IndexInt(index)
	}
	return list
}

// ExampleSlot returns a slot that the block can be about, given that of the block around it.
func (b *Block) ExampleSlot(outer model.Key) model.Key {
	if b.Slots == nil {
		return outer
	}
	return b.Slots.Examples[0]
}

// Attr returns the attribute of that name, or nil.
func (b *Block) Attr(name string) *Attr {
	if i := slices.IndexFunc(b.Attrs, func(a *Attr) bool { return a.Name == name }); i >= 0 {
		return b.Attrs[i]
	}
	return nil
}

// switchedOff reports whether a device's block says that there is no device: all that would enable it is false or empty.
func (b *Block) switchedOff(element cty.Value) (off bool) {
	for _, a := range b.Attrs {
		if !a.enablesDevice() {
			continue
		}
		value := member(element, a.Name)
		if off = present(value) && identical(value, Zero(a.Type)) || value.IsNull() && a.offByDefault(); !off {
			return false
		}
	}
	return off && present(element)
}

// hasOuterSettings reports whether a device's block also holds settings that are not options of the device.
func (b *Block) hasOuterSettings() bool {
	return slices.ContainsFunc(b.Attrs, func(a *Attr) bool { return a.Address() != "" && !a.Address().Relative() }) ||
		slices.ContainsFunc(b.Blocks, (*Block).hasOuterSettings)
}
