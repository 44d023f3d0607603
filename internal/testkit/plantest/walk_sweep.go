package plantest

import (
	"fmt"
	"slices"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/sim/fault"
)

// WalkSweep derives a type's sweeps from its declaration. It tries an edit of each attribute, and of the edits that
// send the same requests it sweeps one: as a creation, an update and a destruction. It also sweeps one replacement.
type WalkSweep struct {
	Walk
	Calls map[fault.Kind][]string
	// Singleton is for an object that exists without its resource.
	Singleton bool
	// Apart has the paths whose edit is swept even if another sends the same requests. So is that of a secret.
	Apart []string
	// Writes returns the calls that could change something, since it was last asked.
	Writes func() []string
	// Stage presents the Walk's own server, so it is Reused.
	Stage func(*testing.T) Stage
}

// anEdit is a change of one attribute.
type anEdit struct {
	path     string
	from, to cty.Value
	replaces bool
}

// Run runs the sweeps.
func (s WalkSweep) Run(t *testing.T) {
	w := s.walker()
	base := w.decode(t, w.Base)
	edits := s.distinctEdits(t, w)
	if !slices.ContainsFunc(edits, func(e anEdit) bool { return !e.replaces }) {
		edits = append(edits, anEdit{path: "base", to: base})
	}
	for _, e := range edits {
		sweep := func(name string, from, to cty.Value) {
			stage := s.Stage
			if s.Singleton {
				stage = func(t *testing.T) Stage {
					earlier := w.Workspace.New(t, w.Type)
					earlier.converge(e.from, e.from)
					t.Cleanup(func() { earlier.converge(base, base) })
					started := s.Stage(t)
					started.Lasts = !from.IsNull()
					return started
				}
			}
			t.Run(name+" "+e.path, Sweep{Type: w.Type, Calls: s.Calls, Stage: stage, from: from, to: to}.Run)
		}
		if e.replaces {
			sweep("replace", e.from, e.to)
			continue
		}
		sweep("create", cty.NilVal, e.to)
		if !e.from.IsNull() {
			sweep("update", e.from, e.to)
		}
		sweep("destroy", e.to, cty.NilVal)
	}
}

func (s WalkSweep) distinctEdits(t *testing.T, w walker) (edits []anEdit) {
	seen := map[string]bool{}
	w.eachInput(t, w.dialect.Root, position{}, func(at position, a *dialect.Attr, set func(cty.Value) cty.Value) {
		field := w.dialect.Model.Field(at.address(a))
		if field.Role != model.Setting || field.Change == model.ForceNew && (s.Singleton || seen[string(Replace)]) {
			return
		}
		samples := append(w.samples(t, at, a), cty.NullVal(a.Type))
		e := anEdit{path: at.path(a.Name), from: set(samples[1]), to: set(samples[0])}
		if a.IsRequired && samples[1].IsNull() || w.resource.Validate(e.from).Failed() {
			return
		}
		instance := w.Workspace.New(t, w.Type)
		s.Writes()
		instance.converge(e.from, e.from)
		made := s.Writes()
		action := instance.converge(e.to, e.to).Action
		requests := fmt.Sprint(made, s.Writes())
		if base := w.decode(t, w.Base); s.Singleton {
			instance.converge(base, base) // Its destruction may leave the edit.
		}
		instance.Destroy()
		if e.replaces = action == Replace; e.replaces {
			requests = string(Replace)
		} else if field.Secret || slices.Contains(s.Apart, e.path) {
			requests = e.path
		}
		if action != Nothing && !seen[requests] {
			seen[requests], edits = true, append(edits, e)
		}
	})
	return edits
}

// eachInput visits the attributes that the walk sets. set returns the configuration in which one has a value.
func (w walker) eachInput(t *testing.T, b *dialect.Block, at position, visit func(at position, a *dialect.Attr, set func(cty.Value) cty.Value)) {
	for _, a := range b.Attrs {
		path := at.path(a.Name)
		if a.Address() == "" || a.IsOutput() || len(matching(w.Skip, path))+len(matching(w.Unable, path)) > 0 {
			continue
		}
		base := w.baseFor(t, path)
		visit(at, a, func(value cty.Value) cty.Value {
			return edit(base, at.blocks, func(members map[string]cty.Value) { members[a.Name] = value })
		})
	}
	for _, nested := range b.Blocks {
		w.eachInput(t, nested, at.enter(nested), visit)
	}
}
