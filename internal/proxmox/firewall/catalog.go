// Package firewall has bpg's types for the firewalls of the cluster, its nodes and its guests.
package firewall

import (
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/plugin"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/object"
)

// Catalog returns the types by name. bpg has no data source for any of them.
func Catalog(session *cluster.Session) (map[string]*lifecycle.Resource, map[string]plugin.DataSource) {
	catalog := object.NewCatalog(session)
	catalog.Resource(clusterOptionsType(), object.Long("cluster_firewall"))
	catalog.Resource(nodeOptionsType(), object.Both("node_firewall"))
	catalog.Resource(guestOptionsType(session), object.Long("firewall_options"))
	catalog.Resource(aliasType(session), object.Long("firewall_alias"))
	catalog.Add(ipSetResource(session), object.Long("firewall_ipset"))
	catalog.Add(rulesResource(session), object.Long("firewall_rules"))
	catalog.Add(groupResource(session), object.Long("cluster_firewall_security_group"))
	return catalog.Resources, catalog.DataSources
}
