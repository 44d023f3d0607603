package lifecycle

import (
	"context"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/plugin"
)

// Adoption is all that fixpoint adopt knows of a type. Only Subject, List and Key are required, but for a type that
// is not written and has Takes alone.
type Adoption struct {
	// Subject names the file that the objects are written to. OwnedSubject, if it is set, does so for those with an Owner.
	Subject, OwnedSubject Subject
	// List returns the objects that the login sees, and a joined error for each part of them that it could not list.
	List func(context.Context) ([]Entry, error)
	// Key tells an object from all others on the platform, in words for people. It gets what an import id or a state says.
	Key func(model.Object) string
	// Blank reports whether an object that always exists has nothing to manage.
	Blank func(model.Object) bool
	// Covers returns the keys of other objects that a state manages along with its own.
	Covers func(model.Object) []string
	// Takes returns the keys that another object may have, and the attribute or block of that for which this one stands.
	Takes func(model.Object) (keys []string, member string)
	// Staged reports whether the object has an edit that is not in effect, which an apply would put into effect.
	Staged func(model.Object) bool

	// Owner returns the object that this one is part of, if any. Its resource's name starts this one's, and Name ends it.
	Owner func(model.Object) Handle
	Name  func(model.Object) string
	// Prefix starts a name that could not start by itself. The default is the first word of the key.
	Prefix string
	// Shares has the attributes that its parts repeat under the same name.
	Shares []string

	// Offers has the attributes by which other objects name this one.
	Offers []Offer
	// Refers has, by attribute, how its values name other objects. "BLOCK.NAME" goes before a bare name, which holds at any depth.
	Refers map[string][]Reference
	// Scope returns where the object's local names hold, such as its node.
	Scope func(model.Object) string
	Order Order
	// InTurn makes the parts of one owner in the order of their import ids, which the server gives out in turn.
	InTurn bool

	// Protected has prevent_destroy written, as it is for any model that holds data.
	Protected bool
	// MadeUp reports whether a value is nobody's choice. One that the server can choose, and an absent one, is then not
	// written, and one that has no attribute is not reported.
	MadeUp func(model.Address, model.Object) bool
	// Secrets has the attributes that hold one, although the schema does not say so.
	Secrets []string
	// LeftToOthers has the attributes and blocks for which other types are written.
	LeftToOthers []string
	// Inputs returns what it takes to make the object anew, and its state lacks.
	Inputs func(context.Context, model.Object) []dialect.Input
}

// Subject is a group of types, and the name of their file.
type Subject string

// Guests is the subject that adopt writes unless it is asked for more.
const Guests Subject = "guests"

// Entry is an object in a listing.
type Entry struct {
	ImportID string
	// Found is set for a guest.
	Found Found
	// OtherKind is set, to the server's word for it, if the object is not of this type. Another type may list it too.
	OtherKind string
	// Unexpressed has the settings in the listing that the type has no field for.
	Unexpressed []string
}

// Unseen is the finding that a listing may lack objects, for want of rights.
type Unseen string

func (e Unseen) Error() string { return string(e) }

// Noun is a kind of name that objects know each other by, such as a storage's id.
type Noun string

// Handle is one such name.
type Handle struct {
	Noun Noun
	Name string
}

// Offer is a top-level attribute whose value is a name of the object.
type Offer struct {
	Noun Noun
	Attr string
	// Local names hold only within the object's scope.
	Local bool
}

// Reference says where a text names another object.
type Reference struct {
	Noun Noun
	// Pattern finds each name as its first group. Without it the whole text is one.
	Pattern string
	// Global skips the local names of the object's scope. AnyCase is for a name whose letter case means nothing.
	Global, AnyCase bool
	// WithParts is for an object that is of no use until the parts that it gets InTurn are made.
	WithParts bool
	// InEveryScope is for a local name that means an object in each scope, as a bridge does to an SDN zone.
	InEveryScope bool
}

// Naming is the reference of a text that is a name and nothing else.
func Naming(noun Noun) []Reference { return []Reference{{Noun: noun}} }

// Order says when an object is made, beyond what its references say.
type Order int

const (
	// Last is after all other objects of its subject.
	Last Order = iota + 1
	// Activating is for what is no object itself, and puts those of its subject into effect. It comes after them, and
	// before whatever refers to them.
	Activating
)

// Imported is an object as an import leaves it. Its Value is null if it does not exist.
type Imported struct {
	Value cty.Value
	converge.Memory
}

// Fetch imports and reads an object, as the CLI would.
func (r *Resource) Fetch(ctx context.Context, importID string) (Imported, diag.List) {
	state, problems := r.Import(ctx, importID)
	if problems.Failed() {
		return Imported{}, problems
	}
	return r.fetch(ctx, state)
}

func (r *Resource) fetch(ctx context.Context, imported plugin.State) (Imported, diag.List) {
	state, problems := r.Read(ctx, imported)
	if problems.Failed() || state.Value.IsNull() {
		return Imported{Value: state.Value}, problems
	}
	memory, problems := r.Memory(state)
	return Imported{state.Value, memory}, problems
}

// Described returns what a state says of its object, without secrets.
func (r *Resource) Described(state cty.Value) (model.Object, error) {
	return r.identify(state, r.Dialect.DecodeState(state, model.Object{}))
}

// Generate returns a configuration for an imported object, in a style that it completes.
func (r *Resource) Generate(imported Imported, style dialect.Style) *dialect.Generated {
	if style.Supply = r.Supply; r.Listing() != nil {
		style.WorthStating, style.Exact = r.Listing().WorthStating, r.Listing().Exact
	} else if a := r.Adoption; a != nil {
		style.LeftToOthers, style.WorthStating = slices.Concat(style.LeftToOthers, a.LeftToOthers), func(address model.Address, object model.Object) bool {
			return !r.Dialect.Model.Same(address, "", object.Get(address), object) && (a.MadeUp == nil || !a.MadeUp(address, object))
		}
	}
	return r.Dialect.Generate(imported.Value, imported.Memory, style)
}

// GenerateConfig implements plugin.Generator. The CLI gives it no private state, and takes no ignore_changes from it.
func (r *Resource) GenerateConfig(state cty.Value) cty.Value {
	return r.Generate(Imported{state, converge.Memory{Adopted: true}}, dialect.Style{}).Value()
}
