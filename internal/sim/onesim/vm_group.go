package onesim

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

type role struct {
	attrs vector
	vms   idSet
}

type vmGroup struct {
	object
	roles []role
}

func (g *vmGroup) write(w *writer, _ *cloud, as view) {
	w.raw("<VM_GROUP>")
	g.writeOwner(w)
	g.writePermissions(w)
	g.writeLock(w)
	w.raw("<ROLES>")
	for _, each := range g.roles {
		fields := maps.Clone(each.attrs)
		fields.inherit("VMS", each.vms.String())
		w.vector("ROLE", fields)
	}
	w.raw("</ROLES>")
	g.writeTemplate(w, as)
	w.raw("</VM_GROUP>")
}

func findRole(roles []role, key, value string) int {
	return slices.IndexFunc(roles, func(each role) bool { return each.attrs[key] == value })
}

func withRole(roles []role, fields vector) ([]role, error) {
	if fields["NAME"] == "" {
		return nil, invalid("Missing NAME in VM group role")
	}
	if findRole(roles, "NAME", fields["NAME"]) >= 0 {
		return nil, invalid("Role already exists")
	}
	delete(fields, "VMS")
	if fields["ID"] = "0"; len(roles) > 0 {
		fields.setInt("ID", roles[len(roles)-1].attrs.int("ID")+1)
	}
	return append(slices.Clone(roles), role{fields, idSet{}}), nil
}

func checkRoleRules(roles []role, t template) error {
	for _, policy := range []string{"AFFINED", "ANTI_AFFINED"} {
		for _, list := range valuesAt(t, policy) {
			for _, name := range strings.FieldsFunc(list, func(c rune) bool { return c == ',' }) {
				if findRole(roles, "NAME", strings.TrimSpace(name)) < 0 {
					return invalid("Some roles used in %s attribute (%s) are not defined", policy, list)
				}
			}
		}
	}
	return nil
}

func (g *vmGroup) setRoles(roles []role, err error) error {
	if err = cmp.Or(err, checkRoleRules(roles, g.attrs)); err == nil {
		g.roles = roles
	}
	return recode(err, CodeAction, "")
}

// roleOf finds a VM's role, if its group still exists.
func (c *cloud) roleOf(v *vm) (role, bool) {
	if link := v.conf.vector("VMGROUP"); link != nil {
		if g, ok := c.vmGroups.items[link.int("VMGROUP_ID")]; ok {
			if at := findRole(g.roles, "NAME", link["ROLE"]); at >= 0 {
				return g.roles[at], true
			}
		}
	}
	return role{}, false
}

func (r *request) joinVMGroup(v *vm, link vector) error {
	g, ok := r.vmGroups.items[link.int("VMGROUP_ID")]
	if link["VMGROUP_ID"] == "" {
		g, ok = r.vmGroups.named(link["VMGROUP_NAME"], r.ownerIn(link, "VMGROUP", v.uid))
	}
	switch {
	case link["ROLE"] == "":
		return invalid("Missing role name in VM Group definition")
	case !ok:
		return invalid("Cannot find VM Group to associate the VM")
	case findRole(g.roles, "NAME", link["ROLE"]) < 0:
		return invalid("Role does not exist in VM Group")
	}
	if err := r.authorize(opUse, &g.object); err != nil {
		return err
	}
	link.setInt("VMGROUP_ID", g.id)
	v.conf.addVector("VMGROUP", link)
	g.roles[findRole(g.roles, "NAME", link["ROLE"])].vms[v.id] = true
	return nil
}

func (c *cloud) leaveVMGroup(v *vm) {
	if member, ok := c.roleOf(v); ok {
		delete(member.vms, v.id)
	}
}

func (c *cloud) serveVMGroups() {
	p := c.vmGroups
	p.serveInfo(c)
	p.serveListing(c)
	p.serveRename(c, opManage)
	p.serveOwnership(c)
	p.serveLocks(c)
	p.serveDelete(c, opManage, nil)
	p.serveUpdate(c, func(g *vmGroup, next template) error {
		vms := 0
		for _, each := range g.roles {
			vms += len(each.vms)
		}
		if vms > 0 {
			return invalid("VM Group has %d VMs", vms)
		}
		delete(next, "ROLE")
		return checkRoleRules(g.roles, next)
	})
	c.write("vmgroup.allocate", "s", func(r *request) (int, error) {
		o, err := p.draftFrom(r)
		if err != nil {
			return 0, err
		}
		g := &vmGroup{object: o}
		for _, fields := range o.attrs.takeVectors("ROLE") {
			if g.roles, err = withRole(g.roles, fields); err != nil {
				return 0, p.insertFailed(err)
			}
		}
		if err := checkRoleRules(g.roles, g.attrs); err != nil {
			return 0, p.insertFailed(err)
		}
		p.put(g)
		return g.id, nil
	})
	p.serve(c, "roleadd", "is", opManage, func(r *request, g *vmGroup) error {
		fields, err := r.roleArgument(1)
		if err != nil {
			return err
		}
		return g.setRoles(withRole(g.roles, fields))
	})
	p.serve(c, "roledelete", "ii", opManage, func(r *request, g *vmGroup) error {
		at := g.roleNumbered(r.int(1))
		if at < 0 {
			return refused("Unable to delete role %d, the role doesn't exists", r.int(1))
		}
		if len(g.roles[at].vms) > 0 {
			return refused("Unable to delete role %d, the role has assigned VMs ", r.int(1))
		}
		return g.setRoles(slices.Delete(slices.Clone(g.roles), at, at+1), nil)
	})
	p.serve(c, "roleupdate", "iis", opManage, updateRole)
}

func (g *vmGroup) roleNumbered(id int) int {
	return slices.IndexFunc(g.roles, func(each role) bool { return each.attrs.int("ID") == id })
}

func (r *request) roleArgument(position int) (vector, error) {
	sent, err := r.template(position)
	if err == nil && sent.vector("ROLE") == nil {
		err = invalid("No ROLE attribute in template")
	}
	return sent.vector("ROLE"), err
}

func updateRole(r *request, g *vmGroup) error {
	fields, err := r.roleArgument(2)
	id := r.int(1)
	at, namesake := g.roleNumbered(id), findRole(g.roles, "NAME", fields["NAME"])
	switch {
	case err != nil:
		return err
	case at < 0:
		return refused("VMGroup %d doesn't have role %d", g.id, id)
	case len(g.roles[at].vms) > 0:
		return refused("VMGroup %d Role %d has VMs, unable to update", g.id, id)
	case namesake >= 0 && namesake != at:
		return refused("VMGroup %d Role %d can not update name, role with name %s already exists", g.id, id, fields["NAME"])
	}
	roles := slices.Clone(g.roles)
	roles[at].attrs = maps.Clone(roles[at].attrs)
	delete(fields, "VMS")
	maps.Copy(roles[at].attrs, fields)
	return g.setRoles(roles, nil)
}
