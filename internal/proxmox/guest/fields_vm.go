package guest

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
)

const defaultHotplug = "network,disk,usb"

func vmFields() fields {
	text := func(address model.Address, doc string) *dialect.Attr { return atRestart(address, model.Text, "", doc) }
	return fields{
		live("name", dnsName, "", "The VM's name."),
		atRestart("acpi", flag, "1", "Whether the VM has ACPI."),
		atRestart("args", model.Trimmed, "", "Further arguments for QEMU. Only root@pam may set them."),
		atRestart("bios", model.OneOf("seabios", "ovmf"), "seabios", "The firmware."),
		atRestart("kvm", flag, "1", "Whether to use hardware virtualisation."),
		atRestart("tablet", flag, "1", "Whether the VM has a USB tablet as its pointer."),
		atRestart("hotplug", hotplug, defaultHotplug, "The kinds of device that can change while the VM runs: a list of network, disk, usb, memory, cpu and cloudinit, or 0 for none."),
		atRestart("keyboard", model.OneOf(strings.Fields("de de-ch da en-gb en-us es fi fr fr-be fr-ca fr-ch hu is it ja lt mk nl no pl pt pt-br sv sl tr")...), "", "The keyboard layout of the VNC console."),
		atRestart("ostype", model.OneOf(strings.Fields("l26 l24 win11 win10 win8 win7 wvista w2k8 w2k3 w2k wxp solaris other")...), "other", "The operating system to tune the hardware for."),
		atRestart("scsihw", model.OneOf(strings.Fields("virtio-scsi-single pvscsi virtio-scsi-pci lsi lsi53c810 megasas")...), "lsi", "The SCSI controller."),

		inRole("clone.snapshot", model.CreateOnly, snapshotName, "The snapshot to copy, in place of the source as it is now."),
		inRole("clone.format", model.CreateOnly, imageFormat, "The image format for the disks of a full copy, where the storage has it."),
		inRole("clone.bwlimit", model.ApplyOption, amount, "The most KiB a second that copying may take."),

		atRestart("boot.order", bootOrder, "", "The devices to boot from, in order.").ServerChosen(),
		atRestart("bootdisk", bootDisk, "", "The disk to boot from, in the old form of the boot order.").ServerChosen(),
		atRestart("boot.legacy", model.Matching(`[acdn]{1,4}`, "up to four of the letters a, c, d and n"), "",
			"The kinds of device to boot from, in the old form of the boot order.").ServerChosen(),

		atRestart("machine.type", machineType, "", "The machine type, such as pc or q35.").With(dependsOn("ostype")),
		atRestart("machine.viommu", model.OneOf("virtio", "intel"), "", "The kind of virtual IOMMU."),

		atRestart("arch", blankMeans("x86_64", model.OneOf("aarch64", "x86_64")), "", "The CPU architecture. Only root@pam may set it."),
		atRestart("affinity", ranges(",", "0-1", "2"), "", "The host cores that the VM may run on, such as 0-3,8. Only root@pam may set them."),
		atRestart("cores", count, "1", "Cores in each socket."),
		atRestart("sockets", count, "1", "CPU sockets."),
		atRestart("vcpus", count.Sampled("1"), "", "The cores that are plugged in, if not all."),
		atRestart("numa", flag, "0", "Whether the VM sees NUMA nodes."),
		live("cpulimit", model.Decimal(0, 128), "0", "The most CPU time that the VM gets, in cores. 0 is no limit."),

		atRestart("cpu.cputype", model.Matching(`[\w.+-]+`, "a CPU model", "host", "x86-64-v2-AES"), "kvm64", "The CPU model."),
		atRestart("cpu.flags", model.SetOf(model.Matching(`[+-][\w.-]+`, "a flag that starts with + or -"), ";", "+pcid;+aes", "-aes"), "", "CPU flags to switch on (+) or off (-)."),

		atRestart("memory", model.Whole(16, model.Unbounded).Sampled("1024", "2048"), "512", "Memory in MiB."),
		atRestart("balloon", amount.Sampled("128", "256"), "", "The MiB that ballooning may shrink memory to. 0 removes the balloon device.").
			Where(func(f *model.Field) { f.DefaultFrom = "memory" }),
		live("shares", model.Whole(0, 50000), "1000", "The VM's weight when ballooning shares out the node's memory. 0 leaves it out of that."),
		atRestart("hugepages", model.OneOf("2", "1024", "any"), "", "The size of huge pages in MiB. Only root@pam may set it."),
		atRestart("keephugepages", flag, "0", "Whether huge pages stay reserved while the VM is off."),
		atRestart("ivshmem.size", count, "", "MiB of memory shared with the host."),

		atRestart("agent.enabled", flag, "0", "Whether the VM has a channel for the QEMU guest agent, which reports its addresses."),
		atRestart("agent.fstrim_cloned_disks", flag, "0", "Whether to trim the disks after a move or a migration."),
		atRestart("agent.type", model.OneOf("isa", "virtio"), "virtio", "The agent's channel."),

		atRestart("vga.type", model.OneOf(strings.Fields("qxl cirrus std qxl2 qxl3 qxl4 none serial0 serial1 serial2 serial3 virtio virtio-gl vmware")...),
			"std", "The display."),
		atRestart("vga.memory", model.Whole(4, 512), "16", "The display's memory in MiB."),
		atRestart("vga.clipboard", model.OneOf("vnc"), "", "The clipboard to share."),

		atRestart("smbios1.uuid", uuidKind, "", "The VM's UUID.").ServerChosen(),
		text("smbios1.family", "The product family that the VM sees."),
		text("smbios1.manufacturer", "The manufacturer that the VM sees."),
		text("smbios1.product", "The product name that the VM sees."),
		text("smbios1.serial", "The serial number that the VM sees."),
		text("smbios1.sku", "The SKU that the VM sees."),
		text("smbios1.version", "The product version that the VM sees."),
	}
}

var snapshotName = model.Matching(`[a-zA-Z][\w-]+`, "a snapshot's name", "one", "two")

var hotplug = func() model.Kind {
	features := model.SetOf(model.OneOf("network", "disk", "usb", "memory", "cpu", "cloudinit"), ",", "disk,network", "0")
	kind := features
	kind.Parse = func(text string) (string, error) {
		if value, isShort := map[string]string{"0": "0", "1": defaultHotplug}[strings.TrimSpace(text)]; isShort {
			return value, nil
		}
		return features.Parse(text)
	}
	return kind
}()

// bootOrder ignores devices that the VM lacks: the server takes them out of the order, and refuses to put them in.
var bootOrder = model.ListOf(model.Matching(`(ide|sata|scsi|virtio|net|hostpci|usb)\d+`, "a device such as scsi0 or net0"), ";").
	SameIn(func(want, have string, context model.Object) bool {
		return bootable(want, context) == bootable(have, context)
	})

// bootDisk means nothing beside a boot order, and the server deletes it when it gets one.
var bootDisk = model.Matching(`(ide|sata|scsi|virtio)\d+`, "a disk's slot").
	SameIn(func(_, _ string, vm model.Object) bool {
		return vm.Get("boot.order") != "" && vm.Get("boot.legacy") == ""
	})

func bootable(order string, vm model.Object) string {
	return model.Join(slices.DeleteFunc(keysIn(order), func(slot model.Key) bool { return vm.Devices[slot] == "" }), ";")
}

var pinnedMachine = regexp.MustCompile(`^(?:pc-(q35)|(pc)(?:-i440fx)?|(virt))-\d`)

// machineType accepts the version that the server pins a Windows VM to.
var machineType = model.Matching(`(pc|q35|virt)(-[\w.+-]+)?`, "a machine type such as pc, q35 or pc-q35-9.2", "q35", "pc-q35-9.2").
	SameIn(func(want, have string, context model.Object) bool {
		if pin := pinnedMachine.FindStringSubmatch(have); pin != nil && strings.HasPrefix(context.Get("ostype"), "w") {
			have = strings.Join(pin[1:], "")
		}
		return cmp.Or(want, "pc") == cmp.Or(have, "pc")
	})

var uuidKind = model.Matching(`(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`, "a UUID",
	"00000000-0000-4000-8000-000000000001", "00000000-0000-4000-8000-000000000002").After(strings.ToLower)

func cloudInitFields() fields {
	snippet := func(address model.Address, what string) *dialect.Attr {
		return atRestart(address, volumeID, "", "The volume id of a snippet that replaces the generated "+what+".")
	}
	return fields{
		resolverFields(), dialect.Options("ipconfig#", addressFields(model.Restart, "dhcp", "manual")),
		atRestart("ciuser", model.Trimmed, "", "The user that cloud-init sets up."),
		atRestart("cipassword", password, "", "That user's password, or its hash.").Secret(),
		inRole("cipassword-version", model.StateOnly, amount, "Change it to send the write-only password again. Without it that password is compared with the server's hash."),
		atRestart("sshkeys", sshKeys, "", "That user's public SSH keys."),
		atRestart("citype", model.OneOf("nocloud", "configdrive2", "opennebula"), "", "The format of the cloud-init drive. The default follows the operating system."),
		atRestart("ciupgrade", flag, "1", "Whether cloud-init upgrades packages on the first boot."),

		snippet("cicustom.meta", "meta data"), snippet("cicustom.network", "network data"),
		snippet("cicustom.user", "user data"), snippet("cicustom.vendor", "vendor data"),
	}
}
