package dialect

import (
	"slices"
	"strconv"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/model"
)

// element is one candidate for a list of blocks.
type element struct {
	part
	slot              model.Key
	inPrior, inConfig bool
	// moves is set when the plan adds or removes the element's device.
	moves bool
	// wanted is set when state needs the element even if the configuration lacks it.
	wanted bool
}

// list renders the blocks of one type. A group is a list that has at most one.
func (r *renderer) list(b *Block, at position) part {
	prior, desired := r.layoutOf(b, r.prior, at.prior, at.slot), r.layoutOf(b, r.desired, at.config, at.slot)
	inheritedWhole := r.plan != nil && r.plan.Creating && r.plan.Cloned && b.Computed && b.Class != "" && at.config.IsNull()
	if desired.undecided || inheritedWhole {
		// A list that is not written is undecided for the one that it follows.
		return part{value: undecided, touch: maybe, mayMove: desired.undecided && at.config.IsNull()}
	}

	var whole part
	var elements []element
	for _, slot := range r.candidates(b, at, prior, desired) {
		e := r.element(b, at, slot, prior, desired)
		elements = append(elements, e)
		whole.touch = max(whole.touch, e.touch)
	}
	keep, order := r.keptOnRefresh(b, at), prior.slots
	if r.plan != nil {
		reshaped := at.isNew || slices.ContainsFunc(elements, b.reshapedBy) || r.leaderMoved(b)
		switch {
		case !at.isNew && slices.ContainsFunc(elements, func(e element) bool { return e.mayMove }):
			return part{value: undecided, touch: maybe, mayMove: true}
		case reshaped:
			keep, order = func(e element) bool { return e.inConfig || r.inEveryState(b) || e.inPrior && e.wanted }, desired.slots
			if !at.isNew {
				whole.touch = surely
			}
		case whole.touch == untouched && !at.prior.IsNull():
			whole.notable = slices.ContainsFunc(elements, func(e element) bool { return e.inPrior && e.notable })
			whole.value, r.orders[b] = at.prior, prior.slots
			return whole
		case slices.ContainsFunc(elements, func(e element) bool { return e.touch == maybe && e.inConfig && !e.inPrior }):
			return part{value: undecided, touch: maybe}
		default:
			keep = func(e element) bool { return e.inPrior }
		}
	}

	var values []cty.Value
	r.orders[b] = nil
	for _, e := range b.arrange(elements, keep, order) {
		values, r.orders[b] = append(values, e.value), append(r.orders[b], e.slot)
		whole.notable = whole.notable || e.notable
		if class := r.object.Devices[e.slot]; b.takes(class) && !r.mirrors(b, e.slot) {
			r.placed[e.slot] = class
		}
	}
	whole.value = b.Collect(values)
	return whole
}

func (r *renderer) layoutOf(b *Block, decoded *Decoded, value cty.Value, slot model.Key) layout {
	switch {
	case decoded == nil:
		return layout{}
	case b.Slots != nil:
		return decoded.layouts[place{b, slot}]
	}
	l := layout{elements: b.Elements(value), undecided: !value.IsKnown()}
	if len(l.elements) > 0 {
		l.slots = []model.Key{slot}
	}
	return l
}

// candidates returns every slot that the list might show, in the order of a sequence if it is one.
func (r *renderer) candidates(b *Block, at position, prior, desired layout) []model.Key {
	s := b.Slots
	switch {
	case s == nil:
		return []model.Key{at.slot}
	case s.fixed != "":
		if len(prior.slots)+len(desired.slots) == 0 && r.object.Devices[s.fixed] != b.Class && !b.InEveryState && !b.hasOuterSettings() {
			return nil
		}
		return []model.Key{s.fixed}
	case !s.sequence:
		observed := slices.DeleteFunc(r.object.Devices.Of(append([]model.Class{b.Class}, b.Classes...)...), func(slot model.Key) bool { return !s.Holds(slot) })
		seen := map[model.Key]bool{}
		return slices.DeleteFunc(slices.Concat(prior.slots, desired.slots, observed), func(slot model.Key) (repeated bool) {
			repeated, seen[slot] = seen[slot], true
			return repeated
		})
	}
	leading := r.orders[s.follows]
	count := max(len(prior.slots), len(desired.slots), len(leading))
	reach := func(key model.Key) {
		if key.Family() == s.family && s.Holds(key) && len(leading) == 0 {
			number, _ := strconv.Atoi(key.Suffix())
			count = max(count, number+1)
		}
	}
	for address := range r.object.Settings {
		reach(address.Key())
	}
	for slot := range r.object.Devices {
		reach(slot)
	}
	slots := make([]model.Key, count)
	for i := range slots {
		slots[i] = s.nth(leading, i)
	}
	return slots
}

func (r *renderer) element(b *Block, at position, slot model.Key, prior, desired layout) element {
	e := element{slot: slot}
	at.slot = slot
	at.prior, e.inPrior = prior.element(slot)
	at.config, e.inConfig = desired.element(slot)
	if b.Class == "" {
		at.noDevice = at.noDevice && b.Slots == nil
		e.part = r.body(b, at)
		// A group that the configuration lacks goes with its last device.
		e.wanted, e.mayMove = e.notable, e.mayMove && !e.inConfig
		return e
	}
	at.noDevice = !r.shows(b, slot) && (b.IfOmitted != model.ServerChoice || r.plan == nil)
	if r.plan != nil && r.plan.Adds(slot) && !at.noDevice {
		at.prior = missing
	}
	e.part = r.body(b, at)
	if step, ok := r.moved[slot]; ok && (b.takes(step.From) || b.takes(step.To)) {
		e.moves, e.touch = true, surely
	} else if rewritten := r.rewritten(b, slot); rewritten != untouched {
		e.moves, e.mayMove, e.touch = rewritten == surely, rewritten == maybe, max(e.touch, rewritten)
	}
	e.notable = e.notable || !at.noDevice
	if r.desired != nil {
		// A device that the configuration now writes in another form leaves this list.
		if b.takes(r.desired.Devices[slot].Class) && r.desired.lists[slot].block != b {
			e.notable = false
		}
	}
	e.wanted = e.notable || r.plan == nil && (b.switchedOff(at.prior) || b.classOf(at.prior) == Ignore)
	return e
}

// reshapedBy reports whether the plan surely alters which blocks the list has. Only then does it take the
// configuration's order, so that a second plan with fewer unknown values arrives at the same list.
func (b *Block) reshapedBy(e element) bool {
	gained := e.inConfig && !e.inPrior
	lost := e.inPrior && !e.inConfig && !e.wanted && !b.InEveryState
	return e.moves || e.touch == surely && (gained || lost)
}

func (r *renderer) inEveryState(b *Block) bool {
	return b.InEveryState && !slices.ContainsFunc(b.Attrs, func(a *Attr) bool { return a.Values() != nil && slices.ContainsFunc(a.Values().Addresses, r.aliased) })
}

// leaderMoved reports whether the list that b follows has another order than in the prior state.
func (r *renderer) leaderMoved(b *Block) bool {
	return b.Slots != nil && b.Slots.follows != nil && !slices.Equal(r.orders[b.Slots.follows], r.prior.layouts[place{b.Slots.follows, ""}].slots)
}

func (r *renderer) keptOnRefresh(b *Block, at position) func(element) bool {
	// A list that is null was planned unknown, or belongs to an import: it shows all there is.
	showsAll := at.prior.IsNull() && (b.Shape < NestedObject || r.fill) && !at.isNew
	return func(e element) bool {
		switch {
		case e.inPrior:
			return e.wanted || b.Class == ""
		case r.onlyStated:
			return false
		case showsAll && r.inEveryState(b):
			return true
		case b.IfOmitted != model.TheDefault && !showsAll:
			return false
		case b.Class != "" && r.shownElsewhere(e.slot), !b.fits(e.slot, r.object):
			return false
		case b.Alternate && len(b.Elements(at.prior)) == 0 && (showsAll || at.isNew || !r.mirrors(b, e.slot)):
			return false
		}
		_, statedEarlier := r.lastApplied.Devices[e.slot]
		return e.notable && (showsAll || !r.cloned || b.Class != "" && statedEarlier)
	}
}

// arrange returns the kept elements, those named in order first. A sequence keeps its own order and its gaps.
func (b *Block) arrange(elements []element, keep func(element) bool, order []model.Key) []element {
	if b.Slots != nil && b.Slots.sequence {
		for len(elements) > 0 && !keep(elements[len(elements)-1]) {
			elements = elements[:len(elements)-1]
		}
		return elements
	}
	elements = slices.DeleteFunc(elements, func(e element) bool { return !keep(e) })
	rank := func(e element) int {
		if i := slices.Index(order, e.slot); i >= 0 {
			return i
		}
		return len(order)
	}
	slices.SortStableFunc(elements, func(x, y element) int { return rank(x) - rank(y) })
	if b.Max > 0 && len(elements) > b.Max {
		return elements[:b.Max]
	}
	return elements
}
