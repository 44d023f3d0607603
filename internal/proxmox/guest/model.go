// Package guest is the model of Proxmox VMs and containers, and the driver that reads and changes them.
//
// Addresses are the server's config keys and their options. What the server keeps elsewhere has an address too: vmid,
// node, pool, power and ha. A volume's id is split into the options storage and volume, and its size is in bytes.
package guest

import (
	"cmp"
	"slices"

	"fixpoint/internal/converge"
	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/cluster"
)

const (
	Disk      model.Class = "disk"
	CDROM     model.Class = "cdrom"
	CloudInit model.Class = "cloudinit"
	EFIDisk   model.Class = "efidisk"
	TPMState  model.Class = "tpmstate"
	NIC       model.Class = "nic"
	PCI       model.Class = "pci"
	USB       model.Class = "usb"
	Serial    model.Class = "serial"
	NUMANode  model.Class = "numa-node"
	RNG       model.Class = "rng"
	Audio     model.Class = "audio"
	Watchdog  model.Class = "watchdog"
	VirtioFS  model.Class = "virtiofs"
	SEV       model.Class = "sev"
	RootFS    model.Class = "rootfs"
	Mount     model.Class = "mount"
	HostNode  model.Class = "host-device"
	IDMapping model.Class = "idmap"
)

const (
	Running = "running"
	Stopped = "stopped"
)

// Facts that dialects show as outputs.
const (
	// FactInterfaces is what the guest last reported of its network; see Interfaces. It is absent until it has.
	FactInterfaces model.Fact = "interfaces"
	// FactMACs has the addresses that the guest reports, or else those of its NICs, joined by commas.
	FactMACs model.Fact = "macs"
	// FactPending has the keys whose new values wait for a restart, joined by commas.
	FactPending model.Fact = "pending"
)

const (
	// factUnapplied has the pending keys of an apply that failed. They read as unchanged, so the next plan has them again.
	factUnapplied model.Fact = "owed"
	// factHome is the node that a guest under HA was on when we first saw it or last moved it.
	factHome model.Fact = "home"
	// factListed is set while pool needs no new look at the cluster's listing, which grows with the cluster.
	factListed model.Fact = "listed"
	// factLarge is set if the cluster was large when it was last listed.
	factLarge model.Fact = "large"
	// factSeen is when a container was first read, in seconds on the server's clock.
	factSeen model.Fact = "seen"
	// factInEffect, followed by a slot that has a change pending, is the volume that the slot holds until then.
	factInEffect model.Fact = "in-effect:"
	// factBootsFrom lists the devices that a running VM boots from, while a change to them is pending.
	factBootsFrom model.Fact = "boots-from"
	// factClaim is the claim of a guest that we lost sight of while it was made, until a read finds it there.
	factClaim model.Fact = "claim"
	// factMark is the line that an unfinished apply has added to the description.
	factMark model.Fact = "mark"
	// factDown is set for a guest that reads as running, because it is off only for a restart.
	factDown model.Fact = "down"
	// factPendingRead is the digest of a container's config when its pending changes were last read.
	factPendingRead model.Fact = "pending-read"
	// factChosenNode is the one of several nodes that has what an apply needs.
	factChosenNode model.Fact = "chosen-node"
	// factSnapshot is the one that the guest has last taken, or rolled back to.
	factSnapshot model.Fact = "snapshot"
	// factRelease is the server's release.
	factRelease  model.Fact = "release"
	factManaged  model.Fact = "ha"
	factCreated  model.Fact = "born"
	factTagStyle model.Fact = "tag-style"
)

type fields = dialect.Members

// Kind is VMs or containers.
type Kind struct {
	Model *converge.Model
	// path is the kind's name in the API, noun in messages, and service in HA.
	path, noun, service string
	nameKey             model.Address
	formats             map[model.Key]format
}

var (
	VM = newKind(Kind{path: cluster.VM, noun: "VM", service: "vm", nameKey: "name", formats: vmFormats},
		vmFields(), driveFields(), vmDeviceFields(), cloudInitFields(), cpuFlagFields())
	Container = newKind(Kind{path: cluster.Container, noun: "Container", service: "ct", nameKey: "hostname", formats: containerFormats},
		containerFields(), mountFields(), containerInputFields())
)

func newKind(k Kind, members ...dialect.Member) *Kind {
	k.Model = &converge.Model{
		Schema: dialect.Body(fields(members), commonFields()).Schema(), HoldsData: true, RefusesBlanks: true,
		Describe: k.describe, Check: k.check, Review: k.review, Foreign: isForeign, Data: k.data, Infer: infer,
	}
	return &k
}

func (k *Kind) isVM() bool { return k.path == cluster.VM }

func (k *Kind) describe(s model.Object) string {
	id, name := s.Get("vmid"), s.Get(k.nameKey)
	if id != "" && name != "" {
		return k.noun + " " + id + " (" + name + ")"
	}
	return k.noun + " " + cmp.Or(id, name, "on "+cmp.Or(s.Get("node"), "a node that is not known yet"))
}

// live declares a setting whose change takes effect at once.
func live(address model.Address, kind model.Kind, serverDefault, doc string) *dialect.Attr {
	return dialect.Field(address, kind, doc).Absent(serverDefault)
}

// atRestart declares a setting whose change waits for a restart, unless hotPlugs knows better.
func atRestart(address model.Address, kind model.Kind, serverDefault, doc string) *dialect.Attr {
	return live(address, kind, serverDefault, doc).Restart()
}

// inRole declares a value that the server does not keep.
func inRole(address model.Address, role model.Role, kind model.Kind, doc string) *dialect.Attr {
	return dialect.Field(address, kind, doc).Role(role)
}

// keysIn reads a fact that lists keys.
func keysIn(list string) (keys []model.Key) {
	for _, word := range model.Words(list) {
		keys = append(keys, model.Key(word))
	}
	return keys
}

// isPending reports whether a key has a new value that waits for a restart.
func isPending(guest model.Object, key model.Key) bool {
	return slices.Contains(keysIn(guest.Facts[FactPending]), key)
}
