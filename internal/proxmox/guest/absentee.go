package guest

import (
	"context"
	"errors"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
)

// IsAway returns that of a lifecycle.Run. A guest that cannot be read is not known to be back.
func IsAway(session *cluster.Session) func(context.Context, converge.Absentee) bool {
	return func(ctx context.Context, other converge.Absentee) bool {
		client := session.Client()
		place, err := cluster.NewIndex(client).Locate(ctx, other.ID)
		var config map[model.Key]api.Scalar
		var status cluster.Status
		if err == nil {
			err = errors.Join(client.Get(ctx, place.Path("config"), nil, &config), client.Get(ctx, place.Path("status", "current"), nil, &status))
		}
		if err != nil {
			return !errors.Is(err, lifecycle.ErrGone)
		}
		guest := VM.decode(map[model.Key]string{"description": string(config["description"]), "agent": string(config["agent"])})
		guest.Settings["vmid"], guest.Settings["power"] = other.ID, powerOf(status)
		if guest.Get("power") != Running {
			return restartUnfinished(guest)
		} else if other.Agent && VM.reportsAddresses(guest) {
			ctx, cancel := context.WithTimeout(ctx, queryTimeout)
			defer cancel()
			_, err = fetchInterfaces(ctx, client, place)
		}
		return err != nil
	}
}

// downAs returns the id of a guest that is off for a restart.
func downAs(guest model.Object) string {
	if guest.Facts[factDown] == "" {
		return ""
	}
	return guest.Get("vmid")
}
