package guest

import (
	"errors"
	"slices"
	"strings"

	"fixpoint/internal/converge"
)

// DriveSlots are the slots for disks, CD drives and the cloud-init drive.
var DriveSlots = converge.Families{"ide": 4, "sata": 6, "scsi": 31, "virtio": 16}

// CloudInitDrive is a second address for the cloud-init drive, for a dialect that need not say which slot it is in.
// The slot is its option "slot".
const CloudInitDrive = "cloudinit"

// volumeFields are the options of everything that has a volume.
func volumeFields() fields {
	return fields{
		"storage": {Kind: storageID, Marks: true, Doc: "The storage that holds it. A change moves it there."},
		"volume":  {Kind: word, Chosen: true, Marks: true, Doc: "The volume's name within its storage, or an absolute path. Giving one attaches an existing volume."},
		"size": {Kind: Size, Chosen: true, GrowOnly: true, Unless: []string{"volume"},
			Doc: "Its size. It can grow, but not shrink."},
	}
}

// imageFormat is fragile because a move to a storage that lacks the format falls back to raw without an error.
var imageFormat = &converge.Field{
	Kind: converge.OneOf("raw", "qcow2", "vmdk"), Chosen: true, Fragile: true, Doc: "The image format. A change converts the image.",
}

func driveFields() fields {
	options := merged(volumeFields(), throttleFields(), fields{
		"format":    imageFormat,
		"iso":       live(converge.Matching(`none|cdrom|/[^,\x00-\x1f]+|[\w.-]+:[^,\x00-\x1f]+`, "a volume id such as local:iso/debian.iso, none, or cdrom"), "none", "The volume id of the image, none for an empty drive, or cdrom for the host's."),
		"import":    {Kind: importSource, Role: converge.Origin, Spent: true, Doc: "The volume id of an image to copy into the disk when it is made. A later change is only a warning."},
		"image":     inRole(converge.Origin, importSource, "The volume id of an image, on any kind of storage, to copy into the disk when it is made."),
		"aio":       cold(converge.OneOf("native", "threads", "io_uring"), "io_uring", "How QEMU does asynchronous I/O. If omitted, disks on thick LVM and CIFS use native, or threads with a cache, as do cached ones on KRBD."),
		"backup":    live(flag, "1", "Whether backups include it."),
		"cache":     cold(converge.OneOf("writeback", "writethrough", "none", "unsafe", "directsync"), "none", "The host's cache mode."),
		"discard":   cold(converge.OneOf("on", "ignore"), "ignore", "Whether trim requests reach the storage."),
		"iothread":  cold(flag, "0", "Whether it has its own I/O thread (scsi and virtio)."),
		"queues":    cold(converge.Whole(2, converge.Unbounded), "", "The number of queues (scsi)."),
		"replicate": live(flag, "1", "Whether replication jobs include it."),
		"ro":        cold(flag, "0", "Whether it is read-only (scsi and virtio)."),
		"serial":    live(converge.Matching(`[-%\w.!~*'()]{1,60}`, "up to 20 letters, digits and - _ . ! ~ * ' ( )", "one", "two"), "", "The serial number that the VM sees after its next start."),
		"ssd":       cold(flag, "0", "Whether the VM sees an SSD (not on virtio)."),
		"wwn":       live(converge.Matching(`0x[0-9a-fA-F]{16}`, "0x and 16 hexadecimal digits", "0x5000000000000001", "0x5000000000000002"), "", "The world wide name that the VM sees after its next start."),
	})
	storage := volumeFields()["storage"]
	all := merged(
		device("efidisk0", fields{
			"storage": storage, "volume": options["volume"], "format": imageFormat,
			"efitype":           cold(converge.OneOf("4m", "2m"), "2m", "The size of the variable store. A change makes a new one."),
			"pre-enrolled-keys": cold(flag, "0", "Whether it starts with the keys for Secure Boot. A change makes a new one."),
		}),
		device("tpmstate0", fields{
			"storage": storage, "volume": options["volume"],
			"version": cold(converge.OneOf("v2.0", "v1.2"), "v1.2", "The TPM version. A change makes a new, empty TPM."),
		}),
		device(CloudInitDrive, fields{
			"storage": cold(storageID, "", "The storage that holds the cloud-init drive."),
			"format":  chosen(cold(imageFormat.Kind, "", "The image format of the cloud-init drive.")),
			"slot":    chosen(cold(driveSlot, "", "The slot of the cloud-init drive. A new one takes ide2 if that is free.")),
		}),
	)
	for family := range DriveSlots {
		all = merged(all, device(family+"#", options))
		for option, buses := range driveOptionBuses {
			if !slices.Contains(buses, family) {
				// Where the bus lacks one, any value is met.
				field := *options[option]
				field.Kind.Same = func(_, _ string, _ converge.Settings) bool { return true }
				all[family+"#."+option] = &field
			}
		}
	}
	return all
}

func throttleFields() fields {
	all := fields{}
	for suffix, direction := range map[string]string{"": "read or written", "_rd": "read", "_wr": "written"} {
		all["mbps"+suffix] = live(rate, "0", "The most megabytes "+direction+" a second.")
		all["mbps"+suffix+"_max"] = live(rate, "0", "The most megabytes "+direction+" a second in a burst.")
		all["iops"+suffix] = live(amount, "0", "The most blocks "+direction+" a second.")
		all["iops"+suffix+"_max"] = live(amount, "0", "The most blocks "+direction+" a second in a burst.")
		all["iops"+suffix+"_max_length"] = live(count, "", "The seconds that a burst of blocks "+direction+" may last.")
	}
	return all
}

var importSource = converge.Matching(`(/|[\w.-]+:)[^,\x00-\x1f]+`, "a volume id such as local:import/debian.qcow2")

var driveSlot = converge.Kind{
	Parse: func(text string) (string, error) {
		if text = strings.ToLower(strings.TrimSpace(text)); !DriveSlots.Holds(text) {
			return "", errors.New("must be one of " + DriveSlots.String())
		}
		return text, nil
	},
	Samples: []string{"sata1", "sata2"},
}

// driveOptionBuses has the options that not every bus takes.
var driveOptionBuses = map[string][]string{
	"iothread": {"scsi", "virtio"}, "ro": {"scsi", "virtio"}, "queues": {"scsi"},
	"ssd": {"ide", "sata", "scsi"}, "wwn": {"ide", "sata", "scsi"},
}

// passedOver has those of them that the incumbents drop on another bus, so that modules set them on every disk.
var passedOver = []string{"iothread", "ro", "ssd"}
