package vm

import (
	"testing"

	"fixpoint/internal/opennebula/api"
)

func TestOnlyANewErrorOfADriverFailsACall(t *testing.T) {
	const earlier = "Fri Jan  1 03:00:00 2027: Error attaching new VM Disk"
	with := func(message string) *api.Node { return api.Template(api.Vector("USER_TEMPLATE", "ERROR", message)) }
	for message, fails := range map[string]bool{
		"": false, earlier: false,
		"Fri Jan  1 03:10:22 2027: [deploy] Deploy action is not available for state RUNNING": false,
		"Fri Jan  1 03:10:22 2027: Error attaching new VM Disk":                               true,
	} {
		if hasNewError(with(earlier), with(message)) != fails {
			t.Errorf("%q fails the call: %v", message, !fails)
		}
	}
}
