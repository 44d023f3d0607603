package onesim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

func isAutomatic(nic vector) bool { return strings.EqualFold(nic["NETWORK_MODE"], "auto") }

// usableNetwork returns nil for a NIC that names no network.
func (r *request) usableNetwork(nic vector, uid int) (*network, error) {
	var n *network
	var ok bool
	if text := nic["NETWORK_ID"]; text != "" {
		if n, ok = r.networks.items[number(text)]; !ok || !isUnsigned(text) {
			return nil, invalid("Virtual network with ID: %s does not exist", text)
		}
	} else if name := nic["NETWORK"]; name != "" {
		uid = r.ownerIn(nic, "NETWORK", uid)
		if n, ok = r.networks.named(name, uid); !ok {
			return nil, invalid("User %d does not own a network with name: %s . Set NETWORK_UNAME or NETWORK_UID of owner in NIC.", uid, name)
		}
	} else {
		return nil, nil
	}
	if err := r.authorize(opUse, &n.object); err != nil {
		return nil, err
	}
	return n, nil
}

func (r *request) acquireNIC(v *vm, nic vector) error {
	for key, value := range v.conf.vector("NIC_DEFAULT") {
		if _, stated := nic[key]; !stated {
			nic[key] = value
		}
	}
	n, err := r.usableNetwork(nic, v.uid)
	if n == nil {
		return err
	}
	return connect(v, nic, n)
}

// connect leases an address and copies the network's settings into a NIC.
func connect(v *vm, nic vector, n *network) error {
	if isYes(nic["FLOATING_ONLY"]) {
		nic["MAC"] = formatMAC(randomMAC())
	} else if err := n.lease(nic, holder{vmKind, v.id}); err != nil {
		return err
	}
	nic["NETWORK"], nic["NETWORK_ID"], nic["CLUSTER_ID"] = n.name, strconv.Itoa(n.id), n.clusters.String()
	for _, key := range []string{"BRIDGE", "BRIDGE_TYPE", "VN_MAD", "PHYDEV", "VLAN_ID", "OUTER_VLAN_ID"} {
		if value := n.setting(key); value != "" {
			nic[key] = value
		}
	}
	if n.parentID >= 0 {
		nic.setInt("PARENT_NETWORK_ID", n.parentID)
	}
	nic.inherit("TARGET", fmt.Sprintf("one-%d-%s", v.id, nic["NIC_ID"]))
	nic.inheritAll(n.attrs, inheritedFromNetwork)
	groups := parseIDs(nic["SECURITY_GROUPS"] + "," + n.attrs.get("SECURITY_GROUPS"))
	if a, err := n.findRange(nic.int("AR_ID")); err == nil {
		maps.Copy(groups, parseIDs(a.attrs["SECURITY_GROUPS"]))
	}
	nic["SECURITY_GROUPS"] = groups.String()
	n.vms.updated[v.id] = true
	return nil
}

// releaseNIC also strikes the VM from the network's list, even if it has another NIC there.
func (c *cloud) releaseNIC(v *vm, nic vector) {
	if n, ok := c.networks.items[nic.int("NETWORK_ID")]; ok && nic["NETWORK_ID"] != "" {
		n.release(vector{"AR_ID": nic["AR_ID"], "MAC": nic["MAC"]}, holder{vmKind, v.id})
		n.vms.remove(v.id)
	}
}

func (v *vm) nicNamed(name string) vector {
	for _, nic := range v.conf.vectors("NIC") {
		if nic["NAME"] == name {
			return nic
		}
	}
	return nil
}

// nic finds a NIC or alias, and says under which name it is stored.
func (v *vm) nic(id int) (string, vector) {
	if alias := v.conf.find("NIC_ALIAS", "NIC_ID", id); alias != nil {
		return "NIC_ALIAS", alias
	}
	return "NIC", v.conf.find("NIC", "NIC_ID", id)
}

// addNIC numbers, names and connects a NIC, or an alias when it has a parent.
func (r *request) addNIC(v *vm, nic, parent vector, aliasID int) error {
	id := nextID(v.nics(), "NIC_ID")
	nic.setInt("NIC_ID", id)
	section, name := "NIC", fmt.Sprintf("NIC%d", id)
	if parent != nil {
		section, name = "NIC_ALIAS", fmt.Sprintf("NIC%s_ALIAS%d", parent["NIC_ID"], id)
		nic["PARENT_ID"], nic["ALIAS_ID"] = parent["NIC_ID"], strconv.Itoa(aliasID)
	}
	nic.inherit("NAME", name)
	if !isAutomatic(nic) {
		if err := r.acquireNIC(v, nic); err != nil {
			return err
		}
	}
	if parent != nil {
		parent["ALIAS_IDS"] = parseIDs(parent["ALIAS_IDS"] + "," + nic["NIC_ID"]).String()
	}
	v.conf.addVector(section, nic)
	return nil
}

func (r *request) takeNICs(v *vm) error {
	for _, nic := range v.attrs.takeVectors("NIC") {
		if err := r.addNIC(v, nic, nil, 0); err != nil {
			return err
		}
	}
	for _, alias := range v.attrs.takeVectors("NIC_ALIAS") {
		parent := v.nicNamed(alias["PARENT"])
		if isAutomatic(alias) {
			return invalid("Alias is incompatible with mode AUTO")
		}
		if parent == nil || isAutomatic(parent) {
			return invalid("NIC named %s not found for alias", alias["PARENT"])
		}
		if err := r.addNIC(v, alias, parent, len(parseIDs(parent["ALIAS_IDS"]))); err != nil {
			return err
		}
	}
	return nil
}

// dropNIC removes a NIC with its aliases, or one alias.
func (c *cloud) dropNIC(v *vm, id int) {
	section, nic := v.nic(id)
	if nic == nil {
		return
	}
	if section == "NIC" {
		for alias := range parseIDs(nic["ALIAS_IDS"]) {
			c.dropNIC(v, alias)
		}
	} else if _, parent := v.nic(nic.int("PARENT_ID")); parent != nil {
		siblings := parseIDs(parent["ALIAS_IDS"])
		delete(siblings, id)
		parent["ALIAS_IDS"] = siblings.String()
	}
	c.releaseNIC(v, nic)
	for key := range networkContext {
		delete(v.conf.vector("CONTEXT"), contextPrefix(section, nic)+key)
	}
	v.conf.remove(section, "NIC_ID", id)
	c.syncSecurityGroups(v)
}

func (r *request) attachNIC(v *vm, section string, nic vector) error {
	if !v.in(stateRunning, statePoweroff) {
		return refused("Could not add a new NIC to VM %d, wrong state %s.", v.id, v.state)
	}
	var parent vector
	action, aliasID := actionNICAttach, 0
	if section == "NIC_ALIAS" {
		if action, parent = actionAliasAttach, v.nicNamed(nic["PARENT"]); parent == nil {
			return refused("Alias not found.")
		}
		if parent["ALIAS_IDS"] != "" {
			aliasID = nextID(v.conf.vectors("NIC_ALIAS"), "ALIAS_ID")
		}
	}
	if err := r.addNIC(v, nic, parent, aliasID); err != nil {
		return recode(err, CodeAction, "")
	}
	id, live := nic.int("NIC_ID"), v.state == stateRunning
	err := r.admitUsage(&v.object, v.usage())
	if nic["NETWORK_ID"] != "" && !parseIDs(nic["CLUSTER_ID"])[v.last().clusterID] {
		err = refused("Virtual network is not part of cluster [%d]", v.last().clusterID)
	}
	if err != nil {
		r.dropNIC(v, id)
		return err
	}
	nic["ATTACH"] = "YES"
	r.syncSecurityGroups(v)
	r.account(v)
	v.turnPage(action, r.actor())
	r.hotplug(v, stateHotplugNIC, stateHotplugNICOff, func() {
		_, nic := v.nic(id)
		if delete(nic, "ATTACH"); r.driverFails(&v.object, DriverAttachNIC) {
			r.dropNIC(v, id)
		} else if live {
			r.writeNetworkContext(v)
		}
	})
	return nil
}

func (r *request) detachNIC(v *vm, id int) error {
	section, nic := v.nic(id)
	if !v.in(stateRunning, statePoweroff) {
		return refused("Could not detach NIC from VM %d, wrong state %s.", v.id, v.state)
	}
	if nic == nil {
		return refused("Could not detach NIC with NIC_ID %d, it does not exist.", id)
	}
	nic["ATTACH"] = "YES"
	v.turnPage(map[string]int{"NIC": actionNICDetach, "NIC_ALIAS": actionAliasDetach}[section], r.actor())
	r.hotplug(v, stateHotplugNIC, stateHotplugNICOff, func() {
		_, nic := v.nic(id)
		if delete(nic, "ATTACH"); !r.driverFails(&v.object, DriverDetachNIC) {
			r.dropNIC(v, id)
		}
	})
	return nil
}

func (v *vm) refuseIfRouter() error {
	if v.conf.get("VROUTER_ID") != "" {
		return refused("Action is not supported for virtual router VMs")
	}
	return nil
}

func (c *cloud) serveNICs() {
	p := c.vms
	p.serve(c, "attachnic", "is", opManage, func(r *request, v *vm) error {
		sent, err := r.template(1)
		if err = cmp.Or(v.refuseIfRouter(), err, r.checkRestricted(vmKind, sent)); err != nil {
			return err
		}
		for _, section := range []string{"NIC", "NIC_ALIAS"} {
			if nic := sent.vector(section); nic != nil && sent.storable() {
				return r.attachNIC(v, section, nic)
			}
		}
		return refused("Wrong format or missing NIC/NIC_ALIAS/PCI attribute")
	})
	p.serve(c, "detachnic", "ii", opManage, func(r *request, v *vm) error {
		if err := v.refuseIfRouter(); err != nil {
			return err
		}
		return r.detachNIC(v, r.int(1))
	})
	p.serve(c, "updatenic", "iis|i", opManage, updateNIC)
	p.serve(c, "attachsg", "iii", opManage, func(r *request, v *vm) error {
		if _, nic := v.nic(r.int(1)); nic == nil {
			return invalid("VM %d doesn't have NIC id %d", v.id, r.int(1))
		}
		g, ok := c.securityGroups.items[r.int(2)]
		if !ok {
			return refused("Could not attach SG %d to VM, SG does not exist", r.int(2))
		}
		if err := r.authorize(opUse, &g.object); err != nil {
			return err
		}
		return r.changeSecurityGroup(v, true)
	})
	p.serve(c, "detachsg", "iii", opManage, func(r *request, v *vm) error { return r.changeSecurityGroup(v, false) })
}

func (r *request) changeSecurityGroup(v *vm, attach bool) error {
	nicID, groupID := r.int(1), r.int(2)
	_, nic := v.nic(nicID)
	groups := parseIDs(nic["SECURITY_GROUPS"])
	switch {
	case v.in(slices.Concat(booting, bootFailures, []vmState{stateMigrate, stateHotplugNIC, stateHotplugNICOff})...):
		return refused("VM %d is in wrong state %s", v.id, v.state)
	case nic == nil:
		return refused("VM %d doesn't have NIC id %d", v.id, nicID)
	case attach && groups[groupID]:
		return refused("VM %d SG %d already in NIC %d", v.id, groupID, nicID)
	case !attach && !groups[groupID]:
		return refused("VM %d NIC %d doesn't contain SG %d", v.id, nicID, groupID)
	}
	if groups[groupID] = true; !attach {
		delete(groups, groupID)
	}
	nic["SECURITY_GROUPS"] = groups.String()
	r.syncSecurityGroups(v)
	return nil
}

// updateNIC takes bandwidth limits and ignores everything else.
func updateNIC(r *request, v *vm) error {
	merge, badMode := r.merges(3)
	sent, err := r.template(2)
	if err = cmp.Or(v.refuseIfRouter(), badMode, err); err != nil {
		return err
	}
	section, nic := v.nic(r.int(1))
	prefix := fmt.Sprintf("Error updating NIC (%d) for VM %d: ", r.int(1), v.id)
	switch {
	case nic == nil:
		return refused("VM %d: NIC %d does not exists", v.id, r.int(1))
	case section == "NIC_ALIAS":
		return refused("Action not supported for NIC_ALIAS")
	case v.state.major == majorActive && v.state != stateRunning:
		return refused("%sWrong state %s", prefix, v.state)
	case sent.vector("NIC") == nil:
		return refused("%sWrong NIC definition, attribute is missing", prefix)
	}
	if err := r.checkRestricted(vmKind, sent); err != nil || !sent.storable() {
		return err
	}
	before := maps.Clone(nic)
	for _, key := range bandwidthKeys {
		if value, ok := sent.vector("NIC")[key]; ok {
			nic[key] = value
		} else if !merge {
			delete(nic, key)
		}
	}
	if !maps.Equal(before, nic) {
		r.replug(v, r.actor())
	}
	return nil
}

// replug has the hypervisor apply changed NIC settings to a running VM.
func (c *cloud) replug(v *vm, by actor) {
	if v.state == stateRunning {
		v.turnPage(actionNICUpdate, by)
		c.hotplug(v, stateHotplugNIC, stateHotplugNICOff, func() {})
	}
}

func (c *cloud) applyNetworkChange(v *vm, n *network, keys []string) {
	for _, nic := range v.conf.vectors("NIC") {
		if nic["NETWORK_ID"] == strconv.Itoa(n.id) {
			for _, key := range keys {
				delete(nic, key)
				nic.inherit(key, n.setting(key))
			}
		}
	}
	c.replug(v, actor{})
}
