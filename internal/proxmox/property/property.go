// Package property reads and writes Proxmox's property strings: NAME=VALUE options joined by commas, of which the main
// one may go without its name.
package property

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
)

func options(text, main string) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for part := range strings.SplitSeq(text, ",") {
			name, value, named := strings.Cut(strings.TrimSpace(part), "=")
			if !named {
				name, value = main, name
			}
			if (named || value != "") && !yield(name, value) {
				return
			}
		}
	}
}

// Parse returns the options by name. Without a main option, a value that has no name is left out.
func Parse(text, main string) map[string]string {
	all := maps.Collect(options(text, main))
	delete(all, "")
	return all
}

// Format joins the options that have a value: the main one first, and then in the order of their names.
func Format(all map[string]string, main string) string {
	return join(slices.Sorted(maps.Keys(all)), all, main)
}

func join(names []string, all map[string]string, main string) string {
	var parts []string
	for _, name := range names {
		switch value := all[name]; {
		case value == "":
		case name == main && !strings.Contains(value, "="):
			parts = slices.Insert(parts, 0, value)
		default:
			parts = append(parts, name+"="+value)
		}
	}
	return strings.Join(parts, ",")
}

// Attr is a string in which a user writes some options of a key. State names the main one only if it is a number, as
// the server does.
func Attr(name string, key model.Key, main string, names ...string) *dialect.Attr {
	decode := func(value cty.Value) ([]string, error) {
		texts := make([]string, len(names))
		for option, text := range options(value.AsString(), main) {
			switch i := slices.Index(names, strings.ToLower(strings.TrimSpace(option))); {
			case i < 0:
				return nil, fmt.Errorf("takes NAME=VALUE pairs joined by commas, with the names %s, and has %q", strings.Join(names, ", "), strings.TrimPrefix(option+"="+text, "="))
			case texts[i] != "":
				return nil, fmt.Errorf("has %s twice", names[i])
			default:
				texts[i] = strings.TrimSpace(text)
			}
		}
		return texts, nil
	}
	encode := func(values []string) cty.Value {
		all, unnamed := map[string]string{}, main
		for i, value := range values {
			if all[names[i]] = value; names[i] == main && strings.Trim(value, "0123456789") == "" {
				unnamed = ""
			}
		}
		return cty.StringVal(join(names, all, unnamed))
	}
	addresses := make([]model.Address, len(names))
	for i, option := range names {
		addresses[i] = key.At(option)
	}
	return dialect.Bound(name, cty.String, dialect.Codec{Decode: decode, Encode: encode}, addresses...)
}
