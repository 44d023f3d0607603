package adopt

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/command/cli"
	"fixpoint/internal/dialect"
	"fixpoint/internal/release"
)

func providersText(provider string) []byte {
	var version string
	if strings.Contains(release.Version, "-") {
		// Init takes a prerelease only by its exact version.
		version = fmt.Sprintf("\nversion = %q", release.Version)
	}
	return hclwrite.Format(fmt.Appendf(nil, `terraform {
  required_providers {
    %[1]s = {
      source = %[2]q%[3]s
    }
  }
}

# The endpoint and the credentials come from the environment.
provider %[1]q {}
`, provider, cli.Source{Type: provider}.Successor(), version))
}

func (g *guest) importText() []byte {
	return fmt.Appendf(nil, "import {\n  to = %s\n  id = \"%d\"\n}\n", g.address(), g.ID)
}

func (g *guest) resourceText() []byte {
	var text bytes.Buffer
	for _, note := range g.notes() {
		// A line break in what the server said must not end the comment.
		fmt.Fprintf(&text, "# %s\n", strings.Join(strings.Fields(note), " "))
	}
	fmt.Fprintf(&text, "resource %q %q {\n", g.kind.typeName, g.label)
	writeBody(&text, g.config.Draft)
	var ignored []string
	for _, omission := range g.config.Omitted {
		if omission.Ignored {
			ignored = append(ignored, traversal(omission.Path))
		}
	}
	if ignored != nil {
		fmt.Fprintf(&text, "\nlifecycle {\nignore_changes = [%s]\n}\n", strings.Join(ignored, ", "))
	}
	text.WriteString("}\n")
	return hclwrite.Format(text.Bytes())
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

func literal(value cty.Value) []byte {
	tokens := hclwrite.TokensForValue(value)
	for _, token := range tokens {
		// Bare, this key would start a for expression.
		if token.Type == hclsyntax.TokenIdent && string(token.Bytes) == "for" {
			token.Bytes = []byte(`"for"`)
		}
	}
	return tokens.Bytes()
}

// rank puts first what tells one block from another, and last what takes several lines.
func rank(stated dialect.Stated) int {
	switch a := stated.Attr; {
	case a.Name == "name" || a.NamesSlot():
		return 0
	case a.Type.IsMapType():
		return 2
	}
	return 1
}

func writeBody(text *bytes.Buffer, draft *dialect.Draft) {
	start := text.Len()
	gap := func() {
		if text.Len() > start {
			text.WriteString("\n")
		}
	}
	attributes := draft.Attributes()
	slices.SortStableFunc(attributes, func(a, b dialect.Stated) int { return cmp.Compare(rank(a), rank(b)) })
	for _, stated := range attributes {
		if stated.Attr.Type.IsMapType() {
			gap()
		}
		fmt.Fprintf(text, "%s = %s\n", stated.Attr.Name, literal(stated.Value))
	}
	for i, nested := range draft.Block.Blocks {
		for _, inner := range draft.Blocks(i) {
			var body bytes.Buffer
			writeBody(&body, inner)
			if gap(); body.Len() == 0 {
				fmt.Fprintf(text, "%s {}\n", nested.Name)
			} else {
				fmt.Fprintf(text, "%s {\n%s}\n", nested.Name, body.Bytes())
			}
		}
	}
}
