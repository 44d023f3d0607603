package bpg_test

import (
	"reflect"
	"testing"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/plugin"
	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/proxmox/provider"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

func TestStateThatCannotBeUnderstoodNamesTheAttribute(t *testing.T) {
	vm := provider.New().Resources[bpg.VMType]
	for state, phrase := range map[string]string{
		`{"id":"200","disk":[{"size":"large"}]}`: "attribute disk[0].size is not a number",
		`{"id":"200","cpu":"host"}`:              "attribute cpu is not a list",
		`{"id":"200","tags":[["a"]]}`:            "attribute tags[0] is not a string",
	} {
		_, problems := vm.Upgrade(0, []byte(state))
		wantEqual(t, state+" is refused", plantest.Says(problems, "id 200", phrase, "left as it was"), true)
	}
	_, problems := vm.Upgrade(1, []byte(`{"id":"200"}`))
	wantEqual(t, "a later version is refused", plantest.Says(problems, "schema version 1"), true)
}

func TestPrivateStateFormat1KeepsDevicesAndFactsApartFromSettings(t *testing.T) {
	vm := provider.New().Resources[bpg.VMType].(*lifecycle.Resource)
	state, _ := vm.Upgrade(0, []byte(`{"id":"200"}`))
	memory, problems := vm.Memory(plugin.State{Value: state, Private: []byte(`{"fixpoint":{"version":1,"id":"200","adopted":true,
		"observed":{"name":"usb","usb0":"usb","usb0.host":"spice","scsi1.detached":"disk","scsi1.volume":"vm-200-disk-1","@in-effect:scsi1":"a:b"},
		"intent":{"net0":"","tags":""}}}`)})
	want := converge.Memory{Adopted: true, Observed: model.Object{
		Settings: model.Settings{"name": "usb", "usb0.host": "spice", "scsi1.volume": "vm-200-disk-1"},
		Devices:  model.Devices{"usb0": "usb"}, Detached: model.Devices{"scsi1": "disk"}, Facts: model.Facts{"in-effect:scsi1": "a:b"},
	}.Clone(), LastApplied: model.Object{Settings: model.Settings{"tags": ""}, Devices: model.Devices{"net0": ""}}.Clone()}
	if problems.Failed() || !reflect.DeepEqual(memory, want) {
		t.Fatalf("got %+v, %v", memory, problems)
	}
}

// Format 1 is released: this text must go on meaning what it does.
func TestPrivateStateFormat1(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	c.Do("POST /nodes/px01/qemu", "vmid", "200", "onboot", "1", "cores", "4", "sockets", "2")
	vm := c.New(t, bpg.VMType).Import("200")
	vm.Private = []byte(`{"fixpoint":{"version":1,"id":"200","observed":{"vmid":"200","node":"px01"},"intent":{"cores":"4"},"inherits":true}}`)
	vm.Apply(stopped)
	config := c.Object(vmPath + "/config")
	wantEqual(t, "what was stated", config["cores"], "")
	wantEqual(t, "what was inherited", config["sockets"], "2")

	vm.Private = []byte(`{"fixpoint":{"version":3,"observed":[]}}`)
	wantSaid(t, vm.Expect(plantest.Refused, stopped), "VM 200", "format 3", "upgrade the provider")
}
