package onesim

import (
	"cmp"
	"slices"
	"strings"
)

const (
	imageDatastore = iota
	systemDatastore
	fileDatastore
	backupDatastore
)

var (
	datastoreTypes = []string{"IMAGE_DS", "SYSTEM_DS", "FILE_DS", "BACKUP_DS"}
	diskTypes      = []string{"FILE", "CDROM", "BLOCK", "RBD", "RBD_CDROM", "GLUSTER", "GLUSTER_CDROM", "SHEEPDOG", "SHEEPDOG_CDROM", "ISCSI"}
)

// transferDriver is a stock TM_MAD_CONF entry.
type transferDriver struct {
	link, clone, orphans, format             string
	local, migrate, migrateLive, migrateSnap bool
}

var transferDrivers = map[string]transferDriver{
	"dummy":         {link: "NONE", clone: "SYSTEM", migrate: true, migrateLive: true, migrateSnap: true},
	"shared":        {link: "NONE", clone: "SYSTEM", orphans: "FORMAT", migrate: true, migrateLive: true, migrateSnap: true},
	"qcow2":         {link: "NONE", clone: "SYSTEM", orphans: "FORMAT", format: "qcow2", migrate: true, migrateLive: true, migrateSnap: true},
	"ssh":           {link: "SYSTEM", clone: "SYSTEM", orphans: "YES", local: true, migrate: true, migrateLive: true, migrateSnap: true},
	"local":         {link: "SYSTEM", clone: "SYSTEM", orphans: "FORMAT", local: true, migrate: true, migrateLive: true, migrateSnap: true},
	"lvm":           {link: "NONE", clone: "SELF", orphans: "YES", format: "raw", migrate: true},
	"fs_lvm":        {link: "SYSTEM", clone: "SYSTEM", format: "raw", migrate: true},
	"fs_lvm_ssh":    {link: "SYSTEM", clone: "SYSTEM", orphans: "YES", format: "raw", migrate: true, migrateLive: true},
	"ceph":          {link: "NONE", clone: "SELF", orphans: "mixed", format: "raw"},
	"iscsi_libvirt": {link: "NONE", clone: "SELF", format: "raw"},
	"dev":           {link: "NONE", clone: "NONE", format: "raw"},
}

// storageDrivers maps a stock DS_MAD to the attributes that it requires.
var storageDrivers = map[string][]string{
	"dummy": nil, "fs": nil, "lvm": nil,
	"ceph": {"DISK_TYPE", "BRIDGE_LIST"}, "dev": {"DISK_TYPE"}, "iscsi_libvirt": {"DISK_TYPE", "ISCSI_HOST"},
	"restic": {"RESTIC_PASSWORD"}, "rsync": {"RSYNC_HOST", "RSYNC_USER"},
}

type datastore struct {
	object
	datastoreSetup
	disabled       bool
	freeMB, usedMB int
	// unprobed is whether its driver has yet to report its capacity.
	unprobed bool
}

type datastoreSetup struct {
	storage, transfer string
	role, diskType    int
}

func indexOrZero(names []string, name string) int {
	return max(0, slices.Index(names, strings.ToUpper(name)))
}

// configure checks the drivers that a template names and writes their settings into it.
func (s datastoreSetup) configure(t template) (datastoreSetup, error) {
	if name := t.get("TYPE"); name != "" {
		s.role = indexOrZero(datastoreTypes, name)
	}
	if name := t.get("DISK_TYPE"); name != "" {
		s.diskType = indexOrZero(diskTypes, name)
		t.set("DISK_TYPE", diskTypes[s.diskType])
	}
	if s.role == systemDatastore {
		s.storage = "-"
		delete(t, "DS_MAD")
	} else if name := t.get("DS_MAD"); name != "" {
		required, ok := storageDrivers[name]
		if !ok {
			return s, invalid("DS_MAD named %q is not defined in oned.conf", name)
		}
		for _, key := range required {
			if t.get(key) == "" {
				return s, invalid("Datastore template is missing the %q attribute or it's empty.", key)
			}
		}
		s.storage = name
	}
	name := t.get("TM_MAD")
	if name == "" {
		return s, nil
	}
	s.transfer = name
	if s.role == backupDatastore && name == "-" {
		return s, nil
	}
	driver, ok := transferDrivers[name]
	if !ok {
		return s, invalid("TM_MAD named %q is not defined in oned.conf", name)
	}
	driver.describe(t, s.role)
	return s, nil
}

func (d transferDriver) describe(t template, role int) {
	for _, key := range strings.Fields("LN_TARGET CLONE_TARGET SHARED DS_MIGRATE DS_LIVE_MIGRATE DS_MIGRATE_SNAP") {
		delete(t, key)
	}
	if role == systemDatastore {
		t.set("SHARED", yesNo(!d.local))
		t.set("DS_MIGRATE", yesNo(d.migrate))
		t.set("DS_LIVE_MIGRATE", yesNo(d.migrateLive))
		t.set("DS_MIGRATE_SNAP", yesNo(d.migrateSnap))
	} else {
		t.set("LN_TARGET", d.link)
		t.set("CLONE_TARGET", d.clone)
		if d.format != "" {
			t.set("DRIVER", d.format)
		}
	}
	t.set("ALLOW_ORPHANS", cmp.Or(d.orphans, "NO"))
	t.setDefault("PERSISTENT_SNAPSHOTS", "YES")
}

func newDatastore(o object) (*datastore, error) {
	t, role := o.attrs, indexOrZero(datastoreTypes, o.attrs.get("TYPE"))
	if role == backupDatastore {
		t.set("TM_MAD", "-")
	}
	switch {
	case role == systemDatastore && t.get("DS_MAD") != "":
		return nil, invalid("SYSTEM datastores cannot have DS_MAD defined.")
	case role != systemDatastore && t.get("DS_MAD") == "":
		return nil, invalid("No DS_MAD in template.")
	case t.get("TM_MAD") == "":
		return nil, invalid("No TM_MAD in template.")
	}
	setup, err := datastoreSetup{}.configure(t)
	if err != nil {
		return nil, err
	}
	delete(t, "BASE_PATH")
	if t.get("RESTRICTED_DIRS")+t.get("SAFE_DIRS") == "" {
		t.set("RESTRICTED_DIRS", "/")
		t.set("SAFE_DIRS", "/var/tmp")
	}
	if role == imageDatastore || role == systemDatastore {
		t.setDefault("DISK_TYPE", "FILE")
	}
	d := &datastore{object: o, datastoreSetup: setup, freeMB: probedDiskTotal, usedMB: probedDiskUsed}
	d.perms[3] = 1
	if role == systemDatastore {
		d.freeMB, d.usedMB = 3333260, 1429920
	}
	return d, nil
}

// probe has the driver report the capacity, which it does after the call has returned.
func (d *datastore) probe(c *cloud) {
	d.unprobed = true
	c.clock.later(func() { d.unprobed = false })
}

// checkRoom follows Datastore::get_avail_mb. A limit stands in for the capacity.
func (d *datastore) checkRoom(sizeMB int) error {
	free, used := d.freeMB, d.usedMB
	if d.unprobed {
		free, used = 0, 0
	}
	if d.attrs.get("LIMIT_MB") != "" {
		free = max(0, d.attrs.int("LIMIT_MB")-used)
	}
	if sizeMB > free && !strings.EqualFold(d.attrs.get("DATASTORE_CAPACITY_CHECK"), "NO") {
		return refused("Not enough space in datastore")
	}
	return nil
}

func (d *datastore) images(c *cloud) idSet {
	ids := idSet{}
	for id, i := range c.images.items {
		if i.datastoreID == d.id {
			ids[id] = true
		}
	}
	return ids
}

func (d *datastore) write(w *writer, c *cloud, as view) {
	w.raw("<DATASTORE>")
	d.writeOwner(w)
	d.writePermissions(w)
	w.cdata("DS_MAD", d.storage)
	w.cdata("TM_MAD", d.transfer)
	w.printf("<BASE_PATH><![CDATA[/var/lib/one//datastores/%d]]></BASE_PATH><TYPE>%d</TYPE><DISK_TYPE>%d</DISK_TYPE><STATE>%d</STATE>",
		d.id, d.role, d.diskType, bit(d.disabled))
	w.ids("CLUSTERS", d.clusters)
	total, free, used := probedDiskTotal, d.freeMB, d.usedMB
	if d.unprobed {
		total, free, used = 0, 0, 0
	}
	w.printf("<TOTAL_MB>%d</TOTAL_MB><FREE_MB>%d</FREE_MB><USED_MB>%d</USED_MB>", total, free, used)
	w.ids("IMAGES", d.images(c))
	d.writeTemplate(w, as)
	w.raw("</DATASTORE>")
}

func (c *cloud) serveDatastores() {
	p := c.datastores
	p.serveInfo(c)
	p.serveListing(c)
	p.serveRename(c, opManage)
	p.serveOwnership(c)
	p.serveUpdate(c, func(d *datastore, next template) error {
		setup, err := d.configure(next)
		if err != nil {
			return err
		}
		d.datastoreSetup = setup
		next.set("TYPE", datastoreTypes[d.role])
		next.set("TM_MAD", d.transfer)
		if d.role != systemDatastore {
			next.set("DS_MAD", d.storage)
		}
		return nil
	})
	c.write("datastore.allocate", "si", func(r *request) (int, error) {
		clusters, missing := r.clusterFor(1)
		o, err := p.draftFrom(r)
		if err := cmp.Or(missing, err); err != nil {
			return 0, err
		}
		o.clusters = clusters
		d, err := newDatastore(o)
		if err != nil {
			return 0, err
		}
		p.put(d)
		d.probe(c)
		c.retryPlacement()
		return d.id, nil
	})
	p.serveDelete(c, opAdmin, func(_ *request, d *datastore) error {
		if len(d.images(c)) > 0 {
			return refused("Datastore %d is not empty.", d.id)
		}
		return nil
	})
	p.serve(c, "enable", "ib", opManage, func(r *request, d *datastore) error {
		if d.role != systemDatastore {
			return invalid("Only SYSTEM_DS can be disabled or enabled")
		}
		d.disabled = !r.flag(1)
		c.retryPlacement()
		return nil
	})
}
