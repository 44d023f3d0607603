package try

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/plugin"
)

// effectsFile has a line of JSON for each effect. A saved plan has no warnings, and the CLI drops some even from its output.
const effectsFile = "effects.jsonl"

type effect struct {
	Guest  string        `json:"guest"`
	Kind   converge.Gate `json:"effect"`
	Detail string        `json:"detail"`
}

// reportEffects has a provider append to the file. Several may do so at once, so each line is one write.
func reportEffects(provider *plugin.Provider, name string) {
	report := func(guest string, caused converge.Effect) {
		line, _ := json.Marshal(effect{guest, caused.Gate, caused.Name}) // Strings always encode.
		file, err := os.OpenFile(name, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		if err == nil {
			_, err = file.Write(append(line, '\n'))
			err = errors.Join(err, file.Close())
		}
		if err != nil {
			panic(err) // It fails the plan, whose summary would otherwise lack an effect.
		}
	}
	for _, resource := range provider.Resources {
		if ours, ok := resource.(*lifecycle.Resource); ok {
			ours.Run.Report = report
		}
	}
}

type effects []effect

// readEffects returns those that a pipeline can forbid, by guest.
func readEffects(name string) (effects, error) {
	text, err := os.ReadFile(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	all, gone := effects{}, map[string]bool{}
	for line := range bytes.Lines(text) {
		var found effect
		if err := json.Unmarshal(line, &found); err != nil {
			return nil, fmt.Errorf("reading the plan's effects: %w", err)
		}
		all, gone[found.Guest] = append(all, found), gone[found.Guest] || found.Kind == converge.Replace
	}
	// With -replace, the CLI has planned an update first.
	all = slices.DeleteFunc(all, func(e effect) bool {
		return e.Kind == "" || gone[e.Guest] && (e.Kind == converge.Restart || e.Kind == converge.Migrate)
	})
	slices.SortFunc(all, func(a, b effect) int {
		return cmp.Or(strings.Compare(a.Guest, b.Guest), slices.Index(converge.Gates, a.Kind)-slices.Index(converge.Gates, b.Kind), strings.Compare(a.Detail, b.Detail))
	})
	return slices.Compact(all), nil
}

// withTainted adds the replacements that the provider has not told from creations, since they state no id.
func (all effects) withTainted(tainted []*tfjson.ResourceChange) effects {
	for _, resource := range tainted {
		before, _ := resource.Change.Before.(map[string]any)
		id := path.Base(fmt.Sprint(before["id"])) // Telmate's is node/qemu/100.
		if !slices.ContainsFunc(all, func(e effect) bool { return e.Kind == converge.Replace && slices.Contains(strings.Fields(e.Guest), id) }) {
			all = append(all, effect{resource.Address, converge.Replace, "a replacement, with the loss of its data, since it is tainted"})
		}
	}
	return all
}

func (all effects) print(out io.Writer) {
	fmt.Fprint(out, "\nEffects\n")
	if len(all) == 0 {
		fmt.Fprintln(out, "  No guest is restarted, migrated or replaced, and no data is lost.")
	}
	for i, e := range all {
		if i == 0 || all[i-1].Guest != e.Guest {
			fmt.Fprintln(out, "  "+e.Guest)
		}
		fmt.Fprintf(out, "    %-10s  %s\n", e.Kind, e.Detail)
	}
}

// printJSON writes one more line in the form of the CLI's own.
func (all effects) printJSON(out io.Writer) {
	line, _ := json.Marshal(struct { // Strings always encode.
		Type    string  `json:"type"`
		Effects effects `json:"effects"`
	}{"fixpoint_effects", all})
	fmt.Fprintf(out, "%s\n", line)
}
