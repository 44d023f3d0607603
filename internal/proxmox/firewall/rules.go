package firewall

import (
	"context"
	"errors"
	"slices"

	c "fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/object"
)

func rulesResource(session *cluster.Session) *lifecycle.Resource {
	t := &object.Type{
		Noun: "The rule list of", Name: describeOwner,
		Doc: "All firewall rules of a guest, of a node, or with neither given of the cluster.",
		SDK: true, ID: "{" + factID + "}", ParseID: parseHashed("rules", "cluster", keyNode, keyVM, keyContainer),
		ImportIDs: []string{"cluster", "node/NODE", "vm/NODE/ID", "container/NODE/ID"},
		Check:     func(d *c.Desired) diag.List { return append(checkOwner(d), checkRules(d)...) },
		Review: func(p *c.Proposal) {
			reviewRules(p)
			followGuest(p)
		},
		Members: object.Members{
			nodeField("The node whose own rules are meant, or that of the guest, which is found by its id wherever it is."),
			guestFields(), ruleMember(),
		},
	}
	return &lifecycle.Resource{Dialect: t.Dialect(), Driver: rulesDriver{session}, Verbatim: everything, Claim: claimRules(session)}
}

// everything says that bpg owned all that its state has, so that taking it out of the configuration removes it.
func everything(string) bool { return true }

type rulesDriver struct{ session *cluster.Session }

func (d rulesDriver) list(owner c.Settings) (remoteRules, error) {
	client, err := d.session.Client()
	return remoteRules{client, firewallPath(owner, "rules")}, err
}

func (d rulesDriver) Read(ctx context.Context, last c.Settings, occasion lifecycle.Occasion) (c.Settings, error) {
	now, err := locate(ctx, d.session, last, occasion)
	if err != nil {
		return nil, err
	}
	if now[factID], err = keptID(last, now, "rules"); err != nil {
		return nil, err
	}
	rules, err := d.rulesOf(ctx, now)
	putRules(now, rules)
	return now, err
}

func (d rulesDriver) rulesOf(ctx context.Context, owner c.Settings) ([]rule, error) {
	list, err := d.list(owner)
	if err != nil {
		return nil, err
	}
	rules, _, err := list.read(ctx)
	return rules, err
}

// Create only claims the list. Update then writes the rules.
func (d rulesDriver) Create(ctx context.Context, change *lifecycle.Change) error {
	owner, err := locateNew(ctx, d.session, change.Intent)
	if err != nil {
		return err
	}
	release, err := d.hold(ctx, owner)
	if err != nil {
		return err
	}
	defer release()
	found, err := d.rulesOf(ctx, owner)
	if err != nil {
		return err
	}
	if _, bequeathed := d.session.Notes.Load(bequest(describeOwner(owner))); bequeathed {
		found = nil
	}
	// A guest that this run has cloned has its source's rules, which may be the very ones that are asked for. Any
	// other list is somebody's, and destroying this resource would remove it.
	if len(found) > 0 && (!isNewGuest(d.session, owner) || !slices.Equal(gists(found), gists(rulesIn(change.Predicted())))) {
		return lifecycle.Importable(errors.New(describeOwner(owner)+" has rules already, and they were left alone. "+
			"If another resource has them, add these to that one"), ownerID(owner))
	}
	change.Created(owner)
	return nil
}

func (d rulesDriver) Update(ctx context.Context, change *lifecycle.Change) error {
	return d.become(ctx, change, rulesIn(change.Predicted()))
}

// Delete leaves the list to a resource that this run creates for it, as it does when one is renamed.
func (d rulesDriver) Delete(ctx context.Context, change *lifecycle.Change) error {
	release, err := d.hold(ctx, change.Observed)
	if err != nil {
		return err
	}
	defer release()
	owner := describeOwner(change.Observed)
	if noted, found := d.session.Notes.Load(rulesOf(owner)); found && noted.(claim).creates {
		d.session.Notes.Store(bequest(owner), true)
		return nil
	}
	return d.become(ctx, change, nil)
}

// hold keeps a creation from looking at a list while it is being destroyed.
func (d rulesDriver) hold(ctx context.Context, owner c.Settings) (release func(), err error) {
	client, err := d.session.Client()
	if err != nil {
		return nil, err
	}
	return object.Hold(ctx, client, "rules of "+describeOwner(owner))
}

func (d rulesDriver) become(ctx context.Context, change *lifecycle.Change, target []rule) error {
	list, err := d.list(change.Observed)
	if err != nil {
		return err
	}
	return list.change(ctx, rulesIn(change.Observed), target)
}
