# What the module expects the cluster to have. The storage and the image come with the simulator.
terraform {
  required_providers {
    proxmox = {
      source = "fixpoint.invalid/fixpoint/proxmox"
    }
  }
}

resource "proxmox_virtual_environment_vm" "template" {
  name      = "base"
  node_name = "px01"
  template  = true

  disk {
    interface    = "scsi0"
    datastore_id = "shared"
    import_from  = "shared:import/tiny.qcow2"
  }

  network_device {}
}

output "id" {
  value = proxmox_virtual_environment_vm.template.vm_id
}
