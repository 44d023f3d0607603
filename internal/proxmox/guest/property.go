package guest

import (
	"maps"
	"slices"
	"strings"

	"fixpoint/internal/converge"
)

// format describes a config key whose value is a property string: options joined by commas.
type format struct {
	// main is the option that is written without its name. With needsMain the server insists on it.
	main      string
	needsMain bool
	// class makes the key a device.
	class string
	// sparse leaves out options that have their default, because the server lets only root@pam mention them.
	sparse bool
}

var vmFormats = map[string]format{
	"agent": {main: "enabled", needsMain: true}, "boot": {main: "legacy"}, "cicustom": {}, "cpu": {main: "cputype", needsMain: true},
	"ipconfig#": {}, "ivshmem": {}, "machine": {main: "type"}, "smbios1": {}, "startup": {}, "vga": {main: "type"},

	"amd-sev": {main: "type", class: SEV}, "audio0": {class: Audio}, "hostpci#": {main: "host", class: PCI},
	"net#": {main: "model", class: NIC}, "numa#": {class: NUMANode}, "rng0": {main: "source", class: RNG},
	"serial#": {main: "device", class: Serial}, "usb#": {main: "host", class: USB}, "virtiofs#": {main: "dirid", class: VirtioFS},
	"watchdog": {main: "model", needsMain: true, class: Watchdog},

	"ide#": drive, "sata#": drive, "scsi#": drive, "virtio#": drive,
	"efidisk0": {main: "file", class: EFIDisk}, "tpmstate0": {main: "file", class: TPMState},
}

var drive = format{main: "file", class: Disk}

var containerFormats = map[string]format{
	"features": {sparse: true}, "startup": {},
	"net#": {class: NIC}, "dev#": {main: "path", class: HostNode},
	"rootfs": {main: "volume", class: RootFS}, "mp#": {main: "volume", class: Mount},
}

func (k *Kind) formatOf(key string) (format, bool) {
	if f, ok := k.formats[key]; ok {
		return f, true
	}
	family := converge.Family(key)
	f, ok := k.formats[family+"#"]
	return f, ok && family != key
}

// hasVolume reports whether a key is a slot for something with a volume.
func (k *Kind) hasVolume(key string) bool {
	f, _ := k.formatOf(key)
	return holdsData(f.class)
}

// holdsData reports whether devices of a class have a volume that is worth keeping.
func holdsData(class string) bool {
	return class == Disk || class == EFIDisk || class == TPMState || class == RootFS || class == Mount
}

func parseProperties(text, main string) map[string]string {
	options := map[string]string{}
	for part := range strings.SplitSeq(text, ",") {
		if name, value, named := strings.Cut(strings.TrimSpace(part), "="); named {
			options[name] = value
		} else if name != "" {
			options[main] = name
		}
	}
	return options
}

func formatProperties(options map[string]string, main string) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(options)) {
		switch value := options[name]; {
		case value == "":
		case name == main && !strings.Contains(value, "="):
			parts = slices.Insert(parts, 0, value)
		default:
			parts = append(parts, name+"="+value)
		}
	}
	return strings.Join(parts, ",")
}
