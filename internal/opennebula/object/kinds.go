package object

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"fixpoint/internal/converge"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/secret"
)

// unifyLines also drops the byte order mark of each file that a text was joined from.
var unifyLines = strings.NewReplacer("\r\n\uFEFF", "\n", "\n\uFEFF", "\n", "\r\n", "\n", "\r", "\n").Replace

func parseText(text string) (string, error) {
	text = unifyLines(api.Clean(text))
	return text, api.CheckText(text)
}

// Text is a value in a template. The server drops its outer white space and turns its line ends into LF.
var Text = converge.Kind{Parse: parseText, Samples: []string{"one", `two "2" \`}}

// Word is Text whose letter case means nothing.
var Word = converge.Kind{
	Parse:   parseText,
	Same:    func(want, have string, _ converge.Settings) bool { return strings.EqualFold(want, have) },
	Samples: []string{"one", "two"},
}

// Name is the name of an object.
var Name = converge.Kind{
	Parse: func(text string) (string, error) {
		text, err := parseText(text)
		switch {
		case err != nil:
			return "", err
		case len(text) > 128:
			return "", errors.New("must be at most 128 bytes long")
		case strings.ContainsAny(text, "&|:\\\";/'#{}$<>\t\n"):
			return "", errors.New(`must be one line without any of & | : \ " ; / ' # { } $ < >`)
		}
		return text, nil
	},
	Samples: []string{"one", "two"},
}

// AccountName is the name of a user or a group.
var AccountName = converge.Kind{
	Parse: func(text string) (string, error) {
		text, err := Name.Parse(text)
		if strings.Contains(text, " ") {
			return "", errors.New("must not hold a space")
		}
		return text, err
	},
	Samples: Name.Samples,
}

// YesNo is a flag as the server spells it.
var YesNo = converge.Kind{
	Parse: func(text string) (string, error) {
		flag, err := converge.Flag.Parse(text)
		if err != nil {
			return "", errors.New("must be YES or NO")
		}
		return map[string]string{"1": "YES", "0": "NO"}[flag], nil
	},
	Takes: "YES or NO", Samples: []string{"YES", "NO"},
}

// ID is the number of an object.
var ID = converge.Whole(0, math.MaxInt32).Sampled("0", "1")

// Count is a positive whole number.
var Count = converge.Whole(1, converge.Unbounded)

// Rounded is a number that the server keeps in single precision and prints with a format.
func Rounded(least float64, format string) converge.Kind {
	kind := converge.Decimal(least, converge.Unbounded)
	stored := func(text string) string {
		value, _ := strconv.ParseFloat(text, 32)
		return fmt.Sprintf(format, value)
	}
	kind.Same = func(want, have string, _ converge.Settings) bool {
		return want != "" && have != "" && stored(want) == stored(have)
	}
	return kind
}

func address(takes string, valid func(netip.Addr) bool, samples ...string) converge.Kind {
	return converge.Kind{
		Parse: func(text string) (string, error) {
			ip, err := netip.ParseAddr(api.Clean(text))
			if err != nil || !valid(ip) || ip.Zone() != "" {
				return "", errors.New("must be " + takes)
			}
			return ip.String(), nil
		},
		Takes: takes, Samples: samples,
	}
}

// Addresses are compared by value.
var (
	IP4 = address("an IPv4 address", netip.Addr.Is4, "10.0.0.10", "10.0.0.11")
	IP6 = address("an IPv6 address", netip.Addr.Is6, "2001:db8::10", "2001:db8::11")
	IP  = address("an IP address", netip.Addr.IsValid, IP4.Samples...)
	MAC = converge.Kind{
		Parse: func(text string) (string, error) {
			mac, err := net.ParseMAC(api.Clean(text))
			if err != nil || len(mac) != 6 {
				return "", errors.New("must be a MAC address such as 02:00:0a:00:00:01")
			}
			return mac.String(), nil
		},
		Takes: "a MAC address", Samples: []string{"02:00:0a:00:00:0a", "02:00:0a:00:00:0b"},
	}
)

// Duration is a time limit.
var Duration = converge.Kind{
	Parse: func(text string) (string, error) {
		limit, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
		if err != nil || limit <= 0 {
			return "", errors.New("must be a duration such as 90s, 20m or 1h30m")
		}
		return limit.String(), nil
	},
	Takes: "a duration such as 20m", Samples: []string{"10m", "1h"},
}

// Secret is Text that is observed as its salted digest.
var Secret = converge.Kind{
	Parse:   parseText,
	Same:    func(want, have string, _ converge.Settings) bool { return secret.Matches(have, want) },
	Samples: []string{"secret-1", "secret-2"},
}

// IDs is a set of ids.
var IDs = converge.SetOf(ID, ",", "0", "0,1")

// othersMark starts a member of a Portion that somebody else put there.
const othersMark = "+"

// Portion is our part of a set that others add to as well. It is met when all that we want is there, and nothing of
// ours is left over.
func Portion(item converge.Kind, samples ...string) converge.Kind {
	kind := converge.ListOf(item, ",", samples...)
	parse := kind.Parse
	kind.Parse = func(text string) (string, error) {
		if strings.Contains(text, othersMark) {
			return "", errors.New("must not hold a " + othersMark)
		}
		return parse(text)
	}
	kind.Same = func(want, have string, _ converge.Settings) bool {
		add, remove := PortionChange(want, have)
		return len(add)+len(remove) == 0
	}
	return kind
}

// ObservedPortion writes a set, marking the members that are not ours.
func ObservedPortion(all, ours []string) string {
	members := slices.Clone(all)
	for i, member := range members {
		if !slices.Contains(ours, member) {
			members[i] = othersMark + member
		}
	}
	return strings.Join(members, ",")
}

// Ours returns the members of a Portion that we put there.
func Ours(portion string) []string {
	return slices.DeleteFunc(converge.Words(portion), func(member string) bool { return strings.HasPrefix(member, othersMark) })
}

// Members returns all members of a Portion.
func Members(portion string) []string {
	return converge.Words(strings.ReplaceAll(portion, othersMark, ""))
}

// PortionChange returns what to add to a set and what to remove from it. It serves a plain set too.
func PortionChange(want, have string) (add, remove []string) {
	return Without(Members(want), Members(have)), Without(Ours(have), Members(want))
}

// Without returns the items that are not among the others.
func Without(items, others []string) []string {
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool { return slices.Contains(others, item) })
}

// lockLevel has no word for an absent lock, and the server keeps ALL as USE.
var lockLevel = converge.Kind{
	Parse: func(text string) (string, error) {
		level, err := converge.OneOf("USE", "MANAGE", "ADMIN", "ALL", "UNLOCK").Parse(text)
		if level == "UNLOCK" {
			return "", nil
		}
		return cmp.Or(map[string]string{"ALL": "USE"}[level], level), err
	},
	Takes: "one of USE, MANAGE, ADMIN, ALL, UNLOCK", Samples: []string{"USE", "MANAGE"},
}

var lockLevels = []string{"", "USE", "MANAGE", "ADMIN", "USE"}

// Driver is the name of a driver. The usual ones may be written in any letter case, and a site may have others.
func Driver(usual ...string) converge.Kind {
	return converge.Kind{
		Parse: func(text string) (string, error) {
			if name, err := converge.OneOf(usual...).Parse(text); err == nil {
				return name, nil
			}
			return parseText(text)
		},
		Takes: "a driver such as " + strings.Join(usual, ", "), Samples: usual[:2],
	}
}
