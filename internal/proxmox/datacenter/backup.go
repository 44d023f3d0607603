package datacenter

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/guest"
	"fixpoint/internal/proxmox/noun"
	o "fixpoint/internal/proxmox/object"
	"fixpoint/internal/proxmox/property"
)

// keptIfAdopted is a setting that the incumbent leaves alone when it is omitted.
func keptIfAdopted(field *dialect.Attr, absent string) *dialect.Attr {
	return field.Computed().Absent(absent).IfOmitted(model.DefaultUnlessAdopted)
}

var backupJob = &o.Type{
	Noun: "Backup job", Doc: "Backs guests up on a schedule. Destroying it leaves the backups.",
	ID: "{id}", Path: "/cluster/backup/{id}", Create: "POST /cluster/backup",
	Gone: []string{"No such job"}, File: "jobs.cfg", Main: map[model.Key]string{"fleecing": "enabled"},
	Adoption: lifecycle.Adoption{Subject: noun.Jobs, Refers: map[string][]lifecycle.Reference{
		"storage": noun.StorageOf, "vmid": lifecycle.Naming(noun.Guest), "pool": lifecycle.Naming(noun.Pool),
	}},
	Census: o.Census{Derived: []string{"type", "next-run"}},
	Members: dialect.Members{
		dialect.String("id", "id").Of(model.Matching(`[\w:.-]+`, "a job's id", "one", "two"), "The job's id.").With(o.Identity),
		dialect.String("schedule", "schedule").Of(schedule, "When the job runs, as a calendar event such as daily or sat 02:00.").Required(),
		// protected and notes-template need it in the same call.
		dialect.String("storage", "storage").Of(o.Storage, "The storage that takes the backups.").Required().With(o.Resent),
		keptIfAdopted(dialect.Bool("enabled", "enabled").Of(model.Flag, "Whether the job runs."), "1").With(o.Blanked),
		dialect.Bool("all", "all").Of(model.Flag, "Backs up all guests.").Computed().Absent("0").With(o.Deleted),
		o.List("vmid", "vmid", o.GuestID, "The ids of the guests to back up. Destroying a guest takes it out."),
		dialect.String("pool", "pool").Of(guest.PoolID.Sampled("one", "two"), "The pool whose guests are backed up."),
		dialect.String("node", "node").Of(o.Node, "Limits the job to the guests on this node."),
		keptIfAdopted(dialect.String("mode", "mode").Of(model.OneOf("stop", "suspend", "snapshot"), "How a running guest is made consistent."), "snapshot"),
		keptIfAdopted(dialect.String("compress", "compress").Of(o.Synonyms(model.OneOf("zstd", "gzip", "lzo", "0", "1"), "1", "lzo"), "The compression. 0 is none, and 1 is lzo."), "0"),
		dialect.Number("pigz", "pigz").Of(o.Amount, "How many threads gzip gets. 1 means half of the cores.").Absent("0"),
		dialect.Number("zstd", "zstd").Of(o.Amount, "How many threads zstd gets. 0 means half of the cores.").Absent("1"),
		keptIfAdopted(dialect.Number("bwlimit", "bwlimit").Of(o.Amount, "The bandwidth limit in KiB/s. 0 is none."), "0"),
		keptIfAdopted(dialect.Number("ionice", "ionice").Of(model.Whole(0, 8), "The I/O priority, from 0 (highest) to 8 (idle)."), "7"),
		o.List("mailto", "mailto", model.Text.Sampled("one@example.com", "two@example.com"), "The addresses or users that are told of a run."),
		keptIfAdopted(dialect.String("mailnotification", "mailnotification").Of(model.OneOf("failure", "always"), "After which runs they are told."), "always"),
		pruning().Computed().IfOmitted(model.DefaultUnlessAdopted),
		keptIfAdopted(dialect.Bool("remove", "remove").Of(model.Flag, "Prunes older backups after a run."), "1"),
		dialect.Number("maxfiles", "maxfiles").Of(positive, "How many backups of a guest are kept. Proxmox VE 9 refuses it: use prune_backups."),
		keptIfAdopted(dialect.Bool("protected", "protected").Of(model.Flag, "Protects the backups from pruning and removal."), "0"),
		dialect.String("notes_template", "notes-template").Of(o.Line.Sampled("{{guestname}}, 100%", "{{vmid}}"), "The notes of each backup, with variables such as {{guestname}}."),
		keptIfAdopted(dialect.Bool("repeat_missed", "repeat-missed").Of(model.Flag, "Makes up for a run that was missed."), "0"),
		keptIfAdopted(dialect.Bool("stdexcludes", "stdexcludes").Of(model.Flag, "Leaves out a container's temporary files and logs."), "1"),
		dialect.Strings("exclude_path", "exclude-path", "\n").Of(patterns, "The patterns of a container's files to leave out.").With(o.Repeated, oneLineEach),
		dialect.String("pbs_change_detection_mode", "pbs-change-detection-mode").Of(model.OneOf("metadata", "data", "legacy"), "How a backup server finds a container's changed files."),
		dialect.Number("lockwait", "lockwait").Of(o.Amount, "How many minutes to wait for another backup.").Absent("180"),
		dialect.Number("stopwait", "stopwait").Of(o.Amount, "How many minutes to wait for a guest to stop.").Absent("10"),
		dialect.String("script", "script").Of(absolutePath, "A hook script on the nodes. Only root@pam may change it."),
		dialect.String("tmpdir", "tmpdir").Of(absolutePath, "Where temporary files go. Only root@pam may change it."),
		o.Nested("fleecing", "Buffers a VM's writes during its backup, so that a slow target does not slow the VM.",
			dialect.Bool("enabled", "fleecing.enabled").Of(model.Flag, "Whether writes are buffered.").Computed().Absent("0"),
			dialect.String("storage", "fleecing.storage").Of(o.Storage, "The storage that holds the buffer."),
		),
		o.Nested("performance", "Limits on the work of a backup.",
			dialect.Number("max_workers", "performance.max-workers").Of(model.Whole(1, 256), "How many I/O requests a VM's backup has in flight."),
			dialect.Number("pbs_entries_max", "performance.pbs-entries-max").Of(positive, "How many directory entries a container's backup holds in memory."),
		),
		dialect.String("starttime", "starttime").Of(model.Text, "It is always refused. "+noStartTime).With(o.Local),
	},
	Check: func(desired *converge.Desired) diag.List {
		if desired.Object().Get("starttime") != "" {
			return o.Invalid("starttime", noStartTime)
		}
		selection := converge.Desired{Wants: maps.Clone(desired.Wants)}
		if all, _ := desired.Stated("all"); all == "0" {
			delete(selection.Wants, "all")
		}
		if enabled, _ := desired.Stated("fleecing.enabled"); enabled == "1" && !desired.Gives("fleecing.storage") {
			return o.Invalid("fleecing", "It needs a storage when it is enabled.")
		}
		return o.ExactlyOne("all = true, vmid and pool", "all", "vmid", "pool")(&selection)
	},
	Observe: func(reply o.Reply, now model.Object) {
		now.Set(retention, property.Format(reply.Options(retention, ""), ""))
	},
}

const noStartTime = "The server does not take it together with schedule, which is required. Put the time in the schedule, as in mon..fri 02:00."

// patterns is one a line, in no order. The server's file drops the blanks around each.
var patterns = model.Text.Sampled("/var/b, c\n/var/a", "/one").SameIf(model.SameLines).
	After(func(text string) string { return strings.Join(model.Lines(text), "\n") })

// oneLineEach refuses an item that its line break would turn into two.
func oneLineEach(a *dialect.Attr) {
	decode := a.Codec().Decode
	a.Codec().Decode = func(value cty.Value) ([]string, error) {
		for i, item := range value.AsValueSlice() {
			if !item.IsNull() && strings.ContainsAny(strings.TrimSpace(item.AsString()), "\r\n") {
				return nil, fmt.Errorf("item %d must not hold a line break: give each pattern as an item of its own", i+1)
			}
		}
		return decode(value)
	}
}

// policy is a whole retention. A count of zero says nothing, and the server keeps all if nothing is said.
var policy = model.Kind{
	Parse: func(text string) (string, error) {
		options := map[string]string{}
		for name, value := range property.Parse(text, "") {
			name, kind := strings.ReplaceAll(strings.ToLower(name), "_", "-"), o.Amount
			if period, _ := strings.CutPrefix(name, "keep-"); name == "keep-all" {
				kind = model.Flag
			} else if periods[period] == "" || period == name {
				return "", errors.New("takes the keys keep-all, keep-last, keep-hourly, keep-daily, keep-weekly, keep-monthly and keep-yearly")
			}
			if value, err := kind.Parse(value); err != nil {
				return "", fmt.Errorf("%s %w", name, err)
			} else if value != "0" {
				options[name] = value
			}
		}
		if keepsAllAndSome(options) {
			return "", errors.New("must not have keep-all together with a count")
		} else if len(options) == 0 {
			options["keep-all"] = "1"
		}
		return property.Format(options, ""), nil
	},
	Samples: []string{"keep-weekly=2,keep-last=3", "keep-all=1"},
}

func pruning() *dialect.Attr {
	return dialect.Converted("prune_backups", cty.Map(cty.String), retention, func(value cty.Value) (string, error) {
		options := map[string]string{}
		for name, count := range value.AsValueMap() {
			if !count.IsNull() {
				options[name] = count.AsString()
			}
			if strings.Contains(name+options[name], ",") {
				return "", errors.New("must not hold a comma: give each count under a key of its own")
			}
		}
		return property.Format(options, ""), nil
	}, func(text string) cty.Value {
		return dialect.StringMap(property.Parse(text, ""))
	}).Of(policy, "Which backups are kept, as in keep-last = 3. Without it the storage decides.")
}

var backupJobsSource = &o.Source{
	Doc: "Lists the backup jobs.", ID: "backup_jobs", List: backupJob.ListAt("/cluster/backup"),
	Columns: []o.Column{o.NestedRows("jobs", "The jobs, in the order of their ids.", backupJob.Fields(
		"id", "schedule", "storage", "enabled", "node", "vmid", "all", "mode", "compress", "mailto", "mailnotification",
		"notes_template", "pool", "prune_backups", "protected",
	))},
}
