package guest_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/proxmox/telmate"
	"fixpoint/internal/sim/fault"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

// killed runs an apply that dies once a request has been sent, and does not wait for the server's tasks.
func killed(t *testing.T, c *pvetest.Cluster, instance *plantest.Instance, config, call string) {
	t.Helper()
	doomed := instance.Fork()
	kill := doomed.Interruptible()
	doomed.TryApply(config, func() { c.Faults.Inject(fault.Fault{Call: call, Kill: kill}) })
	wantEqual(t, "the request was sent", c.Faults.Clear(), true)
}

func TestRestartIsFinishedWhileItsShutdownStillRuns(t *testing.T) {
	for _, how := range []fault.Kind{plantest.Kill, plantest.Interrupt} {
		t.Run(string(how), func(t *testing.T) {
			t.Parallel()
			c := pvetest.Start(t, pvesim.Options{})
			c.SetIgnoresShutdown(200, true)
			vm, config := c.New(t, bpg.VMType), runningVM+"timeout_reboot = 1\ndescription = \"ours\"\n"
			vm.Apply(config)
			if config += "cpu { cores = 2 }"; how == plantest.Kill {
				killed(t, c, vm, config, "/status/shutdown")
				wantSaid(t, vm.Apply(config), "will be restarted", "cut off")
			} else {
				c.Faults.Inject(fault.Fault{Call: "/status/shutdown", Before: vm.Interruptible()})
				vm.TryApply(config, nil)
			}
			wantEqual(t, "status", c.Object(vmPath + "/status/current")["status"], "running")
			wantEqual(t, "starts", c.Starts(200), 2)
			wantEqual(t, "description", c.Object(vmPath + "/config")["description"], "ours")
		})
	}
}

func TestCloudInitChangeGetsItsRestartAfterAKill(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	vm.Apply(runningVM + block("initialization", `datastore_id = "shared"`))
	config := runningVM + block("initialization", `datastore_id = "shared"`, block("user_account", `username = "me"`))
	doomed := vm.Fork()
	c.Faults.Inject(fault.Fault{Call: "PUT " + vmPath + "/config", Nth: 2, Kill: doomed.Interruptible()})
	doomed.TryApply(config, nil)
	c.Faults.Clear()
	wantEqual(t, "user", c.Object(vmPath + "/config")["ciuser"], "me")
	vm.Apply(config)
	wantEqual(t, "starts", c.Starts(200), 2)
}

// This is what a kill leaves, and a real server has to keep the line as it is.
func TestMarkOfARestartIsNoPartOfTheDescription(t *testing.T) {
	for path, test := range map[string][2]string{vmPath: {bpg.VMType, runningVM}, ctPath: {bpg.ContainerType, container("shared")}} {
		t.Run(test[0], func(t *testing.T) {
			c := pvetest.OpenForGuests(t)
			guest, config := c.New(t, test[0]), test[1]+`description = "one\n\ntwo"`
			guest.Apply(config)
			c.Do("PUT "+path+"/config", "description", "one\n\ntwo\n\nFixpoint is restarting guest "+guest.Get("vm_id")+".")
			c.Do("POST " + path + "/status/stop")
			wantSaid(t, guest.Apply(config), "will be restarted", "cut off")
			wantEqual(t, "status", c.Object(path + "/status/current")["status"], "running")
			wantEqual(t, "description", strings.TrimSpace(c.Object(path + "/config")["description"]), "one\n\ntwo")
			guest.Destroy()
		})
	}
}

func TestRefusedChangeLeavesNoRestartOwed(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.Unchecked().New(t, bpg.VMType)
	vm.Apply(runningVM)
	wantSaid(t, vm.TryApply(runningVM+disk("sata0", "missing"), nil), "does not exist")
	vm.Expect(plantest.Nothing, runningVM)
}

func TestAbandonedGuestIsNamedOnceAndItsTwinIsMade(t *testing.T) {
	const onNode = "node_name = \"px01\"\n"
	for name, test := range map[string]struct{ typeName, config, call string }{
		"VM":           {bpg.VMType, onNode, "POST /nodes/px01/qemu"},
		"named VM":     {bpg.VMType, onNode + `name = "web"`, "/status/start"},
		"clone":        {bpg.VMType, onSecondNode(onNode) + block("clone", "vm_id = 900"), "/clone"},
		"container":    {bpg.ContainerType, strings.Replace(container("shared"), "vm_id = 200", "", 1), "POST /nodes/px01/lxc"},
		"Telmate's VM": {telmate.VMType, "target_node = \"px01\"\nname = \"web\"\nclone_id = 900", "/clone"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := pvetest.Start(t, pvesim.Options{TaskTime: 100 * time.Millisecond})
			c.Do("POST /nodes/px01/qemu", "vmid", "900", "description", "inherited")
			guest := c.New(t, test.typeName)
			killed(t, c, guest, test.config, test.call)
			_, id := guest.TryApply(test.config, nil).OfferedImport(t)
			wantEqual(t, "the id to import", id, "100")

			// A twin in the same run.
			twin := c.Provider.Resources[test.typeName]
			config := plantest.Decode(t, twin.Schema(), test.config)
			plan, _ := twin.Plan(t.Context(), guest.State, config)
			_, problems := twin.Apply(t.Context(), guest.Value, plan.State, config)
			wantEqual(t, "the twin's error", problems.Err(), nil)

			guest.Import(id).Apply(test.config)
			c.New(t, test.typeName).Apply(test.config)
		})
	}
}

func TestGuestOfARunningApplyIsNotAbandoned(t *testing.T) {
	const config = "node_name = \"px01\"\nname = \"web\""
	for _, where := range []string{"here", "elsewhere"} {
		c := pvetest.Start(t, pvesim.Options{})
		killed(t, c, c.New(t, bpg.VMType), config, "/status/start")
		const path = "/nodes/px01/qemu/100/config"
		claim := strings.Split(c.Object(path)["description"], "/")
		if claim[2] = fmt.Sprint(os.Getppid()); where == "elsewhere" {
			claim[1] = where
			c.Faults.Inject(fault.Fault{Call: "GET " + path, Nth: 3, Before: func() { c.Do("PUT "+path, "description", strings.Join(claim, "/")+"+1") }})
		}
		c.Do("PUT "+path, "description", strings.Join(claim, "/"))
		vm := c.New(t, bpg.VMType)
		vm.Apply(config)
		wantEqual(t, "id", vm.Get("id"), `"101"`)
	}
}

func TestFinishedNamesakeIsNamed(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	const config = "node_name = \"px01\"\nname = \"web\""
	c.New(t, bpg.VMType).Apply(config)
	wantSaid(t, c.New(t, bpg.VMType).Apply(config), "not the first with its name", "Guest 100")
}

func TestFinishedGuestWithoutANameIsNamed(t *testing.T) {
	const onNode = "node_name = \"px01\"\nstarted = false\n"
	for typeName, source := range map[string][]string{
		bpg.VMType:        {"POST /nodes/px01/qemu", "vmid", "900", "name", "base"},
		bpg.ContainerType: {"POST /nodes/px01/lxc", "vmid", "900", "hostname", "base", "ostemplate", "shared:vztmpl/tiny-debian.tar.gz", "rootfs", "local-lvm:1"},
	} {
		c := pvetest.Start(t, pvesim.Options{})
		c.Do(source[0], source[1:]...)
		if first := c.New(t, typeName).Apply(onNode + "clone { vm_id = 900 }"); first.Says("not the first") {
			t.Errorf("the first copy is %s", first)
		}
		wantSaid(t, c.New(t, typeName).Apply(onNode+"clone { vm_id = 900 }"), "not the first without a name", "Guest 100 ")
	}
}

func TestStartOutlastsAHeldImage(t *testing.T) {
	t.Parallel()
	c := pvetest.Start(t, pvesim.Options{})
	c.HoldCloudInitImage(200, 1)
	c.New(t, bpg.VMType).Apply(runningVM + block("initialization"))
	wantEqual(t, "calls to start", len(requestsFor(c, "POST", "/status/start")), 2)
}

func TestPendingOptionOutlastsAnInterruptedResize(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm, config := c.New(t, bpg.VMType), runningVM+"reboot_after_update = false\n"
	vm.Apply(config + disk("scsi0", "shared"))
	config += disk("scsi0", "shared", "ssd = true")
	vm.Apply(config)
	c.Faults.Inject(fault.Fault{Call: "/resize", Before: vm.Interruptible()})
	vm.TryApply(strings.Replace(config, "size = 1", "size = 2", 1), nil)
	wantWithin(t, c.Object(vmPath + "/config")["scsi0"], "size=2G,ssd=1")
}
