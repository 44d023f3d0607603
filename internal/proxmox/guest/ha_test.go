package guest_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/proxmox/telmate"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/pvetest"
)

func TestHAIsGivenCommandsOnlyWhenItTakesThem(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed+1), func(t *testing.T) {
			t.Parallel()
			for _, test := range []struct{ typeName, service, kind, config, edit string }{
				{bpg.ContainerType, "ct:200", "lxc", container("shared") + "timeout_update = 20\n", ""},
				{bpg.VMType, "vm:200", "qemu", runningVM + "timeout_reboot = 1\n", "cpu { cores = 2 }"},
				{telmate.VMType, "", "qemu", telmateVM + "hastate = \"started\"\n", "memory = 1024"},
			} {
				c := pvetest.Start(t, pvesim.Options{Seed: seed + 1})
				guest := c.New(t, test.typeName)
				guest.Apply(test.config)
				if test.service != "" {
					c.Do("POST /cluster/ha/resources", "sid", test.service)
				}
				c.ResetRequests()
				guest.Apply(onSecondNode(test.config) + test.edit)
				wantEqual(t, "status", c.Object("/nodes/px02/" + test.kind + "/200/status/current")["status"], "running")
				wantEqual(t, "starts", c.Starts(200), 2)
				wantEqual(t, "commands", len(requestsFor(c, http.MethodPost, "/migrate"))+len(requestsFor(c, http.MethodPost, "/shutdown")), 2)
				guest.Destroy()
			}
		})
	}
}

func TestMigrationThatHACannotMakeEndsInAnError(t *testing.T) {
	// Rounds that take time let a poll see each of them.
	c := pvetest.Start(t, pvesim.Options{StatusLag: 400 * time.Millisecond})
	vm := c.Unchecked().New(t, bpg.VMType)
	config := runningVM + "timeout_migrate = 10\n" + block("usb", `host = "1234:5678"`)
	vm.Apply(config)
	c.Do("POST /cluster/ha/resources", "sid", "vm:200")
	outcome := vm.TryApply(onSecondNode(config), nil)
	if !outcome.Says("HA was asked 3 times", "running on node px01") && len(requestsFor(c, http.MethodPost, "/migrate")) < 2 {
		t.Fatalf("the migration was not asked for again: %s", outcome)
	}
	wantEqual(t, "failed", outcome.Diagnostics.Failed(), true)
}

func TestStartThatHAGivesUpEndsInAnError(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.Unchecked().New(t, bpg.VMType)
	nic := block("network_device", `bridge = "missing"`) + "timeout_start_vm = 20\n"
	vm.Apply(stoppedVM + nic)
	c.Do("POST /cluster/ha/resources", "sid", "vm:200", "state", "stopped")
	wantSaid(t, vm.TryApply(runningVM+nic+"started = true", nil), "HA has given it up", "ha-manager set vm:200 --state disabled")
}
