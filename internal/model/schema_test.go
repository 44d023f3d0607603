package model_test

import (
	"slices"
	"testing"

	"fixpoint/internal/model"
)

func TestAnAddressFindsItsDeclaration(t *testing.T) {
	schema := model.Schema{Slots: map[model.Key]bool{"net#": true, "rootfs": true, "entry:#": true}, Fields: map[model.Address]*model.Field{}}
	for _, pattern := range []model.Address{"numa", "net#.tag", "env.*", "env.PATH", "*.*", "entry:#.comment"} {
		schema.Fields[pattern] = &model.Field{Doc: string(pattern)}
	}
	for address, want := range map[model.Address]string{
		"numa": "numa", "numa0": "", "net12.tag": "net#.tag", "net.tag": "*.*", "net0.other": "", "rootfs.size": "",
		"env.A": "env.*", "env.PATH": "env.PATH", "env": "", "OS.BOOT": "*.*", "entry:office2.comment": "entry:#.comment",
	} {
		if got := schema.Field(address).Doc; got != want || schema.Declares(address) != (want != "") {
			t.Errorf("%s is declared by %q, not %q", address, got, want)
		}
	}
	for address, want := range map[model.Address]model.Key{"net3.tag": "net3", "rootfs.size": "rootfs", "net3": "", "net.tag": "", "env.A": ""} {
		if got := schema.SlotOf(address); got != want {
			t.Errorf("%s is an option of %q, not %q", address, got, want)
		}
	}
}

func TestSlotsAreInNaturalOrder(t *testing.T) {
	devices := model.Devices{"scsi10": "disk", "scsi2": "disk", "ide2": "cdrom", "sata0": "disk", "net0": "nic"}
	if got := devices.Of("disk", "cdrom"); !slices.Equal(got, []model.Key{"ide2", "sata0", "scsi2", "scsi10"}) {
		t.Errorf("got %v", got)
	}
}

func TestFamiliesHoldOnlyTheirOwnSpelling(t *testing.T) {
	for slot, want := range map[model.Key]bool{"scsi0": true, "scsi30": true, "scsi31": false, "scsi01": false, "scsi": false, "ide0": false} {
		if got := (model.Families{"scsi": 31}).Holds(slot); got != want {
			t.Errorf("%s: got %v", slot, got)
		}
	}
}
