package guest

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/preflight"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/needs"
	"fixpoint/internal/proxmox/storage"
)

// Foresight tells the preflight checks of guests.
func (d *Driver) Foresight() lifecycle.Foresight {
	return lifecycle.Foresight{
		Needs: d.needs, Is: d.things, Guest: true, DownAs: downAs,
		Alters: func(p *converge.Plan) bool { return p.Steps.Has("template", d.nameKey) },
	}
}

func (k *Kind) things(guest model.Object) (things []preflight.Thing) {
	if id := guest.Get("vmid"); id != "" {
		things = append(things, needs.Source(k.path, id).Thing)
	} else if guest.Get("template") == "1" {
		things = append(things, needs.Source(k.path, preflight.New).Thing)
	}
	if name := guest.Get(k.nameKey); name != "" {
		things = append(things, needs.NamedSource("", k.path, name).Thing)
	}
	return things
}

// forecast gathers the needs of one plan. It keeps to what is sure: a value that is not known yet needs nothing.
type forecast struct {
	*Driver
	// Plan is in terms of slots, and after is the guest once its steps are taken.
	*converge.Plan
	after  model.Object
	ledger *preflight.Ledger
	index  *cluster.Index
	// node is where the guest is to be. It is empty while that is not known.
	node string
	// path and pool are where the login's privileges on the guest come from.
	path, pool string
	applying   bool
	// storage is zero for one that the login may not see, which is then neither local nor shared.
	storage func(node, id string) cluster.Storage
	all     []preflight.Need
}

func (d *Driver) needs(ctx context.Context, o *lifecycle.Outlook) []preflight.Need {
	if d.session.Client() == api.Unconfigured {
		return nil
	} else if o.Destroys {
		return d.needsOn(ctx, o, o.Observed.Get("node"))
	}
	allowed := model.Words(o.After("node"))
	if len(allowed) < 2 {
		return d.needsOn(ctx, o, o.After("node"))
	}
	// Of several nodes, the guest goes to the first that has all it needs.
	ranked, _ := rankNodes(ctx, d.session.Survey(o.Since), allowed) // The need for the first node says what is wrong.
	ask, chosen := needs.Asker(d.session), cmp.Or(append(ranked, allowed...)...)
	for _, node := range ranked {
		if !slices.ContainsFunc(d.needsOn(ctx, o, node), func(need preflight.Need) bool {
			if need.Timing == preflight.Late || need.Use == preflight.Free || o.Ledger.Promised(need.Thing) && !o.Applying {
				return false
			}
			problem, _ := ask(ctx, need, o.Since)
			return problem != "" || need.IsImpossible()
		}) {
			chosen = node
			break
		}
	}
	if o.Applying {
		o.KnowFact(factChosenNode, chosen)
	}
	return d.needsOn(ctx, o, chosen)
}

func (d *Driver) needsOn(ctx context.Context, o *lifecycle.Outlook, node string) []preflight.Need {
	f := &forecast{Driver: d, ledger: o.Ledger, index: d.session.Survey(o.Since), node: node, path: "/vms/" + o.Observed.Get("vmid"), applying: o.Applying}
	f.storage = func(node, id string) cluster.Storage { return f.storageOn(ctx, node, id) }
	switch f.follow(o.Plan); {
	case o.Destroys:
		f.ofDestruction(o.Replaced)
	case o.Creating:
		f.ofCreation(ctx, o)
		f.ofSeed(ctx)
		f.notePlanned(o.Plan)
	default:
		if f.Steps.Any(f.isBarredByLock) {
			f.needUnlocked()
		}
		f.ofMigration(ctx)
		f.ofSteps()
		f.ofSeed(ctx)
		f.nameHiddenPending(ctx, o.Plan)
	}
	return f.all
}

func (f *forecast) follow(p *converge.Plan) {
	f.Plan = inLists(inSlots(p))
	f.after = f.targetOf(f.Plan)
}

// need adds those that name their thing. Without a node, only what is the same on all of them can be asked.
func (f *forecast) need(path cty.Path, all ...preflight.Need) {
	for _, need := range all {
		if need.Name != "" {
			f.all = append(f.all, need.At(path))
		}
	}
}

func (f *forecast) needOnNode(path cty.Path, all ...preflight.Need) {
	if f.node != "" {
		f.need(path, all...)
	}
}

func (f *forecast) impossible(path cty.Path, reason string) {
	f.need(path, preflight.Impossible(path, reason))
}

func (f *forecast) privilege(path cty.Path, anyOf ...string) {
	f.need(path, needs.Privilege(f.path, f.pool, anyOf...))
}

func (f *forecast) pathOf(address model.Address) cty.Path {
	if step, ok := f.Steps.Find(address); ok {
		return step.Path
	}
	return f.Steps.Of(address.Key()).Path()
}

func (f *forecast) isUnknown(addresses ...model.Address) bool {
	return f.Steps.Any(func(step converge.Step) bool { return step.Unknown && slices.Contains(addresses, step.Address) })
}

func (f *forecast) ofDestruction(replaced bool) {
	if !replaced && f.Observed.Get("ha.state") != "" && f.Model.Effective("destroy.purge", f.Intent.Get("destroy.purge"), f.Observed) != "1" {
		f.impossible(nil, "It is an HA resource, which the server destroys only with purge_on_destroy. Set that and apply it first.")
	}
	if flag.Canonical(f.Observed.Get("protection")) == "1" {
		f.impossible(nil, "It is protected. Switch protection off and apply that first.")
	}
	f.need(nil, needs.Node(f.node))
	f.privilege(nil, "VM.Allocate")
	if f.Observed.Get("power") == Running {
		f.privilege(nil, "VM.PowerMgmt")
	}
	for i := range f.all {
		f.all[i].Timing = preflight.Final
	}
	f.needUnlocked()
	for slot, class := range f.Observed.Devices {
		if holdsData(class) && !isNotOurs(f.Observed, slot) {
			f.needRoom(slot, f.Observed.Get(slot.At("storage")), -Bytes(f.Observed.Get(slot.At("size"))))
		}
	}
}

// needUnlocked spares a guest that an earlier apply is still at work on, and one that hibernates.
func (f *forecast) needUnlocked() {
	if lock := f.Observed.Get("lock"); lock != "" && lock != "suspended" && f.Observed.Facts[factMark] == "" {
		f.need(nil, needs.Unlocked(f.Observed.Get("vmid")))
	}
}

func (f *forecast) isBarredByLock(step converge.Step) bool {
	return f.Kind.Model.Field(step.Address).OnServer() && step.From != step.To && !slices.Contains([]model.Key{"pool", "ha", "power"}, step.Address.Key())
}

func (f *forecast) ofCreation(ctx context.Context, o *lifecycle.Outlook) {
	id := f.Intent.Get("vmid")
	switch f.path, f.pool = "/vms/"+id, f.Intent.Get("pool"); {
	case id == "":
		f.path = needs.AnyGuest
	case f.ledger.MayGo(needs.FreeID(id).Thing) && !f.Applying:
		f.path = needs.Successor
	}
	if f.isUnknown("pool") {
		f.path = ""
	}
	f.need(f.pathOf("node"), needs.Node(f.node))
	f.need(f.pathOf("vmid"), needs.FreeID(id).When(preflight.Advisory), needs.HiddenID(id))
	f.need(f.pathOf("pool"), needs.Pool(f.pool))
	f.privilege(nil, "VM.Allocate")
	if f.Cloned {
		f.ofClone(ctx, o)
		return
	}
	archive := f.Intent.Get("ostemplate")
	if file, store := f.Intent.Get("archive.file"), f.Intent.Get("archive.storage"); file != "" && store != "" {
		archive = store + ":vztmpl/" + file
	}
	if _, name := SplitVolumeID(archive); f.Intent.Get("create.restore") == "1" || f.isUnknown("create.restore") && strings.HasPrefix(name, storage.Backup+"/") {
		f.attachFile(f.pathOf("ostemplate"), archive, storage.Backup)
	} else {
		f.attachFile(f.pathOf("ostemplate"), archive, storage.Template)
	}
	if f.isUnknown("ostemplate", "archive.file") {
		f.need(nil, needs.Volume("", preflight.New).When(preflight.Late))
	}
	if !f.isVM() && f.After("unprivileged") != "1" && !f.isUnknown("unprivileged") && f.Intent.Get("create.restore") != "1" && f.release(ctx).Known() && !f.release(ctx).Before(9, 0) {
		f.need(f.pathOf("unprivileged"), needs.Privilege("/", "", "Sys.Modify"))
	}
	if !f.isVM() && !f.Steps.HasDevice("rootfs") && !f.Partial && f.Intent.Get("create.restore") != "1" {
		f.needOnNode(nil, needs.Holding(f.node, "local", "rootdir"))
	}
	f.ofSteps()
}

// release is known once the client has made a call.
func (f *forecast) release(ctx context.Context) api.Release {
	_, _ = f.index.Nodes(ctx)
	return f.session.Client().Release()
}

func (f *forecast) storageOn(ctx context.Context, node, id string) cluster.Storage {
	if nodes, _ := f.index.Nodes(ctx); id == "" || nodes[node].Name == "" || nodes[node].Offline() {
		return cluster.Storage{}
	}
	storages, _ := f.index.AllStoragesOn(ctx, node) // What is not listed is not known.
	return storages[id]
}

// nameHiddenPending names what others have left pending in a container. Its refresh saves the call that shows that.
func (f *forecast) nameHiddenPending(ctx context.Context, p *converge.Plan) {
	guest := p.Observed
	if f.isVM() || !p.Restarts() || p.Applying || guest.Facts[factPendingRead] == guest.Get("digest") {
		return
	}
	rows, _ := cluster.Get[[]pendingRow](ctx, f.index, f.placeOf(guest).Path("pending"), nil) // The restart is announced in any case.
	var keys []model.Key
	for _, row := range rows {
		if row.waits() {
			keys = append(keys, row.Key)
		}
	}
	slices.Sort(keys)
	if !slices.ContainsFunc(p.Diagnostics, func(d diag.Diagnostic) bool { return strings.HasSuffix(d.Summary, pendingApplied) }) {
		warnOfPending(p, model.Join(keys, ","))
	}
}
