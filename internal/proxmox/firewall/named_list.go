package firewall

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	c "fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/object"
)

const (
	keyName    = "name"
	keyComment = "comment"
)

func commentField() *object.Field {
	return object.String("comment", keyComment, comment, ruleOptions[keyComment].Doc)
}

// contents is what a named list holds: rules or addresses.
type contents interface {
	// load adds the contents at path to settings.
	load(ctx context.Context, client *api.Client, path string, into c.Settings) error
	same(a, b c.Settings) bool
	change(ctx context.Context, client *api.Client, path string, from, to c.Settings) error
	// remove deletes the list with its contents.
	remove(ctx context.Context, client *api.Client, path string, from c.Settings) error
}

// namedListDriver drives security groups and IP sets, which the server names, renames and comments alike.
type namedListDriver struct {
	session *cluster.Session
	contents
	// collection is below the firewall's path. nameParameter holds a list's name there.
	collection, nameParameter string
	importID                  func(c.Settings) string
}

func (d namedListDriver) path(s c.Settings) string { return firewallPath(s, d.collection, s[keyName]) }

func (d namedListDriver) Read(ctx context.Context, last c.Settings, occasion lifecycle.Occasion) (c.Settings, error) {
	client, err := d.session.Client()
	if err != nil {
		return nil, err
	}
	now, err := locate(ctx, d.session, last, occasion)
	if err != nil {
		return nil, err
	}
	var lists []map[string]api.Scalar
	if err := client.Get(ctx, firewallPath(now, d.collection), nil, &lists); err != nil {
		return nil, err
	}
	for _, list := range lists {
		if name := string(list[d.nameParameter]); strings.EqualFold(name, last[keyName]) {
			now[keyName] = name
			now.Set(keyComment, string(list[keyComment]))
			return now, d.load(ctx, client, d.path(now), now)
		}
	}
	return nil, lifecycle.ErrGone
}

// Create makes the empty list. Update then fills it.
func (d namedListDriver) Create(ctx context.Context, change *lifecycle.Change) error {
	client, err := d.session.Client()
	if err != nil {
		return err
	}
	identity, err := locateNew(ctx, d.session, change.Intent)
	if err != nil {
		return err
	}
	identity[keyName] = change.Intent[keyName]
	exists := object.ErrExists(d.importID(identity))
	var found c.Settings
	err = object.Creation{
		Identity: identity, Exists: exists, Sent: stepsFor(change, keyComment),
		Read: func(ctx context.Context) (_ c.Settings, err error) {
			found, err = d.Read(ctx, identity, lifecycle.BeforeWrite)
			return found, err
		},
		Call: func(ctx context.Context) error {
			return client.Do(ctx, http.MethodPost, firewallPath(identity, d.collection), d.heading(change), nil)
		},
	}.Run(ctx, change)
	// A guest that this run has cloned has its source's lists, which may be the very ones that are asked for.
	if errors.Is(err, exists) && isNewGuest(d.session, identity) && d.same(found, change.Predicted()) {
		change.Created(identity)
		return nil
	}
	return err
}

func stepsFor(change *lifecycle.Change, addresses ...string) c.Steps {
	return slices.DeleteFunc(slices.Clone(change.Steps), func(step c.Step) bool { return !slices.Contains(addresses, step.Address) })
}

// followRename gives state the new name if the call that ended with err has renamed the object. The server refuses a
// name that is taken, so without a reply it is enough that the old one is gone.
func followRename(ctx context.Context, change *lifecycle.Change, err error, readOld func(context.Context) (c.Settings, error)) error {
	if api.Unanswered(err) {
		if _, lookErr := object.Look(ctx, readOld); errors.Is(lookErr, lifecycle.ErrGone) {
			err = nil
		}
	}
	if err == nil {
		change.Remember(keyName, change.After(keyName))
	}
	return err
}

func (d namedListDriver) heading(change *lifecycle.Change) url.Values {
	return url.Values{d.nameParameter: {change.After(keyName)}, keyComment: {change.After(keyComment)}}
}

func (d namedListDriver) Update(ctx context.Context, change *lifecycle.Change) error {
	client, err := d.session.Client()
	if err != nil {
		return err
	}
	now := change.Observed
	// The name changes last, so that state can still find the list if its contents are refused.
	if err = d.change(ctx, client, d.path(now), now, change.Predicted()); err != nil || !change.Steps.Has(keyName, keyComment) {
		return err
	}
	params := d.heading(change)
	params.Set("rename", now[keyName])
	err = client.Do(ctx, http.MethodPost, firewallPath(now, d.collection), params, nil)
	return followRename(ctx, change, err, func(ctx context.Context) (c.Settings, error) { return d.Read(ctx, now, lifecycle.BeforeWrite) })
}

func (d namedListDriver) Delete(ctx context.Context, change *lifecycle.Change) error {
	client, err := d.session.Client()
	if err != nil {
		return err
	}
	return d.remove(ctx, client, d.path(change.Observed), change.Observed)
}
