package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/wait"
)

// clone copies the source. Everything that the configuration states is left to the update that follows.
func (j *job) clone(ctx context.Context) error {
	source, err := j.findSource(ctx)
	if err != nil {
		return err
	}
	if _, stated := j.Intent.Settings["description"]; stated {
		return j.cloneToNode(ctx, source)
	}
	// A description in the call takes the place of the one that the copy would inherit.
	inherited, err := j.rawConfig(ctx, source)
	if err != nil && !errors.Is(err, api.ErrForbidden) {
		return err
	}
	if j.description, _ = cutMark(string(inherited["description"])); err != nil || withMark(j.description, j.claim) == j.description {
		j.claim, j.description = "", ""
	}
	return j.cloneToNode(ctx, source)
}

func (j *job) cloneToNode(ctx context.Context, source cluster.Place) error {
	full, storage, target := j.Intent.Get("clone.full") != "0", j.Intent.Get("clone.storage"), j.place.Node
	params := url.Values{"newid": {string(j.place.ID)}, "full": {cmp.Or(j.Intent.Get("clone.full"), "1")}}
	if name := j.Intent.Get(j.nameKey); name != "" {
		params.Set(string(j.nameKey), name)
	}
	if full && storage != "" {
		params.Set("storage", storage)
	}
	if source.Node != target {
		params.Set("target", target)
	}
	err := j.copyFrom(ctx, source, params)
	if source.Node == target || !full || !errors.Is(err, api.ErrLocalStorage) {
		return err
	}
	// The server clones across nodes only on shared storage. Otherwise the copy is made beside its source and moved.
	params.Del("target")
	params.Del("storage")
	j.place.Node = source.Node
	if err := j.copyFrom(ctx, source, params); err != nil {
		j.place.Node = target
		return err
	}
	if err := j.reload(ctx); err != nil {
		return err
	}
	j.work = &converge.Plan{Model: j.Kind.Model, Observed: j.now, Steps: j.work.Steps}
	if storage != "" {
		j.work.Steps = converge.Steps{}
		for slot := range j.now.Devices {
			if from := j.now.Get(slot.At("storage")); j.hasVolume(slot) && from != "" && !isNotOurs(j.now, slot) {
				j.work.Steps.Add(converge.Step{Address: slot.At("storage"), From: from, To: storage})
			}
		}
	}
	if err := j.findRoute(ctx, target, false); err != nil {
		return err
	}
	if err := j.migrate(ctx); err != nil || storage == "" {
		return err
	}
	// The migration may have left volumes on their storage, the cloud-init drive among them.
	for _, slot := range j.work.Steps.Keys() {
		if err := j.moveVolume(ctx, slot); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) copyFrom(ctx context.Context, source cluster.Place, params url.Values) error {
	tries, _ := strconv.Atoi(j.Intent.Get("clone.retries"))
	ctx, cancel := j.within(ctx, "timeout.clone")
	defer cancel()
	policy := func(err error, _ int) (time.Duration, bool) {
		switch {
		case idIsTaken(err) || errors.Is(err, api.ErrTaskDied):
			return 0, false
		case errors.Is(err, api.ErrBusy), errors.Is(err, api.ErrSourceLocked):
			return time.Second, true // Clones of one source take turns.
		}
		tries--
		return 0, tries > 0 && errors.As(err, new(*api.TaskError))
	}
	return wait.Retry(ctx, policy, func(error) error { return j.launch(ctx, &source, params) })
}

func (j *job) findSource(ctx context.Context) (cluster.Place, error) {
	index := cluster.NewIndex(j.client)
	id := j.Intent.Get("clone.id")
	if id == "" {
		return j.findSourceByName(ctx, index, j.Intent.Get("clone.name"))
	}
	source, err := index.Locate(ctx, id)
	switch node := j.Intent.Get("clone.node"); {
	case errors.Is(err, lifecycle.ErrGone):
		return source, fmt.Errorf("there is no guest %s to clone", id)
	case err != nil:
		// Cloning takes VM.Clone, which does not show a guest in listings.
		return cluster.Place{ID: api.Scalar(id), Kind: j.path, Node: cmp.Or(node, j.place.Node)}, nil //nolint:nilerr // The clone call reports a real fault.
	case source.Kind != j.path:
		return source, fmt.Errorf("guest %s cannot be cloned: it is not a %s", id, j.noun)
	}
	return source, nil
}

// findSourceByName asks the nodes, because names reach the cluster's listing late. Of several guests with the name it
// takes a template, and then one on the new guest's node.
func (j *job) findSourceByName(ctx context.Context, index *cluster.Index, name string) (cluster.Place, error) {
	places, err := index.Places(ctx)
	if err != nil {
		return cluster.Place{}, err
	}
	byRank := map[int][]cluster.Place{}
	var unreachable error
	for _, id := range slices.Sorted(maps.Keys(places)) {
		place := places[id]
		if place.Kind != j.path {
			continue
		}
		statuses, err := index.Statuses(ctx, place.Node, j.path)
		if unreachable = cmp.Or(unreachable, err); string(statuses[id].Name) != name {
			continue
		}
		rank := 0
		if statuses[id].Template.True() {
			rank += 2
		}
		if place.Node == j.place.Node {
			rank++
		}
		byRank[rank] = append(byRank[rank], place)
	}
	if len(byRank) == 0 {
		return cluster.Place{}, errors.Join(fmt.Errorf("there is no %s named %q to clone", j.noun, name), unreachable)
	}
	best := byRank[slices.Max(slices.Collect(maps.Keys(byRank)))]
	if len(best) > 1 {
		var ids []string
		for _, place := range best {
			ids = append(ids, string(place.ID))
		}
		return cluster.Place{}, fmt.Errorf("guests %s are all named %q: give the id of the one to clone", strings.Join(ids, ", "), name)
	}
	return best[0], nil
}

// finishClone moves the volumes of an abandoned copy, which may have been left beside its source, to the clone's storage.
func (k *Kind) finishClone(p *converge.Plan) {
	storage := p.Intent.Get("clone.storage")
	if !isClaim(p.Observed.Facts[factMark]) || p.JustCreated || storage == "" || p.Intent.Get("clone.full") == "0" {
		return
	}
	for slot, class := range p.Observed.Devices {
		address := slot.At("storage")
		if from := p.Observed.Get(address); k.hasVolume(slot) && holdsData(class) && from != storage && !isNotOurs(p.Observed, slot) &&
			p.Intent.Get(address) == "" && !p.Steps.HasDevice(slot) && !p.Steps.Has(address) {
			p.Steps.Add(converge.Step{Address: address, From: from, To: storage, Stated: true})
		}
	}
}
