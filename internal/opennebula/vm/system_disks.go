package vm

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

// The quota SYSTEM_DISK_SIZE counts volatile disks, and those that an image's datastore copies to the system datastore.

// outsideSystem is the fact that a disk does not count.
func outsideSystem(slot model.Key) model.Fact { return "outside_system_" + model.Fact(slot) }

// copiesToSystem takes a disk, or the template of a datastore.
func copiesToSystem(targets *api.Node, cloned bool) bool {
	key := "LN_TARGET"
	if cloned {
		key = "CLONE_TARGET"
	}
	return strings.EqualFold(targets.Get(key), "SYSTEM")
}

func observeSystemDisk(facts model.Facts, slot model.Key, disk *api.Node) {
	if disk.Get("IMAGE_ID") != "" && !copiesToSystem(disk, disk.Get(survivesDetach) == "") {
		facts[outsideSystem(slot)] = "1"
	}
}

// ofSystemDisks charges what the disks will take afterwards, less what they take now.
func (f *forecast) ofSystemDisks(ctx context.Context, survey object.Survey, after model.Object, template *api.Node) {
	size := func(text string) float64 { return float64(max(0, api.Number(text))) }
	var total float64
	for _, slot := range disks.slots(f.Observed) {
		if f.Observed.Facts[outsideSystem(slot)] == "" {
			total -= size(f.Observed.Get(slot.At("SIZE")))
		}
	}
	for _, slot := range disks.slots(after) {
		stated, id := after.Get(slot.At("SIZE")), after.Get(slot.At("IMAGE_ID"))
		switch isNew := !slices.Contains(disks.slots(f.Observed), slot) || f.Adds(slot) || f.Steps.Has(slot.At("IMAGE_ID")); {
		case !isNew && f.Observed.Facts[outsideSystem(slot)] != "":
		case !isNew || id == "" && after.Get(slot.At("TYPE")) != "":
			total += size(stated)
		case id != "":
			// What cannot be read counts as nothing. The need for the image says why.
			if image, _ := survey.Find(ctx, object.Images, id); image != nil {
				datastore, _ := survey.Find(ctx, object.Datastores, image.Get("DATASTORE_ID"))
				const cdrom = 1
				if copiesToSystem(datastore.Child("TEMPLATE"), image.Get("PERSISTENT") != "1" && image.Int("TYPE") != cdrom) {
					total += size(cmp.Or(stated, template.Find("DISK", "IMAGE_ID", id).Get("SIZE"), image.Get("SIZE")))
				}
			}
		}
	}
	f.quota("VM", "", "SYSTEM_DISK_SIZE", total)
}
