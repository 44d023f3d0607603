package vm

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

// observeGroups tells a NIC's own security groups from its network's. It reads the network only when they changed.
func observeGroups(r *object.Reading, slot string, nic *api.Node) error {
	address := slot + "." + securityGroups
	all, last := converge.Words(nic.Get(securityGroups)), r.Last[address]
	ours, unexplained := object.Ours(last), object.Without(all, object.Members(last))
	takenOver := r.Last["@read"] == "" && !r.Importing()
	if len(unexplained) > 0 && (!takenOver || !slices.Equal(unexplained, []string{"0"})) {
		network, err := networkOf(r.Context, r.Cloud, nic)
		if err != nil {
			return err
		}
		if network != nil || nic.Get(resolvedNetwork) == "" {
			given := network.Get("TEMPLATE", securityGroups) + "," + network.Child("AR_POOL").Find("AR", "AR_ID", nic.Get("AR_ID")).Get(securityGroups)
			ours = append(ours, object.Without(unexplained, converge.Words(given))...)
		}
	}
	r.Out.Set(address, object.ObservedPortion(all, ours))
	return nil
}

// networkOf returns nil for a NIC that has no network, or one that the caller can no longer see.
func networkOf(ctx context.Context, cloud *object.Cloud, nic *api.Node) (*api.Node, error) {
	if nic.Int(resolvedNetwork) < 0 {
		return nil, nil
	}
	network, err := cloud.Shared(ctx, "vn.info", nic.Int(resolvedNetwork))
	if api.IsMissing(err) || api.IsDenied(err) {
		return nil, nil
	}
	return network, err
}

// inOrder returns the slots of a family that the configuration has, in the order of its blocks.
func (f family) inOrder(p *converge.Proposal) []string {
	if order := p.Intent[converge.OrderOf(f.name)]; order != "" {
		return converge.Words(order)
	}
	return p.Intent.Devices(f.name)
}

// replugged returns the NICs or aliases that will be attached anew.
func (f family) replugged(p *converge.Proposal) []string {
	return slices.DeleteFunc(f.displaced(p), func(slot string) bool { return f.boots(p, slot) })
}

// displaced returns the NICs or aliases that stay and must be attached anew: the server changes only their security
// groups in place, and an alias goes with its parent.
func (f family) displaced(p *converge.Proposal) (slots []string) {
	var parents []string
	if f.name == aliases.name {
		for _, slot := range slices.Concat(nics.replugged(p), object.Removed(p, nics.name)) {
			parents = append(parents, p.Observed[slot+".NAME"])
		}
	}
	follows := false
	for _, slot := range slices.Concat(f.inOrder(p), object.Without(p.Observed.Devices(f.name), f.inOrder(p))) {
		edited := slices.ContainsFunc(p.Steps.Of(slot), func(step converge.Step) bool { return step.Address != slot+"."+securityGroups })
		if !p.Steps.Has(slot) && (edited || follows && p.Intent[slot+".NETWORK_ID"]+p.Intent[slot+".NETWORK"] != "" || slices.Contains(parents, p.Observed[slot+".PARENT"]) && f.name == aliases.name) {
			slots = append(slots, slot)
		}
		follows = follows || edited && p.MaySteer("keep_nic_order", "1")
	}
	return slots
}

func markNICUnknown(p *converge.Proposal, f family, slot string) {
	f.markUnknown(p, slot, "NIC_ID", "NAME", "MAC", "GATEWAY", "DNS", "METHOD", "MODEL", "PHYDEV", "VIRTIO_QUEUES", "NETWORK",
		"ALIAS_IDS", "ALIAS_ID", "PARENT_ID", allGroups)
	f.markUnknown(p, slot, leaseKeys...)
	if f.name == nics.name {
		markAddressesUnknown(p)
	}
}

func markAddressesUnknown(p *converge.Proposal) {
	for _, key := range leaseKeys {
		p.Unknown("@" + key)
	}
}

func reviewNICs(p *converge.Proposal) {
	keepAutomatic(p)
	keepBootNICs(p)
	for _, f := range []family{nics, aliases} {
		name := func(slot string) string { return f.element + " " + p.Observed[slot+".NIC_ID"] }
		for _, slot := range object.Removed(p, f.name) {
			if p.Observed[slot+"."+isInherited] != "" {
				p.Drop(slot)
				continue
			}
			step, _ := p.Steps.Find(slot)
			p.Announce("detaching "+slot, step.Path, "will have "+name(slot)+" detached", "It gives up "+cmp.Or(p.Observed[slot+".IP"], "its addresses")+".")
			if f.name == nics.name && p.Observed[slot+".IP"] == p.Observed["@IP"] {
				markAddressesUnknown(p)
			}
		}
		for _, slot := range object.Altered(p, f.name) {
			f.markUnknown(p, slot, allGroups)
		}
		for _, slot := range f.replugged(p) {
			markNICUnknown(p, f, slot)
			p.Announce("attaching "+slot+" anew", nil, "will have "+name(slot)+" detached and attached again",
				"The server changes only security groups in place. The address stays, unless it is what changes.")
		}
	}
	if slices.ContainsFunc([]family{nics, aliases}, func(f family) bool {
		return slices.Contains(p.Undecided, f.name) && len(p.Observed.Devices(f.name)) > 0
	}) {
		p.Warn(nil, "may have a NIC detached", "Its nic or nic_alias blocks depend on values that are not known yet. "+
			"One whose network or options turn out to differ is detached. Apply the networks first with -target to see the outcome.")
	}
	if nics.undecided(p) || len(p.Observed.Devices(nics.name)) == 0 && len(object.Added(p, nics.name)) > 0 {
		markAddressesUnknown(p)
	}
	reviewAliases(p)
}

// keepAutomatic drops what would plug in a NIC whose network the scheduler picks, which it does only at deployment.
func keepAutomatic(p *converge.Proposal) {
	const reason = "The scheduler picks a NIC's network only when the VM is made. Name the network, or use -replace to start again."
	for _, step := range p.Steps {
		slot, option := converge.Split(step.Address)
		switch {
		case converge.Family(slot) != nics.name || p.After(slot+".NETWORK_MODE") == "" || !p.Steps.Has(step.Address):
		case option == "" && step.To != "":
			object.Keep(p, step, reason)
			// The NIC that it was to take the place of stays too.
			for _, removed := range object.Removed(p, nics.name) {
				p.Drop(removed)
			}
		case option != "" && option != securityGroups:
			object.Keep(p, step, reason)
		}
	}
}

func keepBootNICs(p *converge.Proposal) {
	for _, slot := range object.Altered(p, nics.name) {
		for _, step := range p.Steps.Of(slot) {
			if nics.boots(p, slot) && step.Address != slot+"."+securityGroups {
				object.Keep(p, step, nics.bootReason(p, slot))
			}
		}
	}
	for _, slot := range object.Without(nics.displaced(p), nics.replugged(p)) {
		p.Warn(nil, "keeps NIC "+p.Observed[slot+".NIC_ID"]+" in its place despite keep_nic_order", nics.bootReason(p, slot))
	}
}

func reviewAliases(p *converge.Proposal) {
	if nics.undecided(p) || aliases.undecided(p) {
		for _, slot := range p.Observed.Devices(nics.name) {
			nics.markUnknown(p, slot, "ALIAS_IDS")
		}
		for _, slot := range p.Observed.Devices(aliases.name) {
			markNICUnknown(p, aliases, slot)
		}
	}
	var parents []string
	for _, slot := range p.Predicted().Devices(nics.name) {
		parents = append(parents, p.After(slot+".NAME"))
	}
	for _, slot := range aliases.replugged(p) {
		if parent := p.Observed[slot+".PARENT"]; !slices.Contains(parents, parent) && !p.Partial {
			p.Refuse(nil, "would lose the NIC "+parent+", which has an alias", "Remove the nic_alias block too, or give another nic block that name.")
		}
	}
	for _, slot := range slices.Concat(object.Added(p, aliases.name), object.Removed(p, aliases.name), aliases.replugged(p)) {
		for _, nic := range p.Observed.Devices(nics.name) {
			if parent := cmp.Or(p.Observed[slot+".PARENT"], p.After(slot+".PARENT")); parent == "" || parent == p.Observed[nic+".NAME"] {
				nics.markUnknown(p, nic, "ALIAS_IDS")
			}
		}
	}
}

// generatedKeys are those that the server writes into a NIC by itself.
var generatedKeys = append(strings.Fields(`NIC_ID NAME AR_ID BRIDGE BRIDGE_TYPE CLUSTER_ID NETWORK NETWORK_UID NETWORK_UNAME MAC TARGET VN_MAD
	PHYDEV VLAN_ID OUTER_VLAN_ID PARENT_NETWORK_ID PARENT_ID ALIAS_ID ALIAS_IDS ORDER ATTACH SECURITY_GROUPS`), leaseKeys...)

// keptOfNIC returns a NIC's address, and what it has that neither NIC_DEFAULT nor its network supplies.
func keptOfNIC(j *object.Job, slot string, old, body *api.Node, groups string) (converge.Settings, error) {
	network, err := networkOf(j.Context, j.Cloud, old)
	if err != nil {
		return nil, err
	}
	addressRange := network.Child("AR_POOL").Find("AR", "AR_ID", old.Get("AR_ID"))
	settings := converge.Settings{slot + ".NETWORK_ID": old.Get(resolvedNetwork)}
	for _, option := range old.Children {
		supplied := cmp.Or(body.Get("TEMPLATE", "NIC_DEFAULT", option.Name), addressRange.Get(option.Name), network.Get("TEMPLATE", option.Name))
		if !slices.Contains(generatedKeys, option.Name) && option.Text != supplied {
			settings[slot+"."+option.Name] = option.Text
		}
	}
	settings[slot+"."+securityGroups] = strings.Join(object.Ours(groups), ",")
	if old.Get("ALIAS_IDS") != "" || !strings.HasPrefix(old.Get("NAME"), "NIC") {
		settings[slot+".NAME"] = old.Get("NAME")
	}
	// The MAC is sent only where it is all that names the lease: in ETHER and SLAAC ranges.
	settings[slot+".IP"], settings[slot+".IP6"], settings[slot+".MAC"] = old.Get("IP"), old.Get("IP6"), old.Get("MAC")
	return settings, nil
}

// again returns what attaches a NIC anew, as it was and as it is to be.
func (f family) again(j *object.Job, slot string, body *api.Node) (was, next *api.Node, err error) {
	old := f.comparable(body.Child("TEMPLATE").Find(f.element, f.id, j.Observed[slot+"."+f.id]))
	settings, err := keptOfNIC(j, slot, old, body, j.Observed[slot+"."+securityGroups])
	if err != nil {
		return nil, nil, err
	}
	if was = f.vector(slot, settings); j.Steps.Has(slot+".IP", slot+".IP6", slot+".MAC") {
		settings[slot+".IP"], settings[slot+".IP6"], settings[slot+".MAC"] = "", "", ""
	}
	next = f.edited(j, slot, settings)
	return was, next, f.checkRestricted(j, slot, was, next)
}

func changeNICs(j *object.Job) error {
	var unplug, plug, regroup []func() error
	var body *api.Node
	for _, f := range []family{nics, aliases} {
		replugged, added := f.replugged(j.Proposal), j.Added(f.name)
		for _, slot := range slices.Concat(j.Removed(f.name), replugged) {
			// Aliases go before their parents.
			unplug = slices.Insert(unplug, 0, func() error { return f.unplug(j, slot) })
		}
		for _, slot := range slices.Concat(f.inOrder(j.Proposal), object.Without(replugged, f.inOrder(j.Proposal))) {
			if slices.Contains(added, slot) {
				plug = append(plug, func() error { return f.add(j, slot) })
			}
			if !slices.Contains(replugged, slot) {
				continue
			}
			if body == nil {
				var err error
				if body, err = j.Fresh(); err != nil {
					return err
				}
			}
			was, next, err := f.again(j, slot, body)
			if err != nil {
				return err
			}
			plug = append(plug, func() error { return f.plugAgain(j, slot, was, next) })
		}
		for _, slot := range object.Without(object.Altered(j.Proposal, f.name), replugged) {
			regroup = append(regroup, func() error { return f.changeGroups(j, slot) })
		}
	}
	// A NIC that is left detached loses its address, so neither another's failure nor Ctrl-C keeps it out.
	plugAll := func() (err error) {
		for _, each := range plug {
			err = errors.Join(err, each())
		}
		return err
	}
	all := func() error { return object.InTurn(slices.Concat(unplug, []func() error{plugAll}, regroup)...) }
	return replugging(j, map[*family][]string{&nics: nics.replugged(j.Proposal), &aliases: aliases.replugged(j.Proposal)}, all)
}

func (f family) changeGroups(j *object.Job, slot string) error {
	by := func(verb string) func(int) error {
		return func(group int) error { return f.actOn(j, slot, false, verb, group) }
	}
	return j.Adjust(slot+"."+securityGroups, by("attachsg"), by("detachsg"))
}
