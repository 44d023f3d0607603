package bpg_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/clitest"
	"fixpoint/internal/testkit/pvetest"
	"fixpoint/internal/testkit/sample"
)

const requirements = "terraform {\n  required_providers {\n    proxmox = { source = \"bpg/proxmox\" }\n  }\n}\n"

func resource(typeName, name string, lines ...string) string {
	return block(fmt.Sprintf("resource %q %q", typeName, name), lines...)
}

func TestNoChangePlanKeepsToItsRequestBudget(t *testing.T) {
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		for _, version := range sample.Of([]int{9, 8}, 1) {
			c := pvetest.Start(t, pvesim.Options{Version: version})
			c.Do("POST /pools", "poolid", "a")
			project := cli.New(t, c.Variables()...)
			const guests, nodes, withAddresses = 24, 2, 12
			shared := "count = 12\nstarted = count.index < 6\npool_id = \"a\"\ntags = [\"Web\"]\n"
			spread := func(config string) string { return strings.Replace(config, `"px01"`, `"px0${count.index % 2 + 1}"`, 1) }
			project.Write("main.tf", requirements+
				resource(bpg.VMType, "vm", shared, spread(`node_name = "px01"`), disk("scsi0", ""), block("agent", "enabled = true"), block("network_device"),
					block("initialization", block("user_account", `password = "fake-password"`)))+
				resource(bpg.ContainerType, "ct", shared, spread(containerBase), block("network_interface", `name = "eth0"`)))
			project.Expect(0, "apply", "-auto-approve")
			c.ResetRequests()
			project.Quiet()
			if got, budget := len(c.Requests()), guests+2*nodes+5+withAddresses; got > budget {
				t.Errorf("the plan made %d requests, and its budget is %d", got, budget)
			}
			project.Destroy()
			wantEqual(t, "volumes left", len(c.Volumes()), 0)
		}
	})
}

func TestIgnoreChanges(t *testing.T) {
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		c := pvetest.Start(t, pvesim.Options{})
		project := cli.New(t, c.Variables()...)
		write := func(lines ...string) {
			project.Write("main.tf", requirements+resource(bpg.VMType, "vm", append(lines, stopped,
				block("lifecycle", "ignore_changes = [cpu, disk[0].size, network_device, initialization]"))...))
		}
		account := block("initialization", block("user_account", `password = "fake-password"`))
		write(disk("scsi0", ""), disk("scsi1", ""), block("network_device"), account)
		project.Apply()
		c.Do("PUT "+vmPath+"/resize", "disk", "scsi0", "size", "5G")
		c.Do("PUT "+vmPath+"/config", "cores", "4", "net1", "e1000,bridge=vmbr1", "cipassword", "set-by-hand")
		before := c.Object(vmPath + "/config")

		write(disk("scsi0", ""), disk("scsi1", ""), account, "cpu { cores = 2 }", `description = "edited"`)
		project.Apply()
		after := c.Object(vmPath + "/config")
		for _, key := range []string{"cores", "scsi0", "scsi1", "net0", "net1"} {
			wantEqual(t, key, after[key], before[key])
		}

		// The CLI copies by index, which would now grow scsi1.
		write(disk("scsi1", ""), disk("scsi0", ""))
		wantWithin(t, project.Expect(1, "plan", "-no-color"), "another order")
	})
}

func TestValuesUnknownUntilApply(t *testing.T) {
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		c := furnished(t, pvesim.Options{})
		project := cli.New(t, c.Variables()...)
		write := func(revision, slot string) {
			project.Write("main.tf", requirements+
				resource("terraform_data", "late", `input = { revision = "`+revision+`", node = "px01", source = 900, slots = ["`+slot+`"], size = 2 }`)+
				resource(bpg.VMType, "vm", "node_name = terraform_data.late.output.node", "vm_id = 200", `description = terraform_data.late.output.revision`,
					block("clone", "vm_id = terraform_data.late.output.source"),
					block(`dynamic "disk"`, "for_each = terraform_data.late.output.slots", block("content", "interface = disk.value", "size = terraform_data.late.output.size"))))
		}
		write("one", "scsi0")
		project.Apply()
		write("two", "scsi0")
		wantWithin(t, project.Apply(), "0 destroyed")
		wantEqual(t, "starts", c.Starts(200), 1)
	})
}

func TestReplacementAndSavedPlan(t *testing.T) {
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		c := furnished(t, pvesim.Options{})
		project := cli.New(t, c.Variables()...)
		write := func(source string) {
			project.Write("main.tf", requirements+resource(bpg.VMType, "vm", stopped, block("clone", "vm_id = "+source)))
		}
		write("900")
		project.Apply()
		write("901")
		wantWithin(t, project.Apply(), "1 added, 0 changed, 1 destroyed")

		write("900")
		project.Expect(0, "plan", "-out=saved")
		c.Do("DELETE " + vmPath)
		c.Do("POST /nodes/px01/qemu", "vmid", "200", "name", "theirs")
		wantWithin(t, project.Expect(1, "apply", "-no-color", "saved"), "not this guest's any more")
		wantEqual(t, "name", c.Object(vmPath + "/config")["name"], "theirs")
	})
}

func TestTakesOverStatesOfBPG(t *testing.T) {
	dirs, err := filepath.Glob("testdata/states/*/*")
	if err != nil || len(dirs) == 0 {
		t.Fatalf("no states: %v", err)
	}
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		for _, dir := range sample.Of(dirs, 3) {
			t.Run(strings.TrimPrefix(dir, "testdata/states/"), func(t *testing.T) {
				c := pvetest.Start(t, pvesim.Options{})
				project := cli.New(t, c.Variables()...)
				config, state := readFile(t, dir, "main.tf"), readFile(t, dir, "terraform.tfstate")
				project.Write("main.tf", config)
				project.Write("terraform.tfstate", state)
				ids := seedFromState(t, c, dir, state)

				project.Quiet("-refresh=false")
				project.Quiet()
				wantEqual(t, "writes", strings.Join(c.Writes(), ", "), "")

				old, edit := "  name      = \"peers-", "  name      = \"edited-"
				for _, other := range []string{"Test pool", "Rich test container", "Rich test VM"} {
					if strings.Contains(config, other) {
						old, edit = other, "Edited"
					}
				}
				project.Write("main.tf", edited(t, config, old, edit))
				wantWithin(t, project.Apply(), "0 added, 1 changed, 0 destroyed")
				wantEqual(t, "writes", len(c.Writes()), 1)
				wantNoBlockGained(t, state, project.State())
				for _, id := range ids {
					wantEqual(t, "starts", c.Starts(id), 0)
				}
			})
		}
	})
}

func readFile(t *testing.T, dir, name string) string {
	text, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// seedFromState makes the server's side of a state, and returns the ids of its guests.
func seedFromState(t *testing.T, c *pvetest.Cluster, dir, stateJSON string) (ids []int) {
	var state struct {
		Resources []struct {
			Type, Name string
			Instances  [1]struct {
				Attributes struct {
					ID, Comment       string
					Started, Template bool
				}
			}
		}
	}
	if err := json.Unmarshal([]byte(stateJSON), &state); err != nil {
		t.Fatal(err)
	}
	for _, r := range state.Resources {
		a := r.Instances[0].Attributes
		if r.Type == bpg.PoolType {
			c.Do("POST /pools", "poolid", a.ID, "comment", a.Comment)
			continue
		}
		id, _ := strconv.Atoi(a.ID)
		kind := map[string]string{bpg.VMType: "qemu", bpg.ContainerType: "lxc"}[r.Type]
		c.SeedRecorded(filepath.Join(dir, "server-config.json"), r.Name, pvesim.Guest{Kind: kind, ID: id, Running: a.Started && !a.Template})
		if strings.Contains(readFile(t, dir, "server-config.json"), "cipassword") {
			// The recording has only the mask.
			c.Do("PUT /nodes/px01/qemu/"+a.ID+"/config", "cipassword", "fake-password-123")
		}
		ids = append(ids, id)
	}
	return ids
}
