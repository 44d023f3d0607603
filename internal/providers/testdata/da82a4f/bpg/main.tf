terraform {
  required_providers {
    proxmox = { source = "bpg/proxmox" }
  }
}

variable "web_server" { type = string }

resource "proxmox_virtual_environment_pool" "a" {
  pool_id = "web"
  comment = "Web servers"
}

resource "proxmox_virtual_environment_vm" "template" {
  node_name = "px01"
  vm_id     = 900
  name      = "base"
  template  = true
  started   = false
  cpu { cores = 2 }
  disk {
    interface    = "scsi0"
    datastore_id = "shared"
    size         = 1
  }
  network_device {}
}

resource "proxmox_virtual_environment_vm" "clone" {
  node_name = "px02"
  vm_id     = 101
  name      = "clone"
  clone { vm_id = proxmox_virtual_environment_vm.template.vm_id }
}

resource "proxmox_data_disk" "a" {
  node_name    = "px01"
  datastore_id = "shared"
  name         = "data"
  size         = 2
}

resource "proxmox_virtual_environment_vm" "web" {
  node_name   = "px01"
  name        = "web"
  description = "Two\nlines"
  tags        = ["web", "a"]
  pool_id     = proxmox_virtual_environment_pool.a.pool_id
  bios        = "ovmf"
  memory { dedicated = 1024 }
  efi_disk { datastore_id = "local-lvm" }
  disk {
    interface    = "scsi0"
    datastore_id = "local-lvm"
    size         = 2
    discard      = "on"
  }
  disk {
    interface    = "virtio1"
    datastore_id = "shared"
    file_format  = "qcow2"
    size         = 1
  }
  cdrom { file_id = "shared:iso/tiny.iso" }
  network_device { vlan_id = 7 }
  initialization {
    ip_config {
      ipv4 { address = "dhcp" }
    }
    user_account {
      username = "ops"
      password = "not-a-real-password"
    }
  }
  depends_on = [proxmox_virtual_environment_vm.clone]
}

resource "proxmox_virtual_environment_container" "a" {
  node_name    = "px01"
  vm_id        = 200
  unprivileged = true
  operating_system { template_file_id = "shared:vztmpl/tiny-debian.tar.gz" }
  disk {
    datastore_id = "local-lvm"
    size         = 1
  }
  mount_point {
    volume = "shared"
    path   = "/data"
    size   = "1G"
  }
  mount_point {
    volume = "local-lvm"
    path   = "/logs"
    size   = "2G"
  }
  network_interface { name = "eth0" }
  initialization {
    hostname = "box"
    user_account { password = "not-a-real-password" }
  }
}

resource "proxmox_virtual_environment_file" "a" {
  node_name    = "px01"
  datastore_id = "shared"
  content_type = "iso"
  source_raw {
    file_name = "raw.iso"
    data      = "raw"
  }
}

resource "proxmox_download_file" "a" {
  node_name    = "px01"
  datastore_id = "shared"
  content_type = "iso"
  url          = "${var.web_server}/fetched.iso"
  overwrite    = false
}

resource "proxmox_virtual_environment_group" "a" { group_id = "ops" }

resource "proxmox_virtual_environment_role" "a" {
  role_id    = "Watcher"
  privileges = ["VM.Audit"]
}

resource "proxmox_virtual_environment_user" "a" {
  user_id  = "ada@pve"
  password = "not-a-real-password"
  groups   = [proxmox_virtual_environment_group.a.group_id]
}

resource "proxmox_user_token" "a" {
  user_id    = proxmox_virtual_environment_user.a.user_id
  token_name = "ci"
}

resource "proxmox_acl" "a" {
  path     = "/vms"
  role_id  = proxmox_virtual_environment_role.a.role_id
  group_id = proxmox_virtual_environment_group.a.group_id
}

resource "proxmox_pool_membership" "a" {
  pool_id    = proxmox_virtual_environment_pool.a.pool_id
  storage_id = "shared"
}

resource "proxmox_realm_ldap" "a" {
  realm         = "corp"
  server1       = "ldap.example"
  base_dn       = "dc=corp"
  bind_dn       = "cn=pve,dc=corp"
  bind_password = "not-a-real-password"
}

resource "proxmox_realm_openid" "stored" {
  realm      = "sso"
  issuer_url = "https://sso.example"
  client_id  = "pve"
  client_key = "not-a-real-password"
}

resource "proxmox_realm_openid" "write_only" {
  realm                 = "other"
  issuer_url            = "https://sso.example"
  client_id             = "pve"
  client_key_wo         = "not-a-real-password"
  client_key_wo_version = 1
}

resource "proxmox_storage_directory" "a" {
  id   = "dir"
  path = "/mnt/dir"
}

resource "proxmox_storage_nfs" "a" {
  id     = "nfs"
  server = "nas.example"
  export = "/a"
}

resource "proxmox_storage_cifs" "a" {
  id       = "cifs"
  server   = "nas.example"
  share    = "a"
  username = "pve"
  password = "not-a-real-password"
}

resource "proxmox_storage_lvm" "a" {
  id           = "lvm"
  volume_group = "vg"
}

resource "proxmox_storage_lvmthin" "a" {
  id           = "thin"
  volume_group = "vg"
  thin_pool    = "data"
}

resource "proxmox_storage_zfspool" "a" {
  id       = "tank"
  zfs_pool = "tank"
}

resource "proxmox_storage_pbs" "a" {
  id                      = "pbs"
  server                  = "pbs.example"
  datastore               = "main"
  username                = "pve@pbs"
  password                = "not-a-real-password"
  generate_encryption_key = true
}

resource "proxmox_virtual_environment_vm" "replicated" {
  node_name = "px01"
  vm_id     = 300
  started   = false
  disk {
    interface    = "scsi0"
    datastore_id = proxmox_storage_zfspool.a.id
    size         = 1
  }
}

resource "proxmox_replication" "a" {
  id     = "${proxmox_virtual_environment_vm.replicated.vm_id}-0"
  type   = "local"
  target = "px02"
}

resource "proxmox_backup_job" "a" {
  id           = "nightly"
  schedule     = "daily"
  storage      = "local"
  all          = true
  exclude_path = ["/var/tmp"]
}

resource "proxmox_metrics_server" "a" {
  name                  = "otel"
  type                  = "opentelemetry"
  server                = "metrics.example"
  port                  = 4318
  opentelemetry_headers = "eyJhIjoiMSJ9"
}

resource "proxmox_hardware_mapping_dir" "a" {
  name = "share"
  map  = [{ node = "px01", path = "/mnt/shared" }]
}

resource "proxmox_hardware_mapping_usb" "a" {
  name = "key"
  map  = [{ node = "px01", id = "046d:0001" }]
}

resource "proxmox_hardware_mapping_pci" "a" {
  name = "card"
  map  = [{ node = "px01", id = "8086:0001", path = "0000:03:00.0" }]
}

resource "proxmox_cluster_options" "a" { keyboard = "de" }

resource "proxmox_node_config" "a" {
  node_name   = "px01"
  description = "Rack 1"
}

resource "proxmox_virtual_environment_dns" "a" {
  node_name = "px01"
  domain    = "lab.example"
  servers   = ["192.0.2.53"]
}

resource "proxmox_virtual_environment_hosts" "a" {
  node_name = "px02"
  entry {
    address   = "127.0.0.1"
    hostnames = ["localhost"]
  }
}

resource "proxmox_virtual_environment_time" "a" {
  node_name = "px01"
  time_zone = "Europe/Vienna"
}

resource "proxmox_haresource" "a" {
  resource_id = "vm:${proxmox_virtual_environment_vm.clone.vm_id}"
}

resource "proxmox_harule" "a" {
  rule      = "near"
  type      = "node-affinity"
  resources = [proxmox_haresource.a.resource_id]
  nodes     = { px02 = 1 }
}

resource "proxmox_network_linux_bond" "a" {
  node_name = "px01"
  name      = "bond0"
  slaves    = ["eno1", "eno2"]
}

resource "proxmox_network_linux_bridge" "a" {
  node_name  = "px01"
  name       = "vmbr5"
  ports      = [proxmox_network_linux_bond.a.name]
  address    = "192.0.2.5/24"
  vlan_aware = true
}

resource "proxmox_network_linux_vlan" "a" {
  node_name = "px01"
  name      = "eno3.20"
}

resource "proxmox_virtual_environment_cluster_firewall" "a" { enabled = false }

resource "proxmox_node_firewall" "a" { node_name = "px01" }

resource "proxmox_virtual_environment_cluster_firewall_security_group" "a" {
  name = "web"
  rule {
    type   = "in"
    action = "ACCEPT"
    proto  = "tcp"
    dport  = "443"
  }
}

resource "proxmox_virtual_environment_firewall_alias" "a" {
  name = "office"
  cidr = "198.51.100.0/24"
}

resource "proxmox_virtual_environment_firewall_ipset" "a" {
  name = "admins"
  cidr { name = "198.51.100.7" }
}

resource "proxmox_virtual_environment_firewall_options" "a" {
  node_name = "px01"
  vm_id     = proxmox_virtual_environment_vm.web.vm_id
  enabled   = true
}

resource "proxmox_virtual_environment_firewall_rules" "a" {
  node_name = "px01"
  vm_id     = proxmox_virtual_environment_vm.web.vm_id
  rule { security_group = proxmox_virtual_environment_cluster_firewall_security_group.a.name }
  rule {
    type   = "in"
    action = "DROP"
  }
}

resource "proxmox_sdn_controller_evpn" "a" {
  id    = "main"
  asn   = 65000
  peers = ["192.0.2.9"]
}

resource "proxmox_sdn_zone_simple" "a" { id = "simple" }

resource "proxmox_sdn_zone_vlan" "a" {
  id     = "vlan"
  bridge = "vmbr0"
}

resource "proxmox_sdn_zone_qinq" "a" {
  id           = "qinq"
  bridge       = "vmbr0"
  service_vlan = 9
}

resource "proxmox_sdn_zone_vxlan" "a" {
  id    = "vxlan"
  peers = ["192.0.2.9"]
}

resource "proxmox_sdn_zone_evpn" "a" {
  id         = "evpn"
  controller = proxmox_sdn_controller_evpn.a.id
  vrf_vxlan  = 9
}

resource "proxmox_sdn_vnet" "a" {
  id   = "lan"
  zone = proxmox_sdn_zone_simple.a.id
}

resource "proxmox_sdn_subnet" "a" {
  vnet = proxmox_sdn_vnet.a.id
  cidr = "10.1.0.0/24"
}

resource "proxmox_sdn_applier" "a" {
  depends_on = [
    proxmox_sdn_subnet.a, proxmox_sdn_zone_vlan.a, proxmox_sdn_zone_qinq.a, proxmox_sdn_zone_vxlan.a, proxmox_sdn_zone_evpn.a,
  ]
}
