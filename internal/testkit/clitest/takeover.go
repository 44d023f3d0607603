package clitest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	tfjson "github.com/hashicorp/terraform-json"

	"fixpoint/internal/command/cli"
)

// Takeover hands a project from an incumbent to our provider and back, on one server.
type Takeover struct {
	// Incumbent ends the name of the variable FIXPOINT_INCUMBENT_NAME, which holds the path of its program.
	Incumbent string
	// Config names the incumbent as its provider's source. Edited is Config with a change that is made in place.
	Config, Edited string
	// Earlier, if not empty, is applied by the incumbent before Config.
	Earlier string
	// SkipsOurCreation leaves out the way back with what we have created.
	SkipsOurCreation bool
	// Variables connect both providers.
	Variables []string
}

// Run checks that the incumbent, when it has the project back, plans nothing that it did not plan on its own state.
func (k Takeover) Run(t *testing.T, c CLI) {
	variable := "FIXPOINT_INCUMBENT_" + k.Incumbent
	program := os.Getenv(variable)
	if program == "" {
		t.Skipf("%s does not name the incumbent's program", variable)
	}
	dir := t.TempDir()
	servedFrom := func(providerDir string) Project {
		project, err := cli.NewProject(c.program, dir, providerDir, k.Variables...)
		if err != nil {
			t.Fatal(err)
		}
		return Project{project, t}
	}
	theirs, ours := func() Project { return servedFrom(filepath.Dir(program)) }, func() Project { return servedFrom(c.providerDir) }

	for _, config := range slices.Compact([]string{cmp.Or(k.Earlier, k.Config), k.Config}) {
		theirs().Write("main.tf", config)
		theirs().Expect(0, "apply", "-auto-approve", "-no-color")
	}
	own := theirs().changes()
	t.Logf("on its own state the incumbent plans %v", own)
	goBack := func(after string) {
		t.Helper()
		changes := theirs().changes()
		for _, path := range slices.Sorted(maps.Keys(changes)) {
			if _, known := own[path]; !known {
				t.Errorf("after %s the incumbent plans %s: %s", after, path, changes[path])
			}
		}
	}

	ours().Quiet()
	ours().Apply()
	goBack("our apply without changes")
	ours().Write("main.tf", k.Edited)
	ours().Expect(2, "plan", "-detailed-exitcode", "-no-color")
	ours().Apply()
	goBack("our edit")
	ours().Destroy()
	if !k.SkipsOurCreation {
		ours().Apply()
		goBack("our creation")
		ours().Destroy()
	}
}

// changes plans, and returns each action and each value that changes, by its address.
func (p Project) changes() map[string]string {
	p.t.Helper()
	p.Expect(0, "plan", "-no-color", "-out=plan")
	var plan tfjson.Plan
	if err := json.Unmarshal([]byte(p.Expect(0, "show", "-json", "plan")), &plan); err != nil {
		p.t.Fatal(err)
	}
	found := map[string]string{}
	for _, resource := range plan.ResourceChanges {
		if change := resource.Change; !change.Actions.NoOp() {
			found[fmt.Sprint(resource.Address, change.Actions)] = "this action"
			compare(resource.Address, change.Before, change.After, found)
		}
	}
	return found
}

// compare walks two values of a plan's JSON, whose shape is the provider's.
func compare(path string, before, after any, found map[string]string) {
	objectBefore, wasObject := before.(map[string]any)
	objectAfter, isObject := after.(map[string]any)
	listBefore, wasList := before.([]any)
	listAfter, isList := after.([]any)
	switch {
	case wasObject && isObject:
		for name, value := range objectBefore {
			compare(path+"."+name, value, objectAfter[name], found)
		}
	case wasList && isList && len(listBefore) == len(listAfter):
		for i := range listBefore {
			compare(fmt.Sprintf("%s[%d]", path, i), listBefore[i], listAfter[i], found)
		}
	case !reflect.DeepEqual(before, after):
		found[path] = fmt.Sprintf("%#v -> %#v", before, after)
	}
}
