package adopt

import (
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

const maxLabelLength = 60

// slug makes a resource name of a guest's name, or returns "" if nothing is left of it.
func slug(name string) string {
	plain := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKD.String(name))
	words := strings.FieldsFunc(plain, func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	label := strings.Join(words, "_")
	return strings.TrimRight(label[:min(len(label), maxLabelLength)], "_")
}

// label names each guest's resource. Guests that would share a name all get their id too, so that no name depends
// on which of them came first.
func label(guests []*guest) {
	for _, g := range guests {
		switch g.label = slug(g.name()); {
		case g.label == "":
			g.label = g.kind.prefix + "_" + strconv.Itoa(g.ID)
		case g.label[0] <= '9':
			g.label = g.kind.prefix + "_" + g.label
		}
	}
	for clash := true; clash; {
		clash = false
		uses := map[string]int{}
		for _, g := range guests {
			uses[g.address()]++
		}
		for _, g := range guests {
			if uses[g.address()] > 1 {
				g.label, clash = g.label+"_"+strconv.Itoa(g.ID), true
			}
		}
	}
}
