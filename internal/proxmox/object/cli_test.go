package object_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/clitest"
	"fixpoint/internal/testkit/objecttest"
	"fixpoint/internal/testkit/pvetest"
)

// The real CLIs judge the shapes that only these types have: blocks that are one setting, sets with unknown parts,
// write-only secrets and outputs that are shown once.
func TestThroughTheCLI(t *testing.T) {
	text, err := os.ReadFile(filepath.Join("testdata", "main.tf"))
	if err != nil {
		t.Fatal(err)
	}
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		t.Parallel()
		c := pvetest.Start(t, pvesim.Options{})
		project := cli.New(t, c.Variables()...)
		project.Write("main.tf", string(text))
		project.Apply()

		edited := strings.NewReplacer("round = 1", "round = 2", "proxmox_virtual_environment_storage_pbs", "proxmox_storage_pbs").Replace(string(text))
		project.Write("main.tf", edited+"moved {\n  from = proxmox_virtual_environment_storage_pbs.main\n  to = proxmox_storage_pbs.main\n}\n")
		if output := project.Apply(); !strings.Contains(output, "1 added, 8 changed, 1 destroyed") {
			t.Errorf("the second apply:\n%s", output)
		}
		objecttest.Has(t, c, "/access/domains/sso", map[string]string{"client-key": "write-only-2"})
		if state := project.Expect(0, "state", "pull"); strings.Contains(state, "write-only-") {
			t.Error("state has the write-only secret")
		}
		project.Destroy()
	})
}
