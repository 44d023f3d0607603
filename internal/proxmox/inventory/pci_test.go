package inventory_test

import (
	"strings"
	"testing"

	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/objecttest"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

const pciSource, onFirstNode = "proxmox_hardware_pci", "node_name = \"px01\"\n"

func TestPCIDevices(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	for body, want := range map[string]string{
		"":                                      "00:1f.2 01:00.0 02:00.0",
		"pci_class_blacklist = []":              "00:00.0 00:1f.2 01:00.0 02:00.0",
		`pci_class_blacklist = ["0x01", " 03"]`: "00:00.0 02:00.0",
		`filters = { vendor_id = "0X10DE" }`:    "01:00.0",
		`filters = { vendor_id = "8086", class = "02" }`:   "02:00.0",
		`filters = { id = "0000:00:1F", device_id = "2" }`: "00:1f.2",
		`filters = { device_id = "ffff" }`:                 "",
	} {
		value, problems := c.ReadData(t, pciSource, onFirstNode+body)
		if problems.Failed() {
			t.Fatal(problems.Err())
		}
		var got []string
		for _, device := range value.GetAttr("devices").AsValueSlice() {
			got = append(got, strings.TrimPrefix(device.GetAttr("id").AsString(), "0000:"))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s lists %v, not %s", body, got, want)
		}
	}
	objecttest.Reads(t, c, pciSource, onFirstNode, map[string]string{
		"devices[1].class": `"0x030000"`, "devices[1].mdev": "true", "devices[1].iommu_group": "1", "devices[1].subsystem_vendor_name": `"NVIDIA Corporation"`,
		"devices[2].mdev": "false", "devices[2].device_name": `""`,
	})
	if _, problems := c.ReadData(t, pciSource, onFirstNode+`pci_class_blacklist = ["(bridges"]`); !plantest.Says(problems, "hexadecimal") {
		t.Errorf("a class that is none: %v", problems)
	}
}

func TestANodeTakesThePCIScan(t *testing.T) {
	c := pvetest.Open(t)
	objecttest.Reads(t, c, pciSource, onFirstNode+"pci_class_blacklist = []\nfilters = { id = \"ffff:ff\" }", map[string]string{"devices": "[]"})
	if _, problems := objecttest.Stranger(t, c).ReadData(t, pciSource, onFirstNode); !plantest.Says(problems, "Sys.Audit") {
		t.Errorf("a caller without privileges: %v", problems)
	}
}
