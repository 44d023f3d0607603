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
	if edits := editsIn(l.Changes, name); edits.others || edits.nameless {
		return withoutHeading(l.Changes)
	}
	return ""
}

func (v variety) read(ctx context.Context, d object.Driver, last c.Settings, occasion lifecycle.Occasion) (c.Settings, error) {
	all, err := list(ctx, d.Client, last[keyNode])
	if err != nil {
		return nil, err
	}
	edits := editsIn(all.Changes, last[keyName])
	now, err := v.find(ctx, d, all, last, occasion)
	switch {
	case errors.Is(err, lifecycle.ErrGone) && edits.own && !maps.Equal(last, d.Type.Identity(last)):
		// It runs until the reload, and only state still describes it.
		now = last.Clone()
		now[factPending], now[factRemoved] = "1", "1"
	case err != nil:
		return nil, err
	case edits.pending(d.Type.Dialect().Model, last, now):
		now[factPending] = "1"
	}
	// During an apply, what other resources stage comes and goes. The write compares with what the plan showed.
	if now.Set(factStaged, last[factStaged]); occasion == lifecycle.Refresh {
		now.Set(factStaged, all.stagedBeside(last[keyName]))
	}
	return now, nil
}

func (v variety) find(ctx context.Context, d object.Driver, all listing, last c.Settings, occasion lifecycle.Occasion) (c.Settings, error) {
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
	return d.Settings(reply, last, occasion)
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
	return reloadFor(ctx, d, change, identity[keyNode])
}

func update(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
	node := change.Observed[keyNode]
	if err := refuseStaged(ctx, d.Client, change.Observed, change.Observed[factStaged]); err != nil {
		return err
	}
	if err := stage(ctx, d, change); err != nil {
		return err
	}
	change.Remember(factStaged, "")
	err := reloadFor(ctx, d, change, node)
	if !reloadFailed(err) && (!errors.Is(err, errNotReloaded) || ctx.Err() != nil) {
		return err
	}
	// Reads show the file, not the kernel. Left as it is, the next plan would call the change done.
	undo := allOf(change, change.Observed)
	undo.Observed = change.Predicted()
	return putBack(ctx, d, change, err, d.Update(ctx, undo))
}

// stage writes the steps to the node's file.
func stage(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
	switch {
	case change.Observed[factRemoved] != "":
		return stageAnew(ctx, d, change, change.Predicted())
	case onlyReloads(change.Proposal):
		return nil
	}
	return d.Update(ctx, change)
}

func stageAnew(ctx context.Context, d object.Driver, change *lifecycle.Change, settings c.Settings) error {
	anew := allOf(change, settings)
	anew.Creating = true
	return d.Call(ctx, d.Type.Create, settings, d.Type.Params(anew), nil)
}

// putBack reports a reload that failed with err, after the earlier settings were staged again with undoErr.
func putBack(ctx context.Context, d object.Driver, change *lifecycle.Change, err, undoErr error) error {
	if undoErr != nil {
		return fmt.Errorf("%w\n\nThe new settings are still in the node's file, since putting the earlier ones back failed: %w", err, undoErr)
	}
	if reloadFailed(err) && reload(ctx, d.Client, change.Observed[keyNode], change.Intent) != nil {
		return fmt.Errorf("%w\n\nThe earlier settings were put back, and the reload failed with them too", err)
	}
	return fmt.Errorf("%w\n\nThe earlier settings were put back", err)
}

// allOf returns a change that sets all of the settings, since the server drops some on the way to others.
func allOf(change *lifecycle.Change, settings c.Settings) *lifecycle.Change {
	all := &c.Proposal{Model: change.Model}
	for _, address := range slices.Sorted(maps.Keys(change.Model.Fields)) {
		if settings[address] != "" || change.Steps.Has(address) {
			all.Steps = append(all.Steps, c.Step{Address: address, To: settings[address]})
		}
	}
	return &lifecycle.Change{Proposal: all}
}

func remove(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
	if err := refuseStaged(ctx, d.Client, change.Observed, ""); err != nil {
		return err
	}
	if err := d.Delete(ctx, change); err != nil && !errors.Is(err, lifecycle.ErrGone) {
		return err
	}
	err := reload(ctx, d.Client, change.Observed[keyNode], change.Intent)
	if !reloadFailed(err) {
		return err
	}
	// The file has lost it and the kernel may not have. Left as it is, the next plan would call it gone.
	return putBack(ctx, d, change, err, stageAnew(ctx, d, change, change.Observed))
}

func reloadFailed(err error) bool {
	var task *api.TaskError
	return errors.As(err, &task)
}

func reloadFor(ctx context.Context, d object.Driver, change *lifecycle.Change, node string) error {
	err := reload(ctx, d.Client, node, change.Intent)
	if err == nil {
		change.Remember(factReloaded, "1")
	}
	return err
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
