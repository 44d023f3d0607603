package provider

import (
	"crypto/tls"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"
	"golang.org/x/net/http/httpguts"

	"fixpoint/internal/diag"
	"fixpoint/internal/plugin"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/storage"
)

const (
	noLog   = "Has no effect. TF_LOG_PROVIDER=debug logs each call, without secrets."
	noCheck = "Has no effect. A plan checks the privileges that its changes need: see preflight."
)

var telmateArguments = plugin.Arguments{
	{Name: "pm_api_url", Type: cty.String, Variables: []string{"PM_API_URL"}, Doc: "The URL of a node, such as https://pve.example.com:8006/api2/json."},
	{Name: "pm_tls_insecure", Type: cty.Bool, Variables: []string{"PM_TLS_INSECURE"}, Doc: "Whether to accept any TLS certificate."},
	{Name: "pm_api_token_id", Type: cty.String, Variables: []string{"PM_API_TOKEN_ID"}, Doc: "An API token's id as USER@REALM!NAME. It is used before a password."},
	{Name: "pm_api_token_secret", Type: cty.String, Variables: []string{"PM_API_TOKEN_SECRET"}, Sensitive: true, Doc: "That token's secret."},
	{Name: "pm_user", Type: cty.String, Variables: []string{"PM_USER"}, Doc: "The user, with the realm, such as root@pam."},
	{Name: "pm_password", Type: cty.String, Variables: []string{"PM_PASS"}, Sensitive: true, Doc: "That user's password."},
	{Name: "pm_otp", Type: cty.String, Variables: []string{"PM_OTP"}, Doc: "That user's one-time password. It is good for one login, and plan and apply each log in."},
	{Name: "pm_http_headers", Type: cty.String, Variables: []string{"PM_HTTP_HEADERS"}, Doc: "Headers for every request, as NAME,VALUE,NAME,VALUE."},
	{Name: "pm_proxy_server", Type: cty.String, Variables: []string{"PM_PROXY"}, Doc: "A proxy, such as http://proxy:3128 or socks5://proxy:1080."},
	{Name: "pm_timeout", Type: cty.Number, Variables: []string{"PM_TIMEOUT"}, Doc: "The seconds allowed for a task on a guest or for an upload, where its resource names no timeout."},
	{Name: "pm_parallel", Type: cty.Number, Doc: "How many of Telmate's guests and images are changed at once. Without it only the CLI's -parallelism limits them."},
	{Name: "pm_debug", Type: cty.Bool, Doc: noLog},
	{Name: "pm_log_enable", Type: cty.Bool, Doc: noLog},
	{Name: "pm_log_file", Type: cty.String, Doc: noLog},
	{Name: "pm_log_levels", Type: cty.Map(cty.String), Doc: noLog},
	{Name: "pm_minimum_permission_check", Type: cty.Bool, Doc: noCheck},
	{Name: "pm_minimum_permission_list", Type: cty.List(cty.String), Doc: noCheck},
	{Name: "pm_dangerously_ignore_unknown_attributes", Type: cty.Bool, Doc: "Has no effect. What the provider does not know of a guest is always left as it is."},
}

const invalidBlock = "Invalid provider configuration"

// eitherConnection reads a provider block in either dialect. The endpoint and the credentials always come from the
// same one, so that a password is never sent to the cluster that the other's variables name.
func eitherConnection(config cty.Value) (conn connection, parallel int, problems diag.List) {
	conn, problems = bpgConnection(config)
	given, telmateProblems := read(telmateArguments, config)
	writes := func(a plugin.Argument) bool { return !config.GetAttr(a.Name).IsNull() }
	writesBPG, writesTelmate := slices.ContainsFunc(bpgArguments, writes), slices.ContainsFunc(telmateArguments, writes)
	hasEndpoint, hasURL := !config.GetAttr("endpoint").IsNull(), !config.GetAttr("pm_api_url").IsNull()

	var usesTelmate bool
	switch {
	case hasEndpoint || hasURL:
		usesTelmate = !hasEndpoint
	case conn.Endpoint == "" || given["pm_api_url"] == "":
		usesTelmate = given["pm_api_url"] != "" || conn.Endpoint == "" && writesTelmate
	case writesBPG != writesTelmate:
		usesTelmate = writesTelmate
	case !strings.EqualFold(storage.HostOf(conn.Endpoint), storage.HostOf(given["pm_api_url"])):
		problems.Fail(nil, invalidBlock, "PROXMOX_VE_ENDPOINT and PM_API_URL name different servers. Unset one, or give endpoint or pm_api_url in the provider block.")
	}
	if hasEndpoint && hasURL {
		problems.Fail(cty.GetAttrPath("pm_api_url"), invalidBlock, "Give either endpoint or pm_api_url. Every resource type works with both.")
	}
	if !usesTelmate && !writesTelmate {
		return conn, 0, problems
	}
	problems = append(problems, telmateProblems...)
	if usesTelmate {
		conn.Config = telmateLogin(given, &problems)
		conn.SSH, _ = sshOptions(config.GetAttr("ssh"), conn.Config) // bpgConnection has reported its problems.
	}
	for _, name := range []string{"insecure", "pm_tls_insecure"} {
		conn.Insecure = conn.Insecure || config.GetAttr(name).RawEquals(cty.True)
	}
	conn.Header, conn.Proxy = telmateHeaders(given, &problems), telmateProxy(given, &problems)
	for _, name := range []string{"pm_timeout", "pm_parallel"} {
		if given.Int(name, 1) < 1 {
			problems.Fail(cty.GetAttrPath(name), invalidBlock, name+" must be at least 1.")
		}
	}
	conn.TaskTime = time.Duration(given.Int("pm_timeout", 0)) * time.Second
	return conn, given.Int("pm_parallel", 0), problems
}

func telmateLogin(given plugin.Given, problems *diag.List) api.Config {
	login := api.Config{
		Endpoint: given["pm_api_url"], Insecure: given.Bool("pm_tls_insecure"), MinTLS: tls.VersionTLS12,
		Username: given["pm_user"], Password: given["pm_password"], OTP: given["pm_otp"],
	}
	switch id, secret := given["pm_api_token_id"], given["pm_api_token_secret"]; {
	case login.Endpoint == "":
		problems.Fail(nil, invalidBlock, "Set pm_api_url or PM_API_URL to a URL such as https://pve.example.com:8006/api2/json.")
	case id != "" && secret != "" && strings.Contains(id, "!"):
		login.Token = id + "=" + secret
	case id != "" && secret != "":
		problems.Fail(cty.GetAttrPath("pm_api_token_id"), invalidBlock, "pm_api_token_id must have the form USER@REALM!NAME.")
	case login.Username == "" || login.Password == "":
		problems.Fail(nil, invalidBlock, "Set pm_api_token_id and pm_api_token_secret, or pm_user and pm_password. "+
			"Their variables are PM_API_TOKEN_ID, PM_API_TOKEN_SECRET, PM_USER and PM_PASS.")
	}
	return login
}

func telmateHeaders(given plugin.Given, problems *diag.List) http.Header {
	list := given["pm_http_headers"]
	if list == "" {
		return nil
	}
	header := http.Header{}
	for pair := range slices.Chunk(strings.Split(list, ","), 2) {
		name, value := strings.TrimSpace(pair[0]), strings.TrimSpace(pair[len(pair)-1])
		if len(pair) != 2 || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			problems.Fail(cty.GetAttrPath("pm_http_headers"), invalidBlock, "pm_http_headers must be names and values in turn, joined by commas.")
			return nil
		}
		header.Add(name, value)
	}
	return header
}

func telmateProxy(given plugin.Given, problems *diag.List) *url.URL {
	address := given["pm_proxy_server"]
	if address == "" {
		return nil
	}
	proxy, err := url.Parse(address)
	if err != nil || proxy.Host == "" || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, proxy.Scheme) {
		problems.Fail(cty.GetAttrPath("pm_proxy_server"), invalidBlock, "pm_proxy_server must be a URL such as http://proxy:3128 or socks5://proxy:1080.")
	}
	return proxy
}
