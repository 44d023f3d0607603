package network_test

import (
	"testing"

	"fixpoint/internal/testkit/plantest"
)

func TestHistoriesBridge(t *testing.T) {
	c := start(t)
	// The first write puts the file in the server's own order.
	c.New(t, vlanType).Apply("node_name = \"px01\"\nname = \"vmbr1.9\"")
	taken := map[string]string{}
	for _, key := range []string{"gateway", "gateway6"} {
		if c.Object(networkPath + "/vmbr0")[key] != "" {
			taken[key] = "the node has its default gateway already"
		}
	}
	c.ObjectHistories(plantest.Histories{
		Walk: plantest.Walk{
			Workspace: c.Workspace, Type: bridgeType, Base: bridge,
			Samples: map[string][]string{"mtu": {"1400", "1450"}, "timeout_reload": {"90", "120"}}, // A busy machine misses a short one.
			With:    map[string]string{"gateway": `address = "192.0.2.5/24"`, "gateway6": `address6 = "fd00::5/64"`, "vids": "vlan_aware = true"},
			Skip:    map[string]string{"name": "It replaces.", "node_name": "It replaces."}, Unable: taken,
		},
		Starts:    []string{bridge, bridge + "address = \"192.0.2.5/24\"\naddress6 = \"FD00:0::5/64\"\nvlan_aware = true"},
		Spellings: map[string][]string{"ports": {`["eno1", "eno2"]`, `["eno2", "eno1"]`}, "address6": {`"fd00::a/64"`, `"FD00:0::A/64"`}},
	}, networkPath+"/vmbr0").Run(t)
}
