package guest

import "fixpoint/internal/model"

// format describes a config key whose value is a property string: options joined by commas.
type format struct {
	// main is the option that is written without its name. With needsMain the server insists on it.
	main      string
	needsMain bool
	// class makes the key a device.
	class model.Class
	// sparse leaves out options that have their default, because the server lets only root@pam mention them.
	sparse bool
}

var vmFormats = map[model.Key]format{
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

var containerFormats = map[model.Key]format{
	"features": {sparse: true}, "startup": {},
	"net#": {class: NIC}, "dev#": {main: "path", class: HostNode},
	"rootfs": {main: "volume", class: RootFS}, "mp#": {main: "volume", class: Mount},
}

func (k *Kind) formatOf(key model.Key) (format, bool) {
	if f, ok := k.formats[key]; ok {
		return f, true
	}
	f, ok := k.formats[key.Family().All()]
	return f, ok && key.Suffix() != ""
}

// hasVolume reports whether a key is a slot for something with a volume.
func (k *Kind) hasVolume(key model.Key) bool {
	f, _ := k.formatOf(key)
	return holdsData(f.class)
}

// holdsData reports whether devices of a class have a volume that is worth keeping.
func holdsData(class model.Class) bool {
	return class == Disk || class == EFIDisk || class == TPMState || class == RootFS || class == Mount
}
