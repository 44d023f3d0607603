package datacenter

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	c "fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/proxmox/guest"
	o "fixpoint/internal/proxmox/object"
)

// tunable is a setting that the incumbent leaves alone when it is omitted.
func tunable(field *o.Field, absent string) *o.Field {
	return field.Computed().Absent(absent).Adoptable()
}

var backupJob = &o.Type{
	Noun: "Backup job", Doc: "Backs guests up on a schedule. Destroying it leaves the backups.",
	ID: "{id}", Path: "/cluster/backup/{id}", Create: "POST /cluster/backup",
	Gone: []string{"No such job"}, File: "jobs.cfg", Main: map[string]string{"fleecing": "enabled"},
	Members: o.Members{
		o.String("id", "id", c.Matching(`[\w:.-]+`, "a job's id", "one", "two"), "The job's id.").Identity(),
		o.String("schedule", "schedule", schedule, "When the job runs, as a calendar event such as daily or sat 02:00.").Required(),
		// protected and notes-template need it in the same call.
		o.String("storage", "storage", o.Storage, "The storage that takes the backups.").Required().Resent(),
		tunable(o.Bool("enabled", "enabled", "Whether the job runs."), "1").Blanked(),
		o.Bool("all", "all", "Backs up all guests.").Computed().Absent("0").Deleted(),
		o.List("vmid", "vmid", o.GuestID, "The ids of the guests to back up. Destroying a guest takes it out."),
		o.String("pool", "pool", guest.PoolID.Sampled("one", "two"), "The pool whose guests are backed up."),
		o.String("node", "node", o.Node, "Limits the job to the guests on this node."),
		tunable(o.String("mode", "mode", c.OneOf("stop", "suspend", "snapshot"), "How a running guest is made consistent."), "snapshot"),
		tunable(o.String("compress", "compress", o.Synonyms(c.OneOf("zstd", "gzip", "lzo", "0", "1"), "1", "lzo"), "The compression. 0 is none, and 1 is lzo."), "0"),
		o.Number("pigz", "pigz", o.Amount, "How many threads gzip gets. 1 means half of the cores.").Absent("0"),
		o.Number("zstd", "zstd", o.Amount, "How many threads zstd gets. 0 means half of the cores.").Absent("1"),
		tunable(o.Number("bwlimit", "bwlimit", o.Amount, "The bandwidth limit in KiB/s. 0 is none."), "0"),
		tunable(o.Number("ionice", "ionice", c.Whole(0, 8), "The I/O priority, from 0 (highest) to 8 (idle)."), "7"),
		o.List("mailto", "mailto", c.Text.Sampled("one@example.com", "two@example.com"), "The addresses or users that are told of a run."),
		tunable(o.String("mailnotification", "mailnotification", c.OneOf("failure", "always"), "After which runs they are told."), "always"),
		pruning().Computed().Adoptable(),
		tunable(o.Bool("remove", "remove", "Prunes older backups after a run."), "1"),
		o.Number("maxfiles", "maxfiles", positive, "How many backups of a guest are kept. Proxmox VE 9 refuses it: use prune_backups."),
		tunable(o.Bool("protected", "protected", "Protects the backups from pruning and removal."), "0"),
		o.String("notes_template", "notes-template", o.Line.Sampled("{{guestname}}, 100%", "{{vmid}}"), "The notes of each backup, with variables such as {{guestname}}."),
		tunable(o.Bool("repeat_missed", "repeat-missed", "Makes up for a run that was missed."), "0"),
		tunable(o.Bool("stdexcludes", "stdexcludes", "Leaves out a container's temporary files and logs."), "1"),
		o.New(c.Strings("exclude_path", "exclude-path", "\n"), patterns, "The patterns of a container's files to leave out.").Repeated(),
		o.String("pbs_change_detection_mode", "pbs-change-detection-mode", c.OneOf("metadata", "data", "legacy"), "How a backup server finds a container's changed files."),
		o.Number("lockwait", "lockwait", o.Amount, "How many minutes to wait for another backup.").Absent("180"),
		o.Number("stopwait", "stopwait", o.Amount, "How many minutes to wait for a guest to stop.").Absent("10"),
		o.String("script", "script", absolutePath, "A hook script on the nodes. Only root@pam may change it."),
		o.String("tmpdir", "tmpdir", absolutePath, "Where temporary files go. Only root@pam may change it."),
		o.Nested("fleecing", "Buffers a VM's writes during its backup, so that a slow target does not slow the VM.",
			o.Bool("enabled", "fleecing.enabled", "Whether writes are buffered.").Computed().Absent("0"),
			o.String("storage", "fleecing.storage", o.Storage, "The storage that holds the buffer."),
		),
		o.Nested("performance", "Limits on the work of a backup.",
			o.Number("max_workers", "performance.max-workers", c.Whole(1, 256), "How many I/O requests a VM's backup has in flight."),
			o.Number("pbs_entries_max", "performance.pbs-entries-max", positive, "How many directory entries a container's backup holds in memory."),
		),
		o.String("starttime", "starttime", c.Text, "It is always refused. "+noStartTime).Local(),
	},
	Check: func(desired *c.Desired) diag.List {
		if desired.Settings()["starttime"] != "" {
			return o.Invalid("starttime", noStartTime)
		}
		selection := c.Desired{Wants: maps.Clone(desired.Wants)}
		if all, _ := desired.Stated("all"); all == "0" {
			delete(selection.Wants, "all")
		}
		if enabled, _ := desired.Stated("fleecing.enabled"); enabled == "1" && !desired.Gives("fleecing.storage") {
			return o.Invalid("fleecing", "It needs a storage when it is enabled.")
		}
		return o.ExactlyOne(&selection, "all = true, vmid and pool", "all", "vmid", "pool")
	},
	Review: warnOfPurge,
	Observe: func(reply o.Reply, now c.Settings) {
		now.Set(retention, o.FormatProperties(reply.Options(retention, "")))
	},
}

const noStartTime = "The server does not take it together with schedule, which is required. Put the time in the schedule, as in mon..fri 02:00."

// warnOfPurge covers a case that no apply of this resource gets to see: if a replaced guest has its old id again, the
// CLI finds no change here and skips the job, which has lost that guest meanwhile.
func warnOfPurge(p *c.Proposal) {
	if step, ok := p.Steps.Find("vmid"); ok && step.Unknown && step.From != "" {
		p.Warn(step.Path, "may need a second apply", "Its guests are not all known yet. If this apply replaces one of them, the server takes "+
			"that guest out of the job, and it may stay out until the next apply. With purge_on_destroy = false a VM stays in its jobs.")
	}
}

// patterns is one a line, in no order. The server's file drops the blanks around each.
var patterns = meaning(c.Kind{Samples: []string{"/var/b, c\n/var/a", "/one"}, Parse: func(text string) (string, error) {
	var lines []string
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n"), nil
}}, func(lines string) string {
	return strings.Join(slices.Compact(slices.Sorted(strings.SplitSeq(lines, "\n"))), "\n")
})

// policy is a whole retention. A count of zero says nothing, and the server keeps all if nothing is said.
var policy = c.Kind{
	Parse: func(text string) (string, error) {
		options := map[string]string{}
		for name, value := range o.ParseProperties(text, "") {
			name, kind := strings.ReplaceAll(strings.ToLower(name), "_", "-"), o.Amount
			if period, _ := strings.CutPrefix(name, "keep-"); name == "keep-all" {
				kind = c.Flag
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
		return o.FormatProperties(options), nil
	},
	Samples: []string{"keep-weekly=2,keep-last=3", "keep-all=1"},
}

func pruning() *o.Field {
	return o.New(c.Converted("prune_backups", cty.Map(cty.String), retention, func(value cty.Value) (string, error) {
		options := map[string]string{}
		for name, count := range value.AsValueMap() {
			if !count.IsNull() {
				options[name] = count.AsString()
			}
		}
		return o.FormatProperties(options), nil
	}, func(text string) cty.Value {
		options := map[string]cty.Value{}
		for name, count := range o.ParseProperties(text, "") {
			options[name] = cty.StringVal(count)
		}
		if len(options) == 0 {
			return cty.MapValEmpty(cty.String)
		}
		return cty.MapVal(options)
	}), policy, "Which backups are kept, as in keep-last = 3. Without it the storage decides.")
}

func backupJobsSource() *o.Source {
	return &o.Source{
		Doc: "Lists the backup jobs.", ID: "backup_jobs", List: backupJob.ListAt("/cluster/backup"),
		Columns: []o.Column{o.NestedRows("jobs", "The jobs, in the order of their ids.", backupJob.Fields(
			"id", "schedule", "storage", "enabled", "node", "vmid", "all", "mode", "compress", "mailto", "mailnotification",
			"notes_template", "pool", "prune_backups", "protected",
		))},
	}
}
