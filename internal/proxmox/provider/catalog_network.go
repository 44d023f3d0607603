package provider

import (
	"fixpoint/internal/proxmox/firewall"
	"fixpoint/internal/proxmox/network"
	"fixpoint/internal/proxmox/sdn"
)

// networkCatalogs has the types for the firewall, node networks and SDN.
var networkCatalogs = []catalog{firewall.Catalog, network.Catalog, sdn.Catalog}
