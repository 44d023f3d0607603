package pvesim

import "strings"

var vmKeyPrivileges = map[string]string{
	"VM.Config.CPU":     "cores cpu runningcpu cpulimit cpuunits numa smp sockets vcpus",
	"VM.Config.Memory":  "memory balloon shares allow-ksm",
	"VM.Config.HWType":  "acpi hotplug kvm machine runningmachine scsihw smbios tablet vga watchdog audio rng",
	"VM.Config.Options": "agent autostart bios description keyboard localtime migrate_downtime migrate_speed name onboot ostype protection reboot startdate startup tdf template",
	"VM.PowerMgmt":      "freeze",
	"VM.Config.Disk":    "boot bootdisk vmstatestorage vmstate",
	"VM.Config.Network": "net",

	"VM.Config.Cloudinit VM.Config.Network": cloudinitKeys + " ipconfig",
}

// needForVMKeys checks the keys whose privilege does not depend on their value. One without a privilege is root's.
func (c *call) needForVMKeys(keys []string) {
	for _, key := range keys {
		if c.isRoot() || oneOf(family(key), driveFamilies+" unused serial usb hostpci virtiofs tags") {
			continue
		}
		var anyOf []string
		for privileges, families := range vmKeyPrivileges {
			if oneOf(family(key), families) {
				anyOf = strings.Fields(privileges)
			}
		}
		if anyOf == nil {
			die("only root can set '%s' config", key)
		}
		c.needOnGuest(anyOf...)
		if key == "startup" {
			c.need("/", "Sys.Modify")
		}
	}
}

// needForDevice checks a device that is being set, replaced or removed. The verb goes into a message.
func (c *call) needForDevice(key, value, verb string) {
	if c.isRoot() || value == "" {
		return
	}
	mapped := func(deviceType string, device props) {
		if !device.has("mapping") {
			die("either 'host' or 'mapping' must be set.")
		}
		c.need("/mapping/"+deviceType+"/"+device["mapping"], "Mapping.Use")
	}
	switch family(key) {
	case "net":
		c.needBridge(vmNICParts.parse(value))
		return
	case "serial":
		if value != "socket" {
			die("only root can %s '%s' config for real devices", verb, key)
		}
	case "usb":
		if device := usbParts.parse(value); !device.has("host") {
			mapped("usb", device)
		} else if !strings.EqualFold(device["host"], "spice") {
			die("only root can set '%s' config for real devices", key)
		}
	case "hostpci":
		device := pciParts.parse(value)
		if device.has("host") {
			die("only root can set '%s' config for non-mapped devices", key)
		}
		if mapped("pci", device); device.has("romfile") && c.version() >= 9 {
			dieParam(key, "only root@pam can set 'romfile' option")
		}
	case "rng":
		if rngParts.parse(value)["source"] == "/dev/hwrng" {
			c.need("/mapping/hwrng", "Mapping.Use")
		}
	case "virtiofs":
		c.need("/mapping/dir/"+virtiofsParts.parse(value)["dirid"], "Mapping.Use")
		c.needOnGuest("VM.Config.Disk")
		return
	default:
		return
	}
	c.needOnGuest("VM.Config.HWType")
}

func (c *call) needForDrive(key, value string) {
	switch drive := parseDrive(key, value); {
	case isCloudinit(drive["file"]):
		c.needOnGuest("VM.Config.Cloudinit")
		c.needOnGuest("VM.Config.CDROM")
	case isCDROM(drive):
		c.needOnGuest("VM.Config.CDROM")
	default:
		c.needOnGuest("VM.Config.Disk")
	}
}
