// Package datadisk is a disk that belongs to no VM. The server deletes a volume with the guest whose id is in its name,
// so this one carries an id that no guest has, and outlives every VM that it is attached to.
package datadisk

import (
	"errors"
	"regexp"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/proxmox/guest"
)

// FactVolume is the volume's name within its storage.
const FactVolume = "@volume"

const (
	// factLocal is set if the storage is known not to be shared.
	factLocal = "@local"
	// factBorrower is the id of a VM that was made to grow the disk, and may still exist.
	factBorrower = "@borrower"
)

// NoGuest is the highest id, which the server never hands out by itself.
const NoGuest = "999999999"

// Model declares a data disk.
var Model = &converge.Model{
	HoldsData: true, RefusesBlanks: true, Review: review,
	Describe: func(s converge.Settings) string { return "Data disk " + s["name"] },
	Fields: map[string]*converge.Field{
		"node":    {Kind: guest.VM.Model.Field("clone.node").Kind, Doc: "A node that has the storage. It can change only if the storage is shared."},
		"storage": {Kind: guest.VM.Model.Field("scsi0.storage").Kind, Change: converge.Fixed, Final: true, Doc: "The storage that holds it."},
		"name": {
			Kind:   converge.Matching(`[a-zA-Z0-9][\w-]*`, "letters, digits, hyphens and underscores", "one", "two"),
			Change: converge.Fixed, Final: true, Doc: "A name that no other data disk on the storage has.",
		},
		"owner": {
			Kind:   guest.VM.Model.Field("vmid").Kind.Sampled("999999998", "999999997"),
			Change: converge.Fixed, Final: true, Chosen: true, Doc: "The guest id in the volume's name. No guest may have it, because destroying that guest would delete the disk.",
		},
		"format": {Kind: converge.OneOf("raw", "qcow2", "vmdk"), Change: converge.Fixed, Final: true, Chosen: true, Doc: "The image format."},
		"size":   {Kind: guest.Size, GrowOnly: true},
	},
}

func review(p *converge.Proposal) {
	if step, ok := p.Steps.Find("node"); ok && !step.Unknown && p.Observed[factLocal] != "" {
		p.Refuse(step.Path, "cannot change its node", "Storage "+p.Observed["storage"]+" is not shared, so the disk exists only on node "+step.From+".")
	}
	if id := p.Observed[factBorrower]; id != "" {
		p.Revisit("size")
		p.Warn(nil, "is still lent to VM "+id, "An apply that was cut off made that VM to grow the disk. It is deleted, and the disk stays.")
	}
}

var volumeName = regexp.MustCompile(`(?:^|/)vm-(\d+)-([^/]+?)(?:\.(?:raw|qcow2|vmdk))?$`)

// ParseID takes a volume's id, after its node if it is for an import.
func ParseID(id string) (converge.Settings, error) {
	place, volume, _ := strings.Cut(id, ":")
	identity := converge.Settings{"storage": place, FactVolume: volume}
	if node, storage, both := strings.Cut(place, "/"); both {
		identity["node"], identity["storage"] = node, storage
	}
	parts := volumeName.FindStringSubmatch(volume)
	if parts == nil {
		return nil, errors.New("it is not the id of a disk's volume")
	}
	identity["owner"], identity["name"] = parts[1], parts[2]
	return identity, nil
}
