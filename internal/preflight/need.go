// Package preflight foresees an apply that cannot succeed. A plan declares what it needs, a platform answers from
// listings that the run shares, and a ledger has what the run itself will make or take away.
package preflight

import (
	"context"
	"time"

	"github.com/zclconf/go-cty/cty"
)

// Kind is a sort of thing, in the words of a message: "storage".
type Kind string

// Thing is something on a server that steps may depend on.
type Thing struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name,omitempty"`
	// Place is where it has to be, such as a node. It is empty for what is the same everywhere.
	Place string `json:"place,omitempty"`
}

// New is the name of every thing whose own is not known before it is made.
const New = "(new)"

// Use is what a need asks of its thing beyond being there.
type Use string

const (
	// Free asks that a thing is not there, or leaves in this run.
	Free Use = "free"
	// ByName asks for any of the things that share a name, so that it proves nothing if one of them leaves.
	ByName Use = "by name"
)

// Need is one condition of an apply.
type Need struct {
	Thing
	Use Use `json:"use,omitempty"`
	// Value is the argument of the use, such as a format.
	Value string `json:"value,omitempty"`
	// Amount is how much of the thing is used up. The amounts of a plan's resources add up, and a destruction's is negative.
	Amount int64 `json:"amount,omitempty"`

	Timing Timing   `json:"-"`
	Path   cty.Path `json:"-"`
}

// Timing says when a need that is not met is reported.
type Timing int

const (
	// Usual needs are a warning of the plan and an error of the apply.
	Usual Timing = iota
	// Final needs are an error of the plan already, since nothing in a run could meet them in time.
	Final
	// Advisory needs are left to the driver in their own apply, which knows better.
	Advisory
	// Late needs cost much to check, or may well be met by another provider. They count only in a replacement.
	Late
)

// Vacant is the need of a creation for its name. The server says best that one is taken, so only a replacement that
// depends on the creation asks.
func Vacant(thing Thing) Need { return Need{Thing: thing, Use: Free, Timing: Late} }

// Impossible is the need of a step that no server would take. The reason is a sentence.
func Impossible(path cty.Path, reason string) Need {
	return Need{Thing: Thing{Kind: impossible, Name: reason}, Path: path}
}

const impossible Kind = "impossible"

func (n Need) IsImpossible() bool { return n.Kind == impossible }

// At returns the need with the attribute that causes it.
func (n Need) At(path cty.Path) Need {
	n.Path = path
	return n
}

func (n Need) When(timing Timing) Need {
	n.Timing = timing
	return n
}

// Ask returns the sentences that say why a need is not met, from listings that are no older than since. It returns
// none if the need is met, or if the login may not know.
type Ask func(ctx context.Context, need Need, since time.Time) (problem string, err error)

// Finding is a need that is not met.
type Finding struct {
	Need
	Problem string
}
