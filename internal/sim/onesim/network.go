package onesim

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

const (
	networkReady    = 1
	networkCreating = 2
	networkDeleting = 3
	networkError    = 5
)

var networkStates = strings.Fields("INIT READY LOCK_CREATE LOCK_DELETE DONE ERROR")

var bridgeTypes = map[string][]string{
	"dummy": {"linux"}, "802.1Q": {"linux"}, "fw": {"linux"}, "vxlan": {"linux"}, "bridge": {"linux"},
	"elastic": {"linux"}, "ebtables": {"linux"}, "nodeport": {"linux"},
	"ovswitch": {"openvswitch", "openvswitch_dpdk"}, "ovswitch_vxlan": {"openvswitch"},
}

// liveNetworkKeys reach the NICs of existing VMs when a network changes.
var liveNetworkKeys = append(strings.Fields(
	"PHYDEV MTU VLAN_ID QINQ_TYPE CVLANS VLAN_TAGGED_ID OUTER_VLAN_ID SPOOFCHK TRUST"), bandwidthKeys...)

var vlanKeys = []string{"VLAN_ID", "OUTER_VLAN_ID"}

// users tracks which VMs have the latest version of a network or security group.
type users struct{ updated, outdated idSet }

func newUsers() users { return users{idSet{}, idSet{}} }

func (u users) remove(id int) {
	delete(u.updated, id)
	delete(u.outdated, id)
}

func (u users) write(w *writer) {
	w.ids("UPDATED_VMS", u.updated)
	w.ids("OUTDATED_VMS", u.outdated)
	w.raw("<UPDATING_VMS></UPDATING_VMS><ERROR_VMS></ERROR_VMS>")
}

// propagate marks every VM outdated and applies a change to each a step later.
func (c *cloud) propagate(u users, apply func(*vm)) {
	for id := range u.updated {
		u.outdated[id] = true
	}
	clear(u.updated)
	ids := u.outdated.sorted()
	c.clock.later(func() {
		for _, id := range ids {
			if !u.outdated[id] && !u.updated[id] {
				continue
			}
			delete(u.outdated, id)
			u.updated[id] = true
			if v, ok := c.vms.items[id]; ok {
				apply(v)
			}
		}
	})
}

type network struct {
	object
	state, parentID int
	// automatic holds the VLAN ids that the daemon chose. They are not in the template.
	automatic vector
	ranges    []*addressRange
	routers   idSet
	vms       users
}

func newNetwork(o object) *network {
	return &network{object: o, state: networkReady, parentID: -1, automatic: vector{}, routers: idSet{}, vms: newUsers()}
}

func (n *network) setting(key string) string { return cmp.Or(n.automatic[key], n.attrs.get(key)) }

func (n *network) usedLeases() (used int) {
	for _, a := range n.ranges {
		used += len(a.leases)
	}
	return used
}

// usage counts a reservation's addresses against its parent.
func (n *network) usage() usage {
	u := usage{}
	for _, a := range n.ranges {
		if a.reserved() {
			u.add("NETWORK", strconv.Itoa(n.parentID), "LEASES", float64(a.size))
		}
	}
	return u
}

func (n *network) write(w *writer, c *cloud, as view) {
	w.raw("<VNET>")
	n.writeOwner(w)
	n.writeLock(w)
	n.writePermissions(w)
	w.ids("CLUSTERS", n.clusters)
	w.cdata("BRIDGE", n.setting("BRIDGE"))
	w.cdata("BRIDGE_TYPE", n.setting("BRIDGE_TYPE"))
	w.cdata("STATE", strconv.Itoa(n.state))
	w.cdata("PREV_STATE", strconv.Itoa(n.state))
	if n.parentID < 0 {
		w.raw("<PARENT_NETWORK_ID/>")
	} else {
		w.printf("<PARENT_NETWORK_ID>%d</PARENT_NETWORK_ID>", n.parentID)
	}
	if c.release >= release72 {
		w.raw("<TEMPLATE_ID/>")
	}
	for _, key := range []string{"VN_MAD", "PHYDEV", "VLAN_ID", "OUTER_VLAN_ID"} {
		w.cdataOrEmpty(key, n.setting(key))
	}
	for _, key := range vlanKeys {
		w.printf("<%[1]s_AUTOMATIC>%[2]d</%[1]s_AUTOMATIC>", key, bit(n.automatic[key] != ""))
	}
	w.printf("<USED_LEASES>%d</USED_LEASES>", n.usedLeases())
	w.ids("VROUTERS", n.routers)
	n.vms.write(w)
	n.writeTemplate(w, as)
	w.raw("<AR_POOL>")
	for _, a := range n.ranges {
		a.write(w, as)
	}
	w.raw("</AR_POOL></VNET>")
}

// completeDriver checks the driver settings in a new or updated template and fills in the rest.
func (n *network) completeDriver(t template, of release) error {
	driver := t.get("VN_MAD")
	if driver == "" {
		return invalid("No VN_MAD in template for Virtual Network.")
	}
	types, ok := bridgeTypes[driver]
	if !ok || driver == "ebtables" && of >= release70 {
		return invalid("VN_MAD named \"%s\" is not defined in oned.conf", driver)
	}
	if of < release72 || driver != n.attrs.get("VN_MAD") && t.get("BRIDGE_TYPE") == n.attrs.get("BRIDGE_TYPE") {
		delete(t, "BRIDGE_TYPE")
	}
	if t.setDefault("BRIDGE_TYPE", types[0]); !slices.Contains(types, t.get("BRIDGE_TYPE")) {
		return invalid("Attribute BRIDGE_TYPE has wrong value \"%s\" for VN_MAD_CONF %s in oned.conf", t.get("BRIDGE_TYPE"), driver)
	}
	delete(t, "TEMPLATE_ID")
	t.setDefault("PHYDEV", "")
	for _, key := range vlanKeys {
		delete(t, "AUTOMATIC_"+key)
		if t.setDefault(key, ""); n.automatic[key] != "" {
			delete(t, key)
		}
	}
	return nil
}

func (n *network) configure(of release) error {
	t := n.attrs
	for _, key := range vlanKeys {
		if t.get(key) == "" && isYes(t.get("AUTOMATIC_"+key)) {
			n.automatic.setInt(key, 2+n.id)
		}
	}
	switch driver := t.get("VN_MAD"); {
	case driver == "dummy" && t.get("BRIDGE") == "":
		return invalid("BRIDGE is mandatory for driver %s", driver)
	case (driver == "802.1Q" || driver == "vxlan") && t.get("PHYDEV") == "":
		return invalid("PHYDEV is mandatory for driver %s", driver)
	case (driver == "802.1Q" || driver == "vxlan") && n.setting("VLAN_ID") == "":
		return invalid("VLAN_ID (or AUTOMATIC_VLAN_ID) is mandatory for driver %s", driver)
	case driver == "ovswitch_vxlan" && n.setting("OUTER_VLAN_ID") == "":
		return invalid("OUTER_VLAN_ID (or AUTOMATIC) is mandatory for driver %s", driver)
	}
	if vlan := t.get("VLAN_ID"); vlan != "" {
		t.setDefault("BRIDGE", "onebr."+vlan)
	}
	t.setDefault("BRIDGE", "onebr"+strconv.Itoa(n.id))
	t.set("SECURITY_GROUPS", parseIDs(t.get("SECURITY_GROUPS")+",0").String())
	return n.completeDriver(t, of)
}

func allocateNetwork(r *request) (int, error) {
	clusters, missing := r.clusterFor(1)
	o, err := r.networks.draftFrom(r)
	if err := cmp.Or(missing, err); err != nil {
		return 0, err
	}
	n := newNetwork(o)
	n.clusters, n.state = clusters, networkCreating
	if err := n.configure(r.release); err != nil {
		return 0, r.networks.insertFailed(err)
	}
	r.networks.put(n)
	r.clock.later(func() {
		n.state = networkError
		if r.driverFails(&n.object, DriverCreateNetwork) {
			return
		}
		n.state = networkReady
		for _, fields := range n.attrs.takeVectors("AR") {
			if err := r.addRange(n, fields); err != nil {
				n.state = networkError
				n.attrs.set("ERROR", stamped(err.Error()))
			}
		}
		r.retryPlacement()
	})
	return n.id, nil
}

func (c *cloud) updateNetwork(n *network, next template) error {
	if err := n.completeDriver(next, c.release); err != nil {
		return err
	}
	next.setDefault("BRIDGE", n.attrs.get("BRIDGE"))
	changed := slices.DeleteFunc(slices.Clone(liveNetworkKeys), func(key string) bool { return next.get(key) == n.attrs.get(key) })
	if len(changed) > 0 {
		c.propagate(n.vms, func(v *vm) { c.applyNetworkChange(v, n, changed) })
	}
	return nil
}

func (c *cloud) serveNetworks() {
	p := c.networks
	p.serveInfo(c)
	p.serveListing(c)
	p.serveUpdate(c, c.updateNetwork)
	p.serveRename(c, opManage)
	p.serveOwnership(c)
	p.serveLocks(c)
	c.write("vn.allocate", "si", allocateNetwork)
	p.serve(c, "delete", "i", opManage, func(_ *request, n *network) error {
		if n.usedLeases() > 0 {
			return refused("Cannot delete virtual network. Can not remove a virtual network with leases in use")
		}
		if n.state == networkCreating || n.state == networkDeleting {
			return refused("Cannot delete virtual network. Can not remove a Virtual Network, wrong state %s", networkStates[n.state])
		}
		for _, a := range slices.Clone(n.ranges) {
			c.removeRange(n, a)
		}
		// The daemon looks for a reservation's leases in every range of its parent.
		if parent, ok := c.networks.items[n.parentID]; ok {
			for _, a := range parent.ranges {
				a.listsLeases = true
			}
		}
		n.state = networkDeleting
		c.clock.later(func() { p.drop(c, n.id) })
		return nil
	})
	c.serveLeases()
}
