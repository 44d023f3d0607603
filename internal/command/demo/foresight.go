package demo

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
)

func mistypedTemplate(s *stage, call behindOurBack) {
	container := func(archive string) string {
		return `
resource "proxmox_virtual_environment_container" "db" {
  node_name    = "px01"
  vm_id        = 500
  unprivileged = true
  operating_system { template_file_id = "shared:vztmpl/` + archive + `" }
  disk { datastore_id = "shared" }
}`
	}
	s.write(container("tiny.tar.gz"))
	s.apply()
	s.say("Another template replaces the container, and its name is mistyped.")
	s.write(container("tiny-debain.tar.gz"))
	s.run(2, "plan", "-detailed-exitcode")
	s.say("Somebody applies it all the same.")
	s.run(1, "apply", "-auto-approve")
	call(http.MethodGet, "/nodes/px01/lxc/500/config", nil)
	s.say("Container 500 is still there, with its data.")
}

var powerCall = regexp.MustCompile(`/(\d+)/status/(shutdown|start)$`)

func rollingRestart(s *stage, _ behindOurBack) {
	group := func(cores string) string {
		return `
resource "proxmox_virtual_environment_vm" "etcd" {
  count     = 3
  node_name = "px01"
  vm_id     = 600 + count.index
  cpu { cores = ` + cores + ` }
}`
	}
	s.write(group("1"))
	s.apply()
	s.write(group("2"))
	s.run(2, "plan", "-detailed-exitcode")
	s.proxmox.ResetRequests()
	s.apply()
	var calls [][]string
	for _, request := range s.proxmox.Requests() {
		if parts := powerCall.FindStringSubmatch(request.Path); parts != nil {
			calls = append(calls, parts)
		}
	}
	s.say("The server was asked for this, in this order:")
	for pair := range slices.Chunk(calls, 2) {
		s.step(func() error {
			if len(pair) != 2 || pair[0][1] != pair[1][1] {
				return errors.New("two VMs were down together")
			}
			_, err := fmt.Fprintln(s.out, indent(fmt.Sprintf("VM %s: %s, then %s", pair[0][1], pair[0][2], pair[1][2])))
			return err
		})
	}
}
