package pvesim

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/netip"
	"strconv"
	"strings"
)

// Fabrics and their nodes are two of the SDN files. A node's id there is FABRIC_NODE.
const (
	fabricFile     = "fabric"
	fabricNodeFile = "fabric-node"
	fabricsPath    = " /cluster/sdn/fabrics"
)

var (
	fabricID       = shaped(`[a-zA-Z0-9][a-zA-Z0-9-]{0,6}[a-zA-Z0-9]`, "Fabric ID '%s' contains illegal characters")
	fabricProtocol = enum("openfabric ospf").required()
	fabricSettings = each("ip_prefix ip6_prefix", network).with(each("hello_interval csnp_interval", integerIn(1, 600)),
		schema{"id": fabricID.required(), "protocol": fabricProtocol, "area": text})
	fabricInterface    = schema{"name": interfaceName.required(), "ip": network, "ip6": network, "hello_multiplier": integerIn(2, 100)}
	fabricNodeSettings = schema{
		"fabric_id": fabricID.required(), "node_id": nodeName.required(), "protocol": fabricProtocol,
		"ip": ipv4Address, "ip6": ipv6Address, "interfaces": compound(fabricInterface).array(),
	}
)

func fabricRoutes() []route {
	write, one, oneNode := lockToken.with(schema{"digest": text.upTo(64)}), schema{"id": fabricID}, schema{"fabric_id": fabricID, "node_id": nodeName}
	owner := perm("/sdn/fabrics/{id}", "SDN.Allocate")
	nodeOwner := func(c *call) {
		perm("/sdn/fabrics/{fabric_id}", "SDN.Allocate")(c)
		perm("/nodes/{node_id}", "Sys.Modify")(c)
	}
	nodeReader := func(c *call) {
		perm("/sdn/fabrics/{fabric_id}", "SDN.Audit", "SDN.Allocate")(c)
		perm("/nodes/{node_id}", "Sys.Audit", "Sys.Modify")(c)
	}
	const fabric, node = fabricsPath + "/fabric", fabricsPath + "/node/{fabric_id}"
	all := []route{
		{at: "GET" + fabric, params: sdnViews, handle: func(c *call) any {
			return c.listFabricFile(fabricFile, fabricSettings, func(fabric props) bool { return c.seesFabric(fabric["id"]) })
		}},
		{at: "POST" + fabric, params: fabricSettings.with(write), guard: perm("/sdn/fabrics", "SDN.Allocate"), handle: editFabrics("adding fabric", addFabric)},
		{at: "GET" + fabric + "/{id}", params: one, guard: perm("/sdn/fabrics/{id}", "SDN.Audit", "SDN.Allocate"), handle: func(c *call) any {
			return c.withFabricDigest(fabricSettings.object(c.sdn.edited.fabric(c.p["id"])))
		}},
		{at: "PUT" + fabric + "/{id}", params: fabricSettings.with(write, schema{"delete": enum("hello_interval csnp_interval area").array()}), guard: owner,
			handle: editFabrics("updating fabric", func(c *call, files sdnFiles) {
				files[fabricFile][c.p["id"]] = c.updatedFabricSection(files.fabric(c.p["id"]), fabricSettings)
			})},
		{at: "DELETE" + fabric + "/{id}", params: one.with(write), guard: owner, handle: editFabrics("deleting fabric", deleteFabric)},

		{at: "GET" + fabricsPath + "/node", params: sdnViews, handle: func(c *call) any { return c.listFabricNodes("") }},
		{at: "GET" + node, params: sdnViews.with(oneNode.omit("node_id")), guard: perm("/sdn/fabrics/{fabric_id}", "SDN.Audit"), handle: func(c *call) any {
			if c.p.on("pending") || c.p.on("running") {
				c.sdn.running.fabric(c.p["fabric_id"])
			}
			if c.p.on("pending") || !c.p.on("running") {
				c.sdn.edited.fabric(c.p["fabric_id"])
			}
			return c.listFabricNodes(c.p["fabric_id"])
		}},
		{at: "POST" + node, params: fabricNodeSettings.with(write), guard: nodeOwner, handle: editFabrics("adding node", addFabricNode)},
		{at: "GET" + node + "/{node_id}", params: oneNode, guard: nodeReader, handle: func(c *call) any {
			return c.withFabricDigest(fabricNodeSettings.object(c.fabricNode(c.sdn.edited)))
		}},
		{at: "PUT" + node + "/{node_id}", params: fabricNodeSettings.with(write, schema{"delete": enum("interfaces ip ip6").array()}), guard: nodeOwner,
			handle: editFabrics("updating node", func(c *call, files sdnFiles) {
				files[fabricNodeFile][c.fabricNodeID()] = c.updatedFabricSection(c.fabricNode(files), fabricNodeSettings)
			})},
		{at: "DELETE" + node + "/{node_id}", params: oneNode.with(write), guard: nodeOwner, handle: editFabrics("deleting node", func(c *call, files sdnFiles) {
			c.fabricNode(files)
			delete(files[fabricNodeFile], c.fabricNodeID())
		})},
	}
	for i := range all {
		all[i].since = 9
	}
	return all
}

func (f sdnFiles) fabric(id string) props {
	if f[fabricFile][id] == nil {
		die("fabric '%s' does not exist in configuration", id)
	}
	return f[fabricFile][id]
}

func (f sdnFiles) fabricDigest() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(f[fabricFile].digest()+f[fabricNodeFile].digest())))
}

func (c *call) fabricNodeID() string { return c.p["fabric_id"] + "_" + c.p["node_id"] }

func (c *call) fabricNode(files sdnFiles) props {
	files.fabric(c.p["fabric_id"])
	node := files[fabricNodeFile][c.fabricNodeID()]
	if node == nil {
		die("node '%s' does not exist in fabric '%s'", c.p["node_id"], c.p["fabric_id"])
	}
	return node
}

func (c *call) seesFabric(id string) bool {
	return c.can("/sdn/fabrics/"+id, "SDN.Audit", "SDN.Allocate")
}

func (c *call) withFabricDigest(answer object) object {
	answer["digest"] = c.sdn.edited.fabricDigest()
	return answer
}

func (c *call) listFabricNodes(fabric string) []object {
	return c.listFabricFile(fabricNodeFile, fabricNodeSettings, func(node props) bool {
		return (fabric == "" || node["fabric_id"] == fabric) && c.seesFabric(node["fabric_id"]) && c.can("/nodes/"+node["node_id"], "Sys.Audit", "Sys.Modify")
	})
}

// listFabricFile has, in the pending view, all of a new entry under "pending", even its id.
func (c *call) listFabricFile(file string, settings schema, visible func(props) bool) []object {
	entries, shown := []object{}, sdnKind{name: file}.view(c)
	for _, id := range sortedKeys(shown) {
		if !visible(shown[id]) {
			continue
		}
		entry := settings.object(shown[id])
		if edited, running := c.sdn.edited[file][id], c.sdn.running[file][id]; c.p.on("pending") {
			entry = settings.object(running)
			if !maps.Equal(edited, running) {
				notePendingChanges(entry, settings, edited, running)
			}
		}
		if c.p.on("pending") || !c.p.on("running") && file == fabricNodeFile {
			c.withFabricDigest(entry)
		}
		entries = append(entries, entry)
	}
	return entries
}

// editFabrics makes a change to a copy, which is validated as a whole before it is written.
func editFabrics(doing string, change func(*call, sdnFiles)) func(*call) any {
	return action(func(c *call) {
		c.underSDNLock(doing+" failed", func() {
			files := c.sdn.edited.clone()
			checkDigest(c.p["digest"], files.fabricDigest())
			change(c, files)
			files.checkFabrics()
			c.sdn.edited = files
		})
	})
}

// fabricSection is the call's settings as the server writes them.
func (c *call) fabricSection(settings schema) props {
	section := c.settings(settings)
	if address, err := netip.ParseAddr(section["ip6"]); err == nil {
		section["ip6"] = address.String()
	}
	for key, value := range section.pick("ip_prefix ip6_prefix") {
		section[key] = netip.MustParsePrefix(value).String()
	}
	return section
}

func (c *call) updatedFabricSection(old props, settings schema) props {
	if old["protocol"] != c.p["protocol"] {
		die("node has a different protocol than the referenced fabric")
	}
	return old.with(c.fabricSection(settings)).without(strings.Join(arrayItems(c.p["delete"]), " "))
}

func addFabric(c *call, files sdnFiles) {
	if files[fabricFile][c.p["id"]] != nil {
		die("fabric '%s' already exists in config", c.p["id"])
	}
	fabric := c.fabricSection(fabricSettings)
	for key, value := range fabric.pick("ip_prefix ip6_prefix") {
		fabric[key] = netip.MustParsePrefix(value).Masked().String()
	}
	files[fabricFile][c.p["id"]] = fabric
}

func deleteFabric(c *call, files sdnFiles) {
	id := c.p["id"]
	files.fabric(id)
	for _, key := range files[fabricNodeFile].having("fabric_id", id) {
		if node := files[fabricNodeFile][key]["node_id"]; !c.can("/nodes/"+node, "Sys.Modify") {
			die("permission check failed: missing 'Sys.Modify' on node %s", node)
		}
		delete(files[fabricNodeFile], key)
	}
	for _, controller := range files["controller"].having("fabric", id) {
		die("this fabric is still used in the EVPN controller %q", controller)
	}
	for _, zone := range files["zone"].having("fabric", id) {
		die("this fabric is still used in the VXLAN zone %q", zone)
	}
	delete(files[fabricFile], id)
}

func addFabricNode(c *call, files sdnFiles) {
	if files.fabric(c.p["fabric_id"])["protocol"] != c.p["protocol"] {
		die("node has a different protocol than the referenced fabric")
	}
	if files[fabricNodeFile][c.fabricNodeID()] != nil {
		die("node '%s' already exists in config for fabric %s", c.p["node_id"], c.p["fabric_id"])
	}
	files[fabricNodeFile][c.fabricNodeID()] = c.fabricSection(fabricNodeSettings)
}

func (f sdnFiles) checkFabrics() {
	ids, taken := sortedKeys(f[fabricFile]), map[string]bool{}
	claim := func(what, problem string) {
		if taken[what] {
			die("%s", problem)
		}
		taken[what] = true
	}
	for i, id := range ids {
		fabric := f[fabricFile][id]
		for _, other := range ids[i+1:] {
			checkFabricsApart(fabric, f[fabricFile][other])
		}
		switch isOSPF := fabric["protocol"] == "ospf"; {
		case !fabric.has("ip_prefix") && (isOSPF || !fabric.has("ip6_prefix")):
			die("fabric '%s' does not have an IP prefix configured", id)
		case isOSPF && fabric.has("ip6_prefix"):
			die("IPv6 is currently not supported for protocol ospf")
		case isOSPF:
			claim("area "+ospfArea(fabric["area"]), "duplicate OSPF area")
		}
		for _, key := range f[fabricNodeFile].having("fabric_id", id) {
			node := f[fabricNodeFile][key]
			for _, item := range arrayItems(node["interfaces"]) {
				claim("interface "+node["node_id"]+" "+fabricInterface.parse(item)["name"], "interface is already in use by another fabric")
			}
			for _, address := range node.pick("ip ip6") {
				claim("address "+id+" "+address, "fabric "+id+" contains nodes with duplicated IPs")
			}
			checkFabricNode(fabric, key, node)
		}
	}
}

func ospfArea(area string) string {
	if address, err := netip.ParseAddr(area); err == nil && address.Is4() {
		return area
	}
	n, err := strconv.ParseUint(area, 10, 32)
	if err != nil {
		die("Area is not a number, nor an ip address")
	}
	return fmt.Sprintf("%d.%d.%d.%d", n>>24, n>>16&255, n>>8&255, n&255)
}

func checkFabricsApart(one, other props) {
	for key, words := range map[string][2]string{"ip_prefix": {"IP", "IPv4"}, "ip6_prefix": {"IPv6", "IPv6"}} {
		if one.has(key) && other.has(key) && netip.MustParsePrefix(one[key]).Overlaps(netip.MustParsePrefix(other[key])) {
			die("%s prefix %s in fabric '%s' overlaps with %s prefix %s in fabric '%s'", words[0], other[key], other["id"], words[1], one[key], one["id"])
		}
	}
}

func checkFabricNode(fabric props, id string, node props) {
	if !node.has("ip") && !node.has("ip6") {
		die("node '%s' does not have an IP configured", id)
	}
	for _, key := range []string{"ip", "ip6"} {
		switch prefix, address := fabric[key+"_prefix"], node[key]; {
		case prefix == "" && address != "":
			die("fabric '%s' does not have an IP prefix configured for the node IP %s", fabric["id"], address)
		case prefix != "" && address == "":
			die("node '%s' does not have an IP configured for this fabric prefix %s", id, prefix)
		case prefix != "" && !netip.MustParsePrefix(prefix).Contains(netip.MustParseAddr(address)):
			die("node IP %s is outside the IP prefix %s of the fabric", address, prefix)
		}
	}
}
