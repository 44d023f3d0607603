package certificates

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/object"
)

// A plugin's data has a line NAME=VALUE for each variable.

var (
	namePattern   = regexp.MustCompile(`^[\w.-]+$`)
	variableValue = model.Trimmed
)

func variableName(name string) (string, error) {
	if !namePattern.MatchString(name) {
		return "", errors.New("a variable's name must be letters, digits and underscores")
	}
	return name, nil
}

// pluginData undoes the server's reading of each byte as a character.
func pluginData(reply object.Reply) string {
	text := reply.Text("data")
	var bytes []byte
	for _, character := range text {
		if character > unicode.MaxLatin1 {
			return text
		}
		bytes = append(bytes, byte(character))
	}
	if !utf8.Valid(bytes) {
		return text
	}
	return string(bytes)
}

// splitVariable returns no name for a line that is something else, such as a comment.
func splitVariable(line string) (name, value string) {
	if name, value, found := strings.Cut(strings.TrimSpace(line), "="); found && namePattern.MatchString(name) {
		return name, strings.TrimSpace(value)
	}
	return "", ""
}

func parseVariables(data string) map[string]string {
	variables := map[string]string{}
	for line := range strings.Lines(data) {
		if name, value := splitVariable(line); name != "" {
			variables[name] = value
		}
	}
	return variables
}

// editVariables takes the steps, and keeps every other line.
func editVariables(data string, steps []converge.Step) string {
	lines := model.Lines(data)
	for _, step := range steps {
		lines = slices.DeleteFunc(lines, func(line string) bool {
			name, _ := splitVariable(line)
			return name == step.Address.Option()
		})
		if step.To != "" {
			lines = append(lines, step.Address.Option()+"="+step.To)
		}
	}
	return strings.Join(lines, "\n")
}

func formatVariables(variables cty.Value) (string, error) {
	var lines []string
	for name, given := range variables.AsValueMap() {
		if _, err := variableName(name); err != nil {
			return "", err
		} else if given.IsNull() {
			continue
		}
		value, err := variableValue.Parsed(given.AsString())
		if err != nil {
			return "", fmt.Errorf("%s %w", name, err)
		}
		lines = append(lines, name+"="+value)
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n"), nil
}

func variablesValue(data string) cty.Value {
	if data == "" {
		return cty.NullVal(cty.Map(cty.String))
	}
	return dialect.StringMap(parseVariables(data))
}
