// Package network has bpg's types for the Linux interfaces of a node.
package network

import (
	"net/url"
	"regexp"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/preflight"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/needs"
	"fixpoint/internal/proxmox/noun"
	"fixpoint/internal/proxmox/object"
)

// The keys without a type are also looked up in replies.
const (
	keyNode      model.Address = "node"
	keyName                    = "iface"
	keyTimeout   model.Address = "timeout"
	keyPorts                   = "bridge_ports"
	keyVLANAware model.Address = "bridge_vlan_aware"
	keyVLANs     model.Address = "bridge_vids"
	keySlaves                  = "slaves"
	keyMode      model.Address = "bond_mode"
	keyPrimary   model.Address = "bond-primary"
	keyHash      model.Address = "bond_xmit_hash_policy"
	keyParent                  = "vlan-raw-device"
	keyTag       model.Address = "vlan-id"
)

// Register adds the types to a catalog. bpg has no data source for any of them.
func Register(catalog *object.Catalog) {
	catalog.Resource(bridge.declare(), object.Both("network_linux_bridge"))
	catalog.Resource(vlan.declare(), object.Both("network_linux_vlan"))
	catalog.Resource(bond.declare(), object.Short("network_linux_bond"))
}

type interfaceType struct {
	noun, doc string
	// serverType is its type in the API. marker is a key that only it has.
	serverType, marker string
	members            dialect.Members
	check              func(*converge.Desired) diag.List
}

func (v interfaceType) declare() *object.Type {
	t := &object.Type{
		Noun: v.noun, Doc: v.doc + " Every change reloads the node's network.",
		ID: "{node}:{iface}", Path: "/nodes/{node}/network/{iface}", Create: "POST /nodes/{node}/network",
		Gone: []string{"interface does not exist"}, File: File("{node}"),
		Members: dialect.Members{
			dialect.String("node_name", keyNode).Of(object.Node, "The node.").With(object.Identity, object.Local),
			dialect.String("name", keyName).Of(Interface, "The interface's name.").With(object.Identity),
			// An update that carries one address erases the other.
			dialect.String("address", "cidr").Of(model.IPv4.Prefix(nil, "192.0.2.5/24", "192.0.2.6/25"), "The node's IPv4 address on this interface.").With(object.Resent),
			dialect.String("address6", "cidr6").Of(model.IPv6.Prefix(nil, "fd00::5/64", "fd00::6/80"), "The node's IPv6 address on this interface.").With(object.Resent),
			dialect.String("gateway", "gateway").Of(model.IPv4.Address("192.0.2.1", "192.0.2.2"), "The node's default IPv4 gateway."),
			dialect.String("gateway6", "gateway6").Of(model.IPv6.Address("fd00::1", "fd00::2"), "The node's default IPv6 gateway."),
			dialect.Bool("autostart", "autostart").Of(model.Flag, "Whether the interface is brought up.").Computed().Default("1").Absent("0").
				Where(func(field *model.Field) { field.IfOmitted = model.AlwaysTheDefault }),
			dialect.Number("mtu", "mtu").Of(model.Whole(1280, 65520), "The size of the largest packet, in bytes."),
			dialect.String("comment", "comments").Of(comment, "A comment."),
			dialect.Number("timeout_reload", keyTimeout).Of(model.Whole(5, 1800), "How many seconds the reload of the node's network may take.").
				Computed().Default(reloadSeconds).Role(model.DestroyTimeout),
			object.FactOrNull("pending_reload", cty.Bool, factPending).Doc("True while an edit of the interface is staged on its node. The next apply reloads the network."),
			v.members,
		},
		Check:  func(d *converge.Desired) diag.List { return append(checkGateways(d), v.check(d)...) },
		Review: review, Observe: observeMethods,
		Prepare: func(_ *lifecycle.Change, params url.Values) { params.Set("type", v.serverType) },
		OnRead:  v.read, OnCreate: create, OnUpdate: update, OnDelete: remove,
		Adoption: lifecycle.Adoption{
			Subject: noun.Networks, Scope: func(s model.Object) string { return s.Get(keyNode) }, Offers: []lifecycle.Offer{{Noun: noun.Interface, Attr: "name", Local: true}},
			Key:    func(s model.Object) string { return "Interface " + s.Get(keyName) + " of node " + s.Get(keyNode) },
			Staged: func(s model.Object) bool { return s.Facts[factPending] == "1" },
			MadeUp: func(address model.Address, s model.Object) bool {
				told := append(vlanName.FindStringSubmatch(s.Get(keyName)), "", "", "")
				return s.Get(address) == model.Settings{keyParent: told[1], keyTag: told[2], keyMode: "balance-rr"}[address]
			},
			Refers: map[string][]lifecycle.Reference{
				"ports": interfaceName, "slaves": interfaceName, "bond_primary": interfaceName, "interface": interfaceName, "name": interfaceName,
			},
		},
		Census: object.Census{
			Is: v.describes, Skips: func(r object.Reply) bool { return r.Text("type") == "eth" || r.Text("type") == "loopback" },
			Sight: cluster.Sight{Objects: "Bridges", Privilege: "SDN.Audit", Path: "/sdn/zones/localnetwork"},
		},
	}
	if v.serverType == "bridge" {
		t.Provides = func(s model.Object) preflight.Thing { return needs.Bridge(s.Get(keyNode), s.Get(keyName)).Thing }
	}
	// Replacing an interface may cut its node off, so a value that is merely unknown is no reason for it.
	t.Dialect().Model.HoldsData = true
	return t
}

// interfaceName may go on with a VLAN's tag.
var interfaceName = []lifecycle.Reference{{Noun: noun.Interface}, {Noun: noun.Interface, Pattern: `^(.+)\.\d+$`}}

var bridge = interfaceType{
	noun: "Bridge", doc: "A Linux bridge on a node.", serverType: "bridge", marker: keyPorts,
	members: dialect.Members{
		interfaceList("ports", keyPorts, "The interfaces that the bridge joins, in any order."),
		// Any value switches it on, 0 too.
		dialect.Bool("vlan_aware", keyVLANAware).Of(model.Flag, "Whether the bridge filters by VLAN tag.").Computed().Absent("0").With(object.Deleted).IfOmitted(model.DefaultUnlessAdopted),
		dialect.String("vids", keyVLANs).Of(vlanSet, "The VLANs that a VLAN-aware bridge carries, "+allVLANs+" unless given.").Computed().IfOmitted(model.DefaultUnlessAdopted),
	},
	check: func(d *converge.Desired) diag.List {
		if aware := d.Wants[keyVLANAware]; d.Wants[keyVLANs].Value != "" && !aware.Unknown && aware.Value != "1" {
			return object.Invalid("vids", "Only a bridge with vlan_aware = true keeps them.")
		}
		return nil
	},
}

var bond = interfaceType{
	noun: "Bond", doc: "A Linux bond on a node.", serverType: "bond", marker: keySlaves, check: checkBond,
	members: dialect.Members{
		interfaceList("slaves", keySlaves, "The interfaces that the bond joins, in any order.").Required(),
		dialect.String("bond_mode", keyMode).Of(model.OneOf("balance-rr", "active-backup", "balance-xor", "broadcast", "802.3ad", "balance-tlb", "balance-alb"),
			"How traffic is spread over the slaves. A new bond without it gets balance-rr.").ServerChosen().Computed(),
		dialect.String("bond_primary", keyPrimary).Of(Interface, "The slave that is preferred in the mode active-backup."),
		dialect.String("bond_xmit_hash_policy", keyHash).Of(model.OneOf("layer2", "layer2+3", "layer3+4"), "What picks a packet's slave in the modes balance-xor and 802.3ad."),
	},
}

var bondName = regexp.MustCompile(`^bond\d+$`)

func checkBond(d *converge.Desired) diag.List {
	mode, modeKnown := d.Stated(keyMode)
	primary := d.Wants[keyPrimary].Value
	switch slaves, known := d.Stated(keySlaves); {
	case known && slaves == "":
		return object.Invalid("slaves", "A bond needs at least one.")
	case known && primary != "" && !slices.Contains(model.Words(slaves), primary):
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

var vlan = interfaceType{
	noun: "VLAN", doc: "A Linux VLAN interface on a node.", serverType: "vlan", marker: keyParent, check: checkVLAN,
	members: dialect.Members{
		dialect.String("interface", keyParent).Of(Interface, "The interface that carries the VLAN, which a name such as eno1.20 says already.").ServerChosen().Computed(),
		dialect.Number("vlan", keyTag).Of(VLANID, "The VLAN's tag, which a name such as eno1.20 or vlan20 says already.").ServerChosen().Computed(),
	},
}

var vlanName = regexp.MustCompile(`^(?:(.+)\.|vlan)(\d+)$`)

// checkVLAN refuses what the name would silently override.
func checkVLAN(d *converge.Desired) (problems diag.List) {
	name, known := d.Stated(keyName)
	told := append(vlanName.FindStringSubmatch(name), "", "", "")
	for _, part := range []struct {
		key               model.Address
		attribute, byName string
	}{{keyParent, "interface", told[1]}, {keyTag, "vlan", told[2]}} {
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
func checkGateways(d *converge.Desired) diag.List {
	switch {
	case d.Wants["gateway6"].Value != "" && !d.Gives("cidr6"):
		return object.Invalid("gateway6", "The server keeps it only beside address6.")
	case d.Wants["gateway"].Value != "" && !d.Gives("cidr") && d.Wants["cidr6"].Value != "":
		return object.Invalid("gateway", "The server keeps it only beside address.")
	}
	return nil
}
