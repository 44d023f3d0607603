package infrastructure

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

// grantRule matches the ACL rules through which a VDC works: a group, a type, all or one object or a cluster, a zone.
var grantRule = regexp.MustCompile(`^@(\d+) (HOST|NET|DATASTORE)/([*#%])(\d*) \S+ #(\d+)$`)

// grants reports whether a VDC has a grant that needs a rule.
func grants(vdc, rule *api.Node) bool {
	parts := grantRule.FindStringSubmatch(rule.Get("STRING"))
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

// sparingOthers puts back the rules that work takes from other VDCs. The server keeps one rule for all VDCs that have
// a grant, and deletes it when the first withdraws it.
func sparingOthers(work func(*object.Job) error) func(*object.Job) error {
	return func(j *object.Job) error {
		if j.Completing {
			return work(j)
		}
		return j.Alone(j.Context, "the VDCs", func() error {
			before, err := j.Read(j.Context, "acl.info")
			if api.IsDenied(err) {
				return work(j)
			} else if err != nil {
				return err
			}
			return errors.Join(work(j), j.Lingering(func() error { return restoreRules(j, before) }))
		})
	}
}

func restoreRules(j *object.Job, before *api.Node) error {
	after, err := j.Read(j.Context, "acl.info")
	if err != nil {
		return err
	}
	vdcs, err := j.Read(j.Context, "vdcpool.info")
	for _, rule := range before.Elements() {
		if after.Find(rule.Name, "STRING", rule.Get("STRING")) != nil ||
			!slices.ContainsFunc(vdcs.Elements(), func(vdc *api.Node) bool { return grants(vdc, rule) }) {
			continue
		}
		if refusal := j.Write(j.Context, "acl.addrule", rule.Get("USER"), rule.Get("RESOURCE"), rule.Get("RIGHTS"), rule.Get("ZONE")); refusal != nil {
			err = errors.Join(err, fmt.Errorf("another VDC needs the ACL rule %q, so add it again: %w", rule.Get("STRING"), refusal))
		}
	}
	return err
}
