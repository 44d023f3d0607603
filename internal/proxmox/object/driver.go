package object

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/secret"
)

// digestAttempts bounds how often an update is sent again because others write to the same file.
const digestAttempts = 5

// Driver has the standard operations of a type, without its On hooks.
type Driver struct {
	Type   *Type
	Client *api.Client
	// index tells which listings are current. It may be nil.
	index *cluster.Index
	// notes are the session's, in a write.
	notes *sync.Map
}

// Call makes a call such as "PUT /storage/{storage}", and waits for its task if it starts one. Parameters that the
// path holds are not sent again. params and result may be nil.
func (d Driver) Call(ctx context.Context, call string, settings converge.Settings, params url.Values, result any) error {
	method, target, _ := strings.Cut(call, " ")
	resolved, all, err := resolve(target, settings)
	if err != nil {
		return err
	}
	maps.Copy(all, params)
	inPath, _, _ := strings.Cut(target, "?")
	for _, address := range placeholders(inPath) {
		all.Del(address)
	}
	var data json.RawMessage
	if err := d.Client.Do(ctx, method, resolved, all, &data); err != nil {
		return d.Type.advise(err)
	}
	var task string
	if method != http.MethodGet && json.Unmarshal(data, &task) == nil {
		return d.Client.TaskOf(task, method+" "+resolved).Wait(ctx)
	}
	if result == nil || len(data) == 0 {
		return nil
	}
	return json.Unmarshal(data, result)
}

func (t *Type) advise(err error) error {
	for phrase, advice := range t.Advice {
		if api.Says(err, phrase) {
			return fmt.Errorf("%w. %s", err, advice)
		}
	}
	return err
}

// Proven turns an error that says one of the type's Gone phrases into lifecycle.ErrGone.
func (d Driver) Proven(err error) error {
	if (api.HasStatus(err, http.StatusInternalServerError) || api.HasStatus(err, http.StatusBadRequest)) && api.Says(err, d.Type.Gone...) {
		return fmt.Errorf("%w (%w)", lifecycle.ErrGone, err)
	}
	return err
}

// Read reads the object at its path.
func (d Driver) Read(ctx context.Context, last converge.Settings, occasion lifecycle.Occasion) (converge.Settings, error) {
	reply, err := d.Fetch(ctx, last, nil)
	if err != nil {
		return nil, d.Proven(err)
	}
	return d.Settings(reply, last, occasion)
}

// Fetch returns the server's reply about the object. params may be nil.
func (d Driver) Fetch(ctx context.Context, last converge.Settings, params url.Values) (Reply, error) {
	var reply Reply
	err := d.Call(ctx, "GET "+d.Type.Path, last, params, &reply)
	if !d.Type.Listed || !api.HasStatus(err, http.StatusForbidden) {
		return reply, err
	}
	list, key := path.Dir(d.Type.Path), strings.Trim(path.Base(d.Type.Path), "{}")
	var entries []Reply
	if err := d.Call(ctx, "GET "+list, last, params, &entries); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(entries, func(entry Reply) bool { return entry.Text(key) == last[key] }); i >= 0 {
		return entries[i], nil
	}
	return nil, err // A list hides what the caller may not see, so a gap in it proves nothing.
}

// Settings decodes a reply, and carries over from the last read what the server does not say.
func (d Driver) Settings(reply Reply, last converge.Settings, occasion lifecycle.Occasion) (converge.Settings, error) {
	t := d.Type
	for key, want := range t.Is {
		if have := reply.Text(key); have != want {
			return nil, fmt.Errorf("its %s is %q, and this type is for %q", key, have, want)
		}
	}
	now := t.Decode(reply)
	maps.Copy(now, t.Identity(last))
	for _, f := range t.declared.fields {
		if address := f.address(); f.once && occasion == lifecycle.AfterWrite {
			now.Set(address, last[address])
		} else if f.revealed {
			now.Set(address, secret.Digest(reply.Text(address), last[address]))
		} else if f.Setting.Secret && f.Setting.Role == converge.Setting && last[address] != "" {
			now[address] = converge.Masked
		}
		f.recallWriteOnly(last, now)
	}
	return now, nil
}

// Create makes the object. A singleton is only claimed: the update that follows sets it.
func (d Driver) Create(ctx context.Context, change *lifecycle.Change) error {
	t := d.Type
	identity := t.Identity(change.Intent)
	read := func(ctx context.Context) (converge.Settings, error) {
		return d.read(ctx, identity, lifecycle.BeforeWrite)
	}
	if t.Create == "" {
		_, err := read(ctx)
		if err == nil {
			change.Created(identity)
		}
		return err
	}
	params := t.Params(change)
	creation := Creation{
		Identity: identity, Exists: t.ErrExists(identity), Overwrites: t.Overwrites, Read: read, Sent: t.shown(change.Steps),
		Call: func(ctx context.Context) error { return d.Write(ctx, t.Create, change, params) },
		Unanswered: func() error {
			t.remember(change, params, nil)
			if lost := t.shownOnce(change); lost != "" {
				return fmt.Errorf("it was made, and its %s was in that reply. The next apply replaces it", lost)
			}
			return nil
		},
	}
	if lost := t.shownOnce(change); lost != "" {
		creation.Exists = fmt.Errorf("%w. An import leaves its %s empty, since the server shows that only once", creation.Exists, lost)
	}
	return creation.Run(ctx, change)
}

// ErrExists is the function of that name for an object of the type.
func (t *Type) ErrExists(identity converge.Settings) error { return ErrExists(Fill(t.ID, identity)) }

// shown returns the steps that a write carries and a read shows.
func (t *Type) shown(steps converge.Steps) converge.Steps {
	return slices.DeleteFunc(slices.Clone(steps), func(step converge.Step) bool {
		return !slices.ContainsFunc(t.declared.fields, func(f *Field) bool {
			return converge.Key(f.address()) == converge.Key(step.Address) && f.sent() && !f.Setting.Secret
		})
	})
}

// shownOnce names the attribute that only the reply to a change has, if there is one.
func (t *Type) shownOnce(change *lifecycle.Change) string {
	for _, f := range t.declared.fields {
		if f.once && (f.onceIf == nil || f.onceIf(change.Proposal)) {
			return f.Attr.Name
		}
	}
	return ""
}

// Write makes a call that takes a change's steps, and remembers the secrets that it set or was given.
func (d Driver) Write(ctx context.Context, call string, change *lifecycle.Change, params url.Values) error {
	settings := change.Intent.Clone()
	maps.Copy(settings, d.Type.Identity(change.Observed))
	var data api.Scalar
	if err := d.Call(ctx, call, settings, params, &data); err != nil {
		return err
	}
	var reply Reply
	_ = json.Unmarshal([]byte(data), &reply) // Most writes answer with no object.
	d.Type.remember(change, params, reply)
	return nil
}

func (t *Type) remember(change *lifecycle.Change, params url.Values, reply Reply) {
	for _, f := range t.declared.fields {
		address := f.address()
		switch key, option := converge.Split(strings.TrimPrefix(address, converge.Once)); {
		case f.onceIf != nil && !f.onceIf(change.Proposal):
			// The reply may repeat a value that we sent.
		case f.once && option != "":
			change.Remember(address, reply.Options(key, "")[option])
		case f.once:
			change.Remember(address, reply.Text(key))
		default:
			if step, ok := change.Steps.Find(address); ok && f.Setting.Secret && f.sent() {
				RememberSecret(change, step)
			}
		}
		f.rememberWriteOnly(change, params)
	}
}

// RememberSecret tells the next read whether a secret is set, now that its step is taken.
func RememberSecret(change *lifecycle.Change, step converge.Step) {
	if change.Remember(step.Address, ""); step.To != "" {
		change.Remember(step.Address, converge.Masked)
	}
}

// Update sends the steps. It sends nothing if they are all Local.
func (d Driver) Update(ctx context.Context, change *lifecycle.Change) error {
	t := d.Type
	params := t.Params(change)
	if len(params) == 0 {
		return nil
	}
	seen := change.Observed
	for attempt := 1; ; attempt++ {
		if seen[FactDigest] != "" {
			params.Set("digest", seen[FactDigest])
		}
		err := d.Write(ctx, cmp.Or(t.Update, "PUT "+t.Path), change, params)
		if attempt == digestAttempts || !api.Says(err, "detected modified configuration") {
			return err
		}
		// A digest covers the whole file, so most often another object has changed.
		if seen, err = d.read(ctx, change.Observed, lifecycle.BeforeWrite); err != nil {
			return err
		}
		for _, f := range t.declared.fields {
			address := f.address()
			same := change.Model.Same(address, change.Observed[address], seen[address], seen)
			if key := converge.Key(address); f.sent() && (!same || !maps.Equal(change.Observed.Options(key), seen.Options(key))) {
				return fmt.Errorf("somebody changed its %s just now. Nothing was written: make a new plan", f.Attr.Name)
			}
		}
	}
}

// Delete removes the object, resets it or forgets it.
func (d Driver) Delete(ctx context.Context, change *lifecycle.Change) error {
	t := d.Type
	if t.Create != "" || t.Delete != "" {
		return d.Proven(d.Call(ctx, cmp.Or(t.Delete, "DELETE "+t.Path), change.Observed, nil, nil))
	}
	if !t.Resets {
		return nil
	}
	for _, f := range t.declared.fields {
		address := f.address()
		owned := (!f.Attr.IsLoose && !f.Setting.Chosen || change.Earlier[address] != "") && !d.isClaimed(change.Name(), address)
		if have := change.Observed[address]; owned && have != "" && f.sent() && !f.Attr.IsRequired && f.Setting.Change != converge.Fixed {
			change.Steps = append(change.Steps, converge.Step{Address: address, From: have})
		}
	}
	if len(change.Steps) == 0 {
		return nil
	}
	return d.Update(ctx, change)
}

// read is Read with the type's hook.
func (d Driver) read(ctx context.Context, last converge.Settings, occasion lifecycle.Occasion) (converge.Settings, error) {
	if d.Type.OnRead != nil {
		return d.Type.OnRead(ctx, d, last, occasion)
	}
	return d.Read(ctx, last, occasion)
}
