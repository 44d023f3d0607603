package converge

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// Memory is what earlier runs learned about an object that neither the server nor public state can tell.
type Memory struct {
	// Observed is the last read. It is nil for a state that another provider wrote and we have not refreshed.
	Observed Settings `json:"observed,omitempty"`
	// Intent is the intent of our last apply, without secrets.
	Intent Settings `json:"intent,omitempty"`
	// Inherits is set for an object that was made as a copy of another.
	Inherits bool `json:"inherits,omitempty"`
	// Adopted is set for an object that we did not create.
	Adopted bool `json:"adopted,omitempty"`
}

// comparison decides, address by address, who owns a value and whether it needs a step.
type comparison struct {
	*Proposal
	desired, held *Desired
	adopted       bool
	// unrefreshed is set when Observed comes from another provider's state, which writes zeros for what is absent.
	unrefreshed bool
	// context is Observed with the configuration laid over it.
	context Settings
	// leftAlone has the devices that the configuration lacks and does not own.
	leftAlone map[string]bool
}

func (m *Model) newProposal(observed Settings, memory Memory) *Proposal {
	return &Proposal{Model: m, Observed: observed, Earlier: memory.Intent, Inherits: memory.Inherits, unknown: map[string]bool{}}
}

func (m *Model) compare(desired, held *Desired, memory Memory, creating bool) *Proposal {
	c := &comparison{desired: desired, held: held, adopted: memory.Adopted, leftAlone: map[string]bool{}}
	observed := memory.Observed
	if c.unrefreshed = observed == nil && !creating; c.unrefreshed {
		observed = held.Settings()
	}
	c.Proposal = m.newProposal(observed, memory)
	c.Creating, c.Partial, c.Intent = creating, desired.Partial, m.Intent(desired)
	c.Inherits = c.Inherits || m.NamesSource(desired) || m.NamesSource(held)

	c.compareDevices()
	c.context = c.Predicted()
	maps.Copy(c.context, c.Intent)
	wants := c.withDropped()
	// What a setting means may depend on another, which is settled first.
	var dependent []string
	for _, address := range slices.Sorted(maps.Keys(wants)) {
		if field := m.Field(address); field.Needs != nil {
			dependent = append(dependent, address)
		} else {
			c.compareSetting(address, wants[address], field)
		}
	}
	for _, address := range dependent {
		c.compareSetting(address, wants[address], m.Field(address))
	}
	slices.SortFunc(c.Steps, func(a, b Step) int { return NaturalOrder(a.Address, b.Address) })
	return c.Proposal
}

// Intent returns a configuration's known, stated values, also the empty ones, and the defaults of omitted steering.
func (m *Model) Intent(desired *Desired) Settings {
	intent := Settings{}
	for address, want := range desired.Wants {
		if !want.Unknown && (want.Stated || want.Value != "" && m.Field(address).inState()) {
			intent[address] = want.Value
		}
	}
	for at, l := range desired.layouts {
		if slots := at.block.Slots; slots.similar != nil && len(l.slots) > 1 {
			intent[OrderOf(slots.family)] = strings.Join(l.slots, ",")
		}
	}
	return intent
}

func (c *comparison) statedEarlier(address string) bool {
	_, stated := c.Earlier[address]
	return stated
}

func (c *comparison) compareDevices() {
	for slot, want := range c.desired.Wants {
		if want.attr == nil && want.Value != c.Observed[slot] {
			c.Steps = append(c.Steps, Step{Address: slot, From: c.Observed[slot], To: want.Value, Stated: true, Path: want.Path})
		}
	}
	for at, l := range c.desired.layouts {
		if l.undecided {
			c.Undecided = append(append(c.Undecided, at.block.Class), at.block.Classes...)
		} else if len(l.slots) == 0 && c.Inherits {
			// A list that is written empty also speaks of what a copy has inherited and state does not show.
			for _, slot := range c.Observed.Devices(at.block.Class) {
				if _, inState := c.held.Wants[slot]; !inState && at.block.Slots.Holds(slot) {
					c.Steps = append(c.Steps, Step{Address: slot, From: at.block.Class, Path: cty.GetAttrPath(at.block.Name)})
				}
			}
		}
	}
	unconfigured := map[*Block][]string{}
	for _, slot := range c.extraDevices() {
		held := c.held.Wants[slot]
		b := held.list.block
		l, written := c.desired.layouts[held.list]
		emptied := written && len(l.slots) == 0
		switch {
		case l.undecided || c.Partial && c.undecidedFor(slot), slices.Contains(c.desired.spared, slot):
			c.leftAlone[slot] = true
		case c.statedEarlier(slot), emptied && !b.Permanent:
			c.remove(slot, held)
		case b.Shared, c.Inherits, b.Max == 1 && written && c.Observed[l.slots[0]] == b.Class:
			c.leftAlone[slot] = true
		case c.adopted && !c.describes(held.Value):
			c.leftAlone[slot] = true
			unconfigured[b] = append(unconfigured[b], slot)
		default:
			c.remove(slot, held)
		}
	}
	for _, b := range slices.SortedFunc(maps.Keys(unconfigured), func(a, b *Block) int { return NaturalOrder(unconfigured[a][0], unconfigured[b][0]) }) {
		slots := strings.Join(unconfigured[b], ", ")
		c.Warn(nil, "has "+slots+", which the configuration does not describe",
			fmt.Sprintf("There is no %s block, so %s is left as it is. Add one for each device to manage them.", b.Name, slots))
	}
}

// extraDevices looks at state, which holds exactly the devices that the dialect can express.
func (c *comparison) extraDevices() (slots []string) {
	for slot, held := range c.held.Wants {
		if held.attr != nil || held.Value == "" || c.Observed[slot] != held.Value {
			continue
		}
		if _, wanted := c.desired.Wants[slot]; !wanted {
			slots = append(slots, slot)
		}
	}
	slices.SortFunc(slots, NaturalOrder)
	return slots
}

// remove takes out a device, unless every object of this kind has one.
func (c *comparison) remove(slot string, held Want) {
	if c.leftAlone[slot] = held.list.block.Permanent; !c.leftAlone[slot] {
		c.Steps = append(c.Steps, Step{Address: slot, From: held.Value, Path: held.Path[:1]})
	}
}

// undecidedFor reports whether a list that is not known yet might claim the slot.
func (c *comparison) undecidedFor(slot string) bool {
	for at, l := range c.desired.layouts {
		if l.undecided && at.block.Slots.Holds(slot) {
			return true
		}
	}
	return false
}

// describes reports whether the configuration has a block for any device of the class.
func (c *comparison) describes(class string) bool {
	for at := range c.desired.layouts {
		if at.block.Class == class && at.block.Classes == nil {
			return true
		}
	}
	for _, want := range c.desired.Wants {
		if want.attr == nil && want.Value == class {
			return true
		}
	}
	return false
}

// withDropped adds, as omitted, the settings that are in state and whose block or map entry the configuration lacks.
func (c *comparison) withDropped() map[string]Want {
	wants := maps.Clone(c.desired.Wants)
	for address, held := range c.held.Wants {
		if _, wanted := wants[address]; wanted || held.attr == nil || held.attr.IsOutput ||
			c.desired.layouts[held.list].undecided || slices.Contains(c.desired.openMaps, Key(address)) {
			continue
		}
		if b := held.list.block; b == nil || b.Class == "" {
			wants[address] = Want{Path: held.Path[:1], attr: held.attr, blockless: true, rides: c.ridesOn(held)}
		}
	}
	return wants
}

func (c *comparison) ridesOn(held Want) string {
	if c.leftAlone[held.list.slot] {
		return held.list.slot
	}
	return ""
}

func (c *comparison) compareSetting(address string, want Want, field *Field) {
	if want.attr == nil || field.Role == Steering {
		if want.attr != nil && want.Unknown {
			c.openSteering = append(c.openSteering, address)
		}
		return
	}
	step := Step{Address: address, From: c.Observed[address], To: want.Value, Stated: want.Stated, Unknown: want.Unknown, Path: want.Path}
	step.predates = c.adoptable(want.attr) && !c.statedEarlier(address)
	device := c.Model.deviceOf(address)
	isNew := c.Creating || c.adds(device)
	if isNew {
		step.From = ""
	}
	if device != "" && c.context[device] == "" {
		if want.Stated && want.Value != "" && !c.Partial && (!c.Creating || !c.Inherits) {
			c.Warn(want.Path, "has no "+device, step.Name()+" has no effect until that device exists.")
		}
		return
	}
	recorded, _ := c.held.Stated(address)
	if field.inState() || field.Secret && step.From == Masked && recorded != "" {
		step.From = recorded
	}
	unknown := func(other string) bool { return other != "" && c.desired.Wants[other].Unknown }
	if !isNew && (unknown(field.DefaultFrom) || slices.ContainsFunc(field.Needs, unknown)) {
		step.Unknown = want.Stated || field.Insists
		c.Unknown(address)
	}

	var needed bool
	switch {
	case field.inState():
		needed = c.stateOnlyNeeded(step, field, want, isNew)
	case step.From != "" && c.versioned(want):
		version := want.attr.version
		needed = c.desired.Wants[version].Unknown || c.desired.Wants[version].Value != c.held.Wants[version].Value
	case step.Unknown:
		needed = true
	case want.Stated && c.Creating && c.Inherits:
		needed = true
	case want.Stated, field.Insists:
		needed = !c.met(step, field)
	default:
		needed = c.omittedNeeded(step, field, want, isNew)
	}
	if needed {
		c.Steps = append(c.Steps, step)
	}
	if needed && !step.Stated && !step.Unknown {
		c.context.Set(address, step.To)
	}
	if needed && want.attr.IsWriteOnly && want.attr.version != "" {
		c.Unknown(address) // Or else the plan would have nothing to show.
	}
}

func (c *comparison) adoptable(a *Attr) bool {
	return c.adopted && (a.IsAdoptable || a.olderState != "" && present(member(c.held.source, a.olderState)))
}

// versioned reports whether a write-only secret goes by a version that both state and configuration have.
func (c *comparison) versioned(want Want) bool {
	return want.attr.version != "" && c.desired.Gives(want.attr.version) && c.held.Gives(want.attr.version)
}

// met reports whether the server has the step's value already. A secret that nobody can check counts as met.
func (c *comparison) met(step Step, field *Field) bool {
	if field.Secret && step.To != "" && step.From != "" && (step.From == Masked || step.To == Masked) {
		return true
	}
	return c.Model.Same(step.Address, step.To, step.From, c.context)
}

func (c *comparison) stateOnlyNeeded(step Step, field *Field, want Want, isNew bool) bool {
	switch {
	case isNew:
		return step.Unknown || step.To != "" && !want.blockless
	case field.Role == Stored:
		if step.From == "" {
			step.From = want.attr.DefaultAt(0)
		}
	case step.From == "", field.Role == Origin && (!want.Stated || step.To == "" && !step.Unknown):
		return false
	}
	return step.Unknown || !c.met(step, field)
}

func (c *comparison) omittedNeeded(step Step, field *Field, want Want, isNew bool) bool {
	chosen := field.Chosen || field.Needed && step.To == ""
	if isNew {
		if inherited := c.Creating && c.Inherits; inherited || chosen && step.To == "" {
			c.Unknown(step.Address)
			return false
		}
		return step.To != "" && !c.met(step, field)
	}
	if chosen || step.From == "" || c.met(step, field) {
		return false
	}
	if c.statedEarlier(step.Address) {
		return true
	}
	if c.unrefreshed && step.From == "0" || slices.Contains(want.attr.Tolerated, field.Kind.Canonical(step.From)) {
		return false
	}
	// A setting that needs a device does nothing without it, and state has no block to show it in.
	if want.rides != "" && c.Observed[want.rides] == "" {
		return false
	}
	// A secret that no state of an adopted object has held could not be put back, and generated configurations lack it.
	recorded, _ := c.held.Stated(step.Address)
	loose := want.attr.IsLoose || c.adoptable(want.attr) || c.adopted && field.Secret && recorded == Masked
	return !c.Inherits && !loose && !c.leftAlone[want.rides] && !c.leftAlone[Key(step.Address)]
}
