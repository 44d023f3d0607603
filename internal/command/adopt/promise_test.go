package adopt_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"fixpoint/internal/command/adopt"
	"fixpoint/internal/testkit/clitest"
	"fixpoint/internal/testkit/sample"
)

// site is a simulator with random guests.
type site struct {
	variables []string
	writes    func() []string
	// firstID is the lowest id. The others follow it without gaps.
	firstID int
}

func eachPlatform(t *testing.T, count int, test func(*testing.T, adopt.Platform, site)) {
	t.Run("proxmox", func(t *testing.T) {
		c := randomCluster(t, count)
		environment(t, c.Variables()...)
		test(t, adopt.Proxmox, site{c.Variables(), c.Writes, 100})
	})
	t.Run("opennebula", func(t *testing.T) {
		c := randomCloud(t, count)
		environment(t, c.Variables()...)
		test(t, adopt.OpenNebula, site{c.Variables(), c.writes, 0})
	})
}

func TestRandomGuestsAreAdoptedWithAnEmptyPlan(t *testing.T) {
	count := sample.Size(200, 20)
	eachPlatform(t, count, func(t *testing.T, platform adopt.Platform, s site) {
		a := mustAdopt(t, adopt.Options{Platform: platform, Save: filepath.Join(t.TempDir(), "cluster.json")})
		guests := a.guests()
		lacks(t, guests+a.report+readFile(t, a.Save), fakeSecret)
		if string(hclwrite.Format([]byte(guests))) != guests {
			t.Error("guests.tf is not formatted")
		}
		// Anything else that is left out would be a defect that ignore_changes hides.
		for line := range strings.Lines(guests) {
			if strings.HasPrefix(line, "# Left out:") && !strings.Contains(line, "(it is a secret)") {
				t.Errorf("unexpected: %s", line)
			}
		}
		clitest.Each(t, platform.Name, func(t *testing.T, cli clitest.CLI) {
			project := a.project(t, cli, s.variables)
			project.Expect(0, "fmt", "-check")
			onlyImports(t, project, count)
		})
		if writes := s.writes(); writes != nil {
			t.Errorf("adopt and plan wrote to the server: %v", writes)
		}
	})
}

func TestTheCLIGeneratesAConfigurationWithAnEmptyPlan(t *testing.T) {
	count := sample.Size(40, 10)
	eachPlatform(t, count, func(t *testing.T, platform adopt.Platform, s site) {
		a := tryAdopt(t, adopt.Options{Platform: platform})
		clitest.Each(t, platform.Name, func(t *testing.T, cli clitest.CLI) {
			if platform.Name == "proxmox" {
				cli.SkipTerraformBefore(t, "1.14", "generates null for the empty string that marks an empty slot")
			}
			project := newProject(t, cli, s.variables)
			project.Write("providers.tf", readFile(t, a.Dir, "providers.tf"))
			project.Write("imports.tf", readFile(t, a.Dir, "imports.tf"))
			onlyImports(t, project, count, "-generate-config-out=generated.tf")
			has(t, project.Apply(), fmt.Sprintf("%d imported, 0 added, 0 changed, 0 destroyed", count))
		})
		if writes := s.writes(); writes != nil {
			t.Errorf("importing wrote to the server: %v", writes)
		}
	})
}
