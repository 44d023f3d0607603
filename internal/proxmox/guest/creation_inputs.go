package guest

import (
	"net/url"

	"fixpoint/internal/converge"
	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
)

// createOptions are the parameters of a container's create call that are not kept in its config.
var createOptions = dialect.Attrs{
	inRole("create.bwlimit", model.ApplyOption, rate, "The most KiB a second that unpacking the archive may take."),
	inRole("create.ignore-unpack-errors", model.ApplyOption, flag, "Whether to go on when a file of the archive cannot be unpacked."),
	inRole("create.restore", model.ApplyOption, flag, "Whether the archive is a backup of a container."),
	inRole("create.unique", model.ApplyOption, flag, "Whether a container that is restored gets new MAC addresses."),
}

func containerInputFields() fields {
	return fields{
		createOptions,
		inRole("archive.storage", model.CreateOnly, storageID, "The storage that holds the template archive."),
		inRole("archive.file", model.CreateOnly, word, "The name of that archive."),
	}
}

func guestInputFields() fields {
	return fields{
		inRole("start.initially", model.ApplyOption, flag, "Whether to start the guest when it is created. From then on it is neither started nor stopped."),
		inRole("trigger", model.StateOnly, model.Text, "Any text. Changing it from one value to another replaces the guest."),
	}
}

// addContainerInputs completes the parameters of a container's create call.
func addContainerInputs(params url.Values, intent model.Object) {
	if file := intent.Get("archive.file"); file != "" {
		params.Set("ostemplate", intent.Get("archive.storage")+":vztmpl/"+file)
	}
	for _, option := range createOptions {
		if name, value := option.Address().Option(), intent.Get(option.Address()); value != "" && value != "0" && (name != "unique" || intent.Get("create.restore") == "1") {
			params.Set(name, value)
		}
	}
}

// reviewPower takes out a step that comes only from leaving the power state out, unless it starts a guest that nothing
// else is said of. Leaving something out never stops a guest.
func reviewPower(p *converge.Plan) {
	step, ok := p.Steps.Find("power")
	if !ok || step.Stated {
		return
	}
	initially, given := p.Intent.Settings["start.initially"]
	startsOnce := initially == "1" && (p.Creating || p.JustCreated || isClaim(p.Observed.Facts[factMark]))
	if ha := p.After("ha.state"); step.To != Running || given && !startsOnce || ha == "stopped" || ha == "disabled" {
		p.Steps.Drop("power")
	}
}

// reviewTrigger replaces the guest also for a value that is not known yet: that is what a trigger is written for.
func reviewTrigger(p *converge.Plan) {
	step, ok := p.Steps.Find("trigger")
	if step.Unknown {
		step.To, step.Unknown = "a value that is not known yet", false
	}
	if ok && step.From != "" && step.To != "" {
		p.Replace(step, "It is there to force that.")
	}
}

// keepCloudInitDrive takes out the removal of a drive that the configuration names by its other address.
func keepCloudInitDrive(p *converge.Plan) {
	slot := cloudInitSlot(p.Observed)
	for removed, other := range map[model.Key]model.Key{slot: CloudInitDrive, CloudInitDrive: slot} {
		if step, ok := p.Steps.Device(removed); ok && step.To == "" && p.Intent.Devices[other] == CloudInit {
			p.Steps.DropKey(removed)
		}
	}
}
