// Command terraform-provider-opennebula is the OpenNebula provider. Terraform or OpenTofu starts it.
package main

import (
	"fixpoint/internal/opennebula/provider"
	"fixpoint/internal/release"
)

func main() { release.RunProvider(provider.Address, provider.New()) }
