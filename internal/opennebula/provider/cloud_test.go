package provider

import (
	"fmt"
	"strings"
	"testing"

	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/sim"
	"fixpoint/internal/plantest"
)

// cloud is a simulator with a provider that is configured for it.
type cloud struct {
	*sim.Server
	plantest.Workspace
	t testing.TB
}

func emptyCloud(t testing.TB, options sim.Options) *cloud {
	t.Helper()
	server, err := sim.Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	login := server.Login()
	block := fmt.Sprintf("endpoint = %q\nusername = %q\npassword = %q\n", login.Endpoint, login.Username, login.Password)
	return &cloud{server, plantest.Workspace{Provider: New(), Block: block}, t}
}

func newCloud(t testing.TB) *cloud { return emptyCloud(t, sim.Options{}).furnished() }

// furnished adds images and networks 0 to 2 (image 2 is persistent), security groups 100 and 101, VM groups 0 and 1,
// templates 0, 1 and (for routers) 2, router 0, group 100 with the users 2 and 3, and cluster 100.
func (c *cloud) furnished() *cloud {
	for n := range 3 {
		c.do("image.allocate", fmt.Sprintf("NAME=img%d\nTYPE=DATABLOCK\nSIZE=64\nFORMAT=qcow2\nPERSISTENT=%s", n, map[bool]string{true: "YES", false: "NO"}[n == 2]), 1)
		c.do("vn.allocate", fmt.Sprintf("NAME=net%d\nVN_MAD=dummy\nBRIDGE=br0\nAR=[TYPE=IP4,IP=10.%[1]d.0.1,SIZE=2000]\n"+
			"AR=[TYPE=IP6_STATIC,IP6=\"2001:db8::1\",PREFIX_LENGTH=64,SIZE=100]", n), -1)
	}
	for n := range 2 {
		c.do("secgroup.allocate", fmt.Sprintf("NAME=sg%d\nRULE=[PROTOCOL=TCP,RULE_TYPE=inbound]", n))
		c.do("vmgroup.allocate", fmt.Sprintf("NAME=g%d\nROLE=[NAME=one]\nROLE=[NAME=two]", n))
		c.do("template.allocate", fmt.Sprintf("NAME=tpl%d\nCPU=1\nMEMORY=128\nDISK=[IMAGE_ID=1,CACHE=none]\nNIC=[NETWORK_ID=1]\nOS=[ARCH=x86_64,BOOT=disk0,KERNEL_CMD=quiet]\n"+
			"GRAPHICS=[TYPE=VNC,LISTEN=0.0.0.0]\nCONTEXT=[NETWORK=YES,A=1]\nFROM_TPL=t\nDESCRIPTION=d", n))
	}
	c.do("template.allocate", "NAME=vr\nVROUTER=YES\nCPU=1\nMEMORY=128\nCONTEXT=[NETWORK=YES]")
	c.do("vrouter.allocate", "NAME=router\nTEMPLATE_ID=2")
	c.do("group.allocate", "team")
	c.do("cluster.allocate", "second")
	for _, name := range []string{"ada", "bob"} {
		c.do("user.allocate", name, "secret", "core", []int{1, 100})
	}
	return c
}

// do acts behind the provider's back, and waits for the effect.
func (c *cloud) do(method string, args ...any) sim.Reply {
	c.t.Helper()
	reply, err := c.Call("one."+method, args...)
	if err != nil {
		c.t.Fatal(err)
	}
	c.Settle()
	return reply
}

func (c *cloud) info(pool string, id int) *api.Node {
	c.t.Helper()
	const extended, decrypted = false, true
	args := []any{id, decrypted}
	if pool == "template" {
		args = []any{id, extended, decrypted}
	}
	body, err := api.Parse(c.do(pool+".info", args...).Body)
	if err != nil {
		c.t.Fatal(err)
	}
	return body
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
		if !strings.Contains(request.Method, ".info") {
			methods = append(methods, request.Method)
		}
	}
	return methods
}

func (c *cloud) variables() []string {
	login := c.Login()
	return []string{"OPENNEBULA_ENDPOINT=" + login.Endpoint, "OPENNEBULA_USERNAME=" + login.Username, "OPENNEBULA_PASSWORD=" + login.Password}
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
