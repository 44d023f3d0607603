package guest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
)

// check refuses what no server would take, whatever it holds now.
func (k *Kind) check(desired *converge.Desired) diag.List {
	var problems diag.List
	refuse := func(address, reason string) {
		path := desired.Wants[address].Path
		problems.Fail(path, "Invalid value for "+diag.PathString(path), fmt.Sprintf("%s: %s.", diag.PathString(path), reason))
	}
	stated := desired.Settings()
	if !desired.Gives("node") {
		refuse("node", "must name a node")
	}
	names, cloudInit := map[string]bool{}, ""
	for _, address := range slices.SortedFunc(maps.Keys(stated), converge.NaturalOrder) {
		slot, option := converge.Split(address)
		value := stated[address]
		switch buses := driveOptionBuses[option]; {
		case DriveSlots.Holds(slot) && buses != nil && !slices.Contains(buses, converge.Family(slot)) && value != "0":
			reason := fmt.Sprintf("%s is not on a bus that has this option (%s)", slot, strings.Join(buses, ", "))
			if path := desired.Wants[address].Path; slices.Contains(passedOver, option) {
				problems.Warn(path, diag.PathString(path)+" has no effect", reason+".")
			} else {
				refuse(address, reason)
			}
		case option == "" && (value == PCI || value == USB) && desired.Gives(slot+".host") == desired.Gives(slot+".mapping") && !k.Model.NamesSource(desired):
			if !desired.Wants[slot+".host"].Unknown && !desired.Wants[slot+".mapping"].Unknown {
				refuse(address, "needs either the host's device or a mapping")
			}
		case option == "" && (value == CDROM || value == CloudInit) && converge.Family(slot) == "virtio":
			refuse(address, "a CD drive cannot be on the virtio bus")
		case option == "" && value == CloudInit && DriveSlots.Holds(slot):
			if cloudInit != "" {
				refuse(address, "a VM has only one cloud-init drive, and "+cloudInit+" is one too")
			}
			cloudInit = slot
		case (option == "import" || option == "image") && stated[slot+".volume"] != "":
			refuse(address, "an image can only be copied into a new volume, and this disk names an existing one")
		case option == "storage" && isHostPath(stated[slot+".volume"]):
			refuse(address, "must be empty for a path on the host")
		case strings.HasPrefix(option, "mbps") && strings.HasSuffix(option, "_max") && value != "0" && !k.Model.NamesSource(desired):
			if base := strings.TrimSuffix(address, "_max"); !desired.Gives(base) || stated[base] == "0" {
				refuse(address, "a limit for bursts needs an ordinary limit too")
			}
		case option == "import" && stated[slot+".image"] != "":
			refuse(address, "the disk names two images")
		case option == "host-managed" && value == "1" && stated[slot+".ip6"] == "auto" && stated[slot+".link_down"] != "1":
			refuse(address, "the host cannot set up an interface that uses SLAAC")
		case option == "name" && stated[slot] == NIC:
			if names[value] {
				refuse(address, "another interface has that name")
			}
			names[value] = true
		case address == CloudInitDrive+".slot" && stated[value] != "":
			refuse(address, value+" is already taken by "+diag.PathString(desired.Wants[value].Path))
		}
	}
	if stated["clone.full"] == "0" && stated["clone.storage"] != "" {
		problems.Warn(desired.Wants["clone.storage"].Path, "A linked clone stays on its template's storage",
			diag.PathString(desired.Wants["clone.storage"].Path)+" only applies to a full clone.")
	}
	return problems
}
