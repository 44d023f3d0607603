package guest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/nocloud"
	"fixpoint/internal/proxmox/storage"
)

var errNoImageStorage = errors.New("its cloud-init texts need a storage with the content type iso, on which the login has Datastore.AllocateTemplate")

// seedStorage returns the stated storage, or else the one in use, or else one that takes images. A shared one is
// preferred, since HA and the web UI move no VM that has a local image.
func (d *Driver) seedStorage(ctx context.Context, p *converge.Plan, index *cluster.Index, node string) (string, error) {
	if stated := p.Intent.Get(CloudInitDrive.At("storage")); stated != "" {
		return stated, nil
	}
	storages, err := index.StoragesOn(ctx, node)
	if err != nil {
		return "", err
	}
	if inUse, _ := SplitVolumeID(seedOf(p.Observed)); inUse != "" && (storages[inUse].ID != "" || !p.Steps.Has("node")) {
		return inUse, nil
	}
	ids := slices.Sorted(maps.Keys(storages))
	for _, shared := range []bool{true, false} {
		for _, id := range ids {
			if found := storages[id]; found.Holds(storage.ISO) && found.Shared.True() == shared {
				if rights, err := d.session.Client().Privileges(ctx, "/storage/"+id); err != nil || rights["Datastore.AllocateTemplate"] != "" {
					return id, err
				}
			}
		}
	}
	return "", fmt.Errorf("%w, and node %s has none", errNoImageStorage, node)
}

// attachSeed gives the VM the seed that goes with its config as it is now. The old one stays until then.
func (j *job) attachSeed(ctx context.Context) error {
	if !remakesSeed(j.Plan) {
		return nil
	}
	id, err := j.storeSeed(ctx, j.place.Node)
	if err != nil {
		return fmt.Errorf("making its cloud-init image: %w", err)
	}
	slot := cloudInitTarget(j.Plan)
	if j.now.Devices[slot] == CloudInit && seedOf(j.now) == "" && j.now.Get("power") == Running {
		// In a running VM, the server deletes the volume of its own drive only for an empty one.
		if err := j.insert(ctx, slot, "none"); err != nil {
			return err
		}
	}
	return j.insert(ctx, slot, id)
}

// insert puts an image into a drive. The server adds that to the boot order, and orderBoot restores a stated one.
func (j *job) insert(ctx context.Context, slot model.Key, id string) error {
	return j.write(ctx, func() url.Values {
		if j.now.Get(slot.At("iso")) == id {
			return nil
		}
		return j.parameters(model.Object{Settings: model.Settings{slot.At("iso"): id}, Devices: model.Devices{slot: CDROM}}, slot)
	})
}

// storeSeed returns the id of a seed that a node can read.
func (j *job) storeSeed(ctx context.Context, node string) (string, error) {
	index := cluster.NewIndex(j.client)
	store, err := j.seedStorage(ctx, j.Plan, index, node)
	if err != nil {
		return "", err
	}
	name, files, err := j.composeSeed(ctx)
	if err != nil {
		return "", err
	}
	file := storage.File{Node: node, Storage: store, Content: storage.ISO, Name: name.String()}
	storages, err := index.StoragesOn(ctx, node)
	if err != nil {
		return "", err
	}
	// An upload would write into the file that the VM has open.
	intact := j.Observed.Facts[factSeedOutdated] != seedMissing || j.storedSeed == file.VolumeID()
	if intact && file.VolumeID() == seedOf(j.now) && (node == j.place.Node || !storages[store].IsLocal()) {
		return file.VolumeID(), nil
	}
	noteSeedPlace(j.Next, node, store)
	j.storedSeed = file.VolumeID()
	return file.VolumeID(), j.upload(ctx, file, files)
}

func (j *job) composeSeed(ctx context.Context) (name seedName, files nocloud.Texts, err error) {
	texts, lacking := seedTexts(j.Plan)
	if lacking != "" {
		advice, _ := adviceFor(j.Plan, lacking)
		return name, nil, errors.New(strings.TrimSuffix(advice, "."))
	}
	settings := nocloud.Settings{Keys: model.Lines(j.now.Get("sshkeys")), Network: nocloud.Network{Interfaces: seededInterfaces(j.now)}}
	settings.Hostname, _, _ = strings.Cut(cmp.Or(j.now.Get("name"), "VM"+j.now.Get("vmid")), ".")
	if err := j.client.Get(ctx, j.place.Path("cloudinit", "dump"), single("type", "user"), &settings.CloudConfig); err != nil {
		return name, nil, err
	}
	if err := j.client.Get(ctx, j.place.Path("cloudinit", "dump"), single("type", "network"), &settings.Network.Generated); err != nil {
		return name, nil, err
	}
	var password string
	if found := dumpedPassword.FindStringSubmatch(settings.CloudConfig); found != nil {
		password = found[1]
	}
	if password == model.Masked {
		return name, nil, errors.New("the server shows the hash of the password only to a login with VM.Config.Cloudinit on the VM")
	}
	name = nameSeed(j.now, password, texts)
	// As on the server's own drive, any change makes a new instance, for which cloud-init does its work again.
	settings.InstanceID = fmt.Sprintf("%.16x", sha256.Sum256([]byte(name.String())))
	files, err = nocloud.Compose(texts, settings)
	return name, files, err
}

func (j *job) upload(ctx context.Context, file storage.File, files nocloud.Texts) error {
	return storage.WithImage(j.session.TempDir, files.Write, func(payload storage.Payload) error {
		ctx, cancel := j.within(ctx, "timeout.create")
		defer cancel()
		return storage.Upload(ctx, j.client, file, payload)
	})
}

// migrateWithSeed takes a seed out for the way if the other node cannot read it, and has another waiting there.
func (j *job) migrateWithSeed(ctx context.Context) error {
	here, slot := seedOf(j.now), cloudInitSlot(j.now)
	if here == "" || j.route.node == "" {
		return j.migrate(ctx)
	}
	store, _ := SplitVolumeID(here)
	storages, err := cluster.NewIndex(j.client).StoragesOn(ctx, j.route.node)
	if err != nil {
		return err
	} else if storages[store].Shared.True() {
		return j.migrate(ctx)
	}
	there := "none"
	if hasSeed(j.Plan) {
		if there, err = j.storeSeed(ctx, j.route.node); err != nil {
			return fmt.Errorf("making its cloud-init image on node %s: %w", j.route.node, err)
		}
	}
	if err = j.insert(ctx, slot, "none"); err == nil {
		err = j.migrate(ctx)
	}
	ctx, cancel := recovering(ctx)
	defer cancel()
	if err != nil {
		// Where it is shows only once the task has ended.
		if lost := stages(ctx, j.relocate, j.settle, j.relocate); lost != nil {
			return errors.Join(err, errors.New("its cloud-init drive may be empty until the next apply"))
		}
	}
	if j.place.Node != j.route.node {
		there = here
	}
	return errors.Join(err, j.insert(ctx, slot, there))
}
