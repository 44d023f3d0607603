package object

import (
	"slices"

	"fixpoint/internal/converge"
)

// A singleton exists before any resource for it does, so the server cannot object to a second. Two that disagree would
// undo each other in every apply. Each plan therefore claims, for the run, the settings that it decides.

// claim keys the value that a setting will have.
type claim struct {
	t             *Type
	name, address string
}

func (t *Type) isSingleton() bool { return t.Create == "" && t.Path != "" }

// locates reports whether a field says which object is meant.
func (f *Field) locates() bool { return f.Setting.Change == converge.Fixed || f.address() == "node" }

// claim lets resources that agree be, as those of a module that is used twice do.
func (h hooked) claim(p *converge.Proposal) {
	unknown := func(f *Field) bool {
		step, _ := p.Steps.Find(f.address())
		return step.Unknown
	}
	fields := h.t.declared.fields
	if p.Partial || slices.ContainsFunc(fields, func(f *Field) bool { return f.locates() && unknown(f) }) {
		return
	}
	for _, f := range fields {
		address := f.address()
		_, stated := p.Intent[address]
		leftAlone := !stated && (f.Attr.IsLoose || f.Attr.IsAdoptable || f.Setting.Chosen)
		if leftAlone || f.locates() || unknown(f) || f.Attr.IsOutput || f.Setting.Role != converge.Setting {
			continue
		}
		theirs, _ := h.session.Notes.LoadOrStore(claim{h.t, p.Name(), address}, p.After(address))
		if !p.Model.Same(address, p.After(address), theirs.(string), p.Observed) {
			p.Refuse(nil, "has two resources that disagree", "They would overwrite each other's "+f.Attr.Name+
				". Keep one, and take the other out of state with a removed block or state rm if it is there.")
			return
		}
	}
}

// isClaimed keeps a destruction from resetting what a successor has set first, as it may when a resource is renamed.
func (d Driver) isClaimed(name, address string) bool {
	_, claimed := d.notes.Load(claim{d.Type, name, address})
	return claimed
}
