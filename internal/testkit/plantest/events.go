package plantest

import (
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"pgregory.net/rapid"

	"fixpoint/internal/converge"
)

// Each event leaves the object as its configuration says, and reports whether the history can go on.

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func (h *history) edits() cty.Value {
	config := h.config
	for range rapid.IntRange(1, 3).Draw(h.t, "edits") {
		config = h.edited(config)
	}
	return config
}

func (h *history) edit() bool {
	config := h.edits()
	return h.apply(config, config)
}

// editLate plans while one value is unknown, whether or not that is one that changes.
func (h *history) editLate() bool {
	config := h.edits()
	stated := h.stated(config, func(feature) bool { return true })
	if len(stated) == 0 {
		return true
	}
	f := pick(h.t, "unknown", stated)
	h.t.Logf("%s is unknown at plan", f)
	return h.apply(edit(config, f.at.blocks, func(members map[string]cty.Value) { members[f.attr.Name] = cty.UnknownVal(f.attr.Type) }), config)
}

func (h *history) respell() bool {
	config := h.config
	for _, path := range h.Unordered {
		config = h.editList(config, path, func(elements []cty.Value) []cty.Value { slices.Reverse(elements); return elements })
	}
	h.quiet("reversing blocks", h.instance, config)

	// What state says of an omitted setting is what the server has.
	f := pick(h.t, "spelled out", h.features)
	inState, inConfig := valueAt(h.instance.Value, f.at.blocks, f.attr.Name), valueAt(h.config, f.at.blocks, f.attr.Name)
	inGroup := !slices.ContainsFunc(f.at.blocks, func(b *converge.Block) bool { return b.Slots != nil })
	hidden := f.attr.IsHiddenOnCopy && h.instance.memory().Inherits
	if inState != cty.NilVal && inGroup && !hidden && f.field.Role == converge.Setting && (inConfig == cty.NilVal || inConfig.IsNull()) {
		config = edit(h.config, f.at.blocks, func(members map[string]cty.Value) { members[f.attr.Name] = inState })
		if !h.resource.Validate(config).Failed() && !lacksRequired(h.dialect.Root, config) {
			h.quiet("spelling out "+f.String(), h.instance, config)
		}
	}

	if len(h.Spellings) == 0 {
		return true
	}
	path := pick(h.t, "respelled", sortedKeys(h.Spellings))
	f = h.features[slices.IndexFunc(h.features, func(f feature) bool { return f.String() == path })]
	spelled := func() cty.Value {
		return h.set(h.config, f, literal(h.t, pick(h.t, "spelling", h.Spellings[path]), f.attr.Type))
	}
	first, second := spelled(), spelled()
	if h.resource.Validate(first).Failed() || lacksRequired(h.dialect.Root, first) {
		return true
	}
	if !h.apply(first, first) {
		return false
	}
	if h.config.RawEquals(first) {
		h.quiet("respelling "+path, h.instance, second)
	}
	return true
}

// changeOutside has a second owner change something that the configuration states.
func (h *history) changeOutside() bool {
	stated := h.stated(h.config, func(f feature) bool { return f.field.Role == converge.Setting && f.field.Change != converge.Fixed })
	if len(stated) == 0 {
		return true
	}
	f := pick(h.t, "changed outside", stated)
	theirs := edit(h.config, f.at.blocks, func(members map[string]cty.Value) { members[f.attr.Name] = pick(h.t, "value", f.samples) })
	other := h.instance.Fork()
	if other.Fork().plan(theirs).Action != Update {
		return true
	}
	h.Writes()
	outcome := other.apply(theirs, theirs, nil)
	h.t.Logf("outside: %s", outcome)
	if outcome.Diagnostics.Failed() {
		return false
	}
	// An owner that has no record of a device or map entry leaves it alone, and adds another beside it.
	onlyAdded := slices.ContainsFunc(f.at.blocks, func(b *converge.Block) bool {
		return b.Class != "" && len(other.Observed().Devices(b.Class)) > len(h.instance.Observed().Devices(b.Class))
	})
	if key := converge.Key(f.at.address(f.attr)); f.attr.Entries != nil {
		onlyAdded = len(other.Observed().Options(key)) > len(h.instance.Observed().Options(key))
	}
	// A block that names another device may have claimed that one, and have changed it instead.
	reached := slices.ContainsFunc(outcome.Changes, func(change string) bool {
		path, _, _ := strings.Cut(change, ":")
		return strings.HasPrefix(f.String(), indexes.ReplaceAllString(path, ""))
	})
	return h.repair(f.String(), h.Writes() > 0 && reached && !onlyAdded && !h.hasSpare(f, other.Observed()))
}

// hasSpare reports whether a feature's device was exchanged while one that no block describes may take its place.
func (h *history) hasSpare(f feature, after converge.Settings) bool {
	before := h.instance.Observed()
	stated := h.dialect.DecodeConfig(h.config, before, h.dialect.DecodeState(h.instance.Value, before)).Settings()
	return slices.ContainsFunc(f.at.blocks, func(b *converge.Block) bool {
		devices := before.Devices(b.Class)
		return b.Class != "" && len(devices) > len(stated.Devices(b.Class)) && !slices.Equal(devices, after.Devices(b.Class))
	})
}

func (h *history) disturb() bool {
	if len(h.Disturbances) == 0 {
		return true
	}
	disturbance := pick(h.t, "disturbance", h.Disturbances)
	h.t.Logf("outside: %s", disturbance.Name)
	return h.repair(disturbance.Name, disturbance.Do(h.id()))
}

func (h *history) repair(what string, owned bool) bool {
	switch outcome := h.instance.Fork().plan(h.config); {
	case owned && outcome.Action == Nothing && len(outcome.Diagnostics) == 0:
		h.t.Fatalf("the plan misses an outside change: %s", what)
	case outcome.Action == Replace, outcome.Action == Create:
		h.t.Fatalf("after an outside change (%s) the plan is %s", what, outcome)
	}
	return h.apply(h.config, h.config)
}

// keepsADifference reports whether a stated value is one that only a replacement could bring about. Only private
// state tells that from an edit.
func (h *history) keepsADifference() bool {
	return h.instance.Fork().plan(h.config).Says("or use -replace")
}

func (h *history) reimport() bool {
	if h.keepsADifference() {
		return true
	}
	h.t.Logf("import")
	h.instance = h.importQuietly(h.t, h.instance, cty.NilVal)
	h.Writes()
	outcome := h.instance.Fork().plan(h.config)
	dated := outcome.Action == Update && !slices.ContainsFunc(outcome.Changes, func(change string) bool {
		return !slices.ContainsFunc(h.Dated, func(start string) bool { return strings.HasPrefix(change, start) })
	})
	if len(h.stated(h.config, func(f feature) bool { return f.field.Role == converge.Stored })) == 0 && outcome.Action != Nothing && !dated {
		h.t.Fatalf("after an import the plan is %s", outcome)
	}
	return h.apply(h.config, h.config)
}

// upgrade loads the state as an older release of the incumbent would have left it: no private state, and no outputs.
func (h *history) upgrade() bool {
	if h.showsUnstated() || h.keepsADifference() {
		return true
	}
	h.t.Logf("upgrade")
	observed, plan := h.instance.Observed(), h.instance.Fork().plan(h.config)
	h.instance.Private = nil
	h.instance.Value = edit(h.instance.Value, nil, func(members map[string]cty.Value) {
		for _, a := range h.dialect.Root.Attrs {
			if a.IsOutput && a.Name != "id" {
				members[a.Name] = cty.NullVal(a.Type)
			}
		}
	})
	if unrefreshed := h.instance.Fork(); h.showsAllStated(observed, plan) {
		unrefreshed.NoRefresh = true
		h.quiet("an upgrade without a refresh", unrefreshed, h.config)
	}
	h.quiet("an upgrade", h.instance, h.config)
	return h.apply(h.config, h.config)
}

// showsAllStated reports whether state has every stated value, as a quiet one of the incumbent's would. Ours
// lacks one that was chosen or inherited and then stated, since an empty plan stores nothing, and one that the
// server cannot take.
func (h *history) showsAllStated(observed converge.Settings, plan Outcome) bool {
	if plan.Says("keeps its") {
		return false
	}
	held := h.dialect.DecodeState(h.instance.Value, observed)
	for address, want := range h.dialect.DecodeConfig(h.config, observed, held).Settings() {
		have, _ := held.Stated(address)
		if observed[address] != "" && (have == "" || !h.dialect.Model.Same(address, want, have, observed)) {
			return false
		}
	}
	return true
}

// showsUnstated reports whether state has a device or value that the incumbent's would have only if it were stated.
func (h *history) showsUnstated() bool {
	if h.resource.Verbatim == nil {
		return false
	}
	if h.instance.Fork().plan(h.config).Says("does not describe") {
		return true
	}
	observed := h.instance.Observed()
	held := h.dialect.DecodeState(h.instance.Value, observed)
	desired := h.dialect.DecodeConfig(h.config, observed, held)
	for address, have := range held.Inputs() {
		if want, _ := desired.Stated(address); want != "" && have != "" && h.resource.Verbatim(address) && !h.dialect.Model.Same(address, want, have, observed) {
			return true
		}
		isOption := address != converge.Key(address) && h.dialect.Model.Field(converge.Key(address)).Role == converge.Device
		if !isOption && observed[address] != "" && h.resource.Verbatim(address) && !desired.Gives(address) {
			return true
		}
	}
	return false
}
