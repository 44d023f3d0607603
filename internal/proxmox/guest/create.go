package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
)

// idAttempts is how many ids are tried when other clients keep taking them first.
const idAttempts = 50

// afterCreation has the keys that the create call must not carry. It would store a password in clear text, may
// store tags unsorted or refuse them, and would protect a guest that is not finished.
var afterCreation = []string{"cipassword", "tags"}

// Create implements lifecycle.Driver.
func (d *Driver) Create(ctx context.Context, change *lifecycle.Change) error {
	j, err := d.newJob(change)
	if err != nil {
		return err
	}
	if j.place.Node, err = j.chooseNode(ctx, change.Intent["node"]); err != nil {
		return err
	}
	j.claim = newClaim(j.purpose())
	if err = j.create(ctx); err != nil && j.recorded {
		j.giveUpClaim(ctx)
	}
	return err
}

func (j *job) create(ctx context.Context) error {
	makeGuest := j.build
	if j.Inherits {
		makeGuest = j.clone
	}
	if id := j.Intent["vmid"]; id != "" {
		j.reserve(id)
		j.place.ID = api.Scalar(id)
		err := makeGuest(ctx)
		if idIsTaken(err) {
			return j.inTheWay(ctx, fmt.Errorf("id %s is taken, and that guest was left alone (%w)", id, err))
		}
		return err
	}
	err := j.lookForAbandoned(ctx)
	if err != nil {
		return err
	}
	for range idAttempts {
		var id string
		if id, err = j.session.ClaimID(ctx); err == nil {
			j.place.ID = api.Scalar(id)
			err = makeGuest(ctx)
		}
		if errors.Is(err, errStub) {
			j.Warn(nil, "could not get id "+id, err.Error()+".")
		} else if !idIsTaken(err) {
			break
		}
	}
	return err
}

// reserve keeps the other resources of this run away from an id, and reports whether it was the first to.
func (j *job) reserve(id string) bool {
	number, _ := strconv.Atoi(id)
	return j.session.Claim(number)
}

// inTheWay offers to import the guest that has our id, unless that is of the other kind.
func (j *job) inTheWay(ctx context.Context, taken error) error {
	if place, err := cluster.NewIndex(j.client).Locate(ctx, string(j.place.ID)); err == nil && place.Kind != j.path {
		return fmt.Errorf("%w. It is another kind of guest, so choose another id", taken)
	}
	return lifecycle.Importable(taken, string(j.place.ID))
}

// build makes a guest that is no copy.
func (j *job) build(ctx context.Context) error {
	target := j.targetOf(j.work)
	if err := j.resolveImages(ctx, target); err != nil {
		return err
	}
	keys := slices.DeleteFunc(j.configSteps().Keys(), func(key string) bool { return slices.Contains(afterCreation, key) })
	keys = append(keys, j.spelledOut()...)
	if j.isVM() {
		if target["boot.legacy"] == "" {
			target.Set("boot.order", cmp.Or(target["boot.order"], installOrder(target)))
		}
		keys = append(keys, "boot")
	} else {
		// Create has other defaults for these than an absent key means.
		target["unprivileged"], target["swap"] = cmp.Or(target["unprivileged"], "0"), cmp.Or(target["swap"], "0")
		// A volume that exists is attached afterwards. Create would unpack the archive into it, and not record its size.
		keys = slices.DeleteFunc(keys, func(slot string) bool {
			return converge.Family(slot) == "mp" && j.Intent[slot+".volume"] != "" && !strings.HasPrefix(j.Intent[slot+".volume"], "/")
		})
		keys = append(keys, "unprivileged", "swap", "ostemplate", "password", "ssh-public-keys")
	}
	if text := target["description"]; withMark(text, j.claim) != text {
		j.description = text
	}
	params := j.parameters(target, keys)
	addContainerInputs(params, j.Intent)
	params.Del("delete")
	if !j.isVM() && !params.Has("rootfs") && !params.Has("restore") {
		params.Set("rootfs", "local:4") // The server's own default, which it applies only if there are no mount points.
	}
	params.Set("vmid", string(j.place.ID))
	if err := j.launchWithImages(ctx, target, params); err != nil {
		return err
	}
	// A copy of an image has the image's size, and the comparison that follows leaves an omitted size alone.
	if slices.ContainsFunc(keys, func(slot string) bool { return sourceOf(j.work, slot) != "" }) {
		return stages(ctx, j.reload, j.alterVolumes)
	}
	return nil
}

// installOrder is the boot order of a new VM that has a CD drive. The server's own choice has only one CD drive,
// which may be the cloud-init drive. An empty disk is skipped, so the installer runs once.
func installOrder(vm converge.Settings) string {
	drives := vm.Devices(CDROM)
	if len(drives) == 0 {
		return ""
	}
	first := func(slots []string) []string { return slots[:min(1, len(slots))] }
	// The server looks for the first disk on sata last.
	disks := vm.Devices(Disk)
	if others := slices.DeleteFunc(slices.Clone(disks), func(slot string) bool { return converge.Family(slot) == "sata" }); len(others) > 0 {
		disks = others
	}
	return strings.Join(slices.Concat(first(disks), drives, first(vm.Devices(NIC))), ";")
}
