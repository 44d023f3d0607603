package telmate

import (
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	d "fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/plugin"
	"fixpoint/internal/proxmox/guest"
)

// body is the attributes of one block of a configuration.
type body map[string]cty.Value

// text returns a known string or number as a word in lower case, and "" for anything else.
func text(value cty.Value) string { return strings.ToLower(strings.TrimSpace(plugin.Text(value))) }

// gives reports whether one of the attributes has a value that is not empty, or may turn out to.
func (b body) gives(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return !b[name].IsNull() && !b[name].RawEquals(d.Zero(b[name].Type())) })
}

func (b body) known(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !b[name].IsKnown() })
}

func (b body) omit(names ...string) {
	for _, name := range names {
		b[name] = cty.NullVal(b[name].Type())
	}
}

func (b body) fill(name string, value cty.Value) {
	if b[name].IsNull() {
		b[name] = value
	}
}

// each visits the known blocks of a list, and keeps what visit does to them.
func (b body) each(name string, visit func(position int, block body)) {
	if !b.gives(name) || !b.known(name) {
		return
	}
	blocks := b[name].AsValueSlice()
	for i, block := range blocks {
		if block.IsKnown() && !block.IsNull() {
			members := block.AsValueMap()
			visit(i, members)
			blocks[i] = cty.ObjectVal(members)
		}
	}
	b[name] = cty.ListVal(blocks)
}

// telmateDefaults are those of attributes without effect. State has them so that Telmate finds nothing to change.
var telmateDefaults = body{
	"additional_wait": cty.NumberIntVal(5), "clone_wait": cty.NumberIntVal(10), "force_create": cty.False, "skip_ipv6": cty.False,
	"automatic_reboot_severity": cty.StringVal("error"),
}

func (b body) fillDefaults() {
	for name, value := range telmateDefaults {
		if _, has := b[name]; has {
			b.fill(name, value)
		}
	}
}

func normalizeVM(config cty.Value) cty.Value {
	vm := body(config.AsValueMap())
	vm.fillDefaults()
	if !vm.gives("clone", "clone_id") {
		vm.omit("full_clone")
	}
	vm.each("disk", func(position int, disk body) {
		normalizeDisk(position, disk)
		// Until it is known which attributes count, nothing is known of the block.
		if disk.omit(noEffectInDisk(disk)...); !disk.known("passthrough") && slices.Contains([]model.Class{"", guest.Disk}, model.Class(text(disk["type"]))) {
			disk["type"] = cty.UnknownVal(cty.String)
		}
	})
	vm.each("network", func(position int, nic body) {
		if nic["id"].IsNull() && text(nic["bridge"]) == "nat" {
			nic.omit("bridge") // Telmate 2.9's word for none.
		}
		if text(nic["tag"]) == "-1" {
			nic["tag"] = cty.Zero
		}
		nic.fill("id", cty.NumberIntVal(int64(position)))
	})
	vm.each("usb", func(position int, usb body) {
		usb.fill("id", cty.NumberIntVal(int64(position)))
		if !usb.gives("host", "device_id", "port_id", "mapping_id") {
			usb["host"] = cty.StringVal(spice)
		}
	})
	return cty.ObjectVal(vm)
}

// normalizeDisk turns Telmate 2.9's bus and number into a slot, and its numbers and words into true and false.
func normalizeDisk(position int, disk body) {
	for _, name := range toggles {
		if on, valid := parseToggle(text(disk[name])); valid {
			disk[name] = cty.StringVal(strconv.FormatBool(on))
		} else if !disk.gives(name) {
			disk.omit(name)
		}
	}
	kind, slot := text(disk["type"]), text(disk["slot"])
	isBus, named := isBus(kind), model.Key(slot).Family() != ""
	switch {
	case !disk.known("type") && !named:
		disk["slot"] = cty.UnknownVal(cty.String)
	case isBus && disk.known("slot") && slot == "":
		disk["slot"] = cty.StringVal(kind + strconv.Itoa(position))
	case isBus && disk.known("slot") && !named:
		disk["slot"] = cty.StringVal(kind + slot)
	}
	switch isDrive := text(disk["media"]) == string(guest.CDROM); {
	case !isBus && kind != "":
		disk["type"] = cty.StringVal(kind)
	case !isBus:
	case !disk.known("media") || isDrive && !disk.known("volume"):
		disk["type"] = cty.UnknownVal(cty.String)
	case !isDrive:
		disk["type"] = cty.StringVal(string(guest.Disk))
	case isCloudInitVolume(text(disk["volume"])):
		disk["type"] = cty.StringVal(string(guest.CloudInit))
	default:
		disk["type"] = cty.StringVal(string(guest.CDROM))
		disk.fill("iso", disk["volume"])
	}
}

func isBus(word string) bool { return slices.Contains(buses, model.Family(word)) }

func isCloudInitVolume(id string) bool {
	return strings.Contains(id, "cloudinit") && !strings.Contains(id, ":iso/")
}

// noEffectInDisk returns the attributes of a disk that Telmate passes over, given its bus and whether it is the host's.
func noEffectInDisk(disk body) []string {
	if kind := model.Class(text(disk["type"])); kind != "" && kind != guest.Disk || !disk.known("type", "passthrough") {
		return nil
	}
	noEffect := []string{"disk_file"}
	if disk.gives("passthrough") {
		noEffect = []string{"storage", "size", "format"}
	}
	return append(noEffect, lackedBy[model.Key(text(disk["slot"])).Family()]...)
}

func normalizeLXCGuest(config cty.Value) cty.Value {
	container := body(config.AsValueMap())
	container.fillDefaults()
	container.each("mount", func(_ int, mount body) {
		// Until it is known which attributes count, nothing is known of the block.
		if mount.omit(noEffectInMount(mount)...); !mount.known("type") {
			mount["slot"] = cty.UnknownVal(cty.String)
		}
	})
	return cty.ObjectVal(container)
}

// noEffectInMount returns the attributes that Telmate passes over in a mount of this type.
func noEffectInMount(mount body) []string {
	switch {
	case !mount.known("type"):
		return nil
	case text(mount["type"]) == "bind":
		return []string{"storage", "size", "acl", "quota"}
	}
	return []string{"host_path"}
}
