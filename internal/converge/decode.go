package converge

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/diag"
)

// Want is what a configuration asks of one address.
type Want struct {
	// Value is the stated value, or else the dialect's default.
	Value           string
	Stated, Unknown bool
	Path            cty.Path

	attr *Attr
	// list is the list of the nearest block that has slots.
	list place
	// blockless is set when the configuration lacks the block around the attribute.
	blockless bool
	// rides names an absent device whose block would hold this setting. If the device is left alone, so is this.
	rides string
}

// place identifies a list of blocks: its type, and the slot of the block around it.
type place struct {
	block *Block
	slot  string
}

// Desired is a configuration, or a state, in the model's terms.
type Desired struct {
	Wants map[string]Want
	// Partial is set while unknown values hide which devices or entries are meant.
	Partial bool

	layouts map[place]layout
	// spared are the slots that the configuration asks to have left alone.
	spared []string
	// listed are the slots of Shared blocks that lack a required attribute, and so came from no configuration.
	listed []string
	// openMaps are the keys whose map attribute is unknown.
	openMaps []string
	// earlier is the intent of the apply that led to a state.
	earlier Settings
	// source is the state that was decoded.
	source cty.Value
}

// Stated returns the known, stated value of an address.
func (d *Desired) Stated(address string) (string, bool) {
	want := d.Wants[address]
	if !want.Stated || want.Unknown {
		return "", false
	}
	return want.Value, true
}

// After returns a decoded state that knows what our last apply stated, so that blocks keep to those devices.
func (d *Desired) After(intent Settings) *Desired {
	d.earlier = intent
	return d
}

// Inputs returns the values that are not empty and that a configuration could have stated.
func (d *Desired) Inputs() Settings {
	inputs := d.Settings()
	for address, want := range d.Wants {
		if want.attr != nil && want.attr.IsOutput || slices.Contains(d.listed, Key(address)) {
			delete(inputs, address)
		}
	}
	return inputs
}

// Echoes returns a state's inputs without those that it would have from the server even if nobody had stated them.
func (d *Desired) Echoes() Settings {
	inputs := d.Inputs()
	for address, want := range d.Wants {
		if a := want.attr; a != nil && a.IsComputed && a.IsLoose {
			delete(inputs, address)
		}
	}
	return inputs
}

// Gives reports whether an address is stated with a value that is unknown or not empty.
func (d *Desired) Gives(address string) bool {
	want := d.Wants[address]
	return want.Unknown || want.Stated && want.Value != ""
}

// Settings returns the known, stated values.
func (d *Desired) Settings() Settings {
	settings := make(Settings, len(d.Wants))
	for address := range d.Wants {
		value, _ := d.Stated(address)
		settings.Set(address, value)
	}
	return settings
}

// NamesSource reports whether the object is described as a copy of another.
func (m *Model) NamesSource(d *Desired) bool {
	for address, field := range m.Fields {
		if field.Source && d.Gives(address) {
			return true
		}
	}
	return false
}

type decoder struct {
	*Desired
	model    *Model
	observed Settings
	// held is the prior state, when a configuration is decoded for an existing object.
	held *Desired
	// state is set when a state is decoded, whose outputs count too.
	state    bool
	problems diag.List
}

// scope is where in a value the decoder is.
type scope struct {
	path      cty.Path
	slot      string
	class     string
	list      place
	blockless bool
	// noDevice skips the slot's own options, because the block says that nothing is there.
	noDevice bool
	rides    string
}

// Validate returns what is wrong with a configuration, as far as its values are known.
func (d *Dialect) Validate(config cty.Value) diag.List {
	x := d.decoder(nil)
	x.body(d.Root, d.respelled(config), scope{})
	d.noteWritten(config, x.Desired)
	if d.Check != nil && !x.problems.Failed() {
		x.problems = append(x.problems, d.Check(config)...)
	}
	if d.Model.Check != nil && !x.problems.Failed() {
		return append(x.problems, d.Model.Check(x.Desired)...)
	}
	return x.problems
}

// DecodeState reads a state, matching its blocks to the observed devices.
func (d *Dialect) DecodeState(state cty.Value, observed Settings) *Desired {
	x := d.decoder(observed)
	x.state, x.source = true, state
	x.body(d.Root, state, scope{})
	return x.Desired
}

// DecodeConfig reads a configuration. It reports no problems: Validate has judged what the user wrote, and the rest
// came from the server by way of ignore_changes.
func (d *Dialect) DecodeConfig(config cty.Value, observed Settings, held *Desired) *Desired {
	x := d.decoder(observed)
	x.held = held
	x.body(d.Root, d.respelled(config), scope{})
	return x.Desired
}

func (d *Dialect) decoder(observed Settings) *decoder {
	return &decoder{
		Desired: &Desired{Wants: make(map[string]Want, 128), layouts: map[place]layout{}},
		model:   d.Model, observed: observed,
	}
}

func (d *decoder) invalid(path cty.Path, err error) {
	name := diag.PathString(path)
	d.problems.Fail(path, "Invalid value for "+name, fmt.Sprintf("%s: %s.", name, err))
}

func (d *decoder) body(b *Block, object cty.Value, at scope) {
	if !at.blockless && !at.noDevice {
		d.implied(b, at)
	}
	for _, a := range b.Attrs {
		d.attr(a, member(object, a.Name), at)
	}
	for _, nested := range b.Blocks {
		inner := at
		inner.path = at.path.GetAttr(nested.Name)
		if value := member(object, nested.Name); nested.Slots == nil {
			d.group(nested, value, inner)
		} else {
			d.list(nested, value, inner)
		}
	}
}

func (d *decoder) group(b *Block, value cty.Value, at scope) {
	elements := b.Elements(value)
	switch {
	case !value.IsKnown():
		d.body(b, undecided, at)
	case len(elements) > 1:
		d.invalid(at.path, fmt.Errorf("takes one block, not %d", len(elements)))
	case len(elements) == 0 && d.observed != nil && !b.fits(at.slot, d.observed):
		// The block is for another kind of object, so its absence asks for nothing.
	case len(elements) == 0:
		at.blockless = true
		d.body(b, missing, at)
	default:
		at.path = b.elementPath(at.path, 0)
		d.body(b, elements[0], at)
	}
}

func (d *decoder) list(b *Block, value cty.Value, at scope) {
	here := place{b, at.slot}
	l := d.lay(b, here, value, at.path)
	if l.undecided || present(value) && (len(l.slots) > 0 || b.Shape == ObjectList) {
		d.layouts[here] = l
	}
	d.Partial = d.Partial || l.undecided
	if b.Max > 0 && len(l.slots) > b.Max {
		d.invalid(at.path, fmt.Errorf("takes at most %d blocks", b.Max))
	}
	for i, slot := range l.slots {
		inner := at
		inner.path, inner.slot, inner.list = b.elementPath(at.path, i), slot, here
		inner.noDevice = b.switchedOff(l.elements[i])
		if b.Shared && slices.ContainsFunc(b.Attrs, func(a *Attr) bool { return a.IsRequired && a.NoEffect != "" && member(l.elements[i], a.Name).IsNull() }) {
			d.listed = append(d.listed, slot)
		}
		if inner.class = b.classOf(l.elements[i]); inner.class == Ignore {
			d.spare(slot)
			continue
		}
		if inner.class != b.Class && !b.takes(inner.class) {
			d.invalid(inner.path, fmt.Errorf("its type must be one of %s, %s, %s", b.Class, strings.Join(b.Classes, ", "), Ignore))
		} else if b.Class != "" {
			d.device(inner)
		} else if slot != "" && slices.Index(l.slots, slot) < i {
			d.invalid(inner.path, fmt.Errorf("%s is given twice", slot))
		}
		d.body(b, l.elements[i], inner)
	}
	if slot := b.Slots.fixed; slot != "" && len(l.slots) == 0 && b.hasOuterSettings() {
		at.slot, at.list, at.blockless, at.noDevice, at.rides = slot, here, true, true, slot
		if l.undecided {
			d.body(b, undecided, at)
		} else {
			d.body(b, missing, at)
		}
	}
}

// hasOuterSettings reports whether a device's block also holds settings that are not options of the device.
func (b *Block) hasOuterSettings() bool {
	return slices.ContainsFunc(b.Attrs, func(a *Attr) bool { return len(a.Addresses) > 0 && !a.ofSlot() }) ||
		slices.ContainsFunc(b.Blocks, (*Block).hasOuterSettings)
}

func (a *Attr) ofSlot() bool { return len(a.Addresses) > 0 && strings.HasPrefix(a.Addresses[0], "%") }

func (d *decoder) device(at scope) {
	want := Want{Value: at.class, Stated: true, Path: at.path, list: at.list}
	if at.noDevice {
		want.Value = ""
	}
	if other := d.Wants[at.slot]; other.Value != "" {
		if !at.noDevice && at.slot != "" {
			d.invalid(at.path, fmt.Errorf("%s is already taken by %s", at.slot, diag.PathString(other.Path)))
		}
		return
	}
	d.Wants[at.slot] = want
}

func (d *decoder) attr(a *Attr, value cty.Value, at scope) {
	if a.LooksOptional && !d.state && present(value) {
		path := at.path.GetAttr(a.Name)
		d.problems.Warn(path, diag.PathString(path)+" has no effect", "It only reports what the server has, so the value given here is not used.")
	}
	if a.spares != "" && !value.IsNull() && !value.RawEquals(cty.False) {
		d.spare(a.spares)
	}
	if !a.IsFor(at.class) || a.device != nil && !d.shorthand(a, value, &at) {
		return
	}
	if len(a.Addresses) == 0 || a.IsOutput && (!d.state || a.Decode == nil || value.IsNull()) || at.noDevice && a.ofSlot() {
		return
	}
	want := Want{Path: at.path.GetAttr(a.Name), attr: a, list: at.list, blockless: at.blockless, rides: at.rides}
	if a.Entries != nil {
		d.entries(a, Resolve(a.Addresses[0], at.slot), value, want)
		return
	}
	var texts []string
	if want.Unknown = !value.IsWhollyKnown(); !want.Unknown && !value.IsNull() {
		var err error
		if texts, err = a.decode(value); err != nil {
			d.invalid(want.Path, err)
			texts = nil
		}
	}
	for i, pattern := range a.Addresses {
		address := Resolve(pattern, at.slot)
		want.Stated, want.Value = want.Unknown, a.DefaultAt(i)
		if want.Unknown {
			want.Value = ""
		} else if texts != nil && texts[i] != Unstated {
			d.stateText(&want, address, texts[i])
		}
		d.put(address, want)
	}
}

// stateText makes text the stated value, unless it is an empty value that only says "no preference".
func (d *decoder) stateText(want *Want, address, text string) {
	field := d.model.Field(address)
	parsed, err := field.Kind.parse(text)
	if err != nil {
		d.invalid(want.Path, err)
		parsed = text
	}
	if a := want.attr; parsed == "" && d.model.RefusesBlanks && a.IsRequired && !a.IsGate && len(a.Addresses) == 1 && !field.Chosen && !field.inState() {
		d.invalid(want.Path, errors.New("must not be empty"))
	}
	if parsed != "" || !field.Chosen && !field.Needed && !want.attr.IsAlias && !field.inState() {
		want.Stated, want.Value = true, parsed
	}
}

func (d *decoder) entries(a *Attr, key string, value cty.Value, want Want) {
	path := want.Path
	if !value.IsKnown() {
		d.Partial, d.openMaps = true, append(d.openMaps, key)
	}
	if !present(value) {
		return
	}
	entries := value.AsValueMap()
	for _, name := range sortedAddresses(entries) {
		want.Path = path.IndexString(name)
		option, err := a.Entries.Option(name)
		if err != nil {
			d.invalid(want.Path, err)
			continue
		}
		want.Stated, want.Unknown, want.Value = true, !entries[name].IsKnown(), ""
		if present(entries[name]) {
			d.stateText(&want, key+"."+option, entries[name].AsString())
		}
		d.put(key+"."+option, want)
	}
}

// put records a want. Where two attributes share an address, the one that says more wins.
func (d *decoder) put(address string, want Want) {
	other, shared := d.Wants[address]
	if shared && want.Value != "" && other.Value != "" && want.Stated && other.Stated && !d.model.Same(address, want.Value, other.Value, nil) {
		d.invalid(want.Path, fmt.Errorf("contradicts %s, which sets the same thing", diag.PathString(other.Path)))
	}
	if !shared || want.weight() > other.weight() {
		d.Wants[address] = want
	}
}

func (w Want) weight() int {
	switch {
	case w.Unknown:
		return 5
	// Another provider's state has zeros under the names that are not in use.
	case w.Stated && w.Value != "" && (w.Value != "0" || w.attr == nil || !w.attr.IsAlias):
		return 4
	case w.Stated:
		return 3
	case w.attr != nil && w.attr.IsAlias:
		return 0
	case w.blockless:
		return 1
	}
	return 2
}
