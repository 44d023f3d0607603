package adopt_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"fixpoint/internal/command/cli"
	"fixpoint/internal/testkit/clitest"
	"fixpoint/internal/testkit/pvetest"
	"fixpoint/internal/testkit/usertest"
)

func TestTheCLIGeneratesTelmatesTypesWithAnEmptyPlan(t *testing.T) {
	const count = 24
	c := randomCluster(t, count)
	var imports strings.Builder
	for _, guest := range guestsOf(t, c) {
		typeName := map[string][]string{"qemu": {"proxmox_vm_qemu", "proxmox_vm_qemu"}, "lxc": {"proxmox_lxc", "proxmox_lxc_guest"}}[guest.Type][guest.VMID%2]
		fmt.Fprintf(&imports, "import {\nto = %s.g%d\nid = \"%s/%s/%[2]d\"\n}\n", typeName, guest.VMID, guest.Node, guest.Type)
	}
	clitest.Each(t, "proxmox", func(t *testing.T, program clitest.CLI) {
		project := newProject(t, program, c.Variables())
		project.Write("main.tf", usertest.Requiring(cli.Source{Type: "proxmox"}.Successor().String())+imports.String())
		onlyImports(t, project, count, "-generate-config-out=generated.tf")
	})
}

type listedGuest struct {
	Type, Node string
	VMID       int
}

func guestsOf(t *testing.T, c *pvetest.Cluster) (guests []listedGuest) {
	if err := json.Unmarshal(c.Do("GET /cluster/resources", "type", "vm"), &guests); err != nil {
		t.Fatal(err)
	}
	return guests
}
