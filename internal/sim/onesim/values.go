package onesim

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K {
	keys := slices.AppendSeq(make([]K, 0, len(m)), maps.Keys(m))
	slices.Sort(keys)
	return keys
}

// number reads an integer, or gives 0.
func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

// decimal reads a single-precision number, as the daemon stores CPU and quotas.
func decimal(text string) (float64, bool) {
	f, err := strconv.ParseFloat(text, 32)
	if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
		return 0, false
	}
	return f, true
}

func sixDigits(f float64) string { return strconv.FormatFloat(f, 'g', 6, 64) }

func isYes(text string) bool { return strings.EqualFold(text, "YES") }

func yesNo(b bool) string {
	if b {
		return "YES"
	}
	return "NO"
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

func randomHex(bytes int) string {
	buffer := make([]byte, bytes)
	_, _ = rand.Read(buffer)
	return hex.EncodeToString(buffer)
}

func now() int { return int(time.Now().Unix()) }

// stamped dates a message that the daemon leaves in a template.
func stamped(message string) string { return time.Now().Format(time.ANSIC) + ": " + message }

type idSet map[int]bool

// parseIDs reads a comma-separated list and skips what is not a number.
func parseIDs(list string) idSet {
	ids := idSet{}
	for item := range strings.SplitSeq(list, ",") {
		if id, err := strconv.Atoi(strings.TrimSpace(item)); err == nil {
			ids[id] = true
		}
	}
	return ids
}

func (s idSet) sorted() []int { return sortedKeys(s) }

func (s idSet) join(prefix, separator string) string {
	var items []string
	for _, id := range s.sorted() {
		items = append(items, prefix+strconv.Itoa(id))
	}
	return strings.Join(items, separator)
}

func (s idSet) String() string { return s.join("", ",") }
