package onesim

import (
	"fmt"
	"slices"
)

// SeedHosts replaces the hosts with monitored ones of these ids and names. Call it before there is any VM.
func (s *Server) SeedHosts(names map[int]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.cloud
	for _, id := range slices.Clone(c.hosts.ids) {
		c.hosts.drop(c, id)
	}
	for id, name := range names {
		h := newHost(id, name, "dummy", "kvm", idSet{0: true})
		h.probe()
		c.hosts.put(h)
	}
}

// SeedDatastore adds an empty datastore to the default cluster, or replaces the one with that id. role is a TYPE such
// as IMAGE_DS. A transfer driver that is not a stock one becomes the dummy.
func (s *Server) SeedDatastore(id int, name, role, transfer string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, stock := transferDrivers[transfer]; !stock {
		transfer = "dummy"
	}
	o := systemObject(datastoreKind, id, name)
	o.clusters[0] = true
	o.attrs.set("TYPE", role)
	o.attrs.set("TM_MAD", transfer)
	if role != datastoreTypes[systemDatastore] {
		o.attrs.set("DS_MAD", "dummy")
	}
	d, err := newDatastore(o)
	if err != nil {
		return fmt.Errorf("seed DATASTORE %d: %w", id, err)
	}
	s.cloud.datastores.put(d)
	return nil
}

// Hosts lists the names of the hosts.
func (s *Server) Hosts() (names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, h := range s.cloud.hosts.all() {
		names = append(names, h.name)
	}
	return names
}
