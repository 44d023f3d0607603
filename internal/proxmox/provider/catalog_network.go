package provider

import (
	"fixpoint/internal/proxmox/bpg/firewall"
	"fixpoint/internal/proxmox/bpg/network"
	"fixpoint/internal/proxmox/bpg/sdn"
)

// networkCatalogs has the types for the firewall, node networks and SDN.
var networkCatalogs = []catalog{firewall.Catalog, network.Catalog, sdn.Catalog}
