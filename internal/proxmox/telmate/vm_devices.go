package telmate

import (
	"strings"

	"github.com/zclconf/go-cty/cty"

	d "fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/guest"
)

func vmDevices() d.Members {
	return d.Members{
		d.Block{Name: "network", Doc: "A network card.", Max: 32, Class: guest.NIC, Slots: numbered("id", cty.Number, "net", 32)}.With(
			slotNumber(),
			d.String("model", "%.model").Required(),
			// Telmate 3.0 sends its default as the name of a bridge.
			d.String("bridge", "%.bridge").AlsoDefault("nat").Doc("The bridge or VNet that it is plugged into. Without one, QEMU does NAT."),
			d.Bool("firewall", "%.firewall"),
			d.Bool("link_down", "%.link_down"),
			d.String("macaddr", "%.macaddr").Computed(),
			d.Number("mtu", "%.mtu").Unset(0),
			keptIn29(d.Number("queues", "%.queues")),
			keptIn29(d.Number("rate", "%.rate")).Unset(0),
			d.Number("tag", "%.tag").Unset(0).Doc("Its VLAN. 0 and -1 are none."),
		),
		d.Block{Name: "serial", Doc: "A serial port.", Shape: d.BlockSet, Class: guest.Serial, Slots: numbered("id", cty.Number, "serial", 4)}.With(
			d.SlotName("id", cty.Number).Required().Doc("The number of its slot."),
			d.String("type", "%.device").Default("socket"),
		),
		d.Block{Name: "rng", Doc: "A random number generator.", Max: 1, Class: guest.RNG, Slots: d.At("rng0")}.With(
			d.String("source", "%.source").Default("/dev/urandom"),
			d.Number("limit", "%.max_bytes"),
			d.Number("period", "%.period").Unset(0),
		),
		pciBlocks(), usbBlocks(),
	}
}

func slotNumber() *d.Attr {
	return d.SlotName("id", cty.Number).Doc("The number of its slot. The default is the block's position.")
}

func isMapped(slot model.Key, s model.Object) bool { return s.Get(slot.At("mapping")) != "" }

func pciBlocks() d.Members {
	options := d.Members{
		d.String("device_id", "%.device-id"),
		d.String("vendor_id", "%.vendor-id"),
		d.String("sub_device_id", "%.sub-device-id"),
		d.String("sub_vendor_id", "%.sub-vendor-id"),
		d.String("mdev", "%.mdev"),
		d.Bool("pcie", "%.pcie"),
		d.Bool("primary_gpu", "%.x-vga"),
		d.Bool("rombar", "%.rombar"),
	}
	noMapping := model.Settings{"%.mapping": ""}
	return d.Members{
		d.Block{
			Name: "hostpci", Doc: "An older form of pci. The first is hostpci0.", Max: 16, Deprecated: true, Alternate: true,
			Class: guest.PCI, Slots: d.Positional("hostpci", 16), Fits: not(isMapped), Implies: noMapping,
		}.With(
			d.String("host", "%.host").Required().EnablesDevice(),
			d.Number("pcie", "%.pcie"),
			d.Number("rombar", "%.rombar").AlsoDefault("0"),
		),
		d.Block{Name: "pci", Doc: "A PCI device of the host.", Max: 16, Alternate: true, Class: guest.PCI, Slots: numbered("id", cty.Number, "hostpci", 16)}.With(
			d.SlotName("id", cty.Number).Required().Doc("The number of its slot."),
			d.String("raw_id", "%.host"), d.String("mapping_id", "%.mapping"), options,
		),
		d.Group("pcis", "PCI devices of the host, by slot.", perSlot("pci", "hostpci", 15, allAt(
			d.Block{Name: "raw", Doc: "A device by its address.", Class: guest.PCI, Fits: not(isMapped), Implies: noMapping}.With(
				d.String("raw_id", "%.host").Required(), options),
			d.Block{Name: "mapping", Doc: "A device from a resource mapping.", Class: guest.PCI, Fits: isMapped, Implies: model.Settings{"%.host": ""}}.With(
				d.String("mapping_id", "%.mapping").Required(), options),
		))),
	}
}

const spice = "spice"

func usbBlocks() d.Members {
	isDevice := func(host string) bool { return strings.Contains(host, ":") }
	isPort := func(host string) bool { return strings.Contains(host, "-") }
	device := func() *d.Attr {
		return only("device_id", "%.host", isDevice).Doc("The host's device as VENDOR:PRODUCT.")
	}
	port := func() *d.Attr { return only("port_id", "%.host", isPort).Doc("The host's port as BUS-PORT.") }
	usb3 := d.Bool("usb3", "%.usb3")
	byHost := func(name, doc, implied string, is func(string) bool, members ...d.Member) *d.Block {
		block := d.Block{Name: name, Doc: doc, Class: guest.USB, Implies: model.Settings{"%.mapping": ""}}
		if block.Fits = func(slot model.Key, s model.Object) bool { return is(s.Get(slot.At("host"))) }; implied != "" {
			block.Implies["%.host"] = implied
		}
		return block.With(usb3, d.Members(members))
	}
	return d.Members{
		d.Block{
			Name: "usb", Doc: "A USB device of the host. Without a device, port or mapping it is a SPICE port.", Max: 5, Alternate: true,
			Class: guest.USB, Slots: numbered("id", cty.Number, "usb", 5),
		}.With(
			slotNumber(), d.String("host", "%.host").Alias().Deprecated(), device(), port(), d.String("mapping_id", "%.mapping"), usb3,
		),
		d.Group("usbs", "USB devices of the host, by slot.", perSlot("usb", "usb", 5, allAt(
			byHost("device", "A device, wherever it is plugged in.", "", isDevice, device().Required()),
			byHost("port", "Whatever is plugged into a port.", "", isPort, port().Required()),
			byHost(spice, "A port for the SPICE client's devices.", spice, func(host string) bool { return strings.EqualFold(host, spice) }),
			d.Block{Name: "mapping", Doc: "A device from a resource mapping.", Class: guest.USB, Fits: isMapped, Implies: model.Settings{"%.host": ""}}.With(
				d.String("mapping_id", "%.mapping").Required(), usb3),
		))),
	}
}
