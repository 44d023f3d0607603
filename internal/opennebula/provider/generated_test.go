package provider

import (
	"strconv"
	"strings"
	"testing"

	"fixpoint/internal/testkit/plantest"
)

func TestHoldCanBeStated(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	vm, id := c.applied(machine, small+`power_state = "hold"`)
	equal(t, "the state", c.info("vm", id).Get("STATE"), "2")
	vm.Apply(small + `power_state = "running"`)
	says(t, vm.Expect(plantest.Nothing, small+`power_state = "hold"`), "only when it is made")
}

func TestOnlyANewAliasNeedsItsNetwork(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	body := small + block("nic", `network_id = {net0}; name = "front"`)
	bare := block("nic_alias", `parent = "front"`)
	vm, id := c.applied(machine, body+block("nic_alias", `network_id = {net1}; parent = "front"`))
	vm.Import(strconv.Itoa(id)).Expect(plantest.Nothing, body+bare)
	if err := vm.Plan(body + bare + bare).Diagnostics.Err(); err == nil || !strings.Contains(err.Error(), "needs network_id or network") {
		t.Errorf("a second alias without a network gives %v", err)
	}
}
