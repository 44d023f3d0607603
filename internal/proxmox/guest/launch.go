package guest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/wait"
)

// launchAttempts is how often a call that gets no answer, and has made no guest, is sent.
const launchAttempts = 3

func beingMade(lock string) bool { return lock == "create" || lock == "clone" }

var errTaken = errors.New("another guest has the id")

func idIsTaken(err error) bool { return errors.Is(err, errTaken) || errors.Is(err, api.ErrIDTaken) }

// launch creates the guest, as a copy if there is a source, and records it unless the server says that there is none.
func (j *job) launch(ctx context.Context, source *cluster.Place, params url.Values) error {
	timeout, path := model.Address("timeout.create"), api.Path("nodes", j.place.Node, j.path)
	if source != nil {
		timeout, path = "timeout.clone", source.Path("clone")
	}
	ctx, cancel := j.within(ctx, timeout)
	defer cancel()
	for name, value := range map[string]string{"pool": j.Intent.Get("pool"), "description": withMark(j.description, j.claim)} {
		if value != "" {
			params.Set(name, value)
		}
	}
	// madeNothing is set while it is sure that the last attempt has left no guest.
	unanswered, madeNothing := false, false
	return wait.Retry(ctx, wait.UpTo(launchAttempts, 0, func(error) bool { return madeNothing }), func(error) error {
		if madeNothing = false; ctx.Err() != nil {
			return context.Cause(ctx)
		}
		// Ctrl-C must not cost us the answer.
		task, err := j.client.Start(context.WithoutCancel(ctx), http.MethodPost, path, params)
		if err == nil {
			// A task that fails takes its guest away again. One that we lose sight of goes on.
			if err = task.Wait(ctx); !errors.As(err, new(*api.TaskError)) {
				return j.record(err)
			}
		}
		unanswered = unanswered || api.Unanswered(err)
		switch {
		case errors.Is(err, api.ErrTaskDied):
			return j.afterDeath(ctx, source, err)
		case errors.Is(err, api.ErrNoWorker):
			leftover := j.afterFailedWorker(ctx, source)
			madeNothing = leftover == nil
			return errors.Join(err, leftover)
		case !unanswered || !api.Unanswered(err) && !idIsTaken(err):
			return err
		case j.claim == "":
			return fmt.Errorf("%w. The server may have made guest %s all the same: if so, import it or delete it", err, j.place.ID)
		}
		switch verdict := j.lookForClaim(ctx); {
		case errors.Is(verdict, errTaken):
			return verdict
		case !errors.Is(verdict, lifecycle.ErrGone):
			return j.record(verdict)
		}
		madeNothing = true
		return err
	})
}

// record puts the guest into state. With an error it is not known to be ours yet, which the next read settles.
func (j *job) record(doubt error) error {
	j.Created(model.Settings{"vmid": string(j.place.ID), "node": j.place.Node})
	j.recorded = true
	j.Next.Set(j.nameKey, j.Intent.Get(j.nameKey))
	if doubt != nil {
		j.Next.Facts.Set(factClaim, j.claim)
		return doubt
	}
	j.Next.Facts.Set(factListed, "1")
	j.Next.Set("pool", j.Intent.Get("pool"))
	return nil
}

// lookForClaim waits until the guest under the id is finished. It returns nil if that is ours, errTaken if it is
// another's, and lifecycle.ErrGone if there is none.
func (j *job) lookForClaim(ctx context.Context) error {
	return wait.Poll(ctx, func() (bool, error) {
		place, err := cluster.NewIndex(j.client).Locate(ctx, string(j.place.ID))
		if err != nil {
			return false, err
		}
		switch config, err := j.rawConfig(ctx, place); {
		case errors.Is(err, api.ErrNotFound), beingMade(string(config["lock"])):
			return false, nil
		case err == nil && !j.hasClaim(config):
			return false, errTaken
		default:
			return true, err
		}
	})
}
