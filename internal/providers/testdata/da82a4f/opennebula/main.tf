terraform {
  required_providers {
    opennebula = { source = "OpenNebula/opennebula" }
  }
}

resource "opennebula_group" "a" { name = "team" }

resource "opennebula_user" "a" {
  name          = "ada"
  password      = "not-a-real-password"
  primary_group = opennebula_group.a.id
}

resource "opennebula_user" "without_a_group" {
  name     = "bob"
  password = "not-a-real-password"
}

resource "opennebula_group_admins" "a" {
  group_id  = opennebula_group.a.id
  users_ids = [opennebula_user.a.id]
}

resource "opennebula_user_quotas" "a" {
  user_id = opennebula_user.a.id
  vm { vms = 3 }
}

resource "opennebula_group_quotas" "a" {
  group_id = opennebula_group.a.id
  vm { vms = 5 }
}

resource "opennebula_acl" "a" {
  user     = "@${opennebula_group.a.id}"
  resource = "IMAGE/*"
  rights   = "USE"
}

resource "opennebula_cluster" "a" { name = "spare" }

resource "opennebula_host" "a" {
  name       = "spare.invalid"
  type       = "kvm"
  cluster_id = opennebula_cluster.a.id
}

resource "opennebula_datastore" "a" {
  name = "spare"
  type = "image"
  custom {
    datastore = "dummy"
    transfer  = "dummy"
  }
}

resource "opennebula_virtual_data_center" "a" {
  name      = "site"
  group_ids = [opennebula_group.a.id]
}

resource "opennebula_image" "a" {
  name         = "disk"
  datastore_id = 1
  type         = "DATABLOCK"
  size         = 64
}

resource "opennebula_security_group" "a" {
  name = "web"
  rule {
    protocol  = "TCP"
    rule_type = "INBOUND"
    range     = "443"
  }
}

resource "opennebula_virtual_network" "a" {
  name = "lan"
  ar {
    ip4  = "10.9.0.1"
    size = 16
  }
}

resource "opennebula_virtual_network" "tagged" {
  name            = "tagged"
  type            = "802.1Q"
  physical_device = "eth0"
  vlan_id         = "210"
}

resource "opennebula_virtual_network" "automatic" {
  name              = "automatic"
  type              = "802.1Q"
  physical_device   = "eth0"
  automatic_vlan_id = true
}

resource "opennebula_virtual_network_address_range" "a" {
  virtual_network_id = opennebula_virtual_network.tagged.id
  ip4                = "10.8.0.1"
  size               = 8
}

resource "opennebula_virtual_machine_group" "a" {
  name = "spread"
  role { name = "web" }
}

resource "opennebula_template" "a" {
  name    = "base"
  cpu     = 0.1
  memory  = 128
  context = { NETWORK = "YES" }
  disk { image_id = opennebula_image.a.id }
  nic { network_id = opennebula_virtual_network.a.id }
}

resource "opennebula_virtual_machine" "instance" {
  name        = "instance"
  template_id = opennebula_template.a.id
}

resource "opennebula_virtual_machine" "web" {
  name    = "web"
  cpu     = 0.1
  memory  = 128
  tags    = { role = "web" }
  context = { PASSWORD = "not-a-real-password" }
  graphics {
    type   = "VNC"
    listen = "0.0.0.0"
    passwd = "notreal"
  }
  disk {
    image_id = opennebula_image.a.id
    size     = 128
  }
  nic {
    network_id      = opennebula_virtual_network.a.id
    security_groups = [opennebula_security_group.a.id]
  }
}

resource "opennebula_virtual_router_instance_template" "a" {
  name   = "router"
  cpu    = 0.1
  memory = 128
}

resource "opennebula_virtual_router" "a" {
  name                 = "router"
  instance_template_id = opennebula_virtual_router_instance_template.a.id
}

resource "opennebula_virtual_router_instance" "a" {
  name              = "router-0"
  virtual_router_id = opennebula_virtual_router.a.id
}

resource "opennebula_virtual_router_nic" "a" {
  virtual_router_id = opennebula_virtual_router_instance.a.virtual_router_id
  network_id        = opennebula_virtual_network.a.id
}
