package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/wait"
)

// startAttempts is for a busy server, which now and then fails to start a task.
const startAttempts = 4

// Unsure is the failure of a write that may have stored the file all the same.
type Unsure struct{ Cause error }

func (e Unsure) Error() string { return e.Cause.Error() }
func (e Unsure) Unwrap() error { return e.Cause }

// transfer is a task that stores a file. A download has a node, and the file's name as its id. An upload has
// neither: it runs on whichever node took the bytes.
type transfer struct {
	client               *api.Client
	kind, node, id, call string
}

// run starts the task and waits for it. It stops one that it gives up on, which would otherwise store a file that no
// state knows.
func (t transfer) run(ctx context.Context, start func(upid *string) error) error {
	var upid string
	err := start(&upid)
	for attempt := 1; api.NoWorker(err) && attempt < startAttempts; attempt++ {
		err = start(&upid)
	}
	switch {
	case api.Unanswered(err):
		t.outlast(ctx)
		return Unsure{err}
	case err != nil:
		return err
	}
	return t.await(ctx, upid)
}

func (t transfer) await(ctx context.Context, upid string) error {
	task := t.client.TaskOf(upid, t.call)
	err := task.Wait(ctx)
	if err == nil || errors.As(err, new(*api.TaskError)) {
		return err
	}
	reason := cmp.Or(ctx.Err(), err)
	ctx, cancel := wait.Afterwards(ctx)
	defer cancel()
	if t.client.Do(ctx, http.MethodDelete, api.Path("nodes", strings.Split(upid, ":")[1], "tasks", upid), nil, nil) != nil {
		return Unsure{err}
	}
	switch verdict := task.Wait(ctx); {
	case verdict == nil:
		return nil
	case errors.As(verdict, new(*api.TaskError)):
		err = fmt.Errorf("%s: the task was stopped: %w", t.call, reason)
	}
	return Unsure{err}
}

// outlast waits for the task of a call that got no reply. Our uploads cannot be told apart, so none is stopped.
func (t transfer) outlast(ctx context.Context) {
	looking, cancel := wait.Afterwards(ctx)
	defer cancel()
	var tasks []struct {
		UPID, Type, ID string
		EndTime        api.Scalar
	}
	// The verdict is the listing's, whatever becomes of the tasks.
	_ = t.client.Get(looking, "/cluster/tasks", nil, &tasks)
	for _, task := range tasks {
		switch {
		case task.EndTime != "" || task.Type != t.kind || task.ID != t.id || !strings.HasSuffix(task.UPID, ":"+t.client.User()+":"):
		case t.node != "" && strings.HasPrefix(task.UPID, "UPID:"+t.node+":"):
			_ = t.await(ctx, task.UPID)
		case t.node != "":
		case ctx.Err() == nil:
			_ = t.client.TaskOf(task.UPID, t.call).Wait(ctx)
		default:
			_ = t.client.TaskOf(task.UPID, t.call).Wait(looking)
		}
	}
}
