package ha

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	o "fixpoint/internal/proxmox/object"
)

var typedServiceID = model.Matching(`(vm|ct):[1-9]\d{2,8}`, "a guest such as vm:100 or ct:101", "vm:100", "vm:101").Before(strings.ToLower)

// serviceID may be a bare id, whose type the server finds.
var serviceID = model.Matching(`((vm|ct):)?[1-9]\d{2,8}`, typedServiceID.Takes, typedServiceID.Samples...).Before(strings.ToLower).SameIf(func(a, b string) bool {
	return strings.HasSuffix(a, ":"+b) || strings.HasSuffix(b, ":"+a)
})

var rankedNode = model.Matching(`[a-zA-Z0-9-]+(:\d+)?`, "a node's name with a priority that is a whole number of at least 0")

var state = o.Synonyms(model.OneOf("stopped", "ignored", "started", "disabled", "enabled"), "enabled", "started")

// ranking is nodes with priorities, as in px01,px02:2. No priority is priority 0.
var ranking = model.ListOf(model.Kind{Parse: rankedNode.Parse}, ",", "px02:2,px01", "px01:1").SameIf(func(a, b string) bool {
	plain := func(list string) []string { return model.Words(strings.ReplaceAll(list+",", ":0,", ",")) }
	return model.SameSet(plain(a), plain(b))
})

func priorities(doc string) *dialect.Attr {
	return dialect.Converted("nodes", cty.Map(cty.Number), "nodes", func(value cty.Value) (string, error) {
		byNode := value.AsValueMap()
		nodes := slices.Sorted(maps.Keys(byNode))
		for i, node := range nodes {
			if name, err := o.Node.Parse(node); err != nil || name != node || node == "" {
				return "", errors.New("must have the names of nodes as its keys")
			}
			if priority := byNode[node]; !priority.IsNull() {
				nodes[i] += ":" + priority.AsBigFloat().Text('f', -1)
			}
		}
		return strings.Join(nodes, ","), nil
	}, func(text string) cty.Value {
		byNode := map[string]cty.Value{}
		for _, word := range model.Words(text) {
			node, priority, ranked := strings.Cut(word, ":")
			if byNode[node] = cty.NullVal(cty.Number); ranked {
				byNode[node] = dialect.NumberValue(priority)
			}
		}
		if len(byNode) == 0 {
			return cty.MapValEmpty(cty.Number)
		}
		return cty.MapVal(byNode)
	}).Of(ranking, doc)
}
