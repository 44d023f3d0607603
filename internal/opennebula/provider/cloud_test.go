package provider

import (
	"cmp"
	"flag"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"fixpoint/internal/diag"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
	"fixpoint/internal/sim/onesim"
	"fixpoint/internal/testkit/acceptance"
	"fixpoint/internal/testkit/onetest"
	"fixpoint/internal/testkit/plantest"
)

var (
	simulatedVersion = flag.String("opennebula.version", "", "the `version` that is simulated where a test asks for none")
	compareAll       = flag.Bool("opennebula.compare", false, "compare a real server with the simulator in every test")
)

// server is what a test may ask of a simulator and of a real server alike.
type server interface {
	Login() onesim.Login
	Call(method string, args ...any) (onesim.Reply, error)
	Settle()
	Requests() []onesim.Request
	ResetRequests()
	Boots(vmID int) int
}

// cloud is a server with a provider that is configured for it.
type cloud struct {
	server
	plantest.Workspace
	t testing.TB
	// names has what each {name} in a body or an argument stands for on this server.
	names map[string]string
}

// simulated is a cloud whose simulator a test controls. Its ids are the same every time.
type simulated struct {
	*onesim.Server
	*cloud
}

func cloudOn(t testing.TB, s server, prefix string) *cloud {
	c := &cloud{server: s, t: t, names: map[string]string{"own": prefix}}
	c.Workspace = plantest.Workspace{Provider: New(), Localize: c.local}
	c.logIn(s.Login().Username, s.Login().Password)
	return c
}

func (c *cloud) logIn(username, password string) {
	c.Block = fmt.Sprintf("endpoint = %q\nusername = %q\npassword = %q\nflow_endpoint = %q\n", c.Login().Endpoint, c.local(username), password, c.Login().FlowEndpoint)
}

func startSimulator(t testing.TB, options onesim.Options) *onesim.Server {
	t.Helper()
	if options.Version == "" {
		options.Version = *simulatedVersion
	}
	options.PublicMarketDrivers = append(options.PublicMarketDrivers, formerMarketDrivers...)
	server, err := onesim.Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

func emptySimulator(t testing.TB, options onesim.Options) simulated {
	t.Helper()
	acceptance.SimulatorOnly(t)
	server := startSimulator(t, options)
	return simulated{server, cloudOn(t, server, "")}
}

func newSimulator(t testing.TB, options onesim.Options) simulated {
	t.Helper()
	c := emptySimulator(t, options)
	c.furnish()
	return c
}

// lagging has a simulator take its time, in a way that is the same in each run of a test.
func lagging(t testing.TB, version string) onesim.Options {
	return onesim.Options{Version: version, LagSeed: 1 + uint64(crc32.ChecksumIEEE([]byte(t.Name())))}
}

// newCloud returns a furnished cloud: on the real server that make acceptance names, or else on a simulator.
func newCloud(t testing.TB) *cloud {
	t.Helper()
	if real := acceptance.OpenNebula.Target(t); real != nil {
		return realCloud(t, real, *compareAll)
	}
	c := cloudOn(t, startSimulator(t, lagging(t, "")), "")
	c.furnish()
	return c
}

func realCloud(t testing.TB, real *acceptance.Server, compare bool) *cloud {
	t.Helper()
	// A test may hold several clouds, and -parallel limits the load.
	const seats = 256
	real.Share(t, seats)
	server := onetest.Open(t, onetest.Options{
		Login: onetest.LoginOf(real), FlowEndpoint: acceptance.OpenNebula.Setting("FLOW_ENDPOINT"), Prefix: onetest.Prefix, Compare: compare, Interrupted: acceptance.Interrupted(),
	})
	c := cloudOn(t, server, server.Prefix)
	c.Excuse = func(diag.List) string {
		if acceptance.Interrupted().Err() != nil {
			return "the run was interrupted"
		}
		return ""
	}
	c.furnish()
	return c
}

var placeholder = regexp.MustCompile(`\{\w+\}`)

// local fills in the ids and names of this server.
func (c *cloud) local(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(name string) string {
		if value, known := c.names[strings.Trim(name, "{}")]; known {
			return value
		}
		return name
	})
}

func (c *cloud) id(name string) int { return api.Number(c.names[name]) }

// survey names what the default cluster has: the hosts host0 and host1, and the datastores system, images and files.
func (c *cloud) survey() {
	const monitored = "2"
	for _, host := range c.read("hostpool.info").Elements() {
		if host.Get("CLUSTER_ID") == "0" && host.Get("STATE") == monitored {
			c.names["host0"], c.names["host1"], c.names["probes"] = host.Get("ID"), cmp.Or(c.names["host0"], host.Get("ID")), host.Get("IM_MAD")
		}
	}
	for _, datastore := range c.read("datastorepool.info").Elements() {
		name := map[string]string{"0": "images", "1": "system", "2": "files"}[datastore.Get("TYPE")]
		if name != "" && slices.Contains(datastore.IDs("CLUSTERS"), "0") && !strings.HasPrefix(datastore.Get("NAME"), onetest.Prefix) {
			c.names[name], c.names[name+"_driver"] = datastore.Get("ID"), datastore.Get("DS_MAD")
		}
	}
	for _, name := range []string{"host0", "system", "images", "files"} {
		if c.names[name] == "" {
			c.t.Fatalf("the default cluster needs a monitored host and a system, an image and a file datastore, and has no %s", name)
		}
	}
	// Two VMs cannot have the same console port, so each test has its own.
	me := c.read("user.info", -1).Int("ID")
	c.names["me"], c.names["port0"], c.names["port1"] = strconv.Itoa(me), strconv.Itoa(30000-me%5000*2), strconv.Itoa(30001-me%5000*2)
}

func (c *cloud) release() object.Release {
	release, err := object.ParseRelease(c.call("system.version").Body)
	if err != nil {
		c.t.Fatal(err)
	}
	return release
}

// lacksDummies says why a test cannot have hosts and files that do not exist, or nothing.
func (c *cloud) lacksDummies() string {
	if c.local("{probes} {images_driver} {files_driver}") == "dummy dummy dummy" {
		return ""
	}
	return "it makes up hosts or files, which only the dummy drivers accept"
}

func (c *cloud) needsDummies() {
	if reason := c.lacksDummies(); reason != "" {
		c.t.Skip(reason)
	}
}

// furnish adds the images img0 to img2 (the last is persistent), the networks net0 to net2, the security groups sg0
// and sg1, the VM groups g0 and g1, the templates tpl0, tpl1 and vr, router, the group team with the users ada and
// bob, and the cluster second. On a simulator they get the first ids of their pools.
func (c *cloud) furnish() {
	c.survey()
	add := func(name, pool string, args ...any) {
		c.names[name] = strconv.Itoa(c.call(pool+".allocate", args...).ID)
	}
	for n := range 3 {
		add(fmt.Sprint("img", n), "image", fmt.Sprintf("NAME={own}img%d\nTYPE=DATABLOCK\nSIZE=64\nFORMAT=qcow2\nPERSISTENT=%s", n, map[bool]string{true: "YES", false: "NO"}[n == 2]), c.id("images"))
		add(fmt.Sprint("net", n), "vn", fmt.Sprintf("NAME={own}net%d\nVN_MAD=dummy\nBRIDGE=br0\nAR=[TYPE=IP4,IP=10.%[1]d.0.1,SIZE=2000]\n"+
			"AR=[TYPE=IP6_STATIC,IP6=\"2001:db8::1\",PREFIX_LENGTH=64,SIZE=100]", n), -1)
	}
	for n := range 2 {
		add(fmt.Sprint("sg", n), "secgroup", fmt.Sprintf("NAME={own}sg%d\nRULE=[PROTOCOL=TCP,RULE_TYPE=inbound]", n))
		add(fmt.Sprint("g", n), "vmgroup", fmt.Sprintf("NAME={own}g%d\nROLE=[NAME=one]\nROLE=[NAME=two]", n))
		add(fmt.Sprint("tpl", n), "template", fmt.Sprintf("NAME={own}tpl%d\nCPU=1\nMEMORY=128\nDISK=[IMAGE_ID={img1},CACHE=none]\nNIC=[NETWORK_ID={net1}]\n"+
			"OS=[ARCH=x86_64,BOOT=disk0,KERNEL_CMD=quiet]\nGRAPHICS=[TYPE=VNC,LISTEN=0.0.0.0]\nCONTEXT=[NETWORK=YES,A=1]\nFROM_TPL=t\nDESCRIPTION=d", n))
	}
	add("vr", "template", "NAME={own}vr\nVROUTER=YES\nCPU=1\nMEMORY=128\nCONTEXT=[NETWORK=YES]")
	add("router", "vrouter", "NAME={own}router\nTEMPLATE_ID={vr}")
	add("team", "group", "{own}team")
	add("second", "cluster", "{own}second")
	for _, name := range []string{"ada", "bob"} {
		add(name, "user", "{own}"+name, "secret", "core", []int{1, c.id("team")})
	}
	c.Settle()
}

// furnishFor adds what only some types need.
func (c *cloud) furnishFor(name string) {
	if strings.HasPrefix(name, "marketplace") {
		c.furnishMarkets()
	} else if strings.HasPrefix(name, "service") {
		c.furnishFlow()
	}
}

// try acts behind the provider's back.
func (c *cloud) try(method string, args ...any) (onesim.Reply, error) {
	args = slices.Clone(args)
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = c.local(text)
		}
	}
	return c.Call("one."+method, args...)
}

func (c *cloud) call(method string, args ...any) onesim.Reply {
	c.t.Helper()
	reply, err := c.try(method, args...)
	if err != nil {
		c.t.Fatal(err)
	}
	return reply
}

// do acts behind the provider's back, and waits for the effect.
func (c *cloud) do(method string, args ...any) onesim.Reply {
	c.t.Helper()
	defer c.Settle()
	return c.call(method, args...)
}

// read does not wait, so it sees what an apply has left unfinished.
func (c *cloud) read(method string, args ...any) *api.Node {
	c.t.Helper()
	body, err := api.Parse(c.call(method, args...).Body)
	if err != nil {
		c.t.Fatal(err)
	}
	return body
}

func (c *cloud) info(pool string, id int) *api.Node {
	c.t.Helper()
	const extended, decrypted = false, true
	if pool == "template" {
		return c.read("template.info", id, extended, decrypted)
	}
	return c.read(pool+".info", id, decrypted)
}

func (c *cloud) resource(name string) *plantest.Instance { return c.New(c.t, "opennebula_"+name) }

// applied returns a new resource and its id.
func (c *cloud) applied(name, body string) (*plantest.Instance, int) {
	c.t.Helper()
	instance := c.resource(name)
	instance.Apply(body)
	return instance, idOf(instance)
}

func idOf(instance *plantest.Instance) int { return api.Number(strings.Trim(instance.Get("id"), `"`)) }

// writes returns the calls that were not reads.
func (c *cloud) writes() (methods []string) {
	for _, request := range c.Requests() {
		if !strings.Contains(request.Method, ".info") && request.Method != "one.system.version" && request.Method != "one.system.config" {
			methods = append(methods, request.Method)
		}
	}
	return methods
}

func (c *cloud) variables() []string {
	login := c.Login()
	return []string{
		"OPENNEBULA_ENDPOINT=" + login.Endpoint, "OPENNEBULA_FLOW_ENDPOINT=" + login.FlowEndpoint, "OPENNEBULA_USERNAME=" + login.Username, "OPENNEBULA_PASSWORD=" + login.Password,
	}
}

// block writes a block whose attributes are separated by semicolons.
func block(name, attributes string) string {
	return "\n" + name + " {\n" + lines(attributes) + "}\n"
}

func lines(attributes string) string { return strings.ReplaceAll(attributes, "; ", "\n") + "\n" }

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, not %v", what, got, want)
	}
}

func says(t testing.TB, outcome plantest.Outcome, phrases ...string) {
	t.Helper()
	if !outcome.Says(phrases...) {
		t.Errorf("nothing says %q in: %s", phrases, outcome)
	}
}

// column joins one key of each vector of a name.
func column(template *api.Node, vector, key string) string {
	var values []string
	for _, each := range template.All(vector) {
		values = append(values, each.Get(key))
	}
	return strings.Join(values, " ")
}
