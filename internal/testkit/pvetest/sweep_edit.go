package pvetest

import (
	"context"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/diag"
	"fixpoint/internal/testkit/plantest"
)

// SweepEdit sweeps the creation of one configuration, its edit into another and the destruction of that, all on this
// cluster. It is for a type whose writes do not follow from single attributes.
func (c *Cluster) SweepEdit(t *testing.T, typeName, from, to string, census func() string) {
	stage := func(*testing.T) plantest.Stage {
		c.ResetRequests()
		return plantest.Stage{Workspace: c.Workspace, Faults: &c.Simulator().Faults, Settle: c.settle, Census: census, Reused: true}
	}
	for name, configs := range map[string][2]string{"create": {"", from}, "update": {from, to}, "destroy": {to, ""}} {
		t.Run(name, plantest.Sweep{Type: typeName, From: configs[0], To: configs[1], Calls: objectFaults, Stage: stage}.Run)
	}
}

// OneRun returns a workspace whose plans and applies all belong to one run of the CLI, so that its resources meet.
func (c *Cluster) OneRun() plantest.Workspace {
	w := c.workspace("")
	w.Block = c.Block
	w.Configure(c.t)
	w.Provider.Configure = func(context.Context, cty.Value) diag.List { return nil }
	return w
}
