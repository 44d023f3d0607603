package bpg

import (
	"cmp"

	"github.com/zclconf/go-cty/cty"

	c "fixpoint/internal/converge"
	"fixpoint/internal/proxmox/guest"
)

const defaultStorage = "local-lvm"

func vmDrives() c.Members {
	storage := func() *c.Attr { return c.String("datastore_id", "%.storage").Default(defaultStorage) }
	format := func() *c.Attr { return c.String("file_format", "%.format").Computed() }
	return c.Members{
		c.Block{
			Name: "disk", Doc: "A disk. One that leaves the configuration is detached, not deleted.",
			Max: 31, Class: guest.Disk, Guarded: true, Slots: c.Keyed("interface", "", guest.DriveSlots),
		}.With(
			c.SlotName("interface", cty.String).Required().Doc("The slot, such as scsi0. It identifies the disk, so the order of blocks does not matter."),
			storage(), format(),
			c.String("path_in_datastore", "%.volume").Computed(),
			zeroIsOmitted(gibibytes("size", "%.size")).Computed().Default(inGiB(8)),
			c.String("import_from", "%.import"),
			c.String("file_id", "%.image"),
			c.String("aio", "%.aio"),
			c.Bool("backup", "%.backup"),
			c.String("cache", "%.cache"),
			c.String("discard", "%.discard"),
			c.Bool("iothread", "%.iothread"),
			c.Number("queues", "%.queues").Unset(0),
			c.Bool("replicate", "%.replicate"),
			c.String("serial", "%.serial"),
			c.Bool("ssd", "%.ssd"),
			c.Group("speed", "Limits. 0 is none.",
				c.Number("read", "%.mbps_rd"), c.Number("read_burstable", "%.mbps_rd_max"),
				c.Number("write", "%.mbps_wr"), c.Number("write_burstable", "%.mbps_wr_max"),
				c.Number("iops_read", "%.iops_rd"), c.Number("iops_read_burstable", "%.iops_rd_max"),
				c.Number("iops_write", "%.iops_wr"), c.Number("iops_write_burstable", "%.iops_wr_max"),
			),
		),
		c.Block{Name: "cdrom", Doc: "A CD drive.", Max: 1, Class: guest.CDROM, Slots: c.Keyed("interface", "ide3", c.Families{"ide": 4, "sata": 6, "scsi": 31})}.With(
			c.SlotName("interface", cty.String).Doc("The slot. The default is ide3."),
			c.Converted("file_id", cty.String, "%.iso",
				func(value cty.Value) (string, error) { return cmp.Or(value.AsString(), "cdrom"), nil }, cty.StringVal).Default("cdrom"),
			c.Inert("enabled", cty.Bool, "bpg ignores it too. For an empty drive, set file_id to none.").Deprecated(),
		),
		c.Block{Name: "efi_disk", Doc: "The store for UEFI variables.", Max: 1, Class: guest.EFIDisk, Slots: c.At("efidisk0")}.With(
			storage(), format(),
			// An omission must not cost the VM its keys and boot entries.
			c.String("type", "%.efitype").Loose(),
			c.Bool("pre_enrolled_keys", "%.pre-enrolled-keys").Loose(),
		),
		c.Block{Name: "tpm_state", Doc: "A TPM.", Max: 1, Class: guest.TPMState, Slots: c.At("tpmstate0")}.With(
			storage(),
			c.String("version", "%.version").Default("v2.0").Loose(),
		),
	}
}
