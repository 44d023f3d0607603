package adopt_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"fixpoint/internal/command/adopt"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/pvetest"
	"fixpoint/internal/testkit/usertest"
)

const ours = "fixpoint.invalid/fixpoint/proxmox"

// handWritten manages, under Telmate's names too, objects that adopt would write under other types.
const handWritten = `
provider "proxmox" {}

variable "web_password" { default = "mine" }

resource "proxmox_virtual_environment_pool" "production" { pool_id = "prod" }

resource "proxmox_pool" "old" {
  for_each = toset(["lab"])
  poolid   = each.key
}

resource "proxmox_vm_qemu" "db" {
  vmid        = 200
  name        = "db"
  target_node = "px01"
  hastate     = "ignored"
}

resource "proxmox_virtual_environment_vm" "web" {
  vm_id     = 201
  node_name = "px02"
}

resource "proxmox_virtual_environment_firewall_rules" "web" {
  node_name = "px02"
  vm_id     = proxmox_virtual_environment_vm.web.vm_id
  rule {
    type   = "in"
    action = "DROP"
  }
}

resource "proxmox_virtual_environment_group" "ops" {
  group_id = "ops"
  acl {
    path    = "/vms/"
    role_id = "PVEAuditor"
  }
}
`

func TestAProjectGetsOnlyWhatItLacks(t *testing.T) {
	usertest.Each(t, func(t *testing.T, u *usertest.User) {
		c := pvetest.Start(t, pvesim.Options{})
		u = u.With(c.Variables()...)
		u.Write("guests.tf", usertest.Requiring(ours)+handWritten)
		u.Fixpoint(0, "install")
		u.Do(0, "init")
		u.Do(0, "apply", "-auto-approve")
		usertest.Want(t, u.Fixpoint(0, "adopt", "proxmox", "--list", "--subject", "Guests, pools,guest-firewalls;ha"), "Found 0 objects that no state manages, and 6 that one does")

		c.Do("POST /nodes/px01/qemu", "vmid", "100", "name", "web", "pool", "prod", "ide2", "local-lvm:cloudinit", "cipassword", fakeSecret)
		c.Do("POST /nodes/px02/qemu/201/firewall/aliases", "name", "peer", "cidr", "192.0.2.1")
		check := u.Unchanged()
		listed := u.Fixpoint(2, "adopt", "proxmox", "--all", "--list")
		usertest.Want(t, listed, "guests: VM 100 (web)", "Alias peer of VM 201", "Storage local-lvm")
		lacks(t, listed, "VM 200", "Pool", "ops", "HA resource", "rule list", "Error")
		check()

		usertest.Want(t, u.Fixpoint(0, "adopt", "proxmox", "--all", "--out", "."), "guests_2.tf", "Skipped 8 objects")
		same(t, u.Read("guests.tf"), usertest.Requiring(ours)+handWritten)
		usertest.Want(t, u.Read("guests_2.tf"), `"web_100" {`, "pool_id = proxmox_virtual_environment_pool.production.pool_id", "password = var.web_100_password")
		usertest.Want(t, u.Read("guest_firewalls.tf"), `"web_peer" {`, "vm_id = proxmox_virtual_environment_vm.web.vm_id")
		// The import blocks count, although no state has their objects yet.
		usertest.Want(t, u.Fixpoint(0, "adopt", "proxmox", "--all", "--out", "."), "wrote nothing")
		u.Fixpoint(2, "adopt", "proxmox", "--all", "--list")
		c.ResetRequests()
		usertest.Want(t, u.Do(0, "apply", "-auto-approve", "-no-color"), "imported, 0 added, 0 changed, 0 destroyed")
		same(t, c.Writes(), nil)
		u.Fixpoint(0, "adopt", "proxmox", "--all", "--list")
		u.Do(0, "plan", "-detailed-exitcode")

		// PowerShell saves what a command prints as UTF-16.
		pulled, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(u.Do(0, "state", "pull"))
		u.Write(filepath.Join(u.Home, "pulled.json"), pulled)
		c.Do("POST /pools", "poolid", "new")
		for _, state := range []string{"~/pulled.json", "."} {
			usertest.Want(t, u.Fixpoint(2, "adopt", "proxmox", "--all", "--list", "--state="+state), "Found 1 object that", "Pool new")
		}
		u.Fixpoint(0, "adopt", "proxmox", "--all", "--state", ".", "--out", "rest")
		same(t, matches(u.Read("rest/imports.tf"), `id = "(.*)"`), []string{"new"})
	})
}

func TestAProjectsProviderIsNeverGuessed(t *testing.T) {
	usertest.Each(t, func(t *testing.T, u *usertest.User) {
		c := pvetest.Start(t, pvesim.Options{})
		c.Do("POST /nodes/px01/qemu", "vmid", "100")
		u = u.With(c.Variables()...)
		u.Fixpoint(0, "install")
		u.Write("main.tf", strings.Replace(usertest.Requiring(ours), "proxmox =", "pve =", 1)+"provider \"pve\" {\nalias = \"here\"\n}\nprovider \"pve\" {\nalias = \"there\"\n}\n")
		usertest.Want(t, u.Fixpoint(1, "adopt", "proxmox", "--out", "."), "--provider", "pve.here or pve.there")
		u.Fixpoint(0, "adopt", "proxmox", "--out", ".", "--provider", "pve.here")
		u.Do(0, "init")
		usertest.Want(t, u.Read("guests.tf")+u.Do(0, "apply", "-auto-approve", "-no-color"), "provider = pve.here", "1 imported, 0 added")
		if err := os.Remove(filepath.Join(u.Project, "imports.tf")); err != nil {
			t.Fatal(err)
		}
		usertest.Want(t, u.Fixpoint(0, "adopt", "proxmox", "--out", ".", "--provider", "pve.there"), "wrote nothing", "another provider configuration", "VM 100")
	})
}

func TestAProjectWithOtherProvidersGetsOurs(t *testing.T) {
	usertest.Each(t, func(t *testing.T, u *usertest.User) {
		c := pvetest.Start(t, pvesim.Options{})
		c.Do("POST /nodes/px01/qemu", "vmid", "100")
		u = u.With(c.Variables()...)
		u.Write("main.tf", usertest.Requiring("fixpoint.invalid/fixpoint/opennebula"))
		u.Fixpoint(0, "adopt", "proxmox", "--out", ".")
		u.Fixpoint(0, "install")
		u.Do(0, "init")
		usertest.Want(t, u.Do(0, "plan", "-no-color"), "1 to import, 0 to add")
	})
}

func TestAStateThatCannotBeReadIsNotTakenForEmpty(t *testing.T) {
	usertest.Each(t, func(t *testing.T, u *usertest.User) {
		c := pvetest.Start(t, pvesim.Options{})
		c.Do("POST /nodes/px01/qemu", "vmid", "100")
		u = u.With(c.Variables()...)
		u.Write("remote/main.tf", "terraform {\nbackend \"local\" {\npath = \"elsewhere.tfstate\"\n}\n}\n")
		u.Write("broken/main.tf", "resource {")
		u.Write("looping/main.tf", "import {\nfor_each = toset([\"100\"])\nto = proxmox_virtual_environment_vm.all[each.key]\nid = each.key\n}\n")
		u.Write("sealed.json", `{"encrypted_data": "`+fakeSecret+`"}`)
		u.Write("empty.json", "")
		defer u.Unchanged()()
		for args, says := range map[string]string{
			"--out remote": "state pull has failed", "--out broken": "cannot read the project", "--out looping": "apply it first",
			"--list": "there is no project", "--list --state sealed.json": "no state as state pull prints it", "--out a --state empty.json": "no state as state pull prints it",
			"--list --state missing": "no such file", "--all --out a --tag web": "does not go with --all", "--out a --subject vms": "There are: access,",
		} {
			output := u.Fixpoint(1, append([]string{"adopt", "proxmox"}, strings.Fields(args)...)...)
			usertest.Want(t, output, says)
			lacks(t, output, fakeSecret)
		}
	})
}

func TestAStateManagesOnlyWhatItsConfigurationStates(t *testing.T) {
	usertest.Each(t, func(t *testing.T, u *usertest.User) {
		c := pvetest.Start(t, pvesim.Options{})
		u = u.With(c.Variables()...)
		grant := func(role string) { c.Do("PUT /access/acl", "path", "/", "groups", "ops", "roles", role) }
		c.Do("POST /access/groups", "groupid", "ops")
		grant("PVEAuditor")
		u.Fixpoint(0, "adopt", "proxmox", "--subject", "access", "--out", ".")
		u.Fixpoint(0, "install")
		u.Do(0, "init")
		u.Do(0, "apply", "-auto-approve")
		grant("Administrator")
		u.Do(0, "apply", "-auto-approve")
		usertest.Want(t, u.Fixpoint(2, "adopt", "proxmox", "--subject", "access", "--list"), "Found 1 object that", "Administrator")
	})
}

func TestAGuestLeavesItsPartsToTheProjectsResources(t *testing.T) {
	usertest.Each(t, func(t *testing.T, u *usertest.User) {
		c := pvetest.Start(t, pvesim.Options{})
		u = u.With(c.Variables()...)
		c.Do("POST /nodes/px01/lxc", "vmid", "200", "ostemplate", "shared:vztmpl/tiny-debian.tar.gz", "rootfs", "shared:1")
		c.Do("POST /pools", "poolid", "p")
		parts := usertest.Requiring(ours) + `
resource "proxmox_pool_membership" "it" {
  pool_id = "p"
  vm_id   = 200
}

resource "proxmox_lxc_disk" "it" {
  container = "px01/lxc/200"
  slot      = 0
  storage   = "shared"
  size      = "1G"
  mp        = "/one"
}
`
		u.Write("main.tf", parts)
		u.Fixpoint(0, "install")
		u.Do(0, "init")
		u.Do(0, "apply", "-auto-approve")
		u.Fixpoint(0, "adopt", "proxmox", "--out", ".")
		lacks(t, u.Read("guests.tf"), "mount_point {", "pool_id =")
		u.Write("main.tf", strings.Replace(parts, "/one", "/two", 1))
		usertest.Want(t, u.Do(0, "apply", "-auto-approve", "-no-color"), "1 imported, 0 added, 1 changed")
		u.Do(0, "plan", "-detailed-exitcode")
	})
}

func TestAGroupsAdministratorsGetNoSecondResource(t *testing.T) {
	usertest.Each(t, func(t *testing.T, u *usertest.User) {
		c := startCloud(t)
		u = u.With(c.Variables()...)
		group := c.do("group.allocate", "ops")
		c.do("group.addadmin", group, c.do("user.allocate", "ann", fakeSecret, "core", []int{group}))
		u.Write("main.tf", strings.ReplaceAll(usertest.Requiring(ours), "proxmox", "opennebula")+
			"import {\nto = opennebula_group.ops\nid = 100\n}\nresource \"opennebula_group\" \"ops\" {\nname = \"ops\"\nadmins = [2]\n}\n")
		u.Fixpoint(0, "install")
		u.Do(0, "init")
		u.Do(0, "apply", "-auto-approve")
		lacks(t, u.Fixpoint(2, "adopt", "opennebula", "--subject", "accounts", "--list"), "administrators")
	})
}

func TestAStagedEditIsNoPlanOfImportsAlone(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	c.Do("POST /nodes/px02/network", "iface", "vmbr9", "type", "bridge")
	c.Do("POST /cluster/sdn/zones", "zone", "new", "type", "simple")
	environment(t, c.Variables()...)
	a := tryAdopt(t, adopt.Options{Platform: adopt.Proxmox, All: true})
	has(t, fmt.Sprint(a.err, a.report), "will not be empty", "an edit that is staged", "vmbr9", "zone new")
	for said, options := range map[string]adopt.Options{"give one of the two": {Subjects: []string{"pools"}}, "only the guests": {Save: filepath.Join(t.TempDir(), "copy.json")}} {
		options.Platform, options.All = adopt.Proxmox, true
		has(t, fmt.Sprint(tryAdopt(t, options).err), said)
	}
}
