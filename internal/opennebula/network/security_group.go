package network

import (
	"regexp"
	"slices"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

const rule model.Family = "rule"

var portRange = regexp.MustCompile(`\s*[:-]\s*`)

// ports takes 80-90 for 80:90, and any separator between items.
var ports = model.SetOf(model.Matching(`\d+(:\d+)?`, "a port, or a range such as 8000:8080"), ",", "22", "80,8000:8080").
	Before(func(text string) string { return portRange.ReplaceAllString(text, ":") })

// checkRules refuses what the server would.
func checkRules(d *converge.Desired) (problems diag.List) {
	for _, slot := range object.Slots(d.Object(), rule) {
		given := func(option string) bool { return d.Get(slot.At(option)) != "" }
		switch protocol := d.Get(slot.At("PROTOCOL")); {
		case given("RANGE") && protocol != "" && protocol != "TCP" && protocol != "UDP":
			problems = append(problems, object.Invalid(d, slot.At("RANGE"), "Only TCP and UDP have ports.")...)
		case given("ICMP_TYPE") && protocol != "" && protocol != "ICMP":
			problems = append(problems, object.Invalid(d, slot.At("ICMP_TYPE"), "It needs the protocol ICMP.")...)
		case given("IP") && !d.Gives(slot.At("SIZE")):
			problems = append(problems, object.Invalid(d, slot.At("IP"), "It needs size, the number of addresses.")...)
		}
	}
	return problems
}

func SecurityGroup() object.Type {
	return object.Type{
		Pool: object.SecurityGroups, Doc: "A set of firewall rules for NICs.", Lists: []object.List{{Vector: "RULE", Family: rule, Distinct: true}},
		Body: dialect.Members{
			object.Identity(object.Name), object.Ownership(), object.Description().Computed().IfOmitted(model.WhateverIsThere), object.Tags(), object.Sections("RULE"),
			dialect.Bool("commit", "commit").Of(model.Flag,
				"After a change of rules, also retry the VMs that are outdated or failed to take earlier ones.").Role(model.ApplyOption).Default("1"),
			object.Devices(rule, dialect.Block{Name: "rule", Doc: "Traffic to allow. The order of rules means nothing.", Min: 1, Slots: dialect.Similar(rule, nil)},
				dialect.String("protocol", "%.PROTOCOL").Of(model.OneOf("TCP", "UDP", "ICMP", "ICMPV6", "IPSEC", "ALL").Sampled("TCP", "UDP"), "The protocol.").Required(),
				dialect.String("rule_type", "%.RULE_TYPE").Of(model.OneOf("INBOUND", "OUTBOUND"), "The direction.").Required(),
				dialect.String("range", "%.RANGE").Of(ports, "The TCP or UDP ports. All are allowed if it is omitted.").Computed(),
				dialect.String("ip", "%.IP").Of(object.IP, "The first address of the other side.").Computed(),
				dialect.String("size", "%.SIZE").Of(model.Matching(`\d+`, "a whole number", "1", "256"), "The number of addresses from ip on.").Computed(),
				dialect.String("network_id", "%.NETWORK_ID").Of(object.ID, "The network that the other side is on.").Computed(),
				dialect.String("icmp_type", "%.ICMP_TYPE").Of(model.Whole(0, 255), "The type of ICMP message.").Computed(),
			),
		},
		Adoption: lifecycle.Adoption{Subject: object.Networking}, Census: object.Those(isNotStock),
		Check: checkRules,
		Update: func(j *object.Job) error {
			const onlyOutdated = true
			if len(object.Touched(j.Plan, rule)) == 0 || j.Intent.Get("commit") != "1" {
				return nil
			}
			return j.Do("commit", onlyOutdated)
		},
	}
}

// isNotStock holds for the default group only once it no longer lets everything pass.
func isNotStock(group *api.Node) bool {
	rules := group.Child("TEMPLATE").All("RULE")
	return group.Int("ID") != 0 || len(rules) != 2 || slices.ContainsFunc(rules, func(rule *api.Node) bool { return rule.Get("PROTOCOL") != "ALL" || len(rule.Children) > 2 })
}
