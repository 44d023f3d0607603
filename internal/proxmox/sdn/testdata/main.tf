terraform {
  required_providers {
    proxmox = { source = "fixpoint.invalid/fixpoint/proxmox" }
  }
}

variable "port" { default = 22 }

resource "proxmox_network_linux_bond" "uplink" {
  node_name = "px01"
  name      = "bond0"
  slaves    = ["eno2", "eno1"]
}

resource "proxmox_virtual_environment_network_linux_bridge" "guests" {
  node_name  = "px01"
  name       = "vmbr5"
  ports      = [proxmox_network_linux_bond.uplink.name]
  vlan_aware = var.port == 22
}

resource "proxmox_network_linux_vlan" "tagged" {
  count     = 3
  node_name = "px01"
  name      = "eno3.${10 + count.index}"
  comment   = "port ${var.port}"
}

resource "proxmox_sdn_zone_simple" "home" {
  id  = "home"
  mtu = 1400 + var.port
}

resource "proxmox_sdn_vnet" "lan" {
  count = 3
  id    = "lan${count.index}"
  zone  = proxmox_sdn_zone_simple.home.id
  alias = "port ${var.port}"
}

resource "proxmox_sdn_subnet" "lan" {
  vnet       = proxmox_sdn_vnet.lan[0].id
  cidr       = "192.0.2.0/24"
  dhcp_range = var.port == 22 ? { start_address = "192.0.2.10", end_address = "192.0.2.90" } : null
}

resource "proxmox_sdn_applier" "all" {
  lifecycle {
    replace_triggered_by = [proxmox_sdn_zone_simple.home, proxmox_sdn_vnet.lan, proxmox_sdn_subnet.lan]
  }
}

data "proxmox_sdn_subnet" "lan" {
  vnet = proxmox_sdn_subnet.lan.vnet
  cidr = proxmox_sdn_subnet.lan.cidr
}

resource "proxmox_virtual_environment_firewall_alias" "gateway" {
  name = "Gateway"
  cidr = "192.0.2.${var.port}/32"
}

resource "proxmox_virtual_environment_firewall_ipset" "office" {
  name = "Office"
  cidr { name = "198.51.100.${var.port}" }
  cidr { name = "dc/${proxmox_virtual_environment_firewall_alias.gateway.id}" }
}

resource "proxmox_virtual_environment_cluster_firewall_security_group" "admin" {
  name = "admin${var.port}"
  dynamic "rule" {
    for_each = distinct([var.port, 8006, 22])
    content {
      type   = "in"
      action = "ACCEPT"
      proto  = "tcp"
      dport  = rule.value
      source = "+${proxmox_virtual_environment_firewall_ipset.office.id}"
    }
  }
}

resource "proxmox_virtual_environment_firewall_rules" "cluster" {
  rule { security_group = proxmox_virtual_environment_cluster_firewall_security_group.admin.id }
  rule {
    type   = "in"
    action = "DROP"
    source = proxmox_sdn_subnet.lan.cidr
  }
}

resource "proxmox_virtual_environment_cluster_firewall" "on" {
  enabled = true
  log_ratelimit { burst = var.port }
  depends_on = [proxmox_virtual_environment_firewall_rules.cluster]
}

resource "proxmox_node_firewall" "px01" {
  node_name = "px01"
  ndp       = var.port == 22
}
