package plantest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"pgregory.net/rapid"

	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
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
	for _, f := range h.stated(h.config, feature.needsANewObject) {
		if outcome := h.instance.Fork().plan(withUnknown(h.config, f)); outcome.Action == Replace && h.dialect.Model.HoldsData {
			h.t.Fatalf("a value that is not known yet (%s) replaces what holds data", f)
		}
	}
	config := h.edits()
	stated := h.stated(config, func(feature) bool { return true })
	if len(stated) == 0 {
		return true
	}
	f := pick(h.t, "unknown", stated)
	h.t.Logf("%s is unknown at plan", f)
	return h.apply(withUnknown(config, f), config)
}

// mistype edits as usual, and names something that the server does not have as well.
func (h *history) mistype() bool {
	missing := func(f feature) string {
		address := f.at.address(f.attr)
		if f.attr.Setting() == nil || len(f.attr.Setting().Addresses) > 1 || f.attr.Codec().Encode == nil {
			return ""
		}
		return cmp.Or(h.Missing[string(address)], h.Missing["%."+address.Option()])
	}
	config := h.edits()
	names := h.stated(config, func(f feature) bool { return missing(f) != "" })
	if len(names) == 0 || rapid.IntRange(0, 3).Draw(h.t, "unstated") == 0 {
		names = slices.DeleteFunc(slices.Clone(h.features), func(f feature) bool { return missing(f) == "" })
	}
	if len(names) > 0 {
		f := pick(h.t, "mistyped", names)
		if next := h.set(config, f, f.attr.Codec().Spell([]string{missing(f)})); !h.resource.Validate(next).Failed() && !lacksRequired(h.dialect.Root, next) {
			h.t.Logf("mistype: %s", f)
			config = next
		}
	}
	return h.apply(config, config)
}

func withUnknown(config cty.Value, f feature) cty.Value {
	return edit(config, f.at.blocks, func(members map[string]cty.Value) { members[f.attr.Name] = cty.UnknownVal(f.attr.Type) })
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
	inGroup := !slices.ContainsFunc(f.at.blocks, func(b *dialect.Block) bool { return b.Slots != nil })
	hidden := f.attr.Setting() != nil && f.attr.Setting().IsHiddenOnClone && h.instance.memory().Cloned
	if inState != cty.NilVal && inGroup && !hidden && f.field.Role == model.Setting && (inConfig == cty.NilVal || inConfig.IsNull()) {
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
	h.lastApplied = cty.NilVal
	h.instance = h.importQuietly(h.t, h.instance, cty.NilVal)
	h.Writes()
	outcome := h.instance.Fork().plan(h.config)
	dated := outcome.Action == Update && !slices.ContainsFunc(outcome.Changes, func(change string) bool {
		return !slices.ContainsFunc(h.Dated, func(start string) bool { return strings.HasPrefix(change, start) })
	})
	if len(h.stated(h.config, func(f feature) bool { return f.field.Role == model.StateOnly })) == 0 && outcome.Action != Nothing && !dated {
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
	h.instance.Private, h.lastApplied = nil, cty.NilVal
	h.instance.Value = edit(h.instance.Value, nil, func(members map[string]cty.Value) {
		for _, a := range h.dialect.Root.Attrs {
			if a.IsOutput() && a.Name != "id" {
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
// server cannot take. And it shows the server's default for an absent value, where the incumbent would write its own.
func (h *history) showsAllStated(observed model.Object, plan Outcome) bool {
	if plan.Says("keeps its") {
		return false
	}
	held := h.dialect.DecodeState(h.instance.Value, observed)
	desired := h.dialect.DecodeConfig(h.config, observed, held)
	for address, want := range desired.Wants {
		if have := held.Get(address); observed.Get(address) == "" && !want.Stated && want.Value != "" && have != "" && !h.dialect.Model.Same(address, want.Value, have, observed) {
			return false
		}
	}
	wanted := desired.Object()
	for slot, class := range wanted.Devices {
		if observed.Devices[slot] != "" && held.Devices[slot].Class != class {
			return false
		}
	}
	for address, want := range wanted.Settings {
		have, _ := held.Stated(address)
		if observed.Get(address) != "" && (have == "" || !h.dialect.Model.Same(address, want, have, observed)) {
			return false
		}
	}
	return true
}

// showsUnstated reports whether state has a device or value that the incumbent's would have only if it were stated.
func (h *history) showsUnstated() bool {
	if h.resource.StatedInState == nil {
		return false
	}
	if h.instance.Fork().plan(h.config).Says("does not describe") {
		return true
	}
	observed := h.instance.Observed()
	held := h.dialect.DecodeState(h.instance.Value, observed)
	desired := h.dialect.DecodeConfig(h.config, observed, held)
	inputs := held.Inputs()
	for slot := range inputs.Devices {
		if observed.Devices[slot] != "" && h.resource.StatedInState(slot, "") && desired.Devices[slot].Class == "" {
			return true
		}
	}
	for address, have := range inputs.Settings {
		if want, _ := desired.Stated(address); want != "" && have != "" && h.resource.StatedInState(address.Split()) && !h.dialect.Model.Same(address, want, have, observed) {
			return true
		}
		if h.dialect.Model.SlotOf(address) == "" && observed.Get(address) != "" && h.resource.StatedInState(address.Split()) && !desired.Gives(address) {
			return true
		}
	}
	return false
}
