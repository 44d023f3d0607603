package telmate_test

import (
	"testing"

	"fixpoint/internal/proxmox/telmate"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

// ignore_changes copies from state, and may name either form.
func TestDeviceAddedOutsideShowsInEveryFormUntilOneIsInUse(t *testing.T) {
	for _, test := range []struct{ family, value, inBoth string }{
		{"usb", "host=1234:5678", "[usb[1].id, usbs[0].usb1[0].device[0].usb3]"},
		{"hostpci", "0000:01:00.0", "[pci[1].id, pcis[0].pci1[0].raw[0].pcie]"},
		{"sata", "shared:1", "[disk[1].id, disks[0].sata[0].sata1[0].disk[0].emulatessd]"},
	} {
		c := pvetest.Start(t, pvesim.Options{})
		guest := c.New(t, telmate.VMType)
		guest.Apply(stoppedVM)
		for _, number := range []string{"0", "1"} {
			c.Do("PUT "+vmPath+"/config", test.family+number, test.value)
			guest.Refresh()
		}
		shows(t, guest, test.inBoth, "[1, false]")
		guest.Expect(plantest.Update, stoppedVM)
		guest.Apply(stoppedVM)
		has(t, "/"+c.Object(vmPath + "/config")[test.family+"0"]+"/", "//")
	}
}
