package pvesim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

func createVM(c *call) any {
	c.checkQuorum()
	if c.p.has("storage") {
		c.need("/storage/"+c.p["storage"], "Datastore.AllocateSpace")
	}
	if c.p.on("start") && c.version() >= 9 {
		c.needOnGuest("VM.PowerMgmt")
	}
	c.needToAllocate(c.vmid())
	if c.p.has("archive") {
		dieUnsimulated("restoring a backup")
	}
	settings := c.p.clone()
	settings.take("node vmid pool start storage import-working-storage live-restore bwlimit ha-managed")
	checkSSHKeys(percentDecode(settings["sshkeys"]))
	clampCPUUnits(settings)
	c.normaliseDrives(settings)
	c.checkDriveAccess(settings)
	c.needForVMKeys(settings.keys())
	for _, key := range settings.keys() {
		c.needForDevice(key, settings[key], "set")
	}
	if c.p.on("ha-managed") {
		c.need("/", "Sys.Console")
	}
	c.normaliseNICs(settings)

	failurePrefix := fmt.Sprintf("unable to create VM %d - ", c.vmid())
	prefixed(failurePrefix, func() { c.checkIDUnused(c.vmid()) })
	g := c.addGuest(qemu, c.node, c.vmid(), props{"lock": "create"})
	return c.fork("qmcreate", idText(g.id), func(t *task) {
		t.discardOnFailure(g)
		t.lockGuest(qemu, g.id, func() {
			t.work(func() {
				prefixed(failurePrefix, func() { c.buildVM(t, g, settings) })
				c.finishCreate(t, g)
			})
		})
	})
}

func (c *call) finishCreate(t *task, g *guest) {
	if c.p.has("pool") {
		c.setPool(g.id, c.p["pool"])
	}
	if c.p.on("ha-managed") {
		c.ha.resources[g.serviceID()] = props{"state": []string{"stopped", "started"}[bit(c.p.on("start"))]}
		c.scheduleHARound()
	} else if c.p.on("start") {
		c.startLater(t, g.kind)
	}
}

func (c *call) buildVM(t *task, g *guest, values props) {
	conf := newConfig(qemu, values)
	if values.has("tags") && c.version() >= 9 {
		c.needForTags("", values["tags"])
		values["tags"] = c.normalTags(values["tags"])
	}
	values["meta"] = fmt.Sprintf("creation-qemu=%s,ctime=%d", c.release.qemu, c.now().Unix())
	for _, key := range values.keys() {
		if isDriveKey(key) {
			values[key] = c.realiseDrive(conf, key, values[key])
			t.print("%s: successfully created disk '%s'", key, values[key])
		}
	}
	if !values.on("boot") {
		nics := append(values.slots("net"), "")
		values["boot"] = printBootOrder(without([]string{firstDrive(values, false), firstDrive(values, true), nics[0]}, ""))
	}
	if !values.on("smbios1") {
		values["smbios1"] = "uuid=" + newUUID()
	}
	if values["vmgenid"] == "1" || !values.has("vmgenid") && values["arch"] != "aarch64" {
		values["vmgenid"] = newUUID()
	}
	checkClipboard(values["vga"])
	checkMachine(values["machine"])
	if machine := c.pinnedMachine(values["machine"], values["ostype"]); machine != "" {
		values["machine"] = machine
	}
	c.save(g, conf)
}

func (s *Server) normaliseNICs(settings props) {
	for _, key := range settings.slots("net") {
		nic := vmNICParts.parse(settings[key])
		if !nic.has("macaddr") {
			nic["macaddr"] = s.newMAC()
		}
		settings[key] = printNIC(nic)
	}
}

func printNIC(nic props) string {
	nic = nic.clone()
	nic["model"] += "=" + nic.take("macaddr")["macaddr"]
	return vmNICParts.print(nic)
}

func bootOrder(values props) []string { return splitList(bootParts.parse(values["boot"])["order"]) }

func printBootOrder(devices []string) string {
	if len(devices) == 0 {
		return ""
	}
	return "order=" + strings.Join(devices, ";")
}

func isWindows(ostype string) bool { return strings.HasPrefix(ostype, "w") }

// pinnedMachine ties a Windows guest to the present machine version. It is the canonical form of any other machine.
func (s *Server) pinnedMachine(value, ostype string) string {
	machine := machineParts.parse(value)
	if base, ok := map[string]string{"": "pc-i440fx", "pc": "pc-i440fx", "q35": "pc-q35", "virt": "virt"}[machine["type"]]; ok && isWindows(ostype) {
		machine["type"] = base + "-" + s.release.machineVersion()
	}
	return machineParts.print(machine)
}

func checkMachine(value string) {
	if machine := machineParts.parse(value); machine["viommu"] == "intel" && !strings.Contains(machine["type"], "q35") {
		die("to use Intel vIOMMU please set the machine type to q35")
	}
}

func checkClipboard(value string) {
	vga := vgaParts.parse(value)
	if display := cmp.Or(vga["type"], "std"); vga["clipboard"] == "vnc" && (display == "none" || family(display) == "serial") {
		die("vga type %s is not compatible with VNC clipboard", display)
	}
}

func makeVMTemplate(c *call) any {
	check := func() *guest {
		g := c.guest(qemu)
		g.conf.checkLock()
		switch {
		case len(g.conf.snapshots) > 0:
			die("unable to create template, because VM contains snapshots")
		case g.conf.isTemplate() && !c.p.has("disk"):
			die("you can't convert a template to a template")
		case g.running:
			die("you can't convert a VM to template if VM is running")
		}
		return g
	}
	check()
	return c.forkOnGuest(qemu, "qmtemplate", func(*task) { c.makeTemplate(check(), c.p["disk"]) })
}

// checkVMClone returns the settings to copy and whether the clone is a full one.
func (c *call) checkVMClone() (props, bool) {
	remote := c.cloneTarget() != c.node
	if c.p.has("storage") {
		c.imageStorage(c.p["storage"])
	}
	c.checkCloneStorage()
	c.checkQuorum()
	g := c.guest(qemu)
	g.conf.checkLock()
	values, full := c.cloneSource(g.conf)
	local := false
	for _, key := range values.keys() {
		switch drive := parseDrive(key, values[key]); {
		case family(key) == "serial" || drive["file"] == "none":
		case !isDriveKey(key):
			c.needForDevice(key, values[key], "set")
		case drive["file"] == "cdrom":
			c.need("/", "Sys.Console")
		default:
			// It is the source's storage that must be shared, wherever the copy goes.
			local = local || !c.storageOf(drive["file"]).shared
			if !isCDROM(drive) {
				c.needSpace(c.cloneStorage(drive["file"]))
			}
		}
	}
	if remote && local {
		die("can't clone VM to node '%s' (VM uses local storage)", c.p["target"])
	}
	if c.guests[c.p.int("newid")] != nil && c.guests[c.p.int("newid")].node == c.node {
		die("unable to create VM %s: config file already exists", c.p["newid"])
	}
	for _, key := range clonedDrives(values) {
		file := parseDrive(key, values[key])["file"]
		if full && g.running && !c.p.has("snapname") && key == "tpmstate0" {
			die("cannot clone TPM state while VM is running")
		}
		if !isCopied(key, file, full) && !c.volume(c.node, file).canLink(c.p.has("snapname")) {
			die("Linked clone feature is not supported for '%s' (%s)", file, key)
		}
	}
	return values, full
}

func clonedDrives(values props) []string {
	return slices.DeleteFunc(values.keys(), func(key string) bool { return !isDriveKey(key) || isRemovable(parseDrive(key, values[key])) })
}

func isCopied(key, file string, full bool) bool {
	return full || key == "tpmstate0" || isCloudinit(file)
}

func cloneVM(c *call) any {
	values, full := c.checkVMClone()
	id := c.p.int("newid")
	return c.fork("qmclone", idText(c.vmid()), func(t *task) {
		if c.guests[id] != nil {
			die("close (rename) atomic file '/etc/pve/nodes/%s/qemu-server/%d.conf' failed: File exists", c.node, id)
		}
		clone := c.addGuest(qemu, c.node, id, props{"lock": "clone", "description": " qmclone temporary file"})
		c.cloneFirewall()
		t.discardOnFailure(clone)
		t.lockGuest(qemu, id, func() {
			t.work(func() {
				prefixed("clone failed: ", func() { c.cloneDrives(values, id, full) })
				c.renewIdentity(values)
				c.save(clone, newConfig(qemu, values))
				clone.node = c.cloneTarget()
				if c.p.has("pool") {
					c.setPool(id, c.p["pool"])
				}
			})
		})
	})
}

func (c *call) cloneDrives(values props, owner int, full bool) {
	for _, key := range clonedDrives(values) {
		drive := parseDrive(key, values[key])
		if file := drive["file"]; isCopied(key, file, full) {
			values[key] = c.copyDrive(key, values[key], c.cloneStorage(file), owner)
			continue
		}
		linked := c.linkedClone(c.node, c.volume(c.node, drive["file"]), owner)
		delete(drive, "format")
		values[key] = qemu.withVolume(key, driveSchema(key).print(drive), linked.id(), linked.size)
	}
}

func (c *call) renewIdentity(values props) {
	values["name"] = cmp.Or(c.p["name"], "Copy-of-VM-"+cmp.Or(values["name"], idText(c.vmid())))
	smbios := smbiosParts.parse(values["smbios1"])
	smbios["uuid"] = newUUID()
	values["smbios1"] = smbiosParts.print(smbios)
	if values.on("vmgenid") {
		values["vmgenid"] = newUUID()
	}
	for _, key := range values.slots("net") {
		nic := vmNICParts.parse(values[key])
		nic["macaddr"] = c.newMAC()
		values[key] = printNIC(nic)
	}
}
