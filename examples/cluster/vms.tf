resource "proxmox_virtual_environment_pool" "this" {
  pool_id = var.name
  comment = "The VMs of ${var.name}"
}

# A clone keeps whatever its configuration omits: here the hardware, the network and cloud-init.
resource "proxmox_virtual_environment_vm" "web" {
  count = var.web_count

  name      = "${var.name}-web-${count.index + 1}"
  node_name = element(var.nodes, count.index)
  pool_id   = proxmox_virtual_environment_pool.this.id
  tags      = [var.name, "web"]

  clone {
    vm_id = proxmox_virtual_environment_vm.template.vm_id
  }
}

# This disk stays when the VM that uses it is replaced.
resource "proxmox_data_disk" "database" {
  name         = "${var.name}-database"
  node_name    = var.nodes[0]
  datastore_id = var.storage
  size         = var.data_size
}

resource "proxmox_virtual_environment_vm" "database" {
  name      = "${var.name}-database"
  node_name = var.nodes[0]
  pool_id   = proxmox_virtual_environment_pool.this.id
  tags      = [var.name, "database"]

  clone {
    vm_id = proxmox_virtual_environment_vm.template.vm_id
  }
  memory {
    dedicated = 4096
  }
  disk {
    interface         = "scsi1"
    datastore_id      = proxmox_data_disk.database.datastore_id
    path_in_datastore = proxmox_data_disk.database.path_in_datastore
  }
}

locals {
  vms = merge(
    { database = proxmox_virtual_environment_vm.database },
    { for i, vm in proxmox_virtual_environment_vm.web : "web-${i + 1}" => vm },
  )
}

output "addresses" {
  description = "The IPv4 addresses of each VM, as its agent reports them."
  value       = { for name, vm in local.vms : name => setsubtract(flatten(vm.ipv4_addresses), ["127.0.0.1"]) }
}
