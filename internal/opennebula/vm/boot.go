package vm

import (
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
	"fixpoint/internal/preflight"
)

// bootName is what the boot order calls a device.
func (f family) bootName(vm model.Object, slot model.Key) string {
	return string(f.name) + vm.Get(slot.At(f.id))
}

// boots reports whether the boot order names a device. Attached anew, it would lose its rank and perhaps its number.
func (f family) boots(p *converge.Plan, slot model.Key) bool {
	return slices.Contains(model.Words(strings.ToLower(p.After(bootOrder))), f.bootName(p.Observed, slot))
}

func (f family) bootReason(p *converge.Plan, slot model.Key) string {
	return "os.boot names " + f.bootName(p.Observed, slot) + ", and attaching it anew would break the boot order. " +
		"Take it out of os.boot for this change, then put its new number in."
}

// missingBootDevice returns a device that the boot order names and the VM does not have. The server then refuses any
// configuration that leaves the order as it is.
func missingBootDevice(p *converge.Plan) string {
	present := map[string]bool{}
	for _, f := range []family{disks, nics} {
		for _, slot := range f.slots(p.Observed) {
			present[f.bootName(p.Observed, slot)] = true
		}
	}
	for _, device := range model.Words(strings.ToLower(p.Observed.Get(bootOrder))) {
		if !present[device] && object.WasRead(p.Observed) {
			return device
		}
	}
	return ""
}

// reviewBootOrder leaves out what the server would refuse, unless the plan may bring the missing device back.
func reviewBootOrder(p *converge.Plan) {
	device := missingBootDevice(p)
	order, reordered := p.Steps.Find(bootOrder)
	kind := model.Key(device).Family()
	if device == "" || reordered && !order.Unknown || len(object.Added(p, kind)) > 0 && !willLack(p, p.Predicted(), device) {
		return
	}
	for _, step := range stepsAt(p, configuration) {
		if reordered || slices.Contains(p.Undecided, model.Class(kind)) {
			p.Steps.Defer(step.Address)
		} else {
			object.Keep(p, step, "The server takes no such change while os.boot names "+device+", which the VM does not have. Set os.boot to devices that it has.")
		}
	}
}

// willLack reports whether a VM is sure to have no such device as disk0 after the steps. A new device gets the number
// after the highest, and the context's disk has one too.
func willLack(p *converge.Plan, after model.Object, device string) bool {
	f, highest := nics, -1
	if model.Key(device).Family() == disks.name {
		f, highest = disks, api.Number(p.Observed.Get("CONTEXT.DISK_ID"))
	}
	number := api.Number(model.Key(device).Suffix())
	if p.Partial || p.Creating {
		return !p.Partial && number >= len(f.slots(after))
	}
	for _, slot := range f.slots(p.Observed) {
		if own := api.Number(p.Observed.Get(slot.At(f.id))); own == number && after.Devices[slot] != "" {
			return false
		} else if !p.Steps.Touches(slot) {
			highest = max(highest, own)
		}
	}
	attaches := slices.ContainsFunc(f.slots(after), p.Steps.Touches)
	return !attaches || number <= highest
}

// ofBootOrder foresees the refusal of an order that is sent, or that a new VM inherits from its template.
func (f *forecast) ofBootOrder(after model.Object, template *api.Node) {
	step, sent := f.Steps.Find(bootOrder)
	if _, stated := f.Intent.Settings[bootOrder]; !sent && !stated {
		step.To = template.Get("OS", "BOOT")
	}
	for _, device := range model.Words(strings.ToLower(step.To)) {
		if (!f.Creating || !f.Cloned || template != nil) && willLack(f.Plan, after, device) {
			f.need(step.Path, preflight.Impossible(step.Path, "Its boot order names "+device+", which it would not have. Set os.boot to devices that it has."))
		}
	}
}
