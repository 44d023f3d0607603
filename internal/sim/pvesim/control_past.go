package pvesim

import (
	"maps"
	"time"
)

// OverwriteConfig puts values into a guest's config file, whatever the API allows. It gives a guest that recorded
// calls have made again what chance gave the first: addresses, UUIDs and the time of its creation.
func (s *Server) OverwriteConfig(id int, values map[string]string) {
	defer s.enter()()
	conf := s.guests[id].conf
	maps.Copy(conf.values, values)
	conf.seal()
}

// Backdate sets when a file was written.
func (s *Server) Backdate(node, volumeID string, written time.Time) {
	defer s.enter()()
	s.findVolume(node, volumeID).created = written
}
