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
	"fixpoint/internal/proxmox/storage"
	"fixpoint/internal/wait"
)

// listingLag is how long a distributed storage may take to list a new file.
const listingLag = 10 * time.Second

// keeper is what the drivers of both types share.
type keeper struct{ session *cluster.Session }

func (k *keeper) probes() *storage.Probes { return storage.ProbesOf(k.session) }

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

// turn is one resource's change of a file.
type turn struct {
	storage.Turn
	change *lifecycle.Change
}

// takeTurn runs work while no other resource writes the same file, for as long as the configuration allows.
func (k *keeper) takeTurn(ctx context.Context, change *lifecycle.Change, file storage.File, work func(context.Context, turn) error) error {
	t, err := storage.TakeTurn(ctx, k.session, file)
	if err != nil {
		return err
	}
	defer t.Release()
	limit, _ := strconv.Atoi(change.Model.Effective("timeout", change.Intent["timeout"], nil))
	ctx, cancel := context.WithTimeoutCause(ctx, time.Duration(limit)*time.Second, fmt.Errorf("the timeout of %d s has passed", limit))
	defer cancel()
	if err = work(ctx, turn{t, change}); errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil {
		return fmt.Errorf("%w (%w)", context.Cause(ctx), err)
	}
	return err
}

// own records that the file is this resource's, and returns its entry once it is listed.
func (t turn) own(ctx context.Context) (volume storage.Volume, err error) {
	t.change.Created(identityOf(t.File))
	for _, fact := range []string{factSize, factChanged, factAltered} {
		t.change.Remember(fact, "")
	}
	ctx, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), listingLag, errors.New("the file was written, but the storage does not list it"))
	defer cancel()
	err = wait.Poll(ctx, func() (bool, error) {
		volume, err = t.Listed(ctx)
		return volume != storage.Volume{}, err
	})
	return volume, err
}

// Delete implements lifecycle.Driver.
func (k *keeper) Delete(ctx context.Context, change *lifecycle.Change) error {
	return k.takeTurn(ctx, change, fileOf(change.Observed), func(ctx context.Context, t turn) error { return t.Delete(ctx) })
}
