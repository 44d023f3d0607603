package converge_test

import (
	"fmt"
	"testing"

	"fixpoint/internal/converge"
	"fixpoint/internal/model"
)

// eachCell gives a memory in which the name and a disk have appeared since the baseline.
func eachCell(t *testing.T, test func(*testing.T, model.Omission, model.History, converge.Memory, model.Ownership)) {
	for _, omission := range model.Omissions {
		for _, origin := range model.Origins {
			for _, history := range model.Histories {
				memory := converge.Memory{
					Observed: object("name=theirs disk0"), Baseline: object(""), LastApplied: object(""),
					Cloned: origin == model.Cloned, Adopted: origin == model.Adopted,
				}
				if history == model.StatedEarlier {
					memory.LastApplied = object("name=ours disk0")
				}
				t.Run(fmt.Sprint(omission, "/", origin, "/", history), func(t *testing.T) {
					test(t, omission, history, memory, model.Own(omission, origin, history))
				})
			}
		}
	}
}

func TestEveryCellOfTheTableHoldsForASetting(t *testing.T) {
	eachCell(t, func(t *testing.T, omission model.Omission, history model.History, memory converge.Memory, ownership model.Ownership) {
		desired := stating("")
		desired.Wants["name"] = converge.Want{Value: "ours", Stated: history == model.StatedNow, OmissionRules: converge.OmissionRules{IfOmitted: omission}}
		p := machine().Compare(desired, stating(""), memory)
		wantSteps(t, "steps", p.Steps, map[model.Ownership]string{model.Enforce: "name:theirs>ours", model.Reset: "name:theirs>ours"}[ownership])
		wantSteps(t, "drift", p.Drift, map[model.Ownership]string{model.Watch: "name:>theirs"}[ownership])

		memory.Observed = object("")
		p = machine().Compare(desired, stating(""), memory)
		wantSteps(t, "steps while it is absent", p.Steps, map[model.Ownership]string{model.Enforce: "name:>ours"}[ownership])
		wantSteps(t, "drift at the baseline", p.Drift, "")
	})
}

func TestEveryCellOfTheTableHoldsForADevice(t *testing.T) {
	eachCell(t, func(t *testing.T, omission model.Omission, history model.History, memory converge.Memory, ownership model.Ownership) {
		desired := stating("")
		desired.Devices["disk0"] = converge.DeviceWant{Stated: history == model.StatedNow, IfOmitted: omission}
		p := machine().Compare(desired, stating("disk0"), memory)
		wantSteps(t, "steps", p.Steps, map[model.Ownership]string{model.Enforce: "disk0:disk>", model.Reset: "disk0:disk>"}[ownership])
		wantSteps(t, "drift", p.Drift, map[model.Ownership]string{model.Watch: "disk0:>disk"}[ownership])
	})
}

func TestTheOptionsOfADeviceThatIsLeftAloneAreOwnedNoMoreThanIt(t *testing.T) {
	memory := converge.Memory{Observed: object("disk0 disk0.format=qcow2"), Baseline: object("disk0 disk0.format=raw"), Adopted: true}
	for omission, drift := range map[model.Omission]string{model.DefaultUnlessAdopted: "disk0.format:raw>qcow2", model.WhateverIsThere: ""} {
		desired := stating("disk0.format=[]")
		desired.Devices["disk0"] = converge.DeviceWant{IfOmitted: omission}
		p := machine().Compare(desired, stating("disk0"), memory)
		wantSteps(t, "steps", p.Steps, "")
		wantSteps(t, "drift", p.Drift, drift)
	}
}

func TestAForeignDeviceIsRemovedOnlyIfItWasStated(t *testing.T) {
	m, desired := machine(), stating("")
	m.Foreign = func(model.Object, model.Key) bool { return true }
	desired.Devices["disk0"] = converge.DeviceWant{}
	for lastApplied, want := range map[string]string{"": "", "disk0": "disk0:disk>"} {
		p := m.Compare(desired, stating("disk0"), converge.Memory{Observed: object("disk0"), Baseline: object(""), LastApplied: object(lastApplied), Cloned: true})
		wantSteps(t, "steps", p.Steps, want)
		wantSteps(t, "drift", p.Drift, "")
	}
}

func TestDriftIsAChangeOfMeaningAndShowsNoSecret(t *testing.T) {
	memory := converge.Memory{Cloned: true, Baseline: object("tags=a;b"), Observed: object("tags=b;a cores=1 password=hunter2")}
	p := machine().Compare(stating("tags=[] cores=[] password=[]"), stating(""), memory)
	wantSteps(t, "drift", p.Drift, "password:>"+model.Masked)
}

func TestAnUpdateAcceptsOnlyWhatItsPlanSaw(t *testing.T) {
	planned, beforeWrite := object("name=a cores=2 tags=seen disk0"), object("name=a cores=3 tags=seen arch=unseen disk0 disk1")
	now := object("name=b cores=4 tags=seen arch=unseen disk0 disk1")
	slots, addresses := converge.Memory{Baseline: converge.NextBaseline(planned, beforeWrite, now), Observed: now}.Changes()
	if got := fmt.Sprint(slots, addresses); got != "[disk1] [arch]" {
		t.Errorf("these still differ from the baseline: %s", got)
	}
}
