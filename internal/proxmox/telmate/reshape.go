package telmate

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/guest"
)

type stored = lifecycle.StoredObject

// word returns a saved string, number or bool as text, and "" for anything else.
func word(saved any) string {
	switch saved.(type) {
	case string, json.Number, bool:
		return fmt.Sprint(saved)
	}
	return ""
}

// eachStored visits the blocks of a saved list. What has another shape is left for the engine to refuse by name.
func eachStored(state stored, name string, visit func(position int, block stored)) {
	blocks, _ := state[name].([]any)
	for i, block := range blocks {
		if object, ok := block.(stored); ok {
			visit(i, object)
		}
	}
}

func fillStored(state stored, name string, value any) {
	if state[name] == nil || state[name] == "" {
		state[name] = value
	}
}

// idParts returns the node and the number in a guest's id.
func idParts(state stored) (node, number string) {
	if parts := strings.Split(word(state["id"]), "/"); len(parts) == 3 {
		return parts[0], parts[2]
	}
	return "", ""
}

// reshapeGuest fills in what Telmate leaves out of some states although the id has it.
func reshapeGuest(state stored, idAttribute string) {
	node, number := idParts(state)
	if node == "" {
		return
	}
	if nodes, _ := state["target_nodes"].([]any); len(nodes) == 0 {
		fillStored(state, "target_node", node)
	}
	fillStored(state, "current_node", node)
	if id := word(state[idAttribute]); id == "" || id == "0" {
		state[idAttribute] = number
	}
}

func reshapeVM(state stored) error {
	reshapeGuest(state, "vmid")
	if model, isOlder := state["cpu"].(string); isOlder {
		state["cpu"], state["cpu_type"] = nil, model
	}
	// Releases before 3.0 record no power state. Until a refresh, the VM is taken to be as it was created.
	if _, recorded := state["power_state"]; !recorded && word(state["vm_state"]) == "" {
		if state["power_state"] = guest.Running; state["oncreate"] == false {
			state["power_state"] = guest.Stopped
		}
	}
	// Telmate's import records a linked clone for every VM.
	if id := word(state["clone_id"]); state["full_clone"] == false && word(state["clone"]) == "" && (id == "" || id == "0") {
		state["full_clone"] = nil
	}
	eachStored(state, "disk", reshapeDisk)
	eachStored(state, "network", func(position int, nic stored) {
		if nic["id"] == nil && nic["bridge"] == "nat" {
			nic["bridge"] = ""
		}
		if word(nic["tag"]) == "-1" {
			nic["tag"] = json.Number("0")
		}
		fillStored(nic, "id", strconv.Itoa(position))
	})
	eachStored(state, "usb", func(position int, usb stored) {
		fillStored(usb, "id", strconv.Itoa(position))
		if word(usb["host"])+word(usb["device_id"])+word(usb["port_id"])+word(usb["mapping_id"]) == "" {
			usb["host"] = spice
		}
	})
	var err error
	eachStored(state, "disk", func(position int, disk stored) {
		if !guest.DriveSlots.Holds(model.Key(strings.ToLower(strings.TrimSpace(word(disk["slot"]))))) {
			err = fmt.Errorf("attribute disk[%d].slot and its type name no slot of a VM", position)
		}
	})
	return err
}

func reshapeDisk(position int, disk stored) {
	bus := word(disk["type"])
	if !isBus(bus) {
		return
	}
	fillStored(disk, "slot", strconv.Itoa(position))
	disk["slot"], disk["type"] = bus+word(disk["slot"]), string(guest.Disk)
	for _, name := range toggles {
		if disk[name] == json.Number("0") || disk[name] == "" {
			disk[name] = nil // It was never sent, so the server has its default.
		} else if on, valid := parseToggle(word(disk[name])); valid {
			disk[name] = on
		}
	}
	switch id := word(disk["volume"]); {
	case disk["media"] != string(guest.CDROM):
	case isCloudInitVolume(id):
		disk["type"] = string(guest.CloudInit)
	default:
		disk["type"], disk["iso"] = string(guest.CDROM), id
	}
}

func reshapeLXC(state stored) error {
	reshapeGuest(state, "vmid")
	// Telmate also lists the mount points of proxmox_lxc_disk, without a key. They are not this resource's to remove.
	if mounts, ok := state["mountpoint"].([]any); ok {
		state["mountpoint"] = slices.DeleteFunc(mounts, func(mount any) bool {
			object, ok := mount.(stored)
			return ok && object["key"] == ""
		})
	}
	return nil
}

func reshapeLXCGuest(state stored) error {
	reshapeGuest(state, "guest_id")
	return nil
}
