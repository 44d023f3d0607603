package dialect

import (
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/model"
)

// Style has the choices in generating a configuration that a dialect does not settle. Each function may be nil.
type Style struct {
	// WorthStating reports whether a value that the server can choose was more likely a person's choice.
	WorthStating func(address model.Address, observed model.Object) bool
	// Exact returns a number that state has rounded, in the attribute's unit.
	Exact func(address model.Address, observed model.Object) cty.Value
	// Secret reports whether a text must stay out of the configuration although its field is no secret.
	Secret func(name, text string) bool
	// Secrets has the attributes that hold one in any case.
	Secrets []string
	// Supply completes a configuration as the provider does before a plan.
	Supply func(config cty.Value) cty.Value
	// Rebuilds asks for what only a new object needs: a variable for each secret, and an empty value where omitting
	// one would give a default that the object lacks, unless that is Harmless.
	Rebuilds bool
	Harmless func(address model.Address, observed model.Object) bool
	Inputs   []Input
	// LeftToOthers has the top-level attributes and blocks that are not written.
	LeftToOthers []string
}

// Input is a text that a configuration needs to make an object anew, and that state cannot give it.
type Input struct {
	Address model.Address
	// Secret has a variable of its own stand for it, which is null until somebody sets it.
	Secret bool
	Value  string
	// Variable, if it is set, names a variable that has Value for its default, and that other objects may share.
	Variable, Doc string
}

// Generated is a configuration for an object that exists.
type Generated struct {
	*Draft
	// Omitted has the values that state has and the configuration cannot have.
	Omitted []Omission
	// Ignored has the paths that only ignore_changes keeps a plan from changing.
	Ignored []cty.Path
	// Unexpressed has the settings and devices that the dialect has no word for.
	Unexpressed model.Object
	// Differs has the steps that a plan of the configuration takes all the same. Problems are that plan's errors.
	Differs  converge.Steps
	Problems diag.List
}

// Omission is an attribute, a map entry or a top-level list of blocks that a configuration leaves out.
type Omission struct {
	Path   cty.Path
	Reason string
}

const isSecret = "it is a secret"

type generator struct {
	*Dialect
	drafter
	state cty.Value
	root  *Draft
	// blocks has the top-level lists that are ignored. One without a reason is written all the same.
	blocks []Omission
}

// Generate returns the shortest configuration that describes an imported state. It has the values whose omission
// would be a step if the configuration owned everything, so that the object would be the same if it were made anew.
func (d *Dialect) Generate(state cty.Value, memory converge.Memory, style Style) *Generated {
	prior := d.DecodeState(state, memory.Observed)
	observed := memory.Observed
	if observed.IsZero() {
		observed = prior.Object()
	}
	g := &generator{Dialect: d, drafter: drafter{renderer: d.renderer(observed, prior), covered: map[model.Address]bool{}, coveredSlots: map[model.Key]bool{}, style: style}, state: state}
	whole := state
	if !memory.Observed.IsZero() { // State alone does not tell an absent key from one that has the dialect's default.
		whole = g.withGroups(state)
	}
	g.root = g.body(d.Root, whole, "", nil)
	g.addSections()
	for _, v := range g.values {
		g.useExactSize(v)
		g.leaveToServer(v)
	}
	g.dropSecrets()
	g.writeIdentities(g.root)
	g.writeWhatDiffers(whole)
	for _, v := range g.values {
		g.writeAbsence(v)
	}

	var plan Planned
	var invalid diag.List
	for progress := true; progress; {
		if invalid = d.Validate(g.root.Value()).Errors(); len(invalid) > 0 && g.dropInvalid(invalid) {
			continue
		}
		plan = d.Plan(state, g.effective(), memory)
		progress = g.answer(plan.Steps)
	}
	result := &Generated{Draft: g.root, Unexpressed: g.unexpressed(), Problems: append(invalid, plan.Diagnostics.Errors()...)}
	if !plan.Steps.Empty() && !plan.State.RawEquals(state) {
		result.Differs = plan.Steps
	}
	for _, v := range g.values {
		if g.withinIgnored(v.path) {
			continue
		}
		if v.whyDropped != "" && v.input == nil && (v.ignored || v.whyDropped == isSecret || !g.harmless(v)) {
			result.Omitted = append(result.Omitted, Omission{v.path, v.whyDropped})
		}
		if v.ignored {
			result.Ignored = append(result.Ignored, v.path)
		}
	}
	for _, block := range g.blocks {
		if result.Ignored = append(result.Ignored, block.Path); block.Reason != "" {
			result.Omitted = append(result.Omitted, block)
		}
	}
	return result
}

// withGroups adds the top-level groups that state leaves out because they have only defaults and chosen values.
func (g *generator) withGroups(state cty.Value) cty.Value {
	members := state.AsValueMap()
	for _, b := range g.Root.Blocks {
		if b.Slots == nil && len(b.Elements(members[b.Name])) == 0 {
			group := g.drafter.renderer.body(b, position{prior: missing, config: missing})
			members[b.Name] = b.Collect([]cty.Value{group.value})
		}
	}
	return cty.ObjectVal(members)
}

// addSections drafts a block for each key that only a block of free entries can describe. State has none until one
// is configured.
func (g *generator) addSections() {
	for i, b := range g.Root.Blocks {
		free := slices.IndexFunc(b.Attrs, func(a *Attr) bool { return a.Entries() != nil && a.Address().Relative() })
		if free < 0 || b.Class != "" || b.Slots.key == "" || g.style.WorthStating == nil {
			continue
		}
		sections := map[model.Key]map[string]cty.Value{}
		for address := range g.unexpressed().Settings {
			if key, option := address.Split(); option != "" && g.Model.SlotOf(address) == "" && g.style.WorthStating(address, g.object) {
				if sections[key] == nil {
					sections[key] = map[string]cty.Value{}
				}
				sections[key][option] = cty.StringVal(g.object.Get(address))
			}
		}
		for _, key := range model.Sorted(sections) {
			if slot, err := b.Slots.parse(b.Slots.spell(key)); err == nil && slot == key {
				element := cty.ObjectVal(map[string]cty.Value{b.Slots.key: b.Slots.spell(key), b.Attrs[free].Name: cty.MapVal(sections[key])})
				g.root.Nested[i] = append(g.root.Nested[i], g.body(b, element, key, cty.GetAttrPath(b.Name)))
				delete(g.covered, key.At("*"))
				for _, v := range g.root.Nested[i][len(g.root.Nested[i])-1].values {
					if v.written = true; v.key != "" {
						g.covered[v.addresses[0]] = true
					}
				}
			}
		}
	}
}

// writeIdentities writes what ties a block to its device, where no slot does.
func (g *generator) writeIdentities(draft *Draft) {
	if slots := draft.Block.Slots; slots != nil && slots.similar != nil {
		for _, v := range draft.values {
			v.written = v.written || slices.Contains(slots.similar.identity, v.attr.Name) && !g.serverChose(v, v.addresses[0]) && !g.absent(v.addresses[:1])
		}
	}
	for _, inner := range slices.Concat(draft.Nested...) {
		g.writeIdentities(inner)
	}
}

// useExactSize keeps a replacement from getting a smaller disk than the object has, or the default for one that
// rounds to nothing.
func (g *generator) useExactSize(v *draftValue) {
	if g.style.Exact == nil || v.value.Type() != cty.Number || len(v.addresses) != 1 {
		return
	}
	if slot := v.addresses[0].Key(); identical(v.value, cty.Zero) || !v.attr.Values().means(g.Model.Schema, v.value, slot, g.object) {
		if exact := g.style.Exact(v.addresses[0], g.object); v.attr.Values().means(g.Model.Schema, exact, slot, g.object) {
			v.value = exact
		}
	}
}

// leaveToServer shortens a Completed value by what the server chose, which a new object would not find.
func (g *generator) leaveToServer(v *draftValue) {
	if setting := v.attr.Setting(); setting == nil || !setting.completed || g.style.WorthStating == nil {
		return
	}
	texts := make([]string, len(v.addresses))
	for i, address := range v.addresses {
		if texts[i] = g.object.Get(address); g.serverChose(v, address) && !g.style.WorthStating(address, g.object) {
			texts[i] = Unstated
		}
	}
	v.value = v.attr.Codec().Spell(texts)
}

func (g *generator) dropSecrets() {
	for _, v := range g.values {
		isSet := present(v.value) && !identical(v.value, v.attr.blank())
		declared := v.attr.IsSensitive || slices.Contains(g.style.Secrets, v.attr.Name) || slices.ContainsFunc(v.addresses, func(address model.Address) bool { return g.Model.Field(address).Secret })
		switch {
		case declared && (isSet || v.attr.IsRequired && g.style.Rebuilds):
		case isSet && g.style.Secret != nil && v.value.Type() == cty.String && g.style.Secret(v.key, v.value.AsString()):
		case v.input != nil && g.style.Secret != nil && g.style.Secret("", v.input.Value):
		default:
			continue
		}
		switch inSet := g.isInSet(v.path); {
		case !g.style.Rebuilds || inSet && !v.attr.IsRequired:
			g.dropValue(v, isSecret)
		case inSet:
			v.written, v.whyDropped, v.input = true, isSecret, &Input{Secret: true}
			g.blocks = append(g.blocks, Omission{Path: v.path[:1]})
		default:
			// A null entry of a map asks for its removal.
			g.dropValue(v, isSecret)
			v.input, v.ignored = &Input{Secret: true}, v.ignored || v.key != ""
		}
	}
}

// isInSet reports whether a path leads into a set of blocks, where ignore_changes cannot follow.
func (g *generator) isInSet(path cty.Path) bool {
	return slices.ContainsFunc(g.Root.Blocks, func(b *Block) bool { return b.Type().IsSetType() && path.HasPrefix(cty.GetAttrPath(b.Name)) })
}

// writeWhatDiffers compares the bare configuration with the values in force, as if an apply had stated them all.
func (g *generator) writeWhatDiffers(whole cty.Value) {
	inForce := g.object.Clone()
	for address, value := range g.DecodeState(whole, g.object).Inputs().Settings {
		if inForce.Get(address) == "" && g.Model.Field(address).OnServer() {
			inForce.Set(address, value)
		}
	}
	desired := g.DecodeConfig(g.root.Value(), g.object, g.prior)
	steps := g.compare(desired, g.prior, inForce, converge.Memory{Observed: inForce, LastApplied: inForce}).Steps
	for _, v := range g.values {
		worth := g.style.WorthStating != nil && slices.ContainsFunc(v.addresses, func(address model.Address) bool {
			return g.serverChose(v, address) && g.object.Get(address) != "" && g.style.WorthStating(address, g.object)
		})
		v.written = v.written || v.whyDropped == "" && (worth || steps.Has(v.addresses...))
	}
}

// writeAbsence is needed because an absent key meets a dialect's default, which a creation sends all the same.
func (g *generator) writeAbsence(v *draftValue) {
	setting := v.attr.Setting()
	if !g.style.Rebuilds || setting == nil || len(v.addresses) != 1 || setting.DefaultAt(0) == "" || v.input != nil {
		return
	}
	address := v.addresses[0]
	if field := g.Model.Field(address); g.object.Get(address) != "" || field.Default != "" || field.DefaultFrom != "" || !field.OnServer() ||
		g.serverChose(v, address) || g.harmless(v) {
		return
	}
	if texts, err := setting.decode(v.attr.blank()); err == nil && texts[0] == "" {
		v.value, v.written = v.attr.blank(), true
	}
}

func (g *generator) harmless(v *draftValue) bool {
	return g.style.Rebuilds && g.style.Harmless != nil && len(v.addresses) == 1 && g.style.Harmless(v.addresses[0], g.object)
}

func (g *generator) serverChose(v *draftValue, address model.Address) bool {
	return v.attr.Setting() != nil && v.attr.Setting().Omission(g.Model.Field(address)) == model.ServerChoice
}

// answer writes the values that a plan would change, or ignores them. It reports whether anything was left to do.
func (g *generator) answer(steps converge.Steps) (progress bool) {
	for _, v := range g.values {
		if writable := v.whyDropped == "" && v.input == nil; (!v.written || !writable) && !v.ignored && steps.Has(v.addresses...) {
			v.written, v.ignored, progress = writable, !writable, true
		}
	}
	return progress
}

// dropInvalid takes out what validation refuses. It reports whether anything was left to take out.
func (g *generator) dropInvalid(invalid diag.List) (progress bool) {
	for _, problem := range invalid {
		reason := strings.TrimSuffix(strings.TrimPrefix(problem.Detail, diag.PathString(problem.Path)+": "), ".")
		if i := slices.IndexFunc(g.values, func(v *draftValue) bool { return v.written && v.path.Equals(problem.Path) }); i >= 0 {
			g.dropValue(g.values[i], reason)
			progress = true
		} else {
			progress = g.ignoreBlocks(problem.Path, reason) || progress
		}
	}
	return progress
}

func (g *generator) dropValue(v *draftValue, reason string) {
	if v.written, v.whyDropped = false, reason; v.attr.IsRequired || v.attr.NamesSlot() {
		g.ignoreBlocks(v.path, reason)
	}
}

// ignoreBlocks leaves out the top-level list that a path leads into, since its blocks are only valid whole.
func (g *generator) ignoreBlocks(path cty.Path, reason string) bool {
	i := slices.IndexFunc(g.Root.Blocks, func(b *Block) bool { return path.HasPrefix(cty.GetAttrPath(b.Name)) })
	if i < 0 || g.withinIgnored(path) {
		return false
	}
	for _, draft := range g.root.Nested[i] {
		draft.ignored = true
	}
	g.blocks = append(g.blocks, Omission{path[:1], diag.PathString(path) + ": " + reason})
	return true
}

func (g *generator) withinIgnored(path cty.Path) bool {
	return slices.ContainsFunc(g.blocks, func(o Omission) bool { return path.HasPrefix(o.Path) })
}

// effective returns the configuration as a plan gets it.
func (g *generator) effective() cty.Value {
	config := g.root.value(true)
	if len(g.blocks) > 0 {
		members := config.AsValueMap()
		for _, omission := range g.blocks {
			name := diag.PathString(omission.Path)
			members[name] = g.state.GetAttr(name)
		}
		config = cty.ObjectVal(members)
	}
	if g.style.Supply != nil {
		return g.style.Supply(config)
	}
	return config
}

func (g *generator) unexpressed() model.Object {
	rest := model.NewObject(nil)
	for slot, class := range g.object.Devices {
		if !g.coveredSlots[slot] {
			rest.Devices[slot] = class
		}
	}
	for address, value := range g.object.Settings {
		// LIST:WORD is a second address for one word of a list.
		list, _, _ := strings.Cut(string(address), ":")
		covered := g.covered[address] || g.covered[model.Address(list)] || g.covered[address.Key().At("*")]
		// A device is named as a whole.
		if !covered && rest.Devices[address.Key()] == "" && !g.Model.Same(address, "", value, g.object) {
			rest.Set(address, value)
		}
	}
	return rest
}
