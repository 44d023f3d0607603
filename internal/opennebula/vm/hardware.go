package vm

import (
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/object"
	"fixpoint/internal/secret"
)

const (
	cpu       model.Address = "tags.cpu"
	vcpu      model.Address = "tags.vcpu"
	memory    model.Address = "tags.memory"
	keymap    model.Address = "GRAPHICS.KEYMAP"
	bootOrder model.Address = "OS.BOOT"
	groupID   model.Address = "VMGROUP.VMGROUP_ID"
	groupRole model.Address = "VMGROUP.ROLE"
)

const defaultKeymap = "en-us"

// hardware declares what a VM and a template have in common. In a VM the server fills in what is omitted.
func hardware(inVM bool) dialect.Members {
	ifInVM := func(refine func(*dialect.Attr) *dialect.Attr) func(*dialect.Attr) *dialect.Attr {
		if inVM {
			return refine
		}
		return func(a *dialect.Attr) *dialect.Attr { return a }
	}
	chosen := ifInVM((*dialect.Attr).ServerChosen)
	// The incumbent never reads these back where the template had them, and would plan to remove what state shows.
	inheritable := ifInVM((*dialect.Attr).HiddenOnClone)
	capacity := func(name string, address model.Address, kind model.Kind, doc string) *dialect.Attr {
		return chosen(dialect.Number(name, address).Of(kind, doc)).Unset(0).Computed().IfOmitted(model.WhateverIsThere)
	}
	cpus := dialect.Number("vcpu", vcpu).Of(object.Count, "The number of virtual CPUs.").Unset(0).Computed()
	if inVM {
		cpus.Absent("1").IfOmitted(model.DefaultUnlessAdopted)
	} else {
		cpus.IfOmitted(model.WhateverIsThere)
	}
	fields := object.Encrypted("CONTEXT.PASSWORD", "tags.oneapp_oneks_cluster_spec")
	for _, section := range []model.Key{"FEATURES", "VIDEO", "TOPOLOGY", "BACKUP_CONFIG"} {
		fields = append(fields, dialect.Field(section.At("*"), object.Word, ""))
	}
	return dialect.Members{
		capacity("cpu", cpu, object.Rounded(0.000001, "%.6g").Sampled("0.5", "1"), "The share of the host's CPUs that the scheduler reserves."),
		cpus, fields,
		capacity("memory", memory, object.Count.Sampled("128", "256"), "The memory in MiB."),
		inheritable(object.Description()),
		inheritable(dialect.String("sched_requirements", "tags.sched_requirements").Of(object.Text.Sampled(`ID="0" | ID="1"`, "ID < 2"), "An expression that selects the hosts to run on.")),
		inheritable(dialect.String("sched_ds_requirements", "tags.sched_ds_requirements").Of(object.Text.Sampled(`ID="0"`, "ID < 2"), "An expression that selects the system datastores.")),
		object.Tags("sched_message", "vrouter", "submit_on_hold"), contextAttr(inVM), object.Sections("DISK", "NIC", "NIC_ALIAS"),
		dialect.Group("cpumodel", "The CPU that the guest sees.",
			dialect.String("model", "CPU_MODEL.MODEL").Of(object.Text.Sampled("host-passthrough", "kvm64"), "The model, such as host-passthrough.").Required()),
		dialect.Group("graphics", "The console.",
			dialect.String("type", "GRAPHICS.TYPE").Of(object.Word.Sampled("VNC", "SPICE"), "The protocol, such as VNC or SPICE.").Required(),
			dialect.String("listen", "GRAPHICS.LISTEN").Of(object.Text.Sampled("0.0.0.0", "127.0.0.1"), "The host address to listen on.").Required(),
			chosen(dialect.String("port", "GRAPHICS.PORT").Of(model.Whole(1, 65535).Sampled("15900", "15901"), "The port. It can only be set at creation.")).Computed().IfOmitted(model.WhateverIsThere),
			dialect.String("keymap", keymap).Of(object.Text.Sampled("de", "fr"), "The keyboard layout.").Default(defaultKeymap),
			dialect.String("passwd", object.ConsolePassword).Of(consolePassword, "The password. The server keeps 8 characters of it for VNC.").Where(object.Masked),
			object.Flag("random_passwd", "GRAPHICS.RANDOM_PASSWD", "Have the server make up a password at creation."),
		),
		dialect.Group("os", "How the guest boots.",
			dialect.String("arch", "OS.ARCH").Of(object.Text.Sampled("x86_64", "i686"), "The CPU architecture.").Required(),
			dialect.String("boot", bootOrder).Of(model.ListOf(model.Matching(`(?i)(disk|nic)\d+`, "diskN or nicN"), ",", ""),
				"The devices to boot from, such as disk0,nic0.").Required(),
			chosen(dialect.String("machine", "OS.MACHINE").Of(object.Text.Sampled("pc", "q35"), "The machine type.")),
			chosen(dialect.String("uuid", "OS.UUID").Of(object.Word.Sampled("5b1d1f0e-7d1a-4c0b-8f6e-000000000001", "5b1d1f0e-7d1a-4c0b-8f6e-000000000002"),
				"The UUID that the guest sees.")).Computed().IfOmitted(model.WhateverIsThere),
			dialect.String("kernel", "OS.KERNEL").Of(object.Text, "The path of a kernel on the host."),
			dialect.String("kernel_ds", "OS.KERNEL_DS").Of(object.Text, "A kernel image, as $FILE[IMAGE_ID=n]."),
			dialect.String("initrd", "OS.INITRD").Of(object.Text, "The path of an initial ramdisk on the host."),
			dialect.String("initrd_ds", "OS.INITRD_DS").Of(object.Text, "A ramdisk image, as $FILE[IMAGE_ID=n]."),
			dialect.String("root", "OS.ROOT").Of(object.Text, "The root device for the kernel."),
			dialect.String("kernel_cmd", "OS.KERNEL_CMD").Of(object.Text, "The kernel's command line."),
			dialect.String("bootloader", "OS.BOOTLOADER").Of(object.Text, "The path of a boot loader."),
			dialect.String("sd_disk_bus", "OS.SD_DISK_BUS").Of(object.Text, "The bus of disks with the prefix sd: scsi or sata."),
			dialect.String("firmware", "OS.FIRMWARE").Of(object.Text.Sampled("/usr/share/OVMF/OVMF_CODE.fd", "BIOS"), "BIOS, or the path of a UEFI firmware."),
			object.Flag("firmware_secure", "OS.FIRMWARE_SECURE", "Turn on secure boot."),
		),
		dialect.Group("raw", "Text that is passed to the hypervisor as it is.",
			dialect.String("type", "RAW.TYPE").Of(object.Word.Sampled("kvm", "lxc"), "The hypervisor, such as kvm.").Required(),
			dialect.String("data", "RAW.DATA").Of(object.Text.Sampled("<title>one</title>", "<title>two</title>"), "The text.").Required(),
		),
		dialect.Group("vmgroup", "The VM group whose placement rules apply.",
			dialect.Number("vmgroup_id", groupID).Of(object.ID, "The id of the group.").Required(),
			dialect.String("role", groupRole).Of(object.Text.Sampled("one", "two"), "The role in it.").Required(),
		),
	}
}

// reviewKeymap has the default keymap come and go with the console. Alone it would make one that has no protocol.
func reviewKeymap(p *converge.Plan) {
	console, changes := p.Steps.Find("GRAPHICS.TYPE")
	step, planned := p.Steps.Find(keymap)
	switch has := p.Observed.Get(keymap); {
	case step.Unknown, p.Intent.Get(keymap) != "":
	case console.Unknown, p.After("GRAPHICS.TYPE") != "":
		if changes && console.From == "" && has == "" && !planned && !p.Cloned {
			p.Steps.Add(converge.Step{Address: keymap, To: defaultKeymap, Path: console.Path})
		}
	case has == "":
		p.Steps.Drop(keymap)
	case changes:
		p.Steps.Add(converge.Step{Address: keymap, From: has, Path: console.Path})
	}
}

var consolePassword = object.Secret.Sampled("first", "second").SameIn(func(want, have string, context model.Object) bool {
	limit, cut := map[string]int{"vnc": 8, "spice": 59}[strings.ToLower(context.Get("GRAPHICS.TYPE"))]
	return secret.Matches(have, want) || cut && len(want) > limit && secret.Matches(have, want[:limit])
})

func checkHardware(d *converge.Desired) diag.List {
	problems := slices.Concat(
		object.Exclusive(d, object.ConsolePassword, "GRAPHICS.RANDOM_PASSWD"),
		object.Exclusive(d, "OS.KERNEL", "OS.KERNEL_DS"), object.Exclusive(d, "OS.INITRD", "OS.INITRD_DS"),
	)
	for _, slot := range disks.slots(d.Object()) {
		problems = append(problems, object.Exclusive(d, slot.At("IMAGE_ID"), slot.At("TYPE"))...)
	}
	for _, slot := range nics.slots(d.Object()) {
		problems = append(problems, object.Exclusive(d, slot.At("NETWORK_ID"), slot.At("NETWORK_MODE"))...)
	}
	return problems
}
