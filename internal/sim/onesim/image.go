package onesim

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

const (
	imageOS = iota
	imageCDROM
	imageDatablock
	imageKernel
	imageRamdisk
	imageContext
)

var imageTypes = []string{"OS", "CDROM", "DATABLOCK", "KERNEL", "RAMDISK", "CONTEXT"}

type imageState int

const (
	imageReady imageState = iota + 1
	imageUsed
	imageDisabled
	imageLocked
	imageError
	imageCloning
	imageDeleting
	imageUsedPersistent
	imageLockedUsed
	imageLockedUsedPersistent
)

func (s imageState) String() string {
	return strings.Fields("INIT READY USED DISABLED LOCKED ERROR CLONE DELETE USED LOCKED_USED LOCKED_USED")[s]
}

type image struct {
	object
	role, diskType, sizeMB, datastoreID int
	persistent                          bool
	registered                          int
	source, path, format, filesystem    string
	// condition is the state before use and cloning are counted.
	condition   imageState
	vms, clones idSet
	clonedFrom  int
	// savedBack is set once a VM has returned the image with its own, empty, list of snapshots.
	savedBack bool
}

func (i *image) state() imageState {
	inUse := len(i.vms) > 0
	switch {
	case i.condition == imageLocked && inUse:
		return imageLockedUsed + imageState(bit(i.persistent))
	case i.condition != imageReady:
		return i.condition
	case i.persistent && inUse:
		return imageUsedPersistent
	case i.persistent && len(i.clones) > 0:
		return imageCloning
	case inUse || len(i.clones) > 0:
		return imageUsed
	}
	return imageReady
}

func (i *image) isFile() bool { return i.role >= imageKernel }

func (i *image) usage() usage {
	u, id := usage{}, strconv.Itoa(i.datastoreID)
	u.add("DATASTORE", id, "IMAGES", 1)
	u.add("DATASTORE", id, "SIZE", float64(i.sizeMB))
	return u
}

func (i *image) write(w *writer, c *cloud, as view) {
	w.raw("<IMAGE>")
	i.writeOwner(w)
	i.writeLock(w)
	i.writePermissions(w)
	w.printf("<TYPE>%d</TYPE><DISK_TYPE>%d</DISK_TYPE><PERSISTENT>%d</PERSISTENT><REGTIME>%d</REGTIME>",
		i.role, i.diskType, bit(i.persistent), i.registered)
	if c.release >= release70 {
		w.printf("<MODTIME>%d</MODTIME>", i.registered)
	}
	w.cdata("SOURCE", i.source)
	w.cdata("PATH", i.path)
	w.cdata("FORMAT", i.format)
	w.cdata("FS", i.filesystem)
	w.printf("<SIZE>%d</SIZE><STATE>%d</STATE><PREV_STATE>%[2]d</PREV_STATE><RUNNING_VMS>%d</RUNNING_VMS><CLONING_OPS>%d</CLONING_OPS>"+
		"<CLONING_ID>%d</CLONING_ID><TARGET_SNAPSHOT>-1</TARGET_SNAPSHOT><DATASTORE_ID>%d</DATASTORE_ID><DATASTORE>%s</DATASTORE>",
		i.sizeMB, int(i.state()), len(i.vms), len(i.clones), i.clonedFrom, i.datastoreID, c.datastores.items[i.datastoreID].name)
	w.ids("VMS", i.vms)
	w.ids("CLONES", i.clones)
	w.raw("<APP_CLONES></APP_CLONES>")
	i.writeTemplate(w, as)
	if i.savedBack {
		w.raw("<SNAPSHOTS></SNAPSHOTS>")
	} else {
		w.vector("SNAPSHOTS", vector{"ALLOW_ORPHANS": "NO", "CURRENT_BASE": "-1", "NEXT_SNAPSHOT": "0"})
	}
	w.raw("<BACKUP_INCREMENTS></BACKUP_INCREMENTS><BACKUP_DISK_IDS></BACKUP_DISK_IDS></IMAGE>")
}

func newImage(o object, d *datastore) *image {
	return &image{object: o, datastoreID: d.id, diskType: d.diskType, registered: now(),
		condition: imageLocked, vms: idSet{}, clones: idSet{}, clonedFrom: -1}
}

func (c *cloud) serveImages() {
	p := c.images
	p.serveInfo(c)
	p.serveListing(c)
	p.serveUpdate(c, nil)
	p.serveRename(c, opManage)
	p.serveOwnership(c)
	p.serveLocks(c)
	c.write("image.allocate", "si|b", allocateImage)
	c.write("image.clone", "is|i", func(r *request) (int, error) {
		copied, err := r.cloneImage(r.int(0), r.text(1), argument(r, 2, -1))
		if err != nil {
			return 0, err
		}
		return copied.id, nil
	})
	p.serve(c, "delete", "i|b", opManage, func(r *request, i *image) error { return r.deleteImage(i, r.flag(1)) })
	p.serve(c, "enable", "ib", opManage, func(r *request, i *image) error {
		if state := i.state(); state != imageReady && state != imageDisabled && state != imageError {
			return invalid("Could not %s image: Image cannot be in state %s.", map[bool]string{true: "enable", false: "disable"}[r.flag(1)], state)
		}
		i.condition = imageDisabled
		if r.flag(1) {
			i.condition = imageReady
		}
		return nil
	})
	p.serve(c, "persistent", "ib", opManage, func(r *request, i *image) error {
		switch state := i.state(); {
		case i.persistent == r.flag(1):
		case i.isFile():
			return refused("KERNEL, RAMDISK and CONTEXT must be non-persistent")
		case len(i.vms) > 0 || len(i.clones) > 0:
			return invalid("Could not make image %spersistent: Image cannot be in state %s.", strings.Repeat("non-", bit(i.persistent)), state)
		}
		i.persistent = r.flag(1)
		return nil
	})
	p.serve(c, "chtype", "is", opManage, func(r *request, i *image) error {
		role := slices.Index(imageTypes, strings.ToUpper(r.text(1)))
		if role < 0 {
			return invalid("Unknown type %s", r.text(1))
		}
		if role >= imageKernel != i.isFile() {
			return refused("Cannot change image type to an incompatible type for the current datastore.")
		}
		i.role = role
		return nil
	})
}

const imageAllocationFailed = "Error allocating a new image. "

func allocateImage(r *request) (int, error) {
	if _, err := r.template(0); err != nil {
		return 0, err
	}
	d, err := r.datastores.fetch(r, r.int(1), opUse)
	if err != nil {
		return 0, err
	}
	if d.role != imageDatastore && d.role != fileDatastore {
		return 0, failure(CodeAllocate, imageAllocationFailed+"New images can only be allocated in a files or image datastore.")
	}
	o, err := r.images.draftFrom(r)
	if err != nil {
		return 0, recode(err, CodeAllocate, imageAllocationFailed)
	}
	i := newImage(o, d)
	i.path, i.source = o.attrs.take("PATH"), o.attrs.take("SOURCE")
	size, err := strconv.Atoi(o.attrs.take("SIZE"))
	if i.path != "" {
		size = 1024 // What the dummy driver reports for any path.
	} else if (err != nil || size < 0) && i.source == "" {
		return 0, invalid("Cannot parse image SIZE: Wrong number or missing SIZE attribute.")
	}
	i.sizeMB = size
	if err, skipsCheck := d.checkRoom(size), r.flag(2) && r.isAdmin(); err != nil && !skipsCheck {
		return 0, err
	}
	if err := cmp.Or(i.configure(d), r.admitUsage(&i.object, i.usage())); err != nil {
		return 0, recode(r.images.insertFailed(err), CodeAllocate, imageAllocationFailed)
	}
	r.addImage(i)
	return i.id, nil
}

func (i *image) configure(d *datastore) error {
	t := i.attrs
	name := cmp.Or(t.take("TYPE"), "OS")
	if i.role = slices.Index(imageTypes, strings.ToUpper(name)); i.role < 0 {
		return invalid("Unknown type %s", name)
	}
	if i.isFile() != (d.role == fileDatastore) {
		return invalid("IMAGES of type %s cannot be registered in a %s datastore", imageTypes[i.role], datastoreTypes[d.role])
	}
	writable := i.role == imageOS || i.role == imageDatablock
	i.persistent = isYes(t.take("PERSISTENT")) && writable
	i.format, i.filesystem = t.take("FORMAT"), t.take("FS")
	delete(t, "DRIVER")
	if t.setDefault("DEV_PREFIX", "sd"); !writable {
		delete(t, "DEV_PREFIX")
	}
	switch driver := d.attrs.get("DRIVER"); {
	case i.source != "" && i.path != "":
		return invalid("PATH and SOURCE cannot be both set.")
	case i.source != "" && i.format == "":
		return invalid("SOURCE needs FORMAT to be set.")
	case i.source != "":
	case i.path != "":
		i.format = ""
	case !writable:
		return invalid("No PATH nor SOURCE in template.")
	case driver != "":
		i.format = driver
		t.set("DRIVER", driver)
	default:
		i.format = cmp.Or(i.format, "raw")
	}
	return nil
}

// addImage stores a locked image and lets the datastore driver fill it.
func (c *cloud) addImage(i *image) {
	c.images.put(i)
	c.recharge(&i.object, i.usage())
	c.clock.later(func() {
		if original, ok := c.images.items[i.clonedFrom]; ok {
			delete(original.clones, i.id)
		}
		i.clonedFrom = -1
		if i.condition != imageLocked {
			return
		}
		i.condition = imageError
		if !c.driverFails(&i.object, DriverCreateImage) {
			i.condition, i.source, i.format = imageReady, cmp.Or(i.source, "dummy_path"), cmp.Or(i.format, "dummy_format")
		}
		for _, id := range i.vms.sorted() {
			if v, ok := c.vms.items[id]; ok {
				c.imageUnlocked(v, i)
			}
		}
	})
}

func (r *request) cloneImage(id int, name string, datastoreID int) (*image, error) {
	original, err := r.images.fetch(r, id, opUse)
	if err != nil {
		return nil, err
	}
	if state := original.state(); state != imageReady && state != imageUsed && state != imageCloning {
		return nil, invalid("Cannot clone image in state: %s", state)
	}
	if original.isFile() {
		return nil, refused("%s images cannot be cloned.", imageTypes[original.role])
	}
	if datastoreID == -1 {
		datastoreID = original.datastoreID
	}
	d, err := r.datastores.fetch(r, datastoreID, opUse)
	if err != nil {
		return nil, err
	}
	if d.role != imageDatastore {
		return nil, refused("Clone only supported for IMAGE_DS Datastores")
	}
	if err := d.checkRoom(original.sizeMB); err != nil {
		return nil, err
	}
	o, err := r.images.draft(r, name, original.attrs)
	if err != nil {
		return nil, recode(err, CodeAllocate, imageAllocationFailed)
	}
	i := newImage(o, d)
	i.role, i.persistent, i.sizeMB, i.clonedFrom = original.role, original.persistent, original.sizeMB, id
	i.path, i.format, i.filesystem = original.source, original.format, original.filesystem
	if i.role != imageCDROM {
		i.attrs.setDefault("DEV_PREFIX", "sd")
	}
	if err := r.admitUsage(&i.object, i.usage()); err != nil {
		return nil, err
	}
	original.clones[i.id] = true
	r.addImage(i)
	return i, nil
}

func (c *cloud) deleteImage(i *image, force bool) error {
	switch state := i.state(); {
	case state == imageLocked && !force:
		return invalid("Image locked, use --force flag to remove the image. Force delete may leave some files on Datastore")
	case state == imageCloning:
		return refused("Cannot delete image. There are %d active clone operations.", len(i.clones))
	case len(i.vms) > 0 && state != imageError || state == imageUsed:
		return refused("Cannot delete image. There are %d VMs using it.", len(i.vms))
	}
	i.condition = imageDeleting
	c.clock.later(func() {
		c.recharge(&i.object, nil)
		c.images.drop(c, i.id)
	})
	return nil
}
