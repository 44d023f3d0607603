package telmate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	c "fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/plugin"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
)

// haGroup is the data source for one HA group.
type haGroup struct{ session *cluster.Session }

var haGroupSchema = &plugin.Schema{Doc: "An HA group. Proxmox VE 9 has rules in their place.", Attributes: []plugin.Attribute{
	{Name: "id", Type: cty.String, Optional: true, Computed: true, Doc: "The group's name."},
	{Name: "group_name", Type: cty.String, Required: true, Doc: "The group's name."},
	{Name: "comment", Type: cty.String, Computed: true, Doc: "Its comment."},
	{Name: "nodes", Type: cty.List(cty.String), Computed: true, Doc: "Its nodes, sorted, each as NAME or NAME:PRIORITY."},
	{Name: "nofailback", Type: cty.Bool, Computed: true, Doc: "Whether guests stay where they are when a better node comes back."},
	{Name: "restricted", Type: cty.Bool, Computed: true, Doc: "Whether its guests run only on its nodes."},
	{Name: "type", Type: cty.String, Computed: true, Doc: "Always group."},
}}

func (haGroup) Schema() *plugin.Schema { return haGroupSchema }

func (haGroup) Validate(config cty.Value) diag.List {
	source := newChecker(config)
	if name := source.body["group_name"]; name.IsKnown() && text(name) == "" {
		source.refuse("group_name", "must not be empty")
	}
	return *source.problems
}

func (h haGroup) Read(ctx context.Context, config cty.Value) (cty.Value, diag.List) {
	name := strings.TrimSpace(config.GetAttr("group_name").AsString())
	var group struct{ Comment, Nodes, NoFailback, Restricted, Type api.Scalar }
	client, err := h.session.Client()
	if err == nil {
		err = client.Get(ctx, api.Path("cluster", "ha", "groups", name), nil, &group)
	}
	if api.Says(err, "migrated to rules") {
		err = fmt.Errorf("this cluster has HA rules in place of groups, as Proxmox VE 9 does: %w", err)
	}
	if err != nil {
		return cty.NullVal(config.Type()), diag.Error("Cannot read HA group "+name, err)
	}
	return cty.ObjectVal(map[string]cty.Value{
		"id": cty.StringVal(name), "group_name": config.GetAttr("group_name"), "type": cty.StringVal(string(group.Type)),
		"comment": cty.StringVal(string(group.Comment)), "nodes": c.StringList(slices.Sorted(slices.Values(c.Words(string(group.Nodes))))),
		"nofailback": cty.BoolVal(group.NoFailback.True()), "restricted": cty.BoolVal(group.Restricted.True()),
	}), nil
}
