package provider

import (
	"slices"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/plugin"
	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/telmate"
)

// A catalog returns some of the provider's resource types and data sources, by name.
type catalog func(*cluster.Session) (map[string]*lifecycle.Resource, map[string]plugin.DataSource)

// Each area lists its catalogs in its own catalog_*.go, not here.
var catalogs = slices.Concat(guestCatalogs, objectCatalogs, fileCatalogs, networkCatalogs)

var guestCatalogs = []catalog{
	func(session *cluster.Session) (map[string]*lifecycle.Resource, map[string]plugin.DataSource) {
		return bpg.Resources(session), nil
	},
	telmate.Catalog,
}
