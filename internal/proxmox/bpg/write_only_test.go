package bpg_test

import (
	"strings"
	"testing"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/clitest"
	"fixpoint/internal/testkit/pvetest"
)

func TestWriteOnlyPasswordsNeverReachState(t *testing.T) {
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		c := pvetest.Start(t, pvesim.Options{})
		project := cli.New(t, c.Variables()...)
		apply := func(password, version, summary string) (sent string) {
			t.Helper()
			account := func(version string) string {
				return block("initialization", block("user_account", "password_wo = var.password", version))
			}
			project.Write("main.tf", requirements+block(`variable "password"`, "ephemeral = true", `default = "`+password+`"`)+
				resource(bpg.VMType, "vm", stopped, account(version))+resource(bpg.ContainerType, "ct", containerBase, "vm_id = 201", account("")))
			c.ResetRequests()
			wantWithin(t, project.Apply(), summary)
			wantEqual(t, "state has the password", strings.Contains(readFile(t, project.Dir, "terraform.tfstate"), "-secret"), false)
			for _, request := range c.Requests() {
				if request.Path != "/access/ticket" {
					sent += request.Params.Get("cipassword") + request.Params.Get("password")
				}
			}
			return sent
		}
		wantEqual(t, "sent on create", apply("one-secret", "", "2 added"), "one-secretone-secret")
		wantEqual(t, "sent after an edit", apply("two-secret", "", "0 added, 1 changed"), "two-secret")
		wantEqual(t, "sent with the first version", apply("two-secret", "password_wo_version = 1", "1 changed"), "")
		wantEqual(t, "sent with the same version", apply("three-secret", "password_wo_version = 1", "0 changed"), "")
		wantEqual(t, "sent with a new version", apply("four-secret", "password_wo_version = 2", "1 changed"), "four-secret")
	})
}
