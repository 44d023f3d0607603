// Package inventory has bpg's data sources that say what a cluster has: guests, nodes, storages and files.
package inventory

import (
	"context"
	"maps"

	"github.com/zclconf/go-cty/cty"

	c "fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/plugin"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/object"
)

// Catalog returns the data sources by name.
func Catalog(session *cluster.Session) (map[string]*lifecycle.Resource, map[string]plugin.DataSource) {
	catalog := object.NewCatalog(session)
	catalog.Source(versionSource(), object.Both("version"))
	catalog.Source(nodeSource(), object.Long("node"))
	catalog.Source(nodesSource(), object.Long("nodes"))
	catalog.Source(fileSource(), object.Both("file"))
	catalog.Source(filesSource(), object.Short("files"))

	add := func(declare func() *query, names object.Names, deprecated bool) {
		for i, name := range names {
			q := declare()
			q.session, q.schema.Deprecated = session, deprecated || i > 0
			catalog.DataSources[name] = q
		}
	}
	add(vms.one, object.Long("vm"), true)
	add(vms.all, object.Long("vms"), false)
	add(containers.one, object.Long("container"), false)
	add(containers.all, object.Long("containers"), false)
	add(vmDetails, append(object.Short("vm"), object.Long("vm2")...), false)
	add(datastores, object.Both("datastores"), false)
	return catalog.Resources, catalog.DataSources
}

// query is a data source that object.Source cannot declare, because it warns or has outputs that look like inputs.
type query struct {
	session *cluster.Session
	schema  *plugin.Schema
	// check finds fault with the values that are known. It may be nil.
	check func(config cty.Value) diag.List
	read  func(ctx context.Context, r *reading) (outputs values, err error)
}

type values = map[string]cty.Value

// reading is one read of a query.
type reading struct {
	*cluster.Session
	client   *api.Client
	config   cty.Value
	warnings diag.List
}

func (q *query) Schema() *plugin.Schema { return q.schema }

func (q *query) Validate(config cty.Value) diag.List {
	if q.check == nil {
		return nil
	}
	return q.check(config)
}

func (q *query) Read(ctx context.Context, config cty.Value) (cty.Value, diag.List) {
	client, err := q.session.Client()
	r := &reading{Session: q.session, client: client, config: config}
	var outputs values
	if err == nil {
		outputs, err = q.read(ctx, r)
	}
	if err != nil {
		return cty.NullVal(config.Type()), diag.Error("Cannot read the data source", err)
	}
	members := config.AsValueMap()
	maps.Copy(members, outputs)
	return cty.ObjectVal(members), r.warnings
}

func given(value cty.Value) bool { return value.IsKnown() && !value.IsNull() }

// text returns a string or a number without its outer blanks, and "" for a value that is null or unknown.
func text(value cty.Value) string {
	switch {
	case !given(value):
		return ""
	case value.Type() == cty.Number:
		return value.AsBigFloat().Text('f', -1)
	}
	return c.Trimmed.Canonical(value.AsString())
}

func elements(collection cty.Value) []cty.Value {
	if !given(collection) {
		return nil
	}
	return collection.AsValueSlice()
}

// words returns the words in a list or a set of strings.
func words(collection cty.Value) []string {
	var all []string
	for _, element := range elements(collection) {
		all = append(all, c.Words(text(element))...)
	}
	return all
}

func listOf(element cty.Type, items []cty.Value) cty.Value {
	if len(items) == 0 {
		return cty.ListValEmpty(element)
	}
	return cty.ListVal(items)
}

func setOf(items []string) cty.Value {
	if len(items) == 0 {
		return cty.SetValEmpty(cty.String)
	}
	return cty.SetVal(c.StringList(items).AsValueSlice())
}

func required(name string, t cty.Type, doc string) plugin.Attribute {
	return plugin.Attribute{Name: name, Type: t, Doc: doc, Required: true}
}

func optional(name string, t cty.Type, doc string) plugin.Attribute {
	return plugin.Attribute{Name: name, Type: t, Doc: doc, Optional: true}
}

func computed(name string, t cty.Type, doc string) plugin.Attribute {
	return plugin.Attribute{Name: name, Type: t, Doc: doc, Computed: true}
}

// nested gives an attribute its members.
func nested(attribute plugin.Attribute, nesting plugin.Nesting, members ...plugin.Attribute) plugin.Attribute {
	attribute.Nesting, attribute.Nested = nesting, &plugin.Schema{Attributes: members}
	return attribute
}
