package sdn

import (
	"context"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	c "fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/object"
)

// factUnapplied is new or changed while an object has edits that are not applied.
const factUnapplied = "@unapplied"

// ref names an SDN object by the path of its list and its name there, such as vnets/lan. A subnet's name is its
// network, with a hyphen for the slash.
type ref string

func refOf(s c.Settings, kind string) ref {
	if kind == keySubnet {
		return ref("vnets/" + s["vnet"] + "/subnets/" + strings.ReplaceAll(subnetCIDR.Canonical(s[keyCIDR]), "/", "-"))
	}
	return ref(kind + "s/" + s[kind])
}

func (r ref) list() string { return path.Dir(string(r)) }

func (r ref) String() string {
	parts := strings.Split(string(r), "/")
	if len(parts) == 4 {
		return "subnet " + strings.Replace(parts[3], "-", "/", 1) + " of VNet " + parts[1]
	}
	return strings.TrimSpace(map[string]string{"zones": "zone", "vnets": "VNet", "controllers": "controller"}[parts[0]] + " " + parts[len(parts)-1])
}

// states returns the objects in a list, with new, changed or deleted for those that have edits. The list has the
// applied ones too. What the caller may not see, or a VNet no longer has, is no edit.
func states(ctx context.Context, d object.Driver, list string, occasion lifecycle.Occasion) (map[ref]string, error) {
	entries, err := d.Listing(ctx, "/cluster/sdn/"+list+"?pending=1", occasion)
	if api.HasStatus(err, http.StatusForbidden) || api.Says(err, gone...) {
		return nil, nil
	}
	found, kind := map[ref]string{}, strings.TrimSuffix(path.Base(list), "s")
	for _, entry := range entries {
		identity := c.Settings{kind: entry.Text(kind)}
		if kind == keySubnet {
			identity, _ = parseSubnetID(path.Base(path.Dir(list)) + "/" + entry.Text(kind))
		}
		found[refOf(identity, kind)] = entry.Text("state")
	}
	return found, err
}

// ledger has the SDN objects that the resources of this run have planned, and whether each plan edits its object.
// The CLI comes to an applier after the resources that it depends on.
type ledger struct {
	mu    sync.Mutex
	edits map[ref]bool
}

type ledgerKey struct{}

func ledgerOf(session *cluster.Session) *ledger {
	found, _ := session.Notes.LoadOrStore(ledgerKey{}, &ledger{edits: map[ref]bool{}})
	return found.(*ledger)
}

func (l *ledger) note(r ref, edits bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.edits[r] = l.edits[r] || edits
}

func (l *ledger) objects() []ref {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.edits))
}

func (l *ledger) edited() []ref {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(l.edits)), func(r ref) bool { return !l.edits[r] })
}

// followed makes a type of the given kind known to appliers, and has it say when its edits are not in effect.
func followed(session *cluster.Session, kind string, t *object.Type) *object.Type {
	const remedy = "A proxmox_sdn_applier that depends on it sees to that."
	read, review := t.OnRead, t.Review
	if read == nil {
		read = func(ctx context.Context, d object.Driver, last c.Settings, occasion lifecycle.Occasion) (c.Settings, error) {
			return d.Read(ctx, last, occasion)
		}
	}
	t.OnRead = func(ctx context.Context, d object.Driver, last c.Settings, occasion lifecycle.Occasion) (c.Settings, error) {
		now, err := read(ctx, d, last, occasion)
		if err != nil {
			return nil, err
		}
		self := refOf(now, kind)
		found, err := states(ctx, d, self.list(), occasion)
		if now = now.Clone(); kind == "zone" {
			notePending(now, found[self])
		}
		now.Set(factUnapplied, found[self])
		return now, err
	}
	t.Review = func(p *c.Proposal) {
		if review != nil {
			review(p)
		}
		edits := p.Creating || p.Model.Writes(p.Steps)
		ledgerOf(session).note(refOf(p.Predicted(), kind), edits)
		if !edits && p.Observed[factUnapplied] != "" {
			p.Warn(nil, "has edits that are not in effect", "They wait for the SDN configuration to be applied. "+remedy)
		}
	}
	t.OnDelete = func(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
		err := d.Delete(ctx, change)
		if err == nil && change.Observed[factUnapplied] != "new" {
			change.Warn(nil, "stays on the nodes until the SDN configuration is applied", "A proxmox_sdn_applier that followed it does so in this apply or the next.")
		}
		return err
	}
	return t
}
