// Package disks has what is made of the nodes' disks: ZFS and Ceph pools.
package disks

import "fixpoint/internal/proxmox/object"

func Register(*object.Catalog) {}
