node_name     = "px01"
vm_id         = 5968
start_on_boot = false
unprivileged  = true
description   = "Rich test container"
tags          = ["lab", "web"]
operating_system { template_file_id = "shared:vztmpl/tiny-debian.tar.gz" }
cpu { cores = 2 }
memory {
  dedicated = 1024
  swap      = 512
}
features { nesting = true }
disk {
  datastore_id = "shared"
  size         = 1
}
mount_point {
  path   = "/data"
  volume = "shared"
  size   = "1G"
}
network_interface { name = "eth0" }
initialization {
  hostname = "peers-5968"
  dns {
    domain  = "example.invalid"
    servers = ["192.0.2.53"]
  }
  ip_config {
    ipv4 {
      address = "192.0.2.20/24"
      gateway = "192.0.2.1"
    }
  }
  user_account {
    password = "fake-password-123"
    keys     = ["ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA fake1@example.invalid"]
  }
}
