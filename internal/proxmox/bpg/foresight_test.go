package bpg_test

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/plugin"
	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

// wantForeseen checks that the plan names the cause, and that the apply then fails without a write.
func wantForeseen(t *testing.T, c *pvetest.Cluster, guest *plantest.Instance, config string, phrases ...string) {
	t.Helper()
	plan := guest.Plan(config)
	wantSaid(t, plan, phrases...)
	c.ResetRequests()
	outcome := guest.TryApply(config, nil)
	if !plan.Foreseen && plan.Action != plantest.Refused || !outcome.Diagnostics.Failed() || len(c.Writes()) > 0 {
		t.Fatalf("%v after %s", c.Writes(), outcome)
	}
}

func nic(lines ...string) string { return block("network_device", lines...) }

func TestAnApplyThatCannotSucceedIsForeseen(t *testing.T) {
	const restart = "bios = \"ovmf\"\n"
	onLocal := edited(t, disk("scsi0", ""), "shared", "local-lvm")
	snippet := func(name string) string {
		return block("initialization", `datastore_id = "shared"`, `user_data_file_id = "shared:snippets/`+name+`"`)
	}
	for name, test := range map[string]struct{ typeName, first, then, says string }{
		"node":             {then: edited(t, running, "px01", "px09"), says: "There is no node px09. The nodes are px01, px02."},
		"storage":          {then: running + edited(t, disk("scsi0", ""), "shared", "fast"), says: "There is no storage fast. For images, the storages are"},
		"content":          {then: running + edited(t, disk("scsi0", ""), "shared", "local"), says: "does not have the content type images"},
		"format":           {then: running + edited(t, onLocal, "size = 1", "size = 1\nfile_format = \"qcow2\""), says: "cannot hold the format qcow2"},
		"bridge":           {then: running + nic(`bridge = "vmbr7"`), says: "no bridge or VNet vmbr7. The bridges are vmbr0, vmbr1."},
		"MTU":              {then: running + nic("mtu = 9000"), says: "The MTU 9000 is above that of bridge vmbr0"},
		"ISO":              {then: stopped + block("cdrom", `file_id = "shared:iso/absent.iso"`), says: "no shared:iso/absent.iso on node px01."},
		"image":            {then: stopped + disk("scsi0", `import_from = "shared:import/absent.qcow2"`), says: "absent.qcow2"},
		"pool":             {then: stopped + `pool_id = "nowhere"`, says: "There is no pool nowhere."},
		"mapping":          {then: running + block("usb", `mapping = "three"`), says: "There is no usb mapping three."},
		"cores":            {then: running + block("cpu", "cores = 128"), says: "would not start with 128 cores"},
		"balloon":          {first: stopped, then: stopped + block("memory", "floating = 1024"), says: "balloon cannot be larger"},
		"source":           {then: running + block("clone", "vm_id = 899"), says: "There is no guest 899 to clone."},
		"source's kind":    {then: running + block("clone", "vm_id = 910"), says: "another kind of guest"},
		"what it inherits": {then: running + block("clone", "vm_id = 900") + block("cpu", "hotplugged = 4"), says: "more cores plugged in"},
		"replacement":      {first: running + block("clone", "vm_id = 900"), then: running + block("clone", "vm_id = 899"), says: "cannot be replaced"},
		"restart":          {first: running + nic(), then: running + restart + nic(`bridge = "vmbr7"`), says: "vmbr7"},
		"start":            {first: stopped + nic(`bridge = "vmbr7"`), then: running + "started = true\n" + nic(`bridge = "vmbr7"`), says: "vmbr7"},
		"move":             {first: running + disk("scsi0", ""), then: running + restart + edited(t, disk("scsi0", ""), "shared", "fast"), says: "fast"},
		"migration":        {first: running, then: edited(t, running, "px01", "px09"), says: "There is no node px09."},
		"owned image":      {then: onSecondNode(stopped) + disk("scsi0", `import_from = "shared:900/base-900-disk-0.qcow2"`), says: "only on its node, px01"},
		"template's image": {first: stopped + "template = true\n", then: stopped + "template = true\n" + disk("scsi0", `import_from = "shared:import/tiny.qcow2"`), says: "cannot grow"},
		"linked clone": {
			typeName: bpg.ContainerType, then: onSecondNode(stopped) + block("clone", "vm_id = 910", "full = false"), says: "which node px01 does not share",
		},
		"archive": {
			typeName: bpg.ContainerType, first: container, then: edited(t, container, "tiny-debian", "tiny-debain"), says: "shared:vztmpl/tiny-debian.tar.gz",
		},
		"container's bridge": {
			typeName: bpg.ContainerType, then: container + "started = false\n" + block("network_interface", `name = "eth0"`, `bridge = "vmbr7"`), says: "vmbr7",
		},
		"cloud-init's format": {then: running + block("initialization", `file_format = "qcow2"`), says: "local-lvm cannot hold the format qcow2"},
		"ISO's kind":          {then: stopped + block("cdrom", `file_id = "shared:vztmpl/tiny-debian.tar.gz"`), says: "a file of the content type iso"},
		"archive's kind": {
			typeName: bpg.ContainerType, first: container, then: edited(t, container, "vztmpl/tiny-debian.tar.gz", "iso/tiny.iso"), says: "content type vztmpl",
		},
		"snippet's kind": {
			first: running + snippet("user.yaml"), then: edited(t, running+snippet("user.yaml"), "snippets/user.yaml", "iso/tiny.iso"), says: "content type snippets",
		},
		"snippet": {first: running + snippet("user.yaml"), then: running + snippet("absent.yaml"), says: "absent.yaml"},
	} {
		t.Run(name, func(t *testing.T) {
			c := furnished(t, pvesim.Options{})
			guest := c.New(t, cmp.Or(test.typeName, bpg.VMType))
			if test.first != "" {
				guest.Apply(test.first)
			}
			wantForeseen(t, c, guest, test.then, test.says)
			if unchecked := guest.In(c.Unchecked()).TryApply(test.then, nil); !unchecked.Diagnostics.Failed() && name != "mapping" { // The simulator starts without.
				t.Errorf("the alarm was false: %s", unchecked)
			}
		})
	}
}

func TestWhatOthersHaveDoneIsForeseen(t *testing.T) {
	lock := func(id string) []string { return []string{"PUT /nodes/px01/qemu/" + id + "/config", "lock", "backup"} }
	snapshot, from900, from901 := []string{"POST " + vmPath + "/snapshot", "snapname", "s1"}, running+block("clone", "vm_id = 900"), running+block("clone", "vm_id = 901")
	onLocal := "migrate = true\n" + edited(t, disk("scsi0", ""), "shared", "local-lvm")
	for name, test := range map[string]struct {
		first      string
		call       []string
		then, says string
	}{
		"a locked source":      {from900, lock("901"), from901, "Guest 901 is locked (backup)"},
		"a locked predecessor": {from900, lock("200"), from901, "Guest 200 is locked (backup)"},
		"a locked guest":       {running, lock("200"), running + `bios = "ovmf"`, "Guest 200 is locked (backup)"},
		"a staged bridge": {
			running + nic(), []string{"POST /nodes/px01/network", "iface", "vmbr5", "type", "bridge"}, running + "bios = \"ovmf\"\n" + nic(`bridge = "vmbr5"`), "only staged",
		},
		"a running VM's snapshot": {running + onLocal, snapshot, onSecondNode(running + onLocal), "snapshot s1 has its scsi0 on local-lvm"},
		"a stopped VM's snapshot": {stopped + onLocal, snapshot, onSecondNode(stopped + onLocal), "Delete its snapshots first"},
	} {
		t.Run(name, func(t *testing.T) {
			c := furnished(t, pvesim.Options{})
			vm := c.New(t, bpg.VMType)
			vm.Apply(test.first)
			c.Do(test.call[0], test.call[1:]...)
			wantForeseen(t, c, vm, test.then, test.says)
			if unchecked := vm.In(c.Unchecked()).TryApply(test.then, nil); !unchecked.Diagnostics.Failed() {
				t.Errorf("the alarm was false: %s", unchecked)
			}
		})
	}
}

func TestASnapshotOnSharedStorageTiesNothing(t *testing.T) {
	c := furnished(t, pvesim.Options{})
	vm, config := c.New(t, bpg.VMType), running+"migrate = true\n"+disk("scsi0", `file_format = "qcow2"`)
	vm.Apply(config)
	c.Do("POST "+vmPath+"/snapshot", "snapname", "s1")
	wantEqual(t, "foreseen", vm.Apply(onSecondNode(config)+disk("scsi1", "")).Foreseen, false)
}

func TestAMigrationThatTheServerWouldRefuseIsForeseen(t *testing.T) {
	for says, device := range map[string]string{
		"its serial0 is a device of the host":               block("serial_device", `device = "/dev/ttyS0"`),
		"its usb0 cannot move while it runs":                block("usb", `mapping = "one"`),
		"holds local:iso/here.iso, which is not on shared":  block("cdrom", `file_id = "local:iso/here.iso"`),
		"since the pci mapping one is not marked for that.": block("hostpci", `device = "hostpci0"`, `mapping = "one"`),
	} {
		t.Run(says, func(t *testing.T) {
			c := furnished(t, pvesim.Options{})
			if err := c.PutFile("px01", "local:iso/here.iso", []byte("iso"), false); err != nil {
				t.Fatal(err)
			}
			vm, config := c.New(t, bpg.VMType), running+"migrate = true\n"+device
			vm.Apply(config)
			wantForeseen(t, c, vm, onSecondNode(config), says)
			if unchecked := vm.In(c.Unchecked()).TryApply(onSecondNode(config), nil); !unchecked.Diagnostics.Failed() {
				t.Errorf("the alarm was false: %s", unchecked)
			}
		})
	}
}

func TestWhatGoesBetweenPlanAndApplyStopsNoGuest(t *testing.T) {
	c := furnished(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	vm.Apply(running + block("clone", "vm_id = 900"))
	outcome := vm.TryApply(running+block("clone", "vm_id = 901"), func() { c.Do("DELETE /nodes/px01/qemu/901"); c.ResetRequests() })
	wantSaid(t, outcome, "Cannot replace VM 200", "no guest 901", "Nothing was changed")
	wantEqual(t, "writes", len(c.Writes()), 0)
}

func TestEveryKindOfReplacementChecksItsSuccessor(t *testing.T) {
	for _, tainted := range []bool{false, true} {
		c := furnished(t, pvesim.Options{})
		vm, config := c.New(t, bpg.VMType), running+block("clone", "vm_id = 900")
		vm.Apply(config)
		vm.Replacing, vm.Tainted = !tainted, tainted
		if outcome := vm.TryApply(config, nil); outcome.Action != plantest.Replace || outcome.Foreseen || outcome.Diagnostics.Failed() {
			t.Fatalf("its own id is in the way: %s", outcome)
		}
		c.Do("DELETE /nodes/px01/qemu/900")
		wantForeseen(t, c, vm, config, "no guest 900")
	}
}

func TestAProtectedGuestFailsThePlan(t *testing.T) {
	vm := furnished(t, pvesim.Options{}).New(t, bpg.VMType)
	vm.Apply(running + "protection = true\n" + block("clone", "vm_id = 900"))
	wantSaid(t, vm.Expect(plantest.Refused, running+"protection = true\n"+block("clone", "vm_id = 901")), "It is protected")
	wantEqual(t, "destroy fails", vm.PlanDestroy().Diagnostics.Failed(), true)
}

func grantsOn(path, privileges string) (grants []pvetest.Grant) {
	for _, name := range strings.Fields(privileges) {
		grants = append(grants, pvetest.Grant{Path: path, Privilege: name})
	}
	return grants
}

const vmPrivileges = "VM.Audit VM.Allocate VM.PowerMgmt VM.Config.CPU VM.Config.Disk VM.Config.HWType VM.Config.Options VM.Config.Network "

func TestPrivilegesAreForeseen(t *testing.T) {
	c := furnished(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	vm.Apply(running)
	vm.In(c.WithToken(c.Token("some", grantsOn("/", vmPrivileges))))
	wantForeseen(t, c, vm, running+block("memory", "dedicated = 1024"), "some@pve!work needs VM.Config.Memory on /vms/200")
	wantForeseen(t, c, vm, running+disk("scsi0", ""), "Datastore.AllocateSpace on /storage/shared")
	wantForeseen(t, c, vm, running+nic(), "SDN.Use on /sdn/zones/localnetwork/vmbr0")

	vm.In(c.WithToken(c.Token("own", grantsOn("/vms/200", vmPrivileges+"VM.Config.Memory")))).Apply(running + block("memory", "dedicated = 1024"))
	vm.Replacing = true
	wantForeseen(t, c, vm, running, "VM.Allocate on /vms", "go with it")
}

func TestATypoIsForeseenForALoginThatSeesLittle(t *testing.T) {
	c := furnished(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	vm.Apply(running + nic())
	vm.In(c.WithToken(c.Token("some", slices.Concat(grantsOn("/vms", vmPrivileges), grantsOn("/pool", "Pool.Allocate"), grantsOn("/sdn/zones/localnetwork", "SDN.Use")))))
	wantForeseen(t, c, vm, running+nic(`bridge = "vmbr7"`), "no bridge or VNet vmbr7")
	wantForeseen(t, c, vm, running+nic()+`pool_id = "nowhere"`, "There is no pool nowhere")
	wantEqual(t, "alarms for a pool that it may not see", len(vm.Plan(running+nic()+`pool_id = "pool-900"`).Diagnostics), 0)
}

func TestWhatALoginMayNotSeeIsNoAlarm(t *testing.T) {
	c := furnished(t, pvesim.Options{})
	config := "pool_id = \"pool-900\"\n" + nic() + block("initialization", `datastore_id = "shared"`, `user_data_file_id = "shared:snippets/user.yaml"`)
	vm := c.New(t, bpg.VMType)
	vm.Apply(stopped + config)
	vm.In(c.WithToken(c.Token("blind", grantsOn("/pool/pool-900", "VM.Audit VM.PowerMgmt VM.Config.Options"))))
	if outcome := vm.Apply(running + "started = true\n" + config); outcome.Diagnostics != nil {
		t.Error(outcome)
	}
}

// planAll plans creations in one run, and returns what the last one says.
func planAll(t *testing.T, c *pvetest.Cluster, typesAndBodies ...string) (last plantest.Outcome) {
	t.Helper()
	c.Configure(t)
	for pair := range slices.Chunk(typesAndBodies, 2) {
		resource := c.Provider.Resources[pair[0]]
		config := plantest.Decode(t, resource.Schema(), pair[1])
		_, last.Diagnostics = resource.Plan(t.Context(), plugin.State{Value: cty.NullVal(config.Type())}, config)
	}
	return last
}

func download(url string) string {
	return "node_name = \"px01\"\ndatastore_id = \"shared\"\ncontent_type = \"iso\"\nurl = \"" + url + "\""
}

func TestWhatTheSameApplyMakesIsNoAlarm(t *testing.T) {
	web := httptest.NewServer(http.FileServerFS(fstest.MapFS{"new.iso": {Data: []byte("x")}}))
	defer web.Close()
	c := furnished(t, pvesim.Options{})
	for _, test := range [][3]string{
		{bpg.PoolType, `pool_id = "new"`, `pool_id = "new"`},
		{bpg.VMType, "node_name = \"px01\"\nvm_id = 899\ntemplate = true", block("clone", "vm_id = 899")},
		{"proxmox_network_linux_bridge", "node_name = \"px01\"\nname = \"vmbr7\"", nic(`bridge = "vmbr7"`)},
		{"proxmox_sdn_vnet", "id = \"blue\"\nzone = \"one\"", nic(`bridge = "blue"`)},
		{"proxmox_storage_directory", "id = \"fast\"\npath = \"/mnt/fast\"", edited(t, disk("scsi0", ""), "shared", "fast")},
		{"proxmox_download_file", download(web.URL + "/new.iso"), block("cdrom", `file_id = "shared:iso/new.iso"`)},
	} {
		if alone := planAll(t, c, bpg.VMType, running+test[2]); alone.Diagnostics == nil {
			t.Errorf("%s needs nothing", test[2])
		}
		if together := planAll(t, c, test[0], test[1], bpg.VMType, running+test[2]); together.Diagnostics != nil {
			t.Errorf("after %s: %s", test[0], together)
		}
	}
	wantSaid(t, planAll(t, c, "proxmox_download_file", download(web.URL+"/gone.iso"), bpg.VMType, running+block("cdrom", `file_id = "shared:iso/gone.iso"`)), "cannot provide that", "404")
	wantSaid(t, planAll(t, c, bpg.VMType, running, bpg.VMType, stopped), "takes guest 200 too")
}

func TestWhatTheSameApplyCannotProvideCostsNoGuest(t *testing.T) {
	web := httptest.NewServer(http.FileServerFS(fstest.MapFS{"tiny.iso": {Data: []byte("x")}}))
	defer web.Close()
	const template, fast = "node_name = \"px02\"\ntemplate = true\n", "id = \"fast\"\npath = \"/mnt/fast\"\n"
	onFast := edited(t, disk("scsi0", ""), "shared", "fast")
	for _, test := range []struct{ typeName, made, needed, says string }{
		{bpg.PoolType, `pool_id = "old"`, `pool_id = "old"`, "The pool old exists already"},
		{"proxmox_download_file", download(web.URL + "/tiny.iso"), block("cdrom", `file_id = "shared:iso/tiny.iso"`), "exists already"},
		{bpg.VMType, template + "vm_id = 901", block("clone", "vm_id = 901"), "The id 901 is taken"},
		{bpg.VMType, template + "vm_id = 899\n" + edited(t, disk("scsi0", ""), "shared", "local-lvm"), block("clone", "vm_id = 899", "full = false"), "does not share"},
		{"proxmox_storage_directory", fast + `content = ["iso"]`, onFast, "would not have the content type images"},
		{"proxmox_storage_directory", fast + `nodes = ["px02"]`, onFast, "not available on node px01"},
	} {
		c := furnished(t, pvesim.Options{})
		c.Do("POST /pools", "poolid", "old")
		vm := c.New(t, bpg.VMType)
		vm.Apply(running)
		planAll(t, c, test.typeName, test.made)
		resource, nothing := c.Provider.Resources[bpg.VMType], cty.NullVal(vm.Value.Type())
		secondHalf, problems := resource.Plan(t.Context(), plugin.State{Value: nothing, Private: vm.Private}, plantest.Decode(t, resource.Schema(), running+test.needed))
		if !plantest.Says(problems, "cannot be replaced", test.says) {
			t.Errorf("the plan does not say %q: %v", test.says, problems)
		}
		c.Configure(t)
		c.ResetRequests()
		if _, problems = resource.Apply(t.Context(), vm.Value, plugin.State{Value: nothing, Private: secondHalf.Private}, nothing); !problems.Failed() || c.Writes() != nil {
			t.Errorf("although %s, the destruction has sent %v", test.says, c.Writes())
		}
	}
}

func TestTheRoomOfOneApplyAddsUp(t *testing.T) {
	c := furnished(t, pvesim.Options{})
	c.Do("POST /storage", "storage", "thick", "type", "lvm", "vgname", "thick", "content", "images,rootdir")
	vm := func(storage string) string {
		return `node_name = "px01"` + "\n" + block("disk", `interface = "scsi0"`, `datastore_id = "`+storage+`"`, "size = 3000")
	}
	wantEqual(t, "alarms for one", len(planAll(t, c, bpg.VMType, vm("thick")).Diagnostics), 0)
	wantEqual(t, "alarms on a thin storage", len(planAll(t, c, bpg.VMType, vm("local-lvm"), bpg.VMType, vm("local-lvm")).Diagnostics), 0)
	wantSaid(t, planAll(t, c, bpg.VMType, vm("thick"), bpg.VMType, vm("thick")), "4096.0 GiB free", "needs 6000.0 GiB")

	wantSaid(t, planAll(t, c, bpg.ContainerType, edited(t, container, "disk {", "mount_point {\nvolume = \"thick\"\nsize = \"5000G\"\npath = \"/data\"\n}\ndisk {")), "needs 5000.0 GiB")

	large := c.New(t, bpg.VMType)
	large.Apply(vm("thick"))
	large.Replacing = true
	wantEqual(t, "a replacement has the room of its predecessor", large.TryApply(vm("thick"), nil).Diagnostics.Err(), nil)
}

func TestTheChecksDoNotGrowWithTheGuests(t *testing.T) {
	var counts []int
	for _, size := range []int{10, 1000} {
		c := furnished(t, pvesim.Options{})
		c.Workspace = c.WithDocumentedToken()
		var all []string
		for i := range size {
			all = append(all, bpg.VMType, "vm_id = "+strconv.Itoa(1000+i)+"\nnode_name = \""+c.Nodes()[i%2]+"\"\npool_id = \"pool-900\"\n"+
				block("clone", "vm_id = 900")+disk("scsi1", "")+nic()+block("cdrom", `file_id = "shared:iso/tiny.iso"`))
		}
		c.ResetRequests()
		wantEqual(t, "alarms", len(planAll(t, c, all...).Diagnostics), 0)
		counts = append(counts, len(c.Requests()))
	}
	if counts[0] != counts[1] || counts[0] > 12 {
		t.Errorf("the plans of 10 and of 1,000 guests took %v requests", counts)
	}
}
