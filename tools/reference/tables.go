package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/plugin"
)

type section struct {
	name   string
	schema *plugin.Schema
}

// tables describes a schema's attributes, and then each of its blocks under a heading.
func tables(schema *plugin.Schema, declared *declaration, path string) string {
	var rows []string
	var sections []section
	for _, a := range schema.Attributes {
		switch inner := declared.nested(a.Name); {
		case a.Nested != nil:
			sections = append(sections, section{a.Name, a.Nested})
		case inner != nil:
			sections = append(sections, section{a.Name, objectSchema(inner)})
		default:
			rows = append(rows, fmt.Sprintf("| `%s` | %s | %s |\n", a.Name, typeOf(a), cell(a.Doc+declared.notes(a.Name))))
		}
	}
	for _, b := range schema.Blocks {
		sections = append(sections, section{b.Name, b.Body})
	}
	var text string
	if slices.Sort(rows); rows != nil {
		text = "| Attribute | Type | |\n|---|---|---|\n" + strings.Join(rows, "") + "\n"
	}
	slices.SortFunc(sections, func(a, b section) int { return model.NaturalOrder(a.name, b.name) })
	for i := 0; i < len(sections); i++ {
		// Numbered blocks, such as scsi0 to scsi30, are described once.
		first, name := sections[i], sections[i].name
		for family := model.Key(name).Family(); i+1 < len(sections) && model.Key(sections[i+1].name).Family() == family; i++ {
			name = string(family) + "N"
		}
		heading := "### `" + path + name + "`\n\n"
		if name != first.name {
			heading += "`" + first.name + "` to `" + sections[i].name + "`. "
		}
		text += heading + strings.TrimLeft(first.schema.Doc+"\n\n", "\n") + tables(first.schema, declared.nested(first.name), path+name+".")
	}
	return text
}

// objectSchema describes a list of objects, of whose attributes the real schema has only the types.
func objectSchema(d *declaration) *plugin.Schema {
	schema := &plugin.Schema{Doc: d.block.Doc}
	for _, a := range d.block.Attrs {
		schema.Attributes = append(schema.Attributes, plugin.Attribute{Name: a.Name, Type: a.Type, Optional: !a.IsOutput(), Doc: a.Explain(d.model.Schema, d.slot)})
	}
	return schema
}

func typeOf(a plugin.Attribute) string {
	traits := []string{typeexpr.TypeString(a.Type)}
	for _, trait := range []struct {
		holds bool
		name  string
	}{{a.Required, "required"}, {!a.Required && !a.Optional, "read-only"}, {a.Sensitive, "sensitive"}, {a.WriteOnly, "write-only"}, {a.Deprecated, "deprecated"}} {
		if trait.holds {
			traits = append(traits, trait.name)
		}
	}
	return strings.Join(traits, ", ")
}

// notes says what the declarations know of an attribute beyond its description.
func (d *declaration) notes(name string) string {
	if d == nil {
		return ""
	}
	a := d.block.Attr(name)
	if a == nil || a.Setting() == nil {
		return ""
	}
	setting, field := a.Setting(), d.model.Field(a.Address().In(d.slot))
	var text string
	if strings.HasPrefix(field.Kind.Takes, "one of") && a.Type == cty.String {
		text += " Takes " + field.Kind.Takes + "."
	}
	values := make([]string, len(setting.Addresses))
	if copy(values, setting.Defaults); values[0] == "" && setting.Omission(field) != model.ServerChoice {
		values[0] = field.Default
	}
	if values[0] != "" && !a.IsRequired && !setting.IsAlias {
		if value := setting.Spell(values); value != cty.NilVal {
			if value.IsNull() && a.Type.IsPrimitiveType() { // State shows this default as null.
				value = dialect.Plain(a.Type, "").Encode(values)
			}
			text += fmt.Sprintf(" Default `%s`.", hclwrite.TokensForValue(value).Bytes())
		}
	}
	switch replaces := field.Role == model.CreateOnly && !field.WarnsOnChange && !a.IsWriteOnly || field.Change == model.ForceNew; {
	case replaces && field.FromSource:
		text += " *Replaces*, except a clone, which keeps its source's."
	case replaces:
		text += " *Replaces.*"
	case field.Change == model.Restart:
		text += " *May restart.*"
	}
	return text
}

var cellEscaper = strings.NewReplacer("|", `\|`, "\n", " ", "<", "&lt;")

func cell(text string) string { return cellEscaper.Replace(strings.TrimSpace(text)) }
