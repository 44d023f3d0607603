package network

import (
	"cmp"
	"errors"
	"net/netip"
	"strconv"
	"strings"

	c "fixpoint/internal/converge"
	"fixpoint/internal/proxmox/object"
)

// Family is an IP version.
type Family struct {
	name  string
	holds func(netip.Addr) bool
}

// The families.
var (
	IPv4  = Family{"IPv4", netip.Addr.Is4}
	IPv6  = Family{"IPv6", netip.Addr.Is6}
	AnyIP = Family{"IP", netip.Addr.IsValid}
)

// Address is the kind of an address without a prefix length.
func (f Family) Address(samples ...string) c.Kind {
	takes := "an " + f.name + " address"
	return c.Kind{Takes: takes, Samples: samples, Parse: func(text string) (string, error) {
		address, err := netip.ParseAddr(strings.TrimSpace(text))
		if err != nil || !f.holds(address) || address.Zone() != "" {
			return "", errors.New("must be " + takes + " without a prefix length")
		}
		return address.String(), nil
	}}
}

// Prefix is the kind of an address with its prefix length.
func (f Family) Prefix(samples ...string) c.Kind {
	takes := "an " + f.name + " address with its prefix length, such as " + samples[0]
	return c.Kind{Takes: takes, Samples: samples, Parse: func(text string) (string, error) {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
		if err != nil || !f.holds(prefix.Addr()) {
			return "", errors.New("must be " + takes)
		}
		return prefix.String(), nil
	}}
}

// Interface is the kind of an interface's name.
var Interface = c.Matching(`[A-Za-z]\w{1,20}([:.]\d+)?`, "an interface's name, such as vmbr0 or eno1.20", "eno1", "eno2")

// VLANID is the kind of a VLAN tag.
var VLANID = c.Whole(1, lastVLAN)

const (
	lastVLAN = 4094
	// allVLANs is what the server gives a VLAN-aware bridge that names none.
	allVLANs = "2-4094"
)

var vlanSet = func() c.Kind {
	const takes = "a VLAN id from 1 to 4094, or a range of them such as 10-20"
	kind := c.ListOf(c.Kind{Takes: takes, Parse: func(word string) (string, error) {
		if first, last := vlanRange(word); first < 1 || last < first || last > lastVLAN {
			return "", errors.New("must be " + takes)
		}
		return word, nil
	}}, " ", "10 20-30", "40")
	kind.Same = func(want, have string, _ c.Settings) bool { return vlanMembers(want) == vlanMembers(have) }
	return kind
}()

// vlanRange gives 0 for what is no number.
func vlanRange(word string) (first, last int) {
	from, to, isRange := strings.Cut(word, "-")
	if !isRange {
		to = from
	}
	first, _ = strconv.Atoi(from)
	last, _ = strconv.Atoi(to)
	return first, last
}

func vlanMembers(set string) (members [lastVLAN + 1]bool) {
	for _, word := range c.Words(cmp.Or(set, allVLANs)) {
		for id, last := vlanRange(word); id <= min(last, lastVLAN); id++ {
			members[id] = true
		}
	}
	return members
}

// comment is kept as lines of the interfaces file, which lose their trailing blanks.
var comment = func() c.Kind {
	kind := object.Comment
	kind.Parse = func(text string) (string, error) {
		lines := strings.Split(text, "\n")
		for i, line := range lines {
			lines[i] = strings.TrimRight(line, " \t\r")
		}
		return object.Comment.Parse(strings.Join(lines, "\n"))
	}
	return kind
}()

func interfaceList(name, key, doc string) *object.Field {
	return object.New(c.Strings(name, key, " "), c.SetOf(Interface, " ", "eno2 eno1", "eno3"), doc)
}
