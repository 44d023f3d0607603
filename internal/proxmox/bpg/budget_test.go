package bpg_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"fixpoint/internal/plugin"
	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/proxmox/provider"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

// fleet seeds running VMs with agents on both nodes, and returns the states of the first few.
func fleet(t *testing.T, size, managed int) (*pvetest.Cluster, []plugin.State) {
	c := pvetest.Start(t, pvesim.Options{TaskTime: time.Millisecond}) // With instant tasks a silent agent would fail at once.
	for i := range size {
		config := map[string]string{"name": "vm", "tags": "web", "agent": "1", "net0": "virtio=BC:24:11:00:00:01,bridge=vmbr0"}
		if err := c.SeedGuest(pvesim.Guest{Kind: "qemu", Node: c.Nodes()[i%2], ID: 1000 + i, Config: config, Running: true}); err != nil {
			t.Fatal(err)
		}
	}
	c.Configure(t)
	states := make([]plugin.State, managed)
	for i := range states {
		states[i], _ = c.Provider.Resources[bpg.VMType].Import(t.Context(), strconv.Itoa(1000+i))
	}
	return c, refreshAll(t, c, states)
}

// refreshAll is the refresh of a new process with -parallelism=100.
func refreshAll(t *testing.T, c *pvetest.Cluster, states []plugin.State) []plugin.State {
	c.Provider = provider.New()
	c.Configure(t)
	c.ResetRequests()
	refreshed := make([]plugin.State, len(states))
	var group errgroup.Group
	group.SetLimit(100)
	for i, state := range states {
		group.Go(func() error {
			state, problems := c.Provider.Resources[bpg.VMType].Read(t.Context(), state)
			refreshed[i] = state
			return problems.Err()
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	return refreshed
}

func requestsTo(c *pvetest.Cluster, suffix string) (count, bytes int) {
	for _, request := range c.Requests() {
		if strings.HasSuffix(request.Path, suffix) {
			count, bytes = count+1, bytes+request.Bytes
		}
	}
	return count, bytes
}

func TestRequestsAndBytesGrowLinearly(t *testing.T) {
	var bytesPerGuest []int
	for _, size := range []int{100, 1000} {
		c, _ := fleet(t, size, size)
		count, bytes := requestsTo(c, "")
		if budget := 2*size + 2*2 + 5; count > budget {
			t.Errorf("%d guests took %d requests, and the budget is %d", size, count, budget)
		}
		bytesPerGuest = append(bytesPerGuest, bytes/size)
	}
	if small, large := bytesPerGuest[0], bytesPerGuest[1]; large > small*11/10 || large > 2000 {
		t.Errorf("a guest takes %d bytes among 100, and %d among 1,000", small, large)
	}
}

func TestOneGuestOfManyNeedsNoListingAndMissesNothing(t *testing.T) {
	c, states := fleet(t, 5000, 1)
	refresh := func(wantListings int, attribute, want string) {
		t.Helper()
		states = refreshAll(t, c, states)
		ofNodes, _ := requestsTo(c, "/qemu")
		ofCluster, _ := requestsTo(c, "/cluster/resources")
		wantEqual(t, "listings", ofNodes+ofCluster, wantListings)
		wantEqual(t, attribute, plantest.Show(states[0].Value.GetAttr(attribute)), want)
	}
	c.Do("POST /nodes/px01/qemu/1000/status/stop")
	refresh(0, "started", "false")
	if count, bytes := requestsTo(c, ""); count > 6 || bytes > 5000 {
		t.Errorf("it took %d requests and %d bytes", count, bytes)
	}
	c.MoveGuest(1000, "px02")
	refresh(1, "node_name", `"px02"`)
	c.Do("POST /pools", "poolid", "a")
	c.Do("PUT /pools", "poolid", "a", "vms", "1000")
	refresh(1, "pool_id", `"a"`)
	refresh(0, "pool_id", `"a"`)
	c.Do("PUT /pools", "poolid", "a", "vms", "1000", "delete", "1")
	refresh(1, "pool_id", `""`)
}

func TestFewSilentAgentsAreAskedAndAllKeepTheirAddresses(t *testing.T) {
	t.Parallel()
	c, states := fleet(t, 100, 100)
	for i := range states {
		c.SetAgent(1000+i, []pvesim.AgentMode{pvesim.AgentSilent, pvesim.AgentHanging}[i%2])
	}
	for i, state := range refreshAll(t, c, states) {
		if before := states[i].Value.GetAttr("ipv4_addresses"); before.LengthInt() != 2 || !before.RawEquals(state.Value.GetAttr("ipv4_addresses")) {
			t.Fatalf("VM %d has lost its addresses", 1000+i)
		}
	}
	if asked, _ := requestsTo(c, "/network-get-interfaces"); asked > 18 {
		t.Errorf("%d silent agents were asked", asked)
	}
}
