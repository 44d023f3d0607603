package guest

import (
	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
)

func commonFields() fields {
	// A template never runs, whatever the configuration says.
	power := model.OneOf(Running, Stopped).SameIn(func(_, _ string, guest model.Object) bool { return guest.Get("template") == "1" })
	isSource := func(f *model.Field) { f.CloneSource = true }
	return fields{
		applyOptions(), guestInputFields(),
		dialect.Field("vmid", guestID, "The guest's id in the cluster. Without it the guest gets a free one.").ForceNew().ServerChosen(),
		live("node", nodes, "", "The node that the guest is on. A change migrates it.").Where(func(f *model.Field) { f.Delegated = isManaged }),
		live("pool", PoolID, "", "The pool that the guest is in."),
		live("power", power, Stopped, "Whether the guest runs. It means nothing for a template.").IfOmitted(model.AlwaysTheDefault).With(dependsOn("template")),
		live("onboot", flag, "0", "Whether the guest starts when its node boots.").IfOmitted(model.AlwaysTheDefault),
		live("template", flag, "0", "Whether the guest is a template. A guest can become one, but never the reverse.").Where(func(f *model.Field) { f.NeverReplaces = true }),
		live("protection", flag, "0", "Whether the server refuses to destroy the guest or remove its disks."),
		live("description", note, "", "The notes shown in the web interface."),
		live("tags", tags, "", "Tags. Whether order and letter case matter follows the datacenter's tag style."),
		live("hookscript", volumeID, "", "The volume id of an executable snippet that runs when the guest starts and stops."),

		live("startup.order", amount, "", "The guest's place in the order of starting. Guests stop in the reverse order."),
		live("startup.up", amount, "", "Seconds to wait before the next guest is started."),
		live("startup.down", amount, "", "Seconds that the guest gets to shut down when its node does."),

		live("ha.state", model.OneOf("started", "stopped", "disabled", "ignored", "enabled"), "", "The state that HA keeps the guest in. Without it the guest is not under HA."),
		live("ha.group", word, "", "The guest's HA group (Proxmox VE 8)."),

		live("cpuunits", model.Whole(1, 500000), "", "The guest's share of CPU time, relative to other guests.").Overridden(cappedWeight),

		inRole("clone.id", model.CreateOnly, guestID, "The id of the guest to copy.").Where(isSource),
		inRole("clone.name", model.CreateOnly, model.Trimmed, "The name of the guest to copy.").Where(isSource),
		inRole("clone.full", model.CreateOnly, flag, "Whether to copy the disks. Otherwise they are linked to the template's."),
		inRole("clone.storage", model.CreateOnly, storageID, "The storage for the disks of a full copy."),
	}
}

func dependsOn(addresses ...model.Address) func(*dialect.Attr) {
	return func(a *dialect.Attr) { a.Field.DependsOn = addresses }
}

func cappedWeight(want, have string, _ model.Object) string {
	if have == "10000" && Bytes(want) > 10000 {
		return "the node's kernel takes no more than 10000."
	}
	return ""
}

func applyOptions() fields {
	timeout := func(address model.Address, role model.Role, what string) *dialect.Attr {
		return inRole(address, role, duration, "Seconds allowed for "+what+".")
	}
	option := func(address model.Address, kind model.Kind, doc string) *dialect.Attr {
		return inRole(address, model.ApplyOption, kind, doc)
	}
	stored := func(address model.Address, byDefault, doc string) *dialect.Attr {
		return live(address, flag, byDefault, doc).Role(model.StateOnly)
	}
	return fields{
		timeout("timeout.create", model.ApplyOption, "creating the guest or its disks"),
		timeout("timeout.clone", model.ApplyOption, "cloning"),
		timeout("timeout.read", model.ApplyOption, "reading the guest in a refresh"),
		timeout("timeout.update", model.ApplyOption, "an update as a whole"),
		timeout("timeout.migrate", model.ApplyOption, "a migration"),
		timeout("timeout.move", model.ApplyOption, "moving a disk"),
		timeout("timeout.start", model.ApplyOption, "starting"),
		timeout("timeout.restart", model.ApplyOption, "the shutdown in a restart, after which the guest is stopped by force"),
		timeout("timeout.shutdown", model.DestroyTimeout, "a shutdown, after which the guest is stopped by force"),
		timeout("timeout.stop", model.DestroyTimeout, "stopping by force"),
		timeout("timeout.delete", model.DestroyTimeout, "destroying the guest once it is stopped"),

		option("clone.node", nodeName, "The node of the guest to copy. It is needed only if the cluster's listing hides that guest."),
		option("clone.retries", amount, "How often cloning is tried."),

		option("restart.allowed", flag, "Whether an apply may restart the guest. Otherwise such changes wait for its next start.").Absent("1"),
		option("restart.after-create", flag, "Whether to restart the guest once after its first start."),

		option("wait.timeout", duration, "How long an apply that starts the guest waits for its addresses. A plan never waits."),
		option("wait.ipv4", flag, "Whether to wait for an IPv4 address. Without this and ipv6, any address will do."),
		option("wait.ipv6", flag, "Whether to wait for an IPv6 address."),
		option("wait.disabled", flag, "Whether to leave the guest's addresses unread."),

		stored("destroy.stop", "0", "Whether destroy stops the guest by force instead of shutting it down."),
		stored("destroy.purge", "1", "Whether destroy also takes the guest out of backup jobs, replication and HA."),
		stored("destroy.unreferenced", "0", "Whether destroy also deletes volumes that carry the guest's id and are not in its config."),
	}
}

// addressFields are the options of an interface's addresses.
func addressFields(change model.Change, methods ...string) fields {
	field := func(address model.Address, kind model.Kind, doc string) *dialect.Attr {
		return dialect.Field(address, kind, doc).Where(func(f *model.Field) { f.Change = change })
	}
	return fields{
		field("%.ip", model.IPv4.Prefix(methods, "192.0.2.10/24", "192.0.2.11/24"), "The IPv4 address with its prefix length, or dhcp."),
		field("%.gw", model.IPv4.Address("192.0.2.1", "192.0.2.2"), "The IPv4 gateway."),
		field("%.ip6", model.IPv6.Prefix(append([]string{"auto"}, methods...), "2001:db8::10/64", "2001:db8::11/64"), "The IPv6 address with its prefix length, or auto or dhcp."),
		field("%.gw6", model.IPv6.Address("2001:db8::1", "2001:db8::2"), "The IPv6 gateway."),
	}
}

func resolverFields() fields {
	return fields{
		atRestart("nameserver", model.ListOf(model.AnyIP.Address(), " ", "192.0.2.53 192.0.2.54", "2001:db8::53"), "", "DNS servers. Without any, the node's are used."),
		atRestart("searchdomain", model.ListOf(model.Trimmed, " ", "one.example", "two.example"), "", "The DNS search domain."),
	}
}

// linkFields are the options that NICs of both kinds have.
func linkFields(trunks model.Change) fields {
	return fields{
		live("%.bridge", bridgeName, "", "The bridge or VNet that it is plugged into."),
		live("%.firewall", flag, "0", "Whether the guest's firewall rules apply to it."),
		live("%.link_down", flag, "0", "Whether its cable is pulled."),
		live("%.rate", rate, "", "Its speed limit in megabytes a second."),
		live("%.tag", vlanTag, "", "Its VLAN."),
		live("%.trunks", ranges(";", "20;10", "30"), "", "The VLANs that pass through it, joined by semicolons.").
			Where(func(f *model.Field) { f.Change = trunks }),
	}
}
