package flow

import (
	"encoding/json"
	"strconv"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
)

// The facts behind a service's outputs. The last two are JSON.
const (
	stateFact    model.Fact = "state"
	networksFact model.Fact = "networks"
	rolesFact    model.Fact = "roles"
)

var roleType = cty.Object(map[string]cty.Type{"name": cty.String, "cardinality": cty.Number, "state": cty.Number, "nodes": cty.List(cty.Number)})

func outputs() dialect.Attrs {
	return dialect.Attrs{
		dialect.Fact("state", cty.Number, stateFact).Doc("OneFlow's number for its state, such as 2 for RUNNING."),
		dialect.DerivedFact("networks", cty.Map(cty.Number), networksFact, networksValue).Doc("The id of each of its networks, by its name in the template."),
		dialect.DerivedFact("roles", cty.List(roleType), rolesFact, rolesValue).Doc("Its roles, each with its name, cardinality and state, and the ids of its VMs as nodes."),
	}
}

func observeOutputs(facts model.Facts, s status) {
	ids := map[string]number{}
	for _, networks := range s.Networks {
		for name, n := range networks {
			if n.ID != nil && *n.ID >= 0 {
				ids[name] = *n.ID
			}
		}
	}
	// Texts and numbers always encode.
	networks, _ := json.Marshal(ids)
	roles, _ := json.Marshal(s.Roles)
	facts[stateFact], facts[networksFact], facts[rolesFact] = strconv.Itoa(int(s.State)), string(networks), string(roles)
}

func (n number) value() cty.Value { return cty.NumberIntVal(int64(n)) }

func networksValue(fact string) cty.Value {
	var ids map[string]number
	if json.Unmarshal([]byte(fact), &ids) != nil || len(ids) == 0 {
		return cty.MapValEmpty(cty.Number)
	}
	values := map[string]cty.Value{}
	for name, id := range ids {
		values[name] = id.value()
	}
	return cty.MapVal(values)
}

func rolesValue(fact string) cty.Value {
	var roles []role
	_ = json.Unmarshal([]byte(fact), &roles) // An absent fact has no roles.
	var values []cty.Value
	for _, r := range roles {
		var nodes []cty.Value
		for _, n := range r.Nodes {
			nodes = append(nodes, n.ID.value())
		}
		values = append(values, cty.ObjectVal(map[string]cty.Value{
			"name": cty.StringVal(r.Name), "cardinality": r.Cardinality.value(), "state": r.State.value(), "nodes": dialect.Collect(cty.List(cty.Number), nodes),
		}))
	}
	return dialect.Collect(cty.List(roleType), values)
}
