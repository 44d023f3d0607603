package inventory_test

import (
	"strings"
	"testing"
	"time"

	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

const (
	long = "proxmox_virtual_environment_"
	px01 = "node_name = \"px01\"\n"
)

// populated returns a cluster whose own listing has not heard of its guests yet.
func populated(t *testing.T) *pvetest.Cluster {
	c := pvetest.Start(t, pvesim.Options{StatusLag: time.Hour})
	for _, guest := range []pvesim.Guest{
		{Kind: "qemu", Node: "px01", ID: 1000, Running: true, Config: map[string]string{
			"name": "web-1", "tags": "web,prod", "description": "text", "cores": "2", "cpu": "host,flags=+aes;-pcid", "numa": "0",
			"cpulimit": "1.50", "vga": "std,memory=32", "ide2": "shared:iso/tiny.iso,media=cdrom", "scsi0": "local-lvm:vm-1000-disk-0,size=1G",
		}},
		{Kind: "qemu", Node: "px01", ID: 900, Config: map[string]string{"name": "base", "template": "1"}},
		{Kind: "qemu", Node: "px02", ID: 100, Config: map[string]string{"name": "web-2", "tags": "web"}},
		{Kind: "lxc", Node: "px02", ID: 200, Running: true, Config: map[string]string{"hostname": "dns", "tags": "prod"}},
	} {
		if err := c.SeedGuest(guest); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

func filter(name, values string, regex ...string) string {
	return "filter {\nname = \"" + name + "\"\nvalues = " + values + "\n" + strings.Join(regex, "") + "\n}\n"
}

func TestOutputs(t *testing.T) {
	c := populated(t)
	const ids, local = "vms[*].vm_id", px01 + "datastore_id = \"shared\"\n"
	for _, test := range []struct{ source, body, expression, want string }{
		{long + "vm", px01 + "vm_id = 1000", "[id, name, status, template, tags]", `["1000", "web-1", "running", false, ["prod", "web"]]`},
		{long + "vm", px01 + "vm_id = 900\ntemplate = false", "[template, tags]", `[true, []]`},
		{long + "vm", px01 + "vm_id = 100", "[name, node_name]", `["web-2", "px01"]`},
		{long + "container", "node_name = \"px02\"\nvm_id = 200", "[id, name, status, tags]", `["200", "dns", "running", ["prod"]]`},
		{long + "containers", `tags = ["prod"]`, "[for c in containers: [c.vm_id, c.name, c.node_name]]", `[[200, "dns", "px02"]]`},
		{long + "vms", "", ids, "[900, 1000, 100]"},
		{long + "vms", `node_name = "px02"`, ids, "[100]"},
		{long + "vms", `tags = [" Web", "prod", ""]`, ids, "[1000]"},
		{long + "vms", filter("template", "[true]"), ids, "[900]"},
		{long + "vms", filter("name", `["web", "web.1"]`), ids, "[]"},
		{long + "vms", filter("name", `["^web", "x"]`, "regex = true") + filter("status", `["Stopped"]`), ids, "[100]"},
		{long + "vms", filter("node_name", `["px02", "px03"]`), ids, "[100]"},
		{"proxmox_vm", px01 + "id = 1000", `[name, description, status, cpu.cores, cpu.sockets, cpu.type, cpu.limit, cpu.numa, [for f in cpu.flags: f], vga.type, vga.memory, rng == null, [for k, v in cdrom: [k, v.file_id]]]`,
			`["web-1", "text", "running", 2, null, "host", 1.5, false, ["+aes", "-pcid"], "std", 32, true, [["ide2", "shared:iso/tiny.iso"]]]`},
		{long + "vm2", px01 + "id = 900\ntimeouts = { read = \"1m\" }", "[template, cpu == null, cdrom == null]", "[true, true, true]"},
		{long + "node", px01, "[id, cpu_count, cpu_sockets, cpu_model, cpu_utilization, memory_total - memory_used - memory_available, memory_used]", `["px01", 16, 1, "Simulated CPU", 0.01, 0, 1073741824]`},
		{long + "nodes", "", `[id, names, online, ssl_fingerprints[1] != ""]`, `["nodes", ["px01", "px02"], [true, true], true]`},
		{"proxmox_version", "", `[id, release != "", version != "", repository_id != ""]`, `["version", true, true, true]`},
		{long + "datastores", px01, "datastores[*].id", `["local", "local-lvm", "local-vm", "shared"]`},
		{"proxmox_datastores", px01 + `filters = { content_types = ["ISO"] }`, "datastores[*].id", `["local", "shared"]`},
		{"proxmox_datastores", px01 + `filters = { target = "px02" }`, "[for d in datastores: [d.id, d.type, d.shared, d.active, d.space_total - d.space_used - d.space_available]]", `[["shared", "dir", true, true, 0]]`},
		{"proxmox_datastores", px01 + `filters = { id = "local-lvm" }`, "[for c in datastores[0].content_types: c]", `["images", "rootdir"]`},
		{"proxmox_file", local + "content_type = \"iso\"\nfile_name = \"tiny.iso\"", "[id, file_size, file_format, vmid]", `["shared:iso/tiny.iso", 358400, "iso", null]`},
		{"proxmox_files", local + `file_name_regex = "^tiny\\."`, "files[*].id", `["shared:import/tiny.qcow2", "shared:iso/tiny.iso", "shared:vztmpl/tiny.tar.gz"]`},
		{"proxmox_files", local + `content_type = "snippets"`, "files[*].file_name", `["user.yaml"]`},
		{"proxmox_files", px01 + `datastore_id = "local-lvm"`, "[for f in files: [f.file_name, f.content_type, f.vmid]]", `[["vm-1000-disk-0", "images", 1000]]`},
	} {
		value, problems := c.ReadData(t, test.source, test.body)
		if len(problems) > 0 || !value.Type().Equals(c.Provider.DataSources[test.source].Schema().Type()) {
			t.Errorf("%s { %s }: %v\n%#v", test.source, test.body, problems, value)
			continue
		}
		got, want := plantest.Show(plantest.Lookup(t, value, test.expression)), plantest.Show(plantest.Lookup(t, value, test.want))
		if got != want {
			t.Errorf("%s { %s }: %s is %s, want %s", test.source, test.body, test.expression, got, want)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	c := populated(t)
	for _, test := range []struct{ source, body, cause string }{
		{long + "vm", px01 + "vm_id = 101", "VM 101 does not exist"},
		{long + "vm", px01 + "vm_id = 200", "not a VM"},
		{long + "container", px01 + "vm_id = 1.5", "whole number"},
		{"proxmox_vm", px01 + "id = 101", "VM 101 does not exist"},
		{"proxmox_vm", px01 + "id = 900\ntimeouts = { read = \"soon\" }", "duration"},
		{long + "vms", filter("pool", `["a"]`), "name, node_name, status or template"},
		{long + "vms", filter("name", `["("]`, "regex = true"), "missing closing"},
		{"proxmox_files", px01 + "datastore_id = \"local\"\nfile_name_regex = \"(\"", "regular expression"},
		{"proxmox_file", px01 + "datastore_id = \"local\"\ncontent_type = \"iso\"\nfile_name = \"a.iso\"", `no file "a.iso"`},
		{"proxmox_file", px01 + "datastore_id = \"other\"\ncontent_type = \"iso\"\nfile_name = \"a.iso\"", "storage 'other' does not exist"},
	} {
		if _, problems := c.ReadData(t, test.source, test.body); !plantest.Says(problems.Errors(), test.cause) {
			t.Errorf("%s { %s }: want %q, got %v", test.source, test.body, test.cause, problems)
		}
	}
}

func TestANodeThatIsDown(t *testing.T) {
	c := populated(t)
	c.SetNodeOnline("px02", false)
	value, problems := c.ReadData(t, long+"vms", "")
	if problems.Failed() || !plantest.Says(problems, "VMs on node px02 are not listed") || value.GetAttr("vms").LengthInt() != 2 {
		t.Errorf("%v\n%s", problems, plantest.Show(value))
	}
	if value, _ = c.ReadData(t, long+"nodes", ""); plantest.Lookup(t, value, "online[1]").True() {
		t.Errorf("px02 counts as online: %s", plantest.Show(value))
	}
}
