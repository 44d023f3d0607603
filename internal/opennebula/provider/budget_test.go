package provider

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"golang.org/x/sync/errgroup"

	"fixpoint/internal/diag"
	"fixpoint/internal/plugin"
	"fixpoint/internal/sim/onesim"
	"fixpoint/internal/testkit/plantest"
)

const fleetBody = "cpu = 0.1\nmemory = 64\nnic {\nnetwork_id = 0\n}"

// fleet fills a cloud with VMs, and returns the states of every nth.
func fleet(t testing.TB, size, nth int) (simulated, []plugin.State) {
	c := emptySimulator(t, onesim.Options{})
	c.do("vn.allocate", "NAME=net\nVN_MAD=bridge\nAR=[TYPE=IP4,IP=10.0.0.1,SIZE=20000]", -1)
	var states []plugin.State
	for id := range size {
		if id%nth != 0 {
			c.do("vm.allocate", "CPU=0.1\nMEMORY=64")
			continue
		}
		c.do("vm.allocate", "CPU=0.1\nMEMORY=64\nNIC=[NETWORK_ID=0]")
		states = append(states, plugin.State{})
	}
	c.Configure(t)
	resource := c.Provider.Resources["opennebula_"+machine]
	for i := range states {
		imported, _ := resource.Import(t.Context(), strconv.Itoa(i*nth))
		var problems diag.List
		if states[i], problems = resource.Read(t.Context(), imported); problems.Failed() {
			t.Fatal(problems.Err())
		}
	}
	rand.Shuffle(len(states), func(i, j int) { states[i], states[j] = states[j], states[i] })
	return c, states
}

// planAll refreshes and plans in a new provider, some at a time as the CLI does. It returns the calls and their bytes.
func (c simulated) planAll(states []plugin.State, parallelism int) (calls, bytes int) {
	c.Provider = New()
	c.ResetRequests()
	c.Configure(c.t)
	resource := c.Provider.Resources["opennebula_"+machine]
	config := plantest.Decode(c.t, resource.Schema(), fleetBody)
	var group errgroup.Group
	group.SetLimit(parallelism)
	for _, state := range states {
		group.Go(func() error {
			refreshed, problems := resource.Read(context.Background(), state)
			if plan, _ := resource.Plan(c.t.Context(), refreshed, config); !plan.Value.RawEquals(state.Value) {
				c.t.Errorf("VM %s has a change", plantest.Show(state.Value.GetAttr("id")))
			}
			return problems.Err()
		})
	}
	if err := group.Wait(); err != nil {
		c.t.Fatal(err)
	}
	for _, request := range c.Requests() {
		calls, bytes = calls+1, bytes+request.ReplyBytes
	}
	return calls, bytes
}

func TestCallBudgets(t *testing.T) {
	t.Parallel()
	c, states := fleet(t, 1000, 1)
	if calls, _ := c.planAll(states, 10); calls > 20 {
		t.Errorf("1,000 VMs took %d calls", calls)
	}
	for method, most := range map[string]int{"one.vmpool.infoset": 102, "one.vmpool.infoextended": 110} {
		restore := c.FailMethod(method, -500, "a VM has an emoji")
		if calls, _ := c.planAll(states[:100], 10); calls > most {
			t.Errorf("without %s, 100 VMs took %d calls", method, calls)
		}
		restore()
	}
	for range 9000 {
		c.do("vm.allocate", "CPU=0.1\nMEMORY=64", true)
	}
	// One call asks for the version.
	for _, few := range []int{1, 8} {
		if calls, bytes := c.planAll(states[:few], 1); calls != 1+few || bytes > few*10_000 {
			t.Errorf("%d of 10,000 VMs took %d calls and %d bytes", few, calls, bytes)
		}
	}
}

func BenchmarkPlan(b *testing.B) {
	for _, size := range [][2]int{{1000, 1}, {10000, 10}, {10000, 10000}} {
		c, states := fleet(b, size[0], size[1])
		b.Run(fmt.Sprintf("%d of %d VMs", len(states), size[0]), func(b *testing.B) {
			for b.Loop() {
				calls, bytes := c.planAll(states, 10)
				b.ReportMetric(float64(calls), "calls")
				b.ReportMetric(float64(bytes)/1e6, "MB")
			}
		})
	}
}
