package provider

import (
	"fixpoint/internal/proxmox/access"
	"fixpoint/internal/proxmox/datacenter"
	"fixpoint/internal/proxmox/ha"
)

// objectCatalogs has the types for access, HA and the datacenter.
var objectCatalogs = []catalog{access.Catalog, ha.Catalog, datacenter.Catalog}
