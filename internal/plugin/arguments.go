package plugin

import (
	"os"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/diag"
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

// Attributes returns the arguments for a schema.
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

// Bool returns a bool argument.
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
			text = primitiveText(block.GetAttr(a.Name))
		}
		for _, variable := range a.Variables {
			if text == "" {
				// A file of variables that was saved on Windows leaves a carriage return.
				text, source = strings.TrimRight(os.Getenv(variable), "\r\n"), variable
			}
		}
		parsed, ok := parseArgument(a.Type, text)
		if given[a.Name] = parsed; !ok {
			expected := "a whole number"
			if a.Type == cty.Bool {
				expected = "true or false"
			}
			problems.Fail(nil, "Invalid provider configuration", source+" must be "+expected+".")
		}
	}
	return given, problems
}

func primitiveText(value cty.Value) string {
	switch {
	case value.IsNull():
		return ""
	case value.Type() == cty.Bool:
		return strconv.FormatBool(value.True())
	case value.Type() == cty.Number:
		return value.AsBigFloat().Text('f', -1)
	}
	return value.AsString()
}

func parseArgument(t cty.Type, text string) (string, bool) {
	if t == cty.String || text == "" {
		return text, true
	}
	text = strings.ToLower(strings.TrimSpace(text))
	if t == cty.Number {
		_, err := strconv.Atoi(text)
		return text, err == nil
	}
	switch text {
	case "true", "1", "yes", "on":
		return "true", true
	case "false", "0", "no", "off":
		return "false", true
	}
	return "", false
}
