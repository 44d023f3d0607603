// Package pool is the model and driver of resource pools.
package pool

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/guest"
	"fixpoint/internal/proxmox/object"
)

// FactMembers holds the pool's members; see Members.
const FactMembers = "@members"

// Model declares a pool.
var Model = &converge.Model{
	Describe: func(s converge.Settings) string { return "Pool " + s["poolid"] },
	Fields: map[string]*converge.Field{
		"poolid": {Kind: guest.PoolID, Change: converge.Fixed, Doc: "The pool's name. A nested pool is written parent/child."},
		"comment": {Doc: "A comment.", Kind: converge.Kind{
			Parse:   func(text string) (string, error) { return strings.TrimSpace(text), nil },
			Samples: []string{"one, two = é", "three"},
		}},
	},
}

// ParseID takes a pool's name.
func ParseID(id string) (converge.Settings, error) {
	name, err := guest.PoolID.Parse(strings.Trim(id, "/"))
	if err == nil && name == "" {
		err = errors.New("must be a pool's name")
	}
	return converge.Settings{"poolid": name}, err
}

// Member is a guest or a storage in a pool.
type Member struct {
	ID      string     `json:"id"`
	Type    string     `json:"type"`
	Node    string     `json:"node,omitempty"`
	Storage string     `json:"storage,omitempty"`
	VMID    api.Scalar `json:"vmid,omitempty"`
}

// Members decodes FactMembers.
func Members(fact string) []Member {
	var members []Member
	_ = json.Unmarshal([]byte(fact), &members) // We wrote it, and an absent fact has none.
	return members
}

// Driver implements lifecycle.Driver.
type Driver struct{ Session *cluster.Session }

func (d Driver) call(ctx context.Context, method, name string, params url.Values, result any) error {
	client, err := d.Session.Client()
	if err != nil {
		return err
	}
	params.Set("poolid", name)
	return client.Do(ctx, method, "/pools", params, result)
}

// Read implements lifecycle.Driver.
func (d Driver) Read(ctx context.Context, last converge.Settings, _ lifecycle.Occasion) (converge.Settings, error) {
	var found [1]struct {
		Comment api.Scalar
		Members []Member
	}
	err := d.call(ctx, http.MethodGet, last["poolid"], url.Values{}, &found)
	if api.Says(err, "does not exist") {
		return nil, lifecycle.ErrGone
	} else if err != nil {
		return nil, err
	}
	slices.SortFunc(found[0].Members, func(a, b Member) int { return strings.Compare(a.ID, b.ID) })
	members, err := json.Marshal(found[0].Members)
	now := converge.Settings{"poolid": last["poolid"], FactMembers: string(members)}
	now.Set("comment", string(found[0].Comment))
	return now, err
}

// Create implements lifecycle.Driver.
func (d Driver) Create(ctx context.Context, change *lifecycle.Change) error {
	name := change.Intent["poolid"]
	identity := converge.Settings{"poolid": name}
	return object.Creation{
		Identity: identity, Exists: object.ErrExists(name), Sent: change.Steps,
		Read: func(ctx context.Context) (converge.Settings, error) {
			return d.Read(ctx, identity, lifecycle.BeforeWrite)
		},
		Call: func(ctx context.Context) error {
			return d.call(ctx, http.MethodPost, name, url.Values{"comment": {change.After("comment")}}, nil)
		},
	}.Run(ctx, change)
}

// Update implements lifecycle.Driver.
func (d Driver) Update(ctx context.Context, change *lifecycle.Change) error {
	return d.call(ctx, http.MethodPut, change.Observed["poolid"], url.Values{"comment": {change.After("comment")}}, nil)
}

// Delete implements lifecycle.Driver. The server refuses while the pool has members.
func (d Driver) Delete(ctx context.Context, change *lifecycle.Change) error {
	return d.call(ctx, http.MethodDelete, change.Observed["poolid"], url.Values{}, nil)
}
