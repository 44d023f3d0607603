package onesim

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

type user struct {
	object
	groups           idSet
	password, driver string
	enabled          bool
	quotas           quotas
}

func (u *user) write(w *writer, c *cloud, as view) {
	w.printf("<USER><ID>%d</ID><GID>%d</GID>", u.id, u.gid)
	w.ids("GROUPS", u.groups)
	w.printf("<GNAME>%s</GNAME><NAME>%s</NAME>", u.gname, u.name)
	w.cdata("PASSWORD", u.password)
	w.cdata("AUTH_DRIVER", u.driver)
	w.printf("<ENABLED>%d</ENABLED>", bit(u.enabled))
	u.writeTemplate(w, as)
	if as.listed {
		w.raw("</USER>")
		u.quotas.writeBeside(w, u.id)
		return
	}
	u.quotas.write(w)
	c.defaultUserQuotas.writeDefaults(w, userKind)
	w.raw("</USER>")
}

func hashPassword(password string) string {
	sum := sha256.Sum256([]byte(password))
	return hex.EncodeToString(sum[:])
}

// authenticate knows the core driver only.
func (c *cloud) authenticate(name, password string) *user {
	u, ok := c.users.named(name, 0)
	if !ok || !u.enabled || u.driver != "core" || u.password != hashPassword(password) {
		return nil
	}
	return u
}

func (u *user) setPassword(password, driver string) error {
	if password == "" && driver != "ldap" {
		return invalid("Invalid password, it cannot be empty")
	}
	if i := strings.IndexAny(password, " \t\n\v\f\r"); i >= 0 {
		return invalid("Invalid password, character '%c' is not allowed", password[i])
	}
	u.password, u.driver = password, driver
	if driver == "core" {
		u.password = hashPassword(password)
	}
	return nil
}

func newUser(id int, name string, primary *group) *user {
	u := &user{object: systemObject(userKind, id, name), groups: idSet{}, enabled: true}
	u.gid, u.gname = primary.id, primary.name
	u.attrs.set("TOKEN_PASSWORD", randomHex(32))
	return u
}

func (c *cloud) serveUsers() {
	p := c.users
	p.serveInfo(c)
	p.serveUpdate(c, nil)
	c.read("userpool.info", "", func(r *request) (string, error) {
		return accountListing(r, p, c.defaultUserQuotas), nil
	})
	c.write("user.allocate", "sss|a", allocateUser)
	p.serveDelete(c, opAdmin, func(_ *request, u *user) error {
		if u.id == 0 {
			return refused("oneadmin cannot be deleted.")
		}
		for _, id := range u.groups.sorted() {
			c.leave(u, c.groups.items[id])
		}
		return nil
	})
	p.serve(c, "passwd", "is", opManage, func(r *request, u *user) error {
		return recode(u.setPassword(r.text(1), u.driver), CodeAction, "")
	})
	p.serve(c, "chauth", "iss", opAdmin, func(r *request, u *user) error {
		if r.text(2) == "" {
			u.driver = r.text(1)
			return nil
		}
		return recode(u.setPassword(r.text(2), r.text(1)), CodeAction, "")
	})
	p.serve(c, "enable", "ib", opAdmin, func(r *request, u *user) error {
		if u.id == 0 {
			return refused("Cannot enable/disable oneadmin user")
		}
		u.enabled = r.flag(1)
		return nil
	})
	for verb, change := range map[string]func(*user, *group) error{
		"addgroup": c.addSecondaryGroup, "delgroup": c.removeSecondaryGroup, "chgrp": c.changePrimaryGroup,
	} {
		p.serve(c, verb, "ii", opManage, func(r *request, u *user) error {
			op := opManage
			if verb == "chgrp" {
				op = opUse
			}
			g, err := c.groups.fetch(r, r.int(1), op)
			if err != nil {
				return err
			}
			return change(u, g)
		})
	}
}

func accountListing[T entity](r *request, p *pool[T], defaults quotas) string {
	var w writer
	w.raw("<", p.kind.element, "_POOL>")
	for _, account := range p.visible(r, p.ids, everything) {
		account.write(&w, r.cloud, view{listed: true})
	}
	defaults.writeDefaults(&w, p.kind)
	w.raw("</", p.kind.element, "_POOL>")
	return w.String()
}

func allocateUser(r *request) (int, error) {
	var groups []*group
	for _, id := range argument[[]any](r, 3, nil) {
		g, err := r.groups.get(id.(int))
		if err != nil {
			return 0, err
		}
		groups = append(groups, g)
	}
	if groups == nil {
		groups = []*group{r.groups.items[cmp.Or(r.caller.gid, 1)]}
	}
	if err := r.authorizeCreate(userKind); err != nil {
		return 0, err
	}
	name := r.text(0)
	u := newUser(r.users.next, name, groups[0])
	if err := cmp.Or(u.setPassword(r.text(1), cmp.Or(r.text(2), "core")), checkUserName(name)); err != nil {
		return 0, invalid("%v.", err)
	}
	if err := r.users.checkNameFree(name, 0); err != nil {
		return 0, err
	}
	r.users.put(u)
	for _, g := range groups {
		join(u, g)
	}
	return u.id, nil
}

func checkUserName(name string) error {
	if name == "" {
		return invalid("Invalid NAME, it cannot be empty")
	}
	if i := strings.IndexAny(name, " :\t\n\v\f\r"); i >= 0 {
		return invalid("Invalid NAME, char '%c' is not allowed", name[i])
	}
	if len(name) > 128 {
		return invalid("Invalid NAME, max length is 128 chars")
	}
	if strings.ContainsAny(name, "<&") {
		return invalid("Error transforming the User to XML")
	}
	return nil
}

func (c *cloud) addSecondaryGroup(u *user, g *group) error {
	if u.groups[g.id] {
		return refused("User is already in this group")
	}
	join(u, g)
	return nil
}

func (c *cloud) removeSecondaryGroup(u *user, g *group) error {
	if g.id == u.gid {
		return refused("Cannot remove user from the primary group")
	}
	if !u.groups[g.id] {
		return refused("User is not part of this group")
	}
	c.leave(u, g)
	return nil
}

func (c *cloud) changePrimaryGroup(u *user, g *group) error {
	if u.id == 0 && g.id != 0 {
		return invalid("user [0] oneadmin cannot be moved outside of the group [0] oneadmin")
	}
	if !u.groups[g.id] {
		c.leave(u, c.groups.items[u.gid])
		join(u, g)
	}
	u.gid, u.gname = g.id, g.name
	return nil
}
