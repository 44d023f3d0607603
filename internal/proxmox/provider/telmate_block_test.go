package provider

import (
	"context"
	"strings"
	"testing"
	"time"

	"fixpoint/internal/testkit/plantest"
)

func TestEndpointAndCredentialsComeFromOneDialect(t *testing.T) {
	schema := New().Config
	t.Setenv("PROXMOX_VE_ENDPOINT", "https://bpg.invalid")
	t.Setenv("PROXMOX_VE_API_TOKEN", "bpg@pam!a=secret")
	t.Setenv("PM_API_URL", "https://telmate.invalid/api2/json")
	t.Setenv("PM_API_TOKEN_ID", "telmate@pam!a")
	t.Setenv("PM_API_TOKEN_SECRET", "secret\r")
	for block, dialect := range map[string]string{
		"insecure = true": "bpg", "pm_tls_insecure = true": "telmate",
		"endpoint = \"https://bpg.invalid\"\npm_tls_insecure = true": "bpg", "pm_api_url = \"https://telmate.invalid\"\ninsecure = true": "telmate",
	} {
		conn, _, problems := eitherConnection(plantest.Decode(t, schema, block))
		if problems.Failed() || !strings.Contains(conn.Endpoint, dialect) || conn.Token != dialect+"@pam!a=secret" || !conn.Insecure {
			t.Errorf("%s gives %+v, %v", block, conn.Config, problems)
		}
	}

	conn, parallel, problems := eitherConnection(plantest.Decode(t, schema,
		"pm_http_headers = \"X-One, a, X-Two,b\"\npm_proxy_server = \"socks5://proxy.invalid:1080\"\npm_timeout = 30\npm_parallel = 2"))
	if problems.Failed() || conn.Header.Get("X-One")+conn.Header.Get("X-Two") != "ab" || conn.Proxy.Host != "proxy.invalid:1080" || conn.TaskTime != 30*time.Second || parallel != 2 || conn.Insecure {
		t.Errorf("got %+v, %v", conn, problems)
	}

	for block, phrase := range map[string]string{
		"": "name different servers", "endpoint = \"https://a.invalid\"\npm_api_url = \"https://a.invalid\"": "either endpoint or pm_api_url",
		`pm_api_token_id = "root@pam"`: "USER@REALM!NAME", `pm_http_headers = "X-One"`: "names and values in turn",
		`pm_proxy_server = "proxy:3128"`: "must be a URL", "pm_parallel = 0": "at least 1",
	} {
		if _, _, problems := eitherConnection(plantest.Decode(t, schema, block)); !plantest.Says(problems.Errors(), phrase) {
			t.Errorf("%s gives %v", block, problems)
		}
	}
}

func TestTurnstileHoldsBackWhatExceedsItsCount(t *testing.T) {
	var turns turnstile
	turns.admit(1)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	leave := turns.enter(t.Context())
	if turns.enter(ended)(); turns.places.TryAcquire(1) {
		t.Fatal("a second change got in")
	}
	if leave(); !turns.places.TryAcquire(1) {
		t.Error("the first change has kept its place")
	}
}
