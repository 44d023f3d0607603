package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"
)

// shelf is a server with an amount of each thing that it has.
type shelf map[string]int64

func (s shelf) ask(_ context.Context, need Need, _ time.Time) (string, error) {
	switch left, there := s[need.Name]; {
	case need.Name == "unlisted":
		return "", errors.New("no answer")
	case need.Use == Free && there:
		return need.Name + " is taken.", nil
	case need.Use != Free && !there:
		return "No " + need.Name + ".", nil
	case need.Amount > left:
		return fmt.Sprintf("%s lacks %d.", need.Name, need.Amount-left), nil
	}
	return "", nil
}

func thing(name string) Thing { return Thing{Kind: "thing", Name: name} }
func some(name string) Need   { return Need{Thing: thing(name)} }
func free(name string) Need   { return Need{Thing: thing(name), Use: Free} }
func amount(name string, count int64) Need {
	return Need{Thing: thing(name), Use: "room", Amount: count}
}
func these(needs ...Need) Needs { return func(time.Time) []Need { return needs } }

func problems(unmet []Finding) (all []string) {
	for _, finding := range unmet {
		all = append(all, finding.Problem)
	}
	return all
}

func TestAPlanIsJudgedWithWhatTheRunDoes(t *testing.T) {
	promise := func(p Promise, name string) func(*Checker) { return func(c *Checker) { c.Promise(p, thing(name)) } }
	remove := func(c *Checker) { c.Remove("old", thing("a")) }
	spend := func(owner Owner, count int64) func(*Checker) {
		return func(c *Checker) { c.AtPlan(t.Context(), owner, these(amount("a", count)), false) }
	}
	download := Promise{By: "file", Needs: []Need{some("url").When(Late)}}
	for name, c := range map[string]struct {
		before   []func(*Checker)
		needs    []Need
		replaces bool
		want     []string
	}{
		"there":                       {needs: []Need{some("a")}},
		"missing, said once":          {needs: []Need{some("b"), amount("b", 1), some("b")}, want: []string{"No b."}},
		"not readable":                {needs: []Need{some("unlisted")}},
		"promised":                    {before: []func(*Checker){promise(Promise{}, "b")}, needs: []Need{some("b")}},
		"its whole kind promised":     {before: []func(*Checker){promise(Promise{}, "")}, needs: []Need{some("b")}},
		"promised in vain":            {before: []func(*Checker){promise(Promise{By: "x", Unmet: []Finding{{some("c"), "No c."}}}, "b")}, needs: []Need{some("b")}, want: []string{"It needs thing b, and x cannot provide that. No c."}},
		"late, in a creation":         {before: []func(*Checker){promise(download, "b")}, needs: []Need{some("b")}},
		"late, in a replacement":      {before: []func(*Checker){promise(download, "b")}, needs: []Need{some("b")}, replaces: true, want: []string{"It needs thing b, and file cannot provide that. No url."}},
		"promised under a taken name": {before: []func(*Checker){promise(Promise{By: "x", Needs: []Need{Vacant(thing("a"))}}, "a")}, needs: []Need{some("a")}, replaces: true, want: []string{"It needs thing a, and x cannot provide that. a is taken."}},
		"promised unfit":              {before: []func(*Checker){promise(Promise{By: "x", Lacks: func(Need) string { return "Too small." }}, "b")}, needs: []Need{some("b")}, want: []string{"It needs thing b, and x cannot provide that. Too small."}},
		"promised too few":            {before: []func(*Checker){promise(Promise{Offers: 1}, New), promise(Promise{By: "x", Offers: 2}, New)}, needs: []Need{amount(New, 4)}, want: []string{"It needs thing (new), and x cannot provide that. There would be 3, and this apply needs 4."}},
		"taken away":                  {before: []func(*Checker){remove}, needs: []Need{some("a")}, want: []string{"It needs thing a, which this apply takes away with old."}},
		"taken away, kept by other":   {before: []func(*Checker){remove, func(c *Checker) { c.Keep(thing("a")) }}, needs: []Need{some("a")}},
		"a namesake taken away":       {before: []func(*Checker){remove}, needs: []Need{{Thing: thing("a"), Use: ByName}}},
		"promised by itself":          {before: []func(*Checker){promise(Promise{Owner: "own"}, "b")}, needs: []Need{some("b")}, want: []string{"No b."}},
		"taken":                       {needs: []Need{free("a")}, want: []string{"a is taken."}},
		"freed":                       {before: []func(*Checker){remove}, needs: []Need{free("a")}},
		"taken by another plan":       {before: []func(*Checker){promise(Promise{Owner: "other", By: "x"}, "b")}, needs: []Need{free("b")}, want: []string{"Another resource of this apply, x, takes thing b too."}},
		"taken by its first plan":     {before: []func(*Checker){promise(Promise{Owner: "own"}, "b")}, needs: []Need{free("b")}},
		"amounts add up":              {before: []func(*Checker){spend("other", 6)}, needs: []Need{amount("a", 3), amount("a", 3)}, want: []string{"a lacks 2."}},
		"amounts are given back":      {before: []func(*Checker){spend("other", -5)}, needs: []Need{amount("a", 15)}},
		"a second plan counts once":   {before: []func(*Checker){spend("own", 6)}, needs: []Need{amount("a", 6)}},
		"the apply has the listing":   {before: []func(*Checker){spend("other", 6), func(c *Checker) { c.Applied(false) }}, needs: []Need{amount("a", 6)}},
	} {
		t.Run(name, func(t *testing.T) {
			checker := &Checker{Ask: shelf{"a": 10}.ask}
			for _, step := range c.before {
				step(checker)
			}
			if got := problems(checker.AtPlan(t.Context(), "own", these(c.needs...), c.replaces).Unmet); !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestADestructionGetsTheNeedsOfWhatIsPromisedToItsSuccessor(t *testing.T) {
	checker := &Checker{Ask: shelf{"a": 0, "store": 0}.ask}
	checker.Promise(Promise{Needs: []Need{some("store"), free("b"), amount("store", 1)}}, thing("b"))
	var got []string
	for _, need := range checker.AtPlan(t.Context(), "own", these(some("a"), some("b")), true).Needs {
		got = append(got, need.Name)
	}
	if want := []string{"a", "store"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestADoomedReplacementFailsThePlanIfItWouldHoldUpAPromise(t *testing.T) {
	for _, promised := range []bool{false, true} {
		checker := &Checker{Ask: shelf{"a": 0}.ask}
		if promised {
			checker.Promise(Promise{}, thing("a"))
		}
		if unmet := checker.AtPlan(t.Context(), "own", these(some("typo"), some("a")), true).Unmet; (unmet[0].Timing == Final) != promised {
			t.Errorf("promised %t: %v", promised, unmet)
		}
	}
}

func TestAnApplyTrustsNoPromise(t *testing.T) {
	checker := &Checker{Ask: shelf{}.ask}
	checker.Promise(Promise{}, thing("b"))
	unmet, err := checker.AtApply(t.Context(), these(some("b"), some("c").When(Advisory)), false)
	if got := problems(unmet); err != nil || !slices.Equal(got, []string{"No b."}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAListingThatFailsStopsOnlyWhatDisrupts(t *testing.T) {
	for _, disrupts := range []bool{false, true} {
		checker := &Checker{Ask: shelf{}.ask}
		if _, err := checker.AtApply(t.Context(), these(some("unlisted")), disrupts); (err != nil) != disrupts {
			t.Errorf("disrupts %t: %v", disrupts, err)
		}
	}
}

func TestAnOldListingRaisesNoAlarm(t *testing.T) {
	listed := time.Now().Add(-time.Minute)
	checker := &Checker{Ask: func(_ context.Context, _ Need, since time.Time) (string, error) {
		if since.Before(listed) {
			return "Not made yet.", nil
		}
		return "", nil
	}}
	atApply, _ := checker.AtApply(t.Context(), these(some("a")), false)
	if got := problems(append(checker.AtPlan(t.Context(), "own", these(some("a")), false).Unmet, atApply...)); got != nil {
		t.Errorf("got %q", got)
	}
}
