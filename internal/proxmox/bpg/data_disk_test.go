package bpg_test

import (
	"strings"
	"testing"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/clitest"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

const dataDisk = "node_name = \"px01\"\ndatastore_id = \"shared\"\nname = \"data\"\nsize = 1\n"

func TestWalkDataDisk(t *testing.T) {
	plantest.Walk{
		Workspace: pvetest.Open(t).Workspace, Type: bpg.DataDiskType, Base: dataDisk,
		Samples:  map[string][]string{"node_name": {`"px01"`}, "datastore_id": {`"local-lvm"`, `"shared"`}},
		ImportID: func(disk *plantest.Instance) string { return "px01/" + strings.Trim(disk.Get("id"), `"`) },
	}.Run(t)
}

func TestDataDiskChangesNodeOnlyOnSharedStorage(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	shared, local := c.New(t, bpg.DataDiskType), c.New(t, bpg.DataDiskType)
	shared.Apply(dataDisk)
	shared.Apply(onSecondNode(dataDisk))
	config := edited(t, dataDisk, "shared", "local-lvm")
	local.Apply(config)
	wantSaid(t, local.Expect(plantest.Refused, onSecondNode(config)), "not shared")
	wantSaid(t, local.Expect(plantest.Refused, dataDisk), "Data disk data cannot change its datastore_id")
	_, id := c.New(t, bpg.DataDiskType).TryApply(config, nil).OfferedImport(t)
	wantEqual(t, "the id to import", id, "px01/local-lvm:vm-999999999-data")
	c.Do("DELETE /nodes/px01/storage/local-lvm/content/local-lvm:vm-999999999-data")
	local.Expect(plantest.Create, config)
}

func TestDataDiskOutlivesItsVM(t *testing.T) {
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		c := pvetest.Start(t, pvesim.Options{})
		project := cli.New(t, c.Variables()...)
		config := requirements + resource(bpg.DataDiskType, "data", dataDisk) + resource(bpg.VMType, "vm", running, block("disk", `interface = "scsi1"`,
			"datastore_id = proxmox_data_disk.data.datastore_id", "path_in_datastore = proxmox_data_disk.data.path_in_datastore"))
		project.Write("main.tf", config)
		project.Apply()
		project.Write("main.tf", edited(t, config, "size = 1", "size = 3"))
		wantWithin(t, project.Apply(), "0 added, 1 changed")
		wantEqual(t, "starts", c.Starts(200), 1)
		wantWithin(t, project.Expect(0, "apply", "-auto-approve", "-replace="+bpg.VMType+".vm"), "1 added, 0 changed, 1 destroyed")
		wantWithin(t, c.Object(vmPath + "/config")["scsi1"], "vm-999999999-data.raw", "size=3G")

		attached := c.New(t, bpg.DataDiskType).Import("px01/shared:999999999/vm-999999999-data.raw")
		wantEqual(t, "destroying it in use is refused", plantest.Says(attached.TryDestroy(), "guest 200 still has it as scsi1"), true)
		project.Destroy()
		wantEqual(t, "volumes left", len(c.Volumes()), 0)
	})
}
