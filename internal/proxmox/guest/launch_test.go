package guest_test

import (
	"net/http"
	"testing"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/proxmox/telmate"
	"fixpoint/internal/sim/fault"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/pvetest"
)

func TestLeftoverOfACreationIsRemovedOrNamed(t *testing.T) {
	for name, mishap := range map[string]func(*pvetest.Cluster){
		"did not start": func(c *pvetest.Cluster) { c.FailNextWorker() }, "died": func(c *pvetest.Cluster) { c.KillNextTask(pvesim.DuringWork) },
	} {
		for _, test := range []struct{ typeName, config, command string }{
			{bpg.VMType, runningVM, "on node px01, run: qm unlock 200 && qm destroy 200"},
			{telmate.VMType, telmateVM, "on node px01, run: qm unlock 200 && qm destroy 200"},
			{bpg.ContainerType, container("shared"), "on node px01, run: pct unlock 200 && pct destroy 200"},
			{bpg.ContainerType, runningVM + block("clone", "vm_id = 900"), "pct unlock 200 && pct destroy 200 && pct unlock 900"},
		} {
			t.Run(name+"/"+test.typeName, func(t *testing.T) {
				c := pvetest.Start(t, pvesim.Options{})
				c.Do("POST /nodes/px01/lxc", "vmid", "900", "ostemplate", "shared:vztmpl/tiny.tar.gz", "rootfs", "shared:1")
				guest := c.WithToken(c.Login().APIToken).New(t, test.typeName)
				mishap(c)
				wantSaid(t, guest.TryApply(test.config, nil), test.command)
				wantEqual(t, "calls that a token may not make", len(requestsFor(c, http.MethodDelete, "")), 0)
			})
		}
		c := pvetest.Start(t, pvesim.Options{})
		vm := c.New(t, bpg.VMType)
		mishap(c)
		vm.TryApply(runningVM, nil)
		vm.Apply(runningVM) // root@pam has removed the leftover.
	}
}

func TestTokenTakesAnotherIDWhenItMay(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.WithToken(c.Login().APIToken).New(t, bpg.VMType)
	c.FailNextWorker()
	wantSaid(t, vm.Apply(`node_name = "px01"`), "qm unlock 100 && qm destroy 100")
	wantEqual(t, "id", vm.Get("id"), `"101"`)
}

func TestTokenRemovesALeftoverOverSSH(t *testing.T) {
	containerClone := runningVM + block("clone", "vm_id = 900")
	for _, test := range []struct {
		typeName, config string
		dies             bool
	}{
		{bpg.VMType, runningVM, false}, {bpg.VMType, runningVM, true}, {telmate.VMType, telmateVM, false},
		{bpg.ContainerType, container("shared"), false}, {bpg.ContainerType, container("shared"), true}, {bpg.ContainerType, containerClone, false},
	} {
		c := pvetest.Start(t, pvesim.Options{})
		c.Do("POST /nodes/px01/lxc", "vmid", "900", "ostemplate", "shared:vztmpl/tiny.tar.gz", "rootfs", "shared:1")
		guest := tokenWorkspace(c, c.Login().Password).New(t, test.typeName)
		if test.dies {
			c.KillNextTask(pvesim.DuringWork)
			wantSaid(t, guest.TryApply(test.config, nil), "unexpected status")
		} else {
			c.FailNextWorker()
		}
		guest.Apply(test.config)
		removals := requestsFor(c, http.MethodDelete, "/200")
		wantEqual(t, "removals", len(removals), 1)
		wantEqual(t, "its parameters", removals[0].Params.Encode(), "")
	}
}

func TestLeftoverIsNamedWhenSSHFails(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := tokenWorkspace(c, "wrong-password").New(t, bpg.VMType)
	c.FailNextWorker()
	wantSaid(t, vm.TryApply(runningVM, nil), "over SSH", "qm unlock 200 && qm destroy 200")
}

func TestLockedGuestWithContentIsNotTakenForALeftover(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	c.FailNextWorker()
	c.Faults.Inject(fault.Fault{Call: "GET " + vmPath + "/config", Before: func() {
		c.Do("PUT "+vmPath+"/config", "skiplock", "1", "name", "theirs")
	}})
	wantSaid(t, vm.TryApply(runningVM, nil), "somebody else's")
	wantEqual(t, "name", c.Object(vmPath + "/config")["name"], "theirs")
}

func TestGuestWhoseTaskDiedAfterItsWorkReachesState(t *testing.T) {
	for _, test := range []struct{ typeName, config string }{
		{bpg.VMType, runningVM}, {bpg.VMType, runningVM + block("clone", "vm_id = 900")}, {bpg.ContainerType, container("shared")},
	} {
		c := pvetest.Start(t, pvesim.Options{})
		c.Do("POST /nodes/px01/qemu", "vmid", "900")
		guest := c.WithToken(c.Login().APIToken).New(t, test.typeName)
		c.KillNextTask(pvesim.AfterWork)
		wantSaid(t, guest.TryApply(test.config, nil), "unexpected status")
		guest.Destroy()
		wantEqual(t, "removals", len(requestsFor(c, http.MethodDelete, "/200")), 1)
	}
}
