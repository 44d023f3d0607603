package plantest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/sim/fault"
	"fixpoint/internal/testkit/acceptance"
)

// The kinds of fault that strike the provider.
const (
	// Interrupt is Ctrl-C.
	Interrupt fault.Kind = "ctrl-c"
	// Kill is kill -9 once the request has been sent. The server hears no more, and state stays as it was before the apply.
	Kill fault.Kind = "kill"
)

// Stage is a new server for one run of a sweep.
type Stage struct {
	Workspace Workspace
	Faults    *fault.Queue
	// Settle returns when the server has finished what it was doing.
	Settle func()
	// Census describes what exists on the server, without what may differ between two good runs.
	Census func() string
	// Reused says that the server is not new after all, so each run ends by destroying what it has made.
	Reused bool
	// Lasts says that a destruction does not bring back what the server had at first.
	Lasts bool
}

// Sweep injects each kind of fault at each request of one apply in turn. After each, state must be truthful, and
// the next apply must lead to what a run without faults does. After Kill it may instead fail and say what to do:
// doing that, and applying again, must lead there.
type Sweep struct {
	Type string
	// From is applied first, unless it is empty. To is applied under the fault; empty means destroy.
	From, To string
	// Calls has, for each kind, the texts that select the requests it can strike. "" selects all.
	Calls map[fault.Kind][]string
	Stage func(*testing.T) Stage
	// Remedy does what an error asks for, where that is not an import, and reports whether it understood. It may be nil.
	Remedy func(t *testing.T, stage Stage, failed Outcome) bool
	// Heed does what the warnings ask for when the apply after Kill succeeds. It may be nil.
	Heed func(t *testing.T, stage Stage, succeeded Outcome)

	// from and to take the place of From and To in the sweeps of a Walk.
	from, to cty.Value
}

// longestSweep ends a sweep whose subtests do not run, such as under -run, and so never find the last request.
const longestSweep = 1000

// Run runs a subtest for each fault.
func (s Sweep) Run(t *testing.T) {
	acceptance.SimulatorOnly(t)
	var want string
	t.Run("no fault", func(t *testing.T) { want, _ = s.once(t, nil) })
	faults, stride := s.sampled(t.Name())
	for kind, calls := range faults {
		for _, call := range calls {
			for nth, struck := 1, true; struck && nth <= longestSweep && !t.Failed(); nth += stride {
				t.Run(fmt.Sprint(kind, "@", nth, ":", call), func(t *testing.T) {
					var got string
					if got, struck = s.once(t, &fault.Fault{Kind: kind, Call: call, Nth: nth}); got != want {
						t.Errorf("the server ends with\n%s\nand without a fault with\n%s", got, want)
					}
					if struck && nth == longestSweep {
						t.Errorf("the apply makes more requests than the %d that a sweep strikes", longestSweep)
					}
				})
			}
		}
	}
}

func (s Sweep) once(t *testing.T, f *fault.Fault) (census string, struck bool) {
	stage := s.Stage(t)
	empty, instance := stage.Census(), stage.Workspace.New(t, s.Type)
	from, to := s.configs(instance)
	if stage.Reused {
		t.Cleanup(func() { instance.Context = context.Background(); instance.Destroy() })
	}
	if !from.IsNull() {
		instance.converge(from, from)
	}
	before, kills := instance.State, f != nil && f.Kind == Kill
	interrupt := instance.Interruptible()
	inject := func() {
		switch {
		case f == nil:
			return
		case f.Kind == Interrupt:
			f.Kind, f.Before = "", interrupt
		case kills:
			f.Kind, f.Kill = "", interrupt
		}
		stage.Faults.Inject(*f)
	}
	var problems error
	if to.IsNull() {
		inject()
		problems = instance.TryDestroy().Err()
	} else {
		problems = instance.apply(to, to, inject).Diagnostics.Err()
	}
	struck, instance.Context = stage.Faults.Clear(), t.Context()
	t.Logf("under the fault: %v", problems)
	stage.Settle()

	if kills && struck {
		instance.State = before
		s.resume(t, stage, instance, to)
		s.log(t, from, to)
		return stage.Census(), struck
	}
	switch {
	case instance.Value.IsNull() && !stage.Lasts && stage.Census() != empty:
		t.Fatalf("state is empty, and the server has\n%s", stage.Census())
	case to.IsNull(), problems != nil && from.IsNull():
		// The CLI replaces what a failed creation has left.
		instance.Destroy()
	case problems == nil:
		instance.expect(Nothing, to)
	default:
		unrefreshed := instance.Fork()
		if unrefreshed.NoRefresh = true; unrefreshed.plan(to).Action == Nothing && instance.Fork().plan(to).Action != Nothing {
			t.Fatalf("state claims a change that was not made: %s", instance.Fork().plan(to))
		}
	}
	if !to.IsNull() {
		instance.converge(to, to)
	}
	return stage.Census(), struck
}

// resume runs the apply that was killed again, and does what its error says.
func (s Sweep) resume(t *testing.T, stage Stage, instance *Instance, to cty.Value) {
	if to.IsNull() {
		instance.Destroy()
		return
	}
	outcome := instance.apply(to, to, nil)
	if !outcome.Diagnostics.Failed() {
		if s.Heed != nil {
			s.Heed(t, stage, outcome)
		}
		instance.expect(Nothing, to)
		return
	}
	t.Logf("the next apply: %v", outcome.Diagnostics.Err())
	if typeName, id := outcome.OfferedImport(t); typeName == s.Type {
		instance.Import(id)
	} else if s.Remedy == nil || !s.Remedy(t, stage, outcome) {
		t.Fatal("that error does not say what to do")
	}
	instance.converge(to, to)
}

// log tells tools/sweepcheck what has been killed.
func (s Sweep) log(t *testing.T, from, to cty.Value) {
	operation := "update"
	if from.IsNull() {
		operation = "create"
	} else if to.IsNull() {
		operation = "destroy"
	}
	if dir := os.Getenv("FIXPOINT_SWEEP_LOG"); dir != "" {
		if err := os.WriteFile(filepath.Join(dir, s.Type+"."+operation), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// configs returns From and To, of which an empty one is null.
func (s Sweep) configs(instance *Instance) (from, to cty.Value) {
	if from, to = s.from, s.to; s.From != "" {
		from = instance.decode(s.From)
	}
	if s.To != "" {
		to = instance.decode(s.To)
	}
	return from, to
}
