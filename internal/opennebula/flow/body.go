package flow

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

// tree is a JSON object. OneFlow keeps keys that it does not know, so its shape is open. Numbers are json.Number.
type tree = map[string]any

// parseTree's errors quote nothing, since the text may hold passwords.
func parseTree(text []byte) (tree, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var parsed tree
	err := decoder.Decode(&parsed)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("must be JSON, and has a mistake in line %d", 1+bytes.Count(text[:min(int(syntax.Offset), len(text))], []byte("\n")))
	}
	if _, rest := decoder.Token(); err != nil || parsed == nil || !errors.Is(rest, io.EOF) {
		return nil, errors.New("must be one JSON object")
	}
	return parsed, nil
}

// encode sorts the keys.
func encode(value tree) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // It has come from JSON, or is made of texts and numbers.
	return bytes.TrimSpace(out.Bytes())
}

// children returns the objects in the list at a key.
func children(parent tree, key string) (found []tree) {
	list, _ := parent[key].([]any)
	for _, item := range list {
		if child, ok := item.(tree); ok {
			found = append(found, child)
		}
	}
	return found
}

func child(parent tree, key string) tree {
	found, _ := parent[key].(tree)
	return found
}

// wholeNumber reads a number, or a text that holds one.
func wholeNumber(value any) (int, bool) {
	number, err := strconv.ParseFloat(strings.TrimSpace(fmt.Sprint(value)), 64)
	return int(number), err == nil
}

// The keys of a body that say nothing about the services that it describes.
const (
	registrationKey = "registration_time"
	claimKey        = string(object.Claim)
)

// wrap returns a body in the form of the template attribute.
func wrap(body tree) string {
	delete(body, registrationKey)
	delete(body, claimKey)
	return string(encode(tree{"TEMPLATE": tree{"BODY": body}}))
}

// unwrap returns the body in a value of the template attribute, or nil.
func unwrap(template string) tree {
	parsed, _ := parseTree([]byte(template)) // What is not JSON has no body.
	return child(child(parsed, "TEMPLATE"), "BODY")
}

var templateKind = model.Kind{
	Takes: `JSON of the form {"TEMPLATE": {"BODY": {...}}}`,
	Parse: func(text string) (string, error) {
		text = api.Clean(text)
		if _, err := parseTree([]byte(text)); err != nil {
			return "", err
		}
		body := unwrap(text)
		if body == nil {
			return "", errors.New(`must have the form {"TEMPLATE": {"BODY": {...}}}`)
		}
		_, named := body["name"].(string)
		if _, hasRoles := body["roles"].([]any); !named || !hasRoles {
			return "", errors.New("must have a name and a list of roles in its BODY")
		}
		text = wrap(body)
		return text, api.CheckText(text)
	},
	Same: func(want, have string, _ model.Object) bool { return sameMeaning(unwrap(want), unwrap(have)) },
	// Its values may be passwords.
	Show: func(template string) string {
		return "a BODY with the keys " + strings.Join(model.Sorted(unwrap(template)), ", ")
	},
}

var extraKind = model.Kind{
	Takes: "a JSON object",
	Parse: func(text string) (string, error) {
		if text = api.Clean(text); text == "" {
			return "", nil
		}
		parsed, err := parseTree([]byte(text))
		if err != nil {
			return "", err
		}
		text = string(encode(parsed))
		return text, api.CheckText(text)
	},
	Samples: []string{`{"description":"one"}`, `{"description":"two"}`},
}
