package vm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

// family is a kind of device that can be plugged into a VM.
type family struct {
	name, element string
	// id is the option that the server numbers a device with. It gives a freed number out again.
	id string
	// identity has the options that make a device the one it is, and mark tells apart those that share them.
	identity []string
	mark     string
	// source is the option that names the image or network in a template_ output.
	source         string
	attach, detach string
}

var (
	disks   = family{"disk", "DISK", "DISK_ID", []string{"IMAGE_ID", "TYPE"}, "TARGET", "IMAGE_ID", "attach", "detach"}
	nics    = family{"nic", "NIC", "NIC_ID", []string{"NETWORK_ID"}, "IP", "NETWORK", "attachnic", "detachnic"}
	aliases = family{"alias", "NIC_ALIAS", "NIC_ID", []string{"PARENT"}, "IP", "NETWORK", "attachnic", "detachnic"}
)

// Options that say more of a device than the server's keys do.
const (
	isInherited     = "inherited"
	survivesDetach  = "survives_detach"
	resolvedNetwork = "resolved_network"
	allGroups       = "all_groups"
)

// allInherited stands for the inherited devices until a new VM is first read.
const allInherited = "*"

func (f family) inheritedFact() string { return "@template_" + f.name }

// comparable returns a device as a block would describe it.
func (f family) comparable(vector *api.Node) *api.Node {
	vector = vector.Clone()
	if f.name != disks.name {
		vector.Set(resolvedNetwork, vector.Get("NETWORK_ID"))
		vector.Set(allGroups, vector.Get(securityGroups))
		if automatic.Canonical(vector.Get("NETWORK_MODE")) == "auto" {
			vector.Remove("NETWORK_ID")
		} else {
			vector.Remove("NETWORK_MODE")
		}
	} else if vector.Get("IMAGE_ID") != "" {
		if vector.Get("CLONE") == "NO" {
			vector.Set(survivesDetach, "1")
		}
		vector.Remove("TYPE")
	}
	return vector
}

func (f family) observe(r *object.Reading) error {
	var vectors []*api.Node
	for _, vector := range r.Body.Child("TEMPLATE").All(f.element) {
		vectors = append(vectors, f.comparable(vector))
	}
	groups := [][]string{append([]string{f.id}, f.identity...)}
	if r.Last["@read"] == "" {
		// Old releases of the incumbent wrote wrong ids to state.
		groups = append(groups, append([]string{f.mark}, f.identity...), f.identity)
	}
	recorded := fromJSON[[]map[string]string](r.Last[f.inheritedFact()])
	var inherited []map[string]string
	for i, slot := range r.Place(f.name, vectors, groups...) {
		isSame := func(options map[string]string) bool {
			return options[f.id] == vectors[i].Get(f.id) && (options[f.source] == "" || options[f.source] == vectors[i].Get(f.source))
		}
		if r.Last[f.inheritedFact()] == allInherited || slices.ContainsFunc(recorded, isSame) {
			inherited = append(inherited, r.Out.Options(slot))
			r.Out[slot+"."+isInherited] = "1"
		}
		f.observeUnstated(r, slot, vectors[i])
		if r.Occasion == lifecycle.BeforeWrite && r.Last["@read"] != "" && slices.ContainsFunc([]string{f.mark, "MAC", "SIZE"}, func(option string) bool {
			return r.Last[slot+"."+option] != "" && r.Last[slot+"."+option] != r.Out[slot+"."+option]
		}) {
			r.Out[swapped+slot] = "1"
		}
		if f.name != disks.name {
			if err := observeGroups(r, slot, vectors[i]); err != nil {
				return err
			}
		}
	}
	r.Out.Set(f.inheritedFact(), toJSON(inherited))
	f.observeDetached(r, vectors)
	return nil
}

// swapped starts the fact that a device is not as the plan saw it. It may be another, which has got a freed id.
const swapped = converge.Once + "swapped_"

func refuseSwapped(p *converge.Proposal) {
	for _, slot := range slices.Concat(p.Steps.Keys(), nics.replugged(p), aliases.replugged(p)) {
		if p.Observed[swapped+slot] != "" {
			p.Refuse(nil, "has changed since the plan", slot+" is not the device that the plan saw. Nothing was changed. Make a new plan.")
			return
		}
	}
}

// unchanged fails if the VM's device is no longer the slot's. The server gives a freed id out again.
func (f family) unchanged(j *object.Job, slot string, vm *api.Node) error {
	id := j.Observed[slot+"."+f.id]
	device := f.comparable(vm.Child("TEMPLATE").Find(f.element, f.id, id))
	differs := func(option string) bool { return device.Get(option) != j.Observed[slot+"."+option] }
	if slices.ContainsFunc(f.identity, differs) || j.Observed[slot+"."+f.mark] != "" && differs(f.mark) {
		return fmt.Errorf("%s %s has changed since the plan, and was left as it is. Make a new plan", f.element, id)
	}
	return nil
}

// actOn is act for a call that takes the id of a device first.
func (f family) actOn(j *object.Job, slot string, placed bool, verb string, arg any) error {
	_, err := actWith(j, placed, verb, func(before *api.Node) error {
		if err := f.unchanged(j, slot, before); err != nil {
			return err
		}
		return j.Do(verb, api.Number(j.Observed[slot+"."+f.id]), arg)
	})
	return err
}

// output declares an output that shows an option of a device.
func output(f object.Fields, a *converge.Attr, doc string) *converge.Attr {
	if f.Field(a) == nil {
		f.Declare(a.Addresses[0], converge.Field{Doc: doc})
	}
	return a.Output().Doc(doc)
}

// inheritedOutput lists the devices that a VM got from its template. State is the only record of which they are.
func (f family) inheritedOutput(name string, outputs ...*converge.Attr) *converge.Attr {
	types := map[string]cty.Type{}
	for _, a := range outputs {
		types[a.Name] = a.Type
	}
	option := func(a *converge.Attr) string { return a.Addresses[0][len("%."):] }
	decode := func(list cty.Value) (string, error) {
		var devices []map[string]string
		for _, element := range list.AsValueSlice() {
			options := map[string]string{}
			for _, a := range outputs {
				if key := option(a); (key == f.id || key == f.source) && !element.IsNull() && !element.GetAttr(a.Name).IsNull() {
					if texts, _ := a.Decode(element.GetAttr(a.Name)); texts[0] != "-1" {
						options[key] = texts[0]
					}
				}
			}
			devices = append(devices, options)
		}
		return toJSON(devices), nil
	}
	encode := func(text string) cty.Value {
		var elements []cty.Value
		for _, options := range fromJSON[[]map[string]string](text) {
			members := map[string]cty.Value{}
			for _, a := range outputs {
				members[a.Name] = a.Spell([]string{options[option(a)]})
			}
			elements = append(elements, cty.ObjectVal(members))
		}
		return object.ObjectList(cty.Object(types), elements)
	}
	return converge.Converted(name, cty.List(cty.Object(types)), f.inheritedFact(), decode, encode).Output().
		Doc("The devices of this kind that the VM got from its template.")
}

func members(attrs []*converge.Attr) (all converge.Members) {
	for _, a := range attrs {
		all = append(all, a)
	}
	return all
}

// undecided reports whether unknown values may hide which devices of the family the blocks are about.
func (f family) undecided(p *converge.Proposal) bool {
	return p.Partial && len(p.Intent.Devices(f.name)) == 0
}

// markUnknown says that options of a device will be the server's choice.
func (f family) markUnknown(p *converge.Proposal, slot string, options ...string) {
	for _, option := range options {
		p.Unknown(slot + "." + option)
	}
	if p.Observed[slot+"."+isInherited] != "" {
		p.Unknown(f.inheritedFact())
	}
}

// vector returns what to send for a device. The server takes only one of a NIC's addresses, and derives the others.
func (f family) vector(slot string, settings converge.Settings) *api.Node {
	vector := object.Vector(f.element, slot, settings)
	if vector.Get("IP") != "" {
		vector.Remove("IP6", "MAC")
	} else if vector.Get("IP6") != "" {
		vector.Remove("MAC")
	}
	return vector
}

// gained returns the new device that was made from a vector. Somebody else may have attached another meanwhile, so of
// those that fit it takes the one that agrees in most options.
func (f family) gained(before, after, vector *api.Node) (best *api.Node) {
	fewest := 0
	for _, device := range after.Child("TEMPLATE").All(f.element) {
		differs := func(option string) bool {
			return vector.Get(option) != "" && !strings.EqualFold(vector.Get(option), device.Get(option))
		}
		if before.Child("TEMPLATE").Find(f.element, f.id, device.Get(f.id)) != nil || slices.ContainsFunc(f.identity, differs) || differs(f.mark) || differs("SIZE") {
			continue
		}
		misses := 0
		for _, option := range vector.Children {
			if differs(option.Name) {
				misses++
			}
		}
		if vector.Get("SIZE") == "" && device.Get("SIZE") != device.Get("ORIGINAL_SIZE") {
			misses++
		}
		if best == nil || misses <= fewest {
			best, fewest = device, misses
		}
	}
	return best
}

// plug attaches a device and ties it to its slot.
func (f family) plug(j *object.Job, slot string, vector *api.Node) error {
	attach := func(before *api.Node) error {
		return confirm(j, j.Do(f.attach, api.Template(vector)), before, func(now *api.Node) bool { return f.gained(before, now, vector) != nil })
	}
	before, err := call(j, true, attach)
	if err != nil {
		return err
	}
	after, err := settle(j, false)
	if err != nil {
		return err
	}
	device := f.gained(before, after, vector)
	if device == nil {
		return object.Failure(after, fmt.Sprintf("the server accepted the new %s, but the hypervisor did not attach it", f.element))
	}
	j.Forget(slot)
	j.Remember(slot, f.name)
	for _, option := range append([]string{f.id}, f.identity...) {
		j.Remember(slot+"."+option, f.comparable(device).Get(option))
	}
	return nil
}

func (f family) unplug(j *object.Job, slot string) error {
	id := j.Observed[slot+"."+f.id]
	after, err := actWith(j, true, f.detach, func(before *api.Node) error {
		if err := f.unchanged(j, slot, before); err != nil {
			return err
		}
		return confirm(j, j.Do(f.detach, api.Number(id)), before, func(now *api.Node) bool {
			return stateOf(now).busy() || now.Child("TEMPLATE").Find(f.element, f.id, id) == nil
		})
	})
	if err != nil {
		return err
	}
	if after.Child("TEMPLATE").Find(f.element, f.id, id) != nil {
		return object.Failure(after, fmt.Sprintf("the server accepted the call, but the hypervisor did not detach %s %s", f.element, id))
	}
	j.Forget(slot)
	return nil
}

// leaveToServer takes out the steps that unset an option of a device that was plugged in again: its image or
// network may supply a value.
func leaveToServer(j *object.Job, slot string) {
	for _, step := range j.Steps.Of(slot) {
		if step.To == "" {
			j.Drop(step.Address)
		}
	}
}

func eachSlot(slots []string, visit func(slot string) error) error {
	for _, slot := range slots {
		if err := visit(slot); err != nil {
			return err
		}
	}
	return nil
}
