package belongings

import (
	"context"
	"slices"
	"strings"

	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
)

// A resource that refers to a guest's id is replaced with the guest if that id is not known at plan. The CLI destroys
// it first, and makes it again only once the successor runs. So its part of the firewall is set aside, and lent to the
// successor until the new resource takes it over.

// Part is what one resource has of a firewall.
type Part struct {
	// Collection is rules, aliases or ipset. Rules have no name.
	Collection, Name string
}

type (
	setAsideFor string
	lentTo      struct {
		guest string
		part  Part
	}
)

func lentKey(guest string, part Part) lentTo {
	return lentTo{guest, Part{part.Collection, strings.ToLower(part.Name)}}
}

// SetAside keeps a part that is about to be deleted. It reads no other, since those may be going at the same time.
func SetAside(ctx context.Context, session *cluster.Session, guest cluster.Place, part Part) error {
	client := session.Client()
	var entries, members []entry
	err := client.Get(ctx, guest.Path("firewall", part.Collection), nil, &entries)
	entries = slices.DeleteFunc(entries, func(e entry) bool { return !strings.EqualFold(part.Name, string(e["name"])) })
	if err == nil && part.Collection == "ipset" {
		err = client.Get(ctx, guest.Path("firewall", "ipset", part.Name), nil, &members)
	}
	if err != nil || len(entries) == 0 {
		return err
	}
	return client.Locks.Do(ctx, "parts set aside", func() error {
		kept := takeSetAside(session, string(guest.ID))
		switch part.Collection {
		case "ipset":
			kept.sets, kept.members[entries[0]["name"]] = append(kept.sets, entries...), members
		case "aliases":
			kept.aliases = append(kept.aliases, entries...)
		default:
			kept.rules = entries
		}
		session.Notes.Store(setAsideFor(guest.ID), kept)
		return nil
	})
}

func takeSetAside(session *cluster.Session, id string) firewall {
	if noted, found := session.Notes.LoadAndDelete(setAsideFor(id)); found {
		return noted.(firewall)
	}
	return firewall{members: map[api.Scalar][]entry{}}
}

// IsLent reports whether a guest has a part only until a new resource takes it over.
func IsLent(session *cluster.Session, guest string, part Part) bool {
	_, lent := session.Notes.Load(lentKey(guest, part))
	return lent
}

// writeFirewall ignores a failure of what is lent: a rule may name something that this apply has deleted, and the new
// resource is to write the part in any case.
func (b *Belongings) writeFirewall(ctx context.Context, guest cluster.Place) error {
	names := firewall{aliases: b.lent.aliases, sets: b.lent.sets, members: b.lent.members}
	_ = names.write(ctx, b.client, guest)
	err := b.firewall.write(ctx, b.client, guest)
	_ = (&firewall{rules: b.lent.rules}).write(ctx, b.client, guest)
	for collection, entries := range map[string][]entry{"rules": b.lent.rules, "aliases": b.lent.aliases, "ipset": b.lent.sets} {
		for _, e := range entries {
			b.session.Notes.Store(lentKey(string(guest.ID), Part{collection, string(e["name"])}), true)
		}
	}
	return err
}
