package plugin

import (
	"sync"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/zclconf/go-cty/cty"
)

// Nesting says how a nested schema's objects are collected.
type Nesting int

const (
	List Nesting = iota
	Set
	Single
	// Map is for attributes only.
	Map
)

// Of returns the type of a collection of objects.
func (n Nesting) Of(object cty.Type) cty.Type {
	switch n {
	case Set:
		return cty.Set(object)
	case Single:
		return object
	case Map:
		return cty.Map(object)
	default:
		return cty.List(object)
	}
}

// Schema describes a resource, a provider block, or the body of a nested block or attribute.
type Schema struct {
	Version    int64
	Doc        string
	Deprecated bool
	Attributes []Attribute
	Blocks     []Block

	once    sync.Once
	implied cty.Type
}

// Attribute has either a Type or a Nested schema.
type Attribute struct {
	Name, Doc string
	Type      cty.Type
	Nested    *Schema
	Nesting   Nesting

	Required, Optional, Computed     bool
	Sensitive, Deprecated, WriteOnly bool
}

// Block is a nested block type. A Max of zero means no limit.
type Block struct {
	Name     string
	Nesting  Nesting
	Min, Max int
	Body     *Schema
}

// Type returns the object type of the schema's values.
func (s *Schema) Type() cty.Type {
	s.once.Do(func() {
		types := make(map[string]cty.Type, len(s.Attributes)+len(s.Blocks))
		for _, a := range s.Attributes {
			types[a.Name] = a.Type
			if a.Nested != nil {
				types[a.Name] = a.Nesting.Of(a.Nested.Type())
			}
		}
		for _, b := range s.Blocks {
			types[b.Name] = b.Nesting.Of(b.Body.Type())
			if b.Nesting == List && b.Body.Type().HasDynamicTypes() {
				// Such blocks can differ in type, so the CLI holds them in a tuple.
				types[b.Name] = cty.DynamicPseudoType
			}
		}
		s.implied = cty.Object(types)
	})
	return s.implied
}

var (
	blockNestings = map[Nesting]tfprotov6.SchemaNestedBlockNestingMode{
		List:   tfprotov6.SchemaNestedBlockNestingModeList,
		Set:    tfprotov6.SchemaNestedBlockNestingModeSet,
		Single: tfprotov6.SchemaNestedBlockNestingModeSingle,
	}
	objectNestings = map[Nesting]tfprotov6.SchemaObjectNestingMode{
		List:   tfprotov6.SchemaObjectNestingModeList,
		Set:    tfprotov6.SchemaObjectNestingModeSet,
		Single: tfprotov6.SchemaObjectNestingModeSingle,
		Map:    tfprotov6.SchemaObjectNestingModeMap,
	}
)

func (s *Schema) wire() *tfprotov6.Schema {
	return &tfprotov6.Schema{Version: s.Version, Block: s.wireBlock()}
}

func (s *Schema) wireBlock() *tfprotov6.SchemaBlock {
	block := &tfprotov6.SchemaBlock{Description: s.Doc, Deprecated: s.Deprecated, Attributes: s.wireAttributes()}
	for _, b := range s.Blocks {
		block.BlockTypes = append(block.BlockTypes, &tfprotov6.SchemaNestedBlock{
			TypeName: b.Name, Block: b.Body.wireBlock(), Nesting: blockNestings[b.Nesting],
			MinItems: int64(b.Min), MaxItems: int64(b.Max),
		})
	}
	return block
}

func (s *Schema) wireAttributes() []*tfprotov6.SchemaAttribute {
	attributes := make([]*tfprotov6.SchemaAttribute, len(s.Attributes))
	for i, a := range s.Attributes {
		attributes[i] = &tfprotov6.SchemaAttribute{
			Name: a.Name, Description: a.Doc, Required: a.Required, Optional: a.Optional, Computed: a.Computed,
			Sensitive: a.Sensitive, Deprecated: a.Deprecated, WriteOnly: a.WriteOnly,
		}
		if a.Nested != nil {
			attributes[i].NestedType = &tfprotov6.SchemaObject{
				Attributes: a.Nested.wireAttributes(), Nesting: objectNestings[a.Nesting],
			}
		} else {
			attributes[i].Type = wireType(a.Type)
		}
	}
	return attributes
}

func wireType(t cty.Type) tftypes.Type {
	switch {
	case t == cty.DynamicPseudoType:
		return tftypes.DynamicPseudoType
	case t == cty.String:
		return tftypes.String
	case t == cty.Number:
		return tftypes.Number
	case t == cty.Bool:
		return tftypes.Bool
	case t.IsListType():
		return tftypes.List{ElementType: wireType(t.ElementType())}
	case t.IsSetType():
		return tftypes.Set{ElementType: wireType(t.ElementType())}
	case t.IsMapType():
		return tftypes.Map{ElementType: wireType(t.ElementType())}
	}
	attributes := map[string]tftypes.Type{}
	for name, attribute := range t.AttributeTypes() {
		attributes[name] = wireType(attribute)
	}
	return tftypes.Object{AttributeTypes: attributes}
}
