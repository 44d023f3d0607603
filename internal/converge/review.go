package converge

import (
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/model"
)

// Review applies the rules of the field declarations to the steps, and then the platform's.
func (p *Plan) Review() {
	for _, step := range p.Steps.Settings {
		if !p.Creating && !p.Adds(p.Model.SlotOf(step.Address)) {
			p.reviewStep(step, p.Model.Field(step.Address))
		}
	}
	if p.Model.Review != nil && !p.Replaces() {
		p.Model.Review(p)
		// The platform may have added a step for something that is only watched, which is then not left alone.
		p.Drift, p.Undescribed = p.Drift.except(p.Steps), p.Undescribed.except(p.Steps)
	}
}

func (p *Plan) reviewStep(step Step, field *model.Field) {
	excused := func(option string) bool { return p.Steps.Has(step.Address.Key().At(option)) }
	switch reason := field.WhyOverridden(step.To, step.From, p.Observed); {
	case field.Role == model.CreateOnly && field.WarnsOnChange:
		p.Steps.Drop(step.Address)
		if !step.Unknown {
			p.Warn(step.Path, "keeps what it was made from", fmt.Sprintf("%s is only used at creation, when it was %s. Use -replace to start again from %s.",
				step.Name(), field.Show(step.From), field.Show(step.To)))
		}
	case field.Role == model.CreateOnly:
		p.Replace(step, "It is only used at creation.")
	case field.Change == model.ForceNew:
		p.Replace(step, "The server cannot change it.")
	case step.Unknown:
	case reason != "":
		p.Keep(step, fmt.Sprintf("%s is %s, not %s: %s", step.Name(), field.Show(step.From), field.Show(step.To), reason))
	case field.Shrinks(step.From, step.To) && !slices.ContainsFunc(field.Unless, excused):
		p.cannotShrink(step, field)
	}
}

// Keep drops a step that cannot be taken, and says why.
func (p *Plan) Keep(step Step, detail string) {
	p.Steps.Drop(step.Address)
	p.Warn(step.Path, "keeps its "+step.Name(), detail)
}

// ReplacesLater ends the warning of an unknown value that may call for a replacement.
const ReplacesLater = "the CLI stops with an error before it changes this one, and the next plan shows the replacement."

// Replace handles a step that the server cannot take. It replaces the object, unless that would destroy data for
// anything less than an edit to a known value.
func (p *Plan) Replace(step Step, reason string) {
	field, name := p.Model.Field(step.Address), step.Name()
	earlier, statedEarlier := p.LastApplied.Settings[step.Address]
	keep := func(advice string) {
		p.Keep(step, fmt.Sprintf("%s is %s. %s %s", name, field.Show(step.From), reason, advice))
	}
	switch {
	case !p.Model.HoldsData:
		p.ForceNew(step.Path, reason)
	case field.FromSource && p.Cloned && step.Unknown: // The plan during the apply keeps it, if it differs.
	case field.FromSource && p.Cloned:
		keep("A clone has that of its source. If that has changed, use -replace to start again.")
	case step.Unknown:
		keep("Its new value is not known yet. If it turns out to differ, " + ReplacesLater)
	case !step.Stated && !statedEarlier, step.predates,
		step.Stated && statedEarlier && field.OnServer() && p.Model.Same(step.Address, step.To, earlier, p.Observed):
		keep(fmt.Sprintf("The configuration means %s. Write the server's value to accept it, or use -replace to start again.", field.Show(step.To)))
	case field.NeverReplaces:
		p.Refuse(step.Path, "cannot change its "+name, fmt.Sprintf("%s would change from %s to %s. %s "+
			"Undo the edit. To start again and lose its data, mark the resource with the taint command.", name, field.Show(step.From), field.Show(step.To), reason))
	default:
		p.ForceNew(step.Path, fmt.Sprintf("%s changes from %s to %s. %s", name, field.Show(step.From), field.Show(step.To), reason))
	}
}

// ForceNew replaces the object because of an attribute, which must differ from that of a new object for the CLI to agree.
func (p *Plan) ForceNew(path cty.Path, detail string) {
	p.ReplacedBy = append(p.ReplacedBy, Reason{path, detail})
}

// Replaces reports whether the object must be made anew.
func (p *Plan) Replaces() bool { return len(p.ReplacedBy) > 0 }

// cannotShrink tells an edit that lowers a size from a size that has grown outside.
func (p *Plan) cannotShrink(step Step, field *model.Field) {
	subject := string(step.Address.Key())
	advice := fmt.Sprintf("%s asks for %s, and the server has %s, which it cannot reduce. Set it to %s or more.",
		step.Name(), field.Show(step.To), field.Show(step.From), field.Show(step.From))
	if earlier := p.LastApplied.Get(step.Address); field.Shrinks(earlier, step.To) && !field.Shrinks(earlier, step.From) {
		p.Foresee(step.Path, "cannot shrink "+subject, advice+" To start again with less, use -replace, to which this warning does not apply.")
	} else {
		p.Steps.Drop(step.Address)
		p.Warn(step.Path, "has a larger "+subject+" than configured", advice)
	}
}
