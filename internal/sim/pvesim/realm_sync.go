package pvesim

import (
	"cmp"
	"slices"
	"strings"
)

// The simulator contacts nobody. Every directory that answers has these users and groups, whatever the realm's filters say.
var (
	directoryUsers  = []string{"ann", "bob"}
	directoryGroups = map[string][]string{"staff": {"ann"}}
)

func realmSyncRoutes() []route {
	return []route{{
		at:     "POST /access/domains/{realm}/sync",
		params: realmSettings["sync-defaults-options"].parts.with(schema{"realm": text, "dry-run": boolean}),
		guard: func(c *call) {
			c.need("/access/realm/"+c.p["realm"], "Realm.AllocateUser")
			c.need("/access/groups", "User.Modify")
		},
		handle: syncRealm,
	}}
}

// realmSync is one run, which only writes its log if it is dry.
type realmSync struct {
	*task
	access  *accessConfig
	realm   string
	options props
}

func syncRealm(c *call) any {
	name := c.p["realm"]
	realm := c.realms[name]
	if realm == nil {
		dieParam("realm", "Realm does not exist.")
	}
	if !oneOf(realm["type"], "ldap ad") {
		die("Cannot sync realm type '%s'! Only LDAP/AD realms can be synced.", realm["type"])
	}
	// The default of remove-vanished is filled in before full and purge are looked at, so those never count.
	options := props{"remove-vanished": "none", "enable-new": "1"}.with(realmSettings["sync-defaults-options"].parts.parse(realm["sync-defaults-options"])).with(c.p)
	if !options.has("scope") {
		dieParam("scope", "Not passed as parameter and not defined in realm default sync options.")
	}
	kind, prefix := "auth-realm-sync", ""
	if options.on("dry-run") {
		kind, prefix = kind+"-test", "(dry test run) "
	}
	return c.fork(kind, name, func(t *task) {
		t.print("%sstarting sync for realm %s", prefix, name)
		t.work(func() {
			if refusedConnection(cmp.Or(realm["server2"], realm["server1"]), 0) != "" && refusedConnection(realm["server1"], 0) != "" {
				die("Connection refused")
			}
			realmSync{t, &c.access, name, options}.update()
		})
	})
}

func (s realmSync) update() {
	what := strings.Replace(s.options["scope"], "both", "users and groups", 1)
	s.print("got data from server, updating %s", what)
	if s.options["scope"] != "groups" {
		s.updateUsers()
	}
	if s.options["scope"] != "users" {
		s.updateGroups()
	}
	if s.options.on("dry-run") {
		s.print("\nNOTE: Dry test run, changes were NOT written to the configuration.")
	} else {
		s.print("successfully updated %s configuration", what)
	}
}

func (s realmSync) removes(what string) bool {
	return slices.Contains(strings.Split(s.options["remove-vanished"], ";"), what)
}

// do logs a change, and makes it unless the run is dry.
func (s realmSync) do(format, name string, change func()) {
	if s.print(format, name); !s.options.on("dry-run") {
		change()
	}
}

func (s realmSync) begin(what string) {
	if s.print("syncing %s (remove-vanished opts: %s)", what, s.options["remove-vanished"]); s.removes("entry") {
		s.print("deleting outdated existing %s first", what)
	}
}

func (s realmSync) updateUsers() {
	s.begin("users")
	for _, id := range sortedKeys(s.access.users) {
		if name, ours := strings.CutSuffix(id, "@"+s.realm); !ours || slices.Contains(directoryUsers, name) {
			continue
		}
		if s.removes("entry") {
			s.do("remove user '%s'", id, func() { delete(s.access.users, id) })
		}
		if s.removes("acl") {
			s.do("purge users '%s' ACL entries", id, func() { s.access.dropACL(func(e aclEntry) bool { return e.Subject == id }) })
		}
	}
	for _, name := range directoryUsers {
		id, fresh := name+"@"+s.realm, newUser()
		switch old := s.access.users[id]; {
		case old == nil:
			fresh.details["enable"] = s.options["enable-new"]
			s.do("adding user '%s'", id, func() { s.access.users[id] = fresh })
		case s.removes("properties"):
			s.do("overwriting user '%s'", id, func() { old.details = fresh.details.with(old.details.pick("enable")) })
		default:
			s.print("updating user '%s'", id)
		}
	}
}

func (s realmSync) updateGroups() {
	s.begin("groups")
	for _, id := range sortedKeys(s.access.groups) {
		if name, ours := strings.CutSuffix(id, "-"+s.realm); !ours || directoryGroups[name] != nil {
			continue
		}
		if s.removes("entry") {
			s.do("remove group '%s'", id, func() { delete(s.access.groups, id); s.setMembers(id, nil) })
		}
		if s.removes("acl") {
			s.do("purge groups '%s' ACL entries", id, func() { s.access.dropACL(func(e aclEntry) bool { return e.Type == "group" && e.Subject == id }) })
		}
	}
	for _, name := range sortedKeys(directoryGroups) {
		id, verb := name+"-"+s.realm, "updating"
		comment, exists := s.access.groups[id]
		if !exists {
			verb = "adding"
		} else if s.removes("properties") {
			verb, comment = "overwriting", ""
		}
		s.do(verb+" group '%s'", id, func() { s.access.groups[id] = comment; s.setMembers(id, directoryGroups[name]) })
	}
}

func (s realmSync) setMembers(group string, names []string) {
	for id, u := range s.access.users {
		u.groups = without(u.groups, group)
		if name, ours := strings.CutSuffix(id, "@"+s.realm); ours && slices.Contains(names, name) {
			u.groups = sortedSet(append(u.groups, group))
		}
	}
}
