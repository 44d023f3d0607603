package pvesim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Every node has its system on sda, and the empty disks sdb to sdg.
const (
	spareDisks = "b c d e f g"
	diskBytes  = tib
	byIDPrefix = "/dev/disk/by-id/ata-SIMULATED_DISK_"
)

// zpool is a pool of whole disks, which are known by their letters. One that is destroyed keeps its disks partitioned
// until they are wiped.
type zpool struct {
	name, level, draid string
	disks              []string
	destroyed          bool
}

var leastDisks = map[string]int{"single": 1, "mirror": 2, "raid10": 4, "raidz": 3, "raidz2": 4, "raidz3": 5, "draid": 3, "draid2": 4, "draid3": 5}

var draidConfig = schema{"spares": natural.required(), "data": integerIn(1, unbounded).required()}

func zfsRoutes() []route {
	const path = " /nodes/{node}/disks/zfs"
	one, audit, admin := schema{"name": storageID.required()}, perm("/", "Sys.Audit"), perm("/", "Sys.Modify")
	return []route{
		{at: "GET /nodes/{node}/disks/list", params: each("include-partitions skipsmart", boolean), handle: listDisks, guard: func(c *call) {
			if !c.can("/", "Sys.Audit") && !c.can("/nodes/"+c.p["node"], "Sys.Audit") {
				dieForbidden("")
			}
		}},
		{at: "GET" + path, guard: audit, handle: listZpools},
		{at: "GET" + path + "/{name}", params: one, guard: audit, handle: zpoolStatus},
		{at: "POST" + path, guard: admin, handle: createZpool, params: one.with(schema{
			"raidlevel": enum("single mirror raid10 raidz raidz2 raidz3 draid draid2 draid3").required(), "devices": text.required(),
			"draid-config": compound(draidConfig), "ashift": integerIn(9, 16), "compression": enum("on off gzip lz4 lzjb zle zstd"), "add_storage": boolean,
		})},
		{at: "DELETE" + path + "/{name}", params: one.with(each("cleanup-config cleanup-disks", boolean)), guard: admin, handle: destroyZpool},
	}
}

// ReplaceDisk swaps one disk of a pool for another, as zpool replace does. Both are paths such as /dev/sdb.
func (s *Server) ReplaceDisk(node, from, to string) {
	defer s.enter()()
	old := strings.TrimPrefix(from, "/dev/sd")
	disks := s.findNode(node).holderOf(old).disks
	disks[slices.Index(disks, old)] = strings.TrimPrefix(to, "/dev/sd")
}

func (n *node) holderOf(disk string) *zpool {
	return n.findZpool(func(p *zpool) bool { return slices.Contains(p.disks, disk) })
}

func (n *node) findZpool(test func(*zpool) bool) *zpool {
	if i := slices.IndexFunc(n.zpools, test); i >= 0 {
		return n.zpools[i]
	}
	return nil
}

func (c *call) namedZpool() *zpool {
	return c.findNode(c.node).findZpool(func(p *zpool) bool { return p.name == c.p["name"] && !p.destroyed })
}

func listDisks(c *call) any {
	var entries []object
	for disk := range strings.FieldsSeq("a " + spareDisks) {
		path, partitions := "/dev/sd"+disk, props{}
		entry := object{"devpath": path, "by_id_link": byIDPrefix + disk, "size": diskBytes, "type": "ssd", "osdid": -1, "serial": disk, "wwn": "0x500000000000000" + disk}
		if disk == "a" {
			entry["used"], partitions = "BIOS boot", props{"1": "BIOS boot", "2": "EFI", "3": "LVM"}
		} else if c.findNode(c.node).holderOf(disk) != nil {
			entry["used"], partitions = "ZFS", props{"1": "ZFS", "9": "ZFS reserved"}
		}
		entries, entry["gpt"] = append(entries, entry), bit(len(partitions) > 0)
		for _, number := range partitions.keys() {
			if c.p.on("include-partitions") {
				entry["used"] = "partitions"
				entries = append(entries, object{"devpath": path + number, "parent": path, "type": "partition", "used": partitions[number], "gpt": 1, "osdid": -1})
			}
		}
	}
	return entries
}

// storagesOn returns the storages of a pool or of its datasets.
func (c *call) storagesOn(p *zpool) (found []*storage) {
	for _, id := range sortedKeys(c.storages) {
		if st := c.storages[id]; st.isZFS() && strings.HasPrefix(st.settings["pool"]+"/", p.name+"/") {
			found = append(found, st)
		}
	}
	return found
}

func listZpools(c *call) any {
	entries := []object{}
	for _, p := range c.findNode(c.node).zpools {
		size, used := int64(len(p.disks))*diskBytes, mib
		for _, st := range c.storagesOn(p) {
			used += st.used(c.node)
		}
		if !p.destroyed {
			entries = append(entries, object{"name": p.name, "size": size, "alloc": used, "free": size - used, "frag": 0, "dedup": 1, "health": "ONLINE"})
		}
	}
	return entries
}

func vdev(name string, children ...object) object {
	entry := object{"name": name, "state": "ONLINE", "read": 0, "write": 0, "cksum": 0, "msg": "", "leaf": bit(children == nil)}
	if children != nil {
		entry["children"] = children
	}
	return entry
}

func zpoolStatus(c *call) any {
	p := c.namedZpool()
	if p == nil {
		die("command '/sbin/zpool status -P %s' failed: exit code 1", c.p["name"])
	}
	var leaves, groups []object
	for _, disk := range p.disks {
		leaves = append(leaves, vdev(byIDPrefix+disk+"-part1"))
	}
	numbered, draid := p.level, draidConfig.parse(p.draid)
	if oneOf(numbered, "raidz draid") {
		numbered += "1" // ZFS spells out the parity.
	}
	switch {
	case p.level == "single":
		groups = leaves
	case p.level == "raid10":
		for pair := range slices.Chunk(leaves, 2) {
			groups = append(groups, vdev(fmt.Sprint("mirror-", len(groups)), pair...))
		}
	case strings.HasPrefix(p.level, "draid"):
		groups = []object{vdev(fmt.Sprintf("%s:%dd:%dc:%ds-0", numbered, draid.intOr("data", len(leaves)-keyIndex(numbered)), len(leaves), draid.int("spares")), leaves...)}
	default:
		groups = []object{vdev(numbered+"-0", leaves...)}
	}
	sections := []object{vdev(p.name, groups...)}
	if draid.on("spares") {
		sections = append(sections, object{"name": "spares", "msg": "", "leaf": 0, "children": []object{{"name": numbered + "-0-0", "state": "AVAIL", "msg": "", "leaf": 1}}})
	}
	return object{"name": p.name, "state": "ONLINE", "errors": "No known data errors", "leaf": 0, "children": sections}
}

func (c *call) unusedDisk(path string) string {
	disk, found := strings.CutPrefix(strings.Replace(path, byIDPrefix, "/dev/sd", 1), "/dev/sd")
	switch {
	case !strings.HasPrefix(path, "/dev/"):
		die("got unusual device path '%s'", path)
	case !found || !oneOf(disk, "a "+spareDisks):
		die("not a valid block device")
	case disk == "a" || c.findNode(c.node).holderOf(disk) != nil:
		die("device '/dev/sd%s' is already in use", disk)
	}
	return disk
}

func createZpool(c *call) any {
	p := &zpool{name: c.p["name"], level: c.p["raidlevel"], draid: c.p["draid-config"]}
	if p.draid != "" && !strings.HasPrefix(p.level, "draid") {
		die("draid-config set without using dRAID level")
	}
	for _, path := range splitList(c.p["devices"]) {
		p.disks = append(p.disks, c.unusedDisk(path))
	}
	if c.p.on("add_storage") {
		c.need("/storage", "Datastore.Allocate")
		c.checkZpoolStorage(p.name)
	}
	draid, count := draidConfig.parse(p.draid), len(p.disks)
	switch needed := leastDisks[p.level] - 2 + draid.int("data") + draid.int("spares"); {
	case c.namedZpool() != nil:
		die("pool '%s' already exists on node '%s'", p.name, c.node)
	case p.level == "raid10" && count%2 != 0:
		die("raid10 needs an even number of disks")
	case p.level == "single" && count > 1:
		die("please give only one disk for single disk mode")
	case count < leastDisks[p.level]:
		die("%s needs at least %d disks", p.level, leastDisks[p.level])
	case p.draid != "" && count < needed:
		die("At least %d disks needed for current dRAID config", needed)
	}
	return c.fork("zfscreate", p.name, func(t *task) {
		t.work(func() {
			for _, disk := range p.disks {
				c.unusedDisk("/dev/sd" + disk)
			}
			t.print("# /sbin/zpool create -o ashift=%d %s", c.p.intOr("ashift", 12), p.name)
			t.print("# /sbin/zfs set compression=%s %s", cmp.Or(c.p["compression"], "on"), p.name)
			here := c.findNode(c.node)
			if here.zpools = append(here.zpools, p); !c.p.on("add_storage") {
				return
			}
			if st := c.storages[p.name]; st != nil {
				st.define(st.settings.with(props{"nodes": sortedList(st.settings["nodes"] + "," + c.node)}))
			} else {
				c.storages[p.name] = newStorage(p.name, "zfspool", props{"pool": p.name, "content": diskContents, "nodes": c.node, "mountpoint": "/" + p.name})
			}
		})
	})
}

// checkZpoolStorage lets a pool join the storage that other nodes have for a pool of its name.
func (c *call) checkZpoolStorage(name string) {
	switch st := c.storages[name]; {
	case st == nil:
	case !st.settings.has("nodes") || slices.Contains(splitList(st.settings["nodes"]), c.node):
		die("Storage ID '%s' already exists on node %s", name, c.node)
	case !st.isZFS():
		die("Option 'type' (zfspool) does not match existing storage configuration '%s'", st.plugin)
	case st.settings["pool"] != name:
		die("Option 'pool' (%s) does not match existing storage configuration '%s'", name, st.settings["pool"])
	}
}

func destroyZpool(c *call) any {
	if c.p.on("cleanup-config") {
		c.need("/storage", "Datastore.Allocate")
	}
	return c.fork("zfsremove", c.p["name"], func(t *task) {
		t.work(func() {
			p, here := c.namedZpool(), c.findNode(c.node)
			if p == nil {
				die("command 'zpool destroy %s' failed: exit code 1", c.p["name"])
			}
			if p.destroyed = true; c.p.on("cleanup-disks") {
				here.zpools = slices.DeleteFunc(here.zpools, func(other *zpool) bool { return other == p })
			}
			for _, st := range c.storagesOn(p) {
				if clear(st.on(c.node)); c.p.on("cleanup-config") && st.settings["pool"] == p.name {
					c.leaveStorage(st)
				}
			}
		})
	})
}

// leaveStorage takes the call's node out of a storage, which goes with its last node.
func (c *call) leaveStorage(st *storage) {
	nodes := splitList(st.settings["nodes"])
	if len(nodes) == 0 {
		for _, n := range c.nodes {
			nodes = append(nodes, n.name)
		}
	}
	if rest := without(nodes, c.node); len(rest) > 0 {
		st.define(st.settings.with(props{"nodes": strings.Join(rest, ",")}))
	} else {
		c.dropStorage(st.id)
	}
}

func (c *call) dropStorage(id string) {
	deleteStorage(&call{Server: c.Server, ctx: c.lifetime, user: c.user, node: c.node, p: props{"storage": id}})
}
