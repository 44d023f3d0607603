terraform {
  required_providers {
    proxmox = { source = "bpg/proxmox" }
  }
}

locals {
  round = 1
  late  = terraform_data.late.output
}

resource "terraform_data" "late" {
  input            = local.round
  triggers_replace = local.round
}

resource "proxmox_virtual_environment_group" "ops" {
  group_id = "ops"
}

resource "proxmox_virtual_environment_user" "alice" {
  user_id  = "alice@pve"
  password = "password ${local.round}"
  groups   = [proxmox_virtual_environment_group.ops.id]
  acl {
    path    = "/vms/10${local.late}"
    role_id = "PVEAuditor"
  }
  acl {
    path      = "/storage/"
    role_id   = "PVEAuditor"
    propagate = true
  }
}

resource "proxmox_user_token" "ci" {
  user_id    = proxmox_virtual_environment_user.alice.id
  token_name = "ci"
}

resource "proxmox_acl" "ci" {
  path     = "/"
  role_id  = "PVEAuditor"
  token_id = proxmox_user_token.ci.id
}

resource "proxmox_realm_openid" "sso" {
  realm                 = "sso"
  issuer_url            = "https://sso.example"
  client_id             = "pve"
  client_key_wo         = "write-only-${local.round}"
  client_key_wo_version = local.round
}

resource "proxmox_virtual_environment_storage_pbs" "main" {
  id                      = "main"
  server                  = "pbs.example"
  datastore               = "main"
  username                = "pve@pbs"
  password                = "secret"
  generate_encryption_key = true
  backups {
    keep_last = local.late
  }
}

resource "proxmox_backup_job" "nightly" {
  id            = "nightly"
  schedule      = "daily"
  storage       = proxmox_virtual_environment_storage_pbs.main.id
  all           = true
  prune_backups = { keep-last = local.late }
  fleecing      = local.round > 1 ? { enabled = true, storage = "shared" } : null
}

resource "proxmox_hardware_mapping_usb" "key" {
  name = "key"
  map = [
    { node = "px01", id = "046D:c52b" },
    { node = "px02", id = "046d:c52b", path = "1-${local.late}" },
  ]
}

resource "proxmox_cluster_options" "all" {
  keyboard = "de"
  next_id  = { lower = 1000 * local.late }
}

resource "proxmox_virtual_environment_hosts" "px01" {
  node_name = "px01"
  entry {
    address   = "192.0.2.${local.late}"
    hostnames = ["px01"]
  }
}

resource "proxmox_virtual_environment_time" "px01" {
  node_name = "px01"
  time_zone = local.round > 1 ? "UTC" : "Europe/Vienna"
}

data "proxmox_virtual_environment_user" "alice" {
  user_id = proxmox_virtual_environment_user.alice.id
}

data "proxmox_hardware_mapping_usb" "key" {
  name = proxmox_hardware_mapping_usb.key.id
}

data "proxmox_backup_jobs" "all" {
  depends_on = [proxmox_backup_job.nightly]
}
