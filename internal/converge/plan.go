package converge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/diag"
)

// Plan is a proposal with the state that it leads to.
type Plan struct {
	*Proposal
	State cty.Value
	// ReplacedBy has the attributes that force a replacement.
	ReplacedBy []cty.Path
	// Unchanged is set if State is the prior one, for want of anything to do.
	Unchanged bool
}

// Plan compares a configuration with what is remembered of the server. A null prior state plans a creation.
func (d *Dialect) Plan(prior, written cty.Value, memory Memory) Plan {
	config := d.respelled(written)
	held := d.DecodeState(prior, memory.Observed).After(memory.Intent)
	known := memory.Observed
	if known == nil {
		known = held.Settings()
	}
	desired := d.DecodeConfig(config, known, held)
	var guessed []string
	if memory.Inherits {
		guessed = d.omitIgnored(prior, config, desired, memory)
	}
	p := d.Model.compare(desired, held, memory, prior.IsNull())
	for _, name := range guessed {
		p.Warn(cty.GetAttrPath(name), "keeps its inherited "+name, "The provider cannot tell whether its default is stated or comes "+
			"from ignore_changes. If it is stated, give this resource an id or a name of its own that is not ignored.")
	}
	if d.CheckTakeover != nil && memory.Adopted && memory.Intent == nil {
		p.Diagnostics = append(p.Diagnostics, d.CheckTakeover(prior, written, p.Steps)...)
	}
	if !p.Diagnostics.Failed() {
		p.review()
		p.guardOrder(desired, held, prior)
	}
	plan := Plan{Proposal: p, State: prior}
	switch {
	case p.Diagnostics.Failed():
	case p.Replaces():
		plan.State = d.Plan(cty.NullVal(prior.Type()), config, Memory{}).State
		for _, path := range p.replace {
			plan.State = d.exposed(path, prior, plan.State)
			plan.ReplacedBy = append(plan.ReplacedBy, differingPath(path, prior, plan.State))
		}
	case len(p.Steps) > 0 || p.Partial || p.Creating || d.reveals(prior, config, memory):
		plan.State = d.planned(p, prior, config, held, desired)
	default:
		plan.Unchanged = true
	}
	return plan
}

// differingPath shortens a path until the CLI can see a difference there. It ignores any other reason to replace.
func differingPath(path cty.Path, prior, planned cty.Value) cty.Path {
	for ; len(path) > 1; path = path[:len(path)-1] {
		before, errBefore := path.Apply(prior)
		after, errAfter := path.Apply(planned)
		if errBefore == nil && errAfter == nil && !before.RawEquals(after) {
			break
		}
	}
	return path
}

// guardOrder refuses a step whose value may have come from another device. The CLI applies ignore_changes by
// index, so while blocks are in another order than in state, an ignored value lands on the wrong one.
func (p *Proposal) guardOrder(desired, held *Desired, prior cty.Value) {
	for _, step := range p.Steps {
		want := desired.Wants[step.Address]
		slot := p.Model.deviceOf(step.Address)
		if b := want.list.block; b == nil || !b.Guarded || slot == "" || !step.Stated || step.Unknown || p.Creating || p.adds(slot) {
			continue
		}
		order := held.layouts[want.list].slots
		index := slices.Index(desired.layouts[want.list].slots, slot)
		if index >= len(order) || order[index] == slot {
			continue
		}
		_, option := Split(step.Address)
		neighbour, stated := held.Stated(order[index] + "." + option)
		if _, err := step.Path.Apply(prior); err == nil && stated && neighbour == step.To {
			p.Refuse(step.Path, "has its "+want.list.block.Name+" blocks in another order than in state", fmt.Sprintf(
				"%s would change %s to the value that %s has at that position in state, which is what ignore_changes does "+
					"when the order differs. State has the order %s. Keep to it, and add or remove blocks in an apply of their own.",
				step.Name(), slot, order[index], strings.Join(order, ", ")))
		}
	}
}

// Complete compares a configuration with an object that has just been created from it, and returns what is left to
// do. What the server cannot change is a warning, since nobody has agreed to a replacement.
func (d *Dialect) Complete(config cty.Value, observed Settings) *Proposal {
	nothing := d.DecodeState(cty.NullVal(config.Type()), nil)
	desired := d.DecodeConfig(config, observed, nil)
	p := d.Model.compare(desired, nothing, Memory{Observed: observed}, false)
	p.Steps = slices.DeleteFunc(p.Steps, func(step Step) bool {
		field := d.Model.Field(step.Address)
		if field.Change == Fixed && !field.inState() && step.Stated && !p.adds(d.Model.deviceOf(step.Address)) {
			p.Warn(step.Path, "keeps its "+step.Name(), fmt.Sprintf("It was created with %s, which the server cannot change.", field.Show(step.From)))
		}
		return (field.Change == Fixed || field.inState()) && !p.adds(d.Model.deviceOf(step.Address))
	})
	warnings := p.Diagnostics
	p.JustCreated = true
	p.review()
	// A new object has nothing to announce, and the next plan repeats any other warning.
	p.Diagnostics = append(warnings, p.Diagnostics.Errors()...)
	return p
}

// Resume fits planned steps to a fresh read. It fails if they now have an effect that the plan did not announce, or
// would reach another device than the one in memory, which is what the plan saw.
func (m *Model) Resume(planned Steps, intent Settings, announced []string, fresh Settings, memory Memory) (*Proposal, diag.List) {
	p := m.newProposal(fresh, memory)
	p.Intent = intent
	var problems diag.List
	stale := func(detail string) {
		problems.Fail(nil, p.Name()+" has changed since the plan", detail+" Nothing was changed. Make a new plan.")
	}
	for _, step := range planned {
		field, device := m.Field(step.Address), m.deviceOf(step.Address)
		switch have := fresh[step.Address]; {
		case field.inState() && !p.adds(device):
		case field.Role == Device && have != step.From && have != step.To && have != "":
			stale(fmt.Sprintf("%s now holds a %s.", step.Address, have))
		case field.Role == Device && have == step.To && have != "" && m.HoldsData:
			stale(fmt.Sprintf("Somebody else has put a %s into %s.", have, step.Address))
		case field.Role == Device && have == step.To:
		case m.exchanged(Key(step.Address), memory.Observed, fresh):
			stale(Key(step.Address) + " is not the one that the plan saw.")
		case p.adds(device):
			p.Steps = append(p.Steps, step)
		case device != "" && fresh[device] == "" && !p.Steps.Has(device):
			stale(device + " is gone.")
		case field.Role == Device || field.Secret || !m.Same(step.Address, step.To, have, planned.over(fresh)):
			step.From = have
			p.Steps = append(p.Steps, step)
		}
	}
	if problems.Failed() {
		return p, problems[:1]
	}
	p.review()
	for _, effect := range p.Effects {
		if !slices.Contains(announced, effect) {
			stale("Applying the plan now would mean: " + effect + ".")
		}
	}
	if p.Replaces() {
		stale("Applying the plan now would need a replacement.")
	}
	return p, append(problems, p.Diagnostics.Errors()...)
}

// exchanged reports whether one of a key's marks differs between two reads.
func (m *Model) exchanged(key string, before, after Settings) bool {
	for option, was := range before.Options(key) {
		if now := after[key+"."+option]; m.Field(key+"."+option).Marks && now != "" && now != was {
			return true
		}
	}
	return false
}

// over returns settings with the steps' values laid over them.
func (s Steps) over(settings Settings) Settings {
	result := settings.Clone()
	for _, step := range s {
		result.Set(step.Address, step.To)
	}
	return result
}

// Bystanders returns the fragile options that are stated and hold already, of the devices that have steps.
func (p *Proposal) Bystanders(written *Desired) (holding Steps) {
	for _, address := range sortedAddresses(p.Intent) {
		value, _ := written.Stated(address)
		device, field := p.Model.deviceOf(address), p.Model.Field(address)
		if field.Fragile && value != "" && value == p.Intent[address] && len(p.Steps.Of(device)) > 0 && !p.Steps.Has(address, device) &&
			p.Model.Met(address, value, p.Observed[address], p.Observed) {
			holding = append(holding, Step{Address: address, From: value, To: value})
		}
	}
	return holding
}

// Unmet describes the steps that have not had their effect on the settings.
func (m *Model) Unmet(steps Steps, settings Settings) []string {
	var unmet []string
	for _, step := range steps {
		if field, have := m.Field(step.Address), settings[step.Address]; !m.Met(step.Address, step.To, have, settings) {
			unmet = append(unmet, fmt.Sprintf("%s is %s, not %s", step.Address, field.Show(have), field.Show(step.To)))
		}
	}
	return unmet
}

// Writes reports whether any step needs the server.
func (m *Model) Writes(steps Steps) bool {
	return slices.ContainsFunc(steps, func(step Step) bool { return !m.Field(step.Address).inState() })
}
