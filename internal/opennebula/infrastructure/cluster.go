// Package infrastructure declares clusters, hosts and virtual data centres.
package infrastructure

import (
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/object"
)

// The facts that list a cluster's members are named as the server's collections are.
const (
	hosts      model.Fact = "HOSTS"
	datastores model.Fact = "DATASTORES"
	vnets      model.Fact = "VNETS"
)

func Cluster() object.Type {
	ids := cty.Set(cty.Number)
	return object.Type{
		Pool: object.Clusters, Doc: "A cluster. Hosts, datastores and networks name the clusters that they belong to.",
		Body: dialect.Members{
			object.Identity(object.Name), object.Tags(), object.Sections(),
			dialect.Fact("hosts", ids, hosts).Doc("The ids of its hosts."),
			dialect.Fact("datastores", ids, datastores).Deprecated().Doc("The ids of its datastores."),
			dialect.Fact("virtual_networks", ids, vnets).Deprecated().Doc("The ids of its networks."),
		},
		Observe: func(r *object.Reading) error {
			for _, members := range []model.Fact{hosts, datastores, vnets} {
				r.Out.Facts.Set(members, strings.Join(r.Body.IDs(string(members)), ","))
			}
			return nil
		},
		Adoption: lifecycle.Adoption{Subject: object.Infrastructure}, Census: object.NotBuiltIn,
		Allocate: func(j *object.Job) error { return j.Allocate(j.Intent.Get("name")) },
	}
}
