package pvesim

import (
	"cmp"
	"crypto/rand"
	"crypto/sha1"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// props are named texts: the parameters of a call, a config section, or the parts of a property string.
type props map[string]string

func (p props) has(key string) bool {
	_, ok := p[key]
	return ok
}

// on is truth as the server's Perl has it: set, not empty and not "0". One space is true.
func (p props) on(key string) bool { return p[key] != "" && p[key] != "0" }

func (p props) int(key string) int { return p.intOr(key, 0) }

func (p props) intOr(key string, fallback int) int {
	if n, err := strconv.Atoi(p[key]); err == nil {
		return n
	}
	return fallback
}

func (p props) number(key string) float64 {
	n, _ := strconv.ParseFloat(p[key], 64)
	return n
}

func (p props) keys() []string { return sortedKeys(p) }

func (p props) clone() props {
	copied := make(props, len(p))
	maps.Copy(copied, p)
	return copied
}

// pick returns those of the blank-separated keys that are set.
func (p props) pick(keys string) props {
	picked := props{}
	for key := range strings.FieldsSeq(keys) {
		if p.has(key) {
			picked[key] = p[key]
		}
	}
	return picked
}

// take removes the blank-separated keys and returns them.
func (p props) take(keys string) props {
	taken := p.pick(keys)
	for key := range taken {
		delete(p, key)
	}
	return taken
}

func (p props) differ(other props, keys string) bool {
	return !maps.Equal(p.pick(keys), other.pick(keys))
}

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

func oneOf(word, words string) bool {
	for candidate := range strings.FieldsSeq(words) {
		if candidate == word {
			return true
		}
	}
	return false
}

func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ';' || r == 0 || unicode.IsSpace(r) })
}

func sortedSet(items []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}

func without(items []string, unwanted string) []string {
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool { return item == unwanted })
}

// family is a config key without its index: "scsi" for scsi3.
func family(key string) string { return strings.TrimRight(key, "0123456789") }

// indexed reports whether key is one of the families followed by an index.
func indexed(key, families string) bool { return family(key) != key && oneOf(family(key), families) }

func keyIndex(key string) int {
	n, _ := strconv.Atoi(key[len(family(key)):])
	return n
}

// slots lists the keys of the blank-separated families, in that order and then by index.
func (p props) slots(families string) []string {
	order := strings.Fields(families)
	var keys []string
	for key := range p {
		if indexed(key, families) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b string) int {
		return cmp.Or(slices.Index(order, family(a))-slices.Index(order, family(b)), keyIndex(a)-keyIndex(b))
	})
	return keys
}

func bit(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

const (
	kib int64 = 1 << (10 * (iota + 1))
	mib
	gib
	tib
)

var sizeUnits = map[string]int64{"": 1, "K": kib, "M": mib, "G": gib, "T": tib}

func parseSize(text string) int64 {
	digits := strings.TrimRight(text, "KMGT")
	n, _ := strconv.ParseFloat(digits, 64)
	return int64(n * float64(sizeUnits[text[len(digits):]]))
}

func formatSize(size int64) string {
	for _, unit := range []string{"T", "G", "M", "K"} {
		if size%sizeUnits[unit] == 0 {
			return fmt.Sprint(size/sizeUnits[unit], unit)
		}
	}
	return fmt.Sprint(size)
}

// gibibytes converts the N of STORAGE:N, rounding up to whole KiB.
func gibibytes(text string) int64 {
	n, _ := strconv.ParseFloat(text, 64)
	return int64(math.Ceil(n*float64(mib))) * kib
}

var percentEscape = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)

func percentDecode(text string) string {
	return percentEscape.ReplaceAllStringFunc(text, func(escape string) string {
		code, _ := strconv.ParseUint(escape[1:], 16, 8)
		return string([]byte{byte(code)})
	})
}

func sha1Hex(text string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(text))) }

func randomBytes(count int) []byte {
	random := make([]byte, count)
	rand.Read(random)
	return random
}

func newUUID() string {
	b := randomBytes(16)
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// trimComment is what is left of a comment after a trip through user.cfg, where a newline is encoded and so survives.
func trimComment(text string) string {
	if text == "0" {
		return ""
	}
	return strings.Trim(text, " ")
}

// setText adds value to an answer unless it is empty.
func setText(answer object, key, value string) {
	if value != "" {
		answer[key] = value
	}
}
