package object

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
)

// Census says how adopt finds a type's objects. A type that always exists, or that the directory of its Path lists,
// may need none of it.
type Census struct {
	// Path lists the objects. One with {node} is read on every node.
	Path string
	// PathOf is for a path that placeholders cannot give.
	PathOf func(place model.Object) string
	// Within returns what fills the other placeholders of Path, once for each listing.
	Within func(context.Context, Driver) ([]model.Object, error)
	// Find takes the place of a listing. It is called for each node, or for each place that Within returns.
	Find func(ctx context.Context, d Driver, place model.Object) ([]lifecycle.Entry, error)
	// Objects returns those that an entry of the listing stands for, if that is not just the one that it decodes to.
	Objects func(Reply) []model.Object
	// Is tells the type's objects from others in the listing, where Type.Is cannot.
	Is func(Reply) bool
	// Skips reports whether an entry is built in, or for another reason nobody's to manage.
	Skips func(Reply) bool
	// ImportID is for a type whose ID does not import it.
	ImportID func(model.Object) string
	// Since is the first major release that has the type.
	Since int
	// Sight is the privilege without which the listing silently leaves objects out.
	Sight cluster.Sight
	// Derived, unless it is nil, has the keys that a listing adds by itself. Any other that has no field is reported.
	Derived []string
}

// AdoptionIn completes the type's declaration.
func (t *Type) AdoptionIn(session *cluster.Session) *lifecycle.Adoption {
	if t.Adoption.Subject == "" {
		return nil
	}
	a := t.Adoption
	if a.Key == nil {
		a.Key = t.describe
	}
	if a.Name == nil {
		a.Name = func(s model.Object) string { return Fill(t.ID, s.Settings) }
	}
	if a.Blank == nil && t.Create == "" && t.Path != "" {
		a.Blank = t.hasOnlyDefaults
	}
	if a.List == nil {
		a.List = func(ctx context.Context) ([]lifecycle.Entry, error) {
			return Driver{Type: t, Client: session.Client(), Session: session}.census(ctx)
		}
	}
	return &a
}

func (t *Type) hasOnlyDefaults(object model.Object) bool {
	for _, f := range t.fields {
		if address := f.Address(); isSent(f) && t.Identity(object).Get(address) == "" && !t.Dialect().Model.Same(address, "", object.Get(address), object) {
			return false
		}
	}
	return true
}

// listPath returns where the objects are listed, or nothing for a type that always exists.
func (t *Type) listPath() string {
	if t.Census.Path != "" || t.Create == "" {
		return t.Census.Path
	}
	return path.Dir(t.Path)
}

func (d Driver) census(ctx context.Context) ([]lifecycle.Entry, error) {
	if d.Client.Release().Before(d.Type.Census.Since, 0) {
		return nil, nil
	}
	places, err := d.places(ctx)
	entries, listErr := cluster.Gather(places, func(place model.Object) ([]lifecycle.Entry, error) { return d.entries(ctx, place) })
	return entries, errors.Join(err, listErr, d.index().Sees(ctx, d.Type.Census.Sight))
}

func (d Driver) index() *cluster.Index { return d.Session.IndexFor(d.Client, lifecycle.Refresh) }

// places returns the settings for each listing, or for each object that always exists.
func (d Driver) places(ctx context.Context) ([]model.Object, error) {
	if d.Type.Census.Within != nil {
		return d.Type.Census.Within(ctx, d)
	} else if d.Type.Census.Find != nil || strings.Contains(cmp.Or(d.Type.listPath(), d.Type.Path), "{node}") {
		return EachNode(ctx, d)
	}
	return []model.Object{model.NewObject(nil)}, nil
}

// EachNode is a Census.Within.
func EachNode(ctx context.Context, d Driver) (places []model.Object, err error) {
	nodes, err := d.index().Nodes(ctx)
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		places = append(places, model.NewObject(model.Settings{"node": name}))
	}
	return places, err
}

// EachOf returns the Census.Within of the objects that a path lists, which have one key.
func EachOf(path, key string) func(context.Context, Driver) ([]model.Object, error) {
	return func(ctx context.Context, d Driver) (places []model.Object, err error) {
		replies, err := d.Listing(ctx, path, lifecycle.Refresh)
		for _, reply := range replies {
			places = append(places, model.NewObject(model.Settings{model.Address(key): reply.Text(key)}))
		}
		return places, err
	}
}

func (d Driver) entries(ctx context.Context, place model.Object) (entries []lifecycle.Entry, err error) {
	t, c := d.Type, d.Type.Census
	if c.Find != nil {
		return c.Find(ctx, d, place)
	}
	importID := func(object model.Object) string {
		if object.Merge(place); c.ImportID != nil {
			return c.ImportID(object)
		}
		return Fill(t.ID, object.Settings)
	}
	list := t.listPath()
	if c.PathOf != nil {
		list = c.PathOf(place)
	} else if list == "" {
		return []lifecycle.Entry{{ImportID: importID(model.NewObject(nil))}}, nil
	}
	target, params, err := resolve(list, place.Settings)
	if err != nil {
		return nil, err
	}
	var replies []Reply
	err = d.Client.Get(ctx, target, params, &replies)
	if errors.Is(err, api.ErrNotImplemented) || errors.Is(d.AsGone(err), lifecycle.ErrGone) {
		return nil, nil // This release has no such objects.
	}
	for _, reply := range replies {
		if c.Skips != nil && c.Skips(reply) {
			continue
		}
		objects := []model.Object{t.Decode(reply)}
		if c.Objects != nil {
			objects = c.Objects(reply)
		}
		for _, object := range objects {
			entry := lifecycle.Entry{ImportID: importID(object), Unexpressed: t.undeclared(reply)}
			if !t.claims(reply) {
				entry.OtherKind = cmp.Or(reply.Text("type"), "unknown")
			}
			entries = append(entries, entry)
		}
	}
	return entries, err
}

func (t *Type) claims(reply Reply) bool {
	for key, want := range t.Is {
		if reply.Text(key) != want {
			return false
		}
	}
	return t.Census.Is == nil || t.Census.Is(reply)
}

func (t *Type) undeclared(reply Reply) []string {
	if t.Census.Derived == nil {
		return nil
	}
	keys := maps.Clone(reply)
	for _, f := range t.fields {
		delete(keys, string(f.Address().Key()))
	}
	maps.DeleteFunc(keys, func(key string, _ api.Scalar) bool {
		return key == "digest" || t.Is[key] != "" || slices.Contains(t.Census.Derived, key)
	})
	return slices.Sorted(maps.Keys(keys))
}

// Unnamed is the Name of an object that goes by its owner's alone.
func Unnamed(model.Object) string { return "" }
