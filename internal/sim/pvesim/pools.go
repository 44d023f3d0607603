package pvesim

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
)

type pool struct {
	comment string
	members []string // as ACL paths: /vms/100, /storage/local
}

func (p *pool) holds(path string) bool { return slices.Contains(p.members, path) }

func poolRoutes() []route {
	one := schema{"poolid": poolID.required()}
	memberType := enum("qemu lxc storage")
	edit := one.with(schema{"comment": text, "vms": format(guestID.verify).list(), "storage": storageID.list(), "delete": boolean, "allow-move": boolean})
	admin := perm("/pool/{poolid}", "Pool.Allocate")
	return []route{
		{at: "GET /pools", params: schema{"poolid": poolID, "type": memberType.needs("poolid")}, handle: listPools},
		{at: "GET /pools/{poolid}", params: one.with(schema{"type": memberType}), handle: func(c *call) any {
			c.need("/pool/"+c.p["poolid"], "Pool.Audit")
			return c.describePool()
		}},
		{at: "POST /pools", params: one.with(schema{"comment": text}), guard: admin, handle: action(createPool)},
		{at: "PUT /pools", params: edit, guard: admin, handle: action(updatePool)},
		{at: "PUT /pools/{poolid}", params: edit, guard: admin, handle: action(updatePool)},
		{at: "DELETE /pools", params: one, guard: admin, handle: action(deletePool)},
		{at: "DELETE /pools/{poolid}", params: one, guard: admin, handle: action(deletePool)},
	}
}

func (c *call) namedPool() *pool {
	p := c.pools[c.p["poolid"]]
	if p == nil {
		die("pool '%s' does not exist", c.p["poolid"])
	}
	return p
}

func (s *Server) poolOf(id int) string {
	path := guestPath(id)
	for name, p := range s.pools {
		if p.holds(path) {
			return name
		}
	}
	return ""
}

// setPool moves a guest id into the named pool, or into none.
func (s *Server) setPool(id int, name string) {
	if old := s.pools[s.poolOf(id)]; old != nil {
		old.members = without(old.members, guestPath(id))
	}
	if p := s.pools[name]; p != nil {
		p.members = append(p.members, guestPath(id))
	}
}

func (s *Server) poolMember(path string) (*guest, *storage) {
	if name, ok := strings.CutPrefix(path, "/storage/"); ok {
		return nil, s.storages[name]
	}
	id, _ := strconv.Atoi(strings.TrimPrefix(path, "/vms/"))
	return s.guests[id], nil
}

func listPools(c *call) any {
	if c.p.has("poolid") {
		// The server ignores the result of its check for Pool.Audit here.
		return []object{c.describePool()}
	}
	entries := []object{}
	for _, name := range sortedKeys(c.pools) {
		if c.can("/pool/"+name, "Pool.Audit") {
			entry := object{"poolid": name}
			setText(entry, "comment", c.pools[name].comment)
			entries = append(entries, entry)
		}
	}
	return entries
}

func (c *call) describePool() object {
	p := c.namedPool()
	members := []object{}
	for _, path := range p.members {
		var entry object
		if g, store := c.poolMember(path); g != nil {
			entry = c.guestResource(g)
		} else if store != nil {
			entry = c.storageResource(store, c.entryNode())
		}
		if entry != nil && (!c.p.has("type") || entry["type"] == c.p["type"]) {
			members = append(members, entry)
		}
	}
	answer := object{"poolid": c.p["poolid"], "members": members}
	setText(answer, "comment", p.comment)
	return answer
}

func createPool(c *call) {
	name := c.p["poolid"]
	c.underClusterLock(userConfigLock, "create pool failed", func() {
		cut := strings.LastIndex(name, "/")
		switch {
		case c.pools[name] != nil:
			die("pool '%s' already exists", name)
		case c.version() >= 9 && !unicode.IsLetter(rune(name[0])):
			die("pool name must start with a letter")
		case cut > 0 && c.pools[name[:cut]] == nil:
			die("parent '%s' of pool '%s' does not exist", name[:cut], name)
		}
		c.pools[name] = &pool{comment: trimComment(c.p["comment"])}
	})
}

func updatePool(c *call) {
	c.underClusterLock(userConfigLock, "update pools failed", func() {
		p := c.namedPool()
		var paths []string
		for _, word := range splitList(c.p["vms"]) {
			id, _ := strconv.Atoi(word)
			c.need(guestPath(id), aclPrivileges(guestPath(id))...)
			c.checkMembership(p, guestPath(id), "VM "+word)
			if other := c.poolOf(id); other != "" && !c.p.on("delete") {
				if !c.p.on("allow-move") {
					die("VM %d belongs already to pool '%s' and 'allow-move' is not set", id, other)
				}
				c.need("/pool/"+other, "Pool.Allocate")
			}
			paths = append(paths, guestPath(id))
		}
		for _, name := range splitList(c.p["storage"]) {
			c.need("/storage/"+name, aclPrivileges("/storage/"+name)...)
			c.checkMembership(p, "/storage/"+name, "Storage '"+name+"'")
			paths = append(paths, "/storage/"+name)
		}
		for _, path := range paths {
			for _, other := range c.pools {
				if other == p || strings.HasPrefix(path, "/vms/") {
					other.members = without(other.members, path)
				}
			}
			if !c.p.on("delete") {
				p.members = append(p.members, path)
			}
		}
		if c.p.has("comment") {
			p.comment = trimComment(c.p["comment"])
		}
	})
}

func (c *call) checkMembership(p *pool, path, label string) {
	if c.p.on("delete") && !p.holds(path) {
		die("%s is not a pool member", label)
	}
	if !c.p.on("delete") && p.holds(path) {
		die("%s is already a pool member", label)
	}
}

func deletePool(c *call) {
	name := c.p["poolid"]
	c.underClusterLock(userConfigLock, "delete pool failed", func() {
		p := c.namedPool()
		for _, other := range sortedKeys(c.pools) {
			if strings.HasPrefix(other, name+"/") {
				die("pool '%s' is not empty (contains pool '%s')", name, other)
			}
		}
		for _, path := range p.members {
			if g, store := c.poolMember(path); g != nil {
				die("pool '%s' is not empty (contains VM %d)", name, g.id)
			} else if store != nil {
				die("pool '%s' is not empty (contains storage '%s')", name, store.id)
			}
		}
		delete(c.pools, name)
		c.access.dropACL(func(e aclEntry) bool { return e.Path == "/pool/"+name })
	})
}
