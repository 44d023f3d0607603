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
	"fixpoint/internal/proxmox/pvetest"
	"fixpoint/internal/proxmox/sim"
)

// fleet seeds running VMs with agents on both nodes, and returns the states of the first few.
func fleet(t *testing.T, size, managed int) (*pvetest.Cluster, []plugin.State) {
	c := pvetest.Start(t, sim.Options{TaskTime: time.Millisecond}) // With instant tasks a silent agent would fail at once.
	for i := range size {
		config := map[string]string{"name": "vm", "tags": "web", "agent": "1", "net0": "virtio=BC:24:11:00:00:01,bridge=vmbr0"}
		if err := c.SeedGuest(sim.Guest{Kind: "qemu", Node: c.Nodes()[i%2], ID: 1000 + i, Config: config, Running: true}); err != nil {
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

func TestOneGuestOfManyAsksForNoListingOfItsNode(t *testing.T) {
	c, _ := fleet(t, 5000, 1)
	listings, _ := requestsTo(c, "/qemu")
	wantEqual(t, "listings", listings, 0)
	wantEqual(t, "requests", len(c.Requests()), 6)
}

func TestFewSilentAgentsAreAskedAndAllKeepTheirAddresses(t *testing.T) {
	t.Parallel()
	c, states := fleet(t, 100, 100)
	for i := range states {
		c.SetAgent(1000+i, []sim.AgentMode{sim.AgentSilent, sim.AgentHanging}[i%2])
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
