// Command terraform-provider-opennebula is the OpenNebula provider. Terraform or OpenTofu starts it.
package main

import (
	"log"

	"fixpoint/internal/opennebula/provider"
	"fixpoint/internal/plugin"
)

func main() {
	if err := plugin.Serve(provider.Address, provider.New()); err != nil {
		log.Fatal(err)
	}
}
