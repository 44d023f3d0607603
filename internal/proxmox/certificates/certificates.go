// Package certificates has the nodes' certificates and ACME.
package certificates

import "fixpoint/internal/proxmox/object"

func Register(*object.Catalog) {}
