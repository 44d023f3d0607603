package pvesim

import (
	"maps"
	"time"
)

// statusDaemon keeps what each node last reported about its guests. A report outlives its guest, so a reused id shows
// the old guest's name and state until the next round.
type statusDaemon struct {
	lastRound time.Time
	reports   map[int]statusReport
}

type statusReport struct {
	at     time.Time
	values object
}

const statusReportLifetime = 5 * time.Minute

func (s *Server) reportStatusIfDue() {
	lag := s.options.StatusLag
	if elapsed := s.now().Sub(s.status.lastRound); lag > 0 && elapsed >= lag {
		s.status.lastRound = s.status.lastRound.Add(elapsed.Truncate(lag))
		for _, g := range s.guests {
			s.reportStatus(g)
		}
	}
}

func (s *Server) reportStatus(g *guest) {
	if !s.findNode(g.node).online {
		return
	}
	status := s.guestStatus(g)
	values := object{"maxcpu": status["cpus"], "template": bit(g.conf.isTemplate())}
	if _, isLimit := status["cpus"].(string); isLimit {
		values["maxcpu"] = g.conf.values.number("cpulimit")
	}
	for _, key := range []string{"name", "status", "maxmem", "maxdisk", "uptime"} {
		values[key] = status[key]
	}
	for _, key := range []string{"cpu", "mem", "memhost", "disk", "diskread", "diskwrite", "netin", "netout"} {
		values[key] = 0
	}
	s.status.reports[g.id] = statusReport{s.now(), values}
}

func (s *Server) guestResource(g *guest) object {
	if s.options.StatusLag == 0 {
		s.reportStatus(g)
	}
	entry := object{"id": string(g.kind) + "/" + idText(g.id), "type": string(g.kind), "vmid": g.id, "node": g.node, "status": "unknown"}
	if report, ok := s.status.reports[g.id]; ok && s.now().Sub(report.at) < statusReportLifetime {
		maps.Copy(entry, report.values)
	}
	return entry
}

func (s *Server) storageResource(store *storage, n *node) object {
	entry := object{
		"id": "storage/" + n.name + "/" + store.id, "type": "storage", "storage": store.id, "node": n.name, "status": "unknown",
		"plugintype": store.plugin, "shared": bit(store.shared), "content": store.contentWords(),
	}
	if n.online {
		entry["status"], entry["maxdisk"], entry["disk"] = "available", storageCapacity, store.used(n.name)
	}
	return entry
}

func listResources(c *call) any {
	entries := []object{}
	wants := func(resourceType string) bool { return !c.p.has("type") || c.p["type"] == resourceType }
	for _, name := range sortedKeys(c.pools) {
		if wants("pool") && c.can("/pool/"+name, "Pool.Audit") {
			entries = append(entries, object{"id": "/pool/" + name, "type": "pool", "pool": name})
		}
	}
	if wants("vm") {
		entries = append(entries, c.guestResources()...)
	}
	for _, n := range c.nodes {
		if wants("node") {
			entry := c.nodeResource(n)
			entry["cgroup-mode"] = 2
			entries = append(entries, entry)
		}
		for _, id := range sortedKeys(c.storages) {
			if wants("storage") && c.storages[id].unusableOn(n.name) == "" && c.can("/storage/"+id, "Datastore.Audit") {
				entries = append(entries, c.storageResource(c.storages[id], n))
			}
		}
		switch {
		case !c.can("/sdn/zones/localnetwork", "SDN.Audit"):
		case c.version() < 9 && wants("sdn"):
			entries = append(entries, object{"id": "sdn/" + n.name + "/localnetwork", "type": "sdn", "sdn": "localnetwork", "node": n.name, "status": "ok"})
		case c.version() >= 9 && wants("network"):
			entries = append(entries, object{
				"id": "network/" + n.name + "/zone/localnetwork", "type": "network", "network": "localnetwork",
				"network-type": "zone", "node": n.name, "status": "ok",
			})
		}
	}
	return entries
}

func (c *call) guestResources() []object {
	var entries []object
	for _, id := range sortedKeys(c.guests) {
		if !c.can(guestPath(id), "VM.Audit") {
			continue
		}
		g := c.guests[id]
		entry := c.guestResource(g)
		setText(entry, "tags", g.conf.values["tags"])
		setText(entry, "lock", g.conf.values["lock"])
		setText(entry, "hastate", c.ha.states[g.serviceID()])
		if name := c.poolOf(id); name != "" && c.can("/pool/"+name, "Pool.Audit") {
			entry["pool"] = name
		}
		entries = append(entries, entry)
	}
	return entries
}
