package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/wait"
)

// lone is the key under which a mount point that is a resource of its own has its options, whichever slot it is in.
const lone = "mp"

// MountModel declares one mount point of a container that is managed elsewhere. Its settings are the container's,
// with the slot's number as "slot" and the slot's options once more under "mp".
var MountModel = &converge.Model{HoldsData: true, RefusesBlanks: true, Fields: loneFields(), Review: reviewMount, Describe: func(s converge.Settings) string {
	if s["slot"] == "" {
		return "Mount point " + volumeIn(s, lone)
	}
	return "Mount point mp" + s["slot"] + " of container " + cmp.Or(s["vmid"], "that is not known yet")
}}

func loneFields() fields {
	all := fields{
		"vmid": {Kind: guestID, Change: converge.Fixed, Doc: "The container."},
		"node": chosen(live(nodeName, "", "The node that the container is on.")),
		"slot": live(converge.Whole(0, 255), "", "The number of the slot. A change moves the volume there."),
	}
	for address, field := range mountFields() {
		if key, option := converge.Split(address); key == "mp#" && option != "" {
			all[lone+"."+option] = field
		}
	}
	return all
}

// ParseMountID takes the id of the mount point's volume, or its path on the host. Where that does not tell the
// container, its id and a slash come first.
func ParseMountID(id string) (converge.Settings, error) {
	identity := converge.Settings{}
	if container, rest, _ := strings.Cut(id, "/"); container != "" && strings.Trim(container, "0123456789") == "" {
		identity["vmid"], id = container, rest
	}
	storage, volume := SplitVolumeID(id)
	if volume == "" || storage == "" && !isHostPath(volume) {
		return nil, errors.New("must be a volume's id, such as local-lvm:vm-100-disk-1")
	}
	identity[lone+".storage"], identity[lone+".volume"] = storage, volume
	return identity, nil
}

// onContainer returns a proposal for a mount point as one for its container, and the slot that it is to be in.
func onContainer(p *converge.Proposal) (*converge.Proposal, string) {
	from, to := lone+p.Observed["slot"], lone+p.After("slot")
	whole := *p
	whole.Model, whole.Creating, whole.Steps, whole.Intent = Container.Model, false, nil, converge.Settings{}
	whole.Earlier = converge.Settings{from: Mount}
	for option, value := range p.Intent.Options(lone) {
		whole.Intent[to+"."+option] = value
	}
	for _, step := range p.Steps.Of(lone) {
		step.Address = to + strings.TrimPrefix(step.Address, lone)
		whole.Steps = append(whole.Steps, step)
	}
	moved, _ := p.Steps.Find("slot")
	if p.Observed[to] == "" {
		whole.Steps = append(whole.Steps, converge.Step{Address: to, To: Mount, Stated: true, Path: moved.Path})
	}
	if from != to && !p.Creating {
		if p.Observed[from] != "" {
			whole.Steps = append(whole.Steps, converge.Step{Address: from, From: Mount, Stated: true, Path: moved.Path})
		}
		// The volume goes along as it is. A move to another storage follows once it is attached.
		for option, value := range p.Observed.Options(lone) {
			if !whole.Steps.Has(to + "." + option) {
				whole.Steps = append(whole.Steps, converge.Step{Address: to + "." + option, To: value, Stated: true, Path: moved.Path})
			}
		}
		whole.Intent[to+".volume"] = whole.After(to + ".volume")
	}
	slices.SortFunc(whole.Steps, func(a, b converge.Step) int { return converge.NaturalOrder(a.Address, b.Address) })
	return &whole, to
}

func reviewMount(p *converge.Proposal) {
	moved, moves := p.Steps.Find("slot")
	if p.Creating {
		return
	}
	if owesRestart(p.Observed) {
		reviewUnfinished(p, lone+".mp")
	}
	if len(p.Steps) == 0 {
		return
	}
	whole, slot := onContainer(p)
	switch {
	case moves && !moved.Unknown && p.Observed[slot] != "":
		p.Refuse(moved.Path, "cannot move to "+slot, "The container has "+volumeIn(p.Observed, slot)+" there.")
		return
	case moves && !moved.Unknown && p.Steps.Has(lone+".storage") && !p.Steps.Has(lone+".volume"):
		p.Refuse(moved.Path, "cannot change its slot and its storage at once", "Apply one of the two changes first.")
		return
	}
	planned := whole.Steps
	Container.reviewVolumes(whole)
	Container.reviewDowntime(whole)
	p.Effects, p.Diagnostics = whole.Effects, whole.Diagnostics
	for _, step := range planned.Of(slot) {
		if !whole.Steps.Has(step.Address) {
			p.Drop(lone + strings.TrimPrefix(step.Address, slot))
		}
	}
	if p.Steps.Has(lone+".storage") && p.Intent[lone+".volume"] == "" {
		p.Unknown(lone + ".volume")
	}
}

// MountDriver reads and changes the mount points of MountModel.
type MountDriver struct {
	containers *Driver
	// turns has a lock for each container: two changes at once could each restart it under the other.
	turns sync.Map
}

// NewMountDriver returns the driver that works through one for containers.
func NewMountDriver(containers *Driver) *MountDriver { return &MountDriver{containers: containers} }

// Read implements lifecycle.Driver. A volume that was detached outside reads as mounted nowhere.
func (d *MountDriver) Read(ctx context.Context, last converge.Settings, occasion lifecycle.Occasion) (converge.Settings, error) {
	last, slot := last.Clone(), lone+last["slot"]
	last["wait.disabled"] = "1"
	if owner := volumeOwner.FindStringSubmatch(last[lone+".volume"]); last["vmid"] == "" && owner != nil {
		last["vmid"] = owner[1] + owner[2]
	} else if last["vmid"] == "" {
		return nil, errors.New("its name does not say which container it belongs to: import it as CONTAINER/VOLUME")
	}
	if last["slot"] != "" && last[slot+".volume"] == "" {
		last[slot], last[slot+".storage"], last[slot+".volume"] = Mount, last[lone+".storage"], last[lone+".volume"]
	}
	now, err := d.containers.Read(ctx, last, occasion)
	if err != nil {
		return nil, err
	}
	// The volume may be in another slot by now, or we may have been told nothing but the volume.
	mounts := now.Devices(Mount)
	if i := slices.IndexFunc(mounts, func(other string) bool { return volumeIn(now, other) == volumeIn(last, lone) }); i >= 0 && now[slot] == "" {
		slot = mounts[i]
	}
	if now[slot+".volume"] == "" {
		return nil, lifecycle.ErrGone
	}
	for option, value := range now.Options(slot) {
		now[lone+"."+option] = value
	}
	if now["slot"] = strings.TrimPrefix(slot, lone); now[slot] == "" {
		delete(now, lone+".mp")
		delete(now, lone+"."+converge.Detached)
	}
	return now, nil
}

// change takes steps on the container as it is once no other mount point is being changed.
func (d *MountDriver) change(ctx context.Context, change *lifecycle.Change, id string, steps func(container converge.Settings) (*converge.Proposal, error)) error {
	turn, _ := d.turns.LoadOrStore(id, &sync.Mutex{})
	turn.(*sync.Mutex).Lock()
	defer turn.(*sync.Mutex).Unlock()
	last := change.Observed.Clone()
	last["vmid"], last["wait.disabled"] = id, "1"
	container, err := d.containers.Read(ctx, last, lifecycle.BeforeWrite)
	if err != nil {
		return fmt.Errorf("container %s: %w", id, err)
	}
	whole := *change
	if whole.Proposal, err = steps(container); err != nil {
		return err
	}
	whole.Intent["wait.disabled"], whole.Diagnostics = "1", nil
	err = d.containers.Update(ctx, &whole)
	change.Diagnostics = append(change.Diagnostics, whole.Diagnostics...)
	return err
}

// Create implements lifecycle.Driver.
func (d *MountDriver) Create(ctx context.Context, change *lifecycle.Change) error {
	identity, wasFree := converge.Settings{"vmid": change.Intent["vmid"], "slot": change.Intent["slot"]}, false
	err := d.change(ctx, change, identity["vmid"], func(container converge.Settings) (*converge.Proposal, error) {
		p := *change.Proposal
		p.Observed = container
		whole, slot := onContainer(&p)
		if id := volumeIn(container, slot); container[slot] != "" {
			taken := fmt.Errorf("%s is taken by %s, and was left alone", slot, id)
			return nil, lifecycle.Importable(taken, identity["vmid"]+"/"+id)
		}
		Container.reviewVolumes(whole)
		wasFree = !whole.Diagnostics.Failed()
		return whole, whole.Diagnostics.Err()
	})
	if err != nil && (!wasFree || !d.hasArrived(ctx, change, identity)) {
		return err
	}
	change.Remember(factOwed, "")
	if change.Created(identity); notPlugged(err) {
		return err
	}
	return nil // The comparison that follows finds whatever is left to do.
}

// hasArrived reports whether a write that seems to have failed has made the mount point all the same.
func (d *MountDriver) hasArrived(ctx context.Context, change *lifecycle.Change, identity converge.Settings) bool {
	ctx, cancel := wait.Afterwards(ctx)
	defer cancel()
	now, err := d.Read(ctx, identity, lifecycle.BeforeWrite)
	return err == nil && !slices.ContainsFunc([]string{".mp", ".storage", ".volume"}, func(option string) bool {
		want := change.Intent[lone+option]
		return want != "" && !MountModel.Same(lone+option, want, now[lone+option], now)
	})
}

// Update implements lifecycle.Driver.
func (d *MountDriver) Update(ctx context.Context, change *lifecycle.Change) error {
	err := d.change(ctx, change, change.Observed["vmid"], func(container converge.Settings) (*converge.Proposal, error) {
		p := *change.Proposal
		p.Observed = container
		for option, value := range change.Observed.Options(lone) {
			container[lone+"."+option] = value
		}
		container["slot"] = change.Observed["slot"]
		whole, _ := onContainer(&p)
		return whole, nil
	})
	if err == nil {
		change.Remember("slot", change.After("slot"))
	}
	return err
}

// Delete implements lifecycle.Driver. The container keeps the volume as an unused one.
func (d *MountDriver) Delete(ctx context.Context, change *lifecycle.Change) error {
	slot := lone + change.Observed["slot"]
	return d.change(ctx, change, change.Observed["vmid"], func(container converge.Settings) (*converge.Proposal, error) {
		if id := volumeIn(container, slot); container[slot] != "" && id != volumeIn(change.Observed, lone) {
			return nil, fmt.Errorf("%s holds %s by now, and was left alone. Make a new plan", slot, id)
		}
		return &converge.Proposal{
			Model: Container.Model, Observed: container, Intent: converge.Settings{}, Steps: converge.Steps{{Address: slot, From: Mount}},
		}, nil
	})
}
