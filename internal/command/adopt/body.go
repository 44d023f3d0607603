package adopt

import (
	"cmp"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
)

// body is what a resource or a nested block states.
type body struct {
	attributes []dialect.Stated
	nested     []nested
}

// nested is the blocks of one type.
type nested struct {
	*dialect.Block
	bodies []*body
}

func bodyOf(draft *dialect.Draft) *body {
	b := &body{}
	for _, stated := range draft.Attributes() {
		if form := stated.Attr.Form; form != nil {
			b.add(form, bodiesOfValue(form, stated.Value))
		} else {
			b.attributes = append(b.attributes, stated)
		}
	}
	slices.SortStableFunc(b.attributes, func(a, b dialect.Stated) int { return cmp.Compare(rank(a.Attr), rank(b.Attr)) })
	for i, block := range draft.Block.Blocks {
		var bodies []*body
		for _, inner := range draft.Blocks(i) {
			bodies = append(bodies, bodyOf(inner))
		}
		b.add(block, bodies)
	}
	return b
}

func (b *body) add(block *dialect.Block, bodies []*body) {
	if bodies != nil {
		b.nested = append(b.nested, nested{block, bodies})
	}
}

// bodiesOfValue is for one setting that the schema presents as blocks.
func bodiesOfValue(form *dialect.Block, value cty.Value) (bodies []*body) {
	for _, element := range form.Elements(value) {
		b := &body{}
		for _, a := range form.Attrs {
			if member := element.GetAttr(a.Name); !member.IsNull() {
				b.attributes = append(b.attributes, dialect.Stated{Attr: a, Value: member})
			}
		}
		bodies = append(bodies, b)
	}
	return bodies
}

// rank puts first what tells one block from another, and last what takes several lines.
func rank(a *dialect.Attr) int {
	switch {
	case a.Name == "name" || a.Name == "id" || a.NamesSlot():
		return 0
	case a.IsRequired && a.Field != nil && a.Field.Change == model.ForceNew:
		return 1
	case a.Type.IsMapType():
		return 3
	}
	return 2
}
