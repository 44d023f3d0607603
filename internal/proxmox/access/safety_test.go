package access_test

import (
	"encoding/json"
	"strings"
	"testing"

	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/sim/fault"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/objecttest"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

func TestAPlanSaysWhenItTakesAwayWhatTheProviderIsLoggedInWith(t *testing.T) {
	c := furnished(t)
	var token struct{ Value string }
	if err := json.Unmarshal(c.Do("POST /access/users/one@pve/token/deploy", "privsep", "0"), &token); err != nil {
		t.Fatal(err)
	}
	c.Do("POST /access/users/two@pve/token/deploy")
	for _, name := range []string{"one", "two"} {
		c.Do("PUT /access/users/"+name+"@pve", "groups", name)
		c.Do("PUT /access/acl", "path", "/", "roles", "Administrator", "users", name+"@pve", "groups", name)
	}
	ours := c.WithToken(c.Localized("one@pve!deploy=") + token.Value)
	for _, test := range []struct{ typeName, id, edit string }{
		{"proxmox_user_token", "WHO@pve!deploy", "user_id = \"WHO@pve\"\ntoken_name = \"renamed\""},
		{"proxmox_user_token", "WHO@pve!deploy", "user_id = \"WHO@pve\"\ntoken_name = \"deploy\"\nexpiration_date = \"2001-01-01T00:00:00Z\""},
		{"proxmox_virtual_environment_user", "WHO@pve", "user_id = \"WHO@pve\"\nenabled = false"},
		{"proxmox_virtual_environment_group", "WHO", `group_id = "renamed"`},
		{"proxmox_acl", "/?WHO@pve?Administrator", "path = \"/\"\nuser_id = \"WHO@pve\"\nrole_id = \"PVEAuditor\""},
	} {
		for who, needed := range map[string]bool{"one": true, "two": false} {
			instance := ours.New(t, test.typeName).Import(strings.ReplaceAll(test.id, "WHO", who))
			for _, outcome := range []plantest.Outcome{instance.PlanDestroy(), instance.Plan(strings.ReplaceAll(test.edit, "WHO", who))} {
				if outcome.Says("the provider needs it", "one@pve!deploy") != needed || outcome.Diagnostics.Failed() {
					t.Errorf("for the %s of %s the plan is %s", test.typeName, who, outcome)
				}
			}
		}
	}
}

func TestAUserWhoseCreationIsNotAnsweredHasItsPassword(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	c.Faults.Inject(fault.Fault{Kind: fault.LostReply, Call: "POST /access/users"})
	c.WithDocumentedToken().New(t, "proxmox_virtual_environment_user").Apply("user_id = \"new@pve\"\npassword = \"password one\"")
	client, err := api.New(api.Config{Endpoint: c.Login().Endpoint, Insecure: true, Username: "new@pve", Password: "password one"})
	if err == nil {
		err = client.Get(t.Context(), "/version", nil, nil)
	}
	if err != nil {
		t.Error(err)
	}
}

func TestATokenWhoseSecretWasInALostReplyIsTainted(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	c.Faults.Inject(fault.Fault{Kind: fault.LostReply, Call: "POST /access/users/root@pam/token"})
	token := c.New(t, "proxmox_user_token")
	if outcome := token.TryApply("user_id = \"root@pam\"\ntoken_name = \"ci\"", nil); !outcome.Diagnostics.Failed() || !outcome.Says("replaces it") || token.Value.IsNull() {
		t.Errorf("the apply is %s", outcome)
	}
}

func TestAPlanNamesWhatGoesWithWhatItDestroys(t *testing.T) {
	c := furnished(t)
	c.Do("PUT /access/users/one@pve", "groups", "one")
	c.Do("POST /access/roles", "roleid", "Watcher", "privs", "VM.Audit")
	c.Do("PUT /access/acl", "path", "/vms", "roles", "Watcher", "users", "two@pve")
	for _, test := range []struct{ typeName, id, renamed, names string }{
		{"group", "one", `group_id = "renamed"`, "one@pve"},
		{"user", "one@pve", `user_id = "renamed@pve"`, ": ci."},
		{"role", "Watcher", "role_id = \"Renamed\"\nprivileges = []", "two@pve"},
	} {
		instance := c.New(t, "proxmox_virtual_environment_"+test.typeName).Import(test.id)
		for _, outcome := range []plantest.Outcome{instance.PlanDestroy(), instance.Expect(plantest.Replace, test.renamed)} {
			if !outcome.Says("more goes with it", test.names) {
				t.Errorf("for a %s the plan is %s", test.typeName, outcome)
			}
		}
	}
	if outcome := c.New(t, "proxmox_virtual_environment_group").Import("two").PlanDestroy(); len(outcome.Diagnostics) > 0 {
		t.Errorf("for an empty group the plan is %s", outcome)
	}
}

func TestSecretsArriveWithoutWhatAnEditorAdds(t *testing.T) {
	c := furnished(t)
	c.ResetRequests()
	c.New(t, "proxmox_virtual_environment_user").Apply("user_id = \"new@pve\"\npassword = \"\\uFEFF password one \\r\\n\"")
	c.New(t, "proxmox_realm_openid").Apply(openIDBase + "client_key = \"\\uFEFFkey \\r\\n\"")
	if sent := objecttest.Sent(c, "password") + "|" + objecttest.Sent(c, "client-key"); sent != " password one |key" {
		t.Errorf("the server got %q", sent)
	}
}
