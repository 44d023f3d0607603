package sdn

import (
	"fixpoint/internal/proxmox/object"
)

func vnetType() *object.Type {
	return &object.Type{
		Noun: "VNet", Doc: "A virtual network in an SDN zone, which guests use as their bridge." + needsApplier,
		ID: "{vnet}", Path: "/cluster/sdn/vnets/{vnet}", Create: "POST /cluster/sdn/vnets", Gone: gone, Digest: true, File: file,
		Members: object.Members{
			object.String("id", "vnet", shortID, "The VNet's name.").Identity(),
			object.String("zone", "zone", shortID, "The zone, which the server changes only while the VNet has no subnet.").Required(),
			object.String("alias", "alias", object.Line, "A name for people."),
			object.Number("tag", "tag", vni, "The VLAN tag or VXLAN id."),
			object.Bool("isolate_ports", "isolate-ports", "Keeps the guests on one node from reaching each other.").Absent("0"),
			object.Bool("vlan_aware", "vlanaware", "Lets guests use VLAN tags of their own.").Absent("0"),
		},
	}
}
