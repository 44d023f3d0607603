package converge

import (
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/diag"
)

// Style has the choices in generating a configuration that a dialect does not settle. Each function may be nil.
type Style struct {
	// Worth reports whether a value that the server can choose was more likely a person's choice.
	Worth func(address string, observed Settings) bool
	// Exact returns a number that state has rounded, in the attribute's unit.
	Exact func(address string, observed Settings) cty.Value
	// Secret reports whether a text must stay out of the configuration although its field is no secret.
	Secret func(name, text string) bool
	// Supply completes a configuration as the provider does before a plan.
	Supply func(config cty.Value) cty.Value
}

// Generated is a configuration for an object that exists.
type Generated struct {
	*Draft
	// Omitted has the values that state has and the configuration cannot have.
	Omitted []Omission
	// Unexpressed has the addresses of the settings and devices that the dialect has no word for.
	Unexpressed []string
	// Differs has the steps that a plan of the configuration takes all the same. Problems are that plan's errors.
	Differs  Steps
	Problems diag.List
}

// Omission is an attribute, a map entry or a top-level list of blocks that a configuration leaves out.
type Omission struct {
	Path   cty.Path
	Reason string
	// Ignored is set if only ignore_changes keeps a plan from changing it.
	Ignored bool
}

const isSecret = "it is a secret"

type generator struct {
	*Dialect
	drafter
	style  Style
	state  cty.Value
	root   *Draft
	blocks []Omission
}

// Generate returns the shortest configuration that describes an imported state. It has the values whose omission
// would be a step if the configuration owned everything, so that the object would be the same if it were made anew.
func (d *Dialect) Generate(state cty.Value, memory Memory, style Style) *Generated {
	held := d.DecodeState(state, memory.Observed)
	observed := memory.Observed
	if observed == nil {
		observed = held.Settings()
	}
	g := &generator{Dialect: d, drafter: drafter{renderer: d.renderer(observed, held), covered: map[string]bool{}}, style: style, state: state}
	g.root = g.body(d.Root, g.withGroups(state), "", nil)
	g.addSections()
	for _, v := range g.values {
		g.unround(v)
	}
	g.barSecrets()
	g.writeIdentities(g.root)
	g.writeWhatDiffers()

	var plan Plan
	var invalid diag.List
	for progress := true; progress; {
		if invalid = d.Validate(g.root.Value()).Errors(); len(invalid) > 0 && g.bar(invalid) {
			continue
		}
		plan = d.Plan(state, g.effective(), memory)
		progress = g.answer(plan.Steps)
	}
	result := &Generated{Draft: g.root, Unexpressed: g.unexpressed(), Problems: append(invalid, plan.Diagnostics.Errors()...)}
	if len(plan.Steps) > 0 && !plan.State.RawEquals(state) {
		result.Differs = plan.Steps
	}
	for _, v := range g.values {
		if v.barred != "" && !g.withinIgnored(v.path) {
			result.Omitted = append(result.Omitted, Omission{v.path, v.barred, v.ignored})
		}
	}
	result.Omitted = append(result.Omitted, g.blocks...)
	return result
}

// withGroups adds the top-level groups that state leaves out because they have only defaults and chosen values.
func (g *generator) withGroups(state cty.Value) cty.Value {
	members := state.AsValueMap()
	for _, b := range g.Root.Blocks {
		if b.Slots == nil && len(b.Elements(members[b.Name])) == 0 {
			group := g.drafter.renderer.body(b, sources{prior: missing, config: missing})
			members[b.Name] = b.Collect([]cty.Value{group.value})
		}
	}
	return cty.ObjectVal(members)
}

// addSections drafts a block for each key that only a block of free entries can describe. State has none until one
// is configured.
func (g *generator) addSections() {
	for i, b := range g.Root.Blocks {
		free := slices.IndexFunc(b.Attrs, func(a *Attr) bool { return a.Entries != nil && a.ofSlot() })
		if free < 0 || b.Class != "" || b.Slots.key == "" || g.style.Worth == nil {
			continue
		}
		sections := map[string]map[string]cty.Value{}
		for _, address := range g.unexpressed() {
			if key, option := Split(address); option != "" && g.Model.deviceOf(address) == "" && g.style.Worth(address, g.settings) {
				if sections[key] == nil {
					sections[key] = map[string]cty.Value{}
				}
				sections[key][option] = cty.StringVal(g.settings[address])
			}
		}
		for _, key := range sortedAddresses(sections) {
			if slot, err := b.Slots.parse(b.Slots.spell(key)); err == nil && slot == key {
				element := cty.ObjectVal(map[string]cty.Value{b.Slots.key: b.Slots.spell(key), b.Attrs[free].Name: cty.MapVal(sections[key])})
				g.root.Nested[i] = append(g.root.Nested[i], g.body(b, element, key, cty.GetAttrPath(b.Name)))
				delete(g.covered, key+".*")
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
			identifies := slices.Contains(slots.similar.identity, v.attr.Name) && !g.Model.Field(v.addresses[0]).Chosen
			v.written = v.written || identifies && g.settings[v.addresses[0]] != ""
		}
	}
	for _, inner := range slices.Concat(draft.Nested...) {
		g.writeIdentities(inner)
	}
}

// unround keeps a replacement from getting a smaller disk than the object has.
func (g *generator) unround(v *draftValue) {
	if g.style.Exact == nil || v.value.Type() != cty.Number || len(v.addresses) != 1 {
		return
	}
	if slot := Key(v.addresses[0]); !g.Model.means(v.attr, v.value, slot, g.settings) {
		if exact := g.style.Exact(v.addresses[0], g.settings); g.Model.means(v.attr, exact, slot, g.settings) {
			v.value = exact
		}
	}
}

func (g *generator) barSecrets() {
	for _, v := range g.values {
		if identical(v.value, v.attr.blank()) {
			continue
		}
		declared := v.attr.IsSensitive || slices.ContainsFunc(v.addresses, func(address string) bool { return g.Model.Field(address).Secret })
		if declared || g.style.Secret != nil && v.value.Type() == cty.String && g.style.Secret(v.key, v.value.AsString()) {
			g.barValue(v, isSecret)
		}
	}
}

// writeWhatDiffers compares the bare configuration with the values in force, as if an apply had stated them all.
func (g *generator) writeWhatDiffers() {
	inForce := g.settings.Clone()
	for address, value := range g.held.Inputs() {
		if inForce[address] == "" && g.Model.Field(address).Role == Setting {
			inForce[address] = value
		}
	}
	desired := g.DecodeConfig(g.root.Value(), g.settings, g.held)
	steps := g.Model.compare(desired, g.held, Memory{Observed: inForce, Intent: inForce}, false).Steps
	for _, v := range g.values {
		worth := g.style.Worth != nil && slices.ContainsFunc(v.addresses, func(address string) bool {
			return g.Model.Field(address).Chosen && g.settings[address] != "" && g.style.Worth(address, g.settings)
		})
		v.written = v.written || v.barred == "" && (worth || steps.Has(v.addresses...))
	}
}

// answer writes the values that a plan would change, or ignores them. It reports whether anything was left to do.
func (g *generator) answer(steps Steps) (progress bool) {
	for _, v := range g.values {
		if !v.written && !v.ignored && steps.Has(v.addresses...) {
			v.written, v.ignored, progress = v.barred == "", v.barred != "", true
		}
	}
	return progress
}

// bar takes out what validation refuses. It reports whether anything was left to take out.
func (g *generator) bar(invalid diag.List) (progress bool) {
	for _, problem := range invalid {
		reason := strings.TrimSuffix(strings.TrimPrefix(problem.Detail, diag.PathString(problem.Path)+": "), ".")
		if i := slices.IndexFunc(g.values, func(v *draftValue) bool { return v.written && v.path.Equals(problem.Path) }); i >= 0 {
			g.barValue(g.values[i], reason)
			progress = true
		} else {
			progress = g.ignoreBlocks(problem.Path, reason) || progress
		}
	}
	return progress
}

func (g *generator) barValue(v *draftValue, reason string) {
	if v.written, v.barred = false, reason; v.attr.IsRequired || v.attr.namesSlot {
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
	g.blocks = append(g.blocks, Omission{path[:1], diag.PathString(path) + ": " + reason, true})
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

func (g *generator) unexpressed() (addresses []string) {
	for address, value := range g.settings {
		key, device := Key(address), g.Model.deviceOf(address)
		// LIST:WORD is a second address for one word of a list.
		list, _, _ := strings.Cut(address, ":")
		switch {
		case g.covered[address], g.covered[list], g.covered[key+".*"], strings.HasPrefix(address, "@"):
		case device != "" && !g.covered[device] && g.settings[device] != "":
			// The device is named as a whole.
		case g.Model.Field(address).Role == Device || !g.Model.Same(address, "", value, g.settings):
			addresses = append(addresses, address)
		}
	}
	slices.SortFunc(addresses, NaturalOrder)
	return addresses
}
