package preflight

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// recent is the age up to which a listing counts as the present. It lets the resources that the CLI works on at once
// share one.
const recent = 2 * time.Second

// Checker answers the needs of one run.
type Checker struct {
	Ledger
	Ask Ask
}

// Needs returns those of a plan. Whatever it reads for that is no older than since.
type Needs func(since time.Time) []Need

// Verdict is what a plan learns of its needs.
type Verdict struct {
	Unmet []Finding
	// Needs have to be met before anything is destroyed for the plan. In place of one that the run has promised, they
	// have those of the promise.
	Needs []Need
}

// judgement is one look at a plan's needs.
type judgement struct {
	*Checker
	Verdict
	owner    Owner
	replaces bool
	// relies is set once a need is left to a promise.
	relies bool
	since  time.Time
	// others has what the other plans of the run use up.
	others map[supply]int64
}

// AtPlan takes what the run has promised as given. A listing that cannot be read proves nothing.
func (c *Checker) AtPlan(ctx context.Context, owner Owner, needs Needs, replaces bool) Verdict {
	j := judgement{Checker: c, owner: owner, replaces: replaces, since: c.lastChange()}
	all := needs(j.since)
	j.others = c.spend(owner, totalsOf(all))
	if j.judge(ctx, all); j.Unmet != nil {
		// The CLI plans again during an apply, where others may have made the thing since it was listed.
		j.since, j.Verdict = later(j.since, time.Now().Add(-recent)), Verdict{}
		j.judge(ctx, needs(j.since))
	}
	if j.replaces && j.relies {
		// The CLI makes what is promised only after the destructions that depend on it. Refusing this one in the apply
		// would leave the others without their successors.
		for i := range j.Unmet {
			j.Unmet[i].Timing = Final
		}
	}
	return j.Verdict
}

func (j *judgement) judge(ctx context.Context, needs []Need) {
	totals := totalsOf(needs)
	for _, need := range needs {
		key, noted := supply{need.Thing, need.Use}, j.lookUp(need.Thing)
		if noted.promise != nil && noted.promise.Owner != j.owner && need.Use != Free && need.Amount >= 0 {
			need.Amount = totals[key] + j.others[key]
			j.takeOver(ctx, need, noted.promise)
			continue
		}
		if need.Timing != Final && need.Amount >= 0 {
			j.Needs = merged(j.Needs, need) // The destruction finds its own again.
		}
		switch {
		case need.Timing == Late && !j.replaces, j.isMoot(j.Unmet, need):
		case need.Use == Free && noted.promise != nil && noted.promise.Owner != j.owner:
			j.find(need, fmt.Sprintf("Another resource of this apply, %s, takes %s %s too.", noted.promise.By, need.Kind, need.Name))
		case noted.remover != "" && !noted.kept && need.Use != ByName:
			j.find(need, fmt.Sprintf("It needs %s %s, which this apply takes away with %s.", need.Kind, need.Name, noted.remover))
		default:
			total := need
			total.Amount = totals[key] + j.others[key]
			problem, _ := j.ask(ctx, total, j.since)
			if j.find(need, problem); problem != "" && j.others[key] > 0 {
				// Each of several replacements may fit alone.
				total.Amount = j.others[key]
				j.Needs = append(j.Needs, total)
			}
		}
	}
}

// takeOver puts the needs of a promise in the place of the need that it meets.
func (j *judgement) takeOver(ctx context.Context, need Need, promise *Promise) {
	j.relies = true
	unmet := promise.Unmet
	for _, inherited := range promise.Needs {
		// Once the thing is made, which may be before the destruction, it has its name and its room.
		if inherited.Use != Free && inherited.Amount == 0 {
			j.Needs = merged(j.Needs, inherited)
		}
		if unmet == nil && inherited.Timing == Late && j.replaces && !j.isMoot(nil, inherited) {
			if problem, _ := j.ask(ctx, inherited, j.since); problem != "" {
				unmet = []Finding{{inherited, problem}}
			}
		}
	}
	if unmet == nil && promise.Lacks != nil {
		if problem := promise.Lacks(need); problem != "" {
			unmet = []Finding{{Impossible(nil, problem), problem}}
		}
	}
	if unmet == nil && need.Name == New && promise.Offers > 0 && need.Amount > promise.Offers {
		problem := fmt.Sprintf("There would be %d, and this apply needs %d.", promise.Offers, need.Amount)
		unmet = []Finding{{Impossible(nil, problem), problem}}
	}
	for _, finding := range unmet {
		j.Needs = merged(j.Needs, finding.Need)
	}
	if unmet != nil && (need.Timing != Late || j.replaces) && !j.isMoot(j.Unmet, need) {
		j.find(need, fmt.Sprintf("It needs %s %s, and %s cannot provide that. %s", need.Kind, need.Name, promise.By, unmet[0].Problem))
	}
}

func (j *judgement) find(need Need, problem string) {
	if problem != "" {
		j.Unmet = append(j.Unmet, Finding{need, problem})
	}
}

// AtApply checks the needs before the first write. If that stops or destroys something, the listings are fresh, and
// one that fails is an error.
func (c *Checker) AtApply(ctx context.Context, needs Needs, disrupts bool) ([]Finding, error) {
	began, since := time.Now(), c.lastChange()
	if disrupts {
		since = later(since, began.Add(-recent))
	}
	unmet, err := c.unmet(ctx, needs(since), since)
	if unmet != nil || err != nil && disrupts {
		unmet, err = c.unmet(ctx, needs(began), began)
	}
	if !disrupts {
		err = nil
	}
	return unmet, err
}

func (c *Checker) unmet(ctx context.Context, needs []Need, since time.Time) (unmet []Finding, failure error) {
	totals := totalsOf(needs)
	for _, need := range needs {
		if need.Timing == Advisory || need.Timing == Late || c.isMoot(unmet, need) {
			continue
		}
		need.Amount = totals[supply{need.Thing, need.Use}]
		switch problem, err := c.ask(ctx, need, since); {
		case problem != "":
			unmet = append(unmet, Finding{need, problem})
		case err != nil && failure == nil:
			failure = fmt.Errorf("checking %s %s: %w", need.Kind, need.Name, err)
		}
	}
	return unmet, failure
}

func (c *Checker) ask(ctx context.Context, need Need, since time.Time) (string, error) {
	switch {
	case need.IsImpossible():
		return need.Name, nil
	case need.Name == New:
		return "", nil
	}
	return c.Ask(ctx, need, since)
}

// isMoot holds for a need that only gives back, that the run meets by a destruction, or that a finding covers.
func (c *Checker) isMoot(unmet []Finding, need Need) bool {
	return need.Amount < 0 || need.Use == Free && c.MayGo(need.Thing) || slices.ContainsFunc(unmet, func(f Finding) bool {
		return f.Thing == need.Thing && (f.Use == "" && f.Value == "" || f.Use == Free || f.Use == need.Use && f.Value == need.Value)
	})
}

func merged(needs []Need, more ...Need) []Need {
	for _, need := range more {
		same := func(n Need) bool { return n.Thing == need.Thing && n.Use == need.Use && n.Value == need.Value }
		if need.Amount != 0 || !slices.ContainsFunc(needs, same) {
			needs = append(needs, need)
		}
	}
	return needs
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
