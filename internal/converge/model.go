// Package converge compares what a configuration asks for with what a server has, by meaning, and turns the
// differences into steps and their effects. It knows no platform and no attribute, and does no I/O.
package converge

import (
	"fixpoint/internal/diag"
	"fixpoint/internal/model"
)

// Model is one kind of object with what its platform knows about it. Every function but Describe may be nil.
type Model struct {
	model.Schema
	// Describe names an object for messages, from whatever is known of it: "VM 100 (web)".
	Describe func(model.Object) string
	// DescribeDevice names a device whose slot means nothing to a user.
	DescribeDevice func(object model.Object, slot model.Key) string
	// HoldsData makes replacement the last resort: only an edit to a known value may cause one.
	HoldsData bool
	// Data names the data that destroying an object deletes, or returns "" if there is none.
	Data func(model.Object) string
	// RefusesBlanks makes an empty text invalid for a required setting, unless the server can choose that. It always is
	// for one that forces a replacement, which would destroy the object and then fail.
	RefusesBlanks bool
	// Check refuses combinations of stated values.
	Check func(*Desired) diag.List
	// Review adds what the platform knows to the steps: their effects, and those that cannot be taken. It runs at
	// plan, and again at apply against a fresh read.
	Review func(*Plan)
	// Foreign reports whether the device in a slot is another object's, so that omitting it means whatever is there.
	Foreign func(object model.Object, slot model.Key) bool
	// Infer adds the addresses that say in other terms what one dialect's state has.
	Infer func(model.Object)
}

// Memory is what earlier runs learned about an object that neither the server nor public state can tell.
type Memory struct {
	// Observed is the last read. It is zero for a state that another provider wrote and we have not refreshed.
	Observed model.Object `json:"observed,omitzero"`
	// LastApplied is the intent of our last apply, without secrets.
	LastApplied model.Object `json:"last_applied,omitzero"`
	// Baseline is what watched values are compared with: the object at our last apply, or else at our first read.
	Baseline model.Object `json:"baseline,omitzero"`
	// Cloned is set for an object that was made as a copy of another, and Adopted for one that we did not create.
	Cloned  bool `json:"cloned,omitempty"`
	Adopted bool `json:"adopted,omitempty"`
	// Imported is set if no other provider wrote the state, so that it shows nothing as merely computed.
	Imported bool `json:"imported,omitempty"`
	// Behind is the guest because of which this one was last denied its restart.
	Behind *Absentee `json:"behind,omitempty"`
}

// Origin returns how the object came to us. An adopted clone is a clone.
func (m Memory) Origin() model.Origin {
	switch {
	case m.Cloned:
		return model.Cloned
	case m.Adopted:
		return model.Adopted
	}
	return model.Created
}
