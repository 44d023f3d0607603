package datacenter

import (
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/preflight"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/needs"
	"fixpoint/internal/proxmox/noun"
	o "fixpoint/internal/proxmox/object"
)

// storage completes the declaration of a storage of a type, which can hold the contents.
func storage(kind, doc string, contents []string, t *o.Type) *o.Type {
	t.Noun, t.Doc, t.Is = "Storage", doc+" Destroying it removes the definition, and leaves the data.", map[string]string{"type": kind}
	t.ID, t.Path, t.Create, t.Listed = "{storage}", "/storage/{storage}", "POST /storage", true
	t.Gone, t.Digest, t.File, t.Check = []string{"does not exist"}, true, "storage.cfg", checkStorage
	t.Provides = func(s model.Object) preflight.Thing { return needs.Storage("", s.Get("storage")).Thing }
	t.Lacks = func(s model.Object, need preflight.Need) string {
		return needs.StorageLacks(cluster.Storage{ID: s.Get("storage"), Content: s.Get("content"), Nodes: s.Get("nodes")}, s.Get("disable") == "1", need)
	}
	if t.Review == nil {
		t.Review = reviewRetention
	}
	t.Adoption.Subject, t.Adoption.Protected, t.Adoption.Offers = noun.Storages, true, []lifecycle.Offer{{Noun: noun.Storage, Attr: "id"}}
	t.Census = o.Census{Sight: cluster.Sight{Objects: "Storages", Privilege: "Datastore.Audit", Path: "/storage"}, Derived: []string{"path"}}
	t.Members = append(t.Members,
		dialect.String("id", "storage").Of(o.Storage.Sampled("one", "two"), "The storage's id.").With(o.Identity),
		content(contents),
		o.Set("nodes", "nodes", o.Node, "The nodes that have the storage. An empty set means all.").Computed().IfOmitted(model.DefaultUnlessAdopted),
		dialect.Bool("disable", "disable").Of(model.Flag, "Switches the storage off. The server then does not try to reach it.").Computed().Absent("0"),
	)
	return t
}

const noContent = "none"

var (
	diskContents = []string{"images", "rootdir"}
	fileContents = []string{"iso", "backup", "images", "rootdir", "vztmpl", "snippets", "import"}
)

func content(contents []string) *dialect.Attr {
	field := o.Set("content", "content", model.OneOf(append(slices.Clone(contents), noContent)...), "What the storage may hold.").ServerChosen().Computed()
	codec := field.Codec()
	words := *codec
	codec.Decode = func(value cty.Value) ([]string, error) {
		if value.LengthInt() == 0 {
			return []string{noContent}, nil
		}
		return words.Decode(value)
	}
	codec.Encode = func(values []string) cty.Value {
		return words.Encode([]string{strings.TrimPrefix(values[0], noContent)})
	}
	if len(contents) == 1 {
		return field.Samples(contents[0], noContent)
	}
	return field
}

func sharedOutput() *dialect.Attr {
	return dialect.Bool("shared", "shared").Of(model.Flag, "Whether all nodes see the same content.").Absent("0").Output()
}

func sharedFlag() *dialect.Attr {
	return dialect.Bool("shared", "shared").Of(model.Flag, "Declares that all nodes see the same content. It does not make them.").Computed().Absent("0")
}

func server(doc string) *dialect.Attr {
	return dialect.String("server", "server").Of(o.Host, doc).Required().ForceNew()
}

func password() *dialect.Attr {
	return dialect.String("password", "password").Of(o.Password, "The account's password. It cannot be read, so it is set once after an import.").Required().Secret()
}

// fileStorage is what the storages that are directories have in common.
func fileStorage() dialect.Members {
	return dialect.Members{
		dialect.Bool("create_base_path", "create-base-path").Of(model.Flag, "Creates the storage's directory if it is missing.").Computed().Absent("1"),
		dialect.Bool("create_subdirs", "create-subdirs").Of(model.Flag, "Creates a directory for each kind of content.").Computed().Absent("1"),
		dialect.String("preallocation", "preallocation").Of(model.OneOf("off", "full", "falloc", "metadata"), "How much of a new image is allocated at once.").Absent("metadata"),
		backups(),
	}
}

func networkStorage() dialect.Members {
	return dialect.Members{
		fileStorage(), sharedOutput(), server("The file server."),
		dialect.String("options", "options").Of(o.Line.Sampled("vers=4.2,soft", "ro"), "The mount options."),
		dialect.Bool("snapshot_as_volume_chain", "snapshot-as-volume-chain").Of(model.Flag, "Keeps snapshots as chains of qcow2 files, on Proxmox VE 9.").Absent("0").ForceNew().IfOmitted(model.DefaultUnlessAdopted).With(o.StatedInState),
	}
}

func volumeGroup() *dialect.Attr {
	return dialect.String("volume_group", "vgname").Of(o.Word, "The LVM volume group, which must exist.").Required().ForceNew()
}

var directory = storage("dir", "A storage in a directory.", fileContents, &o.Type{Members: dialect.Members{
	dialect.String("path", "path").Of(absolutePath, "The directory.").Required().ForceNew(),
	sharedFlag().Default("1"), fileStorage(),
}})

var nfs = storage("nfs", "A storage on an NFS export.", fileContents, &o.Type{Members: dialect.Members{
	dialect.String("export", "export").Of(absolutePath, "The exported path.").Required().ForceNew(),
	networkStorage(),
}})

var cifs = storage("cifs", "A storage on an SMB share.", fileContents, &o.Type{Members: dialect.Members{
	dialect.String("share", "share").Of(o.Line, "The share's name.").Required().ForceNew(),
	dialect.String("subdirectory", "subdir").Of(absolutePath, "The directory within the share. A change takes effect when a node next mounts it."),
	dialect.String("username", "username").Of(o.Line, "The account to log in with.").Required(),
	dialect.String("domain", "domain").Of(o.Line, "The account's domain."),
	password(), networkStorage(),
}})

var lvm = storage("lvm", "A storage on an LVM volume group.", diskContents, &o.Type{Members: dialect.Members{
	volumeGroup(), sharedFlag(),
	dialect.Bool("wipe_removed_volumes", "saferemove").Of(model.Flag, "Overwrites a volume with zeros when it is removed.").Computed().Absent("0"),
}})

var lvmThin = storage("lvmthin", "A storage on an LVM thin pool.", diskContents, &o.Type{Members: dialect.Members{
	volumeGroup(), sharedOutput(),
	dialect.String("thin_pool", "thinpool").Of(o.Word, "The thin pool, which must exist.").Required().ForceNew(),
}})

var zfsPool = storage("zfspool", "A storage on a local ZFS pool.", diskContents, &o.Type{Members: dialect.Members{
	dialect.String("zfs_pool", "pool").Of(o.Word.Sampled("tank/data", "tank"), "The pool or dataset, which must exist.").Required().ForceNew(),
	dialect.Bool("thin_provision", "sparse").Of(model.Flag, "Reserves no space for new volumes.").Absent("0"),
	dialect.String("blocksize", "blocksize").Of(blockSize, "The block size of new volumes."),
	sharedOutput(),
}, Adoption: lifecycle.Adoption{Refers: map[string][]lifecycle.Reference{"zfs_pool": {{Noun: noun.ZFSPool, Pattern: `^([^/]+)`, InEveryScope: true}}}}})

const retention = "prune-backups"

// periods has what each option of a retention counts.
var periods = map[string]string{"last": "backups", "hourly": "hours", "daily": "days", "weekly": "weeks", "monthly": "months", "yearly": "years"}

func backups() dialect.Member {
	fields := dialect.Attrs{
		dialect.Number("max_protected_backups", "max-protected-backups").Of(model.Whole(-1, model.Unbounded), "How many protected backups a guest may have. -1 means any number."),
		dialect.Bool("keep_all", retention+".keep-all").Of(model.Flag, "Keeps every backup.").Computed().Absent("0"),
	}
	for _, period := range slices.Sorted(maps.Keys(periods)) {
		doc := "For how many " + periods[period] + " the last backup of each is kept."
		if period == "last" {
			doc = "How many of the latest backups are kept."
		}
		fields = append(fields, dialect.Number("keep_"+period, model.Key(retention).At("keep-"+period)).Of(o.Amount, doc).Absent("0"))
	}
	for _, field := range fields {
		field.IfOmitted(model.DefaultUnlessAdopted).With(o.StatedInState)
	}
	return dialect.Block{Name: "backups", Doc: "Which backups are kept, where a job does not say.", Shape: dialect.BlockSingle, Max: 1}.With(fields)
}

// keepsAllAndSome reports the one combination of options that the server refuses.
func keepsAllAndSome(options map[string]string) bool {
	return options["keep-all"] == "1" && slices.ContainsFunc(slices.Collect(maps.Keys(periods)), func(period string) bool {
		return strings.Trim(options["keep-"+period], "0") != ""
	})
}

func checkStorage(desired *converge.Desired) diag.List {
	if keepsAllAndSome(desired.Object().Options(retention)) {
		return o.Invalid("backups", "keep_all excludes the other keep settings.")
	}
	if stated := desired.Object(); stated.Get(keyAddress) != "" && stated.Get(generate) == "1" {
		return o.Invalid("generate_encryption_key", "Give it or encryption_key, not both.")
	}
	return nil
}

// reviewRetention makes the options one policy: a configuration that states any of them means no others.
func reviewRetention(p *converge.Plan) {
	if len(p.Intent.Options(retention)) == 0 {
		return
	}
	for option, have := range p.Observed.Options(retention) {
		address := model.Key(retention).At(option)
		if _, stated := p.Intent.Settings[address]; !stated && have != "0" && !p.Steps.Has(address) && p.Model.Declares(address) {
			p.Steps.Add(converge.Step{Address: address, From: have})
		}
	}
}
