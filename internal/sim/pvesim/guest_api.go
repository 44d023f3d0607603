package pvesim

import (
	"maps"
	"slices"
)

const maskedPassword = "**********"

var snapshotName = configID.upTo(40)

// guestRoutes are the endpoints that work alike for VMs and containers.
func guestRoutes(k kind) []route {
	audit := onGuest("VM.Audit")
	listParams, destroyParams := schema{}, each("purge destroy-unreferenced-disks "+k.pick("skiplock", "force"), boolean)
	if k == qemu {
		listParams["full"] = boolean
	}
	return []route{
		{at: "GET /nodes/{node}/" + string(k), params: listParams, handle: k.list},
		{at: k.at("GET", "/config"), params: schema{"current": boolean, "snapshot": snapshotName}, guard: audit, handle: k.readConfig},
		{at: k.at("GET", "/pending"), guard: audit, handle: k.readPending},
		{at: k.at("GET", "/status/current"), guard: audit, handle: k.readStatus},
		{at: k.at("DELETE", ""), params: destroyParams, guard: onGuest("VM.Allocate"), handle: k.destroy},
	}
}

func (s *Server) guestStatus(g *guest) object {
	status := object{"vmid": g.id, "status": "stopped", "uptime": 0, "cpu": 0, "mem": 0, "disk": 0, "netin": 0, "netout": 0}
	setText(status, "tags", g.conf.values["tags"])
	setText(status, "lock", g.conf.values["lock"])
	if g.conf.isTemplate() {
		status["template"] = 1
	}
	if g.running || g.prelaunched {
		status["status"], status["uptime"], status["pid"] = "running", s.secondsSince(g.booted), 100000+g.id
	}
	if g.running && s.version() >= 9 {
		for _, resource := range []string{"cpu", "io", "memory"} {
			status["pressure"+resource+"some"], status["pressure"+resource+"full"] = 0, 0
		}
	}
	if g.kind == qemu {
		s.addVMStatus(status, g)
	} else {
		addContainerStatus(status, g)
	}
	return status
}

func (k kind) list(c *call) any {
	entries := []object{}
	for _, id := range sortedKeys(c.guests) {
		if g := c.guestOn(k, c.node, id); g != nil && c.can(guestPath(id), "VM.Audit") {
			status := c.guestStatus(g)
			if c.p.on("full") {
				c.addMonitorStatus(status, g)
			}
			entries = append(entries, status)
		}
	}
	return entries
}

func (k kind) readStatus(c *call) any {
	g := c.guest(k)
	status := c.guestStatus(g)
	status["ha"] = c.haStatus(g)
	if k == qemu {
		c.addMonitorStatus(status, g)
		addDisplayStatus(status, g.conf.values)
		if agentEnabled(g.conf.values) {
			status["agent"] = 1
		}
	}
	return status
}

func masked(section props) props {
	section = section.clone()
	if section.has("cipassword") {
		section["cipassword"] = maskedPassword
	}
	return section
}

func (k kind) readConfig(c *call) any {
	if c.p.on("current") && c.p.has("snapshot") {
		dieParams(props{"snapshot": "cannot use 'snapshot' parameter with 'current'", "current": "cannot use 'snapshot' parameter with 'current'"})
	}
	conf := c.guest(k).conf
	values, raw := conf.values.clone(), conf.raw
	if c.p.has("snapshot") {
		values, raw = conf.snapshot(c.p["snapshot"]), conf.snapshotRaw[c.p["snapshot"]]
	} else if !c.p.on("current") {
		maps.Copy(values, conf.pending)
		maps.DeleteFunc(values, func(key, _ string) bool { _, deleted := conf.deletes[key]; return deleted })
	}
	answer := k.stored().object(masked(values))
	answer["digest"] = conf.digest
	if len(raw) > 0 {
		answer["lxc"] = raw
	}
	return answer
}

func (k kind) readPending(c *call) any {
	conf := c.guest(k).conf
	values, pending := masked(conf.values), masked(conf.pending)
	entries := []object{{"key": "digest", "value": conf.digest}}
	for _, key := range sortedSet(slices.Concat(values.keys(), pending.keys())) {
		entry := object{"key": key}
		if values.has(key) {
			entry["value"] = k.stored().typed(key, values[key])
		}
		if pending.has(key) {
			entry["pending"] = k.stored().typed(key, pending[key])
		}
		if forced, deleted := conf.deletes[key]; deleted {
			entry["delete"] = 1 + bit(forced)
		}
		entries = append(entries, entry)
	}
	return entries
}

// checkRemovals validates the delete and revert lists of a config write against the keys that it sets.
func (c *call) checkRemovals(k kind, settings props, deletes, reverts []string) {
	for _, key := range reverts {
		if !k.stored().knows(key, c.version()) {
			dieParam("revert", "unknown option '%s'", key)
		}
		if settings.has(key) {
			dieParam(k.pick("delete", "revert"), "you can't use '-%[1]s' and %[2]s-revert %[1]s' at the same time", key, k.pick("", "'"))
		}
	}
	for _, key := range deletes {
		switch {
		case settings.has(key):
			dieParam("delete", "you can't use '-%[1]s' and -delete %[1]s' at the same time", key)
		case slices.Contains(reverts, key):
			dieParam(k.pick("revert", "delete"), "you can't use '-delete %[1]s' and '-revert %[1]s' at the same time", key)
		case !k.stored().knows(key, c.version()):
			dieParam("delete", "unknown option '%s'", key)
		}
	}
}

func (k kind) destroy(c *call) any {
	c.rootOnly("skiplock")
	check := func() *guest {
		g := c.guest(k)
		g.conf.checkProtection("can't remove %s %d", k.label(), g.id)
		if k == lxc {
			g.conf.checkLock()
		}
		if c.ha.resources[g.serviceID()] != nil && !c.p.on("purge") {
			die("unable to remove %s %d - used in HA resources and purge parameter not set.", k.label(), g.id)
		}
		if jobs := c.replicationJobsOf(g); len(jobs) > 0 && !c.p.on("purge") {
			die("There is a replication job '%s' for guest '%d' - Please remove that first.", jobs[0], g.id)
		}
		if (g.running || g.prelaunched) && !c.p.on("force") {
			die(k.pick("VM %d is running - destroy failed", "unable to destroy CT %d - container is running"), g.id)
		}
		return g
	}
	check()
	return c.forkOnGuest(k, k.pick("qmdestroy", "vzdestroy"), func(*task) {
		g := check()
		if g.conf.values["lock"] != "suspended" {
			c.checkLock(g.conf)
		}
		c.checkQuorum()
		c.freeGuestVolumes(g, c.p.on("destroy-unreferenced-disks"))
		delete(c.guests, g.id)
		delete(c.firewalls, guestPath(g.id))
		c.setPool(g.id, "")
		c.access.dropACL(func(e aclEntry) bool { return e.Path == guestPath(g.id) })
		c.ha.forget(g.serviceID(), true)
		if c.p.on("purge") {
			c.purgeFromBackupJobs(g.id)
			for _, job := range c.replicationJobsOf(g) {
				delete(c.replicationJobs, job)
			}
		}
	})
}

func (s *Server) freeGuestVolumes(g *guest, unreferencedToo bool) {
	sections := append([]props{g.conf.values, g.conf.pending}, slices.Collect(maps.Values(g.conf.snapshots))...)
	var ids []string
	for _, section := range sections {
		for _, key := range slices.Concat(g.kind.volumeKeys(section), section.slots("unused"), section.pick("vmstate").keys()) {
			ids = append(ids, g.kind.volumeOf(key, section[key]))
		}
	}
	for _, id := range ids {
		if v := s.findVolume(g.node, id); v != nil && g.conf.isTemplate() && v.hasLinkedClones(g.node) {
			die("base volume '%s' is still in use by linked cloned", id)
		}
	}
	if unreferencedToo {
		ids = append(ids, s.volumesOf(g)...)
	}
	for _, id := range ids {
		if s.ownsVolume(g.id, id) {
			_ = try(func() { s.free(g.node, id) })
		}
	}
}

// cloneTarget is the node that a clone ends up on.
func (c *call) cloneTarget() string {
	if !c.p.has("target") || c.p["target"] == "localhost" {
		return c.node
	}
	c.checkNodeExists(c.p["target"])
	return c.p["target"]
}

// cloneSource is the section that a clone copies, and whether it copies the volumes in full.
func (c *call) cloneSource(conf *config) (source props, full bool) {
	source, full = conf.values, !conf.isTemplate()
	if c.p.has("snapname") {
		source = conf.snapshot(c.p["snapname"])
	}
	if c.p.has("full") {
		full = c.p.on("full")
	}
	for _, key := range []string{"storage", "format"} {
		if c.p.has(key) && !full {
			die("parameter '%s' not allowed for linked clones", key)
		}
	}
	source = source.clone()
	source.take("parent snaptime vmstate runningcpu runningmachine template lock")
	for _, key := range source.slots("unused") {
		delete(source, key)
	}
	if c.p.on("description") {
		source["description"] = c.p["description"]
	}
	return source, full
}

func (c *call) cloneFirewall() {
	c.firewalls[guestPath(c.p.int("newid"))] = c.firewall(guestPath(c.vmid())).reread()
}

// cloneStorage is where the copy of a volume goes.
func (c *call) cloneStorage(id string) *storage {
	if c.p.has("storage") {
		return c.storage(c.p["storage"])
	}
	return c.parseVolume(id).store
}

func (c *call) checkCloneStorage() {
	if c.p.has("storage") && !c.storage(c.p["storage"]).shared && c.cloneTarget() != c.node {
		die("can't clone to non-shared storage '%s'", c.p["storage"])
	}
}

func mayClone(c *call) {
	c.need(guestPath(c.vmid()), "VM.Clone")
	c.needToAllocate(c.p.int("newid"))
}

var cloneParams = schema{
	"newid": guestID.required(), "description": text, "full": boolean, "pool": poolID, "snapname": snapshotName,
	"storage": storageID, "target": nodeName, "bwlimit": numberIn(0, unbounded),
}

func (c *call) checkMoveDestination() {
	var reason string
	switch {
	case c.p.has("storage") && c.p.has("target-vmid"):
		reason = "either set 'storage' or 'target-vmid', but not both"
	case !c.p.has("storage") && !c.p.has("target-vmid"):
		reason = "both 'storage' and 'target-vmid' missing, either needs to be set"
	default:
		return
	}
	dieParams(props{"storage": reason, "target-vmid": reason})
}

// reassignment is the checked source and target of a volume that passes to another guest.
func (c *call) reassignment(k kind, key, targetKey string) (source, target *guest, v *volume) {
	targetID := c.p.int("target-vmid")
	c.need(guestPath(targetID), "VM.Config.Disk")
	if other := c.guests[targetID]; other == nil {
		die("could not find target %s %d", k.label(), targetID)
	} else if other.node != c.node {
		die("Both %s need to be on the same node (%s != %s)", k.pick("VMs", "containers"), c.node, other.node)
	}
	source, target = c.guest(k), c.guestByID(k, targetID)
	source.conf.checkLock()
	target.conf.checkLock()
	checkDigest(c.p["digest"], source.conf.digest)
	checkDigest(c.p["target-digest"], target.conf.digest)
	id := k.volumeOf(key, source.conf.values[key])
	switch {
	case source.conf.isTemplate() || target.conf.isTemplate():
		die("%s", k.pick("Can't move disks from or to template VMs", "Can't move volumes from or to template CT"))
	case !source.conf.values.has(key):
		die(k.pick("Disk '%s' for VM '%d' does not exist", "volume '%s' for container '%d' does not exist"), key, source.id)
	case target.conf.values.has(targetKey):
		die(k.pick("Target disk key '%s' is already in use for VM '%d'", "Target volume key '%s' is already in use for container '%d'"), targetKey, targetID)
	case source.conf.snapshotUses(id):
		die("%s", k.pick("Can't move disk used by a snapshot to another VM", "Cannot move volume used by a snapshot to another container"))
	case source.running && family(key) != "unused":
		die("%s", k.pick("Cannot move disk to another VM while the source VM is running - detach first",
			"Cannot move in-use volume while the source CT is running - detach or shutdown first"))
	case k == qemu && isCDROM(parseDrive(key, source.conf.values[key])):
		die("CD drive contents can't be moved to another VM")
	}
	v = c.volume(c.node, id)
	c.needSpace(v.store)
	return source, target, v
}
