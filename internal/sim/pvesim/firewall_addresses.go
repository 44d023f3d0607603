package pvesim

import (
	"net/netip"
	"slices"
	"strings"
)

var (
	aliasReference = anchored(`(dc/|guest/)?(` + firewallNamePattern + `)`)
	addressOrCIDR  = accepting(func(v string) bool { return ipVersion(v) != 0 }, "value does not look like a valid IP address or CIDR network")
)

// ipVersion is 4 or 6 for an address or a network, and 0 for anything else.
func ipVersion(text string) int {
	address, err := netip.ParseAddr(text)
	if prefix, notPrefix := netip.ParsePrefix(text); notPrefix == nil {
		address, err = prefix.Addr(), nil
	}
	switch {
	case err != nil:
		return 0
	case address.Is4():
		return 4
	}
	return 6
}

func withoutHostPrefix(cidr string) string {
	return strings.TrimSuffix(cidr, map[int]string{4: "/32", 6: "/128"}[ipVersion(cidr)])
}

// findAlias looks in the file itself and then in the cluster's, unless the reference names one of them.
func (s *Server) findAlias(f *firewallFile, scope, name string) props {
	name = strings.ToLower(name)
	if alias := f.aliases[name]; alias != nil && scope != "dc/" {
		return alias
	}
	if scope == "guest/" {
		return nil
	}
	return s.firewall(clusterFirewallKey).aliases[name]
}

func (f *firewallFile) aliasList() (entries []props) {
	for _, name := range sortedKeys(f.aliases) {
		entries = append(entries, f.aliases[name])
	}
	return entries
}

func (f *firewallFile) alias(name string) props {
	if f.aliases[strings.ToLower(name)] == nil {
		dieParam("name", "no such alias")
	}
	return f.aliases[strings.ToLower(name)]
}

func (f *firewallFile) addAlias(c *call, name string) {
	if f.aliases[strings.ToLower(name)] != nil {
		dieParam("name", "alias '%s' already exists", name)
	}
	cidr := c.p["cidr"]
	f.aliases[strings.ToLower(name)] = props{"name": name, "cidr": withoutHostPrefix(cidr), "ipversion": idText(ipVersion(cidr)), "comment": c.p["comment"]}
}

func (scope firewallScope) aliasRoutes() []route {
	one := schema{"name": firewallName.required()}
	edit := one.with(schema{"cidr": addressOrCIDR.required(), "comment": text})
	remove := func(c *call, f *firewallFile) {
		checkDigest(c.p["digest"], listDigest(f.aliasList()))
		delete(f.aliases, strings.ToLower(c.p["name"]))
	}
	return []route{
		scope.read("/aliases", nil, func(_ *call, f *firewallFile) any { return withDigest(f.aliasList()) }),
		scope.read("/aliases/{name}", one, func(c *call, f *firewallFile) any { return firewallNumbers.object(f.alias(c.p["name"])) }),
		scope.write("POST", "/aliases", edit, func(c *call, f *firewallFile) { f.addAlias(c, c.p["name"]) }),
		scope.write("PUT", "/aliases/{name}", edit.with(anyDigest, schema{"rename": firewallName}), func(c *call, f *firewallFile) {
			name := c.p["name"]
			f.alias(name)
			remove(c, f)
			if c.p.has("rename") && !strings.EqualFold(c.p["rename"], name) {
				name = c.p["rename"]
			}
			f.addAlias(c, name)
		}),
		scope.write("DELETE", "/aliases/{name}", one.with(anyDigest), remove),
	}
}

func (f *firewallFile) ipset(c *call) *namedList {
	if f.ipsets[c.p["name"]] == nil {
		die("no such IPSet '%s'", c.p["name"])
	}
	return f.ipsets[c.p["name"]]
}

// position needs the address as it is stored, not as it was sent.
func (set *namedList) position(cidr string) int {
	at := slices.IndexFunc(set.entries, func(entry props) bool { return entry["cidr"] == cidr })
	if at < 0 {
		dieParam("cidr", "no such IP/Network")
	}
	return at
}

func (c *call) ipsetEntry(cidr string) props {
	entry := props{"cidr": cidr, "comment": c.p["comment"]}
	if c.p.on("nomatch") {
		entry["nomatch"] = "1"
	}
	return entry
}

func (scope firewallScope) ipsetRoutes() []route {
	const entryPath = "/ipset/{name}/{cidr...}"
	one := schema{"name": firewallName.required()}
	entry := one.with(schema{"cidr": accepting(func(v string) bool { return ipVersion(v) != 0 || aliasReference.MatchString(v) },
		"value does not look like a valid IP address or CIDR network").required()})
	edit := entry.with(schema{"comment": text, "nomatch": boolean})
	unchanged := func(c *call, f *firewallFile) *namedList {
		checkDigest(c.p["digest"], listDigest(f.ipset(c).entries))
		return f.ipset(c)
	}
	return []route{
		scope.read("/ipset", nil, func(_ *call, f *firewallFile) any { return withDigest(f.ipsets.index("name")) }),
		scope.write("POST", "/ipset", one.with(anyDigest, schema{"comment": text, "rename": firewallName}),
			func(c *call, f *firewallFile) { f.ipsets.define(c, "name", "IPSet") }),
		scope.read("/ipset/{name}", one, func(c *call, f *firewallFile) any { return withDigest(f.ipset(c).entries) }),
		scope.write("DELETE", "/ipset/{name}", one.with(schema{"force": boolean}), func(c *call, f *firewallFile) {
			if len(f.ipset(c).entries) > 0 && !c.p.on("force") {
				die("IPSet '%s' is not empty", c.p["name"])
			}
			delete(f.ipsets, c.p["name"])
		}),
		scope.write("POST", "/ipset/{name}", edit, addToIPSet),
		scope.read(entryPath, entry, func(c *call, f *firewallFile) any {
			return withDigest(f.ipset(c).entries)[f.ipset(c).position(c.p["cidr"])]
		}),
		scope.write("PUT", entryPath, edit.with(anyDigest), func(c *call, f *firewallFile) {
			set := unchanged(c, f)
			set.entries[set.position(c.p["cidr"])] = c.ipsetEntry(c.p["cidr"])
		}),
		scope.write("DELETE", entryPath, entry.with(anyDigest), func(c *call, f *firewallFile) {
			set := unchanged(c, f)
			set.entries = slices.DeleteFunc(set.entries, func(entry props) bool { return entry["cidr"] == c.p["cidr"] })
		}),
	}
}

func addToIPSet(c *call, f *firewallFile) {
	set, cidr := f.ipset(c), c.p["cidr"]
	if match := aliasReference.FindStringSubmatch(cidr); match != nil && c.findAlias(f, match[1], match[2]) == nil {
		die("no such alias '%s'", match[2])
	}
	if prefix, err := netip.ParsePrefix(cidr); err == nil {
		if cidr = withoutHostPrefix(prefix.Masked().String()); prefix.Bits() == 0 {
			dieParam("cidr", "a zero prefix is not allowed in ipset entries")
		}
	}
	if try(func() { set.position(cidr) }) == nil {
		dieParam("cidr", "address '%s' already exists", cidr)
	}
	set.entries = append(set.entries, c.ipsetEntry(cidr))
}
