package network

import (
	"fmt"

	"fixpoint/internal/converge"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/object"
)

// reloading applies an edit that is staged already.
const reloading converge.Work = "reload"

// factMethod is how the interface gets the address of a family, if that is not from its own settings.
func factMethod(suffix string) model.Fact { return model.Fact("method" + suffix) }

var familySuffixes = []string{"", "6"}

func observeMethods(reply object.Reply, now model.Object) {
	for _, suffix := range familySuffixes {
		if method := reply.Text("method" + suffix); method != "static" && method != "manual" {
			now.Facts.Set(factMethod(suffix), method)
		}
	}
}

func onlyReloads(p *converge.Plan) bool {
	return !p.Model.Writes(converge.Steps{Settings: p.Steps.Settings})
}

func review(p *converge.Plan) {
	// The server fills in the VLANs of a bridge that is aware of them, and drops those of one that is not.
	if step, stepped := p.Steps.Find(keyVLANs); stepped && step.To == "" || p.Steps.Has(keyVLANAware) {
		p.Unknown(keyVLANs)
	}
	if p.Observed.Facts[factPending] == "" {
		p.Steps.Work = nil // Another resource may have reloaded since the plan.
	} else if !p.Steps.HasWork(reloading) {
		p.Steps.AddWork(reloading)
		p.KnowFact(factPending, "0")
		p.Warn(nil, "has an edit that its node has not applied", "An interrupted apply or somebody else has staged it. The node will reload its network.")
	}
	if p.Creating || !p.Model.Writes(p.Steps) {
		return
	}
	for _, suffix := range familySuffixes {
		if method := p.Observed.Facts[factMethod(suffix)]; method != "" && !p.Steps.Has(model.Address("cidr"+suffix)) && !onlyReloads(p) {
			p.Refuse(nil, "would lose its address", fmt.Sprintf(
				"It is set to %q in /etc/network/interfaces, which the API turns to \"manual\" with any update. "+
					"Give it an address%s, or make the change in that file.", method, suffix))
		}
	}
	hasAddress := p.Observed.Get("cidr")+p.Observed.Get("cidr6") != ""
	for _, key := range []model.Address{"cidr", "cidr6", "gateway", "gateway6", "autostart", keyPorts, keySlaves, keyMode, keyParent, keyTag} {
		if step, stepped := p.Steps.Find(key); stepped && hasAddress && step.From != "" {
			p.Warn(step.Path, "carries an address of its node", step.Name()+" changes at once. If the node is reached this way, it may be cut off.")
			break
		}
	}
	if staged := p.Observed.Facts[factStaged]; staged != "" {
		p.Warn(nil, "will be applied together with edits that are staged on its node",
			"A reload applies all that is staged. Revert these first if they are not wanted:\n\n"+staged)
	}
}
