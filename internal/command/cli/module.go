package cli

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclparse"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

var moduleFile = regexp.MustCompile(`^([^.].*)\.(tf|tofu)(\.json)?$`)

// ModuleFiles lists the files of a module. To OpenTofu, NAME.tofu hides NAME.tf.
func ModuleFiles(dir string, tofu bool) (files []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		parts := moduleFile.FindStringSubmatch(entry.Name())
		if parts == nil || entry.IsDir() || parts[2] == "tofu" && !tofu {
			continue
		}
		hides := func(other os.DirEntry) bool { return other.Name() == parts[1]+".tofu"+parts[3] }
		if !tofu || parts[2] == "tofu" || !slices.ContainsFunc(entries, hides) {
			files = append(files, filepath.Join(dir, entry.Name()))
		}
	}
	return files, err
}

// ReadModule returns the files of a module that can be parsed, and an error for the others.
func ReadModule(dir string, tofu bool) (files []*hcl.File, err error) {
	names, err := ModuleFiles(dir, tofu)
	for _, name := range names {
		parse := hclparse.NewParser().ParseHCLFile
		if strings.HasSuffix(name, ".json") {
			parse = hclparse.NewParser().ParseJSONFile
		}
		if file, problems := parse(name); problems.HasErrors() {
			err = errors.Join(err, problems)
		} else {
			files = append(files, file)
		}
	}
	return files, err
}

// Bodies are those of a module's files, or of blocks in them.
type Bodies []hcl.Body

func BodiesOfFiles(files []*hcl.File) (bodies Bodies) {
	for _, file := range files {
		bodies = append(bodies, file.Body)
	}
	return bodies
}

// Blocks returns the blocks of a kind, which has these labels.
func (bodies Bodies) Blocks(kind string, labels ...string) (found hcl.Blocks) {
	for _, body := range bodies {
		content, _, _ := body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: kind, LabelNames: labels}}})
		found = append(found, content.Blocks...)
	}
	return found
}

// Within returns the bodies of those blocks.
func (bodies Bodies) Within(kind string, labels ...string) (inner Bodies) {
	for _, block := range bodies.Blocks(kind, labels...) {
		inner = append(inner, block.Body)
	}
	return inner
}

// ServedProviders returns, by the module's name for them, the required providers that ours can answer for.
func (bodies Bodies) ServedProviders() map[string]Source {
	sources := map[string]Source{}
	for _, body := range bodies.Within("terraform").Within("required_providers") {
		entries, _ := body.JustAttributes()
		for local, entry := range entries {
			pairs, _ := hcl.ExprMap(entry.Expr)
			for _, pair := range pairs {
				if source := ParseSource(Literal(pair.Value)); Literal(pair.Key) == "source" && source.IsServed() {
					sources[local] = source
				}
			}
		}
	}
	return sources
}

// Argument returns what a body gives for a name, or nil.
func Argument(body hcl.Body, name string) hcl.Expression {
	content, _, _ := body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: name}}})
	if stated := content.Attributes[name]; stated != nil {
		return stated.Expr
	}
	return nil
}

// Literal returns the text that an expression has by itself, or nothing.
func Literal(expression hcl.Expression) string {
	if expression == nil {
		return ""
	}
	value, problems := expression.Value(nil)
	if text, err := convert.Convert(value, cty.String); !problems.HasErrors() && err == nil && text.IsKnown() && !text.IsNull() {
		return text.AsString()
	}
	return ""
}
