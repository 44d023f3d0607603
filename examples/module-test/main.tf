terraform {
  required_providers {
    proxmox = {
      source = "fixpoint.invalid/fixpoint/proxmox"
    }
  }
}

variable "template_id" {
  description = "The VM template to clone."
  type        = number
}

variable "nodes" {
  description = "The nodes that each get one server."
  type        = set(string)
}

variable "memory" {
  description = "Each server's memory in MiB."
  type        = number
  default     = 1024
}

resource "proxmox_virtual_environment_vm" "web" {
  for_each = var.nodes

  name      = "web-${each.key}"
  node_name = each.key
  tags      = ["web"]

  clone {
    vm_id = var.template_id
  }

  agent {
    enabled = true
  }

  memory {
    dedicated = var.memory
  }

  initialization {
    ip_config {
      ipv4 {
        address = "dhcp"
      }
    }
  }
}

output "addresses" {
  description = "The servers' IPv4 addresses, by node. The agent reports the loopback interface first."
  value       = { for node, vm in proxmox_virtual_environment_vm.web : node => vm.ipv4_addresses[1][0] }
}
