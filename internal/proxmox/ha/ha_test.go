package ha_test

import (
	"testing"

	o "fixpoint/internal/proxmox/object"
	"fixpoint/internal/testkit/objecttest"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

type values = map[string]string

// furnished returns a cluster with VMs 100 to 103, of which the last two are HA resources.
func furnished(t *testing.T, version int) *pvetest.Cluster {
	t.Parallel()
	c := pvetest.OpenRelease(t, version)
	for _, id := range []string{"100", "101", "102", "103"} {
		c.Do("POST /nodes/px01/qemu", "vmid", id)
	}
	c.Do("POST /cluster/ha/resources", "sid", "102", "state", "ignored")
	c.Do("POST /cluster/ha/resources", "sid", "103", "state", "ignored")
	return c
}

const (
	nodeRule  = "rule = \"walk\"\ntype = \"node-affinity\"\nresources = [\"vm:102\"]\nnodes = { px01 = null }\n"
	groupBase = "group = \"walk\"\nnodes = { px01 = null }\n"
)

func resourceSuite(lacks string) objecttest.Suite {
	return objecttest.Suite{Names: o.Both("haresource"), Walk: plantest.Walk{
		Base: `resource_id = "vm:100"`, Samples: map[string][]string{"type": {`"vm"`}}, Skip: values{lacks: "The other release has it."},
	}}
}

func TestWalkRelease9(t *testing.T) {
	c := furnished(t, 9)
	resourceSuite("group").Run(t, c)
	objecttest.Suite{Names: o.Both("harule"), Walk: plantest.Walk{
		Base: nodeRule, Skip: values{"affinity": "It is for the other type."},
		Samples: map[string][]string{"type": {`"node-affinity"`}, "resources": {`["vm:103", "vm:102"]`, `["vm:103"]`}},
	}}.Run(t, c)
	objecttest.Suite{Names: o.Both("harule"), Walk: plantest.Walk{
		Base:    "rule = \"walk\"\ntype = \"resource-affinity\"\nresources = [\"vm:102\", \"vm:103\"]\naffinity = \"negative\"",
		Skip:    values{"nodes": "It is for the other type.", "strict": "It is for the other type.", "resources": "The first suite has it."},
		Samples: map[string][]string{"type": {`"resource-affinity"`}},
	}}.Run(t, c)
}

func TestWalkRelease8(t *testing.T) {
	c := furnished(t, 8)
	objecttest.Suite{Names: o.Both("hagroup"), Walk: plantest.Walk{Base: groupBase}}.Run(t, c)
	c.Do("POST /cluster/ha/groups", "group", "one", "nodes", "px01:2,px02", "restricted", "1")
	c.Do("POST /cluster/ha/groups", "group", "two", "nodes", "px01")
	resourceSuite("failback").Run(t, c)

	objecttest.Reads(t, c, "proxmox_hagroups", "", values{"id": `"hagroups"`, "group_ids": `["one", "two"]`})
	objecttest.Reads(t, c, "proxmox_hagroup", `group = "one"`, values{"nodes.px01": "2", "nodes.px02": "null", "restricted": "true", "no_failback": "false"})
	if outcome := c.New(t, "proxmox_harule").TryApply(nodeRule, nil); !outcome.Says("need Proxmox VE 9", "proxmox_hagroup") {
		t.Errorf("a rule on release 8: %s", outcome)
	}
}

func TestGroupsPointToRules(t *testing.T) {
	c := furnished(t, 9)
	for name, body := range (values{"proxmox_hagroup": groupBase, "proxmox_haresource": "resource_id = \"vm:100\"\ngroup = \"walk\""}) {
		if outcome := c.New(t, name).TryApply(body, nil); !outcome.Says("proxmox_harule") {
			t.Errorf("%s: %s", name, outcome)
		}
	}
	if _, problems := c.ReadData(t, "proxmox_hagroup", `group = "walk"`); !plantest.Says(problems, "proxmox_harule") {
		t.Errorf("the data source: %v", problems)
	}
	// A group from before the upgrade can leave the configuration.
	c.New(t, "proxmox_hagroup").LoadJSON(`{"id": "walk", "group": "walk", "nodes": {"px01": null}}`).Destroy()
}

func TestSpellingsAreQuiet(t *testing.T) {
	c := furnished(t, 9)
	resource := c.New(t, "proxmox_haresource")
	resource.Apply("resource_id = \"100\"\ncomment = \" a: ü 100%41 \"\nstate = \"enabled\"\nmax_restart = 1")
	resource.Expect(plantest.Nothing, "resource_id = \"VM:100\"\ncomment = \"a: ü 100%41\"\ntype = \"vm\"")
	resource.Expect(plantest.Replace, `resource_id = "vm:1000"`)

	rule := c.New(t, "proxmox_harule")
	rule.Apply("rule = \"r1\"\ntype = \"node-affinity\"\nresources = [\"vm:103\", \"vm:102\"]\nnodes = { px02 = 10, px01 = 0 }")
	objecttest.Has(t, c, "/cluster/ha/rules/r1", values{"nodes": "px01,px02:10"})
	rule.Expect(plantest.Update, "rule = \"r1\"\ntype = \"node-affinity\"\nresources = [\"vm:103\", \"vm:102\"]\nnodes = { px02 = 1, px01 = 0 }")

	objecttest.Refuses(t, c, "proxmox_haresource", "resource_id = \"ct:100\"\ntype = \"vm\"", "contradicts")
	objecttest.Refuses(t, c, "proxmox_haresource", "resource_id = \"vm:100\"\ncomment = \"a\\nb\"", "one line")
	objecttest.Refuses(t, c, "proxmox_harule", "rule = \"r2\"\ntype = \"node-affinity\"\nresources = [\"vm:102\"]", "at least one node")
	objecttest.Refuses(t, c, "proxmox_harule", "rule = \"r2\"\ntype = \"resource-affinity\"\nresources = [\"vm:102\"]\naffinity = \"positive\"", "at least two guests")
	if outcome := c.New(t, "proxmox_harule").TryApply(nodeRule, nil); !outcome.Says("already used in another node affinity rule") {
		t.Errorf("a guest in two node rules: %s", outcome)
	}
	objecttest.Refuses(t, c, "proxmox_harule", "rule = \"r2\"\ntype = \"node-affinity\"\nresources = [\"vm:102\"]\nnodes = { \"a,b\" = 1 }", "names of nodes")
}

func TestRuleVanishesWithItsLastResource(t *testing.T) {
	c := furnished(t, 9)
	rule := c.New(t, "proxmox_harule")
	rule.Apply(nodeRule)
	c.Do("DELETE /cluster/ha/resources/vm:102")
	rule.Expect(plantest.Create, nodeRule)
}

func TestReplacingAResourceLeavesItsRule(t *testing.T) {
	c := furnished(t, 9)
	resource, rule := c.New(t, "proxmox_haresource").Import("vm:102"), c.New(t, "proxmox_harule")
	rule.Apply(nodeRule)
	resource.Destroy()
	c.Do("DELETE /nodes/px01/qemu/102", "purge", "1")
	c.Do("POST /nodes/px01/qemu", "vmid", "102")
	resource.Apply(`resource_id = "vm:102"`)
	rule.Expect(plantest.Nothing, nodeRule)
}

func TestStateOfTheIncumbentAndDataSources(t *testing.T) {
	c := furnished(t, 9)
	c.New(t, "proxmox_virtual_environment_haresource").
		LoadJSON(`{"id": "vm:102", "resource_id": "vm:102", "state": "ignored", "type": "vm", "comment": null, "max_restart": null}`).
		Expect(plantest.Nothing, "resource_id = \"vm:102\"\nstate = \"ignored\"")
	objecttest.Reads(t, c, "proxmox_haresource", `resource_id = "vm:102"`, values{"id": `"vm:102"`, "state": `"ignored"`, "type": `"vm"`, "max_restart": "1", "group": "null"})
	objecttest.Reads(t, c, "proxmox_haresources", "", values{"id": `"haresources"`, "resource_ids": `["vm:102", "vm:103"]`})
	objecttest.Reads(t, c, "proxmox_haresources", `type = "ct"`, values{"id": `"haresources:ct"`, "resource_ids": "[]"})
}
