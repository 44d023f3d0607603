package datasource

import (
	"context"
	"crypto/sha512"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/diag"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
	"fixpoint/internal/opennebula/vm"
	"fixpoint/internal/plugin"
)

var capacity, hasCapacity = capacityColumns()

func capacityColumns() (amounts, presence []column) {
	for _, key := range []string{"CPU", "VCPU", "MEMORY"} {
		amount := filter(strings.ToLower(key), cty.Number, "Its "+key+", or 0 if it has none.", number("TEMPLATE", key))
		amount.Computed = true
		amount.matches = func(body *api.Node, want cty.Value) bool {
			wanted, _ := want.AsBigFloat().Float32()
			return wanted == 0 || object.Rounded(0, "%.6g").Same(fmt.Sprint(wanted), body.Get("TEMPLATE", key), model.Object{})
		}
		present := argument("has_"+amount.Name, cty.Bool, "Take only templates that set "+key+".")
		present.matches = func(body *api.Node, want cty.Value) bool { return want.False() || body.Get("TEMPLATE", key) != "" }
		amounts, presence = append(amounts, amount), append(presence, present)
	}
	return amounts, presence
}

func devices() []column {
	vectors := func(name string) func(*api.Node) []*api.Node {
		return func(body *api.Node) []*api.Node { return body.Child("TEMPLATE").All(name) }
	}
	columns := []column{table("vmgroup", "Its VM group.", []column{
		output("vmgroup_id", cty.Number, "", number("VMGROUP_ID")), output("role", cty.String, "", text("ROLE")),
	}, vectors("VMGROUP"))}
	for _, element := range []string{"DISK", "NIC", "NIC_ALIAS"} {
		var options []column
		for _, a := range vm.DeviceTypes()[element] {
			options = append(options, output(a.Name, a.Type, "", func(device *api.Node) cty.Value {
				return a.Codec().Spell([]string{device.Get(a.Address().Option())})
			}))
		}
		columns = append(columns, table(strings.ToLower(element), "Its "+element+" vectors.", options, vectors(element)))
	}
	return columns
}

func templates() *source {
	registered := output("register_date", cty.Number, "When it was made.", number("REGTIME"))
	// The incumbent sorts templates the other way round than it says, and configurations take element 0.
	return several(object.Templates, "templates", "ASC", hasCapacity, registered)
}

// several lists the objects that fit. descending is the order that puts the highest value first.
func several(pool object.Pool, listName, descending string, moreFilters []column, moreKeys ...column) *source {
	keys := slices.Concat([]column{id, name}, capacity, moreKeys)
	var keyNames []string
	for _, key := range keys {
		keyNames = append(keyNames, key.Name)
	}
	choices := map[string]model.Kind{"sort_on": model.OneOf(keyNames...), "order": model.OneOf("ASC", "DESC")}
	list := table(listName, "Those that fit.", slices.Concat(keys, []column{tags}, devices()), (*api.Node).Elements)
	filters := append([]column{tags}, slices.Concat(capacity, moreFilters)...)
	s := newSource(pool.Noun+"s", "The "+pool.Noun+"s that fit all the arguments. It is an error if none does.", append(slices.Clone(filters), list, summaryID,
		argument("name_regex", cty.String, "A regular expression that the name must match."),
		argument("sort_on", cty.String, "The attribute to sort by: "+choices["sort_on"].Takes+"."),
		argument("order", cty.String, "ASC or DESC. "+descending+" puts the highest value first."),
	))
	s.check = func(config cty.Value) (problems diag.List) {
		for attribute, kind := range choices {
			if _, err := kind.Parse(stringOf(config, attribute)); err != nil && given(config.GetAttr(attribute)) {
				problems.Fail(cty.GetAttrPath(attribute), "Invalid value for "+attribute, fmt.Sprintf("It %s.", err))
			}
		}
		if _, err := regexp.Compile(stringOf(config, "name_regex")); err != nil {
			problems.Fail(cty.GetAttrPath("name_regex"), "Invalid value for name_regex", err.Error())
		}
		return problems
	}
	s.results = func(ctx context.Context, cloud *object.Cloud, config cty.Value) (map[string]cty.Value, error) {
		pattern, sortOn, order := stringOf(config, "name_regex"), stringOf(config, "sort_on"), stringOf(config, "order")
		expression, err := regexp.Compile(pattern)
		if err != nil {
			return nil, err
		}
		all, err := cloud.List(ctx, pool)
		if err != nil {
			return nil, err
		}
		found := slices.DeleteFunc(selected(all, filters, config), func(body *api.Node) bool { return !expression.MatchString(body.Get("NAME")) })
		if len(found) == 0 {
			return nil, noneFits(pool)
		}
		for i := range found {
			if found[i], err = cloud.WithIDs(ctx, found[i]); err != nil {
				return nil, err
			}
		}
		if key := slices.Index(keyNames, choices["sort_on"].Canonical(sortOn)); key >= 0 {
			slices.SortStableFunc(found, func(a, b *api.Node) int {
				if choices["order"].Canonical(order) == descending {
					a, b = b, a
				}
				return compare(keys[key].value(a), keys[key].value(b))
			})
		}
		id := fmt.Sprintf("%x", sha512.Sum512([]byte(order+sortOn+pattern)))
		return map[string]cty.Value{"id": cty.StringVal(id), listName: list.value(api.Template(found...))}, nil
	}
	return s
}

var summaryID = column{Attribute: plugin.Attribute{Name: "id", Type: cty.String, Doc: "The id of the result.", Optional: true, Computed: true}}

func stringOf(config cty.Value, attribute string) string {
	return plugin.Text(config.GetAttr(attribute))
}

func compare(a, b cty.Value) int {
	if a.Type() == cty.String {
		return strings.Compare(a.AsString(), b.AsString())
	}
	return a.AsBigFloat().Cmp(b.AsBigFloat())
}
