package bpg

import (
	"regexp"
	"strings"

	"github.com/zclconf/go-cty/cty"

	c "fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/proxmox/guest"
)

func containerDialect() *c.Dialect {
	interfaces := containerInterfaces()
	return &c.Dialect{
		Model: guest.Container.Model, Doc: "A container or a container template.", ParseID: guest.ParseID, ImportIDs: guestImportIDs,
		Check: distinctMountPaths, Respell: respellMounts,
		Root: c.Body(
			guestMembers(), cloneBlock(), interfaces, containerInitialization(interfaces), containerMounts(), containerDevices(),
			c.Bool("start_on_boot", "onboot").Default("1"),
			c.Bool("unprivileged", "unprivileged").HiddenOnCopy().Doc("Whether root in the container is an ordinary user on the host. Changing it replaces the container."),
			// An OCI image brings its own.
			c.Map("environment_variables", "env", guest.EnvironmentOption).Loose(),
			c.Number("timeout_start", "timeout.start").Default("300").Deprecated(),
			c.Number("timeout_update", "timeout.update").Default("1800"),
			c.Number("timeout_delete", "timeout.shutdown").Default("60"),
			firstAddresses("ipv4", "IPv4", func(i guest.Interface) []string { return i.IPv4 }),
			firstAddresses("ipv6", "IPv6", func(i guest.Interface) []string { return i.IPv6 }),
			c.Group("wait_for_ip", "Which addresses an apply waits for, up to two minutes, after it starts the container.",
				c.Bool("ipv4", "wait.ipv4"), c.Bool("ipv6", "wait.ipv6")),
			c.Group("operating_system", "What the container is made from.",
				c.String("template_file_id", "ostemplate").Required(),
				c.String("type", "ostype").Default("unmanaged").Loose(),
			),
			c.Group("cpu", "The processors.",
				c.String("architecture", "arch"),
				c.Number("cores", "cores").Default("1").Unset(0),
				c.Number("limit", "cpulimit"),
				cpuUnits(),
			),
			c.Group("memory", "The memory.", c.Number("dedicated", "memory"), c.Number("swap", "swap").Default("0")),
			c.Group("console", "The console.", c.Bool("enabled", "console"), c.String("type", "cmode"), c.Number("tty_count", "tty")),
			c.Group("features", "What the container may do.",
				c.Bool("nesting", "features.nesting"),
				c.Bool("fuse", "features.fuse"),
				c.Bool("keyctl", "features.keyctl"),
				c.Bool("mknod", "features.mknod"),
				c.Strings("mount", "features.mount", ";"),
			),
		),
	}
}

func firstAddresses(name, version string, of func(guest.Interface) []string) *c.Attr {
	return reported(name, cty.Map(cty.String), func(interfaces []guest.Interface) cty.Value {
		byName := map[string]cty.Value{}
		for _, i := range interfaces {
			if addresses := of(i); len(addresses) > 0 && i.Name != "lo" {
				byName[i.Name] = cty.StringVal(addresses[0])
			}
		}
		if len(byName) == 0 {
			return cty.NilVal
		}
		return cty.MapVal(byName)
	}).Doc("The first " + version + " address of each interface, while the container runs.")
}

func containerInterfaces() *c.Block {
	return c.Block{
		Name: "network_interface", Doc: "A network interface. It is identified by its name, so the order of blocks does not matter.",
		Max: 10, Class: guest.NIC, Slots: c.Matched("net", 32, []string{"name"}, []string{"mac_address"}),
	}.With(
		c.Enabled("enabled", true),
		c.String("name", "%.name").Required(),
		c.String("bridge", "%.bridge").Default("vmbr0"),
		c.Bool("firewall", "%.firewall"),
		c.Bool("host_managed", "%.host-managed"),
		c.String("mac_address", "%.hwaddr").Computed(),
		c.Number("mtu", "%.mtu").Unset(0),
		c.Number("rate_limit", "%.rate").Unset(0),
		c.Number("vlan_id", "%.tag").Unset(0),
	)
}

func containerInitialization(interfaces *c.Block) *c.Block {
	return c.Group("initialization", "What the server writes into the container.",
		c.String("hostname", "hostname"),
		c.String("entrypoint", "entrypoint").Loose(),
		c.Group("dns", "Name resolution.",
			c.String("domain", "searchdomain"),
			c.Strings("servers", "nameserver", " "),
			c.String("server", "nameserver").Alias().Deprecated().Doc("An older name for servers."),
		),
		c.Group("user_account", "The first credentials of root. Changing one replaces the container.",
			passwordMembers("password"),
			c.Strings("keys", "ssh-public-keys", "\n"),
		),
		c.Block{Name: "ip_config", Doc: "The addresses of the network interface at the same position.", Max: 10, Slots: c.Following(interfaces)}.With(addressBlocks()),
	)
}

func containerMounts() c.Members {
	options := func() c.Members {
		return c.Members{
			c.Bool("acl", "%.acl"),
			c.Bool("quota", "%.quota"),
			c.Bool("replicate", "%.replicate"),
			c.Strings("mount_options", "%.mountoptions", ";"),
			volumeID("path_in_datastore").Output().Doc("The volume's id."),
		}
	}
	return c.Members{
		c.Block{Name: "disk", Doc: "The root volume.", Max: 1, Permanent: true, Class: guest.RootFS, Slots: c.At("rootfs")}.With(
			c.String("datastore_id", "%.storage").Default("local"),
			gibibytes("size", "%.size").Default(inGiB(4)),
			options(),
		),
		c.Block{
			Name: "mount_point", Doc: "A further volume or a host path. It is identified by its path; a block whose path alone changes keeps its volume. A volume that leaves the configuration is detached, not deleted.",
			Max: 256, Class: guest.Mount, Guarded: true,
			Slots: c.Matched("mp", 256, []string{"path_in_datastore"}, []string{"path", "volume"}, []string{"path"}),
		}.With(
			c.String("path", "%.mp").Required(),
			volumeID("volume").Required().Completed().
				Doc("A storage to make the volume on, the id of an existing volume, or a path on the host. Another storage moves the volume. State has the volume's id."),
			c.Converted("size", cty.String, "%.size", mountSize, func(size string) cty.Value {
				if size == "" {
					return cty.StringVal("")
				}
				return cty.StringVal(guest.ShowSize(size))
			}).Doc("The size, such as 8G. A number without a unit is in GiB. It can grow, but not shrink."),
			c.Bool("backup", "%.backup"),
			c.Bool("read_only", "%.ro"),
			c.Bool("shared", "%.shared"),
			options(),
		),
	}
}

func mountSize(value cty.Value) (string, error) {
	size := strings.TrimSpace(value.AsString())
	if size != "" && strings.Trim(size, "0123456789.") == "" {
		size += "G"
	}
	return size, nil
}

var sizedStorage = regexp.MustCompile(`^\s*([^:/]+):(\d+(?:\.\d+)?)\s*$`)

// respellMounts turns the server's way to ask for a new volume, STORAGE:GIB, into a storage and a size.
func respellMounts(config cty.Value) cty.Value {
	list := config.GetAttr("mount_point")
	if !list.IsKnown() || list.IsNull() || list.LengthInt() == 0 {
		return config
	}
	mounts := list.AsValueSlice()
	for i, mount := range mounts {
		volume := mount.GetAttr("volume")
		if !volume.IsKnown() || volume.IsNull() {
			continue
		}
		if parts := sizedStorage.FindStringSubmatch(volume.AsString()); parts != nil {
			members := mount.AsValueMap()
			if members["volume"] = cty.StringVal(parts[1]); members["size"].IsNull() {
				members["size"] = cty.StringVal(parts[2] + "G")
			}
			mounts[i] = cty.ObjectVal(members)
		}
	}
	members := config.AsValueMap()
	members["mount_point"] = cty.ListVal(mounts)
	return cty.ObjectVal(members)
}

// volumeID is an attribute that holds STORAGE:NAME, a host path, or only a storage.
func volumeID(name string) *c.Attr {
	return c.Bound(name, cty.String, c.Binding{
		Addresses: []string{"%.storage", "%.volume"},
		Decode: func(value cty.Value) ([]string, error) {
			id := strings.TrimSpace(value.AsString())
			storage, volume := guest.SplitVolumeID(id)
			if storage == "" && !strings.HasPrefix(id, "/") {
				storage, volume = id, c.Unstated
			}
			return []string{storage, volume}, nil
		},
		Encode: func(values []string) cty.Value { return cty.StringVal(guest.VolumeID(values[0], values[1])) },
	})
}

func containerDevices() c.Members {
	return c.Members{
		c.Block{Name: "device_passthrough", Doc: "A device of the host.", Max: 128, Class: guest.HostNode, Slots: c.Matched("dev", 256, []string{"path"})}.With(
			c.String("path", "%.path").Required(),
			c.Number("uid", "%.uid"),
			c.Number("gid", "%.gid"),
			c.String("mode", "%.mode"),
			c.Bool("deny_write", "%.deny-write"),
		),
		c.Block{
			Name: "idmap", Doc: "A range of user or group ids. Writing it needs the provider's ssh block.",
			Class: guest.IDMapping, Slots: c.Positional("idmap", 680),
		}.With(
			c.String("type", "%.type").Required(),
			c.Number("container_id", "%.container").Required(),
			c.Number("host_id", "%.host").Required(),
			c.Number("size", "%.count").Required(),
		),
	}
}

// distinctMountPaths refuses blocks that nothing tells apart, since their volumes could change places.
func distinctMountPaths(config cty.Value) (problems diag.List) {
	mounts, seen := config.GetAttr("mount_point"), map[string]bool{}
	if !mounts.IsKnown() || mounts.IsNull() {
		return nil
	}
	for i, mount := range mounts.AsValueSlice() {
		if path := mount.GetAttr("path"); path.IsKnown() && !path.IsNull() {
			if seen[path.AsString()] {
				problems.Fail(cty.GetAttrPath("mount_point").IndexInt(i).GetAttr("path"), "Two mount points have the path "+path.AsString(), "One would hide the other. Give each its own.")
			}
			seen[path.AsString()] = true
		}
	}
	return problems
}
