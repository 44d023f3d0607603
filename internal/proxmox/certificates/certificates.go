// Package certificates has the nodes' certificates and ACME.
package certificates

import "fixpoint/internal/proxmox/object"

func Register(catalog *object.Catalog) {
	catalog.Resource(account, object.Both("acme_account"))
	catalog.Source(accountSource, object.Both("acme_account"))
	catalog.Source(accountsSource, object.Both("acme_accounts"))
	catalog.Resource(dnsPlugin, object.Both("acme_dns_plugin"))
	catalog.Source(pluginSource, object.Both("acme_plugin"))
	catalog.Source(pluginsSource, object.Both("acme_plugins"))
	catalog.Add(orderer{nodeDriver{catalog.Session}}.resource(), object.Both("acme_certificate"))
	catalog.Add(uploader{nodeDriver{catalog.Session}}.resource(), object.Long("certificate"))
}
