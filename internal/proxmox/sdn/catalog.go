// Package sdn has bpg's types for software-defined networks. They edit the cluster's SDN configuration, which takes
// effect when it is applied.
package sdn

import (
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/object"
)

// file is what all SDN objects take turns at. The server has one lock for them.
const file = "sdn"

const needsApplier = " It takes effect when the SDN configuration is applied."

var (
	shortID = model.Matching(`[a-zA-Z][a-zA-Z0-9]{1,7}`, "a letter followed by 1 to 7 letters or digits", "one", "two")
	longID  = model.Matching(`[a-zA-Z][\w-]*[a-zA-Z0-9]`, "letters, digits, hyphens and underscores, starting with a letter", "one", "two")
	dnsName = model.Matching(`[a-zA-Z0-9]([a-zA-Z0-9.-]*[a-zA-Z0-9])?`, "a DNS name", "one.example", "two.example")
	vni     = model.Whole(1, 1<<24-1)
	gone    = []string{"does not exist"}
)

var sight = cluster.Sight{Objects: "SDN objects", Privilege: "SDN.Audit", Path: "/sdn"}

// Register adds the types and data sources to a catalog.
func Register(catalog *object.Catalog) {
	for _, z := range zoneTypes {
		zone := trackPending(catalog.Session, "zone", z.declare())
		catalog.Resource(zone, object.Both("sdn_zone_"+z.name))
		catalog.Source(zone.Lookup("Reads an SDN zone of the type "+z.name+"."), object.Both("sdn_zone_"+z.name))
	}
	catalog.Source(zonesSource(), object.Both("sdn_zones"))

	vnet := trackPending(catalog.Session, "vnet", vnetType())
	catalog.Resource(vnet, object.Both("sdn_vnet"))
	catalog.Source(vnet.Lookup("Reads an SDN VNet."), object.Both("sdn_vnet"))
	catalog.Source(&object.Source{
		Doc: "Lists the SDN VNets.", SDK: true, List: vnet.ListAt("/cluster/sdn/vnets"),
		Columns: []object.Column{object.Rows("vnets", "The VNets, in the order of their ids.", vnet.Members)},
	}, object.Both("sdn_vnets"))

	subnet := trackPending(catalog.Session, keySubnet, subnetType())
	catalog.Resource(subnet, object.Both("sdn_subnet"))
	addSubnetSource(catalog, subnet, object.Both("sdn_subnet"))

	controller := trackPending(catalog.Session, "controller", controllerType())
	lookup := controller.Lookup("Reads the EVPN controller.")
	lookup.SDK = true // bpg gives empty values here, not nulls.
	catalog.Resource(controller, object.Short("sdn_controller_evpn"))
	catalog.Source(lookup, object.Short("sdn_controller_evpn"))

	for _, p := range protocols {
		fabric, node := trackPending(catalog.Session, kindFabric, p.fabricType()), trackPending(catalog.Session, kindFabricNode, p.nodeType())
		catalog.Resource(fabric, object.Both("sdn_fabric_"+p.name))
		catalog.Source(fabric.Lookup("Reads an "+p.title+" fabric."), object.Both("sdn_fabric_"+p.name))
		catalog.Resource(node, object.Both("sdn_fabric_node_"+p.name))
		catalog.Source(node.Lookup("Reads a node of an "+p.title+" fabric."), object.Both("sdn_fabric_node_"+p.name))
	}

	catalog.Resource(applier{catalog.Session}.declare(), object.Both("sdn_applier"))
}
