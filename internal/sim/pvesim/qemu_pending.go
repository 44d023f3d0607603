package pvesim

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// applyVMPending applies every pending change of a VM that is off, and returns the reason for each that failed.
func (s *Server) applyVMPending(g *guest) props {
	failures := props{}
	if !g.conf.hasPending() {
		return failures
	}
	conf := g.load()
	for _, key := range sortedKeys(conf.deletes) {
		if failure := try(func() { s.removeDrive(g, conf, key) }); failure != nil {
			failures[key] = "unable to apply pending change " + key + " : " + failure.message
		} else {
			conf.commitDelete(key)
		}
	}
	conf.dropIdlePending()
	newCloudinitDrive := cloudinitDrive(conf.pending, "") != ""
	for _, key := range conf.pending.keys() {
		if isDriveKey(key) && conf.values.has(key) {
			s.detachDrive(g, conf, parseDrive(key, conf.values[key]))
		}
		conf.commit(key)
	}
	if newCloudinitDrive {
		_ = try(func() { s.writeCloudinitDrive(g, conf) })
	}
	s.save(g, conf)
	return failures
}

// removeDrive does what a pending deletion of key means for its volume, if it has one.
func (s *Server) removeDrive(g *guest, conf *config, key string) {
	switch drive := parseDrive(key, conf.values[key]); {
	case !isDriveKey(key) || !conf.values.has(key):
	case conf.deletes[key]:
		s.destroyDrive(g, conf, key, drive)
	default:
		s.detachDrive(g, conf, drive)
	}
}

func isAlwaysLive(key string) bool {
	return oneOf(family(key), "description hookscript lock migrate_downtime migrate_speed name onboot protection shares startup "+
		"tags vmstatestorage ipconfig "+cloudinitKeys)
}

// hotplug applies changes to a running VM. Its methods report whether a change took effect; if not, it stays pending.
type hotplug struct {
	*Server
	g        *guest
	conf     *config
	features []string
}

// hotplugVM tries the selected pending changes and returns the reason for each that failed.
func (s *Server) hotplugVM(g *guest, selected map[string]bool) props {
	conf := g.load()
	h := hotplug{Server: s, g: g, conf: conf, features: hotplugFeatures(conf.values)}
	failures := props{}
	attempt := func(key string, change func(string) bool) (done bool) {
		if !selected[key] {
			return false
		}
		if failure := try(func() { done = change(key) }); failure != nil {
			failures[key] = "hotplug problem - " + failure.message
		}
		return done
	}
	for _, key := range sortedKeys(conf.deletes) {
		if attempt(key, h.remove) {
			conf.noteCloudinitChange(key, "")
			conf.commitDelete(key)
		}
	}
	for _, key := range conf.pending.keys() {
		if isAlwaysLive(key) || attempt(key, h.set) {
			conf.noteCloudinitChange(key, conf.pending[key])
			conf.commit(key)
		}
	}
	if h.allows("cloudinit") && len(conf.cloudinit) > 0 {
		s.writeCloudinitDrive(g, conf)
	}
	s.save(g, conf)
	return failures
}

func hotplugFeatures(values props) []string {
	if setting := cmp.Or(values["hotplug"], "1"); setting != "1" {
		return splitList(setting)
	}
	return []string{"network", "disk", "usb"}
}

func (h hotplug) allows(feature string) bool { return slices.Contains(h.features, feature) }

func (h hotplug) allowsUSB() bool {
	return h.allows("usb") && oneOf(h.conf.values["ostype"], "l26 win8 win10 win11")
}

func needsBootSupport(features string) bool {
	return strings.Contains(features, "cpu") || strings.Contains(features, "memory")
}

func (h hotplug) remove(key string) bool {
	switch family(key) {
	case "hotplug":
		return !needsBootSupport(h.conf.values[key])
	case "balloon":
		return h.conf.values[key] != "0"
	case "net":
		return h.allows("network")
	case "scsi", "virtio":
		if h.allows("disk") {
			h.unplugDrive(key)
			h.removeDrive(h.g, h.conf, key)
		}
		return h.allows("disk")
	}
	return isAlwaysLive(key) || h.adjust(key, "")
}

func (h hotplug) set(key string) bool {
	old, value := h.conf.values[key], h.conf.pending[key]
	switch family(key) {
	case "hotplug":
		return !needsBootSupport(old + value)
	case "balloon":
		return (old == "0") == (value == "0")
	case "agent":
		before, after := agentParts.parse(old), agentParts.parse(value)
		before.take("fstrim_cloned_disks")
		after.take("fstrim_cloned_disks")
		return h.conf.values.on(key) && maps.Equal(before, after)
	case "net":
		return h.setNIC(key, vmNICParts.parse(old), vmNICParts.parse(value))
	case "ide", "sata", "scsi", "virtio":
		return h.setDrive(key, parseDrive(key, old), parseDrive(key, value))
	}
	return h.adjust(key, value)
}

// adjust covers the keys for which a removal, an empty value here, is a change to the default like any other.
func (h hotplug) adjust(key, value string) bool {
	switch family(key) {
	case "cpuunits", "cpulimit":
		return true
	case "tablet":
		return h.allows("usb")
	case "usb":
		return h.allowsUSB()
	case "vcpus":
		if h.allows("cpu") && (props{key: value}).int(key) > vmCores(h.conf.values) {
			die("you can't add more vcpus than maxcpus")
		}
		return h.allows("cpu")
	case "memory":
		if size := vmMemory(props{key: value}); h.allows("memory") {
			if reached := hotplugMemory(h.conf.values, size); reached != size {
				h.conf.pending[key] = strconv.Itoa(reached)
			}
		}
		return h.allows("memory")
	}
	return false
}

func (h hotplug) setNIC(key string, old, nic props) bool {
	sameDevice := old.has("bridge") && nic.has("bridge") && !old.differ(nic, "model macaddr queues mtu")
	if !sameDevice && !h.allows("network") {
		return false
	}
	switch {
	case !sameDevice && nic.has("bridge"):
		h.checkBridge(h.g.node, nic["bridge"])
		h.plug(h.g.node, nic)
		h.checkMTU(h.g.node, key, nic)
	case sameDevice && old.differ(nic, "bridge tag trunks firewall"):
		h.plug(h.g.node, nic)
	}
	return true
}

func (h hotplug) setDrive(key string, old, drive props) bool {
	if isCloudinit(drive["file"]) {
		clear(h.conf.cloudinit)
	}
	switch {
	case len(old) == 0:
	case isCDROM(old) != isCDROM(drive):
		die("unable to change media type")
	case isCDROM(old):
		if drive["file"] == "none" {
			h.detachDrive(h.g, h.conf, old)
		}
		return true
	case old["file"] == drive["file"]:
		return !old.differ(drive, "aio discard iothread queues product cache ssd vendor ro")
	}
	if !h.allows("disk") || indexed(key, "ide sata") {
		return false
	}
	if len(old) > 0 {
		h.unplugDrive(key)
	}
	h.detachDrive(h.g, h.conf, old)
	if file := drive["file"]; !strings.HasPrefix(file, "/dev/") && (file[0] == '/' || oneOf(file, "none cdrom")) {
		die("unable to parse volume ID '%s'", file)
	}
	return true
}

func (h hotplug) unplugDrive(key string) {
	if slices.Contains(bootDrives(h.conf.values), key) {
		die("can't unplug bootdisk '%s'", key)
	}
}
