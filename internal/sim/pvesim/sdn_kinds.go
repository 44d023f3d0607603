package pvesim

import (
	"net/netip"
	"path"
	"slices"
	"strings"
)

const (
	anyZoneKeys    = "nodes mtu dns reversedns dnszone ipam "
	peersOrFabric  = "must have exactly one of peers / fabric defined"
	sdnSourceFiles = " at /usr/share/perl5/PVE/Network/SDN/"
)

var (
	shortSDNID = matching(`[a-zA-Z][a-zA-Z0-9]*[a-zA-Z0-9]`).upTo(8)
	sdnPeers   = schema{"peers": ipAddress.list(), "fabric": fabricID.only(9)}

	sdnZones = sdnKind{
		name: "zone", path: " /cluster/sdn/zones", id: shortSDNID, missing: "sdn '%s' does not exist",
		settings: each("advertise-subnets bridge-disable-mac-learning disable-arp-nd-suppression exitnodes-local-routing", boolean).with(
			sdnPeers, each("bridge controller dns reversedns ipam", text), each("nodes exitnodes", nodeName.list()),
			schema{
				"dhcp": enum("dnsmasq"), "dnszone": dnsName, "exitnodes-primary": nodeName, "mac": macAddress, "mtu": integer, "tag": natural,
				"rt-import": shaped(`\d+:\d+`, "Invalid bgp route-target format (ASN:VNI)").list(), "vlan-protocol": enum("802.1q 802.1ad"),
				"vrf-vxlan": integerIn(1, 16777215), "vxlan-port": integerIn(1, 65536),
			}),
		types: map[string]sectionKind{
			"simple": {optional: anyZoneKeys + "dhcp"},
			"vlan":   {required: "bridge", optional: anyZoneKeys + "bridge-disable-mac-learning"},
			"qinq":   {required: "bridge tag", optional: anyZoneKeys + "bridge-disable-mac-learning vlan-protocol"},
			"vxlan":  {optional: anyZoneKeys + "peers fabric vxlan-port"},
			"evpn": {required: "controller vrf-vxlan", optional: anyZoneKeys + "exitnodes exitnodes-local-routing exitnodes-primary " +
				"advertise-subnets disable-arp-nd-suppression bridge-disable-mac-learning rt-import vxlan-port mac"},
		},
		aclPath: func(_ *call, id string, _ props) string { return path.Join("/sdn/zones", id) },
		check:   checkZone,
		checkUnused: func(c *call, id string) {
			for _, vnet := range c.sdn.edited["vnet"].having("zone", id) {
				die("zone %s is used by vnet %s%sZones/Plugin.pm line 149.", id, vnet, sdnSourceFiles)
			}
		},
	}

	sdnControllers = sdnKind{
		name: "controller", path: " /cluster/sdn/controllers", id: matching(`[a-zA-Z][\w-]*[a-zA-Z0-9]`), missing: "sdn '%s' does not exist",
		settings: sdnPeers.with(each("bgp-multipath-as-path-relax ebgp", boolean), each("loopback isis-domain isis-net", text), schema{
			"asn": integerIn(0, 4294967295), "ebgp-multihop": integer, "isis-ifaces": interfaceName.list(), "node": nodeName,
		}),
		types: map[string]sectionKind{
			"evpn": {required: "asn", optional: "peers fabric"},
			"bgp":  {required: "asn node peers", optional: "bgp-multipath-as-path-relax ebgp ebgp-multihop loopback"},
			"isis": {required: "isis-domain isis-ifaces isis-net node", optional: "loopback"},
		},
		aclPath: func(_ *call, id string, _ props) string { return path.Join("/sdn/controllers", id) },
		check:   checkController,
		checkUnused: func(c *call, id string) {
			for _, zone := range c.sdn.edited["zone"].having("controller", id) {
				die("controller %s is used by %s%sControllers/EvpnPlugin.pm line 476.", id, zone, sdnSourceFiles)
			}
		},
	}

	sdnVNets = sdnKind{
		name: "vnet", path: " /cluster/sdn/vnets", id: shortSDNID, missing: "sdn vnet '%s' does not exist",
		settings: each("isolate-ports vlanaware", boolean).with(schema{"zone": text, "tag": integerIn(1, 16777215), "alias": matching(`[(-_\w\s\pL]*`).upTo(256)}),
		types:    map[string]sectionKind{"vnet": {required: "zone", optional: "tag alias vlanaware isolate-ports"}},
		aclPath:  func(_ *call, id string, vnet props) string { return path.Join("/sdn/zones", vnet["zone"], id) },
		check:    checkVNet,
		checkUnused: func(c *call, id string) {
			if c.hasSubnets(id) {
				dieParam("vnet", "Can't delete vnet if subnets exists")
			}
		},
	}

	dhcpRange  = compound(each("start-address end-address", ipAddress.required())).array()
	sdnSubnets = sdnKind{
		name: "subnet", path: " /cluster/sdn/vnets/{vnet}/subnets", missing: "sdn subnet '%s' does not exist",
		settings: each("gateway dhcp-dns-server", ipAddress).with(schema{"vnet": shortSDNID, "snat": boolean, "dnszoneprefix": dnsName, "dhcp-range": dhcpRange}),
		types:    map[string]sectionKind{"subnet": {required: "vnet", optional: "gateway snat dnszoneprefix dhcp-range dhcp-dns-server"}},
		aclPath: func(c *call, _ string, _ props) string {
			return sdnVNets.aclPath(c, c.p["vnet"], c.sdn.edited["vnet"][c.p["vnet"]])
		},
		check: checkSubnet,
	}
)

func (s *Server) hasSubnets(vnet string) bool {
	return len(s.sdn.edited["subnet"].having("vnet", vnet)) > 0
}

func checkZone(c *call, id string, zone, old props) {
	for key, server := range zone.pick("dns reversedns ipam") {
		if key != "ipam" {
			dieParam(key, "%s don't exist", server)
		} else if server != "pve" {
			dieParam(key, "%s not existing", server)
		}
	}
	switch zones, controller := c.sdn.edited["zone"], c.sdn.edited["controller"][zone["controller"]]; {
	case zone.has("dnszone"):
		dieParam("dnszone", "missing dns server")
	case zone.differ(old, "ipam") && slices.ContainsFunc(c.sdn.edited["vnet"].having("zone", id), c.hasSubnets):
		dieParam("ipam", "can't change ipam if a subnet is already defined in this zone")
	case zone["type"] == "vxlan" && zone.has("peers") == zone.has("fabric"):
		dieParams(props{"peers": peersOrFabric, "fabric": peersOrFabric})
	case zone["type"] != "evpn":
	case controller == nil:
		die("controller %s don't exist%sZones/EvpnPlugin.pm line 354.", zone["controller"], sdnSourceFiles)
	case controller["type"] != "evpn":
		die("%s is not a evpn controller type", zone["controller"])
	default:
		for _, other := range without(zones.having("vrf-vxlan", zone["vrf-vxlan"]), id) {
			die("vrf-vxlan %s is already declared in %s", zone["vrf-vxlan"], other)
		}
		if !zone.has("mac") {
			zone["mac"] = c.newMAC()
		}
	}
}

func checkController(c *call, id string, controller, _ props) {
	switch {
	case controller["type"] != "evpn":
	case len(without(c.sdn.edited["controller"].having("type", "evpn"), id)) > 0:
		die("only 1 global evpn controller can be defined%sControllers/EvpnPlugin.pm line 491.", sdnSourceFiles)
	case controller.has("peers") == controller.has("fabric"):
		die("%s%sControllers/EvpnPlugin.pm line 498.", peersOrFabric, sdnSourceFiles)
	}
}

func checkVNet(c *call, id string, vnet, old props) {
	zones, vnets, tag := c.sdn.edited["zone"], c.sdn.edited["vnet"], vnet["tag"]
	kind := zones[vnet["zone"]]["type"]
	isOverlay := oneOf(kind, "vxlan evpn")
	switch {
	case vnet.differ(old, "zone") && c.hasSubnets(id):
		dieParam("zone", "can't change zone if subnets exist")
	case kind == "":
		die("cannot lookup undefined type! at /usr/share/perl5/PVE/API2/Network/SDN/Vnets.pm line 326.")
	case kind == "simple" && tag != "":
		dieParam("tag", "vlan tag is not allowed on simple zone")
	case kind == "vlan" && tag == "":
		dieParam("tag", "missing vlan tag")
	case isOverlay && tag == "":
		dieParam("tag", "missing vxlan tag")
	case !isOverlay && vnet.int("tag") > 4096:
		dieParam("tag", "%s value is 4096", props{"vlan": "vlan tag max", "qinq": "VLAN tag maximal"}[kind])
	case kind == "evpn" && vnet.on("vlanaware"):
		dieParam("vlan-aware", "vlan-aware option can't be enabled with evpn")
	case vnet.on("vlanaware") && c.hasSubnets(id):
		dieParam("vlanaware", "vlanaware vnet is not compatible with subnets")
	}
	for _, other := range without(vnets.having("tag", tag), id) {
		switch zone := vnets[other]["zone"]; {
		case isOverlay && oneOf(zones[zone]["type"], "vxlan evpn"):
			dieParam("tag", "vxlan tag %s already exist in vnet %s in zone %s ", tag, other, zone)
		case zone != vnet["zone"] || kind == "simple":
		case kind == "vlan":
			dieParam("tag", "tag %s already exist in vnet %s", tag, other)
		case tag == "":
			dieParam("tag", "tag-less vnet already exists in zone %s vnet %s", zone, other)
		default:
			dieParam("tag", "tag %s already exist in zone %s vnet %s", tag, zone, other)
		}
	}
}

func subnetRoutes() []route {
	k, one := sdnSubnets, schema{"vnet": shortSDNID, "subnet": text}
	inVNet := func(c *call) { sdnVNets.find(c.sdn.edited["vnet"], c.p["vnet"]) }
	return []route{
		{at: "GET" + k.path, params: sdnViews.with(one).omit("subnet"), guard: inVNet, handle: func(c *call) any {
			return k.list(c, func(subnet props) bool { return subnet["vnet"] == c.p["vnet"] })
		}},
		{at: "POST" + k.path, params: k.settings.with(lockToken, schema{"subnet": network.required(), "type": enum("subnet").required()}), guard: inVNet,
			handle: action(func(c *call) {
				k.create(c, c.sdn.edited["vnet"][c.p["vnet"]]["zone"]+"-"+strings.Replace(c.p["subnet"], "/", "-", 1))
			})},
		{at: "GET" + k.path + "/{subnet}", params: one.with(sdnViews), guard: inVNet, handle: func(c *call) any {
			answer := k.read(c)
			if answer["vnet"] != c.p["vnet"] {
				dieParam("vnet", "wrong vnet")
			}
			return answer
		}},
		{at: "PUT" + k.path + "/{subnet}", params: one.with(k.settings, lockToken, revision), guard: inVNet, handle: action(k.update)},
		{at: "DELETE" + k.path + "/{subnet}", params: one.with(lockToken), guard: inVNet, handle: action(k.remove)},
	}
}

// subnetParts are what a subnet's id, ZONE-ADDRESS-LENGTH, says.
func subnetParts(id string) props {
	parts := strings.Split(id, "-")
	return props{"id": id, "zone": parts[0], "network": parts[1], "mask": parts[2], "cidr": parts[1] + "/" + parts[2]}
}

func dhcpRanges(subnet props) []props {
	ranges := []props{}
	for _, item := range arrayItems(subnet["dhcp-range"]) {
		ranges = append(ranges, dhcpRange.parts.parse(item))
	}
	return ranges
}

func describeSubnet(answer object, id string, subnet props) {
	for key, value := range subnetParts(id) {
		answer[key] = value
	}
	answer["dhcp-range"] = dhcpRanges(subnet)
}

func checkSubnet(c *call, id string, subnet, _ props) {
	cidr := subnetParts(id)["cidr"]
	prefix := netip.MustParsePrefix(cidr)
	if c.sdn.edited["vnet"][subnet["vnet"]].on("vlanaware") {
		dieParam("vnet", "you can't add a subnet on a vlanaware vnet")
	}
	if gateway, err := netip.ParseAddr(subnet["gateway"]); err == nil && !prefix.Contains(gateway) && (!gateway.Is4() || prefix.Bits() != 32) {
		dieParam("gateway", "%s is not in subnet %s", subnet["gateway"], cidr)
	}
	var earlier [][2]netip.Addr
	for _, bounds := range dhcpRanges(subnet) {
		start, end := netip.MustParseAddr(bounds["start-address"]), netip.MustParseAddr(bounds["end-address"])
		switch {
		case end.Less(start):
			dieParam("dhcp-range", "start-address %s must be smaller than end-address %s", start, end)
		case !prefix.Contains(start):
			dieParam("dhcp-range", "start-address %s is not in subnet %s", start, cidr)
		case !prefix.Contains(end):
			dieParam("dhcp-range", "end-address %s is not in subnet %s", end, cidr)
		case slices.ContainsFunc(earlier, func(other [2]netip.Addr) bool { return !end.Less(other[0]) && !other[1].Less(start) }):
			dieParam("dhcp-range", "dhcp ranges must not overlap")
		}
		earlier = append(earlier, [2]netip.Addr{start, end})
	}
}
