package lifecycle

import (
	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/model"
)

// An object on a dead node keeps its state, so that the rest can be planned. Only the run remembers that: a later plan
// without a refresh must not inherit it.

type unreadKey struct {
	model *converge.Model
	// Some ids are only unique together with what the name has.
	id, name string
}

func (r *Resource) isOutage(err error) bool {
	return r.Run != nil && r.Run.IsOutage != nil && r.Run.IsOutage(err)
}

func (r *Resource) leaveUnread(state cty.Value, last model.Object, cause error) diag.List {
	name := r.Dialect.Model.Describe(last)
	r.Run.now().unread.Store(unreadKey{r.Dialect.Model, idOf(state), name}, cause)
	problems := r.Run.gate(name, converge.Effect{Gate: converge.Unreadable, Name: "planning without knowing it, since " + cause.Error()})
	if problems == nil {
		problems.Warn(nil, name+" could not be read", cause.Error()+"\nIt is left as it is, and this plan does not show what has changed in it.")
	}
	return problems
}

func (r *Resource) refuseUnread(p *converge.Plan, state cty.Value) diag.List {
	return r.refuseUnreadID(p, idOf(state))
}

func (r *Resource) refuseUnreadID(p *converge.Plan, id string) (problems diag.List) {
	if cause, unread := r.Run.now().unread.Load(unreadKey{r.Dialect.Model, id, p.Name()}); unread {
		problems.Fail(nil, p.Name()+" cannot be changed while it cannot be read",
			cause.(error).Error()+"\nUndo the edit until its node is back, or leave it out with -target.")
	}
	return problems
}
