package account

import (
	"fmt"
	"strings"

	"fixpoint/internal/opennebula/api"
)

// Everything is the id that stands for all resources of a kind.
const Everything = "-10"

// GrantKinds are the resources that a VDC grants.
var GrantKinds = []string{"cluster", "host", "datastore", "vnet"}

// GrantedRules returns the ACL rules through which a VDC works, as acl.info spells them. config is the daemon's.
func GrantedRules(vdc, config *api.Node) (rules []string) {
	for _, kind := range GrantKinds {
		element := strings.ToUpper(kind)
		// settings has the part of oned.conf's DEFAULT_VDC_*_ACL for each type of resource that a grant reaches.
		selector, settings := "#", map[string]string{strings.TrimPrefix(element, "V"): element}
		if kind == "cluster" {
			selector, settings = "%", map[string]string{"HOST": "CLUSTER_HOST", "NET": "CLUSTER_NET", "DATASTORE": "CLUSTER_DATASTORE"}
		}
		for _, grant := range vdc.Child(element + "S").All(element) {
			target := selector + grant.Get(element+"_ID")
			if grant.Get(element+"_ID") == Everything {
				target = "*"
			}
			for resource, setting := range settings {
				rights := knownRights(config.Get("DEFAULT_VDC_" + setting + "_ACL"))
				if rights == "" {
					continue
				}
				for _, group := range vdc.IDs("GROUPS") {
					rules = append(rules, fmt.Sprintf("@%s %s/%s %s #%s", group, resource, target, rights, grant.Get("ZONE_ID")))
				}
			}
		}
	}
	return rules
}
