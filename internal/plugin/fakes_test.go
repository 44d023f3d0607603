package plugin

import (
	"context"
	"iter"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/diag"
)

var thingSchema = &Schema{Version: 2, Attributes: []Attribute{
	{Name: "id", Type: cty.Number, Computed: true},
	{Name: "name", Type: cty.String, Required: true},
	{Name: "password", Type: cty.String, Optional: true, WriteOnly: true},
}}

var (
	noThing    = cty.NullVal(thingSchema.Type())
	noID       = cty.NullVal(cty.Number)
	unknownID  = cty.UnknownVal(cty.Number)
	nameSchema = &Schema{Attributes: []Attribute{{Name: "name", Type: cty.String, Optional: true}}}
)

func thing(id cty.Value, name string) cty.Value {
	return cty.ObjectVal(map[string]cty.Value{"id": id, "name": cty.StringVal(name), "password": cty.NullVal(cty.String)})
}

func numbered(id int, name string) cty.Value { return thing(cty.NumberIntVal(int64(id)), name) }

func named(name string) cty.Value {
	return cty.ObjectVal(map[string]cty.Value{"name": cty.StringVal(name)})
}

func with(object cty.Value, name string, value cty.Value) cty.Value {
	members := object.AsValueMap()
	members[name] = value
	return cty.ObjectVal(members)
}

// script is what a fake answers, whichever method is called, and what it was last given.
type script struct {
	answer   Plan
	problems diag.List
	// during, if not nil, runs inside the method.
	during func(context.Context)
	got    []any
}

func (s *script) called(ctx context.Context, arguments ...any) {
	if s.got = arguments; s.during != nil {
		s.during(ctx)
	}
}

func (s *script) Schema() *Schema { return thingSchema }

func (s *script) Validate(config cty.Value) diag.List {
	s.called(context.Background(), config)
	return s.problems
}

type fakeSource struct{ *script }

func (f fakeSource) Read(ctx context.Context, config cty.Value) (cty.Value, diag.List) {
	f.called(ctx, config)
	return f.answer.Value, f.problems
}

// plainResource has none of the optional interfaces.
type plainResource struct{ *script }

func (f plainResource) Upgrade(version int64, stateJSON []byte) (cty.Value, diag.List) {
	f.called(context.Background(), version, string(stateJSON))
	return f.answer.Value, f.problems
}

func (f plainResource) Import(ctx context.Context, id string) (State, diag.List) {
	f.called(ctx, id)
	return f.answer.State, f.problems
}

func (f plainResource) Read(ctx context.Context, prior State) (State, diag.List) {
	f.called(ctx, prior)
	return f.answer.State, f.problems
}

func (f plainResource) Plan(_ context.Context, prior State, config cty.Value) (Plan, diag.List) {
	f.called(context.Background(), prior, config)
	return f.answer, f.problems
}

func (f plainResource) Apply(ctx context.Context, prior cty.Value, planned State, config cty.Value) (State, diag.List) {
	f.called(ctx, TypeName(ctx), prior, planned, config)
	return f.answer.State, f.problems
}

// fullResource has all of them.
type fullResource struct {
	plainResource
	listSchema *Schema
	// listed are the results of List. One without a name comes with a warning.
	listed []Listed
}

func (f *fullResource) MoveFrom(sourceType string, version int64, stateJSON, private []byte) (State, diag.List) {
	f.called(context.Background(), sourceType, version, string(stateJSON), string(private))
	return f.answer.State, f.problems
}

func (f *fullResource) GenerateConfig(state cty.Value) cty.Value {
	f.called(context.Background(), state)
	return f.answer.Value
}

func (f *fullResource) ListSchema() *Schema { return f.listSchema }

func (f *fullResource) Identify(state cty.Value) (int, bool) {
	if state.IsNull() || !state.GetAttr("id").IsKnown() {
		return 0, false
	}
	id, _ := state.GetAttr("id").AsBigFloat().Int64()
	return int(id), true
}

func (f *fullResource) ImportIdentity(id int) State {
	return State{Value: numbered(id, "by identity")}
}

func (f *fullResource) List(ctx context.Context, config cty.Value) iter.Seq2[Listed, diag.List] {
	return func(yield func(Listed, diag.List) bool) {
		f.called(ctx, config)
		for _, found := range f.listed {
			var problems diag.List
			if found.Name == "" {
				problems.Warn(nil, "One is unreadable", "")
			}
			if !yield(found, problems) {
				return
			}
		}
	}
}
