package guest

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"fixpoint/internal/converge"
)

const defaultHotplug = "network,disk,usb"

func vmFields() fields {
	text := func(doc string) *converge.Field { return cold(converge.Text, "", doc) }
	return fields{
		"name":     live(dnsName, "", "The VM's name."),
		"acpi":     cold(flag, "1", "Whether the VM has ACPI."),
		"args":     cold(converge.Trimmed, "", "Further arguments for QEMU. Only root@pam may set them."),
		"bios":     cold(converge.OneOf("seabios", "ovmf"), "seabios", "The firmware."),
		"kvm":      cold(flag, "1", "Whether to use hardware virtualisation."),
		"tablet":   cold(flag, "1", "Whether the VM has a USB tablet as its pointer."),
		"hotplug":  cold(hotplug, defaultHotplug, "The kinds of device that can change while the VM runs: a list of network, disk, usb, memory, cpu and cloudinit, or 0 for none."),
		"keyboard": cold(converge.OneOf(strings.Fields("de de-ch da en-gb en-us es fi fr fr-be fr-ca fr-ch hu is it ja lt mk nl no pl pt pt-br sv sl tr")...), "", "The keyboard layout of the VNC console."),
		"ostype":   cold(converge.OneOf(strings.Fields("l26 l24 win11 win10 win8 win7 wvista w2k8 w2k3 w2k wxp solaris other")...), "other", "The operating system to tune the hardware for."),
		"scsihw":   cold(converge.OneOf(strings.Fields("virtio-scsi-single pvscsi virtio-scsi-pci lsi lsi53c810 megasas")...), "lsi", "The SCSI controller."),

		"boot.order": chosen(cold(bootOrder, "", "The devices to boot from, in order.")),
		"bootdisk":   chosen(cold(bootDisk, "", "The disk to boot from, in the old form of the boot order.")),
		"boot.legacy": chosen(cold(converge.Matching(`[acdn]{1,4}`, "up to four of the letters a, c, d and n"), "",
			"The kinds of device to boot from, in the old form of the boot order.")),

		"machine.type":   {Kind: machineType, Change: converge.Restart, Needs: []string{"ostype"}, Doc: "The machine type, such as pc or q35."},
		"machine.viommu": cold(converge.OneOf("virtio", "intel"), "", "The kind of virtual IOMMU."),

		"arch":     cold(blankMeans("x86_64", converge.OneOf("aarch64", "x86_64")), "", "The CPU architecture. Only root@pam may set it."),
		"affinity": cold(ranges(",", "0-1", "2"), "", "The host cores that the VM may run on, such as 0-3,8. Only root@pam may set them."),
		"cores":    cold(count, "1", "Cores in each socket."),
		"sockets":  cold(count, "1", "CPU sockets."),
		"vcpus":    cold(count.Sampled("1"), "", "The cores that are plugged in, if not all."),
		"numa":     cold(flag, "0", "Whether the VM sees NUMA nodes."),
		"cpulimit": live(converge.Decimal(0, 128), "0", "The most CPU time that the VM gets, in cores. 0 is no limit."),

		"cpu.cputype": cold(converge.Matching(`[\w.+-]+`, "a CPU model", "host", "x86-64-v2-AES"), "kvm64", "The CPU model."),
		"cpu.flags":   cold(converge.SetOf(converge.Matching(`[+-][\w.-]+`, "a flag that starts with + or -"), ";", "+pcid;+aes", "-aes"), "", "CPU flags to switch on (+) or off (-)."),

		"memory":        cold(converge.Whole(16, converge.Unbounded).Sampled("1024", "2048"), "512", "Memory in MiB."),
		"balloon":       {Kind: amount.Sampled("128", "256"), Change: converge.Restart, DefaultFrom: "memory", Doc: "The MiB that ballooning may shrink memory to. 0 removes the balloon device."},
		"hugepages":     cold(converge.OneOf("2", "1024", "any"), "", "The size of huge pages in MiB. Only root@pam may set it."),
		"keephugepages": cold(flag, "0", "Whether huge pages stay reserved while the VM is off."),
		"ivshmem.size":  cold(count, "", "MiB of memory shared with the host."),

		"agent.enabled":             cold(flag, "0", "Whether the VM has a channel for the QEMU guest agent, which reports its addresses."),
		"agent.fstrim_cloned_disks": cold(flag, "0", "Whether to trim the disks after a move or a migration."),
		"agent.type":                cold(converge.OneOf("isa", "virtio"), "virtio", "The agent's channel."),

		"vga.type": cold(converge.OneOf(strings.Fields("qxl cirrus std qxl2 qxl3 qxl4 none serial0 serial1 serial2 serial3 virtio virtio-gl vmware")...),
			"std", "The display."),
		"vga.memory":    cold(converge.Whole(4, 512), "16", "The display's memory in MiB."),
		"vga.clipboard": cold(converge.OneOf("vnc"), "", "The clipboard to share."),

		"smbios1.uuid":         chosen(cold(uuidKind, "", "The VM's UUID.")),
		"smbios1.family":       text("The product family that the VM sees."),
		"smbios1.manufacturer": text("The manufacturer that the VM sees."),
		"smbios1.product":      text("The product name that the VM sees."),
		"smbios1.serial":       text("The serial number that the VM sees."),
		"smbios1.sku":          text("The SKU that the VM sees."),
		"smbios1.version":      text("The product version that the VM sees."),
	}
}

var hotplug = func() converge.Kind {
	kind := converge.SetOf(converge.OneOf("network", "disk", "usb", "memory", "cpu", "cloudinit"), ",", "disk,network", "0")
	features := kind.Parse
	kind.Parse = func(text string) (string, error) {
		switch strings.TrimSpace(text) {
		case "0":
			return "0", nil
		case "1":
			return defaultHotplug, nil
		}
		return features(text)
	}
	return kind
}()

// bootOrder ignores devices that the VM lacks: the server takes them out of the order, and refuses to put them in.
var bootOrder = func() converge.Kind {
	kind := converge.ListOf(converge.Matching(`(ide|sata|scsi|virtio|net|hostpci|usb)\d+`, "a device such as scsi0 or net0"), ";")
	kind.Same = func(want, have string, context converge.Settings) bool {
		return bootable(want, context) == bootable(have, context)
	}
	return kind
}()

// bootDisk means nothing beside a boot order, and the server deletes it when it gets one.
var bootDisk = func() converge.Kind {
	kind := converge.Matching(`(ide|sata|scsi|virtio)\d+`, "a disk's slot")
	kind.Same = func(_, _ string, vm converge.Settings) bool { return vm["boot.order"] != "" && vm["boot.legacy"] == "" }
	return kind
}()

func bootable(order string, vm converge.Settings) string {
	return strings.Join(slices.DeleteFunc(converge.Words(order), func(slot string) bool { return vm[slot] == "" }), ";")
}

var pinnedMachine = regexp.MustCompile(`^(?:pc-(q35)|(pc)(?:-i440fx)?|(virt))-\d`)

// machineType accepts the version that the server pins a Windows VM to.
var machineType = func() converge.Kind {
	kind := converge.Matching(`(pc|q35|virt)(-[\w.+-]+)?`, "a machine type such as pc, q35 or pc-q35-9.2", "q35", "pc-q35-9.2")
	kind.Same = func(want, have string, context converge.Settings) bool {
		if pin := pinnedMachine.FindStringSubmatch(have); pin != nil && strings.HasPrefix(context["ostype"], "w") {
			have = strings.Join(pin[1:], "")
		}
		return cmp.Or(want, "pc") == cmp.Or(have, "pc")
	}
	return kind
}()

var uuidForm = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

var uuidKind = converge.Kind{
	Parse: func(text string) (string, error) {
		if text = strings.ToLower(strings.TrimSpace(text)); !uuidForm.MatchString(text) {
			return "", errors.New("must be a UUID")
		}
		return text, nil
	},
	Samples: []string{"00000000-0000-4000-8000-000000000001", "00000000-0000-4000-8000-000000000002"},
}

func cloudInitFields() fields {
	snippet := func(what string) *converge.Field {
		return cold(volumeID, "", "The volume id of a snippet that replaces the generated "+what+".")
	}
	return merged(resolverFields(), prefixed("ipconfig#", addressFields(converge.Restart, "dhcp", "manual")), fields{
		"ciuser":             cold(converge.Trimmed, "", "The user that cloud-init sets up."),
		"cipassword":         {Kind: password, Change: converge.Restart, Secret: true, Doc: "That user's password, or its hash."},
		"cipassword-version": inRole(converge.Stored, amount, "Change it to send the write-only password again. Without it that password is compared with the server's hash."),
		"sshkeys":            cold(sshKeys, "", "That user's public SSH keys."),
		"citype":             cold(converge.OneOf("nocloud", "configdrive2", "opennebula"), "", "The format of the cloud-init drive. The default follows the operating system."),
		"ciupgrade":          cold(flag, "1", "Whether cloud-init upgrades packages on the first boot."),

		"cicustom.meta": snippet("meta data"), "cicustom.network": snippet("network data"),
		"cicustom.user": snippet("user data"), "cicustom.vendor": snippet("vendor data"),
	})
}
