package provider

import (
	"fixpoint/internal/proxmox/bpg/files"
	"fixpoint/internal/proxmox/bpg/inventory"
)

// fileCatalogs has the types for files and the inventory of guests and nodes.
var fileCatalogs = []catalog{files.Catalog, inventory.Catalog}
