package telmate_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"fixpoint/internal/plugin"
	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/proxmox/telmate"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/clitest"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

var header = hcl("terraform.required_providers", `proxmox = { source = "telmate/proxmox" }`) + hcl(`provider "proxmox"`, "pm_tls_insecure = true")

func resource(typeName, name string, lines ...string) string {
	return hcl(fmt.Sprintf("resource %q %q", typeName, name), lines...)
}

// recording is one resource that Telmate made.
type recording struct {
	Type, Name string
	Instances  [1]struct {
		Attributes json.RawMessage
		Private    []byte
	}
	dir, body string
	// saved is its entry in the state file, under a name of its own.
	saved map[string]any
}

var olderCPU = regexp.MustCompile(`\bcpu *=`)

func recordings(t *testing.T) map[string]recording {
	dirs, _ := filepath.Glob("testdata/states/*/*")
	all := map[string]recording{}
	for _, dir := range dirs {
		var typed struct{ Resources [1]recording }
		var plain struct{ Resources [1]map[string]any }
		state, stateErr := os.ReadFile(filepath.Join(dir, "terraform.tfstate"))
		config, configErr := os.ReadFile(filepath.Join(dir, "main.tf"))
		if stateErr != nil || configErr != nil || json.Unmarshal(state, &typed) != nil || json.Unmarshal(state, &plain) != nil {
			t.Fatalf("cannot read %s", dir)
		}
		r, name := typed.Resources[0], strings.NewReplacer("testdata/states/telmate-", "v", ".", "", "/", "-").Replace(dir)
		_, body, _ := strings.Cut(string(config), fmt.Sprintf("resource %q %q {", r.Type, r.Name))
		// The one edit that a configuration of 2.9 needs.
		body = olderCPU.ReplaceAllString(body[:strings.LastIndex(body, "}")], "cpu_type =")
		r.dir, r.body, r.saved = dir, body, plain.Resources[0]
		r.saved["name"], all[name] = name, r
	}
	if len(all) != 9 {
		t.Fatalf("there are %d recordings, not 9", len(all))
	}
	return all
}

// seed makes the server's side, and returns the guest's id if it is one.
func (r recording) seed(t *testing.T, c *pvetest.Cluster) int {
	var a struct {
		ID, PoolID, Comment, CIPassword string
		Start                           bool
		Power                           string `json:"power_state"`
	}
	if err := json.Unmarshal(r.Instances[0].Attributes, &a); err != nil {
		t.Fatal(err)
	}
	if r.Type == telmate.PoolType {
		c.Do("POST /pools", "poolid", a.PoolID, "comment", a.Comment)
		return 0
	}
	parts := strings.Split(a.ID, "/")
	id, _ := strconv.Atoi(parts[2])
	c.SeedRecorded(filepath.Join(r.dir, "server-config.json"), r.Name, pvesim.Guest{Kind: parts[1], ID: id, Running: a.Start || a.Power == "running"})
	if a.CIPassword != "" {
		c.Do("PUT /nodes/"+a.ID+"/config", "cipassword", a.CIPassword) // The recording has only the mask.
	}
	return id
}

var editable = regexp.MustCompile(`((?:name|comment) *= ")(?:peers-|Test)`)

// edited returns the configuration with one change that needs no restart.
func (r recording) edited() string {
	return editable.ReplaceAllString(r.body, "${1}edited-")
}

// load returns an instance with the state as Telmate left it.
func (r recording) load(t *testing.T, c *pvetest.Cluster) *plantest.Instance {
	instance := c.New(t, r.Type)
	value, problems := c.Provider.Resources[r.Type].Upgrade(0, r.Instances[0].Attributes)
	if problems.Failed() {
		t.Fatal(problems.Err())
	}
	instance.State = plugin.State{Value: value, Private: r.Instances[0].Private}
	return instance
}

func TestTakesOverEachState(t *testing.T) {
	for name, r := range recordings(t) {
		for _, noRefresh := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " noRefresh=", noRefresh), func(t *testing.T) {
				c := pvetest.Start(t, pvesim.Options{})
				id, instance := r.seed(t, c), r.load(t, c)
				instance.NoRefresh = noRefresh
				if outcome := instance.Expect(plantest.Nothing, r.body); outcome.Diagnostics != nil {
					t.Error(outcome)
				}
				untouched(t, c)
				outcome := instance.Apply(r.edited())
				// A container takes a new host name only when it starts.
				restarts := outcome.Says("Container", "will be restarted", "name cannot take effect")
				if writes := c.Writes(); outcome.Action != plantest.Update || !restarts && (len(writes) != 1 || id != 0 && c.Starts(id) != 0) {
					t.Errorf("%v after %s", writes, outcome)
				}
			})
		}
	}
}

// takenOver returns a project with the recorded resources in one state.
func takenOver(t *testing.T, cli clitest.CLI, c *pvetest.Cluster, all map[string]recording) clitest.Project {
	project := cli.New(t, c.Variables()...)
	var resources []map[string]any
	for _, r := range all {
		r.seed(t, c)
		resources = append(resources, r.saved)
	}
	state, _ := json.Marshal(map[string]any{"version": 4, "terraform_version": "1.5.7", "serial": 1, "lineage": "recorded", "resources": resources})
	project.Write("terraform.tfstate", string(state))
	project.Write("provider.tf", header)
	return project
}

func TestTakeoverThroughTheCLI(t *testing.T) {
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		c, all := pvetest.Start(t, pvesim.Options{}), recordings(t)
		project := takenOver(t, cli, c, all)
		var config, edited string
		for name, r := range all {
			config, edited = config+resource(r.Type, name, r.body), edited+resource(r.Type, name, r.edited())
		}
		project.Write("main.tf", config)
		project.Quiet("-refresh=false")
		project.Quiet()
		untouched(t, c)
		project.Write("main.tf", edited)
		has(t, project.Apply(), "0 added, 9 changed, 0 destroyed")
		for _, write := range c.Writes() {
			if strings.Contains(write, "/qemu/") { // A container restarts for its new host name.
				has(t, write, "!/status/")
			}
		}
	})
}

func TestMovedBlocks(t *testing.T) {
	targets := map[string]string{"v30-pool": bpg.PoolType, "v30-rich-vm": bpg.VMType, "v29-clone": bpg.VMType, "v30-container": bpg.ContainerType}
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		c, all, moved := pvetest.Start(t, pvesim.Options{}), recordings(t), map[string]recording{}
		var config string
		for name, target := range targets {
			body, err := os.ReadFile("testdata/moved/" + name + ".hcl")
			if err != nil {
				t.Fatal(err)
			}
			moved[name] = all[name]
			config += resource(target, name, string(body)) + hcl("moved", "from = "+all[name].Type+"."+name, "to = "+target+"."+name)
		}
		project := takenOver(t, cli, c, moved)
		project.Write("main.tf", config)
		// Without a refresh the CLI plans an update of its own, to mark the new type's password as sensitive.
		project.Expect(0, "plan", "-refresh=false", "-out=moved.plan")
		var plan struct {
			Changes []struct {
				Address string
				Change  struct{ Before, After json.RawMessage }
			} `json:"resource_changes"`
		}
		if err := json.Unmarshal([]byte(project.Expect(0, "show", "-json", "moved.plan")), &plan); err != nil || len(plan.Changes) != len(targets) {
			t.Fatal(err, plan)
		}
		for _, c := range plan.Changes {
			if string(c.Change.Before) != string(c.Change.After) {
				t.Errorf("%s goes from %s to %s", c.Address, c.Change.Before, c.Change.After)
			}
		}
		has(t, project.Apply(), "0 added, 0 changed, 0 destroyed")
		untouched(t, c)
	})
}

func TestIgnoreChangesAndReferences(t *testing.T) {
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		c := stocked(t, pvesim.Options{})
		project := cli.New(t, c.Variables()...)
		write := func(tags string) {
			project.Write("main.tf", header+
				resource(telmate.VMType, "vm", runningVM, `clone = "vm-900"`, "agent = 1", `desc = "old"`, `tags = "`+tags+`"`, `ssh_user = "admin"`,
					hcl("disk", `type = "scsi"`, `storage = "shared"`, `size = "2G"`, "iothread = 1"), hcl("network", `model = "virtio"`, `bridge = "vmbr0"`),
					hcl("lifecycle", "ignore_changes = [disk, network, desc]"))+
				resource(telmate.LXCType, "ct", lxcBase, "vmid = 201")+
				resource(telmate.LXCDiskType, "data", strings.Replace(loneDisk, `"px01/lxc/200"`, "proxmox_lxc.ct.id", 1))+
				hcl(`output "login"`, `value = "${proxmox_vm_qemu.vm.ssh_user}@${proxmox_vm_qemu.vm.ssh_host}:${proxmox_vm_qemu.vm.ssh_port}"`))
		}
		write("web,Prod")
		has(t, project.Apply(), `login = "admin@`, `:22"`, "!@:22")
		c.Do("PUT "+vmPath+"/resize", "disk", "scsi0", "size", "5G")
		c.Do("PUT "+vmPath+"/config", "description", "by hand", "scsi1", "shared:1", "net1", "e1000,bridge=vmbr1")
		write("db")
		has(t, project.Apply(), "0 added, 1 changed, 0 destroyed")
		has(t, fmt.Sprint(c.Object(vmPath+"/config")), "description:by hand", "scsi1:", "net1:", "tags:db")
		project.Destroy()
	})
}

func TestASuccessorKeepsAnIgnoredPool(t *testing.T) {
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		c := stocked(t, pvesim.Options{})
		project := cli.New(t, c.Variables()...)
		project.Write("main.tf", header+resource(telmate.LXCType, "ct", lxcBase, "vmid = 201", hcl("lifecycle", "ignore_changes = [pool]")))
		project.Apply()
		c.Do("POST /pools", "poolid", "kept")
		c.Do("PUT /pools", "poolid", "kept", "vms", "201")
		project.Expect(0, "apply", "-auto-approve", "-replace="+telmate.LXCType+".ct")
		has(t, string(c.Do("GET /pools/kept")), "lxc/201")
		project.Quiet()
	})
}

func TestAnHAGroupIsForeseenWhereThereAreRules(t *testing.T) {
	for version, foreseen := range map[int]bool{8: false, 9: true} {
		vm := stocked(t, pvesim.Options{Version: version}).New(t, telmate.VMType)
		outcome := vm.TryApply(runningVM+"\nhastate = \"started\"\nhagroup = \"fast\"", nil)
		if outcome.Foreseen != foreseen || outcome.Diagnostics.Failed() != foreseen {
			t.Errorf("release %d: %s", version, outcome)
		}
	}
}
