package datadisk_test

import (
	"fmt"
	"strconv"
	"testing"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

func TestImageOnLVMKeepsItsSizeWhileNoGuestUsesIt(t *testing.T) {
	for _, gibibytes := range []int{1, 33, 2000} {
		c := pvetest.Start(t, pvesim.Options{})
		c.Do("POST /storage", "storage", "thick", "type", "lvm", "vgname", "thick", "snapshot-as-volume-chain", "1")
		config := func(size int) string {
			return fmt.Sprintf("node_name = \"px01\"\ndatastore_id = \"thick\"\nname = \"data\"\nfile_format = \"qcow2\"\nsize = %d", size)
		}
		const id = "thick:vm-999999999-data.qcow2"
		disk := c.New(t, bpg.DataDiskType)
		disk.Apply(config(gibibytes))
		c.Do("POST /nodes/px01/qemu", "vmid", "200", "scsi0", id)
		c.Do("POST /nodes/px01/qemu/200/status/start")
		c.Do("POST /nodes/px01/qemu/200/status/stop")
		disk.Expect(plantest.Nothing, config(gibibytes))
		disk.Apply(config(gibibytes + 1))
		c.Do("PUT /nodes/px01/qemu/200/resize", "disk", "scsi0", "size", "+1G")
		disk.Refresh()
		imported := c.New(t, bpg.DataDiskType).Import("px01/" + id)
		if want := strconv.Itoa(gibibytes + 2); disk.Get("size") != want || imported.Get("size") != want {
			t.Errorf("its size is %s, and %s after an import, not %s", disk.Get("size"), imported.Get("size"), want)
		}

		// A VM can take it in place of another disk, although the server cannot describe it.
		vm, slot := c.New(t, bpg.VMType), "node_name = \"px01\"\nstarted = false\ndisk {\ninterface = \"scsi0\"\ndatastore_id = \"thick\"\n%s\n}"
		vm.Apply(fmt.Sprintf(slot, "size = 1"))
		vm.Apply(fmt.Sprintf(slot, `path_in_datastore = "vm-999999999-data.qcow2"`))
	}
}
