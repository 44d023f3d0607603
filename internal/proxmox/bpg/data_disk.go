package bpg

import (
	"github.com/zclconf/go-cty/cty"

	d "fixpoint/internal/dialect"
	"fixpoint/internal/proxmox/datadisk"
	"fixpoint/internal/proxmox/guest"
)

func dataDiskDialect() *d.Dialect {
	return &d.Dialect{
		Model: datadisk.Model, ParseID: datadisk.ParseID, ImportIDs: []string{"NODE/STORAGE:VOLUME"},
		Doc: "A disk that outlives the VMs it is attached to.\n\n" +
			"A VM attaches it with a disk block that has its datastore_id and path_in_datastore, and no size.",
		Root: d.Body(
			d.Bound("id", cty.String, d.Codec{
				Encode: func(values []string) cty.Value { return cty.StringVal(guest.VolumeID(values[0], values[1])) },
			}, "storage", "volume").ID().Doc("The volume's id."),
			d.String("node_name", "node").Required(),
			d.String("datastore_id", "storage").Required(),
			d.String("name", "name").Required(),
			gibibytes("size", "size").Required(),
			d.String("file_format", "format").Computed(),
			d.Number("owner_id", "owner").Computed().Default(datadisk.NoGuest),
			d.Derived("path_in_datastore", cty.String, "volume", cty.StringVal).Doc("The volume's name within its storage."),
		),
	}
}
