package pvesim

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

type kind string

const (
	qemu kind = "qemu"
	lxc  kind = "lxc"
)

func (k kind) pick(forVM, forContainer string) string {
	if k == qemu {
		return forVM
	}
	return forContainer
}

func (k kind) label() string { return k.pick("VM", "CT") }

// at is the address of a route below one guest.
func (k kind) at(method, below string) string {
	return method + " /nodes/{node}/" + string(k) + "/{vmid}" + below
}

// stored declares every key that a config file of this kind may have.
func (k kind) stored() schema {
	if k == qemu {
		return vmStoredKeys
	}
	return containerStoredKeys
}

type guest struct {
	kind    kind
	id      int
	node    string
	conf    *config // as last written: change a copy from load, then save it
	running bool
	paused  bool
	booted  time.Time
	// prelaunched is a stopped VM whose QEMU a backup has started, without letting the guest run.
	prelaunched bool
}

// config is a guest's config file.
type config struct {
	kind        kind
	values      props
	pending     props
	deletes     map[string]bool // pending deletions, with whether each is forced
	cloudinit   props           // what the cloud-init drive holds, for the keys changed since it was made
	snapshots   map[string]props
	raw         [][2]string // a container's lxc.* lines
	snapshotRaw map[string][][2]string
	file        string // a container's, as text
	digest      string
}

func newConfig(k kind, values props) *config {
	return &config{
		kind: k, values: values, pending: props{}, deletes: map[string]bool{}, cloudinit: props{},
		snapshots: map[string]props{}, snapshotRaw: map[string][][2]string{},
	}
}

func (g *guest) load() *config {
	conf := *g.conf
	conf.values, conf.pending, conf.cloudinit = conf.values.clone(), conf.pending.clone(), conf.cloudinit.clone()
	conf.deletes, conf.snapshots, conf.snapshotRaw = maps.Clone(conf.deletes), maps.Clone(conf.snapshots), maps.Clone(conf.snapshotRaw)
	return &conf
}

func (s *Server) guestOn(k kind, node string, id int) *guest {
	if g := s.guests[id]; g != nil && g.kind == k && g.node == node {
		return g
	}
	return nil
}

// guest is the one in the call's path.
func (c *call) guest(k kind) *guest { return c.guestByID(k, c.vmid()) }

func (c *call) guestByID(k kind, id int) *guest {
	g := c.guestOn(k, c.node, id)
	if g == nil {
		die("Configuration file 'nodes/%s/%s/%d.conf' does not exist", c.node, k.pick("qemu-server", "lxc"), id)
	}
	return g
}

func (c *call) isRunning(k kind) bool {
	g := c.guestOn(k, c.node, c.vmid())
	return g != nil && g.running
}

func (s *Server) checkIDUnused(id int) {
	if g := s.guests[id]; g != nil {
		die("%s %d already exists on node '%s'", g.kind.label(), id, g.node)
	}
}

// addGuest writes a first config file.
func (s *Server) addGuest(k kind, node string, id int, values props) *guest {
	g := &guest{kind: k, id: id, node: node}
	s.save(g, newConfig(k, values))
	s.guests[id] = g
	return g
}

// discardOnFailure removes a half-made guest, and the volumes made for it, if the task fails.
func (t *task) discardOnFailure(g *guest) {
	s := t.server
	earlier := s.volumesOf(g)
	t.onFailure(func() {
		for _, id := range s.volumesOf(g) {
			if !slices.Contains(earlier, id) {
				s.free(g.node, id)
			}
		}
		delete(s.guests, g.id)
		delete(s.firewalls, guestPath(g.id))
	})
}

// volumesOf lists the volumes on the guest's node that bear its id, whether or not its config names them.
func (s *Server) volumesOf(g *guest) (ids []string) {
	for _, store := range s.storages {
		for _, v := range store.on(g.node) {
			if v.owner == g.id {
				ids = append(ids, v.id())
			}
		}
	}
	return ids
}

func (s *Server) attachedVolumes(g *guest, section props) (volumes []*volume) {
	for _, key := range g.kind.volumeKeys(section) {
		if v := s.findVolume(g.node, g.kind.volumeOf(key, section[key])); v != nil {
			volumes = append(volumes, v)
		}
	}
	return volumes
}

// save writes the config file. The guest then has what reading that file back gives, which is not always the same.
func (s *Server) save(g *guest, conf *config) {
	if s.noQuorum {
		die("unable to open file '/etc/pve/nodes/%s/%s/%d.conf.tmp.1000' - Permission denied", g.node, g.kind.pick("qemu-server", "lxc"), g.id)
	}
	if values := conf.values; g.kind == qemu && values.has("smp") {
		if !values.on("sockets") {
			values["sockets"] = values["smp"]
			delete(values, "cores")
		}
		delete(values, "smp")
	}
	conf.checkTypes(conf.values)
	conf.checkTypes(conf.pending)
	for _, key := range conf.values.slots("unused") {
		if conf.uses(conf.values, conf.values[key], key) || conf.uses(conf.pending, conf.values[key], key) {
			delete(conf.values, key)
		}
	}
	if g.kind == qemu && cloudinitDrive(conf.values, "") == "" {
		clear(conf.cloudinit)
	}
	conf.seal()
	g.conf = conf
	g.conf = g.load()
	g.conf.readBack(g.conf.values, false)
	g.conf.readBack(g.conf.pending, true)
}

func (s *Server) edit(g *guest, change func(*config)) {
	conf := g.load()
	change(conf)
	s.save(g, conf)
}

// holdConfigLock sets the lock key until the task ends.
func (t *task) holdConfigLock(g *guest, reason string) {
	t.server.edit(g, func(conf *config) { conf.values["lock"] = reason })
	t.atEnd(func() { t.server.edit(g, func(conf *config) { delete(conf.values, "lock") }) })
}

var (
	storedInteger = anchored(`\d+`)
	storedNumber  = anchored(`\d+(\.\d+)?`)
)

// checkTypes is the config writer's own check, which is stricter than the API's.
func (conf *config) checkTypes(section props) {
	declared := conf.kind.stored()
	for key, value := range section {
		switch valueKind := declared[key].kind; {
		case key == "description":
		case strings.ContainsAny(value, "\n\r"):
			die("unable to parse value of '%s' - property contains a line feed", key)
		case valueKind == "integer" && !storedInteger.MatchString(value), valueKind == "number" && !storedNumber.MatchString(value):
			die("unable to parse value of '%s' - type check ('%s') failed - got '%s'", key, valueKind, value)
		case valueKind == "integer":
			section[key] = strconv.Itoa(section.int(key))
		}
	}
}

// seal sets the digest, which for a container is that of the file that SFTP shows.
func (conf *config) seal() {
	if conf.kind == lxc {
		conf.file = conf.text()
		conf.digest = sha1Hex(conf.file)
		return
	}
	values := conf.values.clone()
	if values["description"] = strings.TrimRight(values["description"], "\n"); !conf.values.on("description") {
		values["description"] = ""
	}
	conf.digest = sha1Hex(fmt.Sprintf("%q %q %v %q %q", values, conf.pending, conf.deletes, conf.cloudinit, conf.snapshots))
}

func (conf *config) readBack(section props, isPending bool) {
	for key, value := range section {
		if key == "description" {
			continue
		}
		// The pattern that reads a line needs one character, and finds it in the blank after the colon.
		if section[key] = strings.Trim(value, " \t"); section[key] == "" {
			section[key] = " "
			// The reader skips a line whose value its key does not allow.
			if conf.kind.stored()[key].checkFormat(key, " ", 9) != nil {
				delete(section, key)
			}
		}
	}
	lines := strings.TrimRight(section["description"], "\n")
	switch {
	case !section.has("description"):
	case !section.on("description") && isPending:
		section["description"] = ""
	case !section.on("description") || lines == "":
		delete(section, "description")
	case conf.kind == qemu:
		section["description"] = strings.TrimRightFunc(lines, unicode.IsSpace)
	default:
		section["description"] = lines + "\n"
	}
}

func (conf *config) isTemplate() bool { return conf.values.on("template") }

func (conf *config) checkLock() {
	if conf.values.has("lock") {
		die("%s is locked (%s)", conf.kind.label(), conf.values["lock"])
	}
}

func (c *call) checkLock(conf *config) {
	if !c.p.on("skiplock") {
		conf.checkLock()
	}
}

func (conf *config) checkProtection(format string, args ...any) {
	if conf.values.on("protection") {
		die("%s - protection mode enabled", fmt.Sprintf(format, args...))
	}
}

func (conf *config) hasPending() bool { return len(conf.pending)+len(conf.deletes) > 0 }

// dropIdlePending forgets the pending changes that would change nothing, and reports whether there were any.
func (conf *config) dropIdlePending() bool {
	before := len(conf.pending) + len(conf.deletes)
	maps.DeleteFunc(conf.pending, func(key, value string) bool { return conf.values.has(key) && conf.values[key] == value })
	maps.DeleteFunc(conf.deletes, func(key string, _ bool) bool { return !conf.values.has(key) })
	return len(conf.pending)+len(conf.deletes) < before
}

func (conf *config) commit(key string) {
	conf.values[key] = conf.pending[key]
	delete(conf.pending, key)
}

func (conf *config) commitDelete(key string) {
	delete(conf.values, key)
	delete(conf.deletes, key)
}

// volumeKeys lists the keys of a section that hold an attached drive or mount point, in the server's order.
func (k kind) volumeKeys(section props) []string {
	if k == qemu {
		return section.slots(driveFamilies)
	}
	return append(section.pick("rootfs").keys(), section.slots("mp")...)
}

func (k kind) volumeOf(key, value string) string {
	if k == qemu {
		return parseDrive(key, value)["file"]
	}
	return parseMount(value)["volume"]
}

// uses reports whether a key of the section, other than except, has the volume attached.
func (conf *config) uses(section props, id, except string) bool {
	return slices.ContainsFunc(conf.kind.volumeKeys(section), func(key string) bool {
		return key != except && conf.kind.volumeOf(key, section[key]) == id
	})
}

func (conf *config) snapshotUses(id string) bool {
	for _, snapshot := range conf.snapshots {
		if conf.uses(snapshot, id, "") {
			return true
		}
	}
	return false
}

func (conf *config) addUnused(id string) {
	for _, key := range conf.values.slots("unused") {
		if conf.values[key] == id {
			return
		}
	}
	for i := 0; ; i++ {
		if key := fmt.Sprint("unused", i); !conf.values.has(key) {
			conf.values[key] = id
			return
		}
	}
}

func (conf *config) snapshot(name string) props {
	snapshot := conf.snapshots[name]
	if snapshot == nil {
		die("snapshot '%s' does not exist", name)
	}
	return snapshot
}

// withVolume is a drive or mount point line that names another volume and, unless size is negative, that size.
func (k kind) withVolume(key, value, id string, size int64) string {
	declared, parts := mountParts, parseMount(value)
	if k == qemu {
		declared, parts = driveSchema(key), parseDrive(key, value)
	}
	parts[declared.mainKey()] = id
	if size >= 0 && family(key) != "unused" {
		parts["size"] = formatSize(size)
	}
	return declared.print(parts)
}

const keepSize = -1

// makeTemplate turns the guest's disks, or the one named, into base volumes.
func (s *Server) makeTemplate(g *guest, only string) {
	s.edit(g, func(conf *config) {
		conf.values["template"] = "1"
		for _, key := range g.kind.volumeKeys(conf.values) {
			value := conf.values[key]
			if v := s.findVolume(g.node, g.kind.volumeOf(key, value)); v != nil && v.content == "images" &&
				!isCloudinit(v.id()) && (only == "" || only == key) {
				v.makeBase(g.node)
				conf.values[key] = g.kind.withVolume(key, value, v.id(), keepSize)
			}
		}
	})
}

func clampCPUUnits(values props) {
	if values.has("cpuunits") {
		values["cpuunits"] = strconv.Itoa(min(max(values.int("cpuunits"), 1), 10000))
	}
}
