package object

import (
	"context"
	"sync"

	"fixpoint/internal/lifecycle"
)

// listing is a reply that many objects are found in.
type listing struct {
	mu         sync.Mutex
	generation uint64
	replies    []Reply
}

var listings sync.Map

// Listing returns what a path lists. The refreshes of one run share a call. The result must not be changed.
func (d Driver) Listing(ctx context.Context, path string, occasion lifecycle.Occasion) ([]Reply, error) {
	stored, _ := listings.LoadOrStore(fileOf{d.Client, path}, &listing{})
	shared := stored.(*listing)
	shared.mu.Lock()
	defer shared.mu.Unlock()
	generation := d.Client.Generation()
	if occasion != lifecycle.Refresh || shared.replies == nil || shared.generation != generation {
		var replies []Reply
		if err := d.Client.Get(ctx, path, nil, &replies); err != nil {
			return nil, err
		}
		shared.replies, shared.generation = replies, generation
	}
	return shared.replies, nil
}
