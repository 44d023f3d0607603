package pvesim

import (
	"cmp"
	"slices"
	"strings"
)

// cephCluster is not installed while it has no fsid.
type cephCluster struct {
	fsid     string
	pools    sectionFile // with Ceph's names for the settings
	profiles []string
	rules    []string
	lastID   int
}

var (
	cephPoolSettings = each("size min_size", integerIn(1, 7)).with(schema{
		"pg_num": integerIn(1, 32768), "pg_num_min": integerIn(-unbounded, 32768), "crush_rule": text, "application": enum("rbd cephfs rgw"),
		"pg_autoscale_mode": enum("on off warn"), "target_size": matching(`\d+(\.\d+)?[KMGT]?`), "target_size_ratio": number,
	})
	erasureCoding = each("failure-domain device-class profile", text).with(schema{"k": integerIn(2, unbounded).required(), "m": integerIn(1, unbounded).required()})
)

// InstallCeph gives the cluster a healthy Ceph with the manager's pool, and the rules replicated_rule and fast.
func (s *Server) InstallCeph() {
	defer s.enter()()
	s.ceph = cephCluster{fsid: newUUID(), pools: sectionFile{}, profiles: []string{"default"}, rules: []string{"replicated_rule", "fast"}}
	s.ceph.create(".mgr", props{"pg_num": "1", "application": "mgr"})
}

func cephRoutes() []route {
	const path = " /nodes/{node}/ceph/pool"
	one := schema{"name": matching(`[^:/\s]+`).required()}
	audit, admin := perm("/", "Sys.Audit", "Datastore.Audit"), perm("/", "Sys.Modify")
	all := []route{
		{at: "GET /cluster/ceph/status", guard: audit, handle: cephStatus},
		{at: "GET /nodes/{node}/ceph/status", guard: audit, handle: cephStatus},
		{at: "GET" + path, guard: audit, handle: listCephPools},
		{at: "GET" + path + "/{name}/status", params: one.with(schema{"verbose": boolean}), guard: audit, handle: readCephPool},
		{at: "POST" + path, params: one.with(cephPoolSettings, schema{"add_storages": boolean, "erasure-coding": compound(erasureCoding)}), guard: admin, handle: createCephPool},
		{at: "PUT" + path + "/{name}", params: one.with(cephPoolSettings), guard: admin, handle: func(c *call) any {
			return c.fork("cephsetpool", c.p["name"], func(t *task) { t.work(func() { c.ceph.set(t, c.p["name"], c.settings(cephPoolSettings)) }) })
		}},
		{at: "DELETE" + path + "/{name}", params: one.with(each("force remove_storages remove_ecprofile", boolean)), guard: admin, handle: destroyCephPool},
	}
	for i, r := range all {
		all[i].handle = func(c *call) any {
			if c.ceph.fsid == "" {
				die("binary not installed: /usr/bin/ceph-mon")
			}
			return r.handle(c)
		}
	}
	return all
}

func cephStatus(c *call) any {
	var monitors []string
	health := "HEALTH_OK"
	for _, n := range c.nodes {
		if n.online {
			monitors = append(monitors, n.name)
		} else {
			health = "HEALTH_WARN"
		}
	}
	return object{"fsid": c.ceph.fsid, "health": object{"status": health, "checks": object{}}, "quorum_names": monitors}
}

// rbdStorages are those with images or their data in a pool.
func (c *call) rbdStorages(pool string) (found []*storage) {
	for _, id := range sortedKeys(c.storages) {
		if st := c.storages[id]; st.plugin == "rbd" && (cmp.Or(st.settings["pool"], "rbd") == pool || st.settings["data-pool"] == pool) {
			found = append(found, st)
		}
	}
	return found
}

// describeCephPool has what the list and the status share. An option that is not set is null.
func describeCephPool(pool props) object {
	answer := cephPoolSettings.object(pool.pick("size min_size pg_num pg_num_min pg_autoscale_mode"))
	if answer["target_size"], answer["target_size_ratio"] = nil, nil; pool.has("target_size") {
		answer["target_size"] = pool.int("target_size")
	}
	if pool.has("target_size_ratio") {
		answer["target_size_ratio"] = pool.number("target_size_ratio")
	}
	return answer
}

func listCephPools(c *call) any {
	entries := []object{}
	for _, name := range sortedKeys(c.ceph.pools) {
		pool, used := c.ceph.pools[name], int64(0)
		for _, st := range c.rbdStorages(name) {
			used += st.used(c.node)
		}
		entry := describeCephPool(pool)
		entry["pool"], entry["pool_name"], entry["type"], entry["bytes_used"] = pool.int("id"), name, pool["type"], used
		entry["crush_rule"], entry["crush_rule_name"] = slices.Index(c.ceph.rules, pool["crush_rule"]), pool["crush_rule"]
		entry["autoscale_status"], entry["application_metadata"] = object{"pool_name": name, "pg_num_target": pool.int("pg_num")}, object{}
		if pool.has("application") {
			entry["application_metadata"] = object{pool["application"]: object{}}
		}
		entries = append(entries, entry)
	}
	return entries
}

func (ceph *cephCluster) pool(name string) props {
	if ceph.pools[name] == nil {
		die("error with 'osd pool get': mon_cmd failed - unrecognized pool '%s'", name)
	}
	return ceph.pools[name]
}

func readCephPool(c *call) any {
	pool := c.ceph.pool(c.p["name"])
	answer := describeCephPool(pool)
	if answer["id"], answer["name"], answer["crush_rule"] = pool.int("id"), c.p["name"], pool["crush_rule"]; c.p.on("verbose") {
		answer["application_list"] = strings.Fields(pool["application"])
	}
	return answer
}

// create leaves a pool that exists as it is, and does not complain of it.
func (ceph *cephCluster) create(name string, settings props) {
	if ceph.pools[name] == nil {
		ceph.lastID++
		ceph.pools[name] = props{"id": idText(ceph.lastID), "type": "replicated", "size": "3", "min_size": "2", "crush_rule": ceph.rules[0], "pg_autoscale_mode": "on"}.with(settings)
	}
}

// set skips each value that the pool had at the start, even a min_size that the new size has since reset.
func (ceph *cephCluster) set(t *task, name string, settings props) {
	pool := ceph.pool(name)
	if pool["type"] == "erasure" {
		settings = settings.without("size crush_rule")
	}
	if settings.has("target_size") {
		settings["target_size"] = idText(int(parseSize(settings["target_size"])))
	}
	var failed []string
	before := pool.clone()
	for _, key := range append(settings.pick("size").keys(), settings.without("size").keys()...) {
		if before[key] == settings[key] {
			t.print("skipping '%s', did not change", key)
		} else if failure := try(func() { ceph.setOne(pool, key, settings[key]) }); failure != nil {
			t.print("pool %s: applying %s = %s\nerror with 'osd pool set': mon_cmd failed - %s", name, key, settings[key], failure.text())
			failed = append(failed, key)
		}
	}
	if failed != nil {
		die("Could not set: %s", strings.Join(sortedSet(failed), ", "))
	}
}

func (ceph *cephCluster) setOne(pool props, key, value string) {
	switch n := (props{key: value}).int(key); {
	case key == "size" && n == 1:
		die("configuring pool size as 1 is disabled by default.")
	case key == "size":
		pool["min_size"] = "2"
	case key == "min_size" && n > pool.int("size"):
		die("pool min_size must be between 1 and size, which is set to %s", pool["size"])
	case key == "pg_num_min" && n > pool.int("pg_num"):
		die("specified pg_num_min %d > pg_num %s", n, pool["pg_num"])
	case key == "crush_rule" && !slices.Contains(ceph.rules, value):
		die("crush rule %s does not exist", value)
	case key == "application" && pool.has(key):
		die("Are you SURE? Pool already has an enabled application; pass --yes-i-really-mean-it to proceed anyway")
	}
	if pool[key] = value; value == "0" {
		delete(pool, key)
	}
}

func createCephPool(c *call) any {
	name, coding := c.p["name"], erasureCoding.parse(c.p["erasure-coding"])
	if coding.has("profile") && !slices.Contains(c.ceph.profiles, coding["profile"]) {
		die("Erasure code profile '%s' does not exist.", coding["profile"])
	}
	addsStorage := c.p.on("add_storages") || coding.has("k") && !c.p.has("add_storages")
	if addsStorage {
		if c.need("/storage", "Datastore.Allocate"); storageID.verify(name) != nil {
			die("storage ID '%s' contains illegal characters", name)
		}
	}
	settings := props{"pg_num": "128", "size": "3", "min_size": "2", "application": "rbd", "pg_autoscale_mode": "warn"}.with(c.settings(cephPoolSettings))
	return c.fork("cephcreatepool", name, func(t *task) {
		t.work(func() {
			definition := props{"pool": name, "krbd": "0", "content": diskContents}
			if coding.has("k") {
				data, profile := name+"-data", cmp.Or(coding["profile"], "pve_ec_"+name)
				c.ceph.profiles, c.ceph.rules = sortedSet(append(c.ceph.profiles, profile)), append(c.ceph.rules, data)
				c.ceph.create(data, settings.pick("pg_num").with(props{
					"type": "erasure", "profile": profile, "crush_rule": data,
					"size": idText(coding.int("k") + coding.int("m")), "min_size": idText(coding.int("k") + min(1, coding.int("m")-1)),
				}))
				c.ceph.set(t, data, settings.without("min_size"))
				settings["pg_num"], definition["pool"], definition["data-pool"] = "32", name+"-metadata", data
			}
			c.ceph.create(definition["pool"], settings.pick("pg_num"))
			if c.ceph.set(t, definition["pool"], settings); !addsStorage {
				return
			}
			if c.storages[name] != nil {
				die("adding PVE storage for ceph pool '%s' failed: create storage failed: storage ID '%[1]s' already defined", name)
			}
			c.storages[name] = newStorage(name, "rbd", definition)
		})
	})
}

func destroyCephPool(c *call) any {
	if c.p.on("remove_storages") {
		c.need("/storage", "Datastore.Allocate")
	}
	name := c.p["name"]
	return c.fork("cephdestroypool", name, func(t *task) {
		t.work(func() {
			storages := c.rbdStorages(name)
			for _, st := range storages {
				if !c.p.on("force") && len(st.on(c.node)) > 0 {
					die("ceph pool '%s' still in use by storage '%s'", name, st.id)
				}
			}
			pool := c.ceph.pool(name)
			if delete(c.ceph.pools, name); pool.has("profile") {
				if c.ceph.rules = without(c.ceph.rules, pool["crush_rule"]); c.p["remove_ecprofile"] != "0" {
					c.ceph.profiles = without(c.ceph.profiles, pool["profile"])
				}
			}
			for _, st := range storages {
				if st.settings.has("monhost") {
					continue
				}
				if clear(st.on(c.node)); c.p.on("remove_storages") {
					c.dropStorage(st.id)
				}
			}
		})
	})
}
