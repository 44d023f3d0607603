package try

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/mattn/go-shellwords"
)

type treatment int

const (
	// unknown flags are refused: a later CLI may add another that writes.
	unknown treatment = iota
	passed
	// implied flags ask for what a trial does anyway.
	implied
	// overruled flags are left out, and the user is told.
	overruled
	writes
)

var planFlags = map[string]struct {
	treatment
	takesValue bool
}{
	"var": {passed, true}, "var-file": {passed, true}, "state": {passed, true}, "parallelism": {passed, true},
	"target": {passed, true}, "target-file": {passed, true}, "exclude": {passed, true}, "exclude-file": {passed, true},
	"replace": {passed, true}, "deprecation": {passed, true},
	"refresh": {passed, false}, "refresh-only": {passed, false}, "destroy": {passed, false},
	"no-color": {passed, false}, "compact-warnings": {passed, false}, "concise": {passed, false}, "show-sensitive": {passed, false},
	"consolidate-warnings": {passed, false}, "consolidate-errors": {passed, false}, "json": {passed, false},
	"detailed-exitcode": {implied, false},
	"input":             {overruled, false}, "lock": {overruled, false}, "lock-timeout": {overruled, true},
	"out": {writes, true}, "generate-config-out": {writes, true}, "state-out": {writes, true}, "backup": {writes, true},
	"json-into": {writes, true},
}

// flags each have the form -NAME or -NAME=VALUE.
type flags []string

// readFlags joins the flags that the CLI would take from the environment with those given, and keeps the harmless.
func readFlags(given []string) (kept flags, notes []string, err error) {
	add := func(words []string, origin string) error {
		for ; len(words) > 0; words = words[1:] {
			if !strings.HasPrefix(words[0], "-") {
				return fmt.Errorf("only flags of plan can stand %s, and each starts with a dash. The directory comes before --", origin)
			}
			word := "-" + strings.TrimLeft(words[0], "-")
			name, value, hasValue := strings.Cut(word[1:], "=")
			flag := planFlags[name]
			if flag.takesValue && !hasValue {
				if words = words[1:]; len(words) == 0 {
					return fmt.Errorf("-%s %s needs a value", name, origin)
				}
				word += "=" + words[0]
			}
			switch {
			case flag.treatment == passed:
				kept = append(kept, word)
			case flag.treatment == unknown:
				return fmt.Errorf("-%s %s is not a flag of plan that is known to change nothing: leave it out", name, origin)
			case flag.treatment == writes && origin == afterDashes:
				return fmt.Errorf("-%s would write a file, and fixpoint try changes nothing: leave it out", name)
			case flag.treatment != implied && value != "false":
				notes = append(notes, fmt.Sprintf("-%s %s is left out: a trial takes no lock, asks nothing and writes no file.", name, origin))
			}
		}
		return nil
	}
	for _, variable := range []string{"TF_CLI_ARGS_plan", "TF_CLI_ARGS"} {
		words, err := shellwords.Parse(os.Getenv(variable))
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", variable, err)
		}
		if err := add(words, "in "+variable); err != nil {
			return nil, nil, err
		}
	}
	err = add(given, afterDashes)
	return kept, notes, err
}

const afterDashes = "after --"

func (f flags) only(names ...string) flags {
	return slices.DeleteFunc(slices.Clone(f), func(flag string) bool {
		name, _, _ := strings.Cut(flag[1:], "=")
		return !slices.Contains(names, name)
	})
}

// value returns what the last flag of that name says, which is empty if there is none.
func (f flags) value(name string) string {
	found := f.only(name)
	if len(found) == 0 {
		return ""
	}
	if _, value, hasValue := strings.Cut(found[len(found)-1], "="); hasValue {
		return value
	}
	return "true"
}

func (f flags) on(name string) bool {
	on, _ := strconv.ParseBool(f.value(name))
	return on
}
