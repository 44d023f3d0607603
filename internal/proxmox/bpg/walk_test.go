package bpg_test

import (
	"testing"

	"fixpoint/internal/plantest"
	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/proxmox/pvetest"
	"fixpoint/internal/proxmox/sim"
)

// furnished returns a cluster with pools a and b, VM templates 900 and 901, container templates 910 and 911, and files.
func furnished(t *testing.T, options sim.Options) *pvetest.Cluster {
	c := pvetest.Start(t, options)
	for _, name := range []string{"a", "b"} {
		c.Do("POST /pools", "poolid", name)
		if err := c.PutFile("px01", "shared:snippets/"+name+".sh", []byte("#!/bin/sh\n"), true); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"one", "two"} {
		c.Do("POST /nodes/px01/storage/shared/content", "vmid", "999", "filename", "vm-999-"+name+".raw", "size", "1G")
	}
	c.Do("PUT /storage/local", "content", "iso,vztmpl,rootdir")
	for _, id := range []string{"900", "901"} {
		c.Do("POST /nodes/px01/qemu", "vmid", id, "name", "base", "cores", "2", "scsi0", "shared:1,format=qcow2,ssd=1", "net0", "virtio,bridge=vmbr0", "ide2", "shared:cloudinit")
		c.Do("POST /nodes/px01/qemu/" + id + "/template")
	}
	for _, id := range []string{"910", "911"} {
		c.Do("POST /nodes/px01/lxc", "vmid", id, "ostemplate", debian, "rootfs", "local-lvm:1")
		c.Do("POST /nodes/px01/lxc/" + id + "/template")
	}
	return c
}

const (
	debian = "shared:vztmpl/tiny-debian.tar.gz"
	keyOne = `"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA one+1@example.invalid"`
	keyTwo = `"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB two@example.invalid"`
)

var (
	snippets = []string{`"shared:snippets/a.sh"`, `"shared:snippets/b.sh"`}
	storages = []string{`"shared"`, `"local-vm"`}
)

func guestSamples(more map[string][]string) map[string][]string {
	more["vm_id"] = []string{"200", "201"}
	more["node_name"] = []string{`"px02"`, `"px01"`}
	more["pool_id"] = []string{`"a"`, `"b"`}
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
		Base: "node_name = \"px01\"\nstarted = " + power,
		With: map[string]string{
			"boot_order":          disk("scsi0", "") + "network_device {}",
			"clone":               "clone { vm_id = 900 }",
			"cpu.hotplugged":      "cpu { cores = 4 }",
			"disk":                disk("scsi0", ""),
			"*.*.read_burstable":  "disk {\nspeed { read = 1 }\n}",
			"*.*.write_burstable": "disk {\nspeed { write = 1 }\n}",
			"memory.hugepages":    "cpu { numa = true }",
			"efi_disk":            `efi_disk { datastore_id = "shared" }`,
			"hostpci":             "machine = \"q35\"\nhostpci {\ndevice = \"hostpci1\"\nid = \"03:00\"\n}",
			"initialization":      "network_device {}\n" + `initialization { datastore_id = "shared" }`,
			"*.*.ipv4.gateway":    "initialization {\nip_config {\nipv4 { address = \"192.0.2.9/24\" }\n}\n}",
			"*.*.ipv6.gateway":    "initialization {\nip_config {\nipv6 { address = \"2001:db8::9/64\" }\n}\n}",
			"numa":                "cpu { cores = 2 }\nnuma {\ndevice = \"numa0\"\ncpus = \"0\"\nmemory = 512\n}",
			"rng":                 `rng { source = "/dev/urandom" }`,
			"usb":                 `usb { host = "spice" }`,
			"usb.mapping":         `usb { host = "" }`,
			"virtiofs":            `virtiofs { mapping = "one" }`,
			"watchdog":            "watchdog { enabled = true }",
			"ipv4_addresses":      "agent { enabled = true }\nnetwork_device {}",
			"mac_addresses":       "network_device {}",
			"hostpci.mapping":     `hostpci { id = "" }`,
			"disk.import_from":    "disk { size = 2 }",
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

func disk(slot, more string) string {
	return "disk {\ninterface = \"" + slot + "\"\ndatastore_id = \"shared\"\nsize = 1\n" + more + "\n}\n"
}

func containerWalk(c *pvetest.Cluster, power string) plantest.Walk {
	workspace := c.Workspace
	workspace.Block += c.SSHBlock()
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

const containerBase = `
node_name = "px01"
operating_system { template_file_id = "` + debian + `" }
disk {
  datastore_id = "shared"
  size         = 1
}
`

func mount(path, volume, size string) string {
	return "mount_point {\npath = \"" + path + "\"\nvolume = \"" + volume + "\"\nsize = \"" + size + "\"\n}\n"
}

func TestWalkVM(t *testing.T) {
	for name, power := range map[string]string{"stopped": "false", "running": "true"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			vmWalk(furnished(t, sim.Options{}), power).Run(t)
		})
	}
}

func TestWalkContainer(t *testing.T) {
	for name, power := range map[string]string{"stopped": "false", "running": "true"} {
		t.Run(name, func(t *testing.T) { containerWalk(furnished(t, sim.Options{}), power).Run(t) })
	}
}

func TestWalkPool(t *testing.T) {
	plantest.Walk{
		Workspace: pvetest.Start(t, sim.Options{}).Workspace, Type: bpg.PoolType, Base: `pool_id = "walk"`,
		Samples: map[string][]string{"pool_id": {`"one"`, `"two"`}},
	}.Run(t)
}
