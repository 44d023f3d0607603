package plantest

import (
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/diag"
	"fixpoint/internal/model"
)

// editedPaths returns the attributes and lists in which a configuration differs from the one that was last applied.
// Without an edit a refusal can be for anything that is stated.
func (h *history) editedPaths(config cty.Value) (paths []string) {
	before := h.config
	if before.RawEquals(config) {
		before = h.decode(h.t, "")
	}
	for _, difference := range differences(nil, before, config, false) {
		paths = append(paths, pathOf(difference))
	}
	return paths
}

func pathOf(change string) string {
	path, _, _ := strings.Cut(change, ":")
	return indexes.ReplaceAllString(path, "")
}

// related reports whether two paths are the same, or one is a block around the other.
func related(a, b string) bool {
	return strings.HasPrefix(a+".", b+".") || strings.HasPrefix(b+".", a+".")
}

func (h *history) touches(config cty.Value, path string) bool {
	return slices.ContainsFunc(h.editedPaths(config), func(edited string) bool { return related(path, edited) })
}

func (f feature) needsANewObject() bool {
	return f.field.Change == model.ForceNew || f.field.Role == model.CreateOnly
}

// needsANewObject reports whether a configuration edits something that the server cannot change.
func (h *history) needsANewObject(config cty.Value) bool {
	touches := func(path string) bool { return !config.RawEquals(h.config) && h.touches(config, path) }
	return slices.ContainsFunc(h.Intended["will be replaced"], touches) || slices.ContainsFunc(h.features, func(f feature) bool {
		return f.needsANewObject() && touches(f.String())
	})
}

// intends reports whether the generator has made a configuration that deserves an error of the plan.
func (h *history) intends(problem diag.Diagnostic, config cty.Value) bool {
	touches := func(path string) bool { return h.touches(config, path) }
	says := func(phrase string) bool { return Says(diag.List{problem}, phrase) }
	if says("The CLI stops") {
		return h.needsANewObject(config)
	}
	for phrase, paths := range h.Intended {
		// A successor is made from all of the configuration, whenever that was edited.
		if says(phrase) && (slices.ContainsFunc(paths, touches) || h.needsANewObject(config)) {
			return true
		}
	}
	return false
}

// lowersASize reports whether a configuration asks for less than the last one did, where the server can only grow.
func (h *history) lowersASize(config cty.Value) bool {
	observed := h.instance.Observed()
	state := h.dialect.DecodeState(h.instance.Value, observed).After(h.instance.memory().LastApplied)
	for address, size := range h.dialect.DecodeConfig(config, observed, state).Wants {
		if h.dialect.Model.Field(address).Shrinks(h.instance.memory().LastApplied.Get(address), size.Value) {
			return true
		}
	}
	return false
}
