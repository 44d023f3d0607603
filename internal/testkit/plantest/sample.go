package plantest

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"fixpoint/internal/sim/fault"
	"fixpoint/internal/testkit/sample"
)

func historyCount() string { return strconv.Itoa(sample.Size(60, 6)) }

// outsideSample is true for three paths in four, but never at the top level of a small type, which might have none left.
func (w walker) outsideSample(path string) bool {
	const small = 25
	return sample.On() && (strings.Contains(path, ".") || len(w.dialect.Root.Attrs) > small) && sample.Draw(path, 4) != 0
}

// sampled returns the faults of the named sweep, and the distance between the requests that they strike.
func (s Sweep) sampled(name string) (calls map[fault.Kind][]string, stride int) {
	if !sample.On() || len(s.Calls) == 0 {
		return s.Calls, 1
	}
	kind := slices.Sorted(maps.Keys(s.Calls))[sample.Draw(name, len(s.Calls))]
	return map[fault.Kind][]string{kind: s.Calls[kind]}, 3
}
