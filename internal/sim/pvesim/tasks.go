package pvesim

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// task is a worker process. Its body is a chain of steps, each of which may schedule the next.
type task struct {
	server                     *Server
	upid, node, kind, id, user string
	pid, pstart                int
	start, end                 time.Time
	log                        []string
	exit                       string
	continues                  bool // the current step has arranged for another
	doomed                     bool // an injected fault fails it in the middle of its work
	death                      Death
	warnings                   int
	lockFiles                  []string
	cleanups                   []func()
}

// fork starts a task on the call's node and returns its id.
func (c *call) fork(kind, id string, body func(*task)) string {
	if c.failWorker {
		c.failWorker = false
		die("got no worker upid - start worker failed")
	}
	t := &task{server: c.Server, node: c.node, kind: kind, id: id, user: c.user, start: c.now(), doomed: c.doomsTask}
	t.death, c.nextDeath = c.nextDeath, 0
	t.pid = 1000 + len(c.tasks)
	t.pstart = 100 * t.pid
	t.upid = fmt.Sprintf("UPID:%s:%08X:%08X:%08X:%s:%s:%s:", t.node, t.pid, t.pstart, t.start.Unix(), kind, id, t.user)
	c.tasks, c.taskByUPID[t.upid], c.started = append(c.tasks, t), t, append(c.started, t)
	t.run(func() { body(t) })
	return t.upid
}

// forkOnGuest starts a task that holds the guest's lock file while it works.
func (c *call) forkOnGuest(k kind, taskKind string, work func(*task)) string {
	return c.fork(taskKind, idText(c.vmid()), func(t *task) {
		t.lockGuest(k, c.vmid(), func() { t.work(func() { work(t) }) })
	})
}

func (t *task) run(step func()) {
	if !t.running() {
		return
	}
	t.continues = false
	if failure := try(step); failure != nil {
		t.fail(failure.text())
	} else if !t.continues && t.death == AfterWork {
		t.finish("OK") // So its cleanups see it.
		t.exit = noVerdict
	} else if !t.continues {
		exit := "OK"
		if t.warnings > 0 {
			exit = fmt.Sprint("WARNINGS: ", t.warnings)
		}
		t.print("TASK %s", exit)
		t.finish(exit)
	}
}

func (t *task) after(delay time.Duration, step func()) {
	t.continues = true
	t.server.after(delay, func() { t.run(step) })
}

// work runs step after the time that a task takes.
func (t *task) work(step func()) {
	if t.doomed {
		step = func() { die(injected) }
	}
	if t.death == DuringWork {
		step = t.die
	}
	t.continues = true
	t.server.afterAbout(t.server.options.TaskTime, taskCalls, func() { t.run(step) })
}

// await runs step when another task has ended.
func (t *task) await(other *task, step func()) {
	if !other.running() {
		step()
		return
	}
	t.continues = true
	other.atEnd(func() { t.server.after(0, func() { t.run(step) }) })
}

// noVerdict is the status of a task whose log does not end in one.
const noVerdict = "unexpected status"

// die ends the task as a signal does: its lock files are free, and nothing is tidied up.
func (t *task) die() {
	t.cleanups, t.continues = nil, true
	t.finish(noVerdict)
}

func (t *task) warn(message string) {
	t.warnings++
	t.print("WARN: %s", message)
}

func (t *task) atEnd(cleanup func()) { t.cleanups = append(t.cleanups, cleanup) }

func (t *task) onFailure(undo func()) {
	t.atEnd(func() {
		if t.failed() {
			undo()
		}
	})
}

func (t *task) fail(message string) {
	// The exit status is one line.
	message = strings.ReplaceAll(message, "\n", " ")
	t.print("TASK ERROR: %s", message)
	t.finish(message)
}

func (t *task) finish(exit string) {
	t.exit, t.end = exit, t.server.now()
	for _, name := range t.lockFiles {
		delete(t.server.locks.held, name)
	}
	for _, cleanup := range slices.Backward(t.cleanups) {
		_ = try(cleanup)
	}
	t.cleanups = nil
}

func (t *task) print(format string, args ...any) {
	t.log = append(t.log, strings.Split(fmt.Sprintf(format, args...), "\n")...)
}

func (t *task) running() bool { return t.exit == "" }
func (t *task) failed() bool {
	return !t.running() && t.exit != "OK" && !strings.HasPrefix(t.exit, "WARNINGS: ")
}

func (t *task) describe() object {
	user, token, _ := strings.Cut(t.user, "!")
	answer := object{
		"upid": t.upid, "node": t.node, "type": t.kind, "id": t.id, "user": user,
		"pid": t.pid, "pstart": t.pstart, "starttime": t.start.Unix(),
	}
	setText(answer, "tokenid", token)
	return answer
}

func (t *task) listEntry() object {
	entry := t.describe()
	if !t.running() {
		entry["status"], entry["endtime"] = t.exit, t.end.Unix()
	}
	return entry
}

func taskRoutes() []route {
	upid := schema{"upid": text}
	return []route{
		{at: "GET /cluster/tasks", handle: listClusterTasks},
		{at: "GET /nodes/{node}/tasks", handle: listNodeTasks, params: each("start limit", natural).with(
			each("since until", integer), each("statusfilter typefilter userfilter", text),
			schema{"errors": boolean, "source": enum("archive active all"), "vmid": guestID})},
		{at: "GET /nodes/{node}/tasks/{upid}/status", params: upid, handle: taskStatus},
		{at: "GET /nodes/{node}/tasks/{upid}/log", params: upid.with(each("start limit", natural)), handle: taskLog},
		{at: "DELETE /nodes/{node}/tasks/{upid}", params: upid, handle: action(stopTask)},
	}
}

var upidPattern = anchored(`UPID:[a-zA-Z0-9-]+:[0-9A-Fa-f]{8}:[0-9A-Fa-f]{8,9}:[0-9A-Fa-f]{8}:[^:\s/]+:[^:\s/]*:[^:\s/]+:`)

func (c *call) owns(t *task) bool { return t.user == c.user || strings.HasPrefix(t.user, c.user+"!") }

func (c *call) task(privilege string) *task {
	if !upidPattern.MatchString(c.p["upid"]) {
		dieParam("upid", "unable to parse worker upid")
	}
	t := c.taskByUPID[c.p["upid"]]
	if t == nil || t.node != c.node {
		dieParam("upid", "no such task")
	}
	if !c.owns(t) {
		c.need("/nodes/"+c.node, privilege)
	}
	return t
}

func taskStatus(c *call) any {
	t := c.task("Sys.Audit")
	answer := t.describe()
	answer["status"] = "running"
	if !t.running() {
		answer["status"], answer["exitstatus"] = "stopped", t.exit
	}
	return answer
}

func taskLog(c *call) any {
	lines := []object{}
	for i, line := range c.task("Sys.Audit").log {
		lines = append(lines, object{"n": i + 1, "t": line})
	}
	if len(lines) == 0 {
		lines = append(lines, object{"n": 1, "t": "no content"})
	}
	return c.page(lines)
}

// page applies start and limit. The limit is 50 unless given, and 0 lifts it.
func (c *call) page(entries []object) []object {
	if len(entries) > 0 {
		c.beside = object{"total": len(entries)}
	}
	entries = entries[min(c.p.int("start"), len(entries)):]
	if limit := c.p.intOr("limit", 50); limit > 0 {
		entries = entries[:min(limit, len(entries))]
	}
	return entries
}

func stopTask(c *call) {
	if t := c.task("Sys.Modify"); t.running() {
		t.fail("received interrupt")
	}
}

func listClusterTasks(c *call) any {
	entries := []object{}
	for _, t := range slices.Backward(c.tasks) {
		if c.owns(t) || c.can("/", "Sys.Audit") {
			entries = append(entries, t.listEntry())
		}
	}
	return entries[:min(len(entries), 50)]
}

func listNodeTasks(c *call) any {
	entries := []object{}
	auditor := c.can("/nodes/"+c.node, "Sys.Audit")
	for _, t := range slices.Backward(c.tasks) {
		if t.node == c.node && (auditor || c.owns(t)) && t.passes(c.p) {
			entry := t.listEntry()
			if t.running() {
				entry["status"] = "RUNNING"
			}
			entries = append(entries, entry)
		}
	}
	return c.page(entries)
}

func (t *task) passes(filter props) bool {
	outcome := "ok"
	if t.failed() {
		outcome = "error"
	} else if t.warnings > 0 {
		outcome = "warning"
	}
	started := int(t.start.Unix())
	return (filter["source"] == "all" || t.running() == (filter["source"] == "active")) &&
		(!filter.has("vmid") || filter["vmid"] == t.id) &&
		(!filter.has("typefilter") || filter["typefilter"] == t.kind) &&
		(!filter.has("statusfilter") || slices.Contains(splitList(strings.ToLower(filter["statusfilter"])), outcome)) &&
		(!filter.on("errors") || outcome != "ok") &&
		strings.Contains(strings.ToLower(t.user), strings.ToLower(filter["userfilter"])) &&
		started >= filter.int("since") && started <= filter.intOr("until", started)
}

// awaitTask gives a task some seconds to end. The answer is null if it succeeds in that time, and its id if it is
// still running; a failure becomes the call's own, after prefix.
func (c *call) awaitTask(upid string, seconds int, prefix string) any {
	if seconds == 0 {
		return upid
	}
	t, deadline := c.taskByUPID[upid], c.now().Add(time.Duration(seconds)*time.Second)
	for c.catchUp(); t.running(); {
		if !c.now().Before(deadline) || !c.sleep(c.ctx, 10*time.Millisecond) {
			return upid
		}
	}
	if t.failed() {
		die("%s%s", prefix, t.exit)
	}
	return nil
}
