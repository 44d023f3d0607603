package lifecycle

import (
	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/plugin"
)

func (r *Resource) Plan(prior plugin.State, config cty.Value) (plugin.Plan, diag.List) {
	if config = r.supplied(config); config.IsNull() {
		return plugin.Plan{State: plugin.State{Value: config, Private: prior.Private}}, r.warnOfDestroy(prior)
	}
	if prior.Value.IsNull() {
		// If this is the second half of a replacement, the private state is the predecessor's and its destruction needs it.
		planned := r.Dialect.Plan(prior.Value, config, converge.Memory{})
		if len(prior.Private) == 0 {
			r.claim(planned.Plan)
		}
		return plugin.Plan{State: plugin.State{Value: planned.State, Private: prior.Private}}, planned.Diagnostics
	}
	known, problems := r.recall(prior)
	if problems.Failed() {
		return plugin.Plan{State: prior}, problems
	}
	planned := r.Dialect.Plan(prior.Value, config, known.Memory)
	r.claim(planned.Plan)
	if driver, ok := r.Driver.(Warner); ok && !planned.Diagnostics.Failed() {
		driver.AddWarnings(planned.Plan, planned.Replaces())
	}
	next := plugin.State{Value: planned.State, Private: prior.Private}
	if !planned.Steps.Empty() || planned.Partial {
		known.Cloned, known.Planned = planned.Cloned, planned.Save()
		next.Private = known.encode()
	}
	return plugin.Plan{State: next, Replace: planned.RequiresReplace, Unchanged: planned.Unchanged}, planned.Diagnostics
}

func (r *Resource) claim(p *converge.Plan) {
	if r.Claim != nil && !p.Diagnostics.Failed() && !p.Replaces() {
		r.Claim(p)
	}
}

// warnOfDestroy leaves a state that it cannot read to the apply, which says so.
func (r *Resource) warnOfDestroy(prior plugin.State) diag.List {
	driver, ok := r.Driver.(Warner)
	if !ok || prior.Value.IsNull() {
		return nil
	}
	known, problems := r.recall(prior)
	last, err := r.last(prior.Value, known.Memory)
	if problems.Failed() || err != nil {
		return nil
	}
	p := &converge.Plan{Model: r.Dialect.Model, Observed: last, LastApplied: known.LastApplied}
	driver.AddWarnings(p, true)
	return p.Diagnostics
}
