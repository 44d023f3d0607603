package bpg

import (
	"github.com/zclconf/go-cty/cty"

	d "fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/guest"
)

func vmDevices() d.Members {
	return d.Members{
		d.Block{
			Name: "network_device", Doc: "A network card. The first is net0; one with enabled = false leaves its slot empty.",
			Shape: d.ObjectList, Computed: true, Max: 32, Class: guest.NIC, Slots: d.Positional("net", 32),
		}.With(
			d.Enabled("enabled", true),
			d.String("bridge", "%.bridge").Default("vmbr0"),
			d.Bool("disconnected", "%.link_down"),
			d.Bool("firewall", "%.firewall"),
			d.String("mac_address", "%.macaddr").Computed(),
			d.String("model", "%.model").Default("virtio"),
			d.Number("mtu", "%.mtu").Unset(0),
			d.Number("queues", "%.queues"),
			d.Number("rate_limit", "%.rate").Unset(0),
			d.String("trunks", "%.trunks"),
			d.Number("vlan_id", "%.tag").Unset(0),
		),
		d.Block{Name: "hostpci", Doc: "A PCI device of the host.", Max: 16, Class: guest.PCI, Slots: d.Keyed("device", "", model.Families{"hostpci": 16})}.With(
			d.SlotName("device", cty.String).Required().Doc("The slot, hostpci0 to hostpci15."),
			d.String("id", "%.host"),
			d.String("mapping", "%.mapping"),
			d.String("mdev", "%.mdev"),
			d.Bool("pcie", "%.pcie"),
			d.String("rom_file", "%.romfile"),
			d.Bool("rombar", "%.rombar").AlsoDefault("0"),
			d.Bool("xvga", "%.x-vga"),
		),
		d.Block{Name: "usb", Doc: "A USB device of the host. The first is usb0.", Class: guest.USB, Slots: d.Positional("usb", 14)}.With(
			d.String("host", "%.host").EnablesDevice(),
			d.String("mapping", "%.mapping").EnablesDevice(),
			d.Bool("usb3", "%.usb3"),
		),
		d.Block{Name: "serial_device", Doc: "A serial port. The first is serial0.", Max: 4, Class: guest.Serial, Slots: d.Positional("serial", 4)}.With(
			d.String("device", "%.device").Default("socket").EnablesDevice(),
		),
		d.Block{Name: "numa", Doc: "A NUMA node.", Class: guest.NUMANode, Slots: d.Keyed("device", "", model.Families{"numa": 8})}.With(
			d.SlotName("device", cty.String).Required().Doc("The slot, numa0 to numa7."),
			d.String("cpus", "%.cpus").Required(),
			d.String("hostnodes", "%.hostnodes"),
			d.Number("memory", "%.memory").Required(),
			d.String("policy", "%.policy").Default("preferred"),
		),
		d.Block{Name: "rng", Doc: "A random number generator. A VM has at most one.", Class: guest.RNG, Slots: d.At("rng0")}.With(
			d.String("source", "%.source").Required(),
			d.Number("max_bytes", "%.max_bytes").UnlessZero().Computed().IfOmitted(model.DefaultUnlessAdopted),
			d.Number("period", "%.period").UnlessZero().Computed().IfOmitted(model.DefaultUnlessAdopted),
		),
		d.Block{Name: "audio_device", Doc: "A sound card.", Max: 1, Class: guest.Audio, Slots: d.At("audio0")}.With(
			d.Enabled("enabled", true),
			d.String("device", "%.device").Default("intel-hda"),
			d.String("driver", "%.driver"),
		),
		d.Block{Name: "watchdog", Doc: "A watchdog. It exists only with enabled = true.", Max: 1, Class: guest.Watchdog, Slots: d.At("watchdog")}.With(
			d.Enabled("enabled", false),
			d.String("model", "%.model"),
			d.String("action", "%.action").Default("none"),
		),
		d.Block{Name: "virtiofs", Doc: "A directory of the host. The first is virtiofs0.", Max: 8, Class: guest.VirtioFS, Slots: d.Positional("virtiofs", 10)}.With(
			d.String("mapping", "%.dirid").Required().EnablesDevice(),
			d.String("cache", "%.cache"),
			d.Bool("direct_io", "%.direct-io"),
			d.Bool("expose_acl", "%.expose-acl"),
			d.Bool("expose_xattr", "%.expose-xattr"),
		),
		d.Block{Name: "amd_sev", Doc: "AMD's memory encryption.", Max: 1, Class: guest.SEV, Slots: d.At("amd-sev")}.With(
			d.String("type", "%.type").Default("std"),
			d.Bool("allow_smt", "%.allow-smt"),
			d.Bool("kernel_hashes", "%.kernel-hashes"),
			d.Bool("no_debug", "%.no-debug"),
			d.Bool("no_key_sharing", "%.no-key-sharing"),
		),
	}
}
