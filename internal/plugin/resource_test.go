package plugin

import (
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/readonly"
)

func TestValuesAndPrivateStateTravelThroughALife(t *testing.T) {
	c := newClient(t)
	state := State{Value: noThing}
	for _, step := range []struct {
		name                     string
		config, planned, applied cty.Value
	}{
		{"create", thing(noID, "a"), thing(unknownID, "a"), numbered(7, "a")},
		{"update", thing(noID, "b"), numbered(7, "b"), numbered(7, "b")},
		{"destroy", noThing, noThing, noThing},
	} {
		planned := State{step.planned, []byte("plan to " + step.name)}
		c.answer = Plan{State: planned}
		plan := c.plan("plain", state, step.config)
		says(t, plan.Diagnostics)
		same(t, c.got, []any{state, step.config})
		same(t, State{c.receive(plan.PlannedState), plan.PlannedPrivate}, planned)
		same(t, plan.UnsafeToUseLegacyTypeSystem, true) //nolint:staticcheck // Plans depend on it.

		c.answer.State = State{step.applied, []byte("after " + step.name)}
		applied := c.apply("plain", state.Value, planned, step.config)
		says(t, applied.Diagnostics)
		same(t, c.got, []any{"plain", state.Value, planned, step.config})
		same(t, applied.UnsafeToUseLegacyTypeSystem, false) //nolint:staticcheck // The CLI must check an apply strictly.
		state = State{c.receive(applied.NewState), applied.Private}
		same(t, state, c.answer.State)
	}
}

func TestReadReturnsWhatTheResourceFinds(t *testing.T) {
	c, prior := newClient(t), State{numbered(7, "a"), []byte("before")}
	for _, found := range []State{{numbered(7, "renamed"), []byte("after")}, {Value: noThing}} {
		c.answer.State = found
		read := c.read("plain", prior)
		says(t, read.Diagnostics)
		same(t, c.got, []any{prior})
		same(t, State{c.receive(read.NewState), read.Private}, found)
	}
}

func TestAnUnchangedPlanIsThePriorState(t *testing.T) {
	c := newClient(t)
	c.answer = Plan{State: State{Private: []byte("new notes")}, Unchanged: true}
	plan := c.plan("plain", State{Value: numbered(7, "a")}, thing(noID, "a"))
	same(t, State{c.receive(plan.PlannedState), plan.PlannedPrivate}, State{numbered(7, "a"), []byte("new notes")})
	same(t, plan.RequiresReplace, nil)
}

func TestAPlanNamesWhatForcesAReplacement(t *testing.T) {
	c, root := newClient(t), tftypes.NewAttributePath()
	c.answer = Plan{State: State{Value: thing(unknownID, "b")}, Replace: []cty.Path{cty.GetAttrPath("name"), cty.GetAttrPath("disk").IndexInt(1).GetAttr("size")}}
	same(t, c.plan("plain", State{Value: numbered(7, "a")}, thing(noID, "b")).RequiresReplace, []*tftypes.AttributePath{
		root.WithAttributeName("name"), root.WithAttributeName("disk").WithElementKeyInt(1).WithAttributeName("size"),
	})
}

func TestUnknownValuesStayUnknown(t *testing.T) {
	c := newClient(t)
	for _, name := range []cty.Value{cty.UnknownVal(cty.String), cty.UnknownVal(cty.String).Refine().NotNull().StringPrefixFull("web-").NewValue()} {
		config := with(thing(noID, ""), "name", name)
		says(t, call(c, c.server.ValidateResourceConfig, tfprotov6.ValidateResourceConfigRequest{TypeName: "plain", Config: c.send(config)}).Diagnostics)
		same(t, c.got, []any{config})
		c.answer.Value = config
		same(t, c.receive(c.plan("plain", State{Value: noThing}, config).PlannedState), config)
	}
}

func TestAWriteOnlyValueReachesTheResourceAndIsNotSentBack(t *testing.T) {
	c, config := newClient(t), with(thing(noID, "a"), "password", cty.StringVal("fake-password"))
	c.answer.Value = numbered(7, "a")
	same(t, c.receive(c.plan("plain", State{Value: noThing}, config).PlannedState), numbered(7, "a"))
	same(t, c.got, []any{State{Value: noThing}, config})
	same(t, c.receive(c.apply("plain", noThing, c.answer.State, config).NewState), numbered(7, "a"))
	same(t, c.got, []any{"plain", noThing, c.answer.State, config})
}

func TestAFailedApplyKeepsWhatItMade(t *testing.T) {
	c := newClient(t)
	c.answer.State = State{numbered(7, "a"), []byte("unfinished")}
	c.problems.Fail(nil, "Cannot start", "")
	applied := c.apply("plain", noThing, State{Value: thing(unknownID, "a")}, thing(noID, "a"))
	says(t, applied.Diagnostics, "Cannot start")
	same(t, State{c.receive(applied.NewState), applied.Private}, c.answer.State)
}

func TestUpgradeGetsTheStoredVersionAndText(t *testing.T) {
	c := newClient(t)
	c.answer.Value = numbered(7, "a")
	upgraded := call(c, c.server.UpgradeResourceState, tfprotov6.UpgradeResourceStateRequest{
		TypeName: "plain", Version: 1, RawState: &tfprotov6.RawState{JSON: []byte(`{"id":"7"}`)},
	})
	says(t, upgraded.Diagnostics)
	same(t, c.got, []any{int64(1), `{"id":"7"}`})
	same(t, c.receive(upgraded.UpgradedState), numbered(7, "a"))
}

func TestImportGivesOneObjectOrNone(t *testing.T) {
	c := newClient(t)
	c.answer.State = State{numbered(7, "a"), []byte("imported")}
	c.problems.Warn(nil, "It is locked", "")
	response := c.importBy("plain", "px01/7", nil)
	says(t, response.Diagnostics, "It is locked?")
	same(t, c.got, []any{"px01/7"})
	same(t, response.ImportedResources, []*tfprotov6.ImportedResource{{TypeName: "plain", State: c.send(numbered(7, "a")), Private: []byte("imported")}})

	c.problems.Fail(nil, "Invalid id", "")
	same(t, c.importBy("plain", "seven", nil).ImportedResources, nil)
}

func TestOnlyAMoverCanBeMovedTo(t *testing.T) {
	c := newClient(t)
	says(t, c.move("plain").Diagnostics, "Cannot move to plain")
	c.answer.State = State{numbered(7, "a"), []byte("our notes")}
	moved := c.move("full")
	says(t, moved.Diagnostics)
	same(t, c.got, []any{"theirs", int64(3), `{"vmid":7}`, "their notes"})
	same(t, State{c.receive(moved.TargetState), moved.TargetPrivate}, c.answer.State)
}

func TestReadOnlyModeRefusesEveryApplyAndNothingElse(t *testing.T) {
	c := newClient(t)
	t.Setenv(readonly.Variable, "false")
	for _, change := range [][2]cty.Value{{noThing, numbered(7, "a")}, {numbered(7, "a"), numbered(7, "b")}, {numbered(7, "a"), noThing}} {
		applied := c.apply("plain", change[0], State{Value: change[1]}, change[1])
		says(t, applied.Diagnostics, "Cannot apply")
		same(t, strings.Contains(applied.Diagnostics[0].Detail, readonly.Variable), true)
		same(t, c.receive(applied.NewState), change[0])
		same(t, c.got, nil)
	}
	c.answer.Value = numbered(7, "a")
	says(t, c.read("plain", c.answer.State).Diagnostics)
	says(t, c.plan("plain", c.answer.State, thing(noID, "b")).Diagnostics)
	says(t, c.importBy("plain", "7", nil).Diagnostics)
}

func TestADataSourceIsRead(t *testing.T) {
	c := newClient(t)
	c.answer.Value = numbered(7, "a")
	read := call(c, c.server.ReadDataSource, tfprotov6.ReadDataSourceRequest{TypeName: "plain", Config: c.send(thing(noID, "a"))})
	says(t, read.Diagnostics)
	same(t, c.got, []any{thing(noID, "a")})
	same(t, c.receive(read.State), numbered(7, "a"))
}
