package lifecycle

import (
	"slices"

	"fixpoint/internal/converge"
	"fixpoint/internal/plugin"
)

var nestings = map[converge.Shape]plugin.Nesting{
	converge.BlockSet: plugin.Set, converge.NestedSet: plugin.Set,
	converge.NestedObject: plugin.Single, converge.BlockSingle: plugin.Single,
}

// Schema implements plugin.Resource.
func (r *Resource) Schema() *plugin.Schema {
	r.schemaOnce.Do(func() {
		r.schema = r.schemaOf(r.Dialect.Root, "")
		r.schema.Doc, r.schema.Deprecated, r.schema.Version = r.Dialect.Doc, r.Deprecated, r.Version
	})
	return r.schema
}

// schemaOf converts a block. slot is one of those that the block can be about, to look up descriptions with.
func (r *Resource) schemaOf(b *converge.Block, slot string) *plugin.Schema {
	schema := &plugin.Schema{Doc: b.Doc, Deprecated: b.Deprecated}
	blocks := slices.Clone(b.Blocks)
	for _, a := range b.Attrs {
		if a.Form != nil {
			blocks = append(blocks, a.Form)
			continue
		}
		schema.Attributes = append(schema.Attributes, plugin.Attribute{
			Name: a.Name, Type: a.Type, Doc: r.Dialect.Model.Explain(a, slot),
			Required: a.IsRequired, Optional: !a.IsRequired && !a.IsSupplied && (!a.IsOutput || a.LooksOptional),
			Computed:  a.IsComputed || a.IsOutput || a.IsSupplied,
			Sensitive: a.IsSensitive, Deprecated: a.IsDeprecated, WriteOnly: a.IsWriteOnly,
		})
	}
	for _, nested := range blocks {
		body := r.schemaOf(nested, nested.ExampleSlot(slot))
		attribute := plugin.Attribute{
			Name: nested.Name, Doc: nested.Doc, Required: nested.Min > 0, Optional: nested.Min == 0, Computed: nested.Computed,
			Deprecated: nested.Deprecated,
		}
		switch nested.Shape {
		case converge.BlockList, converge.BlockSet:
			schema.Blocks = append(schema.Blocks, plugin.Block{Name: nested.Name, Nesting: nestings[nested.Shape], Min: nested.Min, Max: nested.Max, Body: body})
			continue
		case converge.BlockSingle:
			schema.Blocks = append(schema.Blocks, plugin.Block{Name: nested.Name, Nesting: plugin.Single, Body: body})
			continue
		case converge.ObjectList:
			attribute.Type = nested.Type()
		default:
			attribute.Nested, attribute.Nesting = body, nestings[nested.Shape]
		}
		schema.Attributes = append(schema.Attributes, attribute)
	}
	return schema
}
