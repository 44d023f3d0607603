package guest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"fixpoint/internal/model"
	"fixpoint/internal/preflight"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/needs"
)

// ofMigration foresees what the server would refuse. What the steps take out of the guest leaves before it does.
func (f *forecast) ofMigration(ctx context.Context) {
	if !f.migrates() {
		return
	}
	path, from := f.pathOf("node"), f.Observed.Get("node")
	f.need(path, needs.Node(f.node))
	f.privilege(path, "VM.Migrate")
	if f.Partial || f.node == "" {
		return
	}
	live, dropped := f.Observed.Get("power") == Running && f.migratesLive(f.Plan), droppedLocalResources(f.Plan)
	for _, key := range slices.Concat(model.Sorted(f.Observed.Devices), []model.Key{"ivshmem"}, keysIn(f.Observed.Facts[FactPending])) {
		reason := f.tiesToNode(f.Observed, key, live)
		if live && isPending(f.Observed, key) {
			reason = stillTies(f.Observed, key)
		}
		mapped, isMapped := mappingKinds[f.Observed.Devices[key]]
		switch name := f.Observed.Get(key.At(mapped.option)); {
		case slices.Contains(dropped, key):
		case reason != "":
			f.impossible(path, fmt.Sprintf("It cannot leave node %s, since its %s %s.", from, key, reason))
		case isMapped && name != "" && !isPending(f.Observed, key):
			if f.need(path, needs.Mapping(f.node, mapped.kind, name)); live {
				f.need(path, needs.LiveMapping(name))
			}
		}
	}
	f.ofSnapshot(ctx, live)
	uses := f.storageUses(f.Plan, f.Observed, live)
	for _, id := range slices.Sorted(maps.Keys(uses)) {
		// A volume that changes its storage needs only the new one there.
		if use := uses[id]; use.target == id || len(use.slots) == 0 {
			f.need(path, needs.Storage(f.node, id))
		}
	}
	if nodes, _ := f.index.Nodes(ctx); nodes[f.node].Online() {
		if _, err := f.findRoute(ctx, f.index, f.Plan, f.Observed, f.node, live); errors.As(err, new(noRoute)) {
			f.impossible(path, preflight.Sentence(err))
		}
	}
}

// ofSnapshot judges the local volumes that the latest snapshot holds on to.
func (f *forecast) ofSnapshot(ctx context.Context, live bool) {
	name, place := f.Observed.Facts[factSnapshot], f.placeOf(f.Observed)
	if name == "" {
		return
	}
	config, _ := cluster.Get[map[model.Key]api.Scalar](ctx, f.index, place.Path("config"), single("snapshot", name)) // What is not read ties nothing.
	snapshot := f.decodeReply(config)
	for _, slot := range model.Sorted(snapshot.Devices) {
		store, format := f.storage(place.Node, snapshot.Get(slot.At("storage"))), formatIn(snapshot.Get(slot.At("volume")))
		if onStorage, _ := SplitVolumeID(snapshot.Get(slot.At("iso"))); f.storage(place.Node, onStorage).IsLocal() {
			f.impossible(f.pathOf("node"), fmt.Sprintf("It cannot leave node %s, since snapshot %s has %s in its %s, which is not on shared storage. Delete its snapshots first.",
				place.Node, name, snapshot.Get(slot.At("iso")), slot))
			return
		}
		travels := store.Type == "zfspool" || store.Type == "btrfs" || format == "qcow2"
		if holdsData(snapshot.Devices[slot]) && store.IsLocal() && (!travels || live && !f.mayBeReplicated(ctx, store)) {
			advice := map[bool]string{true: "Delete its snapshots, or stop it for the move.", false: "Delete its snapshots first."}[travels]
			f.impossible(f.pathOf("node"), fmt.Sprintf("It cannot leave node %s, since snapshot %s has its %s on %s, which is not shared. %s", place.Node, name, slot, store.ID, advice))
			return
		}
	}
}

func (f *forecast) mayBeReplicated(ctx context.Context, store cluster.Storage) bool {
	type job struct{ Guest api.Scalar }
	if store.Type != "zfspool" {
		return false
	}
	jobs, err := cluster.Get[[]job](ctx, f.index, "/cluster/replication", nil)
	return err != nil || slices.Contains(jobs, job{api.Scalar(f.Observed.Get("vmid"))})
}

// stillTies is tiesToNode for a key with a pending value, of which the running VM has the old one. That is known only
// of what is on its way out and always ties.
func stillTies(vm model.Object, key model.Key) string {
	if slices.Contains([]model.Family{"hostpci", "virtiofs", "ivshmem"}, key.Family()) && !isLocalResource(vm, key) {
		return "stays in use until its next start"
	}
	return ""
}

// tiesToNode returns why the server would not migrate a guest that has a key, or "".
func (f *forecast) tiesToNode(guest model.Object, key model.Key, live bool) string {
	class := guest.Devices[key]
	get := func(option string) string { return guest.Get(key.At(option)) }
	isoStorage, _ := SplitVolumeID(get("iso"))
	switch {
	case flag.Canonical(get("shared")) == "1":
	case key == "ivshmem" && get("size") != "":
		return "is memory of the host"
	case (class == PCI || class == USB) && get("host") != "" && !strings.EqualFold(get("host"), "spice"), class == Serial && isHostPath(get("device")):
		return "is a device of the host"
	case live && (class == VirtioFS || class == USB && get("mapping") != ""):
		return "cannot move while it runs"
	case class == CDROM && (get("iso") == "cdrom" || isHostPath(get("iso")) || f.storage(guest.Get("node"), isoStorage).IsLocal()):
		return "holds " + get("iso") + ", which is not on shared storage"
	case !holdsData(class):
	case isHostPath(get("volume")):
		return "is the host's " + get("volume")
	case (isForeign(guest, key) || linkedVolume.MatchString(get("volume"))) && f.storage(guest.Get("node"), get("storage")).IsLocal():
		return "belongs to another guest, or is linked to one, on " + get("storage") + ", which is not shared"
	}
	return ""
}
