package pvesim

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
)

// These tests hold what no recording shows, and only the server's source backs.

func TestRelease8(t *testing.T) {
	tc := newTestCluster(t, Options{Version: 8})
	tc.must("POST /nodes/px01/qemu", "vmid", "100")
	tc.must("POST /cluster/ha/groups", "group", "pair", "nodes", "px02:1,px01:2", "restricted", "1")
	tc.must("POST /cluster/ha/resources", "sid", "100", "group", "pair", "state", "stopped")
	tc.shows("/cluster/ha/groups/pair", "nodes", "px01:2,px02:1", "restricted", "1", "type", "group")
	tc.refuses("used by service 'vm:100'", "DELETE /cluster/ha/groups/pair")
	tc.refuses("not implemented", "GET /cluster/ha/rules")
	tc.refuses("not implemented", "POST /cluster/sdn/lock")
	tc.refuses("not defined in schema", "PUT /cluster/options", "replication", "secure")
	tc.refuses("enumeration 'graphite, influxdb'", "POST /cluster/metrics/server/otel", "type", "opentelemetry", "server", "192.0.2.1", "port", "1")
}

func TestFirewallRuleChecks(t *testing.T) {
	tc := newTestCluster(t, Options{})
	const rules = "/cluster/firewall/rules"
	for want, pairs := range map[string][]string{
		"Invalid prefix":         {"source", "192.0.2.5/24"},
		"mixed ipv4/ipv6":        {"source", "192.0.2.1", "dest", "fd00::1"},
		"range in a list":        {"source", "192.0.2.1-192.0.2.3,192.0.2.9"},
		"backwards range":        {"proto", "tcp", "dport", "90:80"},
		"invalid port '70000'":   {"proto", "tcp", "dport", "70000"},
		"does not support ports": {"proto", "gre", "sport", "1"},
		"invalid icmp-type":      {"proto", "icmp", "icmp-type", "packet-too-big"},
		"unknown macro":          {"macro", "nosuch"},
		"no such alias":          {"source", "dc/office"},
	} {
		tc.refuses(want, "POST "+rules, append(pairs, "type", "in", "action", "ACCEPT")...)
	}
	tc.must("POST /cluster/firewall/aliases", "name", "Office", "cidr", "fd00::/64")
	tc.must("POST "+rules, "type", "in", "action", "ACCEPT", "source", "dc/office")
	tc.must("POST "+rules, "type", "group", "action", "web", "proto", "tcp")
	tc.shows(rules+"/0", "action", "web", "proto", "")
	tc.must("PUT "+rules+"/0", "moveto", "9", "comment", "lost")
	tc.shows(rules+"/1", "action", "web", "comment", "")
	tc.shows(rules+"/0", "ipversion", "6", "errors", "")
	tc.must("DELETE /cluster/firewall/aliases/office")
	tc.shows(rules+"/0", "errors", "map[source:no such alias 'dc/office']")
}

func TestIPSetEntries(t *testing.T) {
	tc := newTestCluster(t, Options{})
	const set = "/cluster/firewall/ipset/nets"
	tc.must("POST /cluster/firewall/ipset", "name", "nets")
	tc.must("POST "+set, "cidr", "192.0.2.7/24", "comment", "old")
	tc.refuses("already exists", "POST "+set, "cidr", "192.0.2.0/24")
	tc.refuses("zero prefix", "POST "+set, "cidr", "0.0.0.0/0")
	tc.refuses("no such IP/Network", "GET "+set+"/192.0.2.7/24")
	tc.must("PUT "+set+"/192.0.2.0/24", "nomatch", "1")
	tc.shows(set+"/192.0.2.0/24", "nomatch", "1", "comment", "")
	tc.must("DELETE " + set + "/192.0.2.0/24")
	tc.must("DELETE " + set)
}

func TestGuestsUseAppliedNetworks(t *testing.T) {
	tc := newTestCluster(t, Options{})
	const start, card = "POST /nodes/px01/qemu/100/status/start", "virtio=BC:24:11:00:00:01"
	tc.must("POST /nodes/px01/network", "iface", "vmbr5", "type", "bridge")
	tc.must("POST /cluster/sdn/zones", "zone", "lab", "type", "simple")
	tc.must("POST /cluster/sdn/vnets", "vnet", "inner", "zone", "lab")
	tc.must("POST /nodes/px01/qemu", "vmid", "100", "net0", card+",bridge=vmbr5", "net1", "virtio,bridge=inner")
	tc.refuses("bridge 'vmbr5' does not exist", start)
	tc.must("PUT /nodes/px01/network")
	tc.refuses("bridge 'inner' does not exist", start)
	tc.must("PUT /cluster/sdn")
	tc.must(start)
	tc.refuses("interface vmbr6 does not exist", "PUT /nodes/px01/qemu/100/config", "net0", card+",bridge=vmbr6")
	tc.refuses("mtu 1500 is lower", "PUT /nodes/px01/network/vmbr5", "type", "bridge", "bridge_ports", "eno1", "mtu", "9000")
}

func TestGuestsUseDefinedStorages(t *testing.T) {
	tc := newTestCluster(t, Options{})
	tc.must("POST /storage", "storage", "tank", "type", "zfspool", "pool", "tank", "nodes", "px01")
	tc.must("POST /storage", "storage", "nas", "type", "nfs", "server", "nas.invalid", "export", "/a", "format", "qcow2")
	tc.refuses("not available on node 'px02'", "POST /nodes/px02/qemu", "vmid", "100", "scsi0", "tank:1")
	tc.must("POST /nodes/px01/qemu", "vmid", "100", "scsi0", "tank:1", "scsi1", "nas:1")
	tc.shows("/nodes/px01/qemu/100/config", "scsi1", "nas:100/vm-100-disk-0.qcow2,size=1G")
	tc.must("POST /nodes/px01/qemu/100/template")
	tc.must("POST /nodes/px01/qemu/100/clone", "newid", "101")
	tc.shows("/nodes/px01/qemu/101/config", "scsi0", "tank:base-100-disk-0/vm-101-disk-0,size=1G")
	tc.must("POST /nodes/px01/lxc", "vmid", "102", "ostemplate", "shared:vztmpl/tiny-debian.tar.gz", "rootfs", "tank:2")
	tc.shows("/nodes/px01/lxc/102/config", "rootfs", "tank:subvol-102-disk-0,size=2G")
	tc.must("POST /cluster/replication", "id", "102-0", "type", "local", "target", "px02")
	tc.must("DELETE /cluster/replication/102-0")
	tc.must("POST /cluster/replication", "id", "102-0", "type", "local", "target", "px02") // the marked job is gone
	tc.must("DELETE /nodes/px01/lxc/102", "purge", "1")
	tc.refuses("no such replication job", "GET /cluster/replication/102-0")
}

func TestDownloadDecompresses(t *testing.T) {
	tc := newTestCluster(t, Options{})
	encoder, _ := zstd.NewWriter(nil)
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(encoder.EncodeAll([]byte("image"), nil))
	}))
	defer files.Close()
	leave := tc.enter()
	tc.frozenAt = time.Time{} // a download takes real time
	leave()
	tc.must("POST /nodes/px01/storage/local/download-url", "url", files.URL, "content", "iso", "filename", "a+b=c.img", "compression", "zst")
	tc.refuses("decompression not supported for import", "POST /nodes/px01/storage/local/download-url",
		"url", files.URL, "content", "import", "filename", "a.raw", "compression", "zst")
	if stored, _ := tc.File("px01", "local:iso/a_b_c.img"); string(stored) != "image" {
		t.Errorf("the file holds %q", stored)
	}
}

// The simulator's own faults are panics, which no input may cause.
func TestOddInputIsRefusedOrTaken(t *testing.T) {
	tc := newTestCluster(t, Options{})
	valid := props{
		"node": "px01", "vmid": "100", "iface": "vmbr1", "vnet": "vn", "zone": "zo", "storage": "local", "name": "set", "group": "set",
		"pos": "0", "realm": "pve", "subnet": "zo-192.0.2.0-24", "type": "bridge", "id": "job",
	}
	tc.must("POST /nodes/px01/qemu", "vmid", "100")
	tc.must("POST /cluster/sdn/zones", "zone", "zo", "type", "simple")
	tc.must("POST /cluster/sdn/vnets", "vnet", "vn", "zone", "zo")
	tc.must("POST /cluster/sdn/vnets/vn/subnets", "subnet", "192.0.2.0/24", "type", "subnet")
	tc.must("POST /cluster/backup", "id", "job", "all", "1", "schedule", "daily")
	tc.must("POST /cluster/firewall/rules", "type", "in", "action", "DROP")
	for _, r := range compileRoutes(firewallRoutes(), realmRoutes(), storageDefinitionRoutes(), optionRoutes(), nodeSettingsRoutes(),
		backupRoutes(), mappingRoutes(), networkRoutes(), sdnRoutes()) {
		if r.method == http.MethodDelete {
			continue
		}
		path := pathParameter.ReplaceAllStringFunc(r.at[len(r.method)+1:], func(name string) string { return cmp.Or(valid[name[1:len(name)-1]], "xx") })
		for key := range r.params {
			for _, odd := range []string{"", " ", "0", "-1", "a\nb", ",", "=", "type", "families", "\x00"} {
				params := form(key, odd)
				for other, f := range r.params {
					if f.isRequired && other != key && valid.has(other) {
						params.Set(other, valid[other])
					}
				}
				if fault := panicOf(func() { _, _ = tc.Call(r.method, path, params) }); fault != nil {
					t.Errorf("%s %s=%q: %v", r.at, key, odd, fault)
				}
			}
		}
	}
}

func panicOf(action func()) (fault any) {
	defer func() { fault = recover() }()
	action()
	return nil
}
