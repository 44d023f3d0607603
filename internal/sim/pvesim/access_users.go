package pvesim

import (
	"maps"
	"slices"
	"strings"
)

var (
	userID  = shaped(`[^\s:/]+@[A-Za-z][A-Za-z0-9.\-_]+`, "value '%s' does not look like a valid user name").upTo(64)
	groupID = shaped(`[A-Za-z0-9.\-_]+`, "group name '%s' contains invalid characters")

	userDetails = schema{
		"comment": text.upTo(2048), "firstname": text.upTo(1024), "lastname": text.upTo(1024),
		"email":  shaped(`|[\w+\-~]+(\.[\w+\-~]+)*@[a-zA-Z0-9\-]+(\.[a-zA-Z0-9\-]+)*`, "value does not look like a valid email address").upTo(254),
		"enable": boolean, "expire": natural, "keys": matching(`[0-9a-zA-Z!=]*`).upTo(4096),
	}
	tokenDetails = schema{"comment": text, "expire": natural, "privsep": boolean}
)

func userRoutes() []route {
	oneUser := schema{"userid": userID.required()}
	editUser := oneUser.with(userDetails, schema{"groups": groupID.list()})
	oneToken := oneUser.with(schema{"tokenid": matching(`[A-Za-z][A-Za-z0-9.\-_]+`)})
	oneGroup := schema{"groupid": groupID.required()}
	editGroup := oneGroup.with(schema{"comment": text})
	password := text.atLeast(8).upTo(64)
	groupAdmin := perm("/access/groups", "Group.Allocate")
	const tokenPath = " /access/users/{userid}/token/{tokenid}"
	return []route{
		{at: "GET /access/users", params: each("enabled full", boolean), handle: listUsers},
		{at: "POST /access/users", params: editUser.with(schema{"password": password}), guard: mayAllocateUser, handle: action(createUser)},
		{at: "GET /access/users/{userid}", params: oneUser, guard: mayReadUser, handle: readUser},
		{at: "PUT /access/users/{userid}", params: editUser.with(schema{"append": boolean.needs("groups")}), guard: mayModifyUser, handle: action(updateUser)},
		{at: "DELETE /access/users/{userid}", params: oneUser, guard: mayAllocateUser, handle: action(deleteUser)},
		{at: "PUT /access/password", ticketOnly: true, guard: selfOr(mayAllocateUser), handle: action(changePassword),
			params: oneUser.with(schema{"password": password.required(), "confirmation-password": text.atLeast(5).upTo(64)})},

		{at: "GET /access/users/{userid}/token", params: oneUser, guard: selfOr(mayModifyUser),
			handle: func(c *call) any { return c.namedUser().tokenList() }},
		{at: "GET" + tokenPath, params: oneToken, guard: selfOr(mayModifyUser),
			handle: func(c *call) any { return tokenDetails.object(c.namedToken().details) }},
		{at: "POST" + tokenPath, params: oneToken.with(tokenDetails), guard: selfOr(mayModifyUser), handle: createToken},
		{at: "PUT" + tokenPath, params: oneToken.with(tokenDetails, schema{"delete": configID.list().only(9)}), guard: selfOr(mayModifyUser), handle: updateToken},
		{at: "DELETE" + tokenPath, params: oneToken, guard: selfOr(mayModifyUser), handle: action(deleteToken)},

		{at: "GET /access/groups", handle: listGroups},
		{at: "POST /access/groups", params: editGroup, guard: groupAdmin, handle: action(createGroup)},
		{at: "GET /access/groups/{groupid}", params: oneGroup, guard: perm("/access/groups", "Sys.Audit", "Group.Allocate"), handle: readGroup},
		{at: "PUT /access/groups/{groupid}", params: editGroup, guard: groupAdmin, handle: action(updateGroup)},
		{at: "DELETE /access/groups/{groupid}", params: oneGroup, guard: groupAdmin, handle: action(deleteGroup)},
	}
}

func realmOf(name string) string { return name[strings.LastIndex(name, "@")+1:] }

// canOnUser holds with rights on all groups, or on one that the user is in or is being put in.
func (c *call) canOnUser(name string, anyOf ...string) bool {
	groups := splitList(c.p["groups"])
	if u := c.access.users[name]; u != nil {
		groups = u.groups
	}
	return c.can("/access/groups", anyOf...) ||
		slices.ContainsFunc(groups, func(group string) bool { return c.can("/access/groups/"+group, anyOf...) })
}

func mayReadUser(c *call) {
	if !c.canOnUser(c.p["userid"], "User.Modify", "Sys.Audit") {
		dieForbidden("")
	}
}

func mayModifyUser(c *call) {
	if !c.canOnUser(c.p["userid"], "User.Modify") {
		dieForbidden("")
	}
	for _, group := range splitList(c.p["groups"]) {
		c.need("/access/groups/"+group, "User.Modify")
	}
}

func mayAllocateUser(c *call) {
	c.need("/access/realm/"+realmOf(c.p["userid"]), "Realm.AllocateUser")
	mayModifyUser(c)
}

func selfOr(guard func(*call)) func(*call) {
	return func(c *call) {
		if c.p["userid"] != c.user {
			guard(c)
		}
	}
}

func (c *call) namedUser() *user {
	u := c.access.users[c.p["userid"]]
	if u == nil {
		die("no such user ('%s')", c.p["userid"])
	}
	return u
}

func (u *user) tokenList() []object {
	tokens := []object{}
	for _, id := range sortedKeys(u.tokens) {
		entry := tokenDetails.object(u.tokens[id].details)
		entry["tokenid"] = id
		tokens = append(tokens, entry)
	}
	return tokens
}

func listUsers(c *call) any {
	entries := []object{}
	for _, name := range sortedKeys(c.access.users) {
		u := c.access.users[name]
		if name != c.user && !c.canOnUser(name, "User.Modify", "Sys.Audit") || c.p.has("enabled") && c.p["enabled"] != u.details["enable"] {
			continue
		}
		entry := userDetails.object(u.details)
		entry["userid"] = name
		setText(entry, "realm-type", c.realms[realmOf(name)]["type"])
		if c.p.on("full") {
			entry["groups"], entry["tokens"] = strings.Join(u.groups, ","), nil
			if len(u.tokens) > 0 {
				entry["tokens"] = u.tokenList()
			}
		}
		entries = append(entries, entry)
	}
	return entries
}

func readUser(c *call) any {
	u := c.namedUser()
	answer := userDetails.object(u.details)
	answer["groups"], answer["tokens"] = append([]string{}, u.groups...), nil
	if len(u.tokens) > 0 {
		tokens := object{}
		for id, t := range u.tokens {
			tokens[id] = tokenDetails.object(t.details)
		}
		answer["tokens"] = tokens
	}
	return answer
}

// storeDetails copies the declared parameters into details. An empty text removes its key.
func (c *call) storeDetails(details props, declared schema) {
	for key, value := range c.p {
		f, ok := declared[key]
		switch {
		case !ok:
		case f.kind != "string":
			details[key] = value
		case trimComment(value) == "":
			delete(details, key)
		default:
			details[key] = trimComment(value)
		}
	}
}

func (c *call) editUser(u *user) {
	groups := splitList(c.p["groups"])
	for _, group := range groups {
		if _, ok := c.access.groups[group]; !ok {
			die("no such group '%s'", group)
		}
	}
	if c.p.on("append") || !c.p.has("groups") {
		groups = append(groups, u.groups...)
	}
	u.groups = sortedSet(groups)
	c.storeDetails(u.details, userDetails)
}

func createUser(c *call) {
	c.underClusterLock(userConfigLock, "create user failed", func() {
		if c.access.users[c.p["userid"]] != nil {
			die("user '%s' already exists", c.p["userid"])
		}
		u := newUser()
		u.password = c.p["password"]
		c.editUser(u)
		c.access.users[c.p["userid"]] = u
	})
}

func updateUser(c *call) {
	c.underClusterLock(userConfigLock, "update user failed", func() { c.editUser(c.namedUser()) })
}

func deleteUser(c *call) {
	name := c.p["userid"]
	c.namedUser()
	c.underClusterLock(userConfigLock, "delete user failed", func() {
		delete(c.access.users, name)
		c.access.dropACL(func(e aclEntry) bool { return e.Subject == name || strings.HasPrefix(e.Subject, name+"!") })
		if name == rootUser {
			// The server puts root back whenever it reads the file.
			c.access.users[name] = newUser()
			c.access.users[name].password = c.login.Password
		}
	})
}

func changePassword(c *call) {
	u := c.namedUser()
	confirms := !c.release.before(8, 2)
	if !confirms && c.p.has("confirmation-password") {
		dieParam("confirmation-password", "property is not defined in schema and the schema does not allow additional properties")
	}
	if !c.isRoot() {
		if c.p["userid"] == rootUser {
			dieForbidden("")
		}
		if confirms && !c.p.has("confirmation-password") {
			dieParam("confirmation-password", "password is required to modify user")
		}
		if confirms && c.p["confirmation-password"] != c.access.users[c.user].password {
			die("invalid credentials")
		}
	}
	u.password = c.p["password"]
}

func (c *call) namedToken() *token {
	t := c.namedUser().tokens[c.p["tokenid"]]
	if t == nil {
		die("no such token '%s' for user '%s'", c.p["tokenid"], c.p["userid"])
	}
	return t
}

// echoToken is the answer to a write, in which the numbers just sent come back as text.
func (c *call) echoToken(t *token) object {
	info := tokenDetails.object(t.details)
	for key, value := range c.p.pick("expire privsep") {
		info[key] = value
	}
	return info
}

func createToken(c *call) any {
	u := c.namedUser()
	if u.tokens[c.p["tokenid"]] != nil {
		dieParam("tokenid", "Token already exists.")
	}
	t := &token{details: props{"privsep": "1"}, secret: newUUID()}
	c.storeDetails(t.details, tokenDetails)
	info := c.echoToken(t)
	t.details["expire"] = idText(t.details.int("expire"))
	c.underClusterLock(userConfigLock, "generating token failed", func() { u.tokens[c.p["tokenid"]] = t })
	return object{"full-tokenid": c.p["userid"] + "!" + c.p["tokenid"], "info": info, "value": t.secret}
}

func updateToken(c *call) any {
	t := c.namedToken()
	c.underClusterLock(userConfigLock, "updating token info failed", func() {
		for _, key := range splitList(c.p["delete"]) {
			if key != "comment" {
				dieParam("delete", "unknown option '%s'", key)
			}
			delete(t.details, key)
		}
		c.storeDetails(t.details, tokenDetails)
	})
	return c.echoToken(t)
}

func deleteToken(c *call) {
	c.namedToken()
	c.underClusterLock(userConfigLock, "deleting token failed", func() {
		delete(c.namedUser().tokens, c.p["tokenid"])
		c.access.dropACL(func(e aclEntry) bool { return e.Subject == c.p["userid"]+"!"+c.p["tokenid"] })
	})
}

func (c *call) namedGroup() string {
	if _, ok := c.access.groups[c.p["groupid"]]; !ok {
		die("group '%s' does not exist", c.p["groupid"])
	}
	return c.p["groupid"]
}

func (a *accessConfig) members(group string) []string {
	members := []string{}
	for _, name := range sortedKeys(a.users) {
		if slices.Contains(a.users[name].groups, group) {
			members = append(members, name)
		}
	}
	return members
}

func listGroups(c *call) any {
	entries := []object{}
	for _, group := range sortedKeys(c.access.groups) {
		if c.can("/access/groups/"+group, "User.Modify", "Sys.Audit", "Group.Allocate") {
			entry := object{"groupid": group, "users": strings.Join(c.access.members(group), ",")}
			setText(entry, "comment", c.access.groups[group])
			entries = append(entries, entry)
		}
	}
	return entries
}

func readGroup(c *call) any {
	answer := object{"members": c.access.members(c.namedGroup())}
	setText(answer, "comment", c.access.groups[c.namedGroup()])
	return answer
}

func createGroup(c *call) {
	c.underClusterLock(userConfigLock, "create group failed", func() {
		if _, ok := c.access.groups[c.p["groupid"]]; ok {
			die("group '%s' already exists", c.p["groupid"])
		}
		c.access.groups[c.p["groupid"]] = trimComment(c.p["comment"])
	})
}

func updateGroup(c *call) {
	c.underClusterLock(userConfigLock, "update group failed", func() {
		if group := c.namedGroup(); c.p.has("comment") {
			c.access.groups[group] = trimComment(c.p["comment"])
		}
	})
}

func deleteGroup(c *call) {
	c.underClusterLock(userConfigLock, "delete group failed", func() {
		group := c.namedGroup()
		delete(c.access.groups, group)
		for u := range maps.Values(c.access.users) {
			u.groups = without(u.groups, group)
		}
		c.access.dropACL(func(e aclEntry) bool { return e.Type == "group" && e.Subject == group })
	})
}
