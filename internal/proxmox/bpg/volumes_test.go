package bpg_test

import (
	"slices"
	"strings"
	"testing"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/clitest"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

func TestRemovedDiskIsDetachedAndNeverTakenBack(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	one := running + "boot_order = [\"scsi1\"]\n" + disk("scsi1", "")
	both := one + disk("scsi0", "")
	vm.Apply(both)
	wantSaid(t, vm.Apply(one), "VM 200 will have its scsi0 detached", "vm-200-disk-0")
	wantWithin(t, c.Object(vmPath + "/config")["unused0"], "disk-0")
	wantWithin(t, c.Object(vmPath + "/config")["scsi1"], "disk-1")
	vm.Apply(both)
	wantWithin(t, c.Object(vmPath + "/config")["scsi0"], "disk-2")
	wantEqual(t, "starts", c.Starts(200), 1)
}

func TestBootDiskOfRunningVMLeavesWithAnAnnouncedRestart(t *testing.T) {
	c := pvetest.OpenForGuests(t)
	vm := c.New(t, bpg.VMType)
	vm.Apply(running + disk("scsi0", "") + disk("scsi1", ""))
	wantSaid(t, vm.Apply(running+disk("scsi1", "")+`boot_order = ["scsi1"]`), "will be restarted")
	wantWithin(t, c.Object(vmPath + "/config")["unused0"], "disk-0")
	wantEqual(t, "status", c.Object(vmPath + "/status/current")["status"], "running")
	vm.Destroy()
}

func TestEmptySCSIDriveJoinsARunningVMWithAnAnnouncedRestart(t *testing.T) {
	for file, restarts := range map[string]bool{"none": true, "shared:iso/tiny.iso": false} {
		t.Run(file, func(t *testing.T) {
			c := pvetest.OpenForGuests(t)
			vm := c.New(t, bpg.VMType)
			vm.Apply(running)
			outcome := vm.Apply(running + block("cdrom", `interface = "scsi2"`, `file_id = "`+file+`"`))
			wantEqual(t, "a restart is announced", outcome.Says("will be restarted"), restarts)
			wantWithin(t, c.Object(vmPath + "/config")["scsi2"], file)
			wantEqual(t, "status", c.Object(vmPath + "/status/current")["status"], "running")
			vm.Destroy()
		})
	}
}

func TestEFIDiskThatQEMUHasNotOpenedMovesWithAnAnnouncedRestart(t *testing.T) {
	for bios, restarts := range map[string]bool{"seabios": true, "ovmf": false} {
		t.Run(bios, func(t *testing.T) {
			c := pvetest.OpenForGuests(t)
			vm := c.New(t, bpg.VMType)
			on := func(storage string) string {
				return running + "bios = \"" + bios + "\"\n" + block("efi_disk", "datastore_id = \""+storage+"\"")
			}
			vm.Apply(on("shared"))
			wantEqual(t, "a restart is announced", vm.Apply(on("local-vm")).Says("will be restarted"), restarts)
			wantWithin(t, c.Object(vmPath + "/config")["efidisk0"], "local-vm:")
			vm.Destroy()
		})
	}
}

func TestOmittingHowAnEFIDiskOrTPMWasMadeKeepsIt(t *testing.T) {
	c := pvetest.OpenForGuests(t)
	vm := c.New(t, bpg.VMType)
	with := func(efi, tpm string) string {
		return stopped + block("efi_disk", `datastore_id = "shared"`, efi) + block("tpm_state", `datastore_id = "shared"`, tpm)
	}
	volumes := func() string {
		config := c.Object(vmPath + "/config")
		return config["efidisk0"] + " " + config["tpmstate0"] + " " + config["unused0"]
	}
	vm.Apply(with("type = \"4m\"\npre_enrolled_keys = true", `version = "v1.2"`))
	made := volumes()
	vm.Apply(with("", "") + `description = "edited"`)
	wantEqual(t, "volumes", volumes(), made)
	vm.Expect(plantest.Nothing, with("", "")+`description = "edited"`)

	// A new EFI disk that is asked for keeps what is not mentioned.
	vm.Apply(with("pre_enrolled_keys = false", ""))
	wantWithin(t, volumes(), "efitype=4m", "pre-enrolled-keys=0", strings.Fields(made)[1])
	vm.Destroy()
}

func TestDiskDetachedOutsideComesBackWithItsEdits(t *testing.T) {
	for _, slot := range []string{"scsi0", "sata0"} {
		t.Run(slot, func(t *testing.T) {
			c := pvetest.Start(t, pvesim.Options{})
			vm := c.New(t, bpg.VMType)
			config := disk(slot, `serial = "mine"`)
			vm.Apply(stopped + config)
			c.Do("PUT "+vmPath+"/config", "delete", slot)
			c.Do("POST " + vmPath + "/status/start")
			vm.Refresh() // The volume is remembered through any number of refreshes.
			vm.Apply(running + edited(t, config, "size = 1", "size = 2"))
			wantWithin(t, c.Object(vmPath + "/config")[slot], "disk-0", "size=2G", "serial=mine")
			wantEqual(t, "volumes", len(c.Volumes()), 1)
		})
	}
}

func TestShrinkingIsForeseenAndOnlyAReplacementDoesIt(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	small := stopped + disk("scsi0", "")
	vm.Apply(edited(t, small, "size = 1", "size = 2"))
	wantSaid(t, vm.Expect(plantest.Update, small), "disk[0].size", "cannot shrink scsi0", "2G")
	wantForeseen(t, c, vm, small, "cannot shrink scsi0")
	vm.Replacing = true
	wantEqual(t, "failed", vm.TryApply(small, nil).Diagnostics.Failed(), false)
	wantWithin(t, c.Object(vmPath + "/config")["scsi0"], "size=1G")
}

func TestDiskMovesToAnotherSlotByItsVolume(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	vm.Apply(running + disk("sata0", ""))
	vm.Apply(running + "boot_order = [\"virtio0\"]\n" + disk("virtio0", "path_in_datastore = "+vm.Get("disk[0].path_in_datastore")))
	config := c.Object(vmPath + "/config")
	wantWithin(t, config["virtio0"], "disk-0")
	wantEqual(t, "sata0 and unused0", config["sata0"]+config["unused0"], "")
}

func TestMissingVolumeDetachesNothing(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.Unchecked().New(t, bpg.VMType)
	vm.Apply(running + disk("scsi0", ""))
	c.ResetRequests()
	wantSaid(t, vm.TryApply(running+disk("scsi0", `path_in_datastore = "200/vm-200-typo.raw"`), nil), "vm-200-typo.raw", "not found")
	wantEqual(t, "writes", strings.Join(c.Writes(), ", "), "")
}

func TestAnotherGuestsVolumeIsNeitherDriftNorDestroyed(t *testing.T) {
	c := furnished(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	vm.Apply(stopped + disk("scsi0", ""))
	c.Do("PUT "+vmPath+"/config", "scsi1", "shared:999/vm-999-one.raw")
	vm.Expect(plantest.Nothing, stopped+disk("scsi0", ""))
	vm.Apply(stopped + disk("scsi0", "") + disk("scsi2", ""))
	wantWithin(t, c.Object(vmPath + "/config")["scsi1"], "vm-999-one")
	vm.Destroy()
	wantEqual(t, "the volume survives", slices.Contains(c.Volumes(), "shared:999/vm-999-one.raw"), true)
}

func TestHostDiskIsPassedThrough(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	for _, storage := range []string{`datastore_id = ""`, ""} {
		vm.Apply(stopped + block("disk", `interface = "scsi0"`, storage, `path_in_datastore = "/dev/disk/by-id/one"`, `file_format = "raw"`))
		wantWithin(t, c.Object(vmPath + "/config")["scsi0"], "/dev/disk/by-id/one")
	}
}

func TestImportedImageGrowsToTheDefaultSize(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	imported := func(slot string) string {
		return block("disk", `interface = "`+slot+`"`, `import_from = "shared:import/tiny.qcow2"`)
	}
	vm.Apply(running + imported("scsi0"))
	vm.Apply(running + imported("scsi0") + imported("sata0"))
	for _, slot := range []string{"scsi0", "sata0"} {
		wantWithin(t, c.Object(vmPath + "/config")[slot], "local-lvm:", "size=8G")
	}
}

func TestCloudInitDriveMovesAndYields(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	iso := block("cdrom", `interface = "ide2"`, `file_id = "shared:iso/tiny.iso"`)
	vm.Apply(running + block("initialization"))
	wantSaid(t, vm.Expect(plantest.Refused, running+block("initialization")+iso), "cloud-init drive in ide2")
	vm.Apply(running + block("initialization", `interface = "scsi1"`) + iso)
	config := c.Object(vmPath + "/config")
	wantWithin(t, config["scsi1"], "cloudinit")
	wantWithin(t, config["ide2"], "tiny.iso")
}

func TestNewVMWithAnInstallerBootsFromIt(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	c.New(t, bpg.VMType).Apply(stopped + disk("scsi0", "") + block("initialization") + block("cdrom", `file_id = "shared:iso/tiny.iso"`) + block("network_device"))
	wantEqual(t, "boot", c.Object(vmPath + "/config")["boot"], "order=scsi0;ide3;net0")
}

func TestMountsAreMatchedByPath(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	ct := c.New(t, bpg.ContainerType)
	one, two := mount("/one", "shared", "1G"), mount("/two", "shared", "2G")
	ct.Apply(container + one + two)
	ct.Expect(plantest.Nothing, container+two+edited(t, one, "/one", "one/"))
	wantSaid(t, ct.Apply(container+two), "will have its mp0 detached")
	config := c.Object(ctPath + "/config")
	wantWithin(t, config["mp1"], "mp=/two", "disk-2")
	wantWithin(t, config["unused0"], "disk-1")
	ct.Apply(container + edited(t, two, "/two", "/renamed"))
	wantWithin(t, c.Object(ctPath + "/config")["mp1"], "mp=/renamed", "disk-2")
}

func TestMountChangesBetweenVolumeAndHostPath(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	ct := c.New(t, bpg.ContainerType)
	ct.Apply(container + mount("/data", "shared", "1G"))
	wantSaid(t, ct.Apply(container+mount("/data", "/srv/data", "")), "will have its mp0 detached")
	wantEqual(t, "mp0", c.Object(ctPath + "/config")["mp0"], "/srv/data,mp=/data")
	ct.Apply(container + mount("/data", "local-lvm", "2G"))
	wantWithin(t, c.Object(ctPath + "/config")["mp0"], "local-lvm:", "size=2G")
	wantEqual(t, "volumes", len(c.Volumes()), 3)
}

func TestOrderIsNoDiffWhileADiskHasGrownOutside(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	vm.Apply(stopped + disk("scsi0", "") + disk("scsi1", ""))
	c.Do("PUT "+vmPath+"/resize", "disk", "scsi0", "size", "2G")
	wantSaid(t, vm.Expect(plantest.Nothing, stopped+disk("scsi1", "")+disk("scsi0", "")), "has a larger scsi0")
}

func TestMoveThatLosesAStatedFormatIsAnError(t *testing.T) {
	vm := pvetest.Start(t, pvesim.Options{}).Unchecked().New(t, bpg.VMType)
	config := stopped + disk("scsi0", `file_format = "qcow2"`)
	vm.Apply(config)
	wantSaid(t, vm.TryApply(edited(t, config, `"shared"`, `"local-lvm"`), nil), "scsi0.format is raw, not qcow2")
}

func TestTwoMountsOfOnePathAreRefused(t *testing.T) {
	ct := pvetest.Start(t, pvesim.Options{}).New(t, bpg.ContainerType)
	wantSaid(t, ct.Expect(plantest.Refused, container+mount("/data", "shared", "1G")+mount("/data", "shared", "2G")), "mount_point[1].path", "Two mount points")
}

func TestNewMountPointNeverGetsTheDataOfADroppedOne(t *testing.T) {
	db, logs := mount("/db", "shared", "2G"), mount("/logs", "shared", "2G")
	for _, edit := range [][2]string{
		{db + logs, logs + mount("/cache", "shared", "2G")},
		{logs + db, logs + mount("/cache", "shared", "1G")},
		{logs + db, logs + mount("/cache", "shared", "3G")},
		{db + logs, mount("/cache", "local-lvm", "2G") + logs},
	} {
		c := pvetest.Start(t, pvesim.Options{})
		ct := c.New(t, bpg.ContainerType)
		ct.Apply(container + edit[0])
		wantSaid(t, ct.Apply(container+edit[1]), "detached")
		config := c.Object(ctPath + "/config")
		wantWithin(t, config["mp2"], "mp=/cache")
		wantWithin(t, config["unused0"], "shared:")
	}
}

func TestMountPointKeepsItsVolumeUnderAnotherPath(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	ct := c.New(t, bpg.ContainerType)
	ct.Apply(container + mount("/db", "shared", "1G"))
	wantSaid(t, ct.Apply(container+mount("/data", "shared", "1G")), "will have the data of /db under /data")
	ct.Apply(container + mount("/new", "shared", "1G") + mount("/named", "shared:200/vm-200-disk-1.raw", "2G"))
	wantWithin(t, c.Object(ctPath + "/config")["mp0"], "disk-1", "mp=/named", "size=2G")
}

func TestNewInterfaceDoesNotGetTheAddressOfADroppedOne(t *testing.T) {
	ct := pvetest.Start(t, pvesim.Options{}).New(t, bpg.ContainerType)
	nic := func(name string) string { return block("network_interface", `name = "`+name+`"`) }
	ct.Apply(container + nic("eth0") + nic("eth1"))
	dropped := ct.Get("network_interface[0].mac_address")
	ct.Apply(container + nic("eth1") + nic("eth2"))
	wantEqual(t, "eth2 has the address of eth0", ct.Get("network_interface[1].mac_address") == dropped, false)
}

func TestMountPointThatRefersToAnotherSharesItsVolume(t *testing.T) {
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		c := pvetest.Start(t, pvesim.Options{})
		project := cli.New(t, c.Variables()...)
		shared := block("mount_point", `path = "/data"`, "volume = "+bpg.ContainerType+".a.mount_point[0].volume", `size = "1G"`)
		project.Write("main.tf", requirements+resource(bpg.ContainerType, "a", container, block("mount_point", `path = "/data"`, `volume = "shared:1"`))+
			resource(bpg.ContainerType, "b", containerBase, "vm_id = 201", shared))
		project.Apply()
		project.Quiet()
		wantWithin(t, c.Object("/nodes/px01/lxc/201/config")["mp0"], "shared:200/vm-200-disk-1.raw")
	})
}
