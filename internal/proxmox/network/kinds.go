package network

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/object"
)

var Interface = model.Matching(`[A-Za-z]\w{1,20}([:.]\d+)?`, "an interface's name, such as vmbr0 or eno1.20", "eno1", "eno2")

var VLANID = model.Whole(1, lastVLAN)

const (
	lastVLAN = 4094
	// allVLANs is what the server gives a VLAN-aware bridge that names none.
	allVLANs = "2-4094"
)

var vlans = model.Parsing("a VLAN id from 1 to 4094, or a range of them such as 10-20", func(word string) (string, bool) {
	from, to, isRange := strings.Cut(word, "-")
	if !isRange {
		to = from
	}
	first, _ := strconv.Atoi(from)
	last, _ := strconv.Atoi(to)
	return word, 1 <= first && first <= last && last <= lastVLAN
})

var vlanSet = model.ListOf(vlans, " ", "10 20-30", "40").
	SameIf(func(want, have string) bool { return model.SameRanges(cmp.Or(want, allVLANs), cmp.Or(have, allVLANs)) })

// comment is kept as lines of the interfaces file, which lose their trailing blanks.
var comment = object.Comment.Before(func(text string) string { return trailingBlanks.ReplaceAllString(text, "\n") })

var trailingBlanks = regexp.MustCompile(`[ \t\r]+\n`)

func interfaceList(name string, address model.Address, doc string) *dialect.Attr {
	return dialect.Strings(name, address, " ").Of(model.SetOf(Interface, " ", "eno2 eno1", "eno3"), doc)
}
