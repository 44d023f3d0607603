package onesim

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
)

// maxReservation keeps a mistyped size from filling memory.
const maxReservation = 1 << 20

func (n *network) findRange(id int) (*addressRange, error) {
	for _, a := range n.ranges {
		if a.id() == id {
			return a, nil
		}
	}
	return nil, invalid("Address Range does not exist")
}

func (n *network) nextRangeID() int {
	if len(n.ranges) == 0 {
		return 0
	}
	return n.ranges[len(n.ranges)-1].id() + 1
}

func (c *cloud) addRange(n *network, fields vector) error {
	if fields == nil {
		return invalid("Wrong AR definition. AR vector attribute is missing.")
	}
	if !slices.Contains([]string{"", "internal", "dummy"}, fields["IPAM_MAD"]) {
		return invalid("") // The driver gives no reason.
	}
	a, err := c.newAddressRange(fields, n.nextRangeID())
	if err == nil {
		n.ranges = append(n.ranges, a)
	}
	return err
}

// removeRange gives a reserved range's addresses back to the parent.
func (c *cloud) removeRange(n *network, a *addressRange) {
	n.ranges = slices.DeleteFunc(n.ranges, func(other *addressRange) bool { return other == a })
	c.recharge(&n.object, n.usage())
	parent, ok := c.networks.items[n.parentID]
	if !ok || !a.reserved() {
		return
	}
	for index := range a.size {
		parent.release(vector{"AR_ID": a.attrs["PARENT_NETWORK_AR_ID"], "MAC": formatMAC(a.mac + index)}, holder{networkKind, n.id})
	}
}

// candidates are the ranges that a request may use: the one in its AR_ID, or all.
func (n *network) candidates(wanted vector) []*addressRange {
	if wanted["AR_ID"] == "" {
		return n.ranges
	}
	return slices.DeleteFunc(slices.Clone(n.ranges), func(a *addressRange) bool { return a.id() != wanted.int("AR_ID") })
}

func (n *network) claim(wanted vector, count uint64, by holder) (*addressRange, uint64) {
	for _, a := range n.candidates(wanted) {
		if start, ok := a.claim(wanted, count, by); ok {
			return a, start
		}
	}
	return nil, 0
}

// release frees an address only if this holder has it.
func (n *network) release(wanted vector, by holder) {
	for _, a := range n.candidates(wanted) {
		if index, ok := a.indexOf(wanted); ok && a.leases[index] == by {
			delete(a.leases, index)
		}
	}
}

// lease gives a NIC the address it asks for, or the next free one.
func (n *network) lease(nic vector, by holder) error {
	wanted := vector{"IP": nic["IP"], "IP6": nic["IP6"], "MAC": nic["MAC"]}
	if bit(nic["IP"] != "")+bit(nic["IP6"] != "")+bit(nic["MAC"] != "") <= 1 {
		if a, index := n.claim(wanted, 1, by); a != nil {
			maps.Copy(nic, a.addresses(index))
			nic["AR_ID"] = a.attrs["AR_ID"]
			for _, key := range inheritedFromNetwork {
				nic.inherit(key, a.attrs[key])
			}
			return nil
		}
	}
	return invalid("Cannot get IP/MAC lease from virtual network %d.", n.id)
}

func (c *cloud) serveLeases() {
	withTemplate := func(verb string, op operation, run func(*network, template) error) {
		c.networks.serve(c, verb, "is", op, func(r *request, n *network) error {
			sent, err := r.template(1)
			if err != nil {
				return err
			}
			if n.state != networkReady {
				return refused("Could not execute one.vn.%sVirtual Network is in wrong state: %s", verb, networkStates[n.state])
			}
			if !sent.storable() {
				return nil
			}
			return run(n, sent)
		})
	}
	withTemplate("add_ar", opAdmin, func(n *network, sent template) error { return c.addRange(n, sent.vector("AR")) })
	withTemplate("update_ar", opManage, updateRange)
	withTemplate("hold", opManage, func(n *network, sent template) error {
		wanted := sent.vector("LEASES")
		if !namesAddress(wanted) {
			return invalid("Missing MAC, IP or IP6.")
		}
		if a, _ := n.claim(wanted, 1, onHold); a == nil {
			return invalid("Address is not part of the address range or in use.")
		}
		return nil
	})
	withTemplate("release", opManage, func(n *network, sent template) error {
		if !namesAddress(sent.vector("LEASES")) {
			return invalid("Missing MAC, IP or IP6.")
		}
		n.release(sent.vector("LEASES"), onHold)
		return nil
	})
	remove := func(r *request, n *network, force bool) error {
		if n.state != networkReady {
			return refused("Could not remove Adress Range, Virtual Network is in wrong state: %s", networkStates[n.state]) //nolint:misspell // The daemon's text.
		}
		a, err := n.findRange(r.int(1))
		if err != nil {
			return err
		}
		if len(a.leases) > 0 && !force {
			return invalid("Address Range has leases in use")
		}
		c.removeRange(n, a)
		return nil
	}
	c.networks.serve(c, "rm_ar", "ii|b", opAdmin, func(r *request, n *network) error { return remove(r, n, r.flag(2)) })
	c.networks.serve(c, "free_ar", "ii", opManage, func(r *request, n *network) error { return remove(r, n, false) })
	c.write("vn.reserve", "is", reserve)
}

func updateRange(n *network, sent template) error {
	fields := sent.vector("AR")
	if fields["AR_ID"] == "" {
		return invalid("Wrong AR definition. AR vector attribute is missing.")
	}
	a, err := n.findRange(fields.int("AR_ID"))
	if err != nil {
		return invalid("Address Range with ID %s was not found.", fields["AR_ID"])
	}
	next, err := a.updated(fields)
	if err == nil {
		*a = *next
	}
	return err
}

func reserve(r *request) (int, error) {
	sent, err := r.template(1)
	if err != nil {
		return 0, recode(err, CodeAction, "")
	}
	wanted := vector{"AR_ID": sent.get("AR_ID"), "IP": sent.get("IP"), "IP6": sent.get("IP6"), "MAC": sent.get("MAC")}
	size, extending := sent.int("SIZE"), sent.get("NETWORK_ID") != ""
	parent, known := r.networks.items[r.int(0)]
	switch {
	case size <= 0:
		return 0, refused("Reservation SIZE must be a greater than 0")
	case size > maxReservation:
		return 0, refused("The simulator reserves at most %d addresses at once", maxReservation)
	case namesAddress(wanted) && wanted["AR_ID"] == "":
		return 0, refused("AR_ID must be specified for IP/MAC based reservations")
	case !extending && sent.get("NAME") == "":
		return 0, refused("NAME for reservation has to be set")
	case !known:
		return 0, failure(CodeNoSuchObject, "Error getting virtual network Pool.")
	case parent.parentID >= 0:
		return 0, refused("Cannot reserve addresses from a reserved VNET")
	}
	if err := r.authorize(opUse, &parent.object); err != nil {
		return 0, err
	}
	n, err := r.reservationOf(parent, sent)
	if err != nil {
		return 0, err
	}
	grown := n.usage()
	grown.add("NETWORK", strconv.Itoa(parent.id), "LEASES", float64(size))
	if err := r.admitUsage(&n.object, grown); err != nil {
		return 0, err
	}
	source, start := parent.claim(wanted, uint64(size), holder{networkKind, n.id})
	if source == nil {
		if wanted["AR_ID"] != "" {
			return 0, refused("Not enough free addresses in address range %s, or it does not exist", wanted["AR_ID"])
		}
		return 0, refused("Not enough free addresses in an address range")
	}
	fields, first := maps.Clone(source.attrs), source.addresses(start)
	fields["IP"], fields["IP6"], fields["MAC"], fields["SIZE"] = first["IP"], first["IP6"], first["MAC"], strconv.Itoa(size)
	if err := r.addRange(n, fields); err != nil {
		return 0, err
	}
	n.ranges[len(n.ranges)-1].attrs["PARENT_NETWORK_AR_ID"] = source.attrs["AR_ID"]
	r.networks.put(n)
	r.recharge(&n.object, grown)
	return n.id, nil
}

// reservationOf returns the reservation to extend, or a new one whose id is spent even if reserving fails.
func (r *request) reservationOf(parent *network, sent template) (*network, error) {
	if sent.get("NETWORK_ID") != "" {
		n, err := r.networks.fetch(r, sent.int("NETWORK_ID"), opManage)
		if err == nil && n.parentID != parent.id {
			err = refused("New reservations for virtual network %d have to be from network %d", n.id, n.parentID)
		}
		return n, err
	}
	name := sent.get("NAME")
	if err := cmp.Or(checkName(name, ""), r.networks.checkNameFree(name, r.caller.id)); err != nil {
		return nil, err
	}
	n := newNetwork(r.newObject(networkKind, r.networks.next, name, parent.attrs))
	n.parentID, n.clusters = parent.id, maps.Clone(parent.clusters)
	for key, id := range parent.automatic {
		n.attrs.set(key, id)
	}
	r.networks.next++
	return n, nil
}
