package telmate_test

import (
	"regexp"
	"strings"
	"testing"

	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/guest"
	"fixpoint/internal/proxmox/telmate"
	"fixpoint/internal/sim/fault"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

var writes = []string{"POST /", "PUT /", "DELETE /"}

// cuts are the faults whose outcome depends on the dialect. bpg's sweep has the others, for the same drivers.
var cuts = map[fault.Kind][]string{
	plantest.Kill: {""}, plantest.Interrupt: writes, fault.LostReply: writes,
}

var detachedVolumes = regexp.MustCompile(` unused\d+|map\[.*`)

func TestGuestsSurviveBeingCutOffAtEveryRequest(t *testing.T) {
	// None of the first two holds its guest to a power state, so only the mark can tell that a restart is unfinished.
	vm := runningVM + "vm_state = \"started\"\n" + flatDisk("scsi0") + hcl("disk", `slot = "ide2"`, `type = "cloudinit"`, `storage = "shared"`)
	lxcGuest := guestBase + "guest_id = 200\n"
	lives := map[string][2]string{
		telmate.VMType:       {vm, vm + `ciuser = "me"`},
		telmate.LXCDiskType:  {loneDisk, strings.Replace(loneDisk, "= 1", "= 5", 1)},
		telmate.LXCType:      {lxc200 + "start = true\n", lxc200 + "tty = 3\n" + mountPoint("0")},
		telmate.LXCGuestType: {lxcGuest, strings.Replace(lxcGuest, "px01", "px02", 1)},
	}
	resources, _ := telmate.Catalog(new(cluster.Session))
	for typeName, resource := range resources {
		if model := resource.Dialect.Model; model != guest.VM.Model && model != guest.Container.Model && model != guest.MountModel {
			continue
		}
		life, listed := lives[typeName]
		if !listed {
			t.Fatalf("%s has no sweep", typeName)
		}
		for verb, sweep := range map[string]plantest.Sweep{"create": {To: life[0]}, "update": {From: life[0], To: life[1]}, "destroy": {From: life[0]}} {
			t.Run(verb+" "+typeName, func(t *testing.T) {
				t.Parallel()
				sweep.Type, sweep.Calls = typeName, cuts
				sweep.Stage = func(t *testing.T) plantest.Stage {
					c := pvetest.Start(t, pvesim.Options{})
					stage := c.Stage()
					if typeName == telmate.LXCDiskType {
						c.Do("POST /nodes/px01/lxc", "vmid", "200", "ostemplate", archive, "rootfs", "shared:1")
					}
					if typeName == telmate.LXCDiskType && verb != "destroy" {
						c.Do("POST " + ctPath + "/status/start")
					}
					if census := stage.Census; typeName == telmate.LXCDiskType && verb != "update" {
						// Destroying one, also a tainted one, leaves its volume with the container.
						stage.Census = func() string { return detachedVolumes.ReplaceAllString(census(), "") }
					}
					return stage
				}
				sweep.Run(t)
			})
		}
	}
}
