terraform {
  required_providers {
    proxmox = { source = "telmate/proxmox" }
  }
}

variable "web_server" { type = string }

resource "proxmox_pool" "a" {
  poolid  = "web"
  comment = "Web servers"
}

resource "proxmox_cloud_init_disk" "a" {
  name      = "seed"
  pve_node  = "px01"
  storage   = "shared"
  user_data = "#cloud-config\npassword: not-a-real-password\n"
}

resource "proxmox_storage_iso" "a" {
  pve_node = "px01"
  storage  = "shared"
  filename = "fetched.iso"
  url      = "${var.web_server}/fetched.iso"
}

resource "proxmox_vm_qemu" "a" {
  name        = "web"
  target_node = "px01"
  pool        = proxmox_pool.a.poolid
  memory      = 1024
  ciuser      = "ops"
  cipassword  = "not-a-real-password"
  ipconfig0   = "ip=dhcp"
  tags        = "web,a"
  disks {
    ide {
      ide2 {
        cdrom { iso = proxmox_cloud_init_disk.a.id }
      }
      ide3 {
        cloudinit { storage = "local-lvm" }
      }
    }
    scsi {
      scsi0 {
        disk {
          storage = "local-lvm"
          size    = "2G"
        }
      }
    }
  }
  network {
    id     = 0
    model  = "virtio"
    bridge = "vmbr0"
  }
}

resource "proxmox_lxc" "a" {
  vmid         = 200
  hostname     = "box"
  target_node  = "px01"
  ostemplate   = "shared:vztmpl/tiny-debian.tar.gz"
  password     = "not-a-real-password"
  unprivileged = true
  rootfs {
    storage = "local-lvm"
    size    = "1G"
  }
  network {
    name   = "eth0"
    bridge = "vmbr0"
    ip     = "dhcp"
  }
}

resource "proxmox_lxc_disk" "a" {
  container = proxmox_lxc.a.id
  slot      = 3
  mp        = "/data"
  storage   = "local-lvm"
  size      = "1G"
}

resource "proxmox_lxc_guest" "a" {
  guest_id    = 201
  name        = "other"
  target_node = "px02"
  template {
    storage = "shared"
    file    = "tiny-debian.tar.gz"
  }
  root_mount {
    storage = "local-lvm"
    size    = "1G"
  }
}
