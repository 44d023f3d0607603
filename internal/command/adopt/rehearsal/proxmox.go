// Package rehearsal starts a simulator as the copy of a cluster that adopt described.
package rehearsal

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"fixpoint/internal/command/adopt/description"
	"fixpoint/internal/sim/pvesim"
)

// pluginFor returns the simulated type of storage that names its volumes as a real type does.
func pluginFor(storageType string) string {
	switch storageType {
	case "lvm", "lvmthin", "zfspool":
		return storageType
	case "rbd", "zfs":
		return "zfspool"
	}
	return "dir"
}

// Proxmox starts a simulator with the nodes and release of the description, and the rest of the options. What the
// simulator cannot hold is left out and returned.
func Proxmox(cluster description.Cluster, options pvesim.Options) (server *pvesim.Server, leftOut []error, err error) {
	c := cluster.Proxmox
	switch {
	case c == nil:
		return nil, nil, errors.New("it describes an OpenNebula cloud: load it with fixpoint sim opennebula")
	case len(c.Nodes) == 0:
		return nil, nil, errors.New("it describes no node")
	}
	options.Version, options.Nodes = min(max(c.Release, 8), 9), nil
	for _, node := range c.Nodes {
		options.Nodes = append(options.Nodes, node.Name)
	}
	if server, err = pvesim.Start(options); err != nil {
		return nil, nil, err
	}
	note := func(err error) { leftOut = append(leftOut, err) }
	call := func(method, path string, params url.Values) {
		_, err := server.Call(method, path, params)
		note(err)
	}

	var storages []pvesim.Storage
	for _, s := range c.Storages {
		storages = append(storages, pvesim.Storage{ID: s.ID, Plugin: pluginFor(s.Type), Content: s.Content, Nodes: s.Nodes, Shared: s.Shared})
	}
	server.SeedStorages(storages)
	for _, node := range c.Nodes {
		server.SeedBridges(node.Name, node.Bridges)
		for id, size := range node.Files {
			note(server.SeedFile(node.Name, id, size))
		}
	}
	for _, pool := range slices.Sorted(slices.Values(c.Pools)) {
		call(http.MethodPost, "/pools", url.Values{"poolid": {pool}})
	}
	if c.TagStyle != "" {
		call(http.MethodPut, "/cluster/options", url.Values{"tag-style": {c.TagStyle}})
	}
	for _, g := range c.Guests {
		err := server.SeedGuest(pvesim.Guest{Kind: g.Kind, Node: g.Node, ID: g.ID, Config: g.Config, Running: g.Running, Pool: g.Pool})
		if err == nil && g.HAState != "" {
			if _, err = server.Call(http.MethodPost, "/cluster/ha/resources", url.Values{"sid": {strconv.Itoa(g.ID)}, "state": {g.HAState}}); err != nil {
				err = fmt.Errorf("HA of guest %d: %w", g.ID, err)
			}
		}
		note(err)
	}
	server.SeedHAStatus()
	return server, withoutNil(leftOut), nil
}

func withoutNil(errs []error) []error {
	return slices.DeleteFunc(errs, func(err error) bool { return err == nil })
}
