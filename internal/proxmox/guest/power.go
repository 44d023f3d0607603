package guest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"fixpoint/internal/converge"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/wait"
)

// settleTime is allowed for what the server does after it has said that it is done, such as a round of HA.
const settleTime = 3 * time.Minute

// cleanupTime is the longest that a start waits for `qm cleanup`, a program that the node runs after a VM has stopped.
// If it finds the VM running again, it keeps its lock for 30 s. No call shows it, so the shutdown's own time stands
// for the node's pace.
const cleanupTime = 3 * time.Second

const lockBackup = "backup"

// powerOf sees through the QEMU process that a backup starts for a stopped VM, which never runs the guest.
func powerOf(status cluster.Status) string {
	if status.Status != Running || status.Lock == lockBackup && status.QMPStatus == "prelaunch" {
		return Stopped
	}
	return Running
}

// nodeBacksUp tells a backup's lock from one that a backup has left behind.
func (r *reader) nodeBacksUp(ctx context.Context) bool {
	var tasks []struct{}
	err := r.client.Get(ctx, api.Path("nodes", r.place.Node, "tasks"), url.Values{"source": {"active"}, "typefilter": {"vzdump"}}, &tasks)
	return err == nil && len(tasks) > 0
}

func (j *job) wantsRunning() bool { return j.After("power") == Running && j.After("template") != "1" }

func (j *job) stopIfNeeded(ctx context.Context) error {
	_, offline := j.firstStep(j.work, j.needsStop)
	switch {
	case j.now["power"] != Running:
		return nil
	case !j.wantsRunning():
		return j.shutDown(ctx, "timeout.shutdown")
	case offline:
		return j.shutDown(ctx, "timeout.restart")
	}
	return nil
}

func (j *job) startOrRestart(ctx context.Context) error {
	if !j.wantsRunning() {
		return nil
	}
	if j.now["power"] != Running {
		err := stages(ctx, j.start, j.awaitAddresses)
		if err == nil && j.Completing && j.flag("restart.after-create") {
			err = j.restart(ctx)
		}
		return err
	}
	waiting := j.waitingKeys()
	switch {
	case len(waiting) == 0 && (!owesRestart(j.Observed) || !slices.Contains(j.Effects, effectRestart)):
		return nil
	case slices.Contains(j.Effects, effectRestart):
		return j.restart(ctx)
	}
	j.Warn(nil, "needs a restart", "The new values of "+strings.Join(waiting, ", ")+" take effect when it is next stopped and started.")
	return nil
}

// waitingKeys returns those of our changes that the running guest does not have yet.
func (j *job) waitingKeys() []string {
	pending := converge.Words(j.now[FactPending])
	if !slices.Contains(j.Effects, effectRestart) {
		// What was pending before is not ours to announce.
		pending = slices.DeleteFunc(pending, func(key string) bool { return slices.Contains(converge.Words(j.Observed[FactPending]), key) })
	}
	return slices.DeleteFunc(slices.Clone(j.work.Steps), func(step converge.Step) bool {
		return !j.isReadAtBoot(step) && !slices.Contains(pending, converge.Key(step.Address))
	}).Keys()
}

// isReadAtBoot reports whether a step needs a restart although the server never has it pending.
func (j *job) isReadAtBoot(step converge.Step) bool {
	return j.isVM() && isCloudInit(step.Address) && j.now[CloudInitDrive] != "" || step.To == CloudInit || strings.HasPrefix(step.Address, "idmap")
}

// restart is a full stop and start. The server's reboot call ends while the guest is still down, and has no force.
func (j *job) restart(ctx context.Context) error {
	if err := j.shutDown(ctx, "timeout.restart"); err != nil {
		return err
	}
	return stages(ctx, j.start, j.awaitAddresses)
}

func (j *job) start(ctx context.Context) error {
	for attempt, pause := 1, time.Until(j.cleanedUp); ; attempt, pause = attempt+1, time.Duration(attempt)*imagePause {
		if err := wait.Sleep(ctx, pause); err != nil {
			return err
		}
		err := j.switchPower(ctx, "start", nil, Running, j.duration("timeout.start", longWait))
		if j.now["power"] == Running {
			j.stopping, j.restarted = false, true
		}
		if err == nil && owesRestart(j.now) {
			return j.unmark(ctx)
		} else if !imageIsHeld(err) || attempt == startAttempts {
			return err
		}
	}
}

// A QEMU that has just ended may hold its images a moment longer. A start that finds so has not run the guest.
const (
	startAttempts = 6
	imagePause    = 500 * time.Millisecond
)

func imageIsHeld(err error) bool {
	var failed *api.TaskError
	return errors.As(err, &failed) && strings.Contains(failed.Error(), `Failed to get "write" lock`)
}

// shutDown presses the power button, and pulls the plug when the timeout has passed.
func (j *job) shutDown(ctx context.Context, timeout string) error {
	j.stopping = true
	grace := j.duration(timeout, j.duration("timeout.shutdown", time.Minute))
	params := url.Values{"forceStop": {"1"}, "timeout": {strconv.Itoa(int(grace.Seconds()))}}
	return j.switchPower(ctx, "shutdown", params, Stopped, grace+settleTime)
}

func (j *job) stop(ctx context.Context) error {
	return j.switchPower(ctx, "stop", nil, Stopped, j.duration("timeout.stop", settleTime))
}

// switchPower waits for the state itself: under HA the task only files a request.
func (j *job) switchPower(ctx context.Context, action string, params url.Values, state string, limit time.Duration) error {
	ctx, cancel := wait.Within(ctx, limit)
	defer cancel()
	began, managed := time.Now(), false
	send := func() error {
		return j.command(ctx, "status/"+action, params, state == Stopped, func(status cluster.Status) bool {
			managed = status.HA.Managed.True()
			return powerOf(status) == state
		})
	}
	err := send()
	// A busy node now and then drops a call, before or after it has begun the task.
	if api.Unanswered(err) && j.now["power"] != state && j.settle(ctx) == nil && j.now["power"] != state {
		err = send()
	}
	switch {
	case j.now["power"] == state:
		// Also if the call failed because somebody else was quicker.
		if state == Stopped && j.isVM() && !managed && !j.client.Release().Before(9, 0) {
			j.cleanedUp = time.Now().Add(min(2*time.Since(began), cleanupTime))
		}
		return j.reload(ctx)
	case err != nil:
		return err
	}
	return fmt.Errorf("its %s on node %s ended without an error, but it is %s", action, j.place.Node, j.now["power"])
}
