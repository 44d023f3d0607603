package pvetest

import (
	"fixpoint/internal/diag"
	"fixpoint/internal/testkit/plantest"
)

// excuse says why an apply cannot succeed with this login, or on this real server.
func (c *Cluster) excuse(errors diag.List) string {
	switch {
	case c.usesToken && (plantest.Says(errors, "root@pam", "no API token") || plantest.Says(errors, "no API token may")):
		return "Proxmox VE allows it to no token"
	case c.real == nil:
	case plantest.Says(errors, "There is no storage local-lvm."), plantest.Says(errors, "Storage local does not have the content type rootdir"):
		return "the server lacks the storage that is the default for this volume"
	case plantest.Says(errors, "volume /dev/disk/by-id/fixpoint-", "does not exist"):
		return "the first node has no spare disks that /dev/disk/by-id/fixpoint-a and fixpoint-b link to"
	case plantest.Says(errors, "gateway already exists on interface '"+c.real.site.names["vmbr0"]+"'"):
		return "the node has its default gateway already"
	case plantest.Says(errors, "has no linked clones of containers"):
		return "the server's local storage has no linked clones of containers"
	}
	return ""
}
