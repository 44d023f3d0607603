package ha

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	c "fixpoint/internal/converge"
	o "fixpoint/internal/proxmox/object"
)

var typedServiceID = lowered(c.Matching(`(vm|ct):[1-9]\d{2,8}`, "a guest such as vm:100 or ct:101", "vm:100", "vm:101"))

// serviceID may be a bare id, whose type the server finds.
var serviceID = func() c.Kind {
	kind := lowered(c.Matching(`((vm|ct):)?[1-9]\d{2,8}`, typedServiceID.Takes, typedServiceID.Samples...))
	kind.Same = func(want, have string, _ c.Settings) bool {
		return strings.HasSuffix(have, ":"+want) || strings.HasSuffix(want, ":"+have)
	}
	return kind
}()

func lowered(kind c.Kind) c.Kind {
	parse := kind.Parse
	kind.Parse = func(text string) (string, error) { return parse(strings.ToLower(text)) }
	return kind
}

var state = o.Synonyms(c.OneOf("stopped", "ignored", "started", "disabled", "enabled"), "enabled", "started")

// ranking is nodes with priorities, as in px01,px02:2. No priority is priority 0.
var ranking = func() c.Kind {
	kind := c.SetOf(c.Matching(`[a-zA-Z0-9-]+(:\d+)?`, "a node's name with a priority that is a whole number of at least 0"), ",", "px02:2,px01", "px01:1")
	kind.Takes = ""
	kind.Same = func(want, have string, _ c.Settings) bool {
		plain := func(list string) []string { return c.Words(strings.ReplaceAll(list+",", ":0,", ",")) }
		return c.SameSet(plain(want), plain(have))
	}
	return kind
}()

func priorities(doc string) *o.Field {
	return o.New(c.Converted("nodes", cty.Map(cty.Number), "nodes", func(value cty.Value) (string, error) {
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
		for _, word := range c.Words(text) {
			node, priority, ranked := strings.Cut(word, ":")
			if byNode[node] = cty.NullVal(cty.Number); ranked {
				byNode[node] = c.NumberValue(priority)
			}
		}
		if len(byNode) == 0 {
			return cty.MapValEmpty(cty.Number)
		}
		return cty.MapVal(byNode)
	}), ranking, doc)
}
