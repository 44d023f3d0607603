package adopt_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/proxmox/datadisk"
	"fixpoint/internal/testkit/pvetest"
)

// estate gives a cluster all that is not a guest, at random and in the API's own words.
type estate struct {
	*pvetest.Cluster
	dice
	t testing.TB
}

// expand puts in the ids of the estate's own VMs. On a real server they have to be those that a test may use.
func (e estate) expand(text string) string {
	if e.IsReal() {
		return strings.NewReplacer("{app}", "200", "{twin}", "201").Replace(text)
	}
	return strings.NewReplacer("{app}", "9000", "{twin}", "9001").Replace(text)
}

func (e estate) Do(call string, pairs ...string) json.RawMessage {
	e.t.Helper()
	for i, text := range pairs {
		pairs[i] = e.expand(text)
	}
	return e.Cluster.Do(e.expand(call), pairs...)
}

// make calls with the pairs, and with about half of the keys in maybe.
func (e estate) make(call, maybe string, pairs ...string) {
	e.t.Helper()
	p := params{e.dice, url.Values{}}
	p.maybe(2, maybe)
	for _, name := range slices.Sorted(maps.Keys(p.Values)) {
		pairs = append(pairs, name, p.Get(name))
	}
	e.Do(call, pairs...)
}

// note is a text that the server keeps on one line.
func (e estate) note() string { return e.pick(hostile[:5]...) }

type guestEntry struct {
	VMID, Template int
	Node, Type     string
	HAState        string
}

func (g guestEntry) id() string   { return strconv.Itoa(g.VMID) }
func (g guestEntry) path() string { return fmt.Sprintf("/nodes/%s/%s/%d", g.Node, g.Type, g.VMID) }

func (e estate) guests() (guests []guestEntry) {
	e.t.Helper()
	data, err := e.Call("GET", "/cluster/resources", url.Values{"type": {"vm"}})
	if err == nil {
		err = json.Unmarshal([]byte(e.Generalized(string(data))), &guests)
	}
	if err != nil {
		e.t.Fatal(err)
	}
	slices.SortFunc(guests, func(a, b guestEntry) int { return a.VMID - b.VMID })
	return guests
}

// furnish needs the pools prod and lab. It adds the VMs {app} and {twin}, which use much of the rest.
func (e estate) furnish(withCards bool, firewallsOneIn int) {
	e.t.Helper()
	e.storages()
	e.sdn()
	if withCards {
		e.networks()
	}
	e.datacenter()
	e.Do("POST /nodes/px01/qemu", "vmid", "{app}", "name", "app", "pool", "prod/eu", "scsi0", "extra:1", "net0", "virtio,bridge=guests,firewall=1",
		"usb0", "mapping=key", "ide0", "shared:iso/tiny.iso,media=cdrom", "ide2", "extra:cloudinit", "ciuser", "ops", "cipassword", fakeSecret)
	e.Do("POST /nodes/px02/qemu", "vmid", "{twin}", "name", "twin")
	e.access()
	e.clusterFirewall()
	e.guestFirewalls(firewallsOneIn)
	e.jobs()
}

// equip adds what takes disks, Ceph or a certificate authority, which only the simulator always has.
func (e estate) equip() {
	e.InstallCeph()
	e.make("POST /nodes/px01/ceph/pool", "size=4 pg_autoscale_mode=off|warn target_size_ratio=0.5", "name", "blocks")
	for _, node := range []string{"px01", "px02"} {
		e.Do("POST /nodes/"+node+"/disks/zfs", "name", "tank", "raidlevel", "mirror", "devices", "/dev/sdb,/dev/sdc")
	}
	e.Do("PUT /nodes/px01/apt/repositories", "handle", "no-subscription")
	e.Do("POST /nodes/px02/apt/repositories", "path", map[int]string{8: "/etc/apt/sources.list.d/pve-enterprise.list", 9: "/etc/apt/sources.list.d/pve-enterprise.sources"}[e.Release()], "index", "0", "enabled", "0")
	e.Do("PUT /nodes/px02/apt/repositories", "handle", "test")
	e.Do("POST /nodes/px02/apt/repositories", "path", map[int]string{8: "/etc/apt/sources.list", 9: "/etc/apt/sources.list.d/proxmox.sources"}[e.Release()],
		"index", map[int]string{8: "3", 9: "0"}[e.Release()], "enabled", "0")
	e.Do("POST /access/users", "userid", "otp@pve", "keys", "FAKEHUNTER234567")
	e.Do("POST /cluster/acme/account", "name", "ours", "contact", "a@example.com", "directory", "https://ca.example/directory", "tos_url", "https://ca.example/terms")
	e.make("POST /cluster/acme/plugins", "validation-delay=0", "id", "dns", "type", "dns", "api", "cf", "data", base64.StdEncoding.EncodeToString([]byte("CF_Token="+fakeSecret)))
	e.Do("PUT /nodes/px02/config", "acme", "account=ours", "acmedomain0", "px02.example.com,plugin=dns")
	e.Do("POST /nodes/px02/certificates/acme/certificate")
	e.Do("POST /nodes/px01/storage/shared/content", "vmid", datadisk.NoGuest, "filename", "vm-"+datadisk.NoGuest+"-data.raw", "size", "1G")
	if e.Release() > 8 {
		e.Do("POST /cluster/sdn/fabrics/fabric", "id", "mesh", "protocol", "ospf", "area", "0", "ip_prefix", "10.8.0.0/24")
		e.Do("POST /cluster/sdn/fabrics/node/mesh", "node_id", "px01", "protocol", "ospf", "ip", "10.8.0.1", "interfaces", "name=eno4")
		e.Do("PUT /cluster/sdn")
	}
}

// seededVM adds one that has its user data as text.
func (e estate) seededVM(t *testing.T) {
	e.New(t, bpg.VMType).Apply("node_name = \"px01\"\nvm_id = 999\nname = \"seeded\"\nstarted = false\ninitialization {\nuser_data = \"#!/bin/sh\"\n}")
}

func (e estate) storages() {
	e.make("POST /storage", "shared=0|1 prune-backups=keep-last=3|keep-daily=7,keep-weekly=2 preallocation=off", "storage", "extra", "type", "dir", "path", "/var/tmp/fixpoint-extra", "content", "images,backup")
	const anywhere = "nodes=px01|px01,px02 "
	e.make("POST /storage", anywhere+"options=vers=4.2 content=iso|backup,vztmpl", "storage", "nas", "type", "nfs", "server", "192.0.2.9", "export", "/srv/a", "disable", "1")
	e.make("POST /storage", anywhere+"domain=CORP subdir=/pve", "storage", "smb", "type", "cifs", "server", "files.example", "share", "pve", "username", "pve", "password", fakeSecret, "disable", "1")
	e.make("POST /storage", anywhere+"namespace=site/a", "storage", "vault", "type", "pbs", "server", "pbs.example", "datastore", "main", "username", "pve@pbs", "password", fakeSecret, "disable", "1")
	e.make("POST /storage", anywhere+"saferemove=1 shared=1", "storage", "san", "type", "lvm", "vgname", "san", "disable", "1")
	e.make("POST /storage", anywhere+"sparse=1 blocksize=16k content=images", "storage", "tank", "type", "zfspool", "pool", "tank/guests", "disable", "1")
	e.Do("POST /pools", "poolid", "prod/eu", "comment", e.note())
	e.Do("PUT /pools", "poolid", "lab", "storage", "extra")
}

func (e estate) networks() {
	e.make("POST /nodes/px01/network", "bond_mode=active-backup|802.3ad mtu=9000", "iface", "bond0", "type", "bond", "slaves", "eno1 eno2", "autostart", "1")
	e.make("POST /nodes/px01/network", "bridge_vlan_aware=1 cidr=192.0.2.5/24 comments=uplink autostart=1", "iface", "vmbr7", "type", "bridge", "bridge_ports", "bond0")
	e.make("POST /nodes/px01/network", "cidr6=fd00::5/64 autostart=1", "iface", "bond0.20", "type", "vlan")
	e.Do("POST /nodes/px02/network", "iface", "storage", "type", "vlan", "vlan-id", "30", "vlan-raw-device", "eno3", "autostart", "1")
	e.Do("PUT /nodes/px01/network")
	e.Do("PUT /nodes/px02/network")
}

func (e estate) sdn() {
	e.make("POST /cluster/sdn/zones", "mtu=1400 ipam=pve", "zone", "lan", "type", "vlan", "bridge", "vmbr1")
	e.make("POST /cluster/sdn/zones", "nodes=px01 dhcp=dnsmasq", "zone", "island", "type", "simple", "ipam", "pve")
	e.Do("POST /cluster/sdn/controllers", "controller", "bgp", "type", "evpn", "asn", "65000", "peers", "192.0.2.1,192.0.2.2")
	e.make("POST /cluster/sdn/zones", "advertise-subnets=1 exitnodes=px01", "zone", "routed", "type", "evpn", "controller", "bgp", "vrf-vxlan", "4000")
	e.make("POST /cluster/sdn/vnets", "alias=Guests isolate-ports=1", "vnet", "guests", "zone", "lan", "tag", "10")
	e.Do("POST /cluster/sdn/vnets", "vnet", "inner", "zone", "island")
	e.make("POST /cluster/sdn/vnets/inner/subnets", "gateway=10.9.0.1 dhcp-range=start-address=10.9.0.10,end-address=10.9.0.90", "subnet", "10.9.0.0/24", "type", "subnet")
	e.Do("PUT /cluster/sdn")
}

func (e estate) datacenter() {
	e.make("PUT /cluster/options", "keyboard=de max_workers=8 migration=type=insecure next-id=lower=100,upper=999999 ha=shutdown_policy=migrate bwlimit=clone=1000", "email_from", "pve@example.com")
	e.Do("PUT /nodes/px01/config", "description", e.pick(hostile...))
	e.make("POST /cluster/mapping/usb", "description=Licence", "id", "key", "map", "node=px01,id=046d:c52b", "map", "node=px02,id=046d:c52b,path=1-2")
	e.make("POST /cluster/mapping/pci", "mdev=1", "id", "gpu", "map", "node=px01,id=10de:1eb8,path=0000:01:00.0,iommugroup=3")
	e.make("POST /cluster/metrics/server/influx", "bucket=pve organization=ops", "type", "influxdb", "server", "192.0.2.8", "port", "8086", "influxdbproto", "https", "token", fakeSecret, "disable", "1")
	e.make("POST /cluster/metrics/server/graphite", "path=pve proto=tcp", "type", "graphite", "server", "192.0.2.8", "port", "2003", "disable", "1")
}

func (e estate) access() {
	e.make("POST /access/domains", "mode=ldaps|ldap+starttls verify=1 server2=two.example", "realm", "corp", "type", "ldap", "server1", "one.example", "base_dn", "dc=example,dc=com",
		"user_attr", e.word("uid cn"), "bind_dn", "cn=pve,dc=example,dc=com", "password", fakeSecret)
	e.make("POST /access/domains", "autocreate=1 username-claim=email", "realm", "sso", "type", "openid", "issuer-url", "https://id.example", "client-id", "pve", "client-key", fakeSecret)
	e.Do("POST /access/roles", "roleid", "Operator", "privs", e.word("VM.Audit VM.Audit,VM.PowerMgmt"))
	e.Do("POST /access/groups", "groupid", "ops", "comment", e.note())
	e.Do("POST /access/groups", "groupid", "dev.eu")
	for _, user := range []string{"ann@pve", "Ann@pve", "bo.b@corp", "7@sso"} {
		e.make("POST /access/users", "groups=ops|ops,dev.eu email=a@example.com firstname=Änn enable=0 expire=4000000000", "userid", user, "comment", e.note())
	}
	e.make("POST /access/users/ann@pve/token/ci", "privsep=0 comment=CI expire=3{app}00000")
	for _, path := range strings.Fields("/ /vms/{app} /pool/prod/eu /storage/extra /sdn/zones/lan/guests /mapping/usb/key /access/realm/corp /nodes/px01") {
		holder := strings.Fields(e.pick("users ann@pve", "groups ops", "tokens ann@pve!ci", "users bo.b@corp"))
		e.make("PUT /access/acl", "propagate=0", "path", path, "roles", e.word("Operator PVEAuditor"), holder[0], holder[1])
	}
}

func (e estate) rules(path string, most int, names string) {
	for range 1 + e.IntN(most) {
		if e.oneIn(4) && !strings.Contains(path, "/groups/") {
			e.make("POST "+path, "enable=1", "type", "group", "action", "web")
		} else {
			e.make("POST "+path, "enable=1 log=info dport=22|80,443|8000:8080 dest=192.0.2.0/24 source=198.51.100.7|dc/office|+dc/admins|office"+names,
				"type", e.word("in out"), "action", e.word("ACCEPT DROP"), "proto", "tcp", "comment", e.note())
		}
	}
}

func (e estate) clusterFirewall() {
	e.make("POST /cluster/firewall/aliases", "comment=Office", "name", e.word("office Office"), "cidr", "203.0.113.0/24")
	e.Do("POST /cluster/firewall/ipset", "name", "admins", "comment", e.note())
	e.make("POST /cluster/firewall/ipset/admins", "nomatch=1 comment=one", "cidr", "192.0.2.7")
	e.Do("POST /cluster/firewall/ipset/admins", "cidr", "dc/office")
	e.Do("POST /cluster/firewall/groups", "group", "web", "comment", e.note())
	e.rules("/cluster/firewall/groups/web", 3, "")
	e.rules("/cluster/firewall/rules", 3, "")
	e.rules("/nodes/px02/firewall/rules", 2, "")
	e.make("PUT /cluster/firewall/options", "ebtables=0|1 log_ratelimit=enable=1,rate=5/second policy_out=ACCEPT", "policy_in", "ACCEPT")
	e.make("PUT /nodes/px01/firewall/options", "nosmurfs=0 log_level_in=info", "nf_conntrack_max", "65536")
}

// guestFirewalls gives VM {app} a firewall, and about one in n of the other guests.
func (e estate) guestFirewalls(n int) {
	for _, g := range e.guests() {
		if firewall := g.path() + "/firewall"; !e.IsReal() && e.oneIn(n) || g.id() == e.expand("{app}") {
			e.Do("POST "+firewall+"/aliases", "name", "peer", "cidr", "192.0.2.77")
			e.Do("POST "+firewall+"/ipset", "name", "allowed")
			e.Do("POST "+firewall+"/ipset/allowed", "cidr", e.word("192.0.2.0/25 guest/peer"))
			e.make("PUT "+firewall+"/options", "dhcp=0|1 ndp=1 radv=1 ipfilter=1 policy_in=REJECT log_level_in=info", "enable", "1")
			e.rules(firewall+"/rules", 4, "|guest/peer|+guest/allowed|peer")
		}
	}
}

func (e estate) jobs() {
	e.make("POST /cluster/backup", "mode=stop compress=zstd prune-backups=keep-last=2 mailto=a@example.com enabled=0", "id", "nightly", "schedule", "02:00", "storage", "extra", "vmid", "{app},{twin}")
	e.make("POST /cluster/backup", "notes-template={{guestname}} fleecing=enabled=1,storage=extra", "id", "pool", "schedule", "sat 03:00", "storage", "extra", "pool", "prod")
	for _, id := range []string{"{app}", "{twin}"} {
		e.make("POST /cluster/ha/resources", "max_restart=3 comment=Important", "sid", "vm:"+id, "state", "ignored")
	}
	if e.Release() == 8 {
		e.make("POST /cluster/ha/groups", "restricted=1", "group", "near", "nodes", "px01:2,px02")
		e.Do("PUT /cluster/ha/resources/vm:{app}", "group", "near")
	} else {
		e.make("POST /cluster/ha/rules", "strict=1 comment=Near", "rule", "near", "type", "node-affinity", "resources", "vm:{app},vm:{twin}", "nodes", "px01:2,px02")
	}
}

// auditor returns the environment of a token that has only the role PVEAuditor.
func (e estate) auditor() []string {
	e.t.Helper()
	e.Do("POST /access/users", "userid", "audit@pve")
	e.Do("PUT /access/acl", "path", "/", "users", "audit@pve", "roles", "PVEAuditor")
	var token struct{ Value string }
	if err := json.Unmarshal(e.Do("POST /access/users/audit@pve/token/adopt", "privsep", "0"), &token); err != nil {
		e.t.Fatal(err)
	}
	return append(e.Variables()[:2:2], "PROXMOX_VE_API_TOKEN=audit@pve!adopt="+token.Value)
}
