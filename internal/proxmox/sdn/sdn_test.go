package sdn_test

import (
	"encoding/json"
	"strings"
	"testing"

	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

const (
	subnetType  = "proxmox_sdn_subnet"
	applierType = "proxmox_sdn_applier"
	subnet      = "vnet = \"lan\"\ncidr = \"192.0.2.0/24\"\n"
	subnetPath  = "/cluster/sdn/vnets/lan/subnets/home-192.0.2.0-24"
	withRange   = "dhcp_range = { start_address = \"192.0.2.10\", end_address = \"192.0.2.90\" }\n"
)

// furnished returns a cluster with the simple zone home, its VNets lan and dmz, and the QinQ zones east and west.
func furnished(t *testing.T) *pvetest.Cluster {
	t.Parallel()
	c := pvetest.Open(t)
	c.Do("POST /cluster/sdn/zones", "zone", "home", "type", "simple")
	for _, vnet := range []string{"lan", "dmz"} {
		c.Do("POST /cluster/sdn/vnets", "vnet", vnet, "zone", "home")
	}
	for _, zone := range []string{"east", "west"} {
		c.Do("POST /cluster/sdn/zones", "zone", zone, "type", "qinq", "bridge", "vmbr0", "tag", "5")
	}
	return c
}

func expect(t *testing.T, what, have, want string) {
	t.Helper()
	if have != want {
		t.Errorf("%s is %s, want %s", what, have, want)
	}
}

func TestWalkZones(t *testing.T) {
	const noPlugin = "The simulator has no DNS plugin to name."
	for name, base := range map[string]string{
		"simple": "", "vlan": `bridge = "vmbr0"`, "qinq": "bridge = \"vmbr0\"\nservice_vlan = 9",
		"vxlan": `peers = ["192.0.2.9"]`, "evpn": "controller = \"main\"\nvrf_vxlan = 9",
	} {
		t.Run(name, func(t *testing.T) {
			c := furnished(t)
			c.Do("POST /cluster/sdn/controllers", "controller", "main", "type", "evpn", "asn", "65000", "peers", "192.0.2.1")
			walk := plantest.Walk{
				Workspace: c.Workspace, Type: "proxmox_sdn_zone_" + name, Base: "id = \"walk\"\n" + base,
				Samples: map[string][]string{"ipam": {`"pve"`}, "controller": {`"main"`}},
				Skip:    map[string]string{"dns": noPlugin, "reverse_dns": noPlugin, "dns_zone": noPlugin},
			}
			walk.Run(t)
			c.SweepWalk(t, walk, pvetest.Swept{})
			t.Run("untidy", walk.Untidy)
		})
	}
}

func TestWalkTheRest(t *testing.T) {
	for _, walk := range []plantest.Walk{
		{Type: "proxmox_sdn_vnet", Base: "id = \"walk\"\nzone = \"east\"", Samples: map[string][]string{"zone": {`"west"`, `"home"`}}},
		{Type: "proxmox_sdn_controller_evpn", Base: "id = \"walk\"\nasn = 65000\npeers = [\"192.0.2.9\"]", With: map[string]string{"fabric": "peers = []"}},
		{Type: applierType, Skip: map[string]string{"id": "It is the time of the last apply, which an import cannot know."}},
		{
			Type: subnetType, Base: subnet, With: map[string]string{"dhcp_range": withRange}, Samples: map[string][]string{"vnet": {`"dmz"`, `"lan"`}},
			ImportID: func(i *plantest.Instance) string { return strings.ReplaceAll(i.Get("vnet")+"/"+i.Get("id"), `"`, "") },
		},
	} {
		t.Run(walk.Type, func(t *testing.T) {
			c := furnished(t)
			walk.Workspace = c.Workspace
			if walk.Run(t); walk.Type != applierType {
				c.SweepWalk(t, walk, pvetest.Swept{})
				t.Run("untidy", walk.Untidy)
			}
		})
	}
}

func TestPendingEditsAreReportedAndQuiet(t *testing.T) {
	c := furnished(t)
	const long, body = "proxmox_virtual_environment_sdn_zone_vxlan", "id = \"over\"\npeers = [\"192.0.2.2\", \"FD00::1\"]\n"
	zone := c.New(t, long)
	state := func() string { zone.Refresh(); return zone.Get("state") + " " + zone.Get("pending") }
	zone.Apply(body + "nodes = [\"px02\", \"px01\"]\nipam = \"pve\"")
	expect(t, "a new zone", state(), `"new" true`)
	c.New(t, applierType).Apply("")
	expect(t, "an applied zone", state(), "null false")
	zone = zone.MoveTo(long, "proxmox_sdn_zone_vxlan")
	zone.Apply(body)
	expect(t, "an edited zone", zone.Get("state")+zone.Get("ipam")+zone.Get("nodes"), `"changed"null[]`)

	// The applied configuration still has it.
	c.Do("DELETE /cluster/sdn/zones/over")
	zone.Expect(plantest.Create, body)
	if problems := c.New(t, "proxmox_sdn_zone_vlan").TryImport("home"); !plantest.Says(problems, `its type is "simple"`) {
		t.Errorf("importing a zone of another type: %v", problems)
	}
}

func TestDNSSettingsReachTheServer(t *testing.T) {
	c := furnished(t)
	outcome := c.New(t, "proxmox_sdn_zone_simple").TryApply("id = \"named\"\ndns = \"one\"\nreverse_dns = \"two\"\ndns_zone = \"lab.example\"", nil)
	if !outcome.Says("don't exist") {
		t.Errorf("naming a missing plugin is %s", outcome)
	}
	requests := c.Requests()
	sent := requests[len(requests)-1].Params
	expect(t, "what is sent", sent.Get("dns")+" "+sent.Get("reversedns")+" "+sent.Get("dnszone"), "one two lab.example")
}

func TestAnEVPNZoneKeepsItsMAC(t *testing.T) {
	c := furnished(t)
	controller := c.New(t, "proxmox_sdn_controller_evpn")
	controller.Apply("id = \"main\"\nasn = 65000\npeers = [\"192.0.2.1\"]")
	const body = "id = \"evpn\"\ncontroller = \"main\"\nvrf_vxlan = 9\n"
	zone := c.New(t, "proxmox_sdn_zone_evpn")
	zone.Apply(body)
	mac := c.Object("/cluster/sdn/zones/evpn")["mac"]
	zone.Apply(body + `exit_nodes = ["px02", "px01"]`)
	expect(t, "the MAC", c.Object("/cluster/sdn/zones/evpn")["mac"], mac)
	if problems := controller.TryDestroy(); !plantest.Says(problems, "is used by evpn") {
		t.Errorf("destroying a controller in use: %v", problems)
	}
}

func TestSubnetSpellings(t *testing.T) {
	c := furnished(t)
	c.Do("POST /cluster/sdn/vnets/lan/subnets", "type", "subnet", "subnet", "FD00::5/64")
	const body = "vnet = \"lan\"\ncidr = \"fd00::/64\"\n"
	_, offered := c.New(t, subnetType).TryApply(body, nil).OfferedImport(t)
	expect(t, "the import id of a second creation", offered, "lan/home-FD00::5-64")
	for _, id := range []string{"lan/home-FD00::5-64", "lan/fd00::/64"} {
		c.New(t, subnetType).Import(id).Expect(plantest.Nothing, body)
	}
	// This state is written by hand, in the shape that bpg's source gives it.
	theirs := c.New(t, subnetType).LoadJSON(`{"id":"home-FD00::5-64","cidr":"FD00::5/64","vnet":"lan","dhcp_range":null,"snat":null}`)
	theirs.Apply(body + "gateway = \"FD00::1\"\nsnat = false")
	expect(t, "the id", theirs.Get("id"), `"home-FD00::5-64"`)
	if outcome := theirs.Expect(plantest.Refused, body+`gateway = "fd01::1"`); !outcome.Says("is not in") {
		t.Errorf("a gateway outside is %s", outcome)
	}
	theirs.Destroy()
}

func TestDHCPRanges(t *testing.T) {
	c := furnished(t)
	resource := c.New(t, subnetType)
	resource.Apply(subnet)
	resource.ApplyLate(subnet+"dhcp_range = unknown", subnet+withRange)
	c.Do("PUT "+subnetPath, "dhcp-range", "start-address=192.0.2.10,end-address=192.0.2.90", "dhcp-range", "start-address=192.0.2.200,end-address=192.0.2.210")
	resource.Apply(subnet + strings.Replace(withRange, ".90", ".91", 1))
	if have := c.Object(subnetPath)["dhcp-range"]; !strings.Contains(have, "192.0.2.91") || !strings.Contains(have, "192.0.2.210") {
		t.Errorf("the ranges are %s", have)
	}
	if outcome := resource.Apply(subnet); !outcome.Says("loses all its DHCP ranges", "192.0.2.210") {
		t.Errorf("removing the range is %s", outcome)
	}
	expect(t, "the ranges", c.Object(subnetPath)["dhcp-range"]+resource.Get("dhcp_range"), "[]null")
}

func TestApplier(t *testing.T) {
	c := furnished(t)
	applies := func(action func()) int {
		c.ResetRequests()
		action()
		return len(c.Writes())
	}
	applier := c.New(t, applierType)
	if n := applies(func() { applier.Apply("on_create = false") }); n != 0 {
		t.Errorf("creating it without on_create makes %d writes", n)
	}
	if n := applies(applier.Destroy); n != 1 {
		t.Errorf("destroying it makes %d writes", n)
	}
	applier.LoadJSON(`{"id":"1700000000000","on_create":true,"on_destroy":true}`).Expect(plantest.Nothing, "")
	if n := applies(func() { applier.Apply("on_destroy = false"); applier.Destroy() }); n != 0 {
		t.Errorf("destroying it without on_destroy makes %d writes", n)
	}
	c.Simulator().SetNodeOnline("px02", false)
	if outcome := applier.Apply(""); !outcome.Says("px02 did not get") {
		t.Errorf("with a node down it is %s", outcome)
	}
}

func TestApplierReportsAFailedReload(t *testing.T) {
	c := furnished(t)
	c.Do("POST /access/users", "userid", "net@pve")
	c.Do("PUT /access/acl", "path", "/sdn", "users", "net@pve", "roles", "PVESDNAdmin")
	var token struct{ Value string }
	if err := json.Unmarshal(c.Do("POST /access/users/net@pve/token/ci", "privsep", "0"), &token); err != nil {
		t.Fatal(err)
	}
	// The token cannot see the nodes' own tasks.
	for _, workspace := range []plantest.Workspace{c.Workspace, c.WithToken("net@pve!ci=" + token.Value)} {
		c.Simulator().SetReloadFails("px02", true)
		applier := workspace.New(t, applierType)
		if outcome := applier.TryApply("", nil); !outcome.Diagnostics.Failed() || !outcome.Says("px02", "ifreload") || outcome.Says("px01") {
			t.Errorf("the apply is %s", outcome)
		}
		c.Simulator().SetReloadFails("px02", false)
		applier.Expect(plantest.Create, "")
		applier.Apply("")
	}
}

func TestDataSources(t *testing.T) {
	c := furnished(t)
	c.Do("PUT /cluster/sdn")
	c.Do("PUT /cluster/sdn/zones/west", "tag", "6")
	c.Do("POST /cluster/sdn/controllers", "controller", "main", "type", "evpn", "asn", "65000", "peers", "192.0.2.2,192.0.2.1")
	c.Do("POST /cluster/sdn/zones", "zone", "evpn", "type", "evpn", "controller", "main", "vrf-vxlan", "9")
	c.Do("POST /cluster/sdn/zones", "zone", "vlan", "type", "vlan", "bridge", "vmbr1")
	c.Do("POST /cluster/sdn/zones", "zone", "vxlan", "type", "vxlan", "peers", "192.0.2.1")
	c.New(t, subnetType).Apply(subnet + withRange)
	for _, test := range [][4]string{
		{"sdn_zone_simple", `id = "home"`, "[pending, nodes, mtu]", "[false, [], null]"},
		{"sdn_zone_qinq", `id = "west"`, "[service_vlan, service_vlan_protocol, state]", `[6, "802.1q", "changed"]`},
		{"sdn_zone_evpn", `id = "evpn"`, "[controller, vrf_vxlan, advertise_subnets]", `["main", 9, false]`},
		{"sdn_zone_vlan", `id = "vlan"`, "bridge", `"vmbr1"`},
		{"sdn_zone_vxlan", `id = "vxlan"`, "peers", `["192.0.2.1"]`},
		{"sdn_zones", "", "zones[*].id", `["east", "evpn", "home", "vlan", "vxlan", "west"]`},
		{"sdn_zones", `type = "qinq"`, "[zones[*].pending, zones[*].service_vlan, zones[0].type]", `[[false, true], [5, 6], "qinq"]`},
		{"sdn_vnet", `id = "lan"`, "zone", `"home"`},
		{"sdn_vnets", "", "[vnets[*].id, vnets[0].tag]", `[["dmz", "lan"], 0]`},
		{"sdn_subnet", subnet, "[id, dhcp_range.end_address]", `["lan/192.0.2.0/24", "192.0.2.90"]`},
		{"sdn_controller_evpn", `id = "main"`, "[asn, peers, fabric]", `[65000, ["192.0.2.1", "192.0.2.2"], ""]`},
	} {
		value, problems := c.ReadData(t, "proxmox_"+test[0], test[1])
		if problems.Failed() {
			t.Fatalf("%s: %v", test[0], problems.Err())
		}
		expect(t, test[0]+" "+test[2], plantest.Show(plantest.Lookup(t, value, test[2])), test[3])
	}
	if _, problems := c.ReadData(t, subnetType, "vnet = \"dmz\"\ncidr = \"192.0.2.0/24\""); !plantest.Says(problems, "does not exist") {
		t.Errorf("reading a missing subnet: %v", problems)
	}
}
