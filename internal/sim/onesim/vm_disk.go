package onesim

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

func isVolatile(disk vector) bool {
	return strings.EqualFold(disk["TYPE"], "fs") || strings.EqualFold(disk["TYPE"], "swap")
}

// imageOf returns nil for a disk that names no image.
func (c *cloud) imageOf(disk vector, uid int) (*image, error) {
	if id, err := strconv.Atoi(disk["IMAGE_ID"]); err == nil {
		if i, ok := c.images.items[id]; ok {
			return i, nil
		}
		return nil, invalid("Image with ID: %d does not exist", id)
	}
	if name := disk["IMAGE"]; name != "" {
		uid = c.ownerIn(disk, "IMAGE", uid)
		if i, ok := c.images.named(name, uid); ok {
			return i, nil
		}
		return nil, invalid("User %d does not own an image with name: %s . Set IMAGE_UNAME or IMAGE_UID of owner in DISK.", uid, name)
	}
	if !isVolatile(disk) {
		return nil, invalid("Unknown disk type %s", strings.ToUpper(disk["TYPE"]))
	}
	return nil, nil
}

func (c *cloud) describeDatastore(disk vector, d *datastore) {
	disk["DATASTORE"], disk["DATASTORE_ID"], disk["TM_MAD"], disk["CLUSTER_ID"] = d.name, strconv.Itoa(d.id), d.transfer, d.clusters.String()
	for _, key := range []string{"CLONE_TARGET", "LN_TARGET"} {
		disk.inherit(key, d.attrs.get(key))
	}
	disk.inheritAll(d.attrs, c.release.known("DATASTORE", inheritedFromDatastore))
}

func (c *cloud) describeImage(disk vector, i *image) {
	disk["IMAGE"], disk["SOURCE"], disk["DISK_SNAPSHOT_TOTAL_SIZE"] = i.name, i.source, "0"
	disk.setInt("IMAGE_ID", i.id)
	disk.setInt("IMAGE_STATE", int(i.state()))
	disk.setInt("ORIGINAL_SIZE", i.sizeMB)
	disk.inherit("SIZE", disk["ORIGINAL_SIZE"])
	disk.inherit("TARGET", i.attrs.get("TARGET"))
	for _, key := range []string{"DRIVER", "FORMAT"} {
		delete(disk, key)
		disk.inherit(key, strings.ToLower(i.format))
	}
	if delete(disk, "CLONING"); i.condition == imageLocked {
		disk["CLONING"] = "YES"
	}
	if i.role == imageCDROM {
		disk["TYPE"], disk["SAVE"], disk["CLONE"], disk["READONLY"] = "CDROM", "NO", "NO", "YES"
	} else {
		disk["TYPE"], disk["SAVE"], disk["CLONE"] = diskTypes[i.diskType], yesNo(i.persistent), yesNo(!i.persistent)
		disk.inherit("DEV_PREFIX", cmp.Or(i.attrs.get("DEV_PREFIX"), "sd"))
		disk.inherit("READONLY", yesNo(isYes(i.attrs.get("READONLY"))))
		if i.persistent {
			disk["PERSISTENT"] = "YES"
		}
	}
	disk.inheritAll(i.attrs, inheritedFromImage)
	c.describeDatastore(disk, c.datastores.items[i.datastoreID])
}

// placeVolatile completes a volatile disk once the system datastore is known.
func (c *cloud) placeVolatile(disk vector, d *datastore) {
	c.describeDatastore(disk, d)
	disk["FORMAT"] = cmp.Or(d.attrs.get("DRIVER"), disk["FORMAT"], "raw")
	if strings.EqualFold(disk["TYPE"], "swap") {
		disk["FORMAT"] = "raw"
	}
	disk["DRIVER"] = disk["FORMAT"]
}

// acquireDisk completes a disk and returns its image, or nil for a volatile one.
func (r *request) acquireDisk(v *vm, disk vector, id int, hot bool) (*image, error) {
	disk.setInt("DISK_ID", id)
	if disk["SERIAL"] == "auto" {
		disk["SERIAL"] = strconv.Itoa(v.id) + "-" + disk["DISK_ID"]
	}
	i, err := r.imageOf(disk, v.uid)
	if err != nil {
		return nil, err
	}
	if i == nil {
		disk.inherit("DEV_PREFIX", "sd")
		if disk.int("SIZE") <= 0 {
			return nil, invalid("SIZE attribute must be a positive integer value.")
		}
		return nil, nil
	}
	if err := r.authorize(opUse, &i.object); err != nil {
		return nil, err
	}
	size, sized := disk.int("SIZE"), disk["SIZE"] != ""
	switch state := i.state(); {
	case i.isFile():
		return nil, invalid("Image %d (%s) of type %s cannot be used as DISK.", i.id, i.name, imageTypes[i.role])
	case i.persistent && len(i.vms) > 0 && !strings.EqualFold(i.attrs.get("PERSISTENT_TYPE"), "SHAREABLE"):
		return nil, invalid("Cannot acquire image %d, it is persistent and already in use", i.id)
	case i.condition == imageLocked && hot:
		return nil, invalid("Cannot acquire image %d, it is locked", i.id)
	case state == imageCloning || i.condition != imageReady && i.condition != imageLocked:
		return nil, invalid("Cannot acquire image %d, it is in state: %s", i.id, state)
	case sized && i.persistent && size != i.sizeMB:
		return nil, invalid("SIZE attribute is not supported for persistent image [%d].", i.id)
	case sized && i.role == imageCDROM && size != i.sizeMB:
		return nil, invalid("SIZE attribute is not supported for CDROM image [%d].", i.id)
	case sized && size < i.sizeMB:
		return nil, invalid("SIZE of %dMB is less than the image [%d] size of %dMB.", size, i.id, i.sizeMB)
	}
	i.vms[v.id] = true
	r.describeImage(disk, i)
	return i, nil
}

func (c *cloud) releaseDisk(v *vm, disk vector) {
	i, ok := c.images.items[disk.int("IMAGE_ID")]
	if !ok || disk["IMAGE_ID"] == "" {
		return
	}
	i.savedBack = i.savedBack || i.persistent && len(v.history) > 0
	delete(i.vms, v.id)
}

// imageUnlocked lets a VM that waits for an image go on, or fail with it.
func (c *cloud) imageUnlocked(v *vm, i *image) {
	if v.state != stateCloning {
		return
	}
	if i.condition == imageError {
		c.enter(v, stateCloningFailure)
		return
	}
	for _, disk := range v.conf.vectors("DISK") {
		if disk["IMAGE_ID"] == strconv.Itoa(i.id) {
			disk["SOURCE"], disk["DRIVER"], disk["FORMAT"] = i.source, i.format, i.format
			delete(disk, "CLONING")
		}
	}
	c.submit(v)
}

// drives are the disks and the context disk, which share ids and targets.
func (v *vm) drives() []vector {
	return slices.Concat(v.conf.vectors("DISK"), v.conf.vectors("CONTEXT"))
}

func (v *vm) targetInUse(target string) bool {
	return slices.ContainsFunc(v.drives(), func(drive vector) bool { return drive["TARGET"] == target })
}

func (v *vm) assignTarget(drive vector) {
	prefix := drive["DEV_PREFIX"]
	if machine := v.conf.vector("OS")["MACHINE"]; strings.Contains(machine, "q35") || strings.Contains(machine, "virt") {
		prefix = cmp.Or(prefix, "sd")
	}
	for n := 1; drive["TARGET"] == ""; n++ {
		letters := ""
		for rest := n; rest > 0; rest = (rest - 1) / 26 {
			letters = string(rune('a'+(rest-1)%26)) + letters
		}
		if target := cmp.Or(prefix, "hd") + letters; !v.targetInUse(target) {
			drive["TARGET"] = target
		}
	}
}

// takeDisks gives targets to the first OS image, then to CD-ROMs and the context disk, then to the rest.
func (r *request) takeDisks(v *vm) error {
	var system, readOnly, data []vector
	claim := func(name string, drive vector) error {
		duplicate := drive["TARGET"] != "" && v.targetInUse(drive["TARGET"])
		if v.conf.addVector(name, drive); duplicate {
			return invalid("Two disks have defined the same target %s", drive["TARGET"])
		}
		return nil
	}
	disks := v.attrs.takeVectors("DISK")
	for id, disk := range disks {
		i, err := r.acquireDisk(v, disk, id, false)
		if err != nil {
			return recode(err, CodeInternal, "DISK "+strconv.Itoa(id)+": ")
		}
		if err := claim("DISK", disk); err != nil {
			return err
		}
		switch {
		case disk["TARGET"] != "":
		case i != nil && i.role == imageOS && system == nil:
			system = append(system, disk)
		case i != nil && i.role == imageCDROM:
			readOnly = append(readOnly, disk)
		default:
			data = append(data, disk)
		}
	}
	if contexts := v.attrs.takeVectors("CONTEXT"); contexts != nil {
		context := contexts[0]
		context.setInt("DISK_ID", len(disks))
		if err := claim("CONTEXT", context); err != nil {
			return err
		}
		readOnly = append(readOnly, context)
	}
	for _, drive := range slices.Concat(system, readOnly, data) {
		v.assignTarget(drive)
	}
	return nil
}

func (c *cloud) serveDisks() {
	c.vms.serve(c, "attach", "is", opManage, attachDisk)
	c.vms.serve(c, "detach", "ii", opManage, detachDisk)
	c.write("vm.diskresize", "iis", func(r *request) (int, error) {
		v, err := c.vms.fetch(r, r.int(0), opManage)
		if err != nil {
			return 0, err
		}
		if c.release < release72 {
			return r.int(1), resizeDisk(r, v)
		}
		return v.id, resizeDisk(r, v)
	})
}

func (v *vm) disk(id int) vector { return v.conf.find("DISK", "DISK_ID", id) }

func (c *cloud) dropDisk(v *vm, id int) {
	disk := v.disk(id)
	if v.conf.remove("DISK", "DISK_ID", id); v.conf.find("DISK", "IMAGE_ID", disk.int("IMAGE_ID")) == nil { // A VM can attach an image twice.
		c.releaseDisk(v, disk)
	}
}

func attachDisk(r *request, v *vm) error {
	sent, err := r.template(1)
	if err = cmp.Or(err, r.checkRestricted(vmKind, sent)); err != nil {
		return err
	}
	disk, id := sent.vector("DISK"), nextID(v.drives(), "DISK_ID")
	switch {
	case len(v.history) == 0:
		return refused("VM is not running in any host")
	case v.refuseIfRouter() != nil:
		return v.refuseIfRouter()
	case !v.in(stateRunning, statePoweroff):
		return refused("Could not attach a new disk to VM %d, wrong state %s.", v.id, v.state)
	case disk == nil || !sent.storable():
		return refused("Internal error parsing DISK attribute")
	}
	i, err := r.acquireDisk(v, disk, id, true)
	if err != nil {
		return recode(err, CodeAction, "")
	}
	if d, ok := r.datastores.items[v.last().datastoreID]; ok && i == nil {
		r.placeVolatile(disk, d)
	}
	if disk["TARGET"] != "" && v.targetInUse(disk["TARGET"]) {
		err = refused("Target %s is already in use.", disk["TARGET"])
	} else if i != nil && !parseIDs(disk["CLUSTER_ID"])[v.last().clusterID] {
		err = refused("Image [%d] is not part of cluster [%d]", i.id, v.last().clusterID)
	}
	v.conf.addVector("DISK", disk)
	if err = cmp.Or(err, r.admitUsage(&v.object, v.usage())); err != nil {
		r.dropDisk(v, id)
		return err
	}
	v.assignTarget(disk)
	disk["TM_MAD_SYSTEM"], disk["ATTACH"] = v.last().transfer, "YES"
	r.account(v)
	v.turnPage(actionDiskAttach, r.actor())
	r.hotplug(v, stateHotplug, stateAttachDiskOff, func() {
		if delete(v.disk(id), "ATTACH"); r.driverFails(&v.object, DriverAttachDisk) {
			r.dropDisk(v, id)
		}
	})
	return nil
}

func detachDisk(r *request, v *vm) error {
	if err := v.refuseIfRouter(); err != nil {
		return err
	}
	id := r.int(1)
	if v.disk(id) == nil {
		return refused("VM disk does not exist")
	}
	if !v.in(stateRunning, statePoweroff) {
		return refused("Could not detach disk from VM %d, wrong state %s.", v.id, v.state)
	}
	v.disk(id)["ATTACH"] = "YES"
	v.turnPage(actionDiskDetach, r.actor())
	r.hotplug(v, stateHotplug, stateDetachDiskOff, func() {
		if delete(v.disk(id), "ATTACH"); !r.driverFails(&v.object, DriverDetachDisk) {
			r.dropDisk(v, id)
		}
	})
	return nil
}

// resizeDisk shows the new size at once, and takes it back if the driver fails.
func resizeDisk(r *request, v *vm) error {
	id, size := r.int(1), number(r.text(2))
	disk := v.disk(id)
	switch {
	case !isUnsigned(r.text(2)):
		return refused("Disk SIZE is not a valid integer")
	case disk == nil:
		return refused("VM disk does not exist")
	case size <= disk.int("SIZE"):
		return refused("New disk size has to be greater than current one")
	case !v.in(stateRunning, statePoweroff, stateUndeployed):
		return refused("Could not resize disk for VM %d, wrong state %s.", v.id, v.state)
	}
	previous := disk["SIZE"]
	disk.setInt("SIZE", size)
	if err := r.admitUsage(&v.object, v.usage()); err != nil {
		disk["SIZE"] = previous
		return err
	}
	disk["SIZE_PREV"], disk["RESIZE"] = previous, "YES"
	r.account(v)
	off := stateDiskResizeUndeployed
	if v.state != stateUndeployed {
		off = stateDiskResizeOff
		v.turnPage(actionDiskResize, r.actor())
	}
	r.hotplug(v, stateDiskResize, off, func() {
		disk := v.disk(id)
		delete(disk, "SIZE_PREV")
		delete(disk, "RESIZE")
		if r.driverFails(&v.object, DriverResizeDisk) {
			disk["SIZE"] = previous
		} else if i, ok := r.images.items[disk.int("IMAGE_ID")]; ok && isYes(disk["PERSISTENT"]) {
			i.sizeMB = size
			r.recharge(&i.object, i.usage())
		}
	})
	return nil
}
