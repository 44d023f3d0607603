package guest

import (
	"cmp"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/needs"
)

// keyPrivileges has, by the privileges of which one is needed, the families of keys that take it.
type keyPrivileges map[string]string

const onlyRoot = "root"

var vmPrivileges = keyPrivileges{
	"VM.Config.CPU":     "cores cpu cpulimit cpuunits numa sockets vcpus",
	"VM.Config.Memory":  "memory balloon shares",
	"VM.Config.HWType":  "acpi hotplug kvm machine scsihw smbios tablet vga watchdog audio rng serial usb hostpci",
	"VM.Config.Options": "agent bios description keyboard name onboot ostype protection startup tags",
	"VM.Config.Disk":    "boot bootdisk virtiofs",
	"VM.Config.Network": "net",
	"VM.Allocate":       "template",
	"VM.PowerMgmt":      "power",
	onlyRoot:            "args arch affinity hugepages keephugepages ivshmem amd-sev hookscript",

	"VM.Config.Cloudinit VM.Config.Network": "cicustom cipassword citype ciuser ciupgrade nameserver searchdomain sshkeys ipconfig",
}

var containerPrivileges = keyPrivileges{
	"VM.Config.CPU":     "cores cpulimit cpuunits",
	"VM.Config.Memory":  "memory swap",
	"VM.Config.Options": "cmode console description onboot protection startup tags tty",
	"VM.Config.Disk":    "rootfs mp",
	"VM.Config.Network": "net hostname nameserver searchdomain",
	"VM.Allocate":       "template",
	"VM.PowerMgmt":      "power",
	onlyRoot:            "dev hookscript",
}

func (k keyPrivileges) of(key model.Key) []string {
	for privileges, families := range k {
		if slices.Contains(strings.Fields(families), string(key.Family())) {
			return strings.Fields(privileges)
		}
	}
	return nil
}

// ofPrivileges adds those that the server checks when a key is written.
func (f *forecast) ofPrivileges(key model.Key) {
	steps, table := f.Steps.Of(key), containerPrivileges
	steps.DropIf(func(step converge.Step) bool {
		// A clone may inherit the very value, and its name goes with the call that makes it.
		return step.Unknown || !f.Kind.Model.Field(step.Address).OnServer() || !f.knowsAll() || f.JustCreated && step.Address == f.nameKey
	})
	if steps.Empty() || !f.knowsAll() {
		return
	}
	if f.isVM() {
		table = vmPrivileges
	}
	path := steps.Path()
	switch anyOf := table.of(key); {
	case slices.Contains(anyOf, onlyRoot), f.namesHost(f.after, key), f.isVM() && !f.hasVolume(key) && f.namesHost(f.Observed, key):
		f.need(path, needs.Root(cmp.Or(steps.All()[0].Name(), string(key))))
	case anyOf != nil:
		f.privilege(path, anyOf...)
	case f.hasVolume(key) && !f.Creating:
		f.privilege(path, drivePrivilege(cmp.Or(f.after.Devices[key], f.Observed.Devices[key])))
	}
	mapped, isMapped := mappingKinds[f.after.Devices[key]]
	switch name := f.after.Get(key.At(mapped.option)); {
	case isMapped && name != "":
		f.need(path, needs.Privilege("/mapping/"+mapped.kind+"/"+name, "", "Mapping.Use"))
	case key == "startup" && f.isVM():
		f.need(path, needs.Privilege("/", "", "Sys.Modify"))
	case key == "ha":
		f.need(path, needs.Privilege("/", "", "Sys.Console"))
	case key == "pool" && !f.Creating:
		f.need(path, needs.Privilege("/pool/"+cmp.Or(f.after.Get("pool"), f.Observed.Get("pool")), "", "Pool.Allocate"))
	case key == "features" && f.After("unprivileged") != "1" && !f.isUnknown("unprivileged"):
		f.need(path, needs.Root("a privileged container's features"))
	case key == "features" && steps.Any(func(step converge.Step) bool { return step.Address != "features.nesting" }):
		f.need(path, needs.Root("a container's features other than nesting"))
	}
}

func drivePrivilege(class model.Class) string {
	if class == CDROM || class == CloudInit {
		return "VM.Config.CDROM"
	}
	return "VM.Config.Disk"
}

// namesHost reports whether the device in a slot is one of the host's, without a mapping.
func (k *Kind) namesHost(guest model.Object, slot model.Key) bool {
	host := guest.Get(slot.At("host"))
	switch guest.Devices[slot] {
	case PCI, USB:
		return host != "" && !strings.EqualFold(host, "spice")
	case Serial:
		return isHostPath(guest.Get(slot.At("device")))
	case Disk, Mount:
		return isHostPath(guest.Get(slot.At("volume")))
	}
	return false
}
