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

// recorded returns a cluster with one of Telmate's resources, and that resource's recording.
func recorded(t *testing.T, name string) (*pvetest.Cluster, recording) {
	c, r := pvetest.Start(t, pvesim.Options{}), recordings(t)[name]
	r.seed(t, c)
	return c, r
}

func TestSlotNumbersThat29Ignored(t *testing.T) {
	c, r := recorded(t, "v29-rich-vm")
	numbered := func(first, second string) string {
		return strings.NewReplacer(`size     = "2G"`, "size = \"2G\"\nslot = "+first, `size    = "1G"`, "size = \"1G\"\nslot = "+second).Replace(r.body)
	}
	r.load(t, c).Expect(plantest.Nothing, numbered("0", "1"))
	for _, config := range []string{numbered("1", "2"), numbered("0", "5"), numbered("1", "0")} {
		if outcome := r.load(t, c).Expect(plantest.Refused, config); !outcome.Says("Telmate 2.9 ignores it", "in scsi1", "slot = 1") {
			t.Error(outcome)
		}
	}
	untouched(t, c)
	if outcome := r.load(t, c).Apply(numbered("0", `"scsi5"`)); !outcome.Says("scsi1 detached") {
		t.Error(outcome)
	}
}

func TestWhat29CouldNotSayIsLeftAlone(t *testing.T) {
	byHand := []string{
		"protection", "1", "cpulimit", "2", "cpuunits", "50", "affinity", "0-1", "cpu", "kvm64,flags=+aes,hidden=1", "nameserver", "192.0.2.1", "ciupgrade", "1",
		"smbios1", "uuid=ed80c84a-0296-451b-b7dc-7ff1f953988f,serial=one", "net1", "e1000=1E:72:FF:11:05:23,bridge=vmbr0,tag=20,queues=2,rate=5",
		"scsi1", "shared:5971/vm-5971-disk-1.raw,cache=writeback,serial=data", "efidisk0", "shared:1", "tpmstate0", "shared:1", "sata0", "shared:cloudinit",
	}
	c, r := recorded(t, "v29-rich-vm")
	c.Do("PUT /nodes/px01/qemu/5971/config", byHand...)
	r.body = strings.Replace(r.body, `scsihw      = "virtio-scsi-single"`, "", 1)
	vm := r.load(t, c)
	vm.Expect(plantest.Nothing, r.body)
	vm.Apply(r.edited())
	has(t, fmt.Sprint(c.Object("/nodes/px01/qemu/5971/config")), "protection:1", "+aes", "serial=data", "scsihw:virtio-scsi-single", "tpmstate0:", "!unused")
	vm.Apply(r.edited() + hcl("cpu", "limit = 3"))
	vm.Apply(r.edited())
	has(t, fmt.Sprint(c.Object("/nodes/px01/qemu/5971/config")), "!cpulimit")

	// 3.0 owns them.
	c, r = recorded(t, "v30-rich-vm")
	c.Do("PUT /nodes/px01/qemu/5964/config", "protection", "1")
	r.load(t, c).Expect(plantest.Update, r.body)
}

// 2.9 lists a CD drive among the disks when its number follows theirs, whether or not iso names it too.
func TestCDDriveAmongTheDisksOf29(t *testing.T) {
	c, r := recorded(t, "v29-rich-vm")
	const drive = `{"type":"ide","slot":2,"media":"cdrom","storage":"shared","file":"iso/tiny.iso","volume":"shared:iso/tiny.iso","size":"350K","format":"iso","cache":"none"}`
	saved := strings.Join(strings.Fields(string(r.Instances[0].Attributes)), " ")
	r.Instances[0].Attributes = []byte(strings.Replace(saved, `], "disk_gb"`, ","+drive+`], "disk_gb"`, 1))
	for _, noRefresh := range []bool{true, false} {
		vm := r.load(t, c)
		shows(t, vm, "disk[*].slot", `["scsi0", "scsi1", "ide2"]`)
		vm.NoRefresh = noRefresh
		vm.Expect(plantest.Nothing, r.body)
	}
	r.load(t, c).Apply(strings.Replace(r.body, `"2G"`, `"3G"`, 1))
	has(t, fmt.Sprint(c.Object("/nodes/px01/qemu/5971/config")), "ide2:"+tinyISO, "size=3G", "!unused")
}

func TestADifferenceThatTelmateLivedWithReplacesNothing(t *testing.T) {
	c, r := recorded(t, "v30-container")
	privileged := strings.Replace(r.body, "unprivileged = true", "unprivileged = false", 1)
	container := r.load(t, c)
	if outcome := container.Expect(plantest.Nothing, privileged); !outcome.Says("keeps its unprivileged", "-replace") {
		t.Error(outcome)
	}
	before, rest, _ := strings.Cut(r.body, "features {")
	_, after, _ := strings.Cut(rest, "}")
	container.Expect(plantest.Nothing, before+after)
	container.Apply(r.edited())
	container.Expect(plantest.Replace, privileged)
}

// ignore_changes = all hands the provider its own state as the configuration.
func TestIgnoringEverything(t *testing.T) {
	for name := range recordings(t) {
		t.Run(name, func(t *testing.T) {
			c, r := recorded(t, name)
			instance := r.load(t, c)
			for range 2 {
				plan, problems := c.Provider.Resources[r.Type].Plan(t.Context(), instance.State, instance.Value)
				if problems.Failed() || !plan.Value.RawEquals(instance.Value) {
					t.Fatal(problems, string(plan.Private))
				}
				instance.Refresh()
			}
		})
	}
}

// No recorded state has these types, so the attributes are those that Telmate's source sets.
func TestTakesOverAnLXCDisk(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	c.Do("POST /nodes/px01/lxc", "vmid", "200", "ostemplate", archive, "rootfs", "shared:1", "mp1", "shared:1,mp=/data")
	for _, noRefresh := range []bool{true, false} {
		disk := c.New(t, telmate.LXCDiskType).LoadJSON(`{"id":"shared:200/vm-200-disk-1.raw","volume":"shared:200/vm-200-disk-1.raw","container":"px01/lxc/200","slot":1,
			"storage":"shared","mp":"/data","size":"1G","acl":false,"backup":false,"quota":false,"replicate":false,"shared":false,"mountoptions":[null],"timeouts":null}`)
		disk.NoRefresh = noRefresh
		disk.Expect(plantest.Nothing, loneDisk)
	}
}

func TestTakesOverImages(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	if err := c.PutFile("px01", "shared:iso/tf-ci-web.iso", []byte("image"), false); err != nil {
		t.Fatal(err)
	}
	const place = "pve_node = \"px01\"\nstorage = \"shared\"\n"
	for _, noRefresh := range []bool{true, false} {
		seed := c.New(t, telmate.CloudInitDiskType).LoadJSON(`{"id":"shared:iso/tf-ci-web.iso","name":"web","pve_node":"px01","storage":"shared",
			"user_data":"#cloud-config\n","meta_data":null,"vendor_data":null,"network_config":null,"sha256":"ab","size":"5B"}`)
		download := c.New(t, telmate.StorageISOType).LoadJSON(`{"id":"` + tinyISO + `","filename":"tiny.iso","pve_node":"px01","storage":"shared",
			"url":"https://example.invalid/tiny.iso","checksum":null,"checksum_algorithm":null,"timeouts":null}`)
		seed.NoRefresh, download.NoRefresh = noRefresh, noRefresh
		seed.Expect(plantest.Nothing, place+"name = \"web\"\nuser_data = \"#cloud-config\\n\"")
		download.Expect(plantest.Nothing, place+"filename = \"tiny.iso\"\nurl = \"https://example.invalid/tiny.iso\"")
		seed.Refresh()
		shows(t, seed, "sha256", `"ab"`)
	}
}

// Telmate's manual attaches a volume that exists as if it were a disk of the host.
func TestPassthroughOfAVolume(t *testing.T) {
	const id = "shared:999/vm-999-a.raw"
	for name, block := range map[string]string{
		"list": hcl("disk", `slot = "scsi0"`, `type = "disk"`, "passthrough = true", `disk_file = "`+id+`"`),
		"tree": hcl("disks.scsi.scsi0.passthrough", `file = "`+id+`"`),
	} {
		t.Run(name, func(t *testing.T) {
			c, vm := newVM(t, pvesim.Options{})
			vm.Apply(stoppedVM + block)
			vm.Apply(stoppedVM + strings.Replace(block, `"`+id+`"`, `"`+id+"\"\nbackup = false", 1))
			has(t, c.Object(vmPath + "/config")["scsi0"], id, "backup=0")
			c.New(t, telmate.VMType).Import("200").Expect(plantest.Nothing, stoppedVM+strings.Replace(block, `"`+id+`"`, `"`+id+"\"\nbackup = false", 1))
			vm.Destroy()
			has(t, fmt.Sprint(c.Volumes()), id)
		})
	}
}
