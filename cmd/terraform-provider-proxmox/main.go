// Command terraform-provider-proxmox is the Proxmox VE provider. Terraform or OpenTofu starts it.
package main

import (
	"fixpoint/internal/proxmox/provider"
	"fixpoint/internal/release"
)

func main() { release.RunProvider(provider.Address, provider.New()) }
