package plantest

import (
	"slices"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
)

// Walk tests every attribute and device of a type, as far as its field's declaration allows: set, with a quiet plan;
// changed outside, seen and repaired; imported, with a quiet plan; removed, and reset.
//
// Its maps are keyed by path, such as "disk" or "disk.speed.read". A pattern may have * for one step.
type Walk struct {
	Workspace Workspace
	Type      string
	// Base is the least that makes the object.
	Base string
	// With has a body that is laid over Base for a path and for everything below it. The walk edits the first block of
	// each list.
	With map[string]string
	// Samples has HCL values of different meaning, for an attribute whose field has none that fit.
	Samples map[string][]string
	// Skip says why a path, with everything below it, is not walked.
	Skip map[string]string
	// Unable says why this server cannot do a path, with everything below it. The test reports it as skipped.
	Unable map[string]string
	// Ticking names top-level attributes that change with every read.
	Ticking []string
	// Unread names top-level secrets that an import cannot read, and that are therefore written once after it.
	Unread []string
	// ImportID returns the id to import with. Without it the id in state is used.
	ImportID func(*Instance) string
}

// position is a block's place in the dialect.
type position struct {
	blocks []*dialect.Block
	slot   model.Key
}

func (p position) path(more ...string) string {
	var names []string
	for _, b := range p.blocks {
		names = append(names, b.Name)
	}
	return strings.Join(append(names, more...), ".")
}

func (p position) address(a *dialect.Attr) model.Address {
	if a.Entries() != nil {
		return a.Address().In(p.slot).Key().At("sample")
	}
	return a.Address().In(p.slot)
}

func (p position) enter(b *dialect.Block) position {
	return position{append(slices.Clone(p.blocks), b), b.ExampleSlot(p.slot)}
}

// Run runs a subtest for each path.
func (w Walk) Run(t *testing.T) {
	walker := w.walker()
	walker.block(t, walker.dialect.Root, position{})
}

// RunBlock is Run for one top-level block.
func (w Walk) RunBlock(t *testing.T, name string) {
	walker := w.walker()
	blocks := walker.dialect.Root.Blocks
	b := blocks[slices.IndexFunc(blocks, func(b *dialect.Block) bool { return b.Name == name })]
	walker.block(t, b, position{}.enter(b))
}

func (w Walk) walker() walker {
	resource := w.Workspace.Provider.Resources[w.Type].(*lifecycle.Resource)
	return walker{Walk: w, dialect: resource.Dialect, resource: resource}
}

type walker struct {
	Walk
	resource *lifecycle.Resource
	dialect  *dialect.Dialect
}

func (w walker) decode(t T, body string) cty.Value {
	t.Helper()
	return w.Workspace.decode(t, w.resource.Schema(), body)
}

// matching returns the entries for a path and the paths above it, the outermost first.
func matching[T any](byPattern map[string]T, path string) []T {
	steps := strings.Split(path, ".")
	var patterns []string
	for pattern := range byPattern {
		wanted := strings.Split(pattern, ".")
		if len(wanted) <= len(steps) && slices.EqualFunc(wanted, steps[:len(wanted)], func(want, step string) bool { return want == "*" || want == step }) {
			patterns = append(patterns, pattern)
		}
	}
	slices.SortFunc(patterns, func(a, b string) int {
		if depth := strings.Count(a, ".") - strings.Count(b, "."); depth != 0 {
			return depth
		}
		return strings.Compare(a, b)
	})
	entries := make([]T, len(patterns))
	for i, pattern := range patterns {
		entries[i] = byPattern[pattern]
	}
	return entries
}

func (w walker) block(t *testing.T, b *dialect.Block, at position) {
	if b.Class != "" && b.IfOmitted != model.ServerChoice {
		w.subtest(t, at.path(), func(t *testing.T, base cty.Value) { w.device(t, at, base) })
	}
	for _, a := range b.Attrs {
		// The others name a slot or switch a device on, which the device's own test covers, or they have no effect.
		if a.Address() != "" || a.Codec() != nil {
			w.subtest(t, at.path(a.Name), func(t *testing.T, base cty.Value) { w.attribute(t, at, a, base) })
		}
	}
	for _, nested := range b.Blocks {
		w.block(t, nested, at.enter(nested))
	}
}

func (w walker) subtest(t *testing.T, path string, test func(*testing.T, cty.Value)) {
	if len(matching(w.Skip, path)) > 0 || slices.Contains(w.Ticking, path) || w.outsideSample(path) {
		return
	}
	t.Run(path, func(t *testing.T) {
		covers(t, w.Type)
		if reasons := matching(w.Unable, path); len(reasons) > 0 {
			t.Skip(reasons[0])
		}
		test(t, w.baseFor(t, path))
	})
}

func (w walker) baseFor(t T, path string) cty.Value {
	base := w.decode(t, w.Base)
	for _, body := range matching(w.With, path) {
		base = overlay(w.dialect.Root, base, w.decode(t, body))
	}
	return base
}

// create applies a configuration, and has the object destroyed when the test ends.
func (w walker) create(t *testing.T, config, destroyable cty.Value) *Instance {
	t.Helper()
	instance := w.Workspace.New(t, w.Type)
	t.Cleanup(func() {
		if instance.TryDestroy().Failed() {
			instance.converge(destroyable, destroyable)
			instance.Destroy()
		}
	})
	w.settle(t, instance, config, config)
	return instance
}

// settle applies, and checks that the next refresh has nothing to correct.
func (w walker) settle(t *testing.T, instance *Instance, atPlan, config cty.Value) Outcome {
	t.Helper()
	outcome := instance.converge(atPlan, config)
	refreshed := instance.Fork()
	mustSucceed(t, "refresh", refreshed.Refresh())
	want := instance.Value.AsValueMap()
	for _, name := range w.Ticking {
		want[name] = refreshed.Value.GetAttr(name)
	}
	if found := differences(nil, cty.ObjectVal(want), refreshed.Value, false); found != nil {
		t.Errorf("a refresh after the apply changes state: %s", strings.Join(found, "; "))
	}
	return outcome
}

func (w walker) importQuietly(t T, instance *Instance, config cty.Value) *Instance {
	t.Helper()
	if w.dialect.ImportIDs == nil {
		return instance
	}
	var id string
	if w.ImportID != nil {
		id = w.ImportID(instance)
	} else {
		id = strings.Trim(instance.Get("id"), `"`)
	}
	imported := w.Workspace.New(t, w.Type).Import(id)
	if config != cty.NilVal {
		imported.expect(Nothing, edit(config, nil, func(members map[string]cty.Value) {
			for _, name := range w.Unread {
				members[name] = cty.NullVal(members[name].Type())
			}
		}))
	}
	return imported
}

func (w walker) device(t *testing.T, at position, base cty.Value) {
	last := at.blocks[len(at.blocks)-1]
	with := edit(base, at.blocks, func(map[string]cty.Value) {})
	without := edit(base, at.blocks[:len(at.blocks)-1], func(members map[string]cty.Value) { members[last.Name] = omitted(last) })
	instance := w.create(t, with, with)
	devices := len(instance.Observed().Devices.Of(last.Class))
	if devices == 0 {
		t.Fatalf("the server has no %s", last.Class)
	}
	if w.dialect.OnlyStated {
		w.importQuietly(t, instance, with)
		instance.expect(Nothing, without)
		return
	}
	w.settle(t, instance.Fork(), without, without)
	instance.expect(Update, with)
	w.settle(t, instance, with, with)
	w.importQuietly(t, instance, with)
	w.settle(t, instance, without, without)
	if left := instance.Observed().Devices.Of(last.Class); len(left) >= devices {
		t.Fatalf("the server still has %v", left)
	}
}

func (w walker) attribute(t *testing.T, at position, a *dialect.Attr, base cty.Value) {
	set := func(value cty.Value) cty.Value {
		return edit(base, at.blocks, func(members map[string]cty.Value) { members[a.Name] = value })
	}
	omit := set(cty.NullVal(a.Type))
	if a.IsOutput() {
		w.output(t, at, a, omit)
		return
	}
	address := at.address(a)
	field := w.dialect.Model.Field(address)
	samples := w.samples(t, at, a)
	first := set(samples[0])
	instance := w.create(t, first, base)
	var second cty.Value
	if len(samples) > 1 {
		second = set(samples[1])
	}

	switch {
	case second == cty.NilVal:
	case field.Role == model.ApplyOption, field.Role == model.CreateOnly && (a.IsWriteOnly || field.WarnsOnChange):
		instance.expect(Nothing, second)
	case field.NeverReplaces:
		instance.expect(Refused, second)
	case field.Role == model.CreateOnly, field.Change == model.ForceNew:
		instance.expect(Replace, second)
	case field.Role != model.Setting:
		instance.expect(Update, second)
	case field.GrowOnly:
		instance.Fork().converge(set(cty.UnknownVal(a.Type)), second)
		if outcome := instance.expect(Nothing, first); len(outcome.Diagnostics) == 0 {
			t.Fatal("growth outside goes unnoticed")
		}
		first = second
		w.settle(t, instance, first, first)
	default:
		outside := instance.Fork()
		outside.expect(Update, second)
		w.settle(t, outside, set(cty.UnknownVal(a.Type)), second)
		if seen := !field.Secret || instance.Observed().Get(address) != model.Masked; seen {
			instance.expect(Update, first)
			w.settle(t, instance, first, first)
		}
	}

	// What lives only in state has to get there, by one update.
	if field.Role == model.StateOnly {
		imported := w.importQuietly(t, instance, cty.NilVal)
		imported.converge(first, first)
	} else {
		w.importQuietly(t, instance, first)
	}
	if !a.IsRequired && field.Role == model.Setting && field.Change != model.ForceNew {
		w.removal(t, at, a, instance, omit)
	}
}

func (w walker) removal(t *testing.T, at position, a *dialect.Attr, instance *Instance, omit cty.Value) {
	if w.resource.Validate(omit).Failed() {
		return // The configuration needs it.
	}
	if w.dialect.OnlyStated && w.dialect.Model.Field(at.address(a)).IfOmitted != model.AlwaysTheDefault {
		instance.expect(Nothing, omit)
		return
	}
	before := instance.Observed()
	stated := w.dialect.DecodeState(instance.Value, before)
	if outcome := w.settle(t, instance, omit, omit); outcome.Action == Replace {
		t.Fatalf("removing it replaces the object: %s", outcome)
	}
	schema, after := w.dialect.Model, instance.Observed()
	wants := w.dialect.DecodeConfig(omit, after, nil).Wants
	for address, was := range stated.Wants {
		if name := attributePath(was.Path); name != at.path(a.Name) || wants[address].Stated {
			continue
		}
		field := schema.Field(address)
		switch have, kept := after.Get(address), wants[address].Omission(field).Keeps(); {
		case kept && have != before.Get(address):
			t.Errorf("%s is to be kept, and changed from %q to %q", address, before.Get(address), have)
		case !kept && have != "" && !schema.Same(address, wants[address].Value, have, after) && field.IfOmitted != model.AlwaysTheDefault:
			t.Errorf("%s is still %q", address, have)
		}
	}
}

func attributePath(path cty.Path) string {
	var names []string
	for _, step := range path {
		if attribute, ok := step.(cty.GetAttrStep); ok {
			names = append(names, attribute.Name)
		}
	}
	return strings.Join(names, ".")
}

func (w walker) output(t *testing.T, at position, a *dialect.Attr, config cty.Value) {
	valueIn := func(instance *Instance) cty.Value {
		value := instance.Value
		for _, b := range at.blocks {
			elements := b.Elements(value.GetAttr(b.Name))
			if len(elements) == 0 {
				t.Fatalf("state has no %s block", b.Name)
			}
			value = elements[0]
		}
		return value.GetAttr(a.Name)
	}
	instance := w.create(t, config, config)
	created, imported := valueIn(instance), valueIn(w.importQuietly(t, instance, config))
	// A sensitive output may be shown only once.
	if created.IsNull() || !created.RawEquals(imported) && !a.IsSensitive {
		t.Fatalf("it is %s after create and %s after import", Show(created), Show(imported))
	}
}

// samples returns values for an attribute. The first is not what omitting it asks for, where there is a choice.
func (w walker) samples(t T, at position, a *dialect.Attr) []cty.Value {
	address := at.address(a)
	var values []cty.Value
	if given := matching(w.Samples, at.path(a.Name)); len(given) > 0 {
		for _, text := range given[len(given)-1] {
			values = append(values, literal(t, w.Workspace.Localized(text), a.Type))
		}
		return values
	}
	field := w.dialect.Model.Field(address)
	texts := field.Kind.Samples
	if len(texts) == 0 {
		t.Fatalf("%s has no samples", address)
	}
	for _, text := range texts {
		value, byDefault := cty.MapVal(map[string]cty.Value{"sample": cty.StringVal(text)}), ""
		if setting := a.Setting(); setting != nil {
			parsed := make([]string, len(setting.Addresses))
			parsed[0] = field.Kind.Canonical(w.Workspace.Localized(text))
			value, byDefault = setting.Spell(parsed), setting.DefaultAt(0)
		}
		if values = append(values, value); len(values) == 2 && w.dialect.Model.Same(address, byDefault, texts[0], model.Object{}) {
			values[0], values[1] = values[1], values[0]
		}
	}
	return values
}
