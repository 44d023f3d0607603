package onesim

import (
	"slices"
	"strconv"
	"strings"
)

// enqueue makes a VM pending. The scheduler looks at it a step later.
func (c *cloud) enqueue(v *vm) {
	c.enter(v, statePending)
	c.clock.later(func() { c.place(v) })
}

// retryPlacement gives the VMs that found no host another chance.
func (c *cloud) retryPlacement() {
	for _, id := range c.unplaced.sorted() {
		c.clock.later(func() { c.place(c.vms.items[id]) })
	}
	clear(c.unplaced)
}

func (c *cloud) place(v *vm) {
	if v.state != statePending {
		return
	}
	h, d, err := c.choose(v)
	if err == nil {
		if refusal := c.checkFirmware(v, h); refusal != nil {
			c.leavePending(v, refusal)
			return
		}
		err = c.deploy(v, h, d, true)
	}
	if err != nil {
		v.attrs.set("SCHED_MESSAGE", stamped("Cannot dispatch VM: "+err.Error()))
		c.unplaced[v.id] = true
	}
}

// leavePending notes that the daemon has refused the scheduler's choice. Before 7.0 the reason is lost.
func (c *cloud) leavePending(v *vm, refusal error) {
	c.unplaced[v.id] = true
	if c.release < release70 {
		v.attrs.set("SCHED_MESSAGE", stamped("Cannot dispatch VM to any Host. Possible reasons: "+
			"Not enough capacity in Host or System DS, dispatch limit reached, or limit of free leases reached."))
		return
	}
	delete(v.attrs, "SCHED_MESSAGE")
	v.attrs.set("ERROR", stamped("[deploy] "+refusal.Error()))
}

func (c *cloud) reschedule(v *vm) {
	v.resched = true
	c.clock.later(func() {
		if !v.resched || !v.in(stateRunning, statePoweroff) || v.migrating() {
			return
		}
		if h, d, err := c.choose(v); err == nil {
			v.resched = false
			c.migrate(v, placementOn(h, d, true), actionMigrate, actor{})
		}
	})
}

// choose takes the host with the fewest VMs, and the highest id among equals.
func (c *cloud) choose(v *vm) (*host, *datastore, error) {
	hosts, clusters := c.hosts.all(), c.clustersFor(v)
	fits := func(d *datastore) bool {
		return satisfies(v.attrs.get("SCHED_DS_REQUIREMENTS"), d.facts(vector{"DS_MAD": d.storage, "TM_MAD": d.transfer}))
	}
	for _, filter := range []struct {
		keep   func(*host) bool
		reason string
	}{
		{func(h *host) bool { return h.state == hostMonitored && h != v.host }, "No hosts enabled to run VMs"},
		{func(h *host) bool { return h.checkRoom(c, capacity{}, v.capacity()) == nil }, "No host with enough capacity to deploy the VM"},
		{func(h *host) bool {
			return (clusters == nil || clusters[h.clusterID()]) && c.suitsRole(v, h) &&
				satisfies(v.attrs.get("SCHED_REQUIREMENTS"), c.hostFacts(h))
		}, "No host meets SCHED_REQUIREMENTS"},
		{func(h *host) bool { return c.systemDatastore(h, fits) != nil }, "No system datastore meets SCHED_DS_REQUIREMENTS"},
	} {
		if hosts = slices.DeleteFunc(hosts, func(h *host) bool { return !filter.keep(h) }); len(hosts) == 0 {
			return nil, nil, refused("%s", filter.reason)
		}
	}
	slices.Reverse(hosts)
	best := slices.MinFunc(hosts, func(a, b *host) int { return len(a.vms) - len(b.vms) })
	if id, chosen := c.choices.Hosts[v.id]; chosen && slices.Contains(hosts, c.hosts.items[id]) {
		best = c.hosts.items[id]
	}
	return best, c.systemDatastore(best, fits), nil
}

func (c *cloud) systemDatastore(h *host, fits func(*datastore) bool) *datastore {
	for _, d := range c.datastores.all() {
		if d.role == systemDatastore && !d.disabled && d.clusters[h.clusterID()] && fits(d) {
			return d
		}
	}
	return nil
}

// suitsRole applies a role's host lists and its policy. Rules between roles are not applied.
func (c *cloud) suitsRole(v *vm, h *host) bool {
	member, ok := c.roleOf(v)
	if !ok {
		return true
	}
	if allowed := parseIDs(member.attrs["HOST_AFFINED"]); len(allowed) > 0 && !allowed[h.id] || parseIDs(member.attrs["HOST_ANTI_AFFINED"])[h.id] {
		return false
	}
	policy := strings.ToUpper(member.attrs["POLICY"])
	if policy != "AFFINED" && policy != "ANTI_AFFINED" {
		return true
	}
	for id := range member.vms {
		if peer, ok := c.vms.items[id]; ok && peer != v && peer.host != nil {
			if policy == "AFFINED" {
				return peer.host == h
			}
			if peer.host == h {
				return false
			}
		}
	}
	return true
}

// facts is what a requirement can ask of an object.
func (o *object) facts(extra vector) func(string) string {
	return func(name string) string {
		switch name {
		case "ID":
			return strconv.Itoa(o.id)
		case "NAME":
			return o.name
		case "CLUSTERS/ID":
			return o.clusters.String()
		}
		if value := o.attrs.get(name); value != "" {
			return value
		}
		return extra[name]
	}
}

func (c *cloud) hostFacts(h *host) func(string) string {
	k, limit := c.clusters.items[h.clusterID()], h.limit(c)
	extra := vector{"CLUSTER": k.name}
	for name := range k.attrs {
		extra[name] = k.attrs.get(name)
	}
	for name, value := range map[string]int{
		"CLUSTER_ID": k.id, "RUNNING_VMS": len(h.vms), "MAX_CPU": limit.cpu, "MAX_MEM": limit.memory,
		"FREE_CPU": limit.cpu - h.used.cpu, "FREE_MEM": limit.memory - h.used.memory,
	} {
		extra.setInt(name, value)
	}
	return h.facts(extra)
}

// connectAutomaticNICs gives each the suitable network with the fewest leases.
func (c *cloud) connectAutomaticNICs(v *vm, h *host) error {
	for _, nic := range v.conf.vectors("NIC") {
		if !isAutomatic(nic) || nic["NETWORK_ID"] != "" {
			continue
		}
		networks := c.networks.all()
		slices.SortStableFunc(networks, func(a, b *network) int { return a.usedLeases() - b.usedLeases() })
		if !slices.ContainsFunc(networks, func(n *network) bool {
			return n.clusters[h.clusterID()] && satisfies(nic["SCHED_REQUIREMENTS"], n.facts(nil)) && connect(v, nic, n) == nil
		}) {
			return refused("No network meets the requirements of NIC %s", nic["NIC_ID"])
		}
		c.syncSecurityGroups(v)
	}
	return nil
}

const firstVNCPort, vncPortCount = 5900, 65536 - 5900

// assignPort reports whether the VM's graphics needed a port.
func (c *cloud) assignPort(v *vm) bool {
	graphics := v.conf.vector("GRAPHICS")
	if graphics == nil {
		return false
	}
	needed := graphics["PORT"] == ""
	for i := 0; i < vncPortCount && graphics["PORT"] == ""; i++ {
		if port := firstVNCPort + (v.id+i)%vncPortCount; !c.vncPorts[port] {
			graphics.setInt("PORT", port)
		}
	}
	c.vncPorts[graphics.int("PORT")] = true
	return needed
}

func (c *cloud) releasePort(v *vm) {
	delete(c.vncPorts, v.conf.vector("GRAPHICS").int("PORT"))
	delete(v.conf.vector("GRAPHICS"), "PORT")
}
