package lifecycle

import (
	"slices"

	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/plugin"
)

var nestings = map[dialect.Shape]plugin.Nesting{
	dialect.BlockSet: plugin.Set, dialect.NestedSet: plugin.Set,
	dialect.NestedObject: plugin.Single, dialect.BlockSingle: plugin.Single, dialect.NestedMap: plugin.Map,
}

func (r *Resource) Schema() *plugin.Schema {
	r.schemaOnce.Do(func() {
		r.schema = r.schemaOf(r.Dialect.Root, "")
		r.schema.Doc, r.schema.Deprecated, r.schema.Version = r.Dialect.Doc, r.Deprecated, r.Version
	})
	return r.schema
}

// schemaOf converts a block. slot is one of those that the block can be about, to look up descriptions with.
func (r *Resource) schemaOf(b *dialect.Block, slot model.Key) *plugin.Schema {
	schema := &plugin.Schema{Doc: b.Doc, Deprecated: b.Deprecated}
	blocks := slices.Clone(b.Blocks)
	for _, a := range b.Attrs {
		if a.Form != nil {
			blocks = append(blocks, a.Form)
			continue
		} else if a.Name == b.MapKey() {
			continue
		}
		schema.Attributes = append(schema.Attributes, plugin.Attribute{
			Name: a.Name, Type: a.Type, Doc: a.Explain(r.Dialect.Model.Schema, slot),
			Required: a.IsRequired, Optional: !a.IsRequired && !a.IsSupplied() && (!a.IsOutput() || a.LooksOptional),
			Computed:  a.IsComputed || a.IsOutput() || a.IsSupplied(),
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
		case dialect.BlockList, dialect.BlockSet:
			schema.Blocks = append(schema.Blocks, plugin.Block{Name: nested.Name, Nesting: nestings[nested.Shape], Min: nested.Min, Max: nested.Max, Body: body})
			continue
		case dialect.BlockSingle:
			schema.Blocks = append(schema.Blocks, plugin.Block{Name: nested.Name, Nesting: plugin.Single, Body: body})
			continue
		case dialect.ObjectList:
			attribute.Type = nested.Type()
		default:
			attribute.Nested, attribute.Nesting = body, nestings[nested.Shape]
		}
		schema.Attributes = append(schema.Attributes, attribute)
	}
	return schema
}
