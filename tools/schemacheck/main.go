// Command schemacheck checks that a provider takes what an incumbent's schema does, in the types that it has.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/plugin"
	"fixpoint/internal/providers"
)

func main() {
	if len(os.Args) < 3 || len(os.Args) > 4 || providers.ByName[os.Args[1]] == nil {
		log.Fatal("usage: schemacheck proxmox|opennebula SCHEMA.json [OLDER.json]\nEach file is the output of `providers schema -json`. An attribute whose type differs between the two may be a string.")
	}
	ours, theirs, older := providers.ByName[os.Args[1]](), load(os.Args[2]), load(os.Args[len(os.Args)-1])
	c := &checker{}
	c.body("provider", ours.Config, theirs.ConfigSchema.Block, older.ConfigSchema.Block)
	missing := compareTypes(c, ours.Resources, theirs.ResourceSchemas, older.ResourceSchemas)
	missing += compareTypes(c, ours.DataSources, theirs.DataSourceSchemas, older.DataSourceSchemas)
	for _, fault := range c.faults {
		fmt.Println(fault)
	}
	fmt.Printf("%s: %d attributes compared, %d differences, %d types missing\n", os.Args[2], c.compared, len(c.faults), missing)
	if c.faults != nil {
		os.Exit(1)
	}
}

func load(file string) *tfjson.ProviderSchema {
	var all struct {
		tfjson.ProviderSchema
		Schemas map[string]*tfjson.ProviderSchema `json:"provider_schemas"`
	}
	text, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(text, &all)
	}
	if err != nil {
		log.Fatal(err)
	}
	for _, schema := range all.Schemas {
		return schema
	}
	return &all.ProviderSchema
}

type checker struct {
	faults   []string
	compared int
}

func (c *checker) expect(holds bool, path, format string, args ...any) {
	if !holds {
		c.faults = append(c.faults, path+": "+fmt.Sprintf(format, args...))
	}
}

func compareTypes[T interface{ Schema() *plugin.Schema }](c *checker, ours map[string]T, theirs, older map[string]*tfjson.Schema) (missing int) {
	for _, name := range slices.Sorted(maps.Keys(theirs)) {
		our, have := ours[name]
		if c.expect(have, name, "is missing"); !have {
			missing++
			continue
		}
		c.expect(our.Schema().Version == int64(theirs[name].Version), name, "has version %d, not %d", our.Schema().Version, theirs[name].Version)
		before := &tfjson.SchemaBlock{}
		if older[name] != nil {
			before = older[name].Block
		}
		c.body(name, our.Schema(), theirs[name].Block, before)
	}
	return missing
}

var nestings = map[tfjson.SchemaNestingMode]plugin.Nesting{
	tfjson.SchemaNestingModeList: plugin.List, tfjson.SchemaNestingModeSet: plugin.Set, tfjson.SchemaNestingModeSingle: plugin.Single,
	tfjson.SchemaNestingModeMap: plugin.Map,
}

func (c *checker) body(path string, ours *plugin.Schema, theirs, older *tfjson.SchemaBlock) {
	for _, name := range slices.Sorted(maps.Keys(theirs.Attributes)) {
		i := slices.IndexFunc(ours.Attributes, func(a plugin.Attribute) bool { return a.Name == name })
		if c.expect(i >= 0, path+"."+name, "is missing"); i >= 0 {
			c.attribute(path+"."+name, ours.Attributes[i], theirs.Attributes[name], older.Attributes[name])
		}
	}
	for _, a := range ours.Attributes {
		c.expect(!a.Required || theirs.Attributes[a.Name] != nil, path+"."+a.Name, "is new and required")
	}
	for _, name := range slices.Sorted(maps.Keys(theirs.NestedBlocks)) {
		i := slices.IndexFunc(ours.Blocks, func(b plugin.Block) bool { return b.Name == name })
		if c.expect(i >= 0, path+"."+name, "is missing"); i < 0 {
			continue
		}
		our, their, before := ours.Blocks[i], theirs.NestedBlocks[name], &tfjson.SchemaBlock{}
		c.expect(our.Nesting == nestings[their.NestingMode], path+"."+name, "is not a %s", their.NestingMode)
		c.expect(our.Min <= int(their.MinItems) && (our.Max == 0 || their.MaxItems > 0 && our.Max >= int(their.MaxItems)),
			path+"."+name, "takes %d to %d blocks, not %d to %d", our.Min, our.Max, their.MinItems, their.MaxItems)
		if older.NestedBlocks[name] != nil {
			before = older.NestedBlocks[name].Block
		}
		c.body(path+"."+name, our.Body, their.Block, before)
	}
}

func (c *checker) attribute(path string, ours plugin.Attribute, theirs, older *tfjson.SchemaAttribute) {
	c.compared++
	c.expect(!ours.Required || theirs.Required, path, "is required")
	c.expect(ours.Required || ours.Optional || !theirs.Required && !theirs.Optional, path, "cannot be set")
	c.expect(ours.Computed || !theirs.Computed, path, "is not computed")
	c.expect(ours.Sensitive == theirs.Sensitive, path, "has sensitive = %t", ours.Sensitive)
	c.expect(ours.WriteOnly == theirs.WriteOnly, path, "has write-only = %t", ours.WriteOnly)
	if nested := theirs.AttributeNestedType; nested != nil {
		if c.expect(ours.Nested != nil && ours.Nesting == nestings[nested.NestingMode], path, "is not a nested %s", nested.NestingMode); ours.Nested != nil {
			c.body(path, ours.Nested, &tfjson.SchemaBlock{Attributes: nested.Attributes}, &tfjson.SchemaBlock{})
		}
		return
	}
	retyped := older != nil && older.AttributeType != cty.NilType && !older.AttributeType.Equals(theirs.AttributeType)
	c.expect(ours.Nested == nil && (ours.Type.Equals(theirs.AttributeType) || retyped && ours.Type == cty.String), path, "is not a %s", theirs.AttributeType.FriendlyName())
}
