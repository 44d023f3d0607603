package provider

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"fixpoint/internal/sim/onesim"
	"fixpoint/internal/testkit/plantest"
)

func TestImageIsReplacedOnlyByAnEdit(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	with := func(more string) string {
		return lines(`name = "data"; datastore_id = {images}; type = "DATABLOCK"; persistent = true; ` + more)
	}
	image, id := c.applied("image", with("size = 64"))
	says(t, image.Expect(plantest.Replace, with("size = 128")), "data lost")
	says(t, image.Expect(plantest.Nothing, with(`size = 64; format = "qcow2"`)), "cannot convert")

	_, vm := c.applied(machine, small+block("disk", fmt.Sprintf("image_id = %d", id)))
	c.do("vm.diskresize", vm, 0, "256")
	says(t, image.Expect(plantest.Nothing, with("size = 64")), "keeps its size")
	says(t, c.resource("image").Import(strconv.Itoa(id)).Expect(plantest.Nothing, with("size = 64")), "keeps its size")

	_, id = c.applied("image", lines(`name = "copy"; datastore_id = {images}; clone_from_image = "{own}img2"`))
	equal(t, "whether the copy of a persistent image is persistent", c.info("image", id).Get("PERSISTENT"), "0")
}

func TestImageThatTheDriverCannotMakeIsTracked(t *testing.T) {
	c := newSimulator(t, onesim.Options{})
	defer c.FailDriver(onesim.DriverCreateImage, "disk full")()
	failed := c.resource("image")
	says(t, failed.TryApply(lines(`name = "failed"; datastore_id = {images}; size = 1`), nil), "disk full")
	failed.Destroy()
}

func TestCephDatastores(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	_, id := c.applied("datastore", lines(`name = "{own}images"; type = "IMAGE"; bridge_list = ["a", "b"]`)+block("ceph", `pool_name = "one"; trash = true`))
	template := c.info("datastore", id).Child("TEMPLATE")
	equal(t, "the template", template.Get("DS_MAD")+" "+template.Get("DISK_TYPE")+" "+template.Get("BRIDGE_LIST"), "ceph RBD a b")

	system := func(local bool) string {
		return lines(`name = "{own}system2"; type = "system"`) + block("ceph", fmt.Sprintf(`pool_name = "one"; local_storage = %t`, local))
	}
	datastore, id := c.applied("datastore", system(true))
	equal(t, "type and driver", c.info("datastore", id).Get("TYPE")+c.info("datastore", id).Get("TM_MAD"), "1ssh")
	datastore.Apply(system(false))
	equal(t, "the driver", c.info("datastore", id).Get("TM_MAD"), "ceph")
	datastore.Expect(plantest.Replace, strings.Replace(system(false), `"system"`, `"image"`, 1))
	says(t, c.resource("datastore").Expect(plantest.Refused, lines(`name = "x"; type = "image"`)), "has no driver")
}

func TestAutomaticVLAN(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	base := lines(`name = "tagged"; type = "802.1q"; physical_device = "eth0"`)
	network, id := c.applied("virtual_network", base+"automatic_vlan_id = true")
	equal(t, "the VLAN", network.Get("vlan_id"), strconv.Quote(c.info("vn", id).Get("VLAN_ID")))
	network.Apply(base + lines(`automatic_vlan_id = true; dns = "10.0.0.1"`))
	c.resource("virtual_network").Import(strconv.Itoa(id)).Expect(plantest.Nothing, base+lines(`automatic_vlan_id = true; dns = "10.0.0.1"`))
	says(t, network.Expect(plantest.Nothing, base+lines(`vlan_id = "77"; dns = "10.0.0.1"`)), "keeps a VLAN id")
	network.Expect(plantest.Replace, base+lines(`vlan_id = "77"; automatic_vlan_id = false`))
}

func TestRangesOfTwoOwners(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	inline := `name = "n"` + block("ar", `ip4 = "10.8.0.1"; size = 8`)
	network, id := c.applied("virtual_network", inline+`hold_ips = ["10.8.0.2"]`)
	separate := lines(fmt.Sprintf(`virtual_network_id = %d; ip4 = "10.9.0.1"; size = 8; hold_ips = ["10.9.0.2"]; custom = { gateway = "10.9.0.9" }`, id))
	addressRange, _ := c.applied("virtual_network_address_range", separate)
	network.Expect(plantest.Nothing, inline+`hold_ips = ["10.8.0.2"]`)
	addressRange.Apply(strings.Replace(separate, "size = 8", "size = 9", 1))
	network.Apply(`name = "n"`)
	pool := c.info("vn", id).Child("AR_POOL")
	equal(t, "what is left", column(pool, "AR", "GATEWAY")+" "+column(pool.Child("AR", "LEASES"), "LEASE", "IP"), "10.9.0.9 10.9.0.2")

	// Another range under our id is not ours to change or destroy.
	c.do("vn.rm_ar", id, 1, true)
	c.do("vn.add_ar", id, "AR=[TYPE=IP4,IP=10.7.0.1,SIZE=1]")
	c.do("vn.add_ar", id, "AR=[TYPE=IP4,IP=10.6.0.1,SIZE=1]")
	addressRange.Expect(plantest.Create, separate)
	if problems := c.resource("virtual_network_address_range").TryImport("0"); !plantest.Says(problems, "NETWORK_ID:RANGE_ID") {
		t.Errorf("an import without the network says %v", problems)
	}

	reservation, _ := c.applied("virtual_network", lines(`name = "mine"; reservation_vnet = {net0}; reservation_size = 4`))
	reservation.Expect(plantest.Replace, lines(`name = "mine"; reservation_vnet = {net0}; reservation_size = 5`))
}

func TestRouterWithVMs(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	_, id := c.applied("virtual_router", lines(`name = "edge"; instance_template_id = {vr}`))
	own := fmt.Sprintf("virtual_router_id = %d\n", id)
	first, vm := c.applied("virtual_router_instance", own)
	floating, _ := c.applied("virtual_router_nic", own+lines(`network_id = {net0}; floating_ip = true; ip = "10.0.0.99"`))
	plain, _ := c.applied("virtual_router_nic", own+"network_id = {net1}")
	equal(t, "the VM's NICs", column(c.conf(vm), "NIC", "VROUTER_IP"), "10.0.0.99 ")
	first.Expect(plantest.Nothing, own)

	floating.Destroy()
	second, _ := c.applied("virtual_router_instance", own)
	if problems := plain.TryDestroy(); !plantest.Says(problems, "number their NICs differently") {
		t.Errorf("the detach says %v", problems)
	}
	second.Destroy()
	plain.Destroy()
	equal(t, "the VM's NICs", len(c.conf(vm).All("NIC")), 0)
}

func TestRouterPermissionsSpareTheRouterWithItsVMsID(t *testing.T) {
	c := newSimulator(t, onesim.Options{})
	router := func(permissions string) string {
		return lines(`name = "edge"; instance_template_id = {vr}; permissions = "` + permissions + `"`)
	}
	edge, id := c.applied("virtual_router", router("600"))
	c.applied("virtual_router_instance", fmt.Sprintf("virtual_router_id = %d", id))
	says(t, edge.TryApply(router("660"), nil), "would also change the permissions of router 0")
	equal(t, "the other router's permissions", c.info("vrouter", 0).Get("PERMISSIONS", "GROUP_U"), "0")
	c.do("vrouter.delete", 0)
	edge.Apply(router("660"))
}

func TestQuotasOfSeveralOwners(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	limits := "user_id = {ada}" + block("vm", "cpu = 0.125; memory = 123456789")
	vms, _ := c.applied("user_quotas", limits)
	leases := "user_id = {ada}" + block("network", "id = {net0}; leases = 4") + block("network", "id = {net1}")
	networks, _ := c.applied("user_quotas", leases)
	c.do("user.quota", c.id("ada"), "NETWORK=[ID={net2},LEASES=9]")
	vms.Expect(plantest.Nothing, limits)
	networks.Expect(plantest.Nothing, leases)
	networks.Destroy()
	equal(t, "the leases left", column(c.info("user", c.id("ada")).Child("NETWORK_QUOTA"), "NETWORK", "LEASES"), "9")

	imported := c.resource("user_quotas").Import("{ada}:VM")
	imported.Expect(plantest.Nothing, limits)
	equal(t, "the import", imported.Get("[type, network]"), `["vm", []]`)
	imported.Destroy()
	equal(t, "the VM limits", len(c.info("user", c.id("ada")).Child("VM_QUOTA").Elements()), 0)
	equal(t, "the leases left", column(c.info("user", c.id("ada")).Child("NETWORK_QUOTA"), "NETWORK", "LEASES"), "9")
}

func TestUserKeepsAWayIn(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	with := func(more string) string { return lines(`name = "{own}eve"; password = "s3cret"; ` + more) }
	user, id := c.applied("user", with(`auth_driver = "ssh"; primary_group = 1; groups = [{team}]`))
	says(t, user.Expect(plantest.Refused, `name = "{own}eve"`), "needs a password")
	user.Apply(with("primary_group = {team}; groups = [1]"))
	equal(t, "the groups", strings.Join(c.info("user", id).IDs("GROUPS"), " "), c.local("1 {team}"))
	user.Expect(plantest.Nothing, with("groups = [1, {team}]"))
	user.Expect(plantest.Replace, strings.Replace(with(""), "eve", "ivy", 1))

	c.logIn("{own}eve", "s3cret")
	_, problems := c.ReadData(t, "opennebula_zone", "id = 0")
	equal(t, "the new user's login", problems.Err(), nil)
}

func TestGroupIsEmptiedBeforeItGoes(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	group, id := c.applied("group", lines(`name = "{own}ops"; users = [{ada}]; admins = [{ada}]`))
	c.do("user.chgrp", c.id("bob"), id)
	group.Destroy()
	equal(t, "the primary group of a former member", c.info("user", c.id("bob")).Get("GID"), "1")
}

func TestBuiltInGroupKeepsItsMembers(t *testing.T) {
	c := newSimulator(t, onesim.Options{})
	if problems := c.resource("group").Import("1").TryDestroy(); !plantest.Says(problems, "cannot be deleted") {
		t.Errorf("destroying a built-in group says %v", problems)
	}
	equal(t, "the members of the built-in group", strings.Join(c.info("group", 1).IDs("USERS"), " "), "2 3")
}

func TestTemplateKeepsWhatItCannotExpress(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.do("template.update", c.id("tpl0"), "DISK=[IMAGE={own}img1,IMAGE_UNAME=oneadmin,READONLY=YES]\nLOGO=debian.png\nINPUT=[TYPE=tablet]\nINPUT=[TYPE=mouse]", 1)
	c.resource("template").Import("{tpl0}").Apply(`name = "{own}tpl0"` + block("disk", "image_id = {img0}"))
	template := c.info("template", c.id("tpl0")).Child("TEMPLATE")
	equal(t, "the disk", template.Get("DISK", "IMAGE_ID")+template.Get("DISK", "IMAGE")+template.Get("DISK", "READONLY"), c.local("{img0}YES"))
	equal(t, "the rest", template.Get("LOGO")+" "+column(template, "INPUT", "TYPE")+" "+column(template, "NIC", "NETWORK_ID"), c.local("debian.png tablet mouse {net1}"))

	c.applied("template", `name = "by-section"`+block("template_section", `name = "FEATURES"; elements = { ACPI = "YES", GIC = "2" }`))
}

func TestRemovingARuleKeepsTheOthers(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	with := func(ports ...string) (body string) {
		for _, port := range ports {
			body += block("rule", `protocol = "TCP"; rule_type = "INBOUND"; range = "`+port+`"`)
		}
		return `name = "g"` + body
	}
	group, id := c.applied("security_group", with("22", "80", "443"))
	for _, ports := range [][]string{{"80", "443"}, {"443", "25", "80"}, {"8080"}} {
		group.Apply(with(ports...))
		equal(t, "the number of rules", len(c.info("secgroup", id).Child("TEMPLATE").All("RULE")), len(ports))
	}
	c.do("secgroup.update", id, "RULE=[PROTOCOL=ALL,RULE_TYPE=INBOUND]\nRULE=[PROTOCOL=TCP,RULE_TYPE=INBOUND,RANGE=8080]", 1)
	group.Apply(with("8080"))
	equal(t, "the rules after a repair", column(c.info("secgroup", id).Child("TEMPLATE"), "RULE", "PROTOCOL"), "TCP")
}

func TestEqualRulesAreKeptApart(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	rule := block("rule", `protocol = "ALL"; rule_type = "OUTBOUND"`)
	group, id := c.applied("security_group", `name = "web"`+rule+rule)
	group.Apply(`name = "web"` + rule + rule + rule)
	equal(t, "the rules", len(c.info("secgroup", id).Child("TEMPLATE").All("RULE")), 3)
}

func TestHoldsOutlastTheirRange(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	with := func(kind string) string {
		return lines(`name = "web"; hold_ips = ["10.9.0.2"]`) + block("ar", `size = 16; ip4 = "10.9.0.1"; ar_type = "`+kind+`"`)
	}
	network, id := c.applied("virtual_network", with("IP4"))
	network.Apply(with("IP4_6"))
	equal(t, "the hold", c.info("vn", id).Get("AR_POOL", "AR", "LEASES", "LEASE", "IP"), "10.9.0.2")
}

func TestNICPutInFrontOfANamedOneDoesNotShareItsName(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	named := block("nic", `network_id = {net0}; name = "a"`)
	_, id := c.applied("template", small+named)
	c.resource("template").Import(strconv.Itoa(id)).Apply(small + block("nic", "network_id = {net0}") + named)
	equal(t, "the names", column(c.info("template", id).Child("TEMPLATE"), "NIC", "NAME"), " a")
}

func TestRuleThatTheServerWouldRefuseReplacesNothing(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	with := func(resource string) string {
		return lines(`user = "#{ada}"; rights = "USE"; zone = "*"; resource = "` + resource + `"`)
	}
	rule, _ := c.applied("acl", with("GROUP/#{team}"))
	if problems := rule.Plan(with("IMAGE/#{img0}")).Diagnostics; !plantest.Says(problems, "in all zones") {
		t.Errorf("a rule for one image in all zones gives %v", problems)
	}
}

func TestUnknownAddressManagerIsNamed(t *testing.T) {
	t.Parallel()
	body := lines(`virtual_network_id = {net0}; ip4 = "10.9.0.1"; size = 16; ipam = "absent"`)
	says(t, newCloud(t).resource("virtual_network_address_range").TryApply(body, nil), `the address manager "absent"`)
}

// The incumbent would plan to reset it.
func TestWhatAReservationInheritsStaysOutOfState(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.enrichSources()
	body := lines(`name = "mine"; reservation_vnet = {net1}; reservation_size = 4`)
	reservation, id := c.applied("virtual_network", body)
	reservation.Apply(body + `gateway = "10.1.0.253"`)
	equal(t, "state", reservation.Get("[type, mtu, dns, gateway]"), `["bridge", 1500, null, "10.1.0.253"]`)
	equal(t, "the server's DNS", c.info("vn", id).Get("TEMPLATE", "DNS"), "10.1.0.2")
	reservation.Apply(body + "mtu = 1500")
	equal(t, "an MTU that is stated as the default", c.info("vn", id).Get("TEMPLATE", "MTU"), "1500")
}
