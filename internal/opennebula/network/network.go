// Package network declares virtual networks, their address ranges, security groups and routers.
package network

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

const (
	parent        = "parent"
	automaticVLAN = "automatic_vlan"
	vlan          = "tags.vlan_id"
	inlineRange   = "ar"
	defaultMTU    = "1500"
	defaultGroup  = "0"

	networkReady  = 1
	networkFailed = 5
)

// reserved maps the settings of a reservation to the keys of the call that makes it.
var reserved = map[string]string{"reserved_size": "SIZE", "reserved_ip": "IP", "reserved_ip6": "IP6", "reserved_range": "AR_ID"}

// Network is opennebula_virtual_network.
func Network() object.Type {
	f := object.NewFields()
	mtu := func(name, doc string) *converge.Attr {
		return f.Of(converge.Number(name, "tags."+name), converge.Field{Kind: object.Count.Sampled("1400", "1300"), Default: defaultMTU, Doc: doc}).HiddenOnCopy()
	}
	addressText := object.Text.Sampled("10.0.0.1", "10.0.0.2")
	return object.Type{
		Pool: object.Networks, Doc: "A virtual network, or a reservation from one.", Fields: f, HoldsData: true,
		Verbatim: []string{parent, "reserved_size", "reserved_ip", "reserved_ip6", "reserved_range", automaticVLAN},
		Body: converge.Members{
			f.Identity(), f.Ownership(), f.Lock(), f.Description().HiddenOnCopy(), f.Tags("bridge_type", "outer_vlan_id"), f.Sections("AR"), f.Clusters(), f.Timeouts("create"),
			f.IfStated(f.String("user", "user", object.Name.Sampled("serveradmin", "oneadmin"), "The name of the owner.")),
			f.String("type", "tags.vn_mad", object.Driver("dummy", "bridge", "fw", "ebtables", "802.1Q", "vxlan", "ovswitch"), "The network driver.").Default("bridge").HiddenOnCopy(),
			f.Chosen(f.String("bridge", "tags.bridge", object.Text.Sampled("br0", "br1"), "The bridge on the hosts.")).Computed(),
			object.Unchosen(f.String("physical_device", "tags.phydev", object.Text.Sampled("eth0", "eth1"), "The hosts' interface that the bridge is attached to.")),
			object.Unchosen(f.String("vlan_id", vlan, vlanID(), "The VLAN id. Without it or automatic_vlan_id the network is untagged.")),
			f.Flag("automatic_vlan_id", automaticVLAN, "Let the server pick the VLAN id at creation.").Computed().Loose(),
			mtu("mtu", "The MTU of the hosts' interfaces."), mtu("guest_mtu", "The MTU for the guests."),
			f.String("gateway", "tags.gateway", addressText, "The gateway for the guests.").HiddenOnCopy(),
			f.String("dns", "tags.dns", addressText, "The name servers for the guests, separated by spaces.").HiddenOnCopy(),
			f.String("network_mask", "tags.network_mask", object.Text.Sampled("255.255.255.0", "255.255.0.0"), "The netmask for the guests.").HiddenOnCopy(),
			f.String("network_address", "tags.network_address", addressText, "The network's address.").HiddenOnCopy(),
			f.Text("search_domain", "tags.search_domain", "The search domains for the guests.").HiddenOnCopy(),
			object.Unchosen(f.Of(object.NumberSet("security_groups", "tags.security_groups"), converge.Field{
				Kind: object.IDs.Sampled("100", "0,100"), Doc: "The security groups of every NIC on it. The default is group 0.",
			})).Default(defaultGroup),
			holdAttr(f, cty.List(cty.String)).Deprecated(), inlineRanges(f),
			f.Of(converge.Number("reservation_vnet", parent), converge.Field{
				Kind: object.ID, Source: true, Doc: "The network to reserve addresses from. What the configuration omits is inherited from it.",
			}).Unset(-1).Loose(),
			f.IfStated(f.Number("reservation_size", "reserved_size", object.Count, "The number of addresses to reserve.")).Unset(0),
			f.IfStated(f.Number("reservation_ar_id", "reserved_range", object.ID, "The range to reserve from.")).Unset(-1),
			f.IfStated(f.String("reservation_first_ip", "reserved_ip", object.IP4, "The first IPv4 address to reserve. It needs reservation_ar_id.")),
			f.IfStated(f.String("reservation_first_ip6", "reserved_ip6", object.IP6, "The first IPv6 address to reserve. It needs reservation_ar_id.")),
		},
		Bystanders: networkBystanders, Check: checkNetwork, Review: reviewNetwork, Observe: observeNetwork, Allocate: createNetwork, Update: updateNetwork, Delete: deleteNetwork,
	}
}

// vlanID drops leading zeros, as the server does at creation.
func vlanID() converge.Kind {
	kind := object.Text.Sampled("10", "20")
	kind.Same = func(want, have string, _ converge.Settings) bool {
		return api.Number(want) >= 0 && api.Number(want) == api.Number(have)
	}
	return kind
}

func inlineRanges(all object.Fields) *converge.Block {
	f := all.Device(inlineRange, "An address range.")
	attrs := rangeAttrs(f, "%")
	members := converge.Members{f.Text("id", "%.AR_ID", "The server's number for the range.").Output()}
	for _, a := range attrs {
		if members = append(members, a); slices.Contains([]string{"mac", "ip6", "global_prefix", "ula_prefix"}, a.Name) {
			members = append(members, converge.String("computed_"+a.Name, a.Addresses[0]).Output().Doc("The "+a.Name+" in force."))
		}
		if a.Name == "mac" {
			a.Alias()
		}
	}
	return converge.Block{
		Name: "ar", Doc: "An address range. Ranges that it does not describe are left alone.", Shape: converge.BlockSet, Deprecated: true,
		Class: inlineRange, Shared: true, Slots: converge.Similar(inlineRange, []string{"ar_type", "ip4", "ip6", "mac"}, "id"),
	}.With(members)
}

func checkNetwork(d *converge.Desired) diag.List {
	problems := slices.Concat(
		object.Exclusive(d, automaticVLAN, vlan),
		object.Exclusive(d, parent, "tags.bridge", "tags.phydev", "tags.vn_mad", vlan, automaticVLAN, inlineRange+"0"),
	)
	for address := range reserved {
		if value, _ := d.Stated(address); value != "" && !d.Gives(parent) {
			return object.Invalid(d, address, "It needs reservation_vnet.")
		}
	}
	for _, slot := range object.Slots(d, inlineRange) {
		problems = append(problems, checkRange(d, slot)...)
	}
	return problems
}

const keepsPicked = "The server keeps a VLAN id that it has picked. Use -replace to start again."

// reviewVLAN leaves the id to the server only where it was asked to pick one.
func reviewVLAN(p *converge.Proposal) {
	automatic, changes := p.Steps.Find(automaticVLAN)
	if p.Creating {
		if changes {
			p.Unknown(vlan)
		}
		return
	}
	if step, ok := p.Steps.Find(vlan); ok && !step.Stated && p.Observed[automaticVLAN] == "YES" {
		p.Drop(vlan)
	}
	if changes && !automatic.Stated && p.Intent[vlan] == "" {
		object.Keep(p, automatic, keepsPicked)
	}
	// The server checks these at creation only, and no NIC could use the network afterwards.
	if driver := p.After("tags.vn_mad"); driver == "802.1Q" || driver == "vxlan" {
		for _, address := range []string{vlan, "tags.phydev"} {
			if step, ok := p.Steps.Find(address); ok && step.To == "" && !step.Unknown && !changes {
				p.Refuse(step.Path, "needs "+step.Name(), "The driver "+driver+" cannot work without it. It is "+step.From+" now.")
			}
		}
	}
}

func reviewNetwork(p *converge.Proposal) {
	reviewVLAN(p)
	object.ReplaceIfEdited(p, parent, "reserved_size", "reserved_ip", "reserved_ip6", "reserved_range", automaticVLAN)
	if step, ok := p.Steps.Find(vlan); ok && p.Observed[automaticVLAN] == "YES" && !p.Replaces() {
		object.Keep(p, step, keepsPicked)
	}
	announceRanges(p)
	for _, slot := range slices.Concat(object.Altered(p, inlineRange), object.Added(p, inlineRange)) {
		reviewRange(p, slot)
	}
}

func observeNetwork(r *object.Reading) error {
	r.ObserveClusters()
	for _, key := range []string{"BRIDGE", "PHYDEV", "VLAN_ID", "VN_MAD"} {
		r.Out.Set(object.TagAddress(key), r.Body.Get(key))
	}
	r.Out[automaticVLAN] = object.YesNo.Canonical(cmp.Or(r.Body.Get("VLAN_ID_AUTOMATIC"), "0"))
	ranges := r.Body.Child("AR_POOL").All("AR")
	observeHolds(r, ranges...)
	observeRanges(r, ranges)
	if r.Out.Set(parent, r.Body.Get("PARENT_NETWORK_ID")); r.Out[parent] == "" {
		r.Place(inlineRange, ranges, []string{"AR_ID", "IP", "IP6"})
		return nil
	}
	first := r.Body.Child("AR_POOL", "AR")
	for address, key := range reserved {
		r.Out.Set(address, first.Get(strings.Replace(key, "AR_ID", "PARENT_NETWORK_AR_ID", 1)))
	}
	return nil
}

func createNetwork(j *object.Job) error {
	if err := allocateNetwork(j); err != nil {
		return err
	}
	return j.Until(func(body *api.Node) (string, error) {
		switch body.Int("STATE") {
		case networkFailed:
			return "", object.Failure(body, "the network driver could not make it")
		case networkReady, -1: // Networks had no state before OpenNebula 6.4.
			return "", nil
		}
		return "the network driver", nil
	})
}

func allocateNetwork(j *object.Job) error {
	if j.Intent[parent] != "" {
		request := api.Vector("TEMPLATE", "NAME", j.Intent["name"])
		for address, key := range reserved {
			request.Set(key, j.Intent[address])
		}
		j.Recognise(func(network *api.Node) bool {
			return network.Get("PARENT_NETWORK_ID") == j.Intent[parent] && network.Get("AR_POOL", "AR", "SIZE") == request.Get("SIZE")
		})
		return j.MakeWith("vn.reserve", api.Number(j.Intent[parent]), request)
	}
	for _, address := range []string{"tags.mtu", "tags.guest_mtu"} {
		j.Intent[address] = cmp.Or(j.Intent[address], defaultMTU)
	}
	if j.Intent[automaticVLAN] == "YES" {
		j.Intent["tags.automatic_vlan_id"] = "YES"
	}
	return j.AllocateDraft(j.FirstCluster())
}

func updateNetwork(j *object.Job) error {
	stages := []func() error{func() error { return j.ChangeClusters("vnet") }, func() error { return release(j) }}
	for _, slot := range j.Removed(inlineRange) {
		stages = append(stages, func() error {
			err := removeRange(j, j.Observed[slot+".AR_ID"])
			if err == nil {
				j.Forget(slot)
			}
			return err
		})
	}
	for _, slot := range object.Altered(j.Proposal, inlineRange) {
		stages = append(stages, func() error { return updateRange(j, slot, j.Observed[slot+".AR_ID"]) })
	}
	for _, slot := range j.Added(inlineRange) {
		stages = append(stages, func() error {
			added, err := addRange(j, slot)
			if err == nil {
				j.Remember(slot, inlineRange)
				for _, key := range []string{"AR_ID", "IP", "IP6"} {
					j.Remember(slot+"."+key, added.Get(key))
				}
			}
			return err
		})
	}
	return object.InTurn(append(stages, func() error { return hold(j) })...)
}

func deleteNetwork(j *object.Job) error {
	if released := rangeBystanders(j.Observed, false); released != "" {
		j.Warn(nil, "has holds of others", released)
	}
	return object.InTurn(
		func() error { return vacate(j, func(*api.Node) bool { return true }) },
		func() error { return j.Do("delete") },
		func() error { return j.UntilGone(networkFailed) },
	)
}
