// Package ha has bpg's types for high availability.
package ha

import (
	"context"
	"strings"

	c "fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/plugin"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	o "fixpoint/internal/proxmox/object"
)

// Catalog returns the types by name.
func Catalog(session *cluster.Session) (map[string]*lifecycle.Resource, map[string]plugin.DataSource) {
	catalog := o.NewCatalog(session)
	catalog.Resource(resource, o.Both("haresource"))
	catalog.Resource(rule, o.Both("harule"))
	catalog.Resource(group, o.Both("hagroup"))
	catalog.Source(resource.Lookup("Reads a guest's HA settings."), o.Both("haresource"))
	catalog.Source(resourcesSource(), o.Both("haresources"))
	catalog.Source(group.Lookup("Reads an HA group of Proxmox VE 8."), o.Both("hagroup"))
	catalog.Source(&o.Source{
		Doc: "Lists the HA groups of Proxmox VE 8.", ID: "hagroups", List: group.ListAt("/cluster/ha/groups"),
		Columns: []o.Column{o.SetColumn("group_ids", group.Field("group"))},
	}, o.Both("hagroups"))
	return catalog.Resources, catalog.DataSources
}

const (
	// file stands for the three files of HA, which share one lock.
	file     = "ha"
	migrated = "migrated to rules"
)

var useRules = map[string]string{migrated: "Proxmox VE 9 has rules in place of groups: use proxmox_harule with type = \"node-affinity\", " +
	"and import the rules that the upgrade made. Then take the group out of each proxmox_haresource"}

func guestType() *o.Field {
	return o.String("type", "type", c.OneOf("vm", "ct"), "The kind of guest: vm or ct.")
}

var resource = &o.Type{
	Noun: "HA resource", Doc: "Puts a guest under the care of HA. Destroying it leaves the guest, and the rules that name it, as they are.",
	ID: "{sid}", Path: "/cluster/ha/resources/{sid}", Create: "POST /cluster/ha/resources",
	Gone: []string{"no such resource", "not HA managed"}, Advice: useRules, Digest: true, File: file, OnDelete: deleteSparingRules,
	Members: o.Members{
		o.String("resource_id", "sid", serviceID, "The guest, as vm:100 or ct:100.").Identity(),
		guestType().Chosen().Fixed(),
		o.String("state", "state", state, "The state that HA keeps the guest in.").Computed().Absent("started").Blanked(),
		o.String("comment", "comment", o.Line, "A comment."),
		o.String("group", "group", o.Name, "The HA group, on Proxmox VE 8."),
		o.Bool("failback", "failback", "Moves the guest back when a node with a higher priority returns, on Proxmox VE 9.").Absent("1"),
		o.Number("max_restart", "max_restart", o.Amount, "How often a failed start is tried again on the same node.").Absent("1"),
		o.Number("max_relocate", "max_relocate", o.Amount, "How often the guest is moved after it fails to start.").Absent("1"),
	},
	Check: func(desired *c.Desired) diag.List {
		stated := desired.Settings()
		if kind, _, named := strings.Cut(stated["sid"], ":"); named && stated["type"] != "" && stated["type"] != kind {
			return o.Invalid("type", "It contradicts resource_id, which names a "+kind+".")
		}
		return nil
	},
}

func resourcesSource() *o.Source {
	const factID = "@id"
	return &o.Source{
		Doc: "Lists the guests under the care of HA.", ID: "{" + factID + "}", Inputs: o.Members{guestType()},
		Read: func(_ context.Context, _ *api.Client, inputs c.Settings) (c.Settings, error) {
			return c.Settings{factID: strings.TrimSuffix("haresources:"+inputs["type"], ":")}, nil
		},
		List: func(ctx context.Context, client *api.Client, inputs c.Settings) ([]c.Settings, error) {
			path := "/cluster/ha/resources"
			if inputs["type"] != "" {
				path += "?type={type}"
			}
			return resource.ListAt(path)(ctx, client, inputs)
		},
		Columns: []o.Column{o.SetColumn("resource_ids", resource.Field("resource_id"))},
	}
}

var rule = &o.Type{
	Noun: "HA rule", Doc: "Ties guests to nodes, or keeps them together or apart. It needs Proxmox VE 9.",
	ID: "{rule}", Path: "/cluster/ha/rules/{rule}", Create: "POST /cluster/ha/rules",
	Gone: []string{"no such ha rule"}, Digest: true, File: file,
	Advice: map[string]string{"not implemented": "Rules need Proxmox VE 9. On 8, use proxmox_hagroup"},
	Members: o.Members{
		o.String("rule", "rule", o.Name, "The rule's name.").Identity(),
		o.String("type", "type", c.OneOf("node-affinity", "resource-affinity"), "Whether the rule is about nodes, or about other guests.").Required().Fixed().Resent(),
		o.Set("resources", "resources", typedServiceID, "The guests, each as vm:100 or ct:100. They must be HA resources.").Required().Resent(),
		priorities("The nodes of a node-affinity rule, each with its priority or null. The highest is preferred.").Resent(),
		o.Bool("strict", "strict", "Stops the guests rather than run them on another node.").Computed().Absent("0"),
		o.String("affinity", "affinity", c.OneOf("positive", "negative"), "Keeps the guests of a resource-affinity rule together (positive) or apart (negative).").Resent(),
		o.Bool("disable", "disable", "Switches the rule off.").Computed().Absent("0").Deleted(),
		o.String("comment", "comment", o.Line, "A comment."),
	},
	Check: checkRule,
}

func checkRule(desired *c.Desired) diag.List {
	switch stated := desired.Settings(); {
	case !desired.Gives("resources"):
		return o.Invalid("resources", "A rule needs at least one guest.")
	case stated["type"] == "node-affinity" && !desired.Gives("nodes"):
		return o.Invalid("nodes", "A node-affinity rule needs at least one node.")
	case stated["type"] != "resource-affinity":
	case !desired.Gives("affinity"):
		return o.Invalid("affinity", "A resource-affinity rule needs it.")
	case len(c.Words(stated["resources"])) == 1 && stated["disable"] != "1" && !desired.Wants["disable"].Unknown:
		return o.Invalid("resources", "A resource-affinity rule needs at least two guests.")
	case stated["nodes"] != "" || stated["strict"] == "1":
		return o.Invalid("", "nodes and strict belong to node-affinity rules.")
	}
	return nil
}

var group = &o.Type{
	Noun: "HA group", Doc: "A set of nodes for HA resources, on Proxmox VE 8. Release 9 turns groups into rules: see proxmox_harule.",
	ID: "{group}", Path: "/cluster/ha/groups/{group}", Create: "POST /cluster/ha/groups",
	// After the upgrade a group counts as gone, so that it can leave the configuration.
	Gone: []string{"no such ha group", migrated}, Advice: useRules, Digest: true, File: file,
	Members: o.Members{
		o.String("group", "group", o.Name, "The group's name.").Identity(),
		priorities("The nodes, each with its priority or null. The highest is preferred.").Required(),
		o.Bool("restricted", "restricted", "Stops the guests rather than run them on another node.").Computed().Absent("0"),
		o.Bool("no_failback", "nofailback", "Leaves a guest where it is when a node with a higher priority returns.").Computed().Absent("0"),
		o.String("comment", "comment", o.Line, "A comment."),
	},
}
