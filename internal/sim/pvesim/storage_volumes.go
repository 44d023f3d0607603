package pvesim

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
)

// imageName is the name of a guest's volume on this storage; stem is, for instance, vm-100-disk-0.
func (st *storage) imageName(owner int, stem, format string) string {
	if st.isDirectory() {
		return fmt.Sprintf("%d/%s.%s", owner, stem, format)
	}
	if format == "qcow2" {
		return stem + ".qcow2"
	}
	return stem
}

func (n volumeName) stem() string { return strings.TrimSuffix(path.Base(n.name), "."+n.format) }

func (st *storage) freeStem(node string, owner int, format string) string {
	var taken []string
	for name, v := range st.on(node) {
		if v.owner == owner {
			if match := diskNumber.FindStringSubmatch(name); match != nil {
				taken = append(taken, match[1])
			}
		}
	}
	number := 0
	for slices.Contains(taken, strconv.Itoa(number)) {
		number++
	}
	if format == "subvol" {
		return fmt.Sprintf("subvol-%d-disk-%d", owner, number)
	}
	return fmt.Sprintf("vm-%d-disk-%d", owner, number)
}

// allocation asks for a new guest volume. Without a stem it gets the first free disk number; the default format is the storage's.
type allocation struct {
	store        *storage
	node         string
	owner        int
	stem, format string
	size         int64
}

func (s *Server) allocate(a allocation) *volume {
	st, format := a.store, cmp.Or(a.format, a.store.defaultFormat())
	st.checkUsable(a.node)
	if s.noQuorum && st.shared {
		die("cfs-lock 'storage-%s' error: no quorum!", st.id)
	}
	s.checkStorageLock(st)
	if oneOf(st.plugin, "pbs iscsi") {
		die("can't allocate space in %s storage", st.plugin)
	}
	if !st.supports(format) {
		die("unsupported format '%s'", format)
	}
	name := st.parseName(st.imageName(a.owner, cmp.Or(a.stem, st.freeStem(a.node, a.owner, format)), format))
	switch exists := st.on(a.node)[name.name] != nil; {
	case exists && st.isDirectory():
		die("disk image '%s' already exists", name.path())
	case exists:
		die(`lvcreate '%[1]s/%[2]s' error:   Logical Volume "%[2]s" already exists in volume group "%[1]s"`, st.settings["vgname"], name.name)
	case a.size == 0 && !st.isDirectory() && format != "subvol":
		die("lvcreate '%s/%s' error:   --virtualsize may not be zero.", st.settings["vgname"], name.name)
	}
	if free := storageCapacity - st.used(a.node); st.plugin == "lvm" && free < a.size {
		die("not enough free space (%d < %d)", free, a.size/kib)
	}
	v := &volume{volumeName: name, size: st.rounded(a.size), created: s.now(), activeOn: a.node}
	st.on(a.node)[v.name] = v
	return v
}

// chainsOnLVM is thick LVM that holds qcow2 images, for the sake of snapshots.
func (st *storage) chainsOnLVM() bool {
	return st.plugin == "lvm" && st.settings.on("snapshot-as-volume-chain")
}

func (st *storage) defaultFormat() string {
	if st.chainsOnLVM() {
		return "qcow2"
	}
	return cmp.Or(st.settings["format"], "raw")
}

// isUnreadable is an image whose size only its own header has, in a logical volume that is not active on the node.
func (v *volume) isUnreadable(node string) bool {
	return v.store.plugin == "lvm" && v.format == "qcow2" && v.activeOn != node
}

func (st *storage) supports(format string) bool {
	return format == "raw" || format == "qcow2" && st.chainsOnLVM() || st.isDirectory() && oneOf(format, "qcow2 vmdk") || format == "subvol" && oneOf(st.plugin, "dir zfspool")
}

func (st *storage) rounded(size int64) int64 {
	if st.isDirectory() {
		return size
	}
	unit := lvmExtent
	if st.isZFS() {
		unit = mib
	}
	return (size + unit - 1) / unit * unit
}

// copyFormat is the format of a copy on this storage: the one asked for, else the source's, else raw.
func (st *storage) copyFormat(asked, source string) string {
	if format := cmp.Or(asked, source); st.supports(format) {
		return format
	}
	return "raw"
}

func (v *volume) hasLinkedClones(node string) bool {
	for _, other := range v.store.on(node) {
		if other.parent == v.name {
			return true
		}
	}
	return false
}

// free destroys a volume. One that is already gone is no error.
func (s *Server) free(node, id string) {
	if v := s.findVolume(node, id); v != nil {
		if v.store.plugin == "iscsi" {
			die("can't free space in iscsi storage")
		}
		if v.hasLinkedClones(node) {
			die("base volume '%s' is still in use by linked clones", v.name)
		}
		delete(v.store.on(node), v.name)
	}
}

func (v *volume) rename(node string, owner int, stem string) {
	delete(v.store.on(node), v.name)
	v.volumeName = v.store.parseName(v.store.imageName(owner, stem, v.format))
	v.store.on(node)[v.name] = v
}

func (v *volume) makeBase(node string) {
	if !v.isBase && !oneOf(v.store.plugin, "lvm iscsi") {
		v.rename(node, v.owner, strings.NewReplacer("vm-", "base-", "subvol-", "basevol-").Replace(v.stem()))
	}
}

func (v *volume) canSnapshot() bool {
	return !v.isBase && (v.format == "qcow2" || oneOf(v.store.plugin, "lvmthin zfspool"))
}

func (v *volume) canLink(fromSnapshot bool) bool {
	if fromSnapshot {
		return v.store.plugin == "lvmthin"
	}
	return v.isBase
}

// linkedClone is a qcow2 overlay on a directory. On LVM-thin it is a snapshot, whose id does not name its origin.
func (s *Server) linkedClone(node string, base *volume, owner int) *volume {
	format := base.format
	if base.store.isDirectory() {
		format = "qcow2"
	}
	clone := s.allocate(allocation{store: base.store, node: node, owner: owner, format: format, size: base.size})
	if base.store.plugin != "lvmthin" {
		clone.parent = base.name
	}
	return clone
}

// grownSize is the size that a resize asks for, which a leading plus makes relative.
func (v *volume) grownSize(request string) int64 {
	if extra, relative := strings.CutPrefix(request, "+"); relative {
		return v.size + parseSize(extra)
	}
	return parseSize(request)
}

func (v *volume) resize(size int64) {
	if v.store.plugin == "iscsi" {
		die("volume resize is not possible on iscsi device")
	}
	if v.isBase && v.store.isDirectory() {
		// Base images are read-only files.
		options := ""
		if v.format == "qcow2" {
			options = "'--preallocation=metadata' "
		}
		die("command '/usr/bin/qemu-img resize %s-f %s %s %d' failed: exit code 1", options, v.format, v.path(), size)
	}
	v.size = v.store.rounded((size + kib - 1) / kib * kib)
}

// needVolume checks that the caller may use a volume for the guest with this id.
func (c *call) needVolume(guestID int, id string) {
	if !isVolumeID(id) {
		if !c.isRoot() {
			die("Only root can pass arbitrary filesystem paths. at /usr/share/perl5/PVE/Storage.pm line 651.")
		}
		return
	}
	switch name := c.parseVolume(id); {
	case c.can(name.store.aclPath(), "Datastore.Allocate"):
	case oneOf(name.content, "iso vztmpl import"):
		c.need(name.store.aclPath(), "Datastore.AllocateSpace", "Datastore.Audit")
	case name.content != "images" || name.owner == 0:
		die("missing privileges to access %s", id)
	case name.owner != guestID:
		c.need(name.store.aclPath(), "Datastore.Audit")
		c.need(guestPath(name.owner), "VM.Config.Disk")
	}
}

func (c *call) needSpace(store *storage) { c.need(store.aclPath(), "Datastore.AllocateSpace") }

func (c *call) checkHookscript(id string) {
	if c.parseVolume(id).content != "snippets" {
		die("'%s' is not in the snippets directory", id)
	}
	switch v := c.findVolume(c.node, id); {
	case v == nil:
		die("script '%s' does not exist", id)
	case v.mode&0o111 == 0:
		die("script '%s' is not executable", id)
	}
}
