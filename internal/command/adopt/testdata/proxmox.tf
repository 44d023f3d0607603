# Not expressed, and left as it is: cpu.hidden, localtime
# Left out: initialization[0].user_account[0].password (it is a secret)
resource "proxmox_virtual_environment_vm" "web" {
  name       = "web"
  vm_id      = 100
  node_name  = "px01"
  pool_id    = "prod"
  boot_order = ["scsi0", "ide2", "net0"]

  cpu {
    flags = ["+aes"]
    type  = "host"
  }

  disk {
    interface = "scsi0"
    size      = 1.5
  }

  network_device {}

  initialization {}
}

# Not expressed, and left as it is: ha.state
resource "proxmox_virtual_environment_container" "db" {
  vm_id        = 101
  node_name    = "px02"
  started      = false
  unprivileged = true

  environment_variables = {
    "for" = "$${x}"
  }

  initialization {
    hostname = "db"
  }

  disk {
    datastore_id  = "local-lvm"
    size          = 4
    mount_options = ["noatime"]
  }

  features {
    mount = ["nfs"]
  }
}
