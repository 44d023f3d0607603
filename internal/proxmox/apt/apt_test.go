package apt_test

import (
	"fmt"
	"strings"
	"testing"

	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/sim/fault"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/objecttest"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

// These tests stay on the simulator: the API could not take out of a real node's files what they add.

const (
	repositoryType = "proxmox_apt_repository"
	standardType   = "proxmox_apt_standard_repository"
	directory      = "/etc/apt/sources.list.d/"
	free           = "http://download.proxmox.com/debian/pve trixie pve-no-subscription"
)

func start(t *testing.T, release int) *pvetest.Cluster {
	return pvetest.Start(t, pvesim.Options{Version: release})
}

func at(path string, index int) string {
	return fmt.Sprintf("node = \"px01\"\nfile_path = %q\nindex = %d\n", path, index)
}

func standard(handle string) string { return fmt.Sprintf("node = \"px01\"\nhandle = %q\n", handle) }

func importID(attributes ...string) func(*plantest.Instance) string {
	return func(i *plantest.Instance) string {
		var parts []string
		for _, name := range attributes {
			parts = append(parts, strings.Trim(i.Get(name), `"`))
		}
		return strings.Join(parts, ",")
	}
}

func has(t *testing.T, instance *plantest.Instance, want map[string]string) {
	t.Helper()
	for name, value := range want {
		if got := instance.Get(name); got != value {
			t.Errorf("%s is %s, not %s", name, got, value)
		}
	}
}

func TestRepository(t *testing.T) {
	objecttest.Suite{Names: object.Both("apt_repository"), Singleton: true, Walk: plantest.Walk{
		Base: at("/etc/apt/sources.list", 2), ImportID: importID("node", "file_path", "index"),
		With:    map[string]string{"file_path": "index = 0"},
		Samples: map[string][]string{"file_path": {`"/etc/apt/sources.list"`, `"` + directory + `ceph.list"`}},
	}}.Run(t, start(t, 8))
}

func TestStandardRepository(t *testing.T) {
	c, base := start(t, 9), standard("no-subscription")
	walk := plantest.Walk{Workspace: c.Workspace, Type: standardType, Base: base, ImportID: importID("node", "handle")}
	walk.Run(t)
	t.Run("untidy", walk.Untidy)

	calls := map[fault.Kind][]string{plantest.Kill: {""}, plantest.Interrupt: {""}, fault.ServerError: {""}, fault.LostReply: {"PUT /"}, fault.Reset: {"PUT /"}}
	stage := func(lasts bool) func(*testing.T) plantest.Stage {
		return func(t *testing.T) plantest.Stage {
			c := start(t, 9)
			stage := c.Stage()
			stage.Census, stage.Lasts = func() string { return c.Object("/nodes/px01/apt/repositories")["digest"] }, lasts
			return stage
		}
	}
	t.Run("create", plantest.Sweep{Type: standardType, To: base, Calls: calls, Stage: stage(false)}.Run)
	t.Run("destroy", plantest.Sweep{Type: standardType, From: base, Calls: calls, Stage: stage(true)}.Run)
}

func TestEachReleaseHasItsOwnFiles(t *testing.T) {
	for _, test := range []struct {
		release            int
		handle, path       string
		index              int
		format, components string
	}{
		{8, "test", "/etc/apt/sources.list", 3, "list", "pvetest"},
		{8, "ceph-reef-enterprise", directory + "ceph.list", 1, "list", "enterprise"},
		{9, "test", directory + "proxmox.sources", 0, "sources", "pve-test"},
		{9, "enterprise", directory + "pve-enterprise.sources", 0, "sources", "pve-enterprise"},
		{9, "ceph-tentacle-no-subscription", directory + "ceph.sources", 1, "sources", "no-subscription"},
	} {
		c := start(t, test.release)
		added := c.New(t, standardType)
		added.Apply(standard(test.handle))
		has(t, added, map[string]string{"file_path": `"` + test.path + `"`, "index": fmt.Sprint(test.index), "status": "1"})

		c.New(t, repositoryType).Apply(at(test.path, test.index) + "enabled = false")
		added.Expect(plantest.Nothing, standard(test.handle))
		objecttest.Reads(t, c, standardType, standard(test.handle), map[string]string{"status": "0", "index": fmt.Sprint(test.index), "id": added.Get("id")})
		objecttest.Reads(t, c, repositoryType, at(test.path, test.index), map[string]string{
			"enabled": "false", "file_type": `"` + test.format + `"`, "components": `["` + test.components + `"]`, "package_types": `["deb"]`, "comment": "null",
		})
	}
}

func TestWhatANodeLacks(t *testing.T) {
	c := start(t, 9)
	objecttest.Reads(t, c, standardType, standard("test"), map[string]string{"name": `"Test"`, "status": "null", "index": "null", "file_path": "null"})
	objecttest.Reads(t, c, repositoryType, at("/etc/apt/sources.list", 0), map[string]string{"enabled": "null", "uris": "null"})
	for phrase, test := range map[string][2]string{
		"does not offer it, only enterprise": {standardType, standard("ceph-quincy-test")},
		"ceph-squid-test":                    {standardType, standard("free")},
		"the node's files are " + directory:  {repositoryType, at("/etc/apt/sources.list", 0)},
		"that file has 2":                    {repositoryType, at(directory+"debian.sources", 2)},
	} {
		if outcome := c.New(t, test[0]).TryApply(test[1], nil); !plantest.Says(outcome.Diagnostics.Errors(), phrase) || c.Writes() != nil {
			t.Errorf("it does not fail with %q, or writes %v: %s", phrase, c.Writes(), outcome)
		}
	}
}

func TestEditsOfTheFiles(t *testing.T) {
	c, path := start(t, 9), directory+"proxmox.sources"
	added, switched := c.New(t, standardType), c.New(t, repositoryType)
	added.Apply(standard("no-subscription"))
	switched.Apply(at(path, 0))

	outcome := switched.TryApply(at(path, 0)+"enabled = false", func() {
		c.EditSources("px01", path, strings.Replace(free, "trixie", "bookworm", 1), free)
		c.ResetRequests()
	})
	if !outcome.Says("another repository has that index") || c.Writes() != nil {
		t.Errorf("an edit after the plan: %s", outcome)
	}
	added.Refresh()
	has(t, added, map[string]string{"index": "1"})

	c.EditSources("px01", path, "broken")
	for _, instance := range []*plantest.Instance{added, switched} {
		if problems := instance.Refresh(); !plantest.Says(problems, "cannot read "+path) || instance.Value.IsNull() {
			t.Errorf("a file that cannot be read: %v", problems)
		}
	}
	c.EditSources("px01", path)
	added.Expect(plantest.Create, standard("no-subscription"))
	switched.Expect(plantest.Create, at(path, 0))
}

func TestBpgsStatesAndIDs(t *testing.T) {
	c := start(t, 9)
	for _, test := range [][4]string{
		{repositoryType, at(directory+"ceph.sources", 0), "apt_repository_px01_etc_apt_sources_list_d_ceph_sources_0",
			`"file_path": "` + directory + `ceph.sources", "index": 0, "enabled": true, "comment": null, "file_type": "sources"`},
		{standardType, standard("ceph-squid-enterprise"), "apt_standard_repository_px01_ceph_squid_enterprise",
			`"handle": "ceph-squid-enterprise", "file_path": "` + directory + `ceph.sources", "index": 0, "status": 1`},
	} {
		for _, noRefresh := range []bool{true, false} {
			theirs := c.New(t, test[0]).LoadJSON(`{"node": "px01", "id": "` + test[2] + `", ` + test[3] + "}")
			theirs.NoRefresh = noRefresh
			theirs.Expect(plantest.Nothing, test[1])
			has(t, theirs, map[string]string{"id": `"` + test[2] + `"`})
		}
		if problems := c.New(t, test[0]).TryImport(test[2]); !plantest.Says(problems, "separated by commas") {
			t.Errorf("importing by the id in state: %v", problems)
		}
	}
}

func TestTwoResourcesForOneRepository(t *testing.T) {
	run, body := start(t, 9).OneRun(), at(directory+"ceph.sources", 0)
	run.New(t, repositoryType).Plan(body)
	if outcome := run.New(t, repositoryType).Expect(plantest.Refused, body+"enabled = false"); !outcome.Says("disagree") {
		t.Error(outcome)
	}
}
