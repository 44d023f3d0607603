package guest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/proxmox/api"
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
		err := j.writeAtOnce(ctx, func() url.Values { return single(slot, build().Get(slot)) })
		if notPlugged(err) {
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
			params.Del(slot)
		}
		return params
	}), unplugged)
}

var newVolume = regexp.MustCompile(`^[^:/]+:([\d.]+|cloudinit)(,|$)`)

// newVolumes returns the slots for which a write has the server make a volume.
func (j *job) newVolumes(params url.Values) []string {
	return slices.DeleteFunc(slices.SortedFunc(maps.Keys(params), converge.NaturalOrder), func(key string) bool {
		return !j.hasVolume(key) || !newVolume.MatchString(params.Get(key))
	})
}

// isAsAsked reports whether a slot has the volume that a line asks the server to make.
func (j *job) isAsAsked(slot, line string) bool {
	request, _, _ := strings.Cut(line, ",")
	storage, gibibytes := SplitVolumeID(request)
	sized := (j.now[slot] == Disk || j.now[slot] == Mount) && gibibytes != "0"
	return j.now[slot+".storage"] == storage && !isForeign(j.now, slot) &&
		(!sized || Size.Same(Size.Canonical(gibibytes+"G"), j.now[slot+".size"], nil))
}

func notPlugged(err error) bool { return api.Says(err, "hotplug problem", "unable to hotplug") }

// writeAtOnce sends the digest, which keeps it from undoing somebody else's edit.
func (j *job) writeAtOnce(ctx context.Context, build func() url.Values) error {
	before := j.now.Clone()
	for attempt := 1; ; attempt++ {
		params := build()
		for _, slot := range j.newVolumes(params) {
			// An earlier attempt has got as far as this volume, and asking again would make a second one.
			if id := volumeIn(j.now, slot); id != "" && id != volumeIn(before, slot) && !newVolume.MatchString(id) {
				if !j.isAsAsked(slot, params.Get(slot)) {
					return fmt.Errorf("somebody else has just put %s into %s, and it was left alone. Make a new plan", id, slot)
				}
				params.Del(slot)
			}
		}
		if len(params) == 0 {
			return nil
		}
		params.Set("digest", j.now["digest"])
		method := http.MethodPut
		if j.isVM() && slices.ContainsFunc(writtenKeys(params), j.needsTask) {
			method = http.MethodPost
		}
		err := j.run(ctx, "timeout.create", method, params, "config")
		overtaken := api.Says(err, "checksum mismatch", "checksum missmatch", "detected modified configuration") //nolint:misspell // So up to 8.2.
		if err != nil && (!overtaken || attempt == mergeAttempts) {
			return err
		}
		if reloadErr := j.reload(ctx); err == nil || reloadErr != nil {
			return reloadErr
		}
	}
}

// needsTask reports whether writing a VM's key can outlast the 30 s that a PUT is given: allocating can, and so can
// waiting for the guest to let go of memory or a device.
func (j *job) needsTask(key string) bool {
	return j.hasVolume(key) || j.now["power"] == Running && hotplugFeatures[converge.Family(key)] != ""
}

// set writes one key, or deletes it.
func (j *job) set(ctx context.Context, key, value string) error {
	return j.write(ctx, func() url.Values { return j.parameters(converge.Settings{key: value}, []string{key}) })
}
