package object

import (
	"context"
	"sync"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/cluster"
)

// listing is a reply that many objects are found in.
type listing struct {
	mu      sync.Mutex
	index   *cluster.Index
	replies []Reply
}

var listings sync.Map

// Listing returns what a path lists. The refreshes of one run share a call. The result must not be changed.
func (d Driver) Listing(ctx context.Context, path string, occasion lifecycle.Occasion) ([]Reply, error) {
	stored, _ := listings.LoadOrStore(fileOf{d.Client, path}, &listing{})
	shared := stored.(*listing)
	shared.mu.Lock()
	defer shared.mu.Unlock()
	if occasion != lifecycle.Refresh || d.index == nil || shared.index != d.index {
		var replies []Reply
		if err := d.Client.Get(ctx, path, nil, &replies); err != nil {
			return nil, err
		}
		shared.replies, shared.index = replies, d.index
	}
	return shared.replies, nil
}
