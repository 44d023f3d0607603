package sdn

import (
	c "fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/proxmox/object"
)

func controllerType() *object.Type {
	return &object.Type{
		Noun: "EVPN controller", Doc: "The BGP setup for EVPN zones, of which a cluster has one." + needsApplier,
		ID: "{controller}", Path: "/cluster/sdn/controllers/{controller}", Create: "POST /cluster/sdn/controllers", Is: c.Settings{"type": "evpn"},
		Listed: true, Gone: gone, Digest: true, File: file, Review: changedByWrites("digest"),
		Members: object.Members{
			object.String("id", "controller", longID, "The controller's name.").Identity(),
			object.Number("asn", "asn", c.Whole(0, 1<<32-1), "The number of the autonomous system.").Required(),
			object.Set("peers", "peers", peer, "The addresses of all nodes and route reflectors."),
			object.String("fabric", "fabric", longID, "The SDN fabric whose nodes are the peers, from Proxmox VE 9."),
			object.String("digest", "digest", c.Text, "A checksum of the configuration of all controllers.").Output(),
		},
		Check: func(d *c.Desired) diag.List { return object.ExactlyOne(d, "peers and fabric", "peers", "fabric") },
	}
}
