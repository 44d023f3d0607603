terraform {
  required_providers {
    proxmox = { source = "fixpoint.invalid/fixpoint/proxmox" }
  }
}

# The address and the login come from PROXMOX_VE_ENDPOINT, PROXMOX_VE_USERNAME and PROXMOX_VE_PASSWORD.
provider "proxmox" {
  # The API takes no snippets, so they go over SSH, with the same login.
  ssh {
    dynamic "node" {
      for_each = var.ssh_addresses
      content {
        name    = node.key
        address = node.value.address
        port    = node.value.port
      }
    }
  }
}
