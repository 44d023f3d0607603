// Command terraform-provider-proxmox is the Proxmox VE provider. Terraform or OpenTofu starts it.
package main

import (
	"log"

	"fixpoint/internal/plugin"
	"fixpoint/internal/proxmox/provider"
)

func main() {
	if err := plugin.Serve(provider.Address, provider.New()); err != nil {
		log.Fatal(err)
	}
}
