package files

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	c "fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/proxmox/storage"
)

const (
	// listingLag is how long a distributed storage may take to list a new file.
	listingLag = 10 * time.Second
	// probeTime bounds each look that a refresh takes beyond the API.
	probeTime = 15 * time.Second
)

// keeper is what the drivers of both types share.
type keeper struct {
	session *cluster.Session
	// created has a claim for each file that a resource was created for.
	created sync.Map
	// noSSH has the nodeOf each node that a refresh could not log in to.
	noSSH sync.Map
}

// claim and nodeOf hold for one run of the CLI, which has one client.
type (
	claim struct {
		client *api.Client
		file   storage.File
	}
	nodeOf struct {
		client *api.Client
		name   string
	}
)

// observe reads a file's entry in the listing, and carries over the facts of the last read.
func (k *keeper) observe(ctx context.Context, last c.Settings) (*api.Client, c.Settings, error) {
	client, err := k.session.Client()
	if err != nil {
		return nil, nil, err
	}
	if last["node"] == "" {
		return nil, nil, errors.New("its id must start with the node, as in pve/" + last[factVolume])
	}
	volume, err := storage.Find(ctx, client, fileOf(last))
	if err != nil {
		return nil, nil, err
	}
	now := last.Clone()
	maps.DeleteFunc(now, func(address, _ string) bool { return !strings.HasPrefix(address, "@") || address == factUnreachable })
	maps.Copy(now, identityOf(fileOf(last)))
	now[factSize], now[factChanged] = string(volume.Size), string(volume.Changed)
	if differ(last[factSize], now[factSize]) || differ(last[factChanged], now[factChanged]) {
		now[factAltered] = "1"
	}
	return client, now, nil
}

// differ reports whether two values are both known, and not the same.
func differ(a, b string) bool { return a != "" && b != "" && a != b }

// takeTurn runs work while no other resource writes the same file, for as long as the configuration allows.
func (k *keeper) takeTurn(ctx context.Context, change *lifecycle.Change, file storage.File, work func(context.Context, *api.Client) error) error {
	client, err := k.session.Client()
	if err != nil {
		return err
	}
	release, err := object.Hold(ctx, client, file.Node+"/"+file.VolumeID())
	if err != nil {
		return err
	}
	defer release()
	limit, _ := strconv.Atoi(change.Model.Effective("timeout", change.Intent["timeout"], nil))
	ctx, cancel := context.WithTimeoutCause(ctx, time.Duration(limit)*time.Second, fmt.Errorf("the timeout of %d s has passed", limit))
	defer cancel()
	if err = work(ctx, client); errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil {
		return fmt.Errorf("%w (%w)", context.Cause(ctx), err)
	}
	return err
}

func exists(ctx context.Context, client *api.Client, file storage.File) (bool, error) {
	_, err := storage.Find(ctx, client, file)
	if errors.Is(err, lifecycle.ErrGone) {
		return false, nil
	}
	return err == nil, err
}

func errExists(file storage.File, option string) error {
	return fmt.Errorf("%s exists already, and was left alone. Set %s = true to replace it, or import it with the id %q",
		file.VolumeID(), option, file.Node+"/"+file.VolumeID())
}

// own records that the file is now as this resource wants it, and returns its entry once it is listed.
func (k *keeper) own(ctx context.Context, client *api.Client, change *lifecycle.Change, file storage.File) (volume storage.Volume, err error) {
	if change.Created(identityOf(file)); change.Creating {
		k.created.Store(claim{client, file}, true)
	}
	for _, fact := range []string{factSize, factChanged, factAltered} {
		change.Remember(fact, "")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, listingLag, errors.New("the file was written, but the storage does not list it"))
	defer cancel()
	err = api.Poll(ctx, func() (bool, error) {
		if volume, err = storage.Find(ctx, client, file); errors.Is(err, lifecycle.ErrGone) {
			return false, nil
		}
		return true, err
	})
	return volume, err
}

// Delete implements lifecycle.Driver.
func (k *keeper) Delete(ctx context.Context, change *lifecycle.Change) error {
	file := fileOf(change.Observed)
	return k.takeTurn(ctx, change, file, func(ctx context.Context, client *api.Client) error {
		if succeeded, err := k.hasSuccessor(ctx, client, file); succeeded || err != nil {
			return err
		}
		return storage.Delete(ctx, client, file)
	})
}

// hasSuccessor reports whether this run has given the file to another resource, as create_before_destroy does.
func (k *keeper) hasSuccessor(ctx context.Context, client *api.Client, file storage.File) (bool, error) {
	var here, elsewhere bool
	for key := range k.created.Range {
		if other := key.(claim); other.client == client && other.file.VolumeID() == file.VolumeID() {
			here, elsewhere = here || other.file == file, true
		}
	}
	if here || !elsewhere {
		return here, nil
	}
	var status struct{ Shared api.Scalar }
	err := client.Get(ctx, api.Path("nodes", file.Node, "storage", file.Storage, "status"), nil, &status)
	return status.Shared.True(), err
}
