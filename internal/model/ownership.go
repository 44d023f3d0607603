package model

// Omission is what a configuration means by leaving out a setting or a device. The default of a device is to be absent.
type Omission int

const (
	// TheDefault asks for the dialect's default, which an absent value meets too. A clone keeps what it inherited.
	TheDefault Omission = iota
	// AlwaysTheDefault asks for the dialect's default even where the value is absent or inherited.
	AlwaysTheDefault
	// DefaultUnlessAdopted is for what the incumbent leaves alone, so that its users have never had to state it.
	DefaultUnlessAdopted
	// WhateverIsThere is for what others may write as well.
	WhateverIsThere
	// ServerChoice is for what the server picks or cannot do without, so that there is nothing to go back to.
	ServerChoice
	// AsItWasMade is for what only a new, empty volume could take back to the default.
	AsItWasMade
)

// Keeps reports whether a value stays even when it is taken out of the configuration.
func (o Omission) Keeps() bool { return o == ServerChoice || o == AsItWasMade }

// Origin is how an object came to us.
type Origin int

const (
	// Created objects were made by us from nothing.
	Created Origin = iota
	// Cloned objects were made as a copy of another, by anybody.
	Cloned
	// Adopted objects came by an import, or in another provider's state.
	Adopted
)

// History is when the configuration has stated a value.
type History int

const (
	// StatedNow is a value that the configuration has.
	StatedNow History = iota
	// StatedEarlier is one that it had at our last apply, and has lost.
	StatedEarlier
	// NeverStated is any other.
	NeverStated
)

// Ownership is what a plan does about a value.
type Ownership int

const (
	// Enforce plans a step for any difference from what the configuration asks for.
	Enforce Ownership = iota
	// Reset plans a step back to the default. An absent value needs none.
	Reset
	// Watch plans no step, and warns of a difference from the baseline.
	Watch
	// Ignore leaves the value alone, and says nothing.
	Ignore
)

// Own decides what a plan does about a setting or a device of an object that exists.
func Own(omission Omission, origin Origin, history History) Ownership {
	switch {
	case history == StatedNow, omission == AlwaysTheDefault:
		return Enforce
	case omission.Keeps():
		return Ignore
	case history == StatedEarlier:
		return Reset
	case omission == WhateverIsThere:
		return Ignore
	case origin == Cloned, origin == Adopted && omission == DefaultUnlessAdopted:
		return Watch
	}
	return Reset
}

// The inputs of Own, in the order of their values.
var (
	Omissions = []Omission{TheDefault, AlwaysTheDefault, DefaultUnlessAdopted, WhateverIsThere, ServerChoice, AsItWasMade}
	Origins   = []Origin{Created, Cloned, Adopted}
	Histories = []History{StatedNow, StatedEarlier, NeverStated}
)

func (o Omission) String() string {
	return [...]string{"the default", "always the default", "the default, unless adopted", "whatever is there", "the server's choice", "as it was made"}[o]
}

func (o Origin) String() string { return [...]string{"created", "cloned", "adopted"}[o] }

func (h History) String() string {
	return [...]string{"set now", "set earlier", "never set"}[h]
}

func (o Ownership) String() string { return [...]string{"enforce", "reset", "watch", "ignore"}[o] }
