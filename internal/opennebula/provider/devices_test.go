package provider

import (
	"strconv"
	"strings"
	"testing"

	"fixpoint/internal/testkit/plantest"
)

func blocks(name string, each ...string) (text string) {
	for _, attributes := range each {
		text += block(name, attributes)
	}
	return text
}

func TestDisksAreMatchedByIdentity(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	with := func(disks ...string) string { return small + blocks("disk", disks...) }
	vm, id := c.applied(machine, with("image_id = {img0}; size = 128", "image_id = {img0}; size = 256", "image_id = {img1}"))
	disks := func() string {
		return column(c.conf(id), "DISK", "DISK_ID") + " / " + column(c.conf(id), "DISK", "SIZE")
	}

	vm.Expect(plantest.Nothing, with("image_id = {img1}", "image_id = {img0}; size = 256", "image_id = {img0}; size = 128"))
	vm.Apply(with("image_id = {img0}; size = 256", "image_id = {img0}; size = 512", "image_id = {img1}"))
	equal(t, "ids and sizes after growing both", disks(), "0 1 2 / 256 512 64")
	says(t, vm.TryApply(with("image_id = {img0}; size = 256", "image_id = {img0}; size = 300", "image_id = {img1}"), nil), "cannot shrink", "will fail")

	says(t, vm.Apply(with("image_id = {img0}; size = 512", "image_id = {img1}")), c.local("will lose disk 0 (image {img0}) and its data"))
	equal(t, "ids and sizes after removing the first", disks(), "1 2 / 512 64")
	vm.Apply(with(`volatile_type = "swap"; size = 8`, "image_id = {img0}; size = 512", "image_id = {img1}"))
	equal(t, "the ids in state", vm.Get("disk[*].disk_id"), "[3, 1, 2]")
	vm.ApplyLate(with(`volatile_type = "swap"; size = 8`, "image_id = {img0}; size = 512", "image_id = {img1}", "image_id = unknown"),
		with(`volatile_type = "swap"; size = 8`, "image_id = {img0}; size = 512", "image_id = {img1}", "image_id = {img2}"))
	equal(t, "ids and sizes", disks(), "1 2 3 4 / 512 64 8 64")
}

func TestDiskDataIsLostOnlyOnRequest(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	body := small + block("disk", "image_id = {img0}; size = 128")
	vm, id := c.applied(machine, body)
	recreate := `on_disk_change = "recreate"` + "\n"

	c.do("vm.attach", id, "DISK=[IMAGE_ID={img0},SIZE=256]")
	says(t, vm.Expect(plantest.Nothing, recreate+body), c.local("has disk 1 (image {img0}), which the configuration does not describe"))
	body = strings.Replace(body, "128\n}", "256\n}", 1)
	vm.Apply(body)
	equal(t, "the sizes after growing ours to that of the stranger", column(c.conf(id), "DISK", "SIZE"), "256 256")

	tuned := small + block("disk", `image_id = {img0}; size = 256; cache = "none"`)
	says(t, vm.Expect(plantest.Nothing, tuned), "destroys its data")
	vm.Expect(plantest.Replace, recreate+tuned)
	vm.Expect(plantest.Replace, recreate+small+block("disk", "image_id = {img1}"))
	says(t, vm.Expect(plantest.Update, recreate+small+block("disk", "image_id = unknown")), "may lose a disk")

	says(t, vm.In(c.Unchecked()).TryApply(small+block("disk", "image_id = 99999999"), nil), "no disk was detached")
	equal(t, "the images", column(c.conf(id), "DISK", "IMAGE_ID"), c.local("{img0} {img0}"))
	vm.Apply(small + block("disk", "image_id = {img1}"))
	equal(t, "the images after a swap", column(c.conf(id), "DISK", "IMAGE_ID"), c.local("{img0} {img1}"))

	// The server gives the id of our disk to somebody else's.
	c.do("vm.detach", id, 2)
	c.do("vm.attach", id, "DISK=[IMAGE_ID={img2}]")
	vm.Apply(recreate + small + block("disk", "image_id = {img1}"))
	equal(t, "the images after a repair", column(c.conf(id), "DISK", "IMAGE_ID"), c.local("{img0} {img2} {img1}"))

	imported := c.resource(machine).Import(strconv.Itoa(id))
	imported.Expect(plantest.Nothing, recreate+small)
	imported.Expect(plantest.Nothing, recreate+small+block("disk", "image_id = {img1}"))
}

func TestNICsKeepTheirPlugAndAddress(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.do("vn.update", c.id("net0"), `SECURITY_GROUPS="0,{sg1}"`+"\nGATEWAY=10.0.0.254", 1)
	with := func(nics ...string) string { return small + blocks("nic", nics...) }
	vm, id := c.applied(machine, with("network_id = {net0}", `network_id = {net1}; gateway = "10.1.0.9"`))
	addresses := column(c.conf(id), "NIC", "IP")
	vm.Expect(plantest.Nothing, with(`network_id = {net1}; gateway = "10.1.0.9"`, "network_id = {net0}; security_groups = [{sg1}]"))

	c.ResetRequests()
	outcome := vm.Apply(with("network_id = {net0}; security_groups = [{sg0}]", `network_id = {net1}; gateway = "10.1.0.9"`))
	equal(t, "the writes", strings.Join(c.writes(), " "), "one.vm.attachsg")
	equal(t, "the changes", strings.Join(outcome.Changes, "; "),
		c.local("nic[0].computed_security_groups: [0, {sg1}] -> (known after apply); nic[0].security_groups: [] -> [{sg0}]"))

	c.do("vm.updatenic", id, 0, "NIC=[INBOUND_AVG_BW=1000]", 1)
	says(t, vm.Apply(with(`network_id = {net0}; model = "virtio"; security_groups = [{sg0}]`, "network_id = {net1}")), "NIC 0 detached and attached again")
	equal(t, "the addresses", column(c.conf(id), "NIC", "IP"), addresses)
	equal(t, "the gateways", column(c.conf(id), "NIC", "GATEWAY"), "10.0.0.254 ")
	equal(t, "the limits", column(c.conf(id), "NIC", "INBOUND_AVG_BW"), "1000 ")
	equal(t, "the groups", column(c.conf(id), "NIC", "SECURITY_GROUPS"), c.local("0,{sg0},{sg1} 0"))

	vm.Apply(with("network_id = {net2}", "network_id = {net1}") + "keep_nic_order = true")
	equal(t, "the networks", column(c.conf(id), "NIC", "NETWORK_ID"), c.local("{net2} {net1}"))
	equal(t, "the first address", vm.Get("ip"), strconv.Quote(c.conf(id).Get("NIC", "IP")))
	says(t, vm.Expect(plantest.Nothing, with("network_mode_auto = true", "network_id = {net1}")), "only when the VM is made")
}

func TestUnknownKeepNICOrderAnnouncesWhatItMayReplug(t *testing.T) {
	t.Parallel()
	for keep, networks := range map[string]string{"true": "{net0} {net1}", "false": "{net1} {net0}"} {
		c := newCloud(t)
		vm, id := c.applied(machine, small+blocks("nic", "network_id = {net0}", "network_id = {net1}"))
		edited := small + blocks("nic", `network_id = {net0}; model = "virtio"`, "network_id = {net1}") + "keep_nic_order = "
		says(t, vm.Expect(plantest.Update, edited+"unknown"), "NIC 1 detached and attached again")
		vm.ApplyLate(edited+"unknown", edited+keep)
		equal(t, "the networks", column(c.conf(id), "NIC", "NETWORK_ID"), c.local(networks))
	}
}

func TestAliasesFollowTheirParent(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	alias := block("nic_alias", `network = "{own}net1"; parent = "front"`)
	vm, id := c.applied(machine, small+block("nic", `network_id = {net0}; name = "front"`)+alias)
	address := c.conf(id).Get("NIC_ALIAS", "IP")
	vm.Apply(small + block("nic", `network_id = {net0}; name = "front"; model = "virtio"`) + alias)
	vm.Apply(small + block("nic", `network_id = {net2}; name = "front"`) + alias)
	equal(t, "the alias", column(c.conf(id), "NIC_ALIAS", "IP"), address)
	equal(t, "the parent's aliases", vm.Get("nic[0].computed_alias_ids"), strconv.Quote(c.conf(id).Get("NIC_ALIAS", "NIC_ID")))
	says(t, vm.Expect(plantest.Refused, small+alias), "would lose the NIC front")
	vm.Apply(small)
	equal(t, "the devices left", len(c.conf(id).All("NIC"))+len(c.conf(id).All("NIC_ALIAS")), 0)
}

func TestDiskIsNotGivenUpForOneThatCannotBeMade(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	vm, _ := c.applied(machine, small+block("disk", "image_id = {img0}"))
	says(t, vm.Expect(plantest.Refused, small+block("disk", `volatile_type = "fs"`)), "needs a size")
}

func TestUnknownImageMayTurnOutToBeAnExistingDisks(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	known, open := block("disk", "image_id = {img0}"), block("disk", "image_id = unknown")
	vm, id := c.applied(machine, small+known)
	equal(t, "whether a disk added last is a risk", vm.Expect(plantest.Update, small+known+open).Says("may lose a disk"), false)
	vm.ApplyLate(small+open+known, small+known+known)
	equal(t, "the disks", column(c.conf(id), "DISK", "IMAGE_ID"), c.local("{img0} {img0}"))
}
