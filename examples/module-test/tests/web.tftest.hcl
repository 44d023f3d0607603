# It is empty, so that the connection comes from fixpoint sim.
provider "proxmox" {}

variables {
  nodes = ["px01", "px02"]
}

run "template" {
  module {
    source = "./tests/template"
  }
}

run "each_node_gets_a_server" {
  variables {
    template_id = run.template.id
  }

  assert {
    condition     = length(toset(values(output.addresses))) == 2
    error_message = "Each server needs an address of its own."
  }
}

run "memory_can_grow" {
  variables {
    template_id = run.template.id
    memory      = 2048
  }

  assert {
    condition     = proxmox_virtual_environment_vm.web["px02"].memory[0].dedicated == 2048
    error_message = "The server did not get the memory."
  }
}
