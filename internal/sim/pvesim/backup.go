package pvesim

import (
	"errors"
	"slices"
	"strings"
	"time"
)

const (
	jobsLock = "file-jobs_cfg"
	// untilNextRun stands in for the schedule parser, as it did in the recordings.
	untilNextRun = 24 * time.Hour
)

var (
	schedule       = text.upTo(128)
	backupSettings = each("all enabled quiet remove repeat-missed stdexcludes stop", boolean).with(
		each("bwlimit lockwait stopwait", natural), each("dumpdir pool script tmpdir", text), each("pigz zstd", integer),
		each("vmid exclude", format(guestID.verify).list()),
		schema{
			"comment": text.upTo(512), "compress": enum("0 1 gzip lzo zstd"), "exclude-path": text.array(), "ionice": integerIn(0, 8),
			"fleecing":         compound(schema{"enabled": boolean.main(), "storage": storageID}).verified(checkFleecing),
			"mailnotification": enum("always failure"), "maxfiles": integerIn(1, unbounded).only(8), "mode": enum("snapshot suspend stop"),
			"mailto": shaped(`[\w+~-]+(\.[\w+~-]+)*(@[a-zA-Z0-9-]+(\.[a-zA-Z0-9-]+)*)?`, "value does not look like a valid email address or user name").list(),
			"node":   nodeName, "notes-template": text.upTo(1024).needs("storage"), "protected": boolean.needs("storage"),
			"notification-mode": enum("auto legacy-sendmail notification-system"), "notification-target": configID.only(8),
			"notification-policy": enum("always failure never").only(8), "pbs-change-detection-mode": enum("legacy data metadata"),
			"performance":   compound(schema{"max-workers": integerIn(1, 256), "pbs-entries-max": integerIn(1, unbounded)}),
			"prune-backups": retention, "schedule": schedule, "storage": storageID,
		})
)

func checkFleecing(parts props, _ int) error {
	if parts.on("enabled") && !parts.has("storage") {
		return errors.New("'storage' parameter is required when 'enabled' is set")
	}
	return nil
}

func backupRoutes() []route {
	reader, writer := perm("/", "Sys.Audit"), perm("/", "Sys.Modify")
	one := schema{"id": matching(`\S+`).upTo(50)}
	edit := backupSettings.with(schema{
		"starttime": matching(`\d{1,2}:\d{1,2}`), "dow": shaped(`mon|tue|wed|thu|fri|sat|sun`, "invalid day '%s'").list().needs("starttime"),
	})
	return []route{
		{at: "GET /cluster/backup", guard: reader, handle: listBackupJobs},
		{at: "POST /cluster/backup", params: edit.with(schema{"id": configID}), guard: writer, handle: action(createBackupJob)},
		{at: "GET /cluster/backup/{id}", params: one, guard: reader, handle: func(c *call) any { return describeBackupJob(c.backupJobs[c.namedBackupJob()]) }},
		{at: "PUT /cluster/backup/{id}", params: edit.with(one, deleteList), guard: writer, handle: action(updateBackupJob)},
		{at: "DELETE /cluster/backup/{id}", params: one, guard: writer, handle: action(deleteBackupJob)},
		{at: "GET /cluster/backup/{id}/included_volumes", params: one, guard: reader, handle: listBackedUpGuests},
	}
}

func (s *Server) findBackupJob(id string) int {
	return slices.IndexFunc(s.backupJobs, func(job props) bool { return job["id"] == id })
}

func (c *call) namedBackupJob() int {
	at := c.findBackupJob(c.p["id"])
	if at < 0 {
		dieParam("id", "No such job '%s'", c.p["id"])
	}
	return at
}

func describeBackupJob(job props) object {
	answer := backupSettings.object(job)
	for key, value := range job.pick("prune-backups fleecing performance") {
		answer[key] = backupSettings[key].partsObject(value)
	}
	return answer
}

func listBackupJobs(c *call) any {
	entries := []object{}
	for _, job := range c.backupJobs {
		entry := describeBackupJob(job)
		entry["next-run"] = c.now().Add(untilNextRun).Unix()
		entries = append(entries, entry)
	}
	return entries
}

// backupChanges are the call's settings, once the caller is known to be allowed to make them.
func (c *call) backupChanges() props {
	settings := c.settings(backupSettings)
	for _, key := range append(settings.keys(), splitList(c.p["delete"])...) {
		if oneOf(key, "tmpdir dumpdir script") && !c.isRoot() {
			dieParam(key, "Only root may set this option.")
		}
	}
	if settings.has("storage") {
		c.need("/storage/"+settings["storage"], "Datastore.Allocate")
	}
	if _, buffer, ok := strings.Cut(settings["fleecing"], "storage="); ok {
		buffer, _, _ = strings.Cut(buffer, ",")
		c.need("/storage/"+buffer, "Datastore.AllocateSpace")
	}
	if settings.on("pool") {
		if c.pools[settings["pool"]] == nil {
			dieForbidden("pool '" + settings["pool"] + "' does not exist")
		}
		c.need("/pool/"+settings["pool"], "VM.Backup")
	}
	if c.p.has("starttime") {
		if settings.has("schedule") {
			dieParam("starttime", "'starttime' and 'schedule' cannot both be set")
		}
		days := strings.Replace(strings.Join(splitList(c.p["dow"]), ","), "mon,tue,wed,thu,fri,sat,sun", "", 1)
		settings["schedule"] = strings.TrimSpace(days + " " + c.p["starttime"])
	}
	if settings.has("prune-backups") && !keepsSome(retention.parts.parse(settings["prune-backups"])) {
		settings["prune-backups"] = "keep-all=1"
	}
	return settings
}

// settleSelection checks which guests a job or a change names. A list of exceptions implies all guests.
func settleSelection(job props) {
	for key := range strings.FieldsSeq("all exclude pool") {
		if job.on(key) && job.on("vmid") {
			dieParam(key, "option conflicts with option 'vmid'")
		}
	}
	if job.has("exclude") && !job.on("pool") {
		job["all"] = "1"
	}
}

func completeBackupJob(job props) props {
	if settleSelection(job); !job.on("all") && !job.on("stop") && !job.on("pool") && !job.on("vmid") {
		dieParam("vmid", "property is missing")
	}
	return backupSettings.reread(job)
}

func createBackupJob(c *call) {
	job := props{"type": "vzdump", "enabled": "1", "id": newUUID()}.with(c.p.pick("id")).with(c.backupChanges())
	if !job.has("schedule") {
		dieParam("schedule", "neither 'starttime' nor 'schedule' were set")
	}
	c.underFlatLock(jobsLock, "", func() {
		if c.findBackupJob(job["id"]) >= 0 {
			die("Job '%s' already exists", job["id"])
		}
		c.backupJobs = append(c.backupJobs, completeBackupJob(job))
	})
}

func updateBackupJob(c *call) {
	changes := c.backupChanges()
	c.underFlatLock(jobsLock, "", func() {
		if len(changes) == 0 && c.p["delete"] == "" {
			die("no options specified")
		}
		settleSelection(changes)
		at := c.findBackupJob(c.p["id"])
		if at < 0 {
			die("no such vzdump job")
		}
		for _, key := range splitList(c.p["delete"]) {
			if !backupSettings.knows(key, c.version()) || oneOf(key, "enabled schedule") {
				dieParam("delete", "unknown option '%s'", key)
			}
		}
		job := c.backupJobs[at].without(c.p["delete"]).with(changes)
		switch {
		case changes.has("vmid"):
			job.take("all exclude pool")
		case changes.on("all"):
			job.take("vmid pool")
		case job.on("pool"):
			job.take("vmid all exclude")
		}
		c.backupJobs[at] = completeBackupJob(job)
	})
}

func deleteBackupJob(c *call) {
	c.underFlatLock(jobsLock, "", func() {
		at := c.namedBackupJob()
		c.backupJobs = slices.Delete(c.backupJobs, at, at+1)
	})
}

// purgeFromBackupJobs also removes a job that loses its last guest.
func (s *Server) purgeFromBackupJobs(id int) {
	s.backupJobs = slices.DeleteFunc(s.backupJobs, func(job props) bool {
		for key, list := range job.pick("vmid exclude") {
			if job[key] = strings.Join(without(splitList(list), idText(id)), ","); job[key] == "" {
				delete(job, key)
				return key == "vmid"
			}
		}
		return false
	})
}

// listBackedUpGuests answers only for a job none of whose guests exists.
func listBackedUpGuests(c *call) any {
	job, children := c.backupJobs[c.namedBackupJob()], []object{}
	for _, id := range splitList(job["vmid"]) {
		if c.serviceGuest(id) == nil {
			children = append(children, object{"id": guestID.typed(id), "leaf": 1, "type": "unknown"})
		}
	}
	if len(children) == 0 || len(children) < len(splitList(job["vmid"])) {
		dieUnsimulated("the list of a backup job's volumes")
	}
	return object{"children": children}
}
