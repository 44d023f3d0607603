package bpg_test

import (
	"testing"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/testkit/clitest"
	"fixpoint/internal/testkit/pvetest"
)

// lives are configurations whose description is "first". Each leaves most blocks out.
var lives = map[string]struct{ typeName, body string }{
	"VM": {bpg.VMType, running + `name = "web"` + "\n" + disk("scsi0", "") + block("network_device")},
	"VM with cloud-init": {bpg.VMType, running + disk("scsi0", "") + block("network_device") + block("cpu", "cores = 2") + block("agent", "enabled = true") +
		block("initialization", `datastore_id = "shared"`, block("ip_config", block("ipv4", `address = "dhcp"`)), block("user_account", `username = "ann"`))},
	"VM with empty blocks": {bpg.VMType, running + disk("scsi0", "") + block("network_device") + block("cpu") + block("memory") + block("vga") + block("agent") +
		block("operating_system") + block("smbios") + block("serial_device") + block("efi_disk", `datastore_id = "shared"`)},
	"container with empty blocks": {bpg.ContainerType, container + "unprivileged = true\n" + block("cpu") + block("memory") + block("console") + block("features") +
		block("initialization", `hostname = "web"`)},
	"clone":             {bpg.VMType, running + block("clone", "vm_id = 900")},
	"clone with blocks": {bpg.VMType, running + `name = "web"` + "\n" + block("clone", "vm_id = 900") + block("memory", "dedicated = 768") + block("network_device")},
	"container": {bpg.ContainerType, container + "unprivileged = true\n" + block("network_interface", `name = "eth0"`) +
		block("initialization", `hostname = "web"`, block("ip_config", block("ipv4", `address = "dhcp"`)))},
	"bare container":       {bpg.ContainerType, container + "unprivileged = true\n"},
	"clone of a container": {bpg.ContainerType, running + block("clone", "vm_id = 910")},
}

func TestLiveTakeoverAndTheWayBack(t *testing.T) {
	t.Parallel()
	for name, life := range lives {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
				t.Parallel()
				furnish(t, pvetest.OpenForGuests(t)).TakeOver(t, cli, "BPG", life.typeName, requirements+resource(life.typeName, "guest", life.body, `description = "first"`))
			})
		})
	}
}
