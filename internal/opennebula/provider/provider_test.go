package provider

import (
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"fixpoint/internal/plugin"
	"fixpoint/internal/sim/onesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/trust"
)

func TestProviderBlockAndVariables(t *testing.T) {
	c := emptySimulator(t, onesim.Options{})
	t.Setenv("OPENNEBULA_ENDPOINT", " "+strings.TrimSuffix(c.Login().Endpoint, "RPC2")+"\n")
	t.Setenv("OPENNEBULA_USERNAME", "oneadmin")
	t.Setenv("OPENNEBULA_PASSWORD", c.Login().Password+"\r\n")
	t.Setenv("OPENNEBULA_INSECURE", "")
	for body, reason := range map[string]string{
		"": "", `endpoint = "` + c.Login().Endpoint + `/"`: "", `password = "wrong"`: "Check the username and password",
		`endpoint = "` + c.Login().Endpoint + `/other"`: "usually ends in /RPC2", "endpoint = unknown": "not known until apply",
	} {
		c.Block = body
		if _, problems := c.ReadData(t, "opennebula_zone", "id = 0"); problems.Failed() != (reason != "") || reason != "" && !plantest.Says(problems, reason) {
			t.Errorf("with %q it says %v", body, problems)
		}
	}
	c.resource(machine).Expect(plantest.Create, small)

	t.Setenv("OPENNEBULA_USERNAME", "")
	for body, reason := range map[string]string{
		"": "OPENNEBULA_USERNAME", `username = "u"; endpoint = "cloud:2633"`: "must be a URL", block("default_tags", `tags = { a = "]]>" }`): "Invalid default tag",
	} {
		if problems := c.Provider.Configure(t.Context(), plantest.Decode(t, c.Provider.Config, lines(body))); !plantest.Says(problems, reason) {
			t.Errorf("with %q it says %v", body, problems)
		}
	}
}

func TestEverythingIsDescribed(t *testing.T) {
	var visit func(path string, schema *plugin.Schema)
	visit = func(path string, schema *plugin.Schema) {
		equal(t, "whether "+path+" is described", schema.Doc != "", true)
		for _, a := range schema.Attributes {
			equal(t, "whether "+path+"."+a.Name+" is described", a.Doc != "", true)
		}
		for _, b := range schema.Blocks {
			visit(path+"."+b.Name, b.Body)
		}
	}
	provider := New()
	visit("provider", provider.Config)
	for name, resource := range provider.Resources {
		visit(name, resource.Schema())
	}
	for name, source := range provider.DataSources {
		visit("data."+name, source.Schema())
	}
}

func TestAPrivateCertificate(t *testing.T) {
	c := emptySimulator(t, onesim.Options{})
	daemon, _ := url.Parse(strings.TrimSuffix(c.Login().Endpoint, "/RPC2"))
	front := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(daemon))
	defer front.Close()
	authority, fingerprint := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}), trust.FingerprintOf(front.Certificate()).String()
	for anchor, refusal := range map[string]string{
		fmt.Sprintf("ca_certificate = %q", authority): "", fmt.Sprintf("fingerprint = %q", fingerprint): "", "": fingerprint, "fingerprint = unknown": "not known until apply",
	} {
		c.Block = fmt.Sprintf("endpoint = %q\nusername = %q\npassword = %q\n%s", front.URL, c.Login().Username, c.Login().Password, anchor)
		if _, problems := c.ReadData(t, "opennebula_zone", "id = 0"); problems.Failed() != (refusal != "") || refusal != "" && !plantest.Says(problems, refusal) {
			t.Errorf("with %q it says %v", anchor, problems)
		}
	}
}
