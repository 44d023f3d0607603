package plantest

import (
	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/dialect"
	"fixpoint/internal/plugin"
)

// literal evaluates one HCL value.
func literal(t T, text string, valueType cty.Type) cty.Value {
	t.Helper()
	return Decode(t, &plugin.Schema{Attributes: []plugin.Attribute{{Name: "value", Type: valueType}}}, "value = "+text).GetAttr("value")
}

// omitted is what the CLI sends for a block type that a configuration lacks.
func omitted(b *dialect.Block) cty.Value {
	if b.Shape == dialect.ObjectList {
		return cty.NullVal(b.Type())
	}
	return b.Collect(nil)
}

// edit changes the members of the first block along a path, adding blocks where there are none.
func edit(object cty.Value, path []*dialect.Block, change func(map[string]cty.Value)) cty.Value {
	members := object.AsValueMap()
	if len(path) == 0 {
		change(members)
		return cty.ObjectVal(members)
	}
	next := path[0]
	elements := next.Elements(members[next.Name])
	if len(elements) == 0 {
		elements = []cty.Value{edit(blank(next.ObjectType()), nil, func(members map[string]cty.Value) {
			for _, nested := range next.Blocks {
				members[nested.Name] = omitted(nested)
			}
		})}
	}
	elements[0] = edit(elements[0], path[1:], change)
	members[next.Name] = next.Collect(elements)
	return cty.ObjectVal(members)
}

// overlay returns under with what over states. Blocks are paired by position.
func overlay(b *dialect.Block, under, over cty.Value) cty.Value {
	return edit(under, nil, func(members map[string]cty.Value) {
		for _, a := range b.Attrs {
			if value := over.GetAttr(a.Name); !value.IsNull() {
				members[a.Name] = value
			}
		}
		for _, nested := range b.Blocks {
			elements := nested.Elements(members[nested.Name])
			for i, element := range nested.Elements(over.GetAttr(nested.Name)) {
				if i < len(elements) {
					elements[i] = overlay(nested, elements[i], element)
				} else {
					elements = append(elements, element)
				}
				members[nested.Name] = nested.Collect(elements)
			}
		}
	})
}
