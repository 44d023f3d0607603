package disks

import (
	"context"
	"slices"
	"strings"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/noun"
	"fixpoint/internal/proxmox/object"
)

var errNotInstalled = api.Saying("not installed", "configuration not initialized")

var zpoolAdoption = lifecycle.Adoption{
	Subject: noun.Storages, Scope: func(pool model.Object) string { return pool.Get("node") },
	Offers: []lifecycle.Offer{{Noun: noun.ZFSPool, Attr: "name", Local: true}},
}

// dataPools leaves out the pool that a node boots from.
func dataPools(ctx context.Context, d object.Driver, place model.Object) (entries []lifecycle.Entry, err error) {
	pools, err := d.Listing(ctx, api.Path("nodes", place.Get("node"), "disks", "zfs"), lifecycle.Refresh)
	if errNotInstalled.Matches(err) {
		return nil, nil
	}
	for _, pool := range pools {
		if pool.Text("name") != "rpool" {
			entries = append(entries, lifecycle.Entry{ImportID: place.Get("node") + "/" + pool.Text("name")})
		}
	}
	return entries, err
}

var cephAdoption = lifecycle.Adoption{Subject: noun.Storages, Name: func(pool model.Object) string { return pool.Get("name") }}

// firstCephNode is the first node that lists pools, since all that have Ceph list the same.
func firstCephNode(ctx context.Context, d object.Driver) ([]model.Object, error) {
	places, failure := object.EachNode(ctx, d)
	for _, place := range places {
		if _, err := d.Listing(ctx, cephPath(place.Get("node")), lifecycle.Refresh); err == nil {
			return []model.Object{place}, nil
		} else if !errNotInstalled.Matches(err) {
			failure = err
		}
	}
	return nil, failure
}

// ownCephPools leaves out Ceph's own, and takes the two of an erasure coding as one.
func ownCephPools(ctx context.Context, d object.Driver, place model.Object) (entries []lifecycle.Entry, err error) {
	pools, err := d.Listing(ctx, cephPath(place.Get("node")), lifecycle.Refresh)
	for _, pool := range pools {
		name := pool.Text("pool_name")
		stem := name[:max(0, strings.LastIndex(name, "-"))]
		if pair := ownPools(model.NewObject(model.Settings{"name": stem}), pools); len(pair) == 2 && (name == stem+"-data" || name == stem+"-metadata") {
			name = stem
		}
		entry := lifecycle.Entry{ImportID: place.Get("node") + "/" + name}
		if !strings.HasPrefix(name, ".") && !slices.ContainsFunc(entries, func(other lifecycle.Entry) bool { return other.ImportID == entry.ImportID }) {
			entries = append(entries, entry)
		}
	}
	return entries, err
}
