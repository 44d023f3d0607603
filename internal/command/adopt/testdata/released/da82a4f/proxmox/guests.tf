# Not expressed, and left as it is: parallel0
# Left out: initialization[0].user_account[0].password (it is a secret)
resource "proxmox_virtual_environment_vm" "web_1_100" {
  name          = "web-1"
  vm_id         = 100
  node_name     = "px01"
  tags          = ["a-1", "b.c", "web"]
  started       = false
  boot_order    = ["scsi0", "ide0", "net0"]
  machine       = "pc-q35-9.2"
  scsi_hardware = "lsi"
  on_boot       = false

  startup {
    order = 1
  }

  cpu {
    cores = 4
    limit = 2
    type  = "kvm64"
  }

  memory {
    dedicated = 4096
    floating  = 4096
  }

  disk {
    interface = "sata0"
    size      = 8
    discard   = "on"
  }

  disk {
    interface = "scsi0"
    size      = 0
    iothread  = true
    serial    = "abc"
  }

  disk {
    interface = "virtio0"
    size      = 8
    aio       = "native"
    iothread  = true
    replicate = false
  }

  cdrom {
    interface = "ide0"
  }

  network_device {
    bridge      = "vmbr1"
    mac_address = "02:00:00:00:00:0A"
    mtu         = 1400
  }

  usb {
    host    = ""
    mapping = ""
  }

  usb {
    host = "046d:c52b"
    usb3 = true
  }

  serial_device {}

  watchdog {
    enabled = true
    model   = "ib700"
    action  = "reset"
  }

  initialization {
    upgrade           = false
    user_data_file_id = "shared:snippets/user.yaml"

    dns {
      domain = "example.com"
    }

    user_account {
      username = "ops"
    }
  }
}

resource "proxmox_virtual_environment_container" "a" {
  vm_id         = 101
  node_name     = "px02"
  started       = false
  start_on_boot = false

  network_interface {
    name = "eth0"
    mtu  = 1400
  }

  initialization {
    hostname = "a"

    ip_config {
      ipv4 {
        address = "192.0.2.20/24"
        gateway = "192.0.2.1"
      }
    }
  }

  disk {
    datastore_id = "local-lvm"
    size         = 1.5
    acl          = true
  }

  mount_point {
    path      = "/mnt/mp0"
    volume    = "local-lvm:vm-101-disk-1"
    size      = "1G"
    read_only = true
    replicate = false
  }

  operating_system {
    template_file_id = ""
    type             = "debian"
  }

  cpu {
    limit = 0.5
  }

  memory {
    dedicated = 1024
    swap      = 512
  }

  features {
    fuse  = true
    mount = ["nfs", "cifs"]
  }
}

# Left out: environment_variables["DB_PASSWORD"] (it is a secret)
resource "proxmox_virtual_environment_container" "ct102" {
  vm_id         = 102
  node_name     = "px02"
  pool_id       = "prod"
  description   = "café, decomposed"
  protection    = true
  start_on_boot = false
  unprivileged  = true

  environment_variables = {
    MODE = "x"
  }

  initialization {
    hostname = "CT102"
  }

  disk {
    datastore_id = "local-lvm"
    size         = 8
  }

  mount_point {
    path   = "/mnt/mp0"
    volume = "local-vm:102/vm-102-disk-0.raw"
    size   = "512M"
  }

  device_passthrough {
    path = "/dev/null"
    mode = "0666"
  }

  operating_system {
    template_file_id = ""
    type             = "debian"
  }

  cpu {
    limit = 0.5
  }

  memory {
    dedicated = 256
  }
}

# Left out: initialization[0].user_account[0].password (it is a secret)
resource "proxmox_virtual_environment_vm" "vm_103" {
  vm_id         = 103
  node_name     = "px01"
  description   = "$${var.x} and %%{ if y }"
  started       = false
  boot_order    = ["scsi0", "sata5"]
  scsi_hardware = "lsi"
  on_boot       = false

  operating_system {
    type = "l26"
  }

  cpu {
    cores = 4
    type  = "kvm64"
  }

  memory {
    floating = 512
  }

  disk {
    interface    = "sata1"
    datastore_id = "local-vm"
    size         = 4
  }

  disk {
    interface = "scsi0"
    size      = 0
    cache     = "writeback"
    discard   = "on"
  }

  disk {
    interface    = "scsi1"
    datastore_id = "shared"
    size         = 2
    serial       = "abc"
  }

  disk {
    interface = "scsi2"
    size      = 32
    aio       = "native"
    backup    = false
  }

  hostpci {
    device = "hostpci0"
    id     = "0000:02:00"
    rombar = false
  }

  usb {
    host = "spice"
  }

  initialization {
    datastore_id = "local-vm"
    interface    = "sata5"

    dns {
      domain  = "example.com"
      servers = ["192.0.2.53"]
    }

    user_account {
      username = "ops"
    }
  }
}

resource "proxmox_virtual_environment_vm" "web_104" {
  name          = "web"
  vm_id         = 104
  node_name     = "px01"
  tags          = ["db", "prod"]
  bios          = "ovmf"
  boot_order    = ["scsi0", "ide0", "net0"]
  scsi_hardware = "lsi"

  operating_system {
    type = "l26"
  }

  cpu {
    type = "kvm64"
  }

  memory {
    floating = 512
  }

  disk {
    interface    = "scsi0"
    datastore_id = "local-vm"
    size         = 4
    backup       = false
    cache        = "writeback"
    discard      = "on"
  }

  disk {
    interface = "scsi1"
    size      = 32
    replicate = false
    ssd       = true

    speed {
      iops_write = 100
    }
  }

  disk {
    interface = "scsi2"
    size      = 32
    aio       = "native"
    discard   = "on"

    speed {
      iops_write = 100
    }
  }

  disk {
    interface = "virtio0"
    size      = 0
    cache     = "writeback"
    replicate = false
  }

  cdrom {
    interface = "ide0"
  }

  efi_disk {
    datastore_id = "local-vm"
  }

  network_device {
    model   = "e1000"
    vlan_id = 10
  }

  network_device {
    mtu        = 1400
    rate_limit = 12.5
  }

  hostpci {
    device = "hostpci0"
    id     = "0000:01:00.0"
  }

  serial_device {
    device = ""
  }

  serial_device {}
}

# Not expressed, and left as it is: kvm
resource "proxmox_virtual_environment_vm" "a_105" {
  name          = "a"
  vm_id         = 105
  node_name     = "px02"
  boot_order    = ["scsi1", "ide2", "net0"]
  scsi_hardware = "lsi"
  on_boot       = false

  startup {
    order      = 2
    up_delay   = 30
    down_delay = 10
  }

  cpu {
    cores = 3
    limit = 0.5
    type  = "kvm64"
  }

  memory {
    floating = 512
  }

  disk {
    interface    = "scsi1"
    datastore_id = "local-vm"
    file_format  = "qcow2"
    size         = 10
    cache        = "writeback"
  }

  network_device {
    disconnected = true
    vlan_id      = 20
  }

  network_device {
    rate_limit = 12.5
    trunks     = "10;20"
  }

  usb {
    host    = ""
    mapping = ""
  }

  usb {
    host = "046d:c52b"
    usb3 = true
  }

  audio_device {
    driver = "none"
  }

  initialization {
    user_data_file_id = "shared:snippets/user.yaml"
  }
}

# Not expressed, and left as it is: localtime
resource "proxmox_virtual_environment_vm" "vm_106" {
  vm_id         = 106
  node_name     = "px02"
  pool_id       = "lab"
  tags          = ["db", "prod"]
  protection    = true
  started       = false
  boot_order    = ["scsi0", "sata5"]
  scsi_hardware = "lsi"
  tablet_device = false

  startup {
    up_delay = 5
  }

  operating_system {
    type = "l26"
  }

  cpu {
    cores = 2
    type  = "kvm64"
  }

  memory {
    floating = 512
  }

  disk {
    interface    = "scsi0"
    datastore_id = "local-vm"
    size         = 4
    cache        = "writeback"

    speed {
      iops_write = 100
    }
  }

  disk {
    interface    = "scsi2"
    datastore_id = "local-vm"
    size         = 4
    iothread     = true
    serial       = "abc"
    ssd          = true

    speed {
      iops_write = 100
    }
  }

  disk {
    interface    = "virtio0"
    datastore_id = "local-vm"
    size         = 4
  }

  initialization {
    datastore_id = "local-vm"
    interface    = "sata5"

    user_account {
      username = "ops"
    }
  }
}

resource "proxmox_virtual_environment_container" "web_100_107" {
  vm_id         = 107
  node_name     = "px02"
  protection    = true
  started       = false
  start_on_boot = false
  unprivileged  = true

  initialization {
    hostname = "web-100"
  }

  disk {
    datastore_id = "local-lvm"
    size         = 8
  }

  mount_point {
    path      = "/mnt/mp0"
    volume    = "local-lvm:vm-107-disk-1"
    size      = "1G"
    read_only = true
    replicate = false
  }

  operating_system {
    template_file_id = ""
    type             = "debian"
  }

  cpu {
    limit = 2
  }

  memory {
    dedicated = 256
    swap      = 512
  }

  console {
    type = "shell"
  }

  features {
    nesting = true
    keyctl  = true
  }
}

# Not expressed, and left as it is: ha.state
resource "proxmox_virtual_environment_container" "web_100_108" {
  vm_id        = 108
  node_name    = "px01"
  started      = false
  unprivileged = true

  startup {
    order = 1
  }

  initialization {
    hostname = "web-100"
  }

  disk {
    datastore_id = "local-vm"
    size         = 2
    replicate    = false
  }

  mount_point {
    path   = "/mnt/mp0"
    volume = "/srv/host"
  }

  mount_point {
    path      = "/mnt/mp1"
    volume    = "local-lvm:vm-108-disk-0"
    size      = "1G"
    read_only = true
  }

  operating_system {
    template_file_id = ""
    type             = "debian"
  }

  cpu {
    cores = 2
  }

  memory {
    swap = 512
  }

  console {
    type = "shell"
  }

  features {
    nesting = true
  }
}

resource "proxmox_virtual_environment_vm" "a_109" {
  name            = "a"
  vm_id           = 109
  node_name       = "px02"
  description     = "# not a comment */ EOT }"
  boot_order      = ["scsi0", "ide2"]
  keyboard_layout = "de"
  on_boot         = false

  cpu {
    numa = true
    type = "kvm64"
  }

  memory {
    floating = 512
  }

  agent {
    enabled = true
  }

  disk {
    interface    = "sata0"
    datastore_id = "shared"
    size         = 2
  }

  disk {
    interface    = "scsi0"
    datastore_id = "local-vm"
    file_format  = "qcow2"
    size         = 10.5
    aio          = "threads"
  }

  serial_device {}

  initialization {
    type              = "nocloud"
    user_data_file_id = "shared:snippets/user.yaml"

    user_account {
      username = "ops"
    }
  }
}

resource "proxmox_virtual_environment_container" "web_1" {
  vm_id         = 110
  node_name     = "px01"
  pool_id       = "lab"
  template      = true
  started       = false
  start_on_boot = false
  unprivileged  = true

  initialization {
    hostname = "web-1"

    dns {
      servers = ["192.0.2.53"]
    }
  }

  disk {
    datastore_id  = "local-vm"
    size          = 2
    replicate     = false
    mount_options = ["noatime", "discard"]
  }

  operating_system {
    template_file_id = ""
    type             = "debian"
  }
}

# Not expressed, and left as it is: ha.state
# Left out: initialization[0].user_account[0].password (it is a secret)
resource "proxmox_virtual_environment_vm" "web_1_111" {
  name                = "web-1"
  vm_id               = 111
  node_name           = "px02"
  description         = "café, decomposed"
  hook_script_file_id = "shared:snippets/hook.sh"
  started             = false
  boot_order          = ["scsi0", "ide2"]
  scsi_hardware       = "lsi"
  on_boot             = false

  startup {
    order = 1
  }

  operating_system {
    type = "l26"
  }

  cpu {
    cores = 2
    type  = "kvm64"
  }

  memory {
    floating = 512
  }

  agent {
    enabled = true
  }

  disk {
    interface = "scsi0"
    size      = 32
    discard   = "on"
    serial    = "abc"
  }

  initialization {
    type = "nocloud"

    dns {
      servers = ["192.0.2.53"]
    }

    user_account {
      username = "ops"
      keys     = ["ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f ops@example.com"]
    }
  }
}

# Not expressed, and left as it is: cipassword, citype, parallel0, searchdomain, sshkeys
resource "proxmox_virtual_environment_vm" "vm_112" {
  vm_id         = 112
  node_name     = "px01"
  pool_id       = "lab"
  description   = "café Ærø 東京"
  started       = false
  boot_order    = ["scsi9"]
  hotplug       = "disk,usb"
  scsi_hardware = "virtio-scsi-single"

  operating_system {
    type = "l26"
  }

  cpu {
    cores = 4
    type  = "kvm64"
  }

  memory {
    floating = 512
  }

  disk {
    interface         = "scsi9"
    path_in_datastore = "/dev/disk/by-id/ata-fake"
  }

  usb {
    host = "spice"
  }

  usb {
    host = "046d:c52b"
    usb3 = true
  }

  serial_device {}
}

# Not expressed, and left as it is: virtio0.ro
resource "proxmox_virtual_environment_vm" "web_113" {
  name          = "web"
  vm_id         = 113
  node_name     = "px01"
  description   = "a=b,c;d"
  boot_order    = ["scsi0"]
  scsi_hardware = "lsi"
  on_boot       = false

  cpu {
    cores = 4
    flags = ["+pcid", "+aes"]
    limit = 2
    type  = "host"
  }

  memory {
    dedicated = 2048
    floating  = 2048
    shared    = 4
  }

  disk {
    interface    = "sata0"
    datastore_id = "shared"
    size         = 2
    aio          = "native"
    replicate    = false
    ssd          = true
  }

  disk {
    interface = "scsi0"
    size      = 32
    serial    = "abc"

    speed {
      iops_write = 100
    }
  }

  disk {
    interface = "virtio0"
    size      = 8
    discard   = "on"
  }

  serial_device {}
}

resource "proxmox_virtual_environment_container" "ct_3proxy" {
  vm_id         = 114
  node_name     = "px01"
  started       = false
  start_on_boot = false

  network_interface {
    name = "eth0"
  }

  initialization {
    hostname   = "3proxy"
    entrypoint = "/sbin/init"
  }

  disk {
    datastore_id = "local-lvm"
    size         = 1.5
    acl          = true
  }

  device_passthrough {
    path = "/dev/zero"
    uid  = 1000
  }

  device_passthrough {
    path = "/dev/random"
  }

  operating_system {
    template_file_id = ""
    type             = "debian"
  }

  memory {
    swap = 512
  }

  features {
    nesting = true
  }
}

# Not expressed, and left as it is: virtio0.ro
resource "proxmox_virtual_environment_vm" "web_115" {
  name          = "web"
  vm_id         = 115
  node_name     = "px02"
  protection    = true
  boot_order    = ["scsi0", "ide1", "net0"]
  scsi_hardware = "lsi"
  on_boot       = false

  startup {
    up_delay = 5
  }

  operating_system {
    type = "l26"
  }

  cpu {
    cores = 4
    type  = "kvm64"
  }

  memory {
    floating = 512
  }

  disk {
    interface    = "scsi0"
    datastore_id = "shared"
    size         = 2
    discard      = "on"
    iothread     = true

    speed {
      read = 10.5
    }
  }

  disk {
    interface = "virtio0"
    size      = 8
    aio       = "native"
    discard   = "on"
  }

  cdrom {
    interface = "ide1"
    file_id   = "none"
  }

  network_device {
    bridge = "vmbr1"
    queues = 2
  }

  network_device {
    rate_limit = 12.5
  }
}

resource "proxmox_virtual_environment_vm" "a_116" {
  name                = "a"
  vm_id               = 116
  node_name           = "px01"
  pool_id             = "lab"
  hook_script_file_id = "shared:snippets/hook.sh"
  started             = false
  boot_order          = ["scsi0", "net0"]
  scsi_hardware       = "virtio-scsi-single"
  on_boot             = false

  startup {
    up_delay = 5
  }

  operating_system {
    type = "l26"
  }

  cpu {
    limit = 0.5
    type  = "kvm64"
  }

  memory {
    dedicated = 2048
    floating  = 2048
  }

  agent {
    enabled = true
    trim    = true
  }

  disk {
    interface    = "sata0"
    datastore_id = "local-vm"
    file_format  = "qcow2"
    size         = 10
    aio          = "threads"
  }

  disk {
    interface = "scsi0"
    size      = 8
    iothread  = true

    speed {
      read = 10.5
    }
  }

  network_device {
    bridge      = "vmbr1"
    mac_address = "02:00:00:00:00:0A"
    queues      = 2
    vlan_id     = 20
  }

  network_device {
    disconnected = true
    rate_limit   = 12.5
  }

  network_device {
    enabled = false
  }

  network_device {
    bridge  = "vmbr1"
    model   = "e1000"
    queues  = 2
    trunks  = "10;20"
    vlan_id = 20
  }
}

# Not expressed, and left as it is: cpu.hidden
resource "proxmox_virtual_environment_vm" "web_100" {
  name        = "web-100"
  vm_id       = 117
  node_name   = "px01"
  pool_id     = "prod"
  description = "a=b,c;d"
  acpi        = false
  boot_order  = ["virtio0", "net0"]
  on_boot     = false

  cpu {
    sockets = 2
    type    = "host"
  }

  memory {
    floating = 512
  }

  disk {
    interface    = "virtio0"
    datastore_id = "local-vm"
    file_format  = "qcow2"
    size         = 10
  }

  network_device {}

  rng {
    source = "/dev/urandom"
  }
}

# Not expressed, and left as it is: parallel0, sata0.werror
# Left out: initialization[0].user_account[0].password (it is a secret)
resource "proxmox_virtual_environment_vm" "vm_118" {
  vm_id         = 118
  node_name     = "px02"
  pool_id       = "prod"
  description   = "café Ærø 東京"
  boot_order    = ["scsi1", "sata5", "net0"]
  scsi_hardware = "lsi"
  on_boot       = false

  operating_system {
    type = "l26"
  }

  cpu {
    type  = "kvm64"
    units = 50
  }

  memory {
    dedicated = 4096
    floating  = 4096
  }

  disk {
    interface = "sata0"
    size      = 0
  }

  disk {
    interface    = "scsi1"
    datastore_id = "local-vm"
    size         = 4
    backup       = false
  }

  disk {
    interface    = "virtio0"
    datastore_id = "local-vm"
    file_format  = "qcow2"
    size         = 10
    cache        = "writeback"
    replicate    = false
  }

  network_device {
    mtu = 1400
  }

  initialization {
    datastore_id = "local-vm"
    interface    = "sata5"
    type         = "nocloud"

    dns {
      servers = ["192.0.2.53"]
    }

    user_account {
      username = "ops"
      keys     = ["ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f ops@example.com"]
    }
  }
}

# Left out: initialization[0].user_account[0].password (it is a secret)
resource "proxmox_virtual_environment_vm" "web_119" {
  name                = "web"
  vm_id               = 119
  node_name           = "px02"
  pool_id             = "prod"
  hook_script_file_id = "shared:snippets/hook.sh"
  acpi                = false
  boot_order          = ["scsi0", "sata5", "net0"]
  scsi_hardware       = "lsi"
  on_boot             = false

  cpu {
    numa = true
    type = "kvm64"
  }

  memory {
    floating = 512
  }

  disk {
    interface    = "scsi0"
    datastore_id = "shared"
    size         = 2
    discard      = "on"
    replicate    = false

    speed {
      read       = 10.5
      iops_write = 100
    }
  }

  disk {
    interface = "virtio0"
    size      = 8
  }

  network_device {
    firewall = true
    model    = "e1000"
  }

  network_device {
    bridge      = "vmbr1"
    mac_address = "02:00:00:00:00:0A"
    rate_limit  = 12.5
  }

  network_device {
    trunks = "10;20"
  }

  usb {
    host    = ""
    mapping = ""
  }

  usb {
    host = "046d:c52b"
    usb3 = true
  }

  initialization {
    datastore_id = "local-vm"
    interface    = "sata5"
    type         = "nocloud"

    dns {
      servers = ["192.0.2.53"]
    }

    user_account {
      keys = ["ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f ops@example.com"]
    }

    ip_config {
      ipv4 {
        address = "dhcp"
      }

      ipv6 {
        address = "auto"
      }
    }

    ip_config {
      ipv4 {
        address = "dhcp"
      }

      ipv6 {
        address = "auto"
      }
    }

    ip_config {
      ipv4 {
        address = "dhcp"
      }
    }
  }
}
