package bpg_test

import (
	"encoding/json"
	"testing"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/clitest"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

// wantNoBlockGained compares two state files. bpg would plan to remove a block that its configuration lacks.
func wantNoBlockGained(t *testing.T, before, after string) {
	t.Helper()
	attributes := func(stateJSON string) map[string]json.RawMessage {
		var state struct {
			Resources []struct {
				Name      string
				Instances [1]struct{ Attributes map[string]json.RawMessage }
			}
		}
		if err := json.Unmarshal([]byte(stateJSON), &state); err != nil {
			t.Fatal(err)
		}
		all := map[string]json.RawMessage{}
		for _, r := range state.Resources {
			for name, value := range r.Instances[0].Attributes {
				all[r.Name+"."+name] = value
			}
		}
		return all
	}
	now := attributes(after)
	for name, value := range attributes(before) {
		var blocks []struct{}
		if string(value) == "[]" && json.Unmarshal(now[name], &blocks) == nil && len(blocks) > 0 {
			t.Errorf("%s was empty, and is %s", name, now[name])
		}
	}
}

// unusualTemplate returns a cluster whose template 900 has no default where bpg's state would hide the difference.
func unusualTemplate(t *testing.T) *pvetest.Cluster {
	c := furnished(t, pvesim.Options{})
	c.Do("PUT /nodes/px01/qemu/900/config", "bios", "ovmf", "machine", "q35", "tablet", "0", "tags", "base", "scsihw", "virtio-scsi-single", "agent", "1")
	return c
}

func TestStateHasNoBlockThatTheConfigurationOmits(t *testing.T) {
	c := furnished(t, pvesim.Options{})
	for _, guest := range []struct {
		typeName, body string
		omitted        []string
	}{
		{bpg.VMType, stopped, []string{"agent", "cpu", "memory", "vga", "operating_system"}},
		{bpg.VMType, stopped + block("clone", "vm_id = 900"), []string{"agent", "cpu", "memory", "vga", "operating_system", "initialization"}},
		{bpg.ContainerType, container, []string{"cpu", "memory", "console", "features", "initialization"}},
		{bpg.ContainerType, stopped + block("clone", "vm_id = 910"), []string{"cpu", "memory", "console", "features", "initialization", "disk"}},
	} {
		instance := c.New(t, guest.typeName)
		for _, body := range []string{guest.body, guest.body + `description = "edited"`} {
			instance.Apply(body)
			instance.Refresh()
			for _, name := range guest.omitted {
				wantEqual(t, guest.typeName+"."+name, instance.Get(name), "[]")
			}
		}
		instance.Destroy()
	}
}

func TestGuestHasTheKeysWhoseAbsenceAnIncumbentMisreads(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm, unusual := c.New(t, bpg.VMType), block("memory", "dedicated = 768")+block("operating_system", `type = "l26"`)+block("agent", "enabled = true")
	for _, bodies := range [][]string{{stopped}, {stopped + unusual, stopped}} {
		for _, body := range bodies {
			vm.Apply(body)
		}
		config := c.Object(vmPath + "/config")
		wantEqual(t, "the VM's", config["memory"]+" "+config["ostype"]+" "+config["agent"], "512 other 0")
	}
	vm.Destroy()
	c.New(t, bpg.ContainerType).Apply(container)
	config := c.Object("/nodes/px01/lxc/200/config")
	wantEqual(t, "the container's", config["console"]+" "+config["cmode"], "1 tty")
}

func TestStateOfACloneHidesWhatItInherited(t *testing.T) {
	c := unusualTemplate(t)
	vm, clone := c.New(t, bpg.VMType), stopped+block("clone", "vm_id = 900")
	for _, body := range []string{clone, clone + `description = "edited"`} {
		vm.Apply(body)
		vm.Refresh()
		wantEqual(t, "state", vm.Get("[bios, machine, tablet_device, tags, scsi_hardware]"), `["seabios", null, true, null, "virtio-scsi-pci"]`)
	}

	// Stating the default changes nothing in state, and is a change all the same.
	stated := clone + "tablet_device = true\ntags = []\n"
	wantSaid(t, vm.Expect(plantest.Update, clone+"tablet_device = true"), "gives up its inherited tablet_device")
	vm.Apply(stated)
	config := c.Object(vmPath + "/config")
	wantEqual(t, "on the server", config["tablet"]+"/"+config["tags"]+"/"+config["bios"], "1//ovmf")
	c.Do("PUT "+vmPath+"/config", "tablet", "0")
	wantWithin(t, vm.Expect(plantest.Update, stated).String(), "tablet_device: false -> true")
}

func TestStatingWhatACloneInheritedPutsItIntoState(t *testing.T) {
	c := unusualTemplate(t)
	vm, clone := c.New(t, bpg.VMType), stopped+block("clone", "vm_id = 900")
	vm.Apply(clone)
	c.ResetRequests()
	vm.Apply(clone + "bios = \"ovmf\"\ntags = [\"base\"]")
	wantEqual(t, "state", vm.Get("[bios, tags, machine]"), `["ovmf", ["base"], null]`)
	wantEqual(t, "writes", len(c.Writes()), 0)
}

func TestACloneIsNotReplacedForWhatItsSuccessorWouldInheritToo(t *testing.T) {
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		c := pvetest.Start(t, pvesim.Options{})
		c.Do("POST /nodes/px01/lxc", "vmid", "910", "ostemplate", "shared:vztmpl/tiny-debian.tar.gz", "rootfs", "shared:1", "unprivileged", "1")
		project := cli.New(t, c.Variables()...)
		write := func(more string) {
			project.Write("main.tf", requirements+resource(bpg.ContainerType, "ct", stopped, more, block("clone", "vm_id = 910")))
		}
		write("")
		project.Apply()
		write("unprivileged = false")
		wantWithin(t, project.Expect(0, "plan", "-detailed-exitcode", "-no-color"), "keeps its unprivileged")
	})
}

func TestStatedDefaultIsToldFromAnIgnoredOne(t *testing.T) {
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		c := unusualTemplate(t)
		project := cli.New(t, c.Variables()...)
		clone := func(name, more, ignored string) string {
			return resource(bpg.VMType, name, "node_name = \"px01\"\nstarted = false\n", more, block("clone", "vm_id = 900"), block("lifecycle", "ignore_changes = "+ignored))
		}
		project.Write("main.tf", requirements+clone("a", `name = "old"`, "[name]"))
		project.Apply()
		project.Write("main.tf", requirements+clone("a", "name = \"new\"\ntablet_device = true", "[name]"))
		project.Apply()
		wantEqual(t, "tablet", c.Object("/nodes/px01/qemu/100/config")["tablet"], "1")

		project.Write("main.tf", requirements+clone("b", "", "[bios]")+clone("c", `bios = "seabios"`, "[]"))
		project.Apply()
		project.Expect(0, "plan", "-detailed-exitcode", "-no-color")
	})
}

func TestIgnoreChangesKeepsWhatACloneInherited(t *testing.T) {
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		c := unusualTemplate(t)
		project := cli.New(t, c.Variables()...)
		write := func(ignored, more string) {
			project.Write("main.tf", requirements+resource(bpg.VMType, "vm", stopped, more, block("clone", "vm_id = 900"), block("lifecycle", "ignore_changes = "+ignored)))
		}
		write("all", "")
		project.Apply()
		write("[bios, tags, machine]", "tablet_device = true\ntags = []")
		project.Apply()
		config := c.Object(vmPath + "/config")
		wantEqual(t, "on the server", config["tablet"]+"/"+config["tags"]+"/"+config["bios"], "1/base/ovmf")
	})
}
