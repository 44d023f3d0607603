// Package network has bpg's types for the Linux interfaces of a node.
package network

import (
	"net/url"
	"regexp"
	"slices"

	c "fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/plugin"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/object"
)

const (
	keyNode      = "node"
	keyName      = "iface"
	keyTimeout   = "timeout"
	keyPorts     = "bridge_ports"
	keyVLANAware = "bridge_vlan_aware"
	keyVLANs     = "bridge_vids"
	keySlaves    = "slaves"
	keyMode      = "bond_mode"
	keyPrimary   = "bond-primary"
	keyHash      = "bond_xmit_hash_policy"
	keyParent    = "vlan-raw-device"
	keyTag       = "vlan-id"
)

// Catalog returns the types by name. bpg has no data source for any of them.
func Catalog(session *cluster.Session) (map[string]*lifecycle.Resource, map[string]plugin.DataSource) {
	catalog := object.NewCatalog(session)
	catalog.Resource(bridge.declare(), object.Both("network_linux_bridge"))
	catalog.Resource(vlan.declare(), object.Both("network_linux_vlan"))
	catalog.Resource(bond.declare(), object.Short("network_linux_bond"))
	return catalog.Resources, catalog.DataSources
}

// A variety is one type of interface.
type variety struct {
	noun, doc string
	// serverType is its type in the API. marker is a key that only it has.
	serverType, marker string
	members            object.Members
	check              func(*c.Desired) diag.List
}

func (v variety) declare() *object.Type {
	t := &object.Type{
		Noun: v.noun, Doc: v.doc + " Every change reloads the node's network.",
		ID: "{node}:{iface}", Path: "/nodes/{node}/network/{iface}", Create: "POST /nodes/{node}/network",
		Gone: []string{"interface does not exist"}, File: File("{node}"),
		Members: object.Members{
			object.String("node_name", keyNode, object.Node, "The node.").Identity().Local(),
			object.String("name", keyName, Interface, "The interface's name.").Identity(),
			// An update that carries one address erases the other.
			object.String("address", "cidr", IPv4.Prefix("192.0.2.5/24", "192.0.2.6/25"), "The node's IPv4 address on this interface.").Resent(),
			object.String("address6", "cidr6", IPv6.Prefix("fd00::5/64", "fd00::6/80"), "The node's IPv6 address on this interface.").Resent(),
			object.String("gateway", "gateway", IPv4.Address("192.0.2.1", "192.0.2.2"), "The node's default IPv4 gateway."),
			object.String("gateway6", "gateway6", IPv6.Address("fd00::1", "fd00::2"), "The node's default IPv6 gateway."),
			object.Bool("autostart", "autostart", "Whether the interface is brought up.").Computed().Default("1").Absent("0").
				With(func(_ *c.Attr, field *c.Field) { field.Insists = true }),
			object.Number("mtu", "mtu", c.Whole(1280, 65520), "The size of the largest packet, in bytes."),
			object.String("comment", "comments", comment, "A comment."),
			object.Number("timeout_reload", keyTimeout, c.Whole(5, 1800), "How many seconds the reload of the node's network may take.").
				Computed().Default(reloadSeconds).Role(c.DestroyTimeout),
			object.Bool("pending_reload", factPending, "True while an edit of the interface is staged on its node. The next apply reloads the network.").Output().Local(),
			v.members,
		},
		Check:  func(d *c.Desired) diag.List { return append(checkGateways(d), v.check(d)...) },
		Review: review, Observe: observeMethods,
		Prepare: func(_ *lifecycle.Change, params url.Values) { params.Set("type", v.serverType) },
		OnRead:  v.read, OnCreate: create, OnUpdate: update, OnDelete: remove,
	}
	// Replacing an interface may cut its node off, so a value that is merely unknown is no reason for it.
	t.Dialect().Model.HoldsData = true
	return t
}

var bridge = variety{
	noun: "Bridge", doc: "A Linux bridge on a node.", serverType: "bridge", marker: keyPorts,
	members: object.Members{
		interfaceList("ports", keyPorts, "The interfaces that the bridge joins, in any order."),
		// Any value switches it on, 0 too.
		object.Bool("vlan_aware", keyVLANAware, "Whether the bridge filters by VLAN tag.").Computed().Absent("0").Deleted().Adoptable(),
		object.String("vids", keyVLANs, vlanSet, "The VLANs that a VLAN-aware bridge carries, "+allVLANs+" unless given.").Computed().Adoptable(),
	},
	check: func(d *c.Desired) diag.List {
		if aware := d.Wants[keyVLANAware]; d.Wants[keyVLANs].Value != "" && !aware.Unknown && aware.Value != "1" {
			return object.Invalid("vids", "Only a bridge with vlan_aware = true keeps them.")
		}
		return nil
	},
}

var bond = variety{
	noun: "Bond", doc: "A Linux bond on a node.", serverType: "bond", marker: keySlaves, check: checkBond,
	members: object.Members{
		interfaceList("slaves", keySlaves, "The interfaces that the bond joins, in any order.").Required(),
		object.String("bond_mode", keyMode, c.OneOf("balance-rr", "active-backup", "balance-xor", "broadcast", "802.3ad", "balance-tlb", "balance-alb"),
			"How traffic is spread over the slaves. A new bond without it gets balance-rr.").Chosen(),
		object.String("bond_primary", keyPrimary, Interface, "The slave that is preferred in the mode active-backup."),
		object.String("bond_xmit_hash_policy", keyHash, c.OneOf("layer2", "layer2+3", "layer3+4"), "What picks a packet's slave in the modes balance-xor and 802.3ad."),
	},
}

var bondName = regexp.MustCompile(`^bond\d+$`)

func checkBond(d *c.Desired) diag.List {
	mode, modeKnown := d.Stated(keyMode)
	primary := d.Wants[keyPrimary].Value
	switch slaves, known := d.Stated(keySlaves); {
	case known && slaves == "":
		return object.Invalid("slaves", "A bond needs at least one.")
	case known && primary != "" && !slices.Contains(c.Words(slaves), primary):
		return object.Invalid("bond_primary", primary+" is not one of the slaves.")
	case modeKnown && primary != "" && mode != "active-backup":
		return object.Invalid("bond_primary", "The server keeps it only in the mode active-backup.")
	case modeKnown && d.Wants[keyHash].Value != "" && mode != "balance-xor" && mode != "802.3ad":
		return object.Invalid("bond_xmit_hash_policy", "The server keeps it only in the modes balance-xor and 802.3ad.")
	}
	var problems diag.List
	if name, known := d.Stated(keyName); known && !bondName.MatchString(name) {
		problems.Warn(d.Wants[keyName].Path, "Proxmox will not recognise "+name+" as a bond",
			"It goes by the name, and shows any but bond0, bond1 and so on as unknown. It allows no VLAN on such an interface.")
	}
	return problems
}

var vlan = variety{
	noun: "VLAN", doc: "A Linux VLAN interface on a node.", serverType: "vlan", marker: keyParent, check: checkVLAN,
	members: object.Members{
		object.String("interface", keyParent, Interface, "The interface that carries the VLAN, which a name such as eno1.20 says already.").Chosen(),
		object.Number("vlan", keyTag, VLANID, "The VLAN's tag, which a name such as eno1.20 or vlan20 says already.").Chosen(),
	},
}

var tellingName = regexp.MustCompile(`^(?:(.+)\.|vlan)(\d+)$`)

// checkVLAN refuses what the name would silently override.
func checkVLAN(d *c.Desired) (problems diag.List) {
	name, known := d.Stated(keyName)
	told := append(tellingName.FindStringSubmatch(name), "", "", "")
	for _, part := range []struct{ key, attribute, byName string }{{keyParent, "interface", told[1]}, {keyTag, "vlan", told[2]}} {
		byName := VLANID.Canonical(part.byName)
		if stated := d.Wants[part.key].Value; byName != "" && stated != "" && stated != byName {
			problems = append(problems, object.Invalid(part.attribute, "The name "+name+" means "+byName+", and the server goes by the name.")...)
		} else if known && byName == "" && !d.Gives(part.key) {
			problems = append(problems, object.Invalid(part.attribute, "It is needed, since the name "+name+" does not say it as eno1.20 would.")...)
		}
	}
	return problems
}

// checkGateways refuses a gateway that the server would drop with its address family.
func checkGateways(d *c.Desired) diag.List {
	switch {
	case d.Wants["gateway6"].Value != "" && !d.Gives("cidr6"):
		return object.Invalid("gateway6", "The server keeps it only beside address6.")
	case d.Wants["gateway"].Value != "" && !d.Gives("cidr") && d.Wants["cidr6"].Value != "":
		return object.Invalid("gateway", "The server keeps it only beside address.")
	}
	return nil
}
