package firewall_test

import (
	"strings"
	"testing"

	"fixpoint/internal/plugin"
	"fixpoint/internal/testkit/plantest"
)

func TestTwoRuleListsForOneOwnerAreRefused(t *testing.T) {
	c := furnished(t)
	for owner, body := range map[string]string{
		"VM 100": onVM, "container 200": "node_name = \"px01\"\ncontainer_id = 200\n", "node px01": "node_name = \"px01\"\n", "the cluster": "",
	} {
		run := c.OneRun()
		run.New(t, rulesType).Expect(plantest.Create, body+ports("1"))
		expectSays(t, run.New(t, rulesType).Expect(plantest.Refused, body+ports("1")), owner, "two resources")

		first := c.New(t, rulesType)
		first.Apply(body + ports("1"))
		// Two imports can lead here.
		second := func(list string) plantest.Outcome {
			run := c.OneRun()
			a, b := run.New(t, rulesType), run.New(t, rulesType)
			a.State, b.State = first.State, first.State
			a.Expect(plantest.Nothing, body+ports("1"))
			return b.Plan(body + ports(list))
		}
		if outcome := second("1"); outcome.Action != plantest.Nothing || !outcome.Says(owner, "Destroying either") {
			t.Errorf("an equal list is %s", outcome)
		}
		if outcome := second("2"); outcome.Action != plantest.Refused || !outcome.Says(owner) {
			t.Errorf("another list is %s", outcome)
		}
	}
	run := c.OneRun()
	for range 2 {
		run.New(t, rulesType).Expect(plantest.Create, "node_name = \"px01\"\nvm_id = unknown\n"+ports("1"))
	}
}

func TestTwoSetsOfOptionsMustAgree(t *testing.T) {
	c := furnished(t)
	for typeName, body := range map[string]string{clusterType: "", nodeType: "node_name = \"px01\"\n", optionsType: onVM} {
		first := c.New(t, typeName)
		first.Apply(body + "enabled = false")
		run := c.OneRun()
		again := run.New(t, typeName)
		again.State = first.State
		again.Expect(plantest.Nothing, body+"enabled = false")
		run.New(t, typeName).Expect(plantest.Create, body+"enabled = false")
		expectSays(t, run.New(t, typeName).Expect(plantest.Refused, body+"enabled = true"), "two resources that disagree")
	}
}

func TestRenamingANodesOptionsKeepsThem(t *testing.T) {
	c := furnished(t)
	const body = "node_name = \"px01\"\nlog_level_in = \"info\""
	before := c.New(t, nodeType)
	before.Apply(body)
	run := c.OneRun()
	run.New(t, nodeType).Apply(body)
	old := run.New(t, nodeType)
	old.State = before.State
	old.Destroy()
	expect(t, "the level", c.Object("/nodes/px01/firewall/options")["log_level_in"], "info")
}

func TestANewCloneMayHaveItsRulesAlready(t *testing.T) {
	c := furnished(t)
	c.New(t, rulesType).Apply(onVM + ports("1"))
	run := c.OneRun()
	run.New(t, "proxmox_virtual_environment_vm").Apply("node_name = \"px01\"\nvm_id = 102\nstarted = false\nclone { vm_id = 100 }")
	c.ResetRequests()
	// A run plans each resource once, and Apply would plan it three times.
	rules := run.Provider.Resources[rulesType]
	config := plantest.Decode(t, rules.Schema(), c.Localized(strings.Replace(onVM, "100", "102", 1)+ports("1")))
	nothing := run.New(t, rulesType).State
	plan, _ := rules.Plan(t.Context(), nothing, config)
	if _, problems := rules.Apply(t.Context(), nothing.Value, plan.State, config); problems.Failed() || c.Writes() != nil {
		t.Errorf("the apply wrote %v and said %v", c.Writes(), problems)
	}
}

func TestAnEqualIPSetIsTakenOverOnlyOnANewClone(t *testing.T) {
	const set = "name = \"admins\"\ncidr { name = \"192.0.2.7\" }"
	c := furnished(t)
	c.New(t, ipSetType).Apply(onVM + set)
	if _, id := c.New(t, ipSetType).TryApply(onVM+set, nil).OfferedImport(t); id != "vm/px01/100/admins" {
		t.Errorf("the import id is %q", id)
	}
	run := c.OneRun()
	run.New(t, "proxmox_virtual_environment_vm").Apply("node_name = \"px01\"\nvm_id = 102\nstarted = false\nclone { vm_id = 100 }")
	run.New(t, ipSetType).Apply(strings.Replace(onVM, "100", "102", 1) + set)
}

func TestRenamingARuleListsResourceNeverLosesTheRules(t *testing.T) {
	c := furnished(t)
	for _, order := range []string{"destroy plan create", "plan destroy create", "plan create destroy"} {
		before := c.New(t, rulesType)
		before.Apply(onVM + ports("1"))
		run := c.OneRun()
		old, successor := run.New(t, rulesType), run.New(t, rulesType)
		old.State = before.State
		rules := run.Provider.Resources[rulesType]
		config := plantest.Decode(t, rules.Schema(), c.Localized(onVM+ports("1")))
		var plan plugin.Plan
		for step := range strings.FieldsSeq(order) {
			switch step {
			case "destroy":
				old.Destroy()
			case "plan":
				plan, _ = rules.Plan(t.Context(), successor.State, config)
			case "create":
				successor.State, _ = rules.Apply(t.Context(), successor.Value, plan.State, config)
			}
		}
		// A creation that comes first cannot know that the list is about to be free.
		if successor.Value.IsNull() != (order == "plan create destroy") {
			t.Errorf("after %s the successor is %s", order, plantest.Show(successor.Value))
		}
		before.Expect(plantest.Nothing, onVM+ports("1"))
		before.Destroy()
	}
}

func TestNewOptionsDoNotOpenWhatSomebodyHasClosed(t *testing.T) {
	c := furnished(t)
	c.Do("PUT "+vmPath+"/options", "enable", "1", "policy_out", "DROP")
	for _, stated := range []string{"dhcp = true", "enabled = true"} {
		if _, id := c.New(t, optionsType).TryApply(onVM+stated, nil).OfferedImport(t); id != "vm/px01/100" {
			t.Errorf("with %s the import id is %q", stated, id)
		}
	}
	expect(t, "the policy", c.Object(vmPath + "/options")["policy_out"], "DROP")
	c.New(t, optionsType).Apply(onVM + "enabled = false\noutput_policy = \"ACCEPT\"")
}
