// Package infrastructure declares clusters, hosts and virtual data centres.
package infrastructure

import (
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/opennebula/object"
)

// Cluster is opennebula_cluster.
func Cluster() object.Type {
	f := object.NewFields()
	return object.Type{
		Pool: object.Clusters, Doc: "A cluster. Hosts, datastores and networks name the clusters that they belong to.", Fields: f,
		Body: converge.Members{
			f.Identity(), f.Tags(), f.Sections(),
			object.NumberSet("hosts", "@HOSTS").Output().Doc("The ids of its hosts."),
			object.NumberSet("datastores", "@DATASTORES").Output().Deprecated().Doc("The ids of its datastores."),
			object.NumberSet("virtual_networks", "@VNETS").Output().Deprecated().Doc("The ids of its networks."),
		},
		Observe: func(r *object.Reading) error {
			for _, members := range []string{"HOSTS", "DATASTORES", "VNETS"} {
				r.Out.Set("@"+members, strings.Join(r.Body.IDs(members), ","))
			}
			return nil
		},
		Allocate: func(j *object.Job) error { return j.Allocate(j.Intent["name"]) },
	}
}
