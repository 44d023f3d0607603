package adopt_test

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fixpoint/internal/command/adopt"
	"fixpoint/internal/testkit/clitest"
)

var seed = flag.Uint64("seed", 1, "the seed of the random guests")

// hostile texts must come back from a configuration exactly as they went into the server.
var hostile = []string{
	"plain", "${var.x} and %{ if y }", "$${escaped} $$${thrice} %%{ too } $ %", `"quoted" \backslash\ \n`, "café Ærø 東京", "cafe\u0301, decomposed",
	"two\nlines\n\tand a tab", "# not a comment */ EOT }", "a=b,c;d", "<b>&amp;</b>",
}

// fakeSecret is in every secret that a test gives a guest.
const fakeSecret = "fake-hunter2"

// dice makes random choices.
type dice struct{ *rand.Rand }

func newDice() dice { return dice{rand.New(rand.NewPCG(*seed, 0))} }

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

// word picks one of the blank-separated words.
func (d dice) word(words string) string { return d.pick(strings.Fields(words)...) }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// some returns about a quarter of the options, each after a comma. An option has its choices after "=", joined by "|".
func (d dice) some(options string) (text string) {
	for option := range strings.FieldsSeq(options) {
		if name, choices, _ := strings.Cut(option, "="); d.oneIn(4) {
			text += "," + name + "=" + d.pick(strings.Split(choices, "|")...)
		}
	}
	return text
}

// environment gives the test only these variables of the providers'.
func environment(t testing.TB, variables ...string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "PROXMOX_VE_") || strings.HasPrefix(name, "PM_") || strings.HasPrefix(name, "OPENNEBULA_") {
			t.Setenv(name, "")
		}
	}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

// adoption is one run of adopt.
type adoption struct {
	adopt.Options
	t      testing.TB
	report string
	err    error
}

func tryAdopt(t testing.TB, options adopt.Options) adoption {
	var report bytes.Buffer
	if options.Out = &report; options.Dir == "" {
		options.Dir = filepath.Join(t.TempDir(), "out")
	}
	if options.Progress == nil {
		options.Progress = io.Discard
	}
	err := adopt.Run(t.Context(), options)
	return adoption{options, t, report.String(), err}
}

func mustAdopt(t testing.TB, options adopt.Options) adoption {
	t.Helper()
	a := tryAdopt(t, options)
	if a.err != nil {
		t.Fatalf("%v\n%s", a.err, a.report)
	}
	return a
}

func readFile(t testing.TB, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func (a adoption) guests() string { return readFile(a.t, a.Dir, "guests.tf") }

// newProject gives the CLI a home of its own.
func newProject(t *testing.T, cli clitest.CLI, variables []string) clitest.Project {
	return cli.New(t, append([]string{"HOME=" + t.TempDir()}, variables...)...)
}

func (a adoption) project(t *testing.T, cli clitest.CLI, variables []string) clitest.Project {
	project := newProject(t, cli, variables)
	if err := os.CopyFS(project.Dir, os.DirFS(a.Dir)); err != nil {
		t.Fatal(err)
	}
	return project
}

func onlyImports(t *testing.T, project clitest.Project, count int, flags ...string) string {
	t.Helper()
	output := project.Expect(0, append([]string{"plan", "-no-color"}, flags...)...)
	if !strings.Contains(output, fmt.Sprintf("Plan: %d to import, 0 to add, 0 to change, 0 to destroy.", count)) {
		var changes []string
		_, actions, _ := strings.Cut(output, "will perform the following actions")
		for line := range strings.Lines(actions) {
			if text := strings.TrimSpace(line); strings.HasPrefix(text, "Plan:") || strings.Contains(text, " be updated") || strings.Contains(text, " be replaced") ||
				strings.HasPrefix(text, "~ ") || strings.HasPrefix(text, "+ ") || strings.HasPrefix(text, "- ") {
				changes = append(changes, line)
			}
		}
		t.Fatalf("the plan should only import %d:\n%s", count, strings.Join(changes, ""))
	}
	return output
}

func has(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
}

func lacks(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if at := strings.Index(text, phrase); at >= 0 {
			t.Errorf("%q should not be in:\n%s", phrase, text[max(at-200, 0):min(at+400, len(text))])
		}
	}
}

func fails(t testing.TB, err error, phrases ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("there should be an error that says %q", phrases)
	}
	has(t, err.Error(), phrases...)
}
