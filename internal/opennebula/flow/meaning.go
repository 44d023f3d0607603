package flow

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

// sameMeaning reports whether OneFlow, sent one body, would store what the other says. It changes both.
func sameMeaning(want, have tree) bool {
	// The conversion loses something, so it is left out where the server would not make it.
	if inFormat6(want) && !inFormat6(have) {
		convertTo7(want)
	}
	return bytes.Equal(encode(normalize(want)), encode(normalize(have)))
}

// known lists the keys of one level that OneFlow's schema knows, by how they can be spelled in more than one way.
type known struct {
	// numbers may be written as text, and optional keys mean nothing while they are null, false or empty.
	numbers, optional []string
	// defaults has what OneFlow adds, as JSON.
	defaults map[string]string
}

var (
	bodyKeys = known{
		optional: strings.Fields(`deployment description shutdown_action user_inputs user_inputs_values custom_attrs custom_attrs_values
			ready_status_gate automatic_deletion networks networks_values on_hold`),
		defaults: map[string]string{"deployment": `"none"`},
	}
	roleKeys = known{
		numbers: strings.Fields("cardinality template_id vm_template min_vms max_vms cooldown"),
		optional: strings.Fields(`template_contents vm_template_contents user_inputs user_inputs_values custom_attrs custom_attrs_values
			parents shutdown_action on_hold elasticity_policies scheduled_policies`),
		defaults: map[string]string{"cardinality": "0"},
	}
	policyKeys = known{numbers: strings.Fields("adjust min_adjust_step period_number period cooldown")}
)

func normalize(body tree) tree {
	bodyKeys.normalize(body)
	for _, role := range children(body, "roles") {
		roleKeys.normalize(role)
		for _, policy := range slices.Concat(children(role, "elasticity_policies"), children(role, "scheduled_policies")) {
			policyKeys.normalize(policy)
		}
	}
	respellFractions(body)
	return body
}

func (k known) normalize(level tree) {
	for key, value := range level {
		if number, ok := wholeNumber(value); ok && slices.Contains(k.numbers, key) {
			value, level[key] = number, number
		}
		text, _ := json.Marshal(value) // It has come from JSON.
		isEmpty := slices.Contains([]string{"false", `""`, "{}", "[]"}, string(text)) && slices.Contains(k.optional, key)
		if value == nil || isEmpty || string(text) == k.defaults[key] {
			delete(level, key)
		}
	}
}

// respellFractions gives numbers such as 0.50 and 1e2 one spelling, since the server writes them in its own way.
func respellFractions(value any) any {
	switch value := value.(type) {
	case tree:
		for key, member := range value {
			value[key] = respellFractions(member)
		}
	case []any:
		for i, item := range value {
			value[i] = respellFractions(item)
		}
	case json.Number:
		if number, err := value.Float64(); err == nil && strings.ContainsAny(value.String(), ".eE") {
			return json.Number(strconv.FormatFloat(number, 'f', -1, 64))
		}
	}
	return value
}

// inFormat6 reports whether a body is written for OpenNebula 6, as OneFlow 7 decides it.
func inFormat6(body tree) bool {
	return !slices.ContainsFunc(children(body, "roles"), func(role tree) bool {
		return role["vm_template"] == nil && role["vm_template_contents"] == nil
	})
}

// convertTo7 predicts what OneFlow 7 stores for a body in the format of 6.
func convertTo7(body tree) {
	rename := func(level tree, from, to string) {
		if level[from] != nil {
			level[to] = level[from]
		}
		delete(level, from)
	}
	for _, role := range children(body, "roles") {
		rename(role, "vm_template", "template_id")
		rename(role, "custom_attrs", "user_inputs")
		if contents, ok := role["vm_template_contents"].(string); ok {
			role["template_contents"] = convertContents(contents)
		}
		delete(role, "vm_template_contents")
		delete(role, "custom_attrs_values")
		role["type"] = "vm"
	}
	rename(body, "custom_attrs", "user_inputs")
	rename(body, "custom_attrs_values", "user_inputs_values")
}

// convertContents splits a template as OneFlow does, which knows nothing of quoting.
func convertContents(text string) tree {
	contents := tree{}
	for _, attribute := range splitAttributes(text) {
		key, value, assigns := strings.Cut(attribute, "=")
		if !assigns {
			continue
		}
		key, value = strings.TrimSpace(key), strings.ReplaceAll(strings.TrimSpace(value), `"`, "")
		var converted any = value
		isVector := strings.HasPrefix(value, "[") && strings.HasSuffix(value, "]")
		if isVector {
			converted = convertVector(value[1 : len(value)-1])
		}
		switch earlier := contents[key].(type) {
		case []any:
			contents[key] = append(earlier, converted)
		case string:
			contents[key] = []any{earlier, converted}
		default:
			if contents[key] = converted; isVector {
				contents[key] = []any{converted}
			}
		}
	}
	return contents
}

func convertVector(text string) tree {
	vector := tree{}
	for field := range strings.SplitSeq(text, ",") {
		if key, value, assigns := strings.Cut(field, "="); assigns {
			vector[strings.TrimSpace(key)] = strings.TrimSpace(value)
		} else if key = strings.TrimSpace(key); key != "" {
			vector[key] = nil
		}
	}
	return vector
}

// splitAttributes splits at each line end after which no ] comes before the next [.
func splitAttributes(text string) (attributes []string) {
	start := 0
	for i := range len(text) {
		if text[i] != '\n' {
			continue
		}
		if next := strings.IndexAny(text[i:], "[]"); next < 0 || text[i+next] == '[' {
			attributes, start = append(attributes, text[start:i]), i+1
		}
	}
	return append(attributes, text[start:])
}
