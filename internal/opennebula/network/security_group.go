package network

import (
	"regexp"

	"fixpoint/internal/converge"
	"fixpoint/internal/opennebula/object"
)

const rule = "rule"

var portRange = regexp.MustCompile(`\s*[:-]\s*`)

// ports takes 80-90 for 80:90, and any separator between items.
func ports() converge.Kind {
	kind := converge.SetOf(converge.Matching(`\d+(:\d+)?`, "a port, or a range such as 8000:8080"), ",", "22", "80,8000:8080")
	parse := kind.Parse
	kind.Parse = func(text string) (string, error) { return parse(portRange.ReplaceAllString(text, ":")) }
	return kind
}

// SecurityGroup is opennebula_security_group.
func SecurityGroup() object.Type {
	f := object.NewFields()
	r := f.Device(rule, "A rule.")
	return object.Type{
		Pool: object.SecurityGroups, Doc: "A set of firewall rules for NICs.", Fields: f, Lists: []object.List{{Vector: "RULE", Family: rule, Distinct: true}},
		Body: converge.Members{
			f.Identity(), f.Ownership(), f.Description().Computed().Loose(), f.Tags(), f.Sections("RULE"),
			f.Of(converge.Bool("commit", "commit"), converge.Field{
				Kind: converge.Flag, Role: converge.Steering, Doc: "After a change of rules, also retry the VMs that are outdated or failed to take earlier ones.",
			}).Default("1"),
			converge.Block{Name: rule, Doc: "Traffic to allow. The order of rules means nothing.", Min: 1, Class: rule, Slots: converge.Similar(rule, nil)}.With(
				r.String("protocol", "%.PROTOCOL", converge.OneOf("TCP", "UDP", "ICMP", "ICMPV6", "IPSEC", "ALL").Sampled("TCP", "UDP"), "The protocol.").Required(),
				r.String("rule_type", "%.RULE_TYPE", converge.OneOf("INBOUND", "OUTBOUND"), "The direction.").Required(),
				r.String("range", "%.RANGE", ports(), "The TCP or UDP ports. All are allowed if it is omitted.").Computed(),
				r.String("ip", "%.IP", object.IP, "The first address of the other side.").Computed(),
				r.String("size", "%.SIZE", converge.Matching(`\d+`, "a whole number", "1", "256"), "The number of addresses from ip on.").Computed(),
				r.String("network_id", "%.NETWORK_ID", object.ID, "The network that the other side is on.").Computed(),
				r.String("icmp_type", "%.ICMP_TYPE", converge.Whole(0, 255), "The type of ICMP message.").Computed(),
			),
		},
		Update: func(j *object.Job) error {
			const onlyOutdated = true
			if len(j.Added(rule))+len(j.Removed(rule))+len(object.Altered(j.Proposal, rule)) == 0 || j.Intent["commit"] != "1" {
				return nil
			}
			return j.Do("commit", onlyOutdated)
		},
	}
}
