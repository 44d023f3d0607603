package onesim

import "cmp"

// firstCustomID separates the built-in groups, clusters and VDCs from the rest.
const firstCustomID = 100

type group struct {
	object
	users, admins idSet
	quotas        quotas
}

func newGroup(id int, name string) *group {
	return &group{object: systemObject(groupKind, id, name), users: idSet{}, admins: idSet{}}
}

func (g *group) write(w *writer, c *cloud, as view) {
	w.printf("<GROUP><ID>%d</ID><NAME>%s</NAME>", g.id, g.name)
	g.writeTemplate(w, as)
	w.ids("USERS", g.users)
	w.ids("ADMINS", g.admins)
	if as.listed {
		w.raw("</GROUP>")
		g.quotas.writeBeside(w, g.id)
	} else {
		g.quotas.write(w)
	}
	w.printf("<VLAN_RULES><ID><![CDATA[%d]]></ID></VLAN_RULES>", g.id)
	if !as.listed {
		c.defaultGroupQuotas.writeDefaults(w, groupKind)
		w.raw("</GROUP>")
	}
}

func join(u *user, g *group) { u.groups[g.id], g.users[u.id] = true, true }

func (c *cloud) leave(u *user, g *group) {
	if g.admins[u.id] {
		c.dismissAdmin(u, g)
	}
	delete(u.groups, g.id)
	delete(g.users, u.id)
}

func adminGrants(u *user, g *group) []grant {
	who, id := selectID|uint64(u.id), uint64(g.id)
	managed := kindsNamed("VM+NET+IMAGE+TEMPLATE+DOCUMENT+SECGROUP+VROUTER+VMGROUP+BACKUPJOB")
	return []grant{
		{who, userKind.bit | selectGroup | id, opUse | opManage | opAdmin | opCreate, selectAll},
		{who, managed | selectGroup | id, opUse | opManage, selectAll},
		{who, routerKind.bit | selectAll, opCreate, selectAll},
		{who, groupKind.bit | selectID | id, opManage, selectAll},
	}
}

func (c *cloud) dismissAdmin(u *user, g *group) {
	delete(g.admins, u.id)
	for _, each := range adminGrants(u, g) {
		c.dropRule(each)
	}
}

func (c *cloud) addGroup(g *group) {
	c.groups.put(g)
	c.addVDCGroup(c.vdcs.items[0], g.id)
}

func (c *cloud) serveGroups() {
	p := c.groups
	p.serveInfo(c)
	p.serveUpdate(c, nil)
	c.read("grouppool.info", "", func(r *request) (string, error) {
		return accountListing(r, p, c.defaultGroupQuotas), nil
	})
	c.write("group.allocate", "s", func(r *request) (int, error) {
		name := r.text(0)
		if err := cmp.Or(r.authorizeCreate(groupKind), checkName(name, " "), p.checkNameFree(name, 0)); err != nil {
			return 0, err
		}
		g := newGroup(p.next, name)
		c.addGroup(g)
		return g.id, nil
	})
	p.serveDelete(c, opAdmin, func(_ *request, g *group) error {
		if g.id < firstCustomID {
			return refused("System Groups (ID < 100) cannot be deleted.")
		}
		if len(g.users) > 0 {
			return refused("Group %d is not empty.", g.id)
		}
		return nil
	})
	p.serve(c, "addadmin", "ii", opAdmin, func(r *request, g *group) error {
		u, err := c.users.fetch(r, r.int(1), opAdmin)
		switch {
		case err != nil:
			return err
		case !g.users[u.id]:
			return invalid("Cannot edit group. User %d is not part of Group %d.", u.id, g.id)
		case g.admins[u.id]:
			return invalid("Cannot edit group. User %d is already an administrator of Group %d.", u.id, g.id)
		}
		g.admins[u.id] = true
		for _, each := range adminGrants(u, g) {
			c.addRule(each)
		}
		return nil
	})
	p.serve(c, "deladmin", "ii", opAdmin, func(r *request, g *group) error {
		u, err := c.users.fetch(r, r.int(1), opAdmin)
		if err != nil {
			return err
		}
		if !g.admins[u.id] {
			return invalid("Cannot edit group. User %d is not an administrator of Group %d.", u.id, g.id)
		}
		c.dismissAdmin(u, g)
		return nil
	})
}
