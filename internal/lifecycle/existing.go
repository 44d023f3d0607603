package lifecycle

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/plugin"
)

// Importable marks the error of a creation that has found an object in its way, which an import id names. The user
// gets the error as a sentence, and then the import block.
func Importable(err error, importID string) error { return importable{err, importID} }

type importable struct {
	error
	id string
}

func (e importable) Unwrap() error { return e.error }

// withImportBlock indents the block, because the CLI wraps only the lines that start at the margin. The CLI does not
// tell a provider a resource's name.
func withImportBlock(ctx context.Context, err error) error {
	var found importable
	if !errors.As(err, &found) {
		return err
	}
	return fmt.Errorf("%w.\n\nIf it is the one you mean, add this block, with this resource's name for NAME, and apply again:\n\n"+
		"  import {\n    to = %s.NAME\n    id = %s\n  }", err, plugin.TypeName(ctx), hclwrite.TokensForValue(cty.StringVal(found.id)).Bytes())
}
