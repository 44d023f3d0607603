package guest_test

import (
	"strings"
	"testing"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/proxmox/telmate"
	"fixpoint/internal/sim/fault"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/pvetest"
)

func card(address string) string {
	return block("hostpci", `device = "hostpci0"`, `id = "`+address+`"`)
}

func TestOneEditUntiesAGuestFromItsNodeAndMigratesIt(t *testing.T) {
	drive := func(file string) string { return block("cdrom", `file_id = "`+file+`"`) }
	for name, test := range map[string]struct{ typeName, base, before, after, key, want string }{
		"card":           {bpg.VMType, stoppedVM, card("01:00"), "", "hostpci0", ""},
		"another card":   {bpg.VMType, stoppedVM, card("01:00"), card("02:00"), "hostpci0", "0000:02:00"},
		"USB":            {telmate.VMType, telmateVM + "power_state = \"stopped\"\n", block("usb", `device_id = "1234:5678"`), "", "usb0", ""},
		"serial port":    {bpg.VMType, runningVM, block("serial_device", `device = "/dev/ttyS0"`), block("serial_device"), "serial0", "socket"},
		"shared memory":  {bpg.VMType, stoppedVM, block("memory", "shared = 4"), "", "ivshmem", ""},
		"host's CD":      {bpg.VMType, stoppedVM, drive("cdrom"), drive("shared:iso/tiny.iso"), "ide3", "shared:iso/tiny.iso"},
		"host directory": {bpg.ContainerType, container("shared"), mount("/data", "/srv", ""), "", "mp0", ""},
	} {
		t.Run(name, func(t *testing.T) {
			c := pvetest.OpenForGuests(t)
			guest, path := c.New(t, test.typeName), vmPath
			if test.typeName == bpg.ContainerType {
				path = ctPath
			}
			guest.Apply(test.base + test.before)
			guest.Apply(onSecondNode(test.base) + test.after)
			got, _, _ := strings.Cut(c.Object(onSecondNode(path) + "/config")[test.key], ",")
			wantEqual(t, test.key, got, test.want)
			guest.Destroy()
		})
	}
}

func TestDeviceComesBackWhenTheMigrationFails(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	vm.Apply(runningVM + card("01:00"))
	c.Faults.Inject(fault.Fault{Kind: fault.FailedTask, Call: "/migrate"})
	wantSaid(t, vm.TryApply(onSecondNode(runningVM)+card("02:00"), nil), "failed")
	wantEqual(t, "card", c.Object(vmPath + "/config")["hostpci0"], "0000:01:00")
	wantEqual(t, "status", c.Object(vmPath + "/status/current")["status"], "running")
	wantSaid(t, vm.Apply(onSecondNode(runningVM)), "will be restarted")
}
