package guest_test

import (
	"fmt"
	"net/http"
	"testing"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/proxmox/telmate"
)

func TestVolumesReachAnyStorageOnAnotherNode(t *testing.T) {
	vm := func(more ...string) func(string) string {
		return func(storage string) string { return stoppedVM + disk("scsi0", storage, more...) }
	}
	live := func(storage string) string { return runningVM + disk("scsi0", storage) }
	withCloudInit := func(storage string) string {
		return live(storage) + block("initialization", fmt.Sprintf("datastore_id = %q", storage))
	}
	inTelmate := func(storage string) string { return telmateVM + "vm_state = \"stopped\"\n" + telmateDisk(storage) }
	for name, test := range map[string]struct {
		typeName string
		config   func(storage string) string
		from, to string
		// onlyHere keeps the old storage from the new node.
		onlyHere bool
		moves    int
	}{
		"raw travels as it is":     {bpg.VMType, vm(), "local-vm", "local-lvm", true, 0},
		"QEMU copies a disk":       {bpg.VMType, live, "tank", "local-lvm", true, 0},
		"but no cloud-init drive":  {bpg.VMType, withCloudInit, "tank", "local-lvm", false, 1},
		"from ZFS":                 {bpg.VMType, vm(), "tank", "local-lvm", false, 1},
		"to ZFS":                   {telmate.VMType, inTelmate, "local-lvm", "tank", false, 1},
		"before the migration":     {bpg.VMType, vm(), "tank", "local-lvm", true, 1},
		"a container to ZFS":       {bpg.ContainerType, container, "local-lvm", "tank", false, 1},
		"a container's move first": {bpg.ContainerType, container, "tank", "local-vm", true, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := withStorages(t)
			if test.onlyHere {
				c.Do("PUT /storage/"+test.from, "nodes", "px01")
			}
			guest := c.New(t, test.typeName)
			guest.Apply(test.config(test.from))
			guest.Apply(onSecondNode(test.config(test.to)))
			wantEqual(t, "moves", len(requestsFor(c, http.MethodPost, "/move_disk"))+len(requestsFor(c, http.MethodPost, "/move_volume")), test.moves)
			for _, id := range c.Volumes() {
				wantWithin(t, id, test.to+":")
			}
		})
	}
}

func TestCloneOfAnImageReachesBlockStorageOnAnotherNode(t *testing.T) {
	c := withStorages(t)
	c.Do("POST /nodes/px01/qemu", "vmid", "900", "scsi0", "local-vm:1,format=qcow2", "ide2", "local-vm:cloudinit")
	c.New(t, bpg.VMType).Apply(onSecondNode(runningVM) + block("clone", "vm_id = 900", `datastore_id = "local-lvm"`))
	config := c.Object("/nodes/px02/qemu/200/config")
	wantWithin(t, config["scsi0"], "local-lvm:")
	wantWithin(t, config["ide2"], "local-lvm:")
}

func TestGuestWithoutARouteIsNotStopped(t *testing.T) {
	c := withStorages(t)
	c.Do("PUT /storage/tank", "nodes", "px01")
	c.Do("PUT /storage/local-lvm", "nodes", "px02")
	ct := c.New(t, bpg.ContainerType)
	ct.Apply(container("tank"))
	c.ResetRequests()
	wantSaid(t, ct.TryApply(onSecondNode(container("local-lvm")), nil), "cannot be migrated to local-lvm", "both nodes have")
	wantEqual(t, "writes", len(c.Writes()), 0)
}

func TestVolumeThatLeavesTravelsWithTheOthers(t *testing.T) {
	c := withStorages(t)
	c.Do("PUT /storage/local-vm", "nodes", "px01")
	ct := c.New(t, bpg.ContainerType)
	ct.Apply(container("local-vm") + block("mount_point", `path = "/data"`, `volume = "local-vm"`, `size = "1G"`))
	ct.Apply(onSecondNode(container("local-lvm")))
	config := c.Object("/nodes/px02/lxc/200/config")
	wantWithin(t, config["rootfs"], "local-lvm:")
	wantWithin(t, config["unused0"], "local-lvm:")
}
