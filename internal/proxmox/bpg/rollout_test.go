package bpg_test

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"fixpoint/internal/diag"
	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/sim/fault"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

func groupMember(i, cores int) string {
	return "node_name = \"px01\"\nvm_id = " + strconv.Itoa(200+i) + "\n" + nic() + block("agent", "enabled = true", `timeout = "1s"`) + block("cpu", "cores = "+strconv.Itoa(cores))
}

func newGroup(t *testing.T, w plantest.Workspace) (group []*plantest.Instance) {
	for i := range 3 {
		group = append(group, w.New(t, bpg.VMType))
		group[i].Apply(groupMember(i, 1))
	}
	return group
}

// applyToGroup applies one edit to all at once, in a run of its own after a refresh. It returns the failures.
func applyToGroup(t *testing.T, w plantest.Workspace, group []*plantest.Instance) diag.List {
	w.Configure(t)
	resource, results := w.Provider.Resources[bpg.VMType], make([]diag.List, len(group))
	for _, vm := range group {
		vm.State, _ = resource.Read(t.Context(), vm.State)
	}
	w.Configure(t)
	var applies sync.WaitGroup
	for i, vm := range group {
		config := plantest.Decode(t, resource.Schema(), groupMember(i, 2))
		plan, _ := resource.Plan(t.Context(), vm.State, config)
		applies.Go(func() { vm.State, results[i] = resource.Apply(t.Context(), vm.Value, plan.State, config) })
	}
	applies.Wait()
	return slices.Concat(results...).Errors()
}

// mostDown follows the power calls, from a number of guests that are down at first.
func mostDown(c *pvetest.Cluster, down int) (most int) {
	for _, write := range c.Writes() {
		if strings.HasSuffix(write, "/shutdown") {
			down++
		} else if strings.HasSuffix(write, "/start") {
			down--
		}
		most = max(most, down)
	}
	return most
}

func TestRestartsTakeTurns(t *testing.T) {
	t.Parallel()
	for argument, want := range map[string]int{"": 1, "parallel_restarts = 2": 2} {
		c := pvetest.Start(t, pvesim.Options{TaskTime: 50 * time.Millisecond})
		group := newGroup(t, c.Workspace)
		c.ResetRequests()
		wantEqual(t, "failure", applyToGroup(t, c.With(argument), group).Err(), nil)
		if most := mostDown(c, 0); most > want || most == 0 {
			t.Errorf("with %q, %d were down together", argument, most)
		}
	}
}

func TestAGuestThatDoesNotComeBackStopsTheQueue(t *testing.T) {
	t.Parallel()
	silenceAgents := func(c *pvetest.Cluster) {
		for i := range 3 {
			c.SetAgent(200+i, pvesim.AgentSilent)
		}
	}
	for name, failure := range map[string]func(*pvetest.Cluster) fault.Fault{
		"its start fails": func(*pvetest.Cluster) fault.Fault {
			return fault.Fault{Kind: "failed-task", Call: "/status/start", Nth: 1}
		},
		"its agent stays away": func(c *pvetest.Cluster) fault.Fault {
			return fault.Fault{Call: "/status/start", Nth: 1, Before: func() { silenceAgents(c) }}
		},
	} {
		c := pvetest.Start(t, pvesim.Options{})
		group := newGroup(t, c.Workspace)
		c.Faults.Inject(failure(c))
		c.ResetRequests()
		failures := applyToGroup(t, c.Workspace, group)
		touched := map[string]bool{}
		for _, write := range c.Writes() {
			touched[strings.Split(write, "/")[4]] = true
		}
		if len(touched) != 1 || len(failures) != 3 || !plantest.Says(failures, "left as it is, because the restart of VM 20") {
			t.Errorf("%s: %v were touched: %v", name, touched, failures.Err())
		}
	}
}

func TestAnAgentThatNeverAnsweredIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	vm.Apply(groupMember(0, 1))
	c.SetAgent(200, pvesim.AgentSilent)
	outcome := vm.Apply(groupMember(0, 2))
	wantEqual(t, "MAC addresses", outcome.Get(t, "mac_addresses"), vm.Get("mac_addresses"))
}

func TestEveryInterruptionIsAnnounced(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	vm.Apply(running + nic())
	wantSaid(t, vm.Expect(plantest.Update, running+nic(`model = "e1000"`)), "net0 unplugged and plugged in again")
	for _, port := range []string{`bridge = "vmbr1"`, "vlan_id = 7"} {
		wantSaid(t, vm.Expect(plantest.Update, running+nic(port)), "net0 unplugged and plugged in again", "off its bridge")
	}
	wantEqual(t, "warnings for a limit", len(vm.Plan(running+nic("rate_limit = 5")).Diagnostics), 0)
	vm.Destroy()

	ct := c.New(t, bpg.ContainerType)
	ct.Apply(container + block("initialization", `hostname = "old"`))
	c.Do("PUT "+ctPath+"/config", "timezone", "UTC")
	starts := c.Starts(200)
	outcome := ct.Apply(container + block("initialization", `hostname = "new"`))
	wantSaid(t, outcome, "will be restarted", "hostname")
	wantSaid(t, outcome, "pending changes that its restart applies", "timezone")
	wantEqual(t, "starts", c.Starts(200), starts+1)
}

func TestGatesFailThePlan(t *testing.T) {
	c := furnished(t, pvesim.Options{})
	vm, base := c.New(t, bpg.VMType), running+block("clone", "vm_id = 900")
	vm.Apply(base)
	edits := map[string]string{
		"restart": base + `bios = "ovmf"`, "migrate": onSecondNode(base), "replace": edited(t, base, "900", "901"), "data_loss": edited(t, base, "900", "901"),
	}
	for gate := range edits {
		vm.In(c.With(`forbid = ["` + gate + `"]`))
		for _, config := range edits {
			outcome := vm.Plan(config)
			wantEqual(t, gate+" refuses "+outcome.String(), outcome.Says("VM 200", "forbidden effect: "+gate), config == edits[gate])
		}
		wantEqual(t, gate+" refuses a destroy", vm.PlanDestroy().Diagnostics.Failed(), gate == "data_loss")
	}
	t.Setenv("FIXPOINT_FORBID", " Restart;data-loss\r\n")
	vm.In(c.With("forbid = []")).Expect(plantest.Refused, edits["restart"])
	vm.Tainted = true
	wantSaid(t, vm.TryApply(base, nil), "forbidden effect: data_loss")
	wantEqual(t, "status", c.Object(vmPath + "/status/current")["status"], "running")

	t.Setenv("FIXPOINT_FORBID", "reboot")
	problems := c.Provider.Configure(t.Context(), plantest.Decode(t, c.Provider.Config, c.Block))
	wantEqual(t, "an unknown effect is named", plantest.Says(problems.Errors(), "FIXPOINT_FORBID", `"reboot"`, "restart"), true)
}

func TestADeadNodeLeavesItsGuestsAsTheyAre(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm, disk, config := c.New(t, bpg.VMType), c.New(t, bpg.DataDiskType), onSecondNode(stopped)
	const shared = "node_name = \"px02\"\ndatastore_id = \"shared\"\nname = \"db\"\nsize = 1"
	vm.Apply(config)
	disk.Apply(shared)
	c.SetNodeOnline("px02", false)
	wantSaid(t, vm.Expect(plantest.Nothing, config), "VM 200 could not be read")
	wantSaid(t, vm.Expect(plantest.Refused, config+`description = "new"`), "cannot be changed while it cannot be read")
	wantEqual(t, "destroy fails", vm.PlanDestroy().Diagnostics.Failed(), true)
	wantEqual(t, "warnings for a shared disk", len(disk.Expect(plantest.Nothing, shared).Diagnostics), 0)
	wantSaid(t, vm.Fork().In(c.With(`forbid = ["unreadable"]`)).Expect(plantest.Refused, config), "forbidden effect: unreadable")
	wantForeseen(t, c, c.New(t, bpg.VMType), `node_name = "px02"`, "Node px02 is offline.")

	vm.Apply(config)
	c.SetNodeOnline("px02", true)
	vm.NoRefresh = true
	vm.Expect(plantest.Update, config+`description = "new"`)
}

func TestTheQueueStaysStoppedUntilTheGuestIsBack(t *testing.T) {
	t.Parallel()
	c := pvetest.Start(t, pvesim.Options{})
	group := newGroup(t, c.Workspace)
	for range 100 {
		c.Faults.Inject(fault.Fault{Kind: "failed-task", Call: "/status/start"})
	}
	down := func() (count int) {
		for i := range group {
			if c.Object("/nodes/px01/qemu/" + strconv.Itoa(200+i) + "/status/current")["status"] != "running" {
				count++
			}
		}
		return count
	}
	for range group {
		wantEqual(t, "failures", len(applyToGroup(t, c.Workspace, group)), len(group))
		wantEqual(t, "guests that are down", down(), 1)
	}
	c.Faults.Clear()
	c.ResetRequests()
	wantEqual(t, "failure", applyToGroup(t, c.Workspace, group).Err(), nil)
	wantEqual(t, "most that were down together", mostDown(c, 1), 1)
	wantEqual(t, "guests that are down", down(), 0)
}
