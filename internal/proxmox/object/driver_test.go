package object_test

import (
	"context"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/plugin"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/objecttest"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

// declared returns a resource of a type that no catalog has.
func declared(t *testing.T, c *pvetest.Cluster, declaration *object.Type) *plantest.Instance {
	client, err := api.New(api.Config{Endpoint: c.Login().Endpoint, Insecure: true, Token: c.Login().APIToken})
	if err != nil {
		t.Fatal(err)
	}
	session := &cluster.Session{}
	return plantest.Workspace{Provider: &plugin.Provider{
		Config:    &plugin.Schema{},
		Configure: func(context.Context, cty.Value) diag.List { session.Open(client, cluster.Options{}); return nil },
		Resources: map[string]plugin.Resource{"sample": declaration.Resource(session)},
	}}.New(t, "sample")
}

func TestAWriteBetweenReadAndUpdate(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	var meanwhile func()
	storage := declared(t, c, &object.Type{
		Noun: "Storage", ID: "{storage}", Path: "/storage/{storage}", Digest: true,
		Members: dialect.Members{
			dialect.String("name", "storage").Of(model.Text, "").With(object.Identity),
			dialect.Number("move", "bwlimit.move").Of(object.Amount, ""),
			object.Set("nodes", "nodes", object.Node, "").IfOmitted(model.WhateverIsThere),
		},
		OnUpdate: func(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
			meanwhile()
			return d.Update(ctx, change)
		},
	})
	const name = "name = \"shared\"\n"

	meanwhile = func() { c.Do("PUT /storage/local", "nodes", "px01") }
	storage.Apply(name + "move = 1")

	// The update would overwrite an option that no field declares, or go ahead on a premise that no longer holds.
	for _, write := range [][]string{{"nodes", "px02"}, {"bwlimit", "move=1,clone=9"}} {
		meanwhile = func() { c.Do("PUT /storage/shared", write...) }
		if outcome := storage.TryApply(name+"move = 2", nil); !outcome.Says("make a new plan") {
			t.Errorf("after a write to %s: %s", write[0], outcome)
		}
		objecttest.Has(t, c, "/storage/shared", map[string]string{write[0]: write[1]})
	}
}

func TestANameStaysOneSegment(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	group := declared(t, c, &object.Type{
		Noun: "Group", ID: "{groupid}", Path: "/access/groups/{groupid}",
		// The plan refuses an empty name that is required, so only an optional one reaches the driver.
		Members: dialect.Members{dialect.String("name", "groupid").Of(model.Text, "").With(object.Identity, func(a *dialect.Attr) { a.IsRequired = false })},
	})
	if outcome := group.TryApply(`name = ""`, nil); !outcome.Says("its groupid is empty") {
		t.Errorf("an empty name: %s", outcome)
	}
	if outcome := group.TryApply(`name = "a?b"`, nil); !outcome.Says("/access/groups/a%3Fb") {
		t.Errorf("a name with a question mark: %s", outcome)
	}
}
