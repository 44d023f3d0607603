package onesim

import (
	"fmt"
	"math/rand/v2"
)

// Choices are what a real daemon has decided where it was free to. A simulator that is given the same calls and the
// same choices must give the same answers.
type Choices struct {
	// NextIDs has the id of the next object, by the word for its pool in a method, such as "vm".
	NextIDs map[string]int
	// Hosts has the host that the scheduler prefers among those that fit, by the id of the VM.
	Hosts map[int]int
	// RangeMACs has the first MAC of a range that would get a random one, by the id of the range.
	RangeMACs map[int]string
}

// Follow has the simulator make these choices from now on.
func (s *Server) Follow(choices Choices) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.cloud
	counters := map[string]*int{
		"vm": &c.vms.next, "template": &c.templates.next, "image": &c.images.next, "vn": &c.networks.next,
		"secgroup": &c.securityGroups.next, "vmgroup": &c.vmGroups.next, "vrouter": &c.routers.next, "user": &c.users.next,
		"group": &c.groups.next, "cluster": &c.clusters.next, "host": &c.hosts.next, "datastore": &c.datastores.next,
		"vdc": &c.vdcs.next, "acl": &c.nextRule,
	}
	for pool, id := range choices.NextIDs {
		counter, known := counters[pool]
		if !known {
			return fmt.Errorf("there is no pool %q", pool)
		}
		*counter = id
	}
	c.choices = choices
	return nil
}

func randomMAC() uint64 { return macPrefix | uint64(rand.Uint32()>>1) }

func (c *cloud) macForRange(id int) uint64 {
	if mac, ok := parseMAC(c.choices.RangeMACs[id]); ok {
		return mac
	}
	return randomMAC()
}
