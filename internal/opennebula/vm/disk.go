package vm

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

// diskAttrs declares what a disk block states. In a VM, live, the image and the datastore fill in the rest.
func diskAttrs(f object.Fields, live bool) []*converge.Attr {
	words := func(name, option, doc string, samples ...string) *converge.Attr {
		return f.String(name, "%."+option, object.Word.Sampled(samples...), doc)
	}
	size := f.Number("size", "%.SIZE", object.Count.Sampled("128", "256"), "The size in MiB. In a VM it can only grow.").Unset(0)
	driver := words("driver", "DRIVER", "The format that the hypervisor is told. The image's format overrides it.", "qcow2", "raw")
	format := words("volatile_format", "FORMAT", "The format of a volatile disk: raw or qcow2.", "raw", "qcow2")
	chosen := []*converge.Attr{
		size, driver, format,
		words("target", "TARGET", "The device name in the guest, such as vda.", "vdx", "vdy"),
		words("dev_prefix", "DEV_PREFIX", "The prefix of the device name, which selects the bus: vd, sd or hd.", "vd", "sd"),
	}
	tuning := []*converge.Attr{
		words("cache", "CACHE", "The cache mode, such as none or writeback.", "none", "writeback"),
		words("discard", "DISCARD", "What to do with trim requests: ignore or unmap.", "unmap", "ignore"),
		words("io", "IO", "The I/O mode, such as threads or native.", "threads", "native"),
	}
	if live {
		f.Field(size).GrowOnly = true
		f.Field(driver).Overridden, f.Field(format).Overridden = byFormat, byFormat
		for _, a := range chosen {
			f.IfStated(a)
		}
		for _, a := range tuning {
			a.Loose().Alias()
		}
	}
	return slices.Concat(chosen, tuning, []*converge.Attr{
		f.Number("image_id", "%.IMAGE_ID", object.ID, "The image to make the disk from.").Unset(-1),
		f.String("volatile_type", "%.TYPE", converge.OneOf("fs", "swap"), "The use of a disk that has no image."),
	})
}

func byFormat(want, have string, _ converge.Settings) string {
	if want == "" || have == "" || strings.EqualFold(want, have) {
		return ""
	}
	return "the server takes it from the image or the datastore."
}

func diskMembers(all object.Fields) converge.Members {
	f := all.Device(disks.name, "A disk.")
	attrs := diskAttrs(f, true)
	f.Declare("%."+survivesDetach, converge.Field{})
	outputs := []*converge.Attr{
		output(f, converge.Number("disk_id", "%.DISK_ID"), "The server's number for the disk."),
		output(f, converge.Number("computed_size", "%.SIZE"), "The size in force."),
	}
	for name, option := range map[string]string{
		"target": "TARGET", "driver": "DRIVER", "volatile_format": "FORMAT", "dev_prefix": "DEV_PREFIX", "cache": "CACHE", "discard": "DISCARD", "io": "IO",
	} {
		outputs = append(outputs, output(f, converge.String("computed_"+name, "%."+option), "The "+name+" in force."))
	}
	outputs = byName(outputs)
	return converge.Members{
		converge.Block{
			Name: "disk", Doc: "A disk. Blocks are matched to disks by image and target, not by position.", Class: disks.name, Guarded: true,
			Slots: converge.Similar(disks.name, []string{"image_id", "volatile_type"}, "disk_id", "target"),
		}.With(members(attrs), members(outputs)),
		disks.inheritedOutput("template_disk", append(outputs, converge.Number("image_id", "%.IMAGE_ID").Unset(-1))...),
	}
}

func byName(attrs []*converge.Attr) []*converge.Attr {
	return slices.SortedFunc(slices.Values(attrs), func(a, b *converge.Attr) int { return strings.Compare(a.Name, b.Name) })
}

func diskName(p *converge.Proposal, slot string) string {
	name := "disk " + p.Observed[slot+".DISK_ID"]
	if image := p.Observed[slot+".IMAGE_ID"]; image != "" {
		return name + " (image " + image + ")"
	}
	return name + " (volatile)"
}

// replugSteps returns the steps of a disk that the server can only take by attaching it anew.
func replugSteps(p *converge.Proposal, slot string) converge.Steps {
	return slices.DeleteFunc(p.Steps.Of(slot), func(step converge.Step) bool { return step.Address == slot+".SIZE" })
}

// requireVolatileSizes spares a disk that exists, whose size may be omitted.
func requireVolatileSizes(p *converge.Proposal) {
	for _, slot := range object.Added(p, disks.name) {
		if step, _ := p.Steps.Find(slot); p.Intent[slot+".TYPE"] != "" && !p.Steps.Has(slot+".SIZE") {
			p.Refuse(step.Path, "cannot get "+step.Name(), "A new volatile disk needs a size.")
		}
	}
}

// reviewDisks lets data go only where an edit asks for it.
func reviewDisks(p *converge.Proposal) {
	recreate := p.Intent["on_disk_change"] == "recreate"
	const byRecreate = `on_disk_change is "recreate".`
	for _, slot := range object.Removed(p, disks.name) {
		step, _ := p.Steps.Find(slot)
		stated := p.Earlier[slot] != "" && p.Earlier[slot+".IMAGE_ID"] == p.Observed[slot+".IMAGE_ID"]
		switch {
		case p.Observed[slot+"."+isInherited] != "":
			p.Drop(slot)
		case !stated:
			p.Drop(slot)
			p.Warn(step.Path, "has "+diskName(p, slot)+", which the configuration does not describe",
				"It stays attached, since detaching can destroy its data. Add a disk block for it, or detach it with onevm disk-detach.")
		case recreate:
			p.Replace(step, byRecreate)
		}
	}
	for _, slot := range object.Altered(p, disks.name) {
		for _, step := range replugSteps(p, slot) {
			switch {
			case recreate && step.Stated && p.Earlier[slot] != "" && (step.Unknown || !p.Model.Same(step.Address, step.To, p.Earlier[step.Address], nil)):
				p.Replace(step, byRecreate)
			case p.Observed[slot+"."+survivesDetach] == "":
				object.Keep(p, step, "The server can change it only by attaching "+diskName(p, slot)+" anew, which destroys its data. "+
					`To accept that, remove the block in one apply and add it in the next, or set on_disk_change = "recreate".`)
			case disks.boots(p, slot):
				object.Keep(p, step, disks.bootReason(p, slot))
			}
		}
	}
	if disks.undecided(p) && p.Observed[disks.inheritedFact()] != "" {
		p.Unknown(disks.inheritedFact())
	}
	if disks.undecided(p) && len(p.Observed.Devices(disks.name)) > 0 && len(p.Earlier.Devices(disks.name)) > 0 {
		p.Warn(nil, "may lose a disk", "Its disk blocks depend on values that are not known yet. A disk whose image turns out to differ is detached, "+
			"which destroys its data unless the image is persistent. Apply the images first with -target to see the outcome.")
	}
}

func reviewRouterDisks(p *converge.Proposal) {
	if p.Observed[fromRouter] == "" {
		return
	}
	const reason = "The server attaches and detaches no disk of a router's VM. Use -replace to make the VM anew."
	for _, slot := range slices.Concat(object.Removed(p, disks.name), object.Added(p, disks.name)) {
		step, _ := p.Steps.Find(slot)
		object.Keep(p, step, reason)
	}
	for _, slot := range object.Altered(p, disks.name) {
		for _, step := range replugSteps(p, slot) {
			object.Keep(p, step, reason)
		}
	}
}

func announceDisks(p *converge.Proposal) {
	for _, slot := range object.Removed(p, disks.name) {
		step, _ := p.Steps.Find(slot)
		predicate, detail := "will lose "+diskName(p, slot)+" and its data", "Detaching destroys a disk whose image is not persistent."
		if p.Observed[slot+"."+survivesDetach] != "" {
			predicate, detail = "will have "+diskName(p, slot)+" detached", "Its data stays in the image."
		}
		if disks.boots(p, slot) {
			detail += " os.boot names this disk, and a new disk may get another number."
		}
		p.Announce("detaching "+slot, step.Path, predicate, detail)
	}
	for _, slot := range object.Altered(p, disks.name) {
		disks.markUnknown(p, slot)
		if steps := replugSteps(p, slot); len(steps) > 0 {
			disks.markUnknown(p, slot, "DISK_ID", "TARGET", "DEV_PREFIX", "CACHE", "DISCARD", "IO")
			p.Announce("attaching "+slot+" anew", steps[0].Path, "will have "+diskName(p, slot)+" detached and attached again",
				fmt.Sprintf("The server cannot change %s in place. The data stays in the image.", steps[0].Name()))
		}
	}
}

// generatedDiskKeys are those that the server writes into a disk by itself.
var generatedDiskKeys = strings.Fields(`DISK_ID IMAGE IMAGE_UID IMAGE_UNAME IMAGE_STATE SOURCE SIZE ORIGINAL_SIZE SIZE_PREV RESIZE DRIVER FORMAT
	DISK_SNAPSHOT_TOTAL_SIZE SAVE CLONE CLONING PERSISTENT SHAREABLE DISK_TYPE DATASTORE DATASTORE_ID CLUSTER_ID TM_MAD TM_MAD_SYSTEM
	CLONE_TARGET LN_TARGET ORDER ATTACH`)

func keptOfDisk(slot string, old *api.Node) converge.Settings {
	settings := converge.Settings{}
	for _, option := range old.Children {
		if !slices.Contains(generatedDiskKeys, option.Name) {
			settings[slot+"."+option.Name] = option.Text
		}
	}
	return settings
}

// diskAgain returns what attaches a disk anew, as it was and as it is to be, with the options that no block can state.
func diskAgain(j *object.Job, slot string) (was, next *api.Node, err error) {
	body, err := j.Fresh()
	if err != nil {
		return nil, nil, err
	}
	settings := keptOfDisk(slot, disks.comparable(body.Child("TEMPLATE").Find(disks.element, disks.id, j.Observed[slot+".DISK_ID"])))
	if was = disks.vector(slot, settings); j.Steps.Has(slot + ".DEV_PREFIX") {
		delete(settings, slot+".TARGET")
	}
	next = disks.edited(j, slot, settings)
	next.Remove("SIZE")
	return was, next, disks.checkRestricted(j, slot, was, next)
}

func changeDisks(j *object.Job) error {
	altered := object.Altered(j.Proposal, disks.name)
	replugged := slices.DeleteFunc(slices.Clone(altered), func(slot string) bool { return len(replugSteps(j.Proposal, slot)) == 0 })
	grow := func(slot string) error {
		step, ok := j.Steps.Find(slot + ".SIZE")
		if !ok {
			return nil
		}
		return disks.actOn(j, slot, true, "diskresize", step.To)
	}
	was, next := map[string]*api.Node{}, map[string]*api.Node{}
	prepare := func(slot string) (err error) {
		was[slot], next[slot], err = diskAgain(j, slot)
		return err
	}
	// All go before any comes back, since two may trade targets. Neither a failure nor Ctrl-C leaves one out.
	replug := func() (err error) {
		for i, slot := range replugged {
			if err = disks.unplug(j, slot); err != nil {
				for _, detached := range replugged[:i] {
					err = errors.Join(err, disks.plug(j, detached, was[detached]))
				}
				return err
			}
		}
		for _, slot := range replugged {
			err = errors.Join(err, disks.plugAgain(j, slot, was[slot], next[slot]))
		}
		return err
	}
	return object.InTurn(
		func() error { return checkImages(j) },
		func() error { return eachSlot(replugged, prepare) },
		func() error { return eachSlot(altered, grow) },
		func() error {
			return eachSlot(j.Removed(disks.name), func(slot string) error { return disks.unplug(j, slot) })
		},
		func() error { return replugging(j, map[*family][]string{&disks: replugged}, replug) },
		func() error {
			return eachSlot(j.Added(disks.name), func(slot string) error { return disks.add(j, slot) })
		},
	)
}

// checkImages keeps a mistyped image id from costing the disk that it was to take the place of.
func checkImages(j *object.Job) error {
	if len(j.Removed(disks.name)) == 0 {
		return nil
	}
	return eachSlot(j.Added(disks.name), func(slot string) error {
		id := j.After(slot + ".IMAGE_ID")
		if id == "" {
			return nil
		}
		image, err := j.Info(j.Context, object.Images, api.Number(id))
		const ready, used = 1, 2
		switch size := api.Number(j.After(slot + ".SIZE")); {
		case err != nil:
			return fmt.Errorf("no disk was detached, because the new one's image cannot be read: %w", err)
		case image.Int("STATE") != ready && image.Int("STATE") != used:
			return fmt.Errorf("no disk was detached, because image %s is not ready to be attached", id)
		case size > 0 && size < image.Int("SIZE"):
			return fmt.Errorf("no disk was detached, because image %s is larger than the size of its disk", id)
		}
		return nil
	})
}
