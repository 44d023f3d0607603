package pvesim

import (
	"fmt"
	"maps"
	"strconv"
)

func snapshotRoutes(k kind) []route {
	one := schema{"snapname": snapshotName.required()}
	create := one.with(schema{"description": text})
	if k == qemu {
		create["vmstate"] = boolean
	}
	owner := onGuest("VM.Snapshot")
	return []route{
		{at: k.at("GET", "/snapshot"), guard: onGuest("VM.Audit"), handle: k.listSnapshots},
		{at: k.at("POST", "/snapshot"), params: create, guard: owner, handle: k.createSnapshot},
		{at: k.at("DELETE", "/snapshot/{snapname}"), params: one.with(schema{"force": boolean}), guard: owner, handle: k.deleteSnapshot},
		{at: k.at("GET", "/snapshot/{snapname}/config"), params: one, guard: onGuest("VM.Snapshot", "VM.Snapshot.Rollback", "VM.Audit"),
			handle: func(c *call) any { return k.stored().object(c.guest(k).conf.snapshot(c.p["snapname"])) }},
		{at: k.at("PUT", "/snapshot/{snapname}/config"), params: one.with(schema{"description": text}), guard: owner, handle: action(k.describeSnapshot)},
		{at: k.at("POST", "/snapshot/{snapname}/rollback"), params: one.with(schema{"start": boolean}),
			guard: onGuest("VM.Snapshot", "VM.Snapshot.Rollback"), handle: k.rollBack},
	}
}

func (k kind) listSnapshots(c *call) any {
	g := c.guest(k)
	var entries []object
	for _, name := range sortedKeys(g.conf.snapshots) {
		snapshot := g.conf.snapshots[name]
		entry := object{"name": name, "snaptime": snapshot.int("snaptime"), "description": snapshot["description"]}
		setText(entry, "parent", snapshot["parent"])
		if k == qemu {
			entry["vmstate"] = bit(snapshot.has("vmstate"))
		}
		entries = append(entries, entry)
	}
	current := object{"name": "current", "description": "You are here!", "digest": g.conf.digest, "running": bit(g.running)}
	setText(current, "parent", g.conf.values["parent"])
	return append(entries, current)
}

func (k kind) createSnapshot(c *call) any {
	name := c.p["snapname"]
	if oneOf(name, "current "+k.pick("pending", "vzdump")) {
		die("unable to use snapshot name '%s' (reserved name)", name)
	}
	return c.forkOnGuest(k, k.pick("qmsnapshot", "vzsnapshot"), func(*task) {
		g := c.guest(k)
		conf := g.load()
		if conf.isTemplate() {
			die("you can't take a snapshot if it's a template")
		}
		conf.checkLock()
		if conf.snapshots[name] != nil {
			die("snapshot name '%s' already used", name)
		}
		for _, key := range k.volumeKeys(conf.values) {
			if k == qemu && isCDROM(parseDrive(key, conf.values[key])) {
				continue
			}
			if v := c.findVolume(g.node, k.volumeOf(key, conf.values[key])); v == nil || !v.canSnapshot() {
				die("snapshot feature is not available")
			}
		}
		snapshot := conf.values.clone()
		maps.DeleteFunc(snapshot, func(key, _ string) bool { return key == "description" || family(key) == "unused" })
		maps.Copy(snapshot, c.p.pick("description"))
		snapshot["snaptime"] = strconv.FormatInt(c.now().Unix(), 10)
		if c.p.on("vmstate") && g.running {
			snapshot["vmstate"] = c.saveMemory(g, "", name)
		}
		for _, v := range c.attachedVolumes(g, snapshot) {
			if v.snapshotSizes == nil {
				v.snapshotSizes = map[string]int64{}
			}
			v.snapshotSizes[name] = v.size
		}
		conf.readBack(snapshot, false)
		conf.snapshots[name], conf.snapshotRaw[name], conf.values["parent"] = snapshot, conf.raw, name
		c.save(g, conf)
	})
}

// saveMemory allocates the volume for a VM's memory, by default beside its first disk.
func (s *Server) saveMemory(g *guest, storeID, name string) string {
	values := g.conf.values
	store := s.storage("local")
	if disk := s.findVolume(g.node, parseDrive("scsi0", values[firstDrive(values, false)])["file"]); disk != nil {
		store = disk.store
	}
	for _, id := range []string{values["vmstatestorage"], storeID} {
		if id != "" {
			store = s.storage(id)
		}
	}
	size := int64(2*vmMemory(values)+500) * mib
	return s.allocate(allocation{store: store, node: g.node, owner: g.id, stem: fmt.Sprintf("vm-%d-state-%s", g.id, name), size: size}).id()
}

func (k kind) describeSnapshot(c *call) {
	c.awaitGuestLock(k, c.vmid())
	c.edit(c.guest(k), func(conf *config) {
		conf.checkLock()
		snapshot := conf.snapshot(c.p["snapname"]).clone()
		maps.Copy(snapshot, c.p.pick("description"))
		conf.readBack(snapshot, false)
		conf.snapshots[c.p["snapname"]] = snapshot
	})
}

func (k kind) deleteSnapshot(c *call) any {
	name := c.p["snapname"]
	return c.forkOnGuest(k, k.pick("qmdelsnapshot", "vzdelsnapshot"), func(*task) {
		c.edit(c.guest(k), func(conf *config) {
			conf.checkLock()
			removed := conf.snapshot(name)
			delete(conf.snapshots, name)
			c.free(c.node, removed["vmstate"])
			reparented := func(section props) props {
				if section = section.clone(); section["parent"] == name {
					delete(section, "parent")
					maps.Copy(section, removed.pick("parent"))
				}
				return section
			}
			conf.values = reparented(conf.values)
			for other, snapshot := range conf.snapshots {
				conf.snapshots[other] = reparented(snapshot)
			}
		})
	})
}

func (k kind) rollBack(c *call) any {
	return c.forkOnGuest(k, k.pick("qmrollback", "vzrollback"), func(*task) {
		g := c.guest(k)
		snapshot := g.conf.snapshot(c.p["snapname"])
		g.conf.checkLock()
		c.powerOff(g)
		for _, v := range c.attachedVolumes(g, snapshot) {
			if size, taken := v.snapshotSizes[c.p["snapname"]]; taken {
				v.size = size
			}
		}
		c.edit(g, func(conf *config) {
			before := conf.values
			conf.values, conf.raw = snapshot.clone(), conf.snapshotRaw[c.p["snapname"]]
			conf.values.take("description snaptime vmstate")
			for key, value := range before {
				if key == "description" || family(key) == "unused" {
					conf.values[key] = value
				}
			}
			for _, key := range k.volumeKeys(before) {
				if id := k.volumeOf(key, before[key]); c.ownsVolume(g.id, id) && !isCloudinit(id) {
					conf.addUnused(id)
				}
			}
			conf.values["parent"] = c.p["snapname"]
			if conf.values.on("vmgenid") {
				conf.values["vmgenid"] = newUUID()
			}
		})
		if snapshot.has("vmstate") || c.p.on("start") {
			c.powerOn(g)
		}
	})
}
