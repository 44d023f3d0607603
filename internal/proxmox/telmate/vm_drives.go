package telmate

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	c "fixpoint/internal/converge"
	"fixpoint/internal/proxmox/guest"
)

var buses = []string{"ide", "sata", "scsi", "virtio"}

// lackedBy has the attributes that a bus has no option for.
var lackedBy = map[string][]string{
	"ide": {"iothread", "readonly"}, "sata": {"iothread", "readonly"}, "virtio": {"emulatessd", "ssd"},
}

func vmDrives() c.Members {
	return c.Members{
		image("iso", "ide2").Device(guest.CDROM, guest.DriveSlots).Doc("The volume id of an image for a CD drive in ide2, as Telmate 2.9 writes it."),
		c.String("cloudinit_cdrom_storage", guest.CloudInitDrive+".storage").Device(guest.CloudInit).
			Doc("The storage for a cloud-init drive, as Telmate 2.9 writes it. A new one takes ide2 if that is free."),
		diskList(), diskTree(), unusedDisks(),
		c.Block{Name: "efidisk", Doc: "The store for UEFI variables.", Max: 1, Class: guest.EFIDisk, Slots: c.At("efidisk0")}.With(
			c.String("storage", "%.storage").Required(),
			c.String("format", "%.format").Computed(),
			// An omission must not cost the VM its keys and boot entries.
			unlessBlank(c.String("efitype", "%.efitype")).Default("4m").Computed().Loose(),
			c.Bool("pre_enrolled_keys", "%.pre-enrolled-keys").Computed().Loose(),
		),
		c.Block{Name: "tpm_state", Doc: "A TPM.", Max: 1, Class: guest.TPMState, Slots: c.At("tpmstate0")}.With(
			c.String("storage", "%.storage").Required(),
			c.String("version", "%.version").Default("v2.0").Loose(),
		),
	}
}

func image(name, key string) *c.Attr {
	return only(name, key+".iso", func(iso string) bool { return iso != "none" && iso != "cdrom" }).
		Doc("The volume id of the image in a CD drive. Without it the drive is empty.")
}

func hostDrive() *c.Attr { return method("passthrough", "%.iso", "cdrom") }

// diskOptions are those of a disk in either form. toggle makes the ones whose type is not the same in both.
func diskOptions(toggle func(name, address, on, off string) *c.Attr) []*c.Attr {
	options := []*c.Attr{
		c.String("asyncio", "%.aio"),
		c.String("cache", "%.cache"),
		unownedIn29(c.String("serial", "%.serial")),
		unownedIn29(c.String("wwn", "%.wwn")),
		c.Bool("emulatessd", "%.ssd"),
		unownedIn29(c.Bool("readonly", "%.ro")),
		toggle("backup", "%.backup", "1", "0"),
		toggle("discard", "%.discard", "on", "ignore"),
		toggle("iothread", "%.iothread", "1", "0"),
		toggle("replicate", "%.replicate", "1", "0").Default("0"),
	}
	for _, direction := range [][2]string{{"_r", "_rd"}, {"_wr", "_wr"}} {
		name, option := direction[0], direction[1]
		options = append(options,
			c.Number("mbps"+name+"_concurrent", "%.mbps"+option), c.Number("mbps"+name+"_burst", "%.mbps"+option+"_max"),
			c.Number("iops"+name+"_concurrent", "%.iops"+option), c.Number("iops"+name+"_burst", "%.iops"+option+"_max"),
			c.Number("iops"+name+"_burst_length", "%.iops"+option+"_max_length").Unset(0),
		)
	}
	return options
}

var (
	ownNumber  = regexp.MustCompile(`-disk-(\d+)(?:\.\w+)?$`)
	baseNumber = regexp.MustCompile(`-disk-(\d+)(?:\.\w+)?/`)
)

// volumeAttributes are those of a disk that has a volume on a storage.
func volumeAttributes() []*c.Attr {
	number := func(name string, pattern *regexp.Regexp) *c.Attr {
		return c.Derived(name, cty.Number, "%.volume", func(volume string) cty.Value {
			if found := pattern.FindStringSubmatch(volume); found != nil {
				return c.NumberValue(found[1])
			}
			return cty.NumberIntVal(-1)
		})
	}
	return []*c.Attr{
		c.String("format", "%.format").Default("raw"),
		number("id", ownNumber).Doc("The number in the volume's name."),
		number("linked_disk_id", baseNumber).Doc("The number of the template's volume that it is linked to, or -1."),
	}
}

func members(attributes []*c.Attr) c.Members {
	all := make(c.Members, len(attributes))
	for i, a := range attributes {
		all[i] = a
	}
	return all
}

// diskTree is the form disks { scsi { scsi0 { disk { } } } }.
func diskTree() *c.Block {
	cdrom := c.Block{Name: "cdrom", Doc: "A CD drive.", Class: guest.CDROM}.With(image("iso", "%"), hostDrive().Doc("Whether it is the host's drive."))
	cloudInit := c.Block{Name: "cloudinit", Doc: "The cloud-init drive.", Class: guest.CloudInit}.With(c.String("storage", "%.storage").Required())
	var all c.Members
	for _, bus := range buses {
		options := members(slices.DeleteFunc(diskOptions(c.Either), func(a *c.Attr) bool { return slices.Contains(lackedBy[bus], a.Name) }))
		disk := c.Block{Name: "disk", Doc: "A disk. One that leaves the configuration is detached, not deleted.", Class: guest.Disk, Fits: not(holdsHostPath)}.With(
			c.String("storage", "%.storage").Required(), size("%.size").Required(), members(volumeAttributes()), options)
		passthrough := c.Block{Name: "passthrough", Doc: "A disk of the host.", Class: guest.Disk, Fits: holdsHostPath}.With(
			volume("file", "%").Required(), c.Derived("size", cty.String, "%.size", showSize).Doc("Its size."), options)
		forms := allAt(disk, passthrough, cdrom, cloudInit)
		if bus == "virtio" {
			deprecated := *cdrom
			deprecated.Deprecated, deprecated.Doc = true, "Refused: Proxmox has no CD drives on this bus."
			forms = allAt(disk, passthrough, &deprecated)
		}
		all = append(all, c.Group(bus, "The drives on this bus.", perSlot(bus, bus, guest.DriveSlots[bus], func(slot string) c.Members {
			return append(forms(slot), c.Spares("ignore", slot).Doc("Whether to leave alone whatever the slot holds."))
		})))
	}
	return c.Group("disks", "The drives, by slot.", all)
}

// diskList is the form disk { slot = "scsi0" }. It also has the attributes of Telmate 2.9.
func diskList() *c.Block {
	ofDisk := slices.Concat(diskOptions(textToggle), volumeAttributes(), olderDiskOptions(), []*c.Attr{
		size("%.size").Computed(),
		hostPath("disk_file").Doc("The host's disk, with passthrough. Only root@pam may set it."),
		volume("volume", "%").Computed(),
		c.String("file", "%.volume").Computed(),
	})
	for _, a := range ofDisk {
		a.For(guest.Disk)
	}
	return c.Block{
		Name: "disk", Doc: "A drive. It is identified by its slot, so the order of blocks does not matter. A disk that leaves the configuration is detached, not deleted.",
		Class: guest.Disk, Classes: []string{guest.CDROM, guest.CloudInit}, Alternate: true, Guarded: true, Slots: c.Keyed("slot", "", guest.DriveSlots),
	}.With(
		c.SlotName("slot", cty.String).Doc("The slot, such as scsi0. Where type names a bus it is a number, by default the block's position."),
		c.ClassName("type").Doc("disk (the default), cdrom, cloudinit, or ignore to leave the slot alone. Telmate 2.9 names the bus here."),
		storageOrPath("%").For(guest.Disk, guest.CloudInit),
		members(ofDisk),
		image("iso", "%").For(guest.CDROM),
		hostDrive().For(guest.CDROM).Doc("Whether it is the host's CD drive, or the host's disk that disk_file names."),
		&c.Attr{Name: "media", Type: cty.String, Text: "With cdrom, the block is a CD drive that holds volume, as Telmate 2.9 writes it."},
		c.Inert("storage_type", cty.String, "It is not read, since that would cost a call for each storage.").Computed().Deprecated(),
	)
}

func olderDiskOptions() []*c.Attr {
	older := func(a *c.Attr, name string) *c.Attr { return a.Alias().Doc("Telmate 2.9's name for " + name + ".") }
	options := []*c.Attr{
		older(c.String("aio", "%.aio"), "asyncio"), older(c.Number("ssd", "%.ssd"), "emulatessd"),
		c.Number("mbps", "%.mbps"), c.Number("iops", "%.iops"), c.Number("iops_max", "%.iops_max"), c.Number("iops_max_length", "%.iops_max_length").Unset(0),
	}
	for _, a := range diskOptions(c.Either) {
		if option := strings.TrimPrefix(a.Addresses[0], "%."); a.Type == cty.Number {
			options = append(options, older(a, a.Name))
			a.Name = option
		}
	}
	return options
}

// textToggle is a string, since Telmate 2.9 has a number or a word where 3.0 has a bool.
func textToggle(name, address, on, off string) *c.Attr {
	return c.Converted(name, cty.String, address, func(value cty.Value) (string, error) {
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
	parsed, err := c.Flag.Parse(text)
	return parsed == "1", err == nil
}

func unusedDisks() *c.Attr {
	t := cty.List(cty.Object(map[string]cty.Type{"file": cty.String, "slot": cty.Number, "storage": cty.String}))
	return unused("unused_disk", t, func(number, id string) cty.Value {
		storage, file := guest.SplitVolumeID(id)
		return cty.ObjectVal(map[string]cty.Value{"file": cty.StringVal(file), "slot": c.NumberValue(number), "storage": cty.StringVal(storage)})
	})
}

func unused(name string, list cty.Type, encode func(number, id string) cty.Value) *c.Attr {
	return c.Derived(name, list, guest.FactUnused, func(fact string) cty.Value {
		if fact == "" {
			return c.Zero(list)
		}
		var volumes []cty.Value
		for line := range strings.SplitSeq(fact, "\n") {
			key, id, _ := strings.Cut(line, " ")
			volumes = append(volumes, encode(strings.TrimPrefix(key, "unused"), id))
		}
		return cty.ListVal(volumes)
	}).Doc("The volumes that are detached from the guest.")
}
