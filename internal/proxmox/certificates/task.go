package certificates

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/wait"
)

// authorityTask is a call whose task talks to a certificate authority.
type authorityTask struct {
	kind, method, path string
	params             url.Values
	// node is set for an order, which is stopped when we give up on it. The others are over in seconds.
	node string
}

// run returns when the task has ended, if it can, so that a read then shows what came of it.
func (t authorityTask) run(ctx context.Context, client *api.Client) error {
	var upid string
	err := client.Do(ctx, t.method, t.path, t.params, &upid)
	if api.Unanswered(err) {
		upid = t.running(ctx, client)
	}
	if !strings.HasPrefix(upid, "UPID:") {
		return err
	}
	task := client.TaskOf(upid, t.method+" "+t.path)
	if err = task.Wait(ctx); err == nil || errors.As(err, new(*api.TaskError)) {
		return err
	}
	ctx, cancel := wait.Afterwards(ctx)
	defer cancel()
	if t.node != "" {
		_ = client.Do(ctx, http.MethodDelete, api.Path("nodes", t.node, "tasks", upid), nil, nil) // The verdict tells.
	}
	return task.Wait(ctx)
}

// running returns the id of the task of a call that got no reply, or nothing if it has ended or never began.
func (t authorityTask) running(ctx context.Context, client *api.Client) string {
	ctx, cancel := wait.Afterwards(ctx)
	defer cancel()
	var tasks []struct {
		UPID, Type, Node string
		EndTime          api.Scalar
	}
	_ = client.Get(ctx, "/cluster/tasks", nil, &tasks) // The caller has an error to report anyway.
	for _, task := range tasks {
		if task.EndTime == "" && task.Type == t.kind && (t.node == "" || task.Node == t.node) && strings.HasSuffix(task.UPID, ":"+client.User()+":") {
			return task.UPID
		}
	}
	return ""
}
