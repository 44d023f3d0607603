package disks

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/object"
)

const (
	// factPools has Ceph's own pools: the one of that name, or with erasure coding NAME-data and then NAME-metadata.
	factPools model.Fact = "pools"
	// factCoded is set if the first of them has erasure coding.
	factCoded        model.Fact = "coded"
	factApplications model.Fact = "applications"
	// factAsked is the node that has answered.
	factAsked model.Fact = "asked"
)

var (
	// ofCopies are the settings of the last pool, and ofData those of the first. ofBoth are read from the first.
	ofCopies = []model.Address{"size", "min_size", "crush_rule"}
	ofData   = []model.Address{"pg_num", "pg_num_min", "target_size", "target_size_ratio"}
	ofBoth   = []model.Address{"application", keyAutoscale}

	cephDestroyOptions = []model.Address{"force", "remove_storages", "remove_ecprofile"}
)

func cephPools(pool model.Object) []string { return strings.Fields(pool.Facts[factPools]) }

func cephPath(node string, more ...string) string {
	return api.Path(append([]string{"nodes", node, "ceph", "pool"}, more...)...)
}

// listCephPools turns to the other nodes if the one that is named is down or has left the cluster.
func listCephPools(ctx context.Context, d object.Driver, node string, occasion lifecycle.Occasion) (asked string, pools []object.Reply, err error) {
	pools, err = d.Listing(ctx, cephPath(node), occasion)
	if err == nil || errors.Is(err, api.ErrForbidden) {
		return node, pools, err
	}
	nodes, _ := d.Session.IndexFor(d.Client, occasion).Nodes(ctx) // The first error is the one to report.
	if named, isMember := nodes[node]; isMember && !named.Offline() && !api.NodeIsDown(err) {
		return node, nil, err
	}
	for _, other := range slices.Sorted(maps.Keys(nodes)) {
		if other == node || nodes[other].Offline() {
			continue
		}
		if pools, failure := d.Listing(ctx, cephPath(other), occasion); failure == nil {
			return other, pools, nil
		}
	}
	return node, nil, err
}

// ownPools returns the entries that make up a resource's pool. Only an import may find that it has erasure coding.
func ownPools(last model.Object, all []object.Reply) (own []object.Reply) {
	named := func(names ...string) (found []object.Reply) {
		for _, name := range names {
			if i := slices.IndexFunc(all, func(entry object.Reply) bool { return entry.Text("pool_name") == name }); i >= 0 {
				found = append(found, all[i])
			}
		}
		return found
	}
	name := last.Get("name")
	pair := named(name+"-data", name+"-metadata")
	switch isImport := last.Get("size") == ""; { // Every state has that.
	case last.Facts[factPools] != "":
		return named(cephPools(last)...)
	case last.Get(keyCoding) != "", isImport && named(name) == nil && pair != nil && pair[0].Text("type") == "erasure":
		return pair
	}
	return named(name)
}

func readCephPool(ctx context.Context, d object.Driver, last model.Object, occasion lifecycle.Occasion) (model.Object, error) {
	node, all, err := listCephPools(ctx, d, last.Get("node"), occasion)
	if err != nil {
		return model.Object{}, err
	}
	own := ownPools(last, all)
	if own == nil {
		return model.Object{}, lifecycle.ErrGone
	}
	now, used := model.NewObject(d.Type.Identity(last)), 0
	var names []string
	for i, entry := range own {
		// The list has the autoscaler's settings only while that is running.
		var status object.Reply
		if err := d.Client.Get(ctx, cephPath(node, entry.Text("pool_name"), "status"), nil, &status); err != nil {
			return model.Object{}, err
		}
		addresses := ofCopies
		if i == 0 {
			addresses = slices.Concat(ofCopies, ofData, ofBoth)
		}
		for _, address := range addresses {
			now.Set(address, status.Text(string(address)))
		}
		names, used = append(names, entry.Text("pool_name")), used+number(entry.Text("bytes_used"))
	}
	// Ceph takes its time to arrive at a new number of placement groups.
	now.Set("pg_num", cmp.Or(own[0].Options("autoscale_status", "")["pg_num_target"], now.Get("pg_num")))
	applications := model.Sorted(own[0].Options("application_metadata", ""))
	now.Set("application", cmp.Or(applications...))
	for _, option := range cephDestroyOptions {
		now.Set(option, last.Get(option))
	}
	now.Facts = model.Facts{factPools: strings.Join(names, " "), factAsked: node, factUsed: model.FormatNumber(float64(used))}
	now.Facts.Set(factApplications, strings.Join(applications, " "))
	if own[0].Text("type") == "erasure" {
		now.Facts[factCoded] = "1"
	}
	return now, noteContents(ctx, d, node, now, occasion, func(storage object.Reply) bool {
		// One with monitors of its own is on another cluster.
		return storage.Text("type") == "rbd" && storage.Text("monhost") == "" &&
			(slices.Contains(names, cmp.Or(storage.Text("pool"), "rbd")) || slices.Contains(names, storage.Text("data-pool")))
	})
}

func createCephPool(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
	params, name := stated(change.Intent, slices.Concat(ofCopies, ofData, ofBoth, []model.Address{"name", keyCoding, "add_storages"})...), change.Intent.Get("name")
	if change.Next.Facts.Set(factPools, name); params.Has(keyCoding) {
		change.Next.Facts.Set(factPools, name+"-data "+name+"-metadata")
		// The server would give these to the small pool for metadata too. The update that follows sets them.
		for _, address := range ofData[1:] {
			params.Del(string(address))
		}
	}
	if definesStorage(change.Intent) {
		// The server would notice only when it has made the pool.
		storages, err := d.Listing(ctx, "/storage", lifecycle.BeforeWrite)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(storages, func(storage object.Reply) bool { return storage.Text("storage") == name }) {
			if _, err := d.ReadWithHooks(ctx, change.Intent, lifecycle.BeforeWrite); errors.Is(err, lifecycle.ErrGone) {
				return errors.New("there is a storage " + name + " already. Remove it, or set add_storages = false")
			}
		}
	}
	return create(ctx, d, change, "cephcreatepool", cephPath(change.Intent.Get("node")), params)
}

func updateCephPool(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
	node := change.Observed.Facts[factAsked]
	if step, moves := change.Steps.Find("node"); moves {
		node = step.To
		change.Next.Set("node", node)
	}
	pools := cephPools(change.Observed)
	for i, pool := range pools {
		addresses := ofBoth
		if i == 0 {
			addresses = slices.Concat(addresses, ofData)
		}
		if i == len(pools)-1 {
			addresses = slices.Concat(addresses, ofCopies)
		}
		params := url.Values{}
		for _, address := range addresses {
			if step, stepped := change.Steps.Find(address); stepped {
				params.Set(string(address), cmp.Or(step.To, "0"))
			}
		}
		for _, call := range inTurn(params, change.After("min_size")) {
			if err := d.Client.Run(ctx, http.MethodPut, cephPath(node, pool), call); err != nil {
				return err
			}
		}
	}
	return nil
}

// inTurn splits an update into calls. A new size resets min_size, which the same call would skip as unchanged.
func inTurn(params url.Values, minSize string) (calls []url.Values) {
	if size := params.Get("size"); size != "" {
		calls = append(calls, url.Values{"size": {size}})
		if params.Del("size"); number(minSize) <= number(size) {
			params.Set("min_size", minSize)
		}
	}
	if len(params) > 0 {
		calls = append(calls, params)
	}
	return calls
}

func destroyCephPool(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
	if err := refuseUnseenVolumes(change); err != nil {
		return err
	}
	if change.Successor != nil {
		if reason := whyNoStorage(change.Successor.Intent, change.Observed); reason != "" {
			return noSuccessor(reason)
		}
	}
	pools := cephPools(change.Observed)
	for i, pool := range pools {
		params := stated(change.Intent, cephDestroyOptions...)
		if i < len(pools)-1 {
			params.Del("remove_storages") // The server tells by them whether a pool is in use.
		}
		if err := d.Client.Run(ctx, http.MethodDelete, cephPath(change.Observed.Facts[factAsked], pool), params); err != nil {
			return err
		}
	}
	return nil
}
