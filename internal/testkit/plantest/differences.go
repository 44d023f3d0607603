package plantest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/diag"
)

// differences lists where after is not before. With open, an unknown value in before may become anything, which is the
// CLI's rule for a second plan and for the result of an apply.
func differences(path cty.Path, before, after cty.Value, open bool) []string {
	t := before.Type()
	comparable := before.IsKnown() && after.IsKnown() && !before.IsNull() && !after.IsNull()
	var found []string
	switch {
	case comparable && t == cty.Number && before.AsBigFloat().Cmp(after.AsBigFloat()) == 0:
	case open && !before.IsKnown(), open && t.IsSetType() && !before.IsWhollyKnown():
	case comparable && t.IsObjectType():
		for _, name := range slices.Sorted(maps.Keys(t.AttributeTypes())) {
			found = append(found, differences(append(path, cty.GetAttrStep{Name: name}), before.GetAttr(name), after.GetAttr(name), open)...)
		}
	case comparable && t.IsListType() && before.LengthInt() == after.LengthInt():
		for i, element := range before.AsValueSlice() {
			found = append(found, differences(path.IndexInt(i), element, after.Index(cty.NumberIntVal(int64(i))), open)...)
		}
	case comparable && t.IsMapType() && slices.Equal(slices.Sorted(maps.Keys(before.AsValueMap())), slices.Sorted(maps.Keys(after.AsValueMap()))):
		for key, element := range before.AsValueMap() {
			found = append(found, differences(path.IndexString(key), element, after.Index(cty.StringVal(key)), open)...)
		}
	case !before.RawEquals(after):
		found = []string{fmt.Sprintf("%s: %s -> %s", diag.PathString(path), Show(before), Show(after))}
	}
	return found
}

// Show writes a value as HCL on one line.
func Show(value cty.Value) string {
	if !value.IsWhollyKnown() {
		return "(known after apply)"
	}
	return strings.Join(strings.Fields(string(hclwrite.TokensForValue(value).Bytes())), " ")
}
