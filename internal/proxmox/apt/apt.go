// Package apt has the nodes' package repositories.
package apt

import "fixpoint/internal/proxmox/object"

func Register(*object.Catalog) {}
