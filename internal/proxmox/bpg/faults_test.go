package bpg_test

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/proxmox/provider"
	"fixpoint/internal/sim/fault"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/clitest"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

func TestEveryFaultAtEveryRequest(t *testing.T) {
	vm := "node_name = \"px01\"\n" + disk("scsi0", "") + block("network_device") + block("initialization")
	updated := edited(t, vm, "size = 1", "size = 2") + disk("scsi1", "") + "pool_id = \"a\"\ncpu { cores = 2 }\n"
	clone := "node_name = \"px02\"\n" + block("clone", "vm_id = 900", `datastore_id = "local-lvm"`)
	withCard := func(address string) string { return vm + block("hostpci", `device = "hostpci0"`, `id = "`+address+`"`) }
	local := "node_name = \"px01\"\n" + seeded(userData, `datastore_id = "local"`)

	cuts := map[fault.Kind][]string{plantest.Kill: {""}, plantest.Interrupt: {"POST /", "PUT /"}}

	for name, sweep := range map[string]plantest.Sweep{
		"create VM":          {Type: bpg.VMType, To: vm + `tags = ["web"]`},
		"create VM by id":    {Type: bpg.VMType, To: vm + "vm_id = 200\ndescription = \"ours\"", Calls: cuts},
		"clone VM":           {Type: bpg.VMType, To: clone},
		"update VM":          {Type: bpg.VMType, From: vm, To: updated},
		"update cloud-init":  {Type: bpg.VMType, From: vm, To: edited(t, vm, "initialization {", "initialization {\nuser_account { username = \"me\" }")},
		"migrate VM":         {Type: bpg.VMType, From: vm, To: onSecondNode(vm)},
		"migrate with card":  {Type: bpg.VMType, From: withCard("01:00"), To: onSecondNode(withCard("02:00")), Calls: cuts},
		"create with text":   {Type: bpg.VMType, To: local},
		"add a text":         {Type: bpg.VMType, From: vm, To: local},
		"edit a text":        {Type: bpg.VMType, From: local, To: edited(t, local, "UTC", "CET")},
		"rename with text":   {Type: bpg.VMType, From: local, To: edited(t, local, "web", "www")},
		"migrate with text":  {Type: bpg.VMType, From: local, To: onSecondNode(local)},
		"destroy with text":  {Type: bpg.VMType, From: local},
		"destroy VM":         {Type: bpg.VMType, From: vm},
		"create container":   {Type: bpg.ContainerType, To: container},
		"update container":   {Type: bpg.ContainerType, From: container, To: container + mount("/data", "shared", "1G") + "features { nesting = true }"},
		"migrate container":  {Type: bpg.ContainerType, From: container, To: onSecondNode(container)},
		"destroy container":  {Type: bpg.ContainerType, From: container},
		"create a data disk": {Type: bpg.DataDiskType, To: dataDisk},
		"grow a data disk":   {Type: bpg.DataDiskType, From: dataDisk, To: edited(t, dataDisk, "size = 1", "size = 2")},
		"delete a data disk": {Type: bpg.DataDiskType, From: dataDisk},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if sweep.Calls == nil {
				sweep.Calls = pvetest.EveryFault
			}
			// A creation's last write takes its claim away. From then on only a warning can name the guest.
			sweep.Heed = func(t *testing.T, stage plantest.Stage, succeeded plantest.Outcome) {
				if succeeded.Says("is not the first", "Guest 100") {
					stage.Workspace.New(t, sweep.Type).Import("100").Destroy()
				}
			}
			sweep.Stage = func(t *testing.T) plantest.Stage {
				c := pvetest.Start(t, pvesim.Options{})
				c.Do("POST /pools", "poolid", "a")
				c.Do("POST /nodes/px01/qemu", "vmid", "900", "scsi0", "shared:1", "description", "inherited")
				return c.Stage()
			}
			sweep.Run(t)
		})
	}
}

func TestLostReplyNeverAdoptsAnotherClientsGuest(t *testing.T) {
	for _, config := range []string{"", block("clone", "vm_id = 900")} {
		c := furnished(t, pvesim.Options{})
		theirs := func() { c.Do("POST /nodes/px01/qemu", "vmid", "100", "name", "twin") }
		c.Faults.Inject(fault.Fault{Kind: fault.LostReply, Call: "POST /nodes/px01/qemu", Before: theirs})
		vm := c.New(t, bpg.VMType)
		vm.Apply("node_name = \"px01\"\nname = \"twin\"\n" + config)
		wantEqual(t, "id", vm.Get("id"), `"101"`)
	}
}

func TestGuestThatWasNeverFinishedIsNotMistakenForItsSuccessor(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	interrupt := vm.Interruptible()
	c.Faults.Inject(fault.Fault{Kind: fault.FailedTask, Call: "POST /nodes/px01/qemu", Before: interrupt})
	vm.TryApply(running, nil)
	wantEqual(t, "id", vm.Get("id"), `"200"`)
	c.Do("POST /nodes/px01/qemu", "vmid", "200", "name", "theirs")
	vm.Interruptible()
	vm.Destroy()
	wantEqual(t, "name", c.Object(vmPath + "/config")["name"], "theirs")
}

func TestEditBetweenOurReadAndOurWriteSurvives(t *testing.T) {
	for _, test := range []struct{ typeName, config, path, theirs, want string }{
		{bpg.VMType, stopped + block("network_device", "#"), vmPath, "virtio=BC:24:11:00:00:09,bridge=vmbr0,rate=5", "rate=5,tag=7"},
		{bpg.ContainerType, container + block("network_interface", `name = "eth0"`, "#"), ctPath, "name=eth0,bridge=vmbr0,rate=5", "rate=5,tag=7"},
	} {
		c := pvetest.Start(t, pvesim.Options{})
		guest := c.New(t, test.typeName)
		guest.Apply(test.config)
		c.Faults.Inject(fault.Fault{Call: "PUT " + test.path, Before: func() { c.Do("PUT "+test.path+"/config", "net0", test.theirs) }})
		wantEqual(t, "error", guest.TryApply(edited(t, test.config, "#", "vlan_id = 7"), nil).Diagnostics.Err(), nil)
		wantWithin(t, c.Object(test.path + "/config")["net0"], test.want)
	}
}

func TestLaggingIndexMisleadsNothing(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{StatusLag: time.Hour})
	vm := c.New(t, bpg.VMType)
	vm.Apply(running + `name = "first"`)
	vm.Apply(stopped + "template = true")
	vm.Destroy()
	vm.Apply(running + `name = "second"`)
	c.Do("POST " + vmPath + "/status/stop")
	vm.Expect(plantest.Update, running+`name = "second"`)
}

func TestNextEndpointIsUsedWhenOneIsDown(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	// A port of our own that hangs up, and one that has just been closed.
	var endpoints []string
	for _, open := range []bool{true, false} {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		endpoints = append(endpoints, strconv.Quote("https://"+listener.Addr().String()))
		if t.Cleanup(func() { listener.Close() }); !open {
			listener.Close()
		}
		go func() {
			for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
				connection.Close()
			}
		}()
	}
	login := c.Login()
	workspace := plantest.Workspace{Provider: provider.New(), Block: fmt.Sprintf("endpoints = [%s, %q]\ninsecure = true\nusername = %q\npassword = %q",
		strings.Join(endpoints, ", "), login.Endpoint, login.Username, login.Password)}
	workspace.New(t, bpg.VMType).Apply(running)
}

func TestGuestsOnLiveNodesPlanWhileAnotherIsDown(t *testing.T) {
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		c := pvetest.Start(t, pvesim.Options{})
		project := cli.New(t, c.Variables()...)
		project.Write("main.tf", requirements+resource(bpg.VMType, "live", `node_name = "px01"`)+resource(bpg.VMType, "dead", `node_name = "px02"`))
		project.Apply()
		c.SetNodeOnline("px02", false)
		project.Quiet("-target=" + bpg.VMType + ".live")
		wantWithin(t, project.Expect(0, "apply", "-auto-approve", "-no-color"), "could not be read")
		wantWithin(t, project.Expect(0, "state", "list"), ".dead")
	})
}

func TestTwoProcessesNeverShareAGuest(t *testing.T) {
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		c := furnished(t, pvesim.Options{TaskTime: 5 * time.Millisecond})
		projects := map[string]clitest.Project{"one": cli.New(t, c.Variables()...), "two": cli.New(t, c.Variables()...)}
		var applies sync.WaitGroup
		for name, project := range projects {
			project.Write("main.tf", requirements+resource(bpg.VMType, "vm", "count = 25", `node_name = "px0${count.index % 2 + 1}"`,
				`name = "`+name+`-${count.index}"`, "started = false", block(`dynamic "clone"`, "for_each = count.index < 12 ? [1] : []", block("content", "vm_id = 900")))+
				block(`output "places"`, `value = [for vm in `+bpg.VMType+`.vm : "/nodes/${vm.node_name}/qemu/${vm.id}"]`))
			applies.Go(func() {
				if result, err := project.Run(t.Context(), "apply", "-auto-approve", "-no-color"); err != nil || result.Code != 0 {
					t.Errorf("%v\n%s", err, result.Output)
				}
			})
		}
		applies.Wait()
		var places []string
		if err := json.Unmarshal([]byte(projects["two"].Expect(0, "output", "-json", "places")), &places); err != nil || len(places) != 25 {
			t.Fatalf("%v: %v", places, err)
		}
		projects["one"].Quiet()
		projects["one"].Destroy()
		for i, place := range places {
			wantEqual(t, "name", c.Object(place + "/config")["name"], "two-"+strconv.Itoa(i))
		}
		projects["two"].Destroy()
		wantEqual(t, "guests that are left", strings.Count(string(c.Do("GET /cluster/resources", "type", "vm")), `"vmid"`), 4)
	})
}

func TestTraceLogHoldsNoSecret(t *testing.T) {
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		c := pvetest.Start(t, pvesim.Options{})
		login := c.Login()
		_, tokenSecret, _ := strings.Cut(login.APIToken, "=")
		for _, credentials := range []string{"PROXMOX_VE_API_TOKEN=", "PROXMOX_VE_API_TOKEN=" + login.APIToken} {
			log := t.TempDir() + "/log"
			project := cli.New(t, append(c.Variables(), credentials, "TF_LOG=trace", "TF_LOG_PATH="+log)...)
			account := block("initialization", block("user_account", `password = "guest-password"`))
			project.Write("main.tf", requirements+resource(bpg.VMType, "vm", stopped, account)+resource(bpg.ContainerType, "ct", containerBase, "vm_id = 201", account))
			output := project.Apply()
			project.Destroy()
			text, err := os.ReadFile(log)
			wantEqual(t, "error", err, nil)
			wantWithin(t, string(text), "POST /nodes/px01/lxc: 200")
			for _, secret := range []string{login.Password, tokenSecret, "guest-password", "PVE:root", "PVE%3Aroot", "$5$"} {
				wantEqual(t, secret+" is logged", strings.Contains(string(text)+output, secret), false)
			}
		}
	})
}
