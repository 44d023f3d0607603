package onesim

import (
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

type securityGroup struct {
	object
	vms users
}

func newSecurityGroup(o object) *securityGroup { return &securityGroup{o, newUsers()} }

func (g *securityGroup) write(w *writer, _ *cloud, as view) {
	w.raw("<SECURITY_GROUP>")
	g.writeOwner(w)
	g.writePermissions(w)
	g.vms.write(w)
	g.writeTemplate(w, as)
	w.raw("</SECURITY_GROUP>")
}

var portList = regexp.MustCompile(`^\d+(:\d+)?(,\d+(:\d+)?)*$`)

func checkPorts(list string) error {
	if !portList.MatchString(list) {
		return invalid("Invalid RANGE specification.")
	}
	ports := 0
	for item := range strings.SplitSeq(list, ",") {
		bounds := strings.Split(item, ":")
		first, last := number(bounds[0]), number(bounds[len(bounds)-1])
		switch ports += len(bounds); {
		case last > 65535:
			return invalid("RANGE out of bounds 0-65536.")
		case last < first:
			return invalid("RANGE BEGIN value is greater than RANGE END value")
		case ports > 15:
			return invalid("Not more than 15 ports can be specified in a RULE")
		}
	}
	return nil
}

func isUnsigned(text string) bool {
	_, err := strconv.ParseUint(text, 10, 64)
	return err == nil
}

func checkRule(rule vector) error {
	protocol := strings.ToUpper(rule["PROTOCOL"])
	if !slices.Contains([]string{"TCP", "UDP", "ICMP", "ICMPV6", "IPSEC", "ALL"}, protocol) {
		return invalid("Wrong PROTOCOL in rule. Valid options: TCP, UDP, ICMP, ICMPV6, IPSEC, ALL.")
	}
	if rule["RANGE"] != "" {
		if protocol != "TCP" && protocol != "UDP" {
			return invalid("RANGE is supported only for TCP and UDP protocols.")
		}
		if err := checkPorts(rule["RANGE"]); err != nil {
			return err
		}
	}
	for _, icmp := range []string{"ICMP", "ICMPV6"} {
		if value := rule[icmp+"_TYPE"]; value != "" && protocol != icmp {
			return invalid("%[1]s_TYPE is supported only for %[1]s protocol.", icmp)
		} else if value != "" && !isUnsigned(value) {
			return invalid("Wrong %s_TYPE, it must be integer", icmp)
		}
	}
	_, badIP := netip.ParseAddr(rule["IP"])
	switch direction := strings.ToUpper(rule["RULE_TYPE"]); {
	case direction != "INBOUND" && direction != "OUTBOUND":
		return invalid("Wrong RULE_TYPE in rule. Valid options: INBOUND, OUTBOUND.")
	case rule["IP"] != "" && !isUnsigned(rule["SIZE"]):
		return invalid("Wrong or empty SIZE.")
	case rule["IP"] != "" && badIP != nil:
		return invalid("Wrong format for IP value.")
	case rule["NETWORK_ID"] != "" && !isUnsigned(rule["NETWORK_ID"]):
		return invalid("Wrong NETWORK_ID.")
	}
	return nil
}

// checkRules also drops a rule that equals another.
func checkRules(t template) error {
	var seen []vector
	for _, rule := range t.vectors("RULE") {
		if err := checkRule(rule); err != nil {
			return err
		}
	}
	if t["RULE"] != nil {
		t["RULE"] = slices.DeleteFunc(t["RULE"], func(rule attribute) bool {
			repeated := slices.ContainsFunc(seen, func(other vector) bool { return maps.Equal(other, rule.fields) })
			seen = append(seen, rule.fields)
			return repeated
		})
	}
	return nil
}

// copyRules puts a group's current rules into a VM, a network's rule once for each of its ranges.
func (c *cloud) copyRules(v *vm, g *securityGroup) {
	v.conf.remove("SECURITY_GROUP_RULE", "SECURITY_GROUP_ID", g.id)
	for _, rule := range g.attrs.vectors("RULE") {
		rule = maps.Clone(rule)
		rule["SECURITY_GROUP_ID"], rule["SECURITY_GROUP_NAME"] = strconv.Itoa(g.id), g.name
		if rule["NETWORK_ID"] == "" {
			v.conf.addVector("SECURITY_GROUP_RULE", rule)
		} else if n, ok := c.networks.items[rule.int("NETWORK_ID")]; ok {
			for _, a := range n.ranges {
				expanded := maps.Clone(rule)
				for _, key := range []string{"AR_ID", "TYPE", "SIZE", "MAC", "IP", "IP6"} {
					if a.attrs[key] != "" {
						expanded[key] = a.attrs[key]
					}
				}
				v.conf.addVector("SECURITY_GROUP_RULE", expanded)
			}
		}
	}
}

// securityGroupsOf leaves out aliases, whose groups have no effect.
func securityGroupsOf(v *vm) idSet {
	ids := idSet{}
	for _, nic := range v.conf.vectors("NIC") {
		maps.Copy(ids, parseIDs(nic["SECURITY_GROUPS"]))
	}
	return ids
}

// syncSecurityGroups makes a VM's rules follow its NICs.
func (c *cloud) syncSecurityGroups(v *vm) {
	wanted := securityGroupsOf(v)
	for id := range v.securityGroups {
		if !wanted[id] {
			v.conf.remove("SECURITY_GROUP_RULE", "SECURITY_GROUP_ID", id)
			if g, ok := c.securityGroups.items[id]; ok {
				g.vms.remove(v.id)
			}
		}
	}
	for _, id := range wanted.sorted() {
		if g, ok := c.securityGroups.items[id]; ok && !v.securityGroups[id] {
			g.vms.updated[v.id] = true
			c.copyRules(v, g)
		}
	}
	v.securityGroups = wanted
}

func (c *cloud) serveSecurityGroups() {
	p := c.securityGroups
	commit := func(g *securityGroup) { c.propagate(g.vms, func(v *vm) { c.copyRules(v, g) }) }
	add := func(o object, err error) (int, error) {
		if err == nil {
			err = checkRules(o.attrs)
		}
		if err == nil {
			p.put(newSecurityGroup(o))
		}
		return o.id, err
	}
	p.serveInfo(c)
	p.serveListing(c)
	p.serveRename(c, opManage)
	p.serveOwnership(c)
	p.serveUpdate(c, func(g *securityGroup, next template) error {
		err := checkRules(next)
		if err == nil {
			commit(g)
		}
		return err
	})
	c.write("secgroup.allocate", "s", func(r *request) (int, error) { return add(p.draftFrom(r)) })
	c.write("secgroup.clone", "is", func(r *request) (int, error) {
		original, err := p.fetch(r, r.int(0), opUse)
		if err != nil {
			return 0, err
		}
		return add(p.draft(r, r.text(1), original.attrs))
	})
	p.serve(c, "commit", "ib", opManage, func(_ *request, g *securityGroup) error {
		commit(g)
		return nil
	})
	p.serveDelete(c, opManage, func(_ *request, g *securityGroup) error {
		if g.id == 0 {
			return refused("The default security group (ID 0) cannot be deleted.")
		}
		if len(g.vms.updated)+len(g.vms.outdated) > 0 {
			return refused("The security group has VMs using it")
		}
		return nil
	})
}
