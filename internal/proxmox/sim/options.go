package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// datacenterOptions are those that bear on guests.
var datacenterOptions = schema{
	"mac_prefix":      shaped(`(?i)[a-f0-9][02468ace](:[a-f0-9]{2}){0,2}:?`, "value is not a valid unicast MAC address prefix"),
	"next-id":         compound(each("lower upper", integer)),
	"registered-tags": matching(tagPattern + `(;` + tagPattern + `)*`),
	"tag-style": compound(schema{
		"case-sensitive": boolean, "ordering": enum("config alphabetical"), "shape": enum("full circle dense none"),
		"color-map": matching(`(` + tagPattern + `(:[0-9a-fA-F]{6}){1,2}(;|$))+`),
	}),
	"user-tag-access": compound(schema{
		"user-allow": enum("none list existing free"), "user-allow-list": matching(tagPattern + `(;` + tagPattern + `)*`),
	}),
}

func optionRoutes() []route {
	return []route{
		{at: "GET /cluster/options", handle: readOptions},
		{at: "PUT /cluster/options", params: datacenterOptions.with(schema{"delete": configID.list()}),
			guard: perm("/", "Sys.Modify"), handle: action(updateOptions)},
	}
}

func (s *Server) datacenterOption(key string) props {
	return datacenterOptions[key].parts.parse(s.datacenter[key])
}

func readOptions(c *call) any {
	answer := object{"allowed-tags": c.allowedTags()}
	if c.datacenter.has("tag-style") {
		answer["tag-style"] = datacenterOptions["tag-style"].parts.object(c.datacenterOption("tag-style"))
	}
	if !c.can("/", "Sys.Audit") {
		return answer
	}
	answer["mac_prefix"] = c.macPrefix()
	if len(c.datacenter) > 0 {
		answer["description"] = ""
	}
	if c.datacenter.has("next-id") {
		answer["next-id"] = c.datacenterOption("next-id")
	}
	if c.datacenter.has("registered-tags") {
		answer["registered-tags"] = splitList(c.datacenter["registered-tags"])
	}
	if access := c.datacenterOption("user-tag-access"); len(access) > 0 {
		value := schema{}.object(access)
		if access.has("user-allow-list") {
			value["user-allow-list"] = splitList(access["user-allow-list"])
		}
		answer["user-tag-access"] = value
	}
	return answer
}

func updateOptions(c *call) {
	c.underClusterLock(datacenterConfigLock, "", func() {
		removed := splitList(c.p.take("delete")["delete"])
		for key, value := range c.p {
			c.datacenter[key] = value
		}
		for _, key := range removed {
			delete(c.datacenter, key)
		}
	})
}

func (s *Server) macPrefix() string { return cmp.Or(s.datacenter["mac_prefix"], "BC:24:11") }

func (s *Server) newMAC() string {
	octets := strings.Split(strings.TrimSuffix(strings.ToUpper(s.macPrefix()), ":"), ":")
	for _, octet := range randomBytes(6 - len(octets)) {
		octets = append(octets, fmt.Sprintf("%02X", octet))
	}
	return strings.Join(octets, ":")
}

func (s *Server) normalTags(list string) string {
	style := s.datacenterOption("tag-style")
	if !style.on("case-sensitive") {
		list = strings.ToLower(list)
	}
	var tags []string
	for _, tag := range splitList(list) {
		if !slices.Contains(tags, tag) {
			tags = append(tags, tag)
		}
	}
	if style["ordering"] != "config" {
		slices.Sort(tags)
	}
	return strings.Join(tags, ";")
}

func (c *call) tagPolicy() string {
	return cmp.Or(c.datacenterOption("user-tag-access")["user-allow"], "free")
}

func (c *call) allowedTags() []string {
	var tags []string
	if c.tagPolicy() != "none" {
		tags = splitList(c.datacenterOption("user-tag-access")["user-allow-list"])
	}
	for id, g := range c.guests {
		if oneOf(c.tagPolicy(), "free existing") && c.can(guestPath(id), "VM.Audit") {
			tags = append(tags, splitList(g.conf.values["tags"])...)
		}
	}
	for _, tag := range splitList(c.datacenter["registered-tags"]) {
		if tags = without(tags, tag); c.can("/", "Sys.Modify") {
			tags = append(tags, tag)
		}
	}
	return append([]string{}, sortedSet(tags)...)
}

// needForTags looks at the guest alone: rights on the pool that it is about to join do not count.
func (c *call) needForTags(oldList, newList string) {
	c.need(guestPath(c.vmid()), "VM.Config.Options")
	if c.can("/", "Sys.Modify") {
		return
	}
	before, after := splitList(oldList), splitList(newList)
	for _, tag := range slices.Concat(before, after) {
		if slices.Contains(before, tag) && slices.Contains(after, tag) {
			continue
		}
		if slices.Contains(splitList(c.datacenter["registered-tags"]), tag) || c.tagPolicy() != "free" && !slices.Contains(c.allowedTags(), tag) {
			dieForbidden(fmt.Sprintf("/, Sys.Modify for modifying tag '%s'", tag))
		}
	}
}
