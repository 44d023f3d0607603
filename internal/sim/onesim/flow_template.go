package onesim

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

func createServiceTemplate(f *flowCall) (hash, error) {
	if err := f.validate(f.sent); err != nil {
		return nil, err
	}
	f.sent["registration_time"] = now()
	d, err := f.allocate(templateDocument, f.sent)
	if err != nil {
		return nil, err
	}
	return hash{"DOCUMENT": d.asJSON()}, nil
}

func updateServiceTemplate(f *flowCall) (hash, error) {
	const immutable = "registration_time"
	d, err := f.document()
	if err != nil {
		return nil, err
	}
	if f.sent[immutable] != nil && f.sent.text(immutable) != d.body().text(immutable) {
		return nil, invalid("Immutable value: `service_template/%s` can not be changed", immutable)
	}
	f.sent[immutable] = d.body()[immutable]
	if err := f.validate(f.sent); err != nil {
		return nil, err
	}
	if _, err := f.do("document.update", f.id, wrapped("", f.sent), 0); err != nil {
		return nil, err
	}
	return hash{"DOCUMENT": d.asJSON()}, nil
}

// actOnServiceTemplate reports success for whatever the daemon refuses, except in an instantiation.
func actOnServiceTemplate(f *flowCall) (hash, error) {
	perform, params := f.sent.hash("action").text("perform"), f.sent.hash("action").hash("params")
	switch perform {
	case "instantiate":
		return instantiateService(f)
	case "chown": // Without a group_id it goes to group 0.
		_, _ = f.do("document.chown", f.id, params.int("owner_id"), params.int("group_id"))
	case "chgrp":
		_, _ = f.do("document.chown", f.id, -1, params.int("group_id"))
	case "update":
		var err error
		if f.sent, err = parseHash(params.text("template_json")); err != nil || f.sent == nil || params.has("append") {
			return nil, badRequest("The simulator only replaces a template with JSON")
		}
		if _, err := updateServiceTemplate(f); err != nil && statusFor(err) == http.StatusBadRequest {
			return nil, err
		}
	default:
		if known, _ := f.manage(perform, params); !known {
			return nil, invalid("The simulator lacks the action %s", perform)
		}
	}
	return nil, nil
}

// property is an entry of OneFlow's schema.
type property struct {
	key, class string
	required   bool
	byDefault  any
	words      []string
	pattern    *regexp.Regexp
	unsigned   bool
	items      []property
}

var (
	shutdownAction = property{key: "shutdown_action", class: "string", words: strings.Fields("terminate terminate-hard shutdown shutdown-hard")}

	policySchema = []property{
		{key: "type", class: "string", required: true, words: strings.Fields("CHANGE CARDINALITY PERCENTAGE_CHANGE")},
		{key: "adjust", class: "integer", required: true}, {key: "min_adjust_step", class: "integer"},
	}
	elasticitySchema = slices.Concat(policySchema, counts("period_number", "period"), []property{{key: "expression", class: "string", required: true}}, counts("cooldown"))

	bodySchema = []property{
		{key: "name", class: "string", required: true}, {key: "deployment", class: "string", words: []string{"none", "straight"}, byDefault: "none"},
		{key: "description", class: "string", byDefault: ""}, shutdownAction, {key: "roles", class: "array", required: true},
		{key: "networks", class: "object"}, {key: "networks_values", class: "array"},
	}
)

func counts(keys ...string) (properties []property) {
	for _, key := range keys {
		properties = append(properties, property{key: key, class: "integer", unsigned: true})
	}
	return properties
}

func (c *cloud) roleSchema() []property {
	schema := []property{{key: "name", class: "string", required: true, pattern: regexp.MustCompile(`^\w+$`)}}
	cardinality := property{key: "cardinality", class: "integer", unsigned: true, byDefault: 0}
	if c.release >= release70 {
		schema = append(schema, property{key: "type", class: "string", required: true}, cardinality,
			property{key: "template_id", class: "integer", required: true}, property{key: "template_contents", class: "object"})
	} else {
		schema = append(schema, cardinality, property{key: "vm_template", class: "integer", required: true}, property{key: "vm_template_contents", class: "string"})
	}
	return slices.Concat(schema, []property{{key: "parents", class: "array"}, shutdownAction}, counts("min_vms", "max_vms", "cooldown"), []property{
		{key: "elasticity_policies", class: "array", items: elasticitySchema}, {key: "scheduled_policies", class: "array", items: policySchema},
	})
}

// conform checks an object, adds the defaults, and turns texts into the numbers that they hold.
func conform(h hash, schema []property) error {
	for _, p := range schema {
		switch {
		case h.has(p.key):
			if err := p.check(h); err != nil {
				return err
			}
		case p.required:
			return badRequest("Mandatory document key '%s (%s)' is missing from %s", p.key, p.class, h)
		case p.byDefault != nil:
			h[p.key] = p.byDefault
		}
	}
	return nil
}

func (p property) check(h hash) error {
	must := func(what string) error { return badRequest("KEY: '%s' must %s;", p.key, what) }
	text, isText := h[p.key].(string)
	whole, notWhole := strconv.Atoi(strings.TrimSpace(h.text(p.key)))
	switch {
	case p.class == "string" && !isText:
		return must("be a String")
	case p.words != nil && !slices.Contains(p.words, text):
		return must("be one of " + strings.Join(p.words, ", "))
	case p.pattern != nil && !p.pattern.MatchString(text):
		return must("match regexp /" + p.pattern.String() + "/")
	case p.class == "object" && h.hash(p.key) == nil:
		return must("be an Object")
	case p.class == "array" && h.list(p.key) == nil:
		return must("be an Array")
	case p.class == "integer" && notWhole != nil:
		return must("be an Integer")
	case p.unsigned && whole < 0:
		return must("be greater than or equal to 0")
	case p.class == "integer":
		h[p.key] = whole
	}
	var first error
	for _, item := range h.hashes(p.key) {
		first = cmp.Or(first, conform(item, p.items))
	}
	return first
}

func (c *cloud) validate(body hash) error {
	if c.release >= release70 {
		upgradeFormat(body)
	}
	if err := conform(body, bodySchema); err != nil {
		return err
	}
	seen := map[string]bool{}
	for _, role := range body.hashes("roles") {
		if class := role.text("type"); c.release >= release70 && !slices.Contains([]string{"", "vm", "vr"}, class) {
			return badRequest("Unsupported role type %q", class)
		}
		if err := conform(role, c.roleSchema()); err != nil {
			return err
		}
		switch name := role.text("name"); {
		case seen[name]:
			return badRequest("Role name '%s' is repeated", name)
		case role["min_vms"] != nil && role.int("min_vms") > role.int("cardinality"):
			return badRequest("Role '%s' 'cardinality' must be greater than or equal to 'min_vms'", name)
		case role["max_vms"] != nil && role.int("max_vms") < role.int("cardinality"):
			return badRequest("Role '%s' 'cardinality' must be lower than or equal to 'max_vms'", name)
		}
		seen[role.text("name")] = true
	}
	return nil
}

// upgradeFormat rewrites a body of OpenNebula 6.
func upgradeFormat(body hash) {
	roles := body.hashes("roles")
	if body["roles"] == nil || slices.ContainsFunc(roles, func(role hash) bool { return !role.has("vm_template") && !role.has("vm_template_contents") }) {
		return
	}
	move := func(h hash, from, to string) {
		if h.has(from) {
			h[to] = h[from]
			delete(h, from)
		}
	}
	for _, role := range roles {
		role["template_id"], role["type"] = role.int("vm_template"), "vm"
		if role.has("vm_template_contents") {
			role["template_contents"] = upgradeContents(role.text("vm_template_contents"))
		}
		move(role, "custom_attrs", "user_inputs")
		for _, key := range []string{"vm_template", "vm_template_contents", "custom_attrs_values"} {
			delete(role, key)
		}
	}
	move(body, "custom_attrs", "user_inputs")
	move(body, "custom_attrs_values", "user_inputs_values")
}

var insideVector = regexp.MustCompile(`^[^\[]*\]`)

func upgradeContents(text string) hash {
	values, line := map[string][]any{}, ""
	for more := true; more; {
		var next string
		next, text, more = strings.Cut(text, "\n")
		if line += next; more && insideVector.MatchString(text) {
			line += "\n"
			continue
		}
		if key, value, ok := strings.Cut(line, "="); ok {
			key = strings.TrimSpace(key)
			values[key] = append(values[key], upgradeValue(strings.ReplaceAll(strings.TrimSpace(value), `"`, "")))
		}
		line = ""
	}
	contents := hash{}
	for key, all := range values {
		if contents[key] = all; len(all) == 1 && hashOf(all[0]) == nil {
			contents[key] = all[0]
		}
	}
	return contents
}

func upgradeValue(value string) any {
	if !strings.HasPrefix(value, "[") || !strings.HasSuffix(value, "]") {
		return value
	}
	fields := hash{}
	for pair := range strings.SplitSeq(value[1:len(value)-1], ",") {
		key, text, _ := strings.Cut(pair, "=")
		fields[strings.TrimSpace(key)] = strings.TrimSpace(text)
	}
	return fields
}
