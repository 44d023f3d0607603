package pvesim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

var (
	location  = compound(schema{"latitude": numberIn(-90, 90).required(), "longitude": numberIn(-180, 180).required(), "name": text}).only(9)
	transport = compound(schema{"type": enum("secure insecure").main().required(), "network": network})
)

var datacenterOptions = schema{
	"bwlimit": bandwidthLimits, "consent-text": text.upTo(65536), "console": enum("applet vv html5 xtermjs"), "description": text.upTo(65536),
	"email_from": userDetails["email"], "fencing": enum("watchdog hardware both"), "http_proxy": matching(`http://.*`), "location": location,
	"keyboard":    enum("de de-ch da en-gb en-us es fi fr fr-be fr-ca fr-ch hu is it ja lt mk nl no pl pt pt-br sv sl tr"),
	"language":    enum("ar ca da de en es eu fa fr hr he it ja ka kr nb nl nn pl pt_BR ru sl sv tr ukr zh_CN zh_TW"),
	"max_workers": integerIn(1, unbounded), "migration": transport, "migration_unsecure": boolean, "replication": transport.only(9),
	"ha": compound(schema{"shutdown_policy": enum("freeze failover conditional migrate").required()}),
	"crs": compound(schema{
		"ha": enum("basic static").since9("dynamic"), "ha-rebalance-on-start": boolean, "ha-auto-rebalance": boolean.only(9),
		"ha-auto-rebalance-method": enum("bruteforce topsis").needs("ha-auto-rebalance").only(9),
	}.with(each("ha-auto-rebalance-hold-duration ha-auto-rebalance-margin ha-auto-rebalance-threshold", numberIn(0, unbounded).needs("ha-auto-rebalance").only(9)))),
	"notify": compound(each("fencing replication", enum("always never")).with(
		each("target-fencing target-package-updates target-replication", text), schema{"package-updates": enum("auto always never")})),
	"u2f":             compound(each("appid origin", text)),
	"webauthn":        compound(each("id origin rp", text).with(schema{"allow-subdomains": boolean})),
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
	answer, visible := object{"allowed-tags": c.allowedTags()}, c.datacenter.pick("console tag-style consent-text")
	if c.can("/", "Sys.Audit") {
		visible = c.datacenter.with(props{"mac_prefix": c.macPrefix(), "description": c.datacenter["description"]})
	}
	for key, value := range visible {
		switch f := datacenterOptions[key]; {
		case key == "registered-tags":
			answer[key] = splitList(value)
		case key == "migration_unsecure":
			answer[key] = f.typed(value)
		case f.parts == nil || value == "" || oneOf(key, "bwlimit location"):
			answer[key] = value
		default:
			parts := f.partsObject(value)
			if list, ok := parts["user-allow-list"].(string); ok {
				parts["user-allow-list"] = splitList(list)
			}
			answer[key] = parts
		}
	}
	return answer
}

func updateOptions(c *call) {
	c.underClusterLock(datacenterConfigLock, "", func() {
		options := c.datacenter.clone()
		// The writer sorts the lists that the reader took apart, but not those just sent.
		sorted := func(list string) string { return strings.Join(slices.Sorted(slices.Values(splitList(list))), ";") }
		if options.has("registered-tags") {
			options["registered-tags"] = sorted(options["registered-tags"])
		}
		if access := c.datacenterOption("user-tag-access"); access.has("user-allow-list") {
			access["user-allow-list"] = sorted(access["user-allow-list"])
			options["user-tag-access"] = schema{}.print(access)
		}
		options = options.with(c.settings(datacenterOptions)).without(c.p["delete"])
		if options.has("migration_unsecure") && !options.has("migration") {
			options["migration"] = props{"0": "secure", "1": "insecure"}[options["migration_unsecure"]]
			delete(options, "migration_unsecure")
		}
		bounds := datacenterOptions["next-id"].parts.parse(options["next-id"])
		if lower, upper := bounds.intOr("lower", 100), bounds.intOr("upper", 1000000); lower > upper {
			die("lower (%d) <= upper (%d) boundary rule broken", lower, upper)
		}
		options["description"] = commentLines(options["description"])
		c.datacenter = options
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
