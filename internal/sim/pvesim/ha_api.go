package pvesim

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

var (
	haReader = perm("/", "Sys.Audit")
	haWriter = perm("/", "Sys.Console")

	serviceID = shaped(`((vm|ct):)?\d+`, "value does not look like a valid ha resource")
	haNodes   = shaped(dnsLabelPattern+`(:\d+)?`, "unable to parse HA node entry '%s'").list()
	haComment = text.upTo(4096)

	haResourceSettings = schema{
		"comment": haComment, "group": configID, "max_relocate": natural, "max_restart": natural, "failback": boolean.only(9),
		"state": enum("started stopped enabled disabled ignored"),
	}
	haGroupSettings = schema{"comment": haComment, "nodes": haNodes, "nofailback": boolean, "restricted": boolean}
	haRuleSettings  = schema{
		"comment": haComment, "nodes": haNodes, "strict": boolean, "disable": boolean, "affinity": enum("positive negative"),
		"resources": shaped(`(vm|ct):\d+`, "value does not look like a valid ha resource").list(),
		"type":      enum("node-affinity resource-affinity").required(),
	}
)

func haRoutes() []route {
	one, resourceType := schema{"sid": serviceID.required()}, schema{"type": enum("ct vm")}
	move := one.with(schema{"node": nodeName.required()})
	return []route{
		{at: "GET /cluster/ha/resources", params: resourceType, guard: haReader, handle: listHAResources},
		{at: "POST /cluster/ha/resources", params: one.with(resourceType, haResourceSettings), guard: haWriter, handle: action(createHAResource)},
		{at: "GET /cluster/ha/resources/{sid}", params: one, guard: haReader,
			handle: func(c *call) any { return c.describeHAResource(c.namedService("no such resource '%s'")) }},
		{at: "PUT /cluster/ha/resources/{sid}", params: one.with(haResourceSettings, revision), guard: haWriter, handle: action(updateHAResource)},
		{at: "DELETE /cluster/ha/resources/{sid}", params: one.with(schema{"purge": boolean.only(9)}), guard: haWriter, handle: action(deleteHAResource)},
		{at: "POST /cluster/ha/resources/{sid}/migrate", params: move, guard: haWriter, handle: migrateHAResource},
		{at: "GET /cluster/ha/status/current", guard: haReader, handle: readHAStatus},
	}
}

func fileDigest(sections map[string]props) string { return sha1Hex(fmt.Sprintf("%q", sections)) }

// revised is a section after the call's settings and deletions. The section is nil for a new one.
func (c *call) revised(section props, declared schema) props {
	section = section.clone()
	for key, value := range c.p {
		if _, ok := declared[key]; !ok {
			continue
		}
		if strings.ContainsAny(value, "\n\r") {
			die("property contains a line feed")
		}
		if section[key] = strings.TrimSpace(value); section[key] == "" {
			delete(section, key)
		}
	}
	for _, key := range splitList(c.p["delete"]) {
		if !declared.knows(key, c.version()) {
			die("no such option '%s'", key)
		}
		delete(section, key)
	}
	return section
}

func (s *Server) serviceGuest(service string) *guest {
	id, _ := strconv.Atoi(service[strings.Index(service, ":")+1:])
	return s.guests[id]
}

// service is the call's sid with its type, which a bare number takes from the guest.
func (c *call) service() string {
	sid := c.p["sid"]
	if strings.Contains(sid, ":") {
		return sid
	}
	g := c.serviceGuest(sid)
	if g == nil {
		die("unable to detect SID from VMID - VM/CT %s does not exist", sid)
	}
	return g.serviceID()
}

func (c *call) namedService(missing string) string {
	if c.ha.resources[c.service()] == nil {
		die(missing, c.service())
	}
	return c.service()
}

func (s *Server) describeHAResource(service string) object {
	answer := haResourceSettings.object(s.ha.resources[service])
	answer["sid"], answer["type"], answer["digest"] = service, service[:2], fileDigest(s.ha.resources)
	return answer
}

func listHAResources(c *call) any {
	entries := []object{}
	for _, service := range sortedKeys(c.ha.resources) {
		if strings.HasPrefix(service, c.p["type"]) {
			entries = append(entries, c.describeHAResource(service))
		}
	}
	return entries
}

func (c *call) revisedHAResource(service string) props {
	if c.p.has("group") && c.version() >= 9 {
		die("invalid parameter 'group': ha groups have been migrated to rules")
	}
	resource := c.revised(c.ha.resources[service], haResourceSettings)
	if resource["state"] == "enabled" {
		resource["state"] = "started"
	}
	return resource
}

func createHAResource(c *call) {
	service := c.service()
	switch g := c.serviceGuest(service); {
	case g == nil:
		die("resource '%s' does not exist in cluster", service)
	case g.serviceID() != service:
		die("resource '%s' - guest with ID %d is not a %s", service, g.id, g.kind.pick("container", "VM"))
	case c.p.has("type") && c.p["type"] != service[:2]:
		die("types does not match")
	}
	resource := c.revisedHAResource(service)
	c.underClusterLock(haConfigLock, "create resource failed", func() {
		if c.ha.resources[service] != nil {
			die("resource ID '%s' already defined", service)
		}
		c.ha.resources[service] = resource
		c.scheduleHARound()
	})
}

func updateHAResource(c *call) {
	c.underClusterLock(haConfigLock, "update resource failed", func() {
		checkDigest(c.p["digest"], fileDigest(c.ha.resources))
		service := c.namedService("no such resource '%s'")
		c.ha.resources[service] = c.revisedHAResource(service)
		c.scheduleHARound()
	})
}

func deleteHAResource(c *call) {
	service := c.namedService("cannot delete service '%s', not HA managed!")
	c.underClusterLock(haConfigLock, "delete resource failed", func() { c.ha.forget(service, c.p["purge"] != "0") })
}

func migrateHAResource(c *call) any {
	service := c.namedService("resource '%s' is not HA managed")
	c.checkNodeExists(c.p["node"])
	c.requestHAMigration(c.serviceGuest(service), c.p["node"])
	if c.version() < 9 {
		return nil
	}
	return object{"sid": service, "requested-node": c.p["node"]}
}

func readHAStatus(c *call) any {
	entries := []object{{"id": "quorum", "type": "quorum", "node": c.entryNode().name, "quorate": bit(!c.noQuorum), "status": "OK"}}
	if c.noQuorum {
		entries[0]["status"] = "No quorum on node '" + c.entryNode().name + "'!"
	}
	for _, service := range sortedKeys(c.ha.states) {
		node, state := c.serviceGuest(service).node, c.ha.states[service]
		entry := object{
			"id": "service:" + service, "type": "service", "sid": service, "node": node, "state": state, "crm_state": state,
			"status": fmt.Sprintf("%s (%s, %s)", service, node, state), "request_state": "started",
		}
		setText(entry, "request_state", c.ha.resources[service]["state"])
		entries = append(entries, entry)
	}
	return entries
}

// placementFile is the groups of release 8 or the rules of release 9, which are kept and edited alike.
type placementFile struct {
	idKey    string // group or rule
	settings schema
}

var (
	haGroups = placementFile{"group", haGroupSettings}
	haRules  = placementFile{"rule", haRuleSettings}
)

func haRuleRoutes() []route {
	return slices.Concat(
		haGroups.routes(8, nil, schema{"nodes": haNodes.required(), "type": enum("group")}),
		haRules.routes(9, schema{"type": enum("node-affinity resource-affinity"), "resource": text}, schema{"resources": haRuleSettings["resources"].required()}),
	)
}

func (f placementFile) routes(since int, filters, onCreate schema) []route {
	all, one := " /cluster/ha/"+f.idKey+"s", schema{f.idKey: configID.required()}
	item := all + "/{" + f.idKey + "}"
	return []route{
		{at: "GET" + all, since: since, params: filters, guard: haReader, handle: f.list},
		{at: "POST" + all, since: since, params: one.with(f.settings, onCreate), guard: haWriter, handle: action(f.create)},
		{at: "GET" + item, since: since, params: one, guard: haReader, handle: func(c *call) any { return f.describe(f.named(c, "read"), c.p[f.idKey]) }},
		{at: "PUT" + item, since: since, params: one.with(f.settings, revision), guard: haWriter, handle: action(f.update)},
		{at: "DELETE" + item, since: since, params: one, guard: haWriter, handle: action(f.remove)},
	}
}

func (f placementFile) sections(c *call, verb string) map[string]props {
	if f.idKey == "rule" {
		return c.ha.rules
	}
	if c.version() >= 9 {
		die("cannot %s %s: ha groups have been migrated to rules", verb, map[bool]string{true: "groups", false: "group"}[verb == "index"])
	}
	return c.ha.groups
}

// named returns the file once it is sure to hold the call's section.
func (f placementFile) named(c *call, verb string) map[string]props {
	sections := f.sections(c, verb)
	if sections[c.p[f.idKey]] == nil {
		die("no such ha %s '%s'", f.idKey, c.p[f.idKey])
	}
	return sections
}

func (f placementFile) describe(sections map[string]props, id string) object {
	answer := f.settings.with(schema{"order": integer}).object(sections[id])
	answer[f.idKey], answer["digest"] = id, fileDigest(sections)
	return answer
}

func (f placementFile) list(c *call) any {
	entries, sections := []object{}, f.sections(c, "index")
	for _, id := range sortedKeys(sections) {
		if (!c.p.has("type") || c.p["type"] == sections[id]["type"]) &&
			(!c.p.has("resource") || slices.Contains(splitList(sections[id]["resources"]), c.p["resource"])) {
			entries = append(entries, f.describe(sections, id))
		}
	}
	return entries
}

func (f placementFile) create(c *call) {
	sections := f.sections(c, "create")
	c.underClusterLock(haConfigLock, "create ha "+f.idKey+" failed", func() {
		if sections[c.p[f.idKey]] != nil {
			die("ha %s ID '%s' already defined", f.idKey, c.p[f.idKey])
		}
		fresh := props{"type": "group"}
		if f.idKey == "rule" {
			last := 0
			for rule := range maps.Values(sections) {
				last = max(last, rule.int("order"))
			}
			fresh = props{"order": strconv.Itoa(last + 1)}
		}
		f.store(c, sections, fresh)
	})
}

func (f placementFile) update(c *call) {
	sections := f.named(c, "update")
	c.underClusterLock(haConfigLock, "update ha "+f.idKey+" failed", func() {
		checkDigest(c.p["digest"], fileDigest(sections))
		f.store(c, sections, sections[c.p[f.idKey]])
	})
}

func (f placementFile) store(c *call, sections map[string]props, old props) {
	section := c.revised(old, f.settings)
	required := "nodes"
	if section["type"] == "resource-affinity" {
		required = "affinity"
	}
	if !section.has(required) {
		die("missing value for required option '%s'", required)
	}
	for _, service := range splitList(c.p["resources"]) {
		if c.ha.resources[service] == nil {
			die("cannot use unmanaged resource(s) %s.", service)
		}
	}
	for key, list := range section.pick("nodes resources") {
		items := splitList(list)
		for i := range items {
			if key == "nodes" && f.idKey == "rule" {
				items[i] = strings.TrimSuffix(items[i], ":0")
			}
		}
		section[key] = strings.Join(sortedSet(items), ",")
	}
	if f.idKey == "rule" {
		c.checkFeasible(c.p["rule"], section)
	}
	sections[c.p[f.idKey]] = section
	c.scheduleHARound()
}

// checkFeasible has the checks of HA::Rules::NodeAffinity, and those of ResourceAffinity that concern one rule.
func (c *call) checkFeasible(id string, rule props) {
	refuse := func(reason string) {
		panic(&apiError{status: http.StatusBadRequest, message: "Rule '" + id + "' is invalid.\n", params: props{"resources": reason}})
	}
	switch services := splitList(rule["resources"]); {
	case rule.on("disable"):
	case rule["type"] == "node-affinity":
		for otherID, other := range c.ha.rules {
			for _, service := range splitList(other["resources"]) {
				if otherID != id && other["type"] == "node-affinity" && !other.on("disable") && slices.Contains(services, service) {
					refuse("resource '" + service + "' is already used in another node affinity rule")
				}
			}
		}
	case len(services) < 2:
		refuse("rule is ineffective as there are less than two resources")
	case rule["affinity"] == "negative" && len(services) > len(c.nodes):
		refuse("rule defines more resources than available nodes")
	}
}

func (f placementFile) remove(c *call) {
	sections, id := f.named(c, "delete"), c.p[f.idKey]
	c.underClusterLock(haConfigLock, "delete ha "+f.idKey+" failed", func() {
		for _, service := range sortedKeys(c.ha.resources) {
			if c.ha.resources[service][f.idKey] == id {
				die("ha group is used by service '%s'", service)
			}
		}
		delete(sections, id)
	})
}
