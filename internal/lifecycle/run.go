package lifecycle

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/zclconf/go-cty/cty"
	"golang.org/x/sync/semaphore"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/keyed"
	"fixpoint/internal/model"
	"fixpoint/internal/plugin"
	"fixpoint/internal/preflight"
)

const forbidVariable = "FIXPOINT_FORBID"

// RunArguments are those that both providers have.
var RunArguments = plugin.Arguments{
	{Name: "forbid", Type: cty.List(cty.String), Doc: "Effects that make a plan fail: " + model.Join(converge.Gates, ", ") +
		". Those in " + forbidVariable + ", joined by commas, are forbidden too."},
	{Name: "preflight", Type: cty.Bool, Variables: []string{"FIXPOINT_PREFLIGHT"},
		Doc: "Whether plans and applies check that the server has what a change needs. The default is true."},
	{Name: "parallel_restarts", Type: cty.Number, Variables: []string{"FIXPOINT_PARALLEL_RESTARTS"},
		Doc: "How many guests may be down for a restart at once. The default is 1."},
}

// Run is what the resources of one provider share while the CLI plans or applies.
type Run struct {
	// Ask answers the needs of plans. IsOutage tells the failure of a read that the rest of a plan can do without.
	Ask      preflight.Ask
	IsOutage func(error) bool
	// IsAway reports whether a guest has still not come back from its restart.
	IsAway func(context.Context, converge.Absentee) bool
	// Report, if not nil, hears of each effect that a plan has on an object.
	Report func(object string, effect converge.Effect)

	current atomic.Pointer[run]
}

type run struct {
	preflight.Checker
	unchecked bool
	forbidden []converge.Gate
	restarts  restartQueue
	// unread has, by unreadKey, why the refresh of an object has failed.
	unread sync.Map
	// unplanned has, by each of its things, the memory of an object that was refreshed and has had no plan yet.
	unplanned sync.Map
	creations atomic.Int64
	ids       keyed.Locks
}

// Begin starts a run with the arguments in a provider block.
func (r *Run) Begin(block cty.Value) diag.List {
	given, problems := RunArguments.Read(block)
	parallel := given.Int("parallel_restarts", 1)
	if parallel < 1 {
		problems.Fail(cty.GetAttrPath("parallel_restarts"), invalidBlock, "parallel_restarts must be at least 1.")
	}
	next := &run{Checker: preflight.Checker{Ask: r.Ask}, unchecked: given["preflight"] == "false"}
	next.restarts.turns = semaphore.NewWeighted(int64(parallel))
	next.forbid(forbidVariable, os.Getenv(forbidVariable), &problems)
	switch list := block.GetAttr("forbid"); {
	case !list.IsWhollyKnown():
		problems.Fail(cty.GetAttrPath("forbid"), invalidBlock, "forbid must be known when the plan is made.")
	case !list.IsNull():
		for _, item := range list.AsValueSlice() {
			next.forbid("forbid", plugin.Text(item), &problems)
		}
	}
	r.current.Store(next)
	return problems
}

const invalidBlock = "Invalid provider configuration"

func (r *run) forbid(source, list string, problems *diag.List) {
	for _, word := range model.Words(list) {
		gate := converge.Gate(strings.ReplaceAll(strings.ToLower(word), "-", "_"))
		if !slices.Contains(converge.Gates, gate) {
			problems.Fail(nil, invalidBlock, fmt.Sprintf("%s has %q, which is none of %s.", source, word, model.Join(converge.Gates, ", ")))
		}
		r.forbidden = append(r.forbidden, gate)
	}
}

// now returns the current run. One that has not begun checks and forbids nothing.
func (r *Run) now() *run {
	if r != nil && r.current.Load() != nil {
		return r.current.Load()
	}
	return &run{unchecked: true, restarts: restartQueue{turns: semaphore.NewWeighted(1)}}
}

// gate fails for the effects that are forbidden.
func (r *Run) gate(object string, effects ...converge.Effect) (problems diag.List) {
	for _, effect := range effects {
		if r != nil && r.Report != nil {
			r.Report(object, effect)
		}
		if slices.Contains(r.now().forbidden, effect.Gate) {
			problems.Fail(nil, fmt.Sprintf("%s has a forbidden effect: %s", object, effect.Gate), fmt.Sprintf(
				"Going on would mean %s. To allow that, take %s out of the provider's forbid and out of %s.", effect.Name, effect.Gate, forbidVariable))
		}
	}
	return problems
}
