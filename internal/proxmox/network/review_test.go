package network

import (
	"testing"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/testkit/plantest"
)

// Only an edit of the node's file gives an interface such a method, so the simulator has none.
func TestAnUpdateMayNotEndDHCP(t *testing.T) {
	bridgeType := bridge.declare()
	dialect, schema := bridgeType.Dialect(), bridgeType.Resource(nil).Schema()
	memory := converge.Memory{Observed: bridgeType.Decode(object.Reply{"iface": "vmbr0", "autostart": "1", "method": "dhcp", "method6": "manual"})}
	memory.Observed.Settings[keyNode] = "px01"
	const body = "node_name = \"px01\"\nname = \"vmbr0\"\n"
	prior := dialect.Refresh(cty.UnknownAsNull(plantest.Decode(t, schema, body)), memory, true)
	for edit, refused := range map[string]bool{"": false, "mtu = 1400": true, `address = "192.0.2.5/24"`: false} {
		plan := dialect.Plan(prior, plantest.Decode(t, schema, body+edit), memory)
		if plantest.Says(plan.Diagnostics, "would lose its address", `"dhcp"`) != refused {
			t.Errorf("with %q the plan says %v", edit, plan.Diagnostics)
		}
	}
}
