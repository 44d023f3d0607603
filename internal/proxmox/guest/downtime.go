package guest

import (
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/proxmox/api"
)

// reviewDowntime announces the restart of a guest that runs and is to go on running.
func (k *Kind) reviewDowntime(p *converge.Proposal) {
	stops := p.Steps.Has("power") && !slices.ContainsFunc(p.Steps.Of("power"), func(step converge.Step) bool { return step.Unknown })
	if p.Observed["power"] != Running || stops || p.After("template") == "1" {
		return
	}
	allowed := k.Model.Effective("restart.allowed", p.Intent["restart.allowed"], nil) == "1"
	step, offline := k.firstStep(p, k.needsStop)
	waits := offline
	if !offline {
		step, waits = k.firstStep(p, k.needsRestart)
	}
	switch {
	case p.Observed[factDown] != "":
	case waits && allowed:
		p.Announce(effectRestart, step.Path, "will be restarted", "The change to "+step.Name()+" cannot take effect while it runs.")
	case p.Partial && allowed:
		p.Announce(effectRestart, nil, "may be restarted", "Which devices it is to have is not known yet, and a change to some cannot take effect while it runs.")
	case offline && !step.Unknown:
		p.Refuse(step.Path, "must be stopped for this change",
			"The change to "+step.Name()+" cannot be made while it runs, and the configuration forbids a restart. Allow one, or stop it first.")
	case waits:
		p.Warn(step.Path, "will need a restart", "The change to "+step.Name()+" takes effect at its next start. The configuration forbids a restart now.")
	}
}

func (k *Kind) firstStep(p *converge.Proposal, test func(*converge.Proposal, converge.Step) bool) (converge.Step, bool) {
	p = inSlots(p)
	for _, step := range p.Steps {
		if k.Model.Writes(converge.Steps{step}) && test(p, step) {
			return step, true
		}
	}
	return converge.Step{}, false
}

// needsStop reports whether a step cannot even be left pending on a running guest.
func (k *Kind) needsStop(p *converge.Proposal, step converge.Step) bool {
	slot := converge.Key(step.Address)
	if step.Address == "node" {
		return !k.isVM()
	}
	if unties(p, step) && k.needsRestart(p, step) {
		return true
	}
	if !k.hasVolume(slot) {
		return false
	}
	switch fateOf(p, slot) {
	case replaced:
		return true
	case added:
		// While the slot's last mount point is still in use, the server would not make the new volume.
		if !k.isVM() && slices.Contains(converge.Words(p.Observed[FactPending]), slot) {
			return true
		} else if k.isVM() && k.hotPlugs(p, slot) && failsToPlug(p, slot) {
			return true
		}
	case kept:
		return moves(p, slot) && (!k.isVM() || !isMirrorable(p.Observed, slot))
	case removed:
		// Until it is unplugged its volume is in use, and a second cloud-init drive is refused.
		return k.needsRestart(p, step) && slices.ContainsFunc(p.Steps.Keys(), func(other string) bool {
			return k.hasVolume(other) && (fateOf(p, other) == reattached || fateOf(p, other) == added && (p.After(other) == CloudInit || p.Intent[other+".volume"] != ""))
		})
	}
	// A volume that exists, or is a copy, is grown and moved once it is plugged in.
	altered := p.Steps.Has(slot+".size", slot+".storage", slot+".format") &&
		(fateOf(p, slot) == reattached || p.Intent[slot+".volume"] != "" || sourceOf(p, slot) != "")
	return altered && (!k.isVM() || !k.hotPlugs(p, slot))
}

// failsToPlug holds for a drive with neither a volume nor a path under /dev, such as an empty CD-ROM drive.
// The server takes whatever else it plugs in for a volume's id.
func failsToPlug(p *converge.Proposal, slot string) bool {
	file := p.After(slot + ".volume")
	if p.After(slot) == CDROM {
		step, _ := p.Steps.Find(slot + ".iso")
		if file = p.After(slot + ".iso"); step.Unknown || file == "" || file == "none" || file == "cdrom" {
			return true
		}
	}
	return strings.HasPrefix(file, "/") && !strings.HasPrefix(file, "/dev/")
}

// isMirrorable reports whether a running VM's QEMU has a drive open, which it must to copy it. Only OVMF opens the EFI disk.
func isMirrorable(vm converge.Settings, slot string) bool {
	return slot != "tpmstate0" && (slot != "efidisk0" || vm["bios"] == "ovmf" && !slices.Contains(converge.Words(vm[FactPending]), "bios"))
}

// bootsFrom reports whether a drive is in the boot order of the running VM, or in that of its next start.
func bootsFrom(vm converge.Settings, slot string) bool {
	return slices.Contains(append(bootDevices(vm), converge.Words(vm[factBootsFrom])...), slot)
}

func bootDevices(vm converge.Settings) []string {
	if vm["boot.order"] == "" || vm["boot.legacy"] != "" {
		return converge.Words(vm["bootdisk"])
	}
	return converge.Words(vm["boot.order"])
}

// needsRestart reports whether a running guest would have a step pending. It errs towards yes: an apply restarts
// only if something is pending.
func (k *Kind) needsRestart(p *converge.Proposal, step converge.Step) bool {
	key := converge.Key(step.Address)
	if slices.Contains(converge.Words(p.Observed[factOwed]), key) {
		return true
	}
	if plug, plugs := p.Steps.Find(key); plugs && k.Model.Field(key).Role == converge.Device {
		if !k.isVM() {
			coldDevice := plug.To == HostNode && api.ParseRelease(p.Observed[factRelease]).Before(9, 0)
			// The server unplugs only a NIC whose number has one digit.
			coldNIC := plug.From == NIC && plug.To == "" && len(key) > len("net9")
			return coldNIC || plug.To != NIC && plug.From != NIC && (plug.From != "" || plug.To == IDMapping || coldDevice)
		}
		return !k.hotPlugs(p, key) || plug.To == CloudInit
	}
	switch {
	case !k.isVM() || k.hasVolume(key):
	case key == "balloon":
		return step.Unknown || (step.From == "0") != (step.To == "0")
	case key == "hotplug":
		return step.Unknown || slices.ContainsFunc(converge.Words(step.From+","+step.To), func(feature string) bool { return feature == "cpu" || feature == "memory" })
	case k.hotPlugs(p, key):
		return false
	}
	return k.Model.Field(step.Address).Change == converge.Restart
}

var hotplugFeatures = map[string]string{
	"net": "network", "scsi": "disk", "virtio": "disk", "usb": "usb", "tablet": "usb", "vcpus": "cpu", "memory": "memory",
}

// hotPlugs reports whether a running VM takes a new value for the key.
func (k *Kind) hotPlugs(p *converge.Proposal, key string) bool {
	family := converge.Family(key)
	feature, pluggable := hotplugFeatures[family]
	if system := p.Observed["ostype"]; family == "usb" && system != "l26" && system != "win8" && !strings.HasPrefix(system, "win1") {
		return false
	}
	if step, ok := p.Steps.Find(key); ok && step.From != "" && k.hasVolume(key) && bootsFrom(p.Observed, key) {
		return false // The server unplugs no drive that the VM may boot from.
	}
	before := hotplug.Canonical(k.Model.Effective("hotplug", p.Observed["hotplug"], nil))
	return pluggable && slices.Contains(converge.Words(before), feature) && slices.Contains(converge.Words(p.After("hotplug")), feature)
}

var cloudInitKeys = cloudInitFields()

// isCloudInit reports whether a VM's address reaches the guest through the cloud-init drive, which is read at boot.
func isCloudInit(address string) bool {
	field := cloudInitKeys[address]
	return field != nil && field.Role == converge.Setting || strings.HasPrefix(address, "ipconfig")
}
