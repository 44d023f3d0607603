package object

import (
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"

	"fixpoint/internal/model"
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
var Text = model.Kind{Parse: parseText, Samples: []string{"one", `two "2" \`}}

// Word is Text whose letter case means nothing.
var Word = Text.Sampled("one", "two").SameIf(strings.EqualFold)

// Refusing returns the kind without the values that hold any of the characters.
func Refusing(kind model.Kind, characters, problem string) model.Kind {
	return kind.Refusing(func(text string) bool { return strings.ContainsAny(text, characters) }, problem)
}

var shortText = Text.Sampled("one", "two").Refusing(func(text string) bool { return len(text) > 128 }, "must be at most 128 bytes long")

var Name = Refusing(shortText, "&|:\\\";/'#{}$<>\t\n", `must be one line without any of & | : \ " ; / ' # { } $ < >`)

var AccountName = Refusing(Name, " ", "must not hold a space")

// YesNo is a flag as the server spells it.
var YesNo = model.Parsing("YES or NO", func(text string) (string, bool) {
	word, valid := map[string]string{"1": "YES", "0": "NO"}[model.Flag.Canonical(text)]
	return word, valid
}, "YES", "NO")

var ID = model.Whole(0, math.MaxInt32).Sampled("0", "1")

var Count = model.Whole(1, model.Unbounded)

// Rounded is a number that the server keeps in single precision and prints with a format.
func Rounded(least float64, format string) model.Kind {
	stored := func(text string) string {
		value, _ := strconv.ParseFloat(text, 32)
		return fmt.Sprintf(format, value)
	}
	return model.Decimal(least, model.Unbounded).SameIf(func(want, have string) bool { return want != "" && have != "" && stored(want) == stored(have) })
}

// Addresses are compared by value.
var (
	IP4 = model.IPv4.Address("10.0.0.10", "10.0.0.11")
	IP6 = model.IPv6.Address("2001:db8::10", "2001:db8::11")
	IP  = model.AnyIP.Address(IP4.Samples...)
	MAC = model.Parsing("a MAC address such as 02:00:0a:00:00:01", func(text string) (string, bool) {
		mac, _ := net.ParseMAC(text)
		return mac.String(), len(mac) == 6
	}, "02:00:0a:00:00:0a", "02:00:0a:00:00:0b")
)

// Secret is Text that is observed as its salted digest.
var Secret = Text.Sampled("secret-1", "secret-2").SameIf(func(want, have string) bool { return secret.Matches(have, want) })

var IDs = model.SetOf(ID, ",", "0", "0,1")

// othersMark starts a member of a SharedSet that somebody else put there.
const othersMark = "+"

// SharedSet is our part of a set that others add to as well. It is met when all that we want is there, and nothing of
// ours is left over.
func SharedSet(item model.Kind, samples ...string) model.Kind {
	kind := model.ListOf(item, ",", samples...)
	parse := kind.Parse
	kind.Parse = func(text string) (string, error) {
		if strings.Contains(text, othersMark) {
			return "", errors.New("must not hold a " + othersMark)
		}
		return parse(text)
	}
	kind.Same = func(want, have string, _ model.Object) bool {
		add, remove := SetChange(want, have)
		return len(add)+len(remove) == 0
	}
	return kind
}

// ObservedSharedSet writes a set, marking the members that are not ours.
func ObservedSharedSet(all, ours []string) string {
	members := slices.Clone(all)
	for i, member := range members {
		if !slices.Contains(ours, member) {
			members[i] = othersMark + member
		}
	}
	return strings.Join(members, ",")
}

// Ours returns the members of a SharedSet that we put there.
func Ours(set string) []string {
	return slices.DeleteFunc(model.Words(set), func(member string) bool { return strings.HasPrefix(member, othersMark) })
}

// Members returns all members of a SharedSet.
func Members(set string) []string {
	return model.Words(strings.ReplaceAll(set, othersMark, ""))
}

// SetChange returns what to add to a set and what to remove from it. It serves a plain set too.
func SetChange(want, have string) (add, remove []string) {
	return Without(Ours(want), Members(have)), Without(Ours(have), Members(want))
}

// Without returns the items that are not among the others.
func Without[T comparable](items, others []T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return slices.Contains(others, item) })
}

// Common returns the items that are among the others.
func Common[T comparable](items, others []T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !slices.Contains(others, item) })
}

// lockLevel has no word for an absent lock, and the server keeps ALL as USE.
var lockLevel = model.OneOf("USE", "MANAGE", "ADMIN", "ALL", "UNLOCK").Sampled("USE", "MANAGE").After(strings.NewReplacer("ALL", "USE", "UNLOCK", "").Replace)

var lockLevels = []string{"", "USE", "MANAGE", "ADMIN", "USE"}

// Driver is the name of a driver. The usual ones may be written in any letter case, and a site may have others.
func Driver(usual ...string) model.Kind {
	return Text.Sampled(usual[:2]...).After(model.OneOf(usual...).Canonical)
}
