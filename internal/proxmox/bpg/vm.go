package bpg

import (
	"errors"
	"strings"

	"github.com/zclconf/go-cty/cty"

	c "fixpoint/internal/converge"
	"fixpoint/internal/proxmox/guest"
)

func vmDialect() *c.Dialect {
	return &c.Dialect{
		Model: guest.VM.Model, Doc: "A virtual machine or a VM template.", ParseID: guest.ParseID, ImportIDs: guestImportIDs,
		Root: c.Body(
			guestMembers(), vmSteering(), vmOutputs(), vmHardware(), vmDrives(), vmDevices(), cloudInitBlock(),
			cloneBlock(c.Number("retries", "clone.retries").Default("1")),
			c.String("name", "name").HiddenOnCopy(),
			c.Bool("on_boot", "onboot").Default("1"),
		),
	}
}

func vmSteering() c.Members {
	return c.Members{
		c.Inert("migrate", cty.Bool, "A change of node_name always migrates the VM, and never replaces it."),
		c.Bool("reboot", "restart.after-create"),
		c.Bool("reboot_after_update", "restart.allowed").Default("1"),
		c.Bool("stop_on_destroy", "destroy.stop").Default("0"),
		c.Bool("purge_on_destroy", "destroy.purge").Default("1"),
		c.Bool("delete_unreferenced_disks_on_destroy", "destroy.unreferenced").Default("1"),
		c.Number("timeout_migrate", "timeout.migrate").Default("1800"),
		c.Number("timeout_move_disk", "timeout.move").Default("1800").Deprecated(),
		c.Number("timeout_reboot", "timeout.restart").Default("1800"),
		c.Number("timeout_shutdown_vm", "timeout.shutdown").Default("1800"),
		c.Number("timeout_start_vm", "timeout.start").Default("1800"),
		c.Number("timeout_stop_vm", "timeout.stop").Default("300"),
	}
}

func vmOutputs() c.Members {
	addresses := func(name, version string, of func(guest.Interface) []string) *c.Attr {
		return reported(name, cty.List(cty.List(cty.String)), func(interfaces []guest.Interface) cty.Value {
			var lists []cty.Value
			for _, i := range interfaces {
				lists = append(lists, c.StringList(of(i)))
			}
			if lists == nil {
				return cty.NilVal
			}
			return cty.ListVal(lists)
		}).Doc("The " + version + " addresses of each interface that the agent reports.")
	}
	return c.Members{
		addresses("ipv4_addresses", "IPv4", func(i guest.Interface) []string { return i.IPv4 }),
		addresses("ipv6_addresses", "IPv6", func(i guest.Interface) []string { return i.IPv6 }),
		reported("network_interface_names", cty.List(cty.String), func(interfaces []guest.Interface) cty.Value {
			var names []string
			for _, i := range interfaces {
				names = append(names, i.Name)
			}
			return c.StringList(names)
		}).Doc("The name of each interface that the agent reports."),
		c.Derived("mac_addresses", cty.List(cty.String), guest.FactMACs, func(macs string) cty.Value { return c.StringList(c.Words(macs)) }).OptionalOutput().
			Doc("The MAC address of each interface that the agent reports, or else of each network device. Setting it has no effect: use network_device.mac_address."),
	}
}

func vmHardware() c.Members {
	return c.Members{
		c.Bool("acpi", "acpi").HiddenOnCopy(),
		c.String("bios", "bios").HiddenOnCopy(),
		c.Strings("boot_order", "boot.order", ";").Computed(),
		c.String("hotplug", "hotplug").Computed().Adoptable(),
		c.String("keyboard_layout", "keyboard").Default("en-us").HiddenOnCopy(),
		c.String("kvm_arguments", "args").HiddenOnCopy(),
		machine().HiddenOnCopy(),
		c.String("scsi_hardware", "scsihw").Default("virtio-scsi-pci").HiddenOnCopy(),
		c.Bool("tablet_device", "tablet").HiddenOnCopy(),
		c.Group("operating_system", "The operating system.", c.String("type", "ostype")),
		c.Group("cpu", "The processors.",
			c.String("affinity", "affinity"),
			c.String("architecture", "arch"),
			c.Number("cores", "cores"),
			c.Strings("flags", "cpu.flags", ";"),
			c.Number("hotplugged", "vcpus").Unset(0),
			c.Number("limit", "cpulimit"),
			c.Bool("numa", "numa"),
			c.Number("sockets", "sockets"),
			c.String("type", "cpu.cputype").Default("qemu64"),
			cpuUnits(),
		),
		c.Group("memory", "The memory.",
			c.Number("dedicated", "memory"),
			c.Number("floating", "balloon").Default("0"),
			c.Number("shared", "ivshmem.size").Unset(0),
			c.String("hugepages", "hugepages"),
			c.Bool("keep_hugepages", "keephugepages"),
		),
		c.Group("vga", "The display.",
			c.String("type", "vga.type").Adoptable(),
			c.Number("memory", "vga.memory").Adoptable(),
			c.String("clipboard", "vga.clipboard").Adoptable(),
		),
		c.Group("agent", "The QEMU guest agent.",
			c.Bool("enabled", "agent.enabled"),
			c.Bool("trim", "agent.fstrim_cloned_disks"),
			c.String("type", "agent.type"),
			c.String("timeout", "wait.timeout").Default("15m"),
			c.Group("wait_for_ip", "Which addresses an apply waits for after it starts the VM.",
				c.Bool("ipv4", "wait.ipv4"), c.Bool("ipv6", "wait.ipv6"), c.Bool("disabled", "wait.disabled")),
		),
		c.Group("smbios", "What the VM's firmware says about the machine.",
			c.String("family", "smbios1.family"),
			c.String("manufacturer", "smbios1.manufacturer"),
			c.String("product", "smbios1.product"),
			c.String("serial", "smbios1.serial"),
			c.String("sku", "smbios1.sku"),
			c.String("uuid", "smbios1.uuid").Computed(),
			c.String("version", "smbios1.version"),
		),
	}
}

// cpuUnits tolerates the 1024 that older releases of bpg sent when it was omitted.
func cpuUnits() *c.Attr {
	return c.Number("units", "cpuunits").Computed().Unset(0).Tolerate("1024").Adoptable()
}

func machine() *c.Attr {
	return c.Bound("machine", cty.String, c.Binding{
		Addresses: []string{"machine.type", "machine.viommu"},
		Decode: func(value cty.Value) ([]string, error) {
			texts := make([]string, 2)
			for _, part := range strings.Split(value.AsString(), ",") {
				switch name, option, named := strings.Cut(strings.TrimSpace(part), "="); {
				case !named && name != "":
					texts[0] = name
				case name == "type":
					texts[0] = option
				case name == "viommu":
					texts[1] = option
				case named:
					return nil, errors.New("takes a machine type, and after a comma viommu=intel or viommu=virtio")
				}
			}
			return texts, nil
		},
		Encode: func(values []string) cty.Value {
			if values[1] == "" {
				return cty.StringVal(values[0])
			}
			return cty.StringVal(strings.TrimPrefix(values[0]+",viommu="+values[1], ","))
		},
	}).Doc("The machine type, such as pc or q35, optionally followed by ,viommu=intel or ,viommu=virtio.")
}

func cloudInitBlock() *c.Block {
	snippet := func(name, option string) *c.Attr { return c.String(name, "cicustom."+option).Computed().Adoptable() }
	return c.Block{Name: "initialization", Doc: "The cloud-init drive and what it holds.", Max: 1, Slots: c.At(guest.CloudInitDrive), Class: guest.CloudInit}.With(
		c.String("datastore_id", "%.storage").Default(defaultStorage),
		c.String("file_format", "%.format").Computed(),
		c.String("interface", "%.slot"),
		c.String("type", "citype").Computed().Adoptable(),
		c.Bool("upgrade", "ciupgrade").Computed().Adoptable(),
		snippet("meta_data_file_id", "meta"), snippet("network_data_file_id", "network"),
		snippet("user_data_file_id", "user"), snippet("vendor_data_file_id", "vendor"),
		c.Group("dns", "Name resolution.", c.String("domain", "searchdomain"), c.Strings("servers", "nameserver", " ")),
		c.Group("user_account", "The first user.",
			c.String("username", "ciuser"),
			passwordMembers("cipassword"),
			c.Strings("keys", "sshkeys", "\n"),
		),
		c.Block{Name: "ip_config", Doc: "The addresses of the network device at the same position.", Max: 32, Slots: c.Positional("ipconfig", 32)}.With(addressBlocks()),
	)
}
