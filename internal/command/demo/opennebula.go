package demo

import (
	_ "embed"

	"fixpoint/internal/sim/onesim"
)

// One VM as OpenNebula/opennebula 0.4.3 saved it, and as the real daemon reported it.
var (
	//go:embed upgrade/state.json
	oldState string
	//go:embed upgrade/vm.xml
	oldVM []byte
)

func upgradedState(s *stage) {
	server, err := onesim.Start(onesim.Options{})
	if s.err = err; err != nil {
		return
	}
	defer server.Close()
	login := server.Login()
	s.connect("registry.terraform.io/opennebula/opennebula",
		"OPENNEBULA_ENDPOINT="+login.Endpoint, "OPENNEBULA_USERNAME="+login.Username, "OPENNEBULA_PASSWORD="+login.Password)
	s.say("Release 0.4.3 of OpenNebula's provider made this VM and wrote its state, which has no template_tags.")
	s.step(func() error { return server.Seed(oldVM) })
	s.step(func() error { return s.project.Write("terraform.tfstate", oldState) })
	s.write(`
resource "opennebula_virtual_machine" "from_template" {
  name        = "v043x-from-template"
  template_id = 4
  memory      = 256
  tags        = { environment = "stage" }
}`)
	s.planQuiet()
}
