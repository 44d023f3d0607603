package pvesim

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // the zones must not depend on the host
	"unicode"
)

const searchDomain = "lab.example"

type nodeSettings struct {
	config props
	dns    props
	hosts  string
	zone   *time.Location
}

var nodeOptions = series("acmedomain", 6, compound(schema{"domain": acmeDomain.main().required(), "alias": acmeAlias, "plugin": configID})).with(schema{
	"acme": compound(schema{"account": configID, "domains": acmeDomain.list()}), "description": text.upTo(65536), "location": location,
	"ballooning-target": integerIn(0, 100), "startall-onboot-delay": integerIn(0, 300),
	"wakeonlan": compound(schema{"mac": macAddress.main().required(), "bind-interface": interfaceName, "broadcast-address": ipv4Address}),
})

func nodeAddress(position int) string { return fmt.Sprint("127.0.2.", position+1) }

func newNodeSettings(cluster []string) nodeSettings {
	hosts := "127.0.0.1 localhost\n"
	for i, name := range cluster {
		hosts += fmt.Sprintf("%s %s.%s %[2]s\n", nodeAddress(i), name, searchDomain)
	}
	return nodeSettings{props{}, props{"search": searchDomain, "dns1": "127.0.0.1"}, hosts, time.UTC}
}

func (c *call) here() *node { return c.findNode(c.node) }

func nodeSettingsRoutes() []route {
	reader, writer := perm("/nodes/{node}", "Sys.Audit"), perm("/nodes/{node}", "Sys.Modify")
	return []route{
		{at: "GET /nodes/{node}/config", params: schema{"property": enum(strings.Join(sortedKeys(nodeOptions), " "))},
			guard: perm("/", "Sys.Audit"), handle: readNodeConfig},
		{at: "PUT /nodes/{node}/config", params: nodeOptions.with(deleteList, schema{"digest": digest}),
			guard: perm("/", "Sys.Modify"), handle: action(updateNodeConfig)},
		{at: "GET /nodes/{node}/dns", guard: reader, handle: func(c *call) any { return c.here().dns }},
		{at: "PUT /nodes/{node}/dns", params: each("dns1 dns2 dns3", ipAddress).with(schema{"search": text.required()}), guard: writer, handle: action(updateDNS)},
		{at: "GET /nodes/{node}/hosts", guard: perm("/", "Sys.Audit"),
			handle: func(c *call) any { return props{"data": c.here().hosts, "digest": sha1Hex(c.here().hosts)} }},
		{at: "POST /nodes/{node}/hosts", params: anyDigest.with(schema{"data": text.required()}), guard: writer, handle: action(updateHosts)},
		{at: "GET /nodes/{node}/time", guard: reader, handle: readTime},
		{at: "PUT /nodes/{node}/time", params: schema{"timezone": text.required()}, guard: writer, handle: action(setTimeZone)},
	}
}

func (n *node) shownConfig() props {
	if len(n.config) == 0 {
		return props{}
	}
	return props{"description": "", "digest": listDigest([]props{n.config})}.with(n.config)
}

func readNodeConfig(c *call) any {
	if c.p.has("property") {
		return c.here().shownConfig().pick(c.p["property"])
	}
	return c.here().shownConfig()
}

func updateNodeConfig(c *call) {
	n := c.here()
	c.checkQuorum()
	checkDigest(c.p["digest"], cmp.Or(n.shownConfig()["digest"], c.p["digest"]))
	config := n.config.with(c.settings(nodeOptions)).without(c.p["delete"])
	c.acmeDomains(config)
	var description string
	for line := range strings.Lines(commentLines(config["description"])) {
		description += strings.TrimRightFunc(line, func(r rune) bool { return r <= unicode.MaxASCII && unicode.IsSpace(r) }) + "\n"
	}
	if n.config = nodeOptions.reread(config.without("description")); description != "" {
		n.config["description"] = description
	}
}

func updateDNS(c *call) {
	dns := props{}
	for i, key := range c.p.pick("dns1 dns2 dns3").keys() {
		dns[fmt.Sprint("dns", i+1)] = c.p[key]
	}
	if domains := strings.Fields(c.p["search"]); len(domains) > 0 {
		dns["search"] = domains[0]
	}
	c.here().dns = dns
}

// hostsName leaves no room for a comment at the end of a line.
var hostsName = anchored(`[.\-a-zA-Z0-9]+`)

func updateHosts(c *call) {
	checkDigest(c.p["digest"], sha1Hex(c.here().hosts))
	for line := range strings.Lines(c.p["data"]) {
		words := strings.Fields(line)
		if len(words) == 0 || words[0][0] == '#' {
			continue
		}
		if ipAddress.verify(words[0]) != nil {
			dieParam("data", "Invalid IP '%s'", words[0])
		}
		for _, name := range words[1:] {
			if !hostsName.MatchString(name) {
				dieParam("data", "Invalid Hostname '%s'", name)
			}
		}
	}
	c.here().hosts = c.p["data"]
}

func readTime(c *call) any {
	now := c.now().In(c.here().zone)
	_, offset := now.Zone()
	return object{"timezone": c.here().zone.String(), "time": now.Unix(), "localtime": now.Unix() + int64(offset)}
}

func setTimeZone(c *call) {
	name := c.p["timezone"]
	zone, err := time.LoadLocation(name)
	// The server's list has only Area/City names and UTC. The test of the first letter is for hosts that ignore case.
	if err != nil || name != "UTC" && (!strings.Contains(name, "/") || !unicode.IsUpper(rune(name[0]))) {
		dieParam("timezone", "No such timezone")
	}
	c.here().zone = zone
}
