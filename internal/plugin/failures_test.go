package plugin

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/zclconf/go-cty/cty"
)

type diagnostics = []*tfprotov6.Diagnostic

// calls has each call that reaches the provider's code.
func (c client) calls() map[string]func() diagnostics {
	s, state, value := c.server, State{Value: numbered(7, "a")}, c.send(numbered(7, "a"))
	return map[string]func() diagnostics{
		"configure": func() diagnostics {
			return call(c, s.ConfigureProvider, tfprotov6.ConfigureProviderRequest{Config: c.send(named("a"))}).Diagnostics
		},
		"validate": func() diagnostics {
			return call(c, s.ValidateResourceConfig, tfprotov6.ValidateResourceConfigRequest{TypeName: "full", Config: value}).Diagnostics
		},
		"upgrade": func() diagnostics {
			return call(c, s.UpgradeResourceState, tfprotov6.UpgradeResourceStateRequest{TypeName: "full", RawState: &tfprotov6.RawState{}}).Diagnostics
		},
		"generate": func() diagnostics {
			return call(c, s.GenerateResourceConfig, tfprotov6.GenerateResourceConfigRequest{TypeName: "full", State: value}).Diagnostics
		},
		"validate data": func() diagnostics {
			return call(c, s.ValidateDataResourceConfig, tfprotov6.ValidateDataResourceConfigRequest{TypeName: "plain", Config: value}).Diagnostics
		},
		"read data": func() diagnostics {
			return call(c, s.ReadDataSource, tfprotov6.ReadDataSourceRequest{TypeName: "plain", Config: value}).Diagnostics
		},
		"import": func() diagnostics { return c.importBy("full", "7", nil).Diagnostics },
		"move":   func() diagnostics { return c.move("full").Diagnostics },
		"read":   func() diagnostics { return c.read("full", state).Diagnostics },
		"plan":   func() diagnostics { return c.plan("full", state, state.Value).Diagnostics },
		"apply":  func() diagnostics { return c.apply("full", state.Value, state, state.Value).Diagnostics },
		"list": func() (all diagnostics) {
			for _, result := range c.list(tfprotov6.ListResourceRequest{TypeName: "full"}) {
				all = append(all, result.Diagnostics...)
			}
			return all
		},
	}
}

func TestDiagnosticsKeepTheirSeverityAndPath(t *testing.T) {
	c, root := newClient(t), tftypes.NewAttributePath()
	c.problems.Warn(nil, "whole", "a")
	c.problems.Fail(cty.GetAttrPath("disk").IndexInt(2).GetAttr("tags").IndexString("k"), "nested", "b")
	c.problems.Fail(cty.GetAttrPath("rule").Index(named("a")).GetAttr("name"), "in a set", "c")
	want := diagnostics{
		{Severity: tfprotov6.DiagnosticSeverityWarning, Summary: "whole", Detail: "a"},
		{
			Severity: tfprotov6.DiagnosticSeverityError, Summary: "nested", Detail: "b",
			Attribute: root.WithAttributeName("disk").WithElementKeyInt(2).WithAttributeName("tags").WithElementKeyString("k"),
		},
		{Severity: tfprotov6.DiagnosticSeverityError, Summary: "in a set", Detail: "c", Attribute: root.WithAttributeName("rule")},
	}
	for name, do := range c.calls() {
		// A generator has no diagnostics, and those of a list come with its results.
		if name != "generate" && name != "list" {
			t.Run(name, func(t *testing.T) { same(t, do(), want) })
		}
	}
}

func TestAPanicBecomesAnErrorWithItsStack(t *testing.T) {
	c := newClient(t)
	c.during = func(context.Context) { panic("out of range") }
	for name, do := range c.calls() {
		found := do()
		if len(found) != 1 || found[0].Severity != tfprotov6.DiagnosticSeverityError ||
			!strings.HasPrefix(found[0].Detail, "out of range") || !strings.Contains(found[0].Detail, "failures_test.go") {
			t.Errorf("%s says %q", name, summaries(found))
		}
	}
}

func TestAPanicDropsNothingFromState(t *testing.T) {
	c, prior := newClient(t), State{numbered(7, "a"), []byte("notes")}
	c.during = func(context.Context) { panic("out of range") }
	read := c.read("plain", prior)
	same(t, State{c.receive(read.NewState), read.Private}, prior)
	applied := c.apply("plain", prior.Value, State{noThing, prior.Private}, noThing)
	same(t, State{c.receive(applied.NewState), applied.Private}, prior)
}

func TestStopEndsTheContextOfEachCallToAServer(t *testing.T) {
	for _, name := range []string{"import", "read", "apply", "read data", "list"} {
		t.Run(name, func(t *testing.T) {
			// In a bubble, a context that never ends fails the test at once.
			synctest.Test(t, func(t *testing.T) {
				c := newClient(t)
				c.during = func(ctx context.Context) {
					must(t, ctx.Err())
					call(c, c.server.StopProvider, tfprotov6.StopProviderRequest{})
					<-ctx.Done()
				}
				says(t, c.calls()[name]())
				// A call may arrive after the stop.
				c.during = func(ctx context.Context) { <-ctx.Done() }
				says(t, c.calls()[name]())
			})
		})
	}
}

func TestACallThatDoesNotFitTheSchemaReachesNoResource(t *testing.T) {
	c := newClient(t)
	says(t, c.importBy("other", "7", nil).Diagnostics, "Unknown type")
	says(t, c.read("plain", State{Value: cty.StringVal("a")}).Diagnostics, "The CLI sent a value that does not fit the schema")
	says(t, c.apply("plain", noThing, State{Value: named("a")}, noThing).Diagnostics, "The CLI sent a value that does not fit the schema")
	same(t, c.got, nil)
}

func TestAnAnswerThatDoesNotFitTheSchemaIsAnError(t *testing.T) {
	c := newClient(t)
	c.answer.Value = thing(cty.StringVal("seven"), "a")
	says(t, c.read("plain", State{Value: numbered(7, "a")}).Diagnostics, "The provider made a value that does not fit the schema")
}
