package firewall

import (
	"fmt"
	"slices"

	c "fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/cluster"
)

// A firewall has one rule list and one set of options. Two resources for either would undo each other in every apply,
// so each plan is noted for the run, under the part of the firewall that it is about.
type (
	part  struct{ name, owner string }
	claim struct {
		creates bool
		// outcome describes the part after the apply. It is empty while a value is not known.
		outcome string
	}
)

const keepOne = "take the other out of state with a removed block or state rm"

// rival notes a plan, and returns the one that another resource has made for the same part.
func rival(session *cluster.Session, p *c.Proposal, name, outcome string) (ours, theirs claim, found bool) {
	owner := p.Observed
	if ours = (claim{p.Creating, outcome}); p.Creating {
		owner = p.Predicted()
	}
	if p.Partial {
		ours.outcome = ""
	}
	for _, step := range p.Steps {
		switch {
		case !step.Unknown:
		case step.Address == keyVM, step.Address == keyContainer, step.Address == keyNode && !hasGuest(owner):
			return ours, theirs, false
		case step.Address != keyNode:
			ours.outcome = ""
		}
	}
	noted, found := session.Notes.LoadOrStore(part{name, describeOwner(owner)}, ours)
	return ours, noted.(claim), found
}

func (a claim) contradicts(b claim) bool {
	return a.outcome != "" && b.outcome != "" && a.outcome != b.outcome
}

func claimRules(session *cluster.Session) func(*c.Proposal) {
	return func(p *c.Proposal) {
		const twice, merge = "has two resources", "Each owns the whole list. Put all the rules into one, and " + keepOne
		switch ours, theirs, found := rival(session, p, "rules", fmt.Sprintf("%q", gists(rulesIn(p.Predicted())))); {
		case !found:
		case ours.creates || theirs.creates || ours.contradicts(theirs):
			p.Refuse(nil, twice, merge+" if it is there.")
		default:
			p.Warn(nil, twice, merge+". Destroying either removes the rules of both.")
		}
	}
}

// claimOptions lets resources that agree be, as those of a module that is used twice do.
func claimOptions(session *cluster.Session, resource *lifecycle.Resource) *lifecycle.Resource {
	resource.Claim = func(p *c.Proposal) {
		outcome := c.Settings{}
		for address := range p.Model.Fields {
			if !slices.Contains([]string{keyNode, keyVM, keyContainer}, address) {
				outcome[address] = p.After(address)
			}
		}
		if ours, theirs, found := rival(session, p, "options", fmt.Sprintf("%q", outcome)); found && ours.contradicts(theirs) {
			p.Refuse(nil, "has two resources that disagree", "Each sets all the options. Keep one, and "+keepOne+" if it is there.")
		}
	}
	return resource
}

// optionsAreClaimed reports whether a resource of this run has planned an owner's options.
func optionsAreClaimed(session *cluster.Session, owner c.Settings) bool {
	_, found := session.Notes.Load(part{"options", describeOwner(owner)})
	return found
}
