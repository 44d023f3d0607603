package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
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
	makeGuest := j.build
	if change.Inherits {
		makeGuest = j.clone
	}
	if id := change.Intent["vmid"]; id != "" {
		number, _ := strconv.Atoi(id)
		d.session.Claim(number)
		j.place.ID = api.Scalar(id)
		if err = makeGuest(ctx); idIsTaken(err) {
			return fmt.Errorf("id %s is taken, and that guest was left alone. Choose another id, or if it is the guest you mean, import it with the id %q (%w)", id, id, err)
		}
		return err
	}
	for range idAttempts {
		var id string
		if id, err = d.session.ClaimID(ctx); err == nil {
			j.place.ID = api.Scalar(id)
			err = makeGuest(ctx)
		}
		if !idIsTaken(err) {
			break
		}
	}
	return err
}

func idIsTaken(err error) bool {
	// A clone looks only on its own node, and then trips over the cluster's file system.
	return api.Says(err, "config file already exists", "already exists on node", "already exists in cluster", ".conf' failed: File exists")
}

// launch makes a call that creates the guest, and records the guest unless the server says that there is none.
func (j *job) launch(ctx context.Context, timeout, path string, params url.Values) error {
	ctx, cancel := j.within(ctx, timeout)
	defer cancel()
	if pool := j.Intent["pool"]; pool != "" {
		params.Set("pool", pool)
	}
	task, err := j.client.Start(ctx, http.MethodPost, path, params)
	if api.Unanswered(err) {
		return fmt.Errorf("%w. The server may have made guest %s all the same: if so, import it or delete it", err, j.place.ID)
	} else if err != nil {
		return err
	}
	// A task that fails takes its guest away again. One that we lose sight of goes on.
	var failed *api.TaskError
	if err = task.Wait(ctx); !errors.As(err, &failed) {
		j.Created(converge.Settings{"vmid": string(j.place.ID), "node": j.place.Node, factListed: "1"})
		j.Remember("pool", j.Intent["pool"])
		j.Remember(j.nameKey, j.Intent[j.nameKey])
	}
	return err
}

// build makes a guest that is no copy.
func (j *job) build(ctx context.Context) error {
	target := j.targetOf(j.work)
	if err := j.resolveImages(ctx, target); err != nil {
		return err
	}
	keys := slices.DeleteFunc(j.configSteps().Keys(), func(key string) bool { return slices.Contains(afterCreation, key) })
	if j.isVM() {
		if target["boot.legacy"] == "" {
			target.Set("boot.order", cmp.Or(target["boot.order"], installOrder(target)))
		}
		keys = append(keys, "boot")
	} else {
		// Create has other defaults for these than an absent key means.
		target["unprivileged"], target["swap"] = cmp.Or(target["unprivileged"], "0"), cmp.Or(target["swap"], "0")
		keys = append(keys, "unprivileged", "swap", "ostemplate", "password", "ssh-public-keys")
	}
	params := j.parameters(target, keys)
	params.Del("delete")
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
	return strings.Join(slices.Concat(first(vm.Devices(Disk)), drives, first(vm.Devices(NIC))), ";")
}
