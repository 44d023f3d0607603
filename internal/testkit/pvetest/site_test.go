package pvetest

import (
	"strings"
	"testing"
)

func TestSiteKeepsATestToItsOwnIDsAndNames(t *testing.T) {
	t.Setenv("FIXPOINT_PROXMOX_NODES", " alpha; beta ")
	t.Setenv("FIXPOINT_PROXMOX_LOCAL_STORAGE", "zfs")
	s, err := newSite(2)
	if err != nil || s.isRecorded {
		t.Fatalf("the site is %+v: %v", s, err)
	}
	for written, sent := range map[string]string{
		"/nodes/px02/qemu/200/config":    "/nodes/beta/qemu/982200/config",
		"local-vm:vm-200-disk-0,size=1G": "zfs:vm-982200-disk-0,size=1G",
		"local:snippets/hook-900.sh":     "fixpoint982:snippets/hook-982900.sh",
		`local = "192.0.2.100", at 100%`: `local = "192.0.2.100", at 100%`,
	} {
		if got := s.localize(written); got != sent {
			t.Errorf("%s is sent as %s, not %s", written, got, sent)
		} else if back := s.generalizer()(sent); back != written {
			t.Errorf("%s is read as %s, not %s", sent, back, written)
		}
	}
	for id, owned := range map[string]bool{"982200": true, "981200": false, "982": false, "9822000": false, "200": false} {
		if s.owns(id) != owned {
			t.Errorf("owning %s is not %v", id, owned)
		}
	}
	for path, anothers := range map[string]bool{
		"/nodes/beta/lxc/981200/config": true, "/nodes/beta/qemu/982200/config": false, "/nodes/beta/qemu": false,
		"/nodes/beta/tasks/UPID:beta:1:2:3:qmcreate:981200:root@pam:/status": true, "/nodes/beta/tasks/UPID:beta:1:2:3:qmclone:982900:root@pam:/status": false,
	} {
		if s.isAnothers(path) != anothers {
			t.Errorf("%s is another test's: %v", path, !anothers)
		}
	}

	t.Setenv("FIXPOINT_PROXMOX_NODES", "alpha")
	if _, err := newSite(0); err == nil || !strings.Contains(err.Error(), "FIXPOINT_PROXMOX_NODES must have 2 names") {
		t.Errorf("one node gives %v", err)
	}
}

func TestOnlyOwnNamesAreTidiedAway(t *testing.T) {
	s, err := newSite(0)
	check(t, err)
	for name, own := range map[string]bool{
		"fixpoint980": true, "fixpoint980-1": true, "fixpoint980@pve": true, "pool-980900": true, "shared:snippets/hook-980901.sh": true,
		"shared:9801/vm-9801-disk-0.raw": false, "nvme-980pro": false, "customer-9803": false, "pool-9809001": false, "pool-981900": false,
	} {
		if s.hasNamed(name) != own {
			t.Errorf("%s is the test's own: %t", name, !own)
		}
	}
}
