package disks_test

import (
	"regexp"
	"strings"
	"testing"

	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/acceptance"
	"fixpoint/internal/testkit/objecttest"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

const (
	zfsType = "proxmox_node_disk_zfs"
	tank    = "node_name = \"px01\"\nname = \"tank\"\n"
	mirror  = tank + "raidlevel = \"mirror\"\ndevices = [\"/dev/sdb\", \"/dev/sdc\"]\n"
	tidy    = "cleanup_disks = true\ncleanup_config = true\n"
	byID    = "/dev/disk/by-id/ata-SIMULATED_DISK_"
)

// withSpareDisks returns a cluster whose workspace means the named disks by /dev/sdb to /dev/sde, and no others.
func withSpareDisks(t *testing.T) *pvetest.Cluster {
	t.Parallel()
	c := pvetest.Open(t)
	if !c.IsReal() {
		return c
	}
	disks := model.Words(acceptance.Proxmox.Setting("SPARE_DISKS"))
	if len(disks) != 4 {
		t.Skip("FIXPOINT_PROXMOX_SPARE_DISKS does not name four disks of the first node that may be formatted")
	}
	// A text that has been through it once keeps its disks.
	var pairs []string
	for _, disk := range disks {
		pairs = append(pairs, disk, disk)
		if !strings.HasPrefix(disk, "/dev/disk/") {
			t.Fatal("FIXPOINT_PROXMOX_SPARE_DISKS must have paths in /dev/disk, which mean the same disks after a reboot")
		}
	}
	named, localize := strings.NewReplacer(append(pairs, "/dev/sdb", disks[0], "/dev/sdc", disks[1], "/dev/sdd", disks[2], "/dev/sde", disks[3])...), c.Localize
	c.Localize = func(text string) string { return named.Replace(localize(text)) }
	return c
}

func simulated(t *testing.T) *pvetest.Cluster {
	t.Parallel()
	return pvetest.Start(t, pvesim.Options{})
}

func expectSays(t *testing.T, outcome plantest.Outcome, phrases ...string) {
	t.Helper()
	if !outcome.Says(phrases...) {
		t.Errorf("want %q in %s", phrases, outcome)
	}
}

func TestWalkZFS(t *testing.T) {
	c := withSpareDisks(t)
	const draid = "raidlevel = \"draid\"\ndevices = [\"/dev/sdb\", \"/dev/sdc\", \"/dev/sdd\", \"/dev/sde\"]\ndraid_config = { data = 1, spares = 1 }"
	// The options of a destroy have to reach state, so an import is quiet only without them.
	walk := plantest.Walk{
		Workspace: c.Workspace, Type: zfsType, Base: mirror + tidy, With: map[string]string{"draid_config": draid},
		Samples: map[string][]string{
			"raidlevel": {`"mirror"`, `"raidz"`}, "draid_config.data": {"1", "2"}, "draid_config.spares": {"1", "0"}, "cleanup_disks": {"true"}, "cleanup_config": {"true"},
		},
		Unread: []string{"cleanup_disks", "cleanup_config"},
	}
	walk.Samples["node_name"] = []string{`"px01"`, `"px02"`}
	walk.Run(t)
	t.Run("untidy", walk.Untidy)
}

func TestSweepZFS(t *testing.T) {
	c := simulated(t)
	const body = mirror + tidy + "add_storage = true"
	c.SweepEdit(t, zfsType, body, body, func() string {
		return string(c.Do("GET /nodes/px01/disks/list")) + string(c.Do("GET /nodes/px01/disks/zfs")) + storageIDs(c)
	})
}

func storageIDs(c *pvetest.Cluster) string {
	return strings.Join(regexp.MustCompile(`"storage":"[^"]+"`).FindAllString(string(c.Do("GET /storage")), -1), " ")
}

func TestEveryLevelIsReadBack(t *testing.T) {
	c := simulated(t)
	const five = `["/dev/sdb", "/dev/sdc", "/dev/sdd", "/dev/sde", "/dev/sdf"]`
	for level, rest := range map[string]string{
		"single": `["/dev/sdb"]`, "mirror": five, "raid10": strings.Replace(five, `, "/dev/sdf"`, "", 1), "raidz": five, "raidz2": five, "raidz3": five,
		"draid": five + "\ndraid_config = { data = 2, spares = 1 }", "draid3": five + "\ndraid_config = { data = 2, spares = 0 }",
	} {
		body := tank + "raidlevel = \"" + level + "\"\ndevices = " + rest + "\n"
		pool := c.New(t, zfsType)
		pool.Apply(body + tidy)
		imported := c.New(t, zfsType).Import("px01/tank")
		if outcome := imported.Expect(plantest.Nothing, body); len(outcome.Diagnostics) > 0 || imported.Get("[raidlevel, devices[0], state]") != `["`+level+`", "`+byID+`b", "ONLINE"]` {
			t.Errorf("%s is imported as %s: %s", level, plantest.Show(imported.Value), outcome)
		}
		pool.Destroy()
	}
	objecttest.Refuses(t, c, zfsType, tank+"raidlevel = \"raid10\"\ndevices = "+five, "even number")
	objecttest.Refuses(t, c, zfsType, tank+"raidlevel = \"mirror\"\ndevices = [\"/dev/sdb\", \"/dev/sdb\"]", "2 different disks")
	objecttest.Refuses(t, c, zfsType, tank+"raidlevel = \"draid\"\ndevices = "+five, "dRAID needs it")
	objecttest.Refuses(t, c, zfsType, tank+"raidlevel = \"single\"\ndevices = []", "must not be empty")
}

func TestNoEditReplacesAZFSPool(t *testing.T) {
	c := simulated(t)
	pool := c.New(t, zfsType)
	pool.Apply(mirror)
	// This state is written by hand, in the shape that bpg's source gives it.
	theirs := c.New(t, zfsType).LoadJSON(`{"id":"px01/tank","node_name":"px01","name":"tank","raidlevel":"mirror","devices":["/dev/sdb","/dev/sdc"],
		"cleanup_config":false,"cleanup_disks":false,"state":"ONLINE","errors":"No known data errors"}`)
	c.ResetRequests()
	for _, instance := range []*plantest.Instance{pool, theirs} {
		for _, other := range []string{byID + "b", "/dev/disk/by-id/wwn-0x500000000000000b", "/dev/disk/by-path/pci-0000:00:17.0-ata-2"} {
			if outcome := instance.Expect(plantest.Nothing, strings.Replace(mirror, "/dev/sdb", other, 1)); len(outcome.Diagnostics) > 0 {
				t.Errorf("%s gives %s", other, outcome)
			}
		}
		expectSays(t, instance.Expect(plantest.Refused, strings.Replace(mirror, `"]`, `", "/dev/sdd"]`, 1)), "cannot change its devices")
		instance.Expect(plantest.Refused, strings.Replace(mirror, "tank", "other", 1))
	}
	expectSays(t, pool.Expect(plantest.Nothing, mirror+`compression = "zstd"`), "only used at creation")

	c.ReplaceDisk("px01", "/dev/sdc", "/dev/sdd")
	for _, instance := range []*plantest.Instance{pool, theirs, c.New(t, zfsType).Import("px01/tank")} {
		expectSays(t, instance.Expect(plantest.Nothing, mirror), "keeps its devices", byID+"d")
		if outcome := instance.Expect(plantest.Nothing, strings.Replace(mirror, "sdc", "sdd", 1)); len(outcome.Diagnostics) > 0 {
			t.Errorf("naming the new disk gives %s", outcome)
		}
	}
	if pool.Refresh(); pool.Get("devices") != `["/dev/sdb", "/dev/sdc"]` || c.Writes() != nil {
		t.Errorf("state has %s after %v", pool.Get("devices"), c.Writes())
	}
}

func TestAZFSPoolIsMadeOnlyOfEmptyDisks(t *testing.T) {
	c := simulated(t)
	pool := c.New(t, zfsType)
	pool.Apply(mirror + "ashift = 13\ncompression = \"zstd\"\nadd_storage = true")
	if sent := objecttest.Sent(c, "ashift") + objecttest.Sent(c, "compression"); sent != "13zstd" {
		t.Errorf("it was made with %s", sent)
	}
	c.ResetRequests()
	if _, id := c.New(t, zfsType).TryApply(mirror, nil).OfferedImport(t); id != "px01/tank" {
		t.Errorf("a second creation offers %q", id)
	}
	for device, phrase := range map[string]string{"/dev/sda": "is in use", "/dev/sda3": "is in use (LVM)", "/dev/sdz": "has no disk", byID + "c": "is in use"} {
		body := "node_name = \"px01\"\nname = \"more\"\nraidlevel = \"single\"\ndevices = [\"" + device + "\"]"
		expectSays(t, c.New(t, zfsType).Plan(body), phrase, byID+"d")
		c.New(t, zfsType).TryApply(body, nil)
	}
	if writes := c.Writes(); writes != nil {
		t.Errorf("it wrote %v", writes)
	}
	c.New(t, zfsType).Apply(strings.Replace(mirror, "px01", "px02", 1) + "add_storage = true")
	stranger := objecttest.Stranger(t, c).New(t, zfsType)
	if stranger.State = pool.State; !stranger.Refresh().Failed() || stranger.Value.IsNull() {
		t.Error("a caller who may not see it loses the state")
	}
	c.Do("DELETE /nodes/px01/disks/zfs/tank", "cleanup-disks", "1")
	expectSays(t, pool.Expect(plantest.Create, mirror+"add_storage = true"), "storage tank in its way")
}

func TestThePlanNamesWhatGoesWithAZFSPool(t *testing.T) {
	c := withSpareDisks(t)
	pool := c.New(t, zfsType)
	pool.Apply(mirror + tidy + "add_storage = true")
	defer pool.TryDestroy()
	c.Do("POST /nodes/px01/storage/tank/content", "vmid", "999", "filename", "vm-999-disk-0", "size", "1G")
	unrefreshed := pool.Fork()
	if unrefreshed.NoRefresh = true; !plantest.Says(unrefreshed.TryDestroy(), "999-disk-0", "did not see") {
		t.Error("a volume that the plan did not see was destroyed")
	}
	expectSays(t, pool.PlanDestroy(), "tank:vm-999-disk-0", "storages go with it: tank", "disks are wiped: /dev/")
	if !plantest.Says(pool.Fork().In(c.With(`forbid = ["data_loss"]`)).TryDestroy(), "data_loss") {
		t.Error("the gate has let it through")
	}
	pool.Destroy()
	if strings.Contains(storageIDs(c), "tank") {
		t.Error("its storage is left")
	}
}

func TestAGuestMayUseTheStorageOfANewPool(t *testing.T) {
	c := simulated(t)
	c.InstallCeph()
	for typeName, body := range map[string]string{zfsType: mirror + "add_storage = true", cephType: tank + "add_storages = true"} {
		run := c.OneRun()
		run.New(t, typeName).Expect(plantest.Create, body)
		if outcome := run.New(t, object.Long("vm")[0]).Plan("node_name = \"px01\"\ndisk {\ninterface = \"scsi0\"\ndatastore_id = \"tank\"\n}"); len(outcome.Diagnostics) > 0 {
			t.Errorf("with %s the VM's plan is %s", typeName, outcome)
		}
	}
}
