// Package ha has bpg's types for high availability.
package ha

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/noun"
	o "fixpoint/internal/proxmox/object"
	"fixpoint/internal/wait"
)

func Register(catalog *o.Catalog) {
	catalog.Resource(resource, o.Both("haresource"))
	catalog.Resource(rule, o.Both("harule"))
	catalog.Resource(group, o.Both("hagroup"))
	catalog.Source(resource.Lookup("Reads a guest's HA settings."), o.Both("haresource"))
	catalog.Source(resourcesSource, o.Both("haresources"))
	catalog.Source(group.Lookup("Reads an HA group of Proxmox VE 8."), o.Both("hagroup"))
	catalog.Source(&o.Source{
		Doc: "Lists the HA groups of Proxmox VE 8.", ID: "hagroups", List: group.ListAt("/cluster/ha/groups"),
		Columns: []o.Column{o.SetColumn("group_ids", group.Field("group"))},
	}, o.Both("hagroups"))
}

const (
	// file stands for the three files of HA, which share one lock.
	file     = "ha"
	migrated = "migrated to rules"
)

var useRules = map[string]string{migrated: "Proxmox VE 9 has rules in place of groups: use proxmox_harule with type = \"node-affinity\", " +
	"and import the rules that the upgrade made. Then take the group out of each proxmox_haresource"}

func guestType() *dialect.Attr {
	return dialect.String("type", "type").Of(model.OneOf("vm", "ct"), "The kind of guest: vm or ct.")
}

// guestOf takes a service id with or without its type.
func guestOf(s model.Object) string { return s.Get("sid")[strings.Index(s.Get("sid"), ":")+1:] }

var resource = &o.Type{
	Noun: "HA resource", Doc: "Puts a guest under the care of HA. Destroying it leaves the guest, and the rules that name it, as they are.",
	ID: "{sid}", Path: "/cluster/ha/resources/{sid}", Create: "POST /cluster/ha/resources",
	Gone: []string{"no such resource", "not HA managed"}, Advice: useRules, Digest: true, File: file, OnDelete: deleteWithoutPurge, Settle: awaitManager,
	Guest: func(s model.Object) string {
		_, id, _ := strings.Cut(s.Get("sid"), ":")
		return id
	},
	Adoption: lifecycle.Adoption{
		Subject: noun.HA, Key: func(s model.Object) string { return noun.HAKey(guestOf(s)) }, Name: o.Unnamed, Prefix: "guest",
		Owner:  func(s model.Object) lifecycle.Handle { return lifecycle.Handle{Noun: noun.Guest, Name: guestOf(s)} },
		MadeUp: func(model.Address, model.Object) bool { return true }, Offers: []lifecycle.Offer{{Noun: noun.HAResource, Attr: "resource_id"}},
		Refers: map[string][]lifecycle.Reference{"resource_id": {{Noun: noun.Guest, Pattern: `(\d+)`}}, "group": lifecycle.Naming(noun.HAGroup)},
	},
	Members: dialect.Members{
		dialect.String("resource_id", "sid").Of(serviceID, "The guest, as vm:100 or ct:100.").With(o.Identity),
		guestType().ServerChosen().Computed().ForceNew(),
		dialect.String("state", "state").Of(state, "The state that HA keeps the guest in.").Computed().Absent("started").With(o.Blanked),
		dialect.String("comment", "comment").Of(o.Line, "A comment."),
		dialect.String("group", "group").Of(o.Name, "The HA group, on Proxmox VE 8."),
		dialect.Bool("failback", "failback").Of(model.Flag, "Moves the guest back when a node with a higher priority returns, on Proxmox VE 9.").Absent("1"),
		dialect.Number("max_restart", "max_restart").Of(o.Amount, "How often a failed start is tried again on the same node.").Absent("1"),
		dialect.Number("max_relocate", "max_relocate").Of(o.Amount, "How often the guest is moved after it fails to start.").Absent("1"),
	},
	Check: func(desired *converge.Desired) diag.List {
		stated := desired.Object()
		if kind, _, named := strings.Cut(stated.Get("sid"), ":"); named && stated.Get("type") != "" && stated.Get("type") != kind {
			return o.Invalid("type", "It contradicts resource_id, which names a "+kind+".")
		}
		return nil
	},
}

var resourcesSource = &o.Source{
	Doc: "Lists the guests under the care of HA.", ID: "{id}", Inputs: dialect.Members{guestType()},
	Read: func(_ context.Context, _ *api.Client, inputs model.Object) (model.Object, error) {
		return model.NewObject(model.Settings{"id": strings.TrimSuffix("haresources:"+inputs.Get("type"), ":")}), nil
	},
	List: func(ctx context.Context, client *api.Client, inputs model.Object) ([]model.Object, error) {
		path := "/cluster/ha/resources"
		if inputs.Get("type") != "" {
			path += "?type={type}"
		}
		return resource.ListAt(path)(ctx, client, inputs)
	},
	Columns: []o.Column{o.SetColumn("resource_ids", resource.Field("resource_id"))},
}

var rule = &o.Type{
	Noun: "HA rule", Doc: "Ties guests to nodes, or keeps them together or apart. It needs Proxmox VE 9.",
	ID: "{rule}", Path: "/cluster/ha/rules/{rule}", Create: "POST /cluster/ha/rules",
	Gone: []string{"no such ha rule"}, Digest: true, File: file,
	Advice:   map[string]string{"not implemented": "Rules need Proxmox VE 9. On 8, use proxmox_hagroup"},
	Adoption: lifecycle.Adoption{Subject: noun.HA, Refers: map[string][]lifecycle.Reference{"resources": lifecycle.Naming(noun.HAResource)}},
	Census:   o.Census{Since: 9},
	Members: dialect.Members{
		dialect.String("rule", "rule").Of(o.Name, "The rule's name.").With(o.Identity),
		dialect.String("type", "type").Of(model.OneOf("node-affinity", "resource-affinity"), "Whether the rule is about nodes, or about other guests.").Required().ForceNew().With(o.Resent),
		o.Set("resources", "resources", typedServiceID, "The guests, each as vm:100 or ct:100. They must be HA resources.").Required().With(o.Resent),
		priorities("The nodes of a node-affinity rule, each with its priority or null. The highest is preferred.").With(o.Resent),
		dialect.Bool("strict", "strict").Of(model.Flag, "Stops the guests rather than run them on another node.").Computed().Absent("0"),
		dialect.String("affinity", "affinity").Of(model.OneOf("positive", "negative"), "Keeps the guests of a resource-affinity rule together (positive) or apart (negative).").With(o.Resent),
		dialect.Bool("disable", "disable").Of(model.Flag, "Switches the rule off.").Computed().Absent("0").With(o.Deleted),
		dialect.String("comment", "comment").Of(o.Line, "A comment."),
	},
	Check: checkRule,
}

func checkRule(desired *converge.Desired) diag.List {
	switch stated := desired.Object(); {
	case !desired.Gives("resources"):
		return o.Invalid("resources", "A rule needs at least one guest.")
	case stated.Get("type") == "node-affinity" && !desired.Gives("nodes"):
		return o.Invalid("nodes", "A node-affinity rule needs at least one node.")
	case stated.Get("type") != "resource-affinity":
	case !desired.Gives("affinity"):
		return o.Invalid("affinity", "A resource-affinity rule needs it.")
	case len(model.Words(stated.Get("resources"))) == 1 && stated.Get("disable") != "1" && !desired.Wants["disable"].Unknown:
		return o.Invalid("resources", "A resource-affinity rule needs at least two guests.")
	case stated.Get("nodes") != "" || stated.Get("strict") == "1":
		return o.Invalid("", "nodes and strict belong to node-affinity rules.")
	}
	return nil
}

var group = &o.Type{
	Noun: "HA group", Doc: "A set of nodes for HA resources, on Proxmox VE 8. Release 9 turns groups into rules: see proxmox_harule.",
	ID: "{group}", Path: "/cluster/ha/groups/{group}", Create: "POST /cluster/ha/groups",
	// After the upgrade a group counts as gone, so that it can leave the configuration.
	Gone: []string{"no such ha group", migrated}, Advice: useRules, Digest: true, File: file,
	Adoption: lifecycle.Adoption{Subject: noun.HA, Offers: []lifecycle.Offer{{Noun: noun.HAGroup, Attr: "group"}}},
	Members: dialect.Members{
		dialect.String("group", "group").Of(o.Name, "The group's name.").With(o.Identity),
		priorities("The nodes, each with its priority or null. The highest is preferred.").Required(),
		dialect.Bool("restricted", "restricted").Of(model.Flag, "Stops the guests rather than run them on another node.").Computed().Absent("0"),
		dialect.Bool("no_failback", "nofailback").Of(model.Flag, "Leaves a guest where it is when a node with a higher priority returns.").Computed().Absent("0"),
		dialect.String("comment", "comment").Of(o.Line, "A comment."),
	},
}

// managerTime covers two rounds of the manager and one of a node. A cluster's first resource takes longer, and goes without.
const managerTime = 40 * time.Second

// awaitManager waits until HA has taken a new resource up. Until then it drops a migration or a stop without a word.
func awaitManager(ctx context.Context, client *api.Client, change *lifecycle.Change) {
	if change.After("state") == "ignored" {
		return
	}
	type service struct {
		SID   string
		State string `json:"crm_state"`
	}
	ctx, cancel := wait.Within(ctx, managerTime)
	defer cancel()
	_, id, _ := strings.Cut(change.Next.Get("sid"), ":")
	_ = wait.Poll(ctx, func() (bool, error) { // The resource exists, whatever comes of it.
		var all []service
		err := client.Get(ctx, "/cluster/ha/status/current", nil, &all)
		return slices.ContainsFunc(all, func(s service) bool {
			return strings.HasSuffix(s.SID, ":"+cmp.Or(id, change.Next.Get("sid"))) && s.State != "" && !strings.HasPrefix(s.State, "request_")
		}), err
	})
}

func deleteWithoutPurge(ctx context.Context, d o.Driver, change *lifecycle.Change) error {
	return d.AsGone(cluster.RemoveFromHA(ctx, d.Client, change.Observed.Get("sid")))
}
