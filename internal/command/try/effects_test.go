package try_test

import (
	"strings"
	"testing"

	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/pvetest"
	. "fixpoint/internal/testkit/usertest" //nolint:staticcheck // The tests read as what a user does.
)

func TestEffectsByGuest(t *testing.T) {
	vm := func(name, body string) string {
		return "resource \"proxmox_virtual_environment_vm\" \"" + name + "\" {\n" + body + "\n}\n"
	}
	const disk = "disk {\ninterface = \"scsi0\"\ndatastore_id = \"shared\"\nsize = 1\n}"
	project := func(bios, node, id string) string {
		return Requiring("fixpoint.invalid/fixpoint/proxmox") + vm("a", "vm_id = 200\nnode_name = \"px01\"\nbios = \""+bios+"\"") + vm("b", "vm_id = 201\nnode_name = \""+node+"\"") +
			vm("c", "vm_id = "+id+"\nnode_name = \"px01\"\n"+disk) + vm("d", `node_name = "px01"`) + vm("e", "vm_id = 204\nnode_name = \"px01\"")
	}
	Each(t, func(t *testing.T, u *User) {
		c := pvetest.Start(t, pvesim.Options{})
		u = u.With(c.Variables()...)
		u.Write("main.tf", project("seabios", "px01", "202"))
		u.Fixpoint(0, "install")
		u.Do(0, "init")
		u.Do(0, "apply", "-auto-approve")
		Want(t, try(t, u, c, 0), "Effects No guest is restarted")

		u.Write("main.tf", project("ovmf", "px02", "203"))
		u.Do(0, "taint", "proxmox_virtual_environment_vm.d")
		u.Do(0, "taint", "proxmox_virtual_environment_vm.e")
		output := try(t, u, c, 2)
		Want(t, output, "Effects VM 200 restart a restart VM 201 migrate a migration VM 202 replace a replacement data_loss the loss of shared:202/",
			"VM 204 replace a replacement proxmox_virtual_environment_vm.d replace")
		if !strings.HasSuffix(output, "since it is tainted\n") || strings.Count(output, "since it is tainted") != 1 {
			t.Errorf("a tainted guest is not listed once:\n%s", output)
		}
		Want(t, try(t, u, c, 2, "--", "-json"), `{"type":"fixpoint_effects","effects":[{"guest":"VM 200","effect":"restart","detail":"a restart"},`)
	})
}
