package infrastructure

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"fixpoint/internal/opennebula/account"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

// grantRule matches the ACL rules through which a VDC works: a group, a type, all or one object or a cluster, a zone.
var grantRule = regexp.MustCompile(`^@(\d+) (HOST|NET|DATASTORE)/([*#%])(\d*) \S+ #(\d+)$`)

// grants reports whether a VDC has a grant that needs a rule.
func grants(vdc *api.Node, rule string) bool {
	parts := grantRule.FindStringSubmatch(rule)
	if parts == nil || !slices.Contains(vdc.IDs("GROUPS"), parts[1]) {
		return false
	}
	lists := func(element string) bool {
		return slices.ContainsFunc(vdc.Child(element+"S").All(element), func(grant *api.Node) bool {
			return grant.Get("ZONE_ID") == parts[5] && grant.Get(element+"_ID") == cmp.Or(parts[4], strconv.Itoa(everything))
		})
	}
	return parts[3] != "#" && lists("CLUSTER") || parts[3] != "%" && lists(strings.Replace(parts[2], "NET", "VNET", 1))
}

// sharedRules returns the rules that this VDC has in common with another.
func sharedRules(j *object.Job) (shared []string, err error) {
	rules, err := j.Read(j.Context, "acl.info")
	if err != nil {
		return nil, err
	}
	vdcs, err := j.Read(j.Context, "vdcpool.info")
	own := vdcs.Find("VDC", "ID", strconv.Itoa(j.ID))
	for _, listed := range rules.Elements() {
		rule := listed.Get("STRING")
		if grants(own, rule) && slices.ContainsFunc(vdcs.Elements(), func(vdc *api.Node) bool { return vdc != own && grants(vdc, rule) }) {
			shared = append(shared, rule)
		}
	}
	return shared, err
}

// sparingOthers puts back the rules that withdraw takes from other VDCs. The server keeps one rule for all VDCs that
// have a grant, and deletes it when the first withdraws it.
func sparingOthers(j *object.Job, withdraw func(shares bool) error) error {
	return j.Alone(j.Context, "the VDCs", func() error {
		// An apply that was cut off may owe some.
		if object.Rules.In(j.Observed) {
			if err := restoreRules(j, strings.Split(object.Rules.Text(j.Observed), ",")); err != nil {
				return err
			}
		}
		shared, err := sharedRules(j)
		if err != nil && !api.IsDenied(err) {
			return err
		} else if shared == nil {
			return withdraw(false)
		}
		if err := j.Leave(object.Rules, strings.Join(shared, ",")); err != nil {
			return err
		}
		return errors.Join(withdraw(true), j.Lingering(func() error { return restoreRules(j, shared) }))
	})
}

// restoreRules adds those of the rules that a VDC needs and the server lacks, and then takes out the note.
func restoreRules(j *object.Job, rules []string) error {
	present, err := j.Read(j.Context, "acl.info")
	if err != nil {
		return err
	}
	vdcs, err := j.Read(j.Context, "vdcpool.info")
	for _, rule := range rules {
		if present.Find("ACL", "STRING", rule) != nil || !slices.ContainsFunc(vdcs.Elements(), func(vdc *api.Node) bool { return grants(vdc, rule) }) {
			continue
		}
		if refusal := j.Write(j.Context, "acl.addrule", account.RuleArguments(strings.Fields(rule))...); refusal != nil {
			err = errors.Join(err, fmt.Errorf("another VDC needs the ACL rule %q, which the next apply adds again: %w", rule, refusal))
		}
	}
	if err != nil {
		return err
	}
	return j.Erase(object.Rules)
}
