package vm

import (
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/opennebula/object"
	"fixpoint/internal/secret"
)

const (
	cpu       = "tags.cpu"
	vcpu      = "tags.vcpu"
	memory    = "tags.memory"
	keymap    = "GRAPHICS.KEYMAP"
	bootOrder = "OS.BOOT"
	groupID   = "VMGROUP.VMGROUP_ID"
	groupRole = "VMGROUP.ROLE"
)

const defaultKeymap = "en-us"

// hardware declares what a VM and a template have in common. In a VM, live, the server fills in what is omitted.
func hardware(f object.Fields, live bool) converge.Members {
	chosen := func(a *converge.Attr) *converge.Attr {
		if live {
			return f.Chosen(a)
		}
		return a
	}
	// The incumbent never reads these back where the template had them, and would plan to remove what state shows.
	inheritable := func(a *converge.Attr) *converge.Attr {
		if live {
			return a.HiddenOnCopy()
		}
		return a
	}
	capacity := func(name, address string, kind converge.Kind, doc string) *converge.Attr {
		return chosen(f.Number(name, address, kind, doc)).Unset(0).Computed().Loose()
	}
	cpus := capacity("vcpu", vcpu, object.Count, "The number of virtual CPUs.")
	if live {
		f.Field(cpus).Default, f.Field(cpus).Chosen, cpus.IsLoose = "1", false, false
	}
	f.Encrypted("CONTEXT.PASSWORD", "tags.oneapp_oneks_cluster_spec")
	for _, section := range []string{"FEATURES", "VIDEO", "TOPOLOGY", "BACKUP_CONFIG"} {
		f.Declare(section+".*", converge.Field{Kind: object.Word})
	}
	return converge.Members{
		capacity("cpu", cpu, object.Rounded(0.000001, "%.6g").Sampled("0.5", "1"), "The share of the host's CPUs that the scheduler reserves."),
		cpus,
		capacity("memory", memory, object.Count.Sampled("128", "256"), "The memory in MiB."),
		inheritable(f.Description()),
		inheritable(f.String("sched_requirements", "tags.sched_requirements", object.Text.Sampled(`ID="0" | ID="1"`, "ID < 2"), "An expression that selects the hosts to run on.")),
		inheritable(f.String("sched_ds_requirements", "tags.sched_ds_requirements", object.Text.Sampled(`ID="0"`, "ID < 2"), "An expression that selects the system datastores.")),
		f.Tags("sched_message", "vrouter"), contextAttr(f, live), f.Sections("DISK", "NIC", "NIC_ALIAS"),
		converge.Group("cpumodel", "The CPU that the guest sees.",
			f.String("model", "CPU_MODEL.MODEL", object.Text.Sampled("host-passthrough", "kvm64"), "The model, such as host-passthrough.").Required()),
		converge.Group("graphics", "The console.",
			f.String("type", "GRAPHICS.TYPE", object.Word.Sampled("VNC", "SPICE"), "The protocol, such as VNC or SPICE.").Required(),
			f.String("listen", "GRAPHICS.LISTEN", object.Text.Sampled("0.0.0.0", "127.0.0.1"), "The host address to listen on.").Required(),
			chosen(f.String("port", "GRAPHICS.PORT", converge.Whole(1, 65535).Sampled("15900", "15901"), "The port. It can only be set at creation.")).Computed().Loose(),
			f.String("keymap", keymap, object.Text.Sampled("de", "fr"), "The keyboard layout.").Default(defaultKeymap),
			f.Of(converge.String("passwd", object.ConsolePassword), converge.Field{
				Kind: consolePassword(), Secret: true, Doc: "The password. The server keeps 8 characters of it for VNC.",
			}),
			f.Flag("random_passwd", "GRAPHICS.RANDOM_PASSWD", "Have the server make up a password at creation."),
		),
		converge.Group("os", "How the guest boots.",
			f.String("arch", "OS.ARCH", object.Text.Sampled("x86_64", "i686"), "The CPU architecture.").Required(),
			f.String("boot", bootOrder, converge.ListOf(converge.Matching(`(?i)(disk|nic)\d+`, "diskN or nicN"), ",", ""),
				"The devices to boot from, such as disk0,nic0.").Required(),
			chosen(f.String("machine", "OS.MACHINE", object.Text.Sampled("pc", "q35"), "The machine type.")),
			chosen(f.String("uuid", "OS.UUID", object.Word.Sampled("5b1d1f0e-7d1a-4c0b-8f6e-000000000001", "5b1d1f0e-7d1a-4c0b-8f6e-000000000002"),
				"The UUID that the guest sees.")).Computed().Loose(),
			f.Text("kernel", "OS.KERNEL", "The path of a kernel on the host."),
			f.Text("kernel_ds", "OS.KERNEL_DS", "A kernel image, as $FILE[IMAGE_ID=n]."),
			f.Text("initrd", "OS.INITRD", "The path of an initial ramdisk on the host."),
			f.Text("initrd_ds", "OS.INITRD_DS", "A ramdisk image, as $FILE[IMAGE_ID=n]."),
			f.Text("root", "OS.ROOT", "The root device for the kernel."),
			f.Text("kernel_cmd", "OS.KERNEL_CMD", "The kernel's command line."),
			f.Text("bootloader", "OS.BOOTLOADER", "The path of a boot loader."),
			f.Text("sd_disk_bus", "OS.SD_DISK_BUS", "The bus of disks with the prefix sd: scsi or sata."),
			f.String("firmware", "OS.FIRMWARE", object.Text.Sampled("/usr/share/OVMF/OVMF_CODE.fd", "BIOS"), "BIOS, or the path of a UEFI firmware."),
			f.Flag("firmware_secure", "OS.FIRMWARE_SECURE", "Turn on secure boot."),
		),
		converge.Group("raw", "Text that is passed to the hypervisor as it is.",
			f.String("type", "RAW.TYPE", object.Word.Sampled("kvm", "lxc"), "The hypervisor, such as kvm.").Required(),
			f.String("data", "RAW.DATA", object.Text.Sampled("<title>one</title>", "<title>two</title>"), "The text.").Required(),
		),
		converge.Group("vmgroup", "The VM group whose placement rules apply.",
			f.Number("vmgroup_id", groupID, object.ID, "The id of the group.").Required(),
			f.String("role", groupRole, object.Text.Sampled("one", "two"), "The role in it.").Required(),
		),
	}
}

// reviewKeymap has the default keymap come and go with the console. Alone it would make one that has no protocol.
func reviewKeymap(p *converge.Proposal) {
	console, changes := p.Steps.Find("GRAPHICS.TYPE")
	step, planned := p.Steps.Find(keymap)
	switch has := p.Observed[keymap]; {
	case step.Unknown, p.Intent[keymap] != "":
	case console.Unknown, p.After("GRAPHICS.TYPE") != "":
		if changes && console.From == "" && has == "" && !planned && !p.Inherits {
			p.Steps = append(p.Steps, converge.Step{Address: keymap, To: defaultKeymap, Path: console.Path})
		}
	case has == "":
		p.Drop(keymap)
	case changes:
		p.Drop(keymap)
		p.Steps = append(p.Steps, converge.Step{Address: keymap, From: has, Path: console.Path})
	}
}

func consolePassword() converge.Kind {
	kind := object.Secret
	kind.Same = func(want, have string, context converge.Settings) bool {
		limit, cut := map[string]int{"vnc": 8, "spice": 59}[strings.ToLower(context["GRAPHICS.TYPE"])]
		return secret.Matches(have, want) || cut && len(want) > limit && secret.Matches(have, want[:limit])
	}
	return kind.Sampled("first", "second")
}

func checkHardware(d *converge.Desired) diag.List {
	problems := slices.Concat(
		object.Exclusive(d, object.ConsolePassword, "GRAPHICS.RANDOM_PASSWD"),
		object.Exclusive(d, "OS.KERNEL", "OS.KERNEL_DS"), object.Exclusive(d, "OS.INITRD", "OS.INITRD_DS"),
	)
	for _, slot := range object.Slots(d, disks.name) {
		problems = append(problems, object.Exclusive(d, slot+".IMAGE_ID", slot+".TYPE")...)
	}
	for _, slot := range object.Slots(d, nics.name) {
		problems = append(problems, object.Exclusive(d, slot+".NETWORK_ID", slot+".NETWORK_MODE")...)
	}
	return problems
}
