package adopt

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
)

// maxShown is how many names a message lists.
const maxShown = 12

// Selection has the filter flags as they were typed, by facet. Each value may be a list.
type Selection map[string][]string

// criterion is one value of a flag.
type criterion struct {
	facet, text string
	// first and last are set for ids.
	first, last int
}

func (c criterion) matches(found lifecycle.Found) bool {
	if c.facet == lifecycle.IDFacet {
		return c.first <= found.ID && found.ID <= c.last
	}
	return found.Has(c.facet, c.text)
}

var rangeSign = regexp.MustCompile(`\s*(-|–|\.\.)\s*`)

// parse splits at blanks too, unless a name can have them.
func (s Selection) parse(blanksInNames bool) (criteria []criterion, err error) {
	for _, facet := range slices.Sorted(maps.Keys(s)) {
		for _, typed := range s[facet] {
			texts := model.Words(typed)
			if facet == lifecycle.IDFacet {
				texts = model.Words(rangeSign.ReplaceAllString(typed, "-"))
			} else if blanksInNames {
				texts = strings.FieldsFunc(typed, func(r rune) bool { return r == ',' || r == ';' || r == '\n' })
			}
			before := len(criteria)
			for _, text := range texts {
				c := criterion{facet: facet, text: strings.TrimSpace(text)}
				if facet == lifecycle.IDFacet {
					if c.first, c.last, err = parseRange(text); err != nil {
						return nil, err
					}
				}
				if c.text != "" {
					criteria = append(criteria, c)
				}
			}
			if len(criteria) == before {
				return nil, fmt.Errorf("--%s is empty: give it a value, or leave it out to take all guests", facet)
			}
		}
	}
	return criteria, nil
}

func parseRange(text string) (first, last int, err error) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, errFirst := strconv.Atoi(from)
	last, errLast := strconv.Atoi(to)
	if errFirst != nil || errLast != nil || last < first {
		return 0, 0, fmt.Errorf("--id takes numbers and rising ranges, such as 100,200-299, and not %q", text)
	}
	return first, last, nil
}

// choose keeps the guests that match one criterion of every facet. A criterion that matches none is likely a typing
// mistake, and would leave guests out unnoticed.
func choose(all []*object, criteria []criterion) ([]*object, error) {
	for _, c := range criteria {
		if !slices.ContainsFunc(all, func(g *object) bool { return c.matches(g.Found) }) {
			return nil, fmt.Errorf("no guest that this user may see has the %s %s%s", c.facet, c.text, knownValues(all, c.facet))
		}
	}
	chosen := slices.DeleteFunc(slices.Clone(all), func(g *object) bool {
		met := map[string]bool{}
		for _, c := range criteria {
			met[c.facet] = met[c.facet] || c.matches(g.Found)
		}
		return slices.Contains(slices.Collect(maps.Values(met)), false)
	})
	if len(chosen) == 0 {
		return nil, errors.New("no guest matches all the filters at once")
	}
	return chosen, nil
}

func knownValues(all []*object, facet string) string {
	known := map[string]bool{}
	for _, g := range all {
		for _, value := range g.Found.Values(facet) {
			// The value of an attribute may be a secret.
			name, _, _ := strings.Cut(value, "=")
			known[name] = true
		}
	}
	if len(known) == 0 {
		return ", or any other"
	}
	return ". There are: " + abridged(model.Sorted(known))
}

func abridged(names []string) string {
	if len(names) > maxShown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxShown], ", "), len(names)-maxShown)
	}
	return strings.Join(names, ", ")
}
