package vm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

// family is a kind of device that can be plugged into a VM.
type family struct {
	name    model.Family
	element string
	// id is the option that the server numbers a device with. It gives a freed number out again.
	id string
	// identity has the options that make a device the one it is, and mark tells apart those that share them.
	identity []string
	mark     string
	// source is the option that names the image or network in a template_ output.
	source string
	// inPlace is the one option that the server changes while the device is attached.
	inPlace        string
	attach, detach string
}

var (
	disks   = family{"disk", "DISK", "DISK_ID", []string{"IMAGE_ID", "TYPE"}, "TARGET", "IMAGE_ID", "SIZE", "attach", "detach"}
	nics    = family{"nic", "NIC", "NIC_ID", []string{"NETWORK_ID"}, "IP", "NETWORK", securityGroups, "attachnic", "detachnic"}
	aliases = family{"alias", "NIC_ALIAS", "NIC_ID", []string{"PARENT"}, "IP", "NETWORK", securityGroups, "attachnic", "detachnic"}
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

func (f family) inheritedFact() model.Fact { return "template_" + model.Fact(f.name) }

// slots returns those of the family that hold a device.
func (f family) slots(vm model.Object) []model.Key { return object.Slots(vm, f.name) }

// describeDevice names a device as onevm show does. Its slot is only ours.
func describeDevice(vm model.Object, slot model.Key) string {
	noun, id, source := "NIC", vm.Get(slot.At(nics.id)), "network "+cmp.Or(vm.Get(slot.At(resolvedNetwork)), vm.Get(slot.At("NETWORK_ID")), "not picked yet")
	switch slot.Family() {
	case aliases.name:
		noun = "alias"
	case disks.name:
		noun, id, source = "disk", vm.Get(slot.At(disks.id)), "volatile"
		if image := vm.Get(slot.At("IMAGE_ID")); image != "" {
			source = "image " + image
		}
	}
	return fmt.Sprintf("%s %s (%s)", noun, id, source)
}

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
	if !object.WasRead(r.Last) {
		// Old releases of the incumbent wrote wrong ids to state.
		groups = append(groups, append([]string{f.mark}, f.identity...), f.identity)
	}
	recorded := fromJSON[[]map[string]string](r.Last.Facts[f.inheritedFact()])
	var inherited []map[string]string
	for i, slot := range r.Place(f.name, vectors, groups...) {
		isSame := func(options map[string]string) bool {
			return options[f.id] == vectors[i].Get(f.id) && (options[f.source] == "" || options[f.source] == vectors[i].Get(f.source))
		}
		if r.Last.Facts[f.inheritedFact()] == allInherited || slices.ContainsFunc(recorded, isSame) {
			inherited = append(inherited, r.Out.Options(slot))
			r.Out.Settings[slot.At(isInherited)] = "1"
		}
		f.observeUnstated(r, slot, vectors[i])
		if r.Occasion == lifecycle.BeforeWrite && object.WasRead(r.Last) && slices.ContainsFunc([]string{f.mark, "MAC", "SIZE"}, func(option string) bool {
			return r.Last.Get(slot.At(option)) != "" && r.Last.Get(slot.At(option)) != r.Out.Get(slot.At(option))
		}) {
			r.Out.Transient[swapped(slot)] = "1"
		}
		if f.name != disks.name {
			if err := observeGroups(r, slot, vectors[i]); err != nil {
				return err
			}
		} else {
			observeSystemDisk(r.Out.Facts, slot, vectors[i])
		}
	}
	r.Out.Facts.Set(f.inheritedFact(), toJSON(inherited))
	f.observeDetached(r, vectors)
	return nil
}

// swapped is the fact that a device is not as the plan saw it. It may be another, which has got a freed id.
func swapped(slot model.Key) model.Fact { return "swapped_" + model.Fact(slot) }

func refuseSwapped(p *converge.Plan) {
	for _, slot := range slices.Concat(p.Steps.Keys(), nics.replugged(p), aliases.replugged(p)) {
		if p.Observed.Transient[swapped(slot)] != "" {
			p.Refuse(nil, "has changed since the plan", string(slot)+" is not the device that the plan saw. Nothing was changed. Make a new plan.")
			return
		}
	}
}

// unchanged fails if the VM's device is no longer the slot's. The server gives a freed id out again.
func (f family) unchanged(j *object.Job, slot model.Key, vm *api.Node) error {
	id := j.Observed.Get(slot.At(f.id))
	device := f.comparable(vm.Child("TEMPLATE").Find(f.element, f.id, id))
	differs := func(option string) bool { return device.Get(option) != j.Observed.Get(slot.At(option)) }
	if slices.ContainsFunc(f.identity, differs) || j.Observed.Get(slot.At(f.mark)) != "" && differs(f.mark) {
		return fmt.Errorf("%s %s has changed since the plan, and was left as it is. Make a new plan", f.element, id)
	}
	return nil
}

// actOn is act for a call that takes the id of a device first.
func (f family) actOn(j *object.Job, slot model.Key, placed bool, verb string, arg any) error {
	return act(j, placed, verb, func(before *api.Node) error {
		if err := f.unchanged(j, slot, before); err != nil {
			return err
		}
		return j.Do(verb, api.Number(j.Observed.Get(slot.At(f.id))), arg)
	})
}

// output shows an option of a device. Its field counts only if no attribute before it has declared the option.
func output(a *dialect.Attr, doc string) *dialect.Attr { return a.Of(object.Text, doc).Output() }

// inheritedOutput lists the devices that a VM got from its template. State is the only record of which they are.
func (f family) inheritedOutput(name string, outputs ...*dialect.Attr) *dialect.Attr {
	types := map[string]cty.Type{}
	for _, a := range outputs {
		types[a.Name] = a.Type
	}
	decode := func(list cty.Value) (string, error) {
		var devices []map[string]string
		for _, element := range list.AsValueSlice() {
			options := map[string]string{}
			for _, a := range outputs {
				if key := a.Address().Option(); (key == f.id || key == f.source) && !element.IsNull() && !element.GetAttr(a.Name).IsNull() {
					if texts, _ := a.Codec().Decode(element.GetAttr(a.Name)); texts[0] != "-1" {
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
				members[a.Name] = a.Codec().Spell([]string{options[a.Address().Option()]})
			}
			elements = append(elements, cty.ObjectVal(members))
		}
		return dialect.Collect(cty.List(cty.Object(types)), elements)
	}
	return dialect.FactWith(name, cty.List(cty.Object(types)), f.inheritedFact(), dialect.Single(decode, encode)).
		Doc("The devices of this kind that the VM got from its template.")
}

// undecided reports whether unknown values may hide which devices of the family the blocks are about.
func (f family) undecided(p *converge.Plan) bool {
	return p.Partial && len(f.slots(p.Intent)) == 0
}

// markUnknown says that options of a device will be the server's choice.
func (f family) markUnknown(p *converge.Plan, slot model.Key, options ...string) {
	for _, option := range options {
		p.Unknown(slot.At(option))
	}
	if p.Observed.Get(slot.At(isInherited)) != "" {
		p.UnknownFact(f.inheritedFact())
	}
}

// vector returns what to send for a device. The server takes only one of a NIC's addresses, and derives the others.
func (f family) vector(slot model.Key, settings model.Settings) *api.Node {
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
func (f family) plug(j *object.Job, slot model.Key, vector *api.Node) error {
	attach := func(before *api.Node) error {
		return confirm(j, j.Do(f.attach, api.Template(vector)), before, func(now *api.Node) bool { return f.gained(before, now, vector) != nil })
	}
	before, err := call(j, true, attach)
	if err != nil {
		return err
	}
	after, err := settle(j, j.ID, false)
	if err != nil {
		return err
	}
	device := f.gained(before, after, vector)
	if device == nil {
		return object.Failure(after, fmt.Sprintf("the server accepted the new %s, but the hypervisor did not attach it", f.element))
	}
	j.Next.Remove(slot)
	object.Identify(j.Next, slot, f.comparable(device), append([]string{f.id}, f.identity...)...)
	return nil
}

func (f family) unplug(j *object.Job, slot model.Key) error {
	id := j.Observed.Get(slot.At(f.id))
	after, err := actAndRead(j, true, f.detach, func(before *api.Node) error {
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
	j.Next.Remove(slot)
	return nil
}
