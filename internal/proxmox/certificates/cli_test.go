package certificates_test

import (
	"fmt"
	"strings"
	"testing"

	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/clitest"
	"fixpoint/internal/testkit/pvetest"
)

const project = `
terraform {
  required_providers {
    proxmox = { source = "bpg/proxmox" }
  }
}
resource "proxmox_acme_account" "main" {
  contact = "round%[1]d@example.com"
  tos     = "https://ca.example/terms"
}
resource "proxmox_acme_dns_plugin" "hidden" {
  plugin          = "hidden"
  api             = "cf"
  data_wo         = { CF_Token = "write-only-%[1]d" }
  data_wo_version = %[1]d
}
resource "proxmox_acme_dns_plugin" "plain" {
  plugin = "plain"
  api    = "cf"
  data   = { CF_Email = terraform_data.late.output }
}
resource "terraform_data" "late" { input = "round%[1]d.example.com" }
resource "proxmox_acme_certificate" "main" {
  node_name = "px01"
  account   = proxmox_acme_account.main.name
  domains   = [{ domain = terraform_data.late.output, plugin = proxmox_acme_dns_plugin.hidden.plugin }, { domain = "a.example.com" }]
}
resource "proxmox_virtual_environment_certificate" "other" {
  %[2]s
}
resource "proxmox_apt_standard_repository" "free" {
  node   = "px01"
  handle = "no-subscription"
}
resource "proxmox_apt_repository" "free" {
  node      = "px01"
  file_path = proxmox_apt_standard_repository.free.file_path
  index     = proxmox_apt_standard_repository.free.index
  enabled   = %[1]d == 2
}
resource "proxmox_oci_image" "app" {
  node_name    = "px01"
  datastore_id = "local"
  reference    = "registry.example/app:%[1]d"
}
data "proxmox_acme_account" "main" { depends_on = [proxmox_acme_account.main] }
data "proxmox_hardware_pci" "all" { node_name = "px01" }
`

// The real CLIs judge types without an id, a write-only map, and a list of objects that is one setting.
func TestThroughTheCLI(t *testing.T) {
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		t.Parallel()
		c := pvetest.Start(t, pvesim.Options{})
		p := cli.New(t, c.Variables()...)
		for round, certificate := range []pair{first, second} {
			p.Write("main.tf", fmt.Sprintf(project, round+1, certificate.on("px02", withChain)))
			p.Apply()
		}
		equal(t, "the names", fmt.Sprint(own(c, "px01").SAN), "[a.example.com round2.example.com]")
		equal(t, "the data", c.Object("/cluster/acme/plugins/hidden")["data"], "CF_Token=write-only-2")
		equal(t, "the secret in state", strings.Contains(p.State(), "write-only-"), false)
		p.Destroy()
	})
}
