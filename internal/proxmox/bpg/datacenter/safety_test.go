package datacenter_test

import (
	"testing"

	"fixpoint/internal/fault"
	"fixpoint/internal/plantest"
	"fixpoint/internal/proxmox/pvetest"
	"fixpoint/internal/proxmox/sim"
)

func TestAnEncryptionKeyIsNeverLostUnsaid(t *testing.T) {
	const generated = pbsBase + "generate_encryption_key = true"
	c := pvetest.Start(t, sim.Options{})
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
