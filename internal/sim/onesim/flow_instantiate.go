package onesim

import (
	"slices"
	"strings"
)

func instantiateService(f *flowCall) (hash, error) {
	d, err := f.document()
	if err != nil {
		return nil, err
	}
	body, merge := d.body(), f.sent.hash("action").hash("params").hash("merge_template")
	if merge == nil {
		merge = hash{}
	}
	if err := f.checkInputs(body, merge); err != nil {
		return nil, err
	}
	if err := chooseNetworks(body, merge); err != nil {
		return nil, err
	}
	if f.release >= release70 {
		mergeByName(body, merge)
	}
	body = f.deepMerge(body, merge)
	if err := f.validate(body); err != nil {
		return nil, invalid("%s", err)
	}
	body["state"], body["start_time"] = servicePending, now()
	for _, role := range body.hashes("roles") {
		role["state"] = servicePending
	}
	if d, err = f.allocate(serviceDocument, body); err != nil {
		return nil, err
	}
	answer := hash{"DOCUMENT": d.asJSON()}
	s := f.open(d)
	defer s.save()
	return answer, s.deployNetworks()
}

// inputsKey is what the release calls user inputs.
func (c *cloud) inputsKey() string {
	if c.release < release70 {
		return "custom_attrs"
	}
	return "user_inputs"
}

func (c *cloud) checkInputs(body, merge hash) error {
	key := c.inputsKey()
	if old := merge["custom_attrs_values"]; old != nil {
		delete(merge, "custom_attrs_values")
		merge[key+"_values"] = old
	}
	for name := range body.hash(key) {
		if merge[key+"_values"] == nil {
			return badRequest("The Service template specifies User Inputs but no values have been found")
		} else if _, given := merge.hash(key + "_values")[name]; !given {
			return badRequest("Verify that every User Input have its corresponding value defined")
		}
	}
	return nil
}

// chooseNetworks takes the defaults from declarations such as "M|network|LAN| |id:0", unless values are given.
func chooseNetworks(body, merge hash) error {
	declared := body.hash("networks")
	if declared != nil && merge["networks_values"] == nil {
		values := []any{}
		for _, name := range sortedKeys(declared) {
			fields := strings.Split(declared.text(name), "|")
			if len(fields) < 5 {
				return badRequest("Wrong networks format")
			}
			how, id, _ := strings.Cut(strings.TrimSpace(fields[4]), ":")
			values = append(values, hash{name: hash{how: id}})
		}
		merge["networks_values"] = values
	}
	for name := range declared {
		if !slices.ContainsFunc(merge.hashes("networks_values"), func(values hash) bool { return values[name] != nil }) {
			return badRequest("Every network key must have its value defined at networks_value")
		}
	}
	return nil
}

// mergeByName lays the roles and networks of an instantiation over those of their names, and takes them out of it.
func mergeByName(body, merge hash) {
	for _, given := range merge.hashes("networks_values") {
		others := slices.DeleteFunc(body.list("networks_values"), func(own any) bool { return slices.Equal(sortedKeys(hashOf(own)), sortedKeys(given)) })
		body["networks_values"] = append(others, given)
	}
	for i, role := range body.hashes("roles") {
		for _, given := range merge.hashes("roles") {
			if given.text("name") == role.text("name") {
				body.list("roles")[i] = mergeHashes(role, given, func(own, given []any) []any { return slices.Concat(own, given) })
			}
		}
	}
	delete(merge, "networks_values")
	delete(merge, "roles")
}

func (c *cloud) deepMerge(own, given hash) hash {
	return mergeHashes(own, given, func(own, given []any) []any {
		if c.release >= release70 {
			return slices.Concat(own, given)
		}
		for i, item := range given {
			if i >= len(own) || hashOf(own[i]) == nil || hashOf(item) == nil {
				return given
			}
			own[i] = c.deepMerge(hashOf(own[i]), hashOf(item))
		}
		return own
	})
}

// mergeHashes changes own, and returns it.
func mergeHashes(own, given hash, lists func(own, given []any) []any) hash {
	for key, value := range given {
		switch {
		case own.hash(key) != nil && given.hash(key) != nil:
			mergeHashes(own.hash(key), given.hash(key), lists)
		case own.list(key) != nil && given.list(key) != nil:
			own[key] = lists(own.list(key), given.list(key))
		default:
			own[key] = value
		}
	}
	return own
}
