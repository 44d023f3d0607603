package guest_test

import (
	"strconv"
	"sync"
	"testing"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

func TestHungAgentsLeaveAWorkerFree(t *testing.T) {
	t.Parallel()
	const guests = 8
	c := pvetest.Start(t, pvesim.Options{})
	var all []*plantest.Instance
	for id := 200; id < 200+guests; id++ {
		if err := c.SeedGuest(pvesim.Guest{Kind: "qemu", Node: "px01", ID: id, Config: map[string]string{"agent": "1"}, Running: true}); err != nil {
			t.Fatal(err)
		}
		all = append(all, c.New(t, bpg.VMType).Import(strconv.Itoa(id)))
		c.SetAgent(id, pvesim.AgentHanging)
	}
	var reads sync.WaitGroup
	for _, vm := range all {
		reads.Go(func() {
			if _, problems := c.Provider.Resources[bpg.VMType].Read(t.Context(), vm.State); problems.Failed() {
				t.Error(problems.Err())
			}
		})
	}
	reads.Wait()
	wantEqual(t, "the most busy workers", c.MostBusyWorkers("px01"), 2)
}
