package certificates

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/proxmox/property"
)

// A node's config has its account and the domains without a plugin in the key acme, and each other domain in a key
// of its own.
const (
	accountKey              = "acme"
	domainKeys model.Family = "acmedomain"

	maxPluginDomains = 6
)

func acmeKeys() []string {
	keys := []string{accountKey}
	for i := range maxPluginDomains {
		keys = append(keys, string(domainKeys.Nth(i)))
	}
	return keys
}

func dnsName(label, takes string) model.Kind {
	return model.Matching(label+`(\.`+label+`)+`, takes).Before(func(text string) string { return strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), ".") })
}

func domainsAttr() *dialect.Attr {
	return object.Records(dialect.Block{Name: "domains", Doc: "The domains, in any order. At most six can have a plugin.", Shape: dialect.NestedList, Min: 1}, "domains",
		dialect.String("domain", "domain").Of(dnsName(`[a-z0-9][a-z0-9_-]*`, "a domain such as pve.example.com. Proxmox takes no wildcard"), "The domain.").Required(),
		dialect.String("plugin", "plugin").Of(object.Name, "The DNS plugin that proves it. Without one the node answers on port 80."),
		dialect.String("alias", "alias").Of(dnsName(`[a-z0-9_][a-z0-9_-]*`, "a domain such as acme.example.com"), "Another domain in which the plugin puts the proof."),
	).Where(func(field *model.Field) {
		field.Kind = model.SameBy(field.Kind, func(text string) string { return joinDomains(splitDomains(text)) })
	})
}

// domain has no plugin, and then no alias, if the node answers the challenge itself.
type domain struct{ name, plugin, alias string }

func domainOf(options map[string]string) domain {
	if plugin := options["plugin"]; plugin != "" && plugin != standalone {
		return domain{strings.ToLower(options["domain"]), plugin, strings.ToLower(options["alias"])}
	}
	return domain{name: strings.ToLower(options["domain"])}
}

func (d domain) options() map[string]string {
	return map[string]string{"domain": d.name, "plugin": d.plugin, "alias": d.alias}
}

func splitDomains(setting string) (domains []domain) {
	for _, options := range object.SplitRecords(setting) {
		domains = append(domains, domainOf(options))
	}
	return domains
}

func joinDomains(domains []domain) string {
	records := make([]map[string]string, len(domains))
	for i, d := range domains {
		records[i] = d.options()
	}
	return object.JoinRecords(records)
}

func domainNames(setting string) (names []string) {
	for _, d := range splitDomains(setting) {
		names = append(names, d.name)
	}
	return names
}

func checkDomains(desired *converge.Desired) (problems diag.List) {
	seen, withPlugin := map[string]bool{}, 0
	for _, options := range object.SplitRecords(desired.Get("domains")) {
		d := domainOf(options)
		if seen[d.name] {
			return object.Invalid("domains", d.name+" is given twice.")
		}
		if seen[d.name] = true; d.plugin != "" {
			withPlugin++
		} else if options["alias"] != "" {
			problems.Warn(desired.Wants["domains"].Path, "The alias of "+d.name+" has no effect", "Only a DNS plugin uses one.")
		}
	}
	if withPlugin > maxPluginDomains {
		return object.Invalid("domains", fmt.Sprintf("A node can have %d domains with a plugin, not %d.", maxPluginDomains, withPlugin))
	}
	return problems
}

// acmeConfig is the keys of a node's config that are about ACME.
type acmeConfig map[string]string

func (c acmeConfig) account() string {
	return cmp.Or(property.Parse(c[accountKey], "")["account"], defaultAccount)
}

func (c acmeConfig) domains() (domains []domain) {
	for _, name := range model.Words(property.Parse(c[accountKey], "")["domains"]) {
		domains = append(domains, domain{name: strings.ToLower(name)})
	}
	for key, value := range c {
		if key != accountKey {
			domains = append(domains, domainOf(property.Parse(value, "domain")))
		}
	}
	return domains
}

func configFor(account string, domains []domain) acmeConfig {
	config := acmeConfig{}
	var withoutPlugin []string
	for _, d := range domains {
		if d.plugin == "" {
			withoutPlugin = append(withoutPlugin, d.name)
		} else {
			config[string(domainKeys.Nth(len(config)))] = property.Format(d.options(), "")
		}
	}
	config[accountKey] = property.Format(map[string]string{"account": account, "domains": strings.Join(withoutPlugin, ";")}, "")
	return config
}

// params sets these keys and deletes the others.
func (c acmeConfig) params() url.Values {
	params := url.Values{}
	for key, value := range c {
		params.Set(key, value)
	}
	if unset := slices.DeleteFunc(acmeKeys(), params.Has); len(unset) > 0 {
		params.Set("delete", strings.Join(unset, ","))
	}
	return params
}
