package datacenter

import (
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	c "fixpoint/internal/converge"
	"fixpoint/internal/diag"
	o "fixpoint/internal/proxmox/object"
)

// storage completes the declaration of a storage of a type, which can hold the contents.
func storage(kind, doc string, contents []string, t *o.Type) *o.Type {
	t.Noun, t.Doc, t.Is = "Storage", doc+" Destroying it removes the definition, and leaves the data.", c.Settings{"type": kind}
	t.ID, t.Path, t.Create, t.Listed = "{storage}", "/storage/{storage}", "POST /storage", true
	t.Gone, t.Digest, t.File, t.Check = []string{"does not exist"}, true, "storage.cfg", checkStorage
	if t.Review == nil {
		t.Review = reviewRetention
	}
	t.Members = append(t.Members,
		o.String("id", "storage", o.Storage.Sampled("one", "two"), "The storage's id.").Identity(),
		content(contents),
		o.Set("nodes", "nodes", o.Node, "The nodes that have the storage. An empty set means all.").Computed().Adoptable(),
		o.Bool("disable", "disable", "Switches the storage off. The server then does not try to reach it.").Computed().Absent("0"),
	)
	return t
}

const noContent = "none"

var (
	diskContents = []string{"images", "rootdir"}
	fileContents = []string{"iso", "backup", "images", "rootdir", "vztmpl", "snippets", "import"}
)

func content(contents []string) *o.Field {
	field := o.Set("content", "content", c.OneOf(append(slices.Clone(contents), noContent)...), "What the storage may hold.").Chosen()
	words := field.Attr.Binding
	field.Attr.Decode = func(value cty.Value) ([]string, error) {
		if value.LengthInt() == 0 {
			return []string{noContent}, nil
		}
		return words.Decode(value)
	}
	field.Attr.Encode = func(values []string) cty.Value {
		return words.Encode([]string{strings.TrimPrefix(values[0], noContent)})
	}
	if len(contents) == 1 {
		return field.Samples(contents[0], noContent)
	}
	return field
}

func sharedOutput() *o.Field {
	return o.Bool("shared", "shared", "Whether all nodes see the same content.").Absent("0").Output()
}

func sharedFlag() *o.Field {
	return o.Bool("shared", "shared", "Declares that all nodes see the same content. It does not make them.").Computed().Absent("0")
}

func server(doc string) *o.Field { return o.String("server", "server", o.Host, doc).Required().Fixed() }

func password() *o.Field {
	return o.String("password", "password", o.Password, "The account's password. It cannot be read, so it is set once after an import.").Required().Secret()
}

// fileStorage is what the storages that are directories have in common.
func fileStorage() o.Members {
	return o.Members{
		o.Bool("create_base_path", "create-base-path", "Creates the storage's directory if it is missing.").Computed().Absent("1"),
		o.Bool("create_subdirs", "create-subdirs", "Creates a directory for each kind of content.").Computed().Absent("1"),
		o.String("preallocation", "preallocation", c.OneOf("off", "full", "falloc", "metadata"), "How much of a new image is allocated at once.").Absent("metadata"),
		backups(),
	}
}

func networkStorage() o.Members {
	return o.Members{
		fileStorage(), sharedOutput(), server("The file server."),
		o.String("options", "options", o.Line.Sampled("vers=4.2,soft", "ro"), "The mount options."),
		o.Bool("snapshot_as_volume_chain", "snapshot-as-volume-chain", "Keeps snapshots as chains of qcow2 files, on Proxmox VE 9.").Absent("0").Fixed().Adoptable().Verbatim(),
	}
}

func volumeGroup() *o.Field {
	return o.String("volume_group", "vgname", o.Word, "The LVM volume group, which must exist.").Required().Fixed()
}

var directory = storage("dir", "A storage in a directory.", fileContents, &o.Type{Members: o.Members{
	o.String("path", "path", absolutePath, "The directory.").Required().Fixed(),
	sharedFlag().Default("1"), fileStorage(),
}})

var nfs = storage("nfs", "A storage on an NFS export.", fileContents, &o.Type{Members: o.Members{
	o.String("export", "export", absolutePath, "The exported path.").Required().Fixed(),
	networkStorage(),
}})

var cifs = storage("cifs", "A storage on an SMB share.", fileContents, &o.Type{Members: o.Members{
	o.String("share", "share", o.Line, "The share's name.").Required().Fixed(),
	o.String("subdirectory", "subdir", absolutePath, "The directory within the share. A change takes effect when a node next mounts it."),
	o.String("username", "username", o.Line, "The account to log in with.").Required(),
	o.String("domain", "domain", o.Line, "The account's domain."),
	password(), networkStorage(),
}})

var lvm = storage("lvm", "A storage on an LVM volume group.", diskContents, &o.Type{Members: o.Members{
	volumeGroup(), sharedFlag(),
	o.Bool("wipe_removed_volumes", "saferemove", "Overwrites a volume with zeros when it is removed.").Computed().Absent("0"),
}})

var lvmThin = storage("lvmthin", "A storage on an LVM thin pool.", diskContents, &o.Type{Members: o.Members{
	volumeGroup(), sharedOutput(),
	o.String("thin_pool", "thinpool", o.Word, "The thin pool, which must exist.").Required().Fixed(),
}})

var zfsPool = storage("zfspool", "A storage on a local ZFS pool.", diskContents, &o.Type{Members: o.Members{
	o.String("zfs_pool", "pool", o.Word.Sampled("tank/data", "tank"), "The pool or dataset, which must exist.").Required().Fixed(),
	o.Bool("thin_provision", "sparse", "Reserves no space for new volumes.").Absent("0"),
	o.String("blocksize", "blocksize", blockSize, "The block size of new volumes."),
	sharedOutput(),
}})

const retention = "prune-backups"

// periods has what each option of a retention counts.
var periods = map[string]string{"last": "backups", "hourly": "hours", "daily": "days", "weekly": "weeks", "monthly": "months", "yearly": "years"}

func backups() o.Member {
	fields := []*o.Field{
		o.Number("max_protected_backups", "max-protected-backups", c.Whole(-1, c.Unbounded), "How many protected backups a guest may have. -1 means any number."),
		o.Bool("keep_all", retention+".keep-all", "Keeps every backup.").Computed().Absent("0"),
	}
	for _, period := range slices.Sorted(maps.Keys(periods)) {
		doc := "For how many " + periods[period] + " the last backup of each is kept."
		if period == "last" {
			doc = "How many of the latest backups are kept."
		}
		fields = append(fields, o.Number("keep_"+period, retention+".keep-"+period, o.Amount, doc).Absent("0"))
	}
	var members o.Members
	for _, field := range fields {
		members = append(members, field.Adoptable().Verbatim())
	}
	return o.Block(c.Block{Name: "backups", Doc: "Which backups are kept, where a job does not say.", Shape: c.BlockSingle, Max: 1}, members)
}

// keepsAllAndSome reports the one combination of options that the server refuses.
func keepsAllAndSome(options map[string]string) bool {
	return options["keep-all"] == "1" && slices.ContainsFunc(slices.Collect(maps.Keys(periods)), func(period string) bool {
		return strings.Trim(options["keep-"+period], "0") != ""
	})
}

func checkStorage(desired *c.Desired) diag.List {
	if keepsAllAndSome(desired.Settings().Options(retention)) {
		return o.Invalid("backups", "keep_all excludes the other keep settings.")
	}
	if stated := desired.Settings(); stated[keyAddress] != "" && stated[generate] == "1" {
		return o.Invalid("generate_encryption_key", "Give it or encryption_key, not both.")
	}
	return nil
}

// reviewRetention makes the options one policy: a configuration that states any of them means no others.
func reviewRetention(p *c.Proposal) {
	if len(p.Intent.Options(retention)) == 0 {
		return
	}
	for option, have := range p.Observed.Options(retention) {
		address := retention + "." + option
		if _, stated := p.Intent[address]; !stated && have != "0" && !p.Steps.Has(address) && p.Model.Declares(address) {
			p.Steps = append(p.Steps, c.Step{Address: address, From: have})
		}
	}
	slices.SortFunc(p.Steps, func(a, b c.Step) int { return c.NaturalOrder(a.Address, b.Address) })
}
