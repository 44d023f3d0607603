package adopt

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/plugin"
)

// writer turns one object into HCL, which is not formatted yet.
type writer struct {
	*run
	links *links
	o     *object
}

func (w writer) importBlock() []byte {
	var provider string
	// OpenTofu would look for a provider that is named after the type, whatever the resource says.
	if local, _, _ := strings.Cut(w.project.provider, "."); local != w.Platform.Name {
		provider = "provider = " + w.project.provider + "\n"
	}
	return fmt.Appendf(nil, "import {\n%sto = %s\nid = %s\n}\n", provider, w.o.address(), literal(cty.StringVal(w.o.ImportID)))
}

func (w writer) resource() []byte {
	o := w.o
	parts := []string{w.body(o.body, "")}
	if w.project.provider != w.Platform.Name {
		parts = slices.Insert(parts, 0, "provider = "+w.project.provider+"\n")
	}
	var awaited []string
	for _, other := range o.awaits {
		// It is enough to name the end of a chain.
		if !slices.ContainsFunc(o.awaits, func(later *object) bool { return later.kind.InTurn && slices.Contains(later.awaits, other) }) {
			awaited = append(awaited, other.address())
		}
	}
	if slices.Sort(awaited); awaited != nil {
		parts = append(parts, "depends_on = "+list(awaited)+"\n")
	}
	var rules string
	if m := o.kind.resource.Dialect.Model; w.whole() && (o.kind.Protected || m.HoldsData || m.Data != nil) {
		rules = "prevent_destroy = true\n"
	}
	if o.ignored != nil {
		rules += "ignore_changes = [" + strings.Join(o.ignored, ", ") + "]\n"
	}
	if rules != "" {
		parts = append(parts, "lifecycle {\n"+rules+"}\n")
	}
	var text bytes.Buffer
	for _, note := range o.notes() {
		// A line break in what the server said must not end the comment.
		fmt.Fprintf(&text, "# %s\n", strings.Join(strings.Fields(note), " "))
	}
	fmt.Fprintf(&text, "resource %q %q %s\n", o.kind.typeName, o.label, braced(paragraphs(parts)))
	return text.Bytes()
}

func paragraphs(parts []string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n")
}

func braced(text string) string {
	if text == "" {
		return "{}"
	}
	return "{\n" + text + "}"
}

// list takes a line for each item once they are long.
func list(items []string) string {
	const width = 80
	if line := strings.Join(items, ", "); (len(items) < 2 || len(line) <= width) && !strings.Contains(line, "\n") {
		return "[" + line + "]"
	}
	return "[\n" + strings.Join(items, ",\n") + ",\n]"
}

func (w writer) body(b *body, within string) string {
	parts := []string{""}
	for _, stated := range b.attributes {
		if stated.Attr.Type.IsMapType() {
			parts = append(parts, "")
		}
		parts[len(parts)-1] += stated.Attr.Name + " = " + w.attribute(stated, within) + "\n"
	}
	for _, n := range b.nested {
		var texts []string
		for _, inner := range n.bodies {
			texts = append(texts, braced(w.body(inner, n.Name)))
		}
		if n.Shape == dialect.BlockSet || n.Shape == dialect.NestedSet {
			slices.Sort(texts) // A set's own order goes by ids.
		}
		switch n.Shape {
		case dialect.NestedObject:
			parts = append(parts, n.Name+" = "+texts[0]+"\n")
		case dialect.NestedList, dialect.NestedSet:
			parts = append(parts, n.Name+" = "+list(texts)+"\n")
		default:
			for _, text := range texts {
				parts = append(parts, n.Name+" "+text+"\n")
			}
		}
	}
	return paragraphs(parts)
}

func (w writer) attribute(stated dialect.Stated, within string) string {
	name := stated.Attr.Name
	if owner := w.links.ownerOf(w.o); within == "" && owner != nil && slices.Contains(owner.kind.Shares, name) &&
		owner.values[name] == plugin.Text(stated.Value) && w.links.refer(w.o, owner, lifecycle.Reference{}) {
		return owner.address() + "." + name
	}
	references, specific := w.o.kind.Refers[within+"."+name]
	if !specific {
		references = w.o.kind.Refers[name]
	}
	var spell func(value cty.Value, key string) string
	spell = func(value cty.Value, key string) string {
		var items []string
		switch t, input := value.Type(), stated.Inputs[key]; {
		case input != nil && (input.Secret || input.Variable != ""):
			return w.variables.declare(w.o, stated.Attr, key, input)
		case input != nil && fitsHeredoc.MatchString(input.Value) && !opensTemplate.MatchString(input.Value):
			text := interpolated(input.Value, w.links.mentions(w.o, input.Value, references), func(part string) string { return part })
			return "<<-EOT\n    " + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n    ") + "\n  EOT"
		case value.IsNull() || t == cty.Bool || references == nil && stated.Inputs == nil:
			return literal(value)
		case t.IsPrimitiveType():
			return w.withReferences(value, references)
		case t.IsMapType():
			entries := value.AsValueMap()
			for _, key := range slices.Sorted(maps.Keys(entries)) {
				items = append(items, mapKey(key)+" = "+spell(entries[key], key)+"\n")
			}
			return braced(strings.Join(items, ""))
		}
		for _, element := range value.AsValueSlice() {
			items = append(items, spell(element, key))
		}
		if value.Type().IsSetType() {
			slices.Sort(items)
		}
		return list(items)
	}
	return spell(stated.Value, "")
}

// withReferences writes a string or a number, with a reference in the place of each name in it.
func (w writer) withReferences(value cty.Value, references []lifecycle.Reference) string {
	text := plugin.Text(value)
	mentions := w.links.mentions(w.o, text, references)
	if mentions == nil {
		return literal(value)
	} else if m := mentions[0]; m.end-m.start == len(text) {
		return m.address() + "." + m.attr
	}
	escaped := func(part string) string {
		quoted := literal(cty.StringVal(part))
		return quoted[1 : len(quoted)-1]
	}
	return `"` + interpolated(text, mentions, escaped) + `"`
}

// fitsHeredoc holds for indented JSON, none of whose lines can be taken for the end.
var fitsHeredoc, opensTemplate = regexp.MustCompile(`^\{\n( +["\[\]{}\d].*\n)+\}\n$`), regexp.MustCompile(`[$%]\{`)

func interpolated(text string, mentions []mention, escaped func(string) string) string {
	var template strings.Builder
	end := 0
	for _, m := range mentions {
		fmt.Fprintf(&template, "%s${%s.%s}", escaped(text[end:m.start]), m.address(), m.attr)
		end = m.end
	}
	return template.String() + escaped(text[end:])
}

func mapKey(key string) string {
	if hclsyntax.ValidIdentifier(key) && key != "for" {
		return key
	}
	return literal(cty.StringVal(key))
}

func traversal(path cty.Path) string {
	var text strings.Builder
	for _, step := range path {
		switch step := step.(type) {
		case cty.GetAttrStep:
			text.WriteString("." + step.Name)
		case cty.IndexStep:
			fmt.Fprintf(&text, "[%s]", literal(step.Key))
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}

func literal(value cty.Value) string {
	tokens := hclwrite.TokensForValue(value)
	for _, token := range tokens {
		// Bare, this key would start a for expression.
		if token.Type == hclsyntax.TokenIdent && string(token.Bytes) == "for" {
			token.Bytes = []byte(`"for"`)
		}
	}
	return string(tokens.Bytes())
}
