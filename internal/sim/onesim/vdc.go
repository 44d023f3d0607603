package onesim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// allResources stands for every resource of a kind in a VDC.
const allResources = -10

// A vdc works through ACL rules. Only zone 0 exists, so a member is just an id.
type vdc struct {
	object
	members map[*kind]idSet
}

var vdcResources = []*kind{clusterKind, hostKind, datastoreKind, networkKind}

func newVDC(o object) *vdc {
	v := &vdc{o, map[*kind]idSet{groupKind: {}}}
	for _, k := range vdcResources {
		v.members[k] = idSet{}
	}
	return v
}

func (v *vdc) write(w *writer, _ *cloud, as view) {
	w.printf("<VDC><ID>%d</ID><NAME>%s</NAME>", v.id, v.name)
	w.ids("GROUPS", v.members[groupKind])
	for _, k := range vdcResources {
		w.raw("<", k.element, "S>")
		for _, id := range v.members[k].sorted() {
			w.printf("<%[1]s><ZONE_ID>0</ZONE_ID><%[1]s_ID>%[2]d</%[1]s_ID></%[1]s>", k.element, id)
		}
		w.raw("</", k.element, "S>")
	}
	v.writeTemplate(w, as)
	w.raw("</VDC>")
}

// stockVDCRights are the entries of a stock oned.conf that say what a VDC's rules allow.
var stockVDCRights = map[string]string{
	"DEFAULT_VDC_HOST_ACL": "MANAGE", "DEFAULT_VDC_VNET_ACL": "USE", "DEFAULT_VDC_DATASTORE_ACL": "USE",
	"DEFAULT_VDC_CLUSTER_HOST_ACL": "MANAGE", "DEFAULT_VDC_CLUSTER_NET_ACL": "USE", "DEFAULT_VDC_CLUSTER_DATASTORE_ACL": "USE",
}

// serveConfig answers any user, and leaves out all of oned.conf but the rights of VDCs.
func (c *cloud) serveConfig(overrides map[string]string) {
	c.config = maps.Clone(stockVDCRights)
	maps.Copy(c.config, overrides)
	c.read("system.config", "", func(*request) (body string, _ error) {
		for _, key := range slices.Sorted(maps.Keys(c.config)) {
			body += fmt.Sprintf("<%[1]s><![CDATA[%[2]s]]></%[1]s>", key, c.config[key])
		}
		for _, path := range vmRestricted {
			body += "<VM_RESTRICTED_ATTR><![CDATA[" + path + "]]></VM_RESTRICTED_ATTR>"
		}
		body += "<DATASTORE_CAPACITY_CHECK><![CDATA[yes]]></DATASTORE_CAPACITY_CHECK>"
		return "<OPENNEBULA_CONFIGURATION>" + body + "</OPENNEBULA_CONFIGURATION>", nil
	})
}

func (c *cloud) vdcGrants(groupID int, k *kind, id int) (grants []grant) {
	kinds, target := []*kind{k}, selectID|uint64(id)
	if k == clusterKind {
		kinds, target = []*kind{hostKind, networkKind, datastoreKind}, selectCluster|uint64(id)
	}
	if id == allResources {
		target = selectAll
	}
	for _, each := range kinds {
		setting := k.element
		if k == clusterKind {
			setting += "_" + each.acl
		}
		var rights operation
		for word := range strings.SplitSeq(c.config["DEFAULT_VDC_"+setting+"_ACL"], "+") {
			if bit := slices.Index(operationNames, word); bit >= 0 {
				rights |= 1 << bit
			}
		}
		if rights != 0 {
			grants = append(grants, grant{selectGroup | uint64(groupID), each.bit | target, rights, thisZone})
		}
	}
	return grants
}

func (c *cloud) grantsOfGroup(v *vdc, groupID int) (grants []grant) {
	for _, k := range vdcResources {
		for _, id := range v.members[k].sorted() {
			grants = append(grants, c.vdcGrants(groupID, k, id)...)
		}
	}
	return grants
}

func (c *cloud) grantsOfResource(v *vdc, k *kind, id int) (grants []grant) {
	for _, groupID := range v.members[groupKind].sorted() {
		grants = append(grants, c.vdcGrants(groupID, k, id)...)
	}
	return grants
}

func (c *cloud) addVDCGroup(v *vdc, groupID int) {
	v.members[groupKind][groupID] = true
	for _, g := range c.grantsOfGroup(v, groupID) {
		c.addRule(g)
	}
}

// removeVDCGroup withdraws the rules even if another VDC grants the same.
func (c *cloud) removeVDCGroup(v *vdc, groupID int) {
	delete(v.members[groupKind], groupID)
	for _, g := range c.grantsOfGroup(v, groupID) {
		c.dropRule(g)
	}
}

func (c *cloud) removeVDCResource(v *vdc, k *kind, id int) {
	delete(v.members[k], id)
	for _, g := range c.grantsOfResource(v, k, id) {
		c.dropRule(g)
	}
}

func (c *cloud) serveVDCs() {
	p := c.vdcs
	p.serveInfo(c)
	p.serveListing(c)
	p.serveRename(c, opManage)
	p.serveUpdate(c, nil)
	c.write("vdc.allocate", "s", func(r *request) (int, error) {
		o, err := p.draftFrom(r)
		if err == nil {
			p.put(newVDC(o))
		}
		return o.id, err
	})
	p.serveDelete(c, opAdmin, func(_ *request, v *vdc) error {
		if v.id < firstCustomID {
			return refused("System VDCs (ID < 100) cannot be deleted.")
		}
		for id := range v.members[groupKind] {
			c.removeVDCGroup(v, id)
		}
		return nil
	})
	p.serve(c, "addgroup", "ii", opAdmin, func(r *request, v *vdc) error {
		g, err := c.groups.fetch(r, r.int(1), opAdmin)
		if err != nil {
			return err
		}
		if v.members[groupKind][g.id] {
			return invalid("Group %d is already assigned to the VDC %d", g.id, v.id)
		}
		c.addVDCGroup(v, g.id)
		return nil
	})
	p.serve(c, "delgroup", "ii", opAdmin, func(r *request, v *vdc) error {
		if !v.members[groupKind][r.int(1)] {
			return invalid("Group %d is not assigned to the VDC %d", r.int(1), v.id)
		}
		c.removeVDCGroup(v, r.int(1))
		return nil
	})
	serveVDCResource(c, c.clusters)
	serveVDCResource(c, c.hosts)
	serveVDCResource(c, c.datastores)
	serveVDCResource(c, c.networks)
}

func serveVDCResource[T entity](c *cloud, resources *pool[T]) {
	k := resources.kind
	noun := strings.ToLower(k.element)
	c.vdcs.serve(c, "add"+noun, "iii", opAdmin, func(r *request, v *vdc) error {
		id := r.int(2)
		if _, err := c.zones.get(r.int(1)); err != nil {
			return err
		}
		if _, err := resources.get(id); err != nil && id != allResources {
			return err
		}
		if v.members[k][id] {
			return invalid("%s %d from Zone 0 is already assigned to the VDC", k.acl, id)
		}
		if id == allResources {
			for listed := range v.members[k] {
				c.removeVDCResource(v, k, listed)
			}
		}
		v.members[k][id] = true
		for _, g := range c.grantsOfResource(v, k, id) {
			c.addRule(g)
		}
		return nil
	})
	c.vdcs.serve(c, "del"+noun, "iii", opAdmin, func(r *request, v *vdc) error {
		if r.int(1) != 0 || !v.members[k][r.int(2)] {
			return invalid("%s %d from Zone %d is not assigned to the VDC ", k.acl, r.int(2), r.int(1))
		}
		c.removeVDCResource(v, k, r.int(2))
		return nil
	})
}
