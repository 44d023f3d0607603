package provider

import (
	"strings"
	"testing"

	"fixpoint/internal/opennebula/object"
	"fixpoint/internal/testkit/acceptance"
	"fixpoint/internal/testkit/clitest"
)

const incumbentSource = `terraform {
  required_providers {
    opennebula = { source = "registry.terraform.io/opennebula/opennebula" }
  }
}
`

func resourceBlock(name, label, body string) string {
	return "resource \"opennebula_" + name + "\" \"" + label + "\" {\n" + body + "\n}\n"
}

// handover is a configuration, and the replacements that edit it.
type handover struct {
	config string
	edits  []string
}

func handovers(t *testing.T) map[string]handover {
	devices := block("disk", "image_id = {img0}; size = 96") + block("nic", "network_id = {net0}")
	return map[string]handover{
		machine: {
			incumbentSource + resourceBlock(machine, "bare", small) +
				resourceBlock(machine, "full", small+lines(`context = { NETWORK = "YES", ROLE = "first" }; tags = { tier = "first" }`)+devices+
					block("os", `arch = "x86_64"; boot = "disk0"`)+block("graphics", `type = "VNC"; listen = "0.0.0.0"`)) +
				resourceBlock(machine, "instance", lines(`name = "web"; template_id = {tpl0}`)) +
				resourceBlock(machine, "overridden", lines(`name = "web"; template_id = {tpl0}; memory = 128; context = { ROLE = "first" }; tags = { tier = "first" }`)+devices),
			[]string{`"web"`, `"www"`, "memory = 128", "memory = 256", "first", "second", "size = 96", "size = 192", "network_id = {net0}", "network_id = {net0}\n}\nnic {\nnetwork_id = {net2}"},
		},
		"template": {
			existing.Replace(read(t, "testdata", "1.5", "main.tf")),
			[]string{"tags         = { environment = \"stage\" }", `tags = { environment = "live" }`, `"22"`, `"2222"`, "size               = 20", "size = 30", "memory      = 128", "memory = 192", "1500", "1400"},
		},
		"image": {
			incumbentSource + resourceBlock("image", "copy", lines(`name = "first"; datastore_id = {images}; clone_from_image = "{img0}"`)),
			[]string{"first", "second"},
		},
		"virtual_network": {
			incumbentSource + resourceBlock("virtual_network", "reserved", lines(`name = "first"; reservation_vnet = {net1}; reservation_size = 4`)),
			[]string{"first", "second"},
		},
		"marketplace": {
			incumbentSource + resourceBlock("marketplace", "http", lines(`name = "{own}first"; description = "d"; permissions = "640"; tags = { tier = "first" }`)+httpBackend) +
				resourceBlock("marketplace", "s3", `name = "{own}s3"`+strings.Replace(s3Backend, "bucket", "type = \"ceph\"\nbucket", 1)) +
				resourceBlock("marketplace", "untyped", `name = "{own}untyped"`+s3Backend) + resourceBlock("marketplace", "one", `name = "{own}one"`+oneBackend) +
				resourceBlock("marketplace", "lxc", `name = "{own}lxc"`+block("lxc", `endpoint_url = "http://market.invalid/"; cpu = 2; filesystem = "ext4"`)) +
				resourceBlock("marketplace_appliance", "bare", lines(`name = "{own}bare"; market_id = opennebula_marketplace.http.id; type = "IMAGE"; origin_id = {img1}`)) +
				resourceBlock("marketplace_appliance", "full", lines(`name = "{own}full"; market_id = opennebula_marketplace.http.id; type = "VMTEMPLATE"; description = "first"; `+
					`version = "1"; publisher = "me"; apptemplate64 = "QT0x"; vmtemplate64 = "QT0y"; tags = { tier = "first" }`)),
			[]string{"first", "second", "hush-hush", "other", "cpu = 2", "cpu = 3"},
		},
		"service": {
			incumbentSource + resourceBlock("service_template", "site", `name = "first"`+"\n"+twoRoles) +
				resourceBlock("service_template", "plain", lines(`permissions = "640"; gid = {team}`)+strings.Replace(oneRole, `"roles"`, `"description": "first", "roles"`, 1)) +
				resourceBlock("service", "site", lines(`name = "first"; template_id = opennebula_service_template.site.id; permissions = "640"`)+siteInputs) +
				resourceBlock("service", "plain", lines(`template_id = opennebula_service_template.plain.id; gname = "{own}team"`)),
			[]string{"first", "second"},
		},
		"user": {
			incumbentSource + resourceBlock("group", "g", lines(`name = "{own}ops"; tags = { tier = "first" }`)) +
				resourceBlock("user", "u", lines(`name = "{own}eve"; password = "first"; primary_group = opennebula_group.g.id`)) +
				resourceBlock("group_admins", "a", lines(`group_id = opennebula_group.g.id; users_ids = [opennebula_user.u.id]`)) +
				resourceBlock("user_quotas", "q", "user_id = opennebula_user.u.id"+block("vm", "vms = 5")) +
				resourceBlock("acl", "a", lines(`user = "@${opennebula_group.g.id}"; resource = "NET/#{net0}"; rights = "USE"; {zone}`)) +
				resourceBlock("cluster", "c", lines(`name = "{own}site"; tags = { tier = "first" }`)) +
				resourceBlock("virtual_data_center", "v", lines(`name = "{own}site"; group_ids = [opennebula_group.g.id]`)),
			[]string{"first", "second", "vms = 5", "vms = 6"},
		},
	}
}

// enrichSources gives the copies in the handovers much to inherit.
func (c *cloud) enrichSources() {
	c.do("template.update", c.id("tpl0"), "VCPU=2\nSCHED_REQUIREMENTS=\"CLUSTER_ID = 0\"\nSCHED_DS_REQUIREMENTS=\"ID = {system}\"\n"+
		"CPU_MODEL=[MODEL=kvm64]\nRAW=[TYPE=kvm,DATA=\"<title>t</title>\"]\nFEATURES=[ACPI=YES]", 1)
	c.do("image.update", c.id("img0"), "DESCRIPTION=d\nTARGET=vdc\nENV=e", 1)
	c.do("vn.update", c.id("net1"), "DESCRIPTION=d\nDNS=10.1.0.2\nGATEWAY=10.1.0.254\nNETWORK_MASK=255.255.0.0\nMTU=1400\nSEARCH_DOMAIN=example.com", 1)
}

func TestTheWayBackToTheIncumbent(t *testing.T) {
	t.Parallel()
	for name, h := range handovers(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			clitest.Each(t, "opennebula", func(t *testing.T, cli clitest.CLI) {
				t.Parallel()
				c := newCloud(t)
				acceptance.Covers(t, "opennebula_"+name)
				c.enrichSources()
				c.furnishFor(name)
				// The incumbent sends an omitted zone as empty text, which a daemon before 7.2 reads as garbage.
				if c.names["zone"] = ""; c.release() < object.Release72 {
					c.names["zone"] = `zone = "#0"`
				}
				clitest.Takeover{
					Incumbent: "OPENNEBULA", Variables: c.variables(),
					Config: c.local(h.config), Edited: c.local(strings.NewReplacer(h.edits...).Replace(h.config)),
				}.Run(t, cli)
			})
		})
	}
}
