package demo

import (
	"net/http"
	"net/url"

	"fixpoint/internal/sim/pvesim"
)

// behindOurBack makes an API call as somebody in the web interface would.
type behindOurBack func(method, path string, params url.Values)

func onProxmox(provider string, play func(*stage, behindOurBack)) func(*stage) {
	return func(s *stage) {
		server, err := pvesim.Start(pvesim.Options{})
		if s.err = err; err != nil {
			return
		}
		defer server.Close()
		login := server.Login()
		s.proxmox = server
		s.connect(provider, "PROXMOX_VE_ENDPOINT="+login.Endpoint, "PROXMOX_VE_API_TOKEN="+login.APIToken, "PROXMOX_VE_FINGERPRINT="+login.Fingerprint)
		play(s, func(method, path string, params url.Values) {
			s.step(func() error { _, err := server.Call(method, path, params); return err })
		})
	}
}

func migratedContainer(s *stage, call behindOurBack) {
	s.write(`
resource "proxmox_virtual_environment_container" "app" {
  node_name    = "px01"
  vm_id        = 200
  started      = false
  unprivileged = true
  operating_system { template_file_id = "shared:vztmpl/tiny-debian.tar.gz" }
  disk { datastore_id = "shared" }
  lifecycle { ignore_changes = [node_name] }
}`)
	s.apply()
	s.say("Somebody migrates it to px02.")
	call(http.MethodPost, "/nodes/px01/lxc/200/migrate", url.Values{"target": {"px02"}})
	s.planQuiet()
}

func template(s *stage, _ behindOurBack) {
	s.write(`
resource "proxmox_virtual_environment_vm" "base" {
  node_name = "px01"
  template  = true
  agent { enabled = true }
  disk { interface = "scsi0" }
  network_device {}
}`)
	s.apply()
	s.planQuiet()
}

func importedDisplay(s *stage, call behindOurBack) {
	s.say("VM 300 was made by hand, with the standard display.")
	call(http.MethodPost, "/nodes/px01/qemu", url.Values{"vmid": {"300"}, "name": {"old"}, "onboot": {"1"}})
	s.write(`
resource "proxmox_virtual_environment_vm" "old" {
  node_name = "px01"
  name      = "old"
  started   = false
  vga {
    type   = "std"
    memory = 16
  }
}`)
	s.run(0, "import", "proxmox_virtual_environment_vm.old", "px01/300")
	s.planQuiet()
}

func respelledTags(s *stage, _ behindOurBack) {
	s.write(`
resource "proxmox_vm_qemu" "db" {
  target_node = "px01"
  name        = "db"
  tags        = "web,Prod;db"
}`)
	s.apply()
	s.say("The server has sorted them, put them in lower case and joined them anew.")
	s.planQuiet()
}

func outsideChange(s *stage, call behindOurBack) {
	s.write(`
resource "proxmox_virtual_environment_vm" "web" {
  node_name = "px01"
  vm_id     = 400
  name      = "web"
  memory { dedicated = 2048 }
}`)
	s.apply()
	s.say("Somebody halves its memory and restarts it.")
	call(http.MethodPut, "/nodes/px01/qemu/400/config", url.Values{"memory": {"1024"}})
	call(http.MethodPost, "/nodes/px01/qemu/400/status/stop", nil)
	call(http.MethodPost, "/nodes/px01/qemu/400/status/start", nil)
	s.run(2, "plan", "-detailed-exitcode")
	s.apply()
	s.planQuiet()
}
