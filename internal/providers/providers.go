// Package providers lists the providers for the tools that work on all of them.
package providers

import (
	opennebula "fixpoint/internal/opennebula/provider"
	"fixpoint/internal/plugin"
	proxmox "fixpoint/internal/proxmox/provider"
)

// ByName makes each provider.
var ByName = map[string]func() *plugin.Provider{
	"opennebula": opennebula.New,
	"proxmox":    proxmox.New,
}
