package converge

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/zclconf/go-cty/cty"
)

// Kind says which values a field takes, and when two spellings mean the same.
type Kind struct {
	// Parse returns the spelling to send, or says what is wrong. Its error must not quote the value, which may be
	// secret. Nil accepts anything.
	Parse func(text string) (string, error)
	// Same compares parsed values where equal text is too strict. The context is the object as it will be.
	Same func(want, have string, context Settings) bool
	// Show writes a parsed value as a user would. It may be nil.
	Show func(value string) string
	// Takes describes the valid values for the reference. It may be empty.
	Takes   string
	Samples []string
}

func (k Kind) parse(text string) (string, error) {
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
	if parsed, err := k.parse(text); err == nil {
		return parsed
	}
	return text
}

func (k Kind) same(want, have string, context Settings) bool {
	want, have = k.Canonical(want), k.Canonical(have)
	// The CLI composes the accents in every string, so no configuration can spell a decomposed one.
	return want == have || cty.NormalizeString(want) == cty.NormalizeString(have) || k.Same != nil && k.Same(want, have, context)
}

// Sampled returns the kind with other samples.
func (k Kind) Sampled(samples ...string) Kind {
	k.Samples = samples
	return k
}

// Text is compared byte for byte.
var Text = Kind{Samples: []string{"one", "two"}}

// Trimmed is one line of text whose outer blanks mean nothing.
var Trimmed = Kind{
	Parse: func(text string) (string, error) {
		text = strings.TrimSpace(text)
		if strings.ContainsFunc(text, unicode.IsControl) {
			return "", errors.New("must be one line without control characters")
		}
		return text, nil
	},
	Samples: Text.Samples,
}

// Flag is "1" or "0".
var Flag = Kind{
	Parse: func(text string) (string, error) {
		switch strings.ToLower(strings.TrimSpace(text)) {
		case "1", "true", "yes", "on":
			return "1", nil
		case "0", "false", "no", "off":
			return "0", nil
		}
		return "", errors.New("must be true or false")
	},
	Samples: []string{"1", "0"},
}

// Unbounded is the upper limit of a number that has none.
const Unbounded = 1 << 53

// Whole is a whole number within limits.
func Whole(least, most float64) Kind { return number("a whole number", least, most, true) }

// Decimal is a number within limits.
func Decimal(least, most float64) Kind { return number("a number", least, most, false) }

func number(noun string, least, most float64, whole bool) Kind {
	takes := fmt.Sprintf("%s from %s to %s", noun, formatNumber(least), formatNumber(most))
	if most == Unbounded {
		takes = fmt.Sprintf("%s of at least %s", noun, formatNumber(least))
	}
	first := min(max(least, 0)+3, most-1)
	return Kind{
		Parse: func(text string) (string, error) {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			if inRange := value >= least && value <= most; err != nil || !inRange || whole && value != math.Trunc(value) {
				return "", errors.New("must be " + takes)
			}
			return formatNumber(value), nil
		},
		Takes:   takes,
		Samples: []string{formatNumber(first), formatNumber(first + 1)},
	}
}

func formatNumber(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

// OneOf is one of a few words, in any letter case.
func OneOf(words ...string) Kind {
	takes := "one of " + strings.Join(words, ", ")
	return Kind{
		Parse: func(text string) (string, error) {
			i := slices.IndexFunc(words, func(word string) bool { return strings.EqualFold(word, strings.TrimSpace(text)) })
			if i < 0 {
				return "", errors.New("must be " + takes)
			}
			return words[i], nil
		},
		Takes:   takes,
		Samples: words[:min(len(words), 3)],
	}
}

// Matching is text that a pattern matches whole, without its outer blanks.
func Matching(pattern, takes string, samples ...string) Kind {
	expression := regexp.MustCompile(`^(?:` + pattern + `)$`)
	return Kind{
		Parse: func(text string) (string, error) {
			if text = strings.TrimSpace(text); text != "" && !expression.MatchString(text) {
				return "", errors.New("must be " + takes)
			}
			return text, nil
		},
		Takes:   takes,
		Samples: samples,
	}
}

// Words splits a list as people write one: by commas, semicolons or white space.
func Words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) })
}

// ListOf is words of a kind, in an order that matters, sent with a separator. Repeats mean nothing.
func ListOf(item Kind, separator string, samples ...string) Kind {
	kind := Kind{
		Parse: func(text string) (string, error) {
			var items []string
			seen := map[string]bool{}
			for i, word := range Words(text) {
				parsed, err := item.parse(word)
				if err != nil {
					return "", fmt.Errorf("item %d %w", i+1, err)
				}
				if !seen[parsed] {
					items, seen[parsed] = append(items, parsed), true
				}
			}
			return strings.Join(items, separator), nil
		},
		Samples: samples,
	}
	if item.Takes != "" {
		kind.Takes = "items that are each " + item.Takes
	}
	return kind
}

// SetOf is a ListOf whose order means nothing.
func SetOf(item Kind, separator string, samples ...string) Kind {
	kind := ListOf(item, separator, samples...)
	kind.Same = func(want, have string, _ Settings) bool { return SameSet(Words(want), Words(have)) }
	return kind
}

// SameSet reports whether two lists have the same members.
func SameSet(a, b []string) bool {
	members := func(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }
	return slices.Equal(members(a), members(b))
}
