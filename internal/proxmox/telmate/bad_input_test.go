package telmate_test

import (
	"testing"

	"fixpoint/internal/plugin"
	"fixpoint/internal/proxmox/provider"
	"fixpoint/internal/proxmox/telmate"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

func TestBadConfigurations(t *testing.T) {
	resources := provider.New().Resources
	const image = "pve_node = \"px01\"\nstorage = \"local\"\n"
	for typeName, cases := range map[string]map[string]string{
		telmate.VMType: {
			"":                                                                          "target_node: must be given",
			onNode + `target_nodes = ["px02"]`:                                          "target_node",
			onNode + `hagroup = "a"`:                                                    "hastate: must be given with hagroup",
			stoppedVM + `hastate = "started"`:                                           "would have HA start",
			onNode + `vm_state = "paused"`:                                              "must be running, stopped or started",
			onNode + `ipconfig0 = "192.0.2.1"`:                                          "takes NAME=VALUE pairs",
			onNode + `ipconfig0 = "ip=1.2.3.4"`:                                         "prefix length",
			onNode + `boot = "order=floppy"`:                                            "a device such as scsi0",
			onNode + "clone = \"a\"\nclone_id = 100":                                    "cannot be given together with clone",
			onNode + "desc = \"a\"\ndescription = \"b\"":                                "contradicts desc",
			onNode + "numa = false\n" + hcl("cpu", "numa = true"):                       "contradicts numa",
			onNode + flatDisk("scsi31"):                                                 "is not a slot",
			onNode + flatDisk("0"):                                                      "is not a slot",
			onNode + hcl("disk", smallVolume...):                                        "must name a slot",
			onNode + flatDisk("scsi0", `type = "floppy"`):                               "its type must be one of",
			onNode + flatDisk("scsi0", `iothread = "perhaps"`):                          "must be true or false",
			onNode + flatDisk("scsi0", "passthrough = true"):                            "disk_file: must be given",
			onNode + hcl("disk", `slot = "scsi0"`, "size = 1"):                          "storage: must be given",
			onNode + flatDisk("scsi0") + hcl("disks.scsi.scsi0.cdrom"):                  "scsi0 is already taken",
			onNode + hcl("disks.virtio.virtio0.cdrom"):                                  "cannot be on the virtio bus",
			onNode + hcl("disks.ide.ide0.cdrom", "passthrough = true", `iso = "a:b/c"`): "contradicts",
			onNode + hcl("network", `model = "virtio"`, "id = 32"):                      "net32 is not a slot",
			onNode + hcl("usb", `port_id = "1-2"`, `mapping_id = "one"`):                "either the host's device or a mapping",
			onNode + hcl("vga", `type = "std"`) + hcl("vga", `type = "qxl"`):            "takes one block",
		},
		telmate.LXCType: {lxcBase + hcl("mountpoint", `key = "0"`, "slot = 0", `mp = "/a"`): "storage: must be given unless volume is"},
		telmate.LXCGuestType: {
			guestBase + hcl("clone"): "must be given unless name is",
			guestBase + hcl("mount", `slot = "mp0"`, `guest_path = "/a"`, `type = "bind"`):                              "host_path: must be given",
			guestBase + hcl("network", `id = "net0"`, `name = "e"`, `bridge = "b"`, "slaac = true", "ipv6_dhcp = true"): "contradicts",
		},
		telmate.LXCDiskType: {"container = \"px01/qemu/100\"\nslot = 0\nmp = \"/a\"\nstorage = \"local\"\nsize = 1": "kind of guest must be lxc"},
		telmate.StorageISOType: {
			image + "filename = \"a.txt\"\nurl = \"https://a.invalid/a\"":                    "must end in .iso or .img",
			image + "filename = \"a.iso\"\nurl = \"a.invalid/a\"":                            "an http or https URL",
			image + "filename = \"a.iso\"\nurl = \"https://a.invalid/a\"\nchecksum = \"ab\"": "has 64 hexadecimal digits",
		},
		telmate.CloudInitDiskType: {image + `name = "../a"`: "must not contain a slash"},
	} {
		resource := resources[typeName]
		for config, phrase := range cases {
			if problems := resource.Validate(plantest.Decode(t, resource.Schema(), config)); !plantest.Says(problems.Errors(), phrase) {
				t.Errorf("no error says %q in %v for:\n%s", phrase, problems, config)
			}
		}
	}
}

func TestWhatTelmatePassesOverIsAWarning(t *testing.T) {
	vm := provider.New().Resources[telmate.VMType]
	problems := vm.Validate(plantest.Decode(t, vm.Schema(), onNode+flatDisk("virtio0", "emulatessd = true")+flatDisk("ide2", `type = "cloudinit"`)+flatDisk("sata0", "iothread = 0")))
	if problems.Failed() || len(problems) != 2 || !plantest.Says(problems, "disk[0].emulatessd has no effect") || !plantest.Says(problems, "disk[1].size has no effect") {
		t.Error(problems)
	}
}

func TestImportIDs(t *testing.T) {
	vm := provider.New().Resources[telmate.VMType]
	for id, valid := range map[string]bool{"px01/qemu/100": true, " px01/QEMU/100/\r\n": true, "qemu/100": true, "px01/100": true, "100": true, "px01/lxc/100": false, "px01/qemu/web": false, "": false} {
		if _, problems := vm.Import(t.Context(), id); problems.Failed() == valid {
			t.Errorf("%q: %v", id, problems)
		}
	}
}

func TestStatesThatCannotBeUnderstood(t *testing.T) {
	vm := provider.New().Resources[telmate.VMType]
	for attributes, named := range map[string]string{
		`"memory": "lots"`: "attribute memory", `"disk": [{"type": "floppy", "slot": 0}]`: "attribute disk[0].slot",
		`"network": [7]`: "attribute network[0]", `"cpu": 4`: "attribute cpu", `"usb": [{"id": {}}]`: "attribute usb[0].id",
	} {
		if _, problems := vm.Upgrade(0, []byte(`{"id": "px01/qemu/100", `+attributes+`}`)); !plantest.Says(problems.Errors(), "px01/qemu/100", named, "left as it was") {
			t.Errorf("%s: %v", attributes, problems)
		}
	}
}

func TestTelmatesImportDoesNotForceAReplacement(t *testing.T) {
	vm := provider.New().Resources[telmate.VMType]
	state, problems := vm.Upgrade(0, []byte(`{"id": "px01/qemu/200", "full_clone": false, "power_state": "stopped"}`))
	plan, planProblems := vm.Plan(t.Context(), plugin.State{Value: state}, plantest.Decode(t, vm.Schema(), stoppedVM+"clone = \"base\"\nfull_clone = true"))
	if problems.Failed() || planProblems.Failed() || !plan.Value.RawEquals(state) {
		t.Error(problems, planProblems, plan.Replace)
	}
}

func TestHostManagedSLAACIsRefused(t *testing.T) {
	container := pvetest.Start(t, pvesim.Options{}).New(t, telmate.LXCGuestType)
	nic := hcl("network", `id = "net0"`, `name = "eth0"`, `bridge = "vmbr0"`, "host_managed = true", "slaac = true")
	if outcome := container.Expect(plantest.Refused, guestBase+nic); !outcome.Says("network[0].host_managed", "SLAAC") {
		t.Error(outcome)
	}
}
