package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"

	"fixpoint/internal/testkit/acceptance"
)

// event is a line of go test -json.
type event struct{ Action, Package, Test, Output, Key, Value string }

// test is a package, a test or a subtest.
type test struct {
	name, verdict string
	parent        *test
	types         []string
	output        []string

	inSuite, hasSubtests, hasFailedSubtest bool
}

type counts struct{ passed, failed, skipped int }

func (c counts) plus(more counts) counts {
	return counts{c.passed + more.passed, c.failed + more.failed, c.skipped + more.skipped}
}

// report gathers the results of one run of go test.
type report struct {
	title string
	out   io.Writer
	tests map[string]*test
	ended []*test
}

func newReport(title string, out io.Writer) *report {
	return &report{title: title, out: out, tests: map[string]*test{}}
}

func (r *report) read(events io.Reader) error {
	lines := bufio.NewScanner(events)
	lines.Buffer(nil, 1<<24)
	for lines.Scan() {
		var e event
		if json.Unmarshal(lines.Bytes(), &e) != nil {
			e = event{Action: "build-output", Output: lines.Text() + "\n"}
		}
		r.note(e)
	}
	return lines.Err()
}

// find returns a test, and makes it below the nearest one whose name its own starts with.
func (r *report) find(pkg, name string) *test {
	key := pkg + " " + name
	if r.tests[key] == nil {
		t := &test{name: strings.TrimSpace(strings.TrimPrefix(key, "fixpoint/"))}
		for name != "" && t.parent == nil {
			name = name[:max(0, strings.LastIndex(name, "/"))]
			t.parent = r.tests[pkg+" "+name]
		}
		r.tests[key] = t
	}
	return r.tests[key]
}

var framing = regexp.MustCompile(`^\s*(=== |--- )`)

func (r *report) note(e event) {
	if e.Action == "run" {
		delete(r.tests, e.Package+" "+e.Test) // With -count, each run has a verdict of its own.
	}
	t := r.find(e.Package, e.Test)
	switch e.Action {
	case "build-output":
		fmt.Fprint(r.out, e.Output)
	case "output":
		if !framing.MatchString(e.Output) {
			t.output = append(t.output, e.Output)
		}
	case "attr":
		t.inSuite = t.inSuite || e.Key == acceptance.ServerAttribute
		if e.Key == acceptance.TypeAttribute && !slices.Contains(t.types, e.Value) {
			t.types = append(t.types, e.Value)
		}
	case "pass", "fail", "skip":
		t.verdict, r.ended = e.Action, append(r.ended, t)
		if t.parent != nil && (e.Action != "skip" || !strings.HasSuffix(t.name, "/"+acceptance.Comparison)) {
			t.parent.hasSubtests = true
		}
		if e.Action == "fail" {
			r.fail(t)
		} else if t.parent != nil && t.inSuite {
			fmt.Fprintf(r.out, "%s %s\n", e.Action, t.name)
		}
		if e.Action == "pass" {
			t.output = nil
		}
	}
}

func (r *report) fail(t *test) {
	if t.parent != nil {
		t.parent.hasFailedSubtest = true
	} else {
		// A panic leaves its test without a verdict.
		for _, cut := range r.tests {
			if cut.verdict == "" && strings.HasPrefix(cut.name, t.name+" ") {
				t.output = append(t.output, cut.output...)
			}
		}
	}
	fmt.Fprintf(r.out, "FAIL %s\n%s", t.name, strings.Join(t.output, ""))
}

func (r *report) hasFailure() bool {
	return slices.ContainsFunc(r.ended, func(t *test) bool { return t.verdict == "fail" })
}

// rows returns the types that a test counts for, and whether it is part of the suite.
func (t *test) rows() (types []string, inSuite bool) {
	for at := t; at != nil; at = at.parent {
		if inSuite = inSuite || at.inSuite; types == nil {
			types = at.types
		}
	}
	if types == nil {
		types = []string{"(no single type)"}
	}
	return types, inSuite
}

var sourcePosition = regexp.MustCompile(`^\s*\w+\.go:\d+: `)

// reason is the last thing that a test logged.
func (t *test) reason() string {
	for _, line := range slices.Backward(t.output) {
		if sourcePosition.MatchString(line) {
			return strings.TrimSpace(sourcePosition.ReplaceAllString(line, ""))
		}
	}
	return ""
}

// printTable prints the results by type, then what was skipped and why, then what failed.
func (r *report) printTable() (total counts) {
	byType, skipped := map[string]counts{}, map[string][]string{}
	var failed []string
	for _, t := range r.ended {
		types, inSuite := t.rows()
		var one counts
		switch {
		case t.verdict == "fail" && !t.hasFailedSubtest:
			one.failed, failed = 1, append(failed, t.name)
		case t.hasSubtests || !inSuite || t.verdict == "skip" && t.reason() == "":
			continue
		case t.verdict == "skip":
			_, name, _ := strings.Cut(t.name, " ")
			heading := strings.Join(types, ", ") + ": " + t.reason()
			one.skipped, skipped[heading] = 1, append(skipped[heading], name)
		default:
			one.passed = 1
		}
		total = total.plus(one)
		for _, name := range types {
			byType[name] = byType[name].plus(one)
		}
	}
	fmt.Fprintf(r.out, "\n%s\n", r.title)
	table := tabwriter.NewWriter(r.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "Type\tPassed\tFailed\tSkipped")
	for _, name := range slices.Sorted(maps.Keys(byType)) {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\n", name, byType[name].passed, byType[name].failed, byType[name].skipped)
	}
	_ = table.Flush()
	for _, heading := range slices.Sorted(maps.Keys(skipped)) {
		fmt.Fprintf(r.out, "Skipped, %s\n    %s\n", heading, strings.Join(skipped[heading], "\n    "))
	}
	for _, name := range failed {
		fmt.Fprintln(r.out, "Failed:", name)
	}
	return total
}
