package preflight

import (
	"slices"
	"sync"
	"time"
)

// Ledger has what the plans of one run will make, use up and take away. The CLI plans a resource after those that it
// depends on. The zero value is ready for use.
type Ledger struct {
	mu      sync.Mutex
	entries map[Thing]*entry
	// spent has the amounts of each plan, and total their sum.
	spent map[Owner]map[supply]int64
	total map[supply]int64
	// changed is when an apply last altered something that others may need.
	changed  time.Time
	applying bool
}

// Owner tells the resources of a run apart. The CLI plans a replacement twice.
type Owner string

type supply struct {
	Thing
	Use
}

type entry struct {
	promise *Promise
	// remover names the resource whose destruction takes the thing away.
	remover string
	// kept is set if a plan leaves the thing where it is.
	kept bool
	// toReplace has the needs of the thing's replacement.
	toReplace []Need
}

// Promise is a plan that will make a thing, or alter it so that today's listings say nothing about it.
type Promise struct {
	Owner Owner
	// By names the resource.
	By string
	// Needs are what that depends on in turn. Unmet are those that its plan has found wanting.
	Needs []Need
	Unmet []Finding
	// Lacks, if not nil, says why the thing as it is planned would not meet a need, or else nothing.
	Lacks func(Need) string
	// Offers, if not zero, is the most that can be used up of a new thing.
	Offers int64
}

func (l *Ledger) edit(things []Thing, change func(*entry)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.entries == nil {
		l.entries = map[Thing]*entry{}
	}
	for _, thing := range things {
		if l.entries[thing] == nil {
			l.entries[thing] = &entry{}
		}
		change(l.entries[thing])
	}
}

// Promise notes what a plan provides. A thing without a place stands for every place, and one without a name for its kind.
func (l *Ledger) Promise(promise Promise, things ...Thing) {
	for _, thing := range things {
		l.edit([]Thing{thing}, func(e *entry) {
			switch next := promise; {
			case e.promise != nil && thing.Name == New:
				// Nobody can tell which of them is needed.
				next.Offers += e.promise.Offers
				if next.Needs = merged(slices.Clone(e.promise.Needs), next.Needs...); e.promise.Unmet != nil {
					next.By, next.Unmet = e.promise.By, e.promise.Unmet
				}
				e.promise = &next
			case e.promise == nil || e.promise.Unmet != nil || e.promise.Owner == next.Owner:
				e.promise = &next
			}
		})
	}
}

// Remove notes what a destruction takes away.
func (l *Ledger) Remove(by string, things ...Thing) {
	l.edit(things, func(e *entry) { e.remover, e.kept = by, false })
}

// Replace notes the needs of a replacement that can be judged before anything is destroyed for it.
func (l *Ledger) Replace(needs []Need, things ...Thing) {
	needs = slices.DeleteFunc(slices.Clone(needs), func(need Need) bool { return need.Use == Free || need.Amount != 0 })
	l.edit(things, func(e *entry) { e.toReplace = needs })
}

// NeedsToReplace returns what Replace has noted.
func (l *Ledger) NeedsToReplace(thing Thing) (needs []Need) {
	l.edit([]Thing{thing}, func(e *entry) { needs = e.toReplace })
	return needs
}

// Keep notes what a plan leaves in place.
func (l *Ledger) Keep(things ...Thing) { l.edit(things, func(e *entry) { e.kept = true }) }

// lookUp returns all that is noted of a thing. Only the thing itself can be taken away.
func (l *Ledger) lookUp(thing Thing) (found entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, key := range []Thing{thing, {Kind: thing.Kind, Name: thing.Name}, {Kind: thing.Kind}} {
		e := l.entries[key]
		if e == nil {
			continue
		}
		if found.promise == nil {
			found.promise = e.promise
		}
		if key.Name != "" {
			found.kept = found.kept || e.kept
			if found.remover == "" {
				found.remover = e.remover
			}
		}
	}
	return found
}

// Promised reports whether this run will make or alter a thing.
func (l *Ledger) Promised(thing Thing) bool { return l.lookUp(thing).promise != nil }

// MayGo reports whether this run takes a thing away.
func (l *Ledger) MayGo(thing Thing) bool {
	e := l.lookUp(thing)
	return e.remover != "" && !e.kept
}

// spend notes the amounts of a plan in place of its owner's earlier ones, and returns those of the others. In an apply
// the listings have a part of those already.
func (l *Ledger) spend(owner Owner, amounts map[supply]int64) (others map[supply]int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.applying || len(amounts)+len(l.spent[owner]) == 0 {
		return nil
	} else if l.spent == nil {
		l.spent, l.total = map[Owner]map[supply]int64{}, map[supply]int64{}
	}
	for key, amount := range l.spent[owner] {
		l.total[key] -= amount
	}
	l.spent[owner], others = amounts, map[supply]int64{}
	for key, amount := range amounts {
		others[key] = l.total[key]
		l.total[key] += amount
	}
	return others
}

func totalsOf(needs []Need) map[supply]int64 {
	totals := map[supply]int64{}
	for _, need := range needs {
		if need.Amount != 0 {
			totals[supply{need.Thing, need.Use}] += need.Amount
		}
	}
	return totals
}

// Applied notes that an apply has ended. If it has altered what others may need, the listings are out of date.
func (l *Ledger) Applied(altersListings bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.applying = true; altersListings {
		l.changed = time.Now()
	}
}

func (l *Ledger) lastChange() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.changed
}
