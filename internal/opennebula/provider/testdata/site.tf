# The types that the incumbent's states lack, joined by values that are not known at the first plan.
# The test fills in {own}.
terraform {
  required_providers {
    opennebula = { source = "fixpoint.invalid/fixpoint/opennebula" }
  }
}

variable "round" { default = 1 }

provider "opennebula" {
  default_tags {
    tags = { round = var.round }
  }
}

resource "opennebula_cluster" "c" {
  name = "{own}site-${var.round}"
}

resource "opennebula_host" "h" {
  name       = "{own}site-host"
  type       = "custom"
  cluster_id = opennebula_cluster.c.id
  custom {
    information    = "dummy"
    virtualization = "kvm"
  }
  overcommit {
    cpu = 3200 * var.round
  }
}

resource "opennebula_datastore" "d" {
  name        = "{own}site-images"
  type        = "image"
  cluster_ids = [0, opennebula_cluster.c.id]
  custom {
    datastore = "dummy"
    transfer  = "dummy"
  }
}

resource "opennebula_group" "g" {
  name = "{own}site"
  sunstone {
    views = "cloud"
  }
  quotas {
    datastore_quotas {
      id     = opennebula_datastore.d.id
      images = var.round
    }
  }
}

resource "opennebula_user" "u" {
  name          = "{own}site-user"
  password      = "secret-${var.round}"
  primary_group = opennebula_group.g.id
}

resource "opennebula_group_admins" "a" {
  group_id  = opennebula_group.g.id
  users_ids = [opennebula_user.u.id]
}

resource "opennebula_user_quotas" "q" {
  user_id = opennebula_user.u.id
  network {
    id     = opennebula_virtual_network.n[var.round - 1].id
    leases = 5
  }
}

resource "opennebula_group_quotas" "q" {
  group_id = opennebula_group.g.id
  vm {
    vms = var.round
  }
}

resource "opennebula_acl" "a" {
  user     = "@${opennebula_group.g.id}"
  resource = "NET/#${opennebula_virtual_network.n[var.round - 1].id}"
  rights   = "USE+MANAGE"
}

resource "opennebula_virtual_data_center" "v" {
  name      = "{own}site"
  group_ids = [opennebula_group.g.id]
  zones {
    host_ids = [opennebula_host.h.id]
    vnet_ids = opennebula_virtual_network.n[*].id
  }
}

resource "opennebula_security_group" "s" {
  count = var.round
  name  = "{own}site-${count.index}"
  rule {
    protocol   = "TCP"
    rule_type  = "INBOUND"
    network_id = opennebula_virtual_network.n[var.round - 1].id
  }
}

resource "opennebula_virtual_network" "n" {
  count = var.round
  name  = "{own}site-${count.index}"
  ar {
    ip4  = "10.5${count.index}.0.1"
    size = 16 * var.round
  }
  dynamic "ar" {
    for_each = range(1, var.round)
    content {
      ar_type = "IP6"
      size    = 4
    }
  }
}

resource "opennebula_virtual_router_instance_template" "t" {
  name    = "{own}site-router"
  cpu     = 0.1
  memory  = 64
  context = { NETWORK = "YES" }
}

resource "opennebula_virtual_router" "r" {
  name                 = "{own}site"
  instance_template_id = opennebula_virtual_router_instance_template.t.id
}

resource "opennebula_virtual_router_instance" "i" {
  count             = 2
  virtual_router_id = opennebula_virtual_router.r.id
}

resource "opennebula_virtual_router_nic" "n" {
  count             = var.round
  virtual_router_id = opennebula_virtual_router.r.id
  network_id        = opennebula_virtual_network.n[count.index].id
  floating_ip       = true
  depends_on        = [opennebula_virtual_router_instance.i]
}

resource "opennebula_image" "i" {
  count        = var.round
  name         = "{own}site-${count.index}"
  datastore_id = opennebula_datastore.d.id
  size         = 8
}

data "opennebula_virtual_network" "newest" {
  id = opennebula_virtual_network.n[var.round - 1].id
}

resource "opennebula_virtual_machine" "vm" {
  cpu     = 0.1
  memory  = 64
  context = { NETWORK = "YES", IMAGE = opennebula_image.i[var.round - 1].id }
  tags    = { network = data.opennebula_virtual_network.newest.name }
  disk {
    image_id = opennebula_image.i[var.round - 1].id
  }
  nic {
    network_id      = opennebula_virtual_network.n[0].id
    security_groups = opennebula_security_group.s[*].id
  }
  nic {
    network_id = data.opennebula_virtual_network.newest.id
  }
  template_section {
    name     = "site"
    elements = { network = opennebula_virtual_network.n[var.round - 1].id }
  }
}

output "addresses" {
  value = [opennebula_virtual_machine.vm.ip, opennebula_virtual_machine.vm.nic[*].computed_ip, opennebula_virtual_machine.vm.tags_all]
}
