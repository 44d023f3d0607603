package plugin

import (
	"errors"
	"os"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/diag"
	"fixpoint/internal/model"
)

// Argument is an optional attribute of a provider block, for which environment variables can stand in.
type Argument struct {
	Name, Doc string
	Type      cty.Type
	// Variables are tried in order when the block does not give a value.
	Variables             []string
	Sensitive, Deprecated bool
}

// Arguments declares a provider block, or a block within it.
type Arguments []Argument

func (all Arguments) Attributes() []Attribute {
	attributes := make([]Attribute, len(all))
	for i, a := range all {
		attributes[i] = Attribute{Name: a.Name, Doc: a.Doc, Type: a.Type, Optional: true, Sensitive: a.Sensitive, Deprecated: a.Deprecated}
		if len(a.Variables) > 0 {
			attributes[i].Doc += " Environment: " + strings.Join(a.Variables, ", ") + "."
		}
	}
	return attributes
}

// Given holds the value of each string, number and bool argument as text. A bool is "true" or "false".
type Given map[string]string

func (g Given) Bool(name string) bool { return g[name] == "true" }

// Int returns a number argument, or the fallback if it was not given.
func (g Given) Int(name string, fallback int) int {
	if number, err := strconv.Atoi(g[name]); err == nil {
		return number
	}
	return fallback
}

// Read returns the arguments from a known block, which may be null, and from the environment.
func (all Arguments) Read(block cty.Value) (Given, diag.List) {
	given := Given{}
	var problems diag.List
	for _, a := range all {
		if !a.Type.IsPrimitiveType() {
			continue
		}
		text, source := "", a.Name
		if !block.IsNull() {
			text = Text(block.GetAttr(a.Name))
		}
		for _, variable := range a.Variables {
			if text == "" {
				// A file of variables that was saved on Windows leaves a carriage return.
				text, source = strings.TrimRight(os.Getenv(variable), "\r\n"), variable
			}
		}
		var err error
		if given[a.Name], err = parseArgument(a.Type, text); err != nil {
			problems.Fail(nil, "Invalid provider configuration", source+" "+err.Error()+".")
		}
	}
	return given, problems
}

// Text writes a string, a number or a bool, and gives "" for a value that is null or unknown.
func Text(value cty.Value) string {
	switch {
	case !value.IsKnown() || value.IsNull():
		return ""
	case value.Type() == cty.Bool:
		return strconv.FormatBool(value.True())
	case value.Type() == cty.Number:
		return value.AsBigFloat().Text('f', -1)
	}
	return value.AsString()
}

func parseArgument(t cty.Type, text string) (string, error) {
	if t == cty.String || text == "" {
		return text, nil
	} else if t == cty.Bool {
		flag, err := model.Flag.Parsed(strings.TrimSpace(text))
		return map[string]string{"1": "true", "0": "false"}[flag], err
	}
	text = strings.TrimSpace(text)
	if _, err := strconv.Atoi(text); err != nil {
		return text, errors.New("must be a whole number")
	}
	return text, nil
}
