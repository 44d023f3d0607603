// Package bpg is the dialect of bpg/proxmox: its names, types and defaults, mapped onto our models.
package bpg

import (
	"strconv"

	"github.com/zclconf/go-cty/cty"

	c "fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/datadisk"
	"fixpoint/internal/proxmox/guest"
	"fixpoint/internal/proxmox/pool"
)

// The names of the types.
const (
	VMType        = "proxmox_virtual_environment_vm"
	ContainerType = "proxmox_virtual_environment_container"
	PoolType      = "proxmox_virtual_environment_pool"
	// DataDiskType is our own. It is here because it is written to go with VMType.
	DataDiskType = "proxmox_data_disk"
)

// Resources returns the types by name.
func Resources(session *cluster.Session) map[string]*lifecycle.Resource {
	return map[string]*lifecycle.Resource{
		VMType:        {Dialect: vmDialect(), Driver: guest.NewDriver(guest.VM, session)},
		ContainerType: {Dialect: containerDialect(), Driver: guest.NewDriver(guest.Container, session)},
		DataDiskType:  {Dialect: dataDiskDialect(), Driver: datadisk.Driver{Session: session}},
		PoolType:      {Dialect: poolDialect(), Driver: pool.Driver{Session: session}},
	}
}

var guestImportIDs = []string{"NODE/ID", "ID"}

// guestMembers are the same on a VM and on a container.
func guestMembers() c.Members {
	return c.Members{
		c.IDFrom("vmid"),
		c.Number("vm_id", "vmid").Computed().Unset(-1),
		c.String("node_name", "node").Required(),
		c.String("pool_id", "pool").Loose().Doc("The pool that the guest is in. If it was never given, membership is left to others."),
		c.String("description", "description").HiddenOnCopy(),
		c.Strings("tags", "tags", ";").HiddenOnCopy(),
		c.String("hook_script_file_id", "hookscript").HiddenOnCopy(),
		c.Bool("protection", "protection").HiddenOnCopy(),
		c.Bool("template", "template").HiddenOnCopy(),
		c.Either("started", "power", guest.Running, guest.Stopped).Default(guest.Running),
		c.Number("timeout_create", "timeout.create").Default("1800"),
		c.Number("timeout_clone", "timeout.clone").Default("1800"),
		c.Group("startup", "When the guest starts and stops with its node. -1 leaves a value unset.",
			c.Number("order", "startup.order").Unset(-1),
			c.Number("up_delay", "startup.up").Unset(-1),
			c.Number("down_delay", "startup.down").Unset(-1),
		),
	}
}

func cloneBlock(more ...c.Member) *c.Block {
	return c.Group("clone", "Makes the guest as a copy of another. It inherits whatever the configuration omits.",
		c.Number("vm_id", "clone.id").Required(),
		c.String("node_name", "clone.node"),
		c.String("datastore_id", "clone.storage"),
		c.Bool("full", "clone.full").Default("1"),
		c.Members(more),
	)
}

func passwordMembers(address string) c.Members {
	return c.Members{
		c.String("password", address).Sensitive(),
		c.String("password_wo", address).WriteOnly(address + "-version").Doc("The password, kept out of plans and state. It takes OpenTofu or Terraform 1.11."),
		c.Number("password_wo_version", address+"-version").Alias(),
	}
}

func addressBlocks() c.Members {
	return c.Members{
		c.Group("ipv4", "IPv4.", c.String("address", "%.ip"), c.String("gateway", "%.gw")),
		c.Group("ipv6", "IPv6.", c.String("address", "%.ip6"), c.String("gateway", "%.gw6")),
	}
}

// gibibytes is a size. State rounds it down, because bpg reads a whole number there.
func gibibytes(name, address string) *c.Attr {
	return c.Converted(name, cty.Number, address, func(value cty.Value) (string, error) {
		size, _ := value.AsBigFloat().Float64()
		return strconv.FormatFloat(size, 'f', -1, 64) + "G", nil
	}, func(size string) cty.Value { return cty.NumberIntVal(guest.Bytes(size) / guest.GiB) }).
		Doc("The size in GiB. It can grow, but not shrink.")
}

func inGiB(size int64) string { return strconv.FormatInt(size*guest.GiB, 10) }

// reported is an output that follows from what the guest says of its network. Until it has, state stays as it is.
func reported(name string, t cty.Type, encode func([]guest.Interface) cty.Value) *c.Attr {
	return c.Derived(name, t, guest.FactInterfaces, func(fact string) cty.Value {
		if fact == "" {
			return cty.NilVal
		}
		if value := encode(guest.Interfaces(fact)); value != cty.NilVal {
			return value
		}
		return c.Zero(t)
	})
}
