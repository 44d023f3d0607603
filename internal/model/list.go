package model

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Words splits a list as people write one: by commas, semicolons or white space.
func Words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) })
}

// ListOf is words of a kind, in an order that matters, sent with a separator. Repeats mean nothing.
func ListOf(item Kind, separator string, samples ...string) Kind {
	kind := Kind{
		Parse: func(text string) (string, error) {
			var items []string
			seen := map[string]bool{}
			for i, word := range Words(text) {
				parsed, err := item.Parsed(word)
				if err != nil {
					return "", fmt.Errorf("item %d %w", i+1, err)
				}
				if !seen[parsed] {
					items, seen[parsed] = append(items, parsed), true
				}
			}
			return strings.Join(items, separator), nil
		},
		Samples: samples,
	}
	if item.Takes != "" {
		kind.Takes = "items that are each " + item.Takes
	}
	return kind
}

// SetOf is a ListOf whose order means nothing.
func SetOf(item Kind, separator string, samples ...string) Kind {
	return ListOf(item, separator, samples...).SameIf(SameWords)
}

// SameWords reports whether two lists have the same words, in any order.
func SameWords(a, b string) bool { return SameSet(Words(a), Words(b)) }

// SameLines reports whether two texts have the same lines, in any order.
func SameLines(a, b string) bool { return SameSet(strings.Split(a, "\n"), strings.Split(b, "\n")) }

// Lines returns the lines of a text that are not blank, without their outer blanks.
func Lines(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// SameSet reports whether two lists have the same members.
func SameSet(a, b []string) bool {
	members := func(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }
	return slices.Equal(members(a), members(b))
}

// SameRanges reports whether two lists such as 0-3,8 hold the same numbers.
func SameRanges(a, b string) bool { return slices.Equal(spans(a), spans(b)) }

// spans returns the first and last number of each run in a set.
func spans(set string) [][2]int {
	var all, runs [][2]int
	for _, item := range Words(set) {
		from, to, _ := strings.Cut(item, "-")
		first, _ := strconv.Atoi(from)
		last, _ := strconv.Atoi(cmp.Or(to, from))
		all = append(all, [2]int{first, last})
	}
	slices.SortFunc(all, func(a, b [2]int) int { return a[0] - b[0] })
	for _, span := range all {
		if end := len(runs) - 1; end >= 0 && span[0] <= runs[end][1]+1 {
			runs[end][1] = max(runs[end][1], span[1])
		} else {
			runs = append(runs, span)
		}
	}
	return runs
}
