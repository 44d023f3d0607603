package guest

import (
	"fixpoint/internal/converge"
)

func commonFields() fields {
	power := converge.OneOf(Running, Stopped)
	// A template never runs, whatever the configuration says.
	power.Same = func(_, _ string, context converge.Settings) bool { return context["template"] == "1" }
	return merged(steeringFields(), guestInputFields(), fields{
		"vmid": {Kind: guestID, Change: converge.Fixed, Chosen: true, Doc: "The guest's id in the cluster. Without it the guest gets a free one."},
		"node": live(nodes, "", "The node that the guest is on. A change migrates it."),
		"pool": live(PoolID, "", "The pool that the guest is in."),
		"power": {Kind: power, Default: Stopped, Insists: true, Needs: []string{"template"},
			Doc: "Whether the guest runs. It means nothing for a template."},
		"onboot":      {Kind: flag, Default: "0", Insists: true, Doc: "Whether the guest starts when its node boots."},
		"template":    {Kind: flag, Default: "0", Final: true, Doc: "Whether the guest is a template. A guest can become one, but never the reverse."},
		"protection":  live(flag, "0", "Whether the server refuses to destroy the guest or remove its disks."),
		"description": live(note, "", "The notes shown in the web interface."),
		"tags":        live(tags, "", "Tags. Whether order and letter case matter follows the datacenter's tag style."),
		"hookscript":  live(volumeID, "", "The volume id of an executable snippet that runs when the guest starts and stops."),

		"startup.order": live(amount, "", "The guest's place in the order of starting. Guests stop in the reverse order."),
		"startup.up":    live(amount, "", "Seconds to wait before the next guest is started."),
		"startup.down":  live(amount, "", "Seconds that the guest gets to shut down when its node does."),

		"ha.state": live(converge.OneOf("started", "stopped", "disabled", "ignored", "enabled"), "", "The state that HA keeps the guest in. Without it the guest is not under HA."),
		"ha.group": live(word, "", "The guest's HA group (Proxmox VE 8)."),

		"cpuunits": {Kind: converge.Whole(1, 500000), Overridden: cappedWeight, Doc: "The guest's share of CPU time, relative to other guests."},

		"clone.id":      {Kind: guestID, Role: converge.Origin, Source: true, Doc: "The id of the guest to copy."},
		"clone.name":    {Kind: converge.Trimmed, Role: converge.Origin, Source: true, Doc: "The name of the guest to copy."},
		"clone.full":    inRole(converge.Origin, flag, "Whether to copy the disks. Otherwise they are linked to the template's."),
		"clone.storage": inRole(converge.Origin, storageID, "The storage for the disks of a full copy."),
	})
}

func cappedWeight(want, have string, _ converge.Settings) string {
	if have == "10000" && Bytes(want) > 10000 {
		return "the node's kernel takes no more than 10000."
	}
	return ""
}

func steeringFields() fields {
	timeout := func(role converge.Role, what string) *converge.Field {
		return inRole(role, duration, "Seconds allowed for "+what+".")
	}
	steering := func(kind converge.Kind, doc string) *converge.Field { return inRole(converge.Steering, kind, doc) }
	stored := func(byDefault, doc string) *converge.Field {
		return &converge.Field{Kind: flag, Role: converge.Stored, Default: byDefault, Doc: doc}
	}
	return fields{
		"timeout.create":   timeout(converge.Steering, "creating the guest or its disks"),
		"timeout.clone":    timeout(converge.Steering, "cloning"),
		"timeout.update":   timeout(converge.Steering, "an update as a whole"),
		"timeout.migrate":  timeout(converge.Steering, "a migration"),
		"timeout.move":     timeout(converge.Steering, "moving a disk"),
		"timeout.start":    timeout(converge.Steering, "starting"),
		"timeout.restart":  timeout(converge.Steering, "the shutdown in a restart, after which the guest is stopped by force"),
		"timeout.shutdown": timeout(converge.DestroyTimeout, "a shutdown, after which the guest is stopped by force"),
		"timeout.stop":     timeout(converge.DestroyTimeout, "stopping by force"),
		"timeout.delete":   timeout(converge.DestroyTimeout, "destroying the guest once it is stopped"),

		"clone.node":    steering(nodeName, "The node of the guest to copy. It is needed only if the cluster's listing hides that guest."),
		"clone.retries": steering(amount, "How often cloning is tried."),

		"restart.allowed":      {Kind: flag, Role: converge.Steering, Default: "1", Doc: "Whether an apply may restart the guest. Otherwise such changes wait for its next start."},
		"restart.after-create": steering(flag, "Whether to restart the guest once after its first start."),

		"wait.timeout":  steering(duration, "How long an apply that starts the guest waits for its addresses. A plan never waits."),
		"wait.ipv4":     steering(flag, "Whether to wait for an IPv4 address. Without this and ipv6, any address will do."),
		"wait.ipv6":     steering(flag, "Whether to wait for an IPv6 address."),
		"wait.disabled": steering(flag, "Whether to leave the guest's addresses unread."),

		"destroy.stop":         stored("0", "Whether destroy stops the guest by force instead of shutting it down."),
		"destroy.purge":        stored("1", "Whether destroy also takes the guest out of backup jobs, replication and HA."),
		"destroy.unreferenced": stored("0", "Whether destroy also deletes volumes that carry the guest's id and are not in its config."),
	}
}

// addressFields are the options of an interface's addresses.
func addressFields(change converge.Change, methods ...string) fields {
	field := func(kind converge.Kind, doc string) *converge.Field {
		return &converge.Field{Kind: kind, Change: change, Doc: doc}
	}
	return fields{
		"ip":  field(interfaceAddress(4, methods, "192.0.2.10/24", "192.0.2.11/24"), "The IPv4 address with its prefix length, or dhcp."),
		"gw":  field(gateway(4, "192.0.2.1", "192.0.2.2"), "The IPv4 gateway."),
		"ip6": field(interfaceAddress(6, append([]string{"auto"}, methods...), "2001:db8::10/64", "2001:db8::11/64"), "The IPv6 address with its prefix length, or auto or dhcp."),
		"gw6": field(gateway(6, "2001:db8::1", "2001:db8::2"), "The IPv6 gateway."),
	}
}

func resolverFields() fields {
	return fields{
		"nameserver":   cold(converge.ListOf(ipAddress, " ", "192.0.2.53 192.0.2.54", "2001:db8::53"), "", "DNS servers. Without any, the node's are used."),
		"searchdomain": cold(converge.ListOf(converge.Trimmed, " ", "one.example", "two.example"), "", "The DNS search domain."),
	}
}

// linkFields are the options that NICs of both kinds have.
func linkFields() fields {
	return fields{
		"bridge":    live(bridgeName, "", "The bridge or VNet that it is plugged into."),
		"firewall":  live(flag, "0", "Whether the guest's firewall rules apply to it."),
		"link_down": live(flag, "0", "Whether its cable is pulled."),
		"rate":      live(rate, "", "Its speed limit in megabytes a second."),
		"tag":       live(vlanTag, "", "Its VLAN."),
		"trunks":    live(ranges(";", "20;10", "30"), "", "The VLANs that pass through it, joined by semicolons."),
	}
}
