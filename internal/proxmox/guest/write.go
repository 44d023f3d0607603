package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"time"

	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/property"
	"fixpoint/internal/wait"
)

// mergeAttempts is how often a write is built anew because somebody else wrote first.
const mergeAttempts = 4

// write sends what build returns for the latest config. A write that fails on a storage's lock keeps the volumes that
// it has made by then, and is repeated. So each makes one at most.
func (j *job) write(ctx context.Context, build func() url.Values) error {
	slots := j.newVolumes(build())
	early := slots[:max(0, len(slots)-1)]
	var unplugged error
	for _, slot := range early {
		err := j.writeAtOnce(ctx, func() url.Values { return single(string(slot), build().Get(string(slot))) })
		if errors.Is(err, api.ErrNotPlugged) {
			// The volume is made and pending, and the caller may get over that with a restart.
			unplugged, err = err, j.reload(ctx)
		}
		if err != nil {
			return err
		}
	}
	return cmp.Or(j.writeAtOnce(ctx, func() url.Values {
		params := build()
		for _, slot := range early {
			params.Del(string(slot))
		}
		return params
	}), unplugged)
}

var newVolume = regexp.MustCompile(`^[^:/]+:([\d.]+|cloudinit)(,|$)`)

// newVolumes returns the slots for which a write has the server make a volume.
func (j *job) newVolumes(params url.Values) []model.Key {
	return slices.DeleteFunc(slices.SortedFunc(slices.Values(writtenKeys(params)), model.NaturalOrder), func(key model.Key) bool {
		return !j.hasVolume(key) || !newVolume.MatchString(params.Get(string(key)))
	})
}

// isAsAsked reports whether a slot has the volume that a line asks the server to make.
func (j *job) isAsAsked(slot model.Key, line string) bool {
	storage, gibibytes := SplitVolumeID(property.Parse(line, "file")["file"])
	sized := (j.now.Devices[slot] == Disk || j.now.Devices[slot] == Mount) && gibibytes != "0"
	return j.now.Get(slot.At("storage")) == storage && !isForeign(j.now, slot) &&
		(!sized || Size.Same(Size.Canonical(gibibytes+"G"), j.now.Get(slot.At("size")), j.now))
}

// writeAtOnce sends the digest, which keeps it from undoing somebody else's edit. That also makes it safe to send a
// write again whose reply was lost: of the two, the server takes the later only if it was built on the earlier.
func (j *job) writeAtOnce(ctx context.Context, build func() url.Values) error {
	before, sent := j.now.Clone(), false
	policy := func(err error, attempts int) (time.Duration, bool) {
		return 0, errors.Is(err, api.ErrModified) && attempts < mergeAttempts || api.Unanswered(err) && attempts == 1
	}
	err := wait.Retry(ctx, policy, func(previous error) error {
		if api.Unanswered(previous) && j.settle(ctx) != nil {
			return previous
		} else if errors.Is(previous, api.ErrModified) {
			if err := j.reload(ctx); err != nil {
				return err
			}
		}
		params := build()
		for _, slot := range j.newVolumes(params) {
			// An earlier attempt has got as far as this volume, and asking again would make a second one.
			if id := volumeIn(j.now, slot); id != "" && id != volumeIn(before, slot) && !newVolume.MatchString(id) {
				if !j.isAsAsked(slot, params.Get(string(slot))) {
					return fmt.Errorf("somebody else has just put %s into %s, and it was left alone. Make a new plan", id, slot)
				}
				params.Del(string(slot))
			}
		}
		if sent = len(params) > 0; !sent {
			return nil
		}
		params.Set("digest", j.now.Get("digest"))
		method := http.MethodPut
		if j.isVM() && slices.ContainsFunc(writtenKeys(params), j.needsTask) {
			method = http.MethodPost
		}
		return j.run(ctx, "timeout.create", method, params, "config")
	})
	if err != nil || !sent {
		return err
	}
	return j.reload(ctx)
}

// needsTask reports whether writing a VM's key can outlast the 30 s that a PUT is given: allocating can, and so can
// waiting for the guest to let go of memory or a device.
func (j *job) needsTask(key model.Key) bool {
	return j.hasVolume(key) || j.now.Get("power") == Running && hotplugFeatures[key.Family()] != ""
}

func (j *job) set(ctx context.Context, key model.Key, value string) error {
	return j.write(ctx, func() url.Values { return j.parameters(model.NewObject(model.Settings{key.Own(): value}), key) })
}
