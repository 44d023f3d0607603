package converge

import (
	"fmt"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/diag"
)

// Step changes one address. On a device's own address it adds the device, removes it or changes its class.
type Step struct {
	Address string `json:"address"`
	From    string `json:"from,omitempty"`
	To      string `json:"to,omitempty"`
	// Stated is false when the step restores a default.
	Stated bool `json:"stated,omitempty"`
	// Unknown is set at plan when the value is not known yet, so that the step may turn out to be needless.
	Unknown bool     `json:"-"`
	Path    cty.Path `json:"-"`

	// predates is set for a difference that may be older than our first plan, and is then no edit.
	predates bool
}

// Steps are kept in natural order.
type Steps []Step

// Find returns the step for an address.
func (s Steps) Find(address string) (Step, bool) {
	if i := slices.IndexFunc(s, func(step Step) bool { return step.Address == address }); i >= 0 {
		return s[i], true
	}
	return Step{}, false
}

// Has reports whether there is a step for one of the addresses.
func (s Steps) Has(addresses ...string) bool {
	return slices.ContainsFunc(s, func(step Step) bool { return slices.Contains(addresses, step.Address) })
}

// Of returns the steps for a key and its options.
func (s Steps) Of(key string) Steps {
	return slices.DeleteFunc(slices.Clone(s), func(step Step) bool { return Key(step.Address) != key })
}

// Keys returns the keys that the steps touch.
func (s Steps) Keys() []string {
	keys := make([]string, len(s))
	for i, step := range s {
		keys[i] = Key(step.Address)
	}
	return slices.Compact(keys)
}

// Proposal is the outcome of a comparison, which a model's Review may amend.
type Proposal struct {
	Model    *Model
	Steps    Steps
	Observed Settings
	// Intent has every known, stated value, also the empty ones, and the defaults of omitted steering.
	Intent Settings
	// Earlier is the intent of our last apply.
	Earlier Settings
	// Creating is set while the object does not exist. Inherits is set if it is, or will be, a copy of another.
	Creating, Inherits bool
	// JustCreated is set for what is left to do right after creation.
	JustCreated bool
	// Partial is set while unknown values hide some of the steps.
	Partial bool
	// Undecided has the classes of device that those values concern.
	Undecided []string

	// Effects are the consequences that the plan announces. Apply causes no others.
	Effects     []string
	Diagnostics diag.List

	replace []cty.Path
	unknown map[string]bool
	// openSteering has the steering whose value is not known yet.
	openSteering []string
	// foreseen has the values that follow from the steps, where only the server would know otherwise.
	foreseen Settings
}

// Name describes the object for a message.
func (p *Proposal) Name() string {
	if p.Creating {
		return p.Model.Describe(p.Intent)
	}
	return p.Model.Describe(p.Observed)
}

// After returns the effective value of an address once the steps are taken.
func (p *Proposal) After(address string) string {
	value := p.Observed[address]
	if step, ok := p.Steps.Find(address); ok {
		value = step.To
	}
	return p.Model.Field(address).Kind.Canonical(p.Model.Effective(address, value, p.Observed))
}

// MaySteer reports whether steering has a value, or may turn out to.
func (p *Proposal) MaySteer(address, value string) bool {
	return p.Intent[address] == value || slices.Contains(p.openSteering, address)
}

// Predicted returns the object as it will be once the steps are taken.
func (p *Proposal) Predicted() Settings {
	predicted := p.Observed.Clone()
	for _, step := range p.Steps {
		if p.Model.Field(step.Address).Role == Device && p.Observed[step.Address+"."+Detached] != step.To || step.Removes(p.Model) {
			predicted.Remove(step.Address)
		}
		predicted.Set(step.Address, step.To)
	}
	maps.Copy(predicted, p.foreseen)
	return predicted
}

// Removes reports whether the step takes a device out of its slot.
func (s Step) Removes(m *Model) bool {
	return s.From != "" && m.Field(s.Address).Role == Device
}

// Drop takes out the step for an address, and those for its options.
func (p *Proposal) Drop(address string) {
	p.Steps = slices.DeleteFunc(slices.Clone(p.Steps), func(step Step) bool {
		return step.Address == address || Key(step.Address) == address
	})
}

// Unknown says that the steps may change these addresses in a way that only the server knows.
func (p *Proposal) Unknown(addresses ...string) {
	for _, address := range addresses {
		p.unknown[address] = true
	}
}

// Defer marks the steps for these addresses as ones that may turn out to be needless.
func (p *Proposal) Defer(addresses ...string) {
	p.Steps = slices.Clone(p.Steps)
	for i, step := range p.Steps {
		p.Steps[i].Unknown = step.Unknown || slices.Contains(addresses, step.Address)
	}
}

// Revisit makes sure that the apply reaches the driver, for work that no setting shows. The plan has the address,
// which keeps its value, as unknown.
func (p *Proposal) Revisit(address string) {
	if !p.Steps.Has(address) {
		p.Steps = append(slices.Clone(p.Steps), Step{Address: address, From: p.Observed[address], To: p.Observed[address], Unknown: true})
		slices.SortFunc(p.Steps, func(a, b Step) int { return NaturalOrder(a.Address, b.Address) })
	}
}

// Foresee is the opposite of Unknown: the plan shows this value, even for an object that does not exist yet.
func (p *Proposal) Foresee(address, value string) {
	delete(p.unknown, address)
	p.foreseen = p.foreseen.Clone()
	p.foreseen[address] = value
}

// Warn adds a warning whose summary is the object's name followed by predicate.
func (p *Proposal) Warn(path cty.Path, predicate, detail string) {
	p.Diagnostics.Warn(path, p.Name()+" "+predicate, detail)
}

// Refuse fails the plan, with a summary that is the object's name followed by predicate.
func (p *Proposal) Refuse(path cty.Path, predicate, detail string) {
	p.Diagnostics.Fail(path, p.Name()+" "+predicate, detail)
}

// Announce warns of an effect and permits the apply to cause it.
func (p *Proposal) Announce(effect string, path cty.Path, predicate, detail string) {
	if !slices.Contains(p.Effects, effect) {
		p.Effects = append(p.Effects, effect)
		p.Warn(path, predicate, detail)
	}
}

// Replace handles a step that the server cannot take. It replaces the object, unless that would destroy data for
// anything less than an edit to a known value.
func (p *Proposal) Replace(step Step, reason string) {
	field, name := p.Model.Field(step.Address), step.Name()
	earlier, statedEarlier := p.Earlier[step.Address]
	spare := func(detail string) {
		p.Drop(step.Address)
		p.Warn(step.Path, "keeps its "+name, fmt.Sprintf("%s is %s. %s %s", name, field.Show(step.From), reason, detail))
	}
	switch {
	case !p.Model.HoldsData:
		p.replace = append(p.replace, step.Path)
	case step.Unknown:
		spare("Its new value is not known yet. If it turns out to differ, the CLI stops with an error before it changes this one, and the next plan shows the replacement.")
	case !step.Stated && !statedEarlier, step.predates,
		step.Stated && statedEarlier && !field.inState() && p.Model.Same(step.Address, step.To, earlier, p.Observed):
		spare(fmt.Sprintf("The configuration means %s. Write the server's value to accept it, or use -replace to start again.", field.Show(step.To)))
	case field.Final:
		p.Refuse(step.Path, "cannot change its "+name, fmt.Sprintf("%s would change from %s to %s. %s "+
			"Undo the edit. To start again and lose its data, mark the resource with the taint command.", name, field.Show(step.From), field.Show(step.To), reason))
	default:
		p.replace = append(p.replace, step.Path)
		p.Warn(step.Path, "will be replaced, and its data lost",
			fmt.Sprintf("%s changes from %s to %s. %s", name, field.Show(step.From), field.Show(step.To), reason))
	}
}

// uncertain reports whether a second plan, with fewer unknown values, may have other steps.
func (p *Proposal) uncertain() bool {
	return p.Partial || slices.ContainsFunc(p.Steps, func(step Step) bool { return step.Unknown })
}

// Replaces reports whether the object must be made anew.
func (p *Proposal) Replaces() bool { return len(p.replace) > 0 }

// Name returns the attribute that asks for the step, or its address where none is known.
func (s Step) Name() string {
	if len(s.Path) == 0 {
		return s.Address
	}
	return diag.PathString(s.Path)
}

// review applies the rules of the field declarations, then the platform's.
func (p *Proposal) review() {
	for _, step := range p.Steps {
		field := p.Model.Field(step.Address)
		if p.Creating || p.adds(p.Model.deviceOf(step.Address)) {
			continue
		}
		switch reason := field.overridden(step.To, step.From, p.Observed); {
		case field.Role == Origin && field.Spent:
			p.Drop(step.Address)
			if !step.Unknown {
				p.Warn(step.Path, "keeps what it was made from", fmt.Sprintf("%s is only used at creation, when it was %s. Use -replace to start again from %s.",
					step.Name(), field.Show(step.From), field.Show(step.To)))
			}
		case field.Role == Origin:
			p.Replace(step, "It is only used at creation.")
		case field.Change == Fixed:
			p.Replace(step, "The server cannot change it.")
		case step.Unknown:
		case reason != "":
			p.Drop(step.Address)
			p.Warn(step.Path, "keeps its "+step.Name(), fmt.Sprintf("%s is %s, not %s: %s", step.Name(), field.Show(step.From), field.Show(step.To), reason))
		case field.GrowOnly && exceeds(step.From, step.To) && !slices.ContainsFunc(field.Unless, func(option string) bool { return p.Steps.Has(Key(step.Address) + "." + option) }):
			p.cannotShrink(step, field)
		}
	}
	if p.Model.Review != nil && !p.Replaces() {
		p.Model.Review(p)
	}
}

// adds reports whether the steps make a new device in slot.
func (p *Proposal) adds(slot string) bool {
	step, ok := p.Steps.Find(slot)
	return ok && step.To != "" && p.Observed[slot+"."+Detached] != step.To
}

// cannotShrink tells an edit that lowers a size from a size that has grown outside.
func (p *Proposal) cannotShrink(step Step, field *Field) {
	p.Drop(step.Address)
	subject := Key(step.Address)
	advice := fmt.Sprintf("%s asks for %s, and the server has %s, which it cannot reduce. Set it to %s or more.",
		step.Name(), field.Show(step.To), field.Show(step.From), field.Show(step.From))
	if earlier := p.Earlier[step.Address]; exceeds(earlier, step.To) && !exceeds(earlier, step.From) {
		p.Refuse(step.Path, "cannot shrink "+subject, advice)
	} else {
		p.Warn(step.Path, "has a larger "+subject+" than configured", advice)
	}
}
