// Package access has bpg's types for users, groups, roles, permissions, tokens, realms and pool members.
package access

import o "fixpoint/internal/proxmox/object"

// userFile holds users, groups, roles, tokens, permissions and pools.
const userFile = "user.cfg"

func Register(catalog *o.Catalog) {
	catalog.Resource(user, o.Long("user"))
	catalog.Resource(group, o.Long("group"))
	catalog.Resource(role, o.Long("role"))
	catalog.Resource(acl, o.Both("acl"))
	catalog.Resource(token, o.Both("user_token"))
	catalog.Resource(membership, o.Both("pool_membership"))
	catalog.Resource(ldapRealm, o.Both("realm_ldap"))
	catalog.Resource(openIDRealm, o.Both("realm_openid"))
	catalog.Add(realmSync(catalog.Session), o.Both("realm_sync"))

	catalog.Source(userSource(), o.Long("user"))
	catalog.Source(usersSource, o.Long("users"))
	catalog.Source(group.Lookup("Reads a group."), o.Long("group"))
	catalog.Source(groupsSource, o.Long("groups"))
	catalog.Source(role.Lookup("Reads a role."), o.Long("role"))
	catalog.Source(rolesSource, o.Long("roles"))
	catalog.Source(poolSource, o.Long("pool"))
	catalog.Source(poolsSource, o.Long("pools"))
}
