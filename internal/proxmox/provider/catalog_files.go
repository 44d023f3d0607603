package provider

import (
	"fixpoint/internal/proxmox/files"
	"fixpoint/internal/proxmox/inventory"
)

// fileCatalogs has the types for files and the inventory of guests and nodes.
var fileCatalogs = []catalog{files.Catalog, inventory.Catalog}
