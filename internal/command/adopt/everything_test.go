package adopt_test

import (
	"encoding/base64"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"fixpoint/internal/command/adopt"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/sim/onesim"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/acceptance"
	"fixpoint/internal/testkit/clitest"
	"fixpoint/internal/testkit/onetest"
	"fixpoint/internal/testkit/pvetest"
	"fixpoint/internal/testkit/sample"
)

// files returns what was written, by name.
func (a adoption) files() map[string]string {
	entries, _ := os.ReadDir(a.Dir)
	files := map[string]string{}
	for _, entry := range entries {
		files[entry.Name()] = readFile(a.t, a.Dir, entry.Name())
	}
	return files
}

func (a adoption) text() string { return strings.Join(slices.Sorted(maps.Values(a.files())), "\n") }

func (a adoption) count() int { return strings.Count(readFile(a.t, a.Dir, "imports.tf"), "import {") }

// onlyImportsEverything is the promise of --all.
func onlyImportsEverything(t *testing.T, platform adopt.Platform, variables []string) adoption {
	t.Helper()
	environment(t, variables...)
	a := mustAdopt(t, adopt.Options{Platform: platform, All: true})
	lacks(t, a.text()+a.report, fakeSecret, base64.StdEncoding.EncodeToString([]byte(secretTemplate)), "FAKEHUNTER", "# A plan will change")
	// Anything else that is left out would be a defect that ignore_changes hides.
	lacks(t, regexp.MustCompile(`# Left out: template_section.*secret`).ReplaceAllString(a.text(), ""), "# Left out")
	clitest.Each(t, platform.Name, func(t *testing.T, cli clitest.CLI) {
		project := a.project(t, cli, variables)
		project.Expect(0, "fmt", "-check")
		for _, warning := range matches(onlyImports(t, project, a.count()), `Warning: (.*)`) {
			if !strings.Contains(warning, "development overrides") && !strings.Contains(warning, "wait for a restart") {
				t.Errorf("the plan warns: %s", warning)
			}
		}
	})
	return a
}

func TestAnAuditorAdoptsARandomCluster(t *testing.T) {
	for _, release := range sample.Of([]int{9, 8}, 1) {
		environment(t)
		c := randomGuestsOn(pvetest.Start(t, pvesim.Options{Version: release}), t, sample.Size(40, 10))
		e := estate{c, newDice(), t}
		e.furnish(true, 3)
		e.equip()
		e.seededVM(t)
		variables := e.auditor()
		c.ResetRequests()
		a := onlyImportsEverything(t, adopt.Proxmox, variables)
		same(t, c.Writes(), nil)
		has(t, a.report, "Data disks: it takes VM.Config.Disk", "ACME account ours", "proxmox_acme_dns_plugin")
		has(t, a.text(), "proxmox_node_disk_zfs", "proxmox_ceph_pool", "proxmox_apt_repository", "proxmox_apt_standard_repository", "proxmox_acme_certificate")
	}
}

// This is the one of them that make acceptance runs on the real server.
func TestAnAuditorAdoptsAnyCluster(t *testing.T) {
	c := pvetest.Open(t)
	if c.UsesToken() {
		t.Skip("the auditor is the same for both logins")
	}
	e := estate{c, newDice(), t}
	c.Do("POST /pools", "poolid", "prod")
	c.Do("POST /pools", "poolid", "lab")
	c.Do("POST /nodes/px01/lxc", "vmid", "910", "ostemplate", "shared:vztmpl/tiny-debian.tar.gz", "rootfs", "shared:1", "net0", "name=eth0,bridge=vmbr0,ip=dhcp", "unprivileged", "1")
	e.furnish(false, 3)
	e.seededVM(t)
	variables := e.auditor()
	c.ResetRequests()
	a := onlyImportsEverything(t, adopt.Proxmox, variables)
	same(t, c.Writes(), nil)
	has(t, a.report, "Data disks: it takes VM.Config.Disk")
	has(t, a.text(), "proxmox_virtual_environment_container", "proxmox_sdn_zone_evpn", "proxmox_storage_pbs", "proxmox_backup_job", "proxmox_realm_ldap", "proxmox_virtual_environment_firewall_ipset")
	t.Log(a.report)
}

var (
	comments    = regexp.MustCompile(`(?m)^#.*\n`)
	importBlock = regexp.MustCompile(`(?s)import \{\n  to = (\S+)\n.*?\n\}\n`)
)

// rebuild applies what was adopted to a blank site, importing only what that has already, and adopts the result.
func rebuild(t *testing.T, original adoption, blank []string) adoption {
	t.Helper()
	environment(t, blank...)
	stock := mustAdopt(t, adopt.Options{Platform: original.Platform, All: true})
	variables := slices.Clone(blank)
	for _, name := range matches(original.files()["variables.tf"], `variable "(\w+)" \{\n[^}]*sensitive`) {
		value := "token=" + fakeSecret
		if strings.HasSuffix(name, "_keys") {
			value = "FAKEHUNTER234567"
		}
		variables = append(variables, "TF_VAR_"+name+"="+value)
	}
	var cli clitest.CLI
	clitest.Each(t, original.Platform.Name, func(_ *testing.T, each clitest.CLI) { cli = each })
	project := original.project(t, cli, variables)
	imports := stock.files()["imports.tf"]
	if strings.Contains(original.files()["imports.tf"], "opennebula_virtual_data_center.default") {
		imports += "import {\nto = opennebula_virtual_data_center.default\nid = \"0\"\n}\n"
	}
	project.Write("imports.tf", imports)
	// Their VMs take any free address, which may be one that a guest states.
	later := []string{"routers.tf", "services.tf"}
	for _, name := range later {
		project.Write(name, "")
	}
	project.Apply()
	for _, name := range later {
		project.Write(name, original.files()[name])
	}
	project.Apply()
	project.Quiet()
	return mustAdopt(t, adopt.Options{Platform: original.Platform, All: true})
}

// resources returns each file's blocks in no order, without the comments on what they cannot express.
func (a adoption) resources() map[string][]string {
	all := map[string][]string{}
	for name, text := range a.files() {
		if name == "imports.tf" {
			text = importBlock.ReplaceAllString(text, "$1\n}\n")
		}
		for block := range strings.SplitAfterSeq(comments.ReplaceAllString(text, ""), "\n}\n") {
			all[name] = append(all[name], strings.Join(strings.Fields(block), " "))
		}
		slices.Sort(all[name])
	}
	return all
}

func TestAClusterIsRebuiltFromWhatWasAdopted(t *testing.T) {
	c := randomCluster(t, sample.Size(30, 6))
	e := estate{c, newDice(), t}
	e.furnish(true, 3)
	e.equip()
	e.seededVM(t)
	environment(t, c.Variables()...)
	original := mustAdopt(t, adopt.Options{Platform: adopt.Proxmox, All: true})
	blank := pvetest.Start(t, pvesim.Options{})
	putHookScript(t, blank)
	blank.InstallCeph()
	got, want := rebuild(t, original, blank.Variables()).resources(), original.resources()
	// The server gives a new VM a boot order if the old one had none.
	for i, block := range got["guests.tf"] {
		if !slices.Contains(want["guests.tf"], block) {
			got["guests.tf"][i] = regexp.MustCompile(`boot_order = \[[^]]*\] `).ReplaceAllString(block, "")
		}
	}
	same(t, got, want)

	// One configuration could stand for two clusters, if a default of its types were not the server's.
	for _, block := range regexp.MustCompile(`to = (\w+)\S+\s+id = "(.*)"`).FindAllStringSubmatch(original.files()["imports.tf"], -1) {
		before, after := c.New(t, block[1]).Import(block[2]), blank.New(t, block[1]).Import(block[2])
		resource := c.Provider.Resources[block[1]].(*lifecycle.Resource)
		want, _ := resource.Memory(before.State)
		got, _ := resource.Memory(after.State)
		settings := want.Observed.Clone()
		settings.Merge(got.Observed)
		for address := range settings.Settings {
			m := resource.Dialect.Model
			if strings.Contains(settings.Get(address), "iso/fixpoint-cloudinit-") {
				continue // Its name stands for a text that nobody can read.
			} else if address == "keyboard" || m.SlotOf(address) != "" && !maps.Equal(want.Observed.Devices, got.Observed.Devices) {
				continue // The console's layout is no loss, and a container's devices close their gaps.
			}
			isOwn := m.Declares(address) && m.Field(address).IfOmitted != model.ServerChoice && !m.Field(address).Secret && !strings.Contains(original.report, " "+string(address)+":")
			if was, is := want.Observed.Get(address), got.Observed.Get(address); isOwn && !strings.Contains(was, fakeSecret) && !m.Same(address, was, is, got.Observed) {
				t.Errorf("%s %s had %s = %q, and has %q", block[1], block[2], address, was, is)
			}
		}
	}
}

func TestAnAuditorAdoptsARandomCloud(t *testing.T) {
	c := randomCloud(t, sample.Size(40, 10))
	furnishCloud(c.do, newDice(), "our-", c.Login())
	c.addRemoteStores()
	c.addHiddenSecrets()
	variables := cloudAuditor(c.do, "", c.Login().Endpoint)
	c.ResetRequests()
	a := onlyImportsEverything(t, adopt.OpenNebula, variables)
	lacks(t, a.files()["guests.tf"], "web_0")
	same(t, c.writes(), nil)
	has(t, a.report, "opennebula_acl: ", "only the group oneadmin is sure to see everything")
}

// This is the one of them that make acceptance runs on the real server.
func TestAnAuditorAdoptsAnyCloud(t *testing.T) {
	var server interface {
		Call(method string, args ...any) (onesim.Reply, error)
		Settle()
		Login() onesim.Login
	}
	prefix := ""
	if real := acceptance.OpenNebula.Target(t); real == nil {
		server = startCloud(t)
	} else {
		real.Alone(t)
		opened := onetest.Open(t, onetest.Options{Login: onetest.LoginOf(real), FlowEndpoint: acceptance.OpenNebula.Setting("FLOW_ENDPOINT"), Prefix: onetest.Prefix})
		server, prefix = opened, opened.Prefix
	}
	do := func(method string, args ...any) int {
		reply, err := server.Call("one."+method, args...)
		if err != nil {
			t.Fatalf("%v\n%v", err, args)
		}
		server.Settle()
		return reply.ID
	}
	furnishCloud(do, newDice(), prefix, server.Login())
	a := onlyImportsEverything(t, adopt.OpenNebula, cloudAuditor(do, prefix, server.Login().Endpoint))
	has(t, a.report, "opennebula_acl: ")
	has(t, a.text(), "opennebula_virtual_router_instance", "opennebula_marketplace_appliance", "opennebula_service_template", "opennebula_virtual_network_address_range")
	t.Log(a.report)
}

func TestACloudIsRebuiltFromWhatWasAdopted(t *testing.T) {
	c, blank := startCloud(t), startCloud(t)
	// The new cloud's ids are not the old one's.
	for _, method := range []string{"group.allocate", "cluster.allocate"} {
		c.do(strings.Replace(method, "allocate", "delete", 1), c.do(method, "gone"))
	}
	c.do("image.delete", c.do("image.allocate", "NAME=gone\nTYPE=DATABLOCK\nSIZE=1", 1))
	c.do("vn.delete", c.do("vn.allocate", "NAME=gone\nVN_MAD=dummy\nBRIDGE=br0", -1))
	furnishCloud(c.do, newDice(), "", c.Login())
	c.addRemoteStores()
	environment(t, c.Variables()...)
	original := mustAdopt(t, adopt.Options{Platform: adopt.OpenNebula, All: true})
	same(t, rebuild(t, original, blank.Variables()).resources(), original.resources())
}
