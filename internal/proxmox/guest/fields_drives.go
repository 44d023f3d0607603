package guest

import (
	"slices"
	"strings"

	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
)

// DriveSlots are the slots for disks, CD drives and the cloud-init drive.
var DriveSlots = model.Families{"ide": 4, "sata": 6, "scsi": 31, "virtio": 16}

// CloudInitDrive is a second address for the cloud-init drive, for a dialect that need not say which slot it is in.
// The slot is its option "slot".
const CloudInitDrive model.Key = "cloudinit"

// volumeFields are the options of everything that has a volume.
func volumeFields() fields {
	return fields{storageField(), volumeField(),
		live("%.size", Size, "", "Its size. It can grow, but not shrink.").ServerChosen().Where(func(f *model.Field) { f.GrowOnly, f.Unless = true, []string{"volume"} }),
	}
}

func identifiesDevice(f *model.Field) { f.IdentifiesDevice = true }

func storageField() *dialect.Attr {
	return live("%.storage", storageID, "", "The storage that holds it. A change moves it there.").Where(identifiesDevice)
}

func volumeField() *dialect.Attr {
	return live("%.volume", word, "", "The volume's name within its storage, or an absolute path. Giving one attaches an existing volume.").ServerChosen().Where(identifiesDevice)
}

var imageFormat = model.OneOf("raw", "qcow2", "vmdk")

// formatField is checked after a write because a move to a storage that lacks the format falls back to raw without an error.
func formatField() *dialect.Attr {
	return live("%.format", imageFormat, "", "The image format. A change converts the image.").ServerChosen().Where(func(f *model.Field) { f.CheckedAfterWrite = true })
}

func driveOptions(bus model.Family) fields {
	options := dialect.Attrs{
		live("%.iso", model.Matching(`none|cdrom|/[^,\x00-\x1f]+|[\w.-]+:[^,\x00-\x1f]+`, "a volume id such as local:iso/debian.iso, none, or cdrom"), "none", "The volume id of the image, none for an empty drive, or cdrom for the host's."),
		inRole("%.import", model.CreateOnly, importSource, "The volume id of an image to copy into the disk when it is made. A later change is only a warning.").
			Where(func(f *model.Field) { f.WarnsOnChange = true }),
		inRole("%.image", model.CreateOnly, importSource, "The volume id of an image, on any kind of storage, to copy into the disk when it is made."),
		atRestart("%.aio", model.OneOf("native", "threads", "io_uring"), "io_uring", "How QEMU does asynchronous I/O. If omitted, disks on thick LVM and CIFS use native, or threads with a cache, as do cached ones on KRBD."),
		live("%.backup", flag, "1", "Whether backups include it."),
		atRestart("%.cache", model.OneOf("writeback", "writethrough", "none", "unsafe", "directsync"), "none", "The host's cache mode."),
		atRestart("%.discard", model.OneOf("on", "ignore"), "ignore", "Whether trim requests reach the storage."),
		atRestart("%.iothread", flag, "0", "Whether it has its own I/O thread (scsi and virtio)."),
		atRestart("%.queues", model.Whole(2, model.Unbounded), "", "The number of queues (scsi)."),
		live("%.replicate", flag, "1", "Whether replication jobs include it."),
		atRestart("%.ro", flag, "0", "Whether it is read-only (scsi and virtio)."),
		live("%.serial", model.Matching(`[-%\w.!~*'()]{1,60}`, "up to 20 letters, digits and - _ . ! ~ * ' ( )", "one", "two"), "", "The serial number that the VM sees after its next start."),
		atRestart("%.ssd", flag, "0", "Whether the VM sees an SSD (not on virtio)."),
		live("%.wwn", model.Matching(`0x[0-9a-fA-F]{16}`, "0x and 16 hexadecimal digits", "0x5000000000000001", "0x5000000000000002"), "", "The world wide name that the VM sees after its next start."),
	}
	for _, option := range options {
		if buses := driveOptionBuses[option.Address().Option()]; buses != nil && !slices.Contains(buses, bus) {
			// Where the bus lacks one, any value is met.
			option.Field.Kind.Same = func(_, _ string, _ model.Object) bool { return true }
		}
	}
	return fields{volumeFields(), throttleFields(), formatField(), options}
}

func driveFields() fields {
	all := fields{
		dialect.Device("efidisk0", fields{
			storageField(), volumeField(), formatField(),
			atRestart("%.efitype", model.OneOf("4m", "2m"), "2m", "The size of the variable store. A change makes a new one.").IfOmitted(model.AsItWasMade),
			atRestart("%.pre-enrolled-keys", flag, "0", "Whether it starts with the keys for Secure Boot. A change makes a new one.").IfOmitted(model.AsItWasMade),
		}),
		dialect.Device("tpmstate0", fields{
			storageField(), volumeField(),
			atRestart("%.version", model.OneOf("v2.0", "v1.2"), "v1.2", "The TPM version. A change makes a new, empty TPM.").IfOmitted(model.AsItWasMade),
		}),
		dialect.Device(CloudInitDrive, fields{
			atRestart("%.storage", storageID, "", "The storage that holds the cloud-init drive. With user_data or another such text it has to take ISO images, and one that does is chosen if it is omitted."),
			atRestart("%.format", imageFormat, "", "The image format of the cloud-init drive.").ServerChosen(),
			atRestart("%.slot", driveSlot, "", "The slot of the cloud-init drive. A new one takes ide2 if that is free.").ServerChosen(),
			seedFields(),
		}),
	}
	for bus := range DriveSlots {
		all = append(all, dialect.Device(bus.All(), driveOptions(bus)))
	}
	return all
}

func throttleFields() fields {
	var all fields
	for suffix, direction := range map[model.Address]string{"": "read or written", "_rd": "read", "_wr": "written"} {
		all = append(all,
			live("%.mbps"+suffix, rate, "0", "The most megabytes "+direction+" a second."),
			live("%.mbps"+suffix+"_max", rate, "0", "The most megabytes "+direction+" a second in a burst."),
			live("%.iops"+suffix, amount, "0", "The most I/O operations a second on data that is "+direction+"."),
			live("%.iops"+suffix+"_max", amount, "0", "The most I/O operations a second on data that is "+direction+", in a burst."),
			live("%.iops"+suffix+"_max_length", count, "", "The seconds that a burst of I/O operations on data that is "+direction+" may last."),
		)
	}
	return all
}

var importSource = model.Matching(`(/|[\w.-]+:)[^,\x00-\x1f]+`, "a volume id such as local:import/debian.qcow2")

var driveSlot = model.Parsing("a slot: "+DriveSlots.String(), func(text string) (string, bool) {
	return strings.ToLower(text), DriveSlots.Holds(model.Key(strings.ToLower(text)))
}, "sata1", "sata2")

// driveOptionBuses has the options that not every bus takes.
var driveOptionBuses = map[string][]model.Family{
	"iothread": {"scsi", "virtio"}, "ro": {"scsi", "virtio"}, "queues": {"scsi"},
	"ssd": {"ide", "sata", "scsi"}, "wwn": {"ide", "sata", "scsi"},
}

// ignoredOnOtherBuses has those of them that the incumbents drop on another bus, so that modules set them on every disk.
var ignoredOnOtherBuses = []string{"iothread", "ro", "ssd"}
