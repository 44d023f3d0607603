package firewall_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/testkit/acceptance"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

const clusterRules = "/cluster/firewall/rules"

// ports writes a rule for each port. A dash switches it off.
func ports(list string) (body string) {
	for word := range strings.FieldsSeq(list) {
		port, off := strings.CutSuffix(word, "-")
		body += accept(fmt.Sprintf(`proto = "tcp"; dport = %q; enabled = %t`, port, !off))
	}
	return body
}

// column returns one key of each entry in a list on the server.
func column(t *testing.T, c *pvetest.Cluster, path, key string) string {
	t.Helper()
	var entries []map[string]api.Scalar
	if err := json.Unmarshal(c.Do("GET "+path), &entries); err != nil {
		t.Fatal(err)
	}
	words := make([]string, len(entries))
	for i, entry := range entries {
		if words[i] = string(entry[key]); entry["enable"] == "0" {
			words[i] += "-"
		}
	}
	return strings.Join(words, " ")
}

func expect(t *testing.T, what, have, want string) {
	t.Helper()
	if have != want {
		t.Errorf("%s is %q, want %q", what, have, want)
	}
}

func expectSays(t *testing.T, outcome plantest.Outcome, phrases ...string) {
	t.Helper()
	if !outcome.Says(phrases...) {
		t.Errorf("the outcome should say %q, and is %s", phrases, outcome)
	}
}

// The writes of each apply are made again on another list, to see what the server had after each of them.
func TestAnyRuleListIsReachedWithoutAnEmptyOne(t *testing.T) {
	c := furnished(t)
	const mirror = "/nodes/px02/firewall/rules"
	rules, before := c.New(t, rulesType), 0
	word := rapid.SampledFrom(strings.Fields("1 2 3 4 5 6 7 1- 2-"))
	for seed := range 40 {
		words := rapid.SliceOfN(word, 0, 7).Example(seed)
		list := strings.Join(words, " ")
		c.ResetRequests()
		rules.Apply(ports(list))
		expect(t, "the list", column(t, c, clusterRules, "dport"), list)
		for _, request := range c.Requests() {
			position, isRules := strings.CutPrefix(request.Path, clusterRules)
			if !isRules || request.Method == http.MethodGet {
				continue
			}
			if request.Method != http.MethodPost && !request.Params.Has("digest") {
				t.Fatalf("%s %s has no digest", request.Method, request.Path)
			}
			request.Params.Del("digest")
			if _, err := c.Call(request.Method, mirror+position, request.Params); err != nil {
				t.Fatal(err)
			}
			if between := strings.Fields(column(t, c, mirror, "dport")); len(between) < min(before, len(words)) {
				t.Fatalf("on the way to %q the server had %q", list, between)
			}
		}
		expect(t, "the mirror", column(t, c, mirror, "dport"), list)
		before = len(words)
	}
}

func TestRulesAreEditedInPlace(t *testing.T) {
	c := furnished(t)
	rules := c.New(t, rulesType)
	rules.Apply(ports("1 2 3 4"))
	for _, step := range [][2]string{{"2 3 4 1", "PUT /0"}, {"2 9 4 1", "PUT /1"}, {"9 4 1", "DELETE /0"}, {"5 9 4 1", "POST "}, {"5 9 6 4 1", "POST ,PUT /0,PUT /2"}} {
		c.ResetRequests()
		rules.Apply(ports(step[0]))
		expect(t, "the writes for "+step[0], strings.ReplaceAll(strings.Join(c.Writes(), ","), clusterRules, ""), step[1])
	}
	rules.ApplyLate("rule = unknown", ports("7 5"))
	expect(t, "the second position", rules.Get("rule[1].pos"), "1")
	rules.Destroy()
	expect(t, "the list", column(t, c, clusterRules, "dport"), "")
}

func TestRuleSpellingsAreQuiet(t *testing.T) {
	c := furnished(t)
	c.Do("POST /cluster/firewall/ipset", "name", "Office")
	c.Do("POST /cluster/firewall/aliases", "name", "Gateway", "cidr", "192.0.2.1")
	rules := c.New(t, rulesType)
	rules.Apply(block("rule", `type = "IN"; action = "accept"; macro = "ssh"; source = "+Office"; dest = "Gateway"; comment = " one\r\ntwo\n"`) +
		accept(`proto = "TCP"; dport = "443, 8000 - 8080"; source = "192.0.2.1/32 192.0.2.9"; log = "nolog"; comment = "0"`))
	expect(t, "the macros", column(t, c, clusterRules, "macro"), "SSH ")
	expect(t, "the comments", column(t, c, clusterRules, "comment"), "one two ")
	rules.Expect(plantest.Nothing, accept(`macro = "SSH"; source = "+office"; dest = "gateway"; comment = "one two"; log = "nolog"`)+
		accept(`proto = "tcp"; dport = "8000:8080,443"; source = "192.0.2.9,192.0.2.1"`))
}

func TestRulesChangedOutsideAreRepaired(t *testing.T) {
	c := furnished(t)
	rules := c.New(t, rulesType)
	rules.Apply(ports("1 2"))
	c.Do("POST "+clusterRules, "type", "group", "action", "other", "enable", "1")
	c.Do("PUT "+clusterRules+"/2", "enable", "0")
	rules.Expect(plantest.Update, ports("1 2"))
	rules.Apply(ports("1 2"))
	expect(t, "the list", column(t, c, clusterRules, "dport"), "1 2")
}

func TestRulesThatShiftAfterThePlanAreLeftAlone(t *testing.T) {
	c := furnished(t)
	rules := c.New(t, rulesType)
	rules.Apply(ports("1 2"))
	expectSays(t, rules.TryApply(ports("1 3"), func() {
		c.Do("POST "+clusterRules, "type", "in", "action", "DROP", "proto", "udp", "dport", "9", "enable", "1")
	}), "changed since the plan")
	expect(t, "the list", column(t, c, clusterRules, "dport"), "9 1 2")
}

func TestARefusedRuleLeavesTheOthersInEffect(t *testing.T) {
	c := furnished(t)
	rules := c.New(t, rulesType)
	rules.Apply(ports("1 2"))
	expectSays(t, rules.TryApply(ports("2")+accept(`source = "+missing"`)+ports("3"), nil), "source=+missing", "no such ipset")
	expect(t, "the list", column(t, c, clusterRules, "dport"), "3- 1 2")
	rules.Apply(ports("2 3"))
}

func TestExistingRulesAreNotOverwritten(t *testing.T) {
	c := furnished(t)
	c.New(t, rulesType).Apply(onVM + ports("1"))
	c.ResetRequests()
	for _, list := range []string{"1", "2"} {
		rules := c.New(t, rulesType)
		_, id := rules.TryApply(onVM+ports(list), nil).OfferedImport(t)
		expect(t, "the import id", id, "vm/px01/100")
		rules.Destroy()
	}
	expect(t, "the writes", strings.Join(c.Writes(), ","), "")
}

func TestEveryFaultOfARuleList(t *testing.T) {
	acceptance.SimulatorOnly(t)
	c := furnished(t)
	c.SweepEdit(t, rulesType, onVM+ports("1 2"), onVM+ports("3 4- 1"), func() string { return column(t, c, vmPath+"/rules", "dport") })
}

func TestEmptyingAnImportedList(t *testing.T) {
	c := furnished(t)
	c.New(t, rulesType).Apply(ports("1"))
	rules := c.New(t, rulesType).Import("cluster")
	expectSays(t, rules.Expect(plantest.Nothing, ""), "does not describe")
	rules.Apply(ports("2"))
	c.Do("POST "+clusterRules, "type", "in", "action", "DROP", "enable", "1")
	if outcome := rules.Apply(""); len(outcome.Diagnostics) > 0 {
		t.Errorf("emptying it is %s", outcome)
	}
	expect(t, "the list", column(t, c, clusterRules, "action"), "")
}

func TestICMPTypeStaysWithItsRule(t *testing.T) {
	c := furnished(t)
	c.Do("POST "+clusterRules, "type", "in", "action", "ACCEPT", "proto", "icmp", "icmp-type", "echo-request", "enable", "1")
	rules := c.New(t, rulesType).Import("cluster")
	rules.Apply(ports("1") + accept(`proto = "icmp"; source = "192.0.2.1"`))
	expect(t, "the types", column(t, c, clusterRules, "icmp-type"), " echo-request")
	rules.Apply(ports("1 2"))
}

func TestRulesThatCallAGroup(t *testing.T) {
	c := furnished(t)
	rules, group := c.New(t, rulesType), c.New(t, groupType)
	group.Apply(`name = "web"`)
	rules.Apply(ports("1"))
	expectSays(t, rules.Apply(accept(`security_group = "Web"`)), "rule[0].action has no effect")
	expect(t, "the types", column(t, c, clusterRules, "type"), "group")

	// Renaming a group rewrites the rules that call it, between their plan and their apply.
	calling := `rule { security_group = "www" }` + "\n" + ports("2")
	if outcome := rules.TryApply(calling, func() { group.Apply(`name = "www"`) }); outcome.Diagnostics.Failed() {
		t.Fatal(outcome)
	}
	rules.Expect(plantest.Nothing, calling)
	rules.Apply(ports("3 2"))
}

func TestBadInputIsRefusedAtPlan(t *testing.T) {
	c := furnished(t)
	for _, test := range [][3]string{
		{rulesType, `rule { type = "in" }`, "a type and an action"},
		{rulesType, onVM + "container_id = 200", "not both"},
		{groupType, "name = \"web\"\n" + accept(`iface = "net0"`), "neither an interface"},
		{groupType, `name = "a-name-of-nineteen1"`, "1 to 17"},
		{optionsType, `node_name = "px01"`, "exactly one"},
		{aliasType, "name = \"one\"\ncidr = \"192.0.2.1\"\nnode_name = \"px01\"", "A node has no aliases"},
		{ipSetType, "name = \"one\"\ncidr { name = \"0.0.0.0/0\" }", "prefix length 0"},
		{ipSetType, "name = \"one\"\ncidr { name = \"192.0.2.1/24\" }\ncidr { name = \"192.0.2.2/24\" }", "already taken by cidr[0]"},
	} {
		expectSays(t, c.New(t, test[0]).Expect(plantest.Refused, test[1]), test[2])
	}
	for _, id := range []string{"", "vm/100", "vm/px01/x", "node/", "guest/px01/100", "rule-1234"} {
		if problems := c.New(t, rulesType).TryImport(id); !plantest.Says(problems, "vm/NODE/ID") {
			t.Errorf("importing %q: %v", id, problems)
		}
	}
	if len(c.Writes()) > 0 {
		t.Errorf("it wrote %v", c.Writes())
	}
}
