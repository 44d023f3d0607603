package network_test

import (
	"encoding/json"
	"strings"
	"testing"

	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

const (
	bridgeType = "proxmox_network_linux_bridge"
	bondType   = "proxmox_network_linux_bond"
	vlanType   = "proxmox_network_linux_vlan"

	networkPath = "/nodes/px01/network"
	bridge      = "node_name = \"px01\"\nname = \"vmbr5\"\n"
	bond        = "node_name = \"px01\"\nname = \"bond0\"\nslaves = [\"eno2\", \"eno1\"]\n"
	dualStack   = "address = \"192.0.2.5/24\"\ngateway = \"192.0.2.1\"\naddress6 = \"FD00:0::5/64\"\ngateway6 = \"fd00::1\"\n"
)

func start(t *testing.T) *pvetest.Cluster {
	t.Parallel()
	return pvetest.OpenWithSpareCards(t)
}

func expectKeys(t *testing.T, c *pvetest.Cluster, name string, want map[string]string) {
	t.Helper()
	have := c.Object(networkPath + "/" + name)
	for key, value := range want {
		if have[key] != value {
			t.Errorf("%s of %s is %q, want %q", key, name, have[key], value)
		}
	}
}

func expectSays(t *testing.T, outcome plantest.Outcome, action plantest.Action, phrases ...string) {
	t.Helper()
	if outcome.Action != action || !outcome.Says(phrases...) {
		t.Errorf("the outcome should be %s and say %q, and is %s", action, phrases, outcome)
	}
}

// staged returns the diff of what px01 has not applied.
func staged(t *testing.T, c *pvetest.Cluster) string {
	t.Helper()
	client, err := api.New(api.Config{Endpoint: c.Login().Endpoint, Insecure: true, Username: c.Login().Username, Password: c.Login().Password})
	var reply struct{ Changes string }
	if err == nil {
		err = client.Get(t.Context(), c.Localized(networkPath), nil, api.Whole{Reply: &reply})
	}
	if err != nil {
		t.Fatal(err)
	}
	return reply.Changes
}

func TestWalk(t *testing.T) {
	names := map[string][]string{bridgeType: {`"vmbr6"`, `"vmbr7"`}, bondType: {`"bond1"`, `"bond2"`}, vlanType: {`"dmz"`, `"wan"`}}
	for typeName, base := range map[string]string{
		bridgeType: bridge, bondType: bond, vlanType: "node_name = \"px01\"\nname = \"lan\"\ninterface = \"eno1\"\nvlan = 7",
	} {
		t.Run(typeName, func(t *testing.T) {
			c := start(t)
			walk := plantest.Walk{
				Workspace: c.Workspace, Type: typeName, Base: base, Skip: map[string]string{"pending_reload": "It is null until an apply is cut off."},
				With: map[string]string{
					"gateway": `address = "192.0.2.5/24"`, "gateway6": `address6 = "fd00::5/64"`, "vids": "vlan_aware = true",
					"bond_primary": `bond_mode = "active-backup"`, "bond_xmit_hash_policy": `bond_mode = "802.3ad"`,
				},
				Samples: map[string][]string{"name": names[typeName], "mtu": {"1400", "1450"}},
			}
			walk.Run(t)
			c.SweepWalk(t, walk, pvetest.Swept{Also: func() string { return staged(t, c) }})
			if diff := staged(t, c); diff != "" {
				t.Errorf("edits were never applied:\n%s", diff)
			}
		})
	}
}

func TestAnUpdateKeepsBothAddressFamilies(t *testing.T) {
	c := start(t)
	resource := c.New(t, bridgeType)
	resource.Apply(bridge + dualStack)
	if outcome := resource.Apply(bridge + dualStack + "comment = \"one \\r\\n\\ntwo\\n\""); len(outcome.Diagnostics) > 0 {
		t.Errorf("a comment is cause for %s", outcome)
	}
	resource.Expect(plantest.Update, "node_name = unknown\nname = \"vmbr5\"\n"+dualStack)
	expectKeys(t, c, "vmbr5", map[string]string{"method": "static", "method6": "static", "comments": "one\n\ntwo\n"})
	expectSays(t, resource.Apply(bridge+strings.Replace(dualStack, "::5/", "::6/", 1)), plantest.Update, "address6", "cut off")
	expectKeys(t, c, "vmbr5", map[string]string{"cidr": "192.0.2.5/24", "gateway": "192.0.2.1", "cidr6": "fd00::6/64", "gateway6": "fd00::1"})
	resource.Apply(bridge + `address6 = "fd00::6/64"`)
	expectKeys(t, c, "vmbr5", map[string]string{"cidr": "", "gateway": "", "cidr6": "fd00::6/64", "gateway6": ""})
}

func TestVLANAwareness(t *testing.T) {
	c := start(t)
	resource := c.New(t, bridgeType)
	for _, step := range [][3]string{
		{"vlan_aware = false", "", "null"},
		{"vlan_aware = true", "1", `"2-4094"`},
		{"vlan_aware = true\nvids = \"30, 10-11\"", "1", `"30, 10-11"`},
		{"vlan_aware = false", "", "null"},
		{"vlan_aware = true\nvids = \"2-4094\"", "1", `"2-4094"`},
		{"", "", "null"},
	} {
		resource.ApplyLate(bridge+strings.NewReplacer("true", "unknown", "false", "unknown").Replace(step[0]), bridge+step[0])
		expectKeys(t, c, "vmbr5", map[string]string{"bridge_vlan_aware": step[1]})
		if have := resource.Get("vids"); have != step[2] {
			t.Errorf("with %q, vids is %s, want %s", step[0], have, step[2])
		}
	}
	resource.Apply(bridge + "vlan_aware = true\nvids = \"30 10-11\"")
	resource.Expect(plantest.Nothing, bridge+"vlan_aware = true\nvids = \"10 11 30\"")
}

func TestNamesThatSayMore(t *testing.T) {
	c := start(t)
	dotted := c.New(t, vlanType)
	dotted.Apply("node_name = \"px01\"\nname = \"eno3.20\"")
	if have := dotted.Get("interface") + dotted.Get("vlan") + dotted.Get("id"); have != `"eno3"20"px01:eno3.20"` {
		t.Errorf("state has %s", have)
	}
	c.New(t, vlanType).Apply("node_name = \"px01\"\nname = \"vlan21\"\ninterface = \"eno3\"")

	odd, body := c.New(t, bondType), strings.Replace(bond, "bond0", "mybond", 1)
	expectSays(t, odd.Apply(body), plantest.Create, "will not recognise mybond")
	odd.Apply(body + `bond_mode = "active-backup"`)
	if problems := c.New(t, bridgeType).TryImport("px01:mybond"); !plantest.Says(problems, `its type is "unknown"`) {
		t.Errorf("importing a bond as a bridge: %v", problems)
	}
}

func TestWhatTheServerWouldDropIsRefused(t *testing.T) {
	c := start(t)
	for _, test := range [][3]string{
		{vlanType, "node_name = \"px01\"\nname = \"vlan20\"\ninterface = \"eno1\"\nvlan = 30", "goes by the name"},
		{vlanType, "node_name = \"px01\"\nname = \"lan\"\nvlan = 30", "does not say it"},
		{bridgeType, bridge + `vids = "10"`, "vlan_aware = true"},
		{bridgeType, bridge + "vlan_aware = true\nvids = \"20-10\"", "VLAN id"},
		{bridgeType, bridge + `gateway6 = "fd00::1"`, "beside address6"},
		{bridgeType, bridge + `address = "192.0.2.5"`, "prefix length"},
		{bondType, bond + "bond_mode = \"802.3ad\"\nbond_primary = \"eno1\"", "active-backup"},
		{bondType, bond + "bond_mode = \"broadcast\"\nbond_xmit_hash_policy = \"layer2\"", "balance-xor"},
	} {
		expectSays(t, c.New(t, test[0]).Plan(test[1]), plantest.Refused, test[2])
	}
}

func TestAFailedReloadPutsTheEarlierSettingsBack(t *testing.T) {
	c := start(t)
	resource := c.New(t, bridgeType)
	resource.Apply(bridge + dualStack + "vlan_aware = true\nvids = \"10\"")
	before := c.Object(networkPath + "/vmbr5")
	before["mtu"] = ""
	c.Simulator().SetReloadFails("px01", true)
	expectSays(t, resource.TryApply(bridge+"mtu = 1400", nil), plantest.Update, "ifreload", "put back")
	expectKeys(t, c, "vmbr5", before)

	other := c.New(t, bondType)
	expectSays(t, other.TryApply(bond, nil), plantest.Create, "ifreload")
	if other.Get("id") != `"px01:bond0"` {
		t.Error("the bond is not in state")
	}
	c.Simulator().SetReloadFails("px01", false)
	resource.Expect(plantest.Update, bridge+"mtu = 1400")
	resource.Apply(bridge + "mtu = 1400")
}

func TestAFailedReloadKeepsWhatWasToBeDestroyed(t *testing.T) {
	c := start(t)
	resource := c.New(t, bridgeType)
	resource.Apply(bridge + dualStack)
	c.Simulator().SetReloadFails("px01", true)
	if problems := resource.TryDestroy(); !plantest.Says(problems, "ifreload", "put back") {
		t.Errorf("destroying: %v", problems)
	}
	c.Simulator().SetReloadFails("px01", false)
	resource.Expect(plantest.Nothing, bridge+dualStack)
	resource.Destroy()
}

func TestWhatWasStagedAndNotReloadedIsInTheNextPlan(t *testing.T) {
	c := start(t)
	// The diff of an edit at the end of so long a stanza does not name the interface.
	long := bridge + dualStack + "vlan_aware = true\nvids = \"10\"\n"
	resource, neighbour := c.New(t, bridgeType), c.New(t, bondType)
	resource.Apply(long)
	neighbour.Apply(bond)
	c.Do("PUT "+networkPath+"/vmbr5", "type", "bridge", "cidr", "192.0.2.5/24", "cidr6", "fd00::5/64", "comments", "new")
	long += `comment = "new"`
	neighbour.Expect(plantest.Nothing, bond)
	if resource.Refresh(); resource.Get("pending_reload") != "true" {
		t.Error("state does not say that a reload is pending")
	}
	expectSays(t, resource.Apply(long), plantest.Update, "has not applied")
	if diff := staged(t, c); diff != "" {
		t.Errorf("the edit was never applied:\n%s", diff)
	}
	c.Do("DELETE " + networkPath + "/vmbr5")
	if resource.Destroy(); staged(t, c) != "" {
		t.Error("the removal was never applied")
	}
}

func TestEditsStagedByOthersAreNotAppliedUnseen(t *testing.T) {
	c := start(t)
	resource := c.New(t, bridgeType)
	resource.Apply(bridge)
	stage := func() { c.Do("POST "+networkPath, "iface", "vmbr7", "type", "bridge", "cidr", "198.51.100.9/24") }
	expectSays(t, resource.TryApply(bridge+"mtu = 1400", stage), plantest.Update, "staged edits", "Nothing was changed", "198.51.100.9")
	expectSays(t, c.New(t, bondType).TryApply(bond, nil), plantest.Create, "staged edits")
	if problems := resource.Fork().TryDestroy(); !plantest.Says(problems, "staged edits") {
		t.Errorf("destroying: %v", problems)
	}
	resource.Expect(plantest.Nothing, bridge)
	if !strings.Contains(staged(t, c), "198.51.100.9") {
		t.Fatal("the edit was applied")
	}
	expectSays(t, resource.Apply(bridge+"mtu = 1400"), plantest.Update, "together with edits", "198.51.100.9")

	// What is staged for the interface itself is drift like any other.
	c.Do("DELETE " + networkPath + "/vmbr5")
	resource.Apply(bridge)
	c.Do("POST "+networkPath, "iface", "vmbr6", "type", "bridge", "autostart", "1")
	c.New(t, bridgeType).Import("px01:vmbr6").Destroy()
}

func TestAHiddenBridgeIsNotTakenForGone(t *testing.T) {
	c := start(t)
	c.Do("POST /access/users", "userid", "ops@pve")
	c.Do("POST /access/roles", "roleid", "Nodes", "privs", "Sys.Audit,Sys.Modify")
	c.Do("PUT /access/acl", "path", "/nodes", "users", "ops@pve", "roles", "Nodes")
	var token struct{ Value string }
	if err := json.Unmarshal(c.Do("POST /access/users/ops@pve/token/ci", "privsep", "0"), &token); err != nil {
		t.Fatal(err)
	}
	c.WithToken("ops@pve!ci="+token.Value).New(t, bridgeType).Apply(bridge)
}

// The state is written by hand, in the shape that bpg's source gives it.
func TestAStateOfBpgMovesToTheShortName(t *testing.T) {
	c := start(t)
	const long, body = "proxmox_virtual_environment_network_linux_bridge", "node_name = \"px01\"\nname = \"vmbr5\"\ntimeout_reload = 90"
	c.New(t, bridgeType).Apply(bridge + "vlan_aware = true\nvids = \"2-4094\"")
	theirs := c.New(t, long).LoadJSON(`{"id":"px01:vmbr5","node_name":"px01","name":"vmbr5","address":null,"autostart":true,"comment":null,
		"mtu":null,"ports":null,"timeout_reload":90,"vids":"2-4094","vlan_aware":true}`)
	moved := theirs.MoveTo(long, bridgeType)
	for _, moved.NoRefresh = range []bool{true, false} {
		moved.Expect(plantest.Nothing, body)
	}
	moved.Apply(body + "\nmtu = 1400")
	expectKeys(t, c, "vmbr5", map[string]string{"bridge_vlan_aware": "1", "mtu": "1400"})
}
