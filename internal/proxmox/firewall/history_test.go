package firewall_test

import (
	"testing"

	"fixpoint/internal/testkit/plantest"
)

func TestHistories(t *testing.T) {
	tcp := accept(`proto = "tcp"`)
	for _, h := range []plantest.Histories{{
		Walk: plantest.Walk{
			Type: rulesType, Base: onVM, With: withRule, Samples: map[string][]string{"rule.type": {`"out"`, `"in"`}},
			Skip:     map[string]string{"rule.security_group": "It rules out the others.", "node_name": ownerDoc, "vm_id": ownerDoc, "container_id": ownerDoc},
			ImportID: func(*plantest.Instance) string { return "vm/px01/100" },
		},
		Starts: []string{onVM, onVM + tcp + ports("1 2-")}, Extras: map[string][]string{"rule": {tcp, ports("3"), ports("4-")}},
	}, {
		Walk: plantest.Walk{
			Type: ipSetType, Base: `name = "walk"`, With: map[string]string{"cidr": `cidr { name = "192.0.2.7/24" }`}, Skip: ownerSkips, ImportID: named("cluster/"),
		},
		Starts: []string{`name = "Walk"`}, Unordered: []string{"cidr"},
		Extras: map[string][]string{"cidr": {`cidr { name = "10.1.1.1/8" }`, `cidr { name = "FD00::1" }`, `cidr { name = "198.51.100.1/32" }`}},
	}} {
		t.Run(h.Type, func(t *testing.T) {
			c := furnished(t)
			c.New(t, rulesType).Apply(ports("1"))
			c.ObjectHistories(h, clusterRules).Run(t)
		})
	}
}
