package rehearsal

import (
	"errors"

	"fixpoint/internal/command/adopt/description"
	"fixpoint/internal/sim/onesim"
)

// OpenNebula starts a simulator with the hosts, datastores and objects of the description. What the simulator cannot
// hold is left out and returned.
func OpenNebula(cluster description.Cluster, options onesim.Options) (server *onesim.Server, leftOut []error, err error) {
	c := cluster.OpenNebula
	if c == nil {
		return nil, nil, errors.New("it describes a Proxmox VE cluster: load it with fixpoint sim proxmox")
	}
	if server, err = onesim.Start(options); err != nil {
		return nil, nil, err
	}
	hosts := map[int]string{}
	for _, host := range c.Hosts {
		hosts[host.ID] = host.Name
	}
	if len(hosts) > 0 {
		server.SeedHosts(hosts)
	}
	for _, d := range c.Datastores {
		leftOut = append(leftOut, server.SeedDatastore(d.ID, d.Name, d.Type, d.Transfer))
	}
	for _, object := range c.Objects {
		leftOut = append(leftOut, server.Seed([]byte(object)))
	}
	return server, withoutNil(leftOut), nil
}
