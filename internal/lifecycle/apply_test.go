package lifecycle_test

import (
	"context"
	"maps"
	"testing"

	"github.com/zclconf/go-cty/cty"

	c "fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/plugin"
	"fixpoint/internal/testkit/plantest"
)

// forgetful is a server that keeps one object, and accepts updates without making them.
type forgetful struct {
	object      c.Settings
	afterCreate func()
}

func (f *forgetful) Read(context.Context, c.Settings, lifecycle.Occasion) (c.Settings, error) {
	return f.object.Clone(), nil
}

func (f *forgetful) Create(_ context.Context, change *lifecycle.Change) error {
	f.object = c.Settings{"id": "7"}
	change.Created(f.object)
	maps.Copy(f.object, change.Target())
	f.afterCreate()
	return nil
}

func (*forgetful) Update(context.Context, *lifecycle.Change) error { return nil }
func (*forgetful) Delete(context.Context, *lifecycle.Change) error { return nil }

func thing(t *testing.T, afterCreate func()) *plantest.Instance {
	model := &c.Model{Fields: map[string]*c.Field{"colour": {Kind: c.Text}}, Describe: func(s c.Settings) string { return "Thing " + s["id"] }}
	return plantest.Workspace{Provider: &plugin.Provider{
		Config:    &plugin.Schema{Attributes: []plugin.Attribute{{Name: "unused", Type: cty.String}}},
		Configure: func(context.Context, cty.Value) diag.List { return nil },
		Resources: map[string]plugin.Resource{"thing": &lifecycle.Resource{
			Driver:  &forgetful{afterCreate: afterCreate},
			Dialect: &c.Dialect{Model: model, Root: c.Body(c.IDFrom("id"), c.String("colour", "colour"))},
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
