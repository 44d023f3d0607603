package vm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"fixpoint/internal/converge"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

const power = "power_state"

// The values of power_state. A VM in transition has the one that it is heading for.
const (
	running    = "running"
	poweroff   = "poweroff"
	undeployed = "undeployed"
	suspended  = "suspended"
	stopped    = "stopped"
	hold       = "hold"
	failed     = "failed"
	unknown    = "unknown"
	done       = "terminated"
)

const (
	stateInit    = 0
	statePending = 1
	stateActive  = 3
	stateDone    = 6
	stateCloning = 10

	stageRunning = 3
	stageUnknown = 16
)

var (
	restingStates = map[int]string{2: hold, 4: stopped, 5: suspended, stateDone: done, 8: poweroff, 9: undeployed, 11: failed}
	// stagesTowards has the values of LCM_STATE that do not end in a running VM.
	stagesTowards = map[string][]int{
		poweroff: {18, 27, 33, 34, 43, 51, 52, 53, 63, 65, 70, 71}, suspended: {6, 28, 45, 54, 55, 56},
		undeployed: {29, 30, 64, 67}, stopped: {5, 10, 68}, unknown: {stageUnknown},
		failed: {36, 37, 38, 39, 40, 41, 42, 44, 46, 47, 48, 49, 50, 61},
	}
)

// actionGrace is how long an accepted action may show no effect before it counts as failed. The server starts it
// after the call has returned, and a driver that fails at once leaves no trace.
const actionGrace = 30 * time.Second

type state struct{ major, stage int }

func stateOf(body *api.Node) state { return state{body.Int("STATE"), body.Int("LCM_STATE")} }

func (s state) power() string {
	for name, stages := range stagesTowards {
		if s.major == stateActive && slices.Contains(stages, s.stage) {
			return name
		}
	}
	return cmp.Or(restingStates[s.major], running)
}

func (s state) unplaced() bool {
	return s.major == stateInit || s.major == statePending || s.major == stateCloning
}

// busy reports whether a driver is at work.
func (s state) busy() bool {
	return s.major == stateActive && s.stage != stageRunning && s.stage != stageUnknown && s.power() != failed
}

// latePlacement is what a VM gets in ERROR when the scheduler places it once more after it has started.
const latePlacement = "Deploy action is not available for state"

func hasNewError(before, after *api.Node) bool {
	message := after.Get("USER_TEMPLATE", "ERROR")
	return message != "" && message != before.Get("USER_TEMPLATE", "ERROR") && !strings.Contains(message, latePlacement)
}

func (s state) awaited(body *api.Node) string {
	if s.unplaced() {
		// From 7.0 on, the daemon's refusal of the scheduler's choice goes to ERROR.
		own := body.Child("USER_TEMPLATE")
		return "the scheduler to place the VM. " + cmp.Or(own.Get("SCHED_MESSAGE"), own.Get("ERROR"), "It has given no reason")
	}
	return fmt.Sprintf("the VM to leave state %d/%d", s.major, s.stage)
}

// settle waits until no driver is at work on the VM and, if placed is set, until the scheduler is done with it.
func settle(j *object.Job, placed bool) (settled *api.Node, err error) {
	err = j.Until(func(body *api.Node) (string, error) {
		if s := stateOf(body); s.busy() || placed && s.unplaced() {
			return s.awaited(body), nil
		}
		settled = body
		return "", nil
	})
	return settled, err
}

// AwaitPluggable returns the VMs once each is running or powered off. It leaves out those that have terminated.
func AwaitPluggable(ctx context.Context, cloud *object.Cloud, ids []string) (vms []*api.Node, err error) {
	err = object.EachID(ids, func(id int) error {
		return api.Await(ctx, func() (string, error) {
			body, err := cloud.Info(ctx, object.VMs, id)
			switch s := stateOf(body); {
			case err != nil, s.power() == done:
			case s.busy() || s.unplaced():
				return s.awaited(body), nil
			case s.power() == running, s.power() == poweroff:
				vms = append(vms, body)
			default:
				err = fmt.Errorf("the state of VM %d is %s, and a NIC can only change while it is running or powered off", id, s.power())
			}
			return "", err
		})
	})
	return vms, err
}

// AwaitSurvivors names the VMs that have not terminated, once no driver is at work on them.
func AwaitSurvivors(ctx context.Context, cloud *object.Cloud, ids []string) (names []string, err error) {
	err = object.EachID(ids, func(id int) error {
		return api.Await(ctx, func() (string, error) {
			body, err := cloud.Info(ctx, object.VMs, id)
			switch s := stateOf(body); {
			case err != nil, s.power() == done:
			case s.busy():
				return s.awaited(body), nil
			default:
				names = append(names, fmt.Sprintf("VM %d (%s)", id, body.Get("NAME")))
			}
			return "", err
		})
	})
	return names, err
}

// call makes a call once the VM is at rest, and again if it was refused because something else had just begun.
func call(j *object.Job, placed bool, send func(before *api.Node) error) (before *api.Node, err error) {
	for {
		if before, err = settle(j, placed); err != nil {
			return nil, err
		}
		var refusal *api.Error
		if err = send(before); !errors.As(err, &refusal) || api.Unanswered(err) {
			return before, err
		}
		if now, readErr := j.Fresh(); readErr != nil || !stateOf(now).busy() {
			return before, err
		}
	}
}

// confirm forgives a call its lost answer if the VM shows its effect, or a failure of its driver.
func confirm(j *object.Job, callErr error, before *api.Node, shows func(now *api.Node) bool) error {
	return j.Confirm(callErr, func() (bool, error) {
		now, err := j.Fresh()
		return err == nil && (shows(now) || hasNewError(before, now)), err
	})
}

// act makes a call that keeps the power state, and returns the VM once the driver is done.
func act(j *object.Job, placed bool, verb string, args ...any) (*api.Node, error) {
	return actWith(j, placed, verb, func(*api.Node) error { return j.Do(verb, args...) })
}

// actWith is act for a call that depends on the VM as it is just then.
func actWith(j *object.Job, placed bool, verb string, send func(before *api.Node) error) (*api.Node, error) {
	before, err := call(j, placed, send)
	if err != nil {
		return nil, err
	}
	after, err := settle(j, false)
	if err == nil && hasNewError(before, after) {
		err = object.Failure(after, "the server accepted one.vm."+verb+", but the hypervisor failed")
	}
	return after, err
}

// perform sends an action and waits until the VM rests in the state that it leads to.
func perform(j *object.Job, action, target string) error {
	if j.Intent["hard_shutdown"] == "1" && slices.Contains([]string{poweroff, undeployed, done}, target) {
		action += "-hard"
	}
	before, err := call(j, target != done, func(before *api.Node) error {
		return confirm(j, j.Write(j.Context, "vm.action", action, j.ID), before, func(now *api.Node) bool { return stateOf(now) != stateOf(before) })
	})
	if err != nil {
		return err
	}
	sent, moved := time.Now(), false
	return j.Until(func(body *api.Node) (string, error) {
		s := stateOf(body)
		moved = moved || s != stateOf(before) || hasNewError(before, body)
		switch {
		case s.busy() || s.unplaced():
			return s.awaited(body), nil
		case s.power() == target:
			return "", nil
		case moved || time.Since(sent) > actionGrace:
			return "", object.Failure(body, fmt.Sprintf("the server accepted the action %s, but afterwards the VM's state is %s", action, s.power()))
		}
		return "the action " + action + " to begin", nil
	})
}

// switchTo is drive for a plan that changes the power state.
func switchTo(j *object.Job, target string) error {
	if !j.Steps.Has(power) || target == j.Observed[power] {
		return nil
	}
	return drive(j, target)
}

var actions = map[string]string{running: "resume", poweroff: "poweroff", undeployed: "undeploy", suspended: "suspend", stopped: "stop"}

// direct reports whether one action leads from a state to another. Any other way goes through running.
func direct(from, to string) bool {
	return from == running || to == running || from == poweroff && to == undeployed || from == suspended && to == stopped
}

func drive(j *object.Job, target string) error {
	body, err := settle(j, true)
	if err != nil {
		return err
	}
	switch from := stateOf(body).power(); {
	case from == target:
		return nil
	case !direct(from, target):
		return object.InTurn(func() error { return drive(j, running) }, func() error { return drive(j, target) })
	case from == hold:
		return perform(j, "release", running)
	}
	return perform(j, actions[target], target)
}

func terminate(j *object.Job) error {
	err := perform(j, "terminate", done)
	if err == nil || api.IsMissing(err) {
		return nil
	}
	// When clearing up on the host has failed, a second terminate gives that up.
	if body, _ := j.Fresh(); stateOf(body).power() == failed {
		return perform(j, "terminate", done)
	}
	return err
}

// possibleIn reports whether the server takes a step while the VM is in a state.
func possibleIn(state string, step converge.Step) bool {
	key, option := converge.Split(step.Address)
	isDevice := key != converge.Family(key) && slices.Contains([]string{disks.name, nics.name, aliases.name}, converge.Family(key))
	switch at := homeOf(step.Address); {
	case state == running, state == poweroff:
		return true
	case at == configuration:
		return state == undeployed || state == hold || state == failed
	case at == capacity:
		return state == undeployed || state == hold
	case isDevice && option == securityGroups:
		return state != failed
	case isDevice:
		return state == undeployed && option == "SIZE"
	}
	return true
}

// workState is the power state in which the steps are taken: the present one, or else the next.
func workState(p *converge.Proposal) string {
	fits := func(state string) bool {
		return !slices.ContainsFunc(p.Steps, func(step converge.Step) bool { return !possibleIn(state, step) })
	}
	now, next := p.Observed[power], p.After(power)
	if next != "" && fits(next) && (next != running || !fits(now)) {
		return next
	}
	// A state that has not been refreshed may not say.
	return cmp.Or(now, running)
}

func reviewPower(p *converge.Proposal) {
	now := p.Observed[power]
	if now == hold && p.Earlier["pending"] == "1" && p.Intent["pending"] == "0" && !p.Steps.Has(power) {
		p.Steps = append(p.Steps, converge.Step{Address: power, From: hold, To: running})
	}
	if now == poweroff && object.Restart.In(p.Observed) && p.Intent[power] == "" && !p.Steps.Has(power) {
		p.Steps = append(p.Steps, converge.Step{Address: power, From: poweroff, To: running})
		p.Warn(nil, "will be started", `An earlier apply powered it off for a resize and did not finish. Set power_state = "poweroff" to leave it off.`)
	}
	if now == failed || now == unknown {
		p.Drop(power)
		p.Warn(nil, "is in a "+now+" state", "Its LCM_STATE is "+p.Observed["@lcmstate"]+". Recover it with onevm recover, or use -replace to start again.")
	}
	if step, ok := p.Steps.Find(power); ok {
		p.Unknown("@state", "@lcmstate")
		if slices.ContainsFunc([]string{undeployed, stopped, hold}, func(state string) bool { return state == now || state == step.To }) {
			markPlacementUnknown(p)
		}
		if now != "" && !step.Unknown && !direct(now, step.To) {
			p.Announce("a start", step.Path, "will be started on its way to "+step.To, "The server has no action that leads there from "+now+".")
		}
	}
	at := workState(p)
	for _, step := range p.Steps {
		if p.Steps.Has(step.Address) && !possibleIn(at, step) && (!step.Unknown || !p.Steps.Has(power)) {
			p.Drop(step.Address)
			p.Announce("leaving out "+step.Address, step.Path, "cannot change "+step.Name()+" while its state is "+at,
				`The change is left out until the VM is running or powered off. Set power_state to "running" or "poweroff" to make it now.`)
		}
	}
}

// markPlacementUnknown names what the server fills in when it deploys a VM.
func markPlacementUnknown(p *converge.Proposal) {
	if p.After("GRAPHICS.TYPE") != "" {
		p.Unknown("GRAPHICS.PORT")
	}
	for _, slot := range p.Observed.Devices(disks.name) {
		if p.Observed[slot+".TYPE"] != "" && p.Observed[slot+".DRIVER"] == "" {
			disks.markUnknown(p, slot, "DRIVER", "FORMAT")
		}
	}
	for _, slot := range p.Observed.Devices(nics.name) {
		if p.Observed[slot+".NETWORK_MODE"] != "" && p.Observed[slot+".MAC"] == "" {
			markNICUnknown(p, nics, slot)
		}
	}
}
