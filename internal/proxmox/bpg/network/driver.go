package network

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	c "fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/wait"
)

const (
	reloadSeconds = "100"
	// busyReload is how ifreload ends while another one runs.
	busyReload = "exit code 89"
	busyPause  = 2 * time.Second
)

// File names a node's interfaces for object.Hold.
func File(node string) string { return "network of " + node }

type listing struct {
	Data    []object.Reply
	Changes string
}

func list(ctx context.Context, client *api.Client, node string) (all listing, err error) {
	err = client.Get(ctx, api.Path("nodes", node, "network"), nil, api.Whole{Reply: &all})
	return all, err
}

func (l listing) stagedBeside(name string) string {
	if stagedElsewhere(l.Changes, name) {
		return withoutHeading(l.Changes)
	}
	return ""
}

func (v variety) read(ctx context.Context, d object.Driver, last c.Settings, occasion lifecycle.Occasion) (c.Settings, error) {
	all, err := list(ctx, d.Client, last[keyNode])
	if err != nil {
		return nil, err
	}
	var reply object.Reply
	if i := slices.IndexFunc(all.Data, func(r object.Reply) bool { return r.Text(keyName) == last[keyName] }); i >= 0 {
		reply = all.Data[i]
	} else if err := d.Call(ctx, "GET "+d.Type.Path, last, nil, &reply); err != nil {
		// The list leaves out the bridges that we may not use, so only this call proves anything.
		return nil, d.Proven(err)
	}
	_, marked := reply[v.marker]
	if found := reply.Text("type"); found != v.serverType && (found != "unknown" || !marked) {
		return nil, fmt.Errorf("its type is %q, and this resource is for the type %q", found, v.serverType)
	}
	now, err := d.Settings(reply, last, occasion)
	if err != nil {
		return nil, err
	}
	// During an apply, what other resources stage comes and goes. The write compares with what the plan showed.
	if now.Set(factStaged, last[factStaged]); occasion == lifecycle.Refresh {
		now.Set(factStaged, all.stagedBeside(last[keyName]))
	}
	return now, nil
}

// refuseStaged keeps a reload from applying edits of others that no plan has shown.
func refuseStaged(ctx context.Context, client *api.Client, identity c.Settings, shown string) error {
	all, err := list(ctx, client, identity[keyNode])
	if staged := all.stagedBeside(identity[keyName]); staged != "" && staged != shown {
		return fmt.Errorf("node %s has staged edits of its network, which a reload would apply too. Nothing was changed. "+
			"Apply or revert them first, under System > Network:\n\n%s", identity[keyNode], staged)
	}
	return err
}

func create(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
	identity := d.Type.Identity(change.Intent)
	if err := refuseStaged(ctx, d.Client, identity, ""); err != nil {
		return err
	}
	if err := d.Create(ctx, change); err != nil {
		return err
	}
	return reload(ctx, d.Client, identity[keyNode], change.Intent)
}

func update(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
	node := change.Observed[keyNode]
	if err := refuseStaged(ctx, d.Client, change.Observed, change.Observed[factStaged]); err != nil {
		return err
	}
	if err := d.Update(ctx, change); err != nil {
		return err
	}
	change.Remember(factStaged, "")
	err := reload(ctx, d.Client, node, change.Intent)
	var task *api.TaskError
	if failed := errors.As(err, &task); !failed && !errors.Is(err, errNotReloaded) {
		return err
	}
	// Reads show the file, not the kernel. Left as it is, the next plan would call the change done.
	undoErr := d.Update(ctx, undoing(change))
	if undoErr != nil {
		return fmt.Errorf("%w\n\nThe new settings are still in the node's file, since putting the earlier ones back failed: %w", err, undoErr)
	}
	if task != nil && reload(ctx, d.Client, node, change.Intent) != nil {
		return fmt.Errorf("%w\n\nThe earlier settings were put back, and the reload failed with them too", err)
	}
	return fmt.Errorf("%w\n\nThe earlier settings were put back", err)
}

// undoing returns the change that restores what was read, with whatever the server dropped on the way.
func undoing(change *lifecycle.Change) *lifecycle.Change {
	undo := &c.Proposal{Model: change.Model, Observed: change.Predicted()}
	for _, address := range slices.Sorted(maps.Keys(change.Model.Fields)) {
		if was := change.Observed[address]; was != "" || change.Steps.Has(address) {
			undo.Steps = append(undo.Steps, c.Step{Address: address, To: was})
		}
	}
	return &lifecycle.Change{Proposal: undo}
}

func remove(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
	if err := refuseStaged(ctx, d.Client, change.Observed, ""); err != nil {
		return err
	}
	if err := d.Delete(ctx, change); err != nil {
		return err
	}
	return reload(ctx, d.Client, change.Observed[keyNode], change.Intent)
}

var errNotReloaded = errors.New("the node did not reload its network")

// reload applies what is staged on a node.
func reload(ctx context.Context, client *api.Client, node string, steering c.Settings) error {
	seconds := cmp.Or(steering[keyTimeout], reloadSeconds)
	limit, err := time.ParseDuration(seconds + "s")
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("timeout_reload of %s s has passed", seconds))
	defer cancel()
	for {
		task, err := client.Start(ctx, http.MethodPut, api.Path("nodes", node, "network"), nil)
		if err != nil && !api.Unanswered(err) {
			return fmt.Errorf("%w: %w", errNotReloaded, err)
		}
		if err == nil {
			err = task.Wait(ctx)
		}
		if err == nil {
			return nil
		}
		if !api.Says(err, busyReload) || wait.Sleep(ctx, busyPause) != nil {
			return fmt.Errorf("reloading the network of node %s: %w", node, err)
		}
	}
}
