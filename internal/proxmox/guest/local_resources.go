package guest

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/model"
)

// isLocalResource reports whether a key holds something of its node's, with which the server may refuse to migrate a guest.
func isLocalResource(s model.Object, key model.Key) bool {
	if key == "ivshmem" {
		return s.Get("ivshmem.size") != ""
	}
	switch s.Devices[key] {
	case PCI, VirtioFS:
		return s.Get(key.At("host"))+s.Get(key.At("mapping"))+s.Get(key.At("dirid")) != ""
	case USB:
		return s.Get(key.At("host"))+s.Get(key.At("mapping")) != "" && !strings.EqualFold(s.Get(key.At("host")), "spice")
	case Serial:
		return isHostPath(s.Get(key.At("device")))
	case CDROM:
		return s.Get(key.At("iso")) != "" && s.Get(key.At("iso")) != "none"
	case Disk, Mount:
		return isNotOurs(s, key)
	}
	return false
}

// localResourceOptions say which of the node's things a device is.
var localResourceOptions = []string{"", "host", "mapping", "dirid", "device", "iso", "volume", "shared"}

// dropsLocalResource reports whether a step gives up something of the node that the guest is about to leave.
func dropsLocalResource(p *converge.Plan, step converge.Step) bool {
	key, option := step.Address.Split()
	return p.Steps.Has("node") && isLocalResource(p.Observed, key) && (slices.Contains(localResourceOptions, option) || key == "ivshmem" && step.To == "")
}

// droppedLocalResources returns the keys of those steps.
func droppedLocalResources(p *converge.Plan) (keys []model.Key) {
	for _, step := range p.Steps.All() {
		if dropsLocalResource(p, step) {
			keys = append(keys, step.Address.Key())
		}
	}
	return slices.Compact(keys)
}

// detachAndMigrate leaves behind what the guest is not to have on its new node. A device that only changes is taken out
// for the way, since neither node may have both of its forms, and the main write puts it back.
func (j *job) detachAndMigrate(ctx context.Context) error {
	var leaving, ejected, changing []model.Key
	j.takenOut = model.NewObject(nil)
	for _, key := range droppedLocalResources(j.work) {
		switch action := actionOn(j.work, key); {
		case action == kept && j.now.Devices[key] == CDROM:
			ejected = append(ejected, key)
		case action == kept && j.now.Devices[key] != "":
			changing = append(changing, key)
			j.takenOut.Merge(j.now.Only(key))
		default:
			leaving = append(leaving, key)
		}
	}
	err := j.write(ctx, func() url.Values {
		target := j.now.Clone()
		for _, slot := range ejected {
			target.Settings[slot.At("iso")] = "none"
		}
		return j.parameters(target, ejected...)
	})
	if err == nil {
		err = j.takeOut(ctx, slices.Concat(leaving, changing))
	}
	if err != nil {
		return err
	}
	if err = j.migrateWithSeed(ctx); err != nil && ctx.Err() == nil {
		return errors.Join(err, j.write(ctx, func() url.Values { return j.parameters(j.takenOut, changing...) }))
	}
	return err
}
