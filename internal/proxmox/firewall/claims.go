package firewall

import (
	"fmt"
	"strconv"

	c "fixpoint/internal/converge"
	"fixpoint/internal/proxmox/cluster"
)

// A firewall has one rule list. Two resources for it would undo each other in every apply, so each plan is noted for
// the run, under the list's owner.
type (
	rulesOf string
	// bequest notes that a destroyed resource has left the list to its successor.
	bequest string
	claim   struct {
		creates bool
		// outcome describes the list after the apply. It is empty while a value is not known.
		outcome string
	}
)

// rival notes a plan, and returns the one that another resource has made for the same list.
func rival(session *cluster.Session, p *c.Proposal) (ours, theirs claim, found bool) {
	owner := p.Observed
	if ours = (claim{p.Creating, fmt.Sprintf("%q", gists(rulesIn(p.Predicted())))}); p.Creating {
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
	noted, found := session.Notes.LoadOrStore(rulesOf(describeOwner(owner)), ours)
	return ours, noted.(claim), found
}

func (a claim) contradicts(b claim) bool {
	return a.outcome != "" && b.outcome != "" && a.outcome != b.outcome
}

func claimRules(session *cluster.Session) func(*c.Proposal) {
	return func(p *c.Proposal) {
		const twice = "has two resources"
		const merge = "Each owns the whole list. Put all the rules into one, and take the other out of state with a removed block or state rm"
		switch ours, theirs, found := rival(session, p); {
		case !found:
		case ours.creates || theirs.creates || ours.contradicts(theirs):
			p.Refuse(nil, twice, merge+" if it is there.")
		default:
			p.Warn(nil, twice, merge+". Destroying either removes the rules of both.")
		}
	}
}

// isNewGuest reports whether this run makes the owner, so that what its firewall has is from a clone's source.
func isNewGuest(session *cluster.Session, owner c.Settings) bool {
	_, guest := guestOf(owner)
	id, _ := strconv.Atoi(guest)
	return session.Claimed(id)
}
