package bpg_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

func TestBadInputIsRefusedWithItsPath(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	for config, phrases := range map[string][]string{
		disk("scsi31", ""):                           {"disk[0].interface", "scsi0 to scsi30"},
		disk("scsi0", "") + disk("SCSI0", ""):        {"disk[1]", "already taken by disk[0]"},
		disk("ide3", "") + block("cdrom"):            {"cdrom[0]", "already taken by disk[0]"},
		disk("scsi0", `serial = "a,backup=0"`):       {"disk[0].serial"},
		disk("scsi0", "speed { read_burstable = 5}"): {"disk[0].speed[0].read_burstable", "ordinary limit"},
		`tags = ["ok", "no!"]`:                       {"tags", "item 2"},
		`name = "under_score"`:                       {"name", "DNS name"},
		"cpu { cores = 1.5 }":                        {"cpu[0].cores", "whole number"},
		`cpu { type = "host,hidden=1" }`:             {"cpu[0].type"},
		`network_device { bridge = "a,tag=1" }`:      {"network_device[0].bridge"},
		`hostpci { device = "hostpci0" }`:            {"hostpci[0]", "either"},
		block("initialization", block("ip_config", block("ipv4", `address = "192.0.2.1"`))): {"initialization[0].ip_config[0].ipv4[0].address", "prefix length"},
	} {
		wantSaid(t, c.New(t, bpg.VMType).Expect(plantest.Refused, running+config), phrases...)
	}
	wantSaid(t, c.New(t, bpg.ContainerType).Expect(plantest.Refused, running), "nothing to be created from")
	wantSaid(t, c.New(t, bpg.ContainerType).Expect(plantest.Refused, container+mount("/data", "shared", "")), "needs a size")
	wantEqual(t, "requests", len(c.Requests()), 0)
}

func TestTakenIDIsLeftAlone(t *testing.T) {
	c := furnished(t, pvesim.Options{})
	c.Do("POST /nodes/px02/qemu", "vmid", "200", "name", "theirs")
	for _, test := range [][2]string{{bpg.VMType, running}, {bpg.VMType, running + block("clone", "vm_id = 900")}, {bpg.ContainerType, container}, {bpg.ContainerType, running + block("clone", "vm_id = 910")}} {
		guest := c.New(t, test[0])
		outcome := guest.TryApply(test[1], nil)
		wantSaid(t, outcome, "id 200 is taken")
		_, id := outcome.OfferedImport(t)
		wantEqual(t, "an import is offered", id == "200", test[0] == bpg.VMType)
		wantEqual(t, "state is empty", guest.Value.IsNull(), true)
	}
	wantEqual(t, "name", c.Object("/nodes/px02/qemu/200/config")["name"], "theirs")
}

func TestReusedIDIsNeitherChangedNorDestroyed(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	vm.Apply(stopped)
	c.Do("DELETE " + vmPath)
	c.Do("POST /nodes/px01/qemu", "vmid", "200")
	c.ResetRequests()
	wantSaid(t, vm.Expect(plantest.Refused, stopped), "not this guest's any more")
	vm.NoRefresh = true
	wantEqual(t, "destroy is refused", plantest.Says(vm.TryDestroy(), "not this guest's any more"), true)
	wantSaid(t, vm.TryApply(stopped+`name = "mine"`, nil), "not this guest's any more")
	wantEqual(t, "writes", len(c.Writes()), 0)
}

// token makes an API token that has a role on some paths.
func token(c *pvetest.Cluster, role string, paths ...string) string {
	c.Do("POST /access/users", "userid", "ci@pve")
	var issued struct{ Value string }
	_ = json.Unmarshal(c.Do("POST /access/users/ci@pve/token/ci", "privsep", "0"), &issued)
	for _, path := range paths {
		c.Do("PUT /access/acl", "path", path, "roles", role, "users", "ci@pve")
	}
	return "ci@pve!ci=" + issued.Value
}

func TestGuestOutOfSightStaysInState(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.WithToken(token(c, "Administrator", "/")).New(t, bpg.VMType)
	vm.Apply(onSecondNode(stopped))
	c.SetNodeOnline("px02", false)
	wantSaid(t, vm.Expect(plantest.Nothing, onSecondNode(stopped)), "VM 200", "px02", "node is down")
	c.SetNodeOnline("px02", true)
	c.Do("PUT /access/acl", "path", "/vms/200", "roles", "NoAccess", "users", "ci@pve")
	wantSaid(t, vm.Expect(plantest.Refused, onSecondNode(stopped)), "VM.Audit")
	c.Do("DELETE /nodes/px02/qemu/200")
	vm.Expect(plantest.Create, onSecondNode(stopped))
}

func TestCallerWithRightsOnlyOnAPool(t *testing.T) {
	c := furnished(t, pvesim.Options{})
	c.Do("POST /access/roles", "roleid", "Builder", "privs", "VM.Allocate,VM.Audit,VM.Config.CPU,VM.Config.Disk,VM.Config.HWType,VM.Config.Memory,VM.Config.Options,VM.PowerMgmt")
	vm := c.WithToken(token(c, "Builder", "/pool/pool-900")).New(t, bpg.VMType)
	vm.Apply(running + "pool_id = \"pool-900\"\ntags = [\"web\"]")
	wantEqual(t, "tags", c.Object(vmPath + "/config")["tags"], "web")
	vm.Destroy()
}

func TestRootOnlySettingIsExplainedAndNeverResent(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	config := stopped + `kvm_arguments = "-no-hpet"` + "\n"
	vm := c.WithToken(c.Login().APIToken).New(t, bpg.VMType)
	wantSaid(t, vm.TryApply(config, nil), "kvm_arguments", "only root@pam")
	wantSaid(t, vm.Fork().In(c.WithToken(c.Login().APIToken).Unchecked()).TryApply(config, nil), "args", "root@pam logged in with a password")
	c.New(t, bpg.VMType).Apply(config)
	vm.Import("200").Apply(config + `description = "by a token"`)
}

func TestProtectedGuestIsNotEvenStopped(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	vm.Apply(running + "protection = true")
	wantEqual(t, "refused", plantest.Says(vm.TryDestroy(), "VM 200", "protected"), true)
	wantEqual(t, "status", c.Object(vmPath + "/status/current")["status"], "running")
}

func TestFailedCreateKeepsTheGuestInState(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.Unchecked().New(t, bpg.VMType)
	outcome := vm.TryApply(running+"name = \"web\"\n"+`memory { hugepages = "2" }`, nil)
	wantSaid(t, outcome, "VM 200 (web)", "node px01", "POST "+vmPath+"/status/start", "numa needs to be enabled", "TASK ERROR")
	wantEqual(t, "state", vm.Get("[id, started]"), `["200", false]`)
}

func TestPasswordStaysSecret(t *testing.T) {
	const secret = "fake-pässword-123"
	for _, system := range []string{"l26", "win11"} {
		c := pvetest.Start(t, pvesim.Options{})
		account := func(password string) string {
			return stopped + block("operating_system", `type = "`+system+`"`) + block("initialization", block("user_account", `password = "`+password+`"`))
		}
		vm := c.New(t, bpg.VMType)
		vm.Apply(account("first-password"))
		outcome := vm.Apply(account(secret))
		imported := c.New(t, bpg.VMType).Import("200")
		imported.Expect(plantest.Nothing, account(secret))
		imported.Expect(plantest.Update, account("another-password"))
		for _, text := range []string{string(outcome.Planned.Private), string(vm.Private), string(imported.Private), fmt.Sprint(outcome.Diagnostics), imported.Get("initialization")} {
			wantEqual(t, "the password is in "+text, strings.Contains(text, "ssword-123"), false)
		}
		for _, request := range c.Requests() {
			wantEqual(t, "create carries the password", request.Path == "/nodes/px01/qemu" && request.Params.Has("cipassword"), false)
		}
	}
}

func TestTextReachesTheServerAsText(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	const text = "a,b=c;d &delete=name+%20 \"é\" $(x)"
	quoted := strconv.Quote(text)
	c.New(t, bpg.VMType).Apply(stopped + "description = " + quoted + "\n" + block("smbios", "serial = "+quoted) +
		block("initialization", block("user_account", "keys = ["+keyOne+"]")))
	config := c.Object(vmPath + "/config")
	wantEqual(t, "description", config["description"], text)
	keys, _ := url.PathUnescape(config["sshkeys"])
	wantEqual(t, "sshkeys", strconv.Quote(keys), keyOne)
	wantEqual(t, "serial", c.New(t, bpg.VMType).Import("200").Get("smbios[0].serial"), quoted)
}

func TestTagsFollowTheDatacenterStyle(t *testing.T) {
	for style, want := range map[string][2]plantest.Action{
		"shape=full":       {plantest.Nothing, plantest.Nothing},
		"ordering=config":  {plantest.Update, plantest.Nothing},
		"case-sensitive=1": {plantest.Nothing, plantest.Update},
	} {
		c := pvetest.Start(t, pvesim.Options{})
		c.Do("PUT /cluster/options", "tag-style", style)
		vm := c.New(t, bpg.VMType)
		vm.Apply(stopped + `tags = ["Web", "db"]`)
		vm.Expect(want[0], stopped+`tags = ["db", "Web"]`)
		vm.Expect(want[1], stopped+`tags = ["web", "db"]`)
	}
}

func TestImportLeavesUndescribedDevicesAlone(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	c.Do("POST /nodes/px02/qemu", "vmid", "200", "onboot", "1", "scsi0", "shared:1", "ostype", "win11", "machine", "q35")
	config := onSecondNode(stopped) + "machine = \"q35\"\n" + block("operating_system", `type = "win11"`)
	for _, id := range []string{"200", "px02/200", "px01/200", " px02/200/ "} {
		wantSaid(t, c.New(t, bpg.VMType).Import(id).Expect(plantest.Nothing, config), "has scsi0", "no disk block")
	}
	for id, phrase := range map[string]string{"web": "NODE/ID or ID", "201": "non-existent"} {
		wantEqual(t, "import of "+id+" fails", plantest.Says(c.New(t, bpg.VMType).TryImport(id), phrase), true)
	}
	wantEqual(t, "import as a container fails", plantest.Says(c.New(t, bpg.ContainerType).TryImport("200"), "another kind of guest"), true)
}

func TestGatewayWithoutAnAddressIsRefusedAtPlan(t *testing.T) {
	vm := pvetest.Start(t, pvesim.Options{}).New(t, bpg.VMType)
	config := stopped + block("initialization", block("ip_config", block("ipv4", `gateway = "192.0.2.1"`)))
	wantSaid(t, vm.Expect(plantest.Refused, config), "gateway without an address")
}
