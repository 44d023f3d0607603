package telmate

import (
	"errors"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	c "fixpoint/internal/converge"
	"fixpoint/internal/proxmox/guest"
)

func lxcGuestDialect() *c.Dialect {
	d := containerDialect("A container, in Telmate's newer form.",
		targetNodes(), rebootMembers(), powerState(), startupBlock(), guestFeatures(), guestMounts(), guestNetworks(),
		c.Number("guest_id", "vmid").Computed().Unset(0),
		c.String("name", "hostname"),
		c.String("description", "description").Default(defaultNote),
		c.StringSet("tags", "tags", ";"),
		c.Bool("start_at_node_boot", "onboot"),
		unprivileged(),
		c.Either("privileged", "unprivileged", "0", "1").Alias().Doc("The opposite of unprivileged."),
		c.Number("swap", "swap").Default("512"),
		c.Derived("os", cty.String, "ostype", cty.StringVal).Doc("The distribution that the server detected."),
		c.Derived("cpu_architecture", cty.String, "arch", cty.StringVal),
		c.Group("template", "The archive that the container is made from.",
			c.String("storage", "archive.storage").Required(), c.String("file", "archive.file").Required()),
		c.Group("clone", "Makes the container as a copy of another. It inherits whatever the configuration omits.",
			c.Number("id", "clone.id").Unset(0),
			c.String("name", "clone.name"),
			c.String("storage", "clone.storage"),
			c.Either("linked", "clone.full", "0", "1").Default("1").Doc("Whether to link the volumes to the template's instead of copying them."),
		),
		always("cpu", "The processors.",
			c.Number("cores", "cores").Unset(0),
			c.Number("limit", "cpulimit"),
			c.Number("units", "cpuunits").Unset(0).Default("100"),
		),
		c.Group("dns", "Name resolution.", c.Strings("nameserver", "nameserver", " "), c.String("searchdomain", "searchdomain")),
	)
	d.Respell, d.Check = respellLXCGuest, checkLXCGuest
	return d
}

func guestFeatures() *c.Block {
	common := c.Members{c.Bool("create_device_nodes", "features.mknod"), c.Bool("fuse", "features.fuse"), c.Bool("nesting", "features.nesting")}
	isUnprivileged := func(_ string, s c.Settings) bool { return s["unprivileged"] == "1" }
	return c.Group("features", "What the container may do.",
		c.Block{Name: "privileged", Doc: "For a privileged container.", Max: 1, Fits: not(isUnprivileged)}.With(
			common, c.Bool("nfs", "features.mount:nfs"), c.Bool("smb", "features.mount:cifs")),
		c.Block{Name: "unprivileged", Doc: "For an unprivileged container.", Max: 1, Fits: isUnprivileged}.With(
			common, c.Bool("keyctl", "features.keyctl")),
	)
}

func acl() *c.Attr {
	return c.Converted("acl", cty.String, "%.acl", func(value cty.Value) (string, error) {
		word := text(value)
		if word == "default" || word == "" {
			return "", nil
		} else if word != "true" && word != "false" {
			return "", errors.New("must be true, false or default")
		}
		return word, nil
	}, func(setting string) cty.Value {
		if setting == "1" {
			return cty.StringVal("true")
		}
		return cty.StringVal("default")
	}).Doc("true switches ACLs on explicitly. false and default leave them to the file system.")
}

func mountOption(name, word string) *c.Attr { return c.Bool(name, "%.mountoptions:"+word) }

func guestMounts() c.Members {
	common := c.Members{
		c.String("guest_path", "%.mp").Required(), c.Bool("read_only", "%.ro"), c.Bool("replicate", "%.replicate"),
		mountOption("option_discard", "discard"), mountOption("option_lazy_time", "lazytime"), mountOption("option_no_atime", "noatime"),
		mountOption("option_no_device", "nodev"), mountOption("option_no_exec", "noexec"), mountOption("option_no_suid", "nosuid"),
	}
	ofVolume := c.Members{acl(), c.Bool("backup", "%.backup").Default("1"), c.Bool("quota", "%.quota")}
	const doc = "A further volume or a host path. A volume that leaves the configuration is detached, not deleted."
	return c.Members{
		c.Block{Name: "root_mount", Doc: "The root volume.", Min: 1, Max: 1, Always: true, Permanent: true, Class: guest.RootFS, Slots: c.At("rootfs")}.With(
			c.String("storage", "%.storage").Required(), size("%.size").Required(),
			acl(), c.Bool("quota", "%.quota"), c.Bool("replicate", "%.replicate").Default("0"),
			c.Group("options", "Further mount options.",
				mountOption("discard", "discard"), mountOption("lazy_time", "lazytime"), mountOption("no_atime", "noatime"), mountOption("no_suid", "nosuid")),
		),
		c.Block{Name: "mount", Doc: doc, Max: 256, Alternate: true, Guarded: true, Class: guest.Mount, Slots: numbered("slot", cty.String, "mp", 256)}.With(
			c.SlotName("slot", cty.String).Required().Doc("The slot, mp0 to mp255."),
			c.String("storage", "%.storage"), size("%.size"), hostPath("host_path"), mountType(), common, ofVolume,
		),
		c.Group("mounts", "The mount points, by slot.", perSlot("mp", "mp", 256, allAt(
			c.Block{Name: "data", Doc: "A volume. One that leaves the configuration is detached, not deleted.", Class: guest.Mount, Fits: not(holdsHostPath)}.With(
				c.String("storage", "%.storage").Required(), size("%.size").Required(), common, ofVolume),
			c.Block{Name: "bind", Doc: "A path of the host.", Class: guest.Mount, Fits: holdsHostPath}.With(hostPath("host_path").Required(), common),
		))),
	}
}

// mountType follows from the storage, which a path on the host lacks.
func mountType() *c.Attr {
	return c.Converted("type", cty.String, "%.storage", func(value cty.Value) (string, error) {
		switch text(value) {
		case "bind":
			return "", nil
		case "data", "":
			return c.Unstated, nil
		}
		return "", errors.New("must be data or bind")
	}, func(storage string) cty.Value {
		if storage == "" {
			return cty.StringVal("bind")
		}
		return cty.StringVal("data")
	}).Doc("data (the default) for a volume, or bind for host_path.")
}

func guestNetworks() c.Members {
	common := c.Members{
		c.String("name", "%.name").Required(),
		c.String("bridge", "%.bridge").Required(),
		c.Either("connected", "%.link_down", "0", "1").Doc("Whether its cable is plugged in."),
		c.Bool("firewall", "%.firewall").Default("1"),
		// Telmate sends its default only to servers that know the option.
		c.Bool("host_managed", "%.host-managed").Tolerate("1"),
		c.String("mac", "%.hwaddr").Computed(),
		c.Number("mtu", "%.mtu").Unset(0),
		c.Number("vlan_native", "%.tag").Unset(0),
		rateLimit(),
	}
	static := func(name, option string) *c.Attr {
		return only(name, "%."+option, func(setting string) bool { return setting != "dhcp" && setting != "auto" }).Doc("The address with its prefix length.")
	}
	dhcp := func(name, option string) *c.Attr {
		return method(name, "%."+option, "dhcp").Doc("Whether to get an address by DHCP.")
	}
	slaac := method("slaac", "%.ip6", "auto").Doc("Whether to get an IPv6 address by SLAAC.")
	bySlot := c.Block{Doc: "A network interface.", Class: guest.NIC}.With(common,
		c.Group("ipv4", "IPv4.", static("address", "ip"), dhcp("dhcp", "ip"), c.String("gateway", "%.gw")),
		c.Group("ipv6", "IPv6.", static("address", "ip6"), dhcp("dhcp", "ip6"), slaac, c.String("gateway", "%.gw6")),
	)
	slots := make(c.Members, 16)
	for i := range slots {
		name := "net" + strconv.Itoa(i)
		block := at(name, bySlot)
		block.Name, slots[i] = name, block
	}
	return c.Members{
		c.Block{Name: "network", Doc: "A network interface.", Max: 16, Alternate: true, Class: guest.NIC, Slots: numbered("id", cty.String, "net", 16)}.With(
			c.SlotName("id", cty.String).Required().Doc("The slot, net0 to net15."), common,
			static("ipv4_address", "ip"), dhcp("ipv4_dhcp", "ip"), c.String("ipv4_gateway", "%.gw"),
			static("ipv6_address", "ip6"), dhcp("ipv6_dhcp", "ip6"), slaac, c.String("ipv6_gateway", "%.gw6"),
		),
		c.Group("networks", "The network interfaces, by slot.", slots),
	}
}

func rateLimit() *c.Attr {
	return c.Converted("rate_limit", cty.Number, "%.rate", func(value cty.Value) (string, error) {
		kilobytes, _ := value.AsBigFloat().Float64()
		return strconv.FormatFloat(kilobytes/1000, 'f', -1, 64), nil
	}, func(rate string) cty.Value {
		megabytes, _ := strconv.ParseFloat(strings.TrimSpace(rate), 64)
		return c.NumberValue(strconv.FormatFloat(megabytes*1000, 'f', 3, 64))
	}).Unset(0).Doc("Its speed limit in kilobytes a second.")
}
