package pvesim

import (
	"slices"
	"strings"
)

// pciDevice is an entry of a node's scan. Only a verbose one has the details.
type pciDevice struct {
	id, class, vendor, device string
	iommuGroup                int
	mediated                  bool
	details                   props
}

// pciDevices are those of every node.
var pciDevices = []pciDevice{
	{"0000:00:00.0", "0x060000", "0x8086", "0x29c0", -1, false, props{"vendor_name": "Intel Corporation", "device_name": "Simulated host bridge"}},
	{"0000:00:1f.2", "0x010601", "0x8086", "0x2922", 0, false, props{"vendor_name": "Intel Corporation", "device_name": "Simulated SATA controller"}},
	{"0000:01:00.0", "0x030000", "0x10de", "0x1eb8", 1, true, props{
		"vendor_name": "NVIDIA Corporation", "device_name": "Simulated GPU",
		"subsystem_vendor": "0x10de", "subsystem_vendor_name": "NVIDIA Corporation", "subsystem_device": "0x12a2", "subsystem_device_name": "Simulated card",
	}},
	{"0000:02:00.0", "0x020000", "0x8086", "0x1533", 2, false, props{"vendor_name": "Intel Corporation", "subsystem_vendor": "0x0000", "subsystem_device": "0x0000"}},
}

func hardwareRoutes() []route {
	return []route{{
		at: "GET /nodes/{node}/hardware/pci", params: schema{"pci-class-blacklist": text, "verbose": boolean},
		guard: perm("/", "Sys.Audit", "Sys.Modify"), handle: scanPCI,
	}}
}

func scanPCI(c *call) any {
	hidden := splitList(props{"pci-class-blacklist": "05;06;0b"}.with(c.p)["pci-class-blacklist"])
	entries := []object{}
	for _, d := range pciDevices {
		if slices.ContainsFunc(hidden, func(class string) bool { return strings.HasPrefix(d.class, "0x"+class) }) {
			continue
		}
		entry := object{"id": d.id, "class": d.class, "vendor": d.vendor, "device": d.device, "iommugroup": d.iommuGroup}
		if d.mediated {
			entry["mdev"] = 1
		}
		for key, value := range d.details {
			if c.p.intOr("verbose", 1) == 1 {
				entry[key] = value
			}
		}
		entries = append(entries, entry)
	}
	return entries
}
