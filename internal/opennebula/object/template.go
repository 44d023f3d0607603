package object

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
)

// List ties a repeated vector to a family of devices, whose class is the family's name.
type List struct {
	Vector string
	Family model.Family
	// Distinct says that the server drops a vector that equals another.
	Distinct bool
}

// position is the option that says where in its template a vector without an id stands.
const position = "position"

// isServerName tells the server's names, which are upper case, from ours.
func isServerName[T ~string](name T) bool {
	return name != "" && string(name) == strings.ToUpper(string(name))
}

// TagAddress returns the address of a single value in a template.
func TagAddress(key string) model.Address { return TagsKey.At(strings.ToLower(key)) }

// Flatten adds a template's values and the first vector of each name, except the skipped ones.
func Flatten(out model.Settings, template *api.Node, skip ...string) {
	seen := map[string]bool{}
	for _, attribute := range template.Elements() {
		switch {
		case seen[attribute.Name] || slices.Contains(skip, attribute.Name):
		case len(attribute.Children) == 0:
			out.Set(TagAddress(attribute.Name), attribute.Text)
		default:
			for _, field := range attribute.Children {
				out.Set(model.Key(attribute.Name).At(strings.ToUpper(field.Name)), field.Text)
			}
		}
		seen[attribute.Name] = true
	}
}

// Device adds a vector as the device in slot, with the options that the model declares.
func (r *Reading) Device(slot model.Key, vector *api.Node) {
	Fill(r.Out, slot)
	for _, field := range vector.Children {
		if address := slot.At(field.Name); r.Model.Declares(address) {
			r.Out.Set(address, field.Text)
		}
	}
}

// firstOutsideSlot is where the slots of devices that appeared outside begin, well away from those that a plan gives out.
const firstOutsideSlot = 100

// Place adds vectors as devices and returns their slots. A vector keeps the slot of the last read that agrees with
// it on all the options of a group, trying the groups in order. So a slot outlasts a change of the server's id, and
// does not pass to another device that is given the same id.
func (r *Reading) Place(family model.Family, vectors []*api.Node, groups ...[]string) []model.Key {
	slots, free := make([]model.Key, len(vectors)), Slots(r.Last, family)
	for _, group := range groups {
		for i, vector := range vectors {
			at := slices.IndexFunc(free, func(slot model.Key) bool {
				return !slices.ContainsFunc(group, func(option string) bool {
					return !r.Model.Same(slot.At(option), r.Last.Get(slot.At(option)), vector.Get(option), r.Last)
				})
			})
			if slots[i] == "" && at >= 0 {
				slots[i] = free[at]
				free = slices.Delete(free, at, at+1)
			}
		}
	}
	next := firstOutsideSlot
	if r.Importing() {
		next = 0
	}
	for i, vector := range vectors {
		for ; slots[i] == ""; next++ {
			if slot := family.Nth(next); r.Last.Devices[slot] == "" {
				slots[i] = slot
			}
		}
		r.Device(slots[i], vector)
	}
	return slots
}

// readList adds vectors that have no id. They keep their slots while their number stays the same.
func (r *Reading) readList(list List, vectors []*api.Node) {
	slots := inPosition(r.Last, list.Family)
	for i, vector := range vectors {
		slot := list.Family.Nth(i)
		if len(slots) == len(vectors) {
			slot = slots[i]
		}
		r.Device(slot, vector)
		r.Out.Settings[slot.At(position)] = strconv.Itoa(i)
	}
	if r.Occasion == lifecycle.BeforeWrite && WasRead(r.Last) && !list.matches(r.Model, r.Last, vectors) {
		r.Out.Facts[list.staleFact()] = "1"
	}
}

// staleFact says that the list is no longer the one that the plan saw, so that a slot may mean another vector.
func (l List) staleFact() model.Fact { return "stale_" + model.Fact(l.Family) }

// matches reports whether settings are a reading of these vectors.
func (l List) matches(m *converge.Model, settings model.Object, vectors []*api.Node) bool {
	return slices.EqualFunc(inPosition(settings, l.Family), vectors, func(slot model.Key, vector *api.Node) bool {
		now := &Reading{Model: m, Out: model.NewObject(nil)}
		now.Device(slot, vector)
		return equal(Vector(l.Vector, slot, now.Out.Settings), Vector(l.Vector, slot, settings.Settings))
	})
}

func inPosition(settings model.Object, family model.Family) []model.Key {
	slots := Slots(settings, family)
	slices.SortStableFunc(slots, func(a, b model.Key) int {
		return cmp.Compare(api.Number(settings.Get(a.At(position))), api.Number(settings.Get(b.At(position))))
	})
	return slots
}

// Vector returns the options of a slot that bear the server's names.
func Vector(name string, slot model.Key, settings model.Settings) *api.Node {
	vector, options := &api.Node{Name: name}, settings.Options(slot)
	for _, option := range slices.Sorted(maps.Keys(options)) {
		if isServerName(option) {
			vector.Set(option, options[option])
		}
	}
	return vector
}

// InTemplate reports whether an address is a single value of a template or lies in one of its single vectors.
func InTemplate(address model.Address) bool {
	key, option := address.Split()
	return key == TagsKey || option != "" && isServerName(key)
}

// Put sets the value at such an address, or removes it when it is empty.
func Put(template *api.Node, address model.Address, value string) {
	key, option := address.Split()
	if key == TagsKey {
		template.Set(strings.ToUpper(option), value)
		return
	}
	vector := template.Section(string(key))
	vector.Children = slices.DeleteFunc(vector.Children, func(field *api.Node) bool { return strings.EqualFold(field.Name, option) })
	if vector.Set(option, value); len(vector.Children) == 0 {
		template.Children = slices.DeleteFunc(template.Children, func(other *api.Node) bool { return other == vector })
	}
}

// Draft returns the template of a new object, without its devices.
func (j *Job) Draft() *api.Node {
	template, wanted := api.Vector("TEMPLATE", "NAME", j.Intent.Get("name")), j.Wanted()
	for _, address := range slices.Sorted(maps.Keys(wanted)) {
		if InTemplate(address) {
			Put(template, address, wanted.Get(address))
		}
	}
	for _, list := range j.Type.Lists {
		j.editList(template, list)
	}
	return template
}

// edit takes the steps that concern a template. What the model does not know stays.
func (j *Job) edit(template *api.Node) error {
	for _, step := range j.Steps.Settings {
		if j.Type.updates(step.Address) {
			Put(template, step.Address, step.To)
		}
	}
	for _, list := range j.Type.Lists {
		if !j.touches(list) {
			continue
		}
		if j.Observed.Facts[list.staleFact()] != "" || !list.matches(j.Model, j.Observed, template.All(list.Vector)) {
			return fmt.Errorf("its %s attributes have changed since the plan, and were left as they are. Make a new plan", list.Vector)
		}
		j.editList(template, list)
	}
	return nil
}

func (j *Job) touches(list List) bool { return len(Touched(j.Plan, list.Family)) > 0 }

// synonyms has the keys that name the same thing as an id, and would contradict a new one.
var synonyms = map[string][]string{
	"IMAGE_ID":   {"IMAGE", "IMAGE_UID", "IMAGE_UNAME"},
	"NETWORK_ID": {"NETWORK_UID", "NETWORK_UNAME"},
}

func (j *Job) editList(template *api.Node, list List) {
	vectors, slots := template.All(list.Vector), inPosition(j.Observed, list.Family)
	template.Remove(list.Vector)
	for i, slot := range slices.Concat(slots, Added(j.Plan, list.Family)) {
		if j.Next.Remove(slot); slices.Contains(Removed(j.Plan, list.Family), slot) {
			continue
		}
		vector := Vector(list.Vector, slot, j.Wanted())
		if i < len(slots) {
			vector = vectors[i]
		}
		for _, step := range j.Steps.Of(slot).Settings {
			if option := step.Address.Option(); isServerName(option) {
				vector.Remove(synonyms[option]...)
				vector.Set(option, step.To)
			}
		}
		isSame := func(other *api.Node) bool {
			changed, deletes := difference(vector, other)
			return len(changed.Children) == 0 && !deletes
		}
		for n := 1; list.Distinct && slices.ContainsFunc(template.All(list.Vector), isSame); n++ {
			vector.Set("DUPLICATE", strconv.Itoa(n))
		}
		Fill(j.Next, slot)
		j.Next.Set(slot.At(position), strconv.Itoa(i))
		template.Add(vector)
	}
}
