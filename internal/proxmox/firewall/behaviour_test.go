package firewall_test

import (
	"net/http"
	"strings"
	"testing"

	"fixpoint/internal/testkit/acceptance"
	"fixpoint/internal/testkit/plantest"
)

func TestOwners(t *testing.T) {
	const onContainer = "node_name = \"px01\"\ncontainer_id = 200\n"
	for _, test := range []struct{ name, body, suffix string }{
		{rulesType, ports("1"), ""},
		{optionsType, "enabled = true", ""},
		{aliasType, "name = \"one\"\ncidr = \"192.0.2.1\"", "/one"},
		{ipSetType, "name = \"one\"\ncidr { name = \"192.0.2.1\" }", "/one"},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := furnished(t)
			resource := c.New(t, test.name)
			expectSays(t, resource.TryApply("node_name = \"px01\"\nvm_id = 200\n"+test.body, nil), "there is no VM 200")
			resource.Apply(onContainer + test.body)
			c.New(t, test.name).Import("container/px01/200"+test.suffix).Expect(plantest.Nothing, onContainer+test.body)
			resource.Expect(plantest.Replace, onVM+test.body)
			resource.Apply(onVM + test.body)
			resource.Expect(plantest.Replace, "node_name = \"px01\"\nvm_id = 101\n"+test.body)

			id := resource.Get("id")
			for range 2 {
				for _, node := range []string{`"px01"`, `"px02"`, "unknown"} {
					resource.Expect(plantest.Nothing, "vm_id = 100\nnode_name = "+node+"\n"+test.body)
				}
				c.Simulator().MoveGuest(100, "px02")
			}
			c.Simulator().SetNodeOnline("px01", false)
			resource.Apply(onVM + strings.NewReplacer(`"1"`, `"2"`, "true", "false", "2.1", "2.2").Replace(test.body))
			expect(t, "the node and id after a move", resource.Get("node_name")+resource.Get("id"), `"px02"`+id)

			c.Do("DELETE /nodes/px02/qemu/100")
			resource.Expect(plantest.Create, onVM+test.body)
		})
	}
}

func TestEachNodeHasItsOwnRules(t *testing.T) {
	c := furnished(t)
	rules := c.New(t, rulesType)
	rules.Apply("node_name = \"px01\"\n" + ports("1"))
	c.New(t, rulesType).Import("node/px01").Expect(plantest.Nothing, "node_name = \"px01\"\n"+ports("1"))
	rules.Expect(plantest.Replace, ports("1"))
	expectSays(t, rules.Expect(plantest.Nothing, "node_name = unknown\n"+ports("1")), "not known yet")
	rules.Apply("node_name = \"px02\"\n" + ports("1"))
	expect(t, "the lists", column(t, c, "/nodes/px01/firewall/rules", "dport")+"|"+column(t, c, "/nodes/px02/firewall/rules", "dport"), "|1")
}

func TestRenaming(t *testing.T) {
	for _, test := range []struct{ name, body, path, key string }{
		{aliasType, `cidr = "192.0.2.1"`, "/cluster/firewall/aliases", "name"},
		{ipSetType, `cidr { name = "192.0.2.1" }`, "/cluster/firewall/ipset", "name"},
		{groupType, ports("1"), "/cluster/firewall/groups", "group"},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := furnished(t)
			as := func(name string) string { return "comment = \"kept\"\nname = " + name + "\n" + test.body }
			resource := c.New(t, test.name)
			resource.Apply(as(`"First"`))
			resource.Expect(plantest.Nothing, as(`"FIRST"`))
			expectSays(t, c.New(t, test.name).TryApply(as(`"FiRST"`), nil), "exists already", "import")
			resource.Expect(plantest.Update, as(`"second"`))
			resource.ApplyLate(as("unknown"), as(`"second"`))
			expect(t, "the id", resource.Get("id"), `"second"`)
			expect(t, "the server's side", column(t, c, test.path, test.key)+" "+column(t, c, test.path, "comment"), "second kept")

			c.New(t, test.name).Apply(as(`"third"`))
			expectSays(t, resource.TryApply(as(`"third"`), nil), "exist")
			resource.Destroy()
			expect(t, "what is left", column(t, c, test.path, test.key), "third")
		})
	}
}

func TestIPSetEntriesChangeOneByOne(t *testing.T) {
	c := furnished(t)
	const path = "/cluster/firewall/ipset/office"
	c.Do("POST /cluster/firewall/aliases", "name", "My_Host", "cidr", "192.0.2.1")
	set := func(names ...string) string {
		body := "name = \"Office\"\n"
		for _, name := range names {
			name, exception := strings.CutPrefix(name, "!")
			body += block("cidr", `name = "`+name+`"; nomatch = `+map[bool]string{true: "true", false: "false"}[exception])
		}
		return body
	}
	ipSet := c.New(t, ipSetType)
	ipSet.Apply(set("198.51.100.9/24", "192.0.2.7/32", "FD00:0::1/64", "dc/My_Host"))
	expect(t, "the entries", column(t, c, path, "cidr"), "192.0.2.7 198.51.100.0/24 dc/my_host fd00::/64")
	ipSet.Expect(plantest.Nothing, set("fd00::/64", "dc/my_host", "192.0.2.7", "198.51.100.0/24"))

	c.Do("POST "+path, "cidr", "FD00::AB")
	c.ResetRequests()
	ipSet.Apply(set("10.0.0.0/8", "!10.1.0.0/16", "FD00:0::1/64", "192.0.2.7/32", "dc/My_Host"))
	var writes []string
	for _, request := range c.Requests() {
		if entry, ok := strings.CutPrefix(request.Path, path); ok && request.Method != http.MethodGet {
			writes = append(writes, request.Method+" "+strings.ReplaceAll(entry, "%2F", "/")+request.Params.Get("cidr"))
		}
	}
	expect(t, "the writes", strings.Join(writes, ", "), "POST 10.1.0.0/16, POST 10.0.0.0/8, DELETE /FD00::AB, DELETE /198.51.100.0/24")
}

func TestOptionsAreTakenOverInOneWrite(t *testing.T) {
	c := furnished(t)
	const path = "/cluster/firewall/options"
	c.Do("PUT "+path, "policy_in", "ACCEPT", "log_ratelimit", "0,burst=9")
	c.ResetRequests()
	options := c.New(t, clusterType)
	options.Apply("enabled = true")
	expect(t, "the writes", strings.Join(c.Writes(), ","), "PUT "+path)
	options.Destroy()
	have := c.Object(path)
	expect(t, "the options", have["enable"]+have["policy_in"]+have["ebtables"], "1DROP0")

	c.New(t, optionsType).Apply(onVM)
	have = c.Object(vmPath + "/options")
	expect(t, "bpg's defaults", have["dhcp"]+have["ndp"]+have["radv"], "001")

	node := c.New(t, "proxmox_virtual_environment_node_firewall")
	c.Do("PUT /nodes/px01/firewall/options", "tcpflags", "1")
	node.Apply("node_name = \"px01\"\nenabled = false")
	node = node.MoveTo("proxmox_virtual_environment_node_firewall", nodeType)
	node.Expect(plantest.Nothing, "node_name = \"px01\"\nenabled = false")
	node.Destroy()
	have = c.Object("/nodes/px01/firewall/options")
	expect(t, "the node's options after destroy", have["enable"]+"|"+have["tcpflags"], "|1")
}

// The states are written by hand, in the shape that bpg's source gives them. Its ids are CRC-32 sums of API paths.
func TestStatesOfBpgAreQuiet(t *testing.T) {
	acceptance.SimulatorOnly(t)
	c := furnished(t)
	const (
		owner = `"node_name":"px01","vm_id":100,"container_id":null`
		rule  = `"rule":[{"action":"ACCEPT","type":"in","comment":"","dest":"","dport":"1","enabled":true,"iface":"","log":"","macro":"",
			"pos":0,"proto":"tcp","security_group":"","source":"","sport":""}]`
	)
	for _, test := range [][3]string{
		{rulesType, onVM + ports("1"), `{"id":"rule-1896588657",` + owner + `,` + rule + `}`},
		{groupType, "name = \"web\"\n" + ports("1"), `{"id":"web","name":"web","comment":"",` + rule + `}`},
		{aliasType, onVM + "name = \"One\"\ncidr = \"192.0.2.1/32\"", `{"id":"One","name":"One","cidr":"192.0.2.1","comment":"",` + owner + `}`},
		{ipSetType, "name = \"one\"\ncidr { name = \"192.0.2.1\" }", `{"id":"one","name":"one","comment":"","cidr":[{"name":"192.0.2.1","nomatch":false,"comment":""}]}`},
		{clusterType, "enabled = true", `{"id":"cluster-firewall","enabled":true,"ebtables":false,"input_policy":"DROP","output_policy":"ACCEPT",
			"forward_policy":"ACCEPT","log_ratelimit":[]}`},
		{optionsType, onVM, `{"id":"options-3129823193","dhcp":false,"enabled":false,"ipfilter":false,"log_level_in":"nolog","log_level_out":"nolog",
			"macfilter":true,"ndp":false,"input_policy":"DROP","output_policy":"ACCEPT","radv":true,` + owner + `}`},
	} {
		ours := c.New(t, test[0])
		ours.Apply(test[1])
		theirs := c.New(t, test[0]).LoadJSON(test[2])
		expect(t, "the id of "+test[0], ours.Get("id"), theirs.Get("id"))
		for _, theirs.NoRefresh = range []bool{true, false} {
			theirs.Expect(plantest.Nothing, test[1])
		}
		if test[0] == rulesType {
			theirs.Expect(plantest.Update, onVM)
		}
	}
}
