package plugin

import (
	"maps"
	"slices"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/zclconf/go-cty/cty"
)

func TestTheSchemaAndTheMetadataNameEveryType(t *testing.T) {
	c := newClient(t)
	schemas := call(c, c.server.GetProviderSchema, tfprotov6.GetProviderSchemaRequest{})
	same(t, slices.Sorted(maps.Keys(schemas.ResourceSchemas)), []string{"full", "plain", "unlisted"})
	same(t, schemas.DataSourceSchemas, map[string]*tfprotov6.Schema{"plain": thingSchema.wire()})
	same(t, schemas.ListResourceSchemas, map[string]*tfprotov6.Schema{"full": nameSchema.wire()})
	same(t, schemas.Provider, nameSchema.wire())
	same(t, schemas.ServerCapabilities, &tfprotov6.ServerCapabilities{
		GetProviderSchemaOptional: true, PlanDestroy: true, MoveResourceState: true, GenerateResourceConfig: true,
	})

	metadata := call(c, c.server.GetMetadata, tfprotov6.GetMetadataRequest{})
	same(t, len(metadata.Resources), 3)
	same(t, metadata.DataSources, []tfprotov6.DataSourceMetadata{{TypeName: "plain"}})
	same(t, metadata.ListResources, []tfprotov6.ListResourceMetadata{{TypeName: "full"}})
	same(t, metadata.ServerCapabilities, schemas.ServerCapabilities)
}

func TestEveryFlagOfASchemaIsSent(t *testing.T) {
	schema := &Schema{
		Version: 4, Doc: "A thing.", Deprecated: true,
		Attributes: []Attribute{
			{Name: "a", Doc: "The first.", Type: cty.String, Required: true, Sensitive: true},
			{Name: "b", Type: cty.Number, Optional: true, WriteOnly: true},
			{Name: "c", Type: cty.Bool, Computed: true, Deprecated: true},
		},
		Blocks: []Block{{Name: "d", Nesting: Set, Min: 1, Max: 3, Body: &Schema{Doc: "A part."}}},
	}
	same(t, schema.wire(), &tfprotov6.Schema{Version: 4, Block: &tfprotov6.SchemaBlock{
		Description: "A thing.", Deprecated: true,
		Attributes: []*tfprotov6.SchemaAttribute{
			{Name: "a", Description: "The first.", Type: tftypes.String, Required: true, Sensitive: true},
			{Name: "b", Type: tftypes.Number, Optional: true, WriteOnly: true},
			{Name: "c", Type: tftypes.Bool, Computed: true, Deprecated: true},
		},
		BlockTypes: []*tfprotov6.SchemaNestedBlock{{
			TypeName: "d", Nesting: tfprotov6.SchemaNestedBlockNestingModeSet, MinItems: 1, MaxItems: 3, Block: &tfprotov6.SchemaBlock{Description: "A part."},
		}},
	}})
}

func TestTheCLIDerivesOurTypeFromTheSchema(t *testing.T) {
	body := nameSchema.Type()
	check := func(schema *Schema, member cty.Type) {
		t.Helper()
		want := cty.Object(map[string]cty.Type{"a": member})
		if ours, theirs := schema.Type(), impliedType(t, schema.wire()); !ours.Equals(want) || !theirs.Equals(want) {
			t.Errorf("%#v is %#v to us and %#v to the CLI", want, ours, theirs)
		}
	}
	for _, member := range []cty.Type{
		cty.String, cty.Number, cty.Bool, cty.DynamicPseudoType, cty.List(cty.Set(cty.Number)), cty.Map(cty.List(body)), cty.EmptyObject,
	} {
		check(&Schema{Attributes: []Attribute{{Name: "a", Type: member}}}, member)
	}
	for nesting, member := range map[Nesting]cty.Type{List: cty.List(body), Set: cty.Set(body), Single: body, Map: cty.Map(body)} {
		check(&Schema{Attributes: []Attribute{{Name: "a", Nested: nameSchema, Nesting: nesting}}}, member)
		if nesting != Map {
			check(&Schema{Blocks: []Block{{Name: "a", Body: nameSchema, Nesting: nesting}}}, member)
		}
	}
}

func TestAListOfBlocksWithADynamicAttributeIsDynamic(t *testing.T) {
	body := &Schema{Attributes: []Attribute{{Name: "value", Type: cty.DynamicPseudoType}}}
	if got := (&Schema{Blocks: []Block{{Name: "a", Body: body}}}).Type().AttributeType("a"); got != cty.DynamicPseudoType {
		t.Errorf("it is %#v", got)
	}
}
