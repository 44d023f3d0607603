package sdn_test

import (
	"fmt"
	"strings"
	"testing"

	"fixpoint/internal/sim/fault"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

const vnetType = "proxmox_sdn_vnet"

// follower is an applier that depends on one resource.
type follower struct {
	t               *testing.T
	c               *pvetest.Cluster
	typeName        string
	object, applier *plantest.Instance
}

// run returns the two resources in a new run of the CLI.
func (f *follower) run() (object, applier *plantest.Instance) {
	w := f.c.OneRun()
	object, applier = w.New(f.t, f.typeName), w.New(f.t, applierType)
	if f.object != nil {
		object.State, applier.State = f.object.State, f.applier.State
	}
	f.object, f.applier = object, applier
	return object, applier
}

// apply applies both, where an empty body stands for no object, and returns the applier's outcome.
func (f *follower) apply(body string) plantest.Outcome {
	f.t.Helper()
	object, applier := f.run()
	if body == "" {
		object.Destroy()
	} else if outcome := object.TryApply(body, nil); outcome.Diagnostics.Failed() {
		f.t.Fatal(outcome)
	}
	return applier.TryApply("", nil)
}

func (f *follower) expectApplied(body, pendingAt string) {
	f.t.Helper()
	if list := string(f.c.Do("GET "+pendingAt, "pending", "1")); strings.Contains(list, `"state"`) {
		f.t.Fatalf("something is pending: %s", list)
	}
	if outcome := f.apply(body); outcome.Action != plantest.Nothing || len(outcome.Diagnostics) > 0 {
		f.t.Fatalf("the next plan is %s", outcome)
	}
}

func TestAnApplierFollowsWhatItDependsOn(t *testing.T) {
	for typeName, test := range map[string]struct{ body, list, name string }{
		vnetType:                      {"id = \"new\"\nzone = \"east\"\ntag = %d", "/cluster/sdn/vnets", "VNet new"},
		"proxmox_sdn_zone_simple":     {"id = \"new\"\nmtu = 140%d", "/cluster/sdn/zones", "zone new"},
		"proxmox_sdn_controller_evpn": {"id = \"new\"\npeers = [\"192.0.2.1\"]\nasn = %d", "/cluster/sdn/controllers", "controller new"},
		subnetType:                    {subnet + `gateway = "192.0.2.%d"`, "/cluster/sdn/vnets/lan/subnets", "subnet 192.0.2.0/24 of VNet lan"},
		fabricType:                    {mesh + "hello_interval = %d", fabricsPath, "fabric mesh"},
		fabricNodeType:                {strings.Replace(meshNode, "0.1", "0.%d", 1) + "interface_names = []", "/cluster/sdn/fabrics/node", "node px01 of fabric mesh"},
	} {
		t.Run(typeName, func(t *testing.T) {
			f := &follower{t: t, typeName: typeName}
			if typeName != fabricType && typeName != fabricNodeType {
				f.c = furnished(t)
			} else if f.c = forFabrics(t); typeName == fabricNodeType {
				addFabric(t, f.c, "mesh", "openfabric", "ip_prefix", "10.9.0.0/24")
			}
			applies := func(body string) {
				t.Helper()
				if outcome := f.apply(body); outcome.Action != plantest.Update || outcome.Diagnostics.Failed() || !outcome.Says("will reload", test.name) {
					t.Fatalf("the applier's plan is %s", outcome)
				}
				f.expectApplied(body, test.list)
			}
			f.apply(fmt.Sprintf(test.body, 1))
			applies(fmt.Sprintf(test.body, 2))

			// This run ends before it comes to the applier.
			object, _ := f.run()
			object.Apply(fmt.Sprintf(test.body, 3))
			if outcome := object.Expect(plantest.Nothing, fmt.Sprintf(test.body, 3)); !outcome.Says("edits that are not in effect") {
				t.Errorf("the object's plan is %s", outcome)
			}
			applies(fmt.Sprintf(test.body, 3))

			object, _ = f.run()
			if problems := object.TryDestroy(); problems.Failed() || !plantest.Says(problems, "stays on the nodes") {
				t.Errorf("destroying it said %v", problems)
			}
			applies("")
		})
	}
}

const followedVNet = "id = \"new\"\nzone = \"east\"\ntag = "

func TestSomebodyElsesEditCausesNoApply(t *testing.T) {
	f := &follower{t: t, c: furnished(t), typeName: vnetType}
	f.apply(followedVNet + "1")
	f.c.Do("PUT /cluster/sdn/zones/west", "tag", "6")
	f.expectApplied(followedVNet+"1", "/cluster/sdn/vnets")
	if outcome := f.apply(followedVNet + "2"); !outcome.Says("also applies", "zone west") {
		t.Errorf("the applier's plan is %s", outcome)
	}
}

func TestAnApplyThatMissedANodeIsPlannedAgain(t *testing.T) {
	f := &follower{t: t, c: furnished(t), typeName: vnetType}
	simulator := f.c.Simulator()
	f.apply(followedVNet + "1")
	for i, stage := range []func(broken bool){
		func(broken bool) { simulator.SetReloadFails("px02", broken) },
		func(broken bool) { simulator.SetNodeOnline("px02", !broken) },
		func(broken bool) {
			if broken {
				simulator.Faults.Inject(fault.Fault{Kind: fault.LostReply, Call: "PUT /cluster/sdn", Nth: 2})
			}
		},
	} {
		body := fmt.Sprint(followedVNet, i+2)
		stage(true)
		f.apply(body)
		stage(false)
		if outcome := f.apply(body); outcome.Diagnostics.Failed() || !outcome.Says("may not have reached", "px02") {
			t.Fatalf("after failure %d the applier's plan is %s", i, outcome)
		}
		f.expectApplied(body, "/cluster/sdn/vnets")
	}
}

func TestEveryFaultOfAnApplier(t *testing.T) {
	t.Parallel()
	c, edits := pvetest.Start(t, pvesim.Options{}), 0
	c.Do("POST /cluster/sdn/zones", "zone", "home", "type", "simple")
	const creates, destroys = "on_destroy = false\n", "on_create = false\n"
	for name, configs := range map[string][2]string{"create": {"", creates}, "update": {creates + destroys, creates}, "destroy": {destroys, ""}} {
		t.Run(name, plantest.Sweep{
			Type: applierType, From: configs[0], To: configs[1],
			Calls: map[fault.Kind][]string{plantest.Kill: {""}, plantest.Interrupt: {""}, fault.ServerError: {""}, fault.LostReply: {"PUT /"}, fault.FailedTask: {"PUT /"}},
			Stage: func(*testing.T) plantest.Stage {
				edits++
				c.Do("PUT /cluster/sdn/zones/home", "mtu", fmt.Sprint(1000+edits))
				stage := c.Stage()
				stage.Lasts, stage.Census = true, func() string {
					return fmt.Sprint("pending: ", strings.Contains(string(c.Do("GET /cluster/sdn/zones", "pending", "1")), `"state"`))
				}
				return stage
			},
		}.Run)
	}
}
