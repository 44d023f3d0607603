package plantest

import (
	"fmt"
	"testing"

	"fixpoint/internal/acceptance"
	"fixpoint/internal/fault"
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
}

// longestSweep ends a sweep whose subtests do not run, such as under -run, and so never find the last request.
const longestSweep = 1000

// Run runs a subtest for each fault.
func (s Sweep) Run(t *testing.T) {
	acceptance.SimulatorOnly(t)
	var want string
	t.Run("no fault", func(t *testing.T) { want, _ = s.once(t, nil) })
	for kind, calls := range s.Calls {
		for _, call := range calls {
			for nth, struck := 1, true; struck && nth <= longestSweep && !t.Failed(); nth++ {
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
	if s.From != "" {
		instance.Apply(s.From)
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
	if s.To == "" {
		inject()
		problems = instance.TryDestroy().Err()
	} else {
		problems = instance.TryApply(s.To, inject).Diagnostics.Err()
	}
	struck, instance.Context = stage.Faults.Clear(), t.Context()
	t.Logf("under the fault: %v", problems)
	stage.Settle()

	if kills && struck {
		instance.State = before
		s.resume(t, stage, instance)
		return stage.Census(), struck
	}
	switch {
	case instance.Value.IsNull() && stage.Census() != empty:
		t.Fatalf("state is empty, and the server has\n%s", stage.Census())
	case s.To == "", problems != nil && s.From == "":
		// The CLI replaces what a failed creation has left.
		instance.Destroy()
	case problems == nil:
		instance.Expect(Nothing, s.To)
	default:
		unrefreshed := instance.Fork()
		if unrefreshed.NoRefresh = true; unrefreshed.Plan(s.To).Action == Nothing && instance.Plan(s.To).Action != Nothing {
			t.Fatalf("state claims a change that was not made: %s", instance.Plan(s.To))
		}
	}
	if s.To != "" {
		instance.Apply(s.To)
	}
	return stage.Census(), struck
}

// resume runs the apply that was killed again, and does what its error says.
func (s Sweep) resume(t *testing.T, stage Stage, instance *Instance) {
	if s.To == "" {
		instance.Destroy()
		return
	}
	outcome := instance.TryApply(s.To, nil)
	if !outcome.Diagnostics.Failed() {
		instance.Expect(Nothing, s.To)
		return
	}
	t.Logf("the next apply: %v", outcome.Diagnostics.Err())
	if typeName, id := outcome.OfferedImport(t); typeName == s.Type {
		instance.Import(id)
	} else if s.Remedy == nil || !s.Remedy(t, stage, outcome) {
		t.Fatal("that error does not say what to do")
	}
	instance.Apply(s.To)
}
