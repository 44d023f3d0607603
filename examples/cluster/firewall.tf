resource "proxmox_virtual_environment_firewall_ipset" "admins" {
  name = "${var.name}-admins"

  dynamic "cidr" {
    for_each = var.admin_networks
    content {
      name = cidr.value
    }
  }
}

resource "proxmox_virtual_environment_cluster_firewall_security_group" "admin" {
  name = "${var.name}-admin"

  rule {
    type   = "in"
    action = "ACCEPT"
    macro  = "SSH"
    source = "+${proxmox_virtual_environment_firewall_ipset.admins.name}"
  }
}

resource "proxmox_virtual_environment_firewall_rules" "vm" {
  for_each = local.vms

  node_name = each.value.node_name
  vm_id     = each.value.vm_id

  rule {
    security_group = proxmox_virtual_environment_cluster_firewall_security_group.admin.name
  }
  rule {
    type   = "in"
    action = "ACCEPT"
    proto  = "tcp"
    dport  = each.key == "database" ? "5432" : "80,443"
  }
}

# The firewall goes on only after its rules exist.
resource "proxmox_virtual_environment_firewall_options" "vm" {
  for_each = proxmox_virtual_environment_firewall_rules.vm

  node_name    = each.value.node_name
  vm_id        = each.value.vm_id
  enabled      = true
  dhcp         = true
  input_policy = "DROP"
}
