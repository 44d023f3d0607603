node_name     = "px01"
vm_id         = 5964
name          = "peers-5964"
started       = false
on_boot       = false
description   = "Rich test VM"
tags          = ["lab", "web"]
bios          = "ovmf"
machine       = "q35"
scsi_hardware = "virtio-scsi-single"
boot_order    = ["scsi0", "net0"]
agent { enabled = true }
operating_system { type = "l26" }
cpu {
  cores = 2
  type  = "x86-64-v2-AES"
}
memory {
  dedicated = 2048
  floating  = 1024
}
efi_disk {
  datastore_id = "shared"
  type         = "4m"
}
disk {
  interface    = "scsi0"
  datastore_id = "shared"
  size         = 2
  iothread     = true
  discard      = "on"
  ssd          = true
  replicate    = false
}
disk {
  interface    = "scsi1"
  datastore_id = "shared"
  size         = 1
  backup       = false
  cache        = "writeback"
  replicate    = false
}
network_device { firewall = true }
network_device {
  model   = "e1000"
  vlan_id = 20
}
serial_device {}
initialization {
  datastore_id = "shared"
  dns {
    domain  = "example.invalid"
    servers = ["192.0.2.53", "192.0.2.54"]
  }
  ip_config {
    ipv4 {
      address = "192.0.2.10/24"
      gateway = "192.0.2.1"
    }
  }
  ip_config {
    ipv4 { address = "dhcp" }
  }
  user_account {
    username = "demo"
    password = "fake-password-123"
    keys = [
      "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA fake1@example.invalid",
      "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB fake2@example.invalid",
    ]
  }
}
