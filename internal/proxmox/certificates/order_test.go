package certificates_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/objecttest"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

const (
	domainA, domainB = `{ domain = "a.example.com" }`, `{ domain = "b.example.com", plugin = "dns", alias = "_proof.example.net" }`
	nodeConfig       = "/nodes/px01/config"
)

func ordering(account string, domains ...string) string {
	return fmt.Sprintf("node_name = \"px01\"\naccount = %q\ndomains = [%s]\n", account, strings.Join(domains, ", "))
}

// withAccounts gives a cluster the accounts one and two, and the plugin dns.
func withAccounts(t *testing.T, c *pvetest.Cluster) *pvetest.Cluster {
	at, api := directory(t, c), fromVariable(t, c, "ACME_DNS_API", "cf", "a DNS API that needs no data")
	for _, name := range []string{"one", "two"} {
		c.Do("POST /cluster/acme/account", "name", name, "contact", "a@example.com", "directory", at, "tos_url", "https://ca.example/terms")
	}
	c.Do("POST /cluster/acme/plugins", "id", "dns", "type", "dns", "api", api, "validation-delay", "0")
	return c
}

func TestOrder(t *testing.T) {
	c := withAccounts(t, open(t))
	walk := plantest.Walk{
		Workspace: c.Workspace, Type: orderType, Base: ordering("one", domainA),
		Samples: map[string][]string{"domains": {"[" + domainA + "," + domainB + "]", "[" + domainA + "]"}},
	}
	walk.Run(t)
	t.Run("untidy", walk.Untidy)

	certificate := c.New(t, orderType)
	certificate.Apply(walk.Base)
	names := object.Both("acme_certificate")
	quiet(t, certificate.MoveTo(names[0], names[1]), walk.Base)
	for _, noRefresh := range []bool{true, false} {
		theirs := certificate.Fork()
		theirs.Private, theirs.NoRefresh = nil, noRefresh
		quiet(t, theirs, walk.Base)
	}
	_, id := c.New(t, orderType).TryApply(walk.Base, nil).OfferedImport(t)
	equal(t, "the import that is offered", c.Generalized(id), "px01")
	if problems := certificate.Fork().In(objecttest.Stranger(t, c)).Refresh(); !problems.Failed() {
		t.Error("a caller who may not see the node's config gets no error")
	}
	certificate.Fork().Destroy()
	objecttest.Has(t, c, nodeConfig, map[string]string{"acme": ""})
	certificate.Expect(plantest.Create, walk.Base)
}

// The census of the other types would have each new certificate's own fingerprint and dates.
func TestOrderFaults(t *testing.T) {
	c := withAccounts(t, pvetest.Start(t, pvesim.Options{}))
	census := func() string {
		config := c.Object(nodeConfig)
		return fmt.Sprint(own(c, "px01").SAN, config["acme"], config["acmedomain0"])
	}
	c.SweepEdit(t, orderType, ordering("one", domainA, `{ domain = "c.example.com" }`), ordering("two", domainA, domainB), census)
}

func TestACertificateIsOrderedOnlyForAReason(t *testing.T) {
	c := withAccounts(t, open(t))
	c.Do("PUT "+nodeConfig, "description", "mine")
	certificate := c.New(t, orderType)
	certificate.Apply(ordering("one", domainB, domainA))
	objecttest.Has(t, c, nodeConfig, map[string]string{
		"acme": "account=one,domains=a.example.com", "acmedomain0": "alias=_proof.example.net,domain=b.example.com,plugin=dns", "description": "mine\n",
	})
	quiet(t, certificate, ordering("one", `{ domain = " A.Example.com.", plugin = "standalone" }`, domainB))

	orders := func(body string, want bool) {
		t.Helper()
		before := own(c, "px01").Fingerprint
		outcome := certificate.Apply(body)
		equal(t, "the action", outcome.Action, plantest.Update)
		equal(t, "an order", own(c, "px01").Fingerprint != before, want)
		equal(t, "the warning of one", outcome.Says("will be ordered again"), want)
		equal(t, "fingerprint", certificate.Get("fingerprint"), `"`+own(c, "px01").Fingerprint+`"`)
	}
	both := ordering("one", domainA, `{ domain = "b.example.com" }`)
	orders(both, false)
	objecttest.Has(t, c, nodeConfig, map[string]string{"acme": "account=one,domains=a.example.com;b.example.com", "acmedomain0": ""})
	c.Do("PUT "+nodeConfig, "acme", "account=two", "acmedomain5", "c.example.com")
	orders(both, false)
	orders(both+"force = true", true)
	orders(both, false)
	orders(ordering("one", domainA), true)
	orders(ordering("two", domainA), true)

	restarting(c, "POST /nodes/px01/certificates/acme/certificate", "force", "1") // As its own renewal does.
	quiet(t, certificate, ordering("two", domainA))
	equal(t, "a warning for a renewal", certificate.PlanDestroy().Says("replaced outside"), false)
	second.install(c, "px01")
	says(t, certificate.PlanDestroy(), "has been replaced outside", "two.example.com")
	orders(ordering("two", domainA), true)
	issue("a.example.com", nil, newKey(), -time.Hour).install(c, "px01")
	orders(ordering("two", domainA), true)
}

func TestAFailedOrderLeavesTheNodeAsItWas(t *testing.T) {
	c := withAccounts(t, open(t))
	certificate := c.New(t, orderType)
	fails(t, certificate.TryApply(ordering("none", domainA), nil), "'none' does not exist")
	objecttest.Has(t, c, nodeConfig, map[string]string{"acme": ""})

	certificate.Apply(ordering("one", domainA))
	before := own(c, "px01").Fingerprint
	fails(t, certificate.TryApply(ordering("none", domainB), nil), "'none' does not exist")
	fails(t, certificate.TryApply(ordering("one", `{ domain = "a.example.com", plugin = "none" }`), nil), "plugin 'none'")
	equal(t, "the certificate", own(c, "px01").Fingerprint, before)
	quiet(t, certificate, ordering("one", domainA))

	if !c.IsReal() { // An authority for tests may find every challenge valid.
		fails(t, certificate.TryApply(ordering("one", `{ domain = "a.invalid" }`), nil), "status: invalid")
		quiet(t, certificate, ordering("one", domainA))
	}
}

func TestAnUploadedCertificateIsNotTakenForAnOrderedOne(t *testing.T) {
	c := withAccounts(t, open(t))
	first.install(c, "px01")
	certificate := c.New(t, orderType)
	fails(t, certificate.TryApply(ordering("one", domainA), nil), "force = true")
	objecttest.Has(t, c, nodeConfig, map[string]string{"acme": ""})
	if problems := c.New(t, orderType).TryImport("px01"); !plantest.Says(problems, "Import it as "+customType) {
		t.Errorf("importing it: %v", problems)
	}
	says(t, certificate.Apply(ordering("one", domainA)+"force = true"), "will replace the one that the node has")
}

func TestADestructionSparesItsSuccessor(t *testing.T) {
	c := withAccounts(t, open(t))
	uploaded := c.New(t, customType)
	uploaded.Apply(first.on("px01"))

	run := c.OneRun()
	ordered := run.New(t, orderType)
	ordered.Apply(ordering("one", domainA) + "force = true")
	uploaded.In(run).Destroy()
	equal(t, "the ordered certificate", slices.Equal(own(c, "px01").SAN, []string{"a.example.com"}), true)

	run = c.OneRun()
	run.New(t, customType).Apply(second.on("px01", "overwrite = true"))
	ordered.In(run).Destroy()
	equal(t, "the uploaded certificate", own(c, "px01").Fingerprint, second.fingerprint())
	objecttest.Has(t, c, nodeConfig, map[string]string{"acme": ""})
}

func TestNoOrderLocksTheProviderOut(t *testing.T) {
	c := withAccounts(t, pvetest.Start(t, pvesim.Options{}))
	for phrase, workspace := range map[string]plantest.Workspace{
		"goes by a fingerprint":         trusting(c, "fingerprint", c.Login().Fingerprint),
		"only the cluster's own":        trusting(c, "ca_certificate", c.Login().CACertificate),
		"which is none of the domains.": trusting(c, "ca_certificate", c.Login().CACertificate+authority.pem),
	} {
		c.ResetRequests()
		outcome := workspace.New(t, orderType).TryApply(ordering("one", domainA), nil)
		if fails(t, outcome, phrase); !outcome.Foreseen || c.Writes() != nil {
			t.Errorf("the plan did not say so, or the apply wrote %v: %s", c.Writes(), outcome)
		}
		another := workspace.New(t, orderType)
		another.Apply(strings.Replace(ordering("one", domainA), "px01", "px02", 1))
		another.Destroy()
	}
}

func TestBadDomains(t *testing.T) {
	c := pvetest.Open(t)
	var seven []string
	for i := range 7 {
		seven = append(seven, fmt.Sprintf(`{ domain = "n%d.example.com", plugin = "dns" }`, i))
	}
	for phrase, domains := range map[string][]string{
		"at least 1": nil, "no wildcard": {`{ domain = "*.example.com" }`}, "not 7": seven,
		"given twice": {domainA, `{ domain = "A.example.com", plugin = "dns" }`},
	} {
		objecttest.Refuses(t, c, orderType, ordering("one", domains...), phrase)
	}
	says(t, c.New(t, orderType).Plan(ordering("one", `{ domain = "a.example.com", alias = "b.example.com" }`)), "has no effect")
}
