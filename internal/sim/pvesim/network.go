package pvesim

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

const (
	usualMTU       = 1500
	interfaceTypes = "bridge bond eth alias vlan OVSBridge OVSBond OVSPort OVSIntPort vnet "
)

// nodeNetwork is the text of a node's interfaces file, and of the one that a reload will put in its place.
type nodeNetwork struct {
	applied, staged string
	reloadFails     bool
}

var (
	interfaceNumbers  = each("autostart bridge_vlan_aware exists priority", integer).with(schema{"families": text.array()})
	interfaceSettings = each("bridge_ports slaves ovs_bonds ovs_ports", interfaceName.list()).with(
		each("bond-primary vlan-raw-device ovs_bridge", interfaceName), each("autostart bridge_vlan_aware", boolean),
		each("comments comments6", text), each("vlan-id ovs_tag", integerIn(1, 4094)),
		schema{
			"type": enum(interfaceTypes + "unknown").since9("fabric").required(), "mtu": integerIn(1280, 65520), "ovs_options": text.upTo(1024),
			"address": ipv4Address.needs("netmask"), "gateway": ipv4Address, "address6": ipv6Address.needs("netmask6"), "gateway6": ipv6Address,
			"netmask":  accepting(func(v string) bool { return maskLength(v) > 0 }, "value does not look like a valid IP netmask").needs("address"),
			"netmask6": integerIn(0, 128).needs("address6"),
			"cidr":     accepting(func(v string) bool { return isPrefix(v, 32) }, "value does not look like a valid IPv4 CIDR network"),
			"cidr6":    accepting(func(v string) bool { return isPrefix(v, 128) }, "value does not look like a valid IPv6 CIDR network"),
			"bond_mode": enum("balance-rr active-backup balance-xor broadcast 802.3ad balance-tlb balance-alb balance-slb " +
				"lacp-balance-slb lacp-balance-tcp"),
			"bond_xmit_hash_policy": enum("layer2 layer2+3 layer3+4"), "bridge_vids": shaped(`\d+(-\d+)?`, "invalid VLAN configuration '%s'").list(),
		})
)

func maskLength(dotted string) int {
	length, _ := net.IPMask(net.ParseIP(dotted).To4()).Size()
	return length
}

func networkRoutes() []route {
	const at = " /nodes/{node}/network"
	writer, one := perm("/nodes/{node}", "Sys.Modify"), schema{"iface": interfaceName.atLeast(2).upTo(20).required()}
	return []route{
		{at: "GET" + at, params: schema{"type": enum(interfaceTypes + "any_bridge any_local_bridge").since9("fabric include_sdn")}, handle: listInterfaces},
		{at: "POST" + at, params: one.with(interfaceSettings), guard: writer, handle: staging(createInterface)},
		{at: "PUT" + at, params: schema{"regenerate-frr": boolean.only(9)}, guard: writer, handle: func(c *call) any { return c.reloadNetwork() }},
		{at: "DELETE" + at, guard: writer, handle: action(func(c *call) { c.here().staged = "" })},
		{at: "GET" + at + "/{iface}", params: one, guard: perm("/nodes/{node}", "Sys.Audit"), handle: func(c *call) any {
			all := c.here().interfaces()
			c.namedInterface(all)
			return all.describe(c.p["iface"])
		}},
		{at: "PUT" + at + "/{iface}", params: one.with(interfaceSettings, deleteList), guard: writer, handle: staging(updateInterface)},
		{at: "DELETE" + at + "/{iface}", params: one, guard: writer, handle: staging(func(c *call, all interfaces) {
			c.namedInterface(all)
			delete(all, c.p["iface"])
		})},
	}
}

func (n *nodeNetwork) interfaces() interfaces { return parseInterfaces(cmp.Or(n.staged, n.applied)) }

func staging(change func(*call, interfaces)) func(*call) any {
	return action(func(c *call) {
		all := c.here().interfaces()
		change(c, all)
		all.check()
		c.here().staged = all.text()
	})
}

func (c *call) namedInterface(all interfaces) props {
	if all[c.p["iface"]] == nil {
		dieParam("iface", "interface does not exist")
	}
	return all[c.p["iface"]]
}

func (all interfaces) describe(name string) object {
	answer := interfaceNumbers.object(all[name])
	if all[name]["type"] == "vlan" {
		answer["exists"] = interfaceNumbers.object(all[all[name]["vlan-raw-device"]])["exists"]
	}
	// As in the recordings, a reload brings no further interface up.
	if oneOf(name, "vmbr0 vmbr1") {
		answer["active"] = 1
	}
	return answer
}

func listInterfaces(c *call) any {
	n, wanted, entries := c.here(), c.p["type"], []object{}
	if n.staged != "" && n.staged != n.applied {
		c.beside = object{"changes": udiff.Unified("/etc/network/interfaces", "/etc/network/interfaces.new", n.applied, n.staged)}
	}
	all := n.interfaces()
	for _, name := range sortedKeys(all) {
		isBridge := all[name]["type"] == "bridge"
		if isBridge && !c.can("/sdn/zones/localnetwork/"+name, "SDN.Audit", "SDN.Use") {
			continue
		}
		if wanted == "" || wanted == "include_sdn" || wanted == all[name]["type"] || isBridge && strings.HasPrefix(wanted, "any_") {
			entry := all.describe(name)
			entry["iface"] = name
			entries = append(entries, entry)
		}
	}
	if oneOf(wanted, "any_bridge include_sdn vnet") {
		entries = append(entries, c.localVNets()...)
	}
	return entries
}

func createInterface(c *call, all interfaces) {
	if all[c.p["iface"]] != nil || c.p["iface"] == "lo" {
		dieParam("iface", "interface already exists")
	}
	settings := c.interfaceChanges(all)
	if settings.has("bridge_vids") {
		settings["bridge_vids"] = strings.Join(splitList(settings["bridge_vids"]), " ")
	}
	all[c.p["iface"]] = settings
}

func updateInterface(c *call, all interfaces) {
	all[c.p["iface"]] = c.namedInterface(all).without(c.p["delete"]).with(c.interfaceChanges(all))
}

var documentationAddresses = netip.MustParsePrefix("2001:db8::/32")

// interfaceChanges derives the families and methods from this call alone, so one that names only an IPv6 address
// drops the IPv4 one.
func (c *call) interfaceChanges(all interfaces) props {
	changes := c.settings(interfaceSettings)
	if strings.HasPrefix(changes["type"], "OVS") {
		die("Open VSwitch is not installed (need package 'openvswitch-switch')")
	}
	if changes.has("netmask") {
		changes["netmask"] = idText(maskLength(changes["netmask"]))
	}
	var families []string
	for _, suffix := range []string{"", "6"} {
		address, cidr := "address"+suffix, "cidr"+suffix
		if changes.has(address) && changes.has(cidr) {
			dieParam(address, "%s conflicts with %s", address, cidr)
		}
		if changes.has(address) {
			changes[cidr] = changes[address] + "/" + changes["netmask"+suffix]
		}
		if changes["method"+suffix] = "manual"; changes.has(cidr) {
			changes["method"+suffix], families = "static", append(families, "inet"+suffix)
		}
	}
	changes["families"] = cmp.Or(strings.Join(families, arraySeparator), "inet")
	if address, _, _ := strings.Cut(changes["cidr6"], "/"); address != "" && documentationAddresses.Contains(netip.MustParseAddr(address)) {
		dieParam("address", "%s with type 'DOCUMENTATION', cannot be used as host IPv6 address.", address)
	}
	for _, name := range without(sortedKeys(all), c.p["iface"]) {
		checkNoClash(changes, name, all[name])
	}
	return changes
}

func checkNoClash(changes props, name string, other props) {
	for key, words := range (props{"gateway": "gateway", "gateway6": "ipv6 gateway"}) {
		if changes.has(key) && other.has(key) {
			dieParam(key, "Default %s already exists on interface '%s'.", words, name)
		}
	}
	for key, ports := range changes.pick("bridge_ports slaves") {
		for _, port := range splitList(other["bridge_ports"] + " " + other["slaves"]) {
			if slices.Contains(splitList(ports), port) {
				dieParam(key, "%s is already used on interface '%s'.", port, name)
			}
		}
	}
}

func (c *call) reloadNetwork() string {
	n := c.here()
	return c.fork("srvreload", "networking", func(t *task) {
		n.applied, n.staged = cmp.Or(n.staged, n.applied), ""
		t.work(func() {
			if n.reloadFails {
				die("command 'ifreload -a' failed: exit code 1")
			}
		})
	})
}

// bridgeMTU refuses a name that is neither an applied bridge nor an applied vnet on the node.
func (s *Server) bridgeMTU(node, name string) int {
	if bridge := parseInterfaces(s.findNode(node).applied)[name]; bridge["type"] == "bridge" {
		return bridge.intOr("mtu", usualMTU)
	}
	zone := s.sdn.zoneOn(node, name)
	if zone == nil {
		die("bridge '%s' does not exist", name)
	}
	return zone.intOr("mtu", usualMTU)
}

// plug puts a NIC on its bridge (tap_plug). A VNet's own bridge is not simulated.
func (s *Server) plug(node string, nic props) {
	if try(func() { s.checkBridge(node, nic["bridge"]) }) != nil {
		die("interface %s does not exist", nic["bridge"])
	}
	if bridge := parseInterfaces(s.findNode(node).applied)[nic["bridge"]]; bridge != nil && nic.has("trunks") && !bridge.on("bridge_vlan_aware") {
		die("vlan aware feature need to be enabled to use trunks")
	}
}

// checkBridge is what making a NIC's device does first (tap_create, veth_create).
func (s *Server) checkBridge(node, name string) { s.bridgeMTU(node, name) }
