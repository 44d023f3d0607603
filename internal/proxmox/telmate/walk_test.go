package telmate_test

import (
	"maps"
	"strconv"
	"testing"

	"fixpoint/internal/proxmox/telmate"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

type samples = map[string][]string

func quoted(texts ...string) []string {
	for i, text := range texts {
		texts[i] = strconv.Quote(text)
	}
	return texts
}

var (
	storages   = quoted("shared", "local-vm")
	switches   = []string{"true", "false"}
	hostPaths  = quoted("/dev/disk/by-id/fixpoint-a", "/dev/disk/by-id/fixpoint-b")
	foreign    = quoted("shared:999/vm-999-a.raw", "shared:999/vm-999-b.raw")
	publicKeys = quoted(
		"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA a+1@example.invalid\n",
		"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB b@example.invalid")
)

func withGuestSamples(more samples) samples {
	all := samples{
		"vmid": {"200", "201"}, "guest_id": {"200", "201"}, "target_node": quoted("px02", "px01"), "target_nodes": {`["px02"]`, `["px01"]`},
		"pool": quoted("pool-900", "pool-901"), "*.storage": storages, "*.*.*.storage": storages, "*.bridge": quoted("vmbr1", "vmbr0"),
		"startup": quoted("order=1,up=2", "3"), "timeouts": quoted("5m", "1h"), "sshkeys": publicKeys, "ssh_public_keys": publicKeys,
		"hastate": quoted("started"), "bwlimit": {"900000", "800000"},
	}
	maps.Copy(all, more)
	return all
}

// skipRepeats skips all numbered blocks or attributes but one. TestEverySlot has the last of each family.
func skipRepeats(skip map[string]string, prefix string, count, kept int) {
	for i := range count {
		if i != kept {
			skip[prefix+strconv.Itoa(i)] = "it is declared once for all slots"
		}
	}
}

var hostDevices = []string{"hostpci", "pci", "pcis", "usb", "usbs"}

func vmWalk(c *pvetest.Cluster, power string) plantest.Walk {
	skip := map[string]string{
		"disks.ide": "scsi0 has the same attributes", "disks.sata": "scsi0 has the same attributes", "disks.virtio": "scsi0 has the same attributes",
		"hagroup": "TestHA has it", "target_nodes": "TestTargetNodes has it", "vm_state": "TestPowerAtCreation has it", "power_state": "TestPowerAtCreation has it",
		"bootdisk": "TestBootDisk has it", "cloudinit_cdrom_storage": "a refresh shows the drive in its slot too; TestDrivesChangeTheirForm has it",
		"disk.id": "an import shows it under disks", "disk.linked_disk_id": "an import shows it under disks",
	}
	skipRepeats(skip, "disks.scsi.scsi", 31, 0)
	skipRepeats(skip, "pcis.pci", 15, 1)
	skipRepeats(skip, "usbs.usb", 5, 1)
	skipRepeats(skip, "ipconfig", 16, 1)
	const slot = "disks.scsi.scsi0"
	nic := hcl("network", `model = "virtio"`, `bridge = "vmbr0"`)
	with := map[string]string{
		"boot": flatDisk("scsi0") + nic, "full_clone": "clone_id = 900", "linked_vmid": "clone_id = 900\nfull_clone = false",
		"vcpus": "cores = 4", "cpu.vcores": hcl("cpu", "cores = 4"), "network": nic, "ssh_host": "agent = 1\n" + nic,
		"disk": flatDisk("scsi0"), "disk.iso": hcl("disk", `type = "cdrom"`), "disk.passthrough": hcl("disk", `type = "cdrom"`),
		"disk.disk_file":      hcl("disk", "passthrough = true"),
		slot + ".disk":        hcl(slot+".disk", smallVolume...),
		slot + ".passthrough": hcl(slot+".passthrough", "file = "+hostPaths[0]),
		slot + ".cloudinit":   hcl(slot+".cloudinit", `storage = "shared"`),
		"efidisk":             hcl("efidisk", `storage = "shared"`), "tpm_state": hcl("tpm_state", `storage = "shared"`),
		"serial":  hcl("serial", "id = 1"),
		"hostpci": "machine = \"q35\"\n" + hcl("hostpci", `host = "03:00"`),
		"pci":     "machine = \"q35\"\n" + hcl("pci", "id = 2", `raw_id = "03:00"`), "pci.mapping_id": hcl("pci", `raw_id = ""`),
		"pcis.pci1.raw":     "machine = \"q35\"\n" + hcl("pcis.pci1.raw", `raw_id = "03:00"`),
		"pcis.pci1.mapping": "machine = \"q35\"\n" + hcl("pcis.pci1.mapping", `mapping_id = "one"`),
		"usbs.usb1.device":  hcl("usbs.usb1.device", `device_id = "046d:c52b"`),
		"usbs.usb1.port":    hcl("usbs.usb1.port", `port_id = "1-2"`),
		"usbs.usb1.mapping": hcl("usbs.usb1.mapping", `mapping_id = "one"`),
	}
	for _, path := range []string{"disk", slot + ".disk", slot + ".passthrough"} {
		with[path+".mbps_r_burst"], with[path+".mbps_wr_burst"] = hcl(path, "mbps_r_concurrent = 1"), hcl(path, "mbps_wr_concurrent = 1")
		with[path+".iops_r_burst"], with[path+".iops_wr_burst"] = hcl(path, "iops_r_concurrent = 1"), hcl(path, "iops_wr_concurrent = 1")
		with[path+".iops_r_burst_length"], with[path+".iops_wr_burst_length"] = hcl(path, "iops_r_concurrent = 1", "iops_r_burst = 2"), hcl(path, "iops_wr_concurrent = 1", "iops_wr_burst = 2")
	}
	for _, limit := range []string{"mbps_rd", "mbps_wr", "iops", "iops_rd", "iops_wr"} {
		with["disk."+limit+"_max"], with["disk."+limit+"_max_length"] = hcl("disk", limit+" = 1"), hcl("disk", limit+" = 1", limit+"_max = 2")
	}
	// On a real server the walk leaves such a VM stopped.
	for path := range c.Unable(pvetest.NoHardware, hostDevices...) {
		with[path] += "\npower_state = \"stopped\""
	}
	return plantest.Walk{
		Workspace: c.Workspace, Type: telmate.VMType, Base: onNode + "power_state = " + strconv.Quote(power), With: with, Skip: skip,
		Samples: withGuestSamples(samples{
			"boot": quoted("order=net0;scsi0", "cdn"), "clone": quoted("vm-900", "vm-901"), "clone_id": {"900", "901"},
			"force_recreate_on_change_of": quoted("one"), "vcpus": {"2", "3"}, "cpu.vcores": {"2", "3"}, "machine": quoted("q35,viommu=virtio", "pc-q35-9.2"),
			"cicustom":  quoted("vendor=shared:snippets/hook-900.sh,user=shared:snippets/hook-901.sh", "meta=shared:snippets/hook-900.sh"),
			"ipconfig1": quoted("gw=192.0.2.1, ip=192.0.2.9/24", "ip6=auto,ip=dhcp"),
			"iso":       quoted(tinyISO), "disk.iso": quoted(tinyISO, ""), slot + ".cdrom.iso": quoted(tinyISO, ""),
			"disk.passthrough": switches, slot + ".cdrom.passthrough": switches, slot + ".passthrough.file": hostPaths, "disk.disk_file": hostPaths,
			"cloudinit_cdrom_storage": storages, slot + ".*.storage": storages,
			"disk.volume": foreign, "disk.file": quoted("999/vm-999-a.raw", "999/vm-999-b.raw"),
			"*.mapping_id": quoted("one", "two"), "*.*.mapping.mapping_id": quoted("one", "two"),
			"usb.device_id": quoted("046d:c52b", "0x1D6B:0x0002"), "usbs.usb1.device.device_id": quoted("046d:c52b", "1d6b:0002"),
			"usb.port_id": quoted("1-2", "1-3.1"), "usbs.usb1.port.port_id": quoted("1-2", "1-3.1"),
		}),
	}
}

func lxcWalk(c *pvetest.Cluster, start string) plantest.Walk {
	c.MakeFilesystem("shared:999/vm-999-a.raw")
	c.MakeFilesystem("shared:999/vm-999-b.raw")
	return plantest.Walk{
		Workspace: c.Workspace, Type: telmate.LXCType, Base: lxcBase + "start = " + start,
		With: map[string]string{
			"clone_storage": "clone = \"910\"\nfull = true", "mountpoint": mountPoint("1"), "network": hcl("network", `name = "eth0"`, `bridge = "vmbr0"`),
			"network.trunks": hcl("network", `bridge = "vmbr1"`),
			"network.gw":     hcl("network", `ip = "192.0.2.9/24"`), "network.gw6": hcl("network", `ip6 = "2001:db8::9/64"`),
		},
		Skip: map[string]string{"hagroup": "TestHA has it", "restore": "the simulator restores no backups"},
		Samples: withGuestSamples(samples{
			"clone": quoted("910", "911"), "clone_storage": storages, "ostemplate": quoted(archive, "shared:vztmpl/other.tar.gz"), "template": {"false"},
			"hookscript": quoted("shared:snippets/hook-900.sh", "shared:snippets/hook-901.sh"), "network.type": quoted("veth"), "start": switches,
			"mountpoint.volume": foreign, "mountpoint.file": quoted("999/vm-999-a.raw", "999/vm-999-b.raw"),
		}),
	}
}

func lxcGuestWalk(c *pvetest.Cluster, power string) plantest.Walk {
	skip := map[string]string{"target_nodes": "TestTargetNodes has it"}
	skipRepeats(skip, "mounts.mp", 256, 1)
	skipRepeats(skip, "networks.net", 16, 1)
	nic, path := []string{`name = "eth0"`, `bridge = "vmbr0"`}, `guest_path = "/data"`
	return plantest.Walk{
		Workspace: c.Workspace, Type: telmate.LXCGuestType, Base: guestBase + "power_state = " + strconv.Quote(power), Skip: skip,
		With: map[string]string{
			"clone": hcl("clone", "id = 910"), "clone.name": hcl("clone", "id = 0"), "features.unprivileged": "unprivileged = true",
			"mount": hcl("mount", append(smallVolume, path, `slot = "mp1"`)...), "mount.host_path": hcl("mount", `type = "bind"`),
			"mounts.mp1.data": hcl("mounts.mp1.data", append(smallVolume, path)...), "mounts.mp1.bind": hcl("mounts.mp1.bind", path, `host_path = "/srv"`),
			"network": hcl("network", append(nic, `id = "net1"`)...), "networks.net1": hcl("networks.net1", nic...),
			"network.ipv4_gateway": hcl("network", `ipv4_address = "192.0.2.9/24"`), "network.ipv6_gateway": hcl("network", `ipv6_address = "2001:db8::9/64"`),
			"networks.net1.ipv4.gateway": hcl("networks.net1.ipv4", `address = "192.0.2.9/24"`),
			"networks.net1.ipv6.gateway": hcl("networks.net1.ipv6", `address = "2001:db8::9/64"`),
		},
		Samples: withGuestSamples(samples{
			"clone.id": {"910", "911"}, "clone.name": quoted("ct-910", "ct-911"), "template.file": quoted("tiny-debian.tar.gz", "other.tar.gz"),
			"mount.type": quoted("data"), "mount.host_path": quoted("/opt", "/media"), "mounts.mp1.bind.host_path": quoted("/opt", "/media"),
			"networks.net1.bridge": quoted("vmbr1", "vmbr0"), "networks.net1.*.dhcp": switches, "networks.net1.ipv6.slaac": switches,
			"network.ipv4_dhcp": switches, "network.ipv6_dhcp": switches, "network.slaac": switches,
		}),
	}
}

func TestWalkGuests(t *testing.T) {
	for name, walk := range map[string]func(*pvetest.Cluster) plantest.Walk{
		"vm":        func(c *pvetest.Cluster) plantest.Walk { return vmWalk(c, "running") },
		"lxc":       func(c *pvetest.Cluster) plantest.Walk { return lxcWalk(c, "true") },
		"lxc_guest": func(c *pvetest.Cluster) plantest.Walk { return lxcGuestWalk(c, "stopped") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			walk(stock(t, pvetest.OpenForGuests(t))).Run(t)
		})
	}
}

func TestWalkLXCDisk(t *testing.T) {
	c := stock(t, pvetest.OpenForGuests(t))
	for _, id := range []string{"200", "201"} {
		c.New(t, telmate.LXCType).Apply(lxcBase + "vmid = " + id)
	}
	plantest.Walk{
		Workspace: c.Workspace, Type: telmate.LXCDiskType, Base: loneDisk,
		Samples: samples{"container": quoted("px01/lxc/200", "px01/lxc/201"), "storage": storages},
		Skip:    map[string]string{"volume": "another guest's volume does not say which container to import from"},
	}.Run(t)
}

const loneDisk = `
container = "px01/lxc/200"
slot      = 1
mp        = "/data"
storage   = "shared"
size      = "1G"
`

func TestWalkPool(t *testing.T) {
	plantest.Walk{
		Workspace: pvetest.Open(t).Workspace, Type: telmate.PoolType, Base: `poolid = "walk"`, Samples: samples{"poolid": quoted("one", "two")},
	}.Run(t)
}
