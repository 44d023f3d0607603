package guest

import (
	"net/url"

	"fixpoint/internal/converge"
)

// createOptions are the parameters of a container's create call that are not kept in its config.
var createOptions = fields{
	"bwlimit":              inRole(converge.Steering, rate, "The most KiB a second that unpacking the archive may take."),
	"ignore-unpack-errors": inRole(converge.Steering, flag, "Whether to go on when a file of the archive cannot be unpacked."),
	"restore":              inRole(converge.Steering, flag, "Whether the archive is a backup of a container."),
	"unique":               inRole(converge.Steering, flag, "Whether a container that is restored gets new MAC addresses."),
}

func containerInputFields() fields {
	return merged(prefixed("create", createOptions), fields{
		"archive.storage": inRole(converge.Origin, storageID, "The storage that holds the template archive."),
		"archive.file":    inRole(converge.Origin, word, "The name of that archive."),
	})
}

func guestInputFields() fields {
	return fields{
		"start.initially": inRole(converge.Steering, flag, "Whether to start the guest when it is created. From then on it is neither started nor stopped."),
		"trigger":         inRole(converge.Stored, converge.Text, "Any text. Changing it from one value to another replaces the guest."),
	}
}

// addContainerInputs completes the parameters of a container's create call.
func addContainerInputs(params url.Values, intent converge.Settings) {
	if file := intent["archive.file"]; file != "" {
		params.Set("ostemplate", intent["archive.storage"]+":vztmpl/"+file)
	}
	for name := range createOptions {
		if value := intent["create."+name]; value != "" && value != "0" && (name != "unique" || intent["create.restore"] == "1") {
			params.Set(name, value)
		}
	}
}

// reviewPower takes out a step that comes only from leaving the power state out, unless it starts a guest that nothing
// else is said of. Leaving something out never stops a guest.
func reviewPower(p *converge.Proposal) {
	step, ok := p.Steps.Find("power")
	if !ok || step.Stated {
		return
	}
	initially, steered := p.Intent["start.initially"]
	startsOnce := initially == "1" && (p.Creating || p.JustCreated || isClaim(p.Observed[factMark]))
	if ha := p.After("ha.state"); step.To != Running || steered && !startsOnce || ha == "stopped" || ha == "disabled" {
		p.Drop("power")
	}
}

// reviewTrigger replaces the guest also for a value that is not known yet: that is what a trigger is written for.
func reviewTrigger(p *converge.Proposal) {
	step, ok := p.Steps.Find("trigger")
	if step.Unknown {
		step.To, step.Unknown = "a value that is not known yet", false
	}
	if ok && step.From != "" && step.To != "" {
		p.Replace(step, "It is there to force that.")
	}
}

// keepCloudInitDrive takes out the removal of a drive that the configuration names by its other address.
func keepCloudInitDrive(p *converge.Proposal) {
	slot := p.Observed[CloudInitDrive+".slot"]
	for removed, other := range map[string]string{slot: CloudInitDrive, CloudInitDrive: slot} {
		if step, ok := p.Steps.Find(removed); ok && step.To == "" && p.Intent[other] == CloudInit {
			p.Drop(removed)
		}
	}
}
