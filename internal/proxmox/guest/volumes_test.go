package guest_test

import (
	"fmt"
	"strings"
	"testing"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/proxmox/telmate"
	"fixpoint/internal/sim/fault"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

func TestLockTimeoutOnAStorageMakesNoVolumeTwice(t *testing.T) {
	mount := func(path, storage string) string {
		return block("mount_point", fmt.Sprintf("path = %q\nvolume = %q\nsize = \"1G\"", path, storage))
	}
	for typeName, test := range map[string]struct {
		config, added, call string
		volumes             int
	}{
		bpg.VMType: {runningVM, disk("scsi0", "local-vm") + disk("scsi1", "local-vm") + disk("scsi2", "local-vm") + disk("scsi3", "local-vm") + disk("scsi4", "shared"),
			"POST " + vmPath + "/config", 5},
		bpg.ContainerType: {container("local-lvm"), mount("/a", "local-lvm") + mount("/b", "shared"), "PUT " + ctPath + "/config", 3},
	} {
		c := pvetest.Start(t, pvesim.Options{})
		guest := c.New(t, typeName)
		guest.Apply(test.config)
		c.ResetRequests()
		release, tries := c.HoldClusterLock("storage-shared"), 0
		var watch func()
		// The lock is free again once a write has met it.
		watch = func() {
			for _, request := range c.Requests() {
				if tries == 0 && strings.Contains(request.Params.Encode(), "shared%3A1") {
					tries++
					release()
				}
			}
			c.Faults.Inject(fault.Fault{Call: test.call, Before: watch})
		}
		watch()
		guest.Apply(test.config + test.added)
		wantEqual(t, "writes that met the lock", tries, 1)
		wantEqual(t, fmt.Sprint(c.Volumes()), len(c.Volumes()), test.volumes)
	}
}

func TestRepeatedWriteKeepsTheVolumeThatItsSlotHasGained(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	vm.Apply(stoppedVM)
	// The server saves the config after each key, so this is what a write leaves that meets a lock after its disk.
	c.Faults.Inject(fault.Fault{Call: "POST " + vmPath + "/config", Before: func() { c.Do("POST "+vmPath+"/config", "scsi0", "local-lvm:1") }})
	vm.Apply(stoppedVM + "name = \"more\"\n" + disk("scsi0", "local-lvm"))
	wantEqual(t, "volumes", fmt.Sprint(c.Volumes()), "[local-lvm:vm-200-disk-0]")
}

func TestVolumeWithSnapshotsIsMovedAndItsSourceKept(t *testing.T) {
	for _, test := range []struct {
		typeName, path string
		config         func(storage string) string
	}{
		{bpg.VMType, vmPath, func(storage string) string { return runningVM + disk("scsi0", storage) }},
		{telmate.VMType, vmPath, func(storage string) string { return telmateVM + telmateDisk(storage) }},
		{bpg.ContainerType, ctPath, container},
	} {
		c := withStorages(t)
		guest := c.New(t, test.typeName)
		guest.Apply(test.config("local-lvm"))
		c.Do("POST "+test.path+"/snapshot", "snapname", "before")
		wantSaid(t, guest.Apply(test.config("tank")), "keeps the old volume", "local-lvm:vm-200-disk-0")
		wantEqual(t, "unused0", c.Object(test.path + "/config")["unused0"], "local-lvm:vm-200-disk-0")
	}
}

func TestDiskGrowsAgainAfterARollback(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	small := stoppedVM + disk("scsi0", "local-lvm")
	large := strings.Replace(small, "size = 1", "size = 2", 1)
	vm.Apply(small)
	c.Do("POST "+vmPath+"/snapshot", "snapname", "small")
	vm.Apply(large)
	c.Do("POST " + vmPath + "/snapshot/small/rollback")
	vm.Apply(large)
	wantWithin(t, c.Object(vmPath + "/config")["scsi0"], "size=2G")
}

func TestLUNIsNeverGrownAndNotCalledUnused(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	c.Do("POST /storage", "storage", "san", "type", "iscsi", "portal", "san.invalid", "target", "iqn.2000-01.invalid:one")
	if err := c.SeedGuest(pvesim.Guest{Kind: "qemu", Node: "px01", ID: 200, Config: map[string]string{"scsi0": "san:0.0.1.scsi-3600,size=512M"}}); err != nil {
		t.Fatal(err)
	}
	vm := c.New(t, bpg.VMType).Import("200")
	wantSaid(t, vm.Apply(stoppedVM+disk("scsi0", "san", `path_in_datastore = "0.0.1.scsi-3600"`)), "does not belong to this guest")
	wantSaid(t, vm.Apply(stoppedVM+disk("scsi1", "shared")), "san:0.0.1.scsi-3600 itself is not touched")
}

func TestMoveNeverDeletesAnotherGuestsVolume(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	c.Do("POST /nodes/px01/qemu", "vmid", "300", "scsi0", "local-lvm:1")
	c.Do("POST /nodes/px01/qemu", "vmid", "200", "scsi0", "local-lvm:vm-300-disk-0")
	c.New(t, bpg.VMType).Import("200").Apply(stoppedVM + disk("scsi0", "shared"))
	wantWithin(t, fmt.Sprint(c.Volumes()), "local-lvm:vm-300-disk-0")
}

func TestDefaultAIOFollowsTheStorage(t *testing.T) {
	for typeName, config := range map[string]func(storage, aio, more string) string{
		bpg.VMType: func(storage, aio, more string) string { return runningVM + disk("scsi0", storage, "aio = "+aio, more) },
		telmate.VMType: func(storage, aio, more string) string {
			return telmateVM + telmateDisk(storage, "asyncio = "+aio, more)
		},
	} {
		t.Run(typeName, func(t *testing.T) {
			t.Parallel()
			c := withStorages(t)
			aio := func() string {
				_, rest, _ := strings.Cut(c.Object(vmPath + "/config")["scsi0"], "aio=")
				return strings.Split(rest, ",")[0]
			}
			vm := c.New(t, typeName)
			vm.Apply(config("local-lvm", "null", ""))
			vm.Expect(plantest.Nothing, config("local-lvm", `"io_uring"`, ""))
			vm.Expect(plantest.Update, config("local-lvm", `"native"`, ""))
			vm.Apply(config("thick", "null", ""))
			vm.Apply(config("thick", "null", "replicate = false\nserial = \"one\""))
			wantEqual(t, "aio", aio(), "")
			wantEqual(t, "starts", c.Starts(200), 1)
			vm.Expect(plantest.Nothing, config("thick", `"native"`, "replicate = false\nserial = \"one\""))
			vm.Apply(config("thick", `"io_uring"`, ""))
			wantEqual(t, "aio", aio(), "io_uring")
			vm.Apply(config("thick", `"threads"`, ""))
			vm.Apply(config("thick", "null", ""))
			wantEqual(t, "aio", aio(), "")
			vm.Apply(config("thick", `"native"`, `cache = "writeback"`))
			wantEqual(t, "aio", aio(), "native")
			vm.Destroy()
			vm.Apply(config("thick", `"io_uring"`, ""))
			wantEqual(t, "aio", aio(), "io_uring")
		})
	}
}

func TestStatedAIOHoldsWhereTheDefaultChanges(t *testing.T) {
	with := func(slot, storage, aio string) string { return disk(slot, storage, `aio = "`+aio+`"`) }
	for name, test := range map[string]struct {
		from, to, slot, aio string
		starts              int
	}{
		"a new disk":     {"", with("scsi1", "thick", "io_uring"), "scsi1", "aio=io_uring", 1},
		"to thick LVM":   {with("scsi1", "local-lvm", "io_uring"), with("scsi1", "thick", "io_uring"), "scsi1", "aio=io_uring", 2},
		"from thick LVM": {disk("scsi1", "thick"), with("scsi1", "local-lvm", "native"), "scsi1", "aio=native", 2},
		"between others": {with("scsi1", "local-lvm", "io_uring"), with("scsi1", "shared", "io_uring"), "scsi1", "", 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := withStorages(t)
			vm := c.New(t, bpg.VMType)
			vm.Apply(runningVM + test.from)
			vm.Apply(runningVM + test.to)
			wantWithin(t, c.Object(vmPath + "/config")[test.slot], test.aio)
			wantEqual(t, "starts", c.Starts(200), test.starts)
		})
	}
}

func TestBootDiskStaysWhileTheOrderNamesIt(t *testing.T) {
	other := strings.Replace(telmateDisk("shared"), "scsi0", "scsi1", 1)
	for _, test := range []struct{ typeName, rest, boot, order string }{
		{bpg.VMType, stoppedVM + disk("scsi1", "shared"), disk("scsi0", "shared"), `boot_order = ["%s"]`},
		{telmate.VMType, telmateVM + other, telmateDisk("shared"), `boot = "order=%s"`},
	} {
		vm := pvetest.Start(t, pvesim.Options{}).New(t, test.typeName)
		vm.Apply(test.rest + test.boot)
		for _, order := range []string{"", fmt.Sprintf(test.order, "scsi0")} {
			wantSaid(t, vm.Expect(plantest.Refused, test.rest+order), "cannot lose its boot disk scsi0")
		}
		vm.Apply(test.rest + fmt.Sprintf(test.order, "scsi1"))
	}
}

func TestVolumeThatIsLargerThanItsLineConverges(t *testing.T) {
	for _, actual := range []string{"2G", "3G"} {
		t.Run(actual, func(t *testing.T) {
			c := pvetest.OpenForGuests(t)
			vm := c.New(t, bpg.VMType)
			vm.Apply(stoppedVM + disk("scsi0", "shared"))
			volume, _, _ := strings.Cut(c.Object(vmPath + "/config")["scsi0"], ",")
			c.Do("POST /nodes/px01/qemu", "vmid", "201", "scsi0", volume)
			c.Do("PUT /nodes/px01/qemu/201/resize", "disk", "scsi0", "size", actual)
			c.Do("DELETE /nodes/px01/qemu/201")
			vm.Apply(stoppedVM + strings.Replace(disk("scsi0", "shared"), "= 1", "= 2", 1))
			wantWithin(t, c.Object(vmPath + "/config")["scsi0"], "size="+actual)
			vm.Destroy()
		})
	}
}

func TestRootVolumeThatIsLargerThanItsLineConverges(t *testing.T) {
	c := pvetest.OpenForGuests(t)
	ct, small := c.New(t, bpg.ContainerType), container("shared")+"started = false\n"
	large := strings.Replace(small, "size = 1", "size = 2", 1)
	ct.Apply(large)
	c.Do("PUT "+ctPath+"/config", "rootfs", strings.Replace(c.Object(ctPath + "/config")["rootfs"], "2G", "1G", 1))
	ct.Apply(large)
	wantWithin(t, c.Object(ctPath + "/config")["rootfs"], "size=2G")
	ct.Destroy()
}

func TestStatedAIOSurvivesAMoveInOneApply(t *testing.T) {
	for _, test := range [][3]string{{"thick", "shared", "native"}, {"shared", "thick", "io_uring"}} {
		c := withStorages(t)
		vm, aio := c.New(t, bpg.VMType), `aio = "`+test[2]+`"`
		vm.Apply(stoppedVM + disk("scsi0", test[0]))
		vm.Apply(stoppedVM + disk("scsi0", test[1], aio))
		wantWithin(t, c.Object(vmPath + "/config")["scsi0"], "aio="+test[2])
	}
}

func TestBootDiskThatIsExchangedNeverLeavesTheOrder(t *testing.T) {
	c := pvetest.OpenForGuests(t)
	vm := c.New(t, bpg.VMType)
	vm.Apply(runningVM + disk("scsi0", "shared") + disk("scsi1", "shared"))
	first, second := "path_in_datastore = "+vm.Get("disk[0].path_in_datastore"), "path_in_datastore = "+vm.Get("disk[1].path_in_datastore")
	c.ResetRequests()
	vm.Apply(runningVM + disk("scsi0", "shared", second) + disk("scsi1", "shared", first))
	for _, request := range requestsFor(c, "POST", "/config") {
		wantEqual(t, "scsi0 is taken out", strings.Contains(request.Params.Get("delete"), "scsi0"), false)
	}
	config := c.Object(vmPath + "/config")
	wantEqual(t, "boot order and unused volumes", config["boot"]+config["unused0"]+config["unused1"], "order=scsi0")
	vm.Destroy()
}
