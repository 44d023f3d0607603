package pvesim

import (
	"crypto/rand"
	"maps"
	"slices"
	"strings"
)

const sdnLock = "domain-sdn"

// sdnConfig holds the files of zones, vnets, subnets, controllers and fabrics, as edited and as last applied.
type sdnConfig struct {
	edited, running sdnFiles
	lockToken       string
}

type sdnFiles map[string]sectionFile // by the name of the kind

func (f sdnFiles) clone() sdnFiles {
	copied := sdnFiles{}
	for name := range strings.FieldsSeq("zone vnet subnet controller " + fabricFile + " " + fabricNodeFile) {
		copied[name] = f[name].clone()
	}
	return copied
}

// sdnKind is one kind of SDN object. Its name is also the key of its id.
type sdnKind struct {
	name, path string
	id         field
	settings   schema
	types      map[string]sectionKind
	missing    string // the error for an id that is not there

	aclPath     func(c *call, id string, section props) string
	check       func(c *call, id string, section, old props) // old is nil on create; it may fill in section
	checkUnused func(c *call, id string)
}

var (
	lockToken = schema{"lock-token": text.only(9)}
	sdnViews  = each("pending running", boolean)
)

func sdnRoutes() []route {
	admin, finishing := perm("/sdn", "SDN.Allocate"), lockToken.with(schema{"release-lock": boolean.only(9)})
	return slices.Concat(sdnZones.routes(), sdnVNets.routes(), sdnControllers.routes(), subnetRoutes(), []route{
		{at: "GET /cluster/sdn/ipams", params: schema{"type": enum("netbox phpipam pve")}, handle: listIPAMs},
		{at: "PUT /cluster/sdn", params: finishing, guard: admin, handle: applySDN},
		{at: "POST /cluster/sdn/rollback", since: 9, params: finishing, guard: admin, handle: action(func(c *call) {
			c.finishSDN("could not rollback SDN configuration", func() { c.sdn.edited = c.sdn.running.clone() })
		})},
		{at: "POST /cluster/sdn/lock", since: 9, params: schema{"allow-pending": boolean}, guard: admin, handle: lockSDN},
		{at: "DELETE /cluster/sdn/lock", since: 9, params: lockToken.with(schema{"force": boolean}), guard: admin, handle: action(func(c *call) {
			if !c.p.on("force") {
				c.underSDNLock("could not release lock", func() {})
			}
			c.sdn.lockToken = ""
		})},
	})
}

func listIPAMs(c *call) any {
	if c.p.has("type") && c.p["type"] != "pve" {
		return []props{}
	}
	return []props{{"ipam": "pve", "type": "pve", "digest": sha1Hex("")}}
}

func (c *call) underSDNLock(prefix string, change func()) {
	c.underFlatLock(sdnLock, prefix, func() {
		if c.sdn.lockToken != "" && c.p["lock-token"] != c.sdn.lockToken {
			die("invalid lock token provided! at /usr/share/perl5/PVE/Network/SDN.pm line 291.")
		}
		change()
	})
}

func lockSDN(c *call) any {
	c.underSDNLock("could not acquire lock for SDN config", func() {
		if !c.p.on("allow-pending") && !maps.EqualFunc(c.sdn.edited, c.sdn.running, func(a, b sectionFile) bool { return a.digest() == b.digest() }) {
			die("configuration has pending changes at /usr/share/perl5/PVE/API2/Network/SDN.pm line 150.")
		}
		c.sdn.lockToken = rand.Text()
	})
	return c.sdn.lockToken
}

func (c *call) finishSDN(prefix string, change func()) {
	c.underSDNLock(prefix, func() {
		// The schema's default of 1 for release-lock is never filled in.
		if change(); c.p.on("release-lock") {
			c.sdn.lockToken = ""
		}
	})
}

// applySDN reloads every node, which applies its staged interfaces too. The task succeeds whatever becomes of that.
func applySDN(c *call) any {
	c.finishSDN("could not commit SDN config", func() { c.sdn.running = c.sdn.edited.clone() })
	return c.fork("reloadnetworkall", "", func(t *task) {
		t.work(func() { c.reloadInTurn(t, c.nodes) })
	})
}

// reloadInTurn waits for each node's reload, as the pvesh does that the server runs for it.
func (c *call) reloadInTurn(t *task, nodes []*node) {
	if len(nodes) == 0 {
		return
	}
	t.print("%s: reloading network config", nodes[0].name)
	if !nodes[0].online {
		t.print("%d Connection refused", statusConnectionFailed)
		c.reloadInTurn(t, nodes[1:])
		return
	}
	reload := c.taskByUPID[(&call{Server: c.Server, user: rootUser, node: nodes[0].name}).reloadNetwork()]
	t.await(reload, func() {
		if reload.failed() {
			t.print("%s", reload.exit)
		}
		c.reloadInTurn(t, nodes[1:])
	})
}

// zoneOn is the applied zone of an applied vnet, if the node is in it.
func (sdn sdnConfig) zoneOn(node, vnet string) props {
	zone := sdn.running["zone"][sdn.running["vnet"][vnet]["zone"]]
	if zone.has("nodes") && !slices.Contains(splitList(zone["nodes"]), node) {
		return nil
	}
	return zone
}

func (c *call) localVNets() (entries []object) {
	for _, id := range sortedKeys(c.sdn.running["vnet"]) {
		vnet := c.sdn.running["vnet"][id]
		if zone := c.sdn.zoneOn(c.node, id); zone != nil && c.can(sdnVNets.aclPath(c, id, vnet), "SDN.Audit", "SDN.Use") {
			entry := object{"iface": id, "type": "vnet", "active": "1", "ipam": bit(zone.has("ipam")), "vlanaware": vnet.int("vlanaware"), "comments": nil}
			setText(entry, "comments", vnet["alias"])
			entries = append(entries, entry)
		}
	}
	return entries
}

func (k sdnKind) routes() []route {
	one, types := schema{k.name: k.id.required()}, enum(strings.Join(sortedKeys(k.types), " "))
	create, filters := one.with(k.settings, lockToken, schema{"type": types.required()}), sdnViews.with(schema{"type": types})
	if k.name == "vnet" {
		create, filters = create.with(schema{"type": types, "zone": text.required()}), sdnViews
	}
	item := k.path + "/{" + k.name + "}"
	return []route{
		{at: "GET" + k.path, params: filters, handle: func(c *call) any {
			return k.list(c, func(section props) bool { return !c.p.has("type") || section["type"] == c.p["type"] })
		}},
		{at: "POST" + k.path, params: create, handle: action(func(c *call) { k.create(c, c.p[k.name]) })},
		{at: "GET" + item, params: one.with(sdnViews), handle: func(c *call) any { return k.read(c) }},
		{at: "PUT" + item, params: one.with(k.settings, lockToken, revision), handle: action(k.update)},
		{at: "DELETE" + item, params: one.with(lockToken), handle: action(k.remove)},
	}
}

// view is the file that the call asks for. The pending one has every object that is applied or edited.
func (k sdnKind) view(c *call) sectionFile {
	switch {
	case c.p.on("pending"):
		both := c.sdn.edited[k.name].clone()
		maps.Copy(both, c.sdn.running[k.name])
		return both
	case c.p.on("running"):
		return c.sdn.running[k.name]
	}
	return c.sdn.edited[k.name]
}

func (k sdnKind) describe(c *call, id string, section props, digest string) object {
	edited, running := c.sdn.edited[k.name][id], c.sdn.running[k.name][id]
	if c.p.on("pending") && running == nil {
		section = section.pick("type vnet")
	}
	answer := k.settings.object(section)
	if answer[k.name], answer["digest"] = id, nil; !c.p.on("pending") && !c.p.on("running") {
		answer["digest"] = digest
	}
	if k.name == "subnet" {
		describeSubnet(answer, id, section)
	}
	if c.p.on("pending") && !maps.Equal(edited, running) {
		notePendingChanges(answer, k.settings, edited, running)
	}
	return answer
}

func notePendingChanges(answer object, settings schema, edited, running props) {
	changes := object{}
	for key := range edited.with(running).without("type vnet") {
		if edited.has(key) && edited[key] != running[key] {
			changes[key] = settings.typed(key, edited[key])
		} else if edited != nil && !edited.has(key) {
			changes[key] = "deleted"
		}
	}
	switch answer["pending"], answer["state"] = changes, "changed"; {
	case running == nil:
		answer["state"] = "new"
	case edited == nil:
		answer["state"] = "deleted"
	}
}

func (k sdnKind) list(c *call, wanted func(props) bool) []object {
	entries, file, digest := []object{}, k.view(c), c.sdn.edited[k.name].digest()
	for _, id := range sortedKeys(file) {
		if wanted(file[id]) && c.can(k.aclPath(c, id, file[id]), "SDN.Audit", "SDN.Allocate") {
			entries = append(entries, k.describe(c, id, file[id], digest))
		}
	}
	return entries
}

func (k sdnKind) find(file sectionFile, id string) props {
	if file[id] == nil {
		die(k.missing, id)
	}
	return file[id]
}

func (k sdnKind) read(c *call) object {
	id := c.p[k.name]
	section := k.find(k.view(c), id)
	if path := k.aclPath(c, id, section); oneOf(k.name, "zone controller") || !c.can(path, "SDN.Audit") {
		c.need(path, "SDN.Allocate")
	}
	return k.describe(c, id, section, c.sdn.edited[k.name].digest())
}

func (k sdnKind) create(c *call, id string) {
	section, kind := c.settings(k.settings), c.p["type"]
	if k.name == "vnet" {
		kind = "vnet"
	}
	c.need(k.aclPath(c, "", section), "SDN.Allocate")
	k.types[kind].checkNew(section)
	c.underSDNLock("create sdn "+k.name+" object failed", func() {
		if c.sdn.edited[k.name][id] != nil {
			die("sdn %s object ID '%s' already defined", k.name, id)
		}
		k.store(c, id, section.with(props{"type": kind}))
	})
}

func (k sdnKind) change(c *call, verb string, change func(id string, old props)) {
	id, file := c.p[k.name], c.sdn.edited[k.name]
	if k.name == "vnet" {
		// Its permissions are its zone's, so it is looked up before the lock.
		k.find(file, id)
	}
	c.need(k.aclPath(c, id, file[id]), "SDN.Allocate")
	c.underSDNLock(verb+" sdn "+k.name+" object failed", func() {
		file := c.sdn.edited[k.name]
		checkDigest(c.p["digest"], file.digest())
		if file[id] == nil && k.name == "subnet" && verb == "delete" {
			die("zone '' doesn't exist in IPAM DB")
		}
		change(id, k.find(file, id))
	})
}

func (k sdnKind) update(c *call) {
	k.change(c, "update", func(id string, old props) {
		k.store(c, id, k.types[old["type"]].changed(old, c.settings(k.settings), c.p["delete"]))
	})
}

func (k sdnKind) remove(c *call) {
	k.change(c, "delete", func(id string, _ props) {
		if k.checkUnused != nil {
			k.checkUnused(c, id)
		}
		delete(c.sdn.edited[k.name], id)
	})
}

func (k sdnKind) store(c *call, id string, section props) {
	for key, list := range section.pick("nodes exitnodes") {
		section[key] = sortedList(list)
	}
	section = k.settings.reread(section)
	k.check(c, id, section, c.sdn.edited[k.name][id])
	c.sdn.edited[k.name][id] = section
}

// having lists the ids of the sections in which key has this value.
func (f sectionFile) having(key, value string) (ids []string) {
	for _, id := range sortedKeys(f) {
		if f[id][key] == value {
			ids = append(ids, id)
		}
	}
	return ids
}
