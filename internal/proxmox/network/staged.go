package network

import (
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/model"
)

const (
	// factStaged is the diff of the edits that were staged on the node at the last refresh, if any is to another interface.
	factStaged model.Fact = "staged"
	// factPending is set while an edit of the interface is staged, and factRemoved if that edit removes it.
	factPending model.Fact = "pending"
	factRemoved model.Fact = "removed"
	// factReloaded tells the read after a reload that whatever is staged by then is another resource's.
	factReloaded model.Fact = "reloaded"
)

// stagedEdits says whose stanzas a unified diff of the interfaces file changes.
type stagedEdits struct {
	own, others bool
	// nameless is set if a hunk changes a stanza that begins above it.
	nameless bool
}

func editsIn(diff, name string) stagedEdits {
	const nameless, own, others = 0, 1, 2
	// Each side is the text of the stanzas. A diff may align an added stanza with its neighbour's equal lines,
	// so the marked lines alone do not tell.
	var sides [2]struct {
		in   int
		text [3]strings.Builder
	}
	inHunk := false
	for line := range strings.Lines(diff) {
		mark, words := line[0], strings.Fields(line[1:])
		if mark == '@' {
			inHunk, sides[0].in, sides[1].in = true, nameless, nameless
		}
		if !inHunk || len(words) == 0 {
			continue
		}
		for i, sign := range []byte("-+") {
			if side := &sides[i]; mark == ' ' || mark == sign {
				if len(words) > 1 && (words[0] == "auto" || words[0] == "iface" || words[0] == "source") {
					if side.in = others; words[1] == name {
						side.in = own
					}
				}
				side.text[side.in].WriteString(strings.Join(words, " ") + "\n")
			}
		}
	}
	differs := func(whose int) bool { return sides[0].text[whose].String() != sides[1].text[whose].String() }
	return stagedEdits{own: differs(own), others: differs(others), nameless: differs(nameless)}
}

// pending reports whether the node has yet to apply what a read shows. The diff alone cannot tell: a hunk may have no
// name, and staging rewrites every stanza in the server's own spelling. So the interface must also have changed since
// the last read, if there was one, or have been pending then.
func (e stagedEdits) pending(m *converge.Model, last, now model.Object) bool {
	known := last.Facts[factPending] != ""
	changed := known
	for address, field := range m.Fields {
		if field.OnServer() && address != keyNode && address != keyName {
			known, changed = known || last.Get(address) != "", changed || !m.Same(address, last.Get(address), now.Get(address), now)
		}
	}
	if !known {
		return e.own && last.Facts[factReloaded] == ""
	}
	return (e.own || e.nameless) && changed && last.Facts[factReloaded] == ""
}
