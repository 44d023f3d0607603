package plugin

import (
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/zclconf/go-cty/cty"
)

func (c client) identity(id cty.Value) *tfprotov6.ResourceIdentityData {
	return &tfprotov6.ResourceIdentityData{IdentityData: c.send(cty.ObjectVal(map[string]cty.Value{"id": id}))}
}

func TestOnlyATypeWithAListSchemaHasAnIdentity(t *testing.T) {
	c := newClient(t)
	schemas := call(c, c.server.GetResourceIdentitySchemas, tfprotov6.GetResourceIdentitySchemasRequest{}).IdentitySchemas
	same(t, slices.Collect(maps.Keys(schemas)), []string{"full"})
	same(t, schemas["full"].Version, 0)

	c.answer.Value = numbered(7, "a")
	for name, want := range map[string]*tfprotov6.ResourceIdentityData{"full": c.identity(cty.NumberIntVal(7)), "unlisted": nil} {
		same(t, c.read(name, c.answer.State).NewIdentity, want)
		same(t, c.plan(name, c.answer.State, thing(noID, "a")).PlannedIdentity, want)
		same(t, c.apply(name, noThing, c.answer.State, thing(noID, "a")).NewIdentity, want)
		same(t, c.move(name).TargetIdentity, want)
		same(t, c.importBy(name, "7", nil).ImportedResources[0].Identity, want)
	}
	for _, c.answer.Value = range []cty.Value{thing(unknownID, "a"), noThing} {
		same(t, c.plan("full", State{Value: noThing}, thing(noID, "a")).PlannedIdentity, nil)
	}
}

func TestImportByIdentityTakesOnlyAGuestsNumber(t *testing.T) {
	c := newClient(t)
	for _, id := range []int{0, 100, math.MaxInt32} {
		imported := c.importBy("full", "", c.identity(cty.NumberIntVal(int64(id))))
		same(t, c.receive(imported.ImportedResources[0].State), numbered(id, "by identity"))
	}
	for _, id := range []cty.Value{cty.NumberIntVal(-1), cty.NumberIntVal(math.MaxInt32 + 1), cty.NumberFloatVal(1.5), noID, cty.StringVal("web")} {
		says(t, c.importBy("full", "", c.identity(id)).Diagnostics, "Invalid import identity")
	}
	c.importBy("full", "px01/7", c.identity(cty.NumberIntVal(8)))
	same(t, c.got, []any{"px01/7"})
}

func TestListStreamsObjectsUpToItsLimit(t *testing.T) {
	c := newClient(t)
	c.full.listed = []Listed{{"a", numbered(1, "a")}, {}, {"b", numbered(2, "b")}, {"c", numbered(3, "c")}}
	all := c.list(tfprotov6.ListResourceRequest{TypeName: "full"})
	same(t, c.got, []any{named("web")})
	same(t, len(all), 4)
	same(t, all[0], tfprotov6.ListResourceResult{DisplayName: "a", Identity: c.identity(cty.NumberIntVal(1))})

	// A result that is only a warning does not count.
	same(t, c.list(tfprotov6.ListResourceRequest{TypeName: "full", Limit: 2, IncludeResource: true}), []tfprotov6.ListResourceResult{
		{DisplayName: "a", Identity: c.identity(cty.NumberIntVal(1)), Resource: c.send(numbered(1, "a"))},
		{Diagnostics: diagnostics{{Severity: tfprotov6.DiagnosticSeverityWarning, Summary: "One is unreadable"}}},
		{DisplayName: "b", Identity: c.identity(cty.NumberIntVal(2)), Resource: c.send(numbered(2, "b"))},
	})
	says(t, c.list(tfprotov6.ListResourceRequest{TypeName: "unlisted"})[0].Diagnostics, "Unknown type")
}

func TestListEndsWhenTheCLIStopsReading(t *testing.T) {
	c, sent := newClient(t), 0
	c.full.listed = []Listed{{"a", numbered(1, "a")}, {"b", numbered(2, "b")}}
	stream := call(c, c.server.ListResource, tfprotov6.ListResourceRequest{TypeName: "full", Config: c.send(named("web"))})
	stream.Results(func(tfprotov6.ListResourceResult) bool { sent++; return false })
	same(t, sent, 1)
}

func TestGeneratedConfigurationIsTheGeneratorsOrElseTheState(t *testing.T) {
	c := newClient(t)
	c.answer.Value = thing(noID, "a")
	for name, want := range map[string]cty.Value{"full": thing(noID, "a"), "plain": numbered(7, "a")} {
		generated := call(c, c.server.GenerateResourceConfig, tfprotov6.GenerateResourceConfigRequest{TypeName: name, State: c.send(numbered(7, "a"))})
		says(t, generated.Diagnostics)
		same(t, c.receive(generated.Config), want)
	}
}
