package bpg

import (
	"cmp"

	"github.com/zclconf/go-cty/cty"

	d "fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/guest"
)

const defaultStorage = "local-lvm"

func vmDrives() d.Members {
	storage := func() *d.Attr { return d.String("datastore_id", "%.storage").Default(defaultStorage) }
	format := func() *d.Attr { return d.String("file_format", "%.format").Computed() }
	return d.Members{
		d.Block{
			Name: "disk", Doc: "A disk. One that leaves the configuration is detached, not deleted.",
			Max: 31, Class: guest.Disk, HoldsData: true, Slots: d.Keyed("interface", "", guest.DriveSlots),
		}.With(
			d.SlotName("interface", cty.String).Required().Doc("The slot, such as scsi0. It identifies the disk, so the order of blocks does not matter."),
			storage(), format(),
			d.String("path_in_datastore", "%.volume").Computed(),
			gibibytes("size", "%.size").UnlessZero().Computed().Default(inGiB(8)),
			d.String("import_from", "%.import"),
			d.String("file_id", "%.image"),
			d.String("aio", "%.aio"),
			d.Bool("backup", "%.backup"),
			d.String("cache", "%.cache"),
			d.String("discard", "%.discard"),
			d.Bool("iothread", "%.iothread"),
			d.Number("queues", "%.queues").Unset(0),
			d.Bool("replicate", "%.replicate"),
			d.String("serial", "%.serial"),
			d.Bool("ssd", "%.ssd"),
			d.Group("speed", "Limits. 0 is none.",
				d.Number("read", "%.mbps_rd"), d.Number("read_burstable", "%.mbps_rd_max"),
				d.Number("write", "%.mbps_wr"), d.Number("write_burstable", "%.mbps_wr_max"),
				d.Number("iops_read", "%.iops_rd"), d.Number("iops_read_burstable", "%.iops_rd_max"),
				d.Number("iops_write", "%.iops_wr"), d.Number("iops_write_burstable", "%.iops_wr_max"),
			),
		),
		d.Block{Name: "cdrom", Doc: "A CD drive.", Max: 1, Class: guest.CDROM, Slots: d.Keyed("interface", "ide3", model.Families{"ide": 4, "sata": 6, "scsi": 31})}.With(
			d.SlotName("interface", cty.String).Doc("The slot. The default is ide3."),
			d.Converted("file_id", cty.String, "%.iso",
				func(value cty.Value) (string, error) { return cmp.Or(value.AsString(), "cdrom"), nil }, cty.StringVal).Default("cdrom"),
			d.NoEffect("enabled", cty.Bool, "bpg ignores it too. For an empty drive, set file_id to none.").Deprecated(),
		),
		d.Block{Name: "efi_disk", Doc: "The store for UEFI variables.", Max: 1, Class: guest.EFIDisk, Slots: d.At("efidisk0")}.With(
			storage(), format(),
			d.String("type", "%.efitype"),
			d.Bool("pre_enrolled_keys", "%.pre-enrolled-keys"),
		),
		d.Block{Name: "tpm_state", Doc: "A TPM.", Max: 1, Class: guest.TPMState, Slots: d.At("tpmstate0")}.With(
			storage(),
			d.String("version", "%.version").Default("v2.0"),
		),
	}
}
