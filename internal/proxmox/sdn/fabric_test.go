package sdn_test

import (
	"strings"
	"testing"

	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/testkit/acceptance"
	"fixpoint/internal/testkit/objecttest"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

const (
	fabricType     = "proxmox_sdn_fabric_openfabric"
	fabricNodeType = "proxmox_sdn_fabric_node_openfabric"
	fabricsPath    = "/cluster/sdn/fabrics/fabric"
	mesh           = "id = \"mesh\"\nip_prefix = \"10.9.0.0/24\"\n"
	meshNode       = "fabric_id = \"mesh\"\nnode_id = \"px01\"\nip = \"10.9.0.1\"\n"
	meshNodePath   = "/cluster/sdn/fabrics/node/mesh/px01"
)

// forFabrics takes spare cards, since an apply has the nodes route over them.
func forFabrics(t *testing.T) *pvetest.Cluster {
	t.Parallel()
	c := pvetest.OpenWithSpareCards(t)
	if c.Release() < 9 || c.IsReal() && acceptance.Proxmox.Setting("FABRICS") != "yes" {
		t.Skip("fabrics take Proxmox VE 9 with FRR, and FIXPOINT_PROXMOX_FABRICS=yes")
	}
	return c
}

func addFabric(t *testing.T, c *pvetest.Cluster, id, protocol string, settings ...string) {
	c.Do("POST "+fabricsPath, append(settings, "id", id, "protocol", protocol)...)
	t.Cleanup(func() { c.Do("DELETE " + fabricsPath + "/" + id) })
}

func TestWalkFabrics(t *testing.T) {
	c := forFabrics(t)
	objecttest.Suite{Names: object.Both("sdn_fabric_openfabric"), Walk: plantest.Walk{Base: mesh, With: map[string]string{"ip6_prefix": `ip_prefix = ""`}}}.Run(t, c)
	objecttest.Suite{Names: object.Both("sdn_fabric_ospf"), Walk: plantest.Walk{Base: mesh + `area = "0"`}}.Run(t, c)
}

func TestWalkFabricNodes(t *testing.T) {
	for _, protocol := range []string{"openfabric", "ospf"} {
		t.Run(protocol, func(t *testing.T) {
			c := forFabrics(t)
			settings := []string{"ip_prefix", "192.0.2.0/24", "area", "0"}
			if protocol == "openfabric" {
				settings = settings[:2]
				addFabric(t, c, "six", protocol, "ip6_prefix", "2001:db8:1::/64")
			}
			addFabric(t, c, "four", protocol, settings...)
			objecttest.Suite{Names: object.Both("sdn_fabric_node_" + protocol), Walk: plantest.Walk{
				Base:    "fabric_id = \"four\"\nnode_id = \"px01\"\nip = \"192.0.2.9\"\ninterface_names = [\"eno4\"]",
				With:    map[string]string{"ip6": "fabric_id = \"six\"\nip = \"\""},
				Samples: map[string][]string{"fabric_id": {`"four"`}},
			}}.Run(t, c)
		})
	}
}

func TestAFabricNodeKeepsTheOptionsOfItsInterfaces(t *testing.T) {
	c := forFabrics(t)
	addFabric(t, c, "mesh", "openfabric", "ip_prefix", "10.9.0.0/24")
	c.Do("POST /cluster/sdn/fabrics/node/mesh", "protocol", "openfabric", "node_id", c.Localized("px01"), "ip", "10.9.0.1",
		"interfaces", "name=eno1,ip=10.8.0.1/31,hello_multiplier=5", "interfaces", "name=eno2")
	node := c.New(t, fabricNodeType).Import("mesh/px01")
	node.Expect(plantest.Nothing, meshNode+`interface_names = ["eno2", "eno1"]`)
	node.Apply(meshNode + `interface_names = ["eno1", "eno3"]`)
	if have := c.Object(meshNodePath)["interfaces"]; !strings.Contains(have, "ip=10.8.0.1/31") || !strings.Contains(have, "hello_multiplier=5") || strings.Contains(have, "eno2") {
		t.Errorf("the interfaces are %s", have)
	}
	objecttest.Reads(t, c, fabricNodeType, "fabric_id = \"mesh\"\nnode_id = \"px01\"", map[string]string{"[id, ip, ip6, interface_names]": `["mesh/px01", "10.9.0.1", null, ["eno1", "eno3"]]`})
	objecttest.Reads(t, c, fabricType, `id = "mesh"`, map[string]string{"[ip_prefix, ip6_prefix, hello_interval]": `["10.9.0.0/24", null, null]`})
	node.Apply(meshNode + "interface_names = []")
	expect(t, "the interfaces", c.Object(meshNodePath)["interfaces"], "")
}

func TestOSPFSpellings(t *testing.T) {
	c := forFabrics(t)
	const ospf = "proxmox_sdn_fabric_ospf"
	fabric := c.New(t, ospf)
	fabric.Apply("id = \"mesh\"\nip_prefix = \"10.9.0.7/24\"\narea = \"256\"")
	defer fabric.Destroy()
	fabric.Expect(plantest.Nothing, mesh+`area = "0.0.1.0"`)
	c.New(t, "proxmox_sdn_fabric_node_ospf").Apply(meshNode + `interface_names = ["eno1"]`)
	objecttest.Reads(t, c, ospf, `id = "mesh"`, map[string]string{"[area, ip_prefix]": `["256", "10.9.0.0/24"]`})
	objecttest.Reads(t, c, "proxmox_sdn_fabric_node_ospf", "fabric_id = \"mesh\"\nnode_id = \"px01\"", map[string]string{"ip": `"10.9.0.1"`})
	objecttest.Refuses(t, c, ospf, mesh+`area = "backbone"`, "32-bit number")
	if problems := c.New(t, fabricType).TryImport("mesh"); !plantest.Says(problems, `its protocol is "ospf"`) {
		t.Errorf("importing a fabric of another protocol: %v", problems)
	}
}

func TestAFabricsPrefixesHaveToFitItsNodes(t *testing.T) {
	c := forFabrics(t)
	const both = mesh + `ip6_prefix = "2001:db8::/64"`
	fabric, node := c.New(t, fabricType), c.New(t, fabricNodeType)
	fabric.Apply(both)
	defer fabric.Destroy()
	node.Apply(meshNode + "ip6 = \"2001:DB8::1\"\ninterface_names = [\"eno1\"]")
	fabric.Apply(strings.Replace(both, "/24", "/16", 1))
	for _, body := range []string{mesh, strings.Replace(both, "10.9", "10.7", 1)} {
		c.ResetRequests()
		if !fabric.Expect(plantest.Update, body).Says("px01 would not fit") || !fabric.TryApply(body, nil).Diagnostics.Failed() || c.Writes() != nil {
			t.Errorf("it plans %s, and writes %v", fabric.Plan(body), c.Writes())
		}
	}
	if outcome := fabric.PlanDestroy(); !outcome.Says("nodes leave it: px01") {
		t.Errorf("destroying it is %s", outcome)
	}
	node.Destroy()
	fabric.Expect(plantest.Replace, mesh)
	fabric.Apply(mesh)
}

func TestFabricEditsArePendingUntilTheyAreApplied(t *testing.T) {
	c := forFabrics(t)
	const body = meshNode + `interface_names = ["eno1"]`
	fabric, node := c.New(t, fabricType), c.New(t, fabricNodeType)
	expectPending := func(want bool) {
		t.Helper()
		for instance, body := range map[*plantest.Instance]string{fabric: mesh, node: body} {
			if outcome := instance.Expect(plantest.Nothing, body); outcome.Says("not in effect") != want {
				t.Errorf("the plan is %s", outcome)
			}
		}
	}
	fabric.Apply(mesh)
	node.Apply(body)
	expectPending(true)
	c.Do("PUT /cluster/sdn")
	expectPending(false)
	node.Destroy()
	fabric.Destroy()
	c.Do("PUT /cluster/sdn")
}
