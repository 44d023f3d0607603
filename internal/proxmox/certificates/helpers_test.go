package certificates_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"fixpoint/internal/proxmox/provider"
	"fixpoint/internal/testkit/acceptance"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
	"fixpoint/internal/trust"
)

const (
	accountType = "proxmox_acme_account"
	pluginType  = "proxmox_acme_dns_plugin"
	orderType   = "proxmox_acme_certificate"
	customType  = "proxmox_virtual_environment_certificate"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// pair is a certificate and its key.
type pair struct {
	*x509.Certificate
	private  *ecdsa.PrivateKey
	pem, key string
}

func newKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

// issue returns a certificate for a name and for loopback. Without an issuer it is an authority's.
func issue(name string, issuer *pair, key *ecdsa.PrivateKey, lifetime time.Duration) pair {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, NotBefore: time.Now().Add(-2 * time.Hour), NotAfter: time.Now().Add(lifetime),
		BasicConstraintsValid: true, IsCA: issuer == nil,
	}
	if issuer == nil {
		issuer = &pair{Certificate: template, private: key}
	} else {
		template.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)}
	}
	der := must(x509.CreateCertificate(rand.Reader, template, issuer.Certificate, key.Public(), issuer.private))
	return pair{must(x509.ParseCertificate(der)), key, encoded("CERTIFICATE", der), encoded("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key)))}
}

func encoded(label string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}

var (
	authority = issue("ca.example.com", nil, newKey(), time.Hour)
	first     = issue("one.example.com", &authority, newKey(), time.Hour)
	renewed   = issue("one.example.com", &authority, first.private, 2*time.Hour)
	second    = issue("two.example.com", &authority, newKey(), time.Hour)
)

func (p pair) fingerprint() string { return trust.FingerprintOf(p.Certificate).String() }

func (p pair) on(node string, more ...string) string {
	return fmt.Sprintf("node_name = %q\ncertificate = %q\nprivate_key = %q\n%s\n", node, p.pem, p.key, strings.Join(more, "\n"))
}

// install uploads the pair behind the provider's back.
func (p pair) install(c *pvetest.Cluster, node string) {
	restarting(c, "POST /nodes/"+node+"/certificates/custom", "certificates", p.pem, "key", p.key, "force", "1", "restart", "1")
}

// restarting makes a call that restarts pveproxy. A real one would not survive another while it starts.
func restarting(c *pvetest.Cluster, call string, namesAndValues ...string) {
	if c.Do(call, namesAndValues...); c.IsReal() {
		time.Sleep(4 * time.Second)
	}
}

// ownCertificate has a node's certificate, and is zero if the node uses the cluster's.
type ownCertificate struct {
	Filename, Fingerprint string
	SAN                   []string
}

func own(c *pvetest.Cluster, node string) ownCertificate {
	var listed []ownCertificate
	_ = json.Unmarshal(c.Do("GET /nodes/"+node+"/certificates/info"), &listed)
	if i := slices.IndexFunc(listed, func(o ownCertificate) bool { return o.Filename == "pveproxy-ssl.pem" }); i >= 0 {
		slices.Sort(listed[i].SAN)
		return listed[i]
	}
	return ownCertificate{}
}

// open returns a cluster whose first node has no certificate of its own, before and after the test. The second is left
// alone, since a real endpoint would refuse its new certificate for a minute, also in the tests that follow.
func open(t *testing.T) *pvetest.Cluster {
	c := pvetest.Open(t)
	if own(c, "px01").Filename != "" {
		t.Skip("the node has a certificate of its own, whose key could not be put back")
	}
	t.Cleanup(func() {
		if own(c, "px01").Filename != "" {
			restarting(c, "DELETE /nodes/px01/certificates/custom", "restart", "1")
		}
	})
	return c
}

// fromVariable returns what a real server has for a name that any value will do for on the simulator.
func fromVariable(t *testing.T, c *pvetest.Cluster, name, simulated, lacking string) string {
	if !c.IsReal() {
		return simulated
	}
	if acceptance.Proxmox.Setting(name) == "" {
		t.Skip("FIXPOINT_PROXMOX_" + name + " does not name " + lacking)
	}
	return acceptance.Proxmox.Setting(name)
}

func directory(t *testing.T, c *pvetest.Cluster) string {
	return fromVariable(t, c, "ACME_DIRECTORY", "https://ca.example/directory", "an ACME authority for tests")
}

// trusting returns a provider in a process of its own, which checks the server's certificate as an argument says.
func trusting(c *pvetest.Cluster, argument, value string) plantest.Workspace {
	return plantest.Workspace{
		Provider: provider.New(), Block: strings.Replace(c.Block, "insecure = true", argument+" = "+strconv.Quote(value), 1),
	}
}

func says(t *testing.T, outcome plantest.Outcome, phrases ...string) {
	t.Helper()
	if !outcome.Says(phrases...) {
		t.Errorf("it does not say %q: %s", phrases, outcome)
	}
}

func fails(t *testing.T, outcome plantest.Outcome, phrases ...string) {
	t.Helper()
	if !outcome.Diagnostics.Failed() || !plantest.Says(outcome.Diagnostics.Errors(), phrases...) {
		t.Errorf("it does not fail with %q: %s", phrases, outcome)
	}
}

func quiet(t *testing.T, instance *plantest.Instance, body string) {
	t.Helper()
	if outcome := instance.Expect(plantest.Nothing, body); len(outcome.Diagnostics) > 0 {
		t.Errorf("the plan is not quiet: %s", outcome)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, not %v", what, got, want)
	}
}

func named(attribute string) func(*plantest.Instance) string {
	return func(i *plantest.Instance) string { return strings.Trim(i.Get(attribute), `"`) }
}
