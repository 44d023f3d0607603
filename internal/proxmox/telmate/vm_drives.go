package telmate

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	d "fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/guest"
)

var buses = []model.Family{"ide", "sata", "scsi", "virtio"}

// lackedBy has the attributes that a bus has no option for.
var lackedBy = map[model.Family][]string{
	"ide": {"iothread", "readonly"}, "sata": {"iothread", "readonly"}, "virtio": {"emulatessd", "ssd"},
}

func vmDrives() d.Members {
	return d.Members{
		image("iso", "ide2").Device(guest.CDROM, guest.DriveSlots).Doc("The volume id of an image for a CD drive in ide2, as Telmate 2.9 writes it."),
		d.String("cloudinit_cdrom_storage", guest.CloudInitDrive.At("storage")).Device(guest.CloudInit).
			Doc("The storage for a cloud-init drive, as Telmate 2.9 writes it. A new one takes ide2 if that is free."),
		diskList(), diskTree(), unusedDisks(),
		d.Block{Name: "efidisk", Doc: "The store for UEFI variables.", Max: 1, Class: guest.EFIDisk, Slots: d.At("efidisk0")}.With(
			d.String("storage", "%.storage").Required(),
			d.String("format", "%.format").Computed(),
			d.String("efitype", "%.efitype").UnlessZero().Default("4m").Computed(),
			d.Bool("pre_enrolled_keys", "%.pre-enrolled-keys").Computed(),
		),
		d.Block{Name: "tpm_state", Doc: "A TPM.", Max: 1, Class: guest.TPMState, Slots: d.At("tpmstate0")}.With(
			d.String("storage", "%.storage").Required(),
			d.String("version", "%.version").Default("v2.0"),
		),
	}
}

func image(name string, key model.Key) *d.Attr {
	return only(name, key.At("iso"), func(iso string) bool { return iso != "none" && iso != "cdrom" }).
		Doc("The volume id of the image in a CD drive. Without it the drive is empty.")
}

func hostDrive() *d.Attr { return method("passthrough", "%.iso", "cdrom") }

// diskOptions are those of a disk in either form. toggle makes the ones whose type is not the same in both.
func diskOptions(toggle func(name string, address model.Address, on, off string) *d.Attr) []*d.Attr {
	options := []*d.Attr{
		d.String("asyncio", "%.aio"),
		d.String("cache", "%.cache"),
		keptIn29(d.String("serial", "%.serial")),
		keptIn29(d.String("wwn", "%.wwn")),
		d.Bool("emulatessd", "%.ssd"),
		keptIn29(d.Bool("readonly", "%.ro")),
		toggle("backup", "%.backup", "1", "0"),
		toggle("discard", "%.discard", "on", "ignore"),
		toggle("iothread", "%.iothread", "1", "0"),
		toggle("replicate", "%.replicate", "1", "0").Default("0"),
	}
	for _, direction := range [][2]string{{"_r", "_rd"}, {"_wr", "_wr"}} {
		name, option := direction[0], model.Address(direction[1])
		options = append(options,
			d.Number("mbps"+name+"_concurrent", "%.mbps"+option), d.Number("mbps"+name+"_burst", "%.mbps"+option+"_max"),
			d.Number("iops"+name+"_concurrent", "%.iops"+option), d.Number("iops"+name+"_burst", "%.iops"+option+"_max"),
			d.Number("iops"+name+"_burst_length", "%.iops"+option+"_max_length").Unset(0),
		)
	}
	return options
}

var (
	ownNumber  = regexp.MustCompile(`-disk-(\d+)(?:\.\w+)?$`)
	baseNumber = regexp.MustCompile(`-disk-(\d+)(?:\.\w+)?/`)
)

// volumeAttributes are those of a disk that has a volume on a storage.
func volumeAttributes() []*d.Attr {
	number := func(name string, pattern *regexp.Regexp) *d.Attr {
		return d.Derived(name, cty.Number, "%.volume", func(volume string) cty.Value {
			if found := pattern.FindStringSubmatch(volume); found != nil {
				return d.NumberValue(found[1])
			}
			return cty.NumberIntVal(-1)
		})
	}
	return []*d.Attr{
		d.String("format", "%.format").Default("raw"),
		number("id", ownNumber).Doc("The number in the volume's name."),
		number("linked_disk_id", baseNumber).Doc("The number of the template's volume that it is linked to, or -1."),
	}
}

// diskTree is the form disks { scsi { scsi0 { disk { } } } }.
func diskTree() *d.Block {
	cdrom := d.Block{Name: "cdrom", Doc: "A CD drive.", Class: guest.CDROM}.With(image("iso", "%"), hostDrive().Doc("Whether it is the host's drive."))
	cloudInit := d.Block{Name: "cloudinit", Doc: "The cloud-init drive.", Class: guest.CloudInit}.With(d.String("storage", "%.storage").Required())
	var all d.Members
	for _, bus := range buses {
		options := d.Attrs(slices.DeleteFunc(diskOptions(d.Either), func(a *d.Attr) bool { return slices.Contains(lackedBy[bus], a.Name) }))
		disk := d.Block{Name: "disk", Doc: "A disk. One that leaves the configuration is detached, not deleted.", Class: guest.Disk, Fits: not(holdsHostPath)}.With(
			d.String("storage", "%.storage").Required(), size("%.size").Required(), d.Attrs(volumeAttributes()), options)
		passthrough := d.Block{Name: "passthrough", Doc: "A disk of the host.", Class: guest.Disk, Fits: holdsHostPath}.With(
			volume("file", "%").Required(), d.Derived("size", cty.String, "%.size", showSize).Doc("Its size."), options)
		forms := allAt(disk, passthrough, cdrom, cloudInit)
		if bus == "virtio" {
			deprecated := *cdrom
			deprecated.Deprecated, deprecated.Doc = true, "Refused: Proxmox has no CD drives on this bus."
			forms = allAt(disk, passthrough, &deprecated)
		}
		all = append(all, d.Group(string(bus), "The drives on this bus.", perSlot(string(bus), bus, guest.DriveSlots[bus], func(slot model.Key) d.Members {
			return append(forms(slot), d.KeepsDevice("ignore", slot).Doc("Whether to leave alone whatever the slot holds."))
		})))
	}
	return d.Group("disks", "The drives, by slot.", all)
}

// diskList is the form disk { slot = "scsi0" }. It also has the attributes of Telmate 2.9.
func diskList() *d.Block {
	ofDisk := slices.Concat(diskOptions(textToggle), volumeAttributes(), olderDiskOptions(), []*d.Attr{
		size("%.size").Computed(),
		hostPath("disk_file").Doc("The host's disk, with passthrough. Only root@pam may set it."),
		volume("volume", "%").Computed(),
		d.String("file", "%.volume").Computed(),
	})
	for _, a := range ofDisk {
		a.For(guest.Disk)
	}
	return d.Block{
		Name: "disk", Doc: "A drive. It is identified by its slot, so the order of blocks does not matter. A disk that leaves the configuration is detached, not deleted.",
		Class: guest.Disk, Classes: []model.Class{guest.CDROM, guest.CloudInit}, Alternate: true, HoldsData: true, Slots: d.Keyed("slot", "", guest.DriveSlots),
	}.With(
		d.SlotName("slot", cty.String).Doc("The slot, such as scsi0. Where type names a bus it is a number, by default the block's position."),
		d.ClassName("type").Doc("disk (the default), cdrom, cloudinit, or ignore to leave the slot alone. Telmate 2.9 names the bus here."),
		storageOrPath("%").For(guest.Disk, guest.CloudInit),
		d.Attrs(ofDisk),
		image("iso", "%").For(guest.CDROM),
		hostDrive().For(guest.CDROM).Doc("Whether it is the host's CD drive, or the host's disk that disk_file names."),
		d.Normalized("media", cty.String).Doc("With cdrom, the block is a CD drive that holds volume, as Telmate 2.9 writes it."),
		d.NoEffect("storage_type", cty.String, "It is not read, since that would cost a call for each storage.").Computed().Deprecated(),
	)
}

func olderDiskOptions() []*d.Attr {
	older := func(a *d.Attr, name string) *d.Attr { return a.Alias().Doc("Telmate 2.9's name for " + name + ".") }
	options := []*d.Attr{
		older(d.String("aio", "%.aio"), "asyncio"), older(d.Number("ssd", "%.ssd"), "emulatessd"),
		d.Number("mbps", "%.mbps"), d.Number("iops", "%.iops"), d.Number("iops_max", "%.iops_max"), d.Number("iops_max_length", "%.iops_max_length").Unset(0),
	}
	for _, a := range diskOptions(d.Either) {
		if option := a.Address().Option(); a.Type == cty.Number {
			options = append(options, older(a, a.Name))
			a.Name = option
		}
	}
	return options
}

// textToggle is a string, since Telmate 2.9 has a number or a word where 3.0 has a bool.
func textToggle(name string, address model.Address, on, off string) *d.Attr {
	return d.Converted(name, cty.String, address, func(value cty.Value) (string, error) {
		switch isOn, valid := parseToggle(value.AsString()); {
		case !valid:
			return "", errors.New("must be true or false")
		case isOn:
			return on, nil
		}
		return off, nil
	}, func(setting string) cty.Value { return cty.StringVal(strconv.FormatBool(setting == on)) })
}

var toggles = []string{"backup", "discard", "iothread", "replicate"}

func parseToggle(text string) (on, valid bool) {
	if strings.EqualFold(strings.TrimSpace(text), "ignore") {
		return false, true
	}
	parsed, err := model.Flag.Parse(text)
	return parsed == "1", err == nil
}

func unusedDisks() *d.Attr {
	t := cty.List(cty.Object(map[string]cty.Type{"file": cty.String, "slot": cty.Number, "storage": cty.String}))
	return unused("unused_disk", t, func(number, id string) cty.Value {
		storage, file := guest.SplitVolumeID(id)
		return cty.ObjectVal(map[string]cty.Value{"file": cty.StringVal(file), "slot": d.NumberValue(number), "storage": cty.StringVal(storage)})
	})
}

func unused(name string, list cty.Type, encode func(number, id string) cty.Value) *d.Attr {
	return d.DerivedFact(name, list, guest.FactUnused, func(fact string) cty.Value {
		if fact == "" {
			return d.Zero(list)
		}
		var volumes []cty.Value
		for line := range strings.SplitSeq(fact, "\n") {
			key, id, _ := strings.Cut(line, " ")
			volumes = append(volumes, encode(strings.TrimPrefix(key, "unused"), id))
		}
		return cty.ListVal(volumes)
	}).Doc("The volumes that are detached from the guest.")
}
