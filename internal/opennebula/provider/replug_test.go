package provider

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"fixpoint/internal/testkit/plantest"
)

// handedOver has the administrator make a VM from a template, and imports it as an ordinary user who owns it.
func (c *cloud) handedOver(template string) (*plantest.Instance, int) {
	const users = 1
	ada := c.id("ada")
	id := c.do("vm.allocate", "NAME=web\nCPU=0.1\nMEMORY=128\n"+template, false).ID
	c.do("vm.chown", id, ada, users)
	c.do("image.chown", c.id("img2"), ada, users)
	c.do("vn.chown", c.id("net0"), ada, users)
	c.logIn("{own}ada", "secret")
	return c.resource(machine).Import(strconv.Itoa(id)), id
}

func TestUserReplugsNICWithRestrictedDefault(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	vm, id := c.handedOver("NIC_DEFAULT=[FILTER=clean-traffic]\nNIC=[NETWORK_ID={net0}]")
	vm.Apply(small + block("nic", `network_id = {net0}; model = "virtio"`))
	equal(t, "the model and filter", c.conf(id).Get("NIC", "MODEL")+" "+c.conf(id).Get("NIC", "FILTER"), "virtio clean-traffic")
}

func TestUserKeepsDeviceThatOnlyAnAdministratorCanAttach(t *testing.T) {
	t.Parallel()
	for key, device := range map[string][2]string{
		"INBOUND_AVG_BW": {"NIC=[NETWORK_ID={net0},INBOUND_AVG_BW=1000]", block("nic", `network_id = {net0}; model = "virtio"`)},
		"MAC":            {`NIC=[NETWORK_ID={net0},MAC="02:00:00:00:00:05"]`, block("nic", `network_id = {net0}; model = "virtio"`)},
		"TOTAL_IOPS_SEC": {"DISK=[IMAGE_ID={img2},TOTAL_IOPS_SEC=100]", block("disk", `image_id = {img2}; cache = "none"`)},
	} {
		c := newCloud(t)
		c.do("vn.add_ar", c.id("net0"), `AR=[TYPE=ETHER,MAC="02:00:00:00:00:01",SIZE=8]`)
		vm, _ := c.handedOver(device[0])
		c.ResetRequests()
		says(t, vm.TryApply(small+device[1], nil), "was not detached", key)
		equal(t, "whether a device with "+key+" was detached", slices.Contains(c.writes(), "one.vm.detach") || slices.Contains(c.writes(), "one.vm.detachnic"), false)
	}
}

func TestBootDevicesAreNotReplugged(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	with := func(boot, disk, nic string) string {
		return small + block("os", `arch = "x86_64"; boot = "`+boot+`"`) +
			blocks("disk", "image_id = {img2}; "+disk, "image_id = {img0}") + blocks("nic", "network_id = {net0}; "+nic, "network_id = {net1}")
	}
	vm, id := c.applied(machine, with("disk0,nic0", "", ""))
	says(t, vm.Expect(plantest.Nothing, with("disk0,nic0", `cache = "none"`, "")), "os.boot names disk0")
	says(t, vm.Expect(plantest.Nothing, with("disk0,nic0", "", `model = "virtio"`)), "os.boot names nic0")
	vm.Apply(with("disk1,nic1", `cache = "none"`, `model = "virtio"`))
	equal(t, "the caches", column(c.conf(id), "DISK", "CACHE"), " none")
	says(t, vm.Apply(with("disk1,nic1", `cache = "none"`, `model = "e1000"`)+"keep_nic_order = true"), "keeps NIC 1 in its place")
	equal(t, "the NICs", column(c.conf(id), "NIC", "NIC_ID"), "1 2")
}

func TestRepluggedDiskKeepsItsOptions(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	id := c.do("vm.allocate", "NAME=web\nCPU=0.1\nMEMORY=128\nDISK=[IMAGE_ID={img0},TARGET=vda]\nDISK=[IMAGE_ID={img2},TARGET=vdb,READONLY=YES,TOTAL_IOPS_SEC=100]", false).ID
	vm := c.resource(machine).Import(strconv.Itoa(id))
	options := func() string {
		disk := c.conf(id).Find("DISK", "IMAGE_ID", c.local("{img2}"))
		return fmt.Sprint([]string{disk.Get("TARGET"), disk.Get("CACHE"), disk.Get("READONLY"), disk.Get("TOTAL_IOPS_SEC")})
	}
	vm.Apply(small + blocks("disk", "image_id = {img0}", `image_id = {img2}; cache = "none"`))
	equal(t, "the options", options(), "[vdb none YES 100]")
	clash := small + blocks("disk", "image_id = {img0}", `image_id = {img2}; cache = "writeback"; target = "vda"`)
	says(t, vm.TryApply(clash, nil), "Another of its disks has the target vda", "Nothing was changed")
	says(t, vm.In(c.Unchecked()).TryApply(clash, nil), "attached again as it was")
	equal(t, "the options after a refusal", options(), "[vdb none YES 100]")
}

func TestRepluggedNICKeepsALeaseWithoutIP(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"ETHER", `IP6,GLOBAL_PREFIX="2001:db8:1::"`} {
		c := newCloud(t)
		network := c.do("vn.allocate", "NAME=bare\nVN_MAD=dummy\nBRIDGE=br0\nAR=[SIZE=8,TYPE="+kind+"]", -1).ID
		nic := fmt.Sprintf("network_id = %d", network)
		other, _ := c.applied(machine, small+block("nic", nic))
		vm, id := c.applied(machine, small+block("nic", nic))
		other.Destroy()
		lease := func() string { return c.conf(id).Get("NIC", "MAC") + " " + c.conf(id).Get("NIC", "IP6_GLOBAL") }
		before := lease()
		vm.Apply(small + block("nic", nic+`; model = "virtio"`))
		equal(t, "the lease", lease(), before)
	}
}

func TestUserEditsSectionThatHasARestrictedValue(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	vm, id := c.handedOver("CONTEXT=[FILES=/srv/a,A=1]\nRAW=[TYPE=lxc,DATA=\"<devices/>\"]")
	vm.Apply(small + `context = { FILES = "/srv/a", A = "2" }` + block("raw", `type = "kvm"; data = "<devices/>"`))
	equal(t, "the edits", c.conf(id).Get("CONTEXT", "A")+" "+c.conf(id).Get("RAW", "TYPE"), "2 kvm")
}

func TestRolesAndTheirRulesChangeTogether(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	with := func(role string) string {
		return lines(`name = "g"; tags = { ANTI_AFFINED = "web,`+role+`" }`) + blocks("role", `name = "web"`, `name = "`+role+`"`)
	}
	group, id := c.applied("virtual_machine_group", with("cache"))
	group.Apply(with("db"))
	equal(t, "the roles", column(c.info("vmgroup", id).Child("ROLES"), "ROLE", "NAME"), "web db")
	equal(t, "the rule", c.info("vmgroup", id).Get("TEMPLATE", "ANTI_AFFINED"), "web,db")
}

func TestDisksOfARoutersVMOnlyGrow(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	const base = "virtual_router_id = {router}\n"
	persistent := block("disk", `image_id = {img2}; cache = "none"`)
	vm, id := c.applied("virtual_router_instance", base+block("disk", "image_id = {img0}")+persistent)
	grown := block("disk", "image_id = {img0}; size = 128")
	vm.Apply(base + grown + persistent)
	equal(t, "the sizes", column(c.conf(id), "DISK", "SIZE"), "128 64")
	for _, disks := range []string{
		grown + persistent + block("disk", "image_id = {img1}"), grown, grown + block("disk", "image_id = {img1}"),
		grown + block("disk", `image_id = {img2}; cache = "writeback"`),
	} {
		c.ResetRequests()
		says(t, vm.Fork().TryApply(base+disks, nil), "no disk of a router's VM")
		equal(t, "the writes", len(c.writes()), 0)
	}
	vm.Expect(plantest.Replace, base+`on_disk_change = "recreate"`+grown)
}

func TestAliasMayNotHaveItsParentsName(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	devices := block("nic", `network_id = {net0}; name = "one"`) + block("nic_alias", `network_id = {net0}; name = "one"; parent = "one"`)
	says(t, c.resource(machine).Expect(plantest.Refused, small+devices), "cannot give an alias the name of the NIC one")
}
