package guest

import (
	"strings"

	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
)

var nicModels = strings.Fields("e1000 vmxnet3 virtio rtl8139 e1000e e1000-82540em e1000-82544gc e1000-82545em i82551 i82557b i82559er ne2k_isa ne2k_pci pcnet")

var (
	hexID = model.Matching(`(?i)(0x)?[0-9a-f]{4}`, "four hexadecimal digits", "0x10de", "0x8086").
		After(func(id string) string { return "0x" + strings.TrimPrefix(strings.ToLower(id), "0x") })
	pciAddress = model.Matching(`(?i)([0-9a-f]{4,}:)?[0-9a-f]{2}:[0-9a-f]{2}(\.[0-9a-f])?`, "a PCI address such as 0000:01:00.0").
			After(func(address string) string {
			if strings.Count(address, ":") == 1 {
				address = "0000:" + address
			}
			return strings.ToLower(address)
		})
	usbAddress = model.Matching(`(?i)(0x)?[0-9a-f]{4}:(0x)?[0-9a-f]{4}|\d+-\d+(\.\d+)*|spice`, "VENDOR:PRODUCT, BUS-PORT or spice", "046d:c52b", "1-2").
			After(func(address string) string { return strings.ReplaceAll(strings.ToLower(address), "0x", "") })
)

func vmDeviceFields() fields {
	return fields{
		dialect.Device("net#", linkFields(model.Live), fields{
			atRestart("%.model", model.OneOf(nicModels...), "", "The card that the VM sees."),
			atRestart("%.macaddr", mac, "", "Its MAC address.").ServerChosen(),
			atRestart("%.mtu", model.Whole(1, 65520).Sampled("1400", "1"), "", "Its MTU (virtio). 1 takes the bridge's."),
			atRestart("%.queues", model.Whole(0, 64), "0", "The number of packet queues (virtio)."),
		}),
		dialect.Device("hostpci#", fields{
			atRestart("%.host", model.ListOf(pciAddress, ";", "0000:01:00.0", "0000:02:00"), "", "The host's PCI address. Only root@pam may set it."),
			atRestart("%.mapping", mappingID, "", "The cluster's resource mapping to take the device from."),
			atRestart("%.mdev", model.Matching(`[^/.:,\s]+`, "a mediated device type", "type-1", "type-2"), "", "The type of mediated device."),
			atRestart("%.pcie", flag, "0", "Whether it is on the PCI Express bus (q35)."),
			atRestart("%.rombar", flag, "1", "Whether the VM sees its ROM."),
			atRestart("%.romfile", model.Matching(`[^,;\x00-\x1f]+`, "a file name without a comma or a semicolon", "one", "two"), "", "A ROM file under /usr/share/kvm."),
			atRestart("%.x-vga", flag, "0", "Whether it is the primary display."),
			atRestart("%.device-id", hexID, "", "The device id that the VM sees."),
			atRestart("%.vendor-id", hexID, "", "The vendor id that the VM sees."),
			atRestart("%.sub-device-id", hexID, "", "The subsystem device id that the VM sees."),
			atRestart("%.sub-vendor-id", hexID, "", "The subsystem vendor id that the VM sees."),
		}),
		dialect.Device("usb#", fields{
			atRestart("%.host", usbAddress, "", "The host's device as VENDOR:PRODUCT or BUS-PORT, or spice."),
			atRestart("%.mapping", mappingID, "", "The cluster's resource mapping to take the device from."),
			atRestart("%.usb3", flag, "0", "Whether it is on a USB 3 port."),
		}),
		dialect.Device("serial#", fields{
			atRestart("%.device", model.Matching(`socket|/dev/[^,\x00-\x1f]+`, "socket or a path under /dev", "/dev/ttyS0", "socket"), "", "socket, or the host's serial device."),
		}),
		dialect.Device("numa#", fields{
			atRestart("%.cpus", ranges(";", "0", "0-1"), "", "The VM's cores on this node, such as 0-3."),
			atRestart("%.hostnodes", ranges(";", "0", "0-1"), "", "The host's NUMA nodes to use."),
			atRestart("%.memory", rate.Sampled("256", "512"), "", "MiB of memory on this node."),
			atRestart("%.policy", model.OneOf("bind", "interleave", "preferred"), "", "How memory is taken from the host's nodes."),
		}),
		dialect.Device("rng0", fields{
			atRestart("%.source", model.OneOf("/dev/urandom", "/dev/random", "/dev/hwrng"), "", "The host's source of entropy."),
			atRestart("%.max_bytes", amount, "1024", "The most bytes in each period."),
			atRestart("%.period", amount, "1000", "The period in milliseconds."),
		}),
		dialect.Device("audio0", fields{
			atRestart("%.device", model.OneOf("AC97", "ich9-intel-hda", "intel-hda"), "", "The sound card."),
			atRestart("%.driver", model.OneOf("none", "spice"), "spice", "Where the sound goes."),
		}),
		dialect.Device("watchdog", fields{
			atRestart("%.model", model.OneOf("ib700", "i6300esb"), "i6300esb", "The watchdog that the VM sees."),
			atRestart("%.action", model.OneOf("poweroff", "shutdown", "reset", "pause", "debug", "none"), "", "What happens when it fires."),
		}),
		dialect.Device("virtiofs#", fields{
			atRestart("%.dirid", mappingID, "", "The cluster's directory mapping to share."),
			atRestart("%.cache", model.OneOf("always", "never", "metadata", "auto"), "auto", "What the VM may cache."),
			atRestart("%.direct-io", flag, "0", "Whether direct I/O is passed on to the host."),
			atRestart("%.expose-acl", flag, "0", "Whether POSIX ACLs work, which implies extended attributes."),
			atRestart("%.expose-xattr", flag, "0", "Whether extended attributes work."),
		}),
		dialect.Device("amd-sev", fields{
			atRestart("%.type", model.OneOf("es", "snp", "std"), "", "The kind of memory encryption."),
			atRestart("%.allow-smt", flag, "1", "Whether simultaneous multithreading is allowed (snp)."),
			atRestart("%.kernel-hashes", flag, "0", "Whether the kernel's hashes are measured."),
			atRestart("%.no-debug", flag, "0", "Whether debugging the VM is forbidden."),
			atRestart("%.no-key-sharing", flag, "0", "Whether sharing keys with other VMs is forbidden."),
		}),
	}
}
