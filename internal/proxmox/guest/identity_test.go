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

func TestWhatSomebodyAttachesAfterThePlanIsLeftAlone(t *testing.T) {
	one := disk("scsi0", "shared")
	for name, test := range map[string]struct{ typeName, from, to, path, slot, theirs string }{
		"disk":                {bpg.VMType, stoppedVM, stoppedVM + one, vmPath, "scsi0", "local-lvm:1"},
		"equal disk":          {bpg.VMType, stoppedVM, stoppedVM + one, vmPath, "scsi0", "shared:1"},
		"Telmate's disk":      {telmate.VMType, telmateVM, telmateVM + telmateDisk("shared"), vmPath, "scsi0", "local-lvm:1"},
		"card":                {bpg.VMType, stoppedVM, stoppedVM + block("network_device"), vmPath, "net0", "e1000,bridge=vmbr1"},
		"mount point":         {bpg.ContainerType, container("shared"), container("shared") + mount("/data", "shared", "2G"), ctPath, "mp0", "shared:1,mp=/theirs"},
		"in place of a grown": {bpg.VMType, stoppedVM + one, stoppedVM + strings.Replace(one, "= 1", "= 2", 1), vmPath, "scsi0", "shared:1"},
		"in place of a gone":  {bpg.VMType, stoppedVM + one, stoppedVM, vmPath, "scsi0", "shared:1"},
	} {
		t.Run(name, func(t *testing.T) {
			c := pvetest.Start(t, pvesim.Options{})
			guest := c.New(t, test.typeName)
			guest.Apply(test.from)
			wantSaid(t, guest.TryApply(test.to, func() {
				c.Do("PUT "+test.path+"/config", test.slot, test.theirs)
				c.ResetRequests()
			}), "has changed since the plan", test.slot)
			wantEqual(t, "writes", len(c.Writes()), 0)
		})
	}
}

func TestDiskThatArrivesJustBeforeOurWriteIsLeftAlone(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	vm.Apply(stoppedVM)
	c.Faults.Inject(fault.Fault{Call: "POST " + vmPath + "/config", Before: func() { c.Do("PUT "+vmPath+"/config", "scsi0", "local-lvm:1") }})
	wantSaid(t, vm.TryApply(stoppedVM+disk("scsi0", "shared"), nil), "somebody else")
	wantWithin(t, c.Object(vmPath + "/config")["scsi0"], "local-lvm:")
}
