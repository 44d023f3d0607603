package network

import (
	"fmt"
	"slices"

	c "fixpoint/internal/converge"
	"fixpoint/internal/proxmox/object"
)

// factMethod, followed by "" or "6", is how the interface gets its address if that is not from its own settings.
const factMethod = "@method"

var familySuffixes = []string{"", "6"}

func observeMethods(reply object.Reply, now c.Settings) {
	for _, suffix := range familySuffixes {
		if method := reply.Text("method" + suffix); method != "static" && method != "manual" {
			now.Set(factMethod+suffix, method)
		}
	}
}

func onlyReloads(p *c.Proposal) bool {
	return !p.Model.Writes(slices.DeleteFunc(slices.Clone(p.Steps), func(step c.Step) bool { return step.Address == factPending }))
}

func review(p *c.Proposal) {
	// The server fills in the VLANs of a bridge that is aware of them, and drops those of one that is not.
	if step, stepped := p.Steps.Find(keyVLANs); stepped && step.To == "" || p.Steps.Has(keyVLANAware) {
		p.Unknown(keyVLANs)
	}
	if p.Observed[factPending] != "" && !p.Steps.Has(factPending) {
		p.Steps = append(c.Steps{{Address: factPending, From: "1"}}, p.Steps...)
		p.Warn(nil, "has an edit that its node has not applied", "An interrupted apply or somebody else has staged it. The node will reload its network.")
	}
	if p.Creating || !p.Model.Writes(p.Steps) {
		return
	}
	for _, suffix := range familySuffixes {
		if method := p.Observed[factMethod+suffix]; method != "" && !p.Steps.Has("cidr"+suffix) && !onlyReloads(p) {
			p.Refuse(nil, "would lose its address", fmt.Sprintf(
				"It is set to %q in /etc/network/interfaces, which the API turns to \"manual\" with any update. "+
					"Give it an address%s, or make the change in that file.", method, suffix))
		}
	}
	hasAddress := p.Observed["cidr"]+p.Observed["cidr6"] != ""
	for _, key := range []string{"cidr", "cidr6", "gateway", "gateway6", "autostart", keyPorts, keySlaves, keyMode, keyParent, keyTag} {
		if step, stepped := p.Steps.Find(key); stepped && hasAddress && step.From != "" {
			p.Warn(step.Path, "carries an address of its node", step.Name()+" changes at once. If the node is reached this way, it may be cut off.")
			break
		}
	}
	if staged := p.Observed[factStaged]; staged != "" {
		p.Warn(nil, "will be applied together with edits that are staged on its node",
			"A reload applies all that is staged. Revert these first if they are not wanted:\n\n"+staged)
	}
}
