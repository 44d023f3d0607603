package guest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"fixpoint/internal/converge"
)

// effectRestart permits an apply to stop and start a running guest.
const effectRestart = "a restart"

func (k *Kind) review(p *converge.Proposal) {
	reviewTrigger(p)
	keepCloudInitDrive(p)
	moveCloudInitDrive(p)
	k.reviewPlacement(p)
	k.reviewTemplate(p)
	k.finishClone(p)
	reviewImpliedAIO(p)
	k.reviewVolumes(p)
	reviewCloudInitDrive(p)
	reviewBootDisk(p)
	reviewMountPaths(p)
	reviewHostDevices(p)
	reviewGateways(p)
	reviewThrottles(p)
	reviewPower(p)
	if p.Creating {
		k.reviewCreation(p)
		return
	}
	if p.Replaces() {
		return
	}
	reviewUnfinished(p, "power")
	k.reviewDowntime(p)
	k.refuseFailedRestart(p)
	k.refuseUnpluggableMemory(p)
	k.reviewOutputs(p)
	k.reviewVolumeFacts(p)
	switch pending := strings.ReplaceAll(p.Observed[FactPending], ",", ", "); {
	case pending == "" || p.Observed["power"] != Running || p.After("power") != Running:
	case slices.Contains(p.Effects, effectRestart):
		p.Warn(nil, "has pending changes that its restart applies", "The new values of "+pending+" take effect too.")
	default:
		p.Warn(nil, "has changes that wait for a restart", "The new values of "+pending+" take effect when it is next stopped and started.")
	}
}

func (k *Kind) reviewPlacement(p *converge.Proposal) {
	step, ok := p.Steps.Find("node")
	if p.Creating && strings.Contains(step.To, ",") {
		p.Unknown("node")
	}
	if !ok || p.Creating {
		return
	}
	home := cmp.Or(p.Earlier["node"], p.Observed[factHome])
	if p.Observed[factManaged] != "" && !step.Unknown && (step.To == home || slices.Contains(converge.Words(step.To), home) && p.Earlier["node"] == "") {
		p.Drop("node")
		p.Warn(step.Path, "is on node "+step.From+", where HA keeps it", "The cluster owns the placement of a guest under HA, so it is not moved back to "+step.To+".")
		return
	}
	detail := fmt.Sprintf("It moves from node %s to %s.", step.From, cmp.Or(step.To, "one that is not known yet"))
	if strings.Contains(step.To, ",") {
		p.Unknown("node")
	}
	p.Announce("a migration", step.Path, "will be migrated", detail)
	// Volumes on local storage are copied, and may get other names.
	for slot := range p.Observed {
		if k.hasVolume(slot) && p.Intent[slot+".volume"] == "" {
			p.Unknown(slot + ".volume")
		}
	}
}

func (k *Kind) reviewTemplate(p *converge.Proposal) {
	step, ok := p.Steps.Find("template")
	switch {
	case !ok || p.Replaces() || p.Creating && step.To != "1" && !step.Unknown:
		return
	case p.Observed["template"] == "1":
		p.Replace(step, "A template cannot become an ordinary guest again.")
		return
	case !p.Creating:
		p.Announce("a conversion to a template", step.Path, "will become a template", "It is stopped if it runs, and can never be started again.")
	}
	for slot := range p.Predicted() {
		if k.hasVolume(slot) {
			p.Unknown(slot + ".volume")
		}
	}
}

func (k *Kind) reviewVolumes(p *converge.Proposal) {
	if slices.ContainsFunc(p.Undecided, func(class string) bool { return holdsData(class) && len(p.Observed.Devices(class)) > 0 }) {
		p.Warn(nil, "may have volumes detached", "Which volumes it is to have is not known yet. One that is left out is detached, and kept as an unused one.")
	}
	for _, slot := range p.Steps.Keys() {
		if !k.hasVolume(slot) {
			continue
		}
		dropImplied(p, slot)
		steps := p.Steps.Of(slot)
		if len(steps) == 0 {
			continue
		}
		first, fate := steps[0], fateOf(p, slot)
		_, statedEarlier := p.Earlier[slot]
		switch {
		case fate == removed && isForeign(p.Observed, slot) && !statedEarlier:
			p.Drop(slot) // Another resource attached it.
		case fate == replaced && p.Observed[slot] == RootFS:
			p.Refuse(first.Path, "cannot take another root volume", "A container's root volume can be moved and grown, but not exchanged.")
		case (fate == removed || fate == replaced) && holdsData(p.Observed[slot]):
			detail := "The volume " + volumeIn(p.Observed, slot) + " is kept as an unused one until the guest is destroyed."
			if isNotOurs(p.Observed, slot) {
				detail = volumeIn(p.Observed, slot) + " itself is not touched."
			}
			verb := "will"
			if step, _ := p.Steps.Find(slot + ".volume"); step.Unknown && !p.Steps.Has(slot) {
				verb, detail = "may", "Which volume it is to hold is not known yet. "+detail
			}
			p.Announce("detaching "+slot, first.Path, verb+" have its "+slot+" detached", detail)
		}
		if step, _ := p.Steps.Find(slot + ".volume"); step.Unknown {
			// It may turn out to be a volume that is not ours to alter.
			p.Defer(slot+".size", slot+".format")
		}
		if (fate == replaced || moves(p, slot)) && p.Intent[slot+".volume"] == "" {
			p.Unknown(slot+".volume", slot+".format")
		}
		if existing := p.Intent[slot+".volume"] != "" || p.Steps.Has(slot+".volume"); (fate == added || fate == replaced) && (existing || sourceOf(p, slot) != "") {
			p.Unknown(slot+".size", slot+".format")
		}
		k.requireSize(p, slot, fate)
		requireStorage(p, slot, fate)
		k.respectProtection(p, slot, fate)
		if fate == added && holdsData(p.After(slot)) && p.Intent[slot+".volume"] == "" {
			p.Unknown(slot + ".volume")
			mentionUnused(p, first)
		}
	}
}

// respectProtection refuses at plan what the server would at apply.
func (k *Kind) respectProtection(p *converge.Proposal, slot string, fate fate) {
	steps := p.Steps.Of(slot)
	if flag.Canonical(p.Observed["protection"]) != "1" || p.Steps.Has("protection") || len(steps) == 0 {
		return
	}
	rewrites := slices.ContainsFunc(steps, func(step converge.Step) bool {
		return !step.Unknown && step.Address != slot+".size" && step.Address != slot+".storage"
	})
	if fate == removed || fate == replaced && !steps[0].Unknown || !k.isVM() && rewrites {
		p.Refuse(steps[0].Path, "is protected, so its "+slot+" cannot be changed like this", "Switch protection off in the same apply, and on again in the next.")
	}
}

// mentionUnused tells of volumes that a user who is about to get an empty one may have meant.
func mentionUnused(p *converge.Proposal, step converge.Step) {
	var unused []string
	for key, id := range p.Observed {
		if converge.Family(key) == "unused" {
			unused = append(unused, id)
		}
	}
	if slices.Sort(unused); unused != nil {
		p.Warn(step.Path, "gets a new volume as "+step.Address, "It also has the unused "+strings.Join(unused, ", ")+". To attach one of those instead, name it.")
	}
}

// dropImplied takes out the steps that mean nothing for a volume that exists already or is not ours to alter.
func dropImplied(p *converge.Proposal, slot string) {
	after := p.Predicted()
	notOurs := isNotOurs(after, slot)
	for _, step := range p.Steps.Of(slot) {
		switch _, option := converge.Split(step.Address); {
		case option == "storage" && isHostPath(p.Intent[slot+".volume"]):
			p.Drop(step.Address)
		case option == "storage" && !step.Stated && notOurs && !p.Steps.Has(slot+".volume"):
			p.Drop(step.Address)
		case option != "size" && option != "format" || step.Unknown:
		case !step.Stated && p.Intent[slot+".volume"] != "":
			p.Drop(step.Address)
		case notOurs && (p.Intent[slot+".volume"] != "" || !p.Steps.Has(slot+".storage")):
			p.Drop(step.Address)
			if step.From != "" {
				p.Warn(step.Path, "keeps its "+step.Name(), volumeIn(after, slot)+" does not belong to this guest, so it is not altered from here.")
			}
		}
	}
}

// requireSize refuses a new volume that nothing gives a size.
func (k *Kind) requireSize(p *converge.Proposal, slot string, fate fate) {
	steps := p.Steps.Of(slot)
	unknown := slices.ContainsFunc(steps, func(step converge.Step) bool { return step.Unknown })
	if class := p.After(slot); fate != added && fate != replaced || class != Disk && class != Mount || unknown || p.Creating && p.Inherits {
		return
	}
	if p.After(slot+".size") == "" && p.Intent[slot+".volume"] == "" && sourceOf(p, slot) == "" {
		p.Refuse(steps[0].Path, "needs a size for its new "+slot, "Give a size, or name a volume that exists.")
	}
}

// requireStorage refuses a volume whose storage is given as an empty text.
func requireStorage(p *converge.Proposal, slot string, fate fate) {
	steps := p.Steps.Of(slot)
	open := p.Partial || slices.ContainsFunc(steps, func(step converge.Step) bool { return step.Unknown })
	storage, stated := p.Intent[slot+".storage"]
	if len(steps) > 0 && !open && fate != removed && stated && storage == "" && p.After(slot) != CDROM && !isHostPath(p.After(slot+".volume")) {
		p.Refuse(steps[0].Path, "needs a storage for its "+slot, "Only a path on the host has none.")
	}
}

// reviewBootDisk refuses to take out a disk that the boot order is still to name. An order that the configuration
// leaves to the server counts while there is another disk, which the server would not boot from in its place.
func reviewBootDisk(p *converge.Proposal) {
	order, stated := bootDevices(p.Intent), true
	if len(order) == 0 {
		order, stated = bootDevices(p.Observed), false
	}
	if p.Partial || slices.ContainsFunc(p.Steps, func(step converge.Step) bool { return step.Unknown && strings.HasPrefix(step.Address, "boot") }) {
		return
	}
	for _, slot := range order {
		if step, ok := p.Steps.Find(slot); ok && step.From == Disk && step.To == "" && (stated || len(p.Predicted().Devices(Disk)) > 0) {
			p.Refuse(step.Path, "cannot lose its boot disk "+slot, "The boot order names it. State an order without "+slot+", which the same apply can set.")
		}
	}
}

// reviewMountPaths tells of data that turns up under another path, and refuses the path of another volume: that is
// what numbering mount points by their position leads to when one is dropped.
func reviewMountPaths(p *converge.Proposal) {
	mounts := p.Observed.Devices(Mount)
	for _, slot := range mounts {
		step, ok := p.Steps.Find(slot + ".mp")
		if !ok || step.Unknown || fateOf(p, slot) != kept || isHostPath(p.Observed[slot+".volume"]) || p.Earlier[step.Address] == step.To {
			continue
		}
		i := slices.IndexFunc(mounts, func(other string) bool { return mountPath.Canonical(p.Observed[other+".mp"]) == step.To })
		if i >= 0 && p.Intent[slot+".volume"] == "" && p.Earlier[mounts[i]+".mp"] == step.To {
			p.Refuse(step.Path, "would have the data of "+step.From+" under "+step.To, fmt.Sprintf(
				"%s is in %s, and a volume stays in its slot. Keep the slot of each path. If you mean this, go by a path that is not in use.", step.To, mounts[i]))
		} else {
			p.Warn(step.Path, "will have the data of "+step.From+" under "+step.To,
				volumeIn(p.Observed, slot)+" stays in "+slot+". For an empty volume, remove the old mount point in an apply of its own.")
		}
	}
}

// moveCloudInitDrive takes out an inherited cloud-init drive when another slot gets one. A VM can have only one.
func moveCloudInitDrive(p *converge.Proposal) {
	from := p.Observed[CloudInitDrive+".slot"]
	i := slices.IndexFunc(p.Steps, func(step converge.Step) bool { return DriveSlots.Holds(step.Address) && step.To == CloudInit })
	if i < 0 || p.Observed[from] != CloudInit || p.Steps.Has(from) {
		return
	}
	removal := converge.Step{Address: from, From: CloudInit, Path: p.Steps[i].Path}
	p.Drop(from)
	p.Steps = append(p.Steps, removal)
	slices.SortFunc(p.Steps, func(a, b converge.Step) int { return converge.NaturalOrder(a.Address, b.Address) })
}

func reviewCloudInitDrive(p *converge.Proposal) {
	steps, after := p.Steps.Of(CloudInitDrive), p.Predicted()
	if len(steps) > 0 {
		p.Unknown(CloudInitDrive + ".format")
		requireStorage(p, CloudInitDrive, fateOf(p, CloudInitDrive))
	}
	slot := after[CloudInitDrive+".slot"]
	if step, ok := p.Steps.Find(slot); ok && step.To != "" && step.To != CloudInit && after[CloudInitDrive] != "" && p.Intent[CloudInitDrive]+p.Earlier[CloudInitDrive] != "" {
		p.Refuse(step.Path, "has its cloud-init drive in "+slot, "Give one of the two another slot.")
	} else if step, ok := p.Steps.Find(CloudInitDrive + ".slot"); ok && after[slot] != "" && after[slot] != CloudInit {
		p.Refuse(step.Path, "has a "+after[slot]+" in "+slot, "Give the cloud-init drive another slot.")
	}
}

// reviewHostDevices repeats a check that a configuration alone cannot settle for a clone.
func reviewHostDevices(p *converge.Proposal) {
	for _, slot := range p.Steps.Keys() {
		steps, class := p.Steps.Of(slot), p.After(slot)
		open := p.Creating && p.Inherits || slices.ContainsFunc(steps, func(step converge.Step) bool { return step.Unknown })
		if (class == PCI || class == USB) && !open && (p.After(slot+".host") == "") == (p.After(slot+".mapping") == "") {
			p.Refuse(steps[0].Path, "needs either the host's device or a mapping in "+slot, "Give one of the two, and an empty string for the other if it is inherited.")
		}
	}
}

func reviewGateways(p *converge.Proposal) {
	for _, key := range p.Steps.Keys() {
		steps := p.Steps.Of(key)
		open := p.Creating && p.Inherits || slices.ContainsFunc(steps, func(step converge.Step) bool { return step.Unknown })
		alone := func(gateway, address string) bool { return p.After(key+gateway) != "" && p.After(key+address) == "" }
		if converge.Family(key) == "ipconfig" && !open && (alone(".gw", ".ip") || alone(".gw6", ".ip6")) {
			p.Refuse(steps[0].Path, "has a gateway without an address in "+key, "Give an address of the same IP version, or no gateway.")
		}
	}
}

func (k *Kind) reviewCreation(p *converge.Proposal) {
	if k.isVM() {
		return
	}
	if !p.Steps.Has("rootfs") {
		for _, option := range []string{"storage", "volume", "size", "acl", "quota", "replicate", "mountoptions"} {
			p.Unknown("rootfs." + option)
		}
	}
	for _, address := range []string{"password", "ssh-public-keys"} {
		if step, ok := p.Steps.Find(address); ok && p.Inherits {
			p.Warn(step.Path, "keeps the credentials of its source", step.Name()+" has no effect: the server cannot give a clone a password or keys.")
		}
	}
	if !p.Inherits && !p.Steps.Has("ostemplate", "archive.file") && !p.Partial {
		p.Refuse(nil, "has nothing to be created from", "Name an operating system template, or a container to clone.")
	}
}

// reviewOutputs marks what the server alters by itself when the steps are taken.
func (k *Kind) reviewOutputs(p *converge.Proposal) {
	after := p.Predicted()
	rewired := p.Partial || slices.ContainsFunc(p.Steps, func(step converge.Step) bool {
		family := converge.Family(converge.Key(step.Address))
		return family == "net" || family == "ipconfig" || step.Address == "agent.enabled"
	})
	restarts := slices.Contains(p.Effects, effectRestart)
	undecided := slices.ContainsFunc(p.Steps, func(step converge.Step) bool {
		return step.Unknown && (step.Address == "power" || step.Address == "agent.enabled" || step.Address == "template")
	})
	if before, later := k.reportsAddresses(p.Observed), k.reportsAddresses(after); undecided || before != later || later && (rewired || restarts) {
		p.Unknown(FactInterfaces, FactMACs)
	}
	if p.Partial || !slices.Equal(p.Observed.Devices(NIC), after.Devices(NIC)) || !slices.Equal(macsOf(p.Observed), macsOf(after)) {
		p.Unknown(FactMACs)
	}
	// The server edits the boot order when a device comes or goes, and a running VM has that pending.
	reorders := p.Partial || slices.ContainsFunc(inSlots(p).Steps, func(step converge.Step) bool {
		return step.Removes(k.Model) || step.To == CDROM || step.To == CloudInit
	})
	if reorders {
		p.Unknown("boot.order")
	}
	_, waits := k.firstStep(p, k.needsRestart)
	if (waits || reorders) && p.Observed["power"] == Running || p.Observed[FactPending] != "" && k.Model.Writes(p.Steps) {
		p.Unknown(FactPending)
	}
}
