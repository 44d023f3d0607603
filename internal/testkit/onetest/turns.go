package onetest

import (
	"strings"
	"sync"

	"fixpoint/internal/opennebula/api"
)

// The tests of a process take turns where the daemon cannot bear two things at once.
var (
	// placing lets one VM at a time wait for the scheduler. A VM that gets into two plans is deployed by the first, and
	// keeps the error of the second.
	placing sync.Mutex
	// matching is held while the scheduler picks a network for a NIC, and shared while networks go. From 7.0 on the
	// daemon crashes if one goes just then.
	matching sync.RWMutex
)

func (c call) makesVM() bool { return c.method == "one.vm.allocate" || c.verb() == "instantiate" }

func (c call) mayQueueVM() bool {
	return c.makesVM() || c.method == "one.vm.action" && (c.args[0] == "resume" || c.args[0] == "release")
}

// makesAutomaticVM tells whether a call, or the template that it names, leaves a NIC's network to the scheduler.
func (s *Server) makesAutomaticVM(c call, body string) bool {
	if !c.makesVM() {
		return false
	}
	if at, named := map[string]int{"one.template.instantiate": 0, "one.vrouter.instantiate": 2}[c.method]; named {
		// Without the template, the call itself fails.
		template, _ := s.daemon.read("template.info", c.number(at))
		for _, part := range template.Child("TEMPLATE").Elements() {
			if part.Get("NETWORK_MODE") != "" {
				return true
			}
		}
	}
	return strings.Contains(body, "NETWORK_MODE")
}

// exchange sends a call as it was encoded.
func (s *Server) exchange(c call, body string) (answer, error) {
	_, wakesAutomatic := s.automatic.Load(c.number(1))
	switch {
	case c.method == "one.vn.delete":
		matching.RLock()
		defer matching.RUnlock()
	case s.makesAutomaticVM(c, body), !c.makesVM() && c.mayQueueVM() && wakesAutomatic:
		matching.Lock()
		defer matching.Unlock()
	default:
		return s.pass(c, body)
	}
	a, err := s.pass(c, body)
	if err != nil {
		return a, err
	}
	if c.makesVM() && a.ok {
		s.automatic.Store(api.Number(a.text), true)
	}
	begun := changes{}
	begun.note(c, a)
	_, err = begun.await(s.daemon)
	return a, err
}
