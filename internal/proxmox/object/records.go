package object

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
)

// Records declares a set of blocks or nested objects that is one setting: a property string a line, in no order.
// Each part's address is its option.
func Records(shape converge.Block, address string, parts ...*Field) *Field {
	members := make(converge.Members, len(parts))
	for i, part := range parts {
		members[i] = part.Attr.Doc(part.Setting.Doc)
	}
	r := records{shape.With(members), parts}
	attr := converge.Converted(shape.Name, r.form.Type(), address, r.decode, r.encode)
	attr.Form, attr.IsRequired = r.form, shape.Min > 0
	kind := converge.Kind{Parse: func(text string) (string, error) { return r.canonical(text), nil }}
	return New(attr, kind, shape.Doc).Repeated()
}

// SplitRecords returns the options of each record in a setting.
func SplitRecords(text string) []map[string]string {
	var all []map[string]string
	for line := range strings.Lines(text) {
		all = append(all, ParseProperties(line, ""))
	}
	return all
}

// JoinRecords is the inverse of SplitRecords. It sorts the records and drops repeats.
func JoinRecords(all []map[string]string) string {
	lines := make([]string, len(all))
	for i, options := range all {
		lines[i] = FormatProperties(options)
	}
	slices.Sort(lines)
	return strings.Join(slices.Compact(lines), "\n")
}

type records struct {
	form  *converge.Block
	parts []*Field
}

// canonical keeps only the declared options, since no configuration could state the others.
func (r records) canonical(text string) string {
	all := SplitRecords(text)
	for i, options := range all {
		all[i] = map[string]string{}
		for _, part := range r.parts {
			all[i][part.address()] = part.Setting.Kind.Canonical(options[part.address()])
		}
	}
	return JoinRecords(all)
}

func (r records) decode(value cty.Value) (string, error) {
	var all []map[string]string
	for _, element := range value.AsValueSlice() {
		options := map[string]string{}
		for _, part := range r.parts {
			text, err := part.Attr.DefaultAt(0), error(nil)
			if !element.IsNull() && !element.GetAttr(part.Attr.Name).IsNull() {
				texts, _ := part.Attr.Decode(element.GetAttr(part.Attr.Name)) // Strings, numbers and flags always decode.
				text = texts[0]
			}
			if text != "" {
				text, err = part.Setting.Kind.Parse(text)
			}
			if err != nil {
				return "", fmt.Errorf("each %s %w", part.Attr.Name, err)
			} else if text == "" && part.Attr.IsRequired {
				return "", fmt.Errorf("each %s must have a value", part.Attr.Name)
			}
			options[part.address()] = text
		}
		all = append(all, options)
	}
	switch {
	case all == nil && r.form.Min > 0:
		return "", fmt.Errorf("must have at least %d entry", r.form.Min)
	case all == nil:
		// The CLI sends omitted blocks as an empty set.
		return converge.Unstated, nil
	}
	return JoinRecords(all), nil
}

func (r records) encode(text string) cty.Value {
	var elements []cty.Value
	for _, options := range SplitRecords(text) {
		members := map[string]cty.Value{}
		for _, part := range r.parts {
			if members[part.Attr.Name] = cty.NullVal(part.Attr.Type); options[part.address()] != "" {
				members[part.Attr.Name] = part.Attr.Spell([]string{options[part.address()]})
			}
		}
		elements = append(elements, cty.ObjectVal(members))
	}
	return r.form.Collect(elements)
}
