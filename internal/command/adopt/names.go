package adopt

import (
	"cmp"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

const maxLabelLength = 60

// slug makes a resource name of an object's name, or returns "" if nothing is left of it.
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

// unused returns a name, with the lowest number that it needs in order to be free.
func unused(name string, taken func(string) bool) string {
	free := name
	for n := 2; taken(free); n++ {
		free = name + "_" + strconv.Itoa(n)
	}
	return free
}

// label names each object's resource, after its owner's. taken has the addresses that the project has already.
func label(objects []*object, l *links, taken map[string]bool) {
	var owners, parts []*object
	for _, o := range objects {
		if l.ownerOf(o) == nil {
			owners = append(owners, o)
		} else {
			parts = append(parts, o)
		}
	}
	for _, group := range [][]*object{owners, parts} {
		for _, o := range group {
			o.label = o.plainLabel(l.ownerOf(o))
		}
		tellApart(group, taken)
	}
}

func (o *object) plainLabel(owner *object) string {
	prefix, _, _ := strings.Cut(slug(o.key), "_")
	prefix, name := cmp.Or(o.kind.Prefix, prefix), slug(o.owner.Name+" "+o.name)
	switch {
	case owner != nil:
		return strings.TrimSuffix(owner.label+"_"+slug(o.name), "_")
	case name == "":
		return strings.TrimSuffix(prefix+"_"+slug(o.ImportID), "_")
	case name[0] <= '9':
		return prefix + "_" + name
	}
	return name
}

// tellApart adds its id to each object that would share a name, so that none depends on which came first. Those whose
// id is no number are counted.
func tellApart(objects []*object, taken map[string]bool) {
	for clash := true; clash; {
		clash = false
		uses := map[string]int{}
		for _, o := range objects {
			uses[o.address()]++
		}
		for _, o := range objects {
			if _, err := strconv.Atoi(o.ImportID); err == nil && (uses[o.address()] > 1 || taken[o.address()]) {
				o.label, clash = o.label+"_"+o.ImportID, true
			}
		}
	}
	for _, o := range objects {
		o.label = unused(o.label, func(label string) bool { return taken[o.kind.typeName+"."+label] })
		taken[o.address()] = true
	}
}
