package sim

import (
	"cmp"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	storageCapacity = 4 * tib
	lvmExtent       = 4 * mib
	volumeGroup     = "pve"
)

type storage struct {
	id, plugin string // the plugin is dir or lvmthin
	path       string
	content    string // blank-separated
	shared     bool
	volumes    map[string]map[string]*volume // by node, then by name; a shared storage has one entry for all nodes
}

// volumeName is what the id of a volume says about it.
type volumeName struct {
	store   *storage
	name    string // without the base volume of a linked clone
	content string
	format  string
	owner   int
	isBase  bool
}

type volume struct {
	volumeName
	size    int64  // as a guest sees it
	parent  string // the base volume that backs a linked clone on a directory
	created time.Time
	file    *fileContent // nil for guest disks
	mode    fs.FileMode  // zero for the usual one
}

func startingStorages() map[string]*storage {
	storages := map[string]*storage{}
	for _, store := range []*storage{
		{id: "local", plugin: "dir", path: "/var/lib/vz", content: "iso vztmpl backup import snippets"},
		{id: "local-vm", plugin: "dir", path: "/var/lib/vz-vm", content: "images rootdir"},
		{id: "local-lvm", plugin: "lvmthin", content: "images rootdir"},
		{id: "shared", plugin: "dir", path: "/mnt/shared", content: "images rootdir iso vztmpl import snippets", shared: true},
	} {
		store.volumes = map[string]map[string]*volume{}
		storages[store.id] = store
	}
	shared := storages["shared"]
	for name, size := range map[string]int64{
		"iso/tiny.iso": 350 * kib, "import/tiny.qcow2": 196616, "vztmpl/tiny-debian.tar.gz": 2062715, "vztmpl/tiny.tar.gz": 2063213,
	} {
		shared.putFile("", name, &fileContent{size: size}, time.Now())
	}
	shared.on("")["import/tiny.qcow2"].size = 100 * mib
	shared.putFile("", "snippets/user.yaml", contentOf([]byte("#cloud-config\n")), time.Now())
	return storages
}

func (st *storage) on(node string) map[string]*volume {
	if st.shared {
		node = ""
	}
	if st.volumes[node] == nil {
		st.volumes[node] = map[string]*volume{}
	}
	return st.volumes[node]
}

func (st *storage) holds(content string) bool { return oneOf(content, st.content) }
func (st *storage) isDirectory() bool         { return st.plugin == "dir" }
func (st *storage) aclPath() string           { return "/storage/" + st.id }

// contentWords are in a new order on each read, as on the server.
func (st *storage) contentWords() string {
	words := strings.Fields(st.content)
	rand.Shuffle(len(words), func(i, j int) { words[i], words[j] = words[j], words[i] })
	return strings.Join(words, ",")
}

// used counts files only: guest disks are thin and no guest writes to them.
func (st *storage) used(node string) (total int64) {
	for _, v := range st.on(node) {
		if v.file != nil {
			total += v.file.size
		}
	}
	return total
}

func (s *Server) storage(id string) *storage {
	store := s.storages[id]
	if store == nil {
		die("storage '%s' does not exist", id)
	}
	return store
}

var (
	imageFileName = anchored(`(?:\d+/base-[^/\s]+/)?((\d+)/([^/\s]+)\.(raw|qcow2|vmdk|subvol))`)
	lvmVolumeName = anchored(`(vm|base)-(\d+)-\S+`)
	otherFileName = anchored(`iso/[^/]+\.(?i:iso|img)|vztmpl/[^/]+\.(?i:tar(\.(gz|xz|zst|bz2))?)|` +
		`import/[^/]+\.(ova|ovf|qcow2|raw|vmdk)|snippets/[^/]+|backup/[^/]+`)
	diskNumber   = anchored(`(?:.*/)?(?:vm|base|subvol|basevol)-\d+-disk-(\d+)(?:\.\w+)?`)
	newDiskShape = anchored(`(?:([^/:\s]+):)?(\d+(?:\.\d+)?)`)
)

func (st *storage) parseName(name string) volumeName {
	parsed := volumeName{store: st, name: name, content: "images", format: "raw"}
	if !st.isDirectory() {
		match := lvmVolumeName.FindStringSubmatch(name)
		if match == nil {
			die("unable to parse lvm volume name '%s'", name)
		}
		parsed.owner, _ = strconv.Atoi(match[2])
		parsed.isBase = match[1] == "base"
		return parsed
	}
	if match := imageFileName.FindStringSubmatch(name); match != nil {
		parsed.name, parsed.format, parsed.isBase = match[1], match[4], strings.HasPrefix(match[3], "base")
		parsed.owner, _ = strconv.Atoi(match[2])
		return parsed
	}
	if !otherFileName.MatchString(name) {
		die("unable to parse directory volume name '%s'", name)
	}
	if parsed.content, _, _ = strings.Cut(name, "/"); parsed.content == "import" {
		parsed.format = path.Ext(name)[1:]
	}
	return parsed
}

// isVolumeID tells a storage's volume from a path and from the words none and cdrom.
func isVolumeID(id string) bool { return volumeID.verify(id) == nil }

func (s *Server) parseVolume(id string) volumeName {
	if !isVolumeID(id) {
		die("unable to parse volume ID '%s'", id)
	}
	store, name, _ := strings.Cut(id, ":")
	return s.storage(store).parseName(name)
}

// findVolume returns nil if id names no volume on the node, for whatever reason.
func (s *Server) findVolume(node, id string) (v *volume) {
	_ = try(func() {
		name := s.parseVolume(id)
		v = name.store.on(node)[name.name]
	})
	return v
}

func (s *Server) volume(node, id string) *volume {
	name := s.parseVolume(id)
	v := name.store.on(node)[name.name]
	if v == nil {
		die("volume '%s' does not exist", id)
	}
	return v
}

func (s *Server) ownsVolume(guestID int, id string) (owns bool) {
	_ = try(func() { owns = s.parseVolume(id).owner == guestID })
	return owns
}

func (v *volume) id() string { return v.store.id + ":" + path.Join(v.parent, v.name) }

func (n volumeName) path() string {
	if !n.store.isDirectory() {
		return "/dev/" + volumeGroup + "/" + n.name
	}
	return path.Join(n.store.folder(n.content), strings.TrimPrefix(n.name, n.content+"/"))
}

func (st *storage) folder(content string) string {
	usual := map[string]string{"iso": "template/iso", "vztmpl": "template/cache", "backup": "dump"}
	return path.Join(st.path, cmp.Or(usual[content], content))
}

// volumeAt returns nil if no volume on the node has this path.
func (s *Server) volumeAt(node, path string) *volume {
	for _, store := range s.storages {
		for _, v := range store.on(node) {
			if v.path() == path {
				return v
			}
		}
	}
	return nil
}

// detectedSize is the virtual size that qemu-img finds by looking into the file, whatever its name.
func (v *volume) detectedSize() int64 {
	if v.file != nil {
		if size, isQCOW2 := v.file.qcow2Size(); isQCOW2 {
			return size
		}
	}
	return v.size
}

func (st *storage) putFile(node, name string, file *fileContent, now time.Time) *volume {
	v := &volume{volumeName: st.parseName(name), size: file.size, file: file, created: now}
	if size, isQCOW2 := file.qcow2Size(); isQCOW2 && v.format == "qcow2" {
		v.size = size
	}
	st.on(node)[name] = v
	return v
}

// imageName is the name of a guest's volume on this storage; stem is, for instance, vm-100-disk-0.
func (st *storage) imageName(owner int, stem, format string) string {
	if st.isDirectory() {
		return fmt.Sprintf("%d/%s.%s", owner, stem, format)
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

// allocation asks for a new guest volume. Without a stem it gets the first free disk number; the default format is raw.
type allocation struct {
	store        *storage
	node         string
	owner        int
	stem, format string
	size         int64
}

func (s *Server) allocate(a allocation) *volume {
	st, format := a.store, cmp.Or(a.format, "raw")
	if !st.supports(format) {
		die("unsupported format '%s'", format)
	}
	name := st.parseName(st.imageName(a.owner, cmp.Or(a.stem, st.freeStem(a.node, a.owner, format)), format))
	switch exists := st.on(a.node)[name.name] != nil; {
	case exists && st.isDirectory():
		die("disk image '%s' already exists", name.path())
	case exists:
		die(`lvcreate '%[1]s/%[2]s' error:   Logical Volume "%[2]s" already exists in volume group "%[1]s"`, volumeGroup, name.name)
	case a.size == 0 && !st.isDirectory():
		die("lvcreate '%s/%s' error:   --virtualsize may not be zero.", volumeGroup, name.name)
	}
	v := &volume{volumeName: name, size: st.rounded(a.size), created: s.now()}
	st.on(a.node)[v.name] = v
	return v
}

func (st *storage) supports(format string) bool {
	return format == "raw" || st.isDirectory() && oneOf(format, "qcow2 vmdk subvol")
}

func (st *storage) rounded(size int64) int64 {
	if st.isDirectory() {
		return size
	}
	return (size + lvmExtent - 1) / lvmExtent * lvmExtent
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
	if !v.isBase {
		v.rename(node, v.owner, strings.NewReplacer("vm-", "base-", "subvol-", "basevol-").Replace(v.stem()))
	}
}

func (v *volume) canSnapshot() bool {
	return !v.isBase && (!v.store.isDirectory() || v.format == "qcow2")
}

func (v *volume) canLink(fromSnapshot bool) bool {
	if fromSnapshot {
		return !v.store.isDirectory()
	}
	return v.isBase
}

// linkedClone is a qcow2 overlay on a directory. On LVM-thin it is a snapshot, whose id does not name its origin.
func (s *Server) linkedClone(node string, base *volume, owner int) *volume {
	clone := s.allocate(allocation{store: base.store, node: node, owner: owner, format: base.store.copyFormat("qcow2", ""), size: base.size})
	if base.store.isDirectory() {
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
	case name.content != "images":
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
