package provider

import (
	"fmt"
	"strconv"
	"testing"

	"fixpoint/internal/testkit/plantest"
)

func TestDataSources(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.do("image.update", c.id("img1"), "ENV={own}prod", 1)
	c.do("group.addadmin", c.id("team"), c.id("bob"))
	c.do("vn.hold", c.id("net1"), "LEASES=[IP=10.1.0.7]")
	c.do("template.update", c.id("tpl0"), "FLEET={own}web", 1)
	c.do("template.update", c.id("tpl1"), "MEMORY=256\nVCPU=2\nFLEET={own}web", 1)
	c.do("template.instantiate", c.id("tpl0"), "web-0")
	c.do("template.instantiate", c.id("tpl1"), "web-1")
	market := c.do("market.allocate", "NAME={own}bucket\nMARKET_MAD=s3\nSTATE=DISABLED\nACCESS_KEY_ID=k\nSECRET_ACCESS_KEY=s\nREGION=r\nBUCKET=b").ID
	host := c.info("host", c.id("host1"))
	covered := map[string]bool{}
	for _, test := range []struct{ source, body, expression, want string }{
		{"cluster", `name = "{own}second"`, "id", "{second}"},
		{"datastore", "id = {images}", "name", strconv.Quote(c.info("datastore", c.id("images")).Get("NAME"))},
		{"group", `name = "{own}team"`, "admins", "[{bob}]"},
		{"host", fmt.Sprintf("name = %q", host.Get("NAME")), "tags.VM_MAD", strconv.Quote(host.Get("VM_MAD"))},
		{"image", `tags = { env = "{own}prod" }`, "[id, tags.env, tags.ENV]", `[{img1}, "{own}prod", "{own}prod"]`},
		{"marketplace", `name = "{own}bucket"`, "[id, tags]", fmt.Sprintf(`[%d, { ACCESS_KEY_ID = "k" BUCKET = "b" MARKET_MAD = "s3" REGION = "r" }]`, market)},
		{"security_group", `name = "{own}sg1"; id = -1`, "id", "{sg1}"},
		{"template", `has_vcpu = true; tags = { fleet = "{own}web" }`, "[id, cpu, memory, disk[0].image_id, nic[0].network_id]", "[{tpl1}, 1, 256, {img1}, {net1}]"},
		{"templates", `name_regex = "^{own}tpl"; sort_on = "memory"; order = "ASC"`, "templates[*].id", "[{tpl1}, {tpl0}]"},
		{"templates", `name_regex = "^{own}"; memory = 128; cpu = 1.0`, "templates[*].name", `["{own}vr", "{own}tpl0"]`},
		{"user", `groups = [{team}]; name = "{own}bob"`, "[primary_group, groups, tags]", "[1, [{team}], {}]"},
		{"virtual_data_center", "id = 0", "name", strconv.Quote(c.info("vdc", 0).Get("NAME"))},
		{"virtual_machine_group", `name = "{own}g1"`, "id", "{g1}"},
		{"virtual_machines", `tags = { fleet = "{own}web" }; sort_on = "Name"; order = "asc"`, "virtual_machines[*].nic[0].ip", `["10.1.0.1", "10.1.0.2"]`},
		{"virtual_network", `name = "{own}net2"`, "[id, mtu]", "[{net2}, 1500]"},
		{"virtual_network_address_range", `virtual_network_id = {net1}; id = "0"`, "[ip4_end, held_ips]", `["10.1.7.208", ["10.1.0.1", "10.1.0.2", "10.1.0.7"]]`},
		{"virtual_network_address_ranges", "virtual_network_id = {net1}", "address_ranges[*].ar_type", `["IP4", "IP6_STATIC"]`},
		{"zone", fmt.Sprintf("name = %q", c.info("zone", 0).Get("NAME")), "id", "0"},
	} {
		name := "opennebula_" + test.source
		value, problems := c.ReadData(t, name, lines(test.body))
		if covered[name] = true; problems.Failed() {
			t.Fatalf("%s: %v", name, problems.Err())
		}
		equal(t, name+"'s type", value.Type().Equals(c.Provider.DataSources[name].Schema().Type()), true)
		equal(t, name+"."+test.expression, plantest.Show(plantest.Lookup(t, value, test.expression)), c.local(test.want))
	}
	equal(t, "the number of data sources tested", len(covered), len(c.Provider.DataSources))

	for _, test := range []struct{ source, body, reason string }{
		{"template", `tags = { fleet = "{own}web" }`, "2 fit the arguments"}, {"image", `name = "{own}none"`, "no image"}, {"user", "id = 99999999", "Error getting user"},
		{"templates", `name_regex = "("`, "missing closing"}, {"virtual_machines", `sort_on = "age"`, "must be one of"},
		{"virtual_network_address_range", `virtual_network_id = {net1}; id = "9"`, "has no range"},
	} {
		if _, problems := c.ReadData(t, "opennebula_"+test.source, lines(test.body)); !plantest.Says(problems, test.reason) {
			t.Errorf("%s with %s says %v", test.source, test.body, problems)
		}
	}
}
