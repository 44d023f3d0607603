package adopt

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"fixpoint/internal/command/cli"
	"fixpoint/internal/model"
)

const stateVersion = 4

// managed is an object that a state has, or that an import block is about to give it.
type managed struct {
	// resource is set if a new resource can refer to it.
	resource *object
	// elsewhere is set if the project has it under another provider configuration, which may lead to another cluster.
	elsewhere bool
}

// readStates fails if it cannot read one: an object that is taken for unmanaged would get a second owner.
func (r *run) readStates(ctx context.Context) error {
	r.managed, r.taken = map[string]*managed{}, map[string][]string{}
	if r.List && !r.project.exists && r.Dir != "" {
		return fmt.Errorf("there is no project in %q: run this in one, or name projects and state files with --state", r.Dir)
	}
	for _, path := range r.States {
		if _, err := r.addState(ctx, path, false); err != nil {
			return fmt.Errorf("cannot read the state of %s: %w", path, err)
		}
	}
	if !r.project.exists {
		return nil
	}
	state, err := r.addState(ctx, r.Dir, true)
	if err != nil {
		return fmt.Errorf("cannot read the state of %s: %w", r.Dir, err)
	} else if r.List {
		return nil
	}
	return r.addImports(state)
}

func (r *run) addState(ctx context.Context, path string, own bool) (state cli.State, err error) {
	text, err := r.stateText(ctx, path)
	if err != nil || text == nil {
		return state, err
	}
	// The decoder's own error could quote a secret.
	if json.NewDecoder(transform.NewReader(bytes.NewReader(text), unicode.BOMOverride(transform.Nop))).Decode(&state) != nil || state.Version != stateVersion {
		return state, errors.New("it is no state as state pull prints it. For one that is encrypted or remote, name the project's directory")
	}
	_, alias, _ := strings.Cut(r.project.provider, ".")
	module := r.project.bodies
	if !own {
		files, _ := r.readModule(path) // A state file has none, and then counts alone.
		module = cli.BodiesOfFiles(files)
	}
	configured := resourcesIn(module)
	for _, stored := range state.Resources {
		address, resource := stored.Type+"."+stored.Name, r.catalog.resource(stored.Type)
		inRoot := own && stored.Module == "" && stored.Mode == "managed"
		isConfigured := inRoot && r.project.addresses[address]
		if inRoot {
			r.project.addresses[address] = true
		}
		if stored.Mode != "managed" || resource == nil || r.catalog.byModel[resource.Dialect.Model] == nil && resource.Adoption == nil {
			continue
		}
		k := cmp.Or(r.catalog.byModel[resource.Dialect.Model], &kind{resource.Adoption, stored.Type, resource})
		for _, instance := range stored.Instances {
			value, problems := resource.Upgrade(instance.Version, instance.Attributes)
			if problems.Failed() {
				return state, fmt.Errorf("%s: %w", address, problems.Err())
			}
			if body := configured[address]; body != nil && stored.Module == "" {
				value = withoutUnstated(value, body, k.LeftToOthers)
			}
			settings, err := resource.Described(value)
			if err != nil {
				return state, fmt.Errorf("%s: %w", address, err)
			}
			_, itsAlias := instance.ProviderOf(stored.Provider)
			m := &managed{elsewhere: own && itsAlias != alias}
			if m.elsewhere && r.List && r.Provider != "" {
				continue
			}
			if k.Takes != nil {
				keys, member := k.Takes(settings)
				for _, key := range keys {
					r.taken[key] = append(r.taken[key], member)
				}
			}
			if k.Key == nil {
				continue
			}
			if isConfigured && !m.elsewhere && instance.Index == nil && resource.Dialect.Root == k.resource.Dialect.Root {
				m.resource = &object{kind: &kind{k.Adoption, stored.Type, resource}, label: stored.Name}
				m.resource.describe(settings, value)
			}
			if r.manage(k.Key(settings), m); k.Covers != nil {
				for _, key := range k.Covers(settings) {
					r.manage(key, &managed{elsewhere: m.elsewhere})
				}
			}
		}
	}
	return state, nil
}

// resourcesIn returns the blocks of a module by address.
func resourcesIn(module cli.Bodies) map[string]cli.Bodies {
	bodies := map[string]cli.Bodies{}
	for _, block := range module.Blocks("resource", "type", "name") {
		address := strings.Join(block.Labels, ".")
		bodies[address] = append(bodies[address], block.Body)
	}
	return bodies
}

// withoutUnstated clears those of some members that a resource does not state. After an import its state shows them,
// although nothing manages them.
func withoutUnstated(state cty.Value, bodies cli.Bodies, members []string) cty.Value {
	values := state.AsValueMap()
	for _, name := range members {
		stated := bodies.Blocks(name) != nil || slices.ContainsFunc(bodies, func(body hcl.Body) bool { return cli.Argument(body, name) != nil }) ||
			slices.ContainsFunc(bodies.Blocks("dynamic", "name"), func(block *hcl.Block) bool { return block.Labels[0] == name })
		if value, ok := values[name]; ok && !stated {
			values[name] = cty.NullVal(value.Type())
		}
	}
	return cty.ObjectVal(values)
}

func (r *run) manage(key string, m *managed) {
	if other := r.managed[key]; other == nil || other.resource == nil && !m.elsewhere {
		r.managed[key] = m
	}
}

// stateText returns a file, or what a project's CLI has for its state, which is nil before the first apply.
func (r *run) stateText(ctx context.Context, path string) ([]byte, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		text, err := os.ReadFile(path)
		return append([]byte{}, text...), err
	}
	if files, err := cli.ModuleFiles(path, true); files == nil && !exists(filepath.Join(path, localState)) {
		return nil, cmp.Or(err, errors.New("it has no .tf files"))
	}
	program, err := cli.Choose(r.CLI, path)
	if err != nil {
		return nil, err
	}
	var complaint bytes.Buffer
	pull := exec.CommandContext(ctx, program, "state", "pull")
	pull.Dir, pull.Env, pull.Stderr = path, append(os.Environ(), "TF_INPUT=0", "CHECKPOINT_DISABLE=1", "TF_CLI_ARGS=-no-color"), &complaint
	output, err := pull.Output()
	if err != nil {
		return nil, fmt.Errorf("%s state pull has failed there (%w):\n%s", filepath.Base(program), err, bytes.TrimSpace(complaint.Bytes()))
	}
	return cli.Pulled(output), nil
}

// addImports counts what the project is about to import, as it is after an adoption that was not applied yet.
func (r *run) addImports(state cli.State) error {
	for _, block := range r.project.bodies.Blocks("import") {
		typeName, name := importTarget(cli.Argument(block.Body, "to"))
		resource := r.catalog.resource(typeName)
		if resource == nil || r.catalog.byModel[resource.Dialect.Model] == nil {
			continue
		}
		id := cli.Literal(cli.Argument(block.Body, "id"))
		if identity, err := resource.Dialect.ParseID(strings.TrimSpace(id)); id != "" && err == nil {
			r.manage(r.catalog.byModel[resource.Dialect.Model].Key(model.NewObject(identity)), &managed{})
		} else if !state.Has(typeName, name) {
			return fmt.Errorf("%s: adopt cannot tell what this block imports, and might write it a second time: apply it first", block.DefRange)
		}
	}
	return nil
}

// importTarget returns the type and name in an address that may have modules before them, and an index after.
func importTarget(to hcl.Expression) (typeName, name string) {
	if to == nil {
		return "", ""
	}
	address, problems := hcl.AbsTraversalForExpr(to)
	if problems.HasErrors() && len(to.Variables()) > 0 {
		address = to.Variables()[0]
	}
	for _, step := range address {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			name = step.Name
		case hcl.TraverseAttr:
			typeName, name = name, step.Name
		}
	}
	return typeName, name
}

// referable returns the project's resources for objects that the cluster still has.
func (r *run) referable() (resources []*object) {
	for _, o := range r.skipped {
		if resource := r.managed[o.key].resource; resource != nil && !slices.Contains(resources[max(0, len(resources)-1):], resource) {
			resource.Found = o.Found
			resources = append(resources, resource)
		}
	}
	return resources
}
