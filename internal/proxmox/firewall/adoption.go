package firewall

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/noun"
	"fixpoint/internal/proxmox/object"
)

// addressNames are the aliases and IP sets in a list of addresses. Without dc/ a guest's own come first.
var addressNames = []lifecycle.Reference{
	{Noun: noun.Alias, Pattern: `(?:^|,)(?:guest/)?([^,]+)`, AnyCase: true},
	{Noun: noun.Alias, Pattern: `(?:^|,)dc/([\w-]+)`, AnyCase: true, Global: true},
	{Noun: noun.IPSet, Pattern: `\+(?:guest/)?([^,]+)`, AnyCase: true},
	{Noun: noun.IPSet, Pattern: `\+dc/([\w-]+)`, AnyCase: true, Global: true},
}

// adoption is that of a part of a firewall, which others know by its name if offers is set.
func adoption(part string, offers lifecycle.Noun) lifecycle.Adoption {
	a := lifecycle.Adoption{
		Subject: noun.Firewall, OwnedSubject: noun.GuestFirewalls, Scope: guestID, Prefix: "guest",
		Key: func(s model.Object) string {
			return strings.TrimSpace(part+" "+strings.ToLower(s.Get(keyName))) + " of " + describeOwner(s)
		},
		MadeUp: func(address model.Address, _ model.Object) bool {
			return address == "kind" || address == "guest" || address.Option() == optionStored
		},
		Owner: func(s model.Object) lifecycle.Handle { return lifecycle.Handle{Noun: noun.Guest, Name: guestID(s)} },
		Name: func(s model.Object) string {
			if hasGuest(s) {
				return s.Get(keyName)
			}
			return cmp.Or(s.Get(keyName), s.Get(keyNode), "cluster")
		},
		Refers: map[string][]lifecycle.Reference{
			"vm_id": lifecycle.Naming(noun.Guest), "container_id": lifecycle.Naming(noun.Guest), "security_group": lifecycle.Naming(noun.RuleGroup),
			"source": addressNames, "dest": addressNames, "cidr.name": addressNames,
		},
	}
	if offers != "" {
		a.Offers = []lifecycle.Offer{{Noun: offers, Attr: "name", Local: true}}
	}
	return a
}

// owners returns the firewalls of some kinds of owner: the cluster, nodes and guests.
func owners(kinds ...model.Address) func(context.Context, object.Driver) ([]model.Object, error) {
	return func(ctx context.Context, d object.Driver) (all []model.Object, failures error) {
		if slices.Contains(kinds, "cluster") {
			all = append(all, model.NewObject(nil))
		}
		if slices.Contains(kinds, keyNode) {
			nodes, err := object.EachNode(ctx, d)
			all, failures = append(all, nodes...), err
		}
		places, err := d.Session.IndexFor(d.Client, lifecycle.Refresh).Places(ctx)
		for id, place := range places {
			key := map[string]model.Address{cluster.VM: keyVM, cluster.Container: keyContainer}[place.Kind]
			all = append(all, model.NewObject(model.Settings{keyNode: place.Node, key: id}))
		}
		return all, errors.Join(failures, err)
	}
}

// named is the census of a collection that the cluster and each guest have.
func named(collection string) object.Census {
	return object.Census{
		Within: owners("cluster"), ImportID: namedImportID, PathOf: func(owner model.Object) string { return firewallPath(owner, collection) },
	}
}
