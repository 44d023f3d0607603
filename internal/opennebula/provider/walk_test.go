package provider

import (
	"maps"
	"strconv"
	"strings"
	"testing"

	"fixpoint/internal/opennebula/object"
	"fixpoint/internal/sim/onesim"
	"fixpoint/internal/testkit/plantest"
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
		"vmgroup": block("vmgroup", `vmgroup_id = {g0}; role = "one"`), "disk": block("disk", "image_id = {img0}"),
		"disk.volatile_type":   block("disk", "image_id = -1; size = 64"),
		"disk.volatile_format": block("disk", `image_id = -1; size = 64; volatile_type = "fs"`),
	}
	connectionBodies = bodies{
		"nic": block("nic", "network_id = {net0}"), "nic.network_mode_auto": block("nic", `network_id = -1; sched_requirements = "ID = {net0}"`),
		"nic_alias":         block("nic", `network_id = {net0}; name = "one"`) + block("nic", `network_id = {net1}; name = "two"`) + block("nic_alias", `network_id = {net0}; parent = "one"`),
		"nic_alias.network": block("nic_alias", "network_id = -1"),
	}
	// In a VM, what can only be set at creation has one sample. TestCreationOnlySettings changes it.
	instanceSamples = samples{
		"pending": {"true"}, "graphics.port": {`"{port0}"`}, "os.boot": {`"disk0"`, `""`}, "disk.driver": {`"qcow2"`}, "disk.volatile_format": {`"qcow2"`},
	}
	instanceBodies = bodies{
		"os.boot": block("disk", "image_id = {img0}"), "context": `context = { NETWORK = "YES" }`,
		"disk.target": block("disk", "image_id = {img2}"), "disk.dev_prefix": block("disk", "image_id = {img2}"), "disk.cache": block("disk", "image_id = {img2}"),
		"disk.discard": block("disk", "image_id = {img2}"), "disk.io": block("disk", "image_id = {img2}"),
	}
	instanceSkips = bodies{
		"graphics.random_passwd": "TestCreationOnlySettings", "os.firmware_secure": "TestCreationOnlySettings",
		"os.kernel_ds": "TestCreationOnlySettings", "os.initrd_ds": "TestCreationOnlySettings",
		"template_id": "TestTemplateIsInherited",
	}
	// localSamples take the place of the declarations' own where those name other objects.
	localSamples = samples{
		"disk.image_id": {"{img0}", "{img1}"}, "vmgroup.vmgroup_id": {"{g0}", "{g1}"}, "vmgroup.role": {`"one"`, `"two"`}, "instance_template_id": {"{tpl0}", "{tpl1}"},
		"*.network_id": {"{net0}", "{net1}"}, "network_id": {"{net0}", "{net1}"}, "virtual_network_id": {"{net0}", "{net1}"},
		"*.security_groups": {"[{sg0}]", "[{sg0}, {sg1}]"}, "security_groups": {"[{sg0}]", "[0, {sg0}]"},
		"datastore_id": {"{images}"}, "cluster_id": {"{second}", "0"}, "cluster_ids": {"[{second}]", "[0, {second}]"},
		"sched_requirements": {`"ID=\"{host0}\" | ID=\"{host1}\""`, `"CLUSTER_ID < 1"`}, "sched_ds_requirements": {`"ID=\"{system}\""`, `"ID = {system}"`},
		"name": {`"{own}one"`, `"{own}two"`}, "virtual_router_id": {"{router}"}, "ipam": {`"dummy"`},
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
	const named = `name = "{own}walk"` + "\n"
	quotas := func(owner, id string) plantest.Walk {
		return plantest.Walk{Base: owner + " = " + id, With: quotaBodies, Samples: samples{owner: {id, "1"}}}
	}
	inline := func(attributes string) string { return block("ar", `size = 16; ip4 = "10.9.0.1"; `+attributes) }
	return joined(marketWalks(), flowWalks(), map[string]plantest.Walk{
		"virtual_machine": {
			Base: named + lines("cpu = 0.1; memory = 64"), With: joined(hardwareBodies, connectionBodies, instanceBodies), Skip: instanceSkips,
			Samples: joined(instanceSamples, samples{"nic.network_mode_auto": {"true"}, "nic_alias.network": {`"{own}net0"`, `"{own}net1"`}}),
		},
		"virtual_router_instance": {
			Base: named + "virtual_router_id = {router}", With: joined(hardwareBodies, instanceBodies), Samples: instanceSamples,
			Skip: joined(instanceSkips, bodies{"disk": "TestDisksOfARoutersVMOnlyGrow"}),
		},
		"template":                         {Base: named, With: joined(hardwareBodies, connectionBodies), Samples: samples{"os.boot": {`"disk0"`, `"nic0"`}}},
		"virtual_router_instance_template": {Base: named, With: hardwareBodies, Samples: samples{"os.boot": {`"disk0"`, `"nic0"`}}},
		"virtual_machine_group":            {Base: named + block("role", `name = "web"`)},
		"security_group": {
			Base: named + block("rule", `protocol = "TCP"; rule_type = "INBOUND"`),
			With: bodies{"rule.ip": block("rule", `size = "1"`), "rule.icmp_type": block("rule", `protocol = "ICMP"`)},
		},
		"image": {
			Base: named + lines(`datastore_id = {images}; type = "DATABLOCK"; size = 64`), With: bodies{"clone_from_image": "size = 0", "path": "size = 0"},
			Samples: samples{"size": {"128"}, "format": {`"qcow2"`}, "clone_from_image": {`"{own}img0"`, `"{img1}"`}},
		},
		"datastore": {
			Base: named + `type = "image"` + block("custom", `datastore = "dummy"; transfer = "dummy"`), Samples: samples{"type": {`"file"`}},
			Skip: bodies{"ceph.local_storage": "TestCephDatastores"},
		},
		"virtual_network": {
			Base: named, Skip: bodies{"automatic_vlan_id": "TestAutomaticVLAN"},
			With: joined(rangeBodies(inline, "ar."), bodies{
				"ar": inline(""), "hold_ips": inline(""), "type": `bridge = "br0"`, "reservation_vnet": "reservation_size = 4", "reservation_size": "reservation_vnet = {net0}",
				"reservation_ar_id": lines("reservation_vnet = {net0}; reservation_size = 4"), "reservation_first_ip": lines("reservation_vnet = {net0}; reservation_size = 4; reservation_ar_id = 0"),
				"reservation_first_ip6": lines("reservation_vnet = {net0}; reservation_size = 4; reservation_ar_id = 1"),
			}),
			Samples: samples{
				"ar.ar_type": rangeSamples["ar_type"], "hold_ips": rangeSamples["hold_ips"], "user": {`"{own}ada"`, `"{own}bob"`}, "reservation_vnet": {"{net0}"}, "reservation_size": {"4"},
				"reservation_ar_id": {"1"}, "reservation_first_ip": {`"10.0.0.50"`}, "reservation_first_ip6": {`"2001:db8::20"`},
			},
		},
		"virtual_network_address_range": {
			Base: lines(`virtual_network_id = {net0}; ip4 = "10.9.0.1"; size = 16`), With: rangeBodies(lines, ""), Samples: rangeSamples, ImportID: partID("virtual_network_id"),
		},
		"virtual_router":     {Base: named + "instance_template_id = {vr}"},
		"virtual_router_nic": {Base: lines("virtual_router_id = {router}; network_id = {net0}"), ImportID: partID("virtual_router_id")},
		"user":               {Base: named + lines(`password = "secret"; primary_group = 1`), With: nestedQuotas(), Samples: samples{"name": {`"{own}one"`}, "groups": {"[{team}]", "[0, {team}]"}}},
		"group":              {Base: named, With: joined(nestedQuotas(), bodies{"admins": "users = [{ada}, {bob}]"}), Samples: samples{"name": {`"{own}one"`}, "users": {"[{ada}]", "[{bob}]"}, "admins": {"[{ada}]", "[{bob}]"}}},
		"group_admins":       {Base: lines("group_id = {team}; users_ids = [{ada}]"), Samples: samples{"group_id": {"{team}", "1"}, "users_ids": {"[{ada}]", "[{bob}]"}}},
		"user_quotas":        quotas("user_id", "{ada}"),
		"group_quotas":       quotas("group_id", "{team}"),
		"acl":                {Base: lines(`user = "#{ada}"; resource = "IMAGE/#{img1}"; rights = "USE"`), With: bodies{"zone": `resource = "IMAGE/*"`}, Samples: samples{"user": {`"@{team}"`, `"#{bob}"`}}},
		"cluster":            {Base: named},
		"host": {
			// The server tries to reach a host, so the names are those that resolve nowhere.
			Base: lines(`name = "{own}walk.invalid"; type = "kvm"`), Samples: samples{"name": {`"{own}one.invalid"`, `"{own}two.invalid"`}},
			With: bodies{
				"custom": `type = "custom"` + block("custom", `information = "a"; virtualization = "b"`),
				// No VM goes to a cluster without a datastore.
				"overcommit": lines(`type = "custom"; cluster_id = {second}`) + block("custom", `information = "dummy"; virtualization = "kvm"`),
			},
		},
		"virtual_data_center": {
			Base: named, With: bodies{"zones": block("zones", "host_ids = [{host1}]")},
			Samples: samples{
				"group_ids": {"[{team}]", "[1, {team}]"}, "zones.host_ids": {"[{host0}]", "[-10]"},
				"zones.datastore_ids": {"[{images}]", "[-10]"}, "zones.vnet_ids": {"[{net0}]", "[-10]"},
			},
		},
	})
}

func walkOn(c *cloud, name string) plantest.Walk {
	walk, ok := walks()[name]
	if !ok {
		c.t.Fatal("the type has no walk")
	}
	c.furnishFor(name)
	walk.Workspace, walk.Type = c.Workspace, "opennebula_"+name
	if !strings.HasPrefix(name, "service") {
		walk.With = joined(walk.With, bodies{"template_section": walk.With["template_section"] + block("template_section", `name = "custom"`)})
	}
	walk.Skip = joined(walk.Skip, bodies{"default_tags": "TestDefaultTags"})
	walk.Samples, walk.Unable = joined(localSamples, walk.Samples), bodies{}
	if reason := c.lacksDummies(); reason != "" {
		walk.Unable["overcommit"], walk.Unable["path"], walk.Unable["ipam"] = reason, reason, reason
	}
	if name == "marketplace" && !c.hasFormerDrivers() {
		const reason = "it would make the server poll a public marketplace, or needs a driver that a stock server lacks"
		walk.Unable["one"], walk.Unable["lxc"], walk.Unable["turnkey"] = reason, reason, reason
	}
	if c.release() < object.Release72 {
		walk.Unable["shared"] = "ranges are shared from OpenNebula 7.2 on"
	} else if _, simulated := c.server.(*onesim.Server); simulated {
		walk.Unable["shared"] = "the simulator has no shared ranges"
	}
	if (name == machine || name == "virtual_router_instance") && c.release() < object.Release74 {
		walk.Unable["vmgroup"] = "before OpenNebula 7.4 a VM joins its VM group only at creation"
	}
	return walk
}

func TestFieldWalk(t *testing.T) {
	t.Parallel()
	for name := range types {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			walkOn(newCloud(t), name).Run(t)
		})
	}
}
