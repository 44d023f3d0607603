package telmate_test

import (
	"strings"
	"testing"

	"fixpoint/internal/proxmox/telmate"
	"fixpoint/internal/testkit/clitest"
	"fixpoint/internal/testkit/pvetest"
)

func TestLiveTakeoverAndTheWayBack(t *testing.T) {
	t.Parallel()
	const vm, container = runningVM + "name = \"web\"\npower_state = \"running\"\nadditional_wait = 0\nclone_wait = 0\n", "vmid = 200\nhostname = \"web\"\nunprivileged = true\nstart = true\n"
	nic, scsi0 := hcl("network", "id = 0", `model = "virtio"`, `bridge = "vmbr0"`), hcl("disks.scsi.scsi0.disk", smallVolume...)
	for name, life := range map[string]struct{ typeName, body string }{
		"VM":             {telmate.VMType, vm + "pxe = true\nboot = \"order=scsi0;net0\"\n" + flatDisk("scsi0") + nic},
		"VM with blocks": {telmate.VMType, vm + "memory = 768\n" + scsi0 + nic + hcl("cpu", "cores = 2") + hcl("startup_shutdown")},
		"clone": {telmate.VMType, vm + "clone = \"vm-900\"\nipconfig0 = \"ip=dhcp\"\n" + nic +
			hcl("disks", hcl("scsi.scsi0.disk", append(smallVolume, `format = "qcow2"`)...), hcl("ide.ide3.cloudinit", `storage = "shared"`))},
		"container": {telmate.LXCType, lxcBase + container + mountPoint("0") + hcl("network", `name = "eth0"`, `bridge = "vmbr0"`, `ip = "dhcp"`)},
		// Telmate does not start a container that it has cloned.
		"clone of a container": {telmate.LXCType, onNode + strings.Replace(container, "start = true\n", "", 1) + "clone = \"ct-910\"\nfull = true\n" + hcl("rootfs", `storage = "local-lvm"`, `size = "1G"`)},
		// With a guest_id, Telmate would replace the container in every plan.
		"lxc_guest": {telmate.LXCGuestType, guestBase + "password = \"not a secret\"\nname = \"web\"\nunprivileged = true\npower_state = \"running\"\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
				t.Parallel()
				stock(t, pvetest.OpenForGuests(t)).TakeOver(t, cli, "TELMATE", life.typeName, header+resource(life.typeName, "guest", life.body, `description = "first"`))
			})
		})
	}
}
