package converge_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"fixpoint/internal/converge"
	"fixpoint/internal/model"
)

func TestResumeFitsThePlanToAFreshRead(t *testing.T) {
	m := machine()
	m.Review = func(p *converge.Plan) {
		if p.Steps.Has("cores") && p.Observed.Get("name") == "running" {
			p.Announce(converge.Effect{Gate: converge.Restart, Name: "a restart"}, nil, "will be restarted", "")
		}
	}
	const seen, config = "cores=2 disk0 disk0.size=8 disk0.volume=a", "cores=4 disk0 disk0.size=9 disk1 disk1.size=1"
	memory := converge.Memory{Observed: object(seen)}
	for fresh, want := range map[string]string{
		seen: "disk1:>disk cores:2>4 disk0.size:8>9 disk1.size:>1",
		"cores=4 disk0 disk0.size=7 disk0.volume=a": "disk1:>disk disk0.size:7>9 disk1.size:>1",
		"cores=2 disk0 disk0.size=8 disk0.volume=b": "disk0 is not the one that the plan saw.",
		"cores=2":              "disk0 is gone.",
		seen + " disk1":        "Somebody else has put a disk into disk1.",
		seen + " name=running": "Applying the plan now would mean: a restart.",
	} {
		p, problems := m.Resume(m.Compare(stating(config), stating(seen), memory).Save(), object(fresh), memory)
		got := show(p.Steps)
		if problems.Failed() {
			got = strings.TrimSuffix(problems[0].Detail, " Nothing was changed. Make a new plan.")
		}
		if got != want {
			t.Errorf("with %s: got %q, want %q", fresh, got, want)
		}
	}
}

func TestASavedPlanHoldsNoSecret(t *testing.T) {
	m, config := machine(), stating("password=second name="+model.Masked)
	saved := m.Compare(config, stating("password=first"), converge.Memory{Observed: object("password=" + model.Masked)}).Save()
	if text, _ := json.Marshal(saved); strings.Contains(string(text), "first") || strings.Contains(string(text), "second") {
		t.Fatalf("it is saved as %s", text)
	}
	m.Unmask(saved, stating("password="+model.Masked+" name=other"), config)
	if step, _ := saved.Steps.Find("password"); step.To != "second" || saved.Intent.Get("password") != "second" || saved.Intent.Get("name") != model.Masked {
		t.Errorf("it comes back as %+v", saved)
	}
}

func TestWhatIsLeftAfterACreationNeverReplaces(t *testing.T) {
	p := machine().Complete(stating("arch=b cores=2 source=a"), object("arch=a"))
	wantSteps(t, "steps", p.Steps, "cores:>2")
	if p.Replaces() || said(p) != "keeps its arch" {
		t.Errorf("it says %q, and replaces: %v", said(p), p.Replaces())
	}
}

func TestUnmetNamesWhatDidNotStick(t *testing.T) {
	m, config := machine(), stating("cores=2 password=new disk0 disk0.size=9 disk0.format=qcow2 disk1")
	p := m.Compare(config, stating(""), converge.Memory{Observed: object("disk0 disk0.size=8 disk0.format=qcow2")})
	after := object("cores=1 password=old disk0 disk0.size=12 disk0.format=raw")
	got := slices.Concat(m.Unmet(p.Steps, after), m.Unmet(p.Invariants(config), after))
	want := []string{"disk1 is unset, not disk", "cores is 1, not 2", "password is (sensitive), not (sensitive)", "disk0.format is raw, not qcow2"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
