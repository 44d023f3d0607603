package bpg_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/clitest"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

var digests = regexp.MustCompile(`"(digest|next-run)":("\w*"|\d+)`)

func TestASuccessorHasWhatTheServerDeletesWithAGuest(t *testing.T) {
	for _, kind := range []struct{ typeName, path, service, from, to string }{
		{bpg.VMType, vmPath, "vm:200", "900", "901"}, {bpg.ContainerType, ctPath, "ct:200", "910", "911"},
	} {
		t.Run(kind.typeName, func(t *testing.T) {
			c := furnish(t, pvetest.Open(t))
			guest, firewall := c.New(t, kind.typeName), kind.path+"/firewall"
			c.Do("POST "+strings.Replace(firewall, "200", kind.to, 1)+"/rules", "type", "in", "action", "ACCEPT", "comment", "inherited")
			guest.Apply(running + block("clone", "vm_id = "+kind.from))
			c.Do("POST "+firewall+"/aliases", "name", "office", "cidr", "192.0.2.0/24")
			c.Do("POST "+firewall+"/ipset", "name", "admins")
			c.Do("POST "+firewall+"/ipset/admins", "cidr", "192.0.2.7", "nomatch", "1")
			c.Do("POST "+firewall+"/rules", "type", "in", "action", "DROP", "source", "office", "enable", "1")
			c.Do("POST "+firewall+"/rules", "type", "in", "action", "ACCEPT", "macro", "SSH", "source", "+admins")
			c.Do("PUT "+firewall+"/options", "enable", "1", "policy_out", "REJECT")
			c.Do("POST /access/groups", "groupid", "group-200")
			c.Do("PUT /access/acl", "path", "/vms/200", "roles", "PVEVMUser", "groups", "group-200", "propagate", "0")
			c.Do("PUT /pools", "poolid", "pool-900", "vms", "200")
			c.Do("POST /cluster/backup", "id", "job-200", "schedule", "sat 02:00", "storage", "local", "vmid", "200")
			c.Do("POST /cluster/ha/resources", "sid", kind.service, "state", "started", "max_restart", "3")
			belongings := func() (all []string) {
				for _, path := range []string{
					firewall + "/aliases", firewall + "/ipset/admins", firewall + "/rules", firewall + "/options", "/access/acl", "/cluster/backup", "/cluster/ha/resources",
				} {
					var sorted any // The server's order of keys is random.
					_ = json.Unmarshal(c.Do("GET "+path), &sorted)
					if entries, _ := sorted.([]any); path == "/access/acl" { // So is that of one path's entries.
						slices.SortFunc(entries, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
					}
					text, _ := json.Marshal(sorted)
					all = append(all, digests.ReplaceAllString(string(text), ""))
				}
				return all
			}
			before := belongings()
			c.ResetRequests()
			outcome := guest.Apply(running + block("clone", "vm_id = "+kind.to))
			wantEqual(t, "action", outcome.Action, plantest.Replace)
			wantEqual(t, "belongings", strings.Join(belongings(), "\n"), strings.Join(before, "\n"))
			wantEqual(t, "pool", guest.Observed().Get("pool"), c.Localized("pool-900"))
			writes := c.Writes()
			if slices.Index(writes, "PUT "+firewall+"/options") > slices.Index(writes, "POST "+kind.path+"/status/start") {
				t.Errorf("it started without its firewall: %v", writes)
			}
		})
	}
}

func TestASuccessorWithAnotherIDTakesThePlaceInBackupJobs(t *testing.T) {
	c := furnished(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	vm.Apply(stopped)
	c.Do("POST /cluster/backup", "id", "nightly", "schedule", "daily", "storage", "local", "vmid", "200")
	vm.Apply(edited(t, stopped, "200", "201"))
	wantEqual(t, "guests", c.Object("/cluster/backup/nightly")["vmid"], "201")
}

func TestAReplacementNamesWhatGoesAndKeepsNothing(t *testing.T) {
	c := furnished(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	vm.Apply(stopped + block("clone", "vm_id = 900") + disk("scsi1", `import_from = "shared:import/tiny.qcow2"`))
	c.Do("PUT "+vmPath+"/config", "scsi2", "shared:1")
	c.Do("PUT "+vmPath+"/config", "scsi3", "shared:1")
	c.Do("PUT "+vmPath+"/config", "delete", "scsi3")
	c.Do("PUT "+vmPath+"/resize", "disk", "scsi1", "size", "5G")
	outcome := vm.Expect(plantest.Replace, stopped+block("clone", "vm_id = 901")+disk("scsi1", `import_from = "shared:import/tiny.qcow2"`))
	wantSaid(t, outcome, "its data lost", "shared:200/vm-200-disk-0.qcow2 (scsi0)", "(scsi1)", "(scsi2)", "(unused0)")
	wantEqual(t, "warnings", len(outcome.Diagnostics), 1)
}

func TestASuccessorIsFoundByItsNameAndTakesThePlaceInHARules(t *testing.T) {
	c := furnished(t, pvesim.Options{})
	vm, config := c.New(t, bpg.VMType), "node_name = \"px01\"\nname = \"db\"\n"
	vm.Apply(config + "vm_id = 200")
	c.Do("PUT "+vmPath+"/firewall/options", "enable", "1")
	c.Do("POST /cluster/ha/resources", "sid", "vm:200", "max_restart", "3")
	c.Do("POST /cluster/ha/rules", "rule", "home", "type", "node-affinity", "nodes", "px01", "resources", "vm:200")
	vm.Replacing = true
	vm.TryApply(config, nil)
	id := vm.Observed().Get("vmid")
	wantEqual(t, "firewall", c.Object("/nodes/px01/qemu/" + id + "/firewall/options")["enable"], "1")
	wantEqual(t, "HA", c.Object("/cluster/ha/resources/vm:" + id)["max_restart"], "3")
	wantEqual(t, "rule", c.Object("/cluster/ha/rules/home")["resources"], "vm:"+id)
}

func TestWhatNoSuccessorCanGetIsNamed(t *testing.T) {
	c := furnished(t, pvesim.Options{})
	vm, config := c.New(t, bpg.VMType), `node_name = "px01"`
	vm.Apply(config)
	c.Do("PUT /nodes/px01/qemu/"+vm.Observed().Get("vmid")+"/firewall/options", "enable", "1")
	vm.Replacing = true
	wantSaid(t, vm.TryApply(config, nil), "is replaced without its firewall")
}

func TestAGuestStaysIfItsFirewallCouldNotBeRestored(t *testing.T) {
	c := furnished(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	vm.Apply(running)
	c.Do("PUT "+vmPath+"/firewall/options", "enable", "1")
	vm.In(c.WithToken(c.Token("some", grantsOn("/", strings.Replace(vmPrivileges, "VM.Config.Network", "VM.Config.Memory", 1))))).Replacing = true
	c.ResetRequests()
	wantSaid(t, vm.TryApply(running, nil), "left as it is", "VM.Config.Network")
	wantEqual(t, "writes", len(c.Writes()), 0)
}

// The CLI replaces these resources with the VM, since its id is not known: it destroys them first, and makes them last.
func TestWhatIsReplacedWithAGuestIsThereAtItsStartAndStaysIfItDoes(t *testing.T) {
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		c := furnished(t, pvesim.Options{})
		project := cli.New(t, c.Variables()...)
		write := func(source, network, comment string, rules int) {
			const prefix, owner = "proxmox_virtual_environment_", "node_name = \"px01\"\nvm_id = " + bpg.VMType + ".vm.id"
			project.Write("main.tf", requirements+resource(bpg.VMType, "vm", running, block("clone", "vm_id = "+source))+
				resource(prefix+"firewall_alias", "a", owner, comment, `name = "Office"`, `cidr = "`+network+`"`)+
				resource(prefix+"firewall_ipset", "a", owner, comment, `name = "admins"`, block("cidr", `name = "`+network+`"`))+
				resource(prefix+"firewall_rules", "a", owner, strings.Repeat(block("rule", comment, `type = "in"`, `action = "DROP"`, `source = "`+network+`"`), rules))+
				resource(prefix+"pool_membership", "a", `pool_id = "pool-900"`, "vm_id = "+bpg.VMType+".vm.id"))
		}
		write("900", "192.0.2.0/24", `comment = "old"`, 2)
		project.Apply()

		write("899", "192.0.2.0/24", "", 2)
		c.ResetRequests()
		project.Expect(1, "apply", "-auto-approve")
		wantEqual(t, "writes for a replacement that cannot succeed", len(c.Writes()), 0)

		write("901", "198.51.100.0/24", "", 1)
		project.Apply()
		writes := c.Writes()
		beforeStart := writes[slices.Index(writes, "POST /nodes/px01/qemu/901/clone"):slices.Index(writes, "POST "+vmPath+"/status/start")]
		for _, part := range []string{"aliases", "ipset/admins", "rules"} {
			wantEqual(t, part+" before the start", slices.Contains(beforeStart, "POST "+vmPath+"/firewall/"+part), true)
			wantEqual(t, "the old network in "+part, strings.Contains(string(c.Do("GET "+vmPath+"/firewall/"+part)), "192.0.2"), false)
		}
	})
}
