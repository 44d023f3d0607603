package dialect

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// A NestedMap is handled as a list of Keyed blocks, each of which has its key as one more attribute. The schema and
// the state lack that attribute.

// MapKey returns the attribute that stands for the keys of a NestedMap, or "" for another shape.
func (b *Block) MapKey() string {
	if b.Shape != NestedMap {
		return ""
	}
	return b.Slots.key
}

func (b *Block) mapType() cty.Type {
	types := maps.Clone(b.object.AttributeTypes())
	delete(types, b.MapKey())
	return cty.Map(cty.Object(types))
}

func (b *Block) mapElements(value cty.Value) (elements []cty.Value) {
	entries := value.AsValueMap()
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		members := map[string]cty.Value{b.MapKey(): cty.StringVal(key)}
		for name, t := range value.Type().ElementType().AttributeTypes() {
			switch entry := entries[key]; {
			case !entry.IsKnown():
				members[name] = cty.UnknownVal(t)
			case entry.IsNull():
				members[name] = cty.NullVal(t)
			default:
				members[name] = entry.GetAttr(name)
			}
		}
		elements = append(elements, cty.ObjectVal(members))
	}
	return elements
}

func (b *Block) collectMap(elements []cty.Value) cty.Value {
	entries := make(map[string]cty.Value, len(elements))
	for _, element := range elements {
		members := element.AsValueMap()
		key := firstPresent(members[b.MapKey()], b.Slots.spell(b.Slots.Examples[0]))
		delete(members, b.MapKey())
		entries[key.AsString()] = cty.ObjectVal(members)
	}
	return cty.MapVal(entries)
}
