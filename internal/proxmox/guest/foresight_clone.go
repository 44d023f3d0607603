package guest

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/url"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/preflight"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/needs"
)

// ofClone goes on from the source as it is now, unless this run makes that or the login may not read it.
func (f *forecast) ofClone(ctx context.Context, o *lifecycle.Outlook) {
	need, path := needs.Source(f.Kind.path, f.Intent.Get("clone.id")), f.pathOf("clone.id")
	switch {
	case f.isUnknown("clone.id"):
		f.need(path, needs.Source(f.Kind.path, preflight.New).When(preflight.Late))
	case need.Name == "":
		need, path = needs.NamedSource(f.node, f.Kind.path, f.Intent.Get("clone.name")), f.pathOf("clone.name")
	case f.applying || !f.ledger.Promised(need.Thing): // A new one may get the privilege from its pool.
		f.need(path, needs.Privilege("/vms/"+need.Name, "", "VM.Clone"))
	}
	f.need(path, need)
	if f.isFullClone() && !f.isUnknown("clone.full") {
		f.needStorage(f.pathOf("clone.storage"), f.Intent.Get("clone.storage"))
	}
	source := f.readSource(ctx, need)
	if source.IsZero() || f.isUnknown("clone.full", "clone.storage", "clone.snapshot") {
		f.ofPlannedSource(path, need)
		f.ofSteps()
		return
	}
	f.need(path, needs.Source(f.Kind.path, source.Get("vmid")), needs.Privilege("/vms/"+source.Get("vmid"), "", "VM.Clone"))
	for _, slot := range model.Sorted(source.Devices) {
		f.ofCopy(path, source, slot)
		f.ofInherited(path, source, slot)
	}
	for _, key := range []model.Address{"template", "lock"} {
		delete(source.Settings, key)
	}
	maps.Copy(source.Settings, model.Settings{"vmid": f.Intent.Get("vmid"), "node": f.node, "pool": f.pool, "power": Stopped})
	rest := o.Complete(source)
	for _, problem := range rest.Diagnostics.Errors() {
		f.impossible(problem.Path, "With what it inherits, it "+strings.TrimPrefix(problem.Summary, rest.Name()+" ")+". "+problem.Detail)
	}
	rest.Steps.DropKey("node")
	f.follow(rest)
	f.ofSteps()
}

// plannedSource is the key under which the session has a guest that this run is to make.
type plannedSource struct {
	kind preflight.Kind
	name string
}

func (f *forecast) notePlanned(p *converge.Plan) {
	if f.applying || f.node == "" || p.Partial || p.Steps.HasUnknown() || p.Intent.Get("template") != "1" {
		return
	}
	template := f.after.Clone()
	maps.Copy(template.Settings, model.Settings{"node": f.node, "template": "1", "power": Stopped})
	for _, thing := range f.things(p.Predicted()) {
		if thing.Name != preflight.New {
			f.session.Notes.Store(plannedSource{thing.Kind, thing.Name}, template)
		}
	}
}

// ofPlannedSource judges a clone of a template that does not exist yet.
func (f *forecast) ofPlannedSource(path cty.Path, need preflight.Need) {
	noted, _ := f.session.Notes.Load(plannedSource{need.Kind, need.Name})
	if source, planned := noted.(model.Object); planned && !f.applying && f.ledger.Promised(need.Thing) && !f.isUnknown("clone.full") {
		for _, slot := range model.Sorted(source.Devices) {
			f.ofCopy(path, source, slot)
		}
	}
}

func (f *forecast) ofCopy(path cty.Path, source model.Object, slot model.Key) {
	if reason := f.whyNotCloned(source, slot); reason != "" {
		f.impossible(path, "Guest "+cmp.Or(source.Get("vmid"), source.Get(f.nameKey))+" cannot be cloned like this, since "+reason+".")
	}
}

func (f *forecast) isFullClone() bool { return f.Intent.Get("clone.full") != "0" }

// whyNotCloned returns what the server has against copying the device in a slot, or "".
func (f *forecast) whyNotCloned(source model.Object, slot model.Key) string {
	class, from, storage := source.Devices[slot], source.Get("node"), source.Get(slot.At("storage"))
	linked, leaves := !f.isFullClone(), f.node != "" && f.node != from
	if class == CDROM {
		storage, _ = SplitVolumeID(source.Get(slot.At("iso")))
	}
	switch running := source.Get("power") == Running; {
	case class == Mount && isHostPath(source.Get(slot.At("volume"))):
		return "its " + string(slot) + " is a path of the host"
	case running && (class == RootFS || class == TPMState) && !linked:
		return "its " + string(slot) + " is copied only while it is stopped"
	case leaves && (linked || class == CDROM) && f.storage(from, storage).IsLocal():
		return "its " + string(slot) + " is on " + storage + ", which node " + from + " does not share"
	case !linked || !holdsData(class) || class == TPMState:
	case source.Get("template") != "1" && f.Intent.Get("clone.snapshot") == "":
		return "only a template has linked clones"
	case f.storage(from, storage).Type == "lvm":
		return "thick LVM has no linked clones"
	case !f.isVM() && f.storage(from, storage).IsDirectory():
		return "storage " + storage + " has no linked clones of containers"
	}
	return ""
}

// ofInherited adds what copying a device takes, and makes the source's the copy's.
func (f *forecast) ofInherited(path cty.Path, source model.Object, slot model.Key) {
	class, get := source.Devices[slot], func(option string) string { return source.Get(slot.At(option)) }
	switch mapped, isMapped := mappingKinds[class]; {
	case class == NIC && get("trunks") == "":
		f.need(path, needs.PlugIn(source.Get("node"), get("bridge"), get("tag")))
	case (class == PCI || class == USB) && f.namesHost(source, slot):
		f.need(path, needs.Root("a copy of "+string(slot)+", which is a device of the host"))
	case isMapped && get(mapped.option) != "":
		f.need(path, needs.Privilege("/mapping/"+mapped.kind+"/"+get(mapped.option), "", "Mapping.Use"))
	}
	if !holdsData(class) || isHostPath(get("volume")) {
		return
	}
	switch storage, stated := f.Intent.Get("clone.storage"), f.Intent.Get(slot.At("storage")); {
	case f.isFullClone() && storage != "":
		source.Set(slot.At("storage"), storage)
		delete(source.Settings, slot.At("format"))
		f.needRoom(slot, storage, Bytes(get("size")))
	case f.isFullClone() && stated != "" && stated != get("storage"):
		// It passes through its source's storage, which the new node need not have.
		f.need(path, needs.Privilege("/storage/"+get("storage"), "", "Datastore.AllocateSpace"))
	case f.isFullClone():
		f.needRoom(slot, get("storage"), Bytes(get("size")))
		fallthrough
	default:
		f.needStorage(path, get("storage"))
	}
	source.Set(slot.At("volume"), "copy")
}

// readSource returns a zero object for a source that cannot be read. The need for it says why, if it can.
func (f *forecast) readSource(ctx context.Context, need preflight.Need) model.Object {
	if need.Name == "" || f.ledger.Promised(need.Thing) && !f.applying {
		return model.Object{}
	}
	places, _ := f.index.Places(ctx)
	place, listed := places[need.Name]
	if f.Intent.Get("clone.id") == "" {
		found, err := f.index.FindByName(ctx, f.Kind.path, need.Name, f.node)
		place, listed = found, err == nil
	}
	if nodes, _ := f.index.Nodes(ctx); !listed || place.Kind != f.Kind.path || nodes[place.Node].Offline() {
		return model.Object{}
	}
	var params url.Values
	snapshot := f.Intent.Get("clone.snapshot")
	if snapshot != "" {
		params = url.Values{"snapshot": {snapshot}}
	}
	values, err := cluster.Get[map[model.Key]api.Scalar](ctx, f.index, place.Path("config"), params)
	if errors.Is(err, api.Saying("snapshot '*' does not exist")) {
		f.impossible(f.pathOf("clone.snapshot"), "Guest "+string(place.ID)+" has no snapshot "+snapshot+".")
	}
	if err != nil || beingMade(string(values["lock"])) {
		return model.Object{}
	}
	source := f.decodeReply(values)
	source.Facts, source.Settings["vmid"], source.Settings["node"] = model.Facts{}, string(place.ID), place.Node
	if source.Get("template") != "1" && snapshot == "" {
		statuses, _ := f.index.Statuses(ctx, place.Node, place.Kind) // Then it is not known to run.
		source.Set("power", statuses[string(place.ID)].Status)
	}
	return source
}

// decodeReply is decode for a config that is only looked at. It leaves out the unused volumes.
func (k *Kind) decodeReply(values map[model.Key]api.Scalar) model.Object {
	config := map[model.Key]string{}
	for key, value := range values {
		if key.Family() != "unused" {
			config[key] = string(value)
		}
	}
	return k.decode(config)
}
