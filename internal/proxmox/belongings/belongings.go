// Package belongings carries what the server deletes with a guest over to the guest that replaces it. The CLI sees no
// change in the resources that manage those things, so nothing else would make them again.
package belongings

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/wait"
)

// entry is an object as the server lists it, which is nearly how it takes it.
type entry map[string]api.Scalar

// params returns the entry without the digest and some other keys.
func (e entry) params(except ...string) url.Values {
	params := url.Values{}
	for key, value := range e {
		if value != "" && key != "digest" && key != "errors" && !slices.Contains(except, key) {
			params.Set(key, string(value))
		}
	}
	return params
}

// Belongings are those of one guest, as far as the login may see them.
type Belongings struct {
	session *cluster.Session
	client  *api.Client
	id      string
	// Pool is the one that the guest is in.
	Pool string

	firewall, lent                    firewall
	permissions, replication, backups []entry
	ha                                entry
	// successorJoinsHA is set if the successor's own configuration makes the HA resource.
	successorJoinsHA bool
}

// Read returns the belongings of a guest, whose HA service is such as vm:100, or empty.
func Read(ctx context.Context, session *cluster.Session, guest cluster.Place, service string) (*Belongings, error) {
	b := &Belongings{session: session, client: session.Client(), id: string(guest.ID), Pool: guest.Pool, lent: takeSetAside(session, string(guest.ID))}
	err := errors.Join(b.firewall.read(ctx, b.client, guest),
		b.get(ctx, "/access/acl", &b.permissions), b.get(ctx, "/cluster/replication", &b.replication), b.get(ctx, "/cluster/backup", &b.backups))
	if service != "" {
		err = errors.Join(err, b.get(ctx, api.Path("cluster", "ha", "resources", service), &b.ha))
	}
	b.permissions = slices.DeleteFunc(b.permissions, func(e entry) bool { return string(e["path"]) != "/vms/"+b.id })
	b.replication = slices.DeleteFunc(b.replication, func(e entry) bool { return string(e["guest"]) != b.id })
	b.backups = slices.DeleteFunc(b.backups, func(e entry) bool { return b.listIn(e) == "" })
	return b, err
}

func (b *Belongings) get(ctx context.Context, path string, result any) error {
	if err := b.client.Get(ctx, path, nil, result); !errors.Is(err, api.ErrForbidden) {
		return err
	}
	return nil
}

// listIn returns the key of a backup job that names the guest, or "".
func (b *Belongings) listIn(job entry) string {
	for _, key := range []string{"vmid", "exclude"} {
		if slices.Contains(model.Words(string(job[key])), b.id) {
			return key
		}
	}
	return ""
}

// Check refuses belongings without which no successor should start, and that none could be given.
func (b *Belongings) Check(ctx context.Context) error { return b.firewall.check(ctx, b.client, b.id) }

// Names lists what there is, for a message.
func (b *Belongings) Names() (names []string) {
	for _, part := range []struct {
		name  string
		there bool
	}{
		{"firewall", !b.firewall.isEmpty()}, {"permissions", len(b.permissions) > 0}, {"pool", b.Pool != ""},
		{"backup jobs", len(b.backups) > 0}, {"HA resource", b.ha != nil}, {"replication", len(b.replication) > 0},
	} {
		if part.there {
			names = append(names, part.name)
		}
	}
	return names
}

// removalTime covers a replication that is under way, and the minute until the next.
const removalTime = 10 * time.Minute

// Release takes the guest out of HA and replication, so that it can be destroyed without a purge. That would also
// take it out of its backup jobs and HA rules, and delete those in which it is the last.
func (b *Belongings) Release(ctx context.Context) error {
	ctx, cancel := wait.Within(ctx, removalTime)
	defer cancel()
	for _, job := range b.replication {
		// The copies have to go too. The successor's volumes have the same names, and could never be sent over them.
		path := api.Path("cluster", "replication", string(job["id"]))
		err := b.client.Do(ctx, http.MethodDelete, path, nil, nil)
		if err == nil {
			err = wait.Poll(ctx, func() (bool, error) {
				var left []entry
				err := b.client.Get(ctx, "/cluster/replication", nil, &left)
				return !slices.ContainsFunc(left, func(e entry) bool { return e["id"] == job["id"] }), err
			})
		}
		if err != nil {
			return fmt.Errorf("removing replication job %s: %w", job["id"], err)
		}
	}
	if b.ha == nil {
		return nil
	}
	return cluster.RemoveFromHA(ctx, b.client, string(b.ha["sid"]))
}

// LeaveHA is for a successor whose own configuration says whether it joins HA, and in which state and group.
func (b *Belongings) LeaveHA(joins bool) {
	if b.successorJoinsHA = joins; !joins {
		b.ha = nil
	}
}

// ForgetServices is for a guest that has been purged.
func (b *Belongings) ForgetServices() { b.ha, b.replication, b.backups = nil, nil, nil }

// HasHA reports whether the guest's HA resource could be read.
func (b *Belongings) HasHA() bool { return b.ha != nil }
