package firewall_test

import (
	"maps"
	"strings"
	"testing"

	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

const (
	clusterType = "proxmox_virtual_environment_cluster_firewall"
	groupType   = "proxmox_virtual_environment_cluster_firewall_security_group"
	nodeType    = "proxmox_node_firewall"
	optionsType = "proxmox_virtual_environment_firewall_options"
	rulesType   = "proxmox_virtual_environment_firewall_rules"
	aliasType   = "proxmox_virtual_environment_firewall_alias"
	ipSetType   = "proxmox_virtual_environment_firewall_ipset"

	onVM     = "node_name = \"px01\"\nvm_id = 100\n"
	vmPath   = "/nodes/px01/qemu/100/firewall"
	ownerDoc = "TestOwners covers it."
)

// furnished returns a cluster with the VMs 100 and 101 and the containers 200 and 201 on px01.
func furnished(t *testing.T) *pvetest.Cluster {
	t.Parallel()
	c := pvetest.Open(t)
	for vm, container := range map[string]string{"100": "200", "101": "201"} {
		c.Do("POST /nodes/px01/qemu", "vmid", vm)
		c.Do("POST /nodes/px01/lxc", "vmid", container, "ostemplate", "shared:vztmpl/tiny-debian.tar.gz", "rootfs", "local-lvm:1")
	}
	return c
}

// block writes a block whose lines are given with semicolons between them.
func block(name, lines string) string {
	return name + " {\n" + strings.ReplaceAll(lines, ";", "\n") + "\n}\n"
}

func accept(more string) string { return block("rule", `type = "in"; action = "ACCEPT";`+more) }

var ownerSkips = map[string]string{"name": "TestRenaming covers it.", "node_name": ownerDoc, "vm_id": ownerDoc, "container_id": ownerDoc}

func named(prefix string) func(*plantest.Instance) string {
	return func(i *plantest.Instance) string { return prefix + strings.Trim(i.Get("name"), `"`) }
}

func TestWalkOptions(t *testing.T) {
	for name, walk := range map[string]plantest.Walk{
		"cluster": {Type: clusterType},
		"node":    {Type: nodeType, Base: `node_name = "px01"`},
		"vm":      {Type: optionsType, Base: onVM, Skip: ownerSkips, ImportID: func(*plantest.Instance) string { return "vm/px01/100" }},
	} {
		t.Run(name, func(t *testing.T) {
			c := furnished(t)
			walk.Workspace = c.Workspace
			walk.Run(t)
			c.SweepWalk(t, walk, pvetest.Swept{Singleton: name != "node"})
		})
	}
}

// walkNamed walks an object that can be renamed, and sweeps it with its name.
func walkNamed(t *testing.T, walk plantest.Walk) {
	c := furnished(t)
	walk.Workspace = c.Workspace
	walk.Run(t)
	walk.Skip, walk.Samples = maps.Clone(walk.Skip), map[string][]string{"name": {`"new"`, `"old"`}}
	delete(walk.Skip, "name")
	c.SweepWalk(t, walk, pvetest.Swept{Apart: []string{"name"}})
	t.Run("untidy", walk.Untidy)
}

func TestWalkAlias(t *testing.T) {
	walkNamed(t, plantest.Walk{Type: aliasType, Base: "name = \"Walk\"\ncidr = \"192.0.2.1/32\"", Skip: ownerSkips, ImportID: named("cluster/")})
}

func TestWalkIPSet(t *testing.T) {
	walkNamed(t, plantest.Walk{
		Type: ipSetType, Base: onVM + `name = "Walk"`, ImportID: named("vm/px01/100/"),
		With: map[string]string{"cidr": `cidr { name = "192.0.2.7/24" }`},
		Skip: ownerSkips,
	})
}

var withRule = map[string]string{"rule": accept(""), "rule.sport": `rule { proto = "tcp" }`, "rule.dport": `rule { proto = "tcp" }`}

func TestWalkRules(t *testing.T) {
	walk := plantest.Walk{
		Workspace: furnished(t).Workspace, Type: rulesType, Base: onVM, With: withRule,
		Samples:  map[string][]string{"rule.type": {`"out"`, `"in"`}},
		Skip:     map[string]string{"rule.security_group": "It is walked below.", "node_name": ownerDoc, "vm_id": ownerDoc, "container_id": ownerDoc},
		ImportID: func(*plantest.Instance) string { return "vm/px01/100" },
	}
	walk.Run(t)
	t.Run("untidy", walk.Untidy)
	walk.With, walk.Skip = map[string]string{"rule": `rule { security_group = "Web" }`}, map[string]string{}
	for _, path := range strings.Fields("id node_name vm_id container_id rule.type rule.action rule.source rule.dest rule.sport rule.dport rule.proto rule.macro rule.log") {
		walk.Skip[path] = "A rule that calls a group adds nothing to it."
	}
	t.Run("calling a group", walk.Run)
}

func TestWalkSecurityGroup(t *testing.T) {
	const refused = "The server allows none in a group."
	walkNamed(t, plantest.Walk{
		Type: groupType, Base: `name = "Walk"`, With: withRule,
		Skip: map[string]string{"name": "TestRenaming covers it.", "rule.iface": refused, "rule.security_group": refused},
	})
}
