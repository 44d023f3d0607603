package datacenter_test

import (
	"fmt"
	"strings"
	"testing"

	"fixpoint/internal/testkit/objecttest"
	"fixpoint/internal/testkit/plantest"
)

const long = "proxmox_virtual_environment_"

func TestClusterOptionsOwnOnlyWhatTheyState(t *testing.T) {
	c := start(t)
	c.Do("PUT /cluster/options", "keyboard", "de", "bwlimit", "move=5", "tag-style", "ordering=config")
	options := c.New(t, "proxmox_cluster_options")
	options.Apply("description = \"notes\\n\\n\"\nmac_prefix = \"bc:24:11:\"\nbandwidth_limit_clone = 7\nmigration_cidr = \"192.0.2.0/24\"\ncrs_ha_auto_rebalance_margin = 10")
	objecttest.Has(t, c, "/cluster/options", values{"keyboard": "de", "bwlimit": "clone=7,move=5", "migration": `{"network":"192.0.2.0/24","type":"secure"}`})
	options.Destroy()
	objecttest.Has(t, c, "/cluster/options", values{"keyboard": "de", "bwlimit": "move=5", "description": "", "tag-style": `{"ordering":"config"}`})

	// The incumbent's state has only what was stated.
	foreign := c.New(t, long+"cluster_options").LoadJSON(`{"id": "cluster", "keyboard": "de", "mac_prefix": "BC:24:11"}`)
	foreign.Expect(plantest.Nothing, `keyboard = "de"`)
	foreign.Apply("")
	objecttest.Has(t, c, "/cluster/options", values{"keyboard": "", "bwlimit": "move=5"})
}

func TestMappings(t *testing.T) {
	c := start(t)
	c.Do("POST /cluster/mapping/pci", "id", "gpu", "live-migration-capable", "1",
		"map", "path=0000:01:00.0,node=px02,id=10DE:1eb8,iommugroup=7", "map", "node=px01,id=10de:1eb8,path=0000:01:00.0;0000:02:00")
	const body = `name = "gpu"
		map = [{ node = "px01", id = "0x10DE:0x1EB8", path = "01:00.0; 02:00" }, { node = "px02", id = "10de:1eb8", path = "0000:01:00.0", iommu_group = 7 }]`
	gpu := c.New(t, "proxmox_hardware_mapping_pci").Import("gpu")
	gpu.Expect(plantest.Nothing, body)
	gpu.Expect(plantest.Update, strings.Replace(body, "= 7", "= 8", 1))
	gpu.ApplyLate(strings.Replace(body, "= 7", "= unknown", 1), body)
	gpu.Apply(body + "\ncomment = \"  Grüße  \"")
	objecttest.Has(t, c, "/cluster/mapping/pci/gpu", values{"live-migration-capable": "1"})
	objecttest.Refuses(t, c, "proxmox_hardware_mapping_dir", "name = \"key\"\nmap = [{ node = \"px01\", path = \"/a,node=px02\" }]", "without a comma")
	objecttest.Refuses(t, c, "proxmox_hardware_mapping_dir", "name = \"key\"\nmap = []", "at least 1")

	objecttest.Reads(t, c, "proxmox_hardware_mapping_pci", `name = "gpu"`, values{
		"id": `"gpu"`, "comment": `"Grüße"`, "mediated_devices": "false", `[for m in map : m.iommu_group if m.node == "px02"]`: "[7]",
	})
	objecttest.Reads(t, c, "proxmox_hardware_mappings", `type = "pci"`, values{"ids": `["gpu"]`, "checks": "[]"})
	c.Do("POST /cluster/mapping/usb", "id", "key", "map", "node=px01,id=046d:c52b")
	objecttest.Reads(t, c, "proxmox_hardware_mappings", "type = \"usb\"\ncheck_node = \"px01\"", values{"checks[0].mapping_id": `"key"`, "checks[0].severity": `"error"`})
}

func TestMappingCommentsAreStoredAsBPGDoes(t *testing.T) {
	c := start(t)
	for kind, entry := range map[string]struct{ stored, written string }{
		"usb": {"id=046d:c52b,node=px01", `id = "046d:c52b"`},
		"pci": {"id=8086:0001,node=px01,path=0000:03:00.0", `id = "8086:0001", path = "03:00.0"`},
		"dir": {"node=px01,path=/mnt/shared", `path = "/mnt/shared"`},
	} {
		typeName, path := "proxmox_hardware_mapping_"+kind, "/cluster/mapping/"+kind
		// The entries of a directory mapping have no comment.
		body := func(comment string) string {
			written := entry.written
			if kind != "dir" {
				written += fmt.Sprintf(", comment = %q", comment)
			}
			return fmt.Sprintf("name = \"key\"\ncomment = %q\nmap = [{ node = \"px01\", %s }]", comment, written)
		}
		stored := func(comment string) string {
			if kind == "dir" {
				return entry.stored
			}
			return "description=" + comment + "," + entry.stored
		}
		c.Do("POST "+path, "id", "key", "description", "T%C3%BCr 2: 100%25 ours", "map", stored("T%C3%BCr 2: 100%25 ours"))
		mapping := c.New(t, typeName).Import("key")
		mapping.Expect(plantest.Nothing, body("Tür 2: 100% ours"))
		mapping.Expect(plantest.Update, body("T%C3%BCr 2: 100%25 ours"))
		objecttest.Reads(t, c, typeName, `name = "key"`, values{"comment": `"Tür 2: 100% ours"`})

		// The web interface encodes nothing.
		c.Do("PUT "+path+"/key", "description", "100% a=b", "map", stored("100% a=b"))
		mapping.Expect(plantest.Nothing, body("100% a=b"))

		c.ResetRequests()
		mapping.Apply(body("a,node=px02\n%41 é+"))
		if got, want := objecttest.Sent(c, "description"), "a,node=px02%0A%2541 %C3%A9+"; got != want {
			t.Errorf("%s: the comment was sent as %q, not %q", kind, got, want)
		}
		if got, want := objecttest.Sent(c, "map"), stored("a%2Cnode%3Dpx02%0A%2541 %C3%A9+"); got != want {
			t.Errorf("%s: the entry was sent as %q, not %q", kind, got, want)
		}
	}
}

func TestMetricServerSecrets(t *testing.T) {
	c := start(t)
	const base = metricBase + disabled + "type = \"influxdb\"\n"
	influx := c.New(t, "proxmox_metrics_server")
	for _, step := range []struct{ body, token, deleted string }{
		{"influx_token_wo = \"token-1\"\ninflux_token_wo_version = 1", "token-1", ""},
		{"influx_token_wo = \"token-2\"\ninflux_token_wo_version = 1\nmtu = 1400", "", ""},
		{"influx_token_wo = \"token-2\"\ninflux_token_wo_version = 2", "token-2", "mtu"},
		{`influx_token = "token-3"`, "token-3", ""},
		{`influx_token_wo = "token-4"`, "token-4", ""},
		{`influx_token = "token-5"`, "token-5", ""},
		{"", "", "token"},
	} {
		c.ResetRequests()
		influx.Apply(base + step.body)
		if token, deleted := objecttest.Sent(c, "token"), objecttest.Sent(c, "delete"); token != step.token || deleted != step.deleted {
			t.Errorf("%q sent the token %q, and deleted %q", step.body, token, deleted)
		}
		if strings.Contains(string(influx.Private), "token-") || influx.Get("influx_token_wo") != "null" {
			t.Errorf("%q keeps a secret in %s", step.body, influx.Private)
		}
	}
	objecttest.Refuses(t, c, "proxmox_metrics_server", base+`graphite_path = "a"`, "only for the type graphite")
	objecttest.Refuses(t, c, "proxmox_metrics_server", metricBase+"type = \"opentelemetry\"\ntimeout = 3", "only for the types")

	if c.IsReal() {
		t.Skip(noCollector)
	}
	c.Do("POST /cluster/metrics/server/otel", "type", "opentelemetry", "server", "otel.example", "port", "4318", "otel-headers", "e30=", "disable", "1")
	objecttest.Reads(t, c, "proxmox_metrics_server", `name = "otel"`, values{"port": "4318", "opentelemetry_headers": `"e30="`, "disable": "true"})
}

func TestDNS(t *testing.T) {
	c := start(t)
	c.Do("PUT /nodes/px01/dns", "search", "lab.example", "dns1", "192.0.2.1", "dns3", "192.0.2.2")
	dns := c.New(t, long+"dns")
	dns.Apply(onNode + `domain = "a.example b.example"`)
	objecttest.Reads(t, c, long+"dns", onNode, values{"id": `"px01_dns"`, "domain": `"a.example"`, "servers": `["192.0.2.1", "192.0.2.2"]`})
	c.ResetRequests()
	if dns.Apply(onNode + "domain = \"a.example b.example\"\nservers = [\"2001:DB8::0053\"]"); objecttest.Sent(c, "search") != "a.example b.example" {
		t.Errorf("the domains were sent as %q", objecttest.Sent(c, "search"))
	}
	dns.Destroy()
	c.New(t, long+"dns").Import("px01").Expect(plantest.Nothing, onNode+"domain = \"a.example\"\nservers = [\"2001:db8::53\"]")
	objecttest.Refuses(t, c, long+"dns", onNode+"domain = \"a\"\nservers = [\"::1\", \"::2\", \"::3\", \"::4\"]", "at most three")
}

func TestHostsKeepsComments(t *testing.T) {
	c := start(t)
	entry := func(address, names string) string {
		return "entry {\naddress = \"" + address + "\"\nhostnames = [" + names + "]\n}\n"
	}
	c.Do("POST /nodes/px01/hosts", "data", "# top\r\n127.0.0.1\tlocalhost\r\n\n192.0.2.9  old\n# end")
	hosts := c.New(t, long+"hosts").Import("px01")
	local := onNode + entry("127.0.0.1", `"localhost"`)
	hosts.Expect(plantest.Nothing, local+entry("192.0.2.9", `"old"`))
	hosts.Apply(local + entry("192.0.2.1", `"a.example", "a"`) + entry("192.0.2.2", `"b\n192.0.2.3"`))
	objecttest.Has(t, c, "/nodes/px01/hosts", values{
		"data":   "# top\r\n127.0.0.1\tlocalhost\r\n\n192.0.2.1 a.example a\n# end\n192.0.2.2 b 192.0.2.3\n",
		"digest": strings.Trim(hosts.Get("digest"), `"`),
	})
	objecttest.Reads(t, c, long+"hosts", onNode, values{"addresses[1]": `"192.0.2.1"`, "hostnames[1]": `["a.example", "a"]`, "entries[0].hostnames": `["localhost"]`})
	objecttest.Refuses(t, c, long+"hosts", onNode+entry("nowhere", `"a"`), "must be an IP address")
	objecttest.Refuses(t, c, long+"hosts", onNode+entry("192.0.2.1", `"a", "#b"`), "start a comment")
}

func TestNodeNotesAndTime(t *testing.T) {
	c := start(t)
	c.Do("PUT /nodes/px01/config", "description", "theirs", "startall-onboot-delay", "10")
	config := c.New(t, "proxmox_node_config")
	config.Apply(onNode)
	config.Fork().Destroy()
	objecttest.Reads(t, c, "proxmox_node_config", onNode, values{"id": `"px01"`, "description": `"theirs"`})
	config.Apply(onNode + `description = "ours"`)
	config.Destroy()
	objecttest.Has(t, c, "/nodes/px01/config", values{"description": "", "startall-onboot-delay": "10"})

	clock := c.New(t, long+"time")
	if clock.Apply(onNode + `time_zone = "Europe/Vienna"`); !strings.HasSuffix(clock.Get("utc_time"), `Z"`) || !strings.Contains(clock.Get("local_time"), "T") {
		t.Errorf("the times are %s and %s", clock.Get("utc_time"), clock.Get("local_time"))
	}
	objecttest.Reads(t, c, long+"time", onNode, values{"id": `"px01_time"`, "time_zone": `"Europe/Vienna"`})
}
