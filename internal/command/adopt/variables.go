package adopt

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/dialect"
)

// variables are those that a configuration declares.
type variables struct {
	// taken has their names, and those of the project's own.
	taken map[string]bool
	// shared has the name that each variable of several objects got.
	shared       map[string]string
	declarations []string
	secrets      []string
}

// declare returns the expression for an input to an attribute of an object, or to the entry of one under a key.
func (v *variables) declare(o *object, a *dialect.Attr, key string, input *dialect.Input) string {
	if name := v.shared[input.Variable]; name != "" && !input.Secret {
		return "var." + name
	}
	name, doc, rest := input.Variable, input.Doc, fmt.Sprintf("default = %s", literal(cty.StringVal(input.Value)))
	if input.Secret {
		what := strings.TrimSpace(a.Name + " " + key)
		name, doc, rest = o.label+" "+strings.TrimPrefix(what, o.label+"_"), "The "+what+" of "+o.address()+".", "default = null\nsensitive = true"
	}
	name = unused(slug(name), func(name string) bool { return v.taken[name] })
	if v.taken[name] = true; input.Secret {
		v.secrets = append(v.secrets, name)
	} else {
		v.shared[input.Variable] = name
	}
	v.declarations = append(v.declarations, fmt.Sprintf("variable %q {\ndescription = %s\ntype = string\n%s\n}\n", name, literal(cty.StringVal(doc)), rest))
	if input.Secret && !a.IsSensitive {
		// Even a null would be sensitive, and Terraform plans an update to record that.
		return "try(coalesce(var." + name + "), null)"
	}
	return "var." + name
}

func (v *variables) text() []byte {
	var text bytes.Buffer
	if v.secrets != nil {
		text.WriteString("# A secret that is null stays as it is on the server. Set it before you make its object anew.\n\n")
	}
	text.WriteString(strings.Join(slices.Sorted(slices.Values(v.declarations)), "\n"))
	return hclwrite.Format(text.Bytes())
}
