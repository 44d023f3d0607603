package pvesim

import (
	"fmt"
	"strings"
)

// Storage is a storage to put into the cluster without the API's checks. Content and Nodes are joined by commas.
type Storage struct {
	// Plugin is dir, lvm, lvmthin or zfspool.
	ID, Plugin     string
	Content, Nodes string
	Shared         bool
}

// SeedStorages replaces all storages, with their volumes. Every cluster has "local", so that stays unless it is given.
func (s *Server) SeedStorages(seeds []Storage) {
	defer s.enter()()
	s.storages = map[string]*storage{"local": s.storages["local"]}
	for _, seed := range seeds {
		settings := props{"content": strings.Join(splitList(seed.Content), " ")}
		for _, key := range strings.Fields(storagePlugins[seed.Plugin].required) {
			settings[key] = seed.ID
		}
		if seed.ID == "local" {
			settings["path"] = s.storages["local"].path
		} else if settings.has("path") {
			settings["path"] = "/mnt/pve/" + seed.ID
		}
		if seed.Nodes != "" {
			settings["nodes"] = seed.Nodes
		}
		if seed.Shared {
			settings["shared"] = "1"
		}
		s.storages[seed.ID] = newStorage(seed.ID, seed.Plugin, settings)
	}
}

// SeedBridges adds bridges with their MTUs, where zero is the default. It panics if there is no such node.
func (s *Server) SeedBridges(node string, mtus map[string]int) {
	defer s.enter()()
	s.checkNodeExists(node)
	n := s.findNode(node)
	all := parseInterfaces(n.applied)
	for name, mtu := range mtus {
		if all[name] == nil {
			all[name] = props{"type": "bridge", "autostart": "1", "families": "inet", "method": "manual", "method6": "manual"}
		}
		if mtu > 0 {
			all[name]["mtu"] = idText(mtu)
		}
	}
	n.applied = all.text()
}

// SeedFile is PutFile for a file of which only the size is known. A snippet can be a hookscript.
func (s *Server) SeedFile(node, volumeID string, size int64) error {
	defer s.enter()()
	if failure := try(func() {
		s.checkNodeExists(node)
		name := s.parseVolume(volumeID)
		name.store.putFile(node, name.name, &fileContent{size: size}, s.now()).mode = 0o755
	}); failure != nil {
		return fmt.Errorf("seeding %s: %s", volumeID, failure.text())
	}
	return nil
}

// SeedHAStatus lets the HA manager notice its resources now, as in a cluster that has had them for long.
func (s *Server) SeedHAStatus() {
	defer s.enter()()
	s.runHARound()
}

// Nodes lists the names of the nodes.
func (s *Server) Nodes() (names []string) {
	defer s.enter()()
	for _, n := range s.nodes {
		names = append(names, n.name)
	}
	return names
}
