package bpg_test

import (
	"strings"
	"testing"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/testkit/clitest"
	"fixpoint/internal/testkit/pvetest"
)

func TestFrameworkVMsUnderTheCLI(t *testing.T) {
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		c := furnish(t, pvetest.OpenForGuests(t))
		project := cli.New(t, c.Variables()...)
		write := func(blocks ...string) { project.Write("main.tf", requirements+c.Localized(strings.Join(blocks, "\n"))) }
		// The id of the other VM is not known before the apply.
		short := resource(bpg.ShortVMType, "other", "node_name = \"px01\"\nid = 201", `cdrom = { ide2 = { file_id = "none" } }`, `timeouts = { delete = "1m" }`)
		late := "network = { net1 = { bridge = \"vmbr0\", link_down = proxmox_vm.other.status == \"stopped\" } }\n"
		write(short, resource(bpg.ClonedVMType, "vm", clonedVM, late, `delete = { network = ["net0"] }`, "disk = { scsi0 = { size_gb = 2 } }"))
		project.Apply()
		expectConfig(t, c, map[string]string{"net0": "", "net1": "link_down=1", "scsi0": "size=2G"})

		c.Do("PUT "+vmPath+"/config", "net0", "virtio,bridge=vmbr0", "delete", "net1")
		write(short, resource(bpg.ClonedVMType, "vm", clonedVM, late, `delete = { network = ["net0"] }`, "memory = { size = 1024 }"))
		project.Apply()
		expectConfig(t, c, map[string]string{"net0": "", "net1": "link_down=1", "scsi0": "size=2G", "memory": "1024"})

		cli.SkipTerraformBefore(t, "1.8", "moves nothing between types")
		write(short, block("moved", "from = "+bpg.ClonedVMType+".vm", "to = "+bpg.VMType+".vm"), resource(bpg.VMType, "vm", stopped, "on_boot = false", "clone { vm_id = 900 }"))
		c.ResetRequests()
		project.Apply()
		if writes := c.Writes(); writes != nil {
			t.Errorf("moving wrote %v", writes)
		}
		project.Destroy()
	})
}
