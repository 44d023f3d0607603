package pvesim

import (
	"cmp"
	"fmt"
	"strings"
)

func mountType(volume string) string {
	switch {
	case strings.HasPrefix(volume, "/dev/"):
		return "device"
	case strings.HasPrefix(volume, "/"):
		return "bind"
	}
	return "volume"
}

func (s *Server) storageOf(id string) *storage {
	if !isVolumeID(id) {
		die("unable to parse volume ID '%s'", id)
	}
	name, _, _ := strings.Cut(id, ":")
	return s.storage(name)
}

func (s *Server) allocateMount(store *storage, node string, owner int, size int64) *volume {
	if !store.holds("rootdir") {
		die("content type 'rootdir' is not available or configured on storage '%s'", store.id)
	}
	request := allocation{store: store, node: node, owner: owner, size: size}
	if size == 0 && store.isDirectory() || store.isZFS() {
		request.format = "subvol"
	}
	return s.allocate(request)
}

// realiseMount allocates or measures a mount point's volume and returns the line to store. A missing volume passes.
func (s *Server) realiseMount(g *guest, value string) string {
	mount := parseMount(value)
	if fresh := newDiskShape.FindStringSubmatch(mount["volume"]); fresh != nil {
		size := gibibytes(fresh[2])
		mount["volume"], mount["size"] = s.allocateMount(s.storage(fresh[1]), g.node, g.id, size).id(), formatSize(size)
	} else if v := s.findVolume(g.node, mount["volume"]); v != nil {
		mount["size"] = formatSize(v.size)
	}
	return mountParts.print(mount)
}

// releaseMount does what replacing or removing key means for its volume, if it has one.
func (s *Server) releaseMount(g *guest, conf *config, key string) {
	switch id := parseMount(conf.values[key])["volume"]; {
	case !isVolumeID(id):
	case family(key) == "mp":
		conf.addUnused(id)
	case family(key) == "unused" && s.ownsVolume(g.id, id) && !conf.snapshotUses(id):
		s.free(g.node, id)
	}
}

func resizeMount(c *call) any {
	key := c.p["disk"]
	check := func() (g *guest, v *volume, size int64) {
		g = c.guest(lxc)
		g.conf.checkLock()
		checkDigest(c.p["digest"], g.conf.digest)
		v = c.volume(g.node, parseMount(g.conf.values[key])["volume"])
		if v.owner != g.id {
			die("can't resize mount point owned by another container (%d)", v.owner)
		}
		c.needSpace(v.store)
		if size = v.grownSize(c.p["size"]); size < v.size {
			die("unable to shrink disk size")
		} else if size == v.size {
			die("disk is already at specified size")
		}
		return g, v, size
	}
	check()
	return c.forkOnGuest(lxc, "resize", func(*task) {
		g, v, size := check()
		v.resize(size)
		c.edit(g, func(conf *config) { conf.values[key] = lxc.withVolume(key, conf.values[key], v.id(), size) })
	})
}

func moveMount(c *call) any {
	c.checkMoveDestination()
	if c.p.has("target-vmid") {
		return reassignMount(c)
	}
	key := c.p["volume"]
	c.need("/storage/"+c.p["storage"], "Datastore.AllocateSpace")
	c.awaitGuestLock(lxc, c.vmid())
	g := c.guest(lxc)
	g.conf.checkLock()
	old := parseMount(g.conf.values[key])["volume"]
	switch {
	case g.running:
		die("cannot move volumes of a running container")
	case family(key) == "unused":
		die("cannot move volume '%s', only configured volumes can be moved to another storage", key)
	case c.p.on("delete") && g.conf.snapshotUses(old):
		die("you can't move a volume with snapshots and delete the source")
	}
	checkDigest(c.p["digest"], g.conf.digest)
	return c.fork("move_volume", idText(g.id), func(t *task) {
		t.holdConfigLock(g, "disk")
		t.work(func() {
			moved := c.allocateMount(c.storage(c.p["storage"]), g.node, g.id, c.volume(g.node, old).size)
			if g.conf.isTemplate() {
				moved.makeBase(g.node)
			}
			c.edit(g, func(conf *config) {
				conf.values[key] = lxc.withVolume(key, conf.values[key], moved.id(), keepSize)
				if !c.p.on("delete") || try(func() { c.free(g.node, old) }) != nil {
					conf.addUnused(old)
				}
			})
		})
	})
}

func reassignMount(c *call) any {
	key := c.p["volume"]
	targetKey := cmp.Or(c.p["target-volume"], key)
	if key == "rootfs" || targetKey == "rootfs" {
		die("Cannot move to/from 'rootfs'")
	}
	if family(key) == "unused" && family(targetKey) != "unused" {
		die("Moving an unused volume to a used one is not possible")
	}
	c.reassignment(lxc, key, targetKey)
	return c.fork("move_volume", fmt.Sprintf("%d-%s>%s-%s", c.vmid(), key, c.p["target-vmid"], targetKey), func(t *task) {
		t.lockGuest(lxc, c.vmid(), func() {
			t.work(func() {
				source, target, v := c.reassignment(lxc, key, targetKey)
				v.rename(c.node, target.id, v.store.freeStem(c.node, target.id, v.format))
				line := lxc.withVolume(key, source.conf.values[key], v.id(), keepSize)
				if family(targetKey) == "unused" {
					line = v.id()
				}
				c.edit(source, func(conf *config) { delete(conf.values, key) })
				c.edit(target, func(conf *config) { conf.values[targetKey] = line })
			})
		})
	})
}
