resource "proxmox_haresource" "vm" {
  for_each = local.vms

  resource_id = "vm:${each.value.vm_id}"
  state       = "started"
}

resource "proxmox_harule" "nodes" {
  rule      = "${var.name}-nodes"
  type      = "node-affinity"
  resources = [for vm in proxmox_haresource.vm : vm.resource_id]
  nodes     = { for node in var.nodes : node => null }
  strict    = true
}
