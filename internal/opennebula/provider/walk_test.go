package provider

import (
	"maps"
	"strconv"
	"strings"
	"testing"

	"fixpoint/internal/plantest"
)

type (
	bodies  = map[string]string
	samples = map[string][]string
)

func joined[M ~map[string]V, V any](parts ...M) M {
	all := M{}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	return all
}

var (
	hardwareBodies = bodies{
		"cpumodel": block("cpumodel", `model = "kvm64"`), "graphics": block("graphics", `type = "VNC"; listen = "0.0.0.0"`),
		"os": block("os", `arch = "x86_64"; boot = ""`), "raw": block("raw", `type = "kvm"; data = "<title>t</title>"`),
		"vmgroup": block("vmgroup", `vmgroup_id = 0; role = "one"`), "disk": block("disk", "image_id = 0"),
		"disk.volatile_type":   block("disk", "image_id = -1; size = 64"),
		"disk.volatile_format": block("disk", `image_id = -1; size = 64; volatile_type = "fs"`),
	}
	connectionBodies = bodies{
		"nic": block("nic", "network_id = 0"), "nic.network_mode_auto": block("nic", "network_id = -1"),
		"nic_alias":         block("nic", `network_id = 0; name = "one"`) + block("nic", `network_id = 1; name = "two"`) + block("nic_alias", `network_id = 0; parent = "one"`),
		"nic_alias.network": block("nic_alias", "network_id = -1"),
	}
	// In a VM, what can only be set at creation has one sample. TestCreationOnlySettings changes it.
	instanceSamples = samples{
		"pending": {"true"}, "graphics.port": {`"15900"`}, "os.boot": {`"disk0"`, `""`}, "disk.driver": {`"qcow2"`}, "disk.volatile_format": {`"qcow2"`},
	}
	instanceBodies = bodies{
		"os.boot": block("disk", "image_id = 0"), "context": `context = { NETWORK = "YES" }`,
		"disk.target": block("disk", "image_id = 2"), "disk.dev_prefix": block("disk", "image_id = 2"), "disk.cache": block("disk", "image_id = 2"),
		"disk.discard": block("disk", "image_id = 2"), "disk.io": block("disk", "image_id = 2"),
	}
	instanceSkips = bodies{
		"graphics.random_passwd": "TestCreationOnlySettings", "os.firmware_secure": "TestCreationOnlySettings",
		"os.kernel_ds": "TestCreationOnlySettings", "os.initrd_ds": "TestCreationOnlySettings",
		"template_id": "TestTemplateIsInherited",
	}
	quotaBodies = bodies{"datastore": block("datastore", "id = 1; images = 7; size = 7"), "network": block("network", "id = 0; leases = 7"),
		"image": block("image", "id = 0; running_vms = 7"), "vm": block("vm", "vms = 7; cpu = 7")}
	rangeSamples = samples{"ar_type": {`"IP4"`, `"IP4_6"`}, "hold_ips": {`["10.9.0.2"]`, `["10.9.0.3", "10.9.0.4"]`}}
)

func nestedQuotas() bodies {
	all := bodies{}
	for kind, body := range quotaBodies {
		all["quotas."+kind+"_quotas"] = "quotas {" + strings.Replace(body, kind, kind+"_quotas", 1) + "}"
	}
	return all
}

func rangeBodies(wrap func(string) string, prefix string) bodies {
	static := wrap(`ar_type = "IP4_6_STATIC"; ip6 = "2001:db8:9::1"; prefix_length = "64"`)
	derived := wrap(`ar_type = "IP4_6"`)
	return bodies{prefix + "ip6": static, prefix + "prefix_length": static, prefix + "global_prefix": derived, prefix + "ula_prefix": derived}
}

func partID(parent string) func(*plantest.Instance) string {
	return func(i *plantest.Instance) string { return i.Get(parent) + ":" + strconv.Itoa(idOf(i)) }
}

func walks() map[string]plantest.Walk {
	const named = `name = "walk"` + "\n"
	quotas := func(owner, id string) plantest.Walk {
		return plantest.Walk{Base: owner + " = " + id, With: quotaBodies, Samples: samples{owner: {id, "1"}}}
	}
	inline := func(attributes string) string { return block("ar", `size = 16; ip4 = "10.9.0.1"; `+attributes) }
	return map[string]plantest.Walk{
		"virtual_machine": {
			Base: named + lines("cpu = 0.1; memory = 64"), With: joined(hardwareBodies, connectionBodies, instanceBodies), Skip: instanceSkips,
			Samples: joined(instanceSamples, samples{"nic.network_mode_auto": {"true"}, "nic_alias.network": {`"net0"`, `"net1"`}}),
		},
		"virtual_router_instance": {
			Base: named + "virtual_router_id = 0", With: joined(hardwareBodies, instanceBodies), Skip: instanceSkips,
			Samples: joined(instanceSamples, samples{"virtual_router_id": {"0"}}),
		},
		"template":                         {Base: named, With: joined(hardwareBodies, connectionBodies), Samples: samples{"os.boot": {`"disk0"`, `"nic0"`}}},
		"virtual_router_instance_template": {Base: named, With: hardwareBodies, Samples: samples{"os.boot": {`"disk0"`, `"nic0"`}}},
		"virtual_machine_group":            {Base: named + block("role", `name = "web"`)},
		"security_group": {
			Base: named + block("rule", `protocol = "TCP"; rule_type = "INBOUND"`),
			With: bodies{"rule.ip": block("rule", `size = "1"`), "rule.icmp_type": block("rule", `protocol = "ICMP"`)},
		},
		"image": {
			Base: named + lines(`datastore_id = 1; type = "DATABLOCK"; size = 64`), With: bodies{"clone_from_image": "size = 0", "path": "size = 0"},
			Samples: samples{"size": {"128"}, "format": {`"qcow2"`}, "clone_from_image": {`"img0"`, `"1"`}},
		},
		"datastore": {
			Base: named + `type = "image"` + block("custom", `datastore = "dummy"; transfer = "dummy"`), Samples: samples{"type": {`"file"`}},
			Skip: bodies{"ceph.local_storage": "TestCephDatastores"},
		},
		"virtual_network": {
			Base: named, Skip: bodies{"automatic_vlan_id": "TestAutomaticVLAN"},
			With: joined(rangeBodies(inline, "ar."), bodies{
				"ar": inline(""), "hold_ips": inline(""), "type": `bridge = "br0"`, "reservation_vnet": "reservation_size = 4", "reservation_size": "reservation_vnet = 0",
				"reservation_ar_id": lines("reservation_vnet = 0; reservation_size = 4"), "reservation_first_ip": lines("reservation_vnet = 0; reservation_size = 4; reservation_ar_id = 0"),
				"reservation_first_ip6": lines("reservation_vnet = 0; reservation_size = 4; reservation_ar_id = 1"),
			}),
			Samples: samples{
				"ar.ar_type": rangeSamples["ar_type"], "hold_ips": rangeSamples["hold_ips"], "reservation_vnet": {"0"}, "reservation_size": {"4"},
				"reservation_ar_id": {"1"}, "reservation_first_ip": {`"10.0.0.50"`}, "reservation_first_ip6": {`"2001:db8::20"`},
			},
		},
		"virtual_network_address_range": {
			Base: lines(`virtual_network_id = 0; ip4 = "10.9.0.1"; size = 16`), With: rangeBodies(lines, ""), Samples: rangeSamples, ImportID: partID("virtual_network_id"),
			Skip: bodies{"shared": "the simulator has no shared ranges"},
		},
		"virtual_router":     {Base: named + "instance_template_id = 2"},
		"virtual_router_nic": {Base: lines("virtual_router_id = 0; network_id = 0"), ImportID: partID("virtual_router_id")},
		"user":               {Base: named + lines(`password = "secret"; primary_group = 1`), With: nestedQuotas(), Samples: samples{"name": {`"one"`}, "groups": {"[100]", "[0, 100]"}}},
		"group":              {Base: named, With: joined(nestedQuotas(), bodies{"admins": "users = [2, 3]"}), Samples: samples{"name": {`"one"`}, "users": {"[2]", "[3]"}, "admins": {"[2]", "[3]"}}},
		"group_admins":       {Base: lines("group_id = 100; users_ids = [2]"), Samples: samples{"group_id": {"100", "1"}, "users_ids": {"[2]", "[3]"}}},
		"user_quotas":        quotas("user_id", "2"),
		"group_quotas":       quotas("group_id", "100"),
		"acl":                {Base: lines(`user = "#2"; resource = "IMAGE/#1"; rights = "USE"`)},
		"cluster":            {Base: named},
		"host": {
			Base: named + `type = "kvm"`, With: bodies{"custom": `type = "custom"` + block("custom", `information = "a"; virtualization = "b"`)},
		},
		"virtual_data_center": {Base: named, With: bodies{"zones": block("zones", "host_ids = [1]")}},
	}
}

func walkOn(c *cloud, name string) plantest.Walk {
	walk, ok := walks()[name]
	if !ok {
		c.t.Fatal("the type has no walk")
	}
	walk.Workspace, walk.Type = c.Workspace, "opennebula_"+name
	walk.With = joined(walk.With, bodies{"template_section": block("template_section", `name = "custom"`)})
	walk.Skip = joined(walk.Skip, bodies{"default_tags": "TestDefaultTags"})
	return walk
}

func TestFieldWalk(t *testing.T) {
	for name := range types {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			walkOn(newCloud(t), name).Run(t)
		})
	}
}
