package onesim

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var applianceKind = &kind{method: "marketapp", element: "MARKETPLACEAPP", noun: "marketplaceapp", acl: "MARKETPLACEAPP", bit: 1 << 52, owned: true}

var applianceTypes = []string{"UNKNOWN", "IMAGE", "VMTEMPLATE", "SERVICE_TEMPLATE"}

const applianceOfImage = 1

const (
	applianceReady = iota + 1
	applianceLocked
	applianceError
	applianceDisabled
)

type appliance struct {
	object
	market                            *marketplace
	role, state, origin, registered   int
	sizeMB                            int
	source, checksum, format, version string
}

func (a *appliance) write(w *writer, _ *cloud, as view) {
	w.printf("<MARKETPLACEAPP><ID>%d</ID><UID>%d</UID><GID>%d</GID><UNAME>%s</UNAME><GNAME>%s</GNAME>", a.id, a.uid, a.gid, a.uname, a.gname)
	a.writeLock(w)
	w.printf("<REGTIME>%d</REGTIME><NAME>%s</NAME>", a.registered, a.name)
	w.cdata("ZONE_ID", "0")
	w.cdata("ORIGIN_ID", strconv.Itoa(a.origin))
	w.cdata("SOURCE", a.source)
	w.cdata("MD5", a.checksum)
	w.printf("<SIZE>%d</SIZE>", a.sizeMB)
	w.cdata("DESCRIPTION", a.attrs.get("DESCRIPTION"))
	w.cdata("VERSION", a.version)
	w.cdata("FORMAT", a.format)
	w.cdata("APPTEMPLATE64", a.attrs.get("APPTEMPLATE64"))
	w.printf("<MARKETPLACE_ID>%d</MARKETPLACE_ID><MARKETPLACE>%s</MARKETPLACE><STATE>%d</STATE><TYPE>%d</TYPE>", a.market.id, a.market.name, a.state, a.role)
	a.writePermissions(w)
	a.writeTemplate(w, as)
	w.raw("</MARKETPLACEAPP>")
}

func dropDriversKeys(attrs template) {
	for _, key := range []string{"SOURCE", "SIZE", "MD5", "FORMAT", "REGTIME", "ORIGIN_ID"} {
		delete(attrs, key)
	}
}

func (c *cloud) serveAppliances() {
	p := c.appliances
	p.serveInfo(c)
	p.serveListing(c)
	p.serveRename(c, opManage)
	p.serveOwnership(c)
	p.serveLocks(c)
	p.serveUpdate(c, func(a *appliance, next template) error {
		dropDriversKeys(next)
		a.version = next.get("VERSION")
		return nil
	})
	c.write("marketapp.allocate", "si", allocateAppliance)
	p.serve(c, "enable", "ib", opManage, func(r *request, a *appliance) error {
		if a.state == applianceReady || a.state == applianceDisabled {
			a.state = map[bool]int{true: applianceReady, false: applianceDisabled}[r.flag(1)]
		}
		return nil
	})
	p.serve(c, "delete", "i", opManage, func(_ *request, a *appliance) error {
		if c.marketDrivers[a.market.driver()].public {
			return refused("Cannot delete marketplaceapp. Delete disabled for market: %s", a.market.name)
		}
		delete(a.market.appliances, a.id)
		c.clock.later(func() { p.drop(c, a.id) })
		return nil
	})
}

func allocateAppliance(r *request) (int, error) {
	if err := r.authorizeCreate(applianceKind); err != nil {
		return 0, err
	}
	m, ok := r.marketplaces.items[r.int(1)]
	if !ok {
		return 0, invalid("Cannot find associated MARKETPLACE ID = %d", r.int(1))
	} else if r.marketDrivers[m.driver()].public {
		return 0, refused("Create disabled for market: %s", m.name)
	}
	o, err := r.appliances.draftFrom(r)
	origin, noOrigin := strconv.Atoi(o.attrs.get("ORIGIN_ID"))
	if err == nil && noOrigin != nil {
		err = invalid("Missing ORIGIN_ID for the MARKETPLACEAPP")
	}
	if err != nil {
		return 0, recode(withoutFullStop(err), CodeAllocate, "Error allocating a new marketplaceapp. ")
	}
	dropDriversKeys(o.attrs)
	delete(o.attrs, "ZONE_ID")
	a := &appliance{
		object: o, market: m, state: applianceReady, origin: origin, registered: now(), version: cmp.Or(o.attrs.get("VERSION"), "0.0"),
		role: max(0, slices.Index(applianceTypes, strings.ToUpper(cmp.Or(o.attrs.get("TYPE"), "IMAGE")))),
	}
	r.appliances.put(a)
	m.appliances[a.id] = true
	return a.id, r.store(a)
}

// store has the driver copy an appliance's image. The appliance stays if that cannot begin.
func (c *cloud) store(a *appliance) error {
	problem := ""
	if _, exists := c.images.items[a.origin]; a.role == applianceOfImage && !exists {
		problem = "Image does not exist."
	} else if a.role == 0 {
		problem = "Marketplace app type not supported."
	}
	if problem != "" {
		a.state = applianceError
		a.attrs.set("ERROR", time.Now().Format(time.ANSIC)+" : "+problem)
		return invalid("%s", problem)
	}
	if a.role == applianceOfImage {
		a.state = applianceLocked
		c.clock.later(func() {
			if a.state = applianceError; !c.driverFails(&a.object, DriverImportAppliance) {
				a.state, a.source, a.checksum, a.format, a.sizeMB = applianceReady, "dummy_source", "dummy_md5", "raw", 64
			}
		})
	}
	return nil
}
