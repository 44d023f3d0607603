package telmate_test

import (
	"testing"

	"fixpoint/internal/proxmox/telmate"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
)

func TestAChangeToWhatACloneInheritedIsWarnedOf(t *testing.T) {
	t.Parallel()
	c := stocked(t, pvesim.Options{})
	vm, config := c.New(t, telmate.VMType), stoppedVM+"clone = \"vm-900\"\n"
	vm.Apply(config)
	if outcome := vm.Expect(plantest.Nothing, config); len(outcome.Diagnostics) > 0 {
		t.Fatalf("before any change the plan is %s", outcome)
	}
	c.Do("PUT "+vmPath+"/config", "scsi1", "shared:1", "net0", "virtio,bridge=vmbr0,tag=30", "cores", "4", "ipconfig0", "ip=dhcp")
	has(t, vm.Expect(plantest.Nothing, config).String(), "VM 200", "scsi1 is new", "network.tag of net0", "write tag = 30", "cpu.cores", `write ipconfig0 = "ip=dhcp"`)
	config += "description = \"any update\"\n"
	vm.Apply(config)
	has(t, vm.Expect(plantest.Nothing, config).String(), "!has a change")
}
