package certificates_test

import (
	"fmt"
	"strings"
	"testing"

	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/objecttest"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

const agreed = "contact = \"a@example.com\"\ntos = \"https://ca.example/terms\"\n"

// openForAccounts returns a cluster and the least that makes an account.
func openForAccounts(t *testing.T) (*pvetest.Cluster, string) {
	c := pvetest.Open(t)
	if c.UsesToken() {
		t.Skip("Proxmox VE allows it to no token")
	}
	return c, agreed + fmt.Sprintf("name = \"walk\"\ndirectory = %q\n", directory(t, c))
}

func TestAccount(t *testing.T) {
	c, base := openForAccounts(t)
	const binding = "eab_kid = \"kid\"\neab_hmac_key = \"aG1hYw\""
	walk := plantest.Walk{
		Base: base, ImportID: named("name"),
		With:    map[string]string{"eab_kid": binding, "eab_hmac_key": binding},
		Samples: map[string][]string{"directory": {fmt.Sprintf("%q", directory(t, c)), `"https://other.example/directory"`}},
		Skip:    map[string]string{"tos": "The server cannot change or remove it. TestOtherTermsKeepTheAccount has that."},
	}
	if c.IsReal() {
		const reason = "it needs a binding from the authority"
		walk.Unable = map[string]string{"eab_kid": reason, "eab_hmac_key": reason}
	}
	objecttest.Suite{Names: object.Both("acme_account"), Walk: walk}.Run(t, c)
}

func TestOtherTermsKeepTheAccount(t *testing.T) {
	c, base := openForAccounts(t)
	account := c.New(t, accountType)
	fails(t, account.TryApply(strings.Replace(base, "tos =", "# tos =", 1), nil), "Set tos")
	account.Apply(base)
	says(t, account.Expect(plantest.Nothing, strings.Replace(base, "/terms", "/new-terms", 1)), "keeps its tos")
	quiet(t, account, strings.Replace(base, "tos =", "# tos =", 1))
	says(t, account.Expect(plantest.Replace, strings.Replace(base, "walk", "other", 1)), "deactivates it for good")
	says(t, account.PlanDestroy(), "deactivates it for good")
}

func TestAccountSources(t *testing.T) {
	c, base := openForAccounts(t)
	account := c.New(t, accountType)
	account.Apply(strings.Replace(base, "a@example.com", "a@example.com; mailto:b@example.com", 1))
	quiet(t, account, strings.Replace(base, "a@example.com", "B@Example.com,a@example.com", 1))
	objecttest.Reads(t, c, accountType, `name = "walk"`, map[string]string{
		"account.contact": `["mailto:a@example.com", "mailto:b@example.com"]`, "account.status": `"valid"`, "account.created_at": account.Get("created_at"),
		"tos": `"https://ca.example/terms"`, "location": account.Get("location"), "directory": account.Get("directory"),
	})
	objecttest.Reads(t, c, "proxmox_acme_accounts", "", map[string]string{"accounts": `["walk"]`})
	if _, problems := c.ReadData(t, accountType, ""); !plantest.Says(problems, "ACME account default", "does not exist") {
		t.Errorf("a missing account: %v", problems)
	}
}

func TestAnAuthorityThatKeepsNoContact(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	account, edited := c.New(t, accountType), strings.Replace(agreed, "a@", "b@", 1)
	account.Apply(agreed)
	equal(t, "the name", account.Get("name"), `"default"`)
	equal(t, "the directory", account.Get("directory"), "null")
	quiet(t, account, agreed+`directory = "https://acme-v02.api.letsencrypt.org/directory"`)
	c.ResetRequests()
	account.Apply(edited)
	equal(t, "the contact sent", objecttest.Sent(c, "contact"), "b@example.com")
	equal(t, "the apply after an import", c.New(t, accountType).Import("default").Apply(edited).Action, plantest.Update)

	quiet(t, c.New(t, accountType).LoadJSON(`{"name": "default", "contact": "b@example.com", "tos": "https://ca.example/terms", "created_at": "",
		"directory": "https://acme-v02.api.letsencrypt.org/directory", "location": "https://acme-v02.api.letsencrypt.org/account/1", "eab_kid": null, "eab_hmac_key": null}`), edited)
}

func TestABindingIsSentAndNotRemembered(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	account := c.New(t, accountType)
	account.Apply(agreed + "eab_kid = \"secret-kid\"\neab_hmac_key = \"secret-hmac\\n\"")
	equal(t, "what was sent", objecttest.Sent(c, "eab-kid")+" "+objecttest.Sent(c, "eab-hmac-key"), "secret-kid secret-hmac")
	equal(t, "a secret in private state", strings.Contains(string(account.Private), "secret-"), false)
	objecttest.Refuses(t, c, accountType, agreed+`eab_kid = "kid"`, "together")
	objecttest.Refuses(t, c, accountType, `contact = "nobody"`, "an email address")
	objecttest.Refuses(t, c, accountType, `contact = " "`, "must have an email address")
}

func TestATokenIsToldThatAccountsAreRoots(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	outcome := c.WithToken(c.Login().APIToken).New(t, accountType).TryApply(agreed, nil)
	fails(t, outcome, "only root@pam")
	equal(t, "the plan's warning", outcome.Foreseen, true)
}
