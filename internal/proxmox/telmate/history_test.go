package telmate_test

import (
	"slices"
	"testing"

	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

func leaveOut(walk plantest.Walk, reason string, paths ...string) plantest.Walk {
	for _, path := range paths {
		walk.Skip[path] = reason
	}
	return walk
}

func TestHistoriesVM(t *testing.T) { pvetest.OnEachRelease(t, historiesVM) }

func historiesVM(t *testing.T, c *pvetest.Cluster) {
	stock(t, c)
	walk := leaveOut(vmWalk(c, "stopped"), "a start has it", "clone", "clone_id", "full_clone", "vmid", "oncreate")
	walk = leaveOut(walk, "it would stop the destroy", "protection")
	walk = leaveOut(walk, "the volumes are shared by all histories", "disk.volume", "disk.file")
	walk = leaveOut(walk, "HA undoes the disturbances", "hastate")
	walk.Unable = c.Unable(pvetest.NoHardware, append(slices.Clone(hostDevices),
		"disk.passthrough", "disk.disk_file", "disks.scsi.scsi0.passthrough", "disks.scsi.scsi0.cdrom.passthrough", "serial.type")...)
	walk.Samples["rng.source"] = quoted("/dev/urandom", "/dev/random")
	// An apply waits for a VM that has only a PCI device, which may be a network card. Here it is.
	c.GiveAddresses(100, 200)
	nic := hcl("network", `model = "virtio"`, `bridge = "vmbr0"`)
	c.NeverWaiting(c.GuestHistories(plantest.Histories{
		Walk: walk,
		Starts: []string{
			stoppedVM, onNode + flatDisk("scsi0") + flatDisk("virtio1") + nic + "agent = 1", stoppedVM + hcl("disks.scsi.scsi0.disk", smallVolume...),
			runningVM + `clone = "vm-900"`, stoppedVM + "clone_id = 900\nfull_clone = false\n" + flatDisk("scsi0"),
		},
		Extras: map[string][]string{
			"disk": {flatDisk("scsi0"), flatDisk("sata0"), hcl("disk", `slot = "ide0"`, `type = "cdrom"`), hcl("disk", `slot = "scsi0"`, `type = "ignore"`),
				hcl("disk", `slot = "ide1"`, `type = "cloudinit"`, `storage = "shared"`)},
			"network": {nic}, "serial": {hcl("serial", "id = 3")},
		},
		Unordered: []string{"disk"},
		Spellings: samples{"tags": quoted("web;db", "db, Web"), "disk.size": quoted("4G", "4096M", "4"), "disk.discard": quoted("on", "true", "1"), "ipconfig1": quoted("ip=dhcp,ip6=auto", "ip6=auto, ip=DHCP")},
	})).Run(t)
}

func TestHistoriesLXC(t *testing.T) { pvetest.OnEachRelease(t, historiesLXC) }

func historiesLXC(t *testing.T, c *pvetest.Cluster) {
	stock(t, c)
	walk := leaveOut(lxcWalk(c, "false"), "a start has it, or there is only one", "clone", "clone_storage", "full", "vmid", "ostemplate")
	walk = leaveOut(walk, "it cannot be undone, or would stop the destroy", "protection", "template", "hastate")
	walk = leaveOut(walk, "the volumes are shared by all histories", "mountpoint.volume", "mountpoint.file")
	h := c.GuestHistories(plantest.Histories{
		Walk:      walk,
		Starts:    []string{lxc200, lxcBase + "start = true\n" + mountPoint("0"), runningVM + "clone = \"ct-910\"\nfull = true"},
		Extras:    map[string][]string{"mountpoint": {mountPoint("0"), mountPoint("7")}, "network": {hcl("network", `name = "eth5"`)}},
		Unordered: []string{"mountpoint", "network"},
		Unwatched: []string{"start"},
		Spellings: samples{"tags": quoted("web;db", "db, Web"), "startup": quoted("3,up=1", "up=1,order=3")},
	})
	// Without start, a stop by hand is no drift. With it, another owner's change of start is such a stop.
	stop := &h.Disturbances[slices.IndexFunc(h.Disturbances, func(d plantest.Disturbance) bool { return d.Name == "stop" })]
	do := stop.Do
	stop.Do = func(id string) bool { do(id); return false }
	h.Run(t)
}

func TestHistoriesLXCGuest(t *testing.T) { pvetest.OnEachRelease(t, historiesLXCGuest) }

func historiesLXCGuest(t *testing.T, c *pvetest.Cluster) {
	stock(t, c)
	walk := leaveOut(lxcGuestWalk(c, "stopped"), "a start has it, or there is only one", "clone", "guest_id", "template")
	// A real node starts a container only if it has the directory.
	walk.Samples["mount.host_path"], walk.Samples["mounts.mp1.bind.host_path"] = quoted("/srv", "/opt"), quoted("/srv", "/opt")
	mount := func(slot string) string {
		return hcl("mount", append([]string{`slot = "` + slot + `"`, `guest_path = "/` + slot + `"`}, smallVolume...)...)
	}
	nic := func(number string) string {
		return hcl("network", `id = "net`+number+`"`, `name = "eth`+number+`"`, `bridge = "vmbr0"`)
	}
	c.GuestHistories(plantest.Histories{
		Walk: walk,
		Starts: []string{
			guestBase + "guest_id = 200\npower_state = \"stopped\"", guestBase + "unprivileged = true\n" + mount("mp0") + nic("0"),
			guestBase + hcl("mounts.mp1.data", append([]string{`guest_path = "/data"`}, smallVolume...)...) + hcl("networks.net1", `name = "eth0"`, `bridge = "vmbr0"`),
			onNode + hcl("clone", `name = "ct-910"`) + hcl("root_mount", smallVolume...),
		},
		Extras:    map[string][]string{"mount": {mount("mp0"), mount("mp7")}, "network": {nic("0"), nic("5")}},
		Unordered: []string{"mount", "network"},
		Spellings: samples{"tags": {`["web", "db"]`, `["DB", "web"]`}, "root_mount.size": quoted("4G", "4096M", "4")},
	}).Run(t)
}
