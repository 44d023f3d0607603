package bpg_test

import (
	"maps"
	"testing"

	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

func guestSpellings(more map[string][]string) map[string][]string {
	more["tags"] = []string{`["web", "db"]`, `["db", "Web", "db"]`, `["db;web"]`}
	more["description"] = []string{`"a\nb"`, `"a\r\nb\n"`}
	more["initialization.ip_config.ipv6.address"] = []string{`"2001:db8::9/64"`, `"2001:DB8:0::9/64"`}
	return more
}

func TestHistoriesVM(t *testing.T) { pvetest.OnEachRelease(t, historiesVM) }

func historiesVM(t *testing.T, c *pvetest.Cluster) {
	furnish(t, c)
	walk := vmWalk(c, "false")
	walk.Skip = map[string]string{
		"clone": "a start has it", "protection": "it would stop the destroy", "template": "a start has it", "vm_id": "a start has it",
		"disk.path_in_datastore": "the volumes are shared by all histories", "memory.hugepages": "only the server can judge it",
	}
	maps.Copy(walk.Unable, c.Unable(pvetest.NoHardware, "serial_device.device", "cpu.architecture"))
	walk.Samples["rng.source"] = []string{`"/dev/urandom"`, `"/dev/random"`}
	// The drive of a VM that loses its texts has to fit on the same storage.
	seedStorage := onShared
	if !c.IsReal() {
		c.Do("PUT /storage/local", "content", "iso,vztmpl,rootdir,images")
		seedStorage = `datastore_id = "local"`
	}
	const node = "node_name = \"px01\"\n"
	c.GuestHistories(plantest.Histories{
		Walk: walk,
		Starts: []string{
			stopped, node + disk("scsi0", "") + disk("virtio1", "") + block("network_device") + block("agent", "enabled = true"),
			running + block("clone", "vm_id = 900"), stopped + block("clone", "vm_id = 900", "full = false") + disk("scsi0", ""),
			running + seeded(userData, seedStorage), running + block("clone", "vm_id = 900") + block("initialization", userData),
			node + "template = true\n" + block("agent", "enabled = true") + block("vga", `type = "std"`, "memory = 16"),
		},
		Extras: map[string][]string{
			"disk":           {disk("scsi0", ""), disk("scsi2", "ssd = true"), disk("sata0", "")},
			"network_device": {block("network_device"), block("network_device", "enabled = false")},
			"serial_device":  {block("serial_device")},
		},
		Unordered: []string{"disk"},
		Spellings: guestSpellings(map[string][]string{
			"cpu.flags":                  {`["+aes", "+pcid"]`, `["+pcid", "+aes"]`},
			"network_device.mac_address": {`"BC:24:11:00:00:0A"`, `"bc-24-11-00-00-0a"`},
			"hotplug":                    {`"1"`, `"usb,disk,network"`},
			"vga.type":                   {`"std"`, `"STD"`},
		}),
	}).Run(t)
}

func TestHistoriesContainer(t *testing.T) { pvetest.OnEachRelease(t, historiesContainer) }

func historiesContainer(t *testing.T, c *pvetest.Cluster) {
	furnish(t, c)
	walk := containerWalk(c.Workspace, "false")
	walk.Skip = map[string]string{
		"clone": "a start has it", "protection": "it would stop the destroy", "template": "it cannot be undone", "vm_id": "a start has it",
		"idmap": "it needs SSH", "operating_system.template_file_id": "there is only one",
	}
	nic := func(name string) string { return block("network_interface", `name = "`+name+`"`) }
	c.GuestHistories(plantest.Histories{
		Walk:   walk,
		Starts: []string{container, containerBase + "started = false\n" + mount("/data", "shared", "1G") + nic("eth0"), running + block("clone", "vm_id = 910")},
		Extras: map[string][]string{
			"mount_point":       {mount("/logs", "shared", "1G"), mount("/host", "/srv", "")},
			"network_interface": {nic("eth5"), nic("eth6")},
		},
		Unordered: []string{"mount_point"},
		Spellings: guestSpellings(map[string][]string{"mount_point.size": {`"4G"`, `"4096M"`, `"4"`}}),
	}).Run(t)
}
