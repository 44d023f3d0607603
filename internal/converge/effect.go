package converge

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/diag"
)

// Gate is a kind of effect that a pipeline may forbid.
type Gate string

const (
	Restart    Gate = "restart"
	Migrate    Gate = "migrate"
	Replace    Gate = "replace"
	DataLoss   Gate = "data_loss"
	Unreadable Gate = "unreadable"
)

var Gates = []Gate{Restart, Migrate, Replace, DataLoss, Unreadable}

// Effect is a consequence of an apply that the planned values do not show.
type Effect struct {
	// Gate is empty for one that cannot be forbidden.
	Gate Gate
	// Name follows "would mean".
	Name string
}

// Announce warns of an effect and permits the apply to cause it.
func (p *Plan) Announce(effect Effect, path cty.Path, predicate, detail string) {
	if !p.Causes(effect) {
		p.Effects = append(p.Effects, effect)
		p.Warn(path, predicate, detail)
	}
}

func (p *Plan) Causes(effect Effect) bool { return slices.Contains(p.Effects, effect) }

// Restarts reports whether the apply may take the object down and bring it back.
func (p *Plan) Restarts() bool {
	return slices.ContainsFunc(p.Effects, func(effect Effect) bool { return effect.Gate == Restart })
}

// Absentee is a guest that has not come back from a restart.
type Absentee struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	// Agent is set if it is back only once its agent answers.
	Agent bool `json:"agent,omitempty"`
}

// Destroy makes this the plan of the object's destruction, alone or in a replacement. What an update would have
// caused, or have left as it is, no longer holds.
func (p *Plan) Destroy() {
	predicate, loss := "will be replaced", ""
	if p.Effects = nil; p.Model.Data != nil && !p.Observed.IsZero() {
		loss = p.Model.Data(p.Observed)
	}
	if loss != "" {
		p.Effects = []Effect{{DataLoss, "the loss of " + loss}}
		predicate, loss = predicate+", and its data lost", " This deletes "+loss+"."
	}
	if !p.Model.HoldsData {
		return
	}
	p.Diagnostics = p.Diagnostics.Errors()
	for _, reason := range p.ReplacedBy {
		p.Warn(reason.Path, predicate, reason.Detail+loss)
		loss = ""
	}
}

// Foresee warns of a step that cannot be taken, and fails the apply before it has written anything. An error of the
// plan would also stop -replace and destroy, which the CLI plans as updates first.
func (p *Plan) Foresee(path cty.Path, predicate, detail string) {
	p.Diagnostics = append(p.Diagnostics, diag.Diagnostic{Warning: !p.Applying, Path: path, Summary: p.Name() + " " + predicate, Detail: detail})
	if last := &p.Diagnostics[len(p.Diagnostics)-1]; last.Warning {
		last.Detail += " " + WouldFail
	}
}

// WouldFail ends each warning of an apply that cannot succeed.
const WouldFail = "As it stands, the apply will fail here without changing it."
