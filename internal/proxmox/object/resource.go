package object

import (
	"context"
	"slices"
	"sync"
	"time"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
)

// writeTime bounds a write, with the wait for its turn and for its task.
const writeTime = 30 * time.Minute

// Resource returns the type as a resource.
func (t *Type) Resource(session *cluster.Session) *lifecycle.Resource {
	driver := hooked{t, session}
	resource := &lifecycle.Resource{Dialect: t.Dialect(), Driver: driver, Version: t.Version, Verbatim: t.verbatim}
	if t.isSingleton() {
		resource.Claim = driver.claim
	}
	return resource
}

func (t *Type) verbatim(address string) bool {
	return slices.ContainsFunc(t.declared.fields, func(f *Field) bool { return f.verbatim && f.address() == address })
}

// hooked implements lifecycle.Driver.
type hooked struct {
	t       *Type
	session *cluster.Session
}

func (h hooked) Read(ctx context.Context, last converge.Settings, occasion lifecycle.Occasion) (converge.Settings, error) {
	client, err := h.session.Client()
	if err != nil {
		return nil, err
	}
	index, err := h.session.Index()
	if err != nil {
		return nil, err
	}
	return Driver{Type: h.t, Client: client, index: index}.read(ctx, last, occasion)
}

func (h hooked) Create(ctx context.Context, change *lifecycle.Change) error {
	return h.write(ctx, change, h.t.OnCreate, Driver.Create)
}

func (h hooked) Update(ctx context.Context, change *lifecycle.Change) error {
	return h.write(ctx, change, h.t.OnUpdate, Driver.Update)
}

func (h hooked) Delete(ctx context.Context, change *lifecycle.Change) error {
	return h.write(ctx, change, h.t.OnDelete, Driver.Delete)
}

func (h hooked) write(ctx context.Context, change *lifecycle.Change,
	hook func(context.Context, Driver, *lifecycle.Change) error, standard func(Driver, context.Context, *lifecycle.Change) error,
) error {
	client, err := h.session.Client()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, writeTime)
	defer cancel()
	if h.t.File != "" {
		settings := change.Observed
		if change.Creating {
			settings = change.Intent
		}
		release, err := Hold(ctx, client, Fill(h.t.File, settings))
		if err != nil {
			return err
		}
		defer release()
	}
	d := Driver{Type: h.t, Client: client, notes: &h.session.Notes}
	if hook != nil {
		return hook(ctx, d, change)
	}
	return standard(d, ctx, change)
}

type fileOf struct {
	client *api.Client
	name   string
}

var turns sync.Map

// Hold waits until no other resource of this provider writes to the named file.
func Hold(ctx context.Context, client *api.Client, file string) (release func(), err error) {
	stored, _ := turns.LoadOrStore(fileOf{client, file}, make(chan struct{}, 1))
	turn := stored.(chan struct{})
	select {
	case turn <- struct{}{}:
		return func() { <-turn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
