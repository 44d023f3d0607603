package plantest

import (
	"bytes"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/testkit/acceptance"
)

// apply applies under the laws, and reports whether the history can go on.
func (h *history) apply(atPlan, config cty.Value) bool {
	check, before := h.Watch(h.id()), h.lastStated()
	h.Writes()
	outcome := h.instance.apply(atPlan, config, nil)
	writes := h.Writes()
	h.t.Logf("apply: %s", outcome)
	if err := check(outcome); err != nil {
		h.t.Fatalf("%v", err)
	}
	switch failed := outcome.Diagnostics.Failed(); {
	case acceptance.Interrupted().Err() != nil:
		return false
	case writes > 0 && (outcome.Action == Nothing || outcome.Action == Refused):
		h.t.Fatalf("a plan that is %s wrote to the server", outcome.Action)
	case outcome.RefusedByPlan:
		for _, problem := range outcome.Diagnostics.Errors() {
			if !h.intends(problem, config) && !h.intends(problem, atPlan) {
				h.t.Fatalf("no edit was meant to earn the refusal %q: they were of %v", problem.Summary, h.editedPaths(atPlan))
			}
		}
		return !h.instance.Value.IsNull() && h.instance.Fork().plan(h.config).Action == Nothing
	case outcome.Foreseen:
		h.failsAsForeseen(outcome, writes, atPlan, config)
		return false
	case failed && outcome.Action == Update && slices.ContainsFunc(sortedKeys(h.Intended), func(phrase string) bool { return Says(outcome.Diagnostics.Errors(), phrase) }):
		h.t.Fatalf("the apply refused what the plan could have")
	case failed:
		h.t.Fatalf("the apply failed")
	case outcome.Action == Replace && h.dialect.Model.HoldsData && (!outcome.Says("will be replaced") || !h.needsANewObject(config) && !h.touches(atPlan, h.Trigger)):
		h.t.Fatalf("a replacement came without its reason, or without an edit that needs one")
	case outcome.Action == Nothing && h.hasSteps(outcome):
		h.t.Fatalf("an empty plan has steps, which the next update would take unseen")
	case outcome.Action == Update && writes == 0 && atPlan.IsWhollyKnown():
		for _, change := range outcome.Changes {
			// An import has the mask in place of a secret, until an update stores the configuration's.
			if path := pathOf(change); !h.livesInState(path) && !h.wasHidden(path) && !strings.Contains(change, `"`+model.Masked+`" -> `) {
				h.t.Fatalf("the plan changed %s, and the apply wrote nothing", path)
			}
		}
	}
	h.config = config
	h.keepsNoSecret(outcome)
	next := h.instance.Fork().plan(config)
	switch {
	case next.Action != Nothing && !outcome.Says("the next plan shows the replacement"):
		h.t.Fatalf("the plan after an apply is %s", next)
	case outcome.Action != Nothing && (writes > 0 || atPlan.IsWhollyKnown()) && next.Says("has a change to"):
		h.t.Fatalf("the plan after an apply warns of a change: %s", next)
	case before != nil && outcome.Action != Replace:
		h.hasReset(before, outcome)
	}
	if outcome.Applied {
		h.lastApplied = config
	}
	return next.Action == Nothing
}

func (h *history) hasSteps(outcome Outcome) bool {
	return bytes.Contains(outcome.Planned.Private, []byte(`"planned":`))
}

func (h *history) failsAsForeseen(outcome Outcome, writes int, atPlan, config cty.Value) {
	switch {
	case !outcome.Diagnostics.Failed():
		h.t.Fatalf("the apply has succeeded after an alarm")
	case writes > 0 && (outcome.Action != Replace || atPlan.IsWhollyKnown()):
		h.t.Fatalf("an apply that was warned of wrote to the server")
	case outcome.Action == Update && Says(outcome.Diagnostics, "cannot shrink") && !h.lowersASize(config):
		h.t.Fatalf("no edit was meant to lower a size")
	}
	checked := h.instance.workspace
	defer h.instance.In(checked)
	unchecked := h.instance.In(checked.Unchecked()).apply(config, config, nil)
	if h.t.Logf("apply without the checks: %s", unchecked); !unchecked.Diagnostics.Failed() {
		h.t.Fatalf("the alarm was false")
	}
}

func (h *history) decoded(config cty.Value) *dialect.Decoded {
	memory := h.instance.memory()
	return h.dialect.DecodeConfig(config, memory.Observed, h.dialect.DecodeState(h.instance.Value, memory.Observed).After(memory.LastApplied))
}

// lastStated returns the configuration of the last apply that stored anything, or nil.
func (h *history) lastStated() *dialect.Decoded {
	if h.lastApplied == cty.NilVal {
		return nil
	}
	stated := h.decoded(h.lastApplied)
	stored := h.dialect.DecodeState(h.instance.Value, h.instance.Observed()).After(h.instance.memory().LastApplied)
	for address := range stated.Wants {
		if shown, there := stored.Wants[address]; !there || shown.NoBlock { // A block that changed nothing was not stored.
			delete(stated.Wants, address)
		}
	}
	return stated
}

// hasReset checks that what the configuration has lost is back at its default, or that a warning names it.
func (h *history) hasReset(before *dialect.Decoded, outcome Outcome) {
	schema, observed, now := h.dialect.Model, h.instance.Observed(), h.decoded(h.config)
	for address, was := range before.Wants {
		field, want := schema.Field(address), now.Wants[address]
		slot, have := schema.SlotOf(address), observed.Get(address)
		if !was.Stated || want.Stated || have == "" || !field.OnServer() || slot != "" && !now.Devices[slot].Stated || h.isUnwatched(attributePath(was.Path)) {
			continue
		}
		resets := !was.Omission(field).Keeps() && field.IfOmitted != model.AlwaysTheDefault && (h.HasNoDefault == nil || !h.HasNoDefault(address, observed))
		said := slices.Concat(outcome.Diagnostics, outcome.Replanned)
		warned := Says(said, "keeps its") || Says(said, "is left out until")
		if resets && schema.Same(address, was.Value, have, observed) && !schema.Met(address, want.Value, have, observed) && !warned {
			h.t.Fatalf("%s has left the configuration, and is still %q", address, field.Show(have))
		}
	}
}

func (h *history) keepsNoSecret(outcome Outcome) {
	for address, want := range h.decoded(h.config).Wants {
		secret := []byte(`"` + string(address) + `":"` + want.Value + `"`)
		if h.dialect.Model.Field(address).Secret && want.Value != "" && (bytes.Contains(h.instance.Private, secret) || bytes.Contains(outcome.Planned.Private, secret)) {
			h.t.Fatalf("private state has the secret %s", address)
		}
	}
}

// livesInState reports whether a path is, or is a block around, a setting that only state holds.
func (h *history) livesInState(path string) bool {
	for other, stateOnly := range h.stateOnly {
		if stateOnly && related(other, path) {
			return true
		}
	}
	return false
}

// wasHidden reports whether a clone's state may have lacked the true value at a path.
func (h *history) wasHidden(path string) bool {
	return h.instance.memory().Cloned && slices.ContainsFunc(h.features, func(f feature) bool {
		return f.String() == path && f.attr.Setting() != nil && f.attr.Setting().IsHiddenOnClone
	})
}

func (h *history) isUnwatched(path string) bool {
	return slices.ContainsFunc(h.Unwatched, func(other string) bool { return related(path, other) })
}
