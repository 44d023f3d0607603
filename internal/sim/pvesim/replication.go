package pvesim

import (
	"maps"
	"strings"
)

const replicationLock = "file-replication_cfg"

var (
	replicationSettings = schema{
		"comment": text.upTo(4096), "disable": boolean, "rate": numberIn(1, unbounded), "remove_job": enum("local full"),
		"schedule": schedule, "source": nodeName, "target": nodeName.required(),
	}
	replicationKeys = sectionKind{required: "target", optional: "comment disable rate remove_job schedule source", fixed: "target"}
)

func replicationRoutes() []route {
	const at = " /cluster/replication"
	one := schema{"id": shaped(`[1-9][0-9]{2,8}-\d{1,9}`, "invalid replication job id '%s'").required()}
	write := func(change func(*call)) func(*call) any {
		return action(func(c *call) {
			if c.version() < 9 {
				c.need("/storage", "Datastore.Allocate")
			} else {
				c.need("/vms/"+replicatedGuest(c.p["id"]), "VM.Replicate")
			}
			c.underClusterLock(replicationLock, "", func() { change(c) })
		})
	}
	return []route{
		{at: "GET" + at, handle: func(c *call) any { return c.listReplicationJobs(c.describeReplicationJob) }},
		{at: "POST" + at, params: one.with(replicationSettings, schema{"type": enum("local").required()}), handle: write(createReplicationJob)},
		{at: "GET" + at + "/{id}", params: one, handle: func(c *call) any {
			answer := c.describeReplicationJob(c.namedReplicationJob())
			answer["digest"] = c.replicationJobs.digest()
			return answer
		}},
		{at: "PUT" + at + "/{id}", params: one.with(replicationSettings, revision).omit("target"), handle: write(updateReplicationJob)},
		{at: "DELETE" + at + "/{id}", params: one.with(each("force keep", boolean)), handle: write(deleteReplicationJob)},
		{at: "GET /nodes/{node}/replication", params: schema{"guest": guestID}, handle: func(c *call) any { return c.listReplicationJobs(c.replicationStatus) }},
		{at: "GET /nodes/{node}/replication/{id}/status", params: one, handle: func(c *call) any {
			status := c.replicationStatus(c.namedReplicationJob())
			if status == nil {
				die("no such replication job '%s'", c.p["id"])
			}
			return status
		}},
	}
}

func replicatedGuest(job string) string {
	id, _, _ := strings.Cut(job, "-")
	return id
}

func (c *call) namedReplicationJob() string {
	if c.replicationJobs[c.p["id"]] == nil {
		die("no such replication job '%s'", c.p["id"])
	}
	c.need("/vms/"+replicatedGuest(c.p["id"]), "VM.Audit")
	return c.p["id"]
}

func (s *Server) describeReplicationJob(id string) object {
	job := s.replicationJobs[id]
	guest, number, _ := strings.Cut(id, "-")
	answer := replicationSettings.object(job)
	answer["id"], answer["type"], answer["guest"], answer["jobnum"] = id, "local", integer.typed(guest), integer.typed(number)
	if job.has("rate") {
		answer["rate"] = job.number("rate")
	}
	return answer
}

// replicationStatus is that of a job that has never run, or nil if its guest is on another node.
func (c *call) replicationStatus(id string) object {
	g := c.serviceGuest(replicatedGuest(id))
	if g == nil || g.node != c.node || c.p.intOr("guest", g.id) != g.id {
		return nil
	}
	status := c.describeReplicationJob(id)
	maps.Copy(status, object{"vmtype": g.kind, "fail_count": 0, "last_sync": 0, "last_try": 0, "next_sync": untilNextRun.Seconds()})
	return status
}

func (c *call) listReplicationJobs(describe func(id string) object) []object {
	entries := []object{}
	for _, id := range sortedKeys(c.replicationJobs) {
		if entry := describe(id); entry != nil && c.can("/vms/"+replicatedGuest(id), "VM.Audit") {
			entries = append(entries, entry)
		}
	}
	return entries
}

func createReplicationJob(c *call) {
	id, job := c.p["id"], c.settings(replicationSettings)
	g := c.serviceGuest(replicatedGuest(id))
	switch {
	case g == nil:
		die("Guest '%s' does not exist.", replicatedGuest(id))
	case c.findNode(job["target"]) == nil:
		die("Target '%s' does not exist.", job["target"])
	case job.has("source") && job["source"] != g.node:
		die("Source '%s' does not match current node of guest '%d' (%s)", job["source"], g.id, g.node)
	case job["target"] == g.node:
		die("Source and target must not be identical")
	case !c.hasReplicableVolumes(g):
		die("No replicatable volumes found")
	case c.replicationJobs[id] != nil:
		die("replication job '%s' already exists", id)
	}
	for _, other := range c.replicationJobsOf(g) {
		if c.replicationJobs[other]["target"] == job["target"] {
			die("replication job for guest '%d' to target 'local/%s' already exists", g.id, job["target"])
		}
	}
	c.replicationJobs[id] = replicationSettings.reread(job.with(props{"source": g.node}))
}

// hasReplicableVolumes refuses a guest with a local disk that is neither on ZFS nor left out.
func (s *Server) hasReplicableVolumes(g *guest) (found bool) {
	for _, key := range g.kind.volumeKeys(g.conf.values) {
		id, options := g.kind.volumeOf(key, g.conf.values[key]), parseMount(g.conf.values[key])
		if !isVolumeID(id) || options["replicate"] == "0" || isCDROM(options) || s.storageOf(id).shared {
			continue
		}
		if !s.storageOf(id).isZFS() {
			die("missing replicate feature on volume '%s'", id)
		}
		found = true
	}
	return found
}

func (s *Server) replicationJobsOf(g *guest) (ids []string) {
	for _, id := range sortedKeys(s.replicationJobs) {
		if replicatedGuest(id) == idText(g.id) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (c *call) replicationJobToChange() props {
	if c.replicationJobs[c.p["id"]] == nil {
		die("no such job '%s'", c.p["id"])
	}
	return c.replicationJobs[c.p["id"]]
}

func updateReplicationJob(c *call) {
	checkDigest(c.p["digest"], c.replicationJobs.digest())
	// Where a key is both set and deleted, the deletion wins.
	settings := c.settings(replicationSettings).without(c.p["delete"])
	c.replicationJobs[c.p["id"]] = replicationSettings.reread(replicationKeys.changed(c.replicationJobToChange(), settings, c.p["delete"]))
}

// roundsUntilReplication is the mean wait for the scheduler, which looks for due jobs once a minute.
const roundsUntilReplication = 3

// deleteReplicationJob without force only marks the job. The scheduler's next run removes it.
func deleteReplicationJob(c *call) {
	switch {
	case c.p.on("force") && c.p.on("keep"):
		dieParam("keep", "conflicts with parameter 'force'")
	case c.p.on("force"):
		delete(c.replicationJobs, c.p["id"])
	case c.p.on("keep"):
		c.replicationJobToChange()["remove_job"] = "local"
	default:
		c.replicationJobToChange()["remove_job"] = "full"
	}
	id := c.p["id"]
	c.after(roundsUntilReplication*c.options.StatusLag, func() {
		if c.replicationJobs[id].has("remove_job") {
			delete(c.replicationJobs, id)
		}
	})
}
