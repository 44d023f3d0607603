package pvesim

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
)

type storage struct {
	id, plugin string
	settings   props // the definition, from which define derives the next three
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

	snapshotSizes map[string]int64 // by snapshot
	activeOn      string           // the node that can open it, if it is a logical volume
}

func startingStorages() map[string]*storage {
	storages := map[string]*storage{}
	for _, store := range []*storage{
		newStorage("local", "dir", props{"path": "/var/lib/vz", "content": "iso vztmpl backup import snippets"}),
		newStorage("local-vm", "dir", props{"path": "/var/lib/vz-vm"}),
		newStorage("local-lvm", "lvmthin", props{"vgname": "pve", "thinpool": "data"}),
		newStorage("shared", "dir", props{"path": "/mnt/shared", "content": "images rootdir iso vztmpl import snippets", "shared": "1"}),
	} {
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

func newStorage(id, plugin string, settings props) *storage {
	st := &storage{id: id, plugin: plugin, volumes: map[string]map[string]*volume{}}
	st.define(settings)
	return st
}

func (st *storage) define(settings props) {
	if st.id == "local" {
		delete(settings, "nodes")
	}
	st.settings, st.path, st.content = settings, settings["path"], cmp.Or(settings["content"], storagePlugins[st.plugin].usualContent)
	st.shared = settings.on("shared") || oneOf(st.plugin, "nfs cifs pbs iscsi rbd")
}

// unusableOn is the reason why a node cannot use the storage, if there is one.
func (st *storage) unusableOn(node string) string {
	switch {
	case st.settings.on("disable"):
		return fmt.Sprintf("storage '%s' is disabled", st.id)
	case st.settings.has("nodes") && !slices.Contains(splitList(st.settings["nodes"]), node):
		return fmt.Sprintf("storage '%s' is not available on node '%s'", st.id, node)
	}
	return ""
}

func (st *storage) checkUsable(node string) {
	if reason := st.unusableOn(node); reason != "" {
		die("%s", reason)
	}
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
func (st *storage) isDirectory() bool         { return st.path != "" }
func (st *storage) isZFS() bool               { return st.plugin == "zfspool" }
func (st *storage) aclPath() string           { return "/storage/" + st.id }

// contentWords are in a new order on each read, as on the server.
func (st *storage) contentWords() string { return shuffled(strings.Fields(st.content)) }

func shuffled(words []string) string {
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
	lunName       = anchored(`\d+\.\d+\.\d+\.[^/\s]+`)
	zfsVolumeName = anchored(`(?:base(?:vol)?-\d+-\S+/)?((vm|base|subvol|basevol)-(\d+)-\S+)`)
	otherFileName = anchored(`iso/[^/]+\.(?i:iso|img)|vztmpl/[^/]+\.(?i:tar(\.(gz|xz|zst|bz2))?)|` +
		`import/[^/]+\.(ova|ovf|qcow2|raw|vmdk)|snippets/[^/]+|backup/[^/]+`)
	diskNumber   = anchored(`(?:.*/)?(?:vm|base|subvol|basevol)-\d+-disk-(\d+)(?:\.\w+)?`)
	newDiskShape = anchored(`(?:([^/:\s]+):)?(\d+(?:\.\d+)?)`)
)

func (st *storage) parseName(name string) volumeName {
	parsed := volumeName{store: st, name: name, content: "images", format: "raw"}
	if st.plugin == "iscsi" {
		if !lunName.MatchString(name) {
			die("unable to parse iscsi volume name '%s'", name)
		}
		return parsed // A LUN has no owner.
	}
	if st.isZFS() {
		match := zfsVolumeName.FindStringSubmatch(name)
		if match == nil {
			die("unable to parse zfs volume name '%s'", name)
		}
		parsed.name, parsed.isBase = match[1], strings.HasPrefix(match[2], "base")
		parsed.owner, _ = strconv.Atoi(match[3])
		if strings.HasSuffix(match[2], "vol") {
			parsed.format = "subvol"
		}
		return parsed
	}
	if !st.isDirectory() {
		match := lvmVolumeName.FindStringSubmatch(name)
		if match == nil {
			die("unable to parse lvm volume name '%s'", name)
		}
		parsed.owner, _ = strconv.Atoi(match[2])
		parsed.isBase = match[1] == "base"
		if st.plugin == "lvm" && strings.HasSuffix(name, ".qcow2") {
			parsed.format = "qcow2"
		}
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
	switch pool := n.store.settings["pool"]; {
	case n.store.isZFS() && n.format == "subvol":
		return path.Join(cmp.Or(n.store.settings["mountpoint"], "/"+pool), n.name)
	case n.store.isZFS():
		return path.Join("/dev/zvol", pool, n.name)
	case n.store.plugin == "iscsi":
		return path.Join("/dev/disk/by-id", strings.SplitN(n.name, ".", 4)[3])
	case !n.store.isDirectory():
		return path.Join("/dev", n.store.settings["vgname"], n.name)
	}
	return path.Join(n.store.folder(n.content), strings.TrimPrefix(n.name, n.content+"/"))
}

func (st *storage) folder(content string) string {
	usual := map[string]string{"iso": "template/iso", "vztmpl": "template/cache", "backup": "dump"}
	return path.Join(st.path, cmp.Or(st.contentFolders()[content], usual[content], content))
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
