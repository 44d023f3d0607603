package vm

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/needs"
	"fixpoint/internal/opennebula/object"
	"fixpoint/internal/preflight"
)

// data names the disks that go with a VM.
func data(vm model.Object) string {
	var names []string
	for _, slot := range disks.slots(vm) {
		if vm.Get(slot.At(survivesDetach)) == "" {
			names = append(names, describeDevice(vm, slot))
		}
	}
	return strings.Join(names, ", ")
}

// forecast gathers the needs of one plan: what the VM takes afterwards, less what it has now.
type forecast struct {
	*converge.Plan
	accounts func() []object.Account
	all      []preflight.Need
}

func foresee(ctx context.Context, survey object.Survey, o *lifecycle.Outlook) []preflight.Need {
	f := &forecast{Plan: o.Plan, accounts: func() []object.Account { return survey.Accounts(ctx, o.Plan) }}
	after := o.Predicted()
	if o.Destroys {
		after = model.NewObject(nil)
	}
	var template *api.Node
	if router := after.Get(fromRouter); o.Creating && router != "" && (o.Applying || !o.Ledger.Promised(object.Routers.Thing(router))) {
		body, _ := survey.Find(ctx, object.Routers, router) // The need for it says why not.
		f.need(nil, needs.Object(object.Templates, body.Get("TEMPLATE", "TEMPLATE_ID")))
	}
	// A template that this run edits is not yet what the VM will inherit.
	foreseeable := o.Applying || !o.Creating || after.Get(fromTemplate) == "" || !o.Ledger.Promised(object.Templates.Thing(after.Get(fromTemplate)))
	if o.Creating {
		f.ofSources()
	}
	if o.Creating && foreseeable {
		template = f.inherit(ctx, survey, after)
	}
	f.ofCapacity(after, o.Destroys)
	f.ofSystemDisks(ctx, survey, after, template)
	for _, each := range []family{disks, nics, aliases} {
		slots := slices.Concat(each.slots(o.Observed), each.slots(after))
		slices.SortFunc(slots, model.NaturalOrder)
		for _, slot := range slices.Compact(slots) {
			if o.Destroys || o.Creating || o.Steps.Touches(slot) {
				f.ofDevice(each, slot, after)
			}
		}
	}
	if !o.Destroys {
		f.ofSteps(after, template, foreseeable)
		f.ofBootOrder(after, template)
	}
	return f.all
}

func (f *forecast) need(path cty.Path, need preflight.Need) {
	if need.Name != "" {
		f.all = append(f.all, need.At(path))
	}
}

func (f *forecast) quota(section, id, metric string, amount float64) {
	if hundredths := int64(math.Round(amount * 100)); hundredths != 0 {
		f.all = append(f.all, needs.Quota(f.accounts(), section, id, metric, hundredths)...)
	}
}

// ofSources adds what a new VM is made from. An id that is not known yet may be that of anything that this run makes.
func (f *forecast) ofSources() {
	for address, pool := range map[model.Address]object.Pool{fromTemplate: object.Templates, fromRouter: object.Routers} {
		step, _ := f.Steps.Find(address)
		f.need(step.Path, needs.Object(pool, step.To))
	}
	f.ofUnknownIDs(object.Images, object.Networks, object.Templates)
}

func (f *forecast) ofUnknownIDs(pools ...object.Pool) {
	for _, pool := range pools {
		if f.Uncertain() {
			f.need(nil, needs.Object(pool, preflight.New).When(preflight.Late))
		}
	}
}

// templateNeeds are those of a VM that is made from it. The server takes a template that names what is not there.
func templateNeeds(_ context.Context, _ object.Survey, o *lifecycle.Outlook) []preflight.Need {
	if o.Destroys {
		return nil
	}
	f, after := &forecast{Plan: o.Plan}, o.Predicted()
	for _, slot := range disks.slots(after) {
		f.need(nil, needs.Object(object.Images, after.Get(slot.At("IMAGE_ID"))).When(preflight.Late))
	}
	for _, slot := range nics.slots(after) {
		f.need(nil, needs.Object(object.Networks, after.Get(slot.At("NETWORK_ID"))).When(preflight.Late))
	}
	return f.all
}

// inherit completes a new VM with what it gets from its template, and returns that.
func (f *forecast) inherit(ctx context.Context, survey object.Survey, vm model.Object) *api.Node {
	id := vm.Get(fromTemplate)
	if id == "" {
		return nil
	}
	body, _ := survey.Find(ctx, object.Templates, id) // The need for it says why not.
	if body == nil {
		return nil
	}
	body, resolved := survey.WithIDs(ctx, body)
	template := body.Child("TEMPLATE")
	for address, key := range map[model.Address]string{cpu: "CPU", memory: "MEMORY"} {
		if !f.Steps.Has(address) {
			vm.Set(address, template.Get(key))
		}
	}
	for _, each := range []family{disks, nics} {
		if len(each.slots(vm)) > 0 || f.Partial {
			continue
		}
		for i, device := range template.All(each.element) {
			slot := each.name.Nth(i)
			vm.Devices[slot] = model.Class(each.name)
			for _, key := range []string{"IMAGE_ID", "NETWORK_ID", "IP", "NAME", "TYPE", "SIZE"} {
				vm.Set(slot.At(key), device.Get(key))
			}
			for key, pool := range map[string]object.Pool{"IMAGE": object.Images, "NETWORK": object.Networks} {
				if resolved && device.Get(key+"_ID") == "" && !strings.Contains(device.Get(key), "$") && device.Get("NETWORK_MODE") == "" {
					f.need(nil, needs.Unresolved(pool, device.Get(key)))
				}
			}
		}
	}
	return template
}

func (f *forecast) ofCapacity(after model.Object, destroys bool) {
	count := func(vm model.Object, exists bool, sign float64) (amounts map[string]float64) {
		amounts = map[string]float64{}
		for metric, address := range map[string]model.Address{"VMS": "", "CPU": cpu, "MEMORY": memory} {
			amount, _ := strconv.ParseFloat(vm.Get(address), 64) // What is not known counts as nothing.
			if address == "" {
				amount = 1
			}
			if exists {
				amounts[metric] = sign * amount
			}
			if state := vm.Get(power); exists && (f.Creating || slices.Contains([]string{running, hold, failed, unknown}, state)) {
				amounts["RUNNING_"+metric] = sign * amount
			}
		}
		return amounts
	}
	gained, lost := count(after, !destroys, 1), count(f.Observed, !f.Creating, -1)
	for _, metric := range strings.Fields("VMS CPU MEMORY RUNNING_VMS RUNNING_CPU RUNNING_MEMORY") {
		f.quota("VM", "", metric, gained[metric]+lost[metric])
	}
	for metric, amount := range map[string]float64{"CPU": 100 * (gained["CPU"] + lost["CPU"]), "MEM": 1024 * (gained["MEMORY"] + lost["MEMORY"])} {
		if state := f.Observed.Get(power); math.Round(amount) != 0 && (state == running || state == poweroff) {
			f.need(nil, needs.Capacity(f.Observed.Facts[hostID], metric, int64(math.Round(amount))))
		}
	}
}

// ofDevice gives back what a slot has, and takes what it is to have.
func (f *forecast) ofDevice(each family, slot model.Key, after model.Object) {
	path := f.Steps.Of(slot).Path()
	for _, side := range []struct {
		vm   model.Object
		sign int64
	}{{f.Observed, -1}, {after, 1}} {
		get := func(option string) string { return side.vm.Get(slot.At(option)) }
		image, network := get("IMAGE_ID"), cmp.Or(get("NETWORK_ID"), get(resolvedNetwork))
		isNew := side.sign > 0 && (f.Creating || f.Adds(slot) || f.Steps.Has(slot.At("IMAGE_ID"), slot.At("NETWORK_ID")))
		charge := func(section, id, metric string) {
			if f.Creating || after.Devices[slot] == "" || f.Steps.HasDevice(slot) || f.Steps.Has(slot.At("IMAGE_ID"), slot.At("NETWORK_ID")) {
				f.quota(section, id, metric, float64(side.sign))
			}
		}
		switch {
		case side.vm.Devices[slot] == "":
		case each.name == disks.name && image != "":
			if isNew {
				f.need(path, needs.Object(object.Images, image))
			}
			if size := f.Intent.Get(slot.At("SIZE")); isNew && size != "" {
				f.need(path, needs.Sized(image, size))
			}
			f.need(path, needs.Disks(image, side.sign))
			charge("IMAGE", image, "RVMS")
		case each.name != disks.name && network == "" && isNew && f.Creating && f.Steps.Of(slot).Any(isUnknownNetwork):
			f.need(path, needs.Leases(preflight.New, 1).When(preflight.Late))
		case each.name != disks.name && network != "":
			if isNew {
				f.need(path, needs.Object(object.Networks, network))
			}
			if name := f.Intent.Get(slot.At("NETWORK")); side.sign > 0 && name != "" && f.Intent.Get(slot.At("NETWORK_ID")) != "" {
				f.need(path, needs.Named(network, name))
			}
			f.need(path, needs.Leases(network, side.sign))
			charge("NETWORK", network, "LEASES")
			for _, key := range []string{"IP", "IP6", "MAC"} {
				if address := get(key); address != "" && (side.sign < 0 || f.Creating && f.sends(after, slot, key) || f.sends(f.Intent, slot, key)) {
					f.need(path, needs.Lease(network, key, address, side.sign))
				}
			}
		}
	}
}

func isUnknownNetwork(step converge.Step) bool {
	return step.Unknown && step.Address.Option() == "NETWORK_ID"
}

// sends reports whether an option of a NIC reaches the server, which takes only one of its addresses.
func (f *forecast) sends(vm model.Object, slot model.Key, option string) bool {
	return nics.vector(slot, vm.Settings).Get(option) != ""
}

// ofSteps adds what single values name or take.
func (f *forecast) ofSteps(after model.Object, template *api.Node, knowsTemplate bool) {
	for _, step := range f.Steps.Settings {
		key, option := step.Address.Split()
		if step.To == "" || !step.Stated {
			continue
		}
		attribute := strings.ToUpper(option)
		for _, each := range []family{disks, nics, aliases} {
			if key.Family() == each.name && key.Suffix() != "" {
				key = model.Key(each.element)
			}
		}
		inherited := template.Get(attribute)
		if key != "tags" {
			attribute, inherited = string(key)+"/"+attribute, template.Get(string(key), attribute)
		}
		if option != "" && inherited != step.To && knowsTemplate && (option != "MAC" || f.sends(f.Intent, step.Address.Key(), option) && !f.Uncertain()) {
			f.need(step.Path, needs.Unrestricted(attribute))
		}
		switch {
		case step.Address == groupID:
			f.need(step.Path, needs.Object(object.VMGroups, step.To))
		case key == "DISK" && option == "TARGET":
			f.ofTarget(step, after)
		case option == securityGroups:
			added, _ := object.SetChange(step.To, step.From)
			for _, id := range added {
				f.need(step.Path, needs.Object(object.SecurityGroups, id))
			}
		case option == "PARENT" && f.Adds(step.Address.Key()) && !f.Partial && !f.Steps.HasUnknown() && (!f.Creating || !f.Cloned || template != nil || len(object.Added(f.Plan, nics.name)) > 0):
			if !slices.ContainsFunc(nics.slots(after), func(nic model.Key) bool { return cmp.Or(after.Get(nic.At("NAME")), "NIC"+nic.Suffix()) == step.To }) {
				f.need(step.Path, preflight.Impossible(step.Path, "It has no NIC named "+step.To+" for the alias."))
			}
		}
	}
}

func (f *forecast) ofTarget(step converge.Step, after model.Object) {
	for _, other := range append(disks.slots(after), "CONTEXT") {
		// A disk that is attached anew may get another target.
		keeps := f.Intent.Get(other.At("TARGET")) != "" || other == "CONTEXT" || !f.Steps.Touches(other)
		if other != step.Address.Key() && after.Get(other.At("TARGET")) == step.To && keeps && !f.Partial {
			f.need(step.Path, preflight.Impossible(step.Path, "Another of its disks has the target "+step.To+"."))
		}
	}
}
