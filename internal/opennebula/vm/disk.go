package vm

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

// diskAttrs declares what a disk block states. In a VM the image and the datastore fill in the rest.
func diskAttrs(inVM bool) dialect.Attrs {
	words := func(name, option, doc string, samples ...string) *dialect.Attr {
		return dialect.String(name, object.Slot.At(option)).Of(object.Word.Sampled(samples...), doc)
	}
	size := dialect.Number("size", "%.SIZE").Of(object.Count.Sampled("128", "256"), "The size in MiB. In a VM it can only grow.").Unset(0)
	driver := words("driver", "DRIVER", "The format that the hypervisor is told. The image's format overrides it.", "qcow2", "raw")
	format := words("volatile_format", "FORMAT", "The format of a volatile disk: raw or qcow2.", "raw", "qcow2")
	chosen := dialect.Attrs{
		size, driver, format,
		words("target", "TARGET", "The device name in the guest, such as vda.", "vdx", "vdy"),
		words("dev_prefix", "DEV_PREFIX", "The prefix of the device name, which selects the bus: vd, sd or hd.", "vd", "sd"),
	}
	tuning := suppliedInVM(inVM,
		words("cache", "CACHE", "The cache mode, such as none or writeback.", "none", "writeback"),
		words("discard", "DISCARD", "What to do with trim requests: ignore or unmap.", "unmap", "ignore"),
		words("io", "IO", "The I/O mode, such as threads or native.", "threads", "native"),
	)
	if inVM {
		size.Field.GrowOnly = true
		byFormat := overridden(object.Word, "the server takes it from the image or the datastore.")
		driver.Field.Overridden, format.Field.Overridden = byFormat, byFormat
		for _, a := range chosen {
			a.ServerChosen().Alias()
		}
	}
	return slices.Concat(chosen, tuning, dialect.Attrs{
		dialect.Number("image_id", "%.IMAGE_ID").Of(object.ID, "The image to make the disk from.").Unset(-1),
		dialect.String("volatile_type", "%.TYPE").Of(model.OneOf("fs", "swap"), "The use of a disk that has no image."),
	})
}

// overridden explains a value that the server sets to something else than was sent.
func overridden(kind model.Kind, reason string) func(want, have string, _ model.Object) string {
	return func(want, have string, _ model.Object) string {
		if want == "" || have == "" || strings.EqualFold(want, kind.Canonical(have)) {
			return ""
		}
		return reason
	}
}

func diskMembers() dialect.Members {
	outputs := dialect.Attrs{
		output(dialect.Number("disk_id", "%.DISK_ID"), "The server's number for the disk."),
		output(dialect.Number("computed_size", "%.SIZE"), "The size in force."),
	}
	for name, option := range map[string]string{
		"target": "TARGET", "driver": "DRIVER", "volatile_format": "FORMAT", "dev_prefix": "DEV_PREFIX", "cache": "CACHE", "discard": "DISCARD", "io": "IO",
	} {
		outputs = append(outputs, output(dialect.String("computed_"+name, object.Slot.At(option)), "The "+name+" in force."))
	}
	outputs = byName(outputs)
	return dialect.Members{
		object.Devices(disks.name, dialect.Block{
			Name: "disk", Doc: "A disk. Blocks are matched to disks by image and target, not by position.", HoldsData: true,
			Slots: dialect.Similar(disks.name, []string{"image_id", "volatile_type"}, "disk_id", "target"),
		}, diskAttrs(true), outputs, dialect.Field("%."+survivesDetach, object.Text, "")),
		disks.inheritedOutput("template_disk", append(outputs, dialect.Number("image_id", "%.IMAGE_ID").Unset(-1))...),
	}
}

func byName(attrs dialect.Attrs) dialect.Attrs {
	return slices.SortedFunc(slices.Values(attrs), func(a, b *dialect.Attr) int { return strings.Compare(a.Name, b.Name) })
}

func diskName(p *converge.Plan, slot model.Key) string { return describeDevice(p.Observed, slot) }

// requireVolatileSizes spares a disk that exists, whose size may be omitted.
func requireVolatileSizes(p *converge.Plan) {
	for _, slot := range object.Added(p, disks.name) {
		if step, _ := p.Steps.Device(slot); p.Intent.Get(slot.At("TYPE")) != "" && !p.Steps.Has(slot.At("SIZE")) {
			p.Refuse(step.Path, "cannot get "+step.Name(), "A new volatile disk needs a size.")
		}
	}
}

// reviewDisks lets data go only where an edit asks for it.
func reviewDisks(p *converge.Plan) {
	recreate := p.Intent.Get("on_disk_change") == "recreate"
	const byRecreate = `on_disk_change is "recreate".`
	for _, slot := range object.Removed(p, disks.name) {
		step, _ := p.Steps.Device(slot)
		stated := p.LastApplied.Devices[slot] != "" && p.LastApplied.Get(slot.At("IMAGE_ID")) == p.Observed.Get(slot.At("IMAGE_ID"))
		switch {
		case p.Observed.Get(slot.At(isInherited)) != "":
			p.Steps.DropKey(slot)
		case !stated:
			p.Steps.DropKey(slot)
			p.Warn(step.Path, "has "+diskName(p, slot)+", which the configuration does not describe",
				"It stays attached, since detaching can destroy its data. Add a disk block for it, or detach it with onevm disk-detach.")
		case recreate:
			p.ForceNew(step.Path, "No block describes "+diskName(p, slot)+" any more. "+byRecreate)
		}
	}
	for _, slot := range object.Altered(p, disks.name) {
		for _, step := range p.Steps.Filter(disks.replugs(slot)).Settings {
			switch {
			case recreate && step.Stated && p.LastApplied.Devices[slot] != "" && (step.Unknown || !p.Model.Same(step.Address, step.To, p.LastApplied.Get(step.Address), model.Object{})):
				p.Replace(step, byRecreate)
			case p.Observed.Get(slot.At(survivesDetach)) == "":
				object.Keep(p, step, "The server can change it only by attaching "+diskName(p, slot)+" anew, which destroys its data. "+
					`To accept that, remove the block in one apply and add it in the next, or set on_disk_change = "recreate".`)
			case disks.boots(p, slot):
				object.Keep(p, step, disks.bootReason(p, slot))
			}
		}
	}
	if !recreate && p.MayHave("on_disk_change", "recreate") && len(object.Removed(p, disks.name))+len(object.Altered(p, disks.name)) > 0 {
		p.Warn(cty.GetAttrPath("on_disk_change"), "has an on_disk_change that is not known yet", `If it turns out to be "recreate", `+converge.ReplacesLater)
	}
	if disks.undecided(p) && p.Observed.Facts[disks.inheritedFact()] != "" {
		p.UnknownFact(disks.inheritedFact())
	}
	if disks.undecided(p) && len(disks.slots(p.Observed)) > 0 && len(disks.slots(p.LastApplied)) > 0 {
		p.Announce(converge.Effect{Gate: converge.DataLoss, Name: "the loss of each disk whose image turns out to differ"}, nil, "may lose a disk", "Its disk blocks depend on values that are not known yet. A disk whose image turns out to differ is detached, "+
			"which destroys its data unless the image is persistent. Apply the images first with -target to see the outcome.")
	}
}

func reviewRouterDisks(p *converge.Plan) {
	if p.Observed.Get(fromRouter) == "" {
		return
	}
	const reason = "The server attaches and detaches no disk of a router's VM. Use -replace to make the VM anew."
	for _, slot := range slices.Concat(object.Removed(p, disks.name), object.Added(p, disks.name)) {
		object.KeepDevice(p, slot, reason)
	}
	for _, slot := range object.Altered(p, disks.name) {
		object.KeepIf(p, disks.replugs(slot), reason)
	}
}

func announceDisks(p *converge.Plan) {
	for _, slot := range object.Removed(p, disks.name) {
		step, _ := p.Steps.Device(slot)
		effect := converge.Effect{Gate: converge.DataLoss, Name: "the loss of " + diskName(p, slot)}
		predicate, detail := "will lose "+diskName(p, slot)+" and its data", "Detaching destroys a disk whose image is not persistent."
		if p.Observed.Get(slot.At(survivesDetach)) != "" {
			effect = converge.Effect{Name: "detaching " + string(slot)}
			predicate, detail = "will have "+diskName(p, slot)+" detached", "Its data stays in the image."
		}
		if disks.boots(p, slot) {
			detail += " os.boot names this disk, and a new disk may get another number."
		}
		p.Announce(effect, step.Path, predicate, detail)
	}
	for _, slot := range object.Altered(p, disks.name) {
		disks.markUnknown(p, slot)
		if steps := p.Steps.Filter(disks.replugs(slot)).Settings; len(steps) > 0 {
			disks.markUnknown(p, slot, "DISK_ID", "TARGET", "DEV_PREFIX", "CACHE", "DISCARD", "IO")
			p.Announce(converge.Effect{Name: "attaching " + string(slot) + " anew"}, steps[0].Path, "will have "+diskName(p, slot)+" detached and attached again",
				fmt.Sprintf("The server cannot change %s in place. The data stays in the image.", steps[0].Name()))
		}
	}
}

// generatedDiskKeys are those that the server writes into a disk by itself.
var generatedDiskKeys = strings.Fields(`DISK_ID IMAGE IMAGE_UID IMAGE_UNAME IMAGE_STATE SOURCE SIZE ORIGINAL_SIZE SIZE_PREV RESIZE DRIVER FORMAT
	DISK_SNAPSHOT_TOTAL_SIZE SAVE CLONE CLONING PERSISTENT SHAREABLE DISK_TYPE DATASTORE DATASTORE_ID CLUSTER_ID TM_MAD TM_MAD_SYSTEM
	CLONE_TARGET LN_TARGET ORDER ATTACH`)

func keptOfDisk(slot model.Key, old *api.Node) model.Settings {
	settings := model.Settings{}
	for _, option := range old.Children {
		if !slices.Contains(generatedDiskKeys, option.Name) {
			settings[slot.At(option.Name)] = option.Text
		}
	}
	return settings
}

func changeDisks(j *object.Job) error {
	replugged := slices.DeleteFunc(object.Altered(j.Plan, disks.name), func(slot model.Key) bool { return !j.Steps.Any(disks.replugs(slot)) })
	was, next := map[model.Key]*api.Node{}, map[model.Key]*api.Node{}
	prepare := func(j *object.Job) error {
		return object.Each(replugged, func(slot model.Key) (err error) {
			was[slot], next[slot], err = disks.again(j, slot, j.Fresh)
			return err
		})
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
	return j.Run(checkImages, prepare, object.ForSlots(object.Altered, disks.name, growDisk), object.ForSlots(object.Removed, disks.name, disks.unplug),
		func(j *object.Job) error { return replugging(j, map[*family][]model.Key{&disks: replugged}, replug) },
		object.ForSlots(object.Added, disks.name, disks.add))
}

func growDisk(j *object.Job, slot model.Key) error {
	if step, ok := j.Steps.Find(slot.At("SIZE")); ok {
		return disks.actOn(j, slot, true, "diskresize", step.To)
	}
	return nil
}

// checkImages keeps a mistyped image id from costing the disk that it was to take the place of.
func checkImages(j *object.Job) error {
	if len(object.Removed(j.Plan, disks.name)) == 0 {
		return nil
	}
	return object.Each(object.Added(j.Plan, disks.name), func(slot model.Key) error {
		id := j.After(slot.At("IMAGE_ID"))
		if id == "" {
			return nil
		}
		image, err := j.Info(j.Context, object.Images, api.Number(id))
		const ready, used = 1, 2
		switch size := api.Number(j.After(slot.At("SIZE"))); {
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
