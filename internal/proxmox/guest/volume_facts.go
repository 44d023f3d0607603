package guest

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"fixpoint/internal/converge"
)

const (
	// FactUnused has a line for each detached volume: its key, a blank, and its id.
	FactUnused = "@unused"
	// FactBase is the id of the template that the guest's volumes are linked to.
	FactBase = "@base"
)

var linkedVolume = regexp.MustCompile(`base(?:vol)?-(\d+)-[^/]*/`)

func (k *Kind) noteVolumes(s converge.Settings, config map[string]string) {
	var unused []string
	for _, key := range slices.SortedFunc(maps.Keys(config), converge.NaturalOrder) {
		if converge.Family(key) == "unused" && s[key] != "" {
			unused = append(unused, key+" "+s[key])
		} else if base := linkedVolume.FindStringSubmatch(s[key+".volume"]); base != nil && k.hasVolume(key) {
			s[FactBase] = base[1]
		}
	}
	s.Set(FactUnused, strings.Join(unused, "\n"))
}

// reviewVolumeFacts marks the facts that the steps may alter.
func (k *Kind) reviewVolumeFacts(p *converge.Proposal) {
	if slices.ContainsFunc(p.Undecided, holdsData) {
		p.Unknown(FactUnused, FactBase)
	}
	for _, slot := range p.Steps.Keys() {
		fate, hasUnused := fateOf(p, slot), p.Observed[FactUnused] != ""
		leaves := holdsData(p.Observed[slot]) && (fate == removed || fate == replaced)
		if leaves || moves(p, slot) || k.hasVolume(slot) && fate != kept && hasUnused || slot == "node" && hasUnused {
			p.Unknown(FactUnused)
		}
		if p.Observed[FactBase] != "" && (leaves || moves(p, slot)) || k.hasVolume(slot) && p.Observed[slot+"."+converge.Detached] != "" {
			p.Unknown(FactBase)
		}
	}
}
