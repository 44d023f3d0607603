package pool_test

import (
	"testing"

	"fixpoint/internal/sim/fault"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

var names = map[string]string{"proxmox_virtual_environment_pool": "pool_id = \"a\"\n", "proxmox_pool": "poolid = \"a\"\n"}

func TestEveryFaultAtEveryRequest(t *testing.T) {
	for typeName, base := range names {
		c := pvetest.Start(t, pvesim.Options{})
		samples := map[string][]string{"pool_id": {`"a"`, `"b"`}, "poolid": {`"a"`, `"b"`}}
		c.SweepWalk(t, plantest.Walk{Workspace: c.Workspace, Type: typeName, Base: base, Samples: samples}, pvetest.Swept{})
	}
}

func TestALostReplyTakesOverOnlyWhatWasAbsentAndEqualsWhatWasSent(t *testing.T) {
	const typeName = "proxmox_virtual_environment_pool"
	for name, test := range map[string]struct {
		earlier, meanwhile string
		ours               bool
	}{
		"nobody else":          {ours: true},
		"an earlier twin":      {earlier: "ours"},
		"another one, at once": {meanwhile: "theirs"},
	} {
		t.Run(name, func(t *testing.T) {
			c := pvetest.Start(t, pvesim.Options{})
			makeTheirs := func(comment string) {
				if comment != "" {
					c.Do("POST /pools", "poolid", "a", "comment", comment)
				}
			}
			makeTheirs(test.earlier)
			c.Faults.Inject(fault.Fault{Kind: fault.LostReply, Call: "POST /pools", Before: func() { makeTheirs(test.meanwhile) }})
			pool := c.New(t, typeName)
			outcome := pool.TryApply(names[typeName]+`comment = "ours"`, nil)
			offeredType, id := outcome.OfferedImport(t)
			if pool.Value.IsNull() == test.ours || outcome.Diagnostics.Failed() == test.ours || (offeredType == typeName && id == "a") == test.ours {
				t.Errorf("the apply is %s", outcome)
			}
		})
	}
}
