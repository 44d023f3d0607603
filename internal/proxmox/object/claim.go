package object

import (
	"fixpoint/internal/converge"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/cluster"
)

// Some objects exist before any resource for them does, so the server cannot object to a second resource. Two that
// disagree would undo each other in every apply. Each plan therefore claims, for the run, the parts that it decides.

// KeepOne ends the advice for two resources of one object.
const KeepOne = "take the other out of state with a removed block or state rm"

// Claim is what a plan makes of a part of its object.
type Claim struct {
	// Part is a setting, or empty for the whole object.
	Part    model.Address
	Outcome string
	// Unknown is set while the outcome depends on a value that is not known yet.
	Unknown bool
	// Creates is set if the resource is new.
	Creates bool
}

type claimKey struct {
	object string
	part   model.Address
}

// Register notes the claim, unless another resource has made one to the same part. It then returns that.
func (c Claim) Register(session *cluster.Session, p *converge.Plan) (other Claim, found bool) {
	if !nameIsKnown(p) {
		return other, false
	}
	c.Creates = p.Creating
	noted, found := session.Notes.LoadOrStore(claimKey{p.Name(), c.Part}, c)
	return noted.(Claim), found
}

// Contradicts reports whether two claims to a part of a plan's object are known to differ.
func (c Claim) Contradicts(other Claim, p *converge.Plan) bool {
	return !c.Unknown && !other.Unknown && !p.Model.Same(c.Part, c.Outcome, other.Outcome, p.Observed)
}

// ClaimTo returns this run's claim to a part of a plan's object. A destruction spares what a successor has claimed,
// which may have been applied first, as when a resource is renamed.
func ClaimTo(session *cluster.Session, p *converge.Plan, part model.Address) (Claim, bool) {
	noted, _ := session.Notes.Load(claimKey{p.Name(), part})
	claim, found := noted.(Claim)
	return claim, found
}

// nameIsKnown reports whether a plan is about the same object whatever its unknown values turn out to be.
func nameIsKnown(p *converge.Plan) bool {
	other := p.Predicted()
	for _, step := range p.Steps.Settings {
		if step.Unknown {
			other.Set(step.Address, "?")
		}
	}
	return p.Model.Describe(other) == p.Model.Describe(p.Predicted())
}

// claimSettings lets resources that agree be, as those of a module that is used twice do.
func (r resourceDriver) claimSettings(p *converge.Plan) {
	for _, a := range r.t.fields {
		address, history := a.Address(), model.NeverStated
		step, _ := p.Steps.Find(address)
		if p.Partial || step.Unknown || a.IsOutput() || !a.Field.OnServer() || a.Field.Change == model.ForceNew || address == "node" {
			continue
		}
		if _, stated := p.Intent.Settings[address]; stated {
			history = model.StatedNow
		}
		// The resource may be an adopted one, which decides the least.
		if owns := model.Own(a.Setting().Omission(a.Field), model.Adopted, history); owns != model.Enforce && owns != model.Reset {
			continue
		}
		claim := Claim{Part: address, Outcome: p.After(address)}
		if other, found := claim.Register(r.session, p); found && claim.Contradicts(other, p) {
			p.Refuse(nil, "has two resources that disagree", "They would overwrite each other's "+a.Name+". Keep one, and "+KeepOne+" if it is there.")
			return
		}
	}
}
