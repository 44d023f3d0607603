package pvesim

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const rootUser = "root@pam"

// accessConfig is user.cfg, without the pools.
type accessConfig struct {
	users   map[string]*user
	groups  map[string]string // the comment of each
	roles   map[string][]string
	builtIn map[string]bool
	acl     []aclEntry
	tickets map[string]ticket
}

type user struct {
	details  props
	password string
	groups   []string
	tokens   map[string]*token
}

type token struct {
	details props
	secret  string
}

type aclEntry struct {
	Path      string `json:"path"`
	Type      string `json:"type"`
	Subject   string `json:"ugid"`
	Role      string `json:"roleid"`
	Propagate int    `json:"propagate"`
}

func newUser() *user {
	return &user{details: props{"enable": "1", "expire": "0"}, tokens: map[string]*token{}}
}

func newAccessConfig(version int) accessConfig {
	a := accessConfig{
		users:   map[string]*user{rootUser: newUser(), "tf@pve": newUser()},
		groups:  map[string]string{},
		roles:   builtInRoles(version),
		builtIn: map[string]bool{},
		acl:     []aclEntry{{"/", "user", "tf@pve", "Administrator", 1}},
		tickets: map[string]ticket{},
	}
	for _, u := range a.users {
		u.tokens["lab"] = &token{details: props{"privsep": "0", "expire": "0"}, secret: newUUID()}
	}
	for role := range a.roles {
		a.builtIn[role] = true
	}
	return a
}

func builtInRoles(version int) map[string][]string {
	type tiers struct{ root, admin, user, audit string }
	vm := tiers{
		admin: "VM.Allocate VM.Clone VM.Migrate VM.Snapshot VM.Snapshot.Rollback VM.Config.Disk VM.Config.CPU " +
			"VM.Config.Memory VM.Config.Network VM.Config.HWType VM.Config.Options",
		user:  "VM.Config.CDROM VM.Config.Cloudinit VM.Console VM.Backup VM.PowerMgmt",
		audit: "VM.Audit",
	}
	if version < 9 {
		vm.admin += " VM.Monitor"
	} else {
		vm.admin += " VM.Replicate VM.GuestAgent.Unrestricted"
		vm.user += " VM.GuestAgent.FileRead VM.GuestAgent.FileWrite VM.GuestAgent.FileSystemMgmt"
		vm.audit += " VM.GuestAgent.Audit"
	}
	roles := map[string][]string{"NoAccess": nil}
	grant := func(role string, privileges ...string) {
		roles[role] = sortedSet(append(roles[role], strings.Fields(strings.Join(privileges, " "))...))
	}
	for area, t := range map[string]tiers{
		"VM":        vm,
		"Sys":       {"Sys.PowerMgmt Sys.Modify Sys.Incoming Sys.AccessNetwork", "Sys.Console Sys.Syslog", "", "Sys.Audit"},
		"Datastore": {"", "Datastore.Allocate Datastore.AllocateTemplate", "Datastore.AllocateSpace", "Datastore.Audit"},
		"SDN":       {"", "SDN.Allocate", "SDN.Use", "SDN.Audit"},
		"User":      {"Realm.Allocate", "User.Modify Group.Allocate Realm.AllocateUser", "", ""},
		"Pool":      {"", "Pool.Allocate", "Pool.Audit", "Pool.Audit"},
		"Mapping":   {"", "Mapping.Modify", "Mapping.Use", "Mapping.Audit"},
	} {
		grant("Administrator", "Permissions.Modify", t.root, t.admin, t.user, t.audit)
		grant("PVEAdmin", t.admin, t.user, t.audit)
		grant("PVE"+area+"Admin", t.admin, t.user, t.audit)
		grant("PVEAuditor", t.audit)
		if t.user != "" {
			grant("PVE"+area+"User", t.user, t.audit)
		}
	}
	roles["PVEAdmin"] = without(roles["PVEAdmin"], "Mapping.Modify")
	grant("PVETemplateUser", "VM.Audit VM.Clone")
	return roles
}

// rolesAt walks down to path. At each level a subject's own entries replace its groups', and both replace what was
// inherited. The values say whether a role propagates.
func (a *accessConfig) rolesAt(subject, path string) map[string]int {
	var groups []string
	if u := a.users[subject]; u != nil {
		groups = u.groups
	}
	roles, segments := map[string]int{}, splitPath(path)
	for depth := range len(segments) + 1 {
		level := "/" + strings.Join(segments[:depth], "/")
		own, shared := map[string]int{}, map[string]int{}
		for _, entry := range a.acl {
			switch {
			case entry.Path != level || (entry.Propagate == 0 && depth < len(segments)):
			case entry.Subject == subject:
				own[entry.Role] = entry.Propagate
			case entry.Type == "group" && slices.Contains(groups, entry.Subject):
				shared[entry.Role] = entry.Propagate
			}
		}
		if len(own) > 0 {
			roles = own
		} else if len(shared) > 0 {
			roles = shared
		}
	}
	return roles
}

// privileges are those of a user or token at path, with whether each propagates.
func (s *Server) privileges(subject, path string) map[string]int {
	owner, tokenID, isToken := strings.Cut(subject, "!")
	if !isToken {
		return s.grantedPrivileges(subject, path)
	}
	u := s.access.users[owner]
	if u == nil || u.tokens[tokenID] == nil {
		return map[string]int{}
	}
	limit := s.grantedPrivileges(owner, path)
	if !u.tokens[tokenID].details.on("privsep") {
		return limit
	}
	granted := s.grantedPrivileges(subject, path)
	for privilege := range granted {
		if _, ok := limit[privilege]; !ok {
			delete(granted, privilege)
		}
	}
	return granted
}

func (s *Server) grantedPrivileges(subject, path string) map[string]int {
	roles := map[string]int{"Administrator": 1}
	if subject != rootUser {
		roles = s.access.rolesAt(subject, path)
		for name, p := range s.pools {
			if p.holds(path) {
				for role := range s.access.rolesAt(subject, "/pool/"+name) {
					roles[role] = max(roles[role], 0)
				}
			}
		}
	}
	granted := map[string]int{}
	if _, denied := roles["NoAccess"]; denied {
		return granted
	}
	for role, propagates := range roles {
		for _, privilege := range s.access.roles[role] {
			granted[privilege] = max(granted[privilege], propagates)
		}
	}
	return granted
}

// isRoot holds for a ticket of root@pam only, never for one of its tokens.
func (c *call) isRoot() bool { return c.user == rootUser }

// can reports whether the caller has any of the privileges at path.
func (c *call) can(path string, anyOf ...string) bool {
	if c.isRoot() {
		return true
	}
	granted := c.privileges(c.user, path)
	return slices.ContainsFunc(anyOf, func(privilege string) bool {
		_, ok := granted[privilege]
		return ok
	})
}

func (c *call) need(path string, anyOf ...string) {
	if !c.can(path, anyOf...) {
		dieForbidden(path + ", " + strings.Join(anyOf, "|"))
	}
}

func guestPath(id int) string { return fmt.Sprint("/vms/", id) }

// needOnGuest checks the call's guest. While one is created, rights on its future pool count too.
func (c *call) needOnGuest(anyOf ...string) {
	if !c.p.has("pool") || !c.can("/pool/"+c.p["pool"], anyOf...) {
		c.need(guestPath(c.vmid()), anyOf...)
	}
}

func (c *call) needToAllocate(id int) {
	if c.p.has("pool") && c.pools[c.p["pool"]] == nil {
		dieForbidden(fmt.Sprintf("pool '%s' does not exist", c.p["pool"]))
	}
	if !c.can(guestPath(id), "VM.Allocate") && (!c.p.has("pool") || !c.can("/pool/"+c.p["pool"], "VM.Allocate")) {
		dieForbidden("")
	}
}

func (c *call) needBridge(nic props) {
	if !nic.has("bridge") {
		return
	}
	path := "/sdn/zones/" + cmp.Or(c.sdn.running["vnet"][nic["bridge"]]["zone"], "localnetwork") + "/" + nic["bridge"]
	if nic.has("tag") && !c.can(path, "SDN.Use") {
		path += "/" + nic["tag"]
	}
	c.need(path, "SDN.Use")
}

// rootOnly refuses the blank-separated parameters unless the caller is root.
func (c *call) rootOnly(keys string) {
	for key := range strings.FieldsSeq(keys) {
		if c.p.on(key) && !c.isRoot() {
			dieParam(key, "Only root may use this option.")
		}
	}
}

var pathParameter = regexp.MustCompile(`\{\w+\}`)

// perm guards a route: the caller needs any of the privileges at path, which may name parameters.
func perm(path string, anyOf ...string) func(*call) {
	return func(c *call) {
		c.need(pathParameter.ReplaceAllStringFunc(path, func(name string) string { return c.p[strings.Trim(name, "{}")] }), anyOf...)
	}
}

func onGuest(anyOf ...string) func(*call) { return perm("/vms/{vmid}", anyOf...) }

func (a *accessConfig) dropACL(unwanted func(aclEntry) bool) {
	a.acl = slices.DeleteFunc(a.acl, unwanted)
}
