package pvesim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

func updateContainer(c *call) {
	settings := c.p.clone()
	if settings.take("node vmid digest"); len(settings) == 0 {
		die("no options specified")
	}
	settings.take("delete revert")
	deletes, reverts := splitList(c.p["delete"]), splitList(c.p["revert"])
	clampCPUUnits(settings)
	c.awaitGuestLock(lxc, c.vmid())
	g := c.guest(lxc)
	conf := g.load()
	conf.checkLock()
	checkDigest(c.p["digest"], conf.digest)
	c.checkRemovals(lxc, settings, deletes, reverts)
	c.needForContainerKeys(conf.values, settings, slices.Concat(deletes, reverts), conf.values.on("unprivileged"))
	c.changeContainer(g, conf, settings, deletes, reverts)
	c.save(g, conf)
	// The server now writes LXC's own config, and may fail with the change already stored.
	c.checkContainerBridges(g)
}

func (s *Server) checkContainerBridges(g *guest) {
	for _, key := range g.conf.values.slots("net") {
		s.checkBridge(g.node, containerNICParts.parse(g.conf.values[key])["bridge"])
	}
}

func (c *call) needForContainerKeys(old, settings props, removed []string, unprivileged bool) {
	if c.isRoot() {
		return
	}
	for _, key := range slices.Concat(removed, settings.keys()) {
		switch value := settings[key]; family(key) {
		case "cores", "cpuunits", "cpulimit":
			c.needOnGuest("VM.Config.CPU")
		case "memory", "swap":
			c.needOnGuest("VM.Config.Memory")
		case "nameserver", "searchdomain", "hostname":
			c.needOnGuest("VM.Config.Network")
		case "net":
			c.needOnGuest("VM.Config.Network")
			c.needBridge(containerNICParts.parse(old[key]))
			c.needBridge(containerNICParts.parse(value))
		case "rootfs", "mp":
			if c.needOnGuest("VM.Config.Disk"); settings.has(key) {
				c.needForMount(parseMount(value)["volume"])
			}
		case "dev":
			dieForbidden("configuring device passthrough is only allowed for root@pam")
		case "hookscript":
			dieForbidden("changing the hookscript is only allowed for root@pam")
		case "features":
			c.needForFeatures(featureParts.parse(old[key]), featureParts.parse(value), unprivileged)
		case "tags":
			c.needForTags(old[key], value)
		default:
			c.needOnGuest("VM.Config.Options")
		}
	}
}

func (c *call) needForMount(id string) {
	switch fresh := newDiskShape.FindStringSubmatch(id); {
	case mountType(id) != "volume":
		dieForbidden(fmt.Sprintf("mount point type %s is only allowed for root@pam", mountType(id)))
	case fresh != nil:
		c.need("/storage/"+cmp.Or(fresh[1], c.p["storage"], "local"), "Datastore.AllocateSpace")
	default:
		c.needVolume(c.vmid(), id)
	}
}

func (c *call) needForFeatures(old, features props, unprivileged bool) {
	switch {
	case !unprivileged:
		dieForbidden("changing feature flags for privileged container is only allowed for root@pam")
	case old.differ(features, "force_rw_sys fuse keyctl mknod mount"):
		dieForbidden("changing feature flags (except nesting) is only allowed for root@pam")
	case old.differ(features, "nesting"):
		c.needOnGuest("VM.Allocate")
	}
}

// changeContainer stages a write in conf and applies what it can. Unlike for a VM, nothing is stored if it fails.
func (c *call) changeContainer(g *guest, conf *config, settings props, deletes, reverts []string) {
	for _, key := range reverts {
		delete(conf.pending, key)
		delete(conf.deletes, key)
	}
	for _, key := range deletes {
		switch {
		case !conf.values.has(key) && !conf.pending.has(key):
			continue
		case oneOf(key, "memory rootfs ostype"):
			die("unable to delete required option '%s'", key)
		case key == "unprivileged":
			die("unable to delete read-only option: '%s'", key)
		case indexed(key, "unused mp"):
			conf.checkProtection("can't remove CT %d drive '%s'", g.id, key)
		}
		delete(conf.pending, key)
		conf.deletes[key] = false
	}
	for _, key := range settings.keys() {
		conf.pending[key] = c.checkedContainerValue(g, conf, key, settings[key])
		delete(conf.deletes, key)
	}
	conf.dropIdlePending()
	dieParams(c.applyContainerPending(g, conf, func(key string) bool { return settings.has(key) || slices.Contains(deletes, key) }))
}

func (c *call) checkedContainerValue(g *guest, conf *config, key, value string) string {
	switch family(key) {
	case "rootfs", "mp":
		conf.checkProtection("can't update CT %d drive '%s'", g.id, key)
		if id := parseMount(value)["volume"]; mountType(id) == "volume" && !c.storageOf(id).holds("rootdir") {
			die("storage '%s' does not allow content type 'rootdir' (Container)", c.storageOf(id).id)
		}
	case "hookscript":
		c.checkHookscript(value)
	case "nameserver", "searchdomain":
		return strings.Join(splitList(value), " ")
	case "unprivileged":
		die("unable to modify read-only option: '%s'", key)
	case "tags":
		return c.normalTags(value)
	case "net":
		nic := containerNICParts.parse(value)
		if nic.has("mtu") {
			if limit := c.bridgeMTU(g.node, nic["bridge"]); nic.int("mtu") > limit {
				die("%s: MTU size '%s' is bigger than bridge MTU '%d'", key, nic["mtu"], limit)
			}
		}
		if nic.on("host-managed") && !nic.on("link_down") && nic["ip6"] == "auto" {
			die("%s: SLAAC is not supported for host-managed network configuration.", key)
		}
	case "dev":
		if !deviceParts.parse(value).has("path") {
			die("Path is not defined for passthrough device %s", key)
		}
	}
	return value
}

const liveContainerKeys = "description onboot startup protection hostname hookscript cores tags lock swap cpulimit cpuunits net"

// applyContainerPending applies the selected changes, on a running container only those that need no restart. It
// returns the reason for each that failed.
func (s *Server) applyContainerPending(g *guest, conf *config, selected func(string) bool) props {
	failures := props{}
	attempt := func(key string, isLive bool, change func()) {
		if !selected(key) || g.running && !isLive && !oneOf(family(key), liveContainerKeys) {
			return
		}
		switch failure := try(change); {
		case failure == nil:
		case g.running:
			failures[key] = "unable to hotplug " + key + ": " + failure.message
		default:
			failures[key] = "unable to apply pending change " + key + " : " + failure.message
		}
	}
	for _, key := range sortedKeys(conf.deletes) {
		if g.running && family(key) == "net" && keyIndex(key) > 9 {
			continue // The server's pattern for unplugging has room for one digit.
		}
		attempt(key, family(key) == "unused", func() {
			s.releaseMount(g, conf, key)
			conf.commitDelete(key)
		})
	}
	for _, key := range conf.pending.keys() {
		attempt(key, key == "memory" || (indexed(key, "mp") || indexed(key, "dev") && s.version() >= 9) && !conf.values.has(key), func() {
			switch family(key) {
			case "mp":
				conf.pending[key] = s.realiseMount(g, conf.pending[key])
				s.releaseMount(g, conf, key)
			case "net":
				nic := containerNICParts.parse(conf.pending[key])
				if g.running {
					s.updateContainerNIC(g.node, containerNICParts.parse(conf.values[key]), nic)
				}
				conf.pending[key] = s.completeNIC(nic)
			}
			conf.commit(key)
		})
	}
	return failures
}

// updateContainerNIC does not plug one in again for its trunks alone (update_net).
func (s *Server) updateContainerNIC(node string, old, nic props) {
	if old.differ(nic, "name hwaddr") {
		s.checkBridge(node, nic["bridge"])
		s.plugContainer(node, nic)
	} else if old.differ(nic, "bridge tag firewall link_down") {
		if failure := try(func() { s.plugContainer(node, nic) }); failure != nil {
			die("%s", failure.message) // With a second line end.
		}
	}
}

// plugContainer leaves a NIC whose link is down off its bridge (net_tap_plug).
func (s *Server) plugContainer(node string, nic props) {
	if !nic.on("link_down") {
		s.plug(node, nic)
	}
}

func (s *Server) completeNIC(nic props) string {
	if nic["type"] = "veth"; !nic.has("hwaddr") {
		nic["hwaddr"] = s.newMAC()
	}
	return containerNICParts.print(nic)
}

func (s *Server) applyAllContainerPending(g *guest) {
	if g.conf.hasPending() {
		s.edit(g, func(conf *config) { s.applyContainerPending(g, conf, func(string) bool { return true }) })
	}
}

func checkQuotas(values props) {
	for _, key := range lxc.volumeKeys(values) {
		if values.on("unprivileged") && parseMount(values[key]).on("quota") {
			die("Quotas are not supported by unprivileged containers.")
		}
	}
}

func (s *Server) prepareContainer(g *guest) {
	s.applyAllContainerPending(g)
	for _, key := range g.conf.values.slots("net") {
		s.plugContainer(g.node, containerNICParts.parse(g.conf.values[key]))
	}
	for _, key := range lxc.volumeKeys(g.conf.values) {
		if id := parseMount(g.conf.values[key])["volume"]; mountType(id) == "volume" {
			s.volume(g.node, id)
		}
	}
}

func addContainerStatus(status object, g *guest) {
	values := g.conf.values
	status["type"], status["name"] = "lxc", cmp.Or(values["hostname"], fmt.Sprint("CT", g.id))
	status["cpus"] = values.intOr("cores", hostCores)
	if !values.has("cores") && values.number("cpulimit") > 0 {
		status["cpus"] = values["cpulimit"]
	}
	status["maxmem"], status["maxswap"] = int64(values.intOr("memory", 512))*mib, int64(values.int("swap"))*mib
	status["maxdisk"] = cmp.Or(parseSize(parseMount(values["rootfs"])["size"]), 4*gib)
	status["swap"], status["diskread"], status["diskwrite"] = 0, 0, 0
}
