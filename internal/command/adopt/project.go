package adopt

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"fixpoint/internal/command/cli"
)

// project is the directory that is written to, with what it has already.
type project struct {
	dir    string
	bodies cli.Bodies
	// exists is set if it has a configuration or a state.
	exists bool
	// addresses has its resources, and variables the names of its variables.
	addresses, variables map[string]bool
	// provider is the configuration that new resources get, as NAME or NAME.ALIAS.
	provider string

	requiresProvider, requiresOthers, configuresProvider bool
}

const localState = "terraform.tfstate"

// readModule returns the files of a directory that the chosen CLI would read.
func (o Options) readModule(dir string) ([]*hcl.File, error) {
	return cli.ReadModule(dir, !strings.Contains(filepath.Base(o.CLI), "terraform"))
}

func openProject(o Options) (*project, error) {
	p := &project{dir: o.Dir, addresses: map[string]bool{}, variables: map[string]bool{}, provider: o.Platform.Name}
	if o.Dir == "" {
		return p, nil
	}
	files, err := o.readModule(o.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the project in %s: %w", o.Dir, err)
	}
	p.bodies, p.exists = cli.BodiesOfFiles(files), files != nil || exists(filepath.Join(o.Dir, localState))
	for _, block := range p.bodies.Blocks("resource", "type", "name") {
		p.addresses[strings.Join(block.Labels, ".")] = true
	}
	for _, block := range p.bodies.Blocks("variable", "name") {
		p.variables[block.Labels[0]] = true
	}
	if o.List && o.Provider == "" {
		return p, nil
	}
	return p, p.chooseProvider(o)
}

// chooseProvider never guesses among several configurations: they may lead to different clusters.
func (p *project) chooseProvider(o Options) error {
	sources := p.bodies.ServedProviders()
	maps.DeleteFunc(sources, func(_ string, source cli.Source) bool { return source.Type != o.Platform.Name })
	p.requiresProvider, p.requiresOthers = len(sources) > 0, p.bodies.Within("terraform").Within("required_providers") != nil
	if !p.requiresProvider {
		for _, body := range p.bodies.Within("terraform").Within("required_providers") {
			if cli.Argument(body, o.Platform.Name) != nil {
				return fmt.Errorf("the project in %s has a provider %s that Fixpoint cannot stand in for: adopt into another directory", p.dir, o.Platform.Name)
			}
		}
		sources[o.Platform.Name] = cli.Source{Type: o.Platform.Name}.Successor()
	}
	var choices []string
	for _, local := range slices.Sorted(maps.Keys(sources)) {
		before := len(choices)
		for _, block := range p.bodies.Blocks("provider", "name") {
			if block.Labels[0] == local {
				choices = append(choices, strings.TrimSuffix(local+"."+cli.Literal(cli.Argument(block.Body, "alias")), "."))
			}
		}
		if p.configuresProvider = len(choices) > before; !p.configuresProvider {
			choices = append(choices, local)
		}
	}
	asked := strings.TrimSpace(o.Provider)
	if choices = slices.Compact(slices.Sorted(slices.Values(choices))); (asked != "" || len(choices) > 1) && !slices.Contains(choices, asked) {
		return fmt.Errorf("say with --provider which configuration in %s leads to this cluster: %s", p.dir, strings.Join(choices, " or "))
	}
	p.provider = cmp.Or(asked, choices[0])
	return nil
}

// newFile returns the path for a file that neither is nor hides one of the project's.
func (p *project) newFile(name string) string {
	name, isOverride := strings.CutSuffix(name, "_override")
	suffix := map[bool]string{true: "_override"}[isOverride]
	return filepath.Join(p.dir, unused(name, func(name string) bool {
		return slices.ContainsFunc([]string{".tf", ".tofu", ".tf.json", ".tofu.json"}, func(extension string) bool {
			return exists(filepath.Join(p.dir, name+suffix+extension))
		})
	})+suffix+".tf")
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
