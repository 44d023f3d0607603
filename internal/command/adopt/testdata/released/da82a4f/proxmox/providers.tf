terraform {
  required_providers {
    proxmox = {
      source = "fixpoint.invalid/fixpoint/proxmox"
    }
  }
}

# The endpoint and the credentials come from the environment.
provider "proxmox" {}
