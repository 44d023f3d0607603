package datacenter_test

import (
	"testing"

	"fixpoint/internal/sim/fault"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/objecttest"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

func TestTwoResourcesMayShareASingletonUnlessTheyDisagree(t *testing.T) {
	c := start(t)
	for _, test := range []struct{ typeName, first, agrees, disagrees string }{
		{"proxmox_cluster_options", `keyboard = "de"`, `language = "fr"`, `keyboard = "fr"`},
		{"proxmox_node_config", onNode + `description = "a"`, "node_name = unknown\ndescription = \"b\"", onNode + `description = "b"`},
		{"proxmox_virtual_environment_time", onNode + `time_zone = "UTC"`, onNode + "time_zone = unknown", onNode + `time_zone = "Europe/Vienna"`},
		{"proxmox_virtual_environment_dns", onNode + `domain = "a.example"`, "node_name = \"px02\"\ndomain = \"b.example\"", onNode + `domain = "b.example"`},
	} {
		run := c.OneRun()
		for _, body := range []string{test.first, test.first, test.agrees} {
			run.New(t, test.typeName).Expect(plantest.Create, body)
		}
		if outcome := run.New(t, test.typeName).Expect(plantest.Refused, test.disagrees); !outcome.Says("two resources that disagree") {
			t.Errorf("the plan is %s", outcome)
		}
	}
}

func TestRenamingTheResourceOfTheClustersOptionsKeepsThoseThatStay(t *testing.T) {
	const typeName = "proxmox_cluster_options"
	c := start(t)
	before := c.New(t, typeName)
	before.Apply("keyboard = \"de\"\nlanguage = \"fr\"")
	run := c.OneRun()
	run.New(t, typeName).Apply(`keyboard = "de"`)
	old := run.New(t, typeName)
	old.State = before.State
	old.Destroy()
	objecttest.Has(t, c, "/cluster/options", values{"keyboard": "de", "language": ""})
}

func TestAnEncryptionKeyIsNeverLostUnsaid(t *testing.T) {
	const generated = pbsBase + "generate_encryption_key = true"
	c := pvetest.Start(t, pvesim.Options{})
	storage := c.New(t, "proxmox_storage_pbs")
	storage.Apply(pbsBase)
	c.Faults.Inject(fault.Fault{Kind: fault.LostReply, Call: "PUT /storage"})
	storage.TryApply(generated, nil)
	if outcome := storage.Expect(plantest.Nothing, generated); !outcome.Says("/etc/pve/priv/storage/walk.enc") {
		t.Errorf("after the reply with the key was lost, the plan is %s", outcome)
	}
	if outcome := storage.PlanDestroy(); !outcome.Says("encryption key is deleted") {
		t.Errorf("the plan is %s", outcome)
	}
}
