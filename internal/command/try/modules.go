package try

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclparse"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/command/cli"
	"fixpoint/internal/command/try/placeholder"
)

var (
	metaArguments = []string{"count", "for_each", "provider", "depends_on", "lifecycle", "connection", "provisioner"}
	afterDot      = regexp.MustCompile(`\.([a-z][a-z0-9_]*)`)
	moduleFile    = regexp.MustCompile(`^([^.].*)\.(tf|tofu)(\.json)?$`)
)

// moduleFiles lists the files of a module. To OpenTofu, NAME.tofu hides NAME.tf.
func moduleFiles(dir string, tofu bool) (files []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		parts := moduleFile.FindStringSubmatch(entry.Name())
		if parts == nil || entry.IsDir() || parts[2] == "tofu" && !tofu {
			continue
		}
		if tofu && parts[2] == "tf" && exists(filepath.Join(dir, parts[1]+".tofu"+parts[3])) {
			continue
		}
		files = append(files, filepath.Join(dir, entry.Name()))
	}
	return files, err
}

// addConfiguration reads the root module and those that it calls, where init put them.
func (i *inventory) addConfiguration(root, dataDir string) {
	var manifest struct{ Modules []struct{ Key, Dir string } }
	text, _ := os.ReadFile(filepath.Join(dataDir, "modules", "modules.json"))
	_ = json.Unmarshal(text, &manifest) // Without it, each module counts as not installed.
	dirs := map[string]string{}
	for _, module := range manifest.Modules {
		dirs[module.Key] = within(root, module.Dir)
	}
	dirs[""] = root
	for keys := []string{""}; len(keys) > 0; keys = keys[1:] {
		dir, installed := dirs[keys[0]]
		if !installed {
			i.incomplete = true
			continue
		}
		for _, call := range i.addModule(dir) {
			keys = append(keys, strings.TrimPrefix(keys[0]+"."+call, "."))
		}
	}
}

// addModule returns the names of the module's calls.
func (i *inventory) addModule(dir string) (calls []string) {
	files, err := moduleFiles(dir, i.registry == cli.TofuRegistry)
	i.incomplete = i.incomplete || err != nil
	var bodies []hcl.Body
	for _, name := range files {
		parse := hclparse.NewParser().ParseHCLFile
		if strings.HasSuffix(name, ".json") {
			parse = hclparse.NewParser().ParseJSONFile
		}
		file, problems := parse(name)
		if problems.HasErrors() {
			i.incomplete = true
			continue
		}
		bodies = append(bodies, file.Body)
		for _, match := range afterDot.FindAllSubmatch(file.Bytes, -1) {
			i.mentioned[string(match[1])] = true
		}
	}
	sources := i.requiredProviders(bodies)
	scopes := slices.Concat(bodies, bodiesOf(blocks(bodies, "check", "name")))
	for _, block := range slices.Concat(blocks(bodies, "resource", "type", "name"), blocks(scopes, "data", "type", "name")) {
		name := placeholder.Name{Type: block.Labels[0], Data: block.Type == "data"}
		if lacking := i.lack(sources[localProvider(block)], name); lacking != nil {
			addMembers(lacking.Shape, block.Body, metaArguments)
		}
	}
	for _, block := range blocks(bodies, "module", "name") {
		calls = append(calls, block.Labels[0])
	}
	return calls
}

func (i *inventory) requiredProviders(bodies []hcl.Body) map[string]cli.Source {
	sources := map[string]cli.Source{}
	for _, block := range blocks(bodiesOf(blocks(bodies, "terraform")), "required_providers") {
		entries, _ := block.Body.JustAttributes()
		for local, entry := range entries {
			pairs, _ := hcl.ExprMap(entry.Expr)
			for _, pair := range pairs {
				if source := cli.ParseSource(literal(pair.Value)); literal(pair.Key) == "source" && source.IsServed() {
					source.Host = cmp.Or(source.Host, i.registry)
					sources[local], i.used[source] = source, true
				}
			}
		}
	}
	return sources
}

func literal(expression hcl.Expression) string {
	if value, problems := expression.Value(nil); !problems.HasErrors() && value.Type() == cty.String && !value.IsNull() {
		return value.AsString()
	}
	return ""
}

// localProvider returns the module's own name for the provider of a resource or data block.
func localProvider(block *hcl.Block) string {
	content, _, _ := block.Body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "provider"}}})
	if stated := content.Attributes["provider"]; stated != nil {
		if traversal, problems := hcl.AbsTraversalForExpr(stated.Expr); !problems.HasErrors() {
			return traversal.RootName()
		}
	}
	prefix, _, _ := strings.Cut(block.Labels[0], "_")
	return prefix
}

func blocks(bodies []hcl.Body, kind string, labels ...string) (found hcl.Blocks) {
	for _, body := range bodies {
		content, _, _ := body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: kind, LabelNames: labels}}})
		found = append(found, content.Blocks...)
	}
	return found
}

func bodiesOf(blocks hcl.Blocks) (bodies []hcl.Body) {
	for _, block := range blocks {
		bodies = append(bodies, block.Body)
	}
	return bodies
}

// addMembers gives a shape what a body states. In JSON a block reads as an attribute just as well.
func addMembers(shape placeholder.Shape, body hcl.Body, except []string) {
	attributes, _ := body.JustAttributes()
	for name := range attributes {
		if !slices.Contains(except, name) {
			shape.Attribute(name)
		}
	}
	native, isNative := body.(*hclsyntax.Body)
	if !isNative {
		return
	}
	for _, block := range native.Blocks {
		switch {
		case slices.Contains(except, block.Type):
		case block.Type == "dynamic" && len(block.Labels) == 1:
			for _, content := range block.Body.Blocks {
				addMembers(shape.Block(block.Labels[0]), content.Body, nil)
			}
		default:
			addMembers(shape.Block(block.Type), block.Body, nil)
		}
	}
}
