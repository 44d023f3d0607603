package adopt_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"fixpoint/internal/command/adopt"
	"fixpoint/internal/command/cli"
	"fixpoint/internal/testkit/clitest"
	"fixpoint/internal/testkit/usertest"
)

// inTerraform runs a test of what OpenTofu 1.11 lacks, in a project that has only the provider.
func inTerraform(t *testing.T, provider string, variables []string, test func(*testing.T, clitest.Project)) {
	clitest.Each(t, provider, func(t *testing.T, program clitest.CLI) {
		if cli.IsTofu(filepath.Base(t.Name())) {
			t.Skip("only Terraform has query and identities")
		}
		program.SkipTerraformBefore(t, "1.14", "has no query")
		project := newProject(t, program, variables)
		project.Write("providers.tf", usertest.Requiring(cli.Source{Type: provider}.Successor().String()))
		test(t, project)
	})
}

func listBlock(typeName, label, config string) string {
	provider, _, _ := strings.Cut(typeName, "_")
	return fmt.Sprintf("list %q %q {\nprovider = %s\ninclude_resource = true\n%s\n}\n", typeName, label, provider, config)
}

func TestQueryGeneratesAConfigurationWithAnEmptyPlan(t *testing.T) {
	const count = 30
	eachPlatform(t, count, func(t *testing.T, platform adopt.Platform, s site) {
		inTerraform(t, platform.Name, s.variables, func(t *testing.T, project clitest.Project) {
			lists := listBlock("opennebula_virtual_machine", "all", "")
			if platform.Name == "proxmox" {
				lists = listBlock("proxmox_virtual_environment_vm", "all", "") + listBlock("proxmox_virtual_environment_container", "all", "")
			}
			project.Write("guests.tfquery.hcl", lists)
			project.Expect(0, "query", "-no-color", "-generate-config-out=generated.tf")
			same(t, strings.Count(readFile(t, project.Dir, "generated.tf"), "identity = {"), count)
			onlyImports(t, project, count)
			project.Apply()
			same(t, strings.Count(readFile(t, project.Dir, "terraform.tfstate"), `"identity":`), count)
		})
		same(t, s.writes(), nil)
	})
}

func TestQueryFiltersAndIdentityFindsAGuestOnAnyNode(t *testing.T) {
	c := connectedCluster(t)
	c.Do("POST /nodes/px01/qemu", "vmid", "100", "name", "web", "tags", "web")
	c.Do("POST /nodes/px02/qemu", "vmid", "101", "name", "db", "tags", "web")
	c.Do("POST /nodes/px02/qemu", "vmid", "102")
	inTerraform(t, "proxmox", c.Variables(), func(t *testing.T, project clitest.Project) {
		var lists string
		for label, config := range map[string]string{
			"both": "config {\ntags = [\"WEB\"]\nnodes = [\"px02\"]\n}", "first": "limit = 1", "none": "config {\nids = []\n}",
			"number": "config {\nids = [102]\n}",
		} {
			lists += listBlock("proxmox_virtual_environment_vm", label, config)
		}
		project.Write("guests.tfquery.hcl", lists+listBlock("proxmox_vm_qemu", "telmate", "config {\nnodes = [\"px01\"]\n}"))
		found := matches(strings.Join(strings.Fields(project.Expect(0, "query", "-no-color")), " "), `list\.\w+\.(\w+ id=\d+ VM \d+(?: \(\w+\))?)`)
		slices.Sort(found)
		same(t, found, []string{"both id=101 VM 101 (db)", "first id=100 VM 100 (web)", "number id=102 VM 102", "telmate id=100 VM 100 (web)"})

		importing := func(id string) {
			project.Write("main.tf", "import {\nto = proxmox_virtual_environment_vm.a\nidentity = { id = "+id+" }\n}\n")
		}
		importing("1.5")
		has(t, project.Expect(1, "plan", "-no-color", "-generate-config-out=a.tf"), "Invalid import identity")
		importing("101")
		onlyImports(t, project, 1, "-generate-config-out=b.tf")
		has(t, readFile(t, project.Dir, "b.tf"), `"px02"`)
	})
}
