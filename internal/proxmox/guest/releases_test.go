package guest_test

import (
	"net/http"
	"testing"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/proxmox/telmate"
	"fixpoint/internal/sim/fault"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

var withDHCP = block("network_interface", `name = "eth0"`) + block("initialization", block("ip_config", block("ipv4", `address = "dhcp"`)))

func TestEverySupportedRelease(t *testing.T) {
	for _, release := range []string{"8.1", "8.2", "8.3", "8.4", "9.2"} {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			c := pvetest.Start(t, pvesim.Options{Release: release})
			ct, config := c.New(t, bpg.ContainerType), container("shared")+withDHCP
			ct.Apply(config)
			wantEqual(t, "addresses", ct.Get("ipv4"), `{ eth0 = "192.0.2.201" }`)

			config += block("device_passthrough", `path = "/dev/null"`)
			wantEqual(t, "a device restarts it", ct.Apply(config).Says("will be restarted"), release < "9")
			wantEqual(t, "pending", ct.Observed().Facts["pending"], "")

			outcome := ct.Apply(onSecondNode(config))
			wantEqual(t, "another node is out of sight", outcome.Says("before Proxmox VE 8.3"), release < "8.3")
			wantEqual(t, "addresses", ct.Get("ipv4"), `{ eth0 = "192.0.2.201" }`)
			ct.Destroy()

			vm := c.New(t, bpg.VMType)
			vm.Apply(stoppedVM)
			c.Faults.Inject(fault.Fault{Call: "PUT " + vmPath, Before: func() { c.Do("PUT "+vmPath+"/config", "migrate_speed", "5") }})
			vm.Apply(stoppedVM + `name = "merged"`)

			c.New(t, bpg.DataDiskType).Apply("node_name = \"px01\"\ndatastore_id = \"shared\"\nname = \"data\"\nsize = 1\nfile_format = \"vmdk\"")
		})
	}
}

func TestOldServerGetsOneClearError(t *testing.T) {
	for _, release := range []string{"7.4", "8.0"} {
		c := pvetest.Start(t, pvesim.Options{Release: release})
		c.Do("POST /nodes/px01/qemu", "vmid", "300")
		for _, workspace := range []plantest.Workspace{c.Workspace, c.WithToken(c.Login().APIToken)} {
			c.ResetRequests()
			tooOld := []string{"runs Proxmox VE " + release, "needs 8.1 or later"}
			for typeName, config := range map[string]string{bpg.VMType: runningVM, telmate.VMType: telmateVM, bpg.PoolType: `pool_id = "a"`} {
				outcome := workspace.New(t, typeName).TryApply(config, nil)
				wantSaid(t, outcome, tooOld...)
				wantEqual(t, "errors", len(outcome.Diagnostics.Errors()), 1)
			}
			_, problems := workspace.ReadData(t, "proxmox_virtual_environment_nodes", "")
			wantEqual(t, "a data source says so", plantest.Says(problems, tooOld...), true)
			wantEqual(t, "an import says so", plantest.Says(workspace.New(t, bpg.VMType).TryImport("300"), tooOld...), true)
			wantEqual(t, "requests beside the login", len(c.Requests())-len(requestsFor(c, http.MethodPost, "/access/ticket")), 1)
		}
	}
}
