package firewall

import (
	"context"
	"net/http"
	"slices"

	"github.com/zclconf/go-cty/cty"

	c "fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/object"
)

func groupResource(session *cluster.Session) *lifecycle.Resource {
	const clusterWide = "A security group belongs to the cluster."
	t := &object.Type{
		Noun: "Security group", Doc: "A list of firewall rules that other rules call by its name.",
		SDK: true, ID: "{name}", Check: checkGroupRules, Review: reviewRules,
		Members: object.Members{
			object.String("name", keyName, groupName, "The group's name, which the server keeps in lower case and changes in place.").Required(),
			commentField(), ruleMember(),
			object.Inert("node_name", cty.String, clusterWide), object.Inert("vm_id", cty.Number, clusterWide),
			object.Inert("container_id", cty.Number, clusterWide),
		},
	}
	return &lifecycle.Resource{Dialect: t.Dialect(), Verbatim: everything, Driver: namedListDriver{
		session: session, contents: groupRules{}, collection: "groups", nameParameter: "group",
		importID: func(s c.Settings) string { return s[keyName] },
	}}
}

type groupRules struct{}

func (groupRules) load(ctx context.Context, client *api.Client, path string, into c.Settings) error {
	rules, _, err := remoteRules{client, path}.read(ctx)
	putRules(into, rules)
	return err
}

func (groupRules) same(a, b c.Settings) bool {
	return slices.Equal(gists(rulesIn(a)), gists(rulesIn(b)))
}

func (groupRules) change(ctx context.Context, client *api.Client, path string, from, to c.Settings) error {
	return remoteRules{client, path}.change(ctx, rulesIn(from), rulesIn(to))
}

func (g groupRules) remove(ctx context.Context, client *api.Client, path string, from c.Settings) error {
	if err := g.change(ctx, client, path, from, nil); err != nil {
		return err
	}
	return client.Do(ctx, http.MethodDelete, path, nil, nil)
}
