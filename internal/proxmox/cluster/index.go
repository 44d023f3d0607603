package cluster

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
)

// The two kinds of guest, as the API's paths name them.
const (
	VM        = "qemu"
	Container = "lxc"
)

const largeCluster = 200 // guests

// Place is where a guest is. It has only what the cluster's listing gives without lag.
type Place struct {
	ID      api.Scalar `json:"vmid"`
	Kind    string     `json:"type"`
	Node    string     `json:"node"`
	Pool    string     `json:"pool"`
	HAState string     `json:"hastate"`
}

// Path returns the guest's API path, followed by more segments.
func (p Place) Path(segments ...string) string {
	return api.Path("nodes", p.Node, p.Kind, string(p.ID)) + api.Path(segments...)
}

// Status is what a guest's own node says of it.
type Status struct {
	ID       api.Scalar `json:"vmid"`
	Name     api.Scalar `json:"name"`
	Status   string     `json:"status"`
	Template api.Scalar `json:"template"`
	Lock     string     `json:"lock"`
	// QMPStatus is what a VM's QEMU says of itself. Listings lack it.
	QMPStatus string `json:"qmpstatus"`
	HA        struct {
		Managed api.Scalar `json:"managed"`
		State   string     `json:"state"`
	} `json:"ha"`
}

// HAResource is a guest's entry in the HA configuration.
type HAResource struct {
	SID   string `json:"sid"`
	State string `json:"state"`
	Group string `json:"group"`
}

// TagStyle is how the datacenter treats tags.
type TagStyle struct {
	Ordering      string     `json:"ordering"`
	CaseSensitive api.Scalar `json:"case-sensitive"`
}

// Index holds the listings that guests share. Each is fetched once, when it is first needed.
type Index struct {
	client     *api.Client
	generation uint64

	places    memo[map[string]Place]
	statuses  memo[map[string]Status]
	resources memo[map[string]HAResource]
	tagStyle  memo[TagStyle]
	members   memo[[]Place]
	storages  memo[map[string]Storage]
	asked     atomic.Bool
}

// memo shares one fetch for each key. A failure is shared too, so that a dead node is asked once.
type memo[T any] struct{ fetches sync.Map }

func (m *memo[T]) get(key string, fetch func() (T, error)) (T, error) {
	shared, _ := m.fetches.LoadOrStore(key, sync.OnceValues(fetch))
	return shared.(func() (T, error))()
}

// Index returns the shared listings, which no write of ours is newer than.
func (s *Session) Index() (*Index, error) {
	client, err := s.Client()
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index == nil || s.index.generation != client.Generation() {
		s.index = NewIndex(client)
	}
	return s.index, nil
}

// NewIndex returns listings of which nothing is fetched yet.
func NewIndex(client *api.Client) *Index {
	return &Index{client: client, generation: client.Generation()}
}

func listing[T any](ctx context.Context, client *api.Client, path string, params url.Values, key func(T) string) (map[string]T, error) {
	var entries []T
	err := client.Get(ctx, path, params, &entries)
	byKey := make(map[string]T, len(entries))
	for _, entry := range entries {
		byKey[key(entry)] = entry
	}
	return byKey, err
}

// Places returns the guests that we may see, by id.
func (x *Index) Places(ctx context.Context) (map[string]Place, error) {
	return x.places.get("", func() (map[string]Place, error) {
		return listing(ctx, x.client, "/cluster/resources", url.Values{"type": {"vm"}}, func(p Place) string { return string(p.ID) })
	})
}

// Locate finds a guest. It returns lifecycle.ErrGone only on proof that the id is free.
func (x *Index) Locate(ctx context.Context, id string) (Place, error) {
	places, err := x.Places(ctx)
	if place, listed := places[id]; listed || err != nil {
		return place, err
	}
	switch free, err := IDIsFree(ctx, x.client, id); {
	case err != nil:
		return Place{}, err
	case free:
		return Place{}, lifecycle.ErrGone
	}
	// The guest may be newer than the listing.
	places, err = NewIndex(x.client).Places(ctx)
	if place, listed := places[id]; listed || err != nil {
		return place, err
	}
	return Place{}, fmt.Errorf("a guest with id %s exists, but %s may not see it: it needs VM.Audit on /vms/%s. If that guest is not this one, remove this one from state",
		id, x.client.User(), id)
}

// Statuses returns the guests of one kind on one node, by id.
func (x *Index) Statuses(ctx context.Context, node, kind string) (map[string]Status, error) {
	path := api.Path("nodes", node, kind)
	return x.statuses.get(path, func() (map[string]Status, error) {
		return listing(ctx, x.client, path, nil, func(s Status) string { return string(s.ID) })
	})
}

// Large reports whether the cluster has so many guests that one of them is better off without the listings.
func (x *Index) Large(ctx context.Context) bool {
	places, _ := x.Places(ctx) // Finding the guest has reported any error.
	return len(places) > largeCluster
}

// First reports true to one caller. The first guest of a run may be its only one.
func (x *Index) First() bool { return !x.asked.Swap(true) }

// StillInPool reports whether a guest is sure to be in the pool that it was in, or to be in none as before.
func StillInPool(ctx context.Context, client *api.Client, id, pool string) bool {
	var pools []struct{ Members []Place }
	if pool == "" {
		return client.Get(ctx, "/pools", nil, &pools) == nil && len(pools) == 0
	}
	return client.Get(ctx, "/pools", url.Values{"poolid": {pool}}, &pools) == nil && len(pools) == 1 &&
		slices.ContainsFunc(pools[0].Members, func(member Place) bool { return string(member.ID) == id })
}

// HAResources returns the HA configuration, by service id.
func (x *Index) HAResources(ctx context.Context) (map[string]HAResource, error) {
	return x.resources.get("", func() (map[string]HAResource, error) {
		return listing(ctx, x.client, "/cluster/ha/resources", nil, func(r HAResource) string { return r.SID })
	})
}

// TagStyle returns the datacenter's setting.
func (x *Index) TagStyle(ctx context.Context) (TagStyle, error) {
	return x.tagStyle.get("", func() (TagStyle, error) {
		var options struct {
			TagStyle TagStyle `json:"tag-style"`
		}
		err := x.client.Get(ctx, "/cluster/options", nil, &options)
		if api.HasStatus(err, http.StatusForbidden) {
			err = nil
		}
		return options.TagStyle, err
	})
}

// MayHold reports whether a pool has a guest, or we may not know. Without Pool.Audit, listings show its members in none.
func (x *Index) MayHold(ctx context.Context, pool, id string) (bool, error) {
	members, err := x.members.get(pool, func() ([]Place, error) {
		var pools []struct{ Members []Place }
		err := x.client.Get(ctx, "/pools", url.Values{"poolid": {pool}}, &pools)
		if err != nil || len(pools) == 0 {
			return nil, err
		}
		return pools[0].Members, nil
	})
	if forbidden := api.HasStatus(err, http.StatusForbidden); forbidden || api.Says(err, "does not exist") {
		return forbidden, nil
	}
	return slices.ContainsFunc(members, func(member Place) bool { return string(member.ID) == id }), err
}
