package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"fixpoint/internal/preflight"
)

// NoSource is the finding that a name stands for no guest to clone, or for several.
type NoSource string

func (e NoSource) Error() string { return string(e) }

// FindByName asks the nodes, because names reach the cluster's listing late. Of several guests with the name it takes
// a template, and then one on the preferred node.
func (x *Index) FindByName(ctx context.Context, kind, name, preferred string) (Place, error) {
	places, err := x.Places(ctx)
	if err != nil {
		return Place{}, err
	}
	byRank := map[int][]Place{}
	var templates []string
	var unreachable error
	for _, id := range slices.Sorted(maps.Keys(places)) {
		place := places[id]
		if place.Kind != kind {
			continue
		}
		statuses, err := x.Statuses(ctx, place.Node, kind)
		unreachable = cmp.Or(unreachable, err)
		rank := 0
		if statuses[id].Template.True() {
			rank, templates = 2, append(templates, string(statuses[id].Name))
		}
		if place.Node == preferred {
			rank++
		}
		if string(statuses[id].Name) == name {
			byRank[rank] = append(byRank[rank], place)
		}
	}
	if len(byRank) == 0 {
		noun := map[string]string{VM: "VM", Container: "container"}[kind]
		return Place{}, errors.Join(NoSource(fmt.Sprintf("there is no %s named %q to clone. %s", noun, name, preflight.Instead("template", templates))), unreachable)
	}
	best := byRank[slices.Max(slices.Collect(maps.Keys(byRank)))]
	if len(best) > 1 {
		var ids []string
		for _, place := range best {
			ids = append(ids, string(place.ID))
		}
		return Place{}, NoSource(fmt.Sprintf("guests %s are all named %q. Give the id of the one to clone.", strings.Join(ids, ", "), name))
	}
	return best[0], nil
}
