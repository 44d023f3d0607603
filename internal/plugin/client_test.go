package plugin

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/msgpack"

	"fixpoint/internal/diag"
	"fixpoint/internal/readonly"
)

// client plays the CLI against a provider with the resources "plain", "full" and "unlisted" and the data source "plain".
type client struct {
	*script
	full   *fullResource
	server *server
	t      *testing.T
}

func newClient(t *testing.T) client {
	t.Setenv(readonly.Variable, "")
	s := &script{}
	full := &fullResource{plainResource: plainResource{s}, listSchema: nameSchema}
	return client{s, full, Protocol(&Provider{
		Config: nameSchema,
		Configure: func(ctx context.Context, config cty.Value) diag.List {
			s.called(ctx, config)
			return s.problems
		},
		Resources:   map[string]Resource{"plain": plainResource{s}, "full": full, "unlisted": &fullResource{plainResource: plainResource{s}}},
		DataSources: map[string]DataSource{"plain": fakeSource{s}},
	}).(*server), t}
}

// call makes a call that must not fail as a whole: the CLI would take that for a crash.
func call[Request, Response any](c client, method func(context.Context, *Request) (*Response, error), request Request) *Response {
	c.t.Helper()
	response, err := method(c.t.Context(), &request)
	must(c.t, err)
	return response
}

func (c client) send(value cty.Value) *tfprotov6.DynamicValue {
	encoded, err := msgpack.Marshal(value, value.Type())
	must(c.t, err)
	return &tfprotov6.DynamicValue{MsgPack: encoded}
}

// receive decodes by the schema that was sent, which is all that the CLI knows.
func (c client) receive(value *tfprotov6.DynamicValue) cty.Value {
	c.t.Helper()
	schemas := call(c, c.server.GetProviderSchema, tfprotov6.GetProviderSchemaRequest{})
	decoded, err := msgpack.Unmarshal(value.MsgPack, impliedType(c.t, schemas.ResourceSchemas["plain"]))
	must(c.t, err)
	return decoded
}

func impliedType(t *testing.T, schema *tfprotov6.Schema) (implied cty.Type) {
	text, err := json.Marshal(schema.ValueType())
	must(t, err)
	must(t, json.Unmarshal(text, &implied))
	return implied
}

func (c client) plan(typeName string, prior State, config cty.Value) *tfprotov6.PlanResourceChangeResponse {
	return call(c, c.server.PlanResourceChange, tfprotov6.PlanResourceChangeRequest{
		TypeName: typeName, PriorState: c.send(prior.Value), PriorPrivate: prior.Private, Config: c.send(config), ProposedNewState: c.send(config),
	})
}

func (c client) apply(typeName string, prior cty.Value, planned State, config cty.Value) *tfprotov6.ApplyResourceChangeResponse {
	return call(c, c.server.ApplyResourceChange, tfprotov6.ApplyResourceChangeRequest{
		TypeName: typeName, PriorState: c.send(prior), PlannedState: c.send(planned.Value), PlannedPrivate: planned.Private, Config: c.send(config),
	})
}

func (c client) read(typeName string, prior State) *tfprotov6.ReadResourceResponse {
	return call(c, c.server.ReadResource, tfprotov6.ReadResourceRequest{TypeName: typeName, CurrentState: c.send(prior.Value), Private: prior.Private})
}

func (c client) importBy(typeName, id string, identity *tfprotov6.ResourceIdentityData) *tfprotov6.ImportResourceStateResponse {
	return call(c, c.server.ImportResourceState, tfprotov6.ImportResourceStateRequest{TypeName: typeName, ID: id, Identity: identity})
}

func (c client) move(typeName string) *tfprotov6.MoveResourceStateResponse {
	return call(c, c.server.MoveResourceState, tfprotov6.MoveResourceStateRequest{
		TargetTypeName: typeName, SourceTypeName: "theirs", SourceSchemaVersion: 3,
		SourceState: &tfprotov6.RawState{JSON: []byte(`{"vmid":7}`)}, SourcePrivate: []byte("their notes"),
	})
}

func (c client) list(request tfprotov6.ListResourceRequest) (results []tfprotov6.ListResourceResult) {
	request.Config = c.send(named("web"))
	for result := range call(c, c.server.ListResource, request).Results {
		results = append(results, result)
	}
	return results
}

// summaries marks each warning with a question mark.
func summaries(diagnostics []*tfprotov6.Diagnostic) (all []string) {
	for _, d := range diagnostics {
		if d.Severity == tfprotov6.DiagnosticSeverityWarning {
			all = append(all, d.Summary+"?")
		} else {
			all = append(all, d.Summary)
		}
	}
	return all
}

func says(t *testing.T, diagnostics []*tfprotov6.Diagnostic, want ...string) {
	t.Helper()
	same(t, summaries(diagnostics), want)
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if difference := cmp.Diff(want, got, cmp.Comparer(cty.Value.RawEquals), cmpopts.EquateEmpty()); difference != "" {
		t.Errorf("-want +got:\n%s", difference)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
