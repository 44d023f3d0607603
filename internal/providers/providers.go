// Package providers lists the providers for the tools that work on all of them.
package providers

import (
	"fixpoint/internal/plugin"
	proxmox "fixpoint/internal/proxmox/provider"
)

// ByName makes each provider.
var ByName = map[string]func() *plugin.Provider{
	"proxmox": proxmox.New,
}
