package telmate_test

import (
	"fmt"
	"strings"
	"testing"

	"fixpoint/internal/proxmox/telmate"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

var lxc200 = lxcBase + "vmid = 200\n"

func TestOmittedReplicateStaysOutOfState(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	ct := c.New(t, telmate.LXCType)
	ct.Apply(lxc200)
	ct.Refresh()
	if got := ct.Get("rootfs[0].replicate"); got != "null" {
		t.Errorf("state has %s, which Telmate would plan to remove", got)
	}
	ct.Apply(strings.Replace(lxc200, "rootfs {", "rootfs {\nreplicate = false", 1))
	if rootfs := c.Object("/nodes/px01/lxc/200/config")["rootfs"]; !strings.Contains(rootfs, "replicate=0") {
		t.Errorf("the server has %s", rootfs)
	}
}

func TestOmittedStartNeverStops(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	container := c.New(t, telmate.LXCType)
	container.Apply(lxc200)
	has(t, power(c, ctPath), "stopped")
	c.Do("POST " + ctPath + "/status/start")
	container.Apply(lxc200 + "memory = 256")
	has(t, power(c, ctPath), "running")
	container.Apply(lxc200 + "start = false")
	has(t, power(c, ctPath), "stopped")
}

func TestLXCDiskAndItsContainerLeaveEachOtherAlone(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	container, disk := c.New(t, telmate.LXCType), c.New(t, telmate.LXCDiskType)
	config := lxc200 + "start = true\n"
	container.Apply(config + mountPoint("0"))
	disk.Apply(loneDisk)
	container.Expect(plantest.Nothing, config+mountPoint("0"))
	container.Apply(config)
	has(t, fmt.Sprint(c.Object(ctPath+"/config")), "!mp0:", "mp1:shared:200/vm-200-disk-2.raw")
	shows(t, container, "unused", `["shared:200/vm-200-disk-1.raw"]`)

	if outcome := c.New(t, telmate.LXCDiskType).TryApply(loneDisk, nil); !outcome.Says("mp1 is taken", "vm-200-disk-2.raw") {
		t.Error(outcome)
	}
	moved := strings.Replace(loneDisk, "= 1", "= 5", 1)
	if outcome := disk.Apply(moved); !outcome.Says("will be restarted") {
		t.Error(outcome)
	}
	has(t, fmt.Sprint(c.Object(ctPath+"/config")), "!mp1:", "mp5:shared:200/vm-200-disk-2.raw")

	container.Apply(strings.Replace(lxc200, "px01", "px02", 1) + "start = false")
	disk.Expect(plantest.Nothing, strings.Replace(moved, "px01", "px02", 1))
	c.Do("PUT /nodes/px02/lxc/200/config", "delete", "mp5")
	disk.Apply(moved)
	has(t, c.Object("/nodes/px02/lxc/200/config")["mp5"], "vm-200-disk-2.raw", "mp=/data")
	disk.Destroy()
	has(t, fmt.Sprint(c.Object("/nodes/px02/lxc/200/config")), "!mp5:", "unused1:shared:200/vm-200-disk-2.raw")
}

func TestBindMountAsTelmateDocumentsIt(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	config := lxc200 + hcl("mountpoint", `key = "x"`, "slot = 2", `mp = "/mnt"`, `storage = "/srv/host"`, `volume = "/srv/host"`, `size = "256G"`)
	c.New(t, telmate.LXCType).Apply(config)
	has(t, c.Object(ctPath + "/config")["mp2"], "/srv/host,mp=/mnt")
}

func TestMountPointLeavesRightAfterATakeover(t *testing.T) {
	c, r := pvetest.Start(t, pvesim.Options{}), recordings(t)["v30-container"]
	r.seed(t, c)
	before, rest, _ := strings.Cut(r.body, "mountpoint {")
	_, after, _ := strings.Cut(rest, "}")
	if outcome := r.load(t, c).Apply(before + after); !outcome.Says("mp0 detached") {
		t.Error(outcome)
	}
}

func TestLXCGuestOnRelease8(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{Version: 8})
	c.New(t, telmate.LXCGuestType).Apply(guestBase + "guest_id = 200\nprivileged = true\n" + hcl("features.privileged", "nfs = true", "smb = true") +
		hcl("network", `id = "net0"`, `name = "eth0"`, `bridge = "vmbr0"`, "ipv4_dhcp = true", "slaac = true"))
	has(t, fmt.Sprint(c.Object(ctPath+"/config")), "mount=cifs;nfs", "ip=dhcp", "ip6=auto", "firewall=1", "!unprivileged:1", "Managed by Terraform.")
}

func TestAnImportedMountPointIsNotTakenForAStatedOne(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	c.New(t, telmate.LXCType).Apply(lxc200)
	c.New(t, telmate.LXCDiskType).Apply(loneDisk)
	container := c.New(t, telmate.LXCType).Import("200")
	container.Private = nil
	container.Expect(plantest.Nothing, lxc200)
}

func TestAnUnknownValueDecidesWhichAttributesCount(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	mount := func(kind string) string {
		return guestBase + hcl("mount", append([]string{`slot = "mp0"`, `guest_path = "/data"`, `host_path = "/srv"`, "type = " + kind}, smallVolume...)...)
	}
	c.New(t, telmate.LXCGuestType).ApplyLate(mount("unknown"), mount(`"bind"`))
	disk := func(passthrough string) string {
		return stoppedVM + flatDisk("scsi0", `disk_file = "/dev/null"`, "passthrough = "+passthrough)
	}
	c.New(t, telmate.VMType).ApplyLate(disk("unknown"), disk("true"))
	has(t, c.Object(vmPath + "/config")["scsi0"], "/dev/null")
}

func TestANewVolumeInASlotWhoseRemovalIsPending(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	container, config := c.New(t, telmate.LXCGuestType), guestBase+"guest_id = 200\n"
	const noRestart = "automatic_reboot = false\n"
	container.Apply(config + hcl("mounts.mp1.bind", `guest_path = "/data"`, `host_path = "/srv"`))
	container.Apply(config + noRestart)
	volume := hcl("mounts.mp1.data", append([]string{`guest_path = "/data"`}, smallVolume...)...)
	if outcome := container.Expect(plantest.Refused, config+noRestart+volume); !outcome.Says("must be stopped") {
		t.Error(outcome)
	}
	container.Apply(config + volume)
	has(t, c.Object(ctPath + "/config")["mp1"], "shared:200/vm-200-disk-1.raw")
}

func TestMountPointsThatAreNumberedByPositionKeepTheirData(t *testing.T) {
	container := pvetest.Start(t, pvesim.Options{}).New(t, telmate.LXCType)
	container.Apply(lxc200 + mountPoint("0") + mountPoint("1"))
	shifted := strings.NewReplacer("/data0", "/data1", "/data1", "/data2").Replace(mountPoint("0") + mountPoint("1"))
	if outcome := container.Expect(plantest.Refused, lxc200+shifted); !outcome.Says("would have the data of /data0 under /data1") {
		t.Error(outcome)
	}
}

func TestMountPointSharesAnotherContainersVolume(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	first := c.New(t, telmate.LXCType)
	first.Apply(lxc200 + mountPoint("0"))
	volume := "volume = " + first.Get("mountpoint[0].volume")
	c.New(t, telmate.LXCType).Apply(lxcBase + "vmid = 201\n" + mountPoint("0", volume))
	disk := strings.Replace(loneDisk, "200", "201", 1) + volume
	c.New(t, telmate.LXCDiskType).Apply(disk)
	for _, slot := range []string{"mp0", "mp1"} {
		has(t, c.Object("/nodes/px01/lxc/201/config")[slot], "vm-200-disk-1.raw")
	}
}

// The server stores them, and leaves the NIC on its bridge as it is.
func TestAContainerIsRestartedForItsTrunksAndMTU(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	nic := func(name, trunks string) string {
		return hcl("network", fmt.Sprintf("name = %q\nbridge = \"vmbr1\"\ntrunks = %q", name, trunks))
	}
	container, config := c.New(t, telmate.LXCType), lxc200+"start = true\n"
	container.Apply(config + nic("eth0", "10;20"))
	starts := c.Starts(200)
	if outcome := container.Apply(config + nic("eth0", "10")); !outcome.Says("will be restarted", "trunks") || c.Starts(200) != starts+1 {
		t.Errorf("%d starts after %v", c.Starts(200)-starts, outcome)
	}
	if outcome := container.Apply(config + nic("eth0", "10") + nic("eth1", "30")); outcome.Says("restart") || c.Starts(200) != starts+1 {
		t.Errorf("%d starts for a new NIC, after %v", c.Starts(200)-starts-1, outcome)
	}
	smaller := strings.Replace(nic("eth0", "10"), "trunks =", "mtu = 1400\ntrunks =", 1)
	if outcome := container.Apply(config + smaller + nic("eth1", "30")); !outcome.Says("will be restarted", "mtu") || c.Starts(200) != starts+2 {
		t.Errorf("%d starts for an MTU, after %v", c.Starts(200)-starts-1, outcome)
	}
}
