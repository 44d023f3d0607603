package telmate

import (
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	c "fixpoint/internal/converge"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/guest"
)

// containerDialect has what the two container types share. Neither has an output for addresses.
func containerDialect(doc string, members ...c.Member) *c.Dialect {
	return guestDialect(guest.Container, cluster.Container, doc, c.Settings{"wait.disabled": "1"},
		c.Members(members),
		c.String("password", "password").Sensitive(),
		c.String("ssh_public_keys", "ssh-public-keys"),
		c.Number("memory", "memory"),
	)
}

func unprivileged() *c.Attr {
	return c.Bool("unprivileged", "unprivileged").Doc("Whether root in the container is an ordinary user on the host. Changing it replaces the container.")
}

func lxcDialect() *c.Dialect {
	d := containerDialect("A container.",
		currentNode(), haMembers(), lxcOrigin(), lxcMounts(), lxcNetwork(), startupString(),
		sameNames("", "arch", "cmode", "description", "hookscript", "hostname", "nameserver", "searchdomain", "tags"),
		c.Number("vmid", "vmid").Computed().Unset(0),
		c.Either("start", "power", guest.Running, guest.Stopped).Doc("Whether the container runs. Without it a new one is not started, and none is stopped."),
		c.Bool("onboot", "onboot"),
		c.Bool("console", "console"),
		c.Bool("protection", "protection"),
		// Telmate replaces for neither, so a configuration may have differed from its container for years.
		c.Bool("template", "template").Adoptable(), unprivileged().Adoptable(),
		c.String("ostype", "ostype").Computed(),
		// Telmate 2.9 sends one core when this is omitted.
		c.Number("cores", "cores").Unset(0).Tolerate("1"),
		c.Number("cpulimit", "cpulimit"),
		c.Number("cpuunits", "cpuunits").Unset(0).Default("1024"),
		c.Number("swap", "swap"),
		c.Number("tty", "tty"),
		c.Inert("lock", cty.String, "Locks belong to the server's tasks, and one that was set here would block every later change."),
		c.Inert("force", cty.Bool, "A container that has the id already is never overwritten. Import it instead."),
		unused("unused", cty.List(cty.String), func(_, id string) cty.Value { return cty.StringVal(id) }),
		// Telmate does not read them without the block, and all but nesting have to be set by hand unless it is root.
		c.Block{Name: "features", Doc: "What the container may do.", Shape: c.BlockSet, Max: 1}.With(
			c.Bool("fuse", "features.fuse").Adoptable(),
			c.Bool("keyctl", "features.keyctl").Adoptable(),
			c.Bool("mknod", "features.mknod").Adoptable(),
			c.Bool("nesting", "features.nesting").Adoptable(),
			c.String("mount", "features.mount").Adoptable(),
		),
	)
	d.Check = checkLXC
	return d
}

func lxcOrigin() c.Members {
	return c.Members{
		c.String("ostemplate", "ostemplate"),
		c.Bound("clone", cty.String, c.Binding{
			Addresses: []string{"clone.name", "clone.id"},
			Decode: func(value cty.Value) ([]string, error) {
				if _, err := strconv.Atoi(text(value)); err == nil {
					return []string{"", value.AsString()}, nil
				}
				return []string{value.AsString(), ""}, nil
			},
			Encode: func(values []string) cty.Value { return cty.StringVal(values[0] + values[1]) },
		}).Doc("The name or the id of the container to copy."),
		c.String("clone_storage", "clone.storage"),
		c.Bool("full", "clone.full").Default("0"),
		c.Number("bwlimit", "create.bwlimit"),
		c.Bool("ignore_unpack_errors", "create.ignore-unpack-errors"),
		c.Bool("restore", "create.restore").Doc("Whether ostemplate is a backup of a container. What the configuration omits is then reset, as on any other."),
		c.Bool("unique", "create.unique"),
	}
}

func lxcNetwork() *c.Block {
	return c.Block{
		Name: "network", Doc: "A network interface. It is identified by its name, so the order of blocks does not matter.",
		Class: guest.NIC, Slots: c.Matched("net", 32, []string{"name"}, []string{"hwaddr"}),
	}.With(
		c.SlotNumber("id").Doc("The number of its slot."),
		c.String("name", "%.name").Required(),
		c.String("bridge", "%.bridge").Default("vmbr0"),
		sameNames("%.", "ip", "gw", "ip6", "gw6"),
		c.Bool("firewall", "%.firewall"),
		c.String("hwaddr", "%.hwaddr").Computed(),
		c.Number("mtu", "%.mtu").Unset(0),
		c.Number("rate", "%.rate").Unset(0),
		c.Number("tag", "%.tag").Unset(0).Computed().Adoptable(),
		c.String("trunks", "%.trunks").Computed().Adoptable(),
		c.String("type", "%.type").Computed(),
	)
}

// mountFlags are the switches of a volume in proxmox_lxc and proxmox_lxc_disk.
func mountFlags(key string) c.Members {
	return c.Members{
		c.Bool("acl", key+".acl"), c.Bool("quota", key+".quota"), c.Bool("shared", key+".shared"),
		c.Bool("replicate", key+".replicate").Tolerate("0"),
	}
}

func lxcMounts() c.Members {
	return c.Members{
		c.Block{Name: "rootfs", Doc: "The root volume.", Max: 1, Always: true, Permanent: true, Class: guest.RootFS, Slots: c.At("rootfs")}.With(
			c.String("storage", "%.storage").Required(),
			size("%.size").Required(),
			volume("volume", "%").Output().Doc("The volume's id."),
			c.Bool("ro", "%.ro"), mountFlags("%"),
		),
		c.Block{
			Name: "mountpoint", Class: guest.Mount, Guarded: true, Shared: true, Slots: numbered("slot", cty.Number, "mp", 256),
			Doc: "A further volume or a host path. One that leaves the configuration is detached, not deleted. One that was never in it is left to proxmox_lxc_disk.",
		}.With(
			c.SlotName("slot", cty.Number).Required().Doc("The number of its slot."),
			c.Inert("key", cty.String, "A mount point is identified by its slot.").Required(),
			c.String("mp", "%.mp").Required(),
			storageOrPath("%"), size("%.size"),
			volume("volume", "%").Computed(),
			c.String("file", "%.volume").Computed(),
			c.Bool("backup", "%.backup"), mountFlags("%"),
		),
	}
}

func isMountPoint(address string) bool { return c.Family(address) == "mp" }

func lxcDiskDialect() *c.Dialect {
	container := guestID(cluster.Container)
	container.Decode = func(value cty.Value) ([]string, error) {
		identity, err := guestIDParser(cluster.Container)(strings.TrimSpace(value.AsString()))
		return []string{identity["vmid"], c.Unstated}, err
	}
	return &c.Dialect{
		Model: guest.MountModel, ParseID: guest.ParseMountID, ImportIDs: []string{"STORAGE:VOLUME", "CONTAINER/STORAGE:VOLUME", "CONTAINER//PATH"},
		Doc: "A mount point of a container that is managed elsewhere. Destroying it detaches the volume, which the container keeps as an unused one.",
		Root: c.Body(
			c.ID(volume("", "mp").Binding),
			c.Bound("container", cty.String, container).Required().Doc("The id of the container's resource. Only the number in it counts, so the container may move."),
			c.Number("slot", "slot").Required(),
			c.String("mp", "mp.mp").Required(),
			storageOrPath("mp").Required(), size("mp.size").Required(),
			volume("volume", "mp").Computed(),
			c.Bool("backup", "mp.backup"), mountFlags("mp"),
			c.Group("mountoptions", "Further mount options.",
				c.Bool("noatime", "mp.mountoptions:noatime"),
				c.Bool("nodev", "mp.mountoptions:nodev"),
				c.Bool("nosuid", "mp.mountoptions:nosuid"),
				unlessBlank(textToggle("noexec", "mp.mountoptions:noexec", "1", "0")),
			),
			timeouts("The provider's pm_timeout limits each task."),
		),
	}
}
