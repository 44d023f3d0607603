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
	"fixpoint/internal/opennebula/api"
)

// List ties a repeated vector to a family of devices, whose class is the family's name.
type List struct {
	Vector, Family string
	// Distinct says that the server drops a vector that equals another.
	Distinct bool
}

// position is the option that says where in its template a vector without an id stands.
const position = "position"

// isServerName tells the server's names, which are upper case, from ours.
func isServerName(name string) bool {
	return name != "" && name[0] != '@' && name == strings.ToUpper(name)
}

// TagAddress returns the address of a single value in a template.
func TagAddress(key string) string { return Tags + "." + strings.ToLower(key) }

// Flatten adds a template's values and the first vector of each name, except the skipped ones.
func Flatten(out converge.Settings, template *api.Node, skip ...string) {
	seen := map[string]bool{}
	for _, attribute := range template.Elements() {
		switch {
		case seen[attribute.Name] || slices.Contains(skip, attribute.Name):
		case len(attribute.Children) == 0:
			out.Set(TagAddress(attribute.Name), attribute.Text)
		default:
			for _, field := range attribute.Children {
				out.Set(attribute.Name+"."+strings.ToUpper(field.Name), field.Text)
			}
		}
		seen[attribute.Name] = true
	}
}

// Device adds a vector as the device in slot, with the options that the model declares.
func (r *Reading) Device(slot string, vector *api.Node) {
	r.Out[slot] = converge.Family(slot)
	for _, field := range vector.Children {
		if address := slot + "." + field.Name; r.Model.Declares(address) {
			r.Out.Set(address, field.Text)
		}
	}
}

// strangers is where the slots of devices that appeared outside begin, well away from those that a plan gives out.
const strangers = 100

// Place adds vectors as devices and returns their slots. A vector keeps the slot of the last read that agrees with
// it on all the options of a group, trying the groups in order. So a slot outlasts a change of the server's id, and
// does not pass to another device that is given the same id.
func (r *Reading) Place(family string, vectors []*api.Node, groups ...[]string) []string {
	slots, free := make([]string, len(vectors)), r.Last.Devices(family)
	for _, group := range groups {
		for i, vector := range vectors {
			at := slices.IndexFunc(free, func(slot string) bool {
				return !slices.ContainsFunc(group, func(option string) bool {
					return !r.Model.Same(slot+"."+option, r.Last[slot+"."+option], vector.Get(option), r.Last)
				})
			})
			if slots[i] == "" && at >= 0 {
				slots[i] = free[at]
				free = slices.Delete(free, at, at+1)
			}
		}
	}
	next := strangers
	if r.Importing() {
		next = 0
	}
	for i, vector := range vectors {
		for ; slots[i] == ""; next++ {
			if slot := family + strconv.Itoa(next); r.Last[slot] == "" {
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
		slot := list.Family + strconv.Itoa(i)
		if len(slots) == len(vectors) {
			slot = slots[i]
		}
		r.Device(slot, vector)
		r.Out[slot+"."+position] = strconv.Itoa(i)
	}
	if r.Occasion == lifecycle.BeforeWrite && r.Last["@read"] != "" && !list.matches(r.Model, r.Last, vectors) {
		r.Out[list.staleFact()] = "1"
	}
}

// staleFact says that the list is no longer the one that the plan saw, so that a slot may mean another vector.
func (l List) staleFact() string { return "@stale_" + l.Family }

// matches reports whether settings are a reading of these vectors.
func (l List) matches(model *converge.Model, settings converge.Settings, vectors []*api.Node) bool {
	return slices.EqualFunc(inPosition(settings, l.Family), vectors, func(slot string, vector *api.Node) bool {
		now := &Reading{Model: model, Out: converge.Settings{}}
		now.Device(slot, vector)
		return equal(Vector(l.Vector, slot, now.Out), Vector(l.Vector, slot, settings))
	})
}

func inPosition(settings converge.Settings, family string) []string {
	slots := settings.Devices(family)
	slices.SortStableFunc(slots, func(a, b string) int {
		return cmp.Compare(api.Number(settings[a+"."+position]), api.Number(settings[b+"."+position]))
	})
	return slots
}

// Vector returns the options of a slot that bear the server's names.
func Vector(name, slot string, settings converge.Settings) *api.Node {
	vector, options := &api.Node{Name: name}, settings.Options(slot)
	for _, option := range slices.Sorted(maps.Keys(options)) {
		if isServerName(option) {
			vector.Set(option, options[option])
		}
	}
	return vector
}

// InTemplate reports whether an address is a single value of a template or lies in one of its single vectors.
func InTemplate(address string) bool {
	key, option := converge.Split(address)
	return key == Tags || option != "" && isServerName(key)
}

// Put sets the value at such an address, or removes it when it is empty.
func Put(template *api.Node, address, value string) {
	key, option := converge.Split(address)
	if key == Tags {
		template.Set(strings.ToUpper(option), value)
		return
	}
	vector := template.Section(key)
	vector.Children = slices.DeleteFunc(vector.Children, func(field *api.Node) bool { return strings.EqualFold(field.Name, option) })
	if vector.Set(option, value); len(vector.Children) == 0 {
		template.Children = slices.DeleteFunc(template.Children, func(other *api.Node) bool { return other == vector })
	}
}

// Draft returns the template of a new object, without its devices.
func (j *Job) Draft() *api.Node {
	template, wanted := api.Vector("TEMPLATE", "NAME", j.Intent["name"]), j.Wanted()
	for _, address := range slices.Sorted(maps.Keys(wanted)) {
		if InTemplate(address) {
			Put(template, address, wanted[address])
		}
	}
	for _, list := range j.Type.Lists {
		j.editList(template, list)
	}
	return template
}

// edit takes the steps that concern a template. What the model does not know stays.
func (j *Job) edit(template *api.Node) error {
	for _, step := range j.Steps {
		if j.Type.updates(step.Address) {
			Put(template, step.Address, step.To)
		}
	}
	for _, list := range j.Type.Lists {
		if !j.touches(list) {
			continue
		}
		if j.Observed[list.staleFact()] != "" || !list.matches(j.Model, j.Observed, template.All(list.Vector)) {
			return fmt.Errorf("its %s attributes have changed since the plan, and were left as they are. Make a new plan", list.Vector)
		}
		j.editList(template, list)
	}
	return nil
}

func (j *Job) touches(list List) bool {
	return slices.ContainsFunc(j.Steps, func(step converge.Step) bool { return converge.Family(converge.Key(step.Address)) == list.Family })
}

// synonyms has the keys that name the same thing as an id, and would contradict a new one.
var synonyms = map[string][]string{
	"IMAGE_ID":   {"IMAGE", "IMAGE_UID", "IMAGE_UNAME"},
	"NETWORK_ID": {"NETWORK_UID", "NETWORK_UNAME"},
}

func (j *Job) editList(template *api.Node, list List) {
	vectors, slots := template.All(list.Vector), inPosition(j.Observed, list.Family)
	template.Remove(list.Vector)
	for i, slot := range slices.Concat(slots, j.Added(list.Family)) {
		if j.Forget(slot); slices.Contains(j.Removed(list.Family), slot) {
			continue
		}
		vector := Vector(list.Vector, slot, j.Wanted())
		if i < len(slots) {
			vector = vectors[i]
		}
		for _, step := range j.Steps.Of(slot) {
			if _, option := converge.Split(step.Address); isServerName(option) {
				vector.Remove(synonyms[option]...)
				vector.Set(option, step.To)
			}
		}
		for n := 1; list.Distinct && slices.ContainsFunc(template.All(list.Vector), sameFields(vector)); n++ {
			vector.Set("DUPLICATE", strconv.Itoa(n))
		}
		j.Remember(slot, list.Family)
		j.Remember(slot+"."+position, strconv.Itoa(i))
		template.Add(vector)
	}
}

func sameFields(vector *api.Node) func(*api.Node) bool {
	return func(other *api.Node) bool {
		changed, deletes := difference(vector, other)
		return len(changed.Children) == 0 && !deletes
	}
}
