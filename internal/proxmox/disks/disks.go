// Package disks has what is made of the nodes' disks: ZFS and Ceph pools. Destroying a pool deletes all that is in it,
// so no edit ever replaces one.
package disks

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/wait"
)

func Register(catalog *object.Catalog) {
	catalog.Add(zfsPool(catalog.Session), object.Short("node_disk_zfs"))
	catalog.Add(cephPool(catalog.Session), object.Short("ceph_pool"))
	catalog.Source(cephStatus, object.Short("ceph_status"))
}

func neverReplaces(a *dialect.Attr) { a.Field.NeverReplaces = true }

// atCreation is an input that the server does not tell afterwards, and that is not worth a pool's data.
func atCreation(a *dialect.Attr) { a.Role(model.CreateOnly).Field.WarnsOnChange = true }

func destroyOption(name string, address model.Address, byDefault, doc string) *dialect.Attr {
	return dialect.Bool(name, address).Of(model.Flag, doc).Computed().Default(byDefault).Role(model.StateOnly)
}

// stated returns the values at the addresses as parameters of those names.
func stated(settings model.Object, addresses ...model.Address) url.Values {
	params := url.Values{}
	for _, address := range addresses {
		if value := settings.Get(address); value != "" {
			params.Set(string(address), value)
		}
	}
	return params
}

// awaitTasks lets the tasks of a type end that an earlier call has left running on a node.
func awaitTasks(ctx context.Context, client *api.Client, node, taskType string) error {
	return wait.Poll(ctx, func() (bool, error) {
		tasks, err := client.ActiveTasks(ctx, node, "typefilter", taskType)
		return !slices.ContainsFunc(tasks, func(task api.ActiveTask) bool { return task.Type == taskType }), err
	})
}

// create makes a pool in a task. It wants proof that there is none: Ceph would take over one that has the name.
func create(ctx context.Context, d object.Driver, change *lifecycle.Change, taskType, path string, params url.Values) error {
	identity := d.Type.Identity(change.Intent)
	read := func(ctx context.Context) (model.Object, error) {
		if err := awaitTasks(ctx, d.Client, identity.Get("node"), taskType); err != nil {
			return model.Object{}, err
		}
		return d.ReadWithHooks(ctx, model.NewObject(change.Intent.Settings), lifecycle.BeforeWrite)
	}
	var unfinished error
	creation := object.Creation{
		Identity: identity, Exists: object.AlreadyThere(object.Fill(d.Type.ID, identity)), Overwrites: true, Read: read,
		Call: func(ctx context.Context) error {
			task, err := d.Client.Start(ctx, http.MethodPost, path, params)
			if err != nil {
				return err
			}
			// A task that fails may have made the pool, and one that we lose sight of goes on.
			if unfinished = task.Wait(ctx); errors.As(unfinished, new(*api.TaskError)) {
				if _, err := object.ReadEvenIfCancelled(ctx, read); errors.Is(err, lifecycle.ErrGone) {
					return unfinished
				}
			}
			return nil
		},
	}
	if err := creation.Run(ctx, change); err != nil {
		return err
	}
	return unfinished
}
