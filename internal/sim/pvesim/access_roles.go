package pvesim

import (
	"slices"
	"strings"
)

func roleRoutes() []route {
	roleID := shaped(`[A-Za-z0-9.\-_]+`, "role name '%s' contains invalid characters")
	oneRole := schema{"roleid": roleID.required()}
	editRole := oneRole.with(schema{"privs": text})
	admin := perm("/access", "Sys.Modify")
	return []route{
		{at: "GET /access/roles", handle: listRoles},
		{at: "POST /access/roles", params: editRole, guard: admin, handle: action(createRole)},
		{at: "GET /access/roles/{roleid}", params: oneRole, handle: readRole},
		{at: "PUT /access/roles/{roleid}", params: editRole.with(schema{"append": boolean.needs("privs")}), guard: admin, handle: action(updateRole)},
		{at: "DELETE /access/roles/{roleid}", params: oneRole, guard: admin, handle: action(deleteRole)},

		{at: "GET /access/acl", handle: listACL},
		{at: "PUT /access/acl", handle: action(updateACL), params: schema{
			"path": text.required(), "roles": roleID.list().required(), "users": userID.list().upTo(0), "groups": groupID.list(),
			"tokens":    shaped(`[^\s:/]+@[^\s:/]+![A-Za-z][A-Za-z0-9.\-_]+`, "value '%s' does not look like a valid token ID").list(),
			"propagate": boolean, "delete": boolean,
		}},
		{at: "GET /access/permissions", params: each("path userid", text), handle: readPermissions},
	}
}

func (c *call) namedRole() string {
	if _, ok := c.access.roles[c.p["roleid"]]; !ok {
		die("role '%s' does not exist", c.p["roleid"])
	}
	return c.p["roleid"]
}

func (c *call) sentPrivileges() []string {
	privileges := sortedSet(splitList(c.p["privs"]))
	for _, privilege := range privileges {
		if !slices.Contains(c.access.roles["Administrator"], privilege) {
			dieParam("privs", "invalid format - invalid privilege '%s'\n", privilege)
		}
	}
	return privileges
}

func listRoles(c *call) any {
	var entries []object
	for _, role := range sortedKeys(c.access.roles) {
		entries = append(entries, object{"roleid": role, "privs": strings.Join(c.access.roles[role], ","), "special": bit(c.access.builtIn[role])})
	}
	return entries
}

func readRole(c *call) any {
	answer := object{}
	for _, privilege := range c.access.roles[c.namedRole()] {
		answer[privilege] = 1
	}
	return answer
}

func createRole(c *call) {
	role, privileges := c.p["roleid"], c.sentPrivileges()
	if strings.HasPrefix(strings.ToUpper(role), "PVE") {
		dieParam("roleid", "cannot use role ID starting with the (case-insensitive) 'PVE' namespace")
	}
	c.underClusterLock(userConfigLock, "create role failed", func() {
		if _, ok := c.access.roles[role]; ok {
			die("role '%s' already exists", role)
		}
		c.access.roles[role] = privileges
	})
}

func updateRole(c *call) {
	privileges := c.sentPrivileges()
	if c.access.builtIn[c.p["roleid"]] {
		die("auto-generated role '%s' cannot be modified", c.p["roleid"])
	}
	c.underClusterLock(userConfigLock, "update role failed", func() {
		if c.p.on("append") {
			privileges = append(privileges, c.access.roles[c.namedRole()]...)
		}
		c.access.roles[c.namedRole()] = sortedSet(privileges)
	})
}

func deleteRole(c *call) {
	if c.access.builtIn[c.p["roleid"]] {
		die("auto-generated role '%s' cannot be deleted", c.p["roleid"])
	}
	c.underClusterLock(userConfigLock, "delete role failed", func() {
		role := c.namedRole()
		delete(c.access.roles, role)
		c.access.dropACL(func(e aclEntry) bool { return e.Role == role })
	})
}

var aclPath = anchored(`/|/access(/(groups|realm)(/[\w.-]+)?)?|/(nodes|storage)(/[\w.-]+)?|/pool(/[\w.-]+){0,3}|` +
	`/vms(/[1-9]\d{2,})?|/mapping(/[\w.-]+){0,2}|/sdn(/(controllers|dns|fabrics|ipams|prefix-lists|route-maps)(/[\w-]+)?)?|` +
	`/sdn/zones((/[\w.-]+){0,2}|(/[\w.-]+){2}/[1-9]\d{0,3})`)

func normalPath(path string) string { return "/" + strings.Join(splitPath(path), "/") }

// aclPrivileges are those of which any one allows editing the ACL of path.
func aclPrivileges(path string) []string {
	for prefix, privilege := range map[string]string{"/storage/": "Datastore.Allocate", "/vms/": "VM.Allocate", "/pool/": "Pool.Allocate"} {
		if strings.HasPrefix(path, prefix) {
			return []string{"Permissions.Modify", privilege}
		}
	}
	return []string{"Permissions.Modify"}
}

func listACL(c *call) any {
	entries := []aclEntry{}
	for _, entry := range c.access.acl {
		if c.can("/access", "Sys.Audit") || c.can(entry.Path, aclPrivileges(entry.Path)...) {
			entries = append(entries, entry)
		}
	}
	return entries
}

func updateACL(c *call) {
	path := normalPath(c.p["path"])
	c.need(path, aclPrivileges(path)...)
	if !c.p.on("users") && !c.p.on("groups") && !c.p.on("tokens") {
		reason := "either 'users', 'groups' or 'tokens' is required."
		dieParams(props{"users": reason, "groups": reason, "tokens": reason})
	}
	if !aclPath.MatchString(path) {
		dieParam("path", "invalid ACL path '%s'", c.p["path"])
	}
	c.underClusterLock(userConfigLock, "ACL update failed", func() {
		var changed []aclEntry
		for _, role := range splitList(c.p["roles"]) {
			c.checkGrantable(role, path)
			for _, subjectType := range []string{"group", "user", "token"} {
				for _, subject := range splitList(c.p[subjectType+"s"]) {
					c.access.checkSubject(subjectType, subject)
					changed = append(changed, aclEntry{path, subjectType, subject, role, c.p.intOr("propagate", 1)})
				}
			}
		}
		for _, entry := range changed {
			c.access.dropACL(func(e aclEntry) bool { e.Propagate = entry.Propagate; return e == entry })
			if !c.p.on("delete") && entry.Subject != rootUser {
				c.access.acl = append(c.access.acl, entry)
			}
		}
	})
}

func (c *call) checkGrantable(role, path string) {
	privileges, ok := c.access.roles[role]
	if !ok {
		die("role '%s' does not exist", role)
	}
	for _, privilege := range privileges {
		if !c.can(path, "Permissions.Modify", privilege) {
			dieParam("role", "Cannot add/remove role '%s' - requires 'Permissions.Modify' or superset of privileges.", role)
		}
	}
}

func (a *accessConfig) checkSubject(subjectType, subject string) {
	owner, tokenID, _ := strings.Cut(subject, "!")
	_, isGroup := a.groups[subject]
	switch u := a.users[owner]; {
	case subjectType == "group" && !isGroup, subjectType == "user" && u == nil:
		die("%s '%s' does not exist", subjectType, subject)
	case subjectType == "token" && (u == nil || u.tokens[tokenID] == nil):
		die("no such token '%s' for user '%s'", tokenID, owner)
	}
}

func readPermissions(c *call) any {
	subject := c.user
	if c.p.has("userid") && c.p["userid"] != c.user {
		c.need("/access", "Sys.Audit")
		subject = c.p["userid"]
	}
	if c.p.has("path") {
		return object{c.p["path"]: c.privileges(subject, normalPath(c.p["path"]))}
	}
	paths := strings.Fields("/ /access /access/groups /nodes /pool /sdn /storage /vms")
	for _, entry := range c.access.acl {
		paths = append(paths, entry.Path)
	}
	for _, p := range c.pools {
		paths = append(paths, p.members...)
	}
	answer := object{}
	for _, path := range paths {
		if granted := c.privileges(subject, path); len(granted) > 0 {
			answer[path] = granted
		}
	}
	return answer
}
