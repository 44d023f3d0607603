package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"golang.org/x/sync/errgroup"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
)

// Sight is the privilege, on a path and all below it, without which a listing silently leaves objects out.
type Sight struct{ Objects, Privilege, Path string }

// GuestSight shows the guests, and what belongs to them.
var GuestSight = Sight{"Guests", "VM.Audit", "/vms"}

// Sees returns a lifecycle.Unseen unless the login has the privilege, if there is one.
func (x *Index) Sees(ctx context.Context, s Sight) error {
	if s.Privilege == "" {
		return nil
	}
	held, err := Get[map[string]map[string]api.Scalar](ctx, x, "/access/permissions", url.Values{"path": {s.Path}})
	if err == nil && !held[s.Path][s.Privilege].True() {
		return lifecycle.Unseen(fmt.Sprintf("%s: it takes %s on %s to see them all", s.Objects, s.Privilege, s.Path))
	}
	return err
}

// Gather makes many listings, as many at once as the client has connections. One that fails costs only its own part.
func Gather[P, T any](places []P, list func(P) ([]T, error)) ([]T, error) {
	parts, errs := make([][]T, len(places)), make([]error, len(places))
	var group errgroup.Group
	group.SetLimit(api.MaxConnections)
	for i, place := range places {
		group.Go(func() error { parts[i], errs[i] = list(place); return nil })
	}
	_ = group.Wait() // The errors are kept apart.
	return slices.Concat(parts...), errors.Join(errs...)
}
