package cluster

import (
	"context"
	"net/url"

	"fixpoint/internal/proxmox/api"
)

// Storage is an entry of a listing of storages. Those lack the ones that the caller has no privilege on.
type Storage struct {
	ID     string     `json:"storage"`
	Type   string     `json:"type"`
	Shared api.Scalar `json:"shared"`
	// KRBD is only in the cluster's listing.
	KRBD api.Scalar `json:"krbd"`
}

// Storages returns the cluster's storages, by id.
func (x *Index) Storages(ctx context.Context) (map[string]Storage, error) {
	return x.listStorages(ctx, "/storage", nil)
}

// StoragesOn returns the storages that a node can use, by id.
func (x *Index) StoragesOn(ctx context.Context, node string) (map[string]Storage, error) {
	return x.listStorages(ctx, api.Path("nodes", node, "storage"), url.Values{"enabled": {"1"}})
}

func (x *Index) listStorages(ctx context.Context, path string, params url.Values) (map[string]Storage, error) {
	return x.storages.get(path, func() (map[string]Storage, error) {
		return listing(ctx, x.client, path, params, func(s Storage) string { return s.ID })
	})
}
