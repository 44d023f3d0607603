package sdn

import (
	"context"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/network"
	"fixpoint/internal/proxmox/noun"
	"fixpoint/internal/proxmox/object"
)

const (
	zonesPath              = "/cluster/sdn/zones"
	factState   model.Fact = "state"
	factPending model.Fact = "pending"
)

const stateDoc = "Is new or changed while the zone has edits that are not applied."

var anyZone = dialect.Members{
	dialect.String("id", "zone").Of(shortID, "The zone's name.").With(object.Identity),
	object.Set("nodes", "nodes", object.Node, "The nodes that have the zone's VNets. Without any, all have them.").Computed(),
	dialect.Number("mtu", "mtu").Of(model.Whole(1, 65535), "The size of the largest packet, in bytes.").Computed().IfOmitted(model.DefaultUnlessAdopted).Samples("1400", "1450"),
	dialect.String("ipam", "ipam").Of(longID, "The address management that records the zone's addresses, such as pve."),
	// The server refuses dnszone in a call that lacks dns.
	dialect.String("dns", "dns").Of(longID, "The DNS plugin that registers guests' names.").With(object.Resent),
	dialect.String("reverse_dns", "reversedns").Of(longID, "The DNS plugin that registers guests' reverse records."),
	dialect.String("dns_zone", "dnszone").Of(dnsName, "The domain in which guests' names are registered."),
	dialect.Fact("pending", cty.Bool, factPending).Doc("Whether the zone has edits that are not applied."),
}

var (
	zoneBridge = dialect.String("bridge", "bridge").Of(network.Interface, "The bridge that carries the zone on every node.").Required().Samples("vmbr0", "vmbr1")
	peer       = model.AnyIP.Address("192.0.2.1", "192.0.2.2")
)

func zoneFlag(name string, address model.Address, doc string) *dialect.Attr {
	return dialect.Bool(name, address).Of(model.Flag, doc).Computed().Absent("0")
}

type zoneType struct {
	name, doc string
	members   dialect.Members
}

var zoneTypes = []zoneType{
	{"simple", "An SDN zone of bridges that each stay within their node.", dialect.Members{
		dialect.String("dhcp", "dhcp").Of(model.OneOf("dnsmasq"), "The DHCP server for the zone's subnets."),
	}},
	{"vlan", "An SDN zone whose VNets are VLANs on a bridge.", dialect.Members{zoneBridge}},
	{"qinq", "An SDN zone whose VNets are VLANs inside a service VLAN.", dialect.Members{
		zoneBridge,
		dialect.Number("service_vlan", "tag").Of(network.VLANID, "The outer VLAN's tag.").Required(),
		dialect.String("service_vlan_protocol", "vlan-protocol").Of(model.OneOf("802.1q", "802.1ad"), "How the outer tag is encoded.").
			Computed().Default("802.1q").Absent("802.1q"),
	}},
	{"vxlan", "An SDN zone whose VNets are VXLAN tunnels between peers.", dialect.Members{
		object.Set("peers", "peers", peer, "The addresses of all tunnel ends.").Required(),
	}},
	{"evpn", "An SDN zone that is routed between nodes by BGP EVPN.", dialect.Members{
		dialect.String("controller", "controller").Of(longID, "The EVPN controller.").Required(),
		dialect.Number("vrf_vxlan", "vrf-vxlan").Of(vni, "The VXLAN id for routing between the VNets, which no VNet may have.").Required(),
		object.Set("exit_nodes", "exitnodes", object.Node, "The nodes that route to the outside.").Computed().IfOmitted(model.DefaultUnlessAdopted),
		dialect.String("primary_exit_node", "exitnodes-primary").Of(object.Node, "The exit node that takes all traffic while it is up."),
		dialect.String("rt_import", "rt-import").Of(model.SetOf(model.Matching(`[\d.]+:\d+`, "a route target such as 65000:100"), ",", "65000:2,65000:1", "65000:3"),
			"The route targets of other networks to import."),
		zoneFlag("advertise_subnets", "advertise-subnets", "Announces whole subnets, so that silent guests are reached."),
		zoneFlag("disable_arp_nd_suppression", "disable-arp-nd-suppression", "Floods ARP and neighbour discovery, as floating addresses need."),
		zoneFlag("exit_nodes_local_routing", "exitnodes-local-routing", "Lets the exit nodes themselves reach the guests."),
	}},
}

func (z zoneType) declare() *object.Type {
	return &object.Type{
		Noun: "SDN zone", Doc: z.doc + needsApplier, Members: dialect.Members{anyZone, z.members, object.FactOrNull("state", cty.String, factState).Doc(stateDoc)},
		ID: "{zone}", Path: zonesPath + "/{zone}", Create: "POST " + zonesPath, Is: map[string]string{"type": z.name},
		Adoption: lifecycle.Adoption{
			Subject: noun.SDN, Offers: []lifecycle.Offer{{Noun: noun.Zone, Attr: "id"}},
			Refers: map[string][]lifecycle.Reference{"controller": lifecycle.Naming(noun.Controller), "bridge": {{Noun: noun.Interface, InEveryScope: true}}},
		},
		Census: object.Census{Sight: sight, Derived: []string{"mac"}},
		Listed: true, Gone: gone, Digest: true, File: file,
		Review: func(p *converge.Plan) {
			if p.Model.Writes(p.Steps) {
				p.UnknownFact(factState, factPending)
			}
		},
	}
}

func notePending(zone model.Object, state string) {
	if state != "" {
		zone.Facts[factState], zone.Facts[factPending] = state, "1"
	}
}

func zonesSource() *object.Source {
	var names []string
	members := dialect.Members{anyZone, dialect.Fact("state", cty.String, factState).Doc(stateDoc), dialect.String("type", "type").Of(model.Text, "The zone's type.")}
	for _, z := range zoneTypes {
		names = append(names, z.name)
		members = append(members, slices.DeleteFunc(slices.Clone(z.members), func(member dialect.Member) bool { return member == zoneBridge }))
	}
	all := &object.Type{ID: "{zone}", Members: append(members, zoneBridge)}
	return &object.Source{
		Doc: "Lists the SDN zones.", SDK: true,
		Inputs:  dialect.Members{dialect.String("type", "type").Of(model.OneOf(names...), "Lists only the zones of this type.")},
		Columns: []object.Column{object.Rows("zones", "The zones, in the order of their ids.", all.Members)},
		List: func(ctx context.Context, client *api.Client, inputs model.Object) ([]model.Object, error) {
			zones, err := all.ListAt(zonesPath)(ctx, client, model.Object{})
			if err != nil {
				return nil, err
			}
			var applied []object.Reply
			err = object.Driver{Type: all, Client: client}.Call(ctx, "GET "+zonesPath+"?pending=1", nil, nil, &applied)
			for _, zone := range zones {
				if i := slices.IndexFunc(applied, func(r object.Reply) bool { return r.Text("zone") == zone.Get("zone") }); i >= 0 {
					notePending(zone, applied[i].Text("state"))
				}
			}
			return slices.DeleteFunc(zones, func(zone model.Object) bool {
				return inputs.Get("type") != "" && zone.Get("type") != inputs.Get("type")
			}), err
		},
	}
}

func controllerType() *object.Type {
	return &object.Type{
		Noun: "EVPN controller", Doc: "The BGP setup for EVPN zones, of which a cluster has one." + needsApplier,
		ID: "{controller}", Path: "/cluster/sdn/controllers/{controller}", Create: "POST /cluster/sdn/controllers", Is: map[string]string{"type": "evpn"},
		Adoption: lifecycle.Adoption{
			Subject: noun.SDN, Offers: []lifecycle.Offer{{Noun: noun.Controller, Attr: "id"}}, Refers: map[string][]lifecycle.Reference{"fabric": lifecycle.Naming(noun.Fabric)},
		},
		Census: object.Census{Derived: []string{}},
		Listed: true, Gone: gone, Digest: true, File: file,
		Review: func(p *converge.Plan) {
			if p.Model.Writes(p.Steps) {
				p.Unknown("digest")
			}
		},
		Members: dialect.Members{
			dialect.String("id", "controller").Of(longID, "The controller's name.").With(object.Identity),
			dialect.Number("asn", "asn").Of(model.Whole(0, 1<<32-1), "The number of the autonomous system.").Required(),
			object.Set("peers", "peers", peer, "The addresses of all nodes and route reflectors."),
			dialect.String("fabric", "fabric").Of(fabricID, "The SDN fabric whose nodes are the peers, from Proxmox VE 9."),
			dialect.String("digest", "digest").Of(model.Text, "A checksum of the configuration of all controllers.").Output(),
		},
		Check: object.ExactlyOne("peers and fabric", "peers", "fabric"),
	}
}
