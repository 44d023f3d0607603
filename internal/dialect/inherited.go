package dialect

import (
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/model"
)

// This file is for the attributes that are HiddenOnClone.

func (a *Attr) isHiddenOnClone() bool { return a.Setting() != nil && a.Setting().IsHiddenOnClone }

func (s *Setting) defaultObject() model.Object {
	defaults := model.Object{Settings: model.Settings{}}
	for i, address := range s.Addresses {
		defaults.Set(address, s.DefaultAt(i))
	}
	return defaults
}

// isDefault reports whether a value asks for no more than omitting the attribute does.
func (s *Setting) isDefault(schema model.Schema, value cty.Value) bool {
	return value.IsNull() || s.means(schema, value, "", s.defaultObject())
}

// hides reports whether a clone's state may have the default in place of the attribute's true value.
func (a *Attr) hides(schema model.Schema, prior cty.Value, lastApplied model.Object) bool {
	return a.isHiddenOnClone() && a.Setting().isDefault(schema, prior) && !slices.ContainsFunc(a.Setting().Addresses, func(address model.Address) bool {
		_, stated := lastApplied.Settings[address]
		return stated
	})
}

// inherited renders an attribute that hides its value. It reports false where the usual rules apply.
func (r *renderer) inherited(a *Attr, at position, touched touch) (cty.Value, bool) {
	p, s := r.plan, a.Setting()
	switch {
	case p == nil:
		if !r.cloned || r.fill || !a.hides(r.schema, at.prior, r.lastApplied) {
			return cty.NilVal, false
		} else if at.prior.IsNull() || s.means(r.schema, at.prior, "", r.object) {
			return at.prior, true
		}
		return r.hiddenValue(a), true
	case !p.Cloned || !a.hides(r.schema, at.prior, p.LastApplied):
		return cty.NilVal, false
	case p.Creating:
		return r.hiddenValue(a), at.config.IsNull()
	case touched == surely && !at.prior.IsNull() && s.isDefault(r.schema, at.config):
		// The configuration's value would look like no change, and the CLI would not apply it.
		field := r.schema.Field(a.Address())
		p.Warn(cty.GetAttrPath(a.Name), "gives up its inherited "+a.Name, fmt.Sprintf("%s changes from %s, which state does not show, to %s.",
			a.Name, field.Show(p.Observed.Get(a.Address())), field.Show(p.After(a.Address()))))
		return undecided, true
	}
	return at.prior, touched == untouched && !r.states(s.Addresses)
}

// hiddenValue is the attribute's default. An empty one is null, which differs from anything that can be stated.
func (r *renderer) hiddenValue(a *Attr) cty.Value {
	value := orPrior(spell(r.schema, a.Values(), "", a.Setting().defaultObject()), a, position{prior: missing})
	if a.Type == cty.Bool || !identical(value, Zero(a.Type)) {
		return value
	}
	return missing
}

// reveals reports whether a configuration states a value that is on the server already, and that state hides.
func (d *Dialect) reveals(prior, config cty.Value, memory converge.Memory) bool {
	return memory.Cloned && slices.ContainsFunc(d.Root.Attrs, func(a *Attr) bool {
		stated, schema := member(config, a.Name), d.Model.Schema
		return a.hides(schema, member(prior, a.Name), memory.LastApplied) && stated.IsWhollyKnown() && !a.Setting().isDefault(schema, stated) &&
			a.Values().means(schema, stated, "", memory.Observed)
	})
}

// exposed makes a hidden value unknown if it is the reason for a replacement, in which the CLI would see no change.
func (d *Dialect) exposed(path cty.Path, prior, planned cty.Value) cty.Value {
	members := planned.AsValueMap()
	for _, a := range d.Root.Attrs {
		if a.isHiddenOnClone() && path.Equals(cty.GetAttrPath(a.Name)) && members[a.Name].RawEquals(member(prior, a.Name)) {
			members[a.Name] = cty.UnknownVal(a.Type)
		}
	}
	return cty.ObjectVal(members)
}

// writtenDefault says whether a configuration, as it was written, gives an attribute its default. Without an object it
// stands for any configuration.
type writtenDefault struct {
	object, attr string
	isDefault    bool
}

// noteWrittenDefaults takes a configuration as it was written, which the CLI validates just before it plans.
func (d *Dialect) noteWrittenDefaults(config cty.Value, desired *Decoded) {
	object := ""
	for _, a := range d.Root.Attrs {
		if value := member(config, a.Name); a.isHiddenOnClone() {
			if object == "" {
				object = d.Model.Describe(desired.Object())
			}
			isDefault := present(value) && a.Setting().isDefault(d.Model.Schema, value)
			d.validated.Store(writtenDefault{object, a.Name, isDefault}, true)
			d.validated.Store(writtenDefault{"", a.Name, isDefault}, true)
		}
	}
}

// ForgetValidated is for a process that serves more than one run of the CLI.
func (d *Dialect) ForgetValidated() { d.validated.Clear() }

// wasWritten reports whether an object's configuration has an attribute's default in its text, and whether that is sure.
func (d *Dialect) wasWritten(object string, a *Attr) (written, sure bool) {
	for _, whose := range []string{"", object} {
		_, with := d.validated.Load(writtenDefault{whose, a.Name, true})
		if _, without := d.validated.Load(writtenDefault{whose, a.Name, false}); with != without {
			return with, true
		}
	}
	return false, false
}

// omitIgnored takes back each default that nobody wrote: ignore_changes has copied it from a state that hides a value.
// It returns the attributes for which that is a guess.
func (d *Dialect) omitIgnored(desired, prior *Decoded, memory converge.Memory) (guessed []string) {
	for _, a := range d.Root.Attrs {
		value := member(desired.value, a.Name)
		if !memory.Cloned || !present(value) || !a.hides(d.Model.Schema, value, memory.LastApplied) || !value.RawEquals(member(prior.value, a.Name)) {
			continue
		}
		written, sure := d.wasWritten(d.Model.Describe(desired.Object()), a)
		if written {
			continue
		} else if !sure && !a.Values().means(d.Model.Schema, value, "", memory.Observed) {
			guessed = append(guessed, a.Name)
		}
		for _, address := range a.Setting().Addresses {
			want := desired.Wants[address]
			want.Stated = false
			if sure {
				want.IfOmitted = model.WhateverIsThere // That is what ignore_changes asks for.
			}
			desired.Wants[address] = want
		}
	}
	return guessed
}
