package disks_test

import (
	"regexp"
	"strings"
	"testing"

	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/testkit/acceptance"
	"fixpoint/internal/testkit/objecttest"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

const (
	cephType  = "proxmox_ceph_pool"
	cephPools = "/nodes/px01/ceph/pool"
	coded     = tank + "erasure_coding = \"k=2,m=1\"\n"
)

func withCeph(t *testing.T) *pvetest.Cluster {
	t.Parallel()
	c := pvetest.Open(t)
	if !c.IsReal() {
		c.Simulator().InstallCeph()
	} else if acceptance.Proxmox.Setting("CEPH") != "yes" {
		t.Skip("FIXPOINT_PROXMOX_CEPH is not yes, for a Ceph on both nodes in which pools may be made")
	}
	return c
}

func poolNames(c *pvetest.Cluster) string {
	return strings.Join(regexp.MustCompile(`"tank[\w-]*","size"`).FindAllString(string(c.Do("GET "+cephPools)), -1), " ")
}

func TestWalkCephPool(t *testing.T) {
	c := withCeph(t)
	walk := plantest.Walk{
		Base: tank, With: map[string]string{"erasure_coding": "add_storages = false"},
		Samples: map[string][]string{"application": {`"rgw"`}, "crush_rule": {`"fast"`, `"replicated_rule"`}, "add_storages": {"false", "true"}},
		Skip:    map[string]string{"node_name": "The server does not keep it, so nobody else can change it."},
	}
	if c.IsReal() {
		walk.Samples["crush_rule"] = []string{`"replicated_rule"`}
	}
	walk.Workspace, walk.Type = c.Workspace, cephType
	walk.Run(t)
	t.Run("untidy", walk.Untidy)
}

func TestSweepCephPool(t *testing.T) {
	c, ids := simulated(t), regexp.MustCompile(`"(pool|crush_rule)":\d+`)
	c.InstallCeph()
	const from = coded + "remove_storages = true\nmin_size = 3\n"
	c.SweepEdit(t, cephType, from, from+"size = 4\ntarget_size = \"1G\"", func() string { return ids.ReplaceAllString(string(c.Do("GET "+cephPools)), "") + storageIDs(c) })
}

func TestACephPoolThatExistsIsLeftAlone(t *testing.T) {
	c := withCeph(t)
	pool := c.New(t, cephType)
	pool.Apply(tank + "target_size = \"1024 MiB\"\ntarget_size_ratio = 0.25")
	defer pool.Destroy()
	c.ResetRequests()
	if _, id := c.New(t, cephType).TryApply(tank+"size = 2", nil).OfferedImport(t); id != "px01/tank" || c.Writes() != nil {
		t.Errorf("a second creation offers %q, and writes %v", id, c.Writes())
	}
	// This state is written by hand, in the shape that bpg's source gives it.
	theirs := c.New(t, cephType).LoadJSON(`{"id":"px01/tank","node_name":"px01","name":"tank","application":"rbd","crush_rule":"replicated_rule","size":3,"min_size":2,
		"pg_autoscale_mode":"warn","pg_num":128,"target_size":"1G","force_destroy":false,"remove_storages":false,"remove_ecprofile":true}`)
	theirs.Expect(plantest.Nothing, tank+`target_size = "1G"`)
	theirs.Apply(tank)
	objecttest.Has(t, c, cephPools+"/tank/status", map[string]string{"target_size": "", "target_size_ratio": "0.25"})
	stranger := objecttest.Stranger(t, c).New(t, cephType)
	if stranger.State = pool.State; !stranger.Refresh().Failed() || stranger.Value.IsNull() {
		t.Error("a caller who may not see it loses the state")
	}
}

func TestWhatCephChangesByItself(t *testing.T) {
	c := withCeph(t)
	pool := c.New(t, cephType)
	pool.Apply(tank + "size = 4\nmin_size = 3")
	defer pool.Destroy()
	pool.Apply(tank + "size = 5")
	objecttest.Has(t, c, cephPools+"/tank/status", map[string]string{"size": "5", "min_size": "3"})
	expectSays(t, pool.Apply(tank+"size = 2"), "fewer copies")
	objecttest.Has(t, c, cephPools+"/tank/status", map[string]string{"size": "2", "min_size": pool.Get("min_size")})
	expectSays(t, pool.Plan(tank+"min_size = 3"), "larger than its size")
	expectSays(t, pool.Plan(tank+`application = "rgw"`), "cannot change its application")
	expectSays(t, pool.Expect(plantest.Nothing, coded), "has no erasure coding")

	pool.Apply(tank + `pg_autoscale_mode = "on"`)
	expectSays(t, pool.Expect(plantest.Nothing, tank+"pg_num = 8"), "autoscaler has chosen")
	pool.Apply(tank + "pg_num = 8\npg_autoscale_mode = \"off\"")
}

func TestAnyNodeWillDoForACephPool(t *testing.T) {
	c := withCeph(t)
	onSecond := strings.Replace(tank, "px01", "px02", 1)
	pool := c.New(t, cephType)
	pool.Apply(tank)
	c.ResetRequests()
	if pool.ApplyLate(strings.Replace(tank, `"px01"`, "unknown", 1), onSecond); pool.Get("id") != `"px02/tank"` || c.Writes() != nil {
		t.Errorf("it is %s after %v", pool.Get("id"), c.Writes())
	}
	defer pool.Destroy()
	c.Simulator().SetNodeOnline("px02", false)
	if outcome := pool.Apply(tank + "size = 4"); outcome.Action != plantest.Update {
		t.Errorf("leaving a dead node is %s", outcome)
	}
}

func TestErasureCodingMakesTwoPools(t *testing.T) {
	c := withCeph(t)
	const body = coded + "pg_num = 64\npg_num_min = 64\nsize = 4\n"
	pool := c.New(t, cephType)
	pool.Apply(body)
	defer pool.TryDestroy()
	objecttest.Has(t, c, cephPools+"/tank-data/status", map[string]string{"size": "3", "pg_num": "64", "pg_num_min": "64"})
	objecttest.Has(t, c, cephPools+"/tank-metadata/status", map[string]string{"size": "4", "pg_num": "32", "pg_num_min": ""})
	c.New(t, cephType).Import("px01/tank").Expect(plantest.Nothing, strings.Replace(body, "k=2,m=1", "m=1, k=2", 1))
	pool.Expect(plantest.Refused, strings.Replace(body, "k=2", "k=3", 1))
	expectSays(t, c.New(t, cephType).Import("px01/tank-data").Plan(strings.Replace(tank, "tank", "tank-data", 1)+"size = 4"), "follows from its erasure coding")

	// A plain pool that is gone is not mistaken for them.
	c.New(t, cephType).LoadJSON(`{"id":"px01/tank","node_name":"px01","name":"tank","size":3}`).Expect(plantest.Create, tank)

	c.Do("POST /nodes/px01/storage/tank/content", "vmid", "999", "filename", "vm-999-disk-0", "size", "1G")
	expectSays(t, pool.PlanDestroy(), "tank:vm-999-disk-0", "tank-data and tank-metadata", "stay defined", "Without force_destroy")
	if problems := pool.TryDestroy(); !plantest.Says(problems, "still in use") || strings.Count(poolNames(c), "tank") != 2 {
		t.Errorf("destroying it gives %v, and leaves %s", problems, poolNames(c))
	}
	pool.Apply(body + "force_destroy = true\nremove_storages = true")
	if !plantest.Says(pool.Fork().In(c.With(`forbid = ["data_loss"]`)).TryDestroy(), "data_loss") {
		t.Error("the gate has let it through")
	}
	if pool.Destroy(); strings.Contains(poolNames(c)+storageIDs(c), "tank") {
		t.Errorf("it leaves %s and %s", poolNames(c), storageIDs(c))
	}
}

func TestCephStatus(t *testing.T) {
	c := simulated(t)
	source := object.Short("ceph_status")[0]
	if _, problems := c.ReadData(t, source, ""); !plantest.Says(problems, "not installed") {
		t.Errorf("without Ceph: %v", problems)
	}
	c.InstallCeph()
	objecttest.Reads(t, c, source, `node_name = "px02"`, map[string]string{`[id == fsid, id != "", health_status, quorum_names]`: `[true, true, "HEALTH_OK", ["px01", "px02"]]`})
	c.SetNodeOnline("px02", false)
	objecttest.Reads(t, c, source, "", map[string]string{"[node_name, health_status, quorum_names]": `[null, "HEALTH_WARN", ["px01"]]`})
}
