package telmate

import (
	"cmp"
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	c "fixpoint/internal/converge"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/guest"
)

func vmDialect() *c.Dialect {
	d := guestDialect(guest.VM, cluster.VM, "A virtual machine.", c.Settings{},
		currentNode(), targetNodes(), haMembers(), rebootMembers(), vmPower(), vmOrigin(), vmHardware(), vmCPU(), vmCloudInit(),
		vmDrives(), vmDevices(), vmAddresses(), vmWithoutEffect(),
		c.Number("vmid", "vmid").Computed().Unset(0),
		c.String("name", "name").Adoptable(),
		c.String("desc", "description").Alias().Deprecated().Doc("An older name for description."),
		c.String("description", "description").Default(defaultNote),
		c.String("tags", "tags"),
		unownedIn29(c.Bool("protection", "protection")),
	)
	d.Respell, d.Check, d.CheckTakeover = respellVM, checkVM, checkNumberedDisks
	return d
}

// onlyIn29 is an attribute that every state of Telmate 2.9 has, and none of 3.0.
const onlyIn29 = "guest_agent_ready_timeout"

// unownedIn29 marks a setting that Telmate 2.9 has no word for, or leaves alone when it is omitted.
func unownedIn29(a *c.Attr) *c.Attr { return a.AdoptableFrom(onlyIn29) }

func vmPower() c.Members {
	addresses := []string{"power", "start.initially"}
	return c.Members{
		c.Bound("vm_state", cty.String, c.Binding{
			Addresses: addresses,
			Decode: func(value cty.Value) ([]string, error) {
				switch state := text(value); state {
				case "started":
					return []string{c.Unstated, "1"}, nil
				case "", guest.Running, guest.Stopped:
					return []string{state, c.Unstated}, nil
				}
				return nil, errors.New("must be running, stopped or started")
			},
			Encode: func(values []string) cty.Value { return cty.StringVal(values[0]) },
		}).Alias().Deprecated().Doc("An older name for power_state. With started, the VM is started when it is created and then left alone."),
		powerState(),
		// It lists power too, which is then unknown while this is.
		c.Bound("oncreate", cty.Bool, c.Binding{
			Addresses: []string{addresses[1], addresses[0]},
			Decode: func(value cty.Value) ([]string, error) {
				return []string{strconv.FormatBool(value.True()), c.Unstated}, nil
			},
			Encode: func(values []string) cty.Value { return cty.BoolVal(values[0] == "1") },
		}).Alias(),
		c.Bool("onboot", "onboot").Alias().Deprecated().Doc("An older name for start_at_node_boot."),
		c.Bool("start_at_node_boot", "onboot"),
		startupString().Alias().Deprecated(), startupBlock(),
	}
}

func vmOrigin() c.Members {
	// It has no default of ours, which would record a choice for a VM that is no clone.
	full := c.Bool("full_clone", "clone.full")
	full.Encode = func(values []string) cty.Value { return cty.BoolVal(values[0] != "0") }
	return c.Members{
		c.String("clone", "clone.name"),
		c.Number("clone_id", "clone.id").Unset(0),
		full.Doc("Whether to copy the disks, which is the default. Otherwise they are linked to the template's."),
		c.String("force_recreate_on_change_of", "trigger"),
		c.Derived("linked_vmid", cty.Number, guest.FactBase, c.NumberValue).Doc("The id of the template that the disks are linked to, or 0."),
	}
}

func vmHardware() c.Members {
	smbios := c.Members{c.String("uuid", "smbios1.uuid").Computed()}
	for _, name := range strings.Fields("family manufacturer product serial sku version") {
		smbios = append(smbios, c.String(name, "smbios1."+name).Adoptable())
	}
	return c.Members{
		c.Number("agent", "agent.enabled").Doc("1 gives the VM a channel for the QEMU guest agent, which reports its addresses."),
		c.String("args", "args"),
		c.String("bios", "bios"),
		properties("boot", "boot", "legacy", "order", "legacy").Computed().Doc("The boot order, such as order=scsi0;net0, or its old form, such as cdn."),
		c.String("bootdisk", "bootdisk").Computed().Doc("The disk to boot from. It means nothing beside a boot order that starts with order=."),
		c.String("hotplug", "hotplug"),
		c.Bool("kvm", "kvm"),
		properties("machine", "machine", "type", "type", "viommu").Adoptable(),
		c.Number("memory", "memory"),
		c.Number("balloon", "balloon").Default("0"),
		c.String("qemu_os", "ostype").Default("l26").Adoptable(),
		unownedIn29(c.String("scsihw", "scsihw")),
		c.Bool("tablet", "tablet"),
		c.Block{Name: "vga", Doc: "The display.", Shape: c.BlockSet}.With(
			c.String("type", "vga.type").Adoptable(),
			c.Number("memory", "vga.memory").Unset(0).Adoptable(),
		),
		c.Block{Name: "smbios", Doc: "What the VM's firmware says about the machine.", Always: true}.With(smbios),
	}
}

// sameNames are strings that are named as the server names them.
func sameNames(prefix string, names ...string) c.Members {
	members := make(c.Members, len(names))
	for i, name := range names {
		members[i] = c.String(name, prefix+name)
	}
	return members
}

func vmCPU() c.Members {
	older := func(a *c.Attr, name string) *c.Attr {
		return a.Alias().Deprecated().Doc("An older name for cpu." + name + ".")
	}
	flags := c.Members{unownedIn29(c.String("pbpe1gb", "cpu.flags:pdpe1gb"))}
	for _, name := range strings.Fields("aes amd_no_ssb amd_ssbd hv_evmcs hv_tlbflush ibpb md_clear pcid spec_ctrl ssbd virt_ssbd") {
		flags = append(flags, unownedIn29(c.String(name, "cpu.flags:"+strings.ReplaceAll(name, "_", "-"))))
	}
	return c.Members{
		older(c.Number("cores", "cores").Unset(0), "cores"),
		older(c.Number("sockets", "sockets").Unset(0), "sockets"),
		older(c.Number("vcpus", "vcpus").Unset(0), "vcores"),
		older(c.Bool("numa", "numa"), "numa"),
		older(c.String("cpu_type", "cpu.cputype"), "type"),
		always("cpu", "The processors.",
			unownedIn29(c.String("affinity", "affinity")),
			c.Number("cores", "cores"),
			unownedIn29(c.Number("limit", "cpulimit")),
			c.Bool("numa", "numa"),
			c.Number("sockets", "sockets"),
			c.String("type", "cpu.cputype").Default("host"),
			unownedIn29(c.Number("units", "cpuunits")).Unset(0),
			c.Number("vcores", "vcpus").Unset(0),
			c.Group("flags", "CPU flags. Those that have no attribute here are left alone.", flags),
		),
	}
}

func vmCloudInit() c.Members {
	members := c.Members{
		sameNames("", "ciuser", "sshkeys"),
		unownedIn29(c.String("nameserver", "nameserver")), unownedIn29(c.String("searchdomain", "searchdomain")),
		c.String("cipassword", "cipassword").Sensitive(),
		unownedIn29(c.Bool("ciupgrade", "ciupgrade")).Default("0"),
		properties("cicustom", "cicustom", "", "user", "meta", "network", "vendor").
			Doc("Snippets that replace the generated data, such as user=local:snippets/user.yaml. The names are user, meta, network and vendor."),
	}
	for i := range 16 {
		key := "ipconfig" + strconv.Itoa(i)
		members = append(members, properties(key, key, "", "ip", "gw", "ip6", "gw6").
			Doc("The addresses of net"+strconv.Itoa(i)+", such as ip=192.0.2.10/24,gw=192.0.2.1 or ip=dhcp,ip6=auto."))
	}
	return members
}

func vmAddresses() c.Members {
	return c.Members{
		c.Number("agent_timeout", "wait.timeout").Default("90").Doc("The seconds that an apply which starts the VM waits for its agent to report an address."),
		c.Either("define_connection_info", "wait.disabled", "0", "1").Default("0").Doc("Whether to ask the agent for the VM's addresses."),
		c.Bound("skip_ipv4", cty.Bool, c.Binding{
			Addresses: []string{"wait.ipv6", "wait.ipv4"},
			Decode: func(skip cty.Value) ([]string, error) {
				return []string{strconv.FormatBool(skip.True()), strconv.FormatBool(skip.False())}, nil
			},
			Encode: func(values []string) cty.Value { return cty.BoolVal(values[0] == "1") },
		}).Default("0", "1").Doc("Whether to wait for an IPv6 address instead of an IPv4 one."),
		c.Inert("skip_ipv6", cty.Bool, "An apply waits for an IPv6 address only with skip_ipv4."),
		address("default_ipv4_address", func(v4, _ string) string { return v4 }).Doc("The IPv4 address of the first network card, while the VM runs."),
		address("default_ipv6_address", func(_, v6 string) string { return v6 }).Doc("The IPv6 address of the first network card, while the VM runs."),
		address("ssh_host", func(v4, v6 string) string { return cmp.Or(v4, v6) }).Doc("default_ipv4_address, or else default_ipv6_address."),
		c.Derived("ssh_port", cty.String, "power", func(power string) cty.Value {
			return cty.StringVal(map[string]string{guest.Running: "22"}[power])
		}).Doc("22 while the VM runs."),
	}
}

// address is an output that follows from the first card's addresses: those that cloud-init sets, or else the agent's.
func address(name string, choose func(v4, v6 string) string) *c.Attr {
	return c.Bound(name, cty.String, c.Binding{
		Addresses: []string{guest.FactInterfaces, "power", "net0.macaddr", "ipconfig0.ip", "ipconfig0.ip6"},
		Encode: func(values []string) cty.Value {
			fact, power, mac := values[0], values[1], values[2]
			if power != guest.Running {
				return cty.StringVal("")
			}
			interfaces := guest.Interfaces(fact)
			isFirst := func(i guest.Interface) bool { return mac != "" && i.MAC == mac }
			if slices.ContainsFunc(interfaces, isFirst) {
				interfaces = slices.DeleteFunc(interfaces, func(i guest.Interface) bool { return !isFirst(i) })
			}
			v4, v6 := static(values[3]), static(values[4])
			for _, i := range interfaces {
				v4, v6 = cmp.Or(v4, guest.Reachable(i.IPv4)), cmp.Or(v6, guest.Reachable(i.IPv6))
			}
			if choose(v4, v6) == "" && fact == "" {
				return cty.NilVal // The agent has not answered yet.
			}
			return cty.StringVal(choose(v4, v6))
		},
	}).Output()
}

func static(setting string) string {
	if prefix, err := netip.ParsePrefix(setting); err == nil {
		return prefix.Addr().String()
	}
	return ""
}

func vmWithoutEffect() c.Members {
	const (
		sleeps       = "It only made Telmate sleep. An apply waits for the server's tasks instead."
		provisioning = "It belongs to provisioning over SSH, which Telmate no longer does either."
		ancient      = "Telmate 2.9 ignores it too. Use a disk or network block."
	)
	members := c.Members{
		c.Inert("force_create", cty.Bool, "A guest that has the id already is never overwritten. Import it instead."),
		c.Inert("pxe", cty.Bool, "A VM needs no source of its system, and boot says whether it starts from the network."),
		c.Inert(onlyIn29, cty.Number, "Telmate 2.9 ignores it too. Use agent_timeout.").Deprecated(),
		c.Inert("preprovision", cty.Bool, provisioning).Deprecated(),
		c.Inert("ssh_private_key", cty.String, provisioning).Sensitive(),
	}
	for _, name := range []string{"additional_wait", "ci_wait", "clone_wait"} {
		members = append(members, c.Inert(name, cty.Number, sleeps))
	}
	for _, name := range []string{"os_type", "os_network_config", "ssh_forward_ip", "ssh_user"} {
		members = append(members, c.Inert(name, cty.String, provisioning))
	}
	for _, name := range []string{"bridge", "mac", "nic", "storage", "storage_type"} {
		members = append(members, c.Inert(name, cty.String, ancient).Deprecated())
	}
	return append(members, c.Inert("disk_gb", cty.Number, ancient).Deprecated(), c.Inert("vlan", cty.Number, ancient).Deprecated())
}
