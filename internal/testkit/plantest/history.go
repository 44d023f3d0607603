package plantest

import (
	"errors"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"
	"pgregory.net/rapid"

	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
)

// Histories generates lives of an object from the same declarations as the walk, and checks these laws:
//
//  1. After a successful apply the plan is empty, and warns of no change. It is empty after an import or a state upgrade.
//  2. A respelling plans nothing.
//  3. An outside change to what is owned or watched is planned, or a warning names the object and the field.
//  4. An update writes something, or changes only what lives in state. An empty plan writes nothing.
//  5. No volume is destroyed, and nothing is replaced or restarted, unless the plan said so.
//  6. What the configuration does not own stays as it is.
//  7. A plan is refused, or replaces, only for an edit that the generator meant to earn that.
//  8. What leaves the configuration is reset.
//  9. Private state holds no secret.
//  10. An apply whose plan raised no alarm succeeds. One that was warned of fails and writes nothing, and without the
//     checks it fails too.
type Histories struct {
	Walk
	// Starts are the configurations that a history begins with.
	Starts []string
	// Extras has, by the path of a list, bodies whose blocks may be added to it.
	Extras map[string][]string
	// Spellings has, by path, HCL values that all mean the same. The model is not asked, so that it can be wrong.
	Spellings map[string][]string
	// Unordered names the lists whose order means nothing.
	Unordered []string
	// Dated are the starts of changes that may follow an import, because the server derives that value only when
	// it is written, from others that may have changed since.
	Dated []string
	// Intended has, by its words, each refusal of a plan that an edit may earn, with the paths of such edits.
	Intended map[string][]string
	// Unwatched names the paths whose change outside nobody is told of while they are omitted.
	Unwatched []string
	// Trigger names an attribute that is there to force a replacement, so that its unknown value does.
	Trigger string
	// HasNoDefault, if set, holds for a setting that the provider chooses for such an object when it is omitted.
	HasNoDefault func(model.Address, model.Object) bool
	// Missing has, by address or by the option of a device, a name that the server does not have.
	Missing map[string]string

	// Writes counts the calls that could have changed the server since it was last asked.
	Writes func() int
	// Watch looks at the server's side of an object before an apply, and returns the check of laws 5 and 6 after it.
	Watch func(id string) func(Outcome) error
	// Ended, if not nil, runs after the destroy of each history. Its error fails that history.
	Ended func() error
	// Disturbances change an object through the server's own API.
	Disturbances []Disturbance
}

// Disturbance is an outside change. Do returns whether the plan must notice it.
type Disturbance struct {
	Name string
	// Warning has the words of which a warning must have one, if it is not planned away.
	Warning []string
	Do      func(id string) (owned bool)
}

// feature is an attribute that a history may edit.
type feature struct {
	at      position
	attr    *dialect.Attr
	field   *model.Field
	samples []cty.Value
	with    []cty.Value
}

func (f feature) changesInPlace() bool { return f.field.OnServer() && f.field.Change != model.ForceNew }

func (f feature) String() string { return f.at.path(f.attr.Name) }

type history struct {
	Histories
	walker
	features  []feature
	stateOnly map[string]bool
	lists     map[string]position
	starts    []cty.Value

	t        *rapid.T
	instance *Instance
	// config was the last to be applied.
	config cty.Value
	// lastApplied was the last whose plan was not empty, since the state was last imported or upgraded.
	lastApplied cty.Value
}

// Run checks as many histories as -rapid.checks says. Without -rapid.seed they are the same ones every time.
func (h Histories) Run(t *testing.T) {
	covers(t, h.Type)
	base := history{Histories: h, walker: h.walker(), stateOnly: map[string]bool{}, lists: map[string]position{}}
	base.survey(t, base.dialect.Root, position{})
	for _, body := range h.Starts {
		base.starts = append(base.starts, base.decode(t, body))
	}
	rapid.Check(t, func(t *rapid.T) {
		life := base
		life.t, life.instance = t, h.Workspace.New(t, h.Type)
		defer life.end()
		life.live()
	})
}

func init() {
	for name, value := range map[string]string{"rapid.checks": historyCount(), "rapid.seed": "1", "rapid.nofailfile": "true", "rapid.shrinktime": "5s"} {
		_ = flag.Lookup(name).Value.Set(value) // These only replace the flags' defaults.
	}
}

func (h *history) leavesOut(path string) bool {
	return len(matching(h.Histories.Skip, path))+len(matching(h.Histories.Unable, path)) > 0
}

func (h *history) survey(t T, b *dialect.Block, at position) {
	for _, a := range b.Attrs {
		path := at.path(a.Name)
		if a.Address() == "" || a.IsOutput() {
			continue
		}
		field := h.dialect.Model.Field(at.address(a))
		if h.stateOnly[path] = field.Role != model.Setting; h.leavesOut(path) {
			continue
		}
		f := feature{at: at, attr: a, field: field, samples: h.samples(t, at, a)}
		f.samples = append(f.samples, h.engineWords(f)...)
		for _, body := range matching(h.Histories.With, path) {
			f.with = append(f.with, h.decode(t, body))
		}
		h.features = append(h.features, f)
	}
	for _, nested := range b.Blocks {
		inner := at.enter(nested)
		if !h.leavesOut(inner.path()) {
			h.lists[inner.path()] = inner
		}
		h.survey(t, nested, inner)
	}
}

// engineWords are texts that the engine could take for its own: classes of device, and what it builds addresses with.
var engineWords = []string{"usb", "pci", "cloudinit", "cdrom", "disk", "nic", "detached", "scsi0", "@pending", "%.size", "net#", "a.b:c", "a,b=c", "a;b", "*.*"}

// engineWords returns those that a feature takes, if it is for free text. The kinds for that have the sample "two".
func (h *history) engineWords(f feature) (values []cty.Value) {
	free := slices.Contains(f.field.Kind.Samples, "two") && len(matching(h.Histories.Samples, f.String())) == 0
	if !free && f.attr.Name != "tags" || f.attr.Setting() != nil && len(f.attr.Setting().Addresses) > 1 {
		return nil
	}
	for _, word := range engineWords {
		if _, err := f.field.Kind.Parsed(word); err != nil {
			continue
		}
		if f.attr.Entries() != nil {
			values = append(values, dialect.StringMap(map[string]string{"sample": word}))
		} else {
			values = append(values, f.attr.Codec().Spell([]string{word}))
		}
	}
	return values
}

// pick draws evenly. rapid's own generators favour the first few, which would leave most fields out.
func pick[E any](t *rapid.T, label string, all []E) E {
	return all[rapid.Uint64().Draw(t, label)*0x9e3779b97f4a7c15>>32%uint64(len(all))]
}

func (h *history) live() {
	config := pick(h.t, "start", h.starts)
	h.config = config
	for range rapid.IntRange(0, 6).Draw(h.t, "settings") {
		config = h.edited(config)
	}
	if !h.apply(config, config) {
		return
	}
	events := []func() bool{h.edit, h.edit, h.editLate, h.respell, h.changeStated, h.changeOmitted, h.disturb, h.reimport, h.upgrade, h.mistype}
	for range rapid.IntRange(1, 5).Draw(h.t, "events") {
		if !pick(h.t, "event", events)() {
			return
		}
	}
}

func (h *history) end() {
	err := h.instance.TryDestroy().Err()
	if err != nil {
		err = fmt.Errorf("destroy: %w", err)
	}
	if h.Ended != nil {
		err = errors.Join(err, h.Ended())
	}
	if err != nil && h.t.Failed() {
		h.t.Logf("%v", err)
	} else if err != nil {
		h.t.Fatal(err)
	}
}

func (h *history) id() string {
	if h.instance.Value.IsNull() {
		return ""
	}
	return strings.Trim(Show(h.instance.Value.GetAttr("id")), `"`)
}

var indexes = regexp.MustCompile(`\[[^\]]*\]`)

func (h *history) set(config cty.Value, f feature, value cty.Value) cty.Value {
	// What the attribute needs goes under the configuration, which keeps its own values.
	for _, with := range f.with {
		config = overlay(h.dialect.Root, overlay(h.dialect.Root, config, with), config)
	}
	return edit(config, f.at.blocks, func(members map[string]cty.Value) { members[f.attr.Name] = value })
}

// valueAt returns what the first block along a path holds under a name, or NilVal if there is no such block.
func valueAt(object cty.Value, blocks []*dialect.Block, name string) cty.Value {
	for _, b := range blocks {
		elements := b.Elements(object.GetAttr(b.Name))
		if len(elements) == 0 {
			return cty.NilVal
		}
		object = elements[0]
	}
	return object.GetAttr(name)
}

func (h *history) stated(config cty.Value, keep func(feature) bool) []feature {
	return slices.DeleteFunc(slices.Clone(h.features), func(f feature) bool {
		value := valueAt(config, f.at.blocks, f.attr.Name)
		return value == cty.NilVal || value.IsNull() || !keep(f)
	})
}

// editList rewrites a list of blocks, if the configuration has the blocks around it.
func (h *history) editList(config cty.Value, path string, change func([]cty.Value) []cty.Value) cty.Value {
	blocks := h.lists[path].blocks
	outer, b := blocks[:len(blocks)-1], blocks[len(blocks)-1]
	list := valueAt(config, outer, b.Name)
	if list == cty.NilVal {
		return config
	}
	return edit(config, outer, func(members map[string]cty.Value) {
		if elements := change(b.Elements(list)); len(elements) > 0 {
			members[b.Name] = b.Collect(elements)
		} else {
			members[b.Name] = omitted(b)
		}
	})
}

var omissions = regexp.MustCompile(`\w+ = (null|\[\]) `)

// edited returns a valid configuration that differs in one attribute or block, or else the same one.
func (h *history) edited(config cty.Value) cty.Value {
	var next cty.Value
	var written []string
	for path, at := range h.lists {
		last := at.blocks[len(at.blocks)-1]
		if list := valueAt(config, at.blocks[:len(at.blocks)-1], last.Name); list != cty.NilVal && len(last.Elements(list)) > last.Min {
			written = append(written, path)
		}
	}
	optional := h.stated(config, func(f feature) bool { return !f.attr.IsRequired })
	switch kind := pick(h.t, "edit", []string{"set", "set", "set", "unset", "add", "drop"}); {
	case kind == "unset" && len(optional) > 0:
		f := pick(h.t, "attribute", optional)
		next = edit(config, f.at.blocks, func(members map[string]cty.Value) { members[f.attr.Name] = cty.NullVal(f.attr.Type) })
	case kind == "drop" && len(written) > 0:
		slices.Sort(written)
		next = h.editList(config, pick(h.t, "list", written), func(elements []cty.Value) []cty.Value {
			i := rapid.IntRange(0, len(elements)-1).Draw(h.t, "block")
			return slices.Delete(elements, i, i+1)
		})
	case kind == "add" && len(h.Extras) > 0:
		path := pick(h.t, "list", sortedKeys(h.Extras))
		blocks := h.lists[path].blocks
		b := blocks[len(blocks)-1]
		extra := valueAt(h.decode(h.t, pick(h.t, "extra", h.Extras[path])), blocks[:len(blocks)-1], b.Name)
		next = h.editList(config, path, func(elements []cty.Value) []cty.Value {
			return slices.Insert(elements, rapid.IntRange(0, len(elements)).Draw(h.t, "position"), b.Elements(extra)...)
		})
	default:
		f := pick(h.t, "attribute", h.features)
		next = h.set(config, f, pick(h.t, "value", f.samples))
	}
	if h.resource.Validate(next).Failed() || lacksRequired(h.dialect.Root, next) {
		return config
	}
	h.t.Logf("edit: %s", omissions.ReplaceAllString(strings.Join(differences(nil, config, next, false), "; "), ""))
	return next
}

// lacksRequired reports whether the CLI would refuse a configuration before the provider sees it.
func lacksRequired(b *dialect.Block, object cty.Value) bool {
	return slices.ContainsFunc(b.Attrs, func(a *dialect.Attr) bool { return a.IsRequired && object.GetAttr(a.Name).IsNull() }) ||
		slices.ContainsFunc(b.Blocks, func(nested *dialect.Block) bool {
			elements := nested.Elements(object.GetAttr(nested.Name))
			return nested.Max > 0 && len(elements) > nested.Max || slices.ContainsFunc(elements, func(e cty.Value) bool { return lacksRequired(nested, e) })
		})
}

func (h *history) quiet(after string, instance *Instance, config cty.Value) {
	h.Writes()
	if outcome := instance.Fork().plan(config); outcome.Action != Nothing || h.Writes() > 0 {
		h.t.Fatalf("after %s the plan is %s", after, fmt.Sprint(outcome))
	}
}
