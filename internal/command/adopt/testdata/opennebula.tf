# Left out: template_section.elements["SECRET"] (it is a secret)
resource "opennebula_virtual_machine" "cafe_1" {
  name   = "Café 1"
  cpu    = 1
  memory = 128

  template_section {
    name = "BILLING"

    elements = {
      CENTRE = "7"
    }
  }

  template_section {
    name = "FEATURES"

    elements = {
      GUEST_AGENT = "YES"
    }
  }

  os {
    arch    = "x86_64"
    boot    = ""
    machine = "pc"
  }

  disk {
    size     = 64
    image_id = 1
  }

  disk {
    size            = 32
    volatile_format = "raw"
    volatile_type   = "swap"
  }

  nic {
    name       = "lan"
    ip         = "10.0.0.1"
    network_id = 0
  }

  nic_alias {
    ip         = "10.0.0.2"
    network_id = 0
    parent     = "lan"
  }
}
