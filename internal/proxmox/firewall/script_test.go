package firewall

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// sketch reads rules such as "1 2- 3*": a port each, switched off by a dash, with a comment for a star.
func sketch(text string) (rules []rule) {
	for word := range strings.FieldsSeq(text) {
		r := rule{"type": "in", "action": "ACCEPT", "proto": "tcp", "dport": strings.Trim(word, "-*"), "enable": "1"}
		if strings.Contains(word, "*") {
			r["comment"] = "starred"
		}
		if strings.Contains(word, "-") {
			r = r.disabled()
		}
		rules = append(rules, r)
	}
	return rules
}

// lists returns every list that the server would have, from the first to the last.
func lists(old []rule, edits []edit) [][]rule {
	all := [][]rule{old}
	for _, e := range edits {
		all = append(all, after(all[len(all)-1], e, e.rule))
	}
	return all
}

func active(rules []rule) (ports []string) {
	for _, r := range rules {
		if r.enabled() {
			ports = append(ports, r["dport"])
		}
	}
	return ports
}

func TestScriptTakesFewWrites(t *testing.T) {
	for _, test := range []struct {
		old, target string
		writes      int
	}{
		{"1 2 3", "1 2 3", 0},
		{"1 2 3", "1 9 3", 1},
		{"1 2 3", "1 2* 3", 1},
		{"1 2 3", "1 2- 3", 1},
		{"1 2 3", "2 3", 1},
		{"1 2 3", "9 1 2 3", 1},
		{"1 2 3 4 5", "2 3 4 5 1", 1},
		{"1 2 3 4 5", "5 1 2 3 4", 1},
		{"1 2 3", "3* 1 2", 2},
		{"1 2 3", "1 9- 2 3", 2},
		{"1 2 3", "1 9 2 3", 3},
		{"1 2 3", "7 8 9", 3},
		{"1 1 2", "1 2 1", 1},
		{"", "1 2 3", 5},
	} {
		if edits := script(sketch(test.old), sketch(test.target)); len(edits) != test.writes {
			t.Errorf("%q to %q takes %d writes, want %d: %v", test.old, test.target, len(edits), test.writes, edits)
		}
	}
}

func drawRules(t *rapid.T, label string, distinct bool) []rule {
	ports := rapid.SliceOfN(rapid.IntRange(1, 9), 0, 8).Draw(t, label)
	var words []string
	for i, port := range ports {
		if !distinct || slices.Index(ports, port) == i {
			words = append(words, strconv.Itoa(port)+rapid.SampledFrom([]string{"", "", "", "-", "*"}).Draw(t, "mark"))
		}
	}
	return sketch(strings.Join(words, " "))
}

func TestScriptReachesAnyListAndIsNeverWithoutRules(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		old, target := drawRules(t, "old", false), drawRules(t, "target", false)
		all := lists(old, script(old, target))
		if last := all[len(all)-1]; !slices.Equal(normalForms(last), normalForms(target)) {
			t.Fatalf("it ends with %v", last)
		}
		for _, list := range all {
			if len(list) < min(len(old), len(target)) || len(active(list)) == 0 && len(active(old)) > 0 && len(active(target)) > 0 {
				t.Fatalf("it passes through %v", list)
			}
		}
	})
}

func TestScriptKeepsTheOrderThatBothListsAgreeOn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		old, target := drawRules(t, "old", true), drawRules(t, "target", true)
		precedes := func(rules []rule, a, b string) bool {
			first := slices.IndexFunc(rules, func(r rule) bool { return r["dport"] == a })
			return first >= 0 && first < slices.IndexFunc(rules, func(r rule) bool { return r["dport"] == b })
		}
		for _, list := range lists(old, script(old, target)) {
			ports := active(list)
			for i, a := range ports {
				for _, b := range ports[i+1:] {
					if precedes(target, b, a) && !precedes(old, a, b) {
						t.Fatalf("%s is before %s in %v", a, b, ports)
					}
				}
			}
		}
	})
}

// A packet is the set of rules that match it. The first of them decides.
func TestScriptGivesEachPacketTheOldVerdictOrTheNew(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var old, target []rule
		for _, r := range drawRules(t, "rules", true) {
			side := rapid.IntRange(0, 2).Draw(t, "side")
			if side != 0 {
				old = append(old, r)
			}
			if side != 1 {
				target = append(target, r)
			}
		}
		edits := script(old, target)
		all := lists(old, edits)
		for i, e := range edits {
			if e.kind == rewrite && all[i][e.at]["dport"] != e.rule["dport"] {
				return
			}
		}
		for _, packet := range rapid.SliceOfN(rapid.IntRange(0, 1<<9-1), 30, 30).Draw(t, "packets") {
			verdict := func(rules []rule) string {
				for _, port := range active(rules) {
					if packet>>(port[0]-'1')&1 == 1 {
						return port
					}
				}
				return "policy"
			}
			for _, list := range all {
				if v := verdict(list); v != verdict(old) && v != verdict(target) {
					t.Fatalf("packet %b is decided by %s in %v", packet, v, active(list))
				}
			}
		}
	})
}

func BenchmarkScriptReversing200Rules(b *testing.B) {
	var old []rule
	for port := range 200 {
		old = append(old, sketch(strconv.Itoa(port+1))...)
	}
	target := slices.Clone(old)
	slices.Reverse(target)
	for b.Loop() {
		script(old, target)
	}
}
