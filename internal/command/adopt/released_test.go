package adopt_test

import (
	"flag"
	"os/exec"
	"path/filepath"
	"testing"

	"fixpoint/internal/command/adopt"
	"fixpoint/internal/command/adopt/description"
	"fixpoint/internal/testkit/clitest"
)

var record = flag.String("record", "", "a directory with a release's fixpoint, which then writes the files of TestReleasedDescriptions/RELEASE")

const releasedGuests = 20

// TestReleasedDescriptions plans the configuration that each release has written, against the cluster that it has saved.
func TestReleasedDescriptions(t *testing.T) {
	releases, _ := filepath.Glob("testdata/released/*")
	if len(releases) == 0 {
		t.Fatal("there are no releases")
	}
	for _, release := range releases {
		t.Run(filepath.Base(release), func(t *testing.T) {
			if *record != "" {
				recordRelease(t, release)
			}
			for _, platform := range []string{adopt.Proxmox.Name, adopt.OpenNebula.Name} {
				t.Run(platform, func(t *testing.T) { planDescription(t, platform, filepath.Join(release, platform)) })
			}
		})
	}
}

func planDescription(t *testing.T, platform, dir string) {
	path := filepath.Join(dir, "cluster.json")
	cluster, err := description.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	// Loading skips a field that it does not know, which would then be missing here.
	text, err := cluster.Encode()
	same(t, err, nil)
	same(t, string(text), readFile(t, path))

	variables := connectToCopy(t, path)
	clitest.Each(t, platform, func(t *testing.T, cli clitest.CLI) {
		project := adoption{Options: adopt.Options{Dir: dir}}.project(t, cli, variables)
		onlyImports(t, project, releasedGuests)
	})
}

func recordRelease(t *testing.T, release string) {
	eachPlatform(t, releasedGuests, func(t *testing.T, platform adopt.Platform, _ site) {
		dir := filepath.Join(release, platform.Name)
		command := exec.CommandContext(t.Context(), filepath.Join(*record, "fixpoint"), "adopt", platform.Name, "--out", dir, "--save", filepath.Join(dir, "cluster.json"))
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	})
}
