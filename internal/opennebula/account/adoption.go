package account

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

// accountAdoption leaves a user's or group's parts to their own types, unless a state has them in the account.
func accountAdoption(pool object.Pool) lifecycle.Adoption {
	return lifecycle.Adoption{
		Subject: object.Accounts, LeftToOthers: []string{"quotas", "users", "admins"},
		MadeUp: func(address model.Address, s model.Object) bool {
			return address == primaryGroup && api.Number(s.Get(address)) == ordinaryUsers
		},
		Covers: func(s model.Object) (keys []string) {
			if len(s.Devices) > 0 {
				keys = append(keys, "quotas of "+pool.Noun+" "+s.Get("id"))
			}
			if s.Get(admins) != "" {
				keys = append(keys, "administrators of "+pool.Noun+" "+s.Get("id"))
			}
			return keys
		},
	}
}

var (
	// The first two users are oneadmin and serveradmin.
	customUsers = object.Those(func(user *api.Node) bool { return user.Int("ID") > 1 })
	withAdmins  = object.Those(func(group *api.Node) bool { return len(group.IDs("ADMINS")) > 0 })
)

var ruleAdoption = lifecycle.Adoption{
	Subject: object.Accounts,
	Owner: func(rule model.Object) lifecycle.Handle {
		who := rule.Get("rule.user")
		return lifecycle.Handle{Noun: map[string]lifecycle.Noun{"#": object.Users.ByID(), "@": object.Groups.ByID()}[who[:1]], Name: who[1:]}
	},
	Name: func(rule model.Object) string {
		types, _, _ := strings.Cut(rule.Get("rule.resource"), "/")
		return rule.Get("rule.rights") + " " + types
	},
	Refers: map[string][]lifecycle.Reference{
		"user":     {{Noun: object.Users.ByID(), Pattern: `#(\d+)`}, {Noun: object.Groups.ByID(), Pattern: `@(\d+)`}},
		"resource": ruleTargets(),
	},
}

func ruleTargets() []lifecycle.Reference {
	targets := []lifecycle.Reference{{Noun: object.Groups.ByID(), Pattern: `@(\d+)`}, {Noun: object.Clusters.ByID(), Pattern: `%(\d+)`}}
	for word, pool := range map[string]object.Pool{
		"VM": object.VMs, "HOST": object.Hosts, "NET": object.Networks, "IMAGE": object.Images, "USER": object.Users, "TEMPLATE": object.Templates, "GROUP": object.Groups,
		"DATASTORE": object.Datastores, "CLUSTER": object.Clusters, "SECGROUP": object.SecurityGroups, "VDC": object.VDCs, "VROUTER": object.Routers, "VMGROUP": object.VMGroups,
	} {
		targets = append(targets, lifecycle.Reference{Noun: pool.ByID(), Pattern: `^` + word + `/#(\d+)`})
	}
	return targets
}

// ownRule leaves out the rules that the daemon makes by itself: at its first start, for a VDC and for a group's administrators.
func ownRule(ctx context.Context, cloud *object.Cloud, rule *api.Node) ([]string, error) {
	const stockRules = 3
	config, errConfig := cloud.Shared(ctx, "system.config")
	vdcs, errVDCs := cloud.List(ctx, object.VDCs)
	groups, errGroups := cloud.List(ctx, object.Groups)
	text := rule.Get("STRING")
	if err := cmp.Or(errConfig, errVDCs, errGroups); err != nil || rule.Int("ID") < stockRules ||
		slices.ContainsFunc(vdcs, func(vdc *api.Node) bool { return slices.Contains(GrantedRules(vdc, config), text) }) ||
		slices.ContainsFunc(groups, func(group *api.Node) bool { return isAdminRule(group, text) }) {
		return nil, err
	}
	return []string{rule.Get("ID")}, nil
}

// isAdminRule reports whether a group's administrator works through a rule. The types in the second vary by release.
func isAdminRule(group *api.Node, rule string) bool {
	return slices.ContainsFunc(group.IDs("ADMINS"), func(admin string) bool {
		return regexp.MustCompile(fmt.Sprintf(`^#%s (USER/@%[2]s USE\+MANAGE\+ADMIN\+CREATE|VM\+NET\+IMAGE\+TEMPLATE\+DOCUMENT\S*/@%[2]s USE\+MANAGE|VROUTER/\* CREATE|GROUP/#%[2]s MANAGE) \*$`,
			regexp.QuoteMeta(admin), regexp.QuoteMeta(group.Get("ID")))).MatchString(rule)
	})
}
