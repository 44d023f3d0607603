node_name = "px01"
vm_id     = 5974
name      = "peers-5974"
started   = false
on_boot   = false
clone { vm_id = 900 }
disk {
  interface    = "scsi0"
  datastore_id = "shared"
  size         = 2
}
initialization {
  datastore_id = "shared"
  user_account { username = "demo" }
}
