package bpg_test

import (
	"strings"
	"testing"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/clitest"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

func TestVolumeWithAnOptionPendingIsMovedAndGrown(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	config := running + "reboot_after_update = false\n" + disk("scsi0", "#")
	vm.Apply(config)
	config = edited(t, config, "#", "ssd = true")
	vm.Apply(config)
	vm.Apply(edited(t, edited(t, config, "size = 1", "size = 2"), "shared", "local-lvm"))
	wantEqual(t, "starts", c.Starts(200), 1)
	c.Do("POST " + vmPath + "/status/stop")
	c.Do("POST " + vmPath + "/status/start")
	wantEqual(t, "scsi0", c.Object(vmPath + "/config")["scsi0"], "local-lvm:vm-200-disk-0,size=2G,ssd=1")

	ct := c.New(t, bpg.ContainerType)
	config = containerBase + "vm_id = 201\n" + edited(t, mount("/data", "shared", "1G"), "}", "backup = true\n}")
	ct.Apply(edited(t, config, "backup = true", ""))
	c.Do("PUT /nodes/px01/lxc/201/config", "mp0", c.Object("/nodes/px01/lxc/201/config")["mp0"]+",backup=1")
	ct.Apply(edited(t, config, `volume = "shared"`, `volume = "local-lvm"`))
	wantWithin(t, c.Object("/nodes/px01/lxc/201/config")["mp0"], "local-lvm:", "backup=1")
}

func TestPendingDetachIsUndoneWithTheSameVolume(t *testing.T) {
	for slot, test := range map[string][3]string{
		"sata0":    {bpg.VMType, running + disk("sata0", ""), vmPath},
		"efidisk0": {bpg.VMType, running + block("efi_disk"), vmPath},
		"ide2":     {bpg.VMType, running + block("initialization"), vmPath},
		"mp0":      {bpg.ContainerType, container + mount("/data", "shared", "1G"), ctPath},
	} {
		t.Run(slot, func(t *testing.T) {
			c := pvetest.Start(t, pvesim.Options{})
			guest := c.New(t, test[0])
			guest.Apply(test[1])
			volumes := strings.Join(c.Volumes(), " ")
			volume, _, _ := strings.Cut(c.Object(test[2] + "/config")[slot], ",")
			c.Do("PUT "+test[2]+"/config", "delete", slot)
			wantEqual(t, "action", guest.Apply(test[1]).Action, plantest.Update)
			wantWithin(t, c.Object(test[2] + "/config")[slot], volume)
			wantEqual(t, "volumes", strings.Join(c.Volumes(), " "), volumes)
		})
	}
}

func TestVolumeMovedToAnotherSlotOutsideComesBack(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	reslot := func() {
		c.Do("PUT "+vmPath+"/config", "delete", "scsi0")
		c.Do("PUT "+vmPath+"/config", "virtio0", "shared:200/vm-200-disk-0.raw")
	}
	vm.Apply(stopped + disk("scsi0", ""))
	reslot()
	vm.Apply(stopped + disk("scsi0", ""))
	wantEqual(t, "volumes", len(c.Volumes()), 1)
	// Where the configuration accepts the move, the old slot is free for a new disk.
	reslot()
	vm.Apply(stopped + disk("virtio0", "") + disk("scsi0", ""))
	wantWithin(t, c.Object(vmPath + "/config")["scsi0"], "disk-1")
}

func TestNewDiskBesideAnUnusedVolumeIsPointedOut(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	c.Do("POST /nodes/px01/qemu", "vmid", "200", "scsi0", "shared:1")
	c.Do("PUT "+vmPath+"/config", "delete", "scsi0")
	wantSaid(t, c.New(t, bpg.VMType).Import("200").Expect(plantest.Update, stopped+disk("scsi0", "")), "gets a new volume as scsi0", "vm-200-disk-0")
}

func TestAnotherImportedImageNeverReplacesTheVM(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	config := stopped + disk("scsi0", `import_from = "shared:import/tiny.qcow2"`)
	vm.Apply(config)
	wantSaid(t, vm.Expect(plantest.Nothing, edited(t, config, "tiny", "newer")), "keeps what it was made from", "-replace")
}

func TestWhatModulesWriteIsAccepted(t *testing.T) {
	c := furnished(t, pvesim.Options{})
	wantSaid(t, c.New(t, bpg.VMType).Apply(stopped+disk("virtio0", "ssd = true")+disk("sata0", "iothread = true")), "disk[0].ssd has no effect")
	c.New(t, bpg.VMType).Apply("node_name = \"px01\"\nvm_id = 201\nnetwork_device = []\n" + block("clone", "vm_id = 900"))
	wantEqual(t, "net0", c.Object("/nodes/px01/qemu/201/config")["net0"], "")
	c.New(t, bpg.ContainerType).Apply("node_name = \"px01\"\n" + block("operating_system", `template_file_id = "`+debian+`"`) + mount("/data", "shared", "1G"))
	c.New(t, bpg.ContainerType).Apply(edited(t, containerBase, "size         = 1", "size = 0") + "vm_id = 202")
	wantWithin(t, c.Object("/nodes/px01/lxc/202/config")["rootfs"], "subvol-202")
}

func TestProtectionIsRespectedAtPlan(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	vm.Apply(stopped + "protection = true\n" + disk("scsi0", ""))
	wantSaid(t, vm.Expect(plantest.Refused, stopped+"protection = true"), "is protected", "scsi0")
	vm.Apply(stopped)
}

func TestTaskThatDidNotStartIsTriedAgain(t *testing.T) {
	c := furnished(t, pvesim.Options{})
	for _, config := range []string{running, running + block("clone", "vm_id = 900")} {
		vm := c.New(t, bpg.VMType)
		c.FailNextWorker()
		vm.Apply(config)
		c.FailNextWorker()
		vm.Destroy()
	}
	c.FailNextWorker()
	wantSaid(t, c.New(t, bpg.ContainerType).TryApply(container, nil), "empty, locked guest 200", "pct unlock")
	c.FailNextWorker()
	wantSaid(t, c.New(t, bpg.ContainerType).Apply(containerBase), "could not get id 100")
}

func TestContainerIsAStrangerOnlyOnEvidence(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	ct := c.New(t, bpg.ContainerType)
	config := container + "started = false\n" + block("initialization", `hostname = "mine"`) + block("network_interface", `name = "eth0"`)
	ct.Apply(config)
	c.Do("PUT "+ctPath+"/config", "hostname", "edited", "net0", "name=eth0,bridge=vmbr0")
	ct.Apply(config)
	c.Do("DELETE " + ctPath)
	c.Do("POST /nodes/px01/lxc", "vmid", "200", "ostemplate", debian, "rootfs", "shared:1", "net0", "name=eth0,bridge=vmbr0")
	wantSaid(t, ct.Expect(plantest.Refused, config), "not this guest's any more", "was destroyed")
}

func TestDynamicBlocksOverUnknownCollections(t *testing.T) {
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		c := pvetest.Start(t, pvesim.Options{})
		project := cli.New(t, c.Variables()...)
		apply := func(slots string) string {
			each := func(name string, lines ...string) string {
				return block(`dynamic "`+name+`"`, "for_each = terraform_data.late.output", block("content", lines...))
			}
			project.Write("main.tf", requirements+resource("terraform_data", "late", "input = tolist("+slots+")")+
				resource(bpg.VMType, "vm", running, each("network_device", `bridge = "vmbr0"`), each("disk", "interface = disk.value")))
			plan := project.Expect(2, "plan", "-detailed-exitcode", "-no-color")
			project.Apply()
			return plan
		}
		apply(`["sata0", "sata1"]`)
		wantWithin(t, apply(`["sata0"]`), "VM 200 may be restarted", "VM 200 may have volumes detached")
	})
}

func TestCPUFlagsWithoutATypeNameTheServersDefault(t *testing.T) {
	c := furnished(t, pvesim.Options{})
	c.New(t, bpg.VMType).Apply(stopped + block("clone", "vm_id = 900") + block("cpu", `flags = ["+aes"]`))
	wantEqual(t, "cpu", c.Object(vmPath + "/config")["cpu"], "kvm64,flags=+aes")
}
