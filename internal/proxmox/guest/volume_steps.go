package guest

import (
	"cmp"
	"slices"
	"strings"

	"fixpoint/internal/converge"
)

// cloudInitSlots are tried in order for a new cloud-init drive.
var cloudInitSlots = []string{"ide2", "ide3", "ide1", "ide0", "sata0", "sata1", "sata2", "sata3", "sata4", "sata5"}

// inSlots returns the proposal with the steps for CloudInitDrive turned into steps for the slots they concern.
func inSlots(p *converge.Proposal) *converge.Proposal {
	logical := p.Steps.Of(CloudInitDrive)
	if len(logical) == 0 {
		return p
	}
	result := *p
	result.Drop(CloudInitDrive)
	path, after := logical[0].Path, p.Predicted()
	from, to := p.Observed[CloudInitDrive+".slot"], after[CloudInitDrive+".slot"]
	// One whose removal is still pending has to come back where it is.
	for address, class := range p.Observed {
		if slot, ok := strings.CutSuffix(address, "."+converge.Detached); ok && class == CloudInit && to == "" && after[CloudInitDrive] != "" {
			to = slot
		}
	}
	if i := slices.IndexFunc(cloudInitSlots, func(slot string) bool { return after[slot] == "" }); to == "" && after[CloudInitDrive] != "" && i >= 0 {
		to = cloudInitSlots[i]
	}
	add := func(address, value string) {
		result.Steps = append(result.Steps, converge.Step{Address: address, From: p.Observed[address], To: value, Stated: true, Path: path})
	}
	if from != "" && from != to && !result.Steps.Has(from) {
		add(from, "")
	}
	if to != "" && to != from {
		result.Drop(to)
		add(to, CloudInit)
	}
	if to != "" {
		add(to+".storage", after[CloudInitDrive+".storage"])
		// A format that the old storage chose may not exist on the new one.
		if p.Intent[CloudInitDrive+".format"] != "" {
			add(to+".format", after[CloudInitDrive+".format"])
		}
	}
	slices.SortFunc(result.Steps, func(a, b converge.Step) int { return converge.NaturalOrder(a.Address, b.Address) })
	return &result
}

// fate is what the steps do to the volume in a slot.
type fate int

const (
	// kept is a volume that stays in its slot, where it may still be moved or grown.
	kept fate = iota
	added
	reattached
	removed
	// replaced is a slot whose device leaves and makes room for another.
	replaced
)

func fateOf(p *converge.Proposal, slot string) fate {
	if step, ok := p.Steps.Find(slot); ok {
		switch {
		case step.To == "":
			return removed
		case step.From != "":
			return replaced
		case p.Observed[slot+"."+converge.Detached] == step.To && !swapsVolume(p, slot) && !staysElsewhere(p, slot):
			return reattached
		}
		return added
	}
	if p.Observed[slot] != "" && swapsVolume(p, slot) {
		return replaced
	}
	return kept
}

// staysElsewhere reports whether the volume that has left a slot is in another one, and is to stay there.
func staysElsewhere(p *converge.Proposal, slot string) bool {
	return slices.ContainsFunc(p.Observed.Devices(p.Observed[slot+"."+converge.Detached]), func(other string) bool {
		return volumeIn(p.Observed, other) == volumeIn(p.Observed, slot) && !p.Steps.Has(other, other+".volume")
	})
}

// swapsVolume reports whether the steps ask for another volume than a slot has, rather than for a change to it.
func swapsVolume(p *converge.Proposal, slot string) bool {
	storage, moves := p.Steps.Find(slot + ".storage")
	if p.Observed[slot] == CloudInit {
		return moves || p.Steps.Has(slot+".format")
	}
	return p.Steps.Has(slot+".volume", slot+".efitype", slot+".pre-enrolled-keys", slot+".version") ||
		moves && (storage.From == "" || p.Intent[slot+".volume"] != "")
}

// targetOf returns the guest as the steps ask for it. A slot that is to get a new volume names none.
func (k *Kind) targetOf(p *converge.Proposal) converge.Settings {
	target := p.Predicted()
	for _, slot := range p.Steps.Keys() {
		if fate := fateOf(p, slot); !k.hasVolume(slot) || fate != added && fate != replaced {
			continue
		}
		target.Set(slot+".volume", p.Intent[slot+".volume"])
		if impliesAIO(p.Observed, slot) {
			target.Set(slot+".aio", p.Intent[slot+".aio"])
		}
		delete(target, slot+".ms-cert")
		delete(target, slot+"."+formatIsExplicit)
		if !p.Steps.Has(slot + ".format") {
			target.Set(slot+".format", p.Intent[slot+".format"])
		}
		if target[slot+".volume"] != "" {
			delete(target, slot+".size") // The volume has the size it has, and is grown afterwards.
		}
	}
	return target
}

// sourceOf returns the image that a new disk is copied from, or "".
func sourceOf(p *converge.Proposal, slot string) string {
	return cmp.Or(p.Intent[slot+".import"], p.Intent[slot+".image"])
}

// moves reports whether the steps put a volume that stays in its slot on another storage, or in another format.
func moves(p *converge.Proposal, slot string) bool {
	fate := fateOf(p, slot)
	return (fate == kept || fate == reattached) && p.Steps.Has(slot+".storage", slot+".format")
}
