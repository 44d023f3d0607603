resource "opennebula_virtual_machine" "db_1_0" {
  name        = "db 1"
  cpu         = 0.1
  memory      = 1024
  power_state = "stopped"

  graphics {
    type          = "VNC"
    listen        = "0.0.0.0"
    random_passwd = true
  }

  os {
    arch = "x86_64"
    boot = ""
  }

  disk {
    size     = 64
    discard  = "unmap"
    image_id = 0
  }

  disk {
    size     = 64
    image_id = 0
  }

  nic {
    name       = "lan0"
    ip         = "10.1.0.1"
    gateway    = "10.1.0.254"
    dns        = "10.1.0.53"
    network_id = 1
    model      = "virtio"
  }

  nic {
    name              = "lan1"
    ip                = "10.0.0.1"
    network_mode_auto = true
  }
}

resource "opennebula_virtual_machine" "vm_1" {
  name   = "東京"
  cpu    = 1
  memory = 256

  tags = {
    labels = "web"
  }

  disk {
    size     = 64
    cache    = "writeback"
    image_id = 0
  }

  disk {
    size     = 64
    cache    = "writeback"
    image_id = 1
  }
}

# Left out: context["PASSWORD"] (it is a secret)
resource "opennebula_virtual_machine" "web_2" {
  name        = "web"
  cpu         = 1
  memory      = 128
  template_id = 0

  tags = {
    logo = "linux.png"
  }

  context = {
    NETWORK      = "YES"
    SET_HOSTNAME = "web"
  }

  graphics {
    type   = "VNC"
    listen = "0.0.0.0"
  }

  os {
    arch = "x86_64"
    boot = "disk0"
  }

  disk {
    size     = 64
    cache    = "none"
    image_id = 1
  }

  nic {
    ip         = "10.1.0.2"
    gateway    = "10.1.0.254"
    dns        = "10.1.0.53"
    network_id = 1
  }
}

# Left out: graphics[0].passwd (it is a secret)
resource "opennebula_virtual_machine" "vm_3" {
  name   = "東京"
  cpu    = 1
  vcpu   = 2
  memory = 128

  tags = {
    owner_note = "a=b,c;d"
  }

  context = {
    NETWORK      = "YES"
    SET_HOSTNAME = "東京"
  }

  graphics {
    type   = "VNC"
    listen = "0.0.0.0"
  }

  nic {
    ip                = "10.0.0.2"
    model             = "virtio"
    network_mode_auto = true
  }

  nic {
    name              = "lan1"
    ip                = "10.0.0.3"
    security_groups   = [100]
    model             = "virtio"
    network_mode_auto = true
  }
}

# Left out: graphics[0].passwd (it is a secret)
resource "opennebula_virtual_machine" "web_3_4" {
  name        = "web_3"
  cpu         = 0.1
  memory      = 256
  description = "\"quoted\" \\backslash\\ \\n"
  power_state = "suspended"

  tags = {
    memory_max = "4096"
    owner_note = "a=b,c;d"
  }

  context = {
    NETWORK = "YES"
  }

  graphics {
    type   = "VNC"
    listen = "0.0.0.0"
    keymap = "de"
  }

  disk {
    size     = 64
    image_id = 0
  }

  disk {
    size            = 64
    volatile_format = "raw"
    cache           = "writeback"
    volatile_type   = "swap"
  }

  nic {
    ip         = "10.1.0.3"
    gateway    = "10.1.0.254"
    dns        = "10.1.0.53"
    network_id = 1
    model      = "virtio"
  }
}

resource "opennebula_virtual_machine" "one_5" {
  name        = "one-5"
  cpu         = 1
  memory      = 256
  description = "a=b,c;d"

  tags = {
    owner_note = "$${var.x} and %%{ if y }"
  }

  disk {
    size     = 64
    image_id = 1
  }

  disk {
    size            = 64
    volatile_format = "raw"
    volatile_type   = "swap"
  }

  nic {
    ip         = "10.0.0.4"
    network_id = 0
    model      = "virtio"
  }
}

resource "opennebula_virtual_machine" "db_1_6" {
  name        = "db 1"
  cpu         = 0.1
  memory      = 1024
  description = "# not a comment */ EOT }"
  power_state = "undeployed"

  context = {
    NETWORK      = "YES"
    SET_HOSTNAME = "db 1"
  }

  disk {
    size     = 256
    discard  = "unmap"
    image_id = 0
  }

  disk {
    size     = 64
    image_id = 0
  }

  nic {
    ip         = "10.0.0.5"
    network_id = 0
    model      = "virtio"
  }
}

resource "opennebula_virtual_machine" "db_1_7" {
  name        = "db 1"
  cpu         = 0.1
  vcpu        = 2
  memory      = 256
  description = "café, decomposed"
  power_state = "undeployed"

  tags = {
    owner_note = "# not a comment */ EOT }"
  }

  graphics {
    type   = "VNC"
    listen = "0.0.0.0"
  }

  disk {
    size     = 64
    image_id = 1
  }

  nic {
    name              = "lan0"
    ip                = "10.1.0.5"
    gateway           = "10.1.0.254"
    dns               = "10.1.0.53"
    network_mode_auto = true
  }

  nic {
    ip         = "10.1.0.4"
    gateway    = "10.1.0.254"
    dns        = "10.1.0.53"
    network_id = 1
  }
}

# Left out: graphics[0].passwd (it is a secret)
resource "opennebula_virtual_machine" "web_8" {
  name   = "web"
  lock   = "MANAGE"
  cpu    = 0.1
  memory = 256

  context = {
    NETWORK        = "YES"
    SSH_PUBLIC_KEY = "ssh-ed25519"
  }

  graphics {
    type   = "VNC"
    listen = "0.0.0.0"
  }

  os {
    arch       = "x86_64"
    boot       = ""
    kernel_cmd = "quiet"
  }

  nic {
    name              = "lan0"
    ip                = "10.0.0.6"
    model             = "virtio"
    network_mode_auto = true
  }
}

resource "opennebula_virtual_machine" "db_1_9" {
  name               = "db 1"
  cpu                = 0.1
  memory             = 128
  description        = "$$${escaped} $$$${thrice} %%%{ too } $ %"
  sched_requirements = "ID=\"0\" | ID=\"1\""

  tags = {
    labels = "db"
  }

  context = {
    NETWORK = "YES"
  }

  template_section {
    name = "BILLING"

    elements = {
      CENTRE = "café"
    }
  }

  disk {
    size     = 64
    image_id = 1
  }

  nic {
    ip              = "10.1.0.6"
    gateway         = "10.1.0.254"
    dns             = "10.1.0.53"
    network_id      = 1
    security_groups = [100]
  }

  nic {
    name              = "lan1"
    ip                = "10.0.0.7"
    network_mode_auto = true
  }
}

# Left out: tags["api_token"] (it is a secret)
resource "opennebula_virtual_machine" "vm_10" {
  name        = "東京"
  cpu         = 0.5
  vcpu        = 2
  memory      = 128
  description = "\"quoted\" \\backslash\\ \\n"

  nic {
    name              = "lan0"
    ip                = "10.1.0.8"
    gateway           = "10.1.0.254"
    dns               = "10.1.0.53"
    security_groups   = [100]
    model             = "virtio"
    network_mode_auto = true
  }

  nic {
    name            = "lan1"
    ip              = "10.0.0.8"
    network_id      = 0
    security_groups = [100]
    model           = "virtio"
  }

  nic_alias {
    ip         = "10.1.0.7"
    gateway    = "10.1.0.254"
    dns        = "10.1.0.53"
    network_id = 1
    parent     = "lan1"
  }
}

# Left out: context["CRYPTED_PASSWORD_BASE64"] (it is a secret)
# Left out: context["PASSWORD"] (it is a secret)
resource "opennebula_virtual_machine" "vm_11" {
  name        = "東京"
  cpu         = 0.5
  memory      = 1024
  description = "plain"

  tags = {
    owner_note = "# not a comment */ EOT }"
  }

  context = {
    NETWORK        = "YES"
    NOTE           = "%%{x}"
    SET_HOSTNAME   = "東京"
    SSH_PUBLIC_KEY = "ssh-ed25519"
  }

  disk {
    size     = 64
    image_id = 0
  }

  disk {
    size     = 64
    image_id = 0
  }

  nic {
    name       = "lan0"
    ip         = "10.1.0.9"
    gateway    = "10.1.0.254"
    dns        = "10.1.0.53"
    network_id = 1
  }

  nic {
    ip              = "10.1.0.10"
    gateway         = "10.1.0.254"
    dns             = "10.1.0.53"
    network_id      = 1
    security_groups = [100]
  }

  lifecycle {
    ignore_changes = [context["CRYPTED_PASSWORD_BASE64"]]
  }
}

resource "opennebula_virtual_machine" "vm_12" {
  name   = "東京"
  cpu    = 1
  vcpu   = 2
  memory = 128

  context = {
    NETWORK = "YES"
    TOKEN   = "NO"
  }

  disk {
    size     = 64
    cache    = "writeback"
    discard  = "unmap"
    image_id = 0
  }

  disk {
    size     = 256
    discard  = "unmap"
    image_id = 0
  }

  nic {
    ip         = "10.0.0.9"
    network_id = 0
  }

  nic {
    ip         = "10.1.0.11"
    gateway    = "10.1.0.254"
    dns        = "10.1.0.53"
    network_id = 1
  }
}

# Left out: graphics[0].passwd (it is a secret)
resource "opennebula_virtual_machine" "vm_13" {
  name   = "東京"
  cpu    = 1
  memory = 256

  tags = {
    owner_note = "\"quoted\" \\backslash\\ \\n"
  }

  context = {
    NETWORK      = "YES"
    NOTE         = "\"q\""
    SET_HOSTNAME = "東京"
  }

  graphics {
    type   = "VNC"
    listen = "0.0.0.0"
  }

  os {
    arch     = "x86_64"
    boot     = ""
    machine  = "pc"
    firmware = "BIOS"
  }

  nic {
    name       = "lan0"
    ip         = "10.0.0.10"
    network_id = 0
  }
}

resource "opennebula_virtual_machine" "db_1_14" {
  name   = "db 1"
  cpu    = 0.5
  memory = 128

  template_section {
    name = "BILLING"

    elements = {
      CENTRE = "café"
    }
  }

  graphics {
    type          = "VNC"
    listen        = "0.0.0.0"
    keymap        = "de"
    random_passwd = true
  }

  disk {
    size     = 256
    image_id = 0
  }

  disk {
    size     = 64
    image_id = 1
  }

  nic {
    name            = "lan0"
    ip              = "10.0.0.11"
    network_id      = 0
    security_groups = [100]
  }

  nic {
    name              = "lan1"
    ip                = "10.0.0.12"
    network_mode_auto = true
  }
}

# Left out: context["CRYPTED_PASSWORD_BASE64"] (it is a secret)
# Left out: context["PASSWORD"] (it is a secret)
# Left out: graphics[0].passwd (it is a secret)
resource "opennebula_virtual_machine" "web_15" {
  name   = "web"
  cpu    = 0.1
  memory = 256

  context = {
    NETWORK = "YES"
  }

  template_section {
    name = "FEATURES"

    elements = {
      ACPI        = "YES"
      GUEST_AGENT = "YES"
    }
  }

  cpumodel {
    model = "host-passthrough"
  }

  graphics {
    type   = "VNC"
    listen = "0.0.0.0"
  }

  disk {
    size     = 64
    image_id = 1
  }

  disk {
    size            = 128
    volatile_format = "qcow2"
    volatile_type   = "fs"
  }

  nic {
    ip              = "10.0.0.13"
    network_id      = 0
    security_groups = [100]
  }

  lifecycle {
    ignore_changes = [context["CRYPTED_PASSWORD_BASE64"]]
  }
}

# Left out: context["CRYPTED_PASSWORD_BASE64"] (it is a secret)
resource "opennebula_virtual_machine" "web_3_16" {
  name        = "web_3"
  cpu         = 0.5
  memory      = 256
  description = "a=b,c;d"

  tags = {
    memory_max = "4096"
    owner_note = "a=b,c;d"
  }

  context = {
    NETWORK      = "YES"
    SET_HOSTNAME = "web_3"
  }

  lifecycle {
    ignore_changes = [context["CRYPTED_PASSWORD_BASE64"]]
  }
}

# Left out: context["PASSWORD"] (it is a secret)
resource "opennebula_virtual_machine" "web_17" {
  name        = "web"
  cpu         = 1
  memory      = 128
  template_id = 0

  tags = {
    logo = "linux.png"
  }

  context = {
    NETWORK      = "YES"
    SET_HOSTNAME = "web"
  }

  graphics {
    type   = "VNC"
    listen = "0.0.0.0"
  }

  os {
    arch = "x86_64"
    boot = "disk0"
  }

  disk {
    size     = 64
    cache    = "none"
    image_id = 1
  }

  nic {
    ip         = "10.1.0.12"
    gateway    = "10.1.0.254"
    dns        = "10.1.0.53"
    network_id = 1
  }
}

resource "opennebula_virtual_machine" "web_18" {
  name        = "web"
  cpu         = 1
  memory      = 1024
  power_state = "hold"

  tags = {
    labels         = "web"
    submit_on_hold = "YES"
  }

  template_section {
    name = "FEATURES"

    elements = {
      ACPI        = "YES"
      GUEST_AGENT = "YES"
    }
  }

  graphics {
    type   = "VNC"
    listen = "0.0.0.0"
    keymap = "de"
  }

  os {
    arch = "x86_64"
    boot = ""
  }

  vmgroup {
    vmgroup_id = 0
    role       = "one"
  }
}

# Left out: graphics[0].passwd (it is a secret)
resource "opennebula_virtual_machine" "web_19" {
  name        = "web"
  cpu         = 0.1
  memory      = 1024
  description = "$$${escaped} $$$${thrice} %%%{ too } $ %"

  graphics {
    type   = "VNC"
    listen = ""
  }

  disk {
    size     = 64
    image_id = 1
  }

  nic {
    name       = "NIC0"
    ip         = "10.1.0.13"
    gateway    = "10.1.0.254"
    dns        = "10.1.0.53"
    network_id = 1
  }

  nic_alias {
    ip         = "10.1.0.14"
    gateway    = "10.1.0.254"
    dns        = "10.1.0.53"
    network_id = 1
    parent     = "NIC0"
  }
}
