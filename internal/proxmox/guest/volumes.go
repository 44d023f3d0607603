package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"fixpoint/internal/converge"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/storage"
)

func (j *job) volumeSlots(fates ...fate) []string {
	return slices.DeleteFunc(j.work.Steps.Keys(), func(slot string) bool {
		return !j.hasVolume(slot) || !slices.Contains(fates, fateOf(j.work, slot))
	})
}

// describeVolume returns a volume's path on the node. It fails if there is no such volume.
func (j *job) describeVolume(ctx context.Context, id string) (string, error) {
	store, _ := SplitVolumeID(id)
	var volume struct{ Path string }
	err := j.client.Get(ctx, api.Path("nodes", j.place.Node, "storage", store, "content", id), nil, &volume)
	return volume.Path, err
}

// isListed finds a volume that cannot be described, as a qcow2 image on LVM cannot while no guest uses it.
func (j *job) isListed(ctx context.Context, id string) bool {
	store, _ := SplitVolumeID(id)
	volumes, _ := storage.List(ctx, j.client, j.place.Node, store, "") // The caller has an error to report already.
	return slices.ContainsFunc(volumes, func(volume storage.Volume) bool { return volume.ID == id })
}

// findVolumes checks that a volume exists before another one is detached to make room for it.
func (j *job) findVolumes(ctx context.Context) error {
	target := j.targetOf(j.work)
	for _, slot := range j.volumeSlots(replaced) {
		if id := volumeIn(target, slot); id != "" && !isHostPath(id) {
			if _, err := j.describeVolume(ctx, id); err != nil && !api.HasStatus(err, http.StatusForbidden) && !j.isListed(ctx, id) {
				return fmt.Errorf("%s is to hold the volume %s, which was not found: %w", slot, id, err)
			}
		}
	}
	return nil
}

// resolveImages gives each new disk the source that the server's import takes.
func (j *job) resolveImages(ctx context.Context, target converge.Settings) error {
	for _, slot := range j.volumeSlots(added, replaced) {
		source := sourceOf(j.work, slot)
		if importedByPath.MatchString(source) {
			var err error
			if source, err = j.describeVolume(ctx, source); err != nil {
				return err
			}
		}
		target.Set(slot+".import-from", source)
	}
	return nil
}

// unplug takes out the drives that leave. The server keeps each volume as an unused one.
func (j *job) unplug(ctx context.Context) error {
	// A disk that is written over another keeps its place in the boot order, even if the apply is cut off.
	err := j.takeOut(ctx, slices.DeleteFunc(j.volumeSlots(removed, replaced), func(slot string) bool {
		return j.now[slot] == Disk && j.work.After(slot) == Disk && bootsFrom(j.now, slot)
	}))
	for _, slot := range j.volumeSlots(removed) {
		// It is not to be attached again, as one that was detached outside would be.
		j.Forget(slot)
	}
	return err
}

func (j *job) takeOut(ctx context.Context, slots []string) error {
	err := j.write(ctx, func() url.Values {
		return j.parameters(nil, slices.DeleteFunc(slices.Clone(slots), func(slot string) bool { return j.encode(j.now, slot) == "" }))
	})
	if notPlugged(err) {
		return cmp.Or(j.reload(ctx), j.unlessForeseen(err, slots))
	}
	return err
}

// unlessForeseen forgives a refusal to unplug drives if the plan has said that they leave with a restart.
func (j *job) unlessForeseen(refusal error, slots []string) error {
	if !slices.Contains(j.Effects, effectRestart) && slices.ContainsFunc(slots, func(slot string) bool {
		return slices.Contains(converge.Words(j.now[FactPending]), slot) && j.hotPlugs(j.work, slot)
	}) {
		return refusal
	}
	return nil
}

// alterVolumes moves and grows the volumes that are attached. It runs before the main write, which may leave options
// pending, and again after it for the volumes that the write attached.
func (j *job) alterVolumes(ctx context.Context) error {
	for _, slot := range j.volumeSlots(kept, reattached, added, replaced) {
		fate := fateOf(j.work, slot)
		leaving := fate == replaced && volumeIn(j.now, slot) == volumeIn(j.Observed, slot)
		if !holdsData(j.now[slot]) || leaving {
			continue
		}
		if err := j.moveVolume(ctx, slot); err != nil {
			return err
		}
		step, grows := j.work.Steps.Find(slot + ".size")
		if size := j.Intent[slot+".size"]; !grows && fate == replaced && size != "" && !isNotOurs(j.now, slot) {
			// The volume that left had the right size, which says nothing about this one.
			step, grows = converge.Step{Address: slot + ".size", To: size}, true
		}
		if grows && !j.Kind.Model.Met(step.Address, step.To, j.now[step.Address], j.now) {
			if err := j.grow(ctx, slot, step.To); err != nil {
				return err
			}
		}
	}
	return nil
}

// grow also mends a line that has a smaller size than its volume, as after a rollback. A resize that finds nothing to
// do leaves that line alone, and writing it has the server measure the volume.
func (j *job) grow(ctx context.Context, slot, size string) error {
	address := slot + ".size"
	err := j.alter(ctx, http.MethodPut, url.Values{"disk": {slot}, "size": {ShowSize(size)}}, "resize")
	if err != nil && !api.Says(err, "already at specified size", "unable to shrink disk size", "shrinking disks is not supported") {
		return err
	}
	return j.write(ctx, func() url.Values {
		if j.Kind.Model.Met(address, size, j.now[address], j.now) {
			return nil
		}
		target := j.now.Clone()
		target[address] = size
		return j.parameters(target, []string{slot})
	})
}

func (j *job) moveVolume(ctx context.Context, slot string) error {
	params := url.Values{"storage": {j.now[slot+".storage"]}}
	// The server would delete another guest's volume just as well.
	if !isNotOurs(j.now, slot) {
		params.Set("delete", "1")
	}
	differs := false
	for _, option := range []string{"storage", "format"} {
		if step, ok := j.work.Steps.Find(slot + "." + option); ok && step.To != j.now[step.Address] {
			differs = true
			params.Set(option, step.To)
		}
	}
	call, key := "move_disk", "disk"
	switch format := j.Intent[slot+".format"]; {
	case !differs:
		return nil
	case !j.isVM():
		call, key = "move_volume", "volume"
	case format != "":
		params.Set("format", format)
	}
	params.Set(key, slot)
	source := volumeIn(j.now, slot)
	err := j.alter(ctx, http.MethodPost, params, call)
	if !api.Says(err, "with snapshots and delete the source") {
		return err
	}
	params.Del("delete")
	if err = j.alter(ctx, http.MethodPost, params, call); err == nil {
		j.Warn(nil, "keeps the old volume of "+slot, "Snapshots do not move with a volume, so "+source+" stays as an unused one. It can be removed once they are deleted.")
	}
	return err
}

func (j *job) alter(ctx context.Context, method string, params url.Values, call string) error {
	slot := params.Get("disk") + params.Get("volume")
	work := func() error {
		if err := j.run(ctx, "timeout.move", method, params, call); err != nil {
			return err
		}
		return j.reload(ctx)
	}
	if !slices.Contains(converge.Words(j.now[FactPending]), slot) {
		return work()
	}
	// The server alters only the line in effect. A pending one would keep the old size, or name a deleted volume.
	if j.now[factInEffect+slot] != volumeIn(j.now, slot) {
		return fmt.Errorf("%s has a volume that waits for a restart, and cannot be moved or grown until then", slot)
	}
	waiting := j.now.Options(slot)
	if err := j.write(ctx, func() url.Values { return single("revert", slot) }); err != nil {
		return err
	}
	err := work()
	// What was pending may be somebody else's, so no later plan would bring it back.
	ctx, cancel := recovering(ctx)
	defer cancel()
	if err != nil {
		if lost := j.settle(ctx); lost != nil {
			return errors.Join(err, fmt.Errorf("the change that was pending for %s is withdrawn: %w", slot, lost))
		}
	}
	return errors.Join(err, j.write(ctx, func() url.Values {
		target := converge.Settings{slot: j.now[slot]}
		for name, value := range waiting {
			target[slot+"."+name] = value
		}
		for _, name := range []string{"storage", "volume", "size", "format", formatIsExplicit} {
			target.Set(slot+"."+name, j.now[slot+"."+name])
		}
		return j.parameters(target, []string{slot})
	}))
}
