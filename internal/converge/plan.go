package converge

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/diag"
	"fixpoint/internal/model"
)

// Plan is the outcome of a comparison, which a model's Review may amend.
type Plan struct {
	Model    *Model
	Steps    Steps
	Observed model.Object
	// Intent has every known, stated value, also the empty ones. LastApplied is the intent of our last apply.
	Intent, LastApplied model.Object
	// Creating is set while the object does not exist. Cloned is set if it is, or will be, a copy of another.
	Creating, Cloned bool
	// JustCreated is set for what is left to do right after creation.
	JustCreated bool
	// Applying is set when the steps are about to be taken.
	Applying bool
	// Partial is set while unknown values hide some of the steps. Undecided has the classes of device concerned.
	Partial   bool
	Undecided []model.Class

	// Drift leads from the baseline to what the server has, for what is watched. Nobody takes these steps.
	Drift Steps
	// Undescribed would reset what is watched, that state shows, and that the configuration omits. Nor are these taken.
	Undescribed Steps

	// Effects are the consequences that the plan announces. Apply causes no others.
	Effects     []Effect
	Diagnostics diag.List
	ReplacedBy  []Reason
	// Known has the values that follow from the steps, where only the server would know otherwise.
	Known model.Object

	unknown      []model.Address
	unknownFacts []model.Fact
	// unknownOptions has the apply options whose value is not known yet.
	unknownOptions []model.Address
}

// Reason is an attribute that forces a replacement.
type Reason struct {
	Path   cty.Path
	Detail string
}

// Name describes the object for a message.
func (p *Plan) Name() string {
	if p.Creating {
		return p.Model.Describe(p.Intent)
	}
	return p.Model.Describe(p.Observed)
}

// After returns the effective value of a setting once the steps are taken.
func (p *Plan) After(address model.Address) string {
	value := p.Observed.Get(address)
	if step, ok := p.Steps.Find(address); ok {
		value = step.To
	}
	return p.Model.Field(address).Kind.Canonical(p.Model.Effective(address, value, p.Observed))
}

// ClassAfter returns the class of the device in a slot once the steps are taken.
func (p *Plan) ClassAfter(slot model.Key) model.Class {
	if step, ok := p.Steps.Device(slot); ok {
		return step.To
	}
	return p.Observed.Devices[slot]
}

// Adds reports whether the steps make a new device in a slot. Attaching a detached one again does not.
func (p *Plan) Adds(slot model.Key) bool {
	step, ok := p.Steps.Device(slot)
	return ok && step.To != "" && p.Observed.Detached[slot] != step.To
}

// Predicted returns the object as it will be once the steps are taken.
func (p *Plan) Predicted() model.Object {
	emptied := map[model.Key]bool{}
	for _, step := range p.Steps.Devices {
		emptied[step.Slot] = step.From != "" || p.Observed.Detached[step.Slot] != step.To
	}
	kept := p.Observed
	if len(emptied) > 0 {
		kept = kept.Clone()
		maps.DeleteFunc(kept.Settings, func(address model.Address, _ string) bool { return emptied[address.Key()] })
		maps.DeleteFunc(kept.Detached, func(slot model.Key, _ model.Class) bool { return emptied[slot] })
	}
	predicted := p.Steps.Over(kept)
	predicted.Merge(p.Known)
	return predicted
}

// MayHave reports whether an apply option has a value, or may turn out to.
func (p *Plan) MayHave(option model.Address, value string) bool {
	return p.Intent.Get(option) == value || slices.Contains(p.unknownOptions, option)
}

// Unknown says that the steps may change these settings in a way that only the server knows.
func (p *Plan) Unknown(addresses ...model.Address) { p.unknown = append(p.unknown, addresses...) }

// UnknownFact is Unknown for facts.
func (p *Plan) UnknownFact(facts ...model.Fact) { p.unknownFacts = append(p.unknownFacts, facts...) }

// Unknowns returns what only the server will know, the steps with unknown values included.
func (p *Plan) Unknowns() (settings map[model.Address]bool, facts []model.Fact) {
	settings = make(map[model.Address]bool, len(p.unknown))
	for _, address := range p.unknown {
		settings[address] = true
	}
	for _, step := range p.Steps.Settings {
		settings[step.Address] = settings[step.Address] || step.Unknown
	}
	return settings, p.unknownFacts
}

// Know is the opposite of Unknown: the plan shows this value, even for an object that does not exist yet.
func (p *Plan) Know(address model.Address, value string) {
	p.unknown = without(p.unknown, func(other model.Address) bool { return other == address })
	p.Known = p.Known.Clone()
	p.Known.Settings[address] = value
}

// KnowFact is Know for a fact.
func (p *Plan) KnowFact(fact model.Fact, value string) {
	p.Known = p.Known.Clone()
	p.Known.Facts[fact] = value
}

// ForceUpdate makes sure that the apply reaches the driver, for a type without an output to make unknown. The plan
// has the setting, which keeps its value, as unknown.
func (p *Plan) ForceUpdate(address model.Address) {
	if have := p.Observed.Get(address); !p.Steps.Has(address) {
		p.Steps.Add(Step{Address: address, From: have, To: have, Unknown: true})
	}
}

// Uncertain reports whether a second plan, with fewer unknown values, may have other steps.
func (p *Plan) Uncertain() bool { return p.Partial || p.Steps.HasUnknown() }

// Warn adds a warning whose summary is the object's name followed by predicate.
func (p *Plan) Warn(path cty.Path, predicate, detail string) {
	p.Diagnostics.Warn(path, p.Name()+" "+predicate, detail)
}

// Refuse fails the plan, with a summary that is the object's name followed by predicate.
func (p *Plan) Refuse(path cty.Path, predicate, detail string) {
	p.Diagnostics.Fail(path, p.Name()+" "+predicate, detail)
}
