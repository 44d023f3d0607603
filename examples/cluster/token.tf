# A token that can see, start and stop the VMs in the pool, and nothing else.
resource "proxmox_virtual_environment_role" "operator" {
  role_id    = "${var.name}-operator"
  privileges = ["VM.Audit", "VM.PowerMgmt"]
}

resource "proxmox_virtual_environment_user" "operator" {
  user_id = "${var.name}-operator@pve"
}

resource "proxmox_user_token" "operator" {
  user_id    = proxmox_virtual_environment_user.operator.user_id
  token_name = "automation"
}

# A token has the privileges that both it and its user are granted.
resource "proxmox_acl" "user" {
  path    = "/pool/${proxmox_virtual_environment_pool.this.id}"
  role_id = proxmox_virtual_environment_role.operator.role_id
  user_id = proxmox_virtual_environment_user.operator.user_id
}

resource "proxmox_acl" "token" {
  path     = proxmox_acl.user.path
  role_id  = proxmox_acl.user.role_id
  token_id = proxmox_user_token.operator.id
}

output "token" {
  description = "The operator's API token."
  value       = proxmox_user_token.operator.value
  sensitive   = true
}
