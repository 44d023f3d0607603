package model

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Kind says which values a field takes, and when two spellings mean the same.
type Kind struct {
	// Parse returns the spelling to send, or says what is wrong. Its error must not quote the value, which may be
	// secret. Nil accepts anything.
	Parse func(text string) (string, error)
	// Same compares parsed values where equal text is too strict. The context is the object as it will be.
	Same func(want, have string, context Object) bool
	// Show writes a parsed value as a user would. It may be nil.
	Show func(value string) string
	// Takes describes the valid values for the reference. It may be empty.
	Takes   string
	Samples []string
}

// Parsed returns the spelling to send for a text, which may be empty.
func (k Kind) Parsed(text string) (string, error) {
	if k.Parse == nil {
		return text, nil
	}
	// file() keeps a byte order mark.
	if text = strings.TrimPrefix(text, "\ufeff"); text == "" {
		return "", nil
	}
	return k.Parse(text)
}

// Canonical parses text, and keeps it as it is if it cannot: a server may hold what we would refuse.
func (k Kind) Canonical(text string) string {
	if parsed, err := k.Parsed(text); err == nil {
		return parsed
	}
	return text
}

func (k Kind) same(want, have string, context Object) bool {
	want, have = k.Canonical(want), k.Canonical(have)
	// The CLI composes the accents in every string, so no configuration can spell a decomposed one.
	return want == have || norm.NFC.String(want) == norm.NFC.String(have) || k.Same != nil && k.Same(want, have, context)
}

func (k Kind) Sampled(samples ...string) Kind {
	k.Samples = samples
	return k
}

// Before returns a kind that rewrites a text before it parses it.
func (k Kind) Before(rewrite func(text string) string) Kind {
	inner := k
	k.Parse = func(text string) (string, error) { return inner.Parsed(rewrite(text)) }
	return k
}

// After returns a kind that rewrites each valid value that is not empty.
func (k Kind) After(rewrite func(value string) string) Kind {
	inner := k
	k.Parse = func(text string) (string, error) {
		value, err := inner.Parsed(text)
		if value == "" || err != nil {
			return "", err
		}
		return rewrite(value), nil
	}
	return k
}

// Refusing returns the kind without the values that fail a test. The problem starts with "must".
func (k Kind) Refusing(bad func(value string) bool, problem string) Kind {
	inner := k
	k.Parse = func(text string) (string, error) {
		if value, err := inner.Parsed(text); err != nil || !bad(value) {
			return value, err
		}
		return "", errors.New(problem)
	}
	return k
}

// SameIf returns a kind in which values that are spelled differently are the same if they pass a test.
func (k Kind) SameIf(same func(want, have string) bool) Kind {
	return k.SameIn(func(want, have string, _ Object) bool { return same(want, have) })
}

// SameBy returns a kind whose values are the same when they have the same meaning.
func SameBy[T comparable](kind Kind, meaning func(value string) T) Kind {
	return kind.SameIf(func(want, have string) bool { return meaning(want) == meaning(have) })
}

// SameIn is SameIf for a test that looks at the rest of the object.
func (k Kind) SameIn(same func(want, have string, context Object) bool) Kind {
	k.Same = same
	return k
}

// Parsing is the kind of the texts that parse accepts, which gets them without their outer blanks.
func Parsing(takes string, parse func(text string) (value string, valid bool), samples ...string) Kind {
	return Kind{Takes: takes, Samples: samples, Parse: func(text string) (string, error) {
		if value, valid := parse(strings.TrimSpace(text)); valid {
			return value, nil
		}
		return "", errors.New("must be " + takes)
	}}
}

// Text is compared byte for byte.
var Text = Kind{Samples: []string{"one", "two"}}

// Trimmed is one line of text whose outer blanks mean nothing.
var Trimmed = Text.After(strings.TrimSpace).Refusing(func(text string) bool { return strings.ContainsFunc(text, unicode.IsControl) },
	"must be one line without control characters")

var flags = map[string]string{"1": "1", "true": "1", "yes": "1", "on": "1", "0": "0", "false": "0", "no": "0", "off": "0"}

// Flag is "1" or "0".
var Flag = Parsing("true or false", func(text string) (string, bool) {
	value, valid := flags[strings.ToLower(text)]
	return value, valid
}, "1", "0")

// Unbounded is the upper limit of a number that has none.
const Unbounded = 1 << 53

func Whole(least, most float64) Kind { return number("a whole number", least, most, true) }

func Decimal(least, most float64) Kind { return number("a number", least, most, false) }

func number(noun string, least, most float64, whole bool) Kind {
	takes := fmt.Sprintf("%s from %s to %s", noun, FormatNumber(least), FormatNumber(most))
	if most == Unbounded {
		takes = fmt.Sprintf("%s of at least %s", noun, FormatNumber(least))
	}
	first := min(max(least, 0)+3, most-1)
	return Parsing(takes, func(text string) (string, bool) {
		value, err := strconv.ParseFloat(text, 64)
		return FormatNumber(value), err == nil && value >= least && value <= most && (!whole || value == math.Trunc(value))
	}, FormatNumber(first), FormatNumber(first+1))
}

// FormatNumber is the one spelling of a number.
func FormatNumber(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

// OneOf is one of a few words, in any letter case.
func OneOf(words ...string) Kind {
	return Parsing("one of "+strings.Join(words, ", "), func(text string) (string, bool) {
		i := slices.IndexFunc(words, func(word string) bool { return strings.EqualFold(word, text) })
		return words[max(i, 0)], i >= 0
	}, words[:min(len(words), 3)]...)
}

// Matching is text that a pattern matches whole.
func Matching(pattern, takes string, samples ...string) Kind {
	expression := regexp.MustCompile(`^(?:` + pattern + `)$`)
	return Parsing(takes, func(text string) (string, bool) { return text, text == "" || expression.MatchString(text) }, samples...)
}

var Duration = Parsing("a duration such as 90s, 20m or 1h30m", func(text string) (string, bool) {
	limit, _ := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	return limit.String(), limit > 0
}, "10m", "1h")

// IPVersion is IPv4, IPv6, or IP for either.
type IPVersion string

const (
	IPv4  IPVersion = "IPv4"
	IPv6  IPVersion = "IPv6"
	AnyIP IPVersion = "IP"
)

func (v IPVersion) holds(address netip.Addr) bool {
	return address.IsValid() && address.Zone() == "" && (v == AnyIP || address.Is4() == (v == IPv4))
}

// Address is the kind of an address without a prefix length.
func (v IPVersion) Address(samples ...string) Kind {
	return Parsing("an "+string(v)+" address without a prefix length", func(text string) (string, bool) {
		address, _ := netip.ParseAddr(text) // A failure gives an address that is not valid.
		return address.String(), v.holds(address)
	}, samples...)
}

// Prefix is the kind of an address with its prefix length, or of one of some words.
func (v IPVersion) Prefix(words []string, samples ...string) Kind {
	takes := strings.Join(append([]string{"an " + string(v) + " address with its prefix length, such as " + samples[0]}, words...), ", or ")
	return Parsing(takes, func(text string) (string, bool) {
		if word := strings.ToLower(text); slices.Contains(words, word) {
			return word, true
		}
		prefix, _ := netip.ParsePrefix(text)
		return prefix.String(), v.holds(prefix.Addr())
	}, samples...)
}
