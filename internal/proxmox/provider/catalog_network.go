package provider

import (
	"fixpoint/internal/proxmox/bpg/firewall"
)

// networkCatalogs has the types for the firewall, node networks and SDN.
var networkCatalogs = []catalog{firewall.Catalog}
