package telmate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/diag"
	d "fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/plugin"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
)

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

func checkHAGroup(config cty.Value) diag.List {
	source := newChecker(config)
	if name := source.body["group_name"]; name.IsKnown() && text(name) == "" {
		source.refuse("group_name", "must not be empty")
	}
	return *source.problems
}

func (h haGroup) find(ctx context.Context, config cty.Value) (map[string]cty.Value, diag.List) {
	name := strings.TrimSpace(config.GetAttr("group_name").AsString())
	var group struct{ Comment, Nodes, NoFailback, Restricted, Type api.Scalar }
	err := h.session.Client().Get(ctx, api.Path("cluster", "ha", "groups", name), nil, &group)
	if errors.Is(err, api.ErrNoHAGroups) {
		err = fmt.Errorf("this cluster has HA rules in place of groups, as Proxmox VE 9 does: %w", err)
	}
	if err != nil {
		return nil, diag.Error("Cannot read HA group "+name, err)
	}
	return map[string]cty.Value{
		"id": cty.StringVal(name), "type": cty.StringVal(string(group.Type)),
		"comment": cty.StringVal(string(group.Comment)), "nodes": d.StringList(slices.Sorted(slices.Values(model.Words(string(group.Nodes))))),
		"nofailback": cty.BoolVal(group.NoFailback.True()), "restricted": cty.BoolVal(group.Restricted.True()),
	}, nil
}
