package access_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"fixpoint/internal/proxmox/provider"
	"fixpoint/internal/testkit/objecttest"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

type values = map[string]string

const (
	userType = "proxmox_virtual_environment_user"
	alice    = "user_id = \"Alice@pve\"\n"
)

func block(path, role string) string {
	return fmt.Sprintf("acl {\npath = %q\nrole_id = %q\n}\n", path, role)
}

func granted(c *pvetest.Cluster, path string) bool {
	return strings.Contains(string(c.Do("GET /access/acl")), `"`+path+`"`)
}

func loggedIn(c *pvetest.Cluster, user, password string) plantest.Workspace {
	return plantest.Workspace{Provider: provider.New(), Block: fmt.Sprintf("endpoint = %q\ninsecure = true\nusername = %q\npassword = %q", c.Login().Endpoint, user, password)}
}

func TestANameMayHoldTheSeparatorsOfAnID(t *testing.T) {
	c := furnished(t)
	for _, object := range []struct{ typeName, user, rest string }{
		{"proxmox_user_token", "me!@pve", `token_name = "ci"`},
		{"proxmox_acl", "who?@pve", "path = \"/vms\"\nrole_id = \"PVEAuditor\""},
	} {
		c.Do("POST /access/users", "userid", object.user)
		body, made := fmt.Sprintf("user_id = %q\n%s", object.user, object.rest), c.New(t, object.typeName)
		made.Apply(body)
		c.New(t, object.typeName).Import(strings.Trim(made.Get("id"), `"`)).Expect(plantest.Nothing, body)
	}
}

func TestSpellingsAreQuiet(t *testing.T) {
	c := furnished(t)
	user := c.New(t, userType)
	user.Apply(alice + "comment = \" a:b 100% ü\\n\"\ngroups = [\"two\", \"one\"]\nexpiration_date = \"2099-01-01T01:00:00+01:00\"\n" + block("vms//100/", "PVEAuditor"))
	user.Expect(plantest.Nothing, alice+"comment = \"a:b 100% ü\"\nexpiration_date = \"2099-01-01T00:00:00Z\"\ngroups = [\"one\", \"two\"]\n"+block("/vms/100", "PVEAuditor"))
	user.Apply(alice + `comment = "0"`)

	c.New(t, "proxmox_virtual_environment_role").Apply("role_id = \"Ops\"\nprivileges = [\"VM.PowerMgmt VM.Audit\", \"VM.Audit\"]")
	acl := c.New(t, "proxmox_acl")
	if acl.Apply("path = \"vms//100/\"\nrole_id = \"Ops\"\ntoken_id = \"one@pve!ci\""); acl.Get("id") != `"/vms/100?one@pve!ci?Ops"` {
		t.Errorf("the id is %s", acl.Get("id"))
	}
	if outcome := c.New(t, "proxmox_acl").Apply("path = \"/vms\"\nrole_id = \"Ops\"\nuser_id = \"root@pam\"\npropagate = false"); !outcome.Says("no effect") {
		t.Errorf("a permission for root: %s", outcome)
	}
	c.New(t, "proxmox_realm_ldap").Apply(ldapBase + "comment = \"  Grüße  \"\nsync_defaults_options = \"scope=both,remove-vanished=entry;acl,enable-new=true\"")

	objecttest.Refuses(t, c, userType, alice+`expiration_date = "tomorrow"`, "must be a time")
	objecttest.Refuses(t, c, userType, `user_id = "alice"`, "with its realm")
	objecttest.Refuses(t, c, "proxmox_acl", "path = \"/\"\nrole_id = \"Ops\"", "exactly one")
	objecttest.Refuses(t, c, "proxmox_acl", "path = \"/\"\nrole_id = \"Ops\"\nuser_id = \"one@pve,two@pve\"", "with its realm")
}

func TestOmittedListsClaimNothing(t *testing.T) {
	c := furnished(t)
	user := c.New(t, userType)
	user.Apply(alice)
	c.Do("PUT /access/users/Alice@pve", "groups", "one")
	c.New(t, "proxmox_acl").Apply(alice + "path = \"/storage\"\nrole_id = \"PVEAuditor\"")
	user.Expect(plantest.Nothing, alice)
	user.Apply(alice + `comment = "x"`)
	objecttest.Has(t, c, "/access/users/Alice@pve", values{"groups": `["one"]`})
	user.Expect(plantest.Update, alice+"comment = \"x\"\ngroups = []")

	// Blocks own the whole list, and the plan says what that costs.
	if outcome := user.Apply(alice + block("/vms", "PVEAuditor")); !outcome.Says("loses PVEAuditor on /storage") || granted(c, "/storage") {
		t.Errorf("a first block: %s", outcome)
	}
	c.Do("PUT /access/acl", "path", "/pool", "roles", "PVEAuditor", "users", "Alice@pve")
	user.Expect(plantest.Update, alice+block("/vms", "PVEAuditor"))
	// Taking out the last block revokes only its own grant.
	if user.Apply(alice); granted(c, "/vms") || !granted(c, "/pool") {
		t.Errorf("the server has %s", c.Do("GET /access/acl"))
	}
}

func TestPermissionsShareOneListing(t *testing.T) {
	c := furnished(t)
	var all []*plantest.Instance
	for _, path := range []string{"/vms", "/pool", "/storage"} {
		all = append(all, c.New(t, "proxmox_acl"))
		all[len(all)-1].Apply("path = \"" + path + "\"\nrole_id = \"PVEAuditor\"\ngroup_id = \"one\"")
	}
	c.Configure(t)
	c.ResetRequests()
	for _, acl := range all {
		if state, problems := c.Provider.Resources["proxmox_acl"].Read(t.Context(), acl.State); problems.Failed() || state.Value.IsNull() {
			t.Fatalf("reading: %v", problems)
		}
	}
	if calls := c.Requests(); len(calls) != 1 {
		t.Errorf("one listing should do, not %v", calls)
	}
}

func TestPassword(t *testing.T) {
	c := furnished(t)
	logsIn := func(password string) bool {
		_, problems := loggedIn(c, "Alice@pve", password).ReadData(t, "proxmox_virtual_environment_roles", "")
		return !problems.Failed()
	}
	user := c.New(t, userType)
	user.Apply(alice + `password = "password one"`)
	c.ResetRequests()
	if user.Apply(alice + "password = \"password one\"\ncomment = \"x\""); objecttest.Sent(c, "password") != "" || !logsIn("password one") {
		t.Error("an unchanged password was sent again, or never")
	}

	c.Do("PUT /access/password", "userid", "one@pve", "password", "administrator")
	c.Do("PUT /access/acl", "path", "/", "roles", "Administrator", "users", "one@pve")
	imported := loggedIn(c, "one@pve", "administrator").New(t, userType).Import("Alice@pve")
	if imported.Apply(alice + `password = "password two"`); !logsIn("password two") || strings.Contains(string(imported.Private), "password two") {
		t.Error("the password was not set after the import, or is in private state")
	}
	if imported.Apply(alice); !logsIn("password two") {
		t.Error("taking the password out changed it")
	}

	byToken := c.WithDocumentedToken().New(t, userType)
	byToken.State = user.State
	if outcome := byToken.TryApply(alice+`password = "password three"`, nil); !outcome.Says("no API token may change a password") || byToken.Get("password") != `"password one"` {
		t.Errorf("with a token: %s", outcome)
	}
}

func TestTokenValue(t *testing.T) {
	c := furnished(t)
	const body = "user_id = \"one@pve\"\ntoken_name = \"deploy\"\n"
	token := c.New(t, "proxmox_user_token")
	token.TryApply(body, nil)
	value := strings.Trim(token.Get("value"), `"`)
	if _, secret, _ := strings.Cut(value, "="); strings.Contains(string(token.Private), secret) {
		t.Error("the secret is in private state")
	}
	if token.Apply(body + "privileges_separation = false"); token.Get("value") != `"`+value+`"` {
		t.Errorf("an update changed the value to %s", token.Get("value"))
	}
	if _, problems := c.WithToken(value).ReadData(t, "proxmox_virtual_environment_roles", ""); problems.Failed() {
		t.Errorf("logging in with it: %v", problems.Err())
	}
	c.Do("DELETE /access/users/one@pve")
	token.Expect(plantest.Create, body)
}

func TestMembership(t *testing.T) {
	c := furnished(t)
	c.Do("POST /pools", "poolid", "one/web")
	c.Do("PUT /pools", "poolid", "two", "vms", "100")
	member := c.New(t, "proxmox_pool_membership")
	if member.Apply("pool_id = \"one/web\"\nvm_id = 100"); member.Get("id") != `"one/web/vm/100"` {
		t.Errorf("the id is %s", member.Get("id"))
	}
	c.New(t, "proxmox_pool_membership").Import("one/web/vm/100").Expect(plantest.Nothing, "pool_id = \"one/web\"\nvm_id = 100")
	if outcome := c.New(t, "proxmox_pool_membership").TryApply("pool_id = \"one\"\nvm_id = 199", nil); !outcome.Says("there is no guest 199") {
		t.Errorf("an id without a guest: %s", outcome)
	}
	objecttest.Reads(t, c, "proxmox_virtual_environment_pool", `pool_id = "one/web"`, values{"id": `"one/web"`, "members[0].vm_id": "100", "comment": `""`})
	objecttest.Reads(t, c, "proxmox_virtual_environment_pools", "", values{
		"pool_ids": listed(t, c, "/pools", "poolid"),
		`[for id in pool_ids : id if id == "one" || id == "one/web" || id == "two"]`: `["one", "one/web", "two"]`,
	})
}

// listed shows all the ids in one of the server's listings, in order. A real server may have more than the test's own.
func listed(t *testing.T, c *pvetest.Cluster, path, key string) string {
	t.Helper()
	var entries []map[string]json.RawMessage
	if err := json.Unmarshal(c.Do("GET "+path), &entries); err != nil {
		t.Fatal(err)
	}
	var ids []string
	for _, entry := range entries {
		ids = append(ids, string(entry[key]))
	}
	slices.SortFunc(ids, func(a, b string) int { return strings.Compare(strings.Trim(a, `"`), strings.Trim(b, `"`)) })
	return "[" + strings.Join(ids, ", ") + "]"
}

func TestOpenIDClientKey(t *testing.T) {
	c := furnished(t)
	realm := c.New(t, "proxmox_realm_openid")
	apply := func(more, want string) {
		t.Helper()
		realm.Apply(openIDBase + more)
		objecttest.Has(t, c, "/access/domains/sso", values{"client-key": want})
		if state := realm.Value.GoString(); strings.Contains(string(realm.Private), "key-") || strings.Contains(state, "key-wo") {
			t.Errorf("a secret is kept in %s or %s", realm.Private, state)
		}
	}
	apply("client_key_wo = \"key-wo-1\"\nclient_key_wo_version = 1", "key-wo-1")
	realm.Expect(plantest.Nothing, openIDBase+"client_key_wo = \"key-wo-2\"\nclient_key_wo_version = 1")
	foreign := realm.Fork()
	foreign.Private = nil
	foreign.Expect(plantest.Nothing, openIDBase+"client_key_wo = \"key-wo-1\"\nclient_key_wo_version = 1")
	apply("client_key_wo = \"key-wo-2\"\nclient_key_wo_version = 2", "key-wo-2")
	apply(`client_key = "key-plain"`, "key-plain")
	c.Do("PUT /access/domains/sso", "client-key", "outside")
	apply(`client_key = "key-plain"`, "key-plain")
	if apply("client_key_wo = \"key-wo-3\"\nclient_key_wo_version = 3", "key-wo-3"); realm.Get("client_key") != "null" {
		t.Errorf("client_key is still %s", realm.Get("client_key"))
	}
	apply("", "")
	objecttest.Refuses(t, c, "proxmox_realm_openid", openIDBase+"client_key = \"a\"\nclient_key_wo = \"b\"", "not both")
}

func TestRealms(t *testing.T) {
	c := furnished(t)
	ldap, sso := c.New(t, "proxmox_realm_ldap"), c.New(t, "proxmox_realm_openid")
	ldap.Apply(ldapBase + "default = true")
	sso.Apply(openIDBase + "default = true\nusername_claim = \"email\"")
	ldap.Expect(plantest.Update, ldapBase+"default = true")
	sso.Expect(plantest.Replace, openIDBase+`username_claim = "sub"`)
	if outcome := sso.Apply(openIDBase); outcome.Action != plantest.Update {
		t.Errorf("removing the claim: %s", outcome)
	}
	if problems := c.New(t, "proxmox_realm_ldap").TryImport("pam"); !plantest.Says(problems, `its type is "pam"`) {
		t.Errorf("importing another kind of realm: %v", problems)
	}
}

func TestStatesOfTheIncumbent(t *testing.T) {
	c := furnished(t)
	c.Do("PUT /access/users/one@pve", "groups", "two")
	c.Do("PUT /access/acl", "path", "/vms", "roles", "PVEAuditor", "users", "one@pve", "propagate", "0")
	const body = "user_id = \"one@pve\"\npassword = \"password one\"\n"
	user := c.New(t, userType).LoadJSON(`{"id": "one@pve", "user_id": "one@pve", "comment": "", "email": "", "enabled": true, "first_name": "",
		"expiration_date": "1970-01-01T00:00:00Z", "groups": ["two"], "keys": "", "last_name": "", "password": "password one",
		"acl": [{"path": "/vms", "propagate": false, "role_id": "PVEAuditor"}]}`)
	user.Expect(plantest.Nothing, body+"groups = [\"two\"]\n"+block("/vms", "PVEAuditor"))
	user.Expect(plantest.Update, body+block("/vms", "PVEAuditor"))
	user.Expect(plantest.Update, body+"groups = [\"two\"]\n"+block("/pool", "PVEAuditor"))

	c.New(t, "proxmox_virtual_environment_acl").
		LoadJSON(`{"id": "/vms/?one@pve?PVEAuditor", "path": "/vms/", "propagate": false, "role_id": "PVEAuditor", "user_id": "one@pve"}`).
		Expect(plantest.Nothing, "path = \"/vms/\"\npropagate = false\nrole_id = \"PVEAuditor\"\nuser_id = \"one@pve\"")
	token := c.New(t, "proxmox_virtual_environment_user_token").
		LoadJSON(`{"id": "one@pve!ci", "user_id": "one@pve", "token_name": "ci", "privileges_separation": true, "value": "one@pve!ci=secret"}`)
	if token.Apply("user_id = \"one@pve\"\ntoken_name = \"ci\"\ncomment = \"x\""); token.Get("value") != `"one@pve!ci=secret"` {
		t.Errorf("the value became %s", token.Get("value"))
	}
}

func TestDataSources(t *testing.T) {
	c := furnished(t)
	c.Do("PUT /access/users/one@pve", "groups", "two,one", "email", "a@example.com")
	c.Do("PUT /access/acl", "path", "/vms", "roles", "PVEAuditor", "users", "one@pve", "groups", "two")
	c.Do("POST /access/roles", "roleid", "AAA", "privs", "VM.Audit,Sys.Audit")
	const long = "proxmox_virtual_environment_"
	grant := `[{ path = "/vms", propagate = true, role_id = "PVEAuditor" }]`
	grant = plantest.Show(plantest.Lookup(t, c.New(t, userType).Import("one@pve").Value, grant))
	objecttest.Reads(t, c, userType, `user_id = "one@pve"`, values{"id": `"one@pve"`, "groups": `["one", "two"]`, "enabled": "true", "comment": `""`, "acl": grant})
	objecttest.Reads(t, c, long+"users", "", values{
		"user_ids": listed(t, c, "/access/users", "userid"),
		`[for i, id in user_ids : [emails[i], groups[i]] if id == "one@pve"]`: `[["a@example.com", ["one", "two"]]]`,
		`[for i, id in user_ids : groups[i] if id == "root@pam"]`:             "[[]]",
	})
	objecttest.Reads(t, c, long+"group", `group_id = "two"`, values{"members": `["one@pve"]`, "acl": grant})
	objecttest.Reads(t, c, long+"groups", "", values{"group_ids": `["one", "two"]`, "comments": `["", ""]`})
	objecttest.Reads(t, c, long+"role", `role_id = "AAA"`, values{"privileges": `["Sys.Audit", "VM.Audit"]`})
	objecttest.Reads(t, c, long+"roles", "", values{"role_ids[0]": `"AAA"`, "privileges[0]": `["Sys.Audit", "VM.Audit"]`, "special[0]": "false", "special[1]": "true"})
	if _, problems := c.ReadData(t, userType, `user_id = "none@pve"`); !plantest.Says(problems, "User none@pve", "does not exist") {
		t.Errorf("a missing user: %v", problems)
	}
}
