// Package plantest drives a provider in process as the CLI would, and checks the CLI's rules at each step.
package plantest

import (
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"fixpoint/internal/plugin"
)

// T is what a test and a generated history have in common.
type T interface {
	Helper()
	Logf(format string, args ...any)
	Skip(args ...any)
	Fatal(args ...any)
	Fatalf(format string, args ...any)
}

// In a configuration, the variable unknown stands for a value that is known only after apply.
var scope = &hcl.EvalContext{Variables: map[string]cty.Value{"unknown": cty.DynamicVal}}

// Decode turns the body of a block into the value that the CLI would send.
func Decode(t T, schema *plugin.Schema, body string) cty.Value {
	t.Helper()
	file, problems := hclsyntax.ParseConfig([]byte(body+"\n"), "body", hcl.InitialPos)
	if problems.HasErrors() {
		t.Fatalf("%v in:\n%s", problems, body)
	}
	value, err := decodeBody(file.Body.(*hclsyntax.Body), schema.Type(), schema)
	if err != nil {
		t.Fatalf("%v in:\n%s", err, body)
	}
	return value
}

// decodeBody takes a nil schema for an attribute that is written as blocks.
func decodeBody(body *hclsyntax.Body, object cty.Type, schema *plugin.Schema) (cty.Value, error) {
	members, bodies := blank(object).AsValueMap(), map[string]*plugin.Schema{}
	if schema != nil {
		for _, b := range schema.Blocks {
			if bodies[b.Name] = b.Body; b.Nesting != plugin.Single {
				members[b.Name] = collect(object.AttributeType(b.Name), nil)
			}
		}
	}
	for name, attribute := range body.Attributes {
		value, problems := attribute.Expr.Value(scope)
		if problems.HasErrors() || !object.HasAttribute(name) {
			return cty.NilVal, fmt.Errorf("bad attribute %s: %v", name, problems.Errs())
		}
		var err error
		if members[name], err = convert.Convert(value, lenient(object.AttributeType(name))); err != nil {
			return cty.NilVal, fmt.Errorf("%s: %w", name, err)
		}
	}
	elements := map[string][]cty.Value{}
	for _, block := range body.Blocks {
		if !object.HasAttribute(block.Type) {
			return cty.NilVal, fmt.Errorf("there is no block %s", block.Type)
		}
		element, err := decodeBody(block.Body, elementType(object.AttributeType(block.Type)), bodies[block.Type])
		if err != nil {
			return cty.NilVal, err
		}
		elements[block.Type] = append(elements[block.Type], element)
		members[block.Type] = collect(object.AttributeType(block.Type), elements[block.Type])
	}
	return cty.ObjectVal(members), nil
}

// lenient makes the attributes of objects optional, as they are in a nested attribute.
func lenient(t cty.Type) cty.Type {
	switch {
	case t.IsListType():
		return cty.List(lenient(t.ElementType()))
	case t.IsSetType():
		return cty.Set(lenient(t.ElementType()))
	case t.IsMapType():
		return cty.Map(lenient(t.ElementType()))
	case !t.IsObjectType():
		return t
	}
	types, names := map[string]cty.Type{}, []string{}
	for name, member := range t.AttributeTypes() {
		types[name], names = lenient(member), append(names, name)
	}
	return cty.ObjectWithOptionalAttrs(types, names)
}

func blank(object cty.Type) cty.Value {
	members := map[string]cty.Value{}
	for name, t := range object.AttributeTypes() {
		members[name] = cty.NullVal(t)
	}
	return cty.ObjectVal(members)
}

func elementType(t cty.Type) cty.Type {
	if t.IsObjectType() {
		return t
	}
	return t.ElementType()
}

func collect(t cty.Type, elements []cty.Value) cty.Value {
	switch {
	case t.IsObjectType():
		return elements[0]
	case t.IsSetType() && elements == nil:
		return cty.SetValEmpty(t.ElementType())
	case t.IsSetType():
		return cty.SetVal(elements)
	case elements == nil:
		return cty.ListValEmpty(t.ElementType())
	}
	return cty.ListVal(elements)
}
