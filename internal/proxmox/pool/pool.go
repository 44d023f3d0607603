// Package pool is the model and driver of resource pools.
package pool

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/preflight"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/guest"
	"fixpoint/internal/proxmox/needs"
	"fixpoint/internal/proxmox/noun"
	"fixpoint/internal/proxmox/object"
)

// FactMembers holds the pool's members; see Members.
const FactMembers model.Fact = "members"

// Type has the fields of a pool without attributes, since each incumbent names them in its own way.
var Type = &object.Type{
	Noun: "Pool", ID: "{poolid}", Path: "/pools?poolid={poolid}", Create: "POST /pools",
	Gone: []string{"does not exist"}, Unset: object.ByBlank, OnRead: Read,
	Provides: func(s model.Object) preflight.Thing { return needs.Pool(s.Get("poolid")).Thing },
	Adoption: lifecycle.Adoption{
		Subject: noun.Pools, Offers: []lifecycle.Offer{{Noun: noun.Pool, Attr: "pool_id"}},
		Refers: map[string][]lifecycle.Reference{"pool_id": {{Noun: noun.Pool, Pattern: `^(.+)/[^/]+$`}}},
	},
	Census: object.Census{Path: "/pools", Sight: cluster.Sight{Objects: "Pools", Privilege: "Pool.Audit", Path: "/pool"}},
	Members: dialect.Members{
		dialect.Field("poolid", guest.PoolID, "The pool's name. A nested pool is written parent/child.").With(object.Identity),
		dialect.Field("comment", model.Text.After(strings.TrimSpace), "A comment.").Samples("one, two = é", "three"),
	},
}

var Model = Type.Dialect().Model

// Resource returns the type under a dialect of Model. The server refuses to delete a pool that has members.
func Resource(session *cluster.Session, d *dialect.Dialect) *lifecycle.Resource {
	standard := Type.Resource(session)
	return &lifecycle.Resource{Dialect: d, Driver: standard.Driver, Foresight: standard.Foresight}
}

func ParseID(id string) (model.Settings, error) {
	name, err := guest.PoolID.Parse(strings.Trim(id, "/"))
	if err == nil && name == "" {
		err = errors.New("must be a pool's name")
	}
	return model.Settings{"poolid": name}, err
}

type Member struct {
	ID      string     `json:"id"`
	Type    string     `json:"type"`
	Node    string     `json:"node,omitempty"`
	Storage string     `json:"storage,omitempty"`
	VMID    api.Scalar `json:"vmid,omitempty"`
}

func Members(fact string) []Member {
	var members []Member
	_ = json.Unmarshal([]byte(fact), &members) // We wrote it, and an absent fact has none.
	return members
}

func Read(ctx context.Context, d object.Driver, last model.Object, _ lifecycle.Occasion) (model.Object, error) {
	var found [1]struct {
		Comment api.Scalar
		Members []Member
	}
	if err := d.Call(ctx, "GET /pools?poolid={poolid}", last.Settings, nil, &found); err != nil {
		return model.Object{}, d.AsGone(err)
	}
	slices.SortFunc(found[0].Members, func(a, b Member) int { return strings.Compare(a.ID, b.ID) })
	members, err := json.Marshal(found[0].Members)
	now := model.NewObject(model.Settings{"poolid": last.Get("poolid")})
	now.Facts[FactMembers] = string(members)
	now.Set("comment", string(found[0].Comment))
	return now, err
}
