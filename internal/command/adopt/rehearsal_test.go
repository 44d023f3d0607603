package adopt_test

import (
	"path/filepath"
	"testing"

	"fixpoint/internal/command/adopt"
	"fixpoint/internal/command/adopt/description"
	"fixpoint/internal/command/adopt/rehearsal"
	"fixpoint/internal/sim/onesim"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/sample"
)

// connectToCopy starts a simulator from a description, and has the environment lead to it.
func connectToCopy(t *testing.T, path string) (variables []string) {
	cluster, err := description.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	if cluster.Proxmox != nil {
		server, leftOut, err := rehearsal.Proxmox(cluster, pvesim.Options{})
		if err != nil || len(leftOut) > 0 {
			t.Fatal(err, leftOut)
		}
		t.Cleanup(server.Close)
		login := server.Login()
		variables = []string{"PROXMOX_VE_ENDPOINT=" + login.Endpoint, "PROXMOX_VE_USERNAME=" + login.Username, "PROXMOX_VE_PASSWORD=" + login.Password, "PROXMOX_VE_INSECURE=true"}
		environment(t, variables...)
		return variables
	}
	server, leftOut, err := rehearsal.OpenNebula(cluster, onesim.Options{})
	if err != nil || len(leftOut) > 0 {
		t.Fatal(err, leftOut)
	}
	t.Cleanup(server.Close)
	variables = cloud{server, t}.Variables()
	environment(t, variables...)
	return variables
}

func TestACopyIsAdoptedAsTheOriginalWas(t *testing.T) {
	eachPlatform(t, sample.Size(100, 20), func(t *testing.T, platform adopt.Platform, _ site) {
		original := mustAdopt(t, adopt.Options{Platform: platform, Save: filepath.Join(t.TempDir(), "cluster.json")})
		connectToCopy(t, original.Save)
		same(t, mustAdopt(t, adopt.Options{Platform: platform}).guests(), original.guests())
	})
}

// The samples are what the first release saved. They must load for good, so never write them anew.
func TestDescriptionsOfVersion1StillLoad(t *testing.T) {
	for _, platform := range []adopt.Platform{adopt.Proxmox, adopt.OpenNebula} {
		connectToCopy(t, "description/testdata/v1-"+platform.Name+".json")
		a := mustAdopt(t, adopt.Options{Platform: platform, Save: filepath.Join(t.TempDir(), "cluster.json")})
		same(t, a.guests(), readFile(t, "testdata", platform.Name+".tf"))
		if platform.Name == "proxmox" {
			// Nodes, storages, files and pools reach no configuration.
			same(t, readFile(t, a.Save), readFile(t, "description/testdata/v1-proxmox.json"))
		}
	}
}
