package guest

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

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

func (j *job) storageUses(live bool) map[string]storageUse {
	storageUses := map[string]storageUse{}
	keys := model.Sorted(j.now.Devices)
	for _, address := range model.Sorted(j.now.Settings) {
		if address.Key().Family() == "unused" {
			keys = append(keys, address.Key())
		}
	}
	for _, key := range keys {
		from, unused := j.now.Get(key.At("storage")), key.Family() == "unused"
		volume := j.now.Get(key.At("volume"))
		if unused {
			from, volume = SplitVolumeID(j.now.Get(key.Own()))
		}
		if from == "" || !unused && !j.hasVolume(key) {
			continue
		}
		l := storageUses[from]
		if to := j.work.After(key.At("storage")); unused || actionOn(j.work, key) == removed {
			// It is detached only after the migration, which takes it along wherever the others go.
			l.hasUnused = true
		} else if l.slots = append(l.slots, key); len(l.slots) == 1 {
			l.target = to
		} else if to != l.target {
			l.target = ""
		}
		if class := j.now.Devices[key]; !live || class != Disk && class != EFIDisk {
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
func (j *job) findRoute(ctx context.Context, node string, live bool) error {
	j.route = route{node: node}
	index, storageUses := cluster.NewIndex(j.client), j.storageUses(live)
	for _, id := range slices.Sorted(maps.Keys(storageUses)) {
		l := storageUses[id]
		if l.target == "" || l.target == id {
			continue
		}
		here, err := index.StoragesOn(ctx, j.place.Node)
		if err != nil {
			return err
		}
		there, err := index.StoragesOn(ctx, node)
		if err != nil {
			return err
		}
		from, to := here[id], there[l.target]
		// HA migrates without the map. Of a storage that is not listed, the server knows more than we do.
		mappable := j.Observed.Facts[factManaged] == "" && (from.ID == "" || to.ID == "" ||
			!slices.ContainsFunc(l.exported, func(format string) bool { return !exports(from.Type, to.Type, format) }))
		switch {
		case from.Shared.True() && there[id].ID != "":
		case mappable && !from.Shared.True():
			j.route.storageMap = append(j.route.storageMap, id+":"+l.target)
		case there[id].ID != "" || from.ID == "":
		case here[l.target].ID != "" && !l.hasUnused:
			j.route.moveFirst = append(j.route.moveFirst, l.slots...)
		default:
			return fmt.Errorf("its volumes on %s (%s) cannot be migrated to %s on node %s, and cannot be moved on either node, so it was left as it is. "+
				"Delete any unused ones, and move the others to a storage that both nodes have in an apply of its own", id, from.Type, l.target, node)
		}
	}
	return nil
}
