package disks

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/preflight"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/proxmox/property"
)

const (
	zfsPath                 = "/nodes/{node}/disks/zfs"
	keyData   model.Address = "draid-config.data"
	keySpares model.Address = "draid-config.spares"

	factState  model.Fact = "state"
	factErrors model.Fact = "errors"
	// factMade is set on a pool that we have made, so that an input which state lacks had its default.
	factMade model.Fact = "made"
)

var leastDisks = map[string]int{"single": 1, "mirror": 2, "raid10": 4, "raidz": 3, "raidz2": 4, "raidz3": 5, "draid": 3, "draid2": 4, "draid3": 5}

var (
	zpoolName = object.Storage.Sampled("one", "two").Refusing(func(name string) bool {
		return name == "log" || slices.ContainsFunc([]string{"mirror", "raidz", "draid", "spare"}, func(word string) bool { return strings.HasPrefix(name, word) })
	}, "must not be log, or start with mirror, raidz, draid or spare, which ZFS keeps for itself")
	deviceList = model.ListOf(model.Matching(`/dev/\S+`, "a path such as /dev/disk/by-id/ata-NAME or /dev/sdb"), ",", "/dev/sdb,/dev/sdc", "/dev/sdd,/dev/sde").SameIn(sameDevices)
)

// layout is a part of what the pool is made of. State keeps it as it was written: bpg would replace the pool over any other value.
func layout(a *dialect.Attr) {
	a.Required().ForceNew().IfOmitted(model.DefaultUnlessAdopted).With(neverReplaces, object.StatedInState)
	a.Field.Delegated = func(model.Object) bool { return true }
}

func zfsPool(session *cluster.Session) *lifecycle.Resource {
	t := &object.Type{
		Noun: "ZFS pool", Name: func(s model.Object) string { return s.Get("name") + " on " + s.Get("node") },
		Doc: "A ZFS pool on disks of a node, which it formats. Destroying it deletes all that is in it. No edit replaces it.",
		ID:  "{node}/{name}", Path: zfsPath + "/{name}", Create: "POST " + zfsPath, File: "disks of {node}",
		Members: dialect.Members{
			dialect.String("node_name", "node").Of(object.Node, "The node.").With(object.Identity, neverReplaces),
			dialect.String("name", "name").Of(zpoolName, "The pool's name.").With(object.Identity, neverReplaces),
			dialect.Strings("devices", "devices", ",").Of(deviceList, "The empty disks or partitions to make it of. Names in /dev/disk/by-id last through a reboot, and /dev/sdb may not.").With(layout),
			dialect.String("raidlevel", "raidlevel").Of(model.OneOf(model.Sorted(leastDisks)...), "How the data is spread over them.").With(layout),
			object.Nested("draid_config", "The groups of a dRAID, which needs this.",
				dialect.Number("data", keyData).Of(model.Whole(1, 255), "The data disks in each group.").With(layout),
				dialect.Number("spares", keySpares).Of(model.Whole(0, 255), "The spares that are spread over the disks.").With(layout),
			),
			dialect.Number("ashift", "ashift").Of(model.Whole(9, 16), "The sector size as a power of two. It is only used at creation.").Absent("12").With(atCreation),
			dialect.String("compression", "compression").Of(model.OneOf("lz4", "zstd", "on", "off", "gzip", "lzjb", "zle"), "The compression that it starts with. It is only used at creation.").
				Absent("on").With(atCreation),
			dialect.Bool("add_storage", "add_storage").Of(model.Flag, "Also defines a storage of the same name, or adds the node to it. It is only used at creation.").Absent("0").With(atCreation),
			destroyOption("cleanup_config", "cleanup-config", "0", "Whether destroy takes the node out of the pool's storages, which go with their last node."),
			destroyOption("cleanup_disks", "cleanup-disks", "0", "Whether destroy wipes the disks. Otherwise the server takes them for no new pool."),
			dialect.Fact("state", cty.String, factState).Doc("The pool's health, such as ONLINE or DEGRADED."),
			dialect.Fact("errors", cty.String, factErrors).Doc("What ZFS says of damaged data."),
		},
		Adoption: zpoolAdoption, Census: object.Census{Find: dataPools},
		Check: checkDRAID, Review: reviewZpool, Data: contents, AlsoDeleted: zpoolLosses,
		OnRead: readZpool, OnCreate: createZpool, OnDelete: destroyZpool,
	}
	t.Dialect().Model.HoldsData = true
	resource := t.Resource(session)
	resource.Foresight.Needs = zpoolForesight{session}.needs
	resource.Foresight.Is = func(pool model.Object) []preflight.Thing { return newStorage(pool, pool.Get("add_storage") == "1") }
	return resource
}

func checkDRAID(desired *converge.Desired) diag.List {
	level, groups := desired.Get("raidlevel"), desired.Wants[keyData]
	switch isDRAID := strings.HasPrefix(level, "draid"); {
	case level == "" || groups.Unknown:
	case isDRAID && !groups.Stated:
		return object.Invalid("draid_config", "A dRAID needs it.")
	case !isDRAID && groups.Stated:
		return object.Invalid("draid_config", "It is only for a dRAID.")
	}
	return nil
}

// whyTooFew says what the server has against the number of a new pool's disks. One that exists may have grown into any shape.
func whyTooFew(pool model.Object) string {
	level, count := pool.Get("raidlevel"), len(model.Words(pool.Get("devices")))
	data, _ := strconv.Atoi(pool.Get(keyData)) // Only a dRAID has these.
	spares, _ := strconv.Atoi(pool.Get(keySpares))
	switch least := max(leastDisks[level], leastDisks[level]-2+data+spares); {
	case level == "" || count == 0:
	case level == "single" && count > 1:
		return "single takes one disk."
	case count < least:
		return fmt.Sprintf("This %s takes at least %d different disks.", level, least)
	case level == "raid10" && count%2 != 0:
		return "raid10 takes an even number of disks."
	}
	return ""
}

func reviewZpool(p *converge.Plan) {
	if reason := whyTooFew(p.Intent); p.Creating && reason != "" {
		p.Refuse(cty.GetAttrPath("devices"), "has the wrong number of disks", reason)
	}
	for _, address := range []model.Address{"ashift", "compression", "add_storage"} {
		if want := p.Intent.Get(address); p.Observed.Facts[factMade] != "" && !p.JustCreated && p.LastApplied.Get(address) == "" && !p.Model.Same(address, want, "", p.Observed) {
			p.Warn(cty.GetAttrPath(string(address)), "keeps what it was made from", string(address)+" is only used at creation, when it was not given.")
		}
	}
}

func zpoolLosses(pool model.Object) string {
	text := losses(pool, "cleanup-config")
	if pool.Get("cleanup-disks") == "1" {
		text += " These disks are wiped: " + listed(pool, factMembers) + "."
	}
	return text
}

// readZpool asks the list first, since zpool fails alike for a pool that is missing and for any other reason.
func readZpool(ctx context.Context, d object.Driver, last model.Object, occasion lifecycle.Occasion) (model.Object, error) {
	node, name := last.Get("node"), last.Get("name")
	pools, err := d.Listing(ctx, api.Path("nodes", node, "disks", "zfs"), occasion)
	if err != nil {
		return model.Object{}, err
	}
	i := slices.IndexFunc(pools, func(pool object.Reply) bool { return pool.Text("name") == name })
	if i < 0 {
		return model.Object{}, lifecycle.ErrGone
	}
	var status zpoolStatus
	if err := d.Call(ctx, "GET "+d.Type.Path, last.Settings, nil, &status); err != nil {
		return model.Object{}, err
	}
	disks, err := listDisks(ctx, d.Session.IndexFor(d.Client, occasion), node)
	if err != nil {
		return model.Object{}, err
	}
	now := model.NewObject(d.Type.Identity(last))
	status.describe(now, disks)
	now.Facts.Set(factUsed, pools[i].Text("alloc"))
	now.Facts.Set(factMade, last.Facts[factMade])
	for _, option := range []model.Address{"cleanup-config", "cleanup-disks"} {
		now.Set(option, last.Get(option))
	}
	return now, noteContents(ctx, d, node, now, occasion, func(storage object.Reply) bool {
		return storage.Text("type") == "zfspool" && strings.HasPrefix(storage.Text("pool")+"/", name+"/") && isOn(storage, node)
	})
}

func isOn(storage object.Reply, node string) bool {
	return storage.Text("nodes") == "" || slices.Contains(model.Words(storage.Text("nodes")), node)
}

func createZpool(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
	params := stated(change.Intent, "name", "devices", "raidlevel", "ashift", "compression", "add_storage")
	if groups := change.Intent.Options(keyData.Key()); len(groups) > 0 {
		params.Set(string(keyData.Key()), property.Format(groups, ""))
	}
	change.Next.Facts.Set(factMade, "1")
	return create(ctx, d, change, "zfscreate", api.Path("nodes", change.Intent.Get("node"), "disks", "zfs"), params)
}

func destroyZpool(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
	if err := refuseUnseenVolumes(change); err != nil {
		return err
	}
	if change.Successor != nil && change.Successor.Intent.Get("node") != "" {
		reason, err := whyNotMade(ctx, cluster.NewIndex(d.Client), change.Successor.Intent, change.Observed)
		if err != nil {
			return err
		} else if reason != "" {
			return noSuccessor(reason)
		}
	}
	return d.Call(ctx, "DELETE "+d.Type.Path, change.Observed.Settings, stated(change.Intent, "cleanup-config", "cleanup-disks"), nil)
}
