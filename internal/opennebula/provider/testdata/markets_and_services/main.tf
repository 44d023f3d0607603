terraform {
  required_providers {
    opennebula = { source = "registry.terraform.io/opennebula/opennebula" }
  }
}

resource "opennebula_marketplace" "shop" {
  name = "shop"
  tags = { tier = "a" }
  http {
    endpoint_url = "http://market.invalid/"
    path         = "/var/tmp/market"
  }
}

resource "opennebula_marketplace" "bucket" {
  name       = "bucket"
  depends_on = [opennebula_marketplace.shop]
  s3 {
    type              = "ceph"
    access_key_id     = "key"
    secret_access_key = "not-a-secret"
    bucket            = "b"
    region            = "r"
    endpoint_url      = "http://s3.invalid/"
  }
}

resource "opennebula_marketplace" "containers" {
  name       = "containers"
  depends_on = [opennebula_marketplace.bucket]
  lxc {
    endpoint_url = "http://market.invalid/"
  }
}

resource "opennebula_marketplace_appliance" "app" {
  name          = "app"
  market_id     = opennebula_marketplace.shop.id
  type          = "VMTEMPLATE"
  apptemplate64 = "QT0x"
}

resource "opennebula_template" "node" {
  name   = "node"
  cpu    = 0.1
  memory = 64
}

resource "opennebula_service_template" "site" {
  name = "site"
  template = jsonencode({ TEMPLATE = { BODY = {
    name        = "site"
    user_inputs = { KEY = "M|text|A key" }
    roles       = [{ name = "web", type = "vm", template_id = opennebula_template.node.id, cardinality = 2 }]
  } } })
}

resource "opennebula_service" "site" {
  name           = "live"
  template_id    = opennebula_service_template.site.id
  extra_template = jsonencode({ user_inputs_values = { KEY = "value" } })
}
