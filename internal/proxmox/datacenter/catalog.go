// Package datacenter has bpg's types for storages, jobs, mappings, and the settings of the cluster and its nodes.
package datacenter

import o "fixpoint/internal/proxmox/object"

func Register(catalog *o.Catalog) {
	for name, t := range map[string]*o.Type{
		"storage_directory": directory, "storage_nfs": nfs, "storage_cifs": cifs, "storage_pbs": pbs,
		"storage_lvm": lvm, "storage_lvmthin": lvmThin, "storage_zfspool": zfsPool,
		"replication": replication, "cluster_options": clusterOptions, "metrics_server": metricServer,
	} {
		catalog.Resource(t, o.Both(name))
	}
	for kind, t := range mappings {
		catalog.Resource(t, o.Both("hardware_mapping_"+kind))
		catalog.Source(t.Lookup("Reads a "+t.Noun+"."), o.Both("hardware_mapping_"+kind))
	}
	catalog.Resource(backupJob, o.Short("backup_job"))
	catalog.Resource(nodeConfig, o.Short("node_config"))
	catalog.Resource(dns, o.Long("dns"))
	catalog.Resource(hosts, o.Long("hosts"))
	catalog.Resource(clock, o.Long("time"))

	catalog.Source(backupJobsSource, o.Short("backup_jobs"))
	catalog.Source(replication.Lookup("Reads a replication job."), o.Both("replication"))
	catalog.Source(replicationsSource, o.Both("replications"))
	catalog.Source(mappingsSource, o.Both("hardware_mappings"))
	catalog.Source(metricServerSource(), o.Both("metrics_server"))
	catalog.Source(nodeConfig.Lookup("Reads a node's notes."), o.Short("node_config"))
	catalog.Source(dns.Lookup("Reads how a node resolves names."), o.Long("dns"))
	catalog.Source(hosts.Lookup("Reads a node's /etc/hosts.", "entries", "addresses", "hostnames", "digest"), o.Long("hosts"))
	catalog.Source(clock.Lookup("Reads a node's time and time zone."), o.Long("time"))
}
