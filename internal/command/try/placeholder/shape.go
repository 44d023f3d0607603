package placeholder

import (
	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/plugin"
)

// Shape has the members of an object by name: the shape of a block, or nil for an attribute of any type.
type Shape map[string]Shape

// Attribute adds a name that the shape does not have yet as an attribute.
func (s Shape) Attribute(name string) {
	if _, known := s[name]; !known {
		s[name] = nil
	}
}

// Block returns the shape of a nested block, which it adds if need be.
func (s Shape) Block(name string) Shape {
	if s[name] == nil {
		s[name] = Shape{}
	}
	return s[name]
}

// Learn adds the members of a stored object. Only a configuration tells blocks from attributes, so it comes first.
func (s Shape) Learn(object cty.Value) {
	if object.IsNull() || !hasKeys(object) {
		return
	}
	for name, member := range object.AsValueMap() {
		if s.Attribute(name); s[name] != nil {
			for _, element := range blocksOf(member) {
				s[name].Learn(element)
			}
		}
	}
}

func blocksOf(value cty.Value) []cty.Value {
	switch {
	case value.IsNull() || !value.IsKnown() || !value.CanIterateElements():
		return nil
	case hasKeys(value):
		return []cty.Value{value}
	}
	return value.AsValueSlice()
}

func (s Shape) schema() *plugin.Schema {
	schema := &plugin.Schema{}
	for name, nested := range s {
		if nested == nil {
			schema.Attributes = append(schema.Attributes, plugin.Attribute{Name: name, Type: cty.DynamicPseudoType, Optional: true, Computed: true})
		} else {
			schema.Blocks = append(schema.Blocks, plugin.Block{Name: name, Body: nested.schema()})
		}
	}
	return schema
}

// fit gives an object every member of the shape, with unset for the attributes that it has no value for.
func (s Shape) fit(object, unset cty.Value) cty.Value {
	var given map[string]cty.Value
	if !object.IsNull() && object.IsKnown() && hasKeys(object) {
		given = object.AsValueMap()
	}
	members := map[string]cty.Value{}
	for name, nested := range s {
		switch value := given[name]; {
		case nested != nil && value.IsKnown():
			var blocks []cty.Value
			for _, block := range blocksOf(value) {
				blocks = append(blocks, nested.fit(block, unset))
			}
			members[name] = cty.TupleVal(blocks)
		case value.IsNull():
			members[name] = unset
		default:
			members[name] = value
		}
	}
	return cty.ObjectVal(members)
}
