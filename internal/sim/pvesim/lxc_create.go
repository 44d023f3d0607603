package pvesim

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
)

func createContainer(c *call) any {
	c.checkQuorum()
	if c.p.on("restore") {
		dieUnsimulated("restoring a backup")
	}
	unprivileged := c.p.on("unprivileged")
	if c.version() >= 9 {
		if unprivileged = c.p["unprivileged"] != "0"; !unprivileged {
			c.need("/", "Sys.Modify")
		}
	}
	if c.p.on("ha-managed") {
		c.need("/", "Sys.Console")
	}
	c.checkIDUnused(c.vmid())
	checkSSHKeys(c.p["ssh-public-keys"])
	c.needToAllocate(c.vmid())

	settings := c.p.clone()
	settings.take("node vmid ostemplate password ssh-public-keys pool storage start force restore unique ignore-unpack-errors bwlimit ha-managed unprivileged")
	clampCPUUnits(settings)
	c.needForContainerKeys(props{}, settings, nil, unprivileged)
	archive := c.p["ostemplate"]
	if isVolumeID(archive) && c.parseVolume(archive).content != "vztmpl" {
		die("unable to use volume %s - content type needs to be 'vztmpl'", archive)
	}
	c.needVolume(c.vmid(), archive)
	mounts := c.takeMounts(settings)

	conf := newConfig(lxc, props{})
	c.changeContainer(&guest{kind: lxc, id: c.vmid(), node: c.node}, conf, settings, nil, nil)
	if unprivileged {
		conf.values["unprivileged"] = "1"
	}
	g := c.addGuest(lxc, c.node, c.vmid(), props{"lock": "create"})
	return c.fork("vzcreate", idText(g.id), func(t *task) {
		t.discardOnFailure(g)
		t.lockGuest(lxc, g.id, func() {
			t.work(func() {
				prefixed(fmt.Sprintf("unable to create CT %d - ", g.id), func() { c.buildContainer(g, conf, mounts) })
				c.finishCreate(t, g)
			})
		})
	})
}

// takeMounts removes the volumes from the settings of a create, and fills in the default storage and root disk.
func (c *call) takeMounts(settings props) props {
	defaultStorage := cmp.Or(c.p["storage"], "local")
	settings.take(strings.Join(settings.slots("unused"), " "))
	mounts := settings.take(strings.Join(lxc.volumeKeys(settings), " "))
	if len(mounts) == 0 {
		mounts["rootfs"] = "4"
	}
	if !mounts.has("rootfs") {
		die("mount points configured, but 'rootfs' not set - aborting")
	}
	for key, value := range mounts {
		if storedNumber.MatchString(value) {
			mounts[key] = defaultStorage + ":" + value
		}
		if id := parseMount(mounts[key])["volume"]; mountType(id) == "volume" {
			store := c.storageOf(id)
			if !store.holds("rootdir") {
				dieParam("storage", "storage '%s' does not support container directories", store.id)
			}
			c.needSpace(store)
		}
	}
	return mounts
}

func (c *call) buildContainer(g *guest, conf *config, mounts props) {
	values := conf.values
	for _, key := range lxc.volumeKeys(mounts) {
		// A volume that exists is measured only by an update.
		if mount := parseMount(mounts[key]); newDiskShape.MatchString(mount["volume"]) {
			values[key] = c.realiseMount(g, mounts[key])
		} else {
			values[key] = mountParts.print(mount)
		}
	}
	archive := c.volume(g.node, c.p["ostemplate"])
	if values["ostype"] != "unmanaged" {
		values["ostype"] = detectSystem(archive.name)
	}
	for key, value := range (props{"arch": "amd64", "hostname": fmt.Sprint("CT", g.id), "memory": "512", "swap": "512"}) {
		values[key] = cmp.Or(values[key], value)
	}
	c.save(g, conf)
}

// detectSystem goes by the archive's name, where the server looks inside it.
func detectSystem(archive string) string {
	for system := range strings.FieldsSeq(containerSystems + " almalinux rockylinux") {
		if strings.Contains(strings.ToLower(archive), system) {
			return strings.NewReplacer("almalinux", "centos", "rockylinux", "centos").Replace(system)
		}
	}
	return "unmanaged"
}

// makeContainerTemplate starts a task but does not name it.
func makeContainerTemplate(c *call) {
	c.awaitGuestLock(lxc, c.vmid())
	g := c.guest(lxc)
	g.conf.checkLock()
	switch {
	case len(g.conf.snapshots) > 0:
		die("unable to create template, because CT contains snapshots")
	case g.conf.isTemplate():
		die("you can't convert a template to a template")
	case g.running:
		die("you can't convert a CT to template if the CT is running")
	}
	c.forkOnGuest(lxc, "vztemplate", func(*task) { c.makeTemplate(c.guest(lxc), "") })
}

func cloneContainer(c *call) any {
	c.checkCloneStorage()
	c.checkQuorum()
	c.awaitGuestLock(lxc, c.vmid())
	source := c.guest(lxc)
	source.conf.checkLock()
	id := c.p.int("newid")
	c.checkIDUnused(id)
	values, full := c.cloneSource(source.conf)
	mounts := values.take(strings.Join(lxc.volumeKeys(values), " "))
	c.checkClonedMounts(source, mounts, full)
	for _, key := range values.slots("net") {
		nic := containerNICParts.parse(values[key])
		c.needBridge(nic)
		delete(nic, "hwaddr")
		values[key] = c.completeNIC(nic)
	}
	maps.Copy(values, c.p.pick("hostname"))
	values["lock"] = "create"
	clone := c.addGuest(lxc, c.node, id, values)
	c.cloneFirewall()
	c.edit(clone, func(conf *config) { conf.raw = source.conf.raw })
	// Even a template is locked, so two clones of one container cannot run at once.
	c.edit(source, func(conf *config) { conf.values["lock"] = "disk" })
	return c.fork("vzclone", idText(source.id), func(t *task) {
		t.discardOnFailure(clone)
		t.holdConfigLock(source, "disk")
		t.work(func() {
			conf := clone.load()
			// The server walks a Perl hash here, so which volume gets which number is random there too.
			for key, value := range mounts {
				prefixed("clone failed: ", func() { conf.values[key] = c.cloneMount(key, value, id, full) })
			}
			delete(conf.values, "lock")
			c.save(clone, conf)
			clone.node = c.cloneTarget()
			if c.p.has("pool") {
				c.setPool(id, c.p["pool"])
			}
		})
	})
}

func (c *call) checkClonedMounts(source *guest, mounts props, full bool) {
	local := false
	for _, key := range mounts.keys() {
		id := parseMount(mounts[key])["volume"]
		if mountType(id) != "volume" {
			die("unable to clone mountpoint '%s' (type %s)", key, mountType(id))
		}
		store := c.cloneStorage(id)
		c.needSpace(store)
		local = local || !store.shared
		if full && source.running && !c.p.has("snapname") {
			die("Full clone of a running container is only possible from a snapshot")
		}
		// A linked clone on a directory is a qcow2 file, which a container cannot use.
		if !full && (store.isDirectory() || !c.volume(c.node, id).canLink(c.p.has("snapname"))) {
			die("Linked clone feature for '%s' is not available", id)
		}
	}
	if c.cloneTarget() != c.node && local {
		die("can't clone CT to node '%s' (CT uses local storage)", c.p["target"])
	}
}

func (c *call) cloneMount(key, value string, owner int, full bool) string {
	original := c.volume(c.node, parseMount(value)["volume"])
	if !full {
		return lxc.withVolume(key, value, c.linkedClone(c.node, original, owner).id(), keepSize)
	}
	return lxc.withVolume(key, value, c.allocateMount(c.cloneStorage(original.id()), c.node, owner, original.size).id(), keepSize)
}
