package provider

import (
	"testing"

	"fixpoint/internal/plantest"
)

func TestDataSources(t *testing.T) {
	c := newCloud(t)
	c.do("image.update", 1, "ENV=prod", 1)
	c.do("group.addadmin", 100, 3)
	c.do("vn.hold", 1, "LEASES=[IP=10.1.0.7]")
	c.do("template.update", 1, "MEMORY=256\nVCPU=2", 1)
	c.do("template.instantiate", 0, "web-0")
	c.do("template.instantiate", 1, "web-1")
	covered := map[string]bool{}
	for _, test := range []struct{ source, body, expression, want string }{
		{"cluster", `name = "second"`, "id", "100"},
		{"datastore", "id = 1", "name", `"default"`},
		{"group", `name = "team"`, "admins", "[3]"},
		{"host", `name = "host1"`, "tags.VM_MAD", `"kvm"`},
		{"image", `tags = { env = "prod" }`, "[id, tags.env, tags.ENV]", `[1, "prod", "prod"]`},
		{"security_group", `name = "sg1"; id = -1`, "id", "101"},
		{"template", "has_vcpu = true", "[id, cpu, memory, disk[0].image_id, nic[0].network_id]", "[1, 1, 256, 1, 1]"},
		{"templates", `name_regex = "^tpl"; sort_on = "memory"; order = "ASC"`, "templates[*].id", "[1, 0]"},
		{"templates", "memory = 128; cpu = 1.0", "templates[*].name", `["vr", "tpl0"]`},
		{"user", `groups = [100]; name = "bob"`, "[primary_group, groups, tags]", "[1, [100], {}]"},
		{"virtual_data_center", "id = 0", "name", `"default"`},
		{"virtual_machine_group", `name = "g1"`, "id", "1"},
		{"virtual_machines", `tags = { from_tpl = "t" }; sort_on = "Name"; order = "asc"`, "virtual_machines[*].nic[0].ip", `["10.1.0.1", "10.1.0.2"]`},
		{"virtual_network", `name = "net2"`, "[id, mtu]", "[2, 1500]"},
		{"virtual_network_address_range", `virtual_network_id = 1; id = "0"`, "[ip4_end, held_ips]", `["10.1.7.208", ["10.1.0.1", "10.1.0.2", "10.1.0.7"]]`},
		{"virtual_network_address_ranges", "virtual_network_id = 1", "address_ranges[*].ar_type", `["IP4", "IP6_STATIC"]`},
		{"zone", `name = "OpenNebula"`, "id", "0"},
	} {
		name := "opennebula_" + test.source
		value, problems := c.ReadData(t, name, lines(test.body))
		if covered[name] = true; problems.Failed() {
			t.Fatalf("%s: %v", name, problems.Err())
		}
		equal(t, name+"'s type", value.Type().Equals(c.Provider.DataSources[name].Schema().Type()), true)
		equal(t, name+"."+test.expression, plantest.Show(plantest.Lookup(t, value, test.expression)), test.want)
	}
	equal(t, "the number of data sources tested", len(covered), len(c.Provider.DataSources))

	for _, test := range []struct{ source, body, reason string }{
		{"image", "", "3 fit the arguments"}, {"image", `name = "none"`, "no image"}, {"user", "id = 77", "Error getting user"},
		{"templates", `name_regex = "("`, "missing closing"}, {"virtual_machines", `sort_on = "age"`, "must be one of"},
		{"virtual_network_address_range", `virtual_network_id = 1; id = "9"`, "has no range"},
	} {
		if _, problems := c.ReadData(t, "opennebula_"+test.source, lines(test.body)); !plantest.Says(problems, test.reason) {
			t.Errorf("%s with %s says %v", test.source, test.body, problems)
		}
	}
}
