// Package firewall has bpg's types for the firewalls of the cluster, its nodes and its guests.
package firewall

import "fixpoint/internal/proxmox/object"

// Register adds the types to a catalog. bpg has no data source for any of them.
func Register(catalog *object.Catalog) {
	catalog.Resource(clusterOptions, object.Long("cluster_firewall"))
	catalog.Resource(nodeOptions, object.Both("node_firewall"))
	catalog.Resource(guestOptions, object.Long("firewall_options"))
	catalog.Resource(alias, object.Long("firewall_alias"))
	catalog.Resource(ipSet, object.Long("firewall_ipset"))
	catalog.Add(rulesResource(catalog.Session), object.Long("firewall_rules"))
	catalog.Resource(securityGroup, object.Long("cluster_firewall_security_group"))
}
