package bpg_test

import (
	"strings"
	"testing"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/sim/fault"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

const (
	shortVM  = "node_name = \"px01\"\nid = 200\n"
	fromBase = "clone = { source_vm_id = 900 }\n"
	clonedVM = shortVM + "started = false\n" + fromBase
)

func frameworkWalk(c *pvetest.Cluster, typeName, base string) plantest.Walk {
	return plantest.Walk{
		Workspace: c.Workspace, Type: typeName, Base: "node_name = \"px01\"\n" + base,
		With: map[string]string{
			"cpu.vcpus": "cpu = { cores = 4 }", "cdrom": `cdrom = { ide3 = { file_id = "none" } }`, "memory.hugepages": "cpu = { numa = true }",
			"disk": `disk = { scsi1 = { datastore_id = "shared", size_gb = 1 } }`, "disk.file": "disk = { scsi1 = {} }", "network": `network = { net1 = { bridge = "vmbr1" } }`,
		},
		Samples: map[string][]string{
			"id": {"200", "201"}, "node_name": {`"px02"`, `"px01"`}, "template": {"false"}, "cpu.vcpus": {"2", "3"},
			"timeouts": {`"20m"`, `"40m"`}, "cdrom.file_id": {`"shared:iso/tiny.iso"`, `"none"`}, "network.bridge": {`"vmbr1"`, `"vmbr0"`},
			"clone.source_vm_id": {"900", "901"}, "clone.source_node_name": {`"px01"`, `"px02"`}, "clone.full": {"true", "false"},
			"clone.target_datastore": storages, "clone.pool_id": {`"pool-900"`, `"pool-901"`}, "clone.bandwidth_limit": {"900000", "800000"},
			"disk.datastore_id": storages, "disk.size_gb": {"2", "3"}, "disk.file": {`"shared:999/vm-999-one.raw"`, `"shared:999/vm-999-two.raw"`},
			"disk.import_from": {`"shared:import/tiny.qcow2"`, `"shared:900/base-900-disk-0.qcow2"`},
		},
		Skip: map[string]string{"clone.snapshot_name": "A template has no snapshots, so it has a test of its own."},
	}
}

func TestWalkShortVM(t *testing.T) {
	t.Parallel()
	frameworkWalk(furnish(t, pvetest.OpenForGuests(t)), bpg.ShortVMType, "").Run(t)
}

func TestWalkClonedVM(t *testing.T) {
	t.Parallel()
	frameworkWalk(furnish(t, pvetest.OpenForGuests(t)), bpg.ClonedVMType, "started = false\n"+fromBase).Run(t)
}

func TestSweepFrameworkVMs(t *testing.T) {
	const named = shortVM + "name = \"one\"\n"
	for typeName, bodies := range map[string][2]string{
		bpg.ShortVMType: {named + `cdrom = { ide2 = { file_id = "none" } }`, named + "cpu = { cores = 2 }\ntags = [\"a\"]"},
		bpg.ClonedVMType: {named + fromBase + `delete = { network = ["net0"] }`,
			named + fromBase + "memory = { size = 1024 }\ndisk = { scsi0 = { size_gb = 2 } }\ndelete = { disk = [\"ide2\"] }"},
	} {
		for name, configs := range map[string][2]string{"create": {"", bodies[0]}, "update": bodies, "destroy": {bodies[1], ""}} {
			t.Run(typeName+" "+name, func(t *testing.T) {
				t.Parallel()
				// The driver is that of the other VMs, whose sweeps have every kind of fault.
				plantest.Sweep{
					Type: typeName, From: configs[0], To: configs[1], Calls: map[fault.Kind][]string{plantest.Kill: {""}, fault.LostReply: {"POST /", "PUT /", "DELETE /"}},
					Stage: func(t *testing.T) plantest.Stage { return furnished(t, pvesim.Options{}).Stage() },
				}.Run(t)
			})
		}
	}
}

func expectConfig(t *testing.T, c *pvetest.Cluster, want map[string]string) {
	t.Helper()
	config := c.Object(vmPath + "/config")
	for key, part := range want {
		if !strings.Contains(config[key], part) || part == "" && config[key] != "" {
			t.Errorf("%s is %q, want %q", key, config[key], part)
		}
	}
}

func expectState(t *testing.T, vm *plantest.Instance, expression, want string) {
	t.Helper()
	if problems := vm.Refresh(); problems.Failed() || vm.Get(expression) != want {
		t.Errorf("%s is %s, want %s: %v", expression, vm.Get(expression), want, problems)
	}
}

func TestAShortVMLeavesAloneWhatItCannotSay(t *testing.T) {
	t.Parallel()
	c := pvetest.OpenForGuests(t)
	vm := c.New(t, bpg.ShortVMType)
	vm.Apply(shortVM + "cpu = { cores = 2 }\ncdrom = { SATA1 = { file_id = \"none\" } }")
	expectState(t, vm, "[id, name, tags, template, cpu.type, vga, rng, timeouts, cdrom.SATA1.file_id]", `[200, null, [], null, null, null, null, null, "none"]`)
	c.Do("POST "+vmPath+"/config", "scsi0", "shared:1", "net0", "virtio,bridge=vmbr0", "onboot", "1", "ide0", "none,media=cdrom")
	c.Do("POST " + vmPath + "/status/start")

	const edited = shortVM + "cpu = { cores = 1 }\n"
	if outcome := vm.Plan(edited + "reboot_after_update = false"); outcome.Says("will be restarted") {
		t.Errorf("without leave to restart the plan is %s", outcome)
	}
	if outcome := vm.Apply(edited); !outcome.Says("restart") {
		t.Errorf("the plan names no restart: %s", outcome)
	}
	expectConfig(t, c, map[string]string{"scsi0": "shared:", "net0": "vmbr0", "onboot": "1", "ide0": "", "sata1": ""})
	if status := c.Object(vmPath + "/status/current")["status"]; status != "running" {
		t.Errorf("it is %s", status)
	}
	if outcome := vm.Expect(plantest.Replace, strings.Replace(edited, "200", "201", 1)); !outcome.Says("data lost", "vm-200-disk-0") {
		t.Errorf("the replacement is %s", outcome)
	}
	vm.Apply(edited + "template = true")
	vm.Expect(plantest.Refused, edited+"template = false")
}

func TestAClonedVMManagesOnlyWhatIsStated(t *testing.T) {
	t.Parallel()
	c := furnish(t, pvetest.OpenForGuests(t))
	vm := c.New(t, bpg.ClonedVMType)
	vm.Apply(clonedVM + "cpu = { sockets = 2 }\nnetwork = { net0 = { tag = 5 } }\ndisk = { scsi0 = { size_gb = 2 }, virtio1 = { datastore_id = \"shared\", size_gb = 1 } }")
	stays := map[string]string{"cores": "2", "sockets": "2", "net0": "bridge=vmbr0,tag=5", "scsi0": "size=2G,ssd=1", "virtio1": "size=1G", "ide2": "cloudinit"}
	expectConfig(t, c, stays)
	expectState(t, vm, "[name, cpu.cores, network.net0.bridge, disk.scsi0.ssd, memory, clone.full, clone.retries, clone.target_format]", "[null, null, null, null, null, true, 3, null]")

	if outcome := vm.Expect(plantest.Nothing, clonedVM); len(outcome.Diagnostics) > 0 {
		t.Errorf("leaving it all out gives %s", outcome)
	}
	vm.Apply(clonedVM + `name = "web"`)
	expectConfig(t, c, stays)
	c.Do("PUT "+vmPath+"/config", "cores", "3", "net1", "virtio,bridge=vmbr0")
	if outcome := vm.Expect(plantest.Nothing, clonedVM+`name = "web"`); !outcome.Says("has a change to", "net1 is new", "cores = 3") {
		t.Errorf("a change outside gives %s", outcome)
	}
	vm.ApplyLate(clonedVM+"disk = unknown", clonedVM+"disk = { scsi0 = { size_gb = 3 } }")
	vm.ApplyLate(clonedVM+"network = { net2 = unknown }", clonedVM+`network = { net2 = { bridge = "vmbr1", trunks = [7, 8] } }`)
	c.Do("PUT "+vmPath+"/config", "net2", "virtio,bridge=vmbr1,trunks=7-9")
	expectState(t, vm, "network.net2.trunks", "[7, 8, 9]")
}

func TestAClonedVMKeepsDeletedSlotsEmpty(t *testing.T) {
	t.Parallel()
	c := furnish(t, pvetest.OpenForGuests(t))
	vm := c.New(t, bpg.ClonedVMType)
	const body = clonedVM + `delete = { network = ["net0", "NET5"] }`
	vm.Apply(body)
	expectConfig(t, c, map[string]string{"net0": ""})
	c.Do("PUT "+vmPath+"/config", "net5", "virtio,bridge=vmbr0")
	vm.Expect(plantest.Update, body)
	vm.Apply(body)
	if outcome := vm.ApplyLate(clonedVM+"delete = { disk = [unknown] }", clonedVM+`delete = { disk = ["ide2"] }`); outcome.Action != plantest.Update {
		t.Errorf("an unknown slot gives %s", outcome)
	}
	if outcome := vm.Apply(clonedVM + `delete = { disk = ["scsi0"] }`); !outcome.Says("detach") {
		t.Errorf("deleting a disk gives %s", outcome)
	}
	expectConfig(t, c, map[string]string{"net5": "", "ide2": "", "scsi0": "", "unused0": "vm-200-disk-0"})
	for body, phrase := range map[string]string{
		"network = { net0 = {} }\ndelete = { network = [\"net0\"] }": `also given by network["net0"]`,
		`delete = { disk = ["net0"] }`:                               "is not a slot",
		`disk = { scsi99 = {} }`:                                     "is not a slot",
		`disk = { scsi0 = { media = "tape" } }`:                      "disk or cdrom",
	} {
		if outcome := vm.Expect(plantest.Refused, clonedVM+body); !outcome.Says(phrase) {
			t.Errorf("%s gives %s", body, outcome)
		}
	}
}

func TestACloneOfASnapshot(t *testing.T) {
	t.Parallel()
	c := pvetest.OpenForGuests(t)
	c.Do("POST /nodes/px01/qemu", "vmid", "100", "cores", "2", "scsi0", "shared:1,format=qcow2")
	c.Do("POST /nodes/px01/qemu/100/snapshot", "snapname", "early")
	c.Do("PUT /nodes/px01/qemu/100/config", "cores", "3")
	const body = shortVM + "started = false\n" + `clone = { source_vm_id = 100, snapshot_name = "early", target_datastore = "shared", target_format = "raw" }`
	vm := c.New(t, bpg.ClonedVMType)
	vm.Apply(body)
	expectConfig(t, c, map[string]string{"cores": "2", "scsi0": ".raw"})
	missing := strings.Replace(body, "early", "late", 1)
	if outcome := vm.Expect(plantest.Replace, missing); !outcome.Says("has no snapshot late") || !vm.TryApply(missing, nil).Diagnostics.Failed() {
		t.Errorf("a missing snapshot gives %s", outcome)
	}
	vm.Expect(plantest.Nothing, body)
}

func TestACloneGetsItsFormatOnAnotherNode(t *testing.T) {
	t.Parallel()
	c := pvetest.OpenForGuests(t)
	c.Do("POST /nodes/px02/qemu", "vmid", "100", "scsi0", "local-lvm:1")
	c.New(t, bpg.ClonedVMType).Apply(shortVM + "started = false\n" + `clone = { source_vm_id = 100, target_datastore = "local-vm", target_format = "qcow2" }`)
	expectConfig(t, c, map[string]string{"scsi0": "local-vm:200/vm-200-disk-"})
	expectConfig(t, c, map[string]string{"scsi0": ".qcow2", "unused0": ""})
}

// These states are written by hand, in the shapes that bpg's source gives them.
func TestTakeoverOfFrameworkVMs(t *testing.T) {
	t.Parallel()
	c := furnish(t, pvetest.OpenForGuests(t))
	c.Do("POST /nodes/px01/qemu/900/clone", "newid", "200", "full", "1")
	c.Do("PUT "+vmPath+"/config", "name", "web", "tags", "a;b", "sata0", "shared:iso/tiny.iso,media=cdrom")
	const common = `{"id":200,"node_name":"px01","name":"web","tags":["a","b"],"stop_on_destroy":false,"purge_on_destroy":true,`
	for typeName, theirs := range map[string]struct{ state, body string }{
		bpg.ShortVMType: {
			common + `"delete_unreferenced_disks_on_destroy":true,"cpu":{"cores":2},"cdrom":{"sata0":{"file_id":"shared:iso/tiny.iso"}}}`,
			shortVM + "cpu = { cores = 2 }\ncdrom = { sata0 = { file_id = \"shared:iso/tiny.iso\" } }\n",
		},
		bpg.ClonedVMType: {
			common + `"delete_unreferenced_disks_on_destroy":false,"started":false,"clone":{"source_vm_id":900,"full":true,"retries":3},"timeouts":{"create":"1h"},` +
				`"network":{"net0":{"bridge":"vmbr0"}},"disk":{"scsi0":{"size_gb":1},"sata0":{"file":"shared:iso/tiny.iso","media":"cdrom"}},"delete":{"network":["net1"]}}`,
			clonedVM + "timeouts = { create = \"1h\" }\nnetwork = { net0 = { bridge = \"vmbr0\" } }\ndelete = { network = [\"net1\"] }\n" +
				"disk = { scsi0 = { size_gb = 1 }, sata0 = { file = \"shared:iso/tiny.iso\", media = \"cdrom\" } }\n",
		},
	} {
		for _, noRefresh := range []bool{false, true} {
			vm := c.New(t, typeName).LoadJSON(theirs.state)
			vm.NoRefresh = noRefresh
			if outcome := vm.Expect(plantest.Nothing, theirs.body+"name = \"web\"\ntags = [\"b\", \"a\"]"); len(outcome.Diagnostics) > 0 {
				t.Errorf("%s: %s", typeName, outcome)
			}
		}
	}
}

func TestMovesBetweenTheTypesOfVM(t *testing.T) {
	t.Parallel()
	c := furnish(t, pvetest.OpenForGuests(t))
	bodies := map[string]string{
		bpg.VMType: stopped + "on_boot = false\nclone { vm_id = 900 }\ncpu { cores = 2 }\n", bpg.ShortVMType: shortVM + "cpu = { cores = 2 }\n",
		bpg.ClonedVMType: clonedVM + "cpu = { cores = 2 }\ndisk = { scsi0 = { size_gb = 1 } }\n",
	}
	bodies["proxmox_virtual_environment_vm2"], bodies["proxmox_virtual_environment_cloned_vm"] = bodies[bpg.ShortVMType], bodies[bpg.ClonedVMType]
	const named = `name = "web"`
	from, vm := bpg.ClonedVMType, c.New(t, bpg.ClonedVMType)
	vm.Apply(bodies[from] + named)
	c.ResetRequests()
	for _, to := range []string{
		"proxmox_virtual_environment_cloned_vm", bpg.VMType, bpg.ShortVMType, "proxmox_virtual_environment_vm2", bpg.VMType, bpg.ClonedVMType, bpg.ShortVMType, bpg.ClonedVMType,
	} {
		vm, from = vm.MoveTo(from, to), to
		vm.Expect(plantest.Nothing, bodies[to]+named)
		vm.Refresh()
	}
	if writes := c.Writes(); writes != nil {
		t.Errorf("moving wrote %v", writes)
	}
	vm.Apply(strings.Replace(bodies[from], "size_gb = 1", "size_gb = 2", 1))
	expectConfig(t, c, map[string]string{"scsi0": "size=2G", "name": "web"})
}
