package guest

import (
	"cmp"
	"slices"

	"fixpoint/internal/converge"
	"fixpoint/internal/model"
)

// cloudInitSlots are tried in order for a new cloud-init drive.
var cloudInitSlots = []model.Key{"ide2", "ide3", "ide1", "ide0", "sata0", "sata1", "sata2", "sata3", "sata4", "sata5"}

// cloudInitTarget returns the slot that the cloud-init drive is to be in, or "".
func cloudInitTarget(p *converge.Plan) model.Key {
	after := p.Predicted()
	if slot := cloudInitSlot(after); slot != "" || after.Devices[CloudInitDrive] == "" {
		return slot
	}
	// One whose removal is still pending has to come back where it is.
	free := slices.DeleteFunc(slices.Clone(cloudInitSlots), func(slot model.Key) bool { return after.Devices[slot] != "" && after.Devices[slot] != CloudInit })
	return cmp.Or(append(p.Observed.Detached.Of(CloudInit), free...)...)
}

// inSlots returns the plan with what it says of CloudInitDrive said of the slots concerned. The steps for a seed stay
// as they are, since a stage of its own takes them.
func inSlots(p *converge.Plan) *converge.Plan {
	logical := p.Steps.Of(CloudInitDrive)
	if logical.Empty() {
		return p
	}
	result := *p
	if !p.Model.Writes(logical) {
		result.Steps.DropKey(CloudInitDrive)
		return &result
	}
	path, after := logical.Path(), p.Predicted()
	from, to := cloudInitSlot(p.Observed), cloudInitTarget(p)
	plug := func(slot model.Key, class model.Class) {
		result.Steps.AddDevice(converge.DeviceStep{Slot: slot, From: p.Observed.Devices[slot], To: class, Stated: true, Path: path})
	}
	carry := func(option string) {
		result.Steps.Add(converge.Step{Address: to.At(option), From: p.Observed.Get(to.At(option)), To: after.Get(CloudInitDrive.At(option)), Stated: true, Path: path})
	}
	if from != "" && from != to && !result.Steps.HasDevice(from) {
		plug(from, "")
	}
	if hasSeed(p) {
		if step, ok := p.Steps.Device(to); ok && step.To == CloudInit {
			plug(to, "")
		}
		return &result
	}
	result.Steps.DropKey(CloudInitDrive)
	if to != "" && to != from {
		result.Steps.DropKey(to)
		plug(to, CloudInit)
	}
	if to != "" {
		carry("storage")
		// A format that the old storage chose may not exist on the new one.
		if format := p.Intent.Get(CloudInitDrive.At("format")); format != "" {
			carry("format")
			result.Intent = p.Intent.Clone()
			result.Intent.Set(to.At("format"), format)
		}
	}
	return &result
}

// volumeAction is what the steps do to the volume in a slot.
type volumeAction int

const (
	// kept is a volume that stays in its slot, where it may still be moved or grown.
	kept volumeAction = iota
	added
	reattached
	removed
	// replaced is a slot whose device leaves and makes room for another.
	replaced
)

func actionOn(p *converge.Plan, slot model.Key) volumeAction {
	if step, ok := p.Steps.Device(slot); ok {
		switch {
		case step.To == "":
			return removed
		case step.From != "":
			return replaced
		case p.Observed.Detached[slot] == step.To && !swapsVolume(p, slot) && !staysElsewhere(p, slot):
			return reattached
		}
		return added
	}
	if p.Observed.Devices[slot] != "" && swapsVolume(p, slot) {
		return replaced
	}
	return kept
}

// staysElsewhere reports whether the volume that has left a slot is in another one, and is to stay there.
func staysElsewhere(p *converge.Plan, slot model.Key) bool {
	return slices.ContainsFunc(p.Observed.Devices.Of(p.Observed.Detached[slot]), func(other model.Key) bool {
		return volumeIn(p.Observed, other) == volumeIn(p.Observed, slot) && !p.Steps.HasDevice(other) && !p.Steps.Has(other.At("volume"))
	})
}

// swapsVolume reports whether the steps ask for another volume than a slot has, rather than for a change to it.
func swapsVolume(p *converge.Plan, slot model.Key) bool {
	storage, moves := p.Steps.Find(slot.At("storage"))
	if p.Observed.Devices[slot] == CloudInit {
		return moves || p.Steps.Has(slot.At("format"))
	}
	return p.Steps.Has(slot.At("volume"), slot.At("efitype"), slot.At("pre-enrolled-keys"), slot.At("version")) ||
		moves && (storage.From == "" || p.Intent.Get(slot.At("volume")) != "")
}

// targetOf returns the guest as the steps ask for it. A slot that is to get a new volume names none.
func (k *Kind) targetOf(p *converge.Plan) model.Object {
	target := p.Predicted()
	for _, slot := range p.Steps.Keys() {
		if action := actionOn(p, slot); !k.hasVolume(slot) || action != added && action != replaced {
			continue
		}
		target.Set(slot.At("volume"), p.Intent.Get(slot.At("volume")))
		if target.Devices[slot] == CloudInit {
			delete(target.Settings, slot.At("iso")) // That of a seed.
		}
		if impliesAIO(p.Observed, slot) {
			target.Set(slot.At("aio"), p.Intent.Get(slot.At("aio")))
		}
		delete(target.Settings, slot.At("ms-cert"))
		delete(target.Settings, slot.At(formatIsExplicit))
		if !p.Steps.Has(slot.At("format")) {
			target.Set(slot.At("format"), p.Intent.Get(slot.At("format")))
		}
		if target.Get(slot.At("volume")) != "" {
			delete(target.Settings, slot.At("size")) // The volume has the size it has, and is grown afterwards.
		}
	}
	return target
}

// sourceOf returns the image that a new disk is copied from, or "".
func sourceOf(p *converge.Plan, slot model.Key) string {
	return cmp.Or(p.Intent.Get(slot.At("import")), p.Intent.Get(slot.At("image")))
}

// moves reports whether the steps put a volume that stays in its slot on another storage, or in another format.
func moves(p *converge.Plan, slot model.Key) bool {
	action := actionOn(p, slot)
	return (action == kept || action == reattached) && p.Steps.Has(slot.At("storage"), slot.At("format"))
}
