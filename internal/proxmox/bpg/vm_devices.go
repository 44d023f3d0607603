package bpg

import (
	"github.com/zclconf/go-cty/cty"

	c "fixpoint/internal/converge"
	"fixpoint/internal/proxmox/guest"
)

func vmDevices() c.Members {
	return c.Members{
		c.Block{
			Name: "network_device", Doc: "A network card. The first is net0; one with enabled = false leaves its slot empty.",
			Shape: c.ObjectList, Computed: true, Max: 32, Class: guest.NIC, Slots: c.Positional("net", 32),
		}.With(
			c.Enabled("enabled", true),
			c.String("bridge", "%.bridge").Default("vmbr0"),
			c.Bool("disconnected", "%.link_down"),
			c.Bool("firewall", "%.firewall"),
			c.String("mac_address", "%.macaddr").Computed(),
			c.String("model", "%.model").Default("virtio"),
			c.Number("mtu", "%.mtu").Unset(0),
			c.Number("queues", "%.queues"),
			c.Number("rate_limit", "%.rate").Unset(0),
			c.String("trunks", "%.trunks"),
			c.Number("vlan_id", "%.tag").Unset(0),
		),
		c.Block{Name: "hostpci", Doc: "A PCI device of the host.", Max: 16, Class: guest.PCI, Slots: c.Keyed("device", "", c.Families{"hostpci": 16})}.With(
			c.SlotName("device", cty.String).Required().Doc("The slot, hostpci0 to hostpci15."),
			c.String("id", "%.host"),
			c.String("mapping", "%.mapping"),
			c.String("mdev", "%.mdev"),
			c.Bool("pcie", "%.pcie"),
			c.String("rom_file", "%.romfile"),
			c.Bool("rombar", "%.rombar").Tolerate("0"),
			c.Bool("xvga", "%.x-vga"),
		),
		c.Block{Name: "usb", Doc: "A USB device of the host. The first is usb0.", Class: guest.USB, Slots: c.Positional("usb", 14)}.With(
			c.String("host", "%.host").Gate(),
			c.String("mapping", "%.mapping").Gate(),
			c.Bool("usb3", "%.usb3"),
		),
		c.Block{Name: "serial_device", Doc: "A serial port. The first is serial0.", Max: 4, Class: guest.Serial, Slots: c.Positional("serial", 4)}.With(
			c.String("device", "%.device").Default("socket").Gate(),
		),
		c.Block{Name: "numa", Doc: "A NUMA node.", Class: guest.NUMANode, Slots: c.Keyed("device", "", c.Families{"numa": 8})}.With(
			c.SlotName("device", cty.String).Required().Doc("The slot, numa0 to numa7."),
			c.String("cpus", "%.cpus").Required(),
			c.String("hostnodes", "%.hostnodes"),
			c.Number("memory", "%.memory").Required(),
			c.String("policy", "%.policy").Default("preferred"),
		),
		c.Block{Name: "rng", Doc: "A random number generator. A VM has at most one.", Class: guest.RNG, Slots: c.At("rng0")}.With(
			c.String("source", "%.source").Required(),
			zeroIsOmitted(c.Number("max_bytes", "%.max_bytes")).Computed().Adoptable(),
			zeroIsOmitted(c.Number("period", "%.period")).Computed().Adoptable(),
		),
		c.Block{Name: "audio_device", Doc: "A sound card.", Max: 1, Class: guest.Audio, Slots: c.At("audio0")}.With(
			c.Enabled("enabled", true),
			c.String("device", "%.device").Default("intel-hda"),
			c.String("driver", "%.driver"),
		),
		c.Block{Name: "watchdog", Doc: "A watchdog. It exists only with enabled = true.", Max: 1, Class: guest.Watchdog, Slots: c.At("watchdog")}.With(
			c.Enabled("enabled", false),
			c.String("model", "%.model"),
			c.String("action", "%.action").Default("none"),
		),
		c.Block{Name: "virtiofs", Doc: "A directory of the host. The first is virtiofs0.", Max: 8, Class: guest.VirtioFS, Slots: c.Positional("virtiofs", 10)}.With(
			c.String("mapping", "%.dirid").Required().Gate(),
			c.String("cache", "%.cache"),
			c.Bool("direct_io", "%.direct-io"),
			c.Bool("expose_acl", "%.expose-acl"),
			c.Bool("expose_xattr", "%.expose-xattr"),
		),
		c.Block{Name: "amd_sev", Doc: "AMD's memory encryption.", Max: 1, Class: guest.SEV, Slots: c.At("amd-sev")}.With(
			c.String("type", "%.type").Default("std"),
			c.Bool("allow_smt", "%.allow-smt"),
			c.Bool("kernel_hashes", "%.kernel-hashes"),
			c.Bool("no_debug", "%.no-debug"),
			c.Bool("no_key_sharing", "%.no-key-sharing"),
		),
	}
}

// zeroIsOmitted is for a number that bpg replaces with its default when it is 0.
func zeroIsOmitted(a *c.Attr) *c.Attr {
	decode := a.Decode
	a.Decode = func(value cty.Value) ([]string, error) {
		if value.AsBigFloat().Sign() == 0 {
			return []string{c.Unstated}, nil
		}
		return decode(value)
	}
	return a
}
