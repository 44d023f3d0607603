package guest

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/wait"
)

// commandAttempts is how often HA is given a command that it drops.
const commandAttempts = 3

// atRest reports whether HA would take a command. It forgets one, without a word, whenever a service changes its state.
func atRest(status cluster.Status) bool {
	return !status.HA.Managed.True() || status.HA.State == "started" || status.HA.State == "stopped"
}

// command makes a call that changes where or whether the guest runs. Under HA its task only files a request, so it
// returns once the status shows the effect. A stop and a migration are droppable; a start is written to HA's config.
func (j *job) command(ctx context.Context, call string, params url.Values, droppable bool, done func(cluster.Status) bool) error {
	for attempt := 1; ; attempt++ {
		if droppable && j.Observed[factManaged] != "" {
			status, err := j.awaitStatus(ctx, atRest)
			if err != nil || done(status) {
				return err
			}
		}
		callErr := j.client.Run(ctx, http.MethodPost, j.place.Path()+"/"+call, params)
		stirred := false
		status, err := j.awaitStatus(ctx, func(status cluster.Status) bool {
			stirred = stirred || !atRest(status)
			return done(status) || callErr != nil || !status.HA.Managed.True() || droppable && stirred && atRest(status)
		})
		switch {
		case callErr != nil:
			return callErr
		case err != nil || done(status) || !status.HA.Managed.True():
			return err
		case attempt == commandAttempts:
			return fmt.Errorf("HA was asked %d times for its %s, and it is still %s on node %s. The node's tasks say why", attempt, call, j.now["power"], j.place.Node)
		}
	}
}

// awaitStatus follows the guest from node to node until its status is as wanted, or HA has given it up.
func (j *job) awaitStatus(ctx context.Context, wanted func(cluster.Status) bool) (cluster.Status, error) {
	var last cluster.Status
	err := wait.Poll(ctx, func() (bool, error) {
		var status cluster.Status
		err := j.client.Get(ctx, j.place.Path("status", "current"), nil, &status)
		if api.Says(err, "does not exist") {
			if err = j.relocate(ctx); err != nil {
				return false, err
			}
			err = j.client.Get(ctx, j.place.Path("status", "current"), nil, &status)
		}
		if api.Says(err, "does not exist") && j.Observed[factManaged] != "" {
			return false, nil // It is on its way again.
		} else if err != nil {
			return false, err
		}
		last, j.now["power"] = status, powerOf(status)
		if wanted(status) {
			return true, nil
		} else if status.HA.State == "error" {
			return false, fmt.Errorf("HA has given it up. Mend what its tasks report, and run: ha-manager set %s:%s --state disabled", j.service, j.place.ID)
		}
		return false, nil
	})
	if err != nil && last.HA.State != "" {
		return last, fmt.Errorf("waiting on node %s, where its HA state is %s: %w", j.place.Node, last.HA.State, err)
	} else if err != nil {
		return last, fmt.Errorf("waiting for its status on node %s: %w", j.place.Node, err)
	}
	return last, nil
}
