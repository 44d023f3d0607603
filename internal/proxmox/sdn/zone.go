package sdn

import (
	"context"
	"slices"

	c "fixpoint/internal/converge"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/network"
	"fixpoint/internal/proxmox/object"
)

const (
	zonesPath   = "/cluster/sdn/zones"
	factState   = "@state"
	factPending = "@pending"
)

var anyZone = object.Members{
	object.String("id", "zone", shortID, "The zone's name.").Identity(),
	object.Set("nodes", "nodes", object.Node, "The nodes that have the zone's VNets. Without any, all have them.").Computed(),
	object.Number("mtu", "mtu", c.Whole(1, 65535), "The size of the largest packet, in bytes.").Computed().Adoptable().Samples("1400", "1450"),
	object.String("ipam", "ipam", longID, "The address management that records the zone's addresses, such as pve."),
	// The server refuses dnszone in a call that lacks dns.
	object.String("dns", "dns", longID, "The DNS plugin that registers guests' names.").Resent(),
	object.String("reverse_dns", "reversedns", longID, "The DNS plugin that registers guests' reverse records."),
	object.String("dns_zone", "dnszone", dnsName, "The domain in which guests' names are registered."),
	object.String("state", factState, c.Text, "Is new or changed while the zone has edits that are not applied.").Output().Local(),
	object.Bool("pending", factPending, "Whether the zone has edits that are not applied.").Absent("0").Output().Local(),
}

var (
	zoneBridge = object.String("bridge", "bridge", network.Interface, "The bridge that carries the zone on every node.").Required().Samples("vmbr0", "vmbr1")
	peer       = network.AnyIP.Address("192.0.2.1", "192.0.2.2")
)

func zoneFlag(name, key, doc string) *object.Field {
	return object.Bool(name, key, doc).Computed().Absent("0")
}

type zoneType struct {
	name, doc string
	members   object.Members
}

var zoneTypes = []zoneType{
	{"simple", "An SDN zone of bridges that each stay within their node.", object.Members{
		object.String("dhcp", "dhcp", c.OneOf("dnsmasq"), "The DHCP server for the zone's subnets."),
	}},
	{"vlan", "An SDN zone whose VNets are VLANs on a bridge.", object.Members{zoneBridge}},
	{"qinq", "An SDN zone whose VNets are VLANs inside a service VLAN.", object.Members{
		zoneBridge,
		object.Number("service_vlan", "tag", network.VLANID, "The outer VLAN's tag.").Required(),
		object.String("service_vlan_protocol", "vlan-protocol", c.OneOf("802.1q", "802.1ad"), "How the outer tag is encoded.").
			Computed().Default("802.1q").Absent("802.1q"),
	}},
	{"vxlan", "An SDN zone whose VNets are VXLAN tunnels between peers.", object.Members{
		object.Set("peers", "peers", peer, "The addresses of all tunnel ends.").Required(),
	}},
	{"evpn", "An SDN zone that is routed between nodes by BGP EVPN.", object.Members{
		object.String("controller", "controller", longID, "The EVPN controller.").Required(),
		object.Number("vrf_vxlan", "vrf-vxlan", vni, "The VXLAN id for routing between the VNets, which no VNet may have.").Required(),
		object.Set("exit_nodes", "exitnodes", object.Node, "The nodes that route to the outside.").Computed().Adoptable(),
		object.String("primary_exit_node", "exitnodes-primary", object.Node, "The exit node that takes all traffic while it is up."),
		object.String("rt_import", "rt-import", c.SetOf(c.Matching(`[\d.]+:\d+`, "a route target such as 65000:100"), ",", "65000:2,65000:1", "65000:3"),
			"The route targets of other networks to import."),
		zoneFlag("advertise_subnets", "advertise-subnets", "Announces whole subnets, so that silent guests are reached."),
		zoneFlag("disable_arp_nd_suppression", "disable-arp-nd-suppression", "Floods ARP and neighbour discovery, as floating addresses need."),
		zoneFlag("exit_nodes_local_routing", "exitnodes-local-routing", "Lets the exit nodes themselves reach the guests."),
	}},
}

func (z zoneType) declare() *object.Type {
	return &object.Type{
		Noun: "SDN zone", Doc: z.doc + needsApplier, Members: object.Members{anyZone, z.members},
		ID: "{zone}", Path: zonesPath + "/{zone}", Create: "POST " + zonesPath, Is: c.Settings{"type": z.name},
		Listed: true, Gone: gone, Digest: true, File: file, Review: changedByWrites(factState, factPending),
	}
}

func notePending(zone c.Settings, state string) {
	if state != "" {
		zone[factState], zone[factPending] = state, "1"
	}
}

func zonesSource() *object.Source {
	var names []string
	for _, z := range zoneTypes {
		names = append(names, z.name)
	}
	members := object.Members{anyZone, object.String("type", "type", c.Text, "The zone's type.")}
	for _, z := range zoneTypes {
		for _, member := range z.members {
			if member != zoneBridge {
				members = append(members, member)
			}
		}
	}
	all := &object.Type{ID: "{zone}", Members: append(members, zoneBridge)}
	return &object.Source{
		Doc: "Lists the SDN zones.", SDK: true,
		Inputs:  object.Members{object.String("type", "type", c.OneOf(names...), "Lists only the zones of this type.")},
		Columns: []object.Column{object.Rows("zones", "The zones, in the order of their ids.", all.Members)},
		List: func(ctx context.Context, client *api.Client, inputs c.Settings) ([]c.Settings, error) {
			zones, err := all.ListAt(zonesPath)(ctx, client, nil)
			if err != nil {
				return nil, err
			}
			var applied []object.Reply
			err = object.Driver{Type: all, Client: client}.Call(ctx, "GET "+zonesPath+"?pending=1", nil, nil, &applied)
			for _, zone := range zones {
				if i := slices.IndexFunc(applied, func(r object.Reply) bool { return r.Text("zone") == zone["zone"] }); i >= 0 {
					notePending(zone, applied[i].Text("state"))
				}
			}
			return slices.DeleteFunc(zones, func(zone c.Settings) bool { return inputs["type"] != "" && zone["type"] != inputs["type"] }), err
		},
	}
}
