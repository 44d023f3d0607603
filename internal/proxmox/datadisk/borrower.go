package datadisk

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/guest"
	"fixpoint/internal/wait"
)

// returnTime bounds the tasks that take the disk from its borrower and delete that, which Ctrl-C does not end.
const returnTime = time.Minute

const borrowerName = "growing-a-data-disk"

// growUnattached lends the disk to a VM that exists only for this.
func (d Driver) growUnattached(ctx context.Context, client *api.Client, change *lifecycle.Change, disk converge.Settings) error {
	id, err := d.Session.ClaimID(ctx)
	if err != nil {
		return err
	}
	change.Remember(factBorrower, id)
	borrower := cluster.Place{ID: api.Scalar(id), Kind: cluster.VM, Node: disk["node"]}
	params := url.Values{"vmid": {id}, "name": {borrowerName}, "scsi0": {volumeID(disk)}}
	if err = client.Run(ctx, http.MethodPost, api.Path("nodes", disk["node"], cluster.VM), params); err == nil {
		err = grow(ctx, client, borrower, "scsi0", disk)
	}
	ctx, cancel := wait.Within(context.WithoutCancel(ctx), returnTime)
	defer cancel()
	if err != nil {
		// We may have lost sight of a task, which goes on.
		_ = wait.Poll(ctx, func() (bool, error) {
			var tasks []struct{}
			err := client.Get(ctx, api.Path("nodes", disk["node"], "tasks"), url.Values{"source": {"active"}, "vmid": {id}}, &tasks)
			return len(tasks) == 0, err
		})
	}
	return errors.Join(err, dismissBorrower(ctx, client, disk))
}

// findBorrower returns the VM that has our name for one and no volume but the disk, or else a place without an id.
func findBorrower(ctx context.Context, client *api.Client, disk converge.Settings) (cluster.Place, error) {
	statuses, err := cluster.NewIndex(client).Statuses(ctx, disk["node"], cluster.VM)
	for _, status := range statuses {
		if status.Name != borrowerName || status.Status == guest.Running {
			continue
		}
		place := cluster.Place{ID: status.ID, Kind: cluster.VM, Node: disk["node"]}
		var config map[string]api.Scalar
		if err := client.Get(ctx, place.Path("config"), nil, &config); err != nil && !api.Says(err, "does not exist") {
			return cluster.Place{}, err
		}
		volume, _, _ := strings.Cut(string(config["scsi0"]), ",")
		isOurs := volume == volumeID(disk)
		for key := range config {
			isOurs = isOurs && (key == "scsi0" || !guest.DriveSlots.Holds(key) && converge.Family(key) != "unused")
		}
		if isOurs {
			return place, nil
		}
	}
	return cluster.Place{}, err
}

// dismissBorrower deletes that VM, if there is one. The disk has another owner, and stays.
func dismissBorrower(ctx context.Context, client *api.Client, disk converge.Settings) error {
	borrower, err := findBorrower(ctx, client, disk)
	if err != nil || borrower.ID == "" {
		return err
	}
	if err := client.Run(ctx, http.MethodDelete, borrower.Path(), nil); err != nil {
		return fmt.Errorf("deleting VM %s, which was made to grow the disk: %w", borrower.ID, err)
	}
	return nil
}
