package guest

import (
	"strings"

	"fixpoint/internal/converge"
)

var nicModels = strings.Fields("e1000 vmxnet3 virtio rtl8139 e1000e e1000-82540em e1000-82544gc e1000-82545em i82551 i82557b i82559er ne2k_isa ne2k_pci pcnet")

// respelled is a kind whose values go through a function once they are known to be valid.
func respelled(kind converge.Kind, respell func(string) string) converge.Kind {
	parse := kind.Parse
	kind.Parse = func(text string) (string, error) {
		parsed, err := parse(text)
		if parsed == "" {
			return "", err
		}
		return respell(parsed), err
	}
	return kind
}

var (
	hexID = respelled(converge.Matching(`(?i)(0x)?[0-9a-f]{4}`, "four hexadecimal digits", "0x10de", "0x8086"),
		func(id string) string { return "0x" + strings.TrimPrefix(strings.ToLower(id), "0x") })
	pciAddress = respelled(converge.Matching(`(?i)([0-9a-f]{4,}:)?[0-9a-f]{2}:[0-9a-f]{2}(\.[0-9a-f])?`, "a PCI address such as 0000:01:00.0"),
		func(address string) string {
			if strings.Count(address, ":") == 1 {
				address = "0000:" + address
			}
			return strings.ToLower(address)
		})
	usbAddress = respelled(converge.Matching(`(?i)(0x)?[0-9a-f]{4}:(0x)?[0-9a-f]{4}|\d+-\d+(\.\d+)*|spice`, "VENDOR:PRODUCT, BUS-PORT or spice", "046d:c52b", "1-2"),
		func(address string) string { return strings.ReplaceAll(strings.ToLower(address), "0x", "") })
)

func vmDeviceFields() fields {
	return merged(
		device("net#", merged(linkFields(), fields{
			"model":   cold(converge.OneOf(nicModels...), "", "The card that the VM sees."),
			"macaddr": chosen(cold(mac, "", "Its MAC address.")),
			"mtu":     cold(converge.Whole(1, 65520).Sampled("1400", "1"), "", "Its MTU (virtio). 1 takes the bridge's."),
			"queues":  cold(converge.Whole(0, 64), "0", "The number of packet queues (virtio)."),
		})),
		device("hostpci#", fields{
			"host":          cold(converge.ListOf(pciAddress, ";", "0000:01:00.0", "0000:02:00"), "", "The host's PCI address. Only root@pam may set it."),
			"mapping":       cold(mappingID, "", "The cluster's resource mapping to take the device from."),
			"mdev":          cold(converge.Matching(`[^/.:,\s]+`, "a mediated device type", "type-1", "type-2"), "", "The type of mediated device."),
			"pcie":          cold(flag, "0", "Whether it is on the PCI Express bus (q35)."),
			"rombar":        cold(flag, "1", "Whether the VM sees its ROM."),
			"romfile":       cold(word, "", "A ROM file under /usr/share/kvm."),
			"x-vga":         cold(flag, "0", "Whether it is the primary display."),
			"device-id":     cold(hexID, "", "The device id that the VM sees."),
			"vendor-id":     cold(hexID, "", "The vendor id that the VM sees."),
			"sub-device-id": cold(hexID, "", "The subsystem device id that the VM sees."),
			"sub-vendor-id": cold(hexID, "", "The subsystem vendor id that the VM sees."),
		}),
		device("usb#", fields{
			"host":    cold(usbAddress, "", "The host's device as VENDOR:PRODUCT or BUS-PORT, or spice."),
			"mapping": cold(mappingID, "", "The cluster's resource mapping to take the device from."),
			"usb3":    cold(flag, "0", "Whether it is on a USB 3 port."),
		}),
		device("serial#", fields{
			"device": cold(converge.Matching(`socket|/dev/[^,\x00-\x1f]+`, "socket or a path under /dev", "/dev/ttyS0", "socket"), "", "socket, or the host's serial device."),
		}),
		device("numa#", fields{
			"cpus":      cold(ranges(";", "0", "0-1"), "", "The VM's cores on this node, such as 0-3."),
			"hostnodes": cold(ranges(";", "0", "0-1"), "", "The host's NUMA nodes to use."),
			"memory":    cold(rate.Sampled("256", "512"), "", "MiB of memory on this node."),
			"policy":    cold(converge.OneOf("bind", "interleave", "preferred"), "", "How memory is taken from the host's nodes."),
		}),
		device("rng0", fields{
			"source":    cold(converge.OneOf("/dev/urandom", "/dev/random", "/dev/hwrng"), "", "The host's source of entropy."),
			"max_bytes": cold(amount, "1024", "The most bytes in each period."),
			"period":    cold(amount, "1000", "The period in milliseconds."),
		}),
		device("audio0", fields{
			"device": cold(converge.OneOf("AC97", "ich9-intel-hda", "intel-hda"), "", "The sound card."),
			"driver": cold(converge.OneOf("none", "spice"), "spice", "Where the sound goes."),
		}),
		device("watchdog", fields{
			"model":  cold(converge.OneOf("ib700", "i6300esb"), "i6300esb", "The watchdog that the VM sees."),
			"action": cold(converge.OneOf("poweroff", "shutdown", "reset", "pause", "debug", "none"), "", "What happens when it fires."),
		}),
		device("virtiofs#", fields{
			"dirid":        cold(mappingID, "", "The cluster's directory mapping to share."),
			"cache":        cold(converge.OneOf("always", "never", "metadata", "auto"), "auto", "What the VM may cache."),
			"direct-io":    cold(flag, "0", "Whether direct I/O is passed on to the host."),
			"expose-acl":   cold(flag, "0", "Whether POSIX ACLs work, which implies extended attributes."),
			"expose-xattr": cold(flag, "0", "Whether extended attributes work."),
		}),
		device("amd-sev", fields{
			"type":           cold(converge.OneOf("es", "snp", "std"), "", "The kind of memory encryption."),
			"allow-smt":      cold(flag, "1", "Whether simultaneous multithreading is allowed (snp)."),
			"kernel-hashes":  cold(flag, "0", "Whether the kernel's hashes are measured."),
			"no-debug":       cold(flag, "0", "Whether debugging the VM is forbidden."),
			"no-key-sharing": cold(flag, "0", "Whether sharing keys with other VMs is forbidden."),
		}),
	)
}
