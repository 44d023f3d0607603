package guest

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
)

// Driver reads and changes the guests of one kind.
type Driver struct {
	*Kind
	session *cluster.Session
	// silences counts the guests that did not report their addresses in time.
	silences atomic.Int32
	glances  chan struct{}
}

// NewDriver returns the driver for a kind.
func NewDriver(kind *Kind, session *cluster.Session) *Driver {
	return &Driver{Kind: kind, session: session, glances: make(chan struct{}, maxGlances)}
}

// reader is one read of one guest.
type reader struct {
	*Driver
	client    *api.Client
	index     *cluster.Index
	occasion  lifecycle.Occasion
	place     cluster.Place
	last, now converge.Settings
	// first is set for the first refresh of a run.
	first bool
}

// Read implements lifecycle.Driver.
func (d *Driver) Read(ctx context.Context, last converge.Settings, occasion lifecycle.Occasion) (converge.Settings, error) {
	client, err := d.session.Client()
	if err != nil {
		return nil, err
	}
	r := &reader{Driver: d, client: client, occasion: occasion, last: withoutImpliedAIO(last), index: cluster.NewIndex(client)}
	if occasion == lifecycle.Refresh {
		if r.index, err = d.session.Index(); err != nil {
			return nil, err
		}
	}
	assumed := occasion != lifecycle.Refresh && last[factListed] != ""
	if occasion == lifecycle.Refresh && r.index.First() {
		if r.first = true; last[factLarge] != "" && last[factRelease] != "" {
			// A plan of one guest in a large cluster has no request to spare.
			ctx = api.Vouched(ctx)
		}
		assumed = last[factLarge] != "" && cluster.StillInPool(ctx, client, last["vmid"], last["pool"])
	}
	err = r.read(ctx, assumed)
	if api.Says(err, "does not exist") || assumed && (api.HasStatus(err, api.StatusNodeUnreachable) || api.HasStatus(err, http.StatusForbidden)) {
		// It has moved or gone since the listing, or since we last looked.
		r.index = cluster.NewIndex(client)
		err = r.read(ctx, false)
	}
	return r.now, err
}

func (r *reader) read(ctx context.Context, whereItWas bool) (err error) {
	id := r.last["vmid"]
	r.place = cluster.Place{ID: api.Scalar(id), Kind: r.path, Node: r.last["node"], Pool: r.last["pool"]}
	if !whereItWas {
		if r.place, err = r.index.Locate(ctx, id); err != nil {
			return err
		}
	}
	if r.place.Kind != r.path && r.last[factClaim] != "" {
		return lifecycle.ErrGone
	} else if r.place.Kind != r.path {
		return stranger(id, "it is another kind of guest")
	}
	if err := r.readConfig(ctx); err != nil {
		return err
	}
	if whereItWas && r.last[factLarge] != "" || !whereItWas && r.index.Large(ctx) {
		r.now[factLarge] = "1"
	}
	for _, part := range []func(context.Context) error{r.checkIdentity, r.readStatus, r.readPool, r.readTagStyle, r.readImpliedAIO} {
		if err := part(ctx); err != nil {
			return err
		}
	}
	if r.now.Set(factRelease, r.last[factRelease]); r.client.Release().Known() {
		r.now[factRelease] = r.client.Release().String()
	}
	r.readPassword(ctx)
	r.readAddresses(ctx)
	return nil
}

type pendingRow struct {
	Key     string
	Value   api.Scalar
	Pending *api.Scalar
	Delete  api.Scalar
}

// readConfig reads the guest as it will be after its next start.
func (r *reader) readConfig(ctx context.Context) error {
	config := map[string]string{}
	if !r.isVM() {
		// Only this call has a container's raw LXC lines.
		var values map[string]api.Scalar
		if err := r.client.Get(ctx, r.place.Path("config"), nil, &values); err != nil {
			return err
		}
		for key, value := range values {
			config[key] = string(value)
		}
	}
	var rows []pendingRow
	// A container's plain config hides that something is pending, which matters to a write and for a mount that is missing.
	lostMount := slices.ContainsFunc(r.last.Devices(Mount), func(slot string) bool { return config[slot] == "" })
	if r.isVM() || r.last[FactPending] != "" || r.last[factOwed] != "" || r.occasion != lifecycle.Refresh || lostMount {
		if err := r.client.Get(ctx, r.place.Path("pending"), nil, &rows); err != nil {
			return err
		}
	}
	var pending, owed []string
	inEffect, boot := map[string]string{}, map[string]string{}
	for _, row := range rows {
		value := row.Value
		if row.Key == "boot" || row.Key == "bootdisk" {
			boot[row.Key] = string(value)
		}
		if (row.Pending != nil || row.Delete.True()) && r.hasVolume(row.Key) {
			inEffect[row.Key] = string(value)
		}
		if row.Pending != nil || row.Delete.True() {
			pending = append(pending, row.Key)
			if value = ""; slices.Contains(converge.Words(r.last[factOwed]), row.Key) {
				owed, value = append(owed, row.Key), row.Value
			} else if row.Pending != nil {
				value = *row.Pending
			}
		}
		config[row.Key] = string(value)
	}
	r.now = r.decode(config)
	r.now["vmid"], r.now["node"] = string(r.place.ID), r.place.Node
	r.now.Set(FactPending, strings.Join(slices.Sorted(slices.Values(pending)), ","))
	r.now.Set(factOwed, strings.Join(slices.Sorted(slices.Values(owed)), ","))
	if r.occasion == lifecycle.AfterWrite {
		// A write that we gave up on may reach the server after this read.
		r.now.Set(factOwed, r.last[factOwed])
	}
	r.keepDetached(r.decode(inEffect))
	if slices.Contains(pending, "boot") || slices.Contains(pending, "bootdisk") {
		r.now.Set(factBootsFrom, strings.Join(bootDevices(r.decode(boot)), ","))
	}
	return nil
}

// keepDetached remembers each volume that has left its slot and that the guest still has: as an unused one, in
// another slot, or in effect until the next start.
func (r *reader) keepDetached(inEffect converge.Settings) {
	stillThere := map[string]bool{}
	for key, value := range r.now {
		if converge.Family(key) == "unused" {
			stillThere[value] = true
		} else if slot, ok := strings.CutSuffix(key, ".volume"); ok && !isNotOurs(r.now, slot) {
			stillThere[volumeIn(r.now, slot)] = true
		}
	}
	keep := func(from converge.Settings, isThere func(slot, class string) bool) {
		for address := range from {
			slot, ok := strings.CutSuffix(address, ".volume")
			class := cmp.Or(from[slot], from[slot+"."+converge.Detached])
			if !ok || r.now[address] != "" || r.now[slot] != "" || !isThere(slot, class) {
				continue
			}
			for name, value := range from.Options(slot) {
				r.now[slot+"."+name] = value
			}
			r.now[slot+"."+converge.Detached] = class
		}
	}
	keep(inEffect, func(slot, _ string) bool { return true })
	keep(r.last, func(slot, class string) bool { return holdsData(class) && stillThere[volumeIn(r.last, slot)] })
	for address := range inEffect {
		if slot, ok := strings.CutSuffix(address, ".volume"); ok {
			r.now[factInEffect+slot] = volumeIn(inEffect, slot)
		}
	}
}

func (r *reader) readStatus(ctx context.Context) error {
	var status cluster.Status
	var listed bool
	// For a listing, a node reads the config of each of its guests.
	if r.occasion == lifecycle.Refresh && (!r.first || r.now[factLarge] == "") {
		statuses, err := r.index.Statuses(ctx, r.place.Node, r.path)
		if err != nil {
			return err
		}
		status, listed = statuses[r.now["vmid"]]
	}
	if !listed || r.isVM() && status.Status == Running && status.Lock == lockBackup {
		if err := r.client.Get(ctx, r.place.Path("status", "current"), nil, &status); err != nil {
			return err
		}
	}
	r.now["power"] = powerOf(status)
	if status.Status != Running && status.Lock == lockBackup && r.last["power"] == Running && r.occasion == lifecycle.Refresh && r.nodeBacksUp(ctx) {
		r.now["power"] = Running // A backup in stop mode starts it again.
	}
	if owesRestart(r.now) && r.now["power"] != Running && r.occasion != lifecycle.AfterWrite {
		r.now["power"], r.now[factDown] = Running, "1"
	}
	if r.place.HAState == "" && !status.HA.Managed.True() && r.last["ha.state"] == "" {
		return nil
	}
	resources, err := r.index.HAResources(ctx)
	resource, managed := resources[r.service+":"+r.now["vmid"]]
	if api.HasStatus(err, http.StatusForbidden) {
		resource, managed, err = cluster.HAResource{State: r.last["ha.state"], Group: r.last["ha.group"]}, true, nil
	}
	if managed {
		r.now["ha.state"] = cmp.Or(resource.State, "started")
		r.now.Set("ha.group", resource.Group)
	}
	if managed && resource.State != "ignored" {
		r.now[factManaged], r.now[factHome] = "1", cmp.Or(r.last[factHome], r.last["node"], r.place.Node)
	}
	return err
}

func (r *reader) readPool(ctx context.Context) error {
	pool := r.place.Pool
	if before := r.last["pool"]; pool == "" && before != "" {
		held, err := r.index.MayHold(ctx, before, r.now["vmid"])
		if err != nil {
			return err
		} else if held {
			pool = before
		}
	}
	r.now.Set("pool", pool)
	r.now[factListed] = "1"
	return nil
}

func (r *reader) readTagStyle(ctx context.Context) error {
	if r.now["tags"] == "" {
		return nil
	}
	style, err := r.index.TagStyle(ctx)
	var traits []string
	if style.CaseSensitive.True() {
		traits = append(traits, "cased")
	}
	if style.Ordering == "config" {
		traits = append(traits, "ordered")
	}
	r.now.Set(factTagStyle, strings.Join(traits, ","))
	return err
}

// ParseID takes "node/id" or the bare id. The node is only a hint.
func ParseID(text string) (converge.Settings, error) {
	parts := strings.Split(strings.Trim(text, "/"), "/")
	id, err := guestID.Parse(parts[len(parts)-1])
	if err != nil || len(parts) > 2 {
		return nil, errors.New("a guest's id must be " + guestID.Takes)
	}
	identity := converge.Settings{"vmid": id}
	if len(parts) == 2 {
		identity.Set("node", parts[0])
	}
	return identity, nil
}

func single(name, value string) url.Values { return url.Values{name: {value}} }
