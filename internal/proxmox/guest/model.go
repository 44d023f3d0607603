// Package guest is the model of Proxmox VMs and containers, and the driver that reads and changes them.
//
// Addresses are the server's config keys and their options. What the server keeps elsewhere has an address too: vmid,
// node, pool, power and ha. A volume's id is split into the options storage and volume, and its size is in bytes.
package guest

import (
	"cmp"
	"maps"

	"fixpoint/internal/converge"
	"fixpoint/internal/proxmox/cluster"
)

// The classes of device.
const (
	Disk      = "disk"
	CDROM     = "cdrom"
	CloudInit = "cloudinit"
	EFIDisk   = "efidisk"
	TPMState  = "tpmstate"
	NIC       = "nic"
	PCI       = "pci"
	USB       = "usb"
	Serial    = "serial"
	NUMANode  = "numa-node"
	RNG       = "rng"
	Audio     = "audio"
	Watchdog  = "watchdog"
	VirtioFS  = "virtiofs"
	SEV       = "sev"
	RootFS    = "rootfs"
	Mount     = "mount"
	HostNode  = "host-device"
	IDMapping = "idmap"
)

// The values of power.
const (
	Running = "running"
	Stopped = "stopped"
)

// Facts that dialects show as outputs.
const (
	// FactInterfaces is what the guest last reported of its network; see Interfaces. It is absent until it has.
	FactInterfaces = "@interfaces"
	// FactMACs has the addresses that the guest reports, or else those of its NICs, joined by commas.
	FactMACs = "@macs"
	// FactPending has the keys whose new values wait for a restart, joined by commas.
	FactPending = "@pending"
)

const (
	// factOwed has the pending keys of an apply that failed. They read as unchanged, so the next plan has them again.
	factOwed = "@owed"
	// factHome is the node that a guest under HA was on when we first saw it or last moved it.
	factHome = "@home"
	// factListed is set while pool needs no new look at the cluster's listing, which grows with the cluster.
	factListed = "@listed"
	// factLarge is set if the cluster was large when it was last listed.
	factLarge = "@large"
	// factSeen is when a container was first read, in seconds on the server's clock.
	factSeen = "@seen"
	// factInEffect, followed by a slot that has a change pending, is the volume that the slot holds until then.
	factInEffect = "@in-effect:"
	// factBootsFrom lists the devices that a running VM boots from, while a change to them is pending.
	factBootsFrom = "@boots-from"
	// factClaim is the claim of a guest that we lost sight of while it was made, until a read finds it there.
	factClaim = "@claim"
	// factMark is the line that an unfinished apply has added to the description.
	factMark = "@mark"
	// factDown is set for a guest that reads as running, because it is off only for a restart.
	factDown = "@down"
	// factRelease is the server's release.
	factRelease  = "@release"
	factManaged  = "@ha"
	factBorn     = "@born"
	factTagStyle = "@tag-style"
)

type fields = map[string]*converge.Field

// Kind is VMs or containers.
type Kind struct {
	Model *converge.Model
	// path is the kind's name in the API, noun in messages, and service in HA.
	path, noun, service string
	nameKey             string
	formats             map[string]format
}

// The two kinds.
var (
	VM = newKind(Kind{path: cluster.VM, noun: "VM", service: "vm", nameKey: "name", formats: vmFormats},
		vmFields(), driveFields(), vmDeviceFields(), cloudInitFields(), cpuFlagFields())
	Container = newKind(Kind{path: cluster.Container, noun: "Container", service: "ct", nameKey: "hostname", formats: containerFormats},
		containerFields(), mountFields(), containerInputFields())
)

func newKind(k Kind, groups ...fields) *Kind {
	all := commonFields()
	for _, group := range groups {
		maps.Copy(all, group)
	}
	k.Model = &converge.Model{Fields: all, HoldsData: true, RefusesBlanks: true, Describe: k.describe, Check: k.check, Review: k.review, Infer: infer}
	return &k
}

func (k *Kind) isVM() bool { return k.path == cluster.VM }

func (k *Kind) describe(s converge.Settings) string {
	id, name := s["vmid"], s[k.nameKey]
	if id != "" && name != "" {
		return k.noun + " " + id + " (" + name + ")"
	}
	return k.noun + " " + cmp.Or(id, name, "on "+cmp.Or(s["node"], "a node that is not known yet"))
}

// device declares a slot with its options. Unless an option says otherwise, a change to it waits for a restart.
func device(slot string, options fields) fields {
	all := prefixed(slot, options)
	all[slot] = &converge.Field{Role: converge.Device, Change: converge.Restart}
	return all
}

func prefixed(key string, options fields) fields {
	all := fields{}
	for option, field := range options {
		all[key+"."+option] = field
	}
	return all
}

func merged(groups ...fields) fields {
	all := fields{}
	for _, group := range groups {
		maps.Copy(all, group)
	}
	return all
}

// live declares a setting whose change takes effect at once.
func live(kind converge.Kind, serverDefault, doc string) *converge.Field {
	return &converge.Field{Kind: kind, Default: serverDefault, Doc: doc}
}

// cold declares a setting whose change waits for a restart, unless hotPlugs knows better.
func cold(kind converge.Kind, serverDefault, doc string) *converge.Field {
	return &converge.Field{Kind: kind, Default: serverDefault, Doc: doc, Change: converge.Restart}
}

// chosen marks a setting that the server picks when none is given.
func chosen(field *converge.Field) *converge.Field {
	field.Chosen = true
	return field
}

func inRole(role converge.Role, kind converge.Kind, doc string) *converge.Field {
	return &converge.Field{Kind: kind, Role: role, Doc: doc}
}
