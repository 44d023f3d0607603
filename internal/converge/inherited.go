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

// reveals reports whether a configuration states a value that is on the server already, and that state hides.
func (d *Dialect) reveals(prior, config cty.Value, memory Memory) bool {
	return memory.Inherits && slices.ContainsFunc(d.Root.Attrs, func(a *Attr) bool {
		stated := member(config, a.Name)
		return d.Model.hides(a, member(prior, a.Name), memory.Intent) && stated.IsWhollyKnown() && !d.Model.isDefault(a, stated) &&
			d.Model.means(a, stated, "", memory.Observed)
	})
}

// exposed makes a hidden value unknown if it is the reason for a replacement, in which the CLI would see no change.
func (d *Dialect) exposed(path cty.Path, prior, planned cty.Value) cty.Value {
	members := planned.AsValueMap()
	for _, a := range d.Root.Attrs {
		if a.IsHiddenOnCopy && path.Equals(cty.GetAttrPath(a.Name)) && members[a.Name].RawEquals(member(prior, a.Name)) {
			members[a.Name] = cty.UnknownVal(a.Type)
		}
	}
	return cty.ObjectVal(members)
}

// sighting is a configuration as it was written, which gives an attribute its default or else does not. Without an
// object it stands for any configuration.
type sighting struct {
	object, attr string
	isDefault    bool
}

// noteWritten takes a configuration as it was written, which the CLI validates just before it plans.
func (d *Dialect) noteWritten(config cty.Value, desired *Desired) {
	object := ""
	for _, a := range d.Root.Attrs {
		if value := member(config, a.Name); a.IsHiddenOnCopy {
			if object == "" {
				object = d.Model.Describe(desired.Settings())
			}
			isDefault := present(value) && d.Model.isDefault(a, value)
			d.written.Store(sighting{object, a.Name, isDefault}, true)
			d.written.Store(sighting{"", a.Name, isDefault}, true)
		}
	}
}

// ForgetWritten is for a process that serves more than one run of the CLI.
func (d *Dialect) ForgetWritten() { d.written.Clear() }

// wasWritten reports whether an object's configuration has an attribute's default in its text, and whether that is sure.
func (d *Dialect) wasWritten(object string, a *Attr) (written, sure bool) {
	for _, whose := range []string{"", object} {
		_, with := d.written.Load(sighting{whose, a.Name, true})
		if _, without := d.written.Load(sighting{whose, a.Name, false}); with != without {
			return with, true
		}
	}
	return false, false
}

// omitIgnored takes back each default that nobody wrote: ignore_changes has copied it from a state that hides a value.
// It returns the attributes for which that is a guess.
func (d *Dialect) omitIgnored(prior, config cty.Value, desired *Desired, memory Memory) (guessed []string) {
	for _, a := range d.Root.Attrs {
		value := member(config, a.Name)
		if !a.IsHiddenOnCopy || !present(value) || !value.RawEquals(member(prior, a.Name)) || !d.Model.hides(a, value, memory.Intent) {
			continue
		}
		written, sure := d.wasWritten(d.Model.Describe(desired.Settings()), a)
		if written {
			continue
		} else if !sure && !d.Model.means(a, value, "", memory.Observed) {
			guessed = append(guessed, a.Name)
		}
		for _, address := range a.Addresses {
			want := desired.Wants[address]
			want.Stated = false
			desired.Wants[address] = want
		}
	}
	return guessed
}
