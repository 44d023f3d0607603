package guest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/model"
	"fixpoint/internal/preflight"
	"fixpoint/internal/proxmox/needs"
	"fixpoint/internal/proxmox/storage"
)

// ofSteps adds what the writes need, and what the guest needs to start if it is going to.
func (f *forecast) ofSteps() {
	for _, key := range f.Steps.Keys() {
		f.ofPrivileges(key)
		if f.hasVolume(key) {
			f.ofVolume(key)
		}
	}
	if !f.Creating && !f.JustCreated {
		f.need(f.pathOf("pool"), needs.Pool(f.Steps.Over(model.Object{}).Get("pool")))
	}
	if f.Steps.Touches("ha") && f.after.Get("ha.group") != "" {
		f.need(f.pathOf("ha.group"), needs.HAGroups(f.after.Get("ha.group")))
	}
	if f.Steps.Has("hookscript") {
		f.needContent(f.pathOf("hookscript"), f.after.Get("hookscript"), storage.Snippets)
	}
	vm := startingVM{f.Plan, f.after}
	if f.isVM() && !f.Creating && f.Steps.Has("memory", "balloon") && !f.isUnknown("memory", "balloon") && vm.number("balloon") > vm.number("memory") {
		f.impossible(f.pathOf("balloon"), "Its balloon cannot be larger than its memory.")
	}
	for _, slot := range f.after.Devices.Of(NIC) {
		f.ofNIC(slot)
	}
	if f.starts() {
		f.privilege(f.pathOf("power"), "VM.PowerMgmt")
	}
	if f.starts() || f.migrates() && runsAfter(f.Plan) {
		f.ofStart()
	}
}

// knowsAll does not hold for a clone whose source could not be read.
func (f *forecast) knowsAll() bool { return !f.Creating || !f.Cloned }

func (f *forecast) starts() bool {
	return runsAfter(f.Plan) && !f.isUnknown("template") && (f.Restarts() || f.Observed.Get("power") != Running)
}

func (f *forecast) migrates() bool {
	step, ok := f.Steps.Find("node")
	return ok && !f.Creating && step.To != step.From
}

func (f *forecast) content() string {
	if f.isVM() {
		return "images"
	}
	return "rootdir"
}

// needStorage is for one that is to get a new volume.
func (f *forecast) needStorage(path cty.Path, id string) {
	if f.needOnNode(path, needs.Holding(f.node, id, f.content())); id != "" {
		f.need(path, needs.Privilege("/storage/"+id, "", "Datastore.AllocateSpace"))
	}
}

// needRoom leaves out a container's volume on ZFS, which is not reserved.
func (f *forecast) needRoom(slot model.Key, storage string, bytes int64) {
	if bytes != 0 && (f.isVM() || f.storage(f.node, storage).Type == "lvm") {
		f.needOnNode(f.pathOf(slot.At("size")), needs.Room(f.node, storage, f.storage(f.node, storage).Shared.True(), bytes))
	}
}

func (f *forecast) needFile(path cty.Path, id string) {
	storage, _ := SplitVolumeID(id)
	switch anywhere := needs.Volume(needs.AnyNode, id); {
	case storage == "" || f.node == "":
	case !f.applying && f.ledger.Promised(anywhere.Thing) && !f.storage(f.node, storage).IsLocal():
		f.need(path, anywhere)
	default:
		f.need(path, needs.Volume(f.node, id))
	}
}

// needContent is needFile for one that has to be of a content type.
func (f *forecast) needContent(path cty.Path, id, content string) {
	if _, name := SplitVolumeID(id); storage.IsFile(name) && !strings.HasPrefix(name, content+"/") {
		f.impossible(path, "It needs a file of the content type "+content+" in place of "+id+".")
	} else {
		f.needFile(path, id)
	}
}

// attachFile is needContent for a file that a write names.
func (f *forecast) attachFile(path cty.Path, id, content string) {
	if storage, _ := SplitVolumeID(id); storage != "" && f.knowsAll() {
		f.need(path, needs.Privilege("/storage/"+storage, "", "Datastore.Audit", "Datastore.AllocateSpace", "Datastore.Allocate"))
	}
	f.needContent(path, id, content)
}

func (f *forecast) ofImage(slot model.Key) {
	source, path := sourceOf(f.Plan, slot), f.Steps.Of(slot).Path()
	if f.needFile(path, source); f.isUnknown(slot.At("import"), slot.At("image")) {
		f.need(path, needs.Volume("", preflight.New).When(preflight.Late))
	}
	if _, name := SplitVolumeID(source); volumeOwner.MatchString(name) {
		owner := volumeOwner.FindStringSubmatch(name)
		f.needOnNode(path, needs.Owner(f.node, owner[1]+owner[2]))
	}
	sealed := f.Observed.Get("template") == "1" && f.storage(f.node, f.after.Get(slot.At("storage"))).IsDirectory()
	if size := Bytes(f.Intent.Get(slot.At("size"))); sealed && size > 0 && !isHostPath(source) {
		f.needOnNode(f.pathOf(slot.At("size")), needs.Fills(f.node, source, size))
	}
	if (importedByPath.MatchString(source) || isHostPath(source)) && f.session.Client().User() != "root@pam" {
		// A creation connects before its first write, and an update may have stopped the guest by then.
		timing := map[bool]preflight.Timing{true: preflight.Usual, false: preflight.Late}[f.applying && f.Restarts()]
		f.need(path, needs.SSH(f.node).When(timing))
	}
}

func (f *forecast) ofVolume(slot model.Key) {
	store, format, size := f.after.Get(slot.At("storage")), f.Intent.Get(slot.At("format")), Bytes(f.after.Get(slot.At("size")))
	path, action, class := f.pathOf(slot.At("storage")), actionOn(f.Plan, slot), f.after.Devices[slot]
	fresh := (action == added || action == replaced) && f.after.Get(slot.At("volume")) == ""
	if fresh && class != CDROM && f.knowsAll() {
		f.ofImage(slot)
	}
	switch {
	case class == CDROM && f.Steps.Has(slot.At("iso")):
		f.attachFile(f.pathOf(slot.At("iso")), f.after.Get(slot.At("iso")), storage.ISO)
	case class == "" || class == CDROM || f.isUnknown(slot.At("volume")):
	case fresh && f.knowsAll(), moves(f.Plan, slot):
		f.needStorage(path, store)
		f.needRoom(slot, store, size)
		if format != "" {
			f.needOnNode(f.pathOf(slot.At("format")), needs.Format(f.node, store, format))
		}
	case fresh:
		f.needOnNode(path, needs.Holding(f.node, store, f.content()))
	case action == added || action == replaced:
		f.needFile(f.pathOf(slot.At("volume")), volumeIn(f.after, slot))
	case f.Steps.Has(slot.At("size")) && !f.isUnknown(slot.At("size")) && store != "":
		f.need(f.pathOf(slot.At("size")), needs.Privilege("/storage/"+store, "", "Datastore.AllocateSpace"))
		f.needRoom(slot, store, max(0, size-Bytes(f.Observed.Get(slot.At("size")))))
		if f.Observed.Get("template") == "1" && strings.Contains(f.Observed.Get(slot.At("volume")), "/base-") {
			f.impossible(f.pathOf(slot.At("size")), "A template's volume is read-only, and cannot grow.")
		}
	}
}

// ofNIC asks for a bridge where the server does. A stopped VM takes any name, and a container checks all its NICs at
// each write. A NIC that is plugged in proves its bridge.
func (f *forecast) ofNIC(slot model.Key) {
	name, path, touched := f.after.Get(slot.At("bridge")), f.pathOf(slot.At("bridge")), f.Steps.Touches(slot)
	if touched && !f.isUnknown(slot.At("tag"), slot.At("trunks")) && f.after.Get(slot.At("trunks")) == "" {
		f.needOnNode(path, needs.PlugIn(f.node, name, f.after.Get(slot.At("tag"))))
	}
	running := f.Observed.Get("power") == Running && runsAfter(f.Plan)
	proven := f.Observed.Get("power") == Running && !f.migrates() && !isPending(f.Observed, slot) && f.Observed.Get(slot.At("bridge")) == name
	plugged := f.starts() || running && (f.migrates() || touched && (!f.isVM() || f.hotPlugs(f.Plan, slot)))
	if (plugged || !f.isVM() && (touched || f.JustCreated)) && !proven {
		need := needs.Bridge(f.node, name)
		if touched && f.after.Get(slot.At("trunks")) == "" {
			need = needs.UsableBridge(f.node, name)
		}
		f.needOnNode(path, need)
	}
	if proven && !touched {
		return
	}
	if mtu := f.after.Get(slot.At("mtu")); mtu != "" && (plugged && f.after.Get(slot.At("model")) == "virtio" || !f.isVM() && touched) {
		f.needOnNode(f.pathOf(slot.At("mtu")), needs.MTU(f.node, name, mtu))
	}
	if plugged && f.after.Get(slot.At("trunks")) != "" && (f.isVM() || f.after.Get(slot.At("link_down")) != "1") {
		f.needOnNode(f.pathOf(slot.At("trunks")), needs.Trunks(f.node, name))
	}
}

var mappingKinds = map[model.Class]struct{ kind, option string }{PCI: {"pci", "mapping"}, USB: {"usb", "mapping"}, VirtioFS: {"dir", "dirid"}}

func (f *forecast) ofStart() {
	const noStart = "It would not start. "
	f.needContent(f.pathOf("hookscript"), f.after.Get("hookscript"), storage.Snippets)
	if !f.isVM() {
		if path, reason := forbiddenQuota(f.Plan); reason != "" {
			f.impossible(path, noStart+reason)
		}
		return
	}
	for _, slot := range model.Sorted(f.after.Devices) {
		class := f.after.Devices[slot]
		if mapped, ok := mappingKinds[class]; ok && f.after.Get(slot.At(mapped.option)) != "" {
			f.needOnNode(f.pathOf(slot.At(mapped.option)), needs.Mapping(f.node, mapped.kind, f.after.Get(slot.At(mapped.option))))
		} else if class == CDROM {
			f.needFile(f.pathOf(slot.At("iso")), f.after.Get(slot.At("iso")))
		}
	}
	if len(f.after.Devices.Of(CloudInit)) > 0 && f.starts() {
		for _, part := range []model.Address{"cicustom.user", "cicustom.network", "cicustom.meta", "cicustom.vendor"} {
			f.needContent(f.pathOf(part), f.after.Get(part), storage.Snippets)
		}
	}
	if !f.knowsAll() {
		return
	}
	vm := startingVM{f.Plan, f.after}
	if cores := vm.number("cores") * vm.number("sockets"); cores > 1 && !f.isUnknown("cores", "sockets") {
		f.need(f.pathOf("cores"), needs.Cores(f.node, strconv.Itoa(int(cores))))
	}
	// A VM that runs proves the rules for whatever has not changed since its start.
	proven := func(family model.Family) bool {
		return f.Observed.Get("power") == Running && !slices.ContainsFunc(keysIn(f.Observed.Facts[FactPending]), func(key model.Key) bool { return key.Family() == family })
	}
	for rule, steps := range brokenRules(f.Plan) {
		if f.starts() && slices.ContainsFunc(rule.families, func(family model.Family) bool { return !proven(family) }) {
			f.impossible(steps.Path(), noStart+rule.needs)
		}
	}
	if wanted, advice := vm.unpluggableMemory(); advice != "" && !proven("memory") && !f.isUnknown("memory", "hotplug", "hugepages", "sockets") {
		f.impossible(f.pathOf("memory"), fmt.Sprintf("It would not start with %d MiB of hot-pluggable memory. %s", wanted, advice))
	}
}
