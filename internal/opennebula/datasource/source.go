// Package datasource has the read-only types.
package datasource

import (
	"context"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
	"fixpoint/internal/plugin"
)

func All(cloud *object.Cloud) map[string]plugin.DataSource {
	sources := map[string]plugin.DataSource{}
	for name, s := range map[string]*source{
		"cluster": single(object.Clusters, tags), "datastore": single(object.Datastores, tags), "host": single(object.Hosts, tags),
		"image": single(object.Images, tags), "security_group": single(object.SecurityGroups, tags),
		"marketplace":         single(object.Marketplaces, tags),
		"virtual_data_center": single(object.VDCs, tags), "virtual_machine_group": single(object.VMGroups, tags),
		"group": single(object.Groups, tags, admins), "user": single(object.Users, tags, primaryGroup, secondaryGroups),
		"virtual_network": single(object.Networks, tags, mtu), "zone": single(object.Zones, endpoint),
		"template":  single(object.Templates, slices.Concat([]column{tags}, capacity, hasCapacity, devices())...),
		"templates": templates(), "virtual_machines": several(object.VMs, "virtual_machines", "DESC", nil),
		"virtual_network_address_range": addressRange(), "virtual_network_address_ranges": addressRanges(),
	} {
		sources["opennebula_"+name] = s.in(cloud)
	}
	return sources
}

type column struct {
	plugin.Attribute
	// value reads it from an object. It is nil for an attribute that only filters.
	value func(body *api.Node) cty.Value
	// matches tests an object against a configured value. It is nil for an attribute that does not filter.
	matches func(body *api.Node, want cty.Value) bool
}

func output(name string, t cty.Type, doc string, value func(*api.Node) cty.Value) column {
	return column{Attribute: plugin.Attribute{Name: name, Type: t, Doc: doc, Computed: true}, value: value}
}

func argument(name string, t cty.Type, doc string) column {
	return column{Attribute: plugin.Attribute{Name: name, Type: t, Doc: doc, Optional: true}}
}

// filter is an argument that an object must equal, and that shows the value of the one found.
func filter(name string, t cty.Type, doc string, value func(*api.Node) cty.Value) column {
	c := argument(name, t, doc)
	c.value, c.matches = value, func(body *api.Node, want cty.Value) bool {
		return value(body).RawEquals(want) || t == cty.String && api.Clean(value(body).AsString()) == api.Clean(want.AsString())
	}
	return c
}

type source struct {
	what    string
	schema  *plugin.Schema
	check   func(config cty.Value) diag.List
	results func(ctx context.Context, cloud *object.Cloud, config cty.Value) (map[string]cty.Value, error)
}

func newSource(what, doc string, columns []column) *source {
	s := &source{what: what, schema: &plugin.Schema{Doc: doc}}
	for _, c := range columns {
		s.schema.Attributes = append(s.schema.Attributes, c.Attribute)
	}
	return s
}

func (s *source) in(cloud *object.Cloud) plugin.Query {
	return plugin.Query{Declared: s.schema, Check: s.check, Find: func(ctx context.Context, config cty.Value) (results map[string]cty.Value, _ diag.List) {
		err := cloud.Ready(ctx)
		if err == nil {
			results, err = s.results(ctx, cloud, config)
		}
		if err != nil {
			return nil, diag.Error("Cannot find the "+s.what, err)
		}
		return results, nil
	}}
}

// given reports whether a configuration has a value. As in the incumbent, "" and -1 are none.
func given(value cty.Value) bool {
	return value.IsWhollyKnown() && !value.IsNull() && !value.RawEquals(cty.StringVal("")) && !value.RawEquals(cty.NumberIntVal(-1))
}

func selected(all []*api.Node, columns []column, config cty.Value) []*api.Node {
	return slices.DeleteFunc(slices.Clone(all), func(body *api.Node) bool {
		return slices.ContainsFunc(columns, func(c column) bool {
			return c.matches != nil && given(config.GetAttr(c.Name)) && !c.matches(body, config.GetAttr(c.Name))
		})
	})
}

func values(body *api.Node, columns []column) map[string]cty.Value {
	members := map[string]cty.Value{}
	for _, c := range columns {
		if c.value != nil {
			members[c.Name] = c.value(body)
		}
	}
	return members
}

// table is an output that lists elements of an object.
func table(name, doc string, columns []column, rows func(*api.Node) []*api.Node) column {
	types := map[string]cty.Type{}
	for _, c := range columns {
		types[c.Name] = c.Type
	}
	return output(name, cty.List(cty.Object(types)), doc, func(body *api.Node) cty.Value {
		var elements []cty.Value
		for _, row := range rows(body) {
			elements = append(elements, cty.ObjectVal(values(row, columns)))
		}
		return dialect.Collect(cty.List(cty.Object(types)), elements)
	})
}
