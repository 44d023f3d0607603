package bpg_test

import (
	"testing"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

var (
	snippets = []string{`"shared:snippets/hook-900.sh"`, `"shared:snippets/hook-901.sh"`}
	storages = []string{`"shared"`, `"local-vm"`}
)

func guestSamples(more map[string][]string) map[string][]string {
	more["vm_id"] = []string{"200", "201"}
	more["node_name"] = []string{`"px02"`, `"px01"`}
	more["pool_id"] = []string{`"pool-900"`, `"pool-901"`}
	more["template"] = []string{"false"} // It cannot be undone, and has tests of its own.
	more["hook_script_file_id"] = snippets
	more["*.datastore_id"] = storages
	more["clone.node_name"] = []string{`"px01"`, `"px02"`}
	more["clone.full"] = []string{"true", "false"}
	more["initialization.user_account.keys"] = []string{"[" + keyOne + "," + keyTwo + "]", "[" + keyTwo + "]"}
	return more
}

func vmWalk(c *pvetest.Cluster, power string) plantest.Walk {
	return plantest.Walk{
		Workspace: c.Workspace, Type: bpg.VMType,
		Base:   "node_name = \"px01\"\nstarted = " + power,
		Unable: c.Unable(pvetest.NoHardware, "hostpci", "usb.host", "usb.mapping", "memory.hugepages", "virtiofs", "amd_sev", "serial_device.device", "cpu.architecture"),
		With: map[string]string{
			"boot_order":            disk("scsi0", "") + "network_device {}",
			"clone":                 "clone { vm_id = 900 }",
			"network_device.trunks": block("network_device", `bridge = "vmbr1"`),
			"cpu.hotplugged":        "cpu { cores = 4 }",
			"disk":                  disk("scsi0", ""),
			"*.*.read_burstable":    "disk {\nspeed { read = 1 }\n}",
			"*.*.write_burstable":   "disk {\nspeed { write = 1 }\n}",
			"memory.hugepages":      "cpu { numa = true }",
			"efi_disk":              `efi_disk { datastore_id = "shared" }`,
			"tpm_state":             `tpm_state { datastore_id = "shared" }`,
			"hostpci":               "machine = \"q35\"\nhostpci {\ndevice = \"hostpci1\"\nid = \"03:00\"\n}",
			"initialization":        "network_device {}\n" + `initialization { datastore_id = "shared" }`,
			"*.*.ipv4.gateway":      "initialization {\nip_config {\nipv4 { address = \"192.0.2.9/24\" }\n}\n}",
			"*.*.ipv6.gateway":      "initialization {\nip_config {\nipv6 { address = \"2001:db8::9/64\" }\n}\n}",
			"numa":                  "cpu { cores = 2 }\nnuma {\ndevice = \"numa0\"\ncpus = \"0\"\nmemory = 512\n}",
			"rng":                   `rng { source = "/dev/urandom" }`,
			"usb":                   `usb { host = "spice" }`,
			"usb.mapping":           `usb { host = "" }`,
			"virtiofs":              `virtiofs { mapping = "one" }`,
			"watchdog":              "watchdog { enabled = true }",
			"ipv4_addresses":        "agent { enabled = true }\nnetwork_device {}",
			"mac_addresses":         "network_device {}",
			"hostpci.mapping":       `hostpci { id = "" }`,
			"disk.import_from":      "disk { size = 2 }",
		},
		Samples: guestSamples(map[string][]string{
			"boot_order":                          {`["net0", "scsi0"]`, `["scsi0"]`},
			"cdrom.file_id":                       {`"shared:iso/tiny.iso"`, `"none"`},
			"clone.vm_id":                         {"900", "901"},
			"cpu.hotplugged":                      {"2", "3"},
			"disk.file_id":                        {`"shared:import/tiny.qcow2"`, `"shared:900/base-900-disk-0.qcow2"`},
			"disk.import_from":                    {`"shared:import/tiny.qcow2"`, `"shared:900/base-900-disk-0.qcow2"`},
			"disk.path_in_datastore":              {`"999/vm-999-one.raw"`, `"999/vm-999-two.raw"`},
			"*.mapping":                           {`"one"`, `"two"`},
			"network_device.bridge":               {`"vmbr1"`, `"vmbr0"`},
			"initialization.meta_data_file_id":    snippets,
			"initialization.network_data_file_id": snippets,
			"initialization.user_data_file_id":    snippets,
			"initialization.vendor_data_file_id":  snippets,
		}),
	}
}

func containerWalk(workspace plantest.Workspace, power string) plantest.Walk {
	return plantest.Walk{
		Workspace: workspace, Type: bpg.ContainerType,
		Base: containerBase + "started = " + power,
		With: map[string]string{
			"clone":                    "clone { vm_id = 910 }",
			"device_passthrough":       `device_passthrough { path = "/dev/null" }`,
			"idmap":                    "idmap {\ntype = \"uid\"\ncontainer_id = 0\nhost_id = 100000\nsize = 65536\n}",
			"initialization.ip_config": `network_interface { name = "eth0" }`,
			"*.*.ipv4.gateway":         "initialization {\nip_config {\nipv4 { address = \"192.0.2.9/24\" }\n}\n}",
			"*.*.ipv6.gateway":         "initialization {\nip_config {\nipv6 { address = \"2001:db8::9/64\" }\n}\n}",
			"ipv4":                     "network_interface { name = \"eth0\" }\ninitialization {\nip_config {\nipv4 { address = \"dhcp\" }\n}\n}",
			"mount_point":              mount("/data", "shared", "1G"),
			"network_interface":        `network_interface { name = "eth0" }`,
		},
		Samples: guestSamples(map[string][]string{
			"clone.vm_id":                       {"910", "911"},
			"operating_system.template_file_id": {`"` + debian + `"`, `"shared:vztmpl/other.tar.gz"`},
			"mount_point.volume":                storages,
			"network_interface.bridge":          {`"vmbr1"`, `"vmbr0"`},
		}),
	}
}

func TestWalkVM(t *testing.T) {
	for name, power := range map[string]string{"stopped": "false", "running": "true"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := furnish(t, pvetest.OpenForGuests(t))
			walk := vmWalk(c, power)
			if name == "stopped" {
				walk.Unable = nil
			}
			walk.Run(t)
		})
	}
}

func TestWalkContainer(t *testing.T) {
	for name, power := range map[string]string{"stopped": "false", "running": "true"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			walk := containerWalk(furnish(t, pvetest.OpenForGuests(t)).Workspace, power)
			walk.Skip = map[string]string{"idmap": "it needs SSH, and so cannot run beside other tests"}
			walk.Run(t)
		})
		t.Run(name+" over SSH", func(t *testing.T) {
			c := pvetest.OpenForGuests(t)
			c.Block += c.SSHBlock()
			containerWalk(c.Workspace, power).RunBlock(t, "idmap")
		})
	}
}

func TestWalkPool(t *testing.T) {
	plantest.Walk{
		Workspace: pvetest.Open(t).Workspace, Type: bpg.PoolType, Base: `pool_id = "walk"`,
		Samples: map[string][]string{"pool_id": {`"one"`, `"two"`}},
	}.Run(t)
}
