package provider

import (
	"fixpoint/internal/proxmox/bpg/access"
	"fixpoint/internal/proxmox/bpg/datacenter"
	"fixpoint/internal/proxmox/bpg/ha"
)

// objectCatalogs has the types for access, HA and the datacenter.
var objectCatalogs = []catalog{access.Catalog, ha.Catalog, datacenter.Catalog}
