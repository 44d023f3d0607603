// Package pvetest gives a test a simulated cluster and a provider that is connected to it.
package pvetest

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"fixpoint/internal/plantest"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/provider"
	"fixpoint/internal/proxmox/sim"
)

// Cluster is a simulator that lasts as long as its test. Its Workspace logs in as root@pam with the password.
type Cluster struct {
	*sim.Server
	plantest.Workspace
	t testing.TB
}

// Start starts a cluster.
func Start(t testing.TB, options sim.Options) *Cluster {
	t.Helper()
	server, err := sim.Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	login := server.Login()
	block := fmt.Sprintf("endpoint = %q\ninsecure = true\nusername = %q\npassword = %q\n", login.Endpoint, login.Username, login.Password)
	return &Cluster{server, plantest.Workspace{Provider: provider.New(), Block: block}, t}
}

// WithToken returns a workspace that uses an API token.
func (c *Cluster) WithToken(token string) plantest.Workspace {
	return plantest.Workspace{Provider: provider.New(), Block: fmt.Sprintf("endpoint = %q\ninsecure = true\napi_token = %q\n", c.Login().Endpoint, token)}
}

// SSHBlock returns a provider's ssh block for px01 and px02. It gives the test a home of its own for known_hosts,
// so the test cannot be parallel.
func (c *Cluster) SSHBlock() string {
	c.t.Setenv("HOME", c.t.TempDir())
	block := fmt.Sprintf("ssh {\nusername = \"root\"\npassword = %q\n", c.Login().Password)
	for _, node := range []string{"px01", "px02"} {
		host, port, _ := net.SplitHostPort(c.SSHAddress(node))
		block += fmt.Sprintf("node {\nname = %q\naddress = %q\nport = %s\n}\n", node, host, port)
	}
	return block + "}\n"
}

// Variables returns the environment that connects a real CLI, in both dialects' names.
func (c *Cluster) Variables() []string {
	login := c.Login()
	return []string{
		"PROXMOX_VE_ENDPOINT=" + login.Endpoint, "PROXMOX_VE_USERNAME=" + login.Username, "PROXMOX_VE_PASSWORD=" + login.Password,
		"PROXMOX_VE_INSECURE=true", "PM_API_URL=" + login.Endpoint, "PM_USER=" + login.Username, "PM_PASS=" + login.Password, "PM_TLS_INSECURE=true",
	}
}

// Do makes a call behind the provider's back, such as Do("PUT /pools", "poolid", "a").
func (c *Cluster) Do(call string, namesAndValues ...string) json.RawMessage {
	c.t.Helper()
	method, path, _ := strings.Cut(call, " ")
	params := url.Values{}
	for pair := range slices.Chunk(namesAndValues, 2) {
		params.Add(pair[0], pair[1])
	}
	data, err := c.Call(method, path, params)
	if err != nil {
		c.t.Fatalf("%s: %v", call, err)
	}
	return data
}

// Object returns what a GET answers, as text by key.
func (c *Cluster) Object(path string) map[string]string {
	c.t.Helper()
	var values map[string]api.Scalar
	if err := json.Unmarshal(c.Do("GET "+path), &values); err != nil {
		c.t.Fatal(err)
	}
	object := map[string]string{}
	for key, value := range values {
		object[key] = string(value)
	}
	return object
}

// Writes lists the calls since ResetRequests that could change something.
func (c *Cluster) Writes() []string {
	var writes []string
	for _, request := range c.Requests() {
		if request.Method != http.MethodGet && request.Path != "/access/ticket" {
			writes = append(writes, request.Method+" "+request.Path)
		}
	}
	return writes
}

// SeedRecorded puts a guest on px01 as a file of recorded configs has it under name.
func (c *Cluster) SeedRecorded(file, name string, guest sim.Guest) {
	c.t.Helper()
	var recorded map[string]map[string]api.Scalar
	text, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(text, &recorded)
	}
	guest.Node, guest.Config = "px01", map[string]string{}
	for key, value := range recorded[name] {
		guest.Config[key] = string(value)
	}
	if err == nil {
		err = c.SeedGuest(guest)
	}
	if err != nil {
		c.t.Fatalf("seeding guest %s: %v", strconv.Itoa(guest.ID), err)
	}
}
