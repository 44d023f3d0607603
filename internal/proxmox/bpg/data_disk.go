package bpg

import (
	"github.com/zclconf/go-cty/cty"

	c "fixpoint/internal/converge"
	"fixpoint/internal/proxmox/datadisk"
	"fixpoint/internal/proxmox/guest"
)

func dataDiskDialect() *c.Dialect {
	return &c.Dialect{
		Model: datadisk.Model, ParseID: datadisk.ParseID, ImportIDs: []string{"NODE/STORAGE:VOLUME"},
		Doc: "A disk that outlives the VMs it is attached to.\n\n" +
			"A VM attaches it with a disk block that has its datastore_id and path_in_datastore, and no size.",
		Root: c.Body(
			c.ID(c.Binding{
				Addresses: []string{"storage", datadisk.FactVolume},
				Encode:    func(values []string) cty.Value { return cty.StringVal(guest.VolumeID(values[0], values[1])) },
			}).Doc("The volume's id."),
			c.String("node_name", "node").Required(),
			c.String("datastore_id", "storage").Required(),
			c.String("name", "name").Required(),
			gibibytes("size", "size").Required(),
			c.String("file_format", "format").Computed(),
			c.Number("owner_id", "owner").Computed().Default(datadisk.NoGuest),
			c.Derived("path_in_datastore", cty.String, datadisk.FactVolume, cty.StringVal).Doc("The volume's name within its storage."),
		),
	}
}
