package access_test

import (
	"testing"

	o "fixpoint/internal/proxmox/object"
	"fixpoint/internal/testkit/objecttest"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

// furnished returns a cluster with groups, users and pools one and two, a token ci for each user, and VMs 100 and 101.
func furnished(t *testing.T) *pvetest.Cluster {
	t.Parallel()
	c := pvetest.Open(t)
	for name, id := range map[string]string{"one": "100", "two": "101"} {
		c.Do("POST /access/groups", "groupid", name)
		c.Do("POST /access/users", "userid", name+"@pve")
		c.Do("POST /access/users/" + name + "@pve/token/ci")
		c.Do("POST /pools", "poolid", name)
		c.Do("POST /nodes/px01/qemu", "vmid", id)
	}
	return c
}

const (
	ldapBase   = "realm = \"corp\"\nserver1 = \"ldap.example\"\nbase_dn = \"dc=corp\"\n"
	openIDBase = "realm = \"sso\"\nissuer_url = \"https://sso.example\"\nclient_id = \"pve\"\n"
)

func TestWalk(t *testing.T) {
	c := furnished(t)
	type samples = map[string][]string
	type reasons = map[string]string
	for _, suite := range []objecttest.Suite{
		{Names: o.Long("user"), Walk: plantest.Walk{
			Base: `user_id = "walk@pve"`, Unread: []string{"password"}, Samples: samples{"user_id": {`"a@pve"`, `"B@pam"`}},
		}},
		{Names: o.Long("group"), Walk: plantest.Walk{Base: `group_id = "walk"`, Samples: samples{"group_id": {`"a"`, `"b"`}}}},
		{Names: o.Long("role"), Public: true, Walk: plantest.Walk{Base: "role_id = \"walk\"\nprivileges = []"}},
		{Names: o.Both("user_token"), Walk: plantest.Walk{Base: "user_id = \"one@pve\"\ntoken_name = \"walk\""}},
		{Names: o.Both("acl"), Walk: plantest.Walk{
			Base: "path = \"/\"\nrole_id = \"PVEAdmin\"\nuser_id = \"one@pve\"",
			With: reasons{"group_id": `user_id = ""`, "token_id": `user_id = ""`},
		}},
		{Names: o.Both("pool_membership"), Public: true, Walk: plantest.Walk{
			Base: "pool_id = \"one\"\nvm_id = 100", Samples: samples{"vm_id": {"100", "101"}}, Skip: reasons{"storage_id": "It excludes vm_id."},
		}},
		{Names: o.Both("pool_membership"), Public: true, Walk: plantest.Walk{
			Base: "pool_id = \"one\"\nstorage_id = \"shared\"", Skip: reasons{"vm_id": "It excludes storage_id."},
		}},
		{Names: o.Both("realm_ldap"), Walk: plantest.Walk{Base: ldapBase, Unread: []string{"bind_password"}}},
		{Names: o.Both("realm_openid"), Walk: plantest.Walk{
			Base: openIDBase,
			Skip: reasons{
				"audiences":             "No recorded release has it.",
				"username_claim":        "It can be removed and not set, which has its own test.",
				"client_key_wo_version": "It lives in state alone, which has its own test.",
			},
		}},
	} {
		suite.Run(t, c)
	}
}
