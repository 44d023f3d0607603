package converge_test

import (
	"testing"

	"fixpoint/internal/converge"
	"fixpoint/internal/model"
)

func TestCompareAndReview(t *testing.T) {
	for name, c := range map[string]struct {
		server, lastApplied, config string
		steps, said                 string
		replaces                    bool
	}{
		"another spelling":              {server: "tags=a;b", config: "tags=b;a"},
		"the server's default":          {config: "cores=1"},
		"a name that is a class":        {server: "name=a", config: "name=disk", steps: "name:a>disk"},
		"an unknown value":              {server: "cores=2", config: "cores=?", steps: "cores:2>?"},
		"an apply option":               {lastApplied: "timeout=5", config: "timeout=9"},
		"a value of state alone":        {lastApplied: "purge=0", config: "purge=1", steps: "purge:0>1"},
		"a secret that nobody can read": {server: "password=" + model.Masked, config: "password=x"},
		"an edited secret":              {server: "password=" + model.Masked, lastApplied: "password=x", config: "password=y", steps: "password:x>y"},
		"a new device":                  {config: "disk0 disk0.size=8 disk0.format=[raw]", steps: "disk0:>disk disk0.format:>raw disk0.size:>8"},
		"an option without its device":  {config: "disk0.size=8", said: "has no disk0"},
		"a larger size":                 {server: "disk0 disk0.size=9", config: "disk0 disk0.size=10", steps: "disk0.size:9>10"},
		"a lowered size":                {server: "disk0 disk0.size=10", lastApplied: "disk0.size=10", config: "disk0 disk0.size=9", steps: "disk0.size:10>9", said: "cannot shrink disk0"},
		"a size that grew outside":      {server: "disk0 disk0.size=10", lastApplied: "disk0.size=9", config: "disk0 disk0.size=9", said: "has a larger disk0 than configured"},
		"an edit that needs a new one":  {server: "arch=a", lastApplied: "arch=a", config: "arch=b", steps: "arch:a>b", said: "will be replaced", replaces: true},
		"drift that needs a new one":    {server: "arch=b", lastApplied: "arch=a", config: "arch=a", said: "keeps its arch"},
		"an omission that would":        {server: "arch=b", config: "arch=[a]", said: "keeps its arch"},
		"an unknown value that might":   {server: "arch=a", lastApplied: "arch=a", config: "arch=?", said: "keeps its arch"},
		"an edit that never replaces":   {server: "storage=a", lastApplied: "storage=a", config: "storage=b", steps: "storage:a>b", said: "!cannot change its storage"},
		"a source after an import":      {config: "source=a"},
		"a source that is taken out":    {lastApplied: "source=a", config: "source=[]"},
		"another source":                {lastApplied: "source=a", config: "source=b", steps: "source:a>b", said: "will be replaced", replaces: true},
		"another image":                 {lastApplied: "image=a", config: "image=b", said: "keeps what it was made from"},
	} {
		t.Run(name, func(t *testing.T) {
			p := machine().Compare(stating(c.config), stating(c.lastApplied), converge.Memory{Observed: object(c.server), LastApplied: object(c.lastApplied)})
			if p.Review(); p.Replaces() {
				p.Destroy()
			}
			wantSteps(t, "steps", p.Steps, c.steps)
			if said(p) != c.said || p.Replaces() != c.replaces {
				t.Errorf("it says %q, and replaces: %v", said(p), p.Replaces())
			}
		})
	}
}

func TestACreationSendsDefaultsUnlessItIsAClone(t *testing.T) {
	for config, want := range map[string]string{
		"name=[x] cores=1 mac=[]":          "name:>x",
		"name=[x] cores=1 mac=[] source=a": "cores:>1 source:>a",
	} {
		p := machine().Compare(stating(config), nil, converge.Memory{})
		wantSteps(t, config, p.Steps, want)
		if unknown, _ := p.Unknowns(); !unknown["mac"] || unknown["name"] != p.Cloned {
			t.Errorf("%s: unknown are %v", config, unknown)
		}
	}
}

func TestAnExchangedDeviceLosesItsOptionsAndAReattachedOneKeepsThem(t *testing.T) {
	p := &converge.Plan{Model: machine(), Observed: object("disk0 disk0.size=8 disk1.size=9")}
	p.Observed.Detached["disk1"] = disk
	p.Steps.AddDevice(converge.DeviceStep{Slot: "disk1", To: disk})
	p.Steps.AddDevice(converge.DeviceStep{Slot: "disk0", From: disk, To: "cdrom"})
	after := p.Predicted()
	if after.Get("disk0.size") != "" || after.Get("disk1.size") != "9" || after.Devices["disk0"] != "cdrom" || !p.Adds("disk0") || p.Adds("disk1") {
		t.Errorf("got %+v", after)
	}
	wantSteps(t, "the order", p.Steps, "disk0:disk>cdrom disk1:>disk")
}

func TestEditingStepsLeavesTheirCopiesAlone(t *testing.T) {
	original := machine().Compare(stating("name=a cores=2 disk0 disk0.size=8"), nil, converge.Memory{}).Steps
	edited := original
	edited.Drop("cores")
	edited.DropKey("disk0")
	edited.Add(converge.Step{Address: "arch", To: "b"})
	edited.Defer("name")
	wantSteps(t, "edited", edited, "arch:>b name:>?")
	wantSteps(t, "original", original, "disk0:>disk cores:>2 disk0.size:>8 name:>a")
}
