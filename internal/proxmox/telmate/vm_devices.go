package telmate

import (
	"strings"

	"github.com/zclconf/go-cty/cty"

	c "fixpoint/internal/converge"
	"fixpoint/internal/proxmox/guest"
)

func vmDevices() c.Members {
	return c.Members{
		c.Block{Name: "network", Doc: "A network card.", Max: 32, Class: guest.NIC, Slots: numbered("id", cty.Number, "net", 32)}.With(
			slotNumber(),
			c.String("model", "%.model").Required(),
			// Telmate 3.0 sends its default as the name of a bridge.
			c.String("bridge", "%.bridge").Tolerate("nat").Doc("The bridge or VNet that it is plugged into. Without one, QEMU does NAT."),
			c.Bool("firewall", "%.firewall"),
			c.Bool("link_down", "%.link_down"),
			c.String("macaddr", "%.macaddr").Computed(),
			c.Number("mtu", "%.mtu").Unset(0),
			unownedIn29(c.Number("queues", "%.queues")),
			unownedIn29(c.Number("rate", "%.rate")).Unset(0),
			c.Number("tag", "%.tag").Unset(0).Doc("Its VLAN. 0 and -1 are none."),
		),
		c.Block{Name: "serial", Doc: "A serial port.", Shape: c.BlockSet, Class: guest.Serial, Slots: numbered("id", cty.Number, "serial", 4)}.With(
			c.SlotName("id", cty.Number).Required().Doc("The number of its slot."),
			c.String("type", "%.device").Default("socket"),
		),
		c.Block{Name: "rng", Doc: "A random number generator.", Max: 1, Class: guest.RNG, Slots: c.At("rng0")}.With(
			c.String("source", "%.source").Default("/dev/urandom"),
			c.Number("limit", "%.max_bytes"),
			c.Number("period", "%.period").Unset(0),
		),
		pciBlocks(), usbBlocks(),
	}
}

func slotNumber() *c.Attr {
	return c.SlotName("id", cty.Number).Doc("The number of its slot. The default is the block's position.")
}

func isMapped(slot string, s c.Settings) bool { return s[slot+".mapping"] != "" }

func pciBlocks() c.Members {
	options := c.Members{
		c.String("device_id", "%.device-id"),
		c.String("vendor_id", "%.vendor-id"),
		c.String("sub_device_id", "%.sub-device-id"),
		c.String("sub_vendor_id", "%.sub-vendor-id"),
		c.String("mdev", "%.mdev"),
		c.Bool("pcie", "%.pcie"),
		c.Bool("primary_gpu", "%.x-vga"),
		c.Bool("rombar", "%.rombar"),
	}
	noMapping := c.Settings{"%.mapping": ""}
	return c.Members{
		c.Block{
			Name: "hostpci", Doc: "An older form of pci. The first is hostpci0.", Max: 16, Deprecated: true, Alternate: true,
			Class: guest.PCI, Slots: c.Positional("hostpci", 16), Fits: not(isMapped), Implies: noMapping,
		}.With(
			c.String("host", "%.host").Required().Gate(),
			c.Number("pcie", "%.pcie"),
			c.Number("rombar", "%.rombar").Tolerate("0"),
		),
		c.Block{Name: "pci", Doc: "A PCI device of the host.", Max: 16, Alternate: true, Class: guest.PCI, Slots: numbered("id", cty.Number, "hostpci", 16)}.With(
			c.SlotName("id", cty.Number).Required().Doc("The number of its slot."),
			c.String("raw_id", "%.host"), c.String("mapping_id", "%.mapping"), options,
		),
		c.Group("pcis", "PCI devices of the host, by slot.", perSlot("pci", "hostpci", 15, allAt(
			c.Block{Name: "raw", Doc: "A device by its address.", Class: guest.PCI, Fits: not(isMapped), Implies: noMapping}.With(
				c.String("raw_id", "%.host").Required(), options),
			c.Block{Name: "mapping", Doc: "A device from a resource mapping.", Class: guest.PCI, Fits: isMapped, Implies: c.Settings{"%.host": ""}}.With(
				c.String("mapping_id", "%.mapping").Required(), options),
		))),
	}
}

const spice = "spice"

func usbBlocks() c.Members {
	isDevice := func(host string) bool { return strings.Contains(host, ":") }
	isPort := func(host string) bool { return strings.Contains(host, "-") }
	device := func() *c.Attr {
		return only("device_id", "%.host", isDevice).Doc("The host's device as VENDOR:PRODUCT.")
	}
	port := func() *c.Attr { return only("port_id", "%.host", isPort).Doc("The host's port as BUS-PORT.") }
	usb3 := c.Bool("usb3", "%.usb3")
	byHost := func(name, doc, implied string, is func(string) bool, members ...c.Member) *c.Block {
		block := c.Block{Name: name, Doc: doc, Class: guest.USB, Implies: c.Settings{"%.mapping": ""}}
		if block.Fits = func(slot string, s c.Settings) bool { return is(s[slot+".host"]) }; implied != "" {
			block.Implies["%.host"] = implied
		}
		return block.With(usb3, c.Members(members))
	}
	return c.Members{
		c.Block{
			Name: "usb", Doc: "A USB device of the host. Without a device, port or mapping it is a SPICE port.", Max: 5, Alternate: true,
			Class: guest.USB, Slots: numbered("id", cty.Number, "usb", 5),
		}.With(
			slotNumber(), c.String("host", "%.host").Alias().Deprecated(), device(), port(), c.String("mapping_id", "%.mapping"), usb3,
		),
		c.Group("usbs", "USB devices of the host, by slot.", perSlot("usb", "usb", 5, allAt(
			byHost("device", "A device, wherever it is plugged in.", "", isDevice, device().Required()),
			byHost("port", "Whatever is plugged into a port.", "", isPort, port().Required()),
			byHost(spice, "A port for the SPICE client's devices.", spice, func(host string) bool { return strings.EqualFold(host, spice) }),
			c.Block{Name: "mapping", Doc: "A device from a resource mapping.", Class: guest.USB, Fits: isMapped, Implies: c.Settings{"%.host": ""}}.With(
				c.String("mapping_id", "%.mapping").Required(), usb3),
		))),
	}
}
