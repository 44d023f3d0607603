package bpg_test

import (
	"strings"
	"testing"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

func onSecondNode(config string) string { return strings.Replace(config, "px01", "px02", 1) }

func TestRunningVMMigratesWithoutARestart(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	config := running + block("disk", `interface = "scsi0"`, `datastore_id = "local-vm"`)
	vm.Apply(config)
	wantSaid(t, vm.Apply(onSecondNode(edited(t, config, "local-vm", "local-lvm"))), "VM 200 will be migrated", "px01 to px02")
	wantWithin(t, c.Object("/nodes/px02/qemu/200/config")["scsi0"], "local-lvm:")
	wantEqual(t, "starts", c.Starts(200), 1)
	wantEqual(t, "volumes", len(c.Volumes()), 1)
}

func TestRunningContainerMigratesWithAnAnnouncedRestart(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	ct := c.New(t, bpg.ContainerType)
	ct.Apply(container)
	wantSaid(t, ct.Apply(onSecondNode(container)), "will be restarted")
	wantEqual(t, "status", c.Object("/nodes/px02/lxc/200/status/current")["status"], "running")
}

func TestUnderHAFailoverIsNoDiffAndAnEditMigrates(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{Nodes: []string{"px01", "px02", "px03"}})
	vm := c.New(t, bpg.VMType)
	vm.Apply(running)
	c.Do("POST /cluster/ha/resources", "sid", "vm:200", "state", "started")
	c.MoveGuest(200, "px02")
	wantSaid(t, vm.Expect(plantest.Nothing, running), "where HA keeps it")
	wantSaid(t, vm.Apply(running+"cpu { cores = 2 }"), "will be restarted")
	wantEqual(t, "status", c.Object("/nodes/px02/qemu/200/status/current")["status"], "running")
	c.ResetRequests()
	vm.Apply(edited(t, running, "px01", "px02") + "cpu { cores = 2 }")
	wantEqual(t, "writes for following HA", len(c.Writes()), 0)
	wantSaid(t, vm.Apply(running), "will be migrated", "from node px02 to px01")
	vm.Apply(edited(t, running, "px01", "px03"))
	wantEqual(t, "status", c.Object("/nodes/px03/qemu/200/status/current")["status"], "running")
	vm.Destroy()
}

func TestClonesAcrossNodes(t *testing.T) {
	c := furnished(t, pvesim.Options{})
	c.Do("POST /nodes/px01/qemu", "vmid", "902", "scsi0", "local-vm:1")
	for name, clone := range map[string][]string{
		"shared":           {"vm_id = 900"},
		"linked":           {"vm_id = 900", "full = false"},
		"local source":     {"vm_id = 902"},
		"to local storage": {"vm_id = 900", `datastore_id = "local-lvm"`},
		"local to shared":  {"vm_id = 902", `datastore_id = "shared"`},
	} {
		t.Run(name, func(t *testing.T) {
			vm := c.New(t, bpg.VMType)
			vm.Apply(onSecondNode(running) + block("clone", clone...))
			defer vm.Destroy()
			scsi0 := c.Object("/nodes/px02/qemu/200/config")["scsi0"]
			wantWithin(t, scsi0, "vm-200-disk-0")
			if _, storage, stated := strings.Cut(clone[len(clone)-1], `datastore_id = "`); stated {
				wantWithin(t, scsi0, strings.TrimSuffix(storage, `"`)+":")
			}
		})
	}
	c.New(t, bpg.ContainerType).Apply("node_name = \"px02\"\nvm_id = 201\n" + block("clone", "vm_id = 910"))
	wantWithin(t, c.Object("/nodes/px02/lxc/201/config")["rootfs"], "local-lvm:vm-201")
}

func TestCloneInheritsUntilSomethingIsStatedAndRemoved(t *testing.T) {
	c := furnished(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	clone := stopped + block("clone", "vm_id = 900")
	vm.Apply(clone + block("disk", `interface = "scsi0"`, "size = 2"))
	wantWithin(t, c.Object(vmPath + "/config")["scsi0"], "shared:", "ssd=1", "size=2G")
	wantEqual(t, "cores", c.Object(vmPath + "/config")["cores"], "2")
	sized := block("disk", `interface = "scsi0"`, "size = 2")
	vm.Apply(clone + sized + "cpu { cores = 4 }")
	vm.Apply(stopped + sized)
	config := c.Object(vmPath + "/config")
	wantEqual(t, "cores", config["cores"], "")
	wantWithin(t, config["net0"], "virtio")
	wantSaid(t, vm.Expect(plantest.Replace, stopped+sized+block("clone", "vm_id = 901")), "will be replaced", "clone[0].vm_id")
}

func TestGuestsBecomeTemplates(t *testing.T) {
	for typeName, config := range map[string]string{bpg.VMType: running + disk("scsi0", ""), bpg.ContainerType: container} {
		t.Run(typeName, func(t *testing.T) {
			c := pvetest.Start(t, pvesim.Options{})
			guest := c.New(t, typeName)
			guest.Apply(config)
			wantSaid(t, guest.Apply(config+"template = true"), "will become a template")
			wantWithin(t, guest.Get("disk[0].path_in_datastore"), "base-200")
			c.New(t, typeName).Import("200").Expect(plantest.Nothing, config+"template = true")
			wantSaid(t, guest.Expect(plantest.Refused, config+"template = false"), "cannot become an ordinary guest")
			guest.Expect(plantest.Refused, config)
			guest.Destroy()

			guest.Apply(config)
			c.Do("POST " + map[string]string{bpg.VMType: vmPath, bpg.ContainerType: ctPath}[typeName] + "/status/stop")
			c.Do("POST " + map[string]string{bpg.VMType: vmPath, bpg.ContainerType: ctPath}[typeName] + "/template")
			wantSaid(t, guest.Expect(plantest.Nothing, config), "keeps its template")
		})
	}
}
