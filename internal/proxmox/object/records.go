package object

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/property"
)

// Records declares a set of blocks or nested objects that is one setting: a property string a line, in no order.
// Each part's address is its option.
func Records(shape dialect.Block, address model.Address, parts ...*dialect.Attr) *dialect.Attr {
	r := records{shape.With(dialect.Attrs(parts)), parts}
	attr := dialect.Converted(shape.Name, r.form.Type(), address, r.decode, r.encode)
	attr.Form, attr.IsRequired = r.form, shape.Min > 0
	kind := model.Kind{Parse: func(text string) (string, error) { return r.canonical(text), nil }}
	return attr.Of(kind, shape.Doc).With(Repeated)
}

// SplitRecords returns the options of each record in a setting.
func SplitRecords(text string) []map[string]string {
	var all []map[string]string
	for line := range strings.Lines(text) {
		all = append(all, property.Parse(line, ""))
	}
	return all
}

// JoinRecords is the inverse of SplitRecords. It sorts the records and drops repeats.
func JoinRecords(all []map[string]string) string {
	lines := make([]string, len(all))
	for i, options := range all {
		lines[i] = property.Format(options, "")
	}
	slices.Sort(lines)
	return strings.Join(slices.Compact(lines), "\n")
}

type records struct {
	form  *dialect.Block
	parts []*dialect.Attr
}

func optionOf(part *dialect.Attr) string { return string(part.Address()) }

// canonical keeps only the declared options, since no configuration could state the others.
func (r records) canonical(text string) string {
	all := SplitRecords(text)
	for i, options := range all {
		all[i] = map[string]string{}
		for _, part := range r.parts {
			all[i][optionOf(part)] = part.Field.Kind.Canonical(options[optionOf(part)])
		}
	}
	return JoinRecords(all)
}

func (r records) decode(value cty.Value) (string, error) {
	var all []map[string]string
	for _, element := range value.AsValueSlice() {
		options := map[string]string{}
		for _, part := range r.parts {
			text, err := part.Setting().DefaultAt(0), error(nil)
			if !element.IsNull() && !element.GetAttr(part.Name).IsNull() {
				texts, _ := part.Codec().Decode(element.GetAttr(part.Name)) // Strings, numbers and flags always decode.
				text = texts[0]
			}
			if text != "" {
				text, err = part.Field.Kind.Parse(text)
			}
			if err != nil {
				return "", fmt.Errorf("each %s %w", part.Name, err)
			} else if text == "" && part.IsRequired {
				return "", fmt.Errorf("each %s must have a value", part.Name)
			}
			options[optionOf(part)] = text
		}
		all = append(all, options)
	}
	switch {
	case all == nil && r.form.Min > 0:
		return "", fmt.Errorf("must have at least %d entry", r.form.Min)
	case all == nil:
		// The CLI sends omitted blocks as an empty set.
		return dialect.Unstated, nil
	}
	return JoinRecords(all), nil
}

func (r records) encode(text string) cty.Value {
	var elements []cty.Value
	for _, options := range SplitRecords(text) {
		members := map[string]cty.Value{}
		for _, part := range r.parts {
			if members[part.Name] = cty.NullVal(part.Type); options[optionOf(part)] != "" {
				members[part.Name] = part.Codec().Spell([]string{options[optionOf(part)]})
			}
		}
		elements = append(elements, cty.ObjectVal(members))
	}
	return r.form.Collect(elements)
}
