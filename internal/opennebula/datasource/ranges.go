package datasource

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/dialect"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/network"
	"fixpoint/internal/opennebula/object"
	"fixpoint/internal/plugin"
)

var networkID = column{Attribute: plugin.Attribute{Name: "virtual_network_id", Type: cty.Number, Doc: "The network.", Required: true}}

func rangeColumns() []column {
	columns := []column{
		{Attribute: plugin.Attribute{Name: "id", Type: cty.String, Doc: "The id of the range.", Required: true}, value: text("AR_ID")},
		output("ar_type", cty.String, "Which addresses it has.", text("TYPE")),
		output("size", cty.Number, "The number of addresses.", number("SIZE")),
		output("global_prefix", cty.String, "The prefix of its global IPv6 addresses.", text("GLOBAL_PREFIX")),
		output("ula_prefix", cty.String, "The prefix of its unique local IPv6 addresses.", text("ULA_PREFIX")),
		output("shared", cty.Bool, "Whether several NICs can have the same address.", func(found *api.Node) cty.Value {
			return cty.BoolVal(object.YesNo.Canonical(found.Get("SHARED")) == "YES")
		}),
		output("held_ips", cty.Set(cty.String), "The addresses that are on hold or leased.", func(found *api.Node) cty.Value {
			return dialect.Collection(cty.Set(cty.String), network.Leased(found))
		}),
		output("custom", cty.Map(cty.String), "Its further attributes, with keys in lower case.", func(found *api.Node) cty.Value {
			custom := map[string]string{}
			for _, field := range found.Children {
				if !slices.Contains(network.RangeKeys, field.Name) {
					custom[strings.ToLower(field.Name)] = field.Text
				}
			}
			return dialect.StringMap(custom)
		}),
	}
	for _, name := range []string{"ip4", "ip6", "ip6_global", "ip6_ula", "mac"} {
		key := strings.ToUpper(strings.TrimSuffix(name, "4"))
		columns = append(columns,
			output(name, cty.String, "The first "+name+" address.", text(key)), output(name+"_end", cty.String, "The last "+name+" address.", text(key+"_END")))
	}
	return columns
}

func readNetwork(ctx context.Context, cloud *object.Cloud, config cty.Value) (*api.Node, error) {
	return cloud.Info(ctx, object.Networks, api.Number(stringOf(config, networkID.Name)))
}

func addressRange() *source {
	s := newSource("address range", "An address range of a virtual network.", append(rangeColumns(), networkID))
	s.results = func(ctx context.Context, cloud *object.Cloud, config cty.Value) (map[string]cty.Value, error) {
		body, err := readNetwork(ctx, cloud, config)
		if err != nil {
			return nil, err
		}
		found := body.Child("AR_POOL").Find("AR", "AR_ID", object.ID.Canonical(stringOf(config, "id")))
		if found == nil {
			return nil, fmt.Errorf("network %s has no range with the id %q", body.Get("ID"), stringOf(config, "id"))
		}
		return values(found, rangeColumns()), nil
	}
	return s
}

func addressRanges() *source {
	list := table("address_ranges", "Its ranges.", rangeColumns(), func(body *api.Node) []*api.Node { return body.Child("AR_POOL").All("AR") })
	s := newSource("address ranges", "All address ranges of a virtual network.", []column{summaryID, networkID, list})
	s.results = func(ctx context.Context, cloud *object.Cloud, config cty.Value) (map[string]cty.Value, error) {
		body, err := readNetwork(ctx, cloud, config)
		return map[string]cty.Value{"id": cty.StringVal(body.Get("ID")), list.Name: list.value(body)}, err
	}
	return s
}
