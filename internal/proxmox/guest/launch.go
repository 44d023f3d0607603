package guest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/wait"
)

// launchAttempts is how often a call that gets no answer, and has made no guest, is sent.
const launchAttempts = 3

func beingMade(s converge.Settings) bool { return s["lock"] == "create" || s["lock"] == "clone" }

var errTaken = errors.New("another guest has the id")

func idIsTaken(err error) bool {
	// A clone looks only on its own node, and then trips over the cluster's file system.
	return errors.Is(err, errTaken) ||
		api.Says(err, "config file already exists", "already exists on node", "already exists in cluster", ".conf' failed: File exists")
}

// launch creates the guest, as a copy if there is a source, and records it unless the server says that there is none.
func (j *job) launch(ctx context.Context, source *cluster.Place, params url.Values) error {
	timeout, path := "timeout.create", api.Path("nodes", j.place.Node, j.path)
	if source != nil {
		timeout, path = "timeout.clone", source.Path("clone")
	}
	ctx, cancel := j.within(ctx, timeout)
	defer cancel()
	for name, value := range map[string]string{"pool": j.Intent["pool"], "description": withMark(j.description, j.claim)} {
		if value != "" {
			params.Set(name, value)
		}
	}
	unanswered := false
	for attempt := 1; ctx.Err() == nil; attempt++ {
		// Ctrl-C must not cost us the answer.
		task, err := j.client.Start(context.WithoutCancel(ctx), http.MethodPost, path, params)
		if err == nil {
			// A task that fails takes its guest away again. One that we lose sight of goes on.
			var failed *api.TaskError
			if err = task.Wait(ctx); !errors.As(err, &failed) {
				return j.record(err)
			}
		}
		unanswered = unanswered || api.Unanswered(err)
		switch {
		case api.Died(err):
			return j.afterDeath(ctx, source, err)
		case api.NoWorker(err):
			if leftover := j.afterFalseStart(ctx, source); leftover != nil || attempt == launchAttempts {
				return errors.Join(err, leftover)
			}
			continue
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
		case attempt == launchAttempts:
			return err
		}
	}
	return context.Cause(ctx)
}

// record puts the guest into state. With an error it is not known to be ours yet, which the next read settles.
func (j *job) record(doubt error) error {
	j.Created(converge.Settings{"vmid": string(j.place.ID), "node": j.place.Node})
	j.recorded = true
	j.Remember(j.nameKey, j.Intent[j.nameKey])
	if doubt != nil {
		j.Remember(factClaim, j.claim)
		return doubt
	}
	j.Remember(factListed, "1")
	j.Remember("pool", j.Intent["pool"])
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
		var config map[string]api.Scalar
		switch err := j.client.Get(ctx, place.Path("config"), nil, &config); {
		case api.Says(err, "does not exist"), beingMade(converge.Settings{"lock": string(config["lock"])}):
			return false, nil
		case err == nil && !j.hasClaim(config):
			return false, errTaken
		default:
			return true, err
		}
	})
}
