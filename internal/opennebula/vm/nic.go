package vm

import (
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/opennebula/object"
)

const securityGroups = "SECURITY_GROUPS"

// leaseKeys are the addresses that a network gives a NIC besides its MAC.
var leaseKeys = []string{"IP", "IP6", "IP6_GLOBAL", "IP6_LINK", "IP6_ULA"}

var automatic = converge.OneOf("auto")

// connectionAttrs declares what a NIC and an alias both state. In a VM, live, the network fills in the rest.
func connectionAttrs(f object.Fields, live bool) []*converge.Attr {
	groups := object.IDs
	leased := []*converge.Attr{
		f.String("ip", "%.IP", object.IP4, "The IPv4 address to lease."),
		f.String("ip6", "%.IP6", object.IP6, "The IPv6 address to lease from a static range."),
		f.String("mac", "%.MAC", object.MAC, "The MAC address to lease. It must lie in one of the network's ranges."),
	}
	for _, kind := range []string{"global", "link", "ula"} {
		a := f.String("ip6_"+kind, "%.IP6_"+strings.ToUpper(kind), object.IP6, "The "+kind+" IPv6 address, which the server derives from the MAC.")
		if leased = append(leased, a); live {
			f.Field(a).Overridden, f.Field(a).Samples = byLease, object.IP6.Samples[:1]
		}
	}
	name := f.Text("name", "%.NAME", "The name that an alias refers to.").Computed().Loose()
	if live {
		groups = object.Portion(object.ID, "100", "100,101")
		f.Chosen(name)
		for _, a := range leased {
			f.IfStated(a)
		}
	}
	return slices.Concat(leased, fromNetwork(live,
		f.String("gateway", "%.GATEWAY", object.Text.Sampled("10.0.0.1", "10.0.0.2"), "A gateway in place of the network's."),
		f.String("dns", "%.DNS", object.Text.Sampled("10.0.0.1", "10.0.0.2"), "Name servers in place of the network's."),
	), []*converge.Attr{
		name,
		f.Number("network_id", "%.NETWORK_ID", object.ID, "The network to connect to.").Unset(-1),
		f.Of(object.NumberList("security_groups", "%."+securityGroups), converge.Field{Kind: groups, Doc: "Security groups in addition to the network's."}),
	})
}

func byLease(want, have string, _ converge.Settings) string {
	if want == "" || have == "" || want == object.IP6.Canonical(have) {
		return ""
	}
	return "the server derives it from the MAC address."
}

// fromNetwork marks the options that a VM's NIC may get from its network or from NIC_DEFAULT.
func fromNetwork(live bool, attrs ...*converge.Attr) []*converge.Attr {
	for _, a := range attrs {
		if live {
			a.Loose().Alias()
		}
	}
	return attrs
}

func nicAttrs(f object.Fields, live bool) []*converge.Attr {
	return slices.Concat(connectionAttrs(f, live), fromNetwork(live,
		f.String("model", "%.MODEL", object.Text.Sampled("virtio", "e1000"), "The hardware that the guest sees, such as virtio."),
		f.String("virtio_queues", "%.VIRTIO_QUEUES", object.Text.Sampled("2", "4"), "The number of queues of a virtio NIC."),
		f.Text("physical_device", "%.PHYDEV", "The host's interface, unless the network names one."),
		f.String("method", "%.METHOD", object.Text.Sampled("dhcp", "static"), "How the guest gets its address, such as static or dhcp."),
	), []*converge.Attr{
		f.Of(converge.Either("network_mode_auto", "%.NETWORK_MODE", "auto", ""), converge.Field{Kind: automatic, Doc: "Let the scheduler pick the network."}),
		f.Text("sched_requirements", "%.SCHED_REQUIREMENTS", "An expression that selects the networks to pick from."),
		f.Text("sched_rank", "%.SCHED_RANK", "An expression that orders those networks."),
		output(f, converge.String("network", "%.NETWORK"), "The name of the network."),
	})
}

func aliasAttrs(f object.Fields, live bool) []*converge.Attr {
	network := f.Text("network", "%.NETWORK", "The network to connect to, by name.")
	attrs := append(connectionAttrs(f, live), network, f.String("parent", "%.PARENT", object.Text.Sampled("one", "two"), "The name of the NIC that gets the address.").Required())
	for _, a := range attrs {
		if live && strings.HasPrefix(a.Name, "network") {
			f.IfStated(a)
		}
		if a.Name == "name" {
			f.Field(a).Samples = []string{"first", `second "2" \`}
		}
	}
	return attrs
}

// connectionOutputs declares the computed_ outputs that a NIC and an alias share, and some more.
func connectionOutputs(f object.Fields, more map[string]string) []*converge.Attr {
	f.Declare("%."+resolvedNetwork, converge.Field{})
	outputs := []*converge.Attr{
		output(f, converge.Number("nic_id", "%.NIC_ID"), "The server's number for it."),
		output(f, object.NumberList("computed_security_groups", "%."+allGroups), "All its security groups, with the network's."),
	}
	for _, option := range append([]string{"NAME", "MAC", "GATEWAY", "DNS", "METHOD"}, leaseKeys...) {
		more[strings.ToLower(option)] = option
	}
	for name, option := range more {
		a := converge.String("computed_"+name, "%."+option)
		if strings.HasSuffix(name, "_id") {
			a = converge.Number(a.Name, a.Addresses[0])
		}
		outputs = append(outputs, output(f, a, "The "+name+" in force."))
	}
	return byName(outputs)
}

func networkOutputs() []*converge.Attr {
	return []*converge.Attr{converge.String("network", "%.NETWORK"), converge.Number("network_id", "%."+resolvedNetwork).Unset(-1)}
}

var connectionMarks = []string{"nic_id", "name", "ip", "ip6", "mac"}

func nicMembers(all object.Fields) converge.Members {
	f := all.Device(nics.name, "A network interface.")
	attrs := nicAttrs(f, true)
	outputs := connectionOutputs(f, map[string]string{"alias_ids": "ALIAS_IDS", "model": "MODEL", "physical_device": "PHYDEV", "virtio_queues": "VIRTIO_QUEUES"})
	return converge.Members{
		converge.Block{
			Name: "nic", Doc: "A network interface. Blocks are matched to NICs by network and address, not by position.", Class: nics.name,
			Slots: converge.Similar(nics.name, []string{"network_id", "network_mode_auto"}, connectionMarks...),
		}.With(members(attrs), members(outputs)),
		nics.inheritedOutput("template_nic", slices.Concat(outputs, networkOutputs())...),
	}
}

func aliasMembers(all object.Fields) converge.Members {
	f := all.Device(aliases.name, "A further address on a NIC.")
	attrs := aliasAttrs(f, true)
	outputs := connectionOutputs(f, map[string]string{
		"alias_id": "ALIAS_ID", "network": "NETWORK", "network_id": "NETWORK_ID", "parent": "PARENT", "parent_id": "PARENT_ID",
	})
	return converge.Members{
		converge.Block{
			Name: "nic_alias", Doc: "A further address on a NIC.", Class: aliases.name,
			Slots: converge.Similar(aliases.name, []string{"network_id", "network", "parent"}, connectionMarks...),
		}.With(members(attrs), members(outputs)),
		aliases.inheritedOutput("template_nic_alias", slices.Concat(outputs, networkOutputs(), []*converge.Attr{converge.String("parent", "%.PARENT")})...),
	}
}
