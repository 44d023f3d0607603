package telmate_test

import (
	"fmt"
	"strings"
	"testing"

	"fixpoint/internal/proxmox/telmate"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

func newVM(t *testing.T, options pvesim.Options) (*pvetest.Cluster, *plantest.Instance) {
	c := stocked(t, options)
	return c, c.New(t, telmate.VMType)
}

func vmConfig(c *pvetest.Cluster) string { return fmt.Sprint(c.Object(vmPath + "/config")) }

func power(c *pvetest.Cluster, path string) string {
	return c.Object(path + "/status/current")["status"]
}

func TestTagsFollowTheDatacenter(t *testing.T) {
	c, vm := newVM(t, pvesim.Options{})
	vm.Apply(stoppedVM + `tags = "web,Prod"`)
	vm.Expect(plantest.Nothing, stoppedVM+`tags = "prod; web"`)
	c.Do("PUT /cluster/options", "tag-style", "case-sensitive=1,ordering=config")
	vm.Apply(stoppedVM + `tags = "web,Prod"`)
	has(t, vmConfig(c), "tags:web;Prod")
	vm.Expect(plantest.Update, stoppedVM+`tags = "Prod,web"`)
}

func TestSpellingsOf29(t *testing.T) {
	c, vm := newVM(t, pvesim.Options{})
	older := func(bus string, more ...string) string {
		return hcl("disk", append(append(more, `type = "`+bus+`"`), smallVolume...)...)
	}
	config := runningVM + "oncreate = false\ndesc = \"old\"\ncpu_type = \"qemu64\"\ncores = 2\nnuma = true\nclone_wait = 600\nadditional_wait = 600\n" +
		`iso = "` + tinyISO + "\"\ncloudinit_cdrom_storage = \"shared\"\n" +
		older("scsi", "iothread = 1", "ssd = 1", `discard = "on"`, "backup = 0", "mbps = 5") + older("virtio", `discard = ""`) + older("SATA", "slot = 4") +
		older("ide", "slot = 0", `media = "cdrom"`, `volume = "`+tinyISO+`"`) +
		hcl("network", `model = "virtio"`, `bridge = "vmbr0"`, "tag = -1") + hcl("network", `model = "e1000"`, `bridge = "nat"`) + hcl("usb", `host = "1-2"`)
	vm.Apply(config)
	server := c.Object(vmPath + "/config")
	has(t, server["scsi0"], "iothread=1", "ssd=1", "discard=on", "backup=0", "mbps=5")
	has(t, server["virtio1"]+" "+server["sata4"], "size=1G shared:", "!discard")
	has(t, server["ide0"]+" "+server["ide2"], tinyISO+",media=cdrom", " "+tinyISO)
	has(t, server["ide3"], "cloudinit")
	has(t, server["net0"]+" "+server["net1"], "bridge=vmbr0 e1000", "!tag", "!nat")
	has(t, vmConfig(c), "description:old", "cpu:qemu64", "cores:2", "numa:1", "usb0:1-2")
	// Telmate 3.0 can read nothing else.
	shows(t, vm, "disk[*].slot", `["scsi0", "virtio1", "sata4", "ide0"]`, "disk[*].type", `["disk", "disk", "disk", "cdrom"]`,
		"disk[*].discard", `["true", "false", "false", null]`, "disk[0].iothread", `"true"`, "network[*].id", "[0, 1]")

	c.New(t, telmate.VMType).Import("px01/qemu/200").Expect(plantest.Nothing, config)
	vm.Apply(strings.Replace(config, `iso = "`+tinyISO+`"`, "", 1))
	has(t, vmConfig(c), "!ide2:", "ide3:")
}

func TestOlderNamesBesideAnUnknownValueAfterAnImport(t *testing.T) {
	c, vm := newVM(t, pvesim.Options{})
	config := runningVM + "desc = \"old\"\ncores = 2\n" + `iso = "` + tinyISO + "\"\n" + flatDisk("scsi0")
	vm.Apply(config)
	imported := c.New(t, telmate.VMType).Import("200")
	imported.ApplyLate(config+"tags = unknown", config+`tags = ""`)
	imported.Apply(strings.Replace(config, "1G", "2G", 1))
	shows(t, imported, "iso", `"`+tinyISO+`"`, "disk[*].slot", `["scsi0"]`, "disks", "[]")
}

func TestDrivesChangeTheirForm(t *testing.T) {
	c, vm := newVM(t, pvesim.Options{})
	tree := func(size string) string {
		return stoppedVM + hcl("disks", hcl("ide.ide2.cloudinit", `storage = "shared"`),
			hcl("scsi", hcl("scsi0.disk", smallVolume...), hcl("scsi1.disk", `storage = "shared"`, "size = "+size)))
	}
	list := stoppedVM + flatDisk("scsi0") + flatDisk("scsi1") + `cloudinit_cdrom_storage = "shared"`
	vm.Apply(list)
	volumes := fmt.Sprint(c.Volumes())
	vm.Expect(plantest.Nothing, tree("1"))
	vm.ApplyLate(tree("unknown"), tree("2"))
	shows(t, vm, "disk", "[]", "disks[0].scsi[0].scsi0[0].disk[0].id", "0", "disks[0].scsi[0].scsi1[0].disk[0].size", `"2"`)
	vm.Apply(strings.ReplaceAll(list, "1G", "2G") + "\n" + flatDisk("virtio0"))
	shows(t, vm, "disk[*].slot", `["scsi0", "scsi1", "virtio0"]`)
	has(t, strings.Replace(fmt.Sprint(c.Volumes()), " shared:200/vm-200-disk-2.raw", "", 1), volumes)
}

func TestADriveChangesItsClass(t *testing.T) {
	c, vm := newVM(t, pvesim.Options{})
	vm.Apply(stoppedVM + flatDisk("sata0"))
	cdrom := func(kind string) string { return stoppedVM + hcl("disk", `slot = "sata0"`, "type = "+kind) }
	if outcome := vm.Apply(cdrom(`"cdrom"`)); !outcome.Says("sata0 detached") {
		t.Error(outcome)
	}
	has(t, vmConfig(c), "sata0:none,media=cdrom", "unused0:")
	shows(t, vm, "unused_disk[0].file", `"200/vm-200-disk-0.raw"`)
	vm.ApplyLate(cdrom("unknown"), cdrom(`"cdrom"`))
}

func TestIgnoredSlots(t *testing.T) {
	for name, ignoring := range map[string]string{
		"list": flatDisk("scsi0") + hcl("disk", `slot = "scsi1"`, `type = "ignore"`),
		"tree": hcl("disks.scsi", hcl("scsi0.disk", smallVolume...), hcl("scsi1", "ignore = true")),
	} {
		t.Run(name, func(t *testing.T) {
			c, vm := newVM(t, pvesim.Options{})
			vm.Apply(stoppedVM + ignoring)
			c.Do("PUT "+vmPath+"/config", "scsi1", "shared:1,ssd=1")
			vm.Expect(plantest.Nothing, stoppedVM+ignoring)
			vm.Apply(stoppedVM + ignoring + "memory = 768")
			has(t, c.Object(vmPath + "/config")["scsi1"], "ssd=1")
			vm.Apply(stoppedVM + flatDisk("scsi0"))
			has(t, vmConfig(c), "!scsi1:", "unused0:")
		})
	}
}

func TestEverySlot(t *testing.T) {
	c, vm := newVM(t, pvesim.Options{})
	config := stoppedVM + `ipconfig15 = "ip=dhcp"` + "\n" + hcl("pcis.pci14.raw", `raw_id = "01:00"`) + hcl("usbs.usb4.spice") + hcl("disks",
		hcl("ide.ide3.cdrom"), hcl("sata.sata5.disk", smallVolume...), hcl("scsi.scsi30.cloudinit", `storage = "shared"`), hcl("virtio.virtio15.passthrough", `file = "/dev/null"`))
	vm.Apply(config)
	has(t, vmConfig(c), "ipconfig15:ip=dhcp", "hostpci14:", "usb4:spice", "ide3:none", "sata5:shared", "scsi30:shared", "virtio15:/dev/null")
	c.New(t, telmate.VMType).Import("200").Expect(plantest.Nothing, config)
	c.New(t, telmate.LXCGuestType).Apply(guestBase + "guest_id = 201\n" + hcl("mounts.mp255.bind", `host_path = "/srv"`, `guest_path = "/srv"`) +
		hcl("networks.net15", `name = "eth0"`, `bridge = "vmbr0"`, "rate_limit = 1500"))
	has(t, fmt.Sprint(c.Object("/nodes/px01/lxc/201/config")), "mp255:/srv", "net15:", "rate=1.5")
}

func TestHostDevicesChangeTheirForm(t *testing.T) {
	c, vm := newVM(t, pvesim.Options{})
	raw := stoppedVM + hcl("pcis.pci0.raw", `raw_id = "01:00"`) + hcl("usbs.usb0.port", `port_id = "1-2"`)
	vm.Apply(raw)
	vm.Expect(plantest.Nothing, stoppedVM+hcl("hostpci", `host = "0000:01:00"`)+hcl("usb", `host = "1-2"`))
	vm.Fork().Apply(stoppedVM + hcl("pcis.pci0.mapping", `mapping_id = "gpu"`) + hcl("usbs.usb0.spice"))
	has(t, vmConfig(c), "hostpci0:mapping=gpu ", "usb0:spice")
	vm.Expect(plantest.Update, raw)
	vm.Apply(raw)
	has(t, vmConfig(c), "hostpci0:0000:01:00 ", "usb0:1-2")
	vm.Apply(stoppedVM + hcl("usb", "id = 0"))
	has(t, vmConfig(c), "!hostpci0", "usb0:spice")
}

func TestCPUFlagsWithoutAnAttributeSurvive(t *testing.T) {
	c, vm := newVM(t, pvesim.Options{})
	vm.Apply(stoppedVM)
	c.Do("PUT "+vmPath+"/config", "cpu", "host,flags=+nested-virt;+pcid")
	vm.Apply(stoppedVM + hcl("cpu.flags", `aes = "off"`, `pbpe1gb = "ON"`))
	has(t, c.Object(vmPath + "/config")["cpu"], "+nested-virt", "-aes", "+pdpe1gb", "!pcid")
}

func TestPowerAtCreation(t *testing.T) {
	for setting, want := range map[string][3]string{
		// After creation, after a stop by hand and an apply, and after a start by hand and an apply.
		"":                        {"running", "running", "running"},
		`power_state = "Stopped"`: {"stopped", "stopped", "stopped"},
		`vm_state = "stopped"`:    {"stopped", "stopped", "stopped"},
		`vm_state = "running"`:    {"running", "running", "running"},
		`vm_state = "started"`:    {"running", "stopped", "running"},
		"oncreate = true":         {"running", "stopped", "running"},
		"oncreate = false":        {"stopped", "stopped", "running"},
	} {
		t.Run(setting, func(t *testing.T) {
			c := pvetest.Start(t, pvesim.Options{})
			vm := c.New(t, telmate.VMType)
			for i, action := range []string{"", "stop", "start"} {
				if action != "" && (action == "stop") == (power(c, vmPath) == "running") {
					c.Do("POST " + vmPath + "/status/" + action)
				}
				vm.Apply(runningVM + setting)
				has(t, power(c, vmPath), want[i])
			}
		})
	}
}

func TestTargetNodes(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{Nodes: []string{"px01", "px02", "px03"}})
	vm := c.New(t, telmate.VMType)
	vm.Apply("vmid = 200\n" + `target_nodes = ["px02", "px03"]`)
	c.MoveGuest(200, "px03")
	vm.Apply("vmid = 200\n" + `target_nodes = ["px02", "px03"]`)
	shows(t, vm, "current_node", `"px03"`, "id", `"px03/qemu/200"`)
	if outcome := vm.Apply("vmid = 200\n" + `target_nodes = ["px01", "px02"]`); outcome.Action != plantest.Update || !outcome.Says("will be migrated") {
		t.Error(outcome)
	}
	has(t, vm.Get("[current_node, target_node, id]"), "!px03", "!px01,", "/qemu/200")
}

func TestHA(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{Version: 8})
	c.Do("POST /cluster/ha/groups", "group", "pair", "nodes", "px02,px01:2", "restricted", "1", "comment", "both")
	group, problems := c.ReadData(t, telmate.HAGroupsType, `group_name = "pair"`)
	if problems.Failed() {
		t.Fatal(problems.Err())
	}
	has(t, plantest.Show(group), `nodes = ["px01:2", "px02"]`, "restricted = true", "nofailback = false", `comment = "both"`, `type = "group"`)

	vm := c.New(t, telmate.VMType)
	vm.Apply(runningVM + "hastate = \"enabled\"\nhagroup = \"pair\"")
	has(t, fmt.Sprint(c.Object("/cluster/ha/resources/vm:200")), "state:started", "group:pair")
	vm.Apply(runningVM + `hastate = "stopped"`)
	has(t, fmt.Sprint(c.Object("/cluster/ha/resources/vm:200")), "state:stopped", "!group")
	vm.Apply(stoppedVM)
	has(t, string(c.Do("GET /cluster/ha/resources")), "!vm:200")

	_, problems = pvetest.Start(t, pvesim.Options{}).ReadData(t, telmate.HAGroupsType, `group_name = "pair"`)
	has(t, fmt.Sprint(problems.Err()), "HA rules in place of groups")
}

func TestBootDisk(t *testing.T) {
	c, vm := newVM(t, pvesim.Options{})
	disks := stoppedVM + flatDisk("scsi0") + flatDisk("scsi1")
	vm.Apply(disks + "boot = \"c\"\nbootdisk = \"scsi1\"")
	has(t, vmConfig(c), "bootdisk:scsi1", "!order=")
	vm.Apply(disks + "boot = \"order=scsi0\"\nbootdisk = \"scsi0\"")
	has(t, vmConfig(c), "boot:order=scsi0")
}

func TestOnlyAnEditedOriginReplaces(t *testing.T) {
	_, vm := newVM(t, pvesim.Options{})
	linked := stoppedVM + "clone = \"vm-900\"\nfull_clone = false\n"
	vm.Apply(linked + hcl("disks.scsi.scsi0.disk", smallVolume...))
	shows(t, vm, "linked_vmid", "900", "disks[0].scsi[0].scsi0[0].disk[0].linked_disk_id", "0")
	vm.Apply(linked + `force_recreate_on_change_of = "one"`)
	vm.Expect(plantest.Replace, linked+`force_recreate_on_change_of = "two"`)
	vm.Expect(plantest.Replace, linked+`force_recreate_on_change_of = unknown`)
	vm.Expect(plantest.Update, stoppedVM+"full_clone = true")
}

func TestAddresses(t *testing.T) {
	c, vm := newVM(t, pvesim.Options{})
	nic := runningVM + hcl("network", `model = "virtio"`, `bridge = "vmbr0"`, `macaddr = "bc:24:11:00:00:01"`)
	vm.Apply(nic + `ipconfig0 = "ip=192.0.2.9/24"`)
	shows(t, vm, "ssh_host", `"192.0.2.9"`, "ssh_port", `"22"`, "default_ipv6_address", `""`)
	c.SetInterfaces(200, []pvesim.Interface{
		{Name: "docker0", MAC: "02:00:00:00:00:01", Addresses: []string{"172.17.0.1/16"}},
		{Name: "eth0", MAC: "bc:24:11:00:00:01", Addresses: []string{"fe80::1/64", "192.0.2.77/24", "2001:db8::77/64"}},
	})
	vm.Apply(nic + "agent = 1")
	shows(t, vm, "default_ipv4_address", `"192.0.2.77"`, "default_ipv6_address", `"2001:db8::77"`, "reboot_required", "false")
	vm.Apply(nic + "agent = 1\nautomatic_reboot = false\nmemory = 1024")
	shows(t, vm, "reboot_required", "true", "ssh_host", `"192.0.2.77"`)
	vm.Apply(nic + "agent = 1\n" + `power_state = "stopped"`)
	shows(t, vm, "ssh_host", `""`, "ssh_port", `""`)
}

func TestLimitsThatDoNotGoTogether(t *testing.T) {
	_, vm := newVM(t, pvesim.Options{})
	vm.Apply(stoppedVM + "clone_id = 900\n" + flatDisk("scsi0", "iops = 5"))
	for limits, reason := range map[string]string{
		"iops = 5\niops_r_concurrent = 1": "either iops or iops_rd", "iops_wr_burst_length = 4": "only beside iops_wr_max", "mbps_r_burst = 4": "only beside mbps_rd",
	} {
		if outcome := vm.Expect(plantest.Refused, stoppedVM+"clone_id = 900\n"+flatDisk("scsi0", limits)); !outcome.Says("disk[0]", reason) {
			t.Error(outcome)
		}
	}
}

// Telmate's guide puts the drive in ide1, wherever the template has its own.
func TestACloneTakesItsCloudInitDriveToAnotherSlot(t *testing.T) {
	c, vm := newVM(t, pvesim.Options{})
	in := func(slot string) string { return hcl(slot+".cloudinit", `storage = "shared"`) }
	clone := runningVM + "clone_id = 900\n"
	vm.Apply(clone + hcl("disks.ide", in("ide1")))
	has(t, vmConfig(c), "ide1:shared:200/vm-200-cloudinit", "!ide3:", "scsi0:")
	vm.Destroy()
	vm.Apply(clone)
	vm.Apply(clone + hcl("disks.ide", in("ide0")))
	has(t, vmConfig(c), "ide0:shared:200/vm-200-cloudinit", "!ide3:", "scsi0:")
	if outcome := vm.Expect(plantest.Refused, clone+hcl("disks.ide", in("ide0"), in("ide1"))); !outcome.Says("only one cloud-init drive") {
		t.Error(outcome)
	}
}

func TestTheOrderOfDisksMeansNothingAfterOneHasGrown(t *testing.T) {
	c, vm := newVM(t, pvesim.Options{})
	vm.Apply(stoppedVM + flatDisk("scsi0") + flatDisk("scsi1"))
	c.Do("PUT "+vmPath+"/resize", "disk", "scsi0", "size", "2G")
	vm.Expect(plantest.Nothing, stoppedVM+flatDisk("scsi1")+flatDisk("scsi0"))
}

func TestANewVMBootsFromTheDiskThatTheServerWouldChoose(t *testing.T) {
	c, vm := newVM(t, pvesim.Options{})
	vm.Apply(stoppedVM + flatDisk("sata0") + flatDisk("scsi0") + `iso = "` + tinyISO + `"`)
	has(t, vmConfig(c), "boot:order=scsi0;ide2 ")
}

func TestAnUnknownValueDecidesWhetherDrivesChangeTheirForm(t *testing.T) {
	c, vm := newVM(t, pvesim.Options{})
	vm.Apply(stoppedVM + flatDisk("scsi0"))
	imported := c.New(t, telmate.VMType).Import("200")
	if outcome := imported.Plan(stoppedVM + strings.Replace(flatDisk("scsi0"), `"shared"`, "unknown", 1)); !outcome.Says("may have its scsi0 detached") {
		t.Error(outcome)
	}
	c.New(t, telmate.VMType).Import("200").ApplyLate(stoppedVM+flatDisk("scsi0", "type = unknown", "ssd = 1"), stoppedVM+flatDisk("scsi0", "ssd = 1"))
	c.Do("PUT "+vmPath+"/config", "scsi0", "shared:200/vm-200-disk-0.raw")
	imported.ApplyLate(stoppedVM+flatDisk("scsi0", "iops = unknown"), stoppedVM+flatDisk("scsi0", "iops = 0"))
	imported.ApplyLate(stoppedVM+flatDisk("scsi0", "iops = unknown"), stoppedVM+flatDisk("scsi0", "iops = 3"))
	shows(t, imported, "disks", "[]", "disk[*].iops", "[3]")
}

func TestThePinnedMachineGoesWithWindows(t *testing.T) {
	c, vm := newVM(t, pvesim.Options{})
	vm.Apply(stoppedVM + `qemu_os = "win11"`)
	has(t, vmConfig(c), "machine:pc-i440fx-")
	vm.Apply(stoppedVM)
	has(t, vmConfig(c), "!machine:")
}

func TestOmittingHowAnEFIDiskOrTPMWasMadeKeepsIt(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, telmate.VMType)
	with := func(efi, tpm string) string {
		return stoppedVM + hcl("efidisk", `storage = "shared"`, efi) + hcl("tpm_state", `storage = "shared"`, tpm)
	}
	vm.Apply(with("efitype = \"2m\"\npre_enrolled_keys = true", `version = "v1.2"`))
	vm.Apply(with("", "") + `description = "edited"`)
	has(t, vmConfig(c), "pre-enrolled-keys=1", "!efitype=4m", "!version=v2.0", "!unused")
}
