package pvesim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// migration moves a guest to another node, with its volumes that are not on shared storage.
type migration struct {
	*Server
	g                    *guest
	target               string
	storageMap           []string
	live, withLocalDisks bool
}

func (k kind) migrate(c *call) any {
	target := c.p["target"]
	if target == c.node {
		dieParam("target", "target is local node.")
	}
	c.checkQuorum()
	c.checkNodeExists(target)
	c.rootOnly("force migration_type migration_network")
	g := c.guest(k)
	if k == qemu {
		g.conf.checkLock()
	}
	if g.running && !c.p.on("online") && !c.p.on("restart") {
		die("%s", k.pick("can't migrate running VM without --online", "can't migrate running container without --online or --restart"))
	}
	m := migration{Server: c.Server, g: g, target: target, live: k == qemu && g.running, withLocalDisks: c.p.on("with-local-disks")}
	m.storageMap = without(splitList(c.p[k.pick("targetstorage", "target-storage")]), "1")
	for _, entry := range m.storageMap {
		c.needOnGuest("VM.Config.Disk")
		store := c.storage(entry[strings.Index(entry, ":")+1:])
		if c.needSpace(store); !store.holds(k.pick("images", "rootdir")) {
			die("storage '%s' does not support %s", store.id, k.pick("vm images", "CT rootdirs"))
		}
	}
	if c.isHAManaged() {
		return c.fork("hamigrate", idText(g.id), func(t *task) {
			t.print("Requesting HA migration for %s %d to node %s", k.label(), g.id, target)
			t.work(func() { c.requestHAMigration(g, target) })
		})
	}
	return c.fork(k.pick("qmigrate", "vzmigrate"), idText(g.id), func(t *task) {
		abortOnFailure(t, func() { m.check(c.p) })
		m.start(t)
	})
}

// abortOnFailure ends a migration as the server does: the reason is in the log alone.
func abortOnFailure(t *task, step func()) {
	if failure := try(step); failure != nil {
		t.print("ERROR: migration aborted (duration 00:00:00): %s", failure.text())
		die("migration aborted")
	}
}

func (m migration) check(params props) {
	g := m.g
	g.conf.checkLock()
	if g.kind == lxc && g.running && params.on("online") {
		die("lxc live migration is currently not implemented")
	}
	if devices := localDevices(g); len(devices) > 0 && (g.running || !params.on("force")) {
		die("can't migrate VM which uses local devices: %s", strings.Join(devices, ", "))
	}
	if !m.findNode(m.target).online {
		die("Can't connect to destination address using public key")
	}
	m.localVolumes(g.conf)
}

func (m migration) start(t *task) {
	g := m.g
	restart := g.kind == lxc && g.running
	t.print("starting migration of %s %d to node '%s'", g.kind.label(), g.id, m.target)
	t.holdConfigLock(g, "migrate")
	if restart {
		m.powerOff(g)
	}
	t.work(func() {
		abortOnFailure(t, func() {
			if m.move(); restart {
				m.powerOn(g)
			}
		})
		t.print("migration finished successfully")
	})
}

func localDevices(g *guest) []string {
	if g.kind == lxc {
		return nil
	}
	values := g.conf.values
	return append(values.pick("ivshmem").keys(), slices.DeleteFunc(values.slots("hostpci usb serial parallel virtiofs"), func(key string) bool {
		mapped := strings.Contains(values[key], "mapping=") || family(key) == "virtiofs"
		return values[key] == "socket" || strings.EqualFold(usbParts.parse(values[key])["host"], "spice") || mapped && !g.running
	})...)
}

func (m migration) targetStorage(source *storage) *storage {
	fallback := ""
	for _, entry := range m.storageMap {
		if from, to, isPair := strings.Cut(entry, ":"); !isPair {
			fallback = entry
		} else if from == source.id {
			return m.storage(to)
		}
	}
	return m.storage(cmp.Or(fallback, source.id))
}

// localVolume returns the volume under key if it must be copied, and refuses one that cannot be.
func (m migration) localVolume(key, value string) *volume {
	g := m.g
	id := g.kind.volumeOf(key, value)
	options := parseMount(value)
	switch {
	case id == "none" || options.on("shared") || isVolumeID(id) && m.storageOf(id).shared:
		return nil
	case g.kind == lxc && mountType(id) != "volume":
		die("cannot migrate local %s mount point '%s'", mountType(id), key)
	case id == "cdrom":
		die("can't migrate local cdrom drive")
	case !isVolumeID(id):
		die("can't migrate local disk '%s': local file/device", id)
	}
	v := m.volume(g.node, id)
	m.targetStorage(v.store).checkUsable(m.target)
	mirrored := m.isMirrored(key, id)
	switch target := m.targetStorage(v.store); {
	case v.content == "iso":
		die("can't migrate local disk '%s': local cdrom image", id)
	case v.owner != g.id:
		die("can't migrate local disk '%s': owned by other VM (owner = VM %d)", id, v.owner)
	case g.conf.snapshotUses(id) && m.live:
		die("can't migrate local disk '%s': online storage migration not possible if non-replicated snapshot exists", id)
	case g.conf.snapshotUses(id) && !v.store.isZFS() && (v.format != "qcow2" || v.store.chainsOnLVM()):
		die("can't migrate local disk '%s': non-migratable snapshot exists", id)
	case v.hasLinkedClones(g.node):
		die("can't migrate local disk '%s': referenced by linked clone(s)", id)
	case v.parent != "":
		die("can't migrate '%s' as it's a clone of '%s'", id, v.parent)
	case m.live && !m.withLocalDisks && family(key) != "unused" && !isCloudinit(id):
		die("can't migrate local disk '%s': can't live migrate attached local disks without with-local-disks option", id)
	case mirrored:
	case target.plugin != v.store.plugin && !target.supports(v.format):
		die("storage migration for '%s' to storage '%s' failed - unsupported format '%s' for storage type %s", id, target.id, v.format, target.plugin)
	case v.store.stream(v.format) == "" || v.store.stream(v.format) != target.stream(v.format):
		die("storage migration for '%s' to storage '%s' failed - cannot migrate from storage type '%s' to '%s'", id, target.id, v.store.plugin, target.plugin)
	}
	return v
}

// stream is the form in which the storage exports and imports a volume, or "" if it cannot (volume_export_formats).
func (st *storage) stream(format string) string {
	switch {
	case st.isZFS():
		return "zfs"
	case st.isDirectory() && format == "subvol":
		return "tar+size"
	case st.isDirectory(), format == "raw" && oneOf(st.plugin, "lvm lvmthin"):
		return format + "+size"
	}
	return ""
}

// isMirrored reports whether QEMU copies the drive while it runs. Other volumes are exported and imported.
func (m migration) isMirrored(key, id string) bool {
	return m.live && indexed(key, busFamilies+" efidisk") && !isCloudinit(id)
}

// volumeReference is a place in a config that names a volume.
type volumeReference struct {
	section props
	key     string
	v       *volume
}

func (m migration) localVolumes(conf *config) (references []volumeReference) {
	for _, section := range []props{conf.values, conf.pending} {
		for _, key := range append(conf.kind.volumeKeys(section), section.slots("unused")...) {
			if v := m.localVolume(key, section[key]); v != nil {
				references = append(references, volumeReference{section, key, v})
			}
		}
	}
	for _, snapshot := range conf.snapshots {
		for _, key := range conf.kind.volumeKeys(snapshot) {
			if strings.Contains(snapshot[key], ":iso/") {
				m.localVolume(key, snapshot[key])
			}
		}
	}
	return references
}

func (m migration) move() {
	g, conf := m.g, m.g.load()
	copies := map[*volume]*volume{}
	for _, r := range m.localVolumes(conf) {
		mirrored := m.isMirrored(r.key, r.v.id())
		if copies[r.v] == nil {
			copies[r.v] = m.transfer(r.v, mirrored)
		}
		size, line := int64(keepSize), r.section[r.key]
		if g.kind == qemu {
			size = r.v.size
		}
		if mirrored {
			drive := parseDrive(r.key, line)
			drive["format"] = copies[r.v].format
			line = driveSchema(r.key).print(drive)
		}
		r.section[r.key] = g.kind.withVolume(r.key, line, copies[r.v].id(), size)
	}
	m.save(g, conf)
	g.node = m.target
}

// transfer moves a volume to the target node. One that is exported keeps its name if that is free there.
func (m migration) transfer(v *volume, mirrored bool) *volume {
	store := m.targetStorage(v.store)
	request := allocation{store: store, node: m.target, owner: v.owner, format: store.copyFormat("", v.format), size: v.size}
	if !mirrored && store.on(m.target)[store.imageName(v.owner, v.stem(), request.format)] == nil {
		request.stem = v.stem()
	}
	copied := m.allocate(request)
	delete(v.store.on(m.g.node), v.name)
	return copied
}

func vmMigrationPreconditions(c *call) any {
	g := c.guest(qemu)
	if c.p["target"] == c.node {
		dieParam("target", "target is local node.")
	}
	allowed, refused := []string{}, object{}
	for _, n := range c.nodes {
		if n.name != c.node {
			allowed, refused[n.name] = append(allowed, n.name), object{}
		}
	}
	disks, values := []object{}, g.conf.values
	for _, key := range values.slots(driveFamilies + " unused") {
		drive := parseDrive(key, values[key])
		if id := drive["file"]; isVolumeID(id) && !c.storageOf(id).shared && !drive.on("shared") {
			unused := family(key) == "unused"
			disk := object{
				"volid": id, "drivename": key, "cdrom": bit(isCDROM(drive)), "is_attached": bit(!unused), "is_unused": bit(unused),
				"is_cloudinit": bit(isCloudinit(id)), "is_tpmstate": bit(key == "tpmstate0"), "is_vmstate": 0,
				"replicate": drive.intOr("replicate", 1), "shared": 0,
			}
			if drive.has("size") {
				disk["size"] = parseSize(drive["size"])
			}
			disks = append(disks, disk)
		}
	}
	mapped, mappings := []string{}, object{}
	for _, key := range values.slots("hostpci usb") {
		if name := pciParts.parse(values[key])["mapping"]; name != "" {
			mapped, mappings[key] = append(mapped, key), object{"name": name}
		}
	}
	answer := object{
		"running": bit(g.running), "allowed_nodes": allowed, "not_allowed_nodes": refused, "local_disks": disks,
		"local_resources": append([]string{}, localDevices(g)...), "mapped-resources": mapped, "mapped-resource-info": mappings,
	}
	if c.version() >= 9 {
		answer["has-dbus-vmstate"] = 1
	}
	return answer
}

func (g *guest) serviceID() string { return fmt.Sprint(g.kind.pick("vm", "ct"), ":", g.id) }
