package network

import (
	"strings"
)

// factStaged is the diff of the edits that were staged on the node at the last refresh, if any is to another interface.
const factStaged = "@staged"

// stagedElsewhere reports whether a unified diff of the interfaces file may change more than the named interface.
func stagedElsewhere(diff, name string) bool {
	// Each side is the text of the other stanzas. A diff may align an added stanza with its neighbour's equal lines,
	// so the marked lines alone do not tell.
	var sides [2]struct {
		inOwn bool
		rest  strings.Builder
	}
	inHunk := false
	for line := range strings.Lines(diff) {
		mark, words := line[0], strings.Fields(line[1:])
		if mark == '@' {
			inHunk, sides[0].inOwn, sides[1].inOwn = true, false, false
		}
		if !inHunk || len(words) == 0 {
			continue
		}
		for i, own := range []byte("-+") {
			if side := &sides[i]; mark == ' ' || mark == own {
				if len(words) > 1 && (words[0] == "auto" || words[0] == "iface" || words[0] == "source") {
					side.inOwn = words[1] == name
				}
				if !side.inOwn {
					side.rest.WriteString(strings.Join(words, " ") + "\n")
				}
			}
		}
	}
	return sides[0].rest.String() != sides[1].rest.String()
}

// withoutHeading drops the names of the two files, which come with their times.
func withoutHeading(diff string) string {
	return diff[max(0, strings.Index(diff, "@@")):]
}
