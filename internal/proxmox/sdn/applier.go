package sdn

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/noun"
	"fixpoint/internal/proxmox/object"
)

const (
	factID model.Fact = "id"
	// factFollows has the objects that were planned before the applier. It keeps one whose resource is gone until the
	// removal is applied.
	factFollows model.Fact = "follows"
	// factOurs has those of them with edits that wait, and factOthers any other object that has some.
	factOurs   model.Fact = "ours"
	factOthers model.Fact = "others"
	// factMissed has the nodes that may not have taken the last apply, and factBack those of them that are online.
	factMissed model.Fact = "missed"
	factBack   model.Fact = "back"
)

const applying converge.Work = "apply"

// importID gives state an applier without applying anything.
const importID = "sdn"

type applier struct{ session *cluster.Session }

func (a applier) declare() *object.Type {
	return &object.Type{
		Noun: "SDN applier", Name: func(model.Object) string { return "" }, ParseID: object.AnyID, ImportIDs: []string{importID}, File: file,
		Adoption: lifecycle.Adoption{Subject: noun.SDN, Order: lifecycle.Activating, Name: func(model.Object) string { return "this" }},
		Census:   object.Census{ImportID: func(model.Object) string { return importID }},
		Doc: "Applies all pending SDN edits when it is created or destroyed, and when an SDN resource of the configuration has one. " +
			"That reloads the network of every node, with any interface edits that are staged there.",
		Members: dialect.Members{
			dialect.Fact("id", cty.String, factID).Doc("The id of the resource."),
			dialect.Bool("on_create", "on_create").Of(model.Flag, "Whether it applies when it is created, and after edits. A change replaces it.").Computed().Default("1").Role(model.CreateOnly),
			dialect.Bool("on_destroy", "on_destroy").Of(model.Flag, "Whether destroying it applies.").Computed().Default("1").Role(model.StateOnly),
		},
		Review: a.review, OnRead: a.read, OnCreate: a.create, OnUpdate: a.update, OnDelete: a.destroy,
	}
}

func refsIn(text string) (refs []ref) {
	for word := range strings.FieldsSeq(text) {
		refs = append(refs, ref(word))
	}
	return refs
}

func joined(refs []ref, show func(ref) string, separator string) string {
	words := make([]string, len(refs))
	for i, r := range refs {
		words[i] = show(r)
	}
	slices.Sort(words)
	return strings.Join(slices.Compact(words), separator)
}

func stored(refs []ref) string { return joined(refs, func(r ref) string { return string(r) }, " ") }
func shown(refs []ref) string  { return joined(refs, ref.String, ", ") }

func (a applier) read(ctx context.Context, d object.Driver, last model.Object, occasion lifecycle.Occasion) (model.Object, error) {
	now := model.NewObject(nil)
	now.Facts.Set(factID, cmp.Or(last.Facts[factID], importID))
	now.Facts.Set(factMissed, last.Facts[factMissed])
	objects, _ := plannedIn(a.session)
	follows := append(refsIn(last.Facts[factFollows]), objects...)
	if occasion == lifecycle.AfterWrite {
		now.Facts.Set(factFollows, stored(follows))
		return now, nil
	}
	found, err := allStates(ctx, d, follows, occasion)
	if err != nil {
		return model.Object{}, err
	}
	var kept, ours, others []ref
	for r, state := range found {
		switch isOurs := slices.Contains(follows, r); {
		case isOurs && state != "":
			kept, ours = append(kept, r), append(ours, r)
		case isOurs:
			kept = append(kept, r)
		case state != "":
			others = append(others, r)
		}
	}
	now.Facts.Set(factFollows, stored(kept))
	now.Facts.Set(factOurs, stored(ours))
	now.Facts.Set(factOthers, stored(others))
	if missed := strings.Fields(now.Facts[factMissed]); len(missed) > 0 {
		nodes, err := members(ctx, d.Client)
		if err != nil {
			return model.Object{}, err
		}
		now.Facts.Set(factBack, strings.Join(slices.DeleteFunc(missed, func(name string) bool { return !slices.Contains(nodes, member{name, "online"}) }), ", "))
	}
	return now, nil
}

// allStates reads the main lists and those that the objects are in. Without an object there is nothing to follow.
func allStates(ctx context.Context, d object.Driver, objects []ref, occasion lifecycle.Occasion) (map[ref]string, error) {
	if len(objects) == 0 {
		return nil, nil
	}
	lists := []string{"controllers", "vnets", "zones", fabricList}
	for _, r := range objects {
		if !slices.Contains(lists, r.list()) && !strings.Contains(string(r), "//") { // Its VNet or fabric may not be known yet.
			lists = append(lists, r.list())
		}
	}
	all := map[ref]string{}
	for _, list := range lists {
		if strings.HasPrefix(list, "fabrics/") && d.Client.Release().Before(9, 0) { // The calls before it have told the release.
			continue
		}
		found, err := states(ctx, d, list, occasion)
		if err != nil {
			return nil, err
		}
		maps.Copy(all, found)
	}
	return all, nil
}

// review plans an apply for the edits of the objects that the applier follows. Somebody else's never cause one.
func (a applier) review(p *converge.Plan) {
	if p.Creating || p.JustCreated || p.Intent.Get("on_create") == "0" || p.Steps.HasWork(applying) {
		return
	}
	var reasons []string
	_, edited := plannedIn(a.session)
	if due := append(refsIn(p.Observed.Facts[factOurs]), edited...); len(due) > 0 {
		reasons = append(reasons, "That puts the edits of "+shown(due)+" into effect.")
	}
	if back := p.Observed.Facts[factBack]; back != "" {
		reasons = append(reasons, "The last apply may not have reached "+back+".")
	}
	if reasons == nil {
		return
	}
	if others := refsIn(p.Observed.Facts[factOthers]); others != nil {
		reasons = append(reasons, "It also applies what is pending for "+shown(others)+".")
	}
	p.Warn(nil, "will reload the network of every node", strings.Join(reasons, " "))
	p.Steps.AddWork(applying)
	p.UnknownFact(factID)
}

func newID() string { return strconv.FormatInt(time.Now().UnixMilli(), 10) }

func (applier) create(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
	if change.Intent.Get("on_create") != "0" {
		if err := apply(ctx, d.Client, change); err != nil {
			return err
		}
	}
	change.Created(nil)
	change.Next.Facts[factID] = newID()
	return nil
}

func (applier) update(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
	// Another applier may have done the work.
	if change.Observed.Facts[factOurs]+change.Observed.Facts[factBack] != "" {
		if err := apply(ctx, d.Client, change); err != nil {
			return err
		}
		change.Next.Facts.Set(factID, newID())
	}
	return nil
}

func (applier) destroy(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
	if change.Intent.Get("on_destroy") == "0" {
		return nil
	}
	if err := apply(ctx, d.Client, change); err != nil {
		return fmt.Errorf("%w\n\nTo destroy it without applying, first apply on_destroy = false", err)
	}
	return nil
}
