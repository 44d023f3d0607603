package converge

import (
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// HiddenOnCopy keeps what a copy inherited out of state, which then reads as if the attribute had its default.
// It is for a top-level attribute that the incumbent would reset once it saw another value there.
func (a *Attr) HiddenOnCopy() *Attr { a.IsHiddenOnCopy = true; return a }

func (a *Attr) defaultSettings() Settings {
	settings := Settings{}
	for i, address := range a.Addresses {
		settings.Set(address, a.DefaultAt(i))
	}
	return settings
}

// isDefault reports whether a value asks for no more than omitting the attribute does.
func (m *Model) isDefault(a *Attr, value cty.Value) bool {
	return value.IsNull() || m.means(a, value, "", a.defaultSettings())
}

// hides reports whether a copy's state may have the default in place of the attribute's true value.
func (m *Model) hides(a *Attr, prior cty.Value, earlier Settings) bool {
	return a.IsHiddenOnCopy && m.isDefault(a, prior) && !slices.ContainsFunc(a.Addresses, func(address string) bool {
		_, stated := earlier[address]
		return stated
	})
}

// inherited renders an attribute that hides its value. It reports false where the usual rules apply.
func (r *renderer) inherited(a *Attr, at sources, touched touch) (cty.Value, bool) {
	p := r.plan
	switch {
	case p == nil:
		if !r.inherits || r.fill || !r.model.hides(a, at.prior, r.earlier) {
			return cty.NilVal, false
		} else if at.prior.IsNull() || r.model.means(a, at.prior, "", r.settings) {
			return at.prior, true
		}
		return r.hiddenValue(a), true
	case !p.Inherits || !r.model.hides(a, at.prior, p.Earlier):
		return cty.NilVal, false
	case p.Creating:
		return r.hiddenValue(a), at.config.IsNull()
	case touched == surely && !at.prior.IsNull() && r.model.isDefault(a, at.config):
		// The configuration's value would look like no change, and the CLI would not apply it.
		address := a.Addresses[0]
		field := r.model.Field(address)
		p.Warn(cty.GetAttrPath(a.Name), "gives up its inherited "+a.Name, fmt.Sprintf("%s changes from %s, which state does not show, to %s.",
			a.Name, field.Show(p.Observed[address]), field.Show(p.After(address))))
		return undecided, true
	}
	return at.prior, touched == untouched && !r.states(a, "")
}

// hiddenValue is the attribute's default. An empty one is null, which differs from anything that can be stated.
func (r *renderer) hiddenValue(a *Attr) cty.Value {
	defaults := renderer{model: r.model, settings: a.defaultSettings()}
	if value := defaults.spell(a, sources{prior: missing}); a.Type == cty.Bool || !identical(value, Zero(a.Type)) {
		return value
	}
	return missing
}

// statedDefault is an attribute that the configuration of an object gives its default.
type statedDefault struct{ object, attr string }

func (d *Dialect) statedDefaults(config cty.Value, desired *Desired, visit func(*Attr, statedDefault)) {
	for _, a := range d.Root.Attrs {
		if value := member(config, a.Name); a.IsHiddenOnCopy && present(value) && d.Model.isDefault(a, value) {
			visit(a, statedDefault{d.Model.Describe(desired.Settings()), a.Name})
		}
	}
}

// noteStatedDefaults takes a configuration as it was written, which the CLI validates just before it plans.
func (d *Dialect) noteStatedDefaults(config cty.Value, desired *Desired) {
	d.statedDefaults(config, desired, func(_ *Attr, stated statedDefault) { d.written.Store(stated, true) })
}

// omitIgnored takes back each default that nobody wrote: ignore_changes has copied it from a state that hides a value.
func (d *Dialect) omitIgnored(prior, config cty.Value, desired *Desired, earlier Settings) {
	d.statedDefaults(config, desired, func(a *Attr, stated statedDefault) {
		held := member(prior, a.Name)
		if _, written := d.written.Load(stated); written || !member(config, a.Name).RawEquals(held) || !d.Model.hides(a, held, earlier) {
			return
		}
		for _, address := range a.Addresses {
			want := desired.Wants[address]
			want.Stated = false
			desired.Wants[address] = want
		}
	})
}
