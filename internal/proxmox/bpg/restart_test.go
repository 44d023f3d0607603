package bpg_test

import (
	"net/http"
	"strings"
	"testing"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

func TestOnlyAnnouncedChangesRestart(t *testing.T) {
	base := running + disk("scsi0", "") + block("network_device") + block("initialization")
	for _, test := range []struct {
		old, edit string
		restarts  bool
	}{
		{"vm_id", "description = \"x\"\ntags = [\"a\"]\nname = \"n\"\nvm_id", false},
		{"size = 1", "size = 2\nbackup = false", false},
		{"network_device {", "network_device {\nvlan_id = 5\nmodel = \"e1000\"", false},
		{"network_device {", disk("scsi1", "") + "network_device {}\nnetwork_device {", false},
		{"size = 1", "size = 2\nssd = true", true},
		{"network_device {", "memory { dedicated = 1024 }\nnetwork_device {", true},
		{"initialization {", "initialization {\nuser_account { username = \"me\" }", true},
	} {
		t.Run(test.edit, func(t *testing.T) {
			c := pvetest.Start(t, pvesim.Options{})
			vm := c.New(t, bpg.VMType)
			vm.Apply(base)
			outcome := vm.Apply(edited(t, base, test.old, test.edit))
			wantEqual(t, "announced", outcome.Says("will be restarted"), test.restarts)
			wantEqual(t, "restarted", c.Starts(200) == 2, test.restarts)
			wantEqual(t, "pending", vm.Observed().Facts["pending"], "")
		})
	}
}

func TestForbiddenRestartLeavesTheChangePending(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	config := running + "reboot_after_update = false\n" + block("tpm_state")
	vm.Apply(config)
	config += "cpu { cores = 2 }\n"
	wantSaid(t, vm.Apply(config), "will need a restart")
	wantSaid(t, vm.Expect(plantest.Nothing, config), "wait for a restart", "cores")
	wantSaid(t, vm.Expect(plantest.Refused, edited(t, config, "tpm_state {", "tpm_state {\ndatastore_id = \"shared\"")), "must be stopped")
	wantEqual(t, "starts", c.Starts(200), 1)
}

func TestApplyStopsWhenItWouldRestartUnannounced(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	vm.Apply(stopped)
	outcome := vm.TryApply(stopped+"cpu { cores = 2 }", func() {
		c.Do("POST " + vmPath + "/status/start")
		c.ResetRequests()
	})
	wantSaid(t, outcome, "has changed since the plan", "a restart")
	wantEqual(t, "writes", strings.Join(c.Writes(), ", "), "")
}

func TestEditBetweenPlanAndApplySurvives(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	vm.Apply(stopped + block("network_device"))
	vm.TryApply(stopped+block("network_device", "vlan_id = 7"), func() {
		c.Do("PUT "+vmPath+"/config", "net0", "virtio=BC:24:11:00:00:09,bridge=vmbr1")
	})
	wantEqual(t, "net0", c.Object(vmPath + "/config")["net0"], "virtio=BC:24:11:00:00:09,bridge=vmbr1,tag=7")
}

func TestGuestThatIgnoresThePowerButtonIsStopped(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	c.SetIgnoresShutdown(200, true)
	vm := c.New(t, bpg.VMType)
	vm.Apply(running + "timeout_shutdown_vm = 1")
	vm.Apply(stopped + "timeout_shutdown_vm = 1")
	wantEqual(t, "status", c.Object(vmPath + "/status/current")["status"], "stopped")
}

func TestRebootAfterCreation(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	c.New(t, bpg.VMType).Apply(running + "reboot = true")
	wantEqual(t, "starts", c.Starts(200), 2)
}

func TestDestroyFollowsItsSettings(t *testing.T) {
	for settings, want := range map[string]string{
		"": "shutdown purge=1 unreferenced=1",
		"stop_on_destroy = true\npurge_on_destroy = false\ndelete_unreferenced_disks_on_destroy = false": "stop purge=0 unreferenced=0",
	} {
		c := pvetest.Start(t, pvesim.Options{})
		vm := c.New(t, bpg.VMType)
		vm.Apply(running)
		c.ResetRequests()
		vm.Apply(running + settings)
		wantEqual(t, "writes for settings that live in state", len(c.Writes()), 0)
		vm.Destroy()
		var got string
		for _, request := range c.Requests() {
			if action, ok := strings.CutPrefix(request.Path, vmPath+"/status/"); ok && request.Method == http.MethodPost {
				got += action
			} else if request.Method == http.MethodDelete {
				got += " purge=" + request.Params.Get("purge") + " unreferenced=" + request.Params.Get("destroy-unreferenced-disks")
			}
		}
		wantEqual(t, "destroy", got, want)
	}
}

func TestAddressesAreKeptWhileTheAgentIsSilent(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	c.SetInterfaces(200, []pvesim.Interface{{Name: "eth0", MAC: "bc:24:11:00:00:01", Addresses: []string{"192.0.2.5/24", "2001:db8::5/64"}}})
	vm := c.New(t, bpg.VMType)
	config := block("agent", "enabled = true") + block("network_device")
	vm.Apply(running + config)
	const outputs = "[ipv4_addresses, ipv6_addresses, network_interface_names, mac_addresses]"
	const want = `[[["192.0.2.5"]], [["2001:db8::5"]], ["eth0"], ["BC:24:11:00:00:01"]]`
	wantEqual(t, "outputs", vm.Get(outputs), want)
	for _, mode := range []pvesim.AgentMode{pvesim.AgentSilent, pvesim.AgentHanging} {
		c.SetAgent(200, mode)
		vm.Refresh()
		wantEqual(t, "outputs", vm.Get(outputs), want)
	}
	c.SetAgent(200, pvesim.AgentAnswering)
	wantEqual(t, "changes", strings.Join(vm.Apply(running+config+`description = "x"`).Changes, ";"), `description: "" -> "x"`)
	vm.Apply(stopped + config)
	wantEqual(t, "addresses", vm.Get("ipv4_addresses"), "[]")
}

func TestWaitingForAnAddressEndsInAWarning(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	c.SetInterfaces(200, []pvesim.Interface{{Name: "eth0", Addresses: []string{"192.0.2.5/24", "fe80::1/64"}}})
	config := running + block("network_device") + block("agent", "enabled = true", `timeout = "200ms"`, "wait_for_ip { ipv6 = true }")
	wantSaid(t, c.New(t, bpg.VMType).Apply(config), "has not reported an address", "200ms")
}

func TestContainerReportsItsDHCPAddress(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	c.SetInterfaces(200, []pvesim.Interface{{Name: "lo", Addresses: []string{"127.0.0.1/8"}}, {Name: "eth0", Addresses: []string{"192.0.2.5/24"}}})
	ct := c.New(t, bpg.ContainerType)
	ct.Apply(container + block("network_interface", `name = "eth0"`) + block("initialization", block("ip_config", block("ipv4", `address = "dhcp"`))))
	wantEqual(t, "ipv4", ct.Get("ipv4"), `{ eth0 = "192.0.2.5" }`)
}

func TestRunningGuestIsNotStoppedForAChangeThatMustFail(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	vm.Apply(running)
	for change, reason := range map[string]string{
		block("cpu", "cores = 2", "hotplugged = 3"): "more cores plugged in",
		`hotplug = "memory"`:                        "needs NUMA",
		block("memory", `hugepages = "2"`):          "need NUMA",
		block("cpu", "numa = true") + block("numa", `device = "numa0"`, `cpus = "0"`, "memory = 256"): "must add up",
		block("hostpci", `device = "hostpci0"`, `id = "03:00"`, "pcie = true"):                        "q35",
	} {
		wantSaid(t, vm.Expect(plantest.Refused, running+change), "would not start again", reason)
	}
	vm.Apply(running + "hotplug = \"memory\"\n" + block("cpu", "cores = 2", "sockets = 2", "hotplugged = 3", "numa = true") + block("memory", "dedicated = 1024"))

	bound := containerBase + mount("/host", "/srv/host", "")
	ct := c.New(t, bpg.ContainerType)
	ct.Apply(bound)
	wantSaid(t, ct.Expect(plantest.Refused, onSecondNode(bound)), "cannot migrate", "/srv/host")
	shared := edited(t, bound, `path = "/host"`, "path = \"/host\"\nshared = true")
	ct.Apply(shared)
	ct.Apply(onSecondNode(shared))
}

func TestPinnedMachineGoesWithWindows(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	vm.Apply(stopped + block("operating_system", `type = "win11"`))
	wantWithin(t, c.Object(vmPath + "/config")["machine"], "pc-i440fx-")
	vm.Apply(stopped)
	wantEqual(t, "machine", c.Object(vmPath + "/config")["machine"], "")
}
