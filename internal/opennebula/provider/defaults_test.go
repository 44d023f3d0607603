package provider

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"fixpoint/internal/sim/onesim"
	"fixpoint/internal/testkit/plantest"
)

func TestUserIsNoAdministratorUnlessItSaysSo(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	body := lines(`name = "{own}eve"; password = "s3cret"`)
	user, id := c.applied("user", body)
	groups := func() string { return strings.Join(c.info("user", id).IDs("GROUPS"), " ") }
	equal(t, "the groups of a new user", groups(), "1")
	user.Apply(body + "primary_group = 0")
	equal(t, "the groups", groups(), "0")
	user.Apply(body)
	equal(t, "the groups without primary_group", groups(), "1")
}

func TestWhatTheServerDoesNotChooseIsResetAndWatched(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	network, datastore := lines(`name = "web"; type = "ovswitch"; bridge = "ovs0"`), walks()["datastore"].Base
	for _, test := range []struct{ name, pool, base, stated, key, outside, want string }{
		{"virtual_network", "vn", network, `vlan_id = "210"`, "VLAN_ID", "99", ""},
		{"virtual_network", "vn", network, `physical_device = "eth0"`, "PHYDEV", "eth1", ""},
		{"virtual_network", "vn", network, "security_groups = [{sg0}]", "SECURITY_GROUPS", "{sg1}", "0"},
		{"image", "image", walks()["image"].Base, `target = "vdx"`, "TARGET", "vdy", ""},
		{"datastore", "datastore", datastore, `driver = "qcow2"`, "DRIVER", "raw", ""},
		{"datastore", "datastore", datastore, `safe_directories = "/srv"`, "SAFE_DIRS", "/etc", "/var/tmp"},
		{"datastore", "datastore", datastore, `restricted_directories = "/srv"`, "RESTRICTED_DIRS", "/none", "/"},
	} {
		instance, id := c.applied(test.name, test.base+test.stated)
		instance.Apply(test.base)
		equal(t, test.key+" after its removal", c.info(test.pool, id).Get("TEMPLATE", test.key), test.want)
		c.do(test.pool+".update", id, test.key+`="`+test.outside+`"`, 1)
		c.resource(test.name).Import(strconv.Itoa(id)).Expect(plantest.Nothing, test.base)
		instance.Apply(test.base)
		equal(t, test.key+" after a change outside", c.info(test.pool, id).Get("TEMPLATE", test.key), test.want)
		instance.Destroy()
	}

	host, id := c.applied("host", walks()["host"].Base+"cluster_id = {second}")
	host.Apply(walks()["host"].Base)
	equal(t, "the host's cluster", c.info("host", id).Int("CLUSTER_ID"), 0)
	group, id := c.applied("group", lines(`name = "{own}ops"; users = [{ada}]; admins = [{ada}]`))
	group.Apply(lines(`name = "{own}ops"; users = [{ada}]`))
	equal(t, "the administrators", len(c.info("group", id).IDs("ADMINS")), 0)
	plain := lines("virtual_router_id = {router}; network_id = {net0}")
	nic, _ := c.applied("virtual_router_nic", plain+`model = "e1000"`)
	nic.Expect(plantest.Replace, plain)
	tagged := lines(`name = "tagged"; type = "802.1Q"; physical_device = "eth0"`)
	vlan, _ := c.applied("virtual_network", tagged+`vlan_id = "3210"`)
	says(t, vlan.Expect(plantest.Refused, tagged), "needs vlan_id")
}

func TestPlanNamesWhoIsAffected(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	group, id := c.applied("group", lines(`name = "{own}ops"; users = [{ada}]`))
	c.do("user.chgrp", c.id("bob"), id)
	says(t, group.Expect(plantest.Replace, `name = "{own}dev"`), c.local("primary group of {own}bob ({bob})"), c.local("{own}ada ({ada}), who leave it"), "quotas")
	says(t, group.Expect(plantest.Refused, `name = "{own}dev ops"`), "must not hold a space")

	reservation := lines(`name = "mine"; reservation_vnet = {net0}; reservation_first_ip = "10.0.0.50"; reservation_ar_id = 0`)
	network, id := c.applied("virtual_network", reservation+"reservation_size = 4")
	c.do("vn.hold", id, "LEASES=[IP=10.0.0.51]")
	says(t, network.Expect(plantest.Replace, reservation+"reservation_size = 5"), "4 addresses from 10.0.0.50", "holds on 10.0.0.51")
	network.Destroy()
}

func TestDestroySparesTheVMsOfOthers(t *testing.T) {
	t.Parallel()
	c := newSimulator(t, onesim.Options{})
	c.do("vrouter.instantiate", 0, 1, 2, "theirs", false, "")
	for _, name := range []string{"virtual_router", "datastore"} {
		if problems := c.resource(name).Import("0").TryDestroy(); !problems.Failed() || !plantest.Says(problems, "VM 0 (theirs)") {
			t.Errorf("destroying the %s says %v", name, problems)
		}
	}
	equal(t, "the writes", len(c.writes()), 0)
}

func TestVDCLeavesTheGrantsOfAnother(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	with := func(name, grants string) string {
		return lines(`name = "{own}`+name+`"; group_ids = [{team}]`) + block("zones", grants)
	}
	granted := func() (rules string) {
		for _, resource := range []string{"NET/#{net0} ", "HOST/%{second} "} {
			rules += fmt.Sprint(strings.Count(column(c.read("acl.info"), "ACL", "STRING"), c.local("@{team} "+resource)))
		}
		return rules
	}
	first, _ := c.applied("virtual_data_center", with("a", "vnet_ids = [{net0}]; cluster_ids = [{second}]"))
	second, _ := c.applied("virtual_data_center", with("b", "vnet_ids = [{net0}]; cluster_ids = [{second}]"))
	second.Apply(with("b", "vnet_ids = []; cluster_ids = [{second}]"))
	equal(t, "the rules after an update", granted(), "11")
	second.Destroy()
	equal(t, "the rules after a destroy", granted(), "11")
	first.Destroy()
	equal(t, "the rules at the end", granted(), "00")
}

func TestPrivateStateHasNoPlainSumOfASecret(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	const secret = "s3cret"
	sum := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	guest := `context = { PASSWORD = "s3cret" }` + block("graphics", `type = "VNC"; listen = "0.0.0.0"; passwd = "s3cret"`)
	for _, test := range [][2]string{
		{"user", lines(`name = "{own}eve"; password = "s3cret"; tags = { ssh_passphrase = "s3cret" }`)},
		{"user", lines(`name = "{own}ivy"; password = "s3cret"; auth_driver = "public"`)},
		{machine, small + guest}, {"template", small + guest},
	} {
		instance, _ := c.applied(test[0], test[1])
		equal(t, "whether the "+test[0]+" has the sum", strings.Contains(string(instance.Private), sum(secret)), false)

		// A stored state may have the plain sums.
		instance.Private = regexp.MustCompile(`("[^@"]+":)"pbkdf2:[^"]*"`).ReplaceAll(instance.Private, []byte(`$1"sha256:`+sum(secret)+`"`))
		equal(t, "whether the old state has it", strings.Contains(string(instance.Private), sum(secret)), true)
		unrefreshed := instance.Fork()
		unrefreshed.NoRefresh = true
		unrefreshed.Expect(plantest.Nothing, test[1])
		instance.Expect(plantest.Nothing, test[1])
		equal(t, "the refresh", instance.Refresh().Err(), nil)
		equal(t, "whether a refresh keeps it", strings.Contains(string(instance.Private), "sha256:"), false)
		instance.Apply(strings.ReplaceAll(test[1], secret, "other"))
	}
}

func TestInputAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	const keys = `"\uFEFFssh-ed25519 AAAA a\r\n\uFEFFssh-ed25519 BBBB b \r\n"`
	_, id := c.applied("user", lines(`name = "\uFEFF{own}eve \r\n"; password = "\uFEFFs3cret \r\n"; ssh_public_key = `+keys))
	_, vm := c.applied(machine, small+`context = { SSH_PUBLIC_KEY = `+keys+` }`)
	for _, stored := range []string{c.info("user", id).Get("TEMPLATE", "SSH_PUBLIC_KEY"), c.conf(vm).Get("CONTEXT", "SSH_PUBLIC_KEY")} {
		equal(t, "the keys", stored, "ssh-ed25519 AAAA a\nssh-ed25519 BBBB b")
	}
	c.Block = fmt.Sprintf("endpoint = %q\nusername = %q\npassword = %q\n", "\uFEFF"+c.Login().Endpoint+"\r\n", c.local("\uFEFF{own}eve\r\n"), "\uFEFFs3cret \r\n")
	_, problems := c.ReadData(t, "opennebula_user", `name = "{own}eve\n"`)
	equal(t, "the login", problems.Err(), nil)
}

func TestImportedContextFilesMatchOnlyTheSameImages(t *testing.T) {
	t.Parallel()
	c := newSimulator(t, onesim.Options{})
	for _, name := range []string{"first", "second"} {
		c.names[name+"_file"] = strconv.Itoa(c.do("image.allocate", "TYPE=CONTEXT\nPATH=/var/tmp/a\nNAME="+name, 2).ID)
	}
	c.do("vm.allocate", "NAME=web\nCPU=0.1\nMEMORY=128\nCONTEXT=[FILES_DS=\"$FILE[IMAGE_ID={first_file}]\"]")
	with := func(reference string) string { return small + `context = { FILES_DS = "$FILE[` + reference + `]" }` }
	vm := c.resource(machine).Import("0")
	for _, same := range []string{"IMAGE_ID={first_file}", `IMAGE=\"first\"`} {
		equal(t, "the warnings", len(vm.Expect(plantest.Nothing, with(same)).Diagnostics), 0)
	}
	vm.Expect(plantest.Update, with("IMAGE_ID={second_file}"))
}

func TestTemplateThatNamesItsImageAndNetwork(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	template := c.do("template.allocate", "NAME=named\nCPU=0.1\nMEMORY=64\nDISK=[IMAGE={own}img1,CACHE=none]\nNIC=[NETWORK={own}net1]").ID
	found, _ := c.ReadData(t, "opennebula_template", fmt.Sprint("id = ", template))
	equal(t, "the ids", plantest.Show(plantest.Lookup(t, found, "[disk[0].image_id, nic[0].network_id]")), c.local("[{img1}, {net1}]"))
	_, id := c.applied(machine, fmt.Sprint("template_id = ", template, block("disk", "image_id = {img1}; size = 256")))
	equal(t, "the disk", column(c.conf(id), "DISK", "SIZE")+" "+column(c.conf(id), "DISK", "CACHE"), "256 none")
}

func TestDiskThatGrewBeforeATakeoverIsAWarning(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	vm, _ := c.applied(machine, small+block("disk", "image_id = {img0}; size = 256"))
	vm.Private = nil
	says(t, vm.Expect(plantest.Nothing, small+block("disk", "image_id = {img0}; size = 128")), "larger")
}
