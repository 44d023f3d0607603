package lifecycle

import (
	"context"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/plugin"
	"fixpoint/internal/preflight"
)

var replacement = converge.Effect{Gate: converge.Replace, Name: "a replacement"}

func (r *Resource) Plan(ctx context.Context, prior plugin.State, config cty.Value) (plugin.Plan, diag.List) {
	switch config = r.supplied(config); {
	case config.IsNull():
		return plugin.Plan{State: plugin.State{Value: config, Private: prior.Private}}, r.planDestruction(ctx, prior)
	case prior.Value.IsNull():
		return r.planCreation(ctx, prior, config)
	}
	known, problems := r.recall(prior)
	if problems.Failed() {
		return plugin.Plan{State: prior}, problems
	}
	planned := r.Dialect.Plan(prior.Value, config, known.Memory)
	r.claim(planned.Plan)
	r.notePlanned(planned.Observed)
	known.Successor = nil
	switch {
	case planned.Diagnostics.Failed():
	case planned.Replaces():
		known.Successor = r.reviewReplacement(ctx, planned.Plan, prior.Value, config)
	default:
		r.reviewUpdate(ctx, planned.Plan, prior.Value)
		r.Run.warnOfAbsentee(ctx, planned.Plan, known.Behind)
	}
	next := plugin.State{Value: planned.State, Private: prior.Private}
	if !planned.Steps.Empty() || planned.Partial || planned.Replaces() {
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

func (r *Resource) addWarnings(p *converge.Plan, destroys bool) {
	if driver, ok := r.Driver.(Warner); ok {
		driver.AddWarnings(p, destroys)
	}
}

func (r *Resource) reviewUpdate(ctx context.Context, p *converge.Plan, prior cty.Value) {
	r.addWarnings(p, false)
	r.Run.now().Keep(r.named(p.Observed)...)
	if !p.Model.Writes(p.Steps) && !p.Partial {
		return
	}
	if p.Diagnostics = append(p.Diagnostics, r.refuseUnread(p, prior)...); p.Diagnostics.Failed() {
		return
	}
	owner := r.ownerOf(idOf(prior))
	verdict := r.foresee(ctx, owner, &Outlook{Plan: p})
	if r.Foresight.Alters == nil || r.Foresight.Alters(p) {
		r.promise(owner, p, verdict)
	}
	p.Diagnostics = slices.Concat(p.Diagnostics, alarm(p.Name()+" cannot be changed", verdict.Unmet, false), r.Run.gate(p.Name(), p.Effects...))
}

// reviewReplacement checks both halves, since the CLI drops the warnings of its second plan.
func (r *Resource) reviewReplacement(ctx context.Context, p *converge.Plan, prior, config cty.Value) *Successor {
	r.addWarnings(p, true)
	if p.Diagnostics = append(p.Diagnostics, r.refuseUnread(p, prior)...); p.Diagnostics.Failed() {
		return nil
	}
	successor, unmet := r.replace(ctx, r.ownerOf(idOf(prior)), p, r.Dialect.Creation(config), config)
	p.Diagnostics = slices.Concat(p.Diagnostics, alarm(p.Name()+cannotBeReplaced, unmet, false), r.gateReplacement(p))
	return successor
}

const cannotBeReplaced = " cannot be replaced"

// replace joins a destruction to the creation that follows it.
func (r *Resource) replace(ctx context.Context, owner preflight.Owner, old, creation *converge.Plan, config cty.Value) (*Successor, []preflight.Finding) {
	r.Run.now().Remove(old.Name(), r.named(old.Observed)...)
	verdict := r.foresee(ctx, owner, &Outlook{Plan: old, Destroys: true, Replaced: true}, r.creationOutlook(creation, config))
	r.promise(owner, creation, verdict)
	successor := &Successor{Intent: creation.Save().Intent, Needs: verdict.Needs, Uncertain: creation.Steps.HasUnknown(), Warned: verdict.Unmet != nil}
	if r.Foresight.Guest {
		r.Run.now().Replace(verdict.Needs, r.named(old.Observed)...)
	} else if r.Foresight.PartOf != nil {
		// The CLI destroys the parts first. A guest that then has to stay would be left without them.
		successor.Needs = slices.Concat(verdict.Needs, r.Run.now().NeedsToReplace(r.Foresight.PartOf(old.Observed)))
	}
	return successor, verdict.Unmet
}

func (r *Resource) gateReplacement(old *converge.Plan) diag.List {
	if old.Model.HoldsData {
		return r.Run.gate(old.Name(), append([]converge.Effect{replacement}, old.Effects...)...)
	}
	return r.Run.gate(old.Name(), old.Effects...)
}

func (r *Resource) destruction(memory converge.Memory, reasons ...converge.Reason) *converge.Plan {
	p := &converge.Plan{Model: r.Dialect.Model, Observed: memory.Observed, LastApplied: memory.LastApplied, ReplacedBy: reasons}
	p.Destroy()
	return p
}

// noObject is the id of a record that has nothing but a successor.
const noObject = "(none)"

// planCreation is also the second half of a replacement. The private state is then the predecessor's, whose
// destruction gets it back. A tainted resource has none here, but its destruction gets what is returned all the same.
func (r *Resource) planCreation(ctx context.Context, prior plugin.State, config cty.Value) (plugin.Plan, diag.List) {
	planned := r.Dialect.Plan(prior.Value, config, converge.Memory{})
	p, next := planned.Plan, plugin.Plan{State: plugin.State{Value: planned.State, Private: prior.Private}}
	known, err := parseRecord(prior.Private, p.Model.Schema)
	if len(prior.Private) == 0 {
		r.claim(p)
	}
	var problems diag.List
	switch {
	case p.Diagnostics.Failed() || err != nil:
		return next, p.Diagnostics
	case known == nil:
		known = &record{ID: noObject}
		known.Successor, problems = r.reviewCreation(ctx, p, config)
	default:
		known.Successor, problems = r.reviewSecondHalf(ctx, p, config, known)
	}
	next.Private = known.encode()
	return next, append(p.Diagnostics, problems...)
}

func (r *Resource) reviewCreation(ctx context.Context, p *converge.Plan, config cty.Value) (*Successor, diag.List) {
	defer r.holdID(ctx, p.Predicted())()
	owner, outlooks := r.ownerOf(""), []*Outlook{r.creationOutlook(p, config)}
	memory, sure := r.tainted(p)
	if old := r.destruction(memory, converge.Reason{Detail: "It is tainted."}); sure {
		successor, unmet := r.replace(ctx, owner, old, p, config)
		return successor, slices.Concat(old.Diagnostics, alarm(old.Name()+cannotBeReplaced, unmet, false), r.gateReplacement(old))
	} else if !memory.Observed.IsZero() {
		outlooks = append(outlooks, &Outlook{Plan: old, Destroys: true, onlyGivesBack: true})
	}
	verdict := r.foresee(ctx, owner, outlooks...)
	r.promise(owner, p, verdict)
	return &Successor{Intent: p.Save().Intent, Needs: verdict.Needs}, alarm(p.Name()+" cannot be created", verdict.Unmet, false)
}

// reviewSecondHalf judges the successor again: ignore_changes applied to the first plan, and -replace had no
// replacement there. The CLI would show no warning, so what the first plan has not said is an error.
func (r *Resource) reviewSecondHalf(ctx context.Context, p *converge.Plan, config cty.Value, known *record) (*Successor, diag.List) {
	old, first := r.destruction(known.Memory), known.Successor
	successor, unmet := r.replace(ctx, r.ownerOf(known.ID), old, p, config)
	if known.Planned != nil {
		successor.Edits = known.Planned.Steps
	}
	problems := r.refuseUnreadID(old, known.ID)
	if first == nil || !first.Warned {
		problems = append(problems, alarm(old.Name()+cannotBeReplaced, unmet, true)...)
	}
	if first == nil {
		problems = append(problems, r.gateReplacement(old)...)
	}
	return successor, problems
}

// planDestruction leaves a state that it cannot read to the apply, which says so.
func (r *Resource) planDestruction(ctx context.Context, prior plugin.State) diag.List {
	if prior.Value.IsNull() {
		return nil
	}
	known, problems := r.recall(prior)
	last, err := r.last(prior.Value, known.Memory)
	if problems.Failed() || err != nil {
		return nil
	}
	p := &converge.Plan{Model: r.Dialect.Model, Observed: last, Intent: last, LastApplied: known.LastApplied}
	p.Destroy()
	r.addWarnings(p, true)
	if problems := r.refuseUnread(p, prior.Value); problems != nil {
		return problems
	}
	r.notePlanned(last)
	unmet := r.foresee(ctx, r.ownerOf(idOf(prior.Value)), &Outlook{Plan: p, Destroys: true}).Unmet
	r.Run.now().Remove(p.Name(), r.named(last)...)
	return slices.Concat(p.Diagnostics, alarm(p.Name()+" cannot be destroyed", unmet, false), r.Run.gate(p.Name(), p.Effects...))
}

// needs are what a destruction checks for the creation that follows it.
func (s *Successor) needs() []preflight.Need {
	if s == nil {
		return nil
	}
	return s.Needs
}
