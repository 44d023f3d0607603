package lifecycle

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"fixpoint/internal/diag"
	"fixpoint/internal/model"
	"fixpoint/internal/plugin"
)

// Finder is a driver whose objects have a number for an identity, and can be listed.
type Finder interface {
	// Listing returns nil if the driver's objects are not of that kind after all.
	Listing() *Listing
}

// Listing says how to find the objects of one type.
type Listing struct {
	// ID is the address of an object's number.
	ID model.Address
	// Facets describes what else a filter can select by. Each name is a noun that takes an s.
	Facets map[string]string
	// Find returns the objects that the user may see, in any order.
	Find func(ctx context.Context) ([]Found, error)
	// Worth and Exact are those of dialect.Style.
	WorthStating func(address model.Address, observed model.Object) bool
	Exact        func(address model.Address, observed model.Object) cty.Value
}

// IDFacet is the facet that every listing has.
const IDFacet = "id"

// Found is an object with its values of each facet.
type Found struct {
	ID     int
	Facets map[string][]string
}

// Values returns the object's values of one facet.
func (f Found) Values(facet string) []string {
	if facet == IDFacet {
		return []string{strconv.Itoa(f.ID)}
	}
	return f.Facets[facet]
}

// Has ignores letter case and surrounding blanks.
func (f Found) Has(facet, wanted string) bool {
	return slices.ContainsFunc(f.Values(facet), func(value string) bool { return strings.EqualFold(value, strings.TrimSpace(wanted)) })
}

// Entries is the List of an Adoption.
func (l *Listing) Entries(ctx context.Context) (entries []Entry, err error) {
	all, err := l.Find(ctx)
	for _, found := range all {
		entries = append(entries, Entry{ImportID: strconv.Itoa(found.ID), Found: found})
	}
	return entries, err
}

// Listing returns nil for a type whose objects cannot be listed.
func (r *Resource) Listing() *Listing {
	if finder, ok := r.Driver.(Finder); ok {
		return finder.Listing()
	}
	return nil
}

func (r *Resource) ListSchema() *plugin.Schema {
	listing := r.Listing()
	if listing == nil {
		return nil
	}
	schema := &plugin.Schema{
		Doc:        "The guests that match every attribute that is given, each by any of its values.",
		Attributes: []plugin.Attribute{{Name: IDFacet + "s", Type: cty.List(cty.Number), Optional: true, Doc: "The guest's id."}},
	}
	for _, facet := range slices.Sorted(maps.Keys(listing.Facets)) {
		schema.Attributes = append(schema.Attributes, plugin.Attribute{Name: facet + "s", Type: cty.List(cty.String), Optional: true, Doc: listing.Facets[facet]})
	}
	return schema
}

func (r *Resource) Identify(state cty.Value) (id int, known bool) {
	identity, err := r.Dialect.ParseID(idOf(state))
	if err == nil {
		id, err = strconv.Atoi(identity[r.Listing().ID])
	}
	return id, err == nil
}

func (r *Resource) ImportIdentity(id int) plugin.State {
	return r.imported(model.NewObject(model.Settings{r.Listing().ID: strconv.Itoa(id)}))
}

// List implements plugin.Listable. An object that cannot be read is a warning, so that one dead node hides no others.
func (r *Resource) List(ctx context.Context, config cty.Value) iter.Seq2[plugin.Listed, diag.List] {
	return func(yield func(plugin.Listed, diag.List) bool) {
		all, err := r.Listing().Find(ctx)
		if err != nil {
			yield(plugin.Listed{}, diag.Error("Cannot list the guests", err))
			return
		}
		slices.SortFunc(all, func(a, b Found) int { return a.ID - b.ID })
		for _, found := range all {
			if !selects(config, found) {
				continue
			}
			var listed plugin.Listed
			imported, problems := r.fetch(ctx, r.ImportIdentity(found.ID))
			if !problems.Failed() && imported.Value.IsNull() {
				continue
			} else if !problems.Failed() {
				listed = plugin.Listed{Name: r.Dialect.Model.Describe(imported.Observed), State: imported.Value}
			}
			for i := range problems {
				problems[i].Warning = ctx.Err() == nil
			}
			if !yield(listed, problems) || ctx.Err() != nil {
				return
			}
		}
	}
}

// selects reports whether an object has one value of every list that a list block gives. So an empty list, which a
// variable may come to, selects nothing rather than everything.
func selects(config cty.Value, found Found) bool {
	if config.IsNull() {
		return true
	}
	for name, list := range config.AsValueMap() {
		has := func(value cty.Value) bool {
			text, err := convert.Convert(value, cty.String)
			return err == nil && !text.IsNull() && found.Has(strings.TrimSuffix(name, "s"), text.AsString())
		}
		if !list.IsNull() && !slices.ContainsFunc(list.AsValueSlice(), has) {
			return false
		}
	}
	return true
}
