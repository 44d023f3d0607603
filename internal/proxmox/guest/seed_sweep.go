package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"fixpoint/internal/model"
	"fixpoint/internal/preflight"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/storage"
)

// sweepSeeds deletes those that the VM has no use for. A drive with a pending change may have any.
func (j *job) sweepSeeds(ctx context.Context) error {
	if j.Next.Facts[factSeedPlaces] != "" && !slices.ContainsFunc(keysIn(j.now.Facts[FactPending]), DriveSlots.Holds) {
		inSnapshots, err := j.imagesOfSnapshots(ctx)
		if err == nil {
			err = j.deleteSeeds(ctx, seedOf(j.now), inSnapshots)
		}
		j.warnOfSeeds(err)
	}
	return nil
}

func (j *job) warnOfSeeds(err error) {
	switch {
	case errors.Is(err, api.ErrForbidden):
		j.Warn(nil, "leaves a cloud-init image behind", preflight.Sentence(err)+" Deleting one takes Datastore.Allocate on its storage.")
	case err != nil:
		j.Warn(nil, "leaves a cloud-init image behind", preflight.Sentence(err))
	}
}

// imagesIn returns what the CD drives of a VM hold, or those of one of its snapshots.
func (j *job) imagesIn(ctx context.Context, vm cluster.Place, params url.Values) (ids []string, err error) {
	var config map[model.Key]api.Scalar
	err = j.client.Get(ctx, vm.Path("config"), params, &config)
	decoded := j.decodeReply(config)
	for _, slot := range decoded.Devices.Of(CDROM) {
		ids = append(ids, decoded.Get(slot.At("iso")))
	}
	return ids, err
}

func (j *job) imagesOfSnapshots(ctx context.Context) (ids []string, err error) {
	var snapshots []struct{ Name string }
	if err := j.client.Get(ctx, j.place.Path("snapshot"), nil, &snapshots); err != nil {
		return nil, err
	}
	for _, snapshot := range snapshots {
		if snapshot.Name != "current" {
			images, err := j.imagesIn(ctx, j.place, single("snapshot", snapshot.Name))
			if ids = append(ids, images...); err != nil {
				return nil, err
			}
		}
	}
	return ids, nil
}

// imagesOfClones returns the other VMs by the images that they have. A clone made outside keeps its source's seed, and
// does not start without it. Reading every VM is worth it only if a node's history has a cloning of this one.
func (j *job) imagesOfClones(ctx context.Context, index *cluster.Index, node string) (holders map[string]string, err error) {
	var clonings []struct{}
	if err := j.client.Get(ctx, api.Path("nodes", node, "tasks"), url.Values{"vmid": {string(j.place.ID)}, "typefilter": {"qmclone"}, "limit": {"1"}}, &clonings); len(clonings) == 0 {
		return nil, err
	}
	places, err := index.Places(ctx)
	holders = map[string]string{}
	for id, vm := range places {
		if vm.Kind == j.path && vm.ID != j.place.ID {
			images, failure := j.imagesIn(ctx, vm, nil)
			for _, image := range images {
				holders[image] = id
			}
			if !errors.Is(failure, api.ErrNotFound) {
				err = cmp.Or(err, failure)
			}
		}
	}
	return holders, err
}

// deleteSeeds spares the attached one where the VM's node reads it, and forgets the places that have none left.
func (j *job) deleteSeeds(ctx context.Context, attached string, inSnapshots []string) error {
	index := cluster.NewIndex(j.client)
	var failures []error
	places := slices.DeleteFunc(model.Words(j.Next.Facts[factSeedPlaces]), func(place string) bool {
		node, store, _ := strings.Cut(place, "/")
		storages, _ := index.StoragesOn(ctx, node) // One that is not listed may be shared.
		images, err := storage.List(ctx, j.client, node, store, storage.ISO)
		images = slices.DeleteFunc(images, func(image storage.Volume) bool {
			name, ok := parseSeedID(image.ID)
			return !ok || name.owner != seedOwner(j.now)
		})
		spare := slices.DeleteFunc(slices.Clone(images), func(image storage.Volume) bool {
			return slices.Contains(inSnapshots, image.ID) || image.ID == attached && (node == j.place.Node || !storages[store].IsLocal())
		})
		if len(spare) > 0 {
			err = j.deleteUnlessCloned(ctx, index, node, spare)
		}
		failures = append(failures, err)
		return len(spare) == len(images) && err == nil
	})
	j.Next.Facts.Set(factSeedPlaces, strings.Join(places, ","))
	return cmp.Or(failures...)
}

func (j *job) deleteUnlessCloned(ctx context.Context, index *cluster.Index, node string, images []storage.Volume) error {
	holders, err := j.imagesOfClones(ctx, index, node)
	if err != nil {
		return fmt.Errorf("a clone may have it: %w", err)
	}
	for _, image := range images {
		file, _ := storage.ParseID(node + "/" + image.ID) // It is a seed's.
		if holder := holders[image.ID]; holder != "" {
			err = fmt.Errorf("%s is in a drive of VM %s, which would not start without it", image.ID, holder)
		} else if failure := storage.Delete(ctx, j.client, file); failure != nil {
			err = fmt.Errorf("%s on node %s was not deleted: %w", image.ID, node, failure)
		}
	}
	return err
}
