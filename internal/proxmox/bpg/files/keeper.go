package files

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	c "fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/proxmox/storage"
	"fixpoint/internal/wait"
)

const (
	// listingLag is how long a distributed storage may take to list a new file.
	listingLag = 10 * time.Second
	// probeTime bounds each look that a refresh takes beyond the API.
	probeTime = 15 * time.Second
)

// keeper is what the drivers of both types share.
type keeper struct{ session *cluster.Session }

// The keys of what is noted for one run.
type (
	// claim is the place of a file that was written, and its note names the content. Resources that want the same
	// content there, as those for each node of a shared storage do, must not take each other's write for a change.
	claim string
	// noSSH is a node that a refresh could not log in to.
	noSSH string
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
	if differ(last[factSize], now[factSize]) {
		now[factAltered] = surely
	} else if differ(last[factChanged], now[factChanged]) && now[factAltered] == "" {
		now[factAltered] = perhaps
	}
	return client, now, nil
}

// differ reports whether two values are both known, and not the same.
func differ(a, b string) bool { return a != "" && b != "" && a != b }

// turn is one resource's sole access to a file.
type turn struct {
	client *api.Client
	change *lifecycle.Change
	file   storage.File
	claim  claim
	// claimed names the content that another resource has given the file in this run, if one has.
	claimed string
}

// takeTurn runs work while no other resource writes the same file, for as long as the configuration allows.
func (k *keeper) takeTurn(ctx context.Context, change *lifecycle.Change, file storage.File, work func(context.Context, turn) error) error {
	client, err := k.session.Client()
	if err != nil {
		return err
	}
	var status struct{ Shared api.Scalar }
	if err := client.Get(ctx, api.Path("nodes", file.Node, "storage", file.Storage, "status"), nil, &status); err != nil {
		return err
	}
	t := turn{client: client, change: change, file: file, claim: claim(file.VolumeID())}
	if !status.Shared.True() {
		t.claim += claim(" on " + file.Node)
	}
	release, err := object.Hold(ctx, client, string(t.claim))
	if err != nil {
		return err
	}
	defer release()
	if content, found := k.session.Notes.Load(t.claim); found {
		t.claimed = content.(string)
	}
	limit, _ := strconv.Atoi(change.Model.Effective("timeout", change.Intent["timeout"], nil))
	ctx, cancel := context.WithTimeoutCause(ctx, time.Duration(limit)*time.Second, fmt.Errorf("the timeout of %d s has passed", limit))
	defer cancel()
	if err = work(ctx, t); errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil {
		return fmt.Errorf("%w (%w)", context.Cause(ctx), err)
	}
	return err
}

func (t turn) exists(ctx context.Context) (bool, error) {
	_, err := storage.Find(ctx, t.client, t.file)
	if errors.Is(err, lifecycle.ErrGone) {
		return false, nil
	}
	return err == nil, err
}

func (t turn) errExists(option string) error {
	return fmt.Errorf("%s exists already, and was left alone. Set %s = true to replace it, or import it with the id %q",
		t.file.VolumeID(), option, t.file.Node+"/"+t.file.VolumeID())
}

// own records that the file now has the named content, and returns its entry once it is listed.
func (k *keeper) own(ctx context.Context, t turn, content string) (volume storage.Volume, err error) {
	t.change.Created(identityOf(t.file))
	k.session.Notes.Store(t.claim, content)
	for _, fact := range []string{factSize, factChanged, factAltered} {
		t.change.Remember(fact, "")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, listingLag, errors.New("the file was written, but the storage does not list it"))
	defer cancel()
	err = wait.Poll(ctx, func() (bool, error) {
		if volume, err = storage.Find(ctx, t.client, t.file); errors.Is(err, lifecycle.ErrGone) {
			return false, nil
		}
		return true, err
	})
	return volume, err
}

// Delete implements lifecycle.Driver. It spares a file that this run has given to another resource, as happens
// with create_before_destroy, or when a resource is renamed.
func (k *keeper) Delete(ctx context.Context, change *lifecycle.Change) error {
	return k.takeTurn(ctx, change, fileOf(change.Observed), func(ctx context.Context, t turn) error {
		if t.claimed != "" {
			return nil
		}
		return storage.Delete(ctx, t.client, t.file)
	})
}
