package guest

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"fixpoint/internal/converge"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/cluster"
)

// route is how a guest gets to a node when some of its volumes are to change their storage too. A volume that it does
// not mention keeps its storage on the way, and is moved afterwards.
type route struct {
	node string
	// storageMap has FROM:TO for the storages whose volumes the migration takes straight to their new one.
	storageMap []string
	// moveFirst has the slots that are moved before it.
	moveFirst []model.Key
}

// storageUse is what a guest has on one storage.
type storageUse struct {
	// slots are the attached volumes. They all go to target, or it is empty.
	slots  []model.Key
	target string
	// exported has the formats of the volumes that a running QEMU does not copy.
	exported  []string
	hasUnused bool
}

func (k *Kind) storageUses(p *converge.Plan, now model.Object, live bool) map[string]storageUse {
	storageUses := map[string]storageUse{}
	keys := model.Sorted(now.Devices)
	for _, address := range model.Sorted(now.Settings) {
		if address.Key().Family() == "unused" {
			keys = append(keys, address.Key())
		}
	}
	for _, key := range keys {
		from, unused := now.Get(key.At("storage")), key.Family() == "unused"
		volume := now.Get(key.At("volume"))
		if unused {
			from, volume = SplitVolumeID(now.Get(key.Own()))
		}
		if from == "" || now.Get(key.At("iso")) != "" || !unused && !k.hasVolume(key) {
			continue
		}
		l := storageUses[from]
		if to := p.After(key.At("storage")); unused || actionOn(p, key) == removed {
			// It is detached only after the migration, which takes it along wherever the others go.
			l.hasUnused = true
		} else if l.slots = append(l.slots, key); len(l.slots) == 1 {
			l.target = to
		} else if to != l.target {
			l.target = ""
		}
		if class := now.Devices[key]; !live || class != Disk && class != EFIDisk {
			l.exported = append(l.exported, formatIn(volume))
		}
		storageUses[from] = l
	}
	return storageUses
}

func formatIn(volume string) string {
	if extension := path.Ext(volume); extension == ".qcow2" || extension == ".vmdk" || extension == ".subvol" {
		return extension[1:]
	}
	return "raw"
}

// exports reports whether one type of storage can send a volume in a form that another takes. Nothing is converted
// on the way, and ZFS speaks only its own stream.
func exports(from, to, format string) bool {
	hasFiles := func(kind string) bool { return !slices.Contains([]string{"lvm", "lvmthin", "rbd", "zfs"}, kind) }
	if from == "zfspool" || to == "zfspool" || to == "zfs" {
		return from == to
	}
	return format == "raw" || hasFiles(from) && hasFiles(to)
}

// findRoute prefers the one copy that a storage map takes. Else the volumes move on whichever node has both storages.
func (k *Kind) findRoute(ctx context.Context, index *cluster.Index, p *converge.Plan, now model.Object, node string, live bool) (route, error) {
	found, storageUses := route{node: node}, k.storageUses(p, now, live)
	for _, id := range slices.Sorted(maps.Keys(storageUses)) {
		l := storageUses[id]
		if l.target == "" || l.target == id {
			continue
		}
		here, err := index.StoragesOn(ctx, now.Get("node"))
		if err != nil {
			return found, err
		}
		there, err := index.StoragesOn(ctx, node)
		if err != nil {
			return found, err
		}
		from, to := here[id], there[l.target]
		// HA migrates without the map. Of a storage that is not listed, the server knows more than we do.
		mappable := !isManaged(p.Observed) && (from.ID == "" || to.ID == "" ||
			!slices.ContainsFunc(l.exported, func(format string) bool { return !exports(from.Type, to.Type, format) }))
		switch {
		case from.Shared.True() && there[id].ID != "":
		case mappable && !from.Shared.True():
			found.storageMap = append(found.storageMap, id+":"+l.target)
		case there[id].ID != "" || from.ID == "":
		case here[l.target].ID != "" && !l.hasUnused:
			found.moveFirst = append(found.moveFirst, l.slots...)
		default:
			return found, noRoute(fmt.Sprintf("its volumes on %s (%s) cannot be migrated to %s on node %s, and cannot be moved on either node. "+
				"Delete any unused ones, and move the others to a storage that both nodes have in an apply of its own", id, from.Type, l.target, node))
		}
	}
	return found, nil
}

type noRoute string

func (e noRoute) Error() string { return string(e) }
