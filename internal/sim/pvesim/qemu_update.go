package pvesim

import (
	"cmp"
	"slices"
	"strings"
)

// vmUpdate is one write to a VM's config. Every key is first written as pending, one by one, and only then applied, so
// a write that fails half way leaves some of its keys behind.
type vmUpdate struct {
	*call
	settings         props
	deletes, reverts []string
	order            []string // the boot order that the VM had, as this write changes it
	modified         map[string]bool
}

func updateVMNow(c *call) {
	u := newVMUpdate(c)
	c.awaitGuestLock(qemu, c.vmid())
	g := c.guest(qemu)
	before := g.conf.values
	if u.run(); g.running {
		checkUnplugTime(before, g.conf.values)
	}
}

func updateVMInTask(c *call) any {
	u := newVMUpdate(c)
	upid := c.forkOnGuest(qemu, "qmconfig", func(*task) { u.run() })
	return c.awaitTask(upid, c.p.int("background_delay"), "failed to update VM "+c.p["vmid"]+": ")
}

func newVMUpdate(c *call) *vmUpdate {
	u := &vmUpdate{call: c, settings: c.p.clone(), deletes: splitList(c.p["delete"]), reverts: splitList(c.p["revert"]), modified: map[string]bool{}}
	settings := u.settings
	settings.take("node vmid digest background_delay import-working-storage skiplock delete revert force")
	c.rootOnly("skiplock")
	checkSSHKeys(percentDecode(settings["sshkeys"]))
	clampCPUUnits(settings)
	if len(settings)+len(u.deletes)+len(u.reverts) == 0 {
		die("no options specified")
	}
	if at := slices.Index(u.deletes, "cdrom"); at >= 0 {
		u.deletes[at] = "ide2"
	}
	c.checkRemovals(qemu, settings, u.deletes, u.reverts)
	c.normaliseDrives(settings)
	c.normaliseNICs(settings)
	if settings["vmgenid"] == "1" {
		settings["vmgenid"] = newUUID()
	}
	if settings.has("hookscript") {
		if failure := try(func() { c.checkHookscript(settings["hookscript"]) }); failure != nil {
			dieParam("hookscript", "%s", failure.message)
		}
	}
	c.needForVMKeys(slices.Concat(u.deletes, settings.keys()))
	c.checkDriveAccess(settings)
	for _, key := range settings.slots("net") {
		c.needBridge(vmNICParts.parse(settings[key]))
	}
	u.check()
	return u
}

func (c *call) checkVMUnchanged(conf *config) {
	if c.p.on("digest") && c.p["digest"] != conf.digest {
		if c.release.before(8, 3) {
			die("checksum missmatch (file change by other user?)") //nolint:misspell // the server's words
		}
		die("checksum mismatch (file change by other user?)")
	}
	c.checkLock(conf)
}

func (u *vmUpdate) check() *guest {
	g := u.guest(qemu)
	u.checkVMUnchanged(g.conf)
	if u.settings.has("memory") || u.settings.has("balloon") {
		wanted := props{}
		for _, key := range []string{"memory", "balloon"} {
			wanted[key] = cmp.Or(u.settings[key], g.conf.pending[key], g.conf.values[key])
		}
		if wanted.int("balloon") > vmMemory(wanted) {
			die("balloon value too large (must be smaller than assigned memory)")
		}
	}
	return g
}

func (u *vmUpdate) run() {
	g := u.check()
	for _, key := range u.reverts {
		if g.conf.values.has(key) {
			u.settings[key] = g.conf.values[key]
		} else if g.conf.pending.has(key) {
			u.deletes = append(u.deletes, key)
		}
	}
	u.order = bootOrder(g.conf.values)
	for _, key := range u.deletes {
		if g.conf.values.has(key) || g.conf.pending.has(key) {
			u.modified[key] = true
			u.edit(g, func(conf *config) { u.stageDelete(g, conf, key) })
		}
	}
	// The server walks a Perl hash here, so the order is random there too.
	for key, value := range u.settings {
		u.modified[key] = true
		if !g.conf.pending.has(key) || g.conf.pending[key] != value {
			u.edit(g, func(conf *config) {
				u.stage(g, conf, key, value)
				delete(conf.deletes, key)
			})
		}
	}
	if conf := g.load(); conf.dropIdlePending() {
		u.save(g, conf)
	}
	if !g.conf.hasPending() {
		return
	}
	if g.running {
		dieParams(u.hotplugVM(g, u.modified))
	} else {
		dieParams(u.applyVMPending(g))
	}
}

func (u *vmUpdate) stageBootOrder(conf *config, order []string) {
	u.order, conf.pending["boot"], u.modified["boot"] = order, printBootOrder(order), true
}

func (u *vmUpdate) stageDelete(g *guest, conf *config, key string) {
	value, wasPending := cmp.Or(conf.values[key], conf.pending[key]), conf.pending.has(key)
	delete(conf.pending, key)
	if slices.Contains(u.order, key) {
		u.stageBootOrder(conf, without(u.order, key))
	}
	switch {
	case family(key) == "unused" || key == "vmstate":
		drive := parseDrive(key, value)
		conf.checkProtection("can't remove unused disk '%s'", drive["file"])
		u.needOnGuest("VM.Config.Disk")
		u.destroyDrive(g, conf, key, drive)
		delete(conf.values, key)
		return
	case key == "tags":
		u.needForTags(value, "")
		delete(conf.values, key)
		return
	case isDriveKey(key):
		conf.checkProtection("can't remove drive '%s'", key)
		u.needForDrive(key, value)
		if wasPending {
			u.detachDrive(g, conf, parseDrive(key, value))
		}
	default:
		u.needForDevice(key, value, "delete")
	}
	conf.deletes[key] = u.p.on("force")
}

func (u *vmUpdate) stage(g *guest, conf *config, key, value string) {
	u.needForDevice(key, conf.values[key], "modify")
	u.needForDevice(key, value, "modify")
	switch {
	case isDriveKey(key):
		value = u.stageDrive(g, conf, key, value)
	case key == "description" && u.given[key].isJSONNull:
		// Like a lone newline, it gives no line to write, and so changes nothing.
		value = "\n"
	case key == "vga":
		checkClipboard(value)
	case key == "machine":
		checkMachine(value)
	case key == "tags":
		u.needForTags(conf.values[key], value)
		value = u.normalTags(value)
	case key == "ostype" && !u.settings.has("machine") && !conf.pending.has("machine") && !u.modified["machine"]:
		if machine := u.pinnedMachine(conf.values["machine"], value); machine != "" {
			conf.pending["machine"] = machine
		}
	case key == "cipassword":
		if !isWindows(conf.values["ostype"]) {
			value = hashedPassword(value)
		}
		conf.values[key] = value
		return
	case key == "boot":
		value = u.checkedBootOrder(conf, value)
	}
	conf.pending[key] = value
}

func (u *vmUpdate) stageDrive(g *guest, conf *config, key, value string) string {
	if old := conf.values[key]; old != "" {
		u.needForDrive(key, old)
		version := func(line string) string { return cmp.Or(parseDrive(key, line)["version"], "v1.2") }
		if key == "tpmstate0" && qemu.volumeOf(key, old) == qemu.volumeOf(key, value) && version(old) != version(value) {
			die("cannot change TPM state version after creation")
		}
	}
	u.needForDrive(key, value)
	if conf.pending.has(key) {
		u.detachDrive(g, conf, parseDrive(key, conf.pending[key]))
	}
	line := u.realiseDrive(conf, key, value)
	if len(u.order) > 0 && isRemovable(parseDrive(key, value)) && !slices.Contains(u.order, key) {
		u.stageBootOrder(conf, append(u.order, key))
	}
	return line
}

func (u *vmUpdate) checkedBootOrder(conf *config, value string) string {
	devices := bootOrder(props{"boot": value})
	if len(devices) == 0 {
		return value
	}
	for _, device := range devices {
		if !conf.values.has(device) && !conf.pending.has(device) && !u.settings.has(device) || slices.Contains(u.deletes, device) {
			die("invalid bootorder: device '%s' does not exist'", device)
		}
	}
	if conf.values.has("bootdisk") {
		conf.deletes["bootdisk"] = false
	}
	return "order=" + strings.Join(devices, ";")
}
