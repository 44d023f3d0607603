package firewall

import (
	"context"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/belongings"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/object"
)

func guestID(s model.Object) string {
	_, id := guestOf(s)
	return id
}

// setAside keeps a part of a guest's firewall for the guest's successor, if the resource may be following it there.
func setAside(ctx context.Context, d object.Driver, change *lifecycle.Change, collection string) error {
	now, next := change.Observed, change.Successor
	kind, id := guestOf(now)
	if id == "" || next == nil || !change.Model.Same(keyName, next.Intent.Get(keyName), now.Get(keyName), now) {
		return nil
	}
	if nextID := guestID(next.Intent); nextID != id && (nextID != "" || !next.Uncertain) {
		return nil
	}
	place := cluster.Place{ID: api.Scalar(id), Kind: kind, Node: now.Get(keyNode)}
	return belongings.SetAside(ctx, d.Session, place, belongings.Part{Collection: collection, Name: now.Get(keyName)})
}

func isLent(d object.Driver, identity model.Object, collection string) bool {
	return belongings.IsLent(d.Session, guestID(identity), belongings.Part{Collection: collection, Name: identity.Get(keyName)})
}
