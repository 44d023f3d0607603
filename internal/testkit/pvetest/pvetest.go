// Package pvetest gives a test a cluster, simulated or real, and a provider that is connected to it.
package pvetest

import (
	"cmp"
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

	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/provider"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/acceptance"
	"fixpoint/internal/testkit/plantest"
)

// server is what a test can do with the simulator and with a real server alike.
type server interface {
	Login() pvesim.Login
	SSHAddress(node string) string
	Call(method, path string, params url.Values) (json.RawMessage, error)
	Requests() []pvesim.Request
	ResetRequests()
	Volumes() []string
	PutFile(node, volumeID string, data []byte, executable bool) error
	File(node, volumeID string) ([]byte, bool)
}

// controls are the simulator's other methods, which only a cluster from Start has.
type controls struct{ *pvesim.Server }

// Cluster lasts as long as its test, which is written in the simulator's names whatever the server.
type Cluster struct {
	server
	controls
	// Workspace logs in as root@pam with the password, or under make acceptance also with a token.
	plantest.Workspace
	t       testing.TB
	release int
	real    *realServer
	// token has the documented privileges, once it is made.
	token     string
	usesToken bool
}

// Start starts a simulator, for a test that controls it.
func Start(t testing.TB, options pvesim.Options) *Cluster {
	t.Helper()
	acceptance.SimulatorOnly(t)
	return simulated(t, options)
}

func simulated(t testing.TB, options pvesim.Options) *Cluster {
	t.Helper()
	server, err := pvesim.Start(options)
	check(t, err)
	t.Cleanup(server.Close)
	return (&Cluster{server: server, controls: controls{server}, t: t, release: cmp.Or(options.Version, 9)}).asRoot()
}

// Open returns a simulator, or the real server under make acceptance. The test has that to itself.
func Open(t testing.TB) *Cluster {
	t.Helper()
	return open(t, 0, true)
}

// OpenRelease is Open for a test of one major release.
func OpenRelease(t testing.TB, release int) *Cluster {
	t.Helper()
	return open(t, release, true)
}

// OpenWithSpareCards is Open for a test that puts eno1 to eno4 into bridges and bonds. On a real node a card of that
// name may be its only link, so the cards have to be named.
func OpenWithSpareCards(t testing.TB) *Cluster {
	t.Helper()
	c := Open(t)
	if c.real != nil && acceptance.Proxmox.Setting("SPARE_CARDS") == "" {
		t.Skip("FIXPOINT_PROXMOX_SPARE_CARDS does not name four unused network cards")
	}
	return c
}

// OpenForGuests is Open for a test that runs beside others. All that it makes has a guest's id in its name.
func OpenForGuests(t testing.TB) *Cluster {
	t.Helper()
	return open(t, 0, false)
}

func open(t testing.TB, release int, alone bool) (c *Cluster) {
	t.Helper()
	if named := acceptance.Proxmox.Target(t); named == nil {
		c = simulated(t, pvesim.Options{Version: release})
		c.controls = controls{}
	} else {
		real := openReal(t, named, alone)
		if release != 0 && release != real.release {
			t.Skipf("it needs Proxmox VE %d", release)
		}
		c = (&Cluster{server: real, t: t, release: real.release, real: real}).asRoot()
	}
	if acceptance.CurrentLogin() == acceptance.Token {
		c.Workspace, c.usesToken = c.WithDocumentedToken(), true
	}
	c.Excuse = c.excuse
	return c
}

func (c *Cluster) asRoot() *Cluster {
	login := c.Login()
	c.Workspace = c.workspace(fmt.Sprintf("username = %q\npassword = %q\n", login.Username, login.Password))
	return c
}

func (c *Cluster) workspace(credentials string) plantest.Workspace {
	w := plantest.Workspace{Provider: provider.New(), Block: fmt.Sprintf("endpoint = %q\ninsecure = true\n%s", c.Login().Endpoint, credentials)}
	if c.real != nil {
		w.Localize, w.Generalize = c.real.site.localize, c.real.site.generalizer()
	}
	return w
}

// Release returns the server's major release.
func (c *Cluster) Release() int { return c.release }

// UsesToken reports whether the workspace logs in with a token.
func (c *Cluster) UsesToken() bool { return c.usesToken }

// Simulator returns the controls of a cluster from Open. On a real server the test ends here, as skipped.
func (c *Cluster) Simulator() *pvesim.Server {
	c.t.Helper()
	simulator, ok := c.server.(*pvesim.Server)
	if !ok {
		c.t.Skip("the rest of it stages a failure, as only the simulator can")
	}
	return simulator
}

// IsReal reports whether the server is no simulator.
func (c *Cluster) IsReal() bool { return c.real != nil }

// WithToken returns a workspace that uses an API token.
func (c *Cluster) WithToken(token string) plantest.Workspace {
	return c.workspace(fmt.Sprintf("api_token = %q\n", token))
}

// SSHBlock returns a provider's ssh block for px01 and px02. It gives the test a home of its own for known_hosts,
// so the test cannot be parallel.
func (c *Cluster) SSHBlock() string {
	c.t.Setenv("HOME", c.t.TempDir())
	block := fmt.Sprintf("ssh {\nusername = \"root\"\npassword = %q\n", c.Login().Password)
	for _, node := range []string{"px01", "px02"} {
		host, port, _ := net.SplitHostPort(c.SSHAddress(node))
		block += fmt.Sprintf("node {\nname = %q\naddress = %q\nport = %s\n}\n", c.Localized(node), host, port)
	}
	return block + "}\n"
}

// Variables returns the environment that connects a real CLI.
func (c *Cluster) Variables() []string {
	login := c.Login()
	variables := []string{"PROXMOX_VE_ENDPOINT=" + login.Endpoint, "PROXMOX_VE_INSECURE=true"}
	if c.UsesToken() {
		return append(variables, "PROXMOX_VE_API_TOKEN="+c.token, "PROXMOX_VE_SSH_USERNAME=root", "PROXMOX_VE_SSH_PASSWORD="+login.Password)
	}
	return append(variables, "PROXMOX_VE_USERNAME="+login.Username, "PROXMOX_VE_PASSWORD="+login.Password)
}

// TelmateVariables is Variables in Telmate's names.
func (c *Cluster) TelmateVariables() []string {
	login := c.Login()
	variables := []string{"PM_API_URL=" + strings.TrimSuffix(login.Endpoint, "/") + apiRoot, "PM_TLS_INSECURE=true"}
	if id, secret, _ := strings.Cut(c.token, "="); c.UsesToken() {
		return append(variables, "PM_API_TOKEN_ID="+id, "PM_API_TOKEN_SECRET="+secret)
	}
	return append(variables, "PM_USER="+login.Username, "PM_PASS="+login.Password)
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
	return json.RawMessage(c.Generalized(string(data)))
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

// MakeFilesystem formats an empty raw volume on px01, so that a real server can mount it in a container.
func (c *Cluster) MakeFilesystem(volumeID string) {
	c.t.Helper()
	if c.real == nil {
		return
	}
	storage, _, _ := strings.Cut(volumeID, ":")
	var volume struct{ Path string }
	c.real.get(c.Localized("/nodes/px01/storage/"+storage+"/content/"+volumeID), &volume)
	conn, err := c.real.dial("px01")
	check(c.t, err)
	defer conn.Close()
	_, err = conn.Run(c.t.Context(), "/usr/sbin/mkfs.ext4", "-q", volume.Path)
	check(c.t, err)
}

// Writes lists the calls since ResetRequests that could change something.
func (c *Cluster) Writes() []string {
	var writes []string
	for _, request := range c.Requests() {
		if request.Method != http.MethodGet && request.Path != "/access/ticket" {
			writes = append(writes, request.Method+" "+c.Generalized(request.Path))
		}
	}
	return writes
}

// SeedRecorded puts a guest on px01 as a file of recorded configs has it under name.
func (c *Cluster) SeedRecorded(file, name string, guest pvesim.Guest) {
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
