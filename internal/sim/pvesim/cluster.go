package pvesim

import (
	"fmt"
	"slices"
	"time"
)

const (
	clusterName = "lab"
	hostCores   = 16
	hostMemory  = 64 * gib
	hostDisk    = 256 * gib

	statusConnectionFailed = 595
)

type node struct {
	nodeSettings
	nodeNetwork
	nodeProxy
	apt        *aptSources // nil until it is first used
	name       string
	online     bool
	booted     time.Time
	sshAddress string
	workers    workers
	zpools     []*zpool
	files      map[string]nodeFile // written over SFTP, and neither a volume nor a config
}

func newNodes(names []string) ([]*node, error) {
	if len(names) == 0 {
		names = []string{"px01", "px02"}
	}
	var nodes []*node
	for i, name := range names {
		if nodeName.verify(name) != nil {
			return nil, fmt.Errorf("%q is not a node name: use letters, digits and inner hyphens", name)
		}
		if slices.Contains(names[:i], name) {
			return nil, fmt.Errorf("the node %q is named twice", name)
		}
		nodes = append(nodes, &node{
			nodeSettings: newNodeSettings(names), nodeNetwork: nodeNetwork{applied: startingInterfaces(nodeAddress(i))},
			name: name, online: true, booted: time.Now().Add(-time.Hour), files: map[string]nodeFile{},
		})
	}
	return nodes, nil
}

func (s *Server) findNode(name string) *node {
	for _, n := range s.nodes {
		if n.name == name {
			return n
		}
	}
	return nil
}

// entryNode is the node that clients talk to: the first that is up.
func (s *Server) entryNode() *node {
	for _, n := range s.nodes {
		if n.online {
			return n
		}
	}
	return s.nodes[0]
}

// reach passes a call on to a node.
func (s *Server) reach(name string) string {
	n := s.findNode(name)
	if n == nil {
		die("hostname lookup '%[1]s' failed - failed to get address info for: %[1]s: Name or service not known", name)
	}
	if !n.online {
		panic(proxyError(statusConnectionFailed, "Connection refused"))
	}
	return name
}

func (s *Server) checkNodeExists(name string) {
	if s.findNode(name) == nil {
		die("no such cluster node '%s'", name)
	}
}

func (s *Server) checkQuorum() {
	if s.noQuorum {
		die("cluster not ready - no quorum?")
	}
}

func clusterRoutes() []route {
	return []route{
		{at: "GET /version", handle: readVersion},
		{at: "GET /nodes", handle: listNodes},
		{at: "GET /nodes/{node}/version", handle: readVersion},
		{at: "GET /nodes/{node}/status", guard: perm("/nodes/{node}", "Sys.Audit"), handle: readNodeStatus},
		{at: "GET /cluster/status", guard: perm("/", "Sys.Audit"), handle: readClusterStatus},
		{at: "GET /cluster/resources", params: schema{"type": enum("vm storage node sdn")}, handle: listResources},
		{at: "GET /cluster/nextid", params: schema{"vmid": guestID}, handle: nextID},
	}
}

func (c *call) nodeResource(n *node) object {
	entry := object{"id": "node/" + n.name, "node": n.name, "type": "node", "level": "", "status": "offline"}
	if n.online {
		entry["status"] = "online"
	}
	if c.can("/nodes/"+n.name, "Sys.Audit") {
		entry["maxcpu"], entry["maxmem"], entry["maxdisk"] = hostCores, hostMemory, hostDisk
		if n.online {
			entry["cpu"], entry["mem"], entry["disk"], entry["uptime"] = 0.01, gib, 4*gib, c.secondsSince(n.booted)
		}
	}
	return entry
}

func (s *Server) secondsSince(then time.Time) int { return int(s.now().Sub(then).Seconds()) }

func listNodes(c *call) any {
	var entries []object
	for _, n := range c.nodes {
		entry := c.nodeResource(n)
		entry["ssl_fingerprint"] = c.nodeFingerprint(n)
		entries = append(entries, entry)
	}
	return entries
}

func readNodeStatus(c *call) any {
	const kernel, build = "6.17.2-1-pve", "#1 SMP PREEMPT_DYNAMIC"
	return object{
		"cpu": 0.01, "idle": 0, "wait": 0, "loadavg": []string{"0.00", "0.00", "0.00"}, "uptime": c.secondsSince(c.here().booted),
		"cpuinfo": object{
			"cpus": hostCores, "cores": hostCores, "sockets": 1, "model": "Simulated CPU", "vendor": "Simulated", "family": "1",
			"mhz": "2000.000", "flags": "fpu lm", "hvm": "1", "user_hz": 100,
		},
		"current-kernel": props{"sysname": "Linux", "release": kernel, "version": build, "machine": "x86_64"},
		"kversion":       "Linux " + kernel + " " + build, "boot-info": props{"mode": "legacy-bios"}, "ksm": object{"shared": 0},
		"memory":     object{"total": hostMemory, "used": gib, "free": hostMemory - gib, "available": hostMemory - gib},
		"swap":       object{"total": 0, "used": 0, "free": 0},
		"rootfs":     object{"total": hostDisk, "used": 4 * gib, "free": hostDisk - 4*gib, "avail": hostDisk - 4*gib},
		"pveversion": "pve-manager/" + c.release.Version + "/" + c.release.RepoID,
	}
}

func readClusterStatus(c *call) any {
	entries := []object{{"id": "cluster", "type": "cluster", "name": clusterName, "nodes": len(c.nodes), "quorate": bit(!c.noQuorum), "version": 1}}
	for i, n := range c.nodes {
		entries = append(entries, object{
			"id": "node/" + n.name, "type": "node", "name": n.name, "nodeid": i + 1, "level": "",
			"ip": nodeAddress(i), "local": bit(n == c.entryNode()), "online": bit(n.online),
		})
	}
	return entries
}

func nextID(c *call) any {
	if c.p.has("vmid") {
		if c.guests[c.vmid()] != nil {
			dieParam("vmid", "VM %d already exists", c.vmid())
		}
		return c.p["vmid"]
	}
	bounds := c.datacenterOption("next-id")
	lower, upper := bounds.intOr("lower", 100), bounds.intOr("upper", 1000000)
	for id := lower; id < upper; id++ {
		if c.guests[id] == nil {
			return idText(id)
		}
	}
	die("unable to get any free VMID in range [%d, %d]", lower, upper)
	return nil
}
