package firewall

import "slices"

// An edit is one write to a list of rules.
type edit struct {
	kind editKind
	// at is the position of the rule. to is where it is after a move.
	at, to int
	// rule is what is added, or what the rule at that position becomes.
	rule rule
}

type editKind int

const (
	addAtTop editKind = iota
	move
	rewrite
	remove
)

// after returns a list once the edit is made.
func after[T any](list []T, e edit, written T) []T {
	list = slices.Clone(list)
	switch e.kind {
	case addAtTop:
		return slices.Insert(list, 0, written)
	case move:
		moved := list[e.at]
		return slices.Insert(slices.Delete(list, e.at, e.at+1), e.to, moved)
	case remove:
		return slices.Delete(list, e.at, e.at+1)
	}
	list[e.at] = written
	return list
}

// none is the origin of a rule that is new, and the target of one that goes.
const none = -1

// scripted is a rule in the list while the script is written.
type scripted struct {
	rule
	target int
	// placed is set once the rule is in its final order with all others that are.
	placed bool
}

type scriptWriter struct {
	list  []scripted
	edits []edit
}

// script returns the writes that turn one list of rules into another. The server enforces every list on the way, and
// an apply may fail at any of them, so:
//   - A new rule is added switched off, since it lands at the top, and is switched on only in its place.
//   - Rules come into effect from the top down, and only then go out of effect, from the bottom up. As long as no rule
//     is moved or rewritten, each packet therefore gets the verdict of the old list or that of the new.
//   - Two rules that both lists have in the same order never change places.
func script(old, target []rule) []edit {
	origins, stays := match(normalForms(old), normalForms(target))
	w := scriptWriter{list: make([]scripted, len(old))}
	for i, r := range old {
		w.list[i] = scripted{rule: r, target: none}
	}
	for j, i := range origins {
		if i != none {
			w.list[i].target, w.list[i].placed = j, stays[j]
		}
	}
	// The top is the one place where a rule can be added in effect.
	newTop := len(target) > 0 && origins[0] == none
	for j := len(target) - 1; j > 0; j-- {
		if origins[j] == none {
			w.write(edit{kind: addAtTop, rule: target[j].disabled()}, j)
		}
	}
	w.reorder()
	if newTop {
		w.write(edit{kind: addAtTop, rule: target[0]}, 0)
	}
	differs := func(s scripted) bool { return s.normalForm() != target[s.target].normalForm() }
	for at, s := range w.list {
		if s.target != none && target[s.target].enabled() && differs(s) {
			w.write(edit{kind: rewrite, at: at, rule: target[s.target]}, s.target)
		}
	}
	for at, s := range slices.Backward(w.list) {
		if s.target == none {
			w.write(edit{kind: remove, at: at}, none)
		} else if differs(s) {
			w.write(edit{kind: rewrite, at: at, rule: target[s.target]}, s.target)
		}
	}
	return w.edits
}

func (w *scriptWriter) write(e edit, target int) {
	w.edits, w.list = append(w.edits, e), after(w.list, e, scripted{rule: e.rule, target: target})
}

// reorder takes the rules that go up from the top, and those that go down from the bottom. So none passes a rule that
// has to follow it.
func (w *scriptWriter) reorder() {
	for at := range w.list {
		if w.list[at].pending() && w.nearestPlace(at) < at {
			w.place(at)
		}
	}
	for at := len(w.list) - 1; at >= 0; at-- {
		if w.list[at].pending() {
			w.place(at)
		}
	}
}

func (s scripted) pending() bool { return !s.placed && s.target != none }

func (w *scriptWriter) place(at int) {
	to := w.nearestPlace(at)
	if w.list[at].placed = true; to != at {
		w.write(edit{kind: move, at: at, to: to}, none)
	}
}

// nearestPlace returns the closest position at which a rule is in order with those that are placed.
func (w *scriptWriter) nearestPlace(at int) int {
	to := at
	for i, other := range w.list {
		switch later := other.target > w.list[at].target; {
		case other.placed && later && i < at:
			return i
		case other.placed && !later && i > at:
			to = i
		}
	}
	return to
}

// match returns for each target rule the position of the old rule that becomes it, and whether that needs no move.
func match(old, target []normalForm) (origins []int, stays []bool) {
	similarity := func(i, j int) int {
		switch {
		case old[i] == target[j]:
			return 3
		case old[i].traffic == target[j].traffic:
			return 2
		}
		return 0
	}
	anchors := align(len(old), len(target), similarity)
	origins, taken := slices.Clone(anchors), make([]bool, len(old))
	for _, i := range anchors {
		if i != none {
			taken[i] = true
		}
	}
	// A rule that both lists have, but out of line, is moved.
	for _, wanted := range []int{3, 2} {
		for j := range target {
			for i := 0; i < len(old) && origins[j] == none; i++ {
				if !taken[i] && similarity(i, j) == wanted {
					origins[j], taken[i] = i, true
				}
			}
		}
	}
	// Between two anchors, rules that would go are rewritten into the most similar ones that would be added.
	const pairWeight = 100
	inLine := align(len(old), len(target), func(i, j int) int {
		switch {
		case anchors[j] == i:
			return 2 * pairWeight * len(target)
		case origins[j] == none && !taken[i]:
			return pairWeight + old[i].likeness(target[j])
		}
		return 0
	})
	stays = make([]bool, len(target))
	for j, i := range inLine {
		if stays[j] = i != none; stays[j] {
			origins[j] = i
		}
	}
	return origins, stays
}

func (g normalForm) likeness(other normalForm) (count int) {
	for i, value := range g.traffic {
		if value == other.traffic[i] {
			count++
		}
	}
	if g.comment != "" && g.comment == other.comment {
		count += len(g.traffic)
	}
	return count
}

// align pairs the items of two lists, keeping their order, for the greatest total weight. A weight of 0 is no pair.
// It returns the partner of each item of the second list.
func align(first, second int, weight func(i, j int) int) []int {
	best := make([][]int, first+1)
	for i := first; i >= 0; i-- {
		best[i] = make([]int, second+1)
		for j := second - 1; j >= 0 && i < first; j-- {
			best[i][j] = max(best[i+1][j], best[i][j+1], best[i+1][j+1]+weight(i, j))
		}
	}
	partners := slices.Repeat([]int{none}, second)
	for i, j := 0, 0; i < first && j < second; {
		switch w := weight(i, j); {
		case w > 0 && best[i][j] == best[i+1][j+1]+w:
			partners[j] = i
			i, j = i+1, j+1
		case best[i][j] == best[i+1][j]:
			i++
		default:
			j++
		}
	}
	return partners
}
