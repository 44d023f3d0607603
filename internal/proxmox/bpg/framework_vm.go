package bpg

import (
	"cmp"
	"slices"

	"github.com/zclconf/go-cty/cty"

	d "fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/guest"
)

// bpg's newer types for VMs have nested attributes for blocks, and null for what is absent.
const (
	ShortVMType  = "proxmox_vm"
	ClonedVMType = "proxmox_cloned_vm"
)

// addFrameworkVMs adds those types under both their names. A moved block can lead from any of bpg's VMs to any other.
func addFrameworkVMs(all map[string]*lifecycle.Resource) {
	vm := all[VMType]
	family := map[string]*lifecycle.Resource{VMType: vm}
	vm.MovesFrom = family
	add := func(dialect *d.Dialect, reshape func(lifecycle.StoredObject) error, names ...string) {
		for i, name := range names {
			all[name] = &lifecycle.Resource{Dialect: dialect, Driver: vm.Driver, Foresight: vm.Foresight, Reshape: reshape, Deprecated: i > 0, MovesFrom: family}
			family[name] = all[name]
		}
	}
	add(shortVMDialect(), nil, ShortVMType, "proxmox_virtual_environment_vm2")
	add(clonedVMDialect(), reshapeCDROMs, ClonedVMType, "proxmox_virtual_environment_cloned_vm")
}

func shortVMDialect() *d.Dialect {
	root := d.Body(
		frameworkMembers("1"),
		d.StringSet("tags", "tags", ";").Computed().IfOmitted(model.DefaultUnlessAdopted),
		d.Bool("template", "template"),
		// bpg lacks it. A plan that finishes what a killed apply began shows here.
		d.String("status", "power").Output().Doc("Whether the VM is running or stopped."),
		cdromMap(cdromFile().Computed()),
	)
	nullIfDefault(root, "")
	return &d.Dialect{
		Model: guest.VM.Model, ParseID: guest.ParseID, ImportIDs: guestImportIDs, Root: root,
		Doc: "A virtual machine with few settings. It is never started or stopped from here, but for a restart, and its disks and NICs are left alone.",
	}
}

// frameworkMembers are the same on both types, but for whether a destroy deletes unreferenced disks by default.
func frameworkMembers(deletesUnreferenced string) d.Members {
	return d.Members{
		d.Number("id", "vmid").Computed().UnlessZero(),
		d.String("node_name", "node").Required(),
		d.String("name", "name"),
		d.String("description", "description"),
		d.Bool("stop_on_destroy", "destroy.stop").Computed().Default("0"),
		d.Bool("purge_on_destroy", "destroy.purge").Computed().Default("1"),
		d.Bool("delete_unreferenced_disks_on_destroy", "destroy.unreferenced").Computed().Default(deletesUnreferenced),
		option(d.Bool("reboot_after_update", "restart.allowed"), "1"),
		nested("timeouts", "Limits such as 90s or 20m.",
			timeout("create", "30m", "The time allowed for each step of the creation.", "timeout.create", "timeout.clone"),
			timeout("read", "5m", "The time allowed for a refresh.", "timeout.read"),
			timeout("update", "30m", "The time allowed for an update.", "timeout.update"),
			timeout("delete", "10m", "The time allowed for a shutdown, after which the VM is stopped by force, and then for destroying it.", "timeout.delete", "timeout.shutdown"),
		),
		nested("cpu", "The processors.",
			d.String("affinity", "affinity"),
			d.String("architecture", "arch"),
			d.Number("cores", "cores"),
			d.StringSet("flags", "cpu.flags", ";"),
			d.Number("limit", "cpulimit"),
			d.Bool("numa", "numa"),
			d.Number("sockets", "sockets"),
			d.String("type", "cpu.cputype"),
			d.Number("units", "cpuunits").UnlessZero(),
			d.Number("vcpus", "vcpus"),
		),
		nested("vga", "The display.", d.String("type", "vga.type"), d.Number("memory", "vga.memory"), d.String("clipboard", "vga.clipboard")),
		d.Block{Name: "rng", Doc: "A random number generator.", Shape: d.NestedObject, Max: 1, Class: guest.RNG, Slots: d.At("rng0")}.With(
			d.String("source", "%.source").Default("/dev/urandom"),
			d.Number("max_bytes", "%.max_bytes"),
			d.Number("period", "%.period"),
		),
	}
}

func nested(name, doc string, members ...d.Member) *d.Block {
	return d.Block{Name: name, Doc: doc, Shape: d.NestedObject, Max: 1}.With(members...)
}

// deviceMap has the devices of a class by their slots.
func deviceMap(name, doc string, class model.Class, families model.Families, members ...d.Member) *d.Block {
	return d.Block{Name: name, Doc: doc, Shape: d.NestedMap, Class: class, Slots: d.Keyed("slot", "", families)}.With(d.SlotName("slot", cty.String), d.Members(members))
}

func cdromMap(file *d.Attr) *d.Block {
	return deviceMap("cdrom", "CD drives by their slots, such as ide2.", guest.CDROM, model.Families{"ide": 4, "sata": 6, "scsi": 31}, file)
}

func cdromFile() *d.Attr {
	return d.Converted("file_id", cty.String, "%.iso", func(value cty.Value) (string, error) { return cmp.Or(value.AsString(), "cdrom"), nil }, cty.StringVal).Default("cdrom")
}

// option gives an attribute a default that state does not show.
func option(a *d.Attr, byDefault string) *d.Attr {
	a.Default(slices.Repeat([]string{byDefault}, len(a.Values().Addresses))...)
	return nullFor(a, byDefault)
}

func timeout(name, byDefault, doc string, addresses ...model.Address) *d.Attr {
	return option(d.Bound(name, cty.String, d.Codec{
		Decode: func(value cty.Value) ([]string, error) {
			return slices.Repeat([]string{value.AsString()}, len(addresses)), nil
		},
		Encode: func(values []string) cty.Value { return cty.StringVal(values[0]) },
	}, addresses...).Doc(doc), byDefault)
}

func nullFor(a *d.Attr, text string) *d.Attr {
	encode := a.Codec().Encode
	a.Codec().Encode = func(values []string) cty.Value {
		if values[0] == text {
			return cty.NullVal(a.Type)
		}
		return encode(values)
	}
	return a
}

// nullIfDefault has state show as null each optional setting that is as an absent key would make it.
func nullIfDefault(b *d.Block, slot model.Key) {
	for _, a := range b.Attrs {
		if field := guest.VM.Model.Field(a.Address().In(slot)); a.Setting() != nil && field.OnServer() && !a.IsRequired && !a.IsComputed {
			nullFor(a, field.Default)
		}
	}
	for _, inner := range b.Blocks {
		nullIfDefault(inner, inner.ExampleSlot(slot))
	}
}
