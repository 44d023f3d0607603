package onesim

import (
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// An ACL number is an id in the low 32 bits, a selector, and for resources the kinds.
const (
	selectID      uint64 = 1 << 32
	selectGroup   uint64 = 1 << 33
	selectAll     uint64 = 1 << 34
	selectCluster uint64 = 1 << 35

	idBits       = selectID - 1
	selectorBits = selectID | selectGroup | selectAll | selectCluster
	kindBits     = ^(idBits | selectorBits)
	firstKindBit = 36
	thisZone     = selectID
)

// aclKinds names the bits from firstKindBit up.
var aclKinds = strings.Fields(`VM HOST NET IMAGE USER TEMPLATE GROUP ACL DATASTORE CLUSTER DOCUMENT ZONE SECGROUP VDC
	VROUTER MARKETPLACE MARKETPLACEAPP VMGROUP VNTEMPLATE HOOK BACKUPJOB`)

func kindsNamed(names string) (mask uint64) {
	for name := range strings.SplitSeq(names, "+") {
		mask |= 1 << (firstKindBit + slices.Index(aclKinds, name))
	}
	return mask
}

type grant struct {
	user, resource uint64
	rights         operation
	zone           uint64
}

type aclRule struct {
	id int
	grant
}

func selectorText(n uint64) string {
	id := strconv.Itoa(int(int32(n & idBits)))
	switch {
	case n&selectGroup != 0:
		return "@" + id
	case n&selectID != 0:
		return "#" + id
	case n&selectCluster != 0:
		return "%" + id
	case n&selectAll != 0:
		return "*"
	}
	return "??"
}

func (g grant) String() string {
	var kinds []string
	for i, name := range aclKinds {
		if g.resource&(1<<(firstKindBit+i)) != 0 {
			kinds = append(kinds, name)
		}
	}
	return fmt.Sprintf("%s %s/%s %s %s", selectorText(g.user&^selectCluster), strings.Join(kinds, "+"),
		selectorText(g.resource), g.rights, selectorText(g.zone&^(selectGroup|selectCluster)))
}

func selectorFaults(part string, n, allowed uint64, choices string) (faults []string) {
	names := []string{"INDIVIDUAL (#)", "GROUP (@)", "ALL (*)", "CLUSTER (%)"}
	var set []string
	for i, name := range names {
		if n&allowed&(selectID<<i) != 0 {
			set = append(set, name)
		}
	}
	switch {
	case len(set) == 0:
		faults = append(faults, fmt.Sprintf("[%s] is missing one of the %s bits", part, choices))
	case len(set) > 1:
		faults = append(faults, fmt.Sprintf("[%s] %s and %s bits are exclusive", part, set[0], set[1]))
	case n&selectAll != 0 && n&idBits != 0:
		faults = append(faults, fmt.Sprintf("when using the ALL bit, [%s] ID must be 0", part))
	}
	return faults
}

func (g grant) faults() []string {
	faults := selectorFaults("user", g.user, selectorBits&^selectCluster, "INDIVIDUAL, GROUP or ALL")
	if g.resource&selectCluster != 0 && g.resource&kindBits&^kindsNamed("DATASTORE+HOST+NET") != 0 {
		faults = append(faults, "[resource] CLUSTER(%) selector can be applied only to DATASTORE, HOST and NET types")
	}
	faults = append(faults, selectorFaults("resource", g.resource, selectorBits, "INDIVIDUAL, GROUP, CLUSTER or ALL")...)
	if g.resource&kindBits == 0 {
		faults = append(faults, "[resource] type is missing")
	}
	if g.rights == 0 {
		faults = append(faults, "wrong [rights], it cannot be 0")
	} else if g.rights > 0xF {
		faults = append(faults, "wrong [rights], it cannot be bigger than 0xF")
	}
	faults = append(faults, selectorFaults("zone", g.zone, selectID|selectAll, "INDIVIDUAL or ALL")...)
	if g.zone&selectAll != 0 && g.resource&selectID != 0 && g.resource&kindBits&^kindsNamed("USER+GROUP+ZONE+ACL+VDC") != 0 {
		faults = append(faults, "[resource] INDIVIDUAL(#) selector cannot be applied to ALL zones, except for USER, GROUP and ZONE types")
	}
	return faults
}

// parseHex reads the leading hexadecimal digits, or gives 0.
func parseHex(text string) uint64 {
	text = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "0x")
	n, _ := strconv.ParseUint(text[:span(text, "0123456789abcdef")], 16, 64)
	return n
}

func (c *cloud) serveACL() {
	c.read("acl.info", "", func(r *request) (string, error) {
		var w writer
		w.raw("<ACL_POOL>")
		for _, rule := range c.rules {
			w.printf("<ACL><ID>%d</ID><USER>%x</USER><RESOURCE>%x</RESOURCE><RIGHTS>%x</RIGHTS><ZONE>%x</ZONE><STRING>%s</STRING></ACL>",
				rule.id, rule.user, rule.resource, uint64(rule.rights), rule.zone, rule.grant)
		}
		w.raw("</ACL_POOL>")
		return w.String(), r.authorizeKind(opManage, aclKind)
	})
	c.write("acl.addrule", "sss|s", func(r *request) (int, error) {
		if err := r.authorizeKind(opManage, aclKind); err != nil {
			return 0, err
		}
		g := grant{parseHex(r.text(0)), parseHex(r.text(1)), operation(parseHex(r.text(2))), thisZone}
		if r.text(3) != "" {
			g.zone = parseHex(r.text(3))
		}
		if faults := g.faults(); faults != nil {
			return 0, invalid("Rule %s is malformed: %s", g, strings.Join(faults, "; "))
		}
		if !c.addRule(g) {
			return 0, invalid("Rule %s already exists", g)
		}
		return c.nextRule - 1, nil
	})
	c.write("acl.delrule", "i", func(r *request) (int, error) {
		if err := r.authorizeKind(opManage, aclKind); err != nil {
			return 0, err
		}
		at := slices.IndexFunc(c.rules, func(rule aclRule) bool { return rule.id == r.int(0) })
		if at < 0 {
			return 0, invalid("Rule %d does not exist", r.int(0))
		}
		c.rules = slices.Delete(c.rules, at, at+1)
		return r.int(0), nil
	})
}

// addRule keeps the rules ordered by user, then by age, and refuses a duplicate.
func (c *cloud) addRule(g grant) bool {
	at := 0
	for _, rule := range c.rules {
		if rule.grant == g {
			return false
		}
		if rule.user <= g.user {
			at++
		}
	}
	c.rules = slices.Insert(c.rules, at, aclRule{c.nextRule, g})
	c.nextRule++
	return true
}

func (c *cloud) dropRule(g grant) {
	c.rules = slices.DeleteFunc(c.rules, func(rule aclRule) bool { return rule.grant == g })
}

func (c *cloud) dropRulesNaming(k *kind, objectID int) {
	id := uint64(objectID)
	c.rules = slices.DeleteFunc(c.rules, func(rule aclRule) bool {
		target := rule.resource &^ kindBits
		return target == selectID|id && rule.resource&k.bit != 0 && bits.OnesCount64(rule.resource&kindBits) == 1 ||
			k == userKind && rule.user == selectID|id ||
			k == groupKind && (rule.user == selectGroup|id || target == selectGroup|id) ||
			k == clusterKind && target == selectCluster|id
	})
}

func (r *request) ruleAllows(op operation, o *object) bool {
	return slices.ContainsFunc(r.rules, func(rule aclRule) bool {
		who, what := int(rule.user&idBits), int(rule.resource&idBits)
		forCaller := rule.user&selectAll != 0 || rule.user&selectID != 0 && who == r.caller.id ||
			rule.user&selectGroup != 0 && r.caller.groups[who]
		forObject := rule.resource&selectAll != 0 || rule.resource&selectID != 0 && what == o.id ||
			rule.resource&selectGroup != 0 && what == o.gid || rule.resource&selectCluster != 0 && o.clusters[what]
		return forCaller && forObject && rule.resource&o.kind.bit != 0 && rule.rights&op != 0 &&
			(rule.zone == selectAll || rule.zone == thisZone)
	})
}
