package onesim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Seed loads an object as the daemon's info call returned it, keeping its id,
// state and leases. It takes VMs, templates, images, networks, security groups,
// VM groups and virtual routers, in any order, and adds the owner's group if
// it is missing. A VM must be at rest.
func (s *Server) Seed(xml []byte) error {
	root, err := parseXML(string(xml))
	if err != nil {
		return fmt.Errorf("seed: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.advance()
	switch c := s.cloud; root.name {
	case vmKind.element:
		err = seed(c, c.vms, root, c.seedVM)
	case imageKind.element:
		err = seed(c, c.images, root, c.seedImage)
	case networkKind.element:
		err = seed(c, c.networks, root, c.seedNetwork)
	case vmGroupKind.element:
		err = seed(c, c.vmGroups, root, seedVMGroup)
	case templateKind.element:
		err = seed(c, c.templates, root, func(o object, n *node) (*vmTemplate, error) { return &vmTemplate{o, n.int("REGTIME")}, nil })
	case securityGroupKind.element:
		err = seed(c, c.securityGroups, root, func(o object, n *node) (*securityGroup, error) { return &securityGroup{o, usersOf(n)}, nil })
	case routerKind.element:
		err = seed(c, c.routers, root, func(o object, n *node) (*router, error) { return &router{o, n.ids("VMS")}, nil })
	default:
		return fmt.Errorf("seed: cannot load a %s", root.name)
	}
	if err != nil {
		return fmt.Errorf("seed %s %s: %w", root.name, root.text("ID"), err)
	}
	return nil
}

func seed[T entity](c *cloud, p *pool[T], n *node, build func(object, *node) (T, error)) error {
	if !isUnsigned(n.text("ID")) {
		return fmt.Errorf("ID %q is not a number", n.text("ID"))
	}
	o := systemObject(p.kind, n.int("ID"), n.text("NAME"))
	if _, taken := p.items[o.id]; taken {
		return fmt.Errorf("%s %d exists already", p.kind.noun, o.id)
	}
	o.uid, o.gid, o.uname, o.gname = n.int("UID"), n.int("GID"), n.text("UNAME"), n.text("GNAME")
	for i, name := range permissionNames {
		o.perms[i] = n.child("PERMISSIONS").int(name)
	}
	held := n.child("LOCK")
	o.lock = lock{held.int("LOCKED"), held.int("OWNER"), held.int("TIME"), held.int("REQ_ID")}
	o.attrs, o.clusters = templateOf(n.child("TEMPLATE")), n.ids("CLUSTERS")
	item, err := build(o, n)
	if err != nil {
		return err
	}
	if _, known := c.groups.items[o.gid]; !known {
		c.addGroup(newGroup(o.gid, o.gname))
	}
	p.put(item)
	c.recharge(item.base(), usageOf(item))
	return nil
}

func usersOf(n *node) users { return users{n.ids("UPDATED_VMS"), n.ids("OUTDATED_VMS")} }

func (c *cloud) seedVM(o object, n *node) (*vm, error) {
	v := &vm{object: o, conf: o.attrs, backup: templateOf(n.child("BACKUPS").child("BACKUP_CONFIG")),
		lifetime: period{n.int("STIME"), n.int("ETIME")}, deployID: n.text("DEPLOY_ID")}
	v.attrs, v.scheduled, v.securityGroups = templateOf(n.child("USER_TEMPLATE")), v.conf.takeVectors("SCHED_ACTION"), securityGroupsOf(v)
	for _, h := range n.child("HISTORY_RECORDS").children {
		between := func(start, end string) period { return period{h.int(start), h.int(end)} }
		v.history = append(v.history, &record{
			placement: placement{h.int("HID"), h.int("CID"), h.int("DS_ID"), h.text("HOSTNAME"), h.text("VM_MAD"),
				h.text("TM_MAD"), h.int("PLAN_ID"), h.int("ACTION_ID")},
			whole: between("STIME", "ETIME"), prolog: between("PSTIME", "PETIME"),
			running: between("RSTIME", "RETIME"), epilog: between("ESTIME", "EETIME"),
			action: h.int("ACTION"), by: actor{h.int("UID"), h.int("GID"), h.int("REQUEST_ID")},
		})
	}
	atRest := slices.Concat(parked, bootFailures, []vmState{statePending, stateHold, stateRunning, stateDone})
	at := slices.IndexFunc(atRest, func(s vmState) bool { return s.major == n.int("STATE") && s.lcm == n.int("LCM_STATE") })
	if at < 0 {
		return nil, fmt.Errorf("state %s/%s is not one of rest", n.text("STATE"), n.text("LCM_STATE"))
	}
	if v.state = atRest[at]; len(v.history) == 0 && !v.in(statePending, stateHold, stateDone) {
		return nil, fmt.Errorf("a VM in state %s needs a history record", v.state)
	}
	if c.account(v); v.host != nil {
		c.assignPort(v)
	}
	if v.state == statePending {
		c.enqueue(v)
	}
	return v, nil
}

func (c *cloud) seedImage(o object, n *node) (*image, error) {
	d, err := c.datastores.get(n.int("DATASTORE_ID"))
	if err != nil {
		return nil, err
	}
	i := newImage(o, d)
	i.role, i.sizeMB, i.persistent, i.registered = n.int("TYPE"), n.int("SIZE"), n.int("PERSISTENT") == 1, n.int("REGTIME")
	i.source, i.path, i.format, i.filesystem = n.text("SOURCE"), n.text("PATH"), n.text("FORMAT"), n.text("FS")
	i.vms, i.condition = n.ids("VMS"), imageReady
	if state := imageState(n.int("STATE")); state == imageDisabled || state == imageError {
		i.condition = state
	}
	if i.role < 0 || i.role >= len(imageTypes) {
		return nil, fmt.Errorf("image type %d is not simulated", i.role)
	}
	return i, nil
}

func (c *cloud) seedNetwork(o object, n *node) (*network, error) {
	seeded := newNetwork(o)
	seeded.state, seeded.routers, seeded.vms = n.int("STATE"), n.ids("VROUTERS"), usersOf(n)
	if n.text("PARENT_NETWORK_ID") != "" {
		seeded.parentID = n.int("PARENT_NETWORK_ID")
	}
	for _, key := range vlanKeys {
		if n.int(key+"_AUTOMATIC") == 1 {
			seeded.automatic[key] = n.text(key)
		}
	}
	for _, element := range n.child("AR_POOL").children {
		a, err := c.seedRange(element)
		if err != nil {
			return nil, err
		}
		seeded.ranges = append(seeded.ranges, a)
	}
	return seeded, nil
}

func (c *cloud) seedRange(n *node) (*addressRange, error) {
	fields := vectorOf(n)
	for _, derived := range strings.Fields("MAC_END IP_END IP6_END IP6_ULA IP6_ULA_END IP6_GLOBAL IP6_GLOBAL_END") {
		delete(fields, derived)
	}
	a, err := c.newAddressRange(fields, fields.int("AR_ID"))
	if err != nil {
		return nil, err
	}
	a.attrs.inherit("PARENT_NETWORK_AR_ID", fields["PARENT_NETWORK_AR_ID"])
	a.next, _ = strconv.ParseUint(fields["NEXT_INDEX"], 10, 64)
	for _, lease := range n.child("LEASES").children {
		index, ok := a.indexOf(vector{"MAC": lease.text("MAC")})
		if !ok {
			return nil, fmt.Errorf("lease %s is outside its range", lease.text("MAC"))
		}
		for _, k := range []*kind{vmKind, networkKind, routerKind} {
			if lease.text(k.element) != "" {
				a.leases[index] = holder{k, lease.int(k.element)}
			}
		}
	}
	return a, nil
}

func seedVMGroup(o object, n *node) (*vmGroup, error) {
	g := &vmGroup{object: o}
	for _, element := range n.child("ROLES").children {
		fields := vectorOf(element)
		g.roles = append(g.roles, role{fields, parseIDs(fields["VMS"])})
		delete(fields, "VMS")
	}
	return g, nil
}
