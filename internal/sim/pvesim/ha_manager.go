package pvesim

import (
	"cmp"
	"strings"
	"time"
)

// roundsUntilRecovery is how long the HA manager waits for a silent node: with real rounds, three minutes.
const roundsUntilRecovery = 18

// haConfig is the HA configuration and the manager's view of it.
type haConfig struct {
	resources, groups, rules map[string]props
	states                   map[string]string    // by service id, as of the last round
	commands                 map[string]haCommand // by service id, for the next round
	roundIsDue               bool
}

// haCommand is a request to move a service to a node or, without one, to stop it.
type haCommand struct{ target string }

func newHAConfig() haConfig {
	return haConfig{resources: map[string]props{}, groups: map[string]props{}, rules: map[string]props{}, states: map[string]string{}, commands: map[string]haCommand{}}
}

// forget removes a resource and, with purge, takes it out of the rules. A rule goes with its last resource.
// Rules keep a guest that is no resource (delete_service_from_config).
func (h *haConfig) forget(service string, purge bool) {
	if h.resources[service] == nil {
		return
	}
	delete(h.resources, service)
	delete(h.states, service)
	for id, rule := range h.rules {
		if purge {
			rule["resources"] = strings.Join(without(splitList(rule["resources"]), service), ",")
		}
		if rule["resources"] == "" {
			delete(h.rules, id)
		}
	}
}

func (h *haConfig) manages(g *guest) bool {
	resource := h.resources[g.serviceID()]
	return resource != nil && resource["state"] != "ignored"
}

func (c *call) isHAManaged() bool {
	g := c.guests[c.vmid()]
	return g != nil && c.ha.manages(g)
}

func (s *Server) haStatus(g *guest) object {
	status := object{"managed": bit(s.ha.manages(g))}
	if s.ha.manages(g) {
		setText(status, "state", s.ha.states[g.serviceID()])
		setText(status, "group", s.ha.resources[g.serviceID()]["group"])
	}
	return status
}

// requestHAState is a task that only passes the wish on, and so ends before anything has happened to the guest.
func (c *call) requestHAState(taskKind, state string) string {
	service := c.guests[c.vmid()].serviceID()
	return c.fork(taskKind, idText(c.vmid()), func(t *task) {
		t.work(func() {
			if state == "stopped" {
				c.ha.commands[service] = haCommand{}
			} else if resource := c.ha.resources[service]; resource != nil {
				resource["state"] = state
			}
			c.scheduleHARound()
		})
	})
}

// requestHAMigration has the manager move a guest, unless a strict rule or restricted group keeps it from the node.
func (s *Server) requestHAMigration(g *guest, target string) {
	if priorities, strict := s.ha.placement(g); strict && !priorities.has(target) {
		if s.version() >= 9 {
			die("cannot migrate resource '%s' to node '%s': resource is not allowed on target node", g.serviceID(), target)
		}
		return
	}
	s.ha.commands[g.serviceID()] = haCommand{target}
	s.scheduleHARound()
}

// scheduleHARound makes the manager notice a change, which on average comes half way between two rounds.
func (s *Server) scheduleHARound() { s.haRoundAfter(s.options.StatusLag / 2) }

func (s *Server) haRoundAfter(delay time.Duration) {
	if !s.ha.roundIsDue {
		s.ha.roundIsDue = true
		s.afterAbout(delay, haRoundCalls, s.runHARound)
	}
}

func (s *Server) runHARound() {
	if s.ha.roundIsDue = false; s.noQuorum {
		return
	}
	commands := s.ha.commands
	s.ha.commands = map[string]haCommand{}
	for _, id := range sortedKeys(s.guests) {
		switch g := s.guests[id]; {
		case !s.ha.manages(g):
			delete(s.ha.states, g.serviceID())
		case s.findNode(g.node).online:
			command, filed := commands[g.serviceID()]
			s.ha.states[g.serviceID()] = s.nextHAState(g, command, filed)
		}
	}
}

// nextHAState takes a command only from a service at rest. Any change of state wipes it (change_service_state).
func (s *Server) nextHAState(g *guest, command haCommand, filed bool) string {
	resource, state := s.ha.resources[g.serviceID()], s.ha.states[g.serviceID()]
	started := cmp.Or(resource["state"], "started") == "started"
	target := g.node
	switch {
	case state == "migrate":
		// The node has reported the move. Only the next round may fail back.
		s.haRoundAfter(s.options.StatusLag)
		if !started {
			return "request_stop"
		}
	case filed && command.target != "" && (state == "stopped" || state == "started" && started):
		target = command.target
	case filed && state == "started" && started:
		resource["state"] = "stopped"
	case state != "error" && started && s.ha.failsBack(g):
		target = s.bestNode(g)
	}
	if from := g.node; target != from {
		if s.haMigrate(g, target); g.node != from || filed {
			s.haRoundAfter(s.options.StatusLag)
			return "migrate"
		}
	}
	return s.steer(g)
}

// steer brings a guest towards the state requested for it and returns the service's state.
func (s *Server) steer(g *guest) string {
	wanted := cmp.Or(s.ha.resources[g.serviceID()]["state"], "started")
	switch {
	case s.ha.states[g.serviceID()] == "error" && wanted != "disabled":
		return "error"
	case wanted == "started" && !g.running:
		if g.conf.isTemplate() || try(func() { g.conf.checkLock(); s.powerOn(g) }) != nil {
			return "error"
		}
	case wanted != "started" && g.running:
		s.powerOff(g)
		s.haRoundAfter(s.options.StatusLag)
		return "request_stop"
	case wanted != "started":
		return "stopped"
	}
	return wanted
}

// haMigrate moves a guest live, or a container by restarting it. If that fails the guest stays, and no caller is told.
func (s *Server) haMigrate(g *guest, target string) {
	if s.guests[g.id] != g || g.node == target || !s.findNode(target).online || len(localDevices(g)) > 0 {
		return
	}
	m := migration{Server: s, g: g, target: target, live: g.kind == qemu && g.running, withLocalDisks: true}
	if try(m.move) == nil && g.kind == lxc {
		s.powerOff(g)
	}
}

// placement gives the priority of each node that a guest's group or node affinity rule names.
func (h *haConfig) placement(g *guest) (priorities props, strict bool) {
	source := h.groups[h.resources[g.serviceID()]["group"]]
	for _, rule := range h.rules {
		if rule["type"] == "node-affinity" && !rule.on("disable") && oneOf(g.serviceID(), strings.ReplaceAll(rule["resources"], ",", " ")) {
			source = rule
		}
	}
	priorities = props{}
	for _, entry := range splitList(source["nodes"]) {
		name, priority, _ := strings.Cut(entry, ":")
		priorities[name] = cmp.Or(priority, "0")
	}
	return priorities, source.on("strict") || source.on("restricted")
}

func (h *haConfig) failsBack(g *guest) bool {
	resource := h.resources[g.serviceID()]
	return resource["failback"] != "0" && !h.groups[resource["group"]].on("nofailback")
}

// bestNode is the online node of the highest priority, the guest's own among equals. It is its own if none will do.
func (s *Server) bestNode(g *guest) string {
	priorities, strict := s.ha.placement(g)
	best, highest := g.node, -2
	for _, n := range s.nodes {
		priority := priorities.intOr(n.name, -1)
		if n.online && (priority >= 0 || !strict) && (priority > highest || priority == highest && n.name == g.node) {
			best, highest = n.name, priority
		}
	}
	return best
}

func (s *Server) recoverServices(failed *node) {
	for _, g := range s.guests {
		if g.node == failed.name && !failed.online && !s.noQuorum && s.ha.manages(g) && s.bestNode(g) != g.node {
			s.recoverGuest(g, s.bestNode(g))
		}
	}
}

func (s *Server) recoverGuest(g *guest, node string) {
	wasRunning := g.running
	g.node, g.running, g.paused = node, false, false
	if wasRunning {
		// A guest whose volumes stayed behind does not come up.
		_ = try(func() { s.powerOn(g) })
	}
}
