// Package telmate is the dialect of Telmate/proxmox 2.9 and 3.0: its names, types and defaults, mapped onto our models.
package telmate

import (
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/plugin"
	"fixpoint/internal/proxmox/cluster"
)

// Catalog returns the resource types and data sources by name.
func Catalog(*cluster.Session) (map[string]*lifecycle.Resource, map[string]plugin.DataSource) {
	return nil, nil
}
