package pvesim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const (
	cloudinitSize = 4 * mib
	tpmStateSize  = 4 * mib
)

func isDriveKey(key string) bool { return indexed(key, driveFamilies) }

func driveSchema(key string) schema { return driveSchemas[family(key)] }

func parseDrive(key, value string) props { return driveSchema(key).parse(value) }

var cloudinitVolume = anchored(`.*[:/](vm-\d+-)?cloudinit(\.(raw|qcow2|vmdk))?`)

func isCloudinit(file string) bool {
	return strings.Contains(file, "cloudinit") && cloudinitVolume.MatchString(file)
}

func isCDROM(drive props) bool { return drive["media"] == "cdrom" }

// isRemovable is a CD drive other than the cloud-init one.
func isRemovable(drive props) bool { return isCDROM(drive) && !isCloudinit(drive["file"]) }

func cloudinitDrive(section props, except string) string {
	for _, key := range section.slots(busFamilies) {
		if key != except && isCloudinit(parseDrive(key, section[key])["file"]) {
			return key
		}
	}
	return ""
}

func firstDrive(values props, cdrom bool) string {
	for _, key := range values.slots(busFamilies) {
		if isCDROM(parseDrive(key, values[key])) == cdrom {
			return key
		}
	}
	return ""
}

// normaliseDrives rewrites the drives among the settings of a create or update, and refuses what their schema lets by.
func (c *call) normaliseDrives(settings props) {
	if settings.has("cdrom") {
		drive := settings.take("cdrom")["cdrom"]
		if !strings.Contains(drive, "media=") {
			drive += ",media=cdrom"
		}
		settings["ide2"] = drive
	}
	for _, key := range settings.slots(driveFamilies) {
		drive := parseDrive(key, settings[key])
		if !settleDriveOptions(key, drive) {
			dieParam(key, "unable to parse drive options")
		}
		file := drive["file"]
		fresh := newDiskShape.FindStringSubmatch(file)
		if drive.has("import-from") {
			if fresh == nil || gibibytes(fresh[2]) != 0 {
				dieParam(key, "'import-from' requires special syntax - use <storage ID>:0,import-from=<source>")
			}
			for option := range strings.FieldsSeq(map[string]string{"efidisk0": "efitype pre-enrolled-keys", "tpmstate0": "version"}[key]) {
				if !drive.has(option) {
					dieParam(key, "need to specify '%s' when using 'import-from'", option)
				}
			}
		}
		if oneOf(file, "none cdrom") && !drive.has("media") {
			drive["media"] = "cdrom"
		}
		if isVolumeID(file) && fresh == nil && !isCloudinit(file) && c.parseVolume(file).content == "iso" && !isCDROM(drive) {
			dieParam(key, "explicit 'media=cdrom' is required for iso images")
		}
		settings[key] = driveSchema(key).print(drive)
	}
}

// settleDriveOptions converts the byte rates and reports whether the options agree with each other.
func settleDriveOptions(key string, drive props) bool {
	for _, direction := range []string{"", "_rd", "_wr"} {
		if drive.has("bps" + direction) {
			if drive.has("mbps" + direction) {
				return false
			}
			// The server converts whether the option was given instead of its value.
			delete(drive, "bps"+direction)
			drive["mbps"+direction] = "0.000"
		}
		for option, requires := range map[string]string{"mbps%s_max": "mbps%s", "bps%s_max_length": "mbps%s_max", "iops%s_max_length": "iops%s_max"} {
			if drive.on(fmt.Sprintf(option, direction)) && !drive.on(fmt.Sprintf(requires, direction)) {
				return false
			}
		}
		if direction != "" && (drive.on("mbps") && drive.on("mbps"+direction) || drive.on("iops") && drive.on("iops"+direction)) {
			return false
		}
	}
	return !isCDROM(drive) || !drive.on("snapshot") && !drive.has("format") && family(key) != "virtio"
}

func (c *call) imageStorage(id string) *storage {
	store := c.storage(id)
	if !store.holds("images") {
		dieParam("storage", "storage '%s' does not support vm images", id)
	}
	return store
}

func (c *call) checkDriveAccess(settings props) {
	for _, key := range settings.slots(driveFamilies + " unused") {
		drive := parseDrive(key, settings[key])
		file := drive["file"]
		switch fresh := newDiskShape.FindStringSubmatch(file); {
		case file == "none" || strings.HasSuffix(file, ":cloudinit"):
		case file == "cdrom" && isCDROM(drive):
			c.need("/", "Sys.Console")
		case fresh != nil && !isCDROM(drive):
			c.need("/storage/"+fresh[1], "Datastore.AllocateSpace")
			c.imageStorage(fresh[1])
		default:
			c.needVolume(c.vmid(), file)
			if isVolumeID(file) && !oneOf(c.parseVolume(file).content, "images iso") {
				dieParam(key, "content type needs to be 'images' or 'iso'")
			}
		}
		if drive.has("import-from") {
			c.checkImportAccess(key, drive["import-from"])
		}
	}
	if settings.has("vmstatestorage") {
		c.need("/storage/"+settings["vmstatestorage"], "Datastore.AllocateSpace")
	}
}

func (c *call) checkImportAccess(key, source string) {
	if isVolumeID(source) {
		name := c.parseVolume(source)
		if !oneOf(name.content, "images import") {
			dieParam(key, "%s has wrong type '%s' - needs to be 'images' or 'import'", source, name.content)
		}
		if name.owner != 0 {
			c.need(guestPath(name.owner), "VM.Clone")
			return
		}
	}
	c.needVolume(c.vmid(), source)
}

// realiseDrive allocates, imports or looks up a drive's volume and returns the line to store.
func (c *call) realiseDrive(conf *config, key, value string) string {
	drive := parseDrive(key, value)
	file := drive["file"]
	if isCloudinit(file) {
		if other := cmp.Or(cloudinitDrive(conf.values, key), cloudinitDrive(conf.pending, key)); other != "" {
			die("%s - cloud-init drive is already attached at '%s'", key, other)
		}
	}
	switch fresh := newDiskShape.FindStringSubmatch(file); {
	case oneOf(file, "none cdrom"):
		delete(drive, "size")
	case strings.HasSuffix(file, ":cloudinit"):
		store := c.storage(strings.TrimSuffix(file, ":cloudinit"))
		format := cmp.Or(drive.take("format")["format"], store.copyFormat("qcow2", ""))
		drive["file"], drive["media"] = c.allocateCloudinit(store, c.node, c.vmid(), format).id(), "cdrom"
	case fresh != nil:
		v, size := c.newDisk(key, drive, c.storage(fresh[1]), gibibytes(fresh[2]))
		if conf.isTemplate() {
			v.makeBase(c.node)
		}
		drive.take("format import-from")
		drive["file"], drive["size"] = v.id(), formatSize(size)
	case isVolumeID(file):
		if format := c.parseVolume(file).format; drive.has("format") && drive["format"] != format {
			die("drive '%s' - volume '%s' - 'format=%s' option different from storage format '%s'", key, file, drive["format"], format)
		}
		size := c.volume(c.node, file).size
		if size == 0 {
			die("volume %s does not exist", file)
		}
		drive["size"] = formatSize(size)
	default:
		drive["size"] = formatSize(hostDisk)
	}
	return driveSchema(key).print(drive)
}

func (s *Server) allocateCloudinit(store *storage, node string, owner int, format string) *volume {
	return s.allocate(allocation{store: store, node: node, owner: owner, stem: fmt.Sprintf("vm-%d-cloudinit", owner), format: format, size: cloudinitSize})
}

// newDisk also returns the size to record: for a plain disk the one asked for, even where the storage rounds it up.
func (c *call) newDisk(key string, drive props, store *storage, size int64) (*volume, int64) {
	request := allocation{store: store, node: c.node, owner: c.vmid(), format: drive["format"], size: size}
	switch {
	case drive.has("import-from"):
		source, sourceFormat := c.importSource(drive["import-from"])
		request.size, request.format = source, store.copyFormat(drive["format"], sourceFormat)
	case key == "tpmstate0":
		request.size = tpmStateSize
	case key == "efidisk0" && drive["efitype"] == "4m":
		request.size = 528 * kib
		if drive.on("pre-enrolled-keys") && c.version() >= 9 {
			drive["ms-cert"] = "2023k"
		}
	case key == "efidisk0":
		request.size = 128 * kib
	default:
		return c.allocate(request), size
	}
	v := c.allocate(request)
	return v, v.size
}

func (c *call) importSource(source string) (size int64, format string) {
	if !isVolumeID(source) {
		if v := c.volumeAt(c.node, source); v != nil {
			return v.detectedSize(), "raw"
		}
		die("unable to parse volume ID '%s'", source)
	}
	name := c.parseVolume(source)
	if name.content == "import" && c.findVolume(c.node, source) == nil {
		die("failed to stat '%s'", name.path())
	}
	prefixed("cannot import from '"+source+"' - ", func() {
		if owner := c.guests[name.owner]; owner != nil && owner.node != c.node {
			die("owner VM %d not on local node", owner.id)
		}
		if isCloudinit(source) {
			die("cannot import from cloudinit disk")
		}
		size = c.volume(c.node, source).size
	})
	return size, name.format
}

// detachDrive lets go of a drive: the cloud-init volume is destroyed, and a disk that the VM owns becomes unused.
func (s *Server) detachDrive(g *guest, conf *config, drive props) {
	switch file := drive["file"]; {
	case isCloudinit(file):
		s.free(g.node, file)
		clear(conf.cloudinit)
	case !isCDROM(drive) && s.ownsVolume(g.id, file):
		conf.addUnused(file)
	}
}

// destroyDrive frees the volume under key if the VM owns it.
func (s *Server) destroyDrive(g *guest, conf *config, key string, drive props) {
	file := drive["file"]
	if isRemovable(drive) || !s.ownsVolume(g.id, file) {
		return
	}
	if conf.uses(conf.values, file, key) || conf.snapshotUses(file) {
		die("unable to delete '%s' - volume is still in use (snapshot?)", file)
	}
	s.free(g.node, file)
}

// copyDrive makes a full copy of a drive for the guest with this id and returns the copy's line.
func (c *call) copyDrive(key, value string, store *storage, owner int) string {
	drive := parseDrive(key, value)
	format := store.copyFormat(c.p["format"], c.parseVolume(drive["file"]).format)
	var copied *volume
	if isCloudinit(drive["file"]) {
		copied = c.allocateCloudinit(store, c.node, owner, format)
	} else {
		if key == "tpmstate0" && c.version() < 9 {
			format = "raw"
		}
		copied = c.allocate(allocation{store: store, node: c.node, owner: owner, format: format, size: c.volume(c.node, drive["file"]).size})
	}
	delete(drive, "format")
	return qemu.withVolume(key, driveSchema(key).print(drive), copied.id(), copied.size)
}

func unlinkDisks(c *call) {
	c.p["delete"] = c.p.take("idlist")["idlist"]
	updateVMNow(c)
}

func resizeDisk(c *call) any {
	c.rootOnly("skiplock")
	key := c.p["disk"]
	return c.forkOnGuest(qemu, "resize", func(*task) {
		g := c.guest(qemu)
		conf := g.load()
		c.checkVMUnchanged(conf)
		drive := parseDrive(key, conf.values[key])
		if !conf.values.has(key) {
			die("disk '%s' does not exist", key)
		}
		if isCDROM(drive) {
			die("you can't resize a cdrom")
		}
		v := c.volume(g.node, drive["file"])
		c.needSpace(v.store)
		size := v.grownSize(c.p["size"])
		if size < v.size {
			die("shrinking disks is not supported")
		}
		if size > v.size {
			v.resize(size)
			conf.values[key] = qemu.withVolume(key, conf.values[key], drive["file"], size)
			c.save(g, conf)
		}
	})
}

func moveDisk(c *call) any {
	c.checkMoveDestination()
	if c.p.has("target-vmid") {
		return reassignDisk(c)
	}
	key := c.p["disk"]
	c.need("/storage/"+c.p["storage"], "Datastore.AllocateSpace")
	check := func() (g *guest, old string) {
		g = c.guest(qemu)
		g.conf.checkLock()
		checkDigest(c.p["digest"], g.conf.digest)
		drive := parseDrive(key, g.conf.values[key])
		if !g.conf.values.has(key) {
			die("disk '%s' does not exist", key)
		}
		if isRemovable(drive) {
			die("you can't move a cdrom")
		}
		old = drive["file"]
		if name := c.parseVolume(old); name.store.id == c.p["storage"] && cmp.Or(c.p["format"], name.format) == name.format {
			die("you can't move to the same storage with same format")
		}
		c.imageStorage(c.p["storage"])
		if c.p.on("delete") && (g.conf.snapshotUses(old) || g.conf.uses(g.conf.values, old, key)) {
			die("you can't move a disk with snapshots and delete the source")
		}
		return g, old
	}
	check()
	return c.forkOnGuest(qemu, "qmmove", func(*task) {
		g, old := check()
		conf := g.load()
		prefixed("storage migration failed: ", func() {
			if g.running && key == "tpmstate0" {
				die("cannot move TPM state while VM is running")
			}
			if g.running && key == "efidisk0" && conf.values["bios"] != "ovmf" {
				die("no block node found for drive 'drive-efidisk0'")
			}
			conf.values[key] = c.copyDrive(key, conf.values[key], c.storage(c.p["storage"]), g.id)
		})
		if c.p.on("delete") {
			_ = try(func() { c.free(g.node, old) })
		} else {
			conf.addUnused(old)
		}
		c.save(g, conf)
		if conf.isTemplate() {
			c.makeTemplate(g, key)
		}
	})
}

func reassignDisk(c *call) any {
	key := c.p["disk"]
	targetKey := cmp.Or(c.p["target-disk"], key)
	if c.p.int("target-vmid") == c.vmid() {
		dieParam("target-vmid", "must be different than source VMID to reassign disk")
	}
	source, _, _ := c.reassignment(qemu, key, targetKey)
	if family(targetKey) != "unused" && vmSettings[targetKey].check(targetKey, source.conf.values[key], c.version()) != "" {
		die("failed to parse source disk for target disk format - ")
	}
	return c.fork("qmmove", fmt.Sprintf("%d-%s>%s-%s", c.vmid(), key, c.p["target-vmid"], targetKey), func(t *task) {
		t.lockGuest(qemu, c.vmid(), func() {
			t.work(func() {
				source, target, v := c.reassignment(qemu, key, targetKey)
				v.rename(c.node, target.id, v.store.freeStem(c.node, target.id, v.format))
				line := qemu.withVolume(key, source.conf.values[key], v.id(), keepSize)
				c.edit(source, func(conf *config) {
					delete(conf.values, key)
					if order := bootOrder(conf.values); slices.Contains(order, key) {
						conf.values["boot"] = printBootOrder(without(order, key))
					}
				})
				if family(targetKey) == "unused" {
					c.edit(target, func(conf *config) { conf.values[targetKey] = v.id() })
					return
				}
				updateVMNow(&call{Server: c.Server, ctx: c.ctx, user: c.user, node: c.node, p: props{"vmid": idText(target.id), targetKey: line}})
			})
		})
	})
}
