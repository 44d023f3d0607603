resource "proxmox_download_file" "image" {
  node_name    = var.nodes[0]
  datastore_id = var.storage
  content_type = "import"
  file_name    = "${var.name}-base.qcow2"
  url          = var.image_url
  overwrite    = false # A new image at the URL is not fetched.
}

resource "proxmox_virtual_environment_file" "user_data" {
  node_name    = var.nodes[0]
  datastore_id = var.storage
  content_type = "snippets"

  source_raw {
    file_name = "${var.name}-user-data.yaml"
    data = join("\n", ["#cloud-config", yamlencode({
      users = [{
        name                = "admin"
        shell               = "/bin/bash"
        sudo                = "ALL=(ALL) NOPASSWD:ALL"
        ssh_authorized_keys = [trimspace(var.ssh_public_key)]
      }]
      packages = ["qemu-guest-agent"]
      runcmd   = ["systemctl start qemu-guest-agent"]
    })])
  }
}

resource "proxmox_virtual_environment_vm" "template" {
  name      = "${var.name}-template"
  node_name = var.nodes[0]
  pool_id   = proxmox_virtual_environment_pool.this.id
  template  = true

  agent {
    enabled = true
  }
  cpu {
    cores = 2
    type  = "x86-64-v2-AES"
  }
  memory {
    dedicated = 2048
  }
  disk {
    interface    = "scsi0"
    datastore_id = var.storage
    import_from  = proxmox_download_file.image.id
    size         = 10
    discard      = "on"
  }
  network_device {
    bridge   = var.bridge
    firewall = true
  }
  serial_device {}

  initialization {
    datastore_id      = var.storage
    user_data_file_id = proxmox_virtual_environment_file.user_data.id
    ip_config {
      ipv4 {
        address = "dhcp"
      }
    }
  }
}
