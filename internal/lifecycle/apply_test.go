package lifecycle_test

import (
	"context"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/plugin"
	"fixpoint/internal/testkit/plantest"
)

// forgetful is a server that keeps one object, and accepts updates without making them.
type forgetful struct {
	object      model.Object
	afterCreate func()
}

func (f *forgetful) Read(context.Context, model.Object, lifecycle.Occasion) (model.Object, error) {
	return f.object.Clone(), nil
}

func (f *forgetful) Create(_ context.Context, change *lifecycle.Change) error {
	f.object = model.NewObject(model.Settings{"id": "7"})
	change.Created(f.object.Settings)
	f.object.Merge(change.Target())
	f.afterCreate()
	return nil
}

func (*forgetful) Update(context.Context, *lifecycle.Change) error { return nil }
func (*forgetful) Delete(context.Context, *lifecycle.Change) error { return nil }

func thing(t *testing.T, afterCreate func()) *plantest.Instance {
	root := dialect.Body(dialect.IDFrom("id"), dialect.String("colour", "colour").Of(model.Text, ""))
	thing := &converge.Model{Schema: root.Schema(), Describe: func(o model.Object) string { return "Thing " + o.Get("id") }}
	return plantest.Workspace{Provider: &plugin.Provider{
		Config:    &plugin.Schema{Attributes: []plugin.Attribute{{Name: "unused", Type: cty.String}}},
		Configure: func(context.Context, cty.Value) diag.List { return nil },
		Resources: map[string]plugin.Resource{"thing": &lifecycle.Resource{
			Driver:  &forgetful{afterCreate: afterCreate},
			Dialect: &dialect.Dialect{Model: thing, Root: root},
		}},
	}}.New(t, "thing")
}

func TestWriteThatDoesNotStickIsAnError(t *testing.T) {
	instance := thing(t, func() {})
	instance.Apply(`colour = "red"`)
	if outcome := instance.TryApply(`colour = "blue"`, nil); !outcome.Says("Thing 7", "colour is red, not blue") || instance.Get("colour") != `"red"` {
		t.Fatalf("state has %s after: %s", instance.Get("colour"), outcome)
	}
}

func TestPanicAfterCreationKeepsTheID(t *testing.T) {
	instance := thing(t, func() { panic("oops") })
	if outcome := instance.TryApply(`colour = "red"`, nil); !outcome.Says("has a bug", "oops") || instance.Get("id") != `"7"` {
		t.Fatalf("state has id %s after: %s", instance.Get("id"), outcome)
	}
}
