package datadisk

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/noun"
)

// Adoption finds the disks of NoGuest. Those of another id that no guest has are more likely left over.
func (d Driver) Adoption() *lifecycle.Adoption {
	return &lifecycle.Adoption{
		Subject: noun.Storages, List: d.list,
		Key:  func(disk model.Object) string { return "Data disk " + disk.Get("storage") + ":" + disk.Get("name") },
		Name: func(disk model.Object) string { return disk.Get("name") },
		MadeUp: func(address model.Address, disk model.Object) bool {
			return address == "owner" || disk.Get(address) == "raw"
		},
		Offers: []lifecycle.Offer{{Noun: noun.Volume, Attr: "path_in_datastore"}},
		Refers: map[string][]lifecycle.Reference{"datastore_id": noun.StorageOf},
	}
}

func (d Driver) list(ctx context.Context) (entries []lifecycle.Entry, failures error) {
	index := d.Session.IndexFor(d.Session.Client(), lifecycle.Refresh)
	if err := index.Sees(ctx, cluster.Sight{Objects: "Data disks", Privilege: "VM.Config.Disk", Path: "/vms/" + NoGuest}); err != nil {
		return nil, err
	}
	nodes, failures := index.Nodes(ctx)
	listed := map[string]bool{}
	for _, node := range slices.Sorted(maps.Keys(nodes)) {
		storages, err := index.StoragesOn(ctx, node)
		failures = errors.Join(failures, err)
		for id, storage := range storages {
			if !storage.Holds("images") || listed[id] && storage.Shared.True() {
				continue
			}
			volumes, err := cluster.Get[[]struct{ VolID string }](ctx, index, api.Path("nodes", node, "storage", id, "content"), url.Values{"vmid": {NoGuest}, "content": {"images"}})
			failures, listed[id] = errors.Join(failures, err), true
			for _, volume := range volumes {
				entries = append(entries, lifecycle.Entry{ImportID: node + "/" + volume.VolID})
			}
		}
	}
	return entries, failures
}
