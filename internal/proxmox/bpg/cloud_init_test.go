package bpg_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/clitest"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

const (
	userData = `user_data = "#cloud-config\ntimezone: UTC\n"`
	onShared = `datastore_id = "shared"`
)

func seeded(lines ...string) string {
	return "name = \"web\"\n" + disk("scsi0", "") + block("network_device") + block("initialization", lines...)
}

// seedsOn lists the cloud-init images that a node has on its storages for them.
func seedsOn(t *testing.T, c *pvetest.Cluster, node, vmid string) (ids []string) {
	t.Helper()
	for _, storage := range []string{"local", "shared"} {
		var volumes []struct{ VolID string }
		if err := json.Unmarshal(c.Do("GET /nodes/"+node+"/storage/"+storage+"/content", "content", "iso"), &volumes); err != nil {
			t.Fatal(err)
		}
		for _, volume := range volumes {
			if strings.Contains(volume.VolID, "cloudinit-"+vmid+"-") {
				ids = append(ids, volume.VolID)
			}
		}
	}
	return ids
}

// seedOf returns the files of the image that VM 200 has, which must be its only one.
func seedOf(t *testing.T, c *pvetest.Cluster, node string) map[string]string {
	t.Helper()
	id, _, _ := strings.Cut(c.Object("/nodes/" + node + "/qemu/200/config")["ide2"], ",")
	wantEqual(t, "images", fmt.Sprint(seedsOn(t, c, node, "200")), "["+id+"]")
	label, files := c.Image(node, id)
	wantWithin(t, label, "cidata")
	return files
}

func starts(c *pvetest.Cluster, vmid string) (n int) {
	for _, call := range c.Writes() {
		if strings.HasSuffix(call, "/"+vmid+"/status/start") {
			n++
		}
	}
	return n
}

func TestUserDataTakesOnlyAToken(t *testing.T) {
	c := pvetest.OpenForGuests(t)
	workspace := c.WithDocumentedToken()
	config := running + seeded(userData, block("user_account", `username = "admin"`, `password = "fake-secret"`, "keys = ["+keyOne+"]"),
		block("dns", `servers = ["192.0.2.53"]`), block("ip_config", block("ipv4", `address = "192.0.2.9/24"`, `gateway = "192.0.2.1"`)))
	vm, neighbour := workspace.New(t, bpg.VMType), workspace.New(t, bpg.VMType)
	vm.Apply(config)
	neighbour.Apply(edited(t, config, "200", "201"))
	first := seedOf(t, c, "px01")
	wantEqual(t, "user data", first["user-data"], "#cloud-config\ntimezone: UTC\n")
	wantWithin(t, first["vendor-data"], "hostname: web\n", "user: admin\n", "password: $5$", "one+1@example.invalid")
	wantWithin(t, first["meta-data"], "instance-id: ", "local-hostname: web\n", "one+1@example.invalid")
	wantWithin(t, first["network-config"], "'192.0.2.9/24'", "'192.0.2.1'", "'192.0.2.53'", strings.ToLower(vm.Observed().Get("net0.macaddr")))
	wantEqual(t, "storage", vm.Get("initialization.0.datastore_id"), `"shared"`)
	wantEqual(t, "private state has the text", strings.Contains(string(vm.Private), "timezone"), false)
	wantEqual(t, "boot order", c.Object(vmPath + "/config")["boot"], "order=scsi0;net0;ide2")

	c.ResetRequests()
	vm.Expect(plantest.Nothing, strings.ReplaceAll(config, `\n`, `\r\n`))
	config = edited(t, config, "UTC", "Europe/Vienna")
	wantSaid(t, vm.Apply(config), "will be restarted", "user_data")
	wantEqual(t, "starts", starts(c, "200"), 1)
	wantEqual(t, "its neighbour was written to", slices.ContainsFunc(c.Writes(), func(call string) bool { return strings.Contains(call, "201") }), false)
	wantEqual(t, "its neighbour's images", len(seedsOn(t, c, "px01", "201")), 1)
	second := seedOf(t, c, "px01")
	wantWithin(t, second["user-data"], "Europe/Vienna")
	wantEqual(t, "the same instance", first["meta-data"] == second["meta-data"], false)
	wantEqual(t, "pending", vm.Observed().Facts["pending"], "")

	vm.Destroy()
	neighbour.Destroy()
	wantEqual(t, "images left", len(seedsOn(t, c, "px01", "200"))+len(seedsOn(t, c, "px01", "201")), 0)
}

func TestSeedFollowsTheOtherSettings(t *testing.T) {
	c := pvetest.OpenForGuests(t)
	config := running + "boot_order = [\"scsi0\"]\n" + seeded(userData, "#", block("ip_config", block("ipv4", `address = "dhcp"`)))
	vm := c.New(t, bpg.VMType)
	vm.Apply(config)
	for _, test := range []struct {
		old, edit, file, want string
		restarts              int
	}{
		{`"web"`, `"www.example.com"`, "meta-data", "local-hostname: www\n", 0},
		{"\n#\n", "\n#\n" + block("user_account", `password = "one"`), "vendor-data", "password: $5$", 1},
		{`password = "one"`, `username = "me"`, "vendor-data", "user: me\n", 1},
		{`"dhcp"`, `"192.0.2.7/24"`, "network-config", "192.0.2.7/24", 1},
		{"network_device {", "network_device {\nmac_address = \"BC:24:11:00:00:07\"", "network-config", "bc:24:11:00:00:07", 0},
		{"vm_id", "hotplug = \"disk\"\nvm_id", "network-config", "bc:24:11:00:00:07", 0},
		{"00:07", "00:08", "network-config", "bc:24:11:00:00:08", 1},
		{"\n#\n", "\n#\ndatastore_id = \"local\"\n", "user-data", "timezone", 0},
		{userData, `meta_data = "{\"instance-id\": \"007\"}"`, "meta-data", `"instance-id": "007"`, 1},
		{"\n#\n", "\n#\nnetwork_data = \"version: 2\"\n", "user-data", "user: me\n", 1},
	} {
		c.ResetRequests()
		config = edited(t, config, test.old, test.edit)
		outcome := vm.Apply(config)
		wantEqual(t, "announced for "+test.edit, outcome.Says("will be restarted"), test.restarts == 1)
		wantEqual(t, "starts for "+test.edit, starts(c, "200"), test.restarts)
		wantWithin(t, seedOf(t, c, "px01")[test.file], test.want)
		wantEqual(t, "pending", vm.Observed().Facts["pending"], "")
	}
	vm.Destroy()
}

func TestSeedTakesTheServersDrivesPlaceAndGivesItBack(t *testing.T) {
	for name, base := range map[string]string{"running": running, "stopped": stopped} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := pvetest.OpenForGuests(t)
			vm, own := c.New(t, bpg.VMType), func() bool { return strings.Contains(c.Generalized(fmt.Sprint(c.Volumes())), "vm-200-cloudinit") }
			vm.Apply(base + seeded(`datastore_id = "local-vm"`))
			for range 2 {
				vm.Apply(base + seeded(userData))
				wantWithin(t, seedOf(t, c, "px01")["user-data"], "timezone")
				wantEqual(t, "the server's drive is there", own(), false)
				vm.Apply(base + seeded(`datastore_id = "local-vm"`))
				wantEqual(t, "images", len(seedsOn(t, c, "px01", "200")), 0)
				wantEqual(t, "the server's drive is there", own(), true)
			}
			vm.Apply(base + seeded(userData, `interface = "scsi3"`))
			wantEqual(t, "the server's drive is there", own(), false)
			vm.Apply(base + seeded(userData, `interface = "sata1"`))
			config := c.Object(vmPath + "/config")
			wantEqual(t, "the old slots", config["ide2"]+config["scsi3"], "")
			wantWithin(t, config["sata1"], seedsOn(t, c, "px01", "200")[0])
			vm.Apply(base + disk("scsi0", ""))
			wantEqual(t, "images", len(seedsOn(t, c, "px01", "200")), 0)
			vm.ApplyLate(base+seeded("user_data = unknown"), base+seeded(userData))
			vm.ApplyLate(base+seeded(onShared, "user_data = unknown"), base+seeded(onShared, `user_data = ""`))
			vm.Destroy()
		})
	}
}

func TestSeedFollowsAMigration(t *testing.T) {
	for _, storage := range []string{"local", "shared"} {
		t.Run(storage, func(t *testing.T) {
			t.Parallel()
			c := pvetest.OpenForGuests(t)
			vm, config := c.New(t, bpg.VMType), running+seeded(userData, `datastore_id = "`+storage+`"`)
			vm.Apply(config)
			before := seedOf(t, c, "px01")
			c.ResetRequests()
			vm.Apply(onSecondNode(config))
			wantEqual(t, "starts", starts(c, "200"), 0)
			wantEqual(t, "meta data", seedOf(t, c, "px02")["meta-data"], before["meta-data"])
			wantEqual(t, "left behind", storage == "local" && seedsOn(t, c, "px01", "200") != nil, false)
			vm.Apply(edited(t, edited(t, config, "UTC", "CET"), `"web"`, `"www"`))
			wantWithin(t, fmt.Sprint(seedOf(t, c, "px01")), "CET", "local-hostname: www")
			vm.Apply(onSecondNode(running + seeded(onShared)))
			wantEqual(t, "images", len(seedsOn(t, c, "px01", "200"))+len(seedsOn(t, c, "px02", "200")), 0)
			vm.Destroy()
		})
	}
}

func TestSeedIsMadeAgainWithoutARestart(t *testing.T) {
	c := pvetest.OpenForGuests(t)
	vm, config := c.New(t, bpg.VMType), running+seeded(userData)
	vm.Apply(config)
	c.Do("DELETE /nodes/px01/storage/shared/content/" + seedsOn(t, c, "px01", "200")[0])
	c.ResetRequests()
	wantSaid(t, vm.Apply(config), "will get a new cloud-init image", "is missing")
	wantWithin(t, seedOf(t, c, "px01")["user-data"], "timezone")

	// As after an apply that was killed between its two writes.
	c.Do("PUT "+vmPath+"/config", "cipassword", "fake-secret")
	wantSaid(t, vm.Apply(running+seeded(userData, block("user_account", `password = "fake-secret"`))), "will get a new cloud-init image")
	wantWithin(t, seedOf(t, c, "px01")["vendor-data"], "password: $5$")
	wantEqual(t, "starts", starts(c, "200"), 0)
	vm.Destroy()
}

func TestSnapshotKeepsItsSeed(t *testing.T) {
	c := pvetest.OpenForGuests(t)
	vm, config := c.New(t, bpg.VMType), stopped+block("initialization", userData)
	vm.Apply(config)
	c.Do("POST "+vmPath+"/snapshot", "snapname", "before")
	for _, zone := range []string{"CET", "EET"} {
		vm.Apply(edited(t, config, "UTC", zone))
		wantEqual(t, "images", len(seedsOn(t, c, "px01", "200")), 2)
	}
	c.Do("POST " + vmPath + "/snapshot/before/rollback")
	vm.Expect(plantest.Update, edited(t, config, "UTC", "EET"))
	vm.Destroy()
	wantEqual(t, "images", len(seedsOn(t, c, "px01", "200")), 0)
}

func TestCloneGetsItsOwnSeedOrNone(t *testing.T) {
	c := furnish(t, pvetest.OpenForGuests(t))
	source := c.New(t, bpg.VMType)
	source.Apply(stopped + block("clone", "vm_id = 900") + block("initialization", userData))
	wantEqual(t, "the template's drive was kept", strings.Contains(c.Generalized(fmt.Sprint(c.Volumes())), "vm-200-cloudinit"), false)
	for initialization, images := range map[string]int{"": 0, block("initialization", userData, `interface = "ide2"`): 1, block("initialization", onShared): 0} {
		clone := c.New(t, bpg.VMType)
		clone.Apply("node_name = \"px01\"\nvm_id = 201\n" + block("clone", "vm_id = 200") + initialization)
		wantEqual(t, "it has its source's image", strings.Contains(fmt.Sprint(c.Object("/nodes/px01/qemu/201/config")), "cloudinit-200-"), false)
		wantEqual(t, "its images", len(seedsOn(t, c, "px01", "201")), images)
		clone.Destroy()
		wantWithin(t, seedOf(t, c, "px01")["user-data"], "timezone")
	}
	source.Destroy()
}

func TestImportedSeedIsCheckedAndNeverEmptied(t *testing.T) {
	c := pvetest.OpenForGuests(t)
	made := c.New(t, bpg.VMType)
	made.Apply(running + seeded(userData))
	c.New(t, bpg.VMType).Import("200").Expect(plantest.Nothing, running+seeded(userData))
	c.New(t, bpg.VMType).Import("200").Expect(plantest.Update, running+seeded(`user_data = "#!/bin/sh"`))
	without := c.New(t, bpg.VMType).Import("200")
	without.Expect(plantest.Nothing, running+seeded())
	c.ResetRequests()
	wantSaid(t, without.TryApply(edited(t, running+seeded(), `"web"`, `"www"`), nil), "does not have the user-data", "the apply will fail")
	wantEqual(t, "writes", len(c.Writes()), 0)
	without.Apply(onSecondNode(running + seeded()))
	wantWithin(t, seedOf(t, c, "px02")["user-data"], "timezone")
	made.Destroy()
}

func TestWhatASeedWouldIgnoreIsRefused(t *testing.T) {
	c := furnished(t, pvesim.Options{})
	for config, said := range map[string]string{
		seeded(userData, `vendor_data_file_id = "shared:snippets/hook-900.sh"`): "the snippet shared:snippets/hook-900.sh",
		seeded(userData, `type = "configdrive2"`):                               "the type configdrive2",
		seeded(userData, `file_format = "qcow2"`):                               "Leave out the format",
		seeded(userData) + "template = true":                                    "be a template",
		seeded(userData) + block("operating_system", `type = "win11"`):          "the default for Windows",
		seeded(userData, `user_data_wo = "#!/bin/sh"`):                          "user_data_wo",
		seeded(`meta_data = "- secret"`):                                        "must be a YAML or JSON mapping",
		seeded(`user_data = "H4sIAAAAAAAA/secret"`):                             "set gzip and base64_encode to false",
		seeded(`user_data = "#` + strings.Repeat("secret", 1<<18) + `"`):        "at most 1 MiB",
	} {
		outcome := c.New(t, bpg.VMType).Expect(plantest.Refused, stopped+config)
		wantSaid(t, outcome, said)
		wantEqual(t, "the text is quoted", outcome.Says("secret"), false)
	}
	vm := c.New(t, bpg.VMType)
	wantSaid(t, vm.TryApply(running+seeded(userData, `datastore_id = "local-lvm"`), nil), "does not have the content type iso")
	wantEqual(t, "guests made", c.Starts(200), 0)
	wantSaid(t, vm.Apply(running+seeded(`user_data = "timezone: UTC"`)), "does not say what it is")
}

func TestWriteOnlyTextsNeverReachState(t *testing.T) {
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		c := pvetest.Start(t, pvesim.Options{})
		project := cli.New(t, c.Variables()...)
		apply := func(text, version, more, summary, want string) {
			t.Helper()
			project.Write("main.tf", requirements+block(`variable "text"`, "ephemeral = true", `default = "#!/bin/sh\necho `+text+`"`)+
				resource(bpg.VMType, "vm", running, more, block("initialization", "user_data_wo = var.text", version, block("user_account", `password_wo = "a-secret"`))))
			wantWithin(t, project.Apply(), summary)
			wantEqual(t, "state has the text", strings.Contains(readFile(t, project.Dir, "terraform.tfstate"), "-secret"), false)
			wantWithin(t, seedOf(t, c, "px01")["user-data"], want)
		}
		const ignored = "lifecycle { ignore_changes = [initialization] }\n"
		project.Write("main.tf", requirements+resource(bpg.VMType, "vm", running, block("initialization", `user_data = "#!/bin/sh\necho one-secret"`,
			block("user_account", `password = "a-secret"`))))
		project.Apply()
		apply("one-secret", "", "", "1 changed", "one-secret")
		apply("one-secret", "", "", "0 changed", "one-secret")
		apply("two-secret", "", "", "1 changed", "two-secret")
		apply("two-secret", "", ignored+`name = "web"`, "1 changed", "two-secret")
		apply("two-secret", "user_data_wo_version = 1", "", "1 changed", "two-secret")
		apply("three-secret", "user_data_wo_version = 1", "", "0 changed", "two-secret")
		project.Write("override.tf", resource(bpg.VMType, "vm", `name = "www"`))
		wantWithin(t, strings.Join(strings.Fields(project.Expect(1, "apply", "-auto-approve", "-no-color")), " "), "Change the version of the write-only text")
		project.Write("override.tf", "")
		apply("three-secret", "user_data_wo_version = 1", ignored, "0 changed", "two-secret")
		wantEqual(t, "starts", c.Starts(200), 2)
		apply("four-secret", "user_data_wo_version = 2", "", "1 changed", "four-secret")
		wantEqual(t, "starts", c.Starts(200), 3)
	})
}

func TestCloudInitDriveTakesTheSlotOfADriveThatLeaves(t *testing.T) {
	for _, old := range []string{block("cdrom", `interface = "ide2"`, `file_id = "none"`), disk("ide2", "")} {
		for _, text := range []string{"", userData} {
			c := pvetest.Start(t, pvesim.Options{})
			vm := c.New(t, bpg.VMType)
			vm.Apply(running + disk("scsi0", "") + `boot_order = ["scsi0"]` + "\n" + old)
			vm.Apply(running + seeded(text))
			wantWithin(t, c.Object(vmPath + "/config")["ide2"], "cloudinit")
		}
	}
}

func TestSeedNamesThePrivilegeThatIsMissing(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := func(name string, onStorage ...string) *plantest.Instance {
		var grants []pvetest.Grant
		for privilege := range strings.FieldsSeq("VM.Audit VM.Allocate VM.Config.CDROM VM.Config.CPU VM.Config.HWType VM.Config.Memory VM.Config.Options") {
			grants = append(grants, pvetest.Grant{Path: "/vms", Privilege: privilege})
		}
		for _, privilege := range append(onStorage, "Datastore.AllocateSpace") {
			grants = append(grants, pvetest.Grant{Path: "/storage", Privilege: privilege})
		}
		return c.WithToken(c.Token(name, grants)).New(t, bpg.VMType)
	}
	for _, lines := range [][]string{{userData}, {userData, onShared}} {
		wantSaid(t, vm(fmt.Sprint("none", len(lines))).TryApply(stopped+block("initialization", lines...), nil), "Datastore.AllocateTemplate")
		wantEqual(t, "guests made", string(c.Do("GET /nodes/px01/qemu")), "[]")
	}
	uploader := vm("uploader", "Datastore.AllocateTemplate")
	uploader.Apply(stopped + block("initialization", userData))
	wantSaid(t, uploader.Apply(stopped+block("initialization", `user_data = "#!/bin/sh"`)), "leaves a cloud-init image behind", "Datastore.Allocate")
}

func TestSeedStaysForACloneFromOutside(t *testing.T) {
	c := pvetest.OpenForGuests(t)
	vm, config := c.New(t, bpg.VMType), stopped+block("initialization", userData)
	vm.Apply(config)
	c.Do("POST "+vmPath+"/clone", "newid", "201")
	wantSaid(t, vm.Apply(edited(t, config, "UTC", "CET")), "leaves a cloud-init image behind", "is in a drive of VM")
	vm.Destroy()
	wantWithin(t, c.Object("/nodes/px01/qemu/201/config")["ide2"], seedsOn(t, c, "px01", "200")...)
	wantEqual(t, "images", len(seedsOn(t, c, "px01", "200")), 1)
}

func TestLocalImageTiesItsVMToTheNode(t *testing.T) {
	c := pvetest.OpenForGuests(t)
	vm, config := c.New(t, bpg.VMType), stopped+block("initialization", userData, `datastore_id = "local"`)
	vm.Apply(config)
	c.Do("POST "+vmPath+"/snapshot", "snapname", "before")
	c.ResetRequests()
	wantSaid(t, vm.TryApply(onSecondNode(config), nil), "since snapshot before has local:iso/")
	wantEqual(t, "writes", len(c.Writes()), 0)
	unchecked := c.Unchecked().New(t, bpg.VMType).Import("200")
	wantEqual(t, "the server refuses too", unchecked.TryApply(onSecondNode(config), nil).Diagnostics.Failed(), true)
	wantWithin(t, seedOf(t, c, "px01")["user-data"], "timezone")
	c.Do("POST /cluster/ha/resources", "sid", "vm:200", "state", "stopped")
	wantSaid(t, vm.Expect(plantest.Nothing, config), "cannot be moved by HA")
}
